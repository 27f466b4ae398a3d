import datetime
from pathlib import Path

from eventlens.articles.reading import ReadingSummary, read_articles
from eventlens.articles.settings import ReadingOptions

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"
MARCH_4, MARCH_10, MARCH_23 = (datetime.date(2021, 3, day) for day in (4, 10, 23))
UNUSUAL_TEXT = "\n\nCafe\u0301 😢 sank\u200b\u00a0in 上海 & <b>\u2028on 4\r\nMarch.\r\n"


def read_all(*inputs, summary=None, **options):
    """Return the articles and the error messages."""
    errors = []
    articles = list(read_articles(inputs, ReadingOptions(**options), errors.append, summary))
    return articles, list(map(str, errors))


def read_with_summary(*inputs, **options):
    summary = ReadingSummary()
    return *read_all(*inputs, summary=summary, **options), summary


def get_texts(articles):
    return [article.text for article in articles]


def get_ids(articles):
    return [article.id for article in articles]

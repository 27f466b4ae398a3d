import datetime

import pytest

from tests.articles.helpers import INPUTS, MARCH_10, get_texts, read_all, read_with_summary

PAGE = (INPUTS / "saved-page.html").read_text(encoding="utf-8")
NEXIS = (INPUTS / "nexis-export.txt").read_text(encoding="utf-8")
NUMBERED_NEXIS = """
          1 of 1 DOCUMENT

          The Ellis Courier

          March 10, 2021 Wednesday
          Final Edition

Ferry sinks

BYLINE: A. Writer

LENGTH: 9 words

A ferry sank
on Monday.

POLICE: no comment.

LOAD-DATE: March 11, 2021

          Copyright 2021 Courier Press
"""


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252"])
def test_web_page_gives_main_text_headline_and_date(read_file, encoding):
    (article,), _ = read_file("ferry.html", PAGE.replace("utf-8", encoding).encode(encoding))
    assert (article.id, article.headline, article.date) == ("ferry.html", "Ferry sinks", MARCH_10)
    assert article.text.startswith("A ferry sank on Monday")
    assert article.text.endswith("whole fleet.")
    assert "café" in article.text
    assert article.meta["url"] == "https://news.example/ferry"


def test_copyright_year_is_not_a_publication_date(read_stdin):
    (article,), _ = read_stdin(PAGE.replace("2021-03-10T17:03:00Z", ""))
    assert article.date is None


def test_page_assets_are_skipped_and_empty_page_is_reported(tmp_path, write_file):
    write_file("a.html", PAGE)
    write_file("a_files/advert.html", PAGE)
    write_file("b.html", "<html><body></body></html>")
    articles, (error,), summary = read_with_summary(tmp_path)
    assert len(articles) == 1
    assert "b.html: the page has no article text" in error
    assert list(summary.skipped) == ["assets of a saved page"]


@pytest.mark.parametrize(
    "prefix", ["", "Job Number: 7\n\nDocuments (2)\n1. Ferry sinks\n2. Mill\n"]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_nexis_export_is_split_into_articles(read_file, prefix, newline):
    (ferry, mill), errors = read_file("a.txt", (prefix + NEXIS).replace("\n", newline))
    assert (ferry.id, ferry.headline, ferry.date) == ("a.txt:1", "Ferry sinks", MARCH_10)
    assert (mill.headline, mill.date) == ("Mill burns", datetime.date(2019, 6, 4))
    assert mill.text == "A mill burned on Sunday."
    assert (mill.meta["source"], mill.meta["load-date"]) == ("The Ellis Courier", "June 6, 2019")
    assert errors == []


def test_numbered_nexis_export(read_file):
    (article,), _ = read_file("a.txt", NUMBERED_NEXIS)
    assert (article.headline, article.date) == ("Ferry sinks", MARCH_10)
    assert article.text == "A ferry sank\non Monday.\n\nPOLICE: no comment."
    assert article.meta["byline"] == "A. Writer"


def test_truncated_nexis_article_is_reported(read_file):
    articles, (error,) = read_file("a.txt", NEXIS[: NEXIS.index("burned")])
    assert len(articles) == 1
    assert "article 2: it is truncated" in error


def test_txt_format_disables_nexis_detection():
    assert get_texts(read_all(INPUTS / "nexis-export.txt", format="txt")[0]) == [NEXIS]

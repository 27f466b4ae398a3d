"""From annotated articles to stories, each with a title and a ranked timeline."""

import datetime
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

from eventlens.articles.columns import normalize_name
from eventlens.documents import Document
from eventlens.runtime.errors import InputError
from eventlens.stories.consensus import summarize_cluster
from eventlens.stories.grouping import compute_dot_product, group_articles, vectorize_article
from eventlens.stories.mentions import collect_mentions
from eventlens.stories.merging import merge_mentions
from eventlens.stories.model import Story, StoryEvent
from eventlens.text.sentences import ensure_sentences

_MAX_TITLE_LENGTH = 160  # characters, for a title that is taken from the text


def build_stories(documents: Iterable[Document], story_column: str | None = None) -> list[Story]:
    """Group articles into stories, and merge the mentions of each event across articles.

    The result does not depend on the order of `documents`.

    Args:
        documents: Annotated articles. Their ids are made unique as by `prepare_articles`.
        story_column: A key of `Document.meta` whose value is the id of the article's story.
            Articles without a value, and by default all articles, are grouped by their text.

    Returns:
        The stories, those with most articles first.

    Raises:
        InputError: An article is not annotated, or no article has `story_column`.
    """
    articles = prepare_articles(documents)
    if article := next((article for article in articles if article.events is None), None):
        raise InputError(f"Article {article.id!r} has no events field. Annotate it first.")
    named: dict[str, list[Document]] = defaultdict(list)
    for article, story_id in zip(articles, get_story_ids(articles, story_column), strict=True):
        named[story_id].append(article)
    unnamed = named.pop("", [])
    groups = [("", [unnamed[index] for index in indices]) for indices in group_articles(unnamed)]
    groups = sorted([*named.items(), *groups], key=lambda group: -len(group[1]))
    free_ids = (story_id for number in count(1) if (story_id := f"s{number}") not in named)
    return [_build_story(story_id or next(free_ids), members) for story_id, members in groups]


def prepare_articles(documents: Iterable[Document]) -> list[Document]:
    """Return `documents` oldest first and with unique ids, as stories refer to them.

    Equal documents are kept once. Different ones that share the id "a" become "a" and "a#2".
    """
    by_id: dict[str, list[Document]] = defaultdict(list)
    for document in documents:
        by_id[document.id].append(document)
    articles = []
    for article_id, versions in by_id.items():
        if len(versions) > 1:
            distinct = {version.model_dump_json(): version for version in versions}
            versions = [distinct[key] for key in sorted(distinct)]
        suffixed = (f"{article_id}#{number}" for number in count(2 if article_id else 1))
        free_ids = (new_id for new_id in suffixed if new_id not in by_id)
        for index, version in enumerate(versions):
            is_renamed = index > 0 or not article_id
            articles.append(
                version.model_copy(update={"id": next(free_ids)}) if is_renamed else version
            )
    # The text comes before the id, because a default id depends on the row order.
    return sorted(articles, key=lambda item: (item.date or datetime.date.max, item.text, item.id))


def get_story_ids(documents: Sequence[Document], story_column: str | None) -> list[str]:
    """Return the value of `story_column` for each of `documents`, or "" where it has none.

    Raises:
        InputError: No document has a value in `story_column`.
    """
    if story_column is None:
        return [""] * len(documents)
    key = normalize_name(story_column)
    rows = [document.meta or {} for document in documents]
    values = [
        next((row[name] for name in row if normalize_name(name) == key), None) for row in rows
    ]
    story_ids = ["" if value is None else str(value).strip() for value in values]
    if documents and not any(story_ids):
        names = ", ".join(dict.fromkeys(name for row in rows for name in row)) or "none"
        raise InputError(
            f"No article has a value in the story column {story_column!r}. "
            f"The input's additional columns are: {names:.300}."
        )
    return story_ids


def _build_story(story_id: str, articles: Sequence[Document]) -> Story:
    clusters = merge_mentions(collect_mentions(articles))
    # Of events with equal counts, the one nearest the start of an article ranks first.
    clusters.sort(key=lambda items: min((m.event.start, m.article_index) for m in items))
    events = sorted(map(summarize_cluster, clusters), key=_get_rank_key)
    for rank, event in enumerate(events, 1):
        event.rank = rank
    never = datetime.date.max
    events.sort(key=lambda event: (event.date_start or never, event.date_end or never))
    article_ids = [article.id for article in articles]
    return Story(id=story_id, title=_select_title(articles), articles=article_ids, events=events)


def _get_rank_key(event: StoryEvent) -> tuple[int, ...]:
    is_statement = event.type == "Statement"
    weight = len(event.sources) if event.ground == "Foreground" else event.foreground_count
    return -weight, is_statement, -event.foreground_count, -len(event.sources), -len(event.mentions)


def _select_title(articles: Sequence[Document]) -> str:
    """Return the headline that best matches the whole story, or else a first sentence."""
    centroid: dict[str, float] = defaultdict(float)
    for article in articles:
        for stem, weight in vectorize_article(article).items():
            centroid[stem] += weight
    titles = [article.headline for article in articles if article.headline] or [
        textwrap.shorten(sentence, _MAX_TITLE_LENGTH, placeholder="…")
        for article in articles
        for sentence in ensure_sentences(article).sentence_texts()[:1]
    ]

    def score_title(title: str) -> float:
        vector = vectorize_article(Document(text=title))
        return compute_dot_product(vector, centroid)

    return max(titles, key=score_title, default=articles[0].id)

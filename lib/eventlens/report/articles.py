"""The page of annotated articles and stories.

The page embeds one JSON record for each article and story, which assets/data.js decodes.
"""

import datetime
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from eventlens.documents import UNTYPED, Document, Event
from eventlens.report.excerpts import get_paragraph_offsets
from eventlens.report.rendering import FACTUALITIES, GROUNDS, UNLABELED, format_date, write_page
from eventlens.report.timeline import build_timeline, walk_entries
from eventlens.runtime.errors import InputError, format_validation_error
from eventlens.stories.model import Story, StoryEvent
from eventlens.text.periods import get_date_range
from eventlens.text.sentences import ensure_sentences

# The only fields of `Document.meta` that a page holds. The others may be private.
URL_FIELDS = ("url", "link", "sourceurl", "articleurl", "weburl", "permalink", "uri")
SOURCE_FIELDS = ("source", "sourcename", "publisher", "publication", "outlet", "newspaper")

type Record = dict[str, Any]


def write_articles(
    path: Path, documents: Iterable[Document], stories: Iterable[Story] | None = None
) -> None:
    """Write one offline HTML page, atomically.

    Args:
        path: The output file.
        documents: The annotated articles. They are read once, one at a time.
        stories: Stories built from `documents`, in the order in which to list them.

    Raises:
        InputError: A story refers to an article or event that `documents` does not have.
    """
    write_page(path, "page.html", {"records": encode_records(documents, stories or ())})


def write_saved_result(
    path: Path, documents: Iterable[Document], stories_path: Path | None = None
) -> None:
    """Write the page of a saved result, without running a model.

    Args:
        path: The output file, whose name must end in .html.
        documents: The saved articles.
        stories_path: The JSON Lines output of `eventlens stories` on those articles.

    Raises:
        InputError: `path` is not an HTML file, an article is not annotated, or the stories are
            invalid or belong to other articles.
    """
    if path.suffix.lower() != ".html" or path.is_dir():
        raise InputError(f"Cannot write a page to {path}: expected a file name ending in .html.")
    stories = list(_read_stories(stories_path)) if stories_path else None
    write_articles(path, map(_require_events, documents), stories)


def encode_records(documents: Iterable[Document], stories: Iterable[Story]) -> Iterator[Record]:
    """Yield the page's records: `documents`, then `stories`, then the label and date tables."""
    encoder = _RecordEncoder()
    for document in documents:
        yield {"article": encoder.encode_article(ensure_sentences(document))}
    for story in stories:
        yield {"story": encoder.encode_story(story)}
    yield {"tables": {"grounds": GROUNDS, "factualities": FACTUALITIES, "dates": encoder.dates}}


class _RecordEncoder:
    """Encodes articles, and then stories that refer to them by index."""

    def __init__(self) -> None:
        self.dates: dict[str, tuple[str, ...]] = {}  # value: display text, first day, last day
        self._indices: dict[str, int | None] = {}  # by article id; `None` for a duplicate id
        self._trigger_starts: list[list[int]] = []  # by article index

    def encode_article(self, document: Document) -> Record:
        events = document.events or []
        is_duplicate = document.id in self._indices
        self._indices[document.id] = None if is_duplicate else len(self._trigger_starts)
        self._trigger_starts.append([event.start for event in events])
        return {
            "id": document.id,
            "headline": document.headline,
            "date": self._register_date(document.date.isoformat() if document.date else None),
            "url": _get_meta_field(document, URL_FIELDS),
            "source": _get_meta_field(document, SOURCE_FIELDS),
            "text": document.text,
            "paragraphs": get_paragraph_offsets(document),
            "sentences": [(span.start, span.end) for span in document.sentences or []],
            "times": [(span.start, span.end) for span in document.times or []],
            "mentions": [self._encode_mention(event) for event in events],
            "timeline": {
                name: [
                    (
                        entry.mentions,
                        entry.ground or UNLABELED,
                        entry.date,
                        depth,
                        entry.parent.mentions[0] if entry.parent and not entry.is_nested else None,
                    )
                    for entry, depth in walk_entries(section)
                ]
                for name, section in build_timeline(document).items()
            },
        }

    def encode_story(self, story: Story) -> Record:
        return {
            "title": story.title,
            "articles": [self._get_index(story, article) for article in story.articles],
            "events": [self._encode_story_event(story, event) for event in story.events],
        }

    def _encode_mention(self, event: Event) -> tuple[Any, ...]:
        return (
            event.start,
            event.end,
            None if event.type == UNTYPED else event.type,
            event.ground or UNLABELED,
            event.factuality,
            self._register_date(event.date),
            event.time,
            event.frame,
            None if event.score is None else f"{event.score:.2f}",
            [(argument.start, argument.end, argument.role) for argument in event.arguments or []],
        )

    def _encode_story_event(self, story: Story, event: StoryEvent) -> Record:
        mentions = []
        for mention in event.mentions:
            index = self._get_index(story, mention.article)
            if self._trigger_starts[index][mention.event : mention.event + 1] != [mention.start]:
                raise InputError(
                    f"Story {story.id!r} has an event at {mention.start}:{mention.end} of article "
                    f"{mention.article!r}, but that article does not. Build the stories from the "
                    "same annotated articles."
                )
            mentions.append((index, mention.event))
        disagreements = [
            (
                disagreement.field,
                [
                    (
                        format_date(claim.value) if disagreement.field == "date" else claim.value,
                        [self._get_index(story, article) for article in claim.articles],
                    )
                    for claim in disagreement.claims
                ],
            )
            for disagreement in event.disagreements
        ]
        return {
            "rank": event.rank,
            "type": None if event.type == UNTYPED else event.type,
            "ground": event.ground or UNLABELED,
            "factuality": event.factuality,
            "date": self._register_date(event.date),
            "roles": event.model_dump(include={"agent", "patient", "place"}, exclude_none=True),
            "mentions": mentions,
            "disagreements": disagreements,
        }

    def _get_index(self, story: Story, article_id: str) -> int:
        if (index := self._indices.get(article_id)) is None:
            cause = "several articles have" if article_id in self._indices else "no article has"
            raise InputError(f"Story {story.id!r} refers to {article_id!r}, but {cause} that id.")
        return index

    def _register_date(self, value: str | None) -> str | None:
        if value and value not in self.dates:
            days = map(datetime.date.isoformat, get_date_range(value) or ())
            self.dates[value] = (format_date(value), *days)
        return value


def _get_meta_field(document: Document, names: Iterable[str]) -> str | None:
    """Return the first of the fields `names` that has text, ignoring case and separators."""
    fields = {
        re.sub(r"[\W_]", "", name).lower(): value.strip()
        for name, value in (document.meta or {}).items()
        if isinstance(value, str)
    }
    return next((fields[name] for name in names if fields.get(name)), None)


def _require_events(document: Document) -> Document:
    if document.events is None:
        raise InputError(
            f"Article {document.id!r} is not annotated: it has no `events` field. "
            "Use `eventlens annotate` or `eventlens stories` on raw articles."
        )
    return document


def _read_stories(path: Path) -> Iterator[Story]:
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    for line_number, line in enumerate(lines, start=1):
        try:
            if line.strip():
                yield Story.model_validate_json(line)
        except ValidationError as error:
            raise InputError(
                f"{path}:{line_number}: expected a story, as `eventlens stories` writes to a "
                f".jsonl file.\n{format_validation_error(error)}"
            ) from error

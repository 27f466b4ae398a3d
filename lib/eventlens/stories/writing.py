"""Stories as JSON Lines, as a table with an event a row, or as a page."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from eventlens.articles.tables import Columns, Row, write_table
from eventlens.documents import Document
from eventlens.runtime.errors import InputError
from eventlens.runtime.files import write_atomically
from eventlens.stories.building import prepare_articles
from eventlens.stories.model import Disagreement, Story

OUTPUT_SUFFIXES = (".html", ".csv", ".jsonl", ".parquet")
STORY_COLUMNS: Columns = {
    "story": str,
    "title": str,
    "rank": int,
    "date": str,
    "date_start": datetime.date,
    "date_end": datetime.date,
    **dict.fromkeys(("type", "trigger", "agent", "patient", "place", "factuality"), str),
    **dict.fromkeys(("sentence", "disagreements", "ground", "frame"), str),
    "foreground_count": int,
    "source_count": int,
    "sources": str,
    "mentions": str,
}


def write_stories(
    path: str | Path, stories: Sequence[Story], documents: Iterable[Document]
) -> None:
    """Write `stories` atomically.

    Args:
        path: The output file. Its suffix, one of `OUTPUT_SUFFIXES`, selects the format.
        stories: The result of `build_stories`.
        documents: The articles that were given to `build_stories`. Only a page includes them.

    Raises:
        InputError: The suffix of `path` is not supported.
    """
    path = Path(path)
    suffix = get_output_suffix(path)
    if suffix == ".html":
        from eventlens.report.articles import write_articles

        write_articles(path, prepare_articles(documents), stories)
        return
    with write_atomically(path) as temporary_path:
        if suffix == ".jsonl":
            with temporary_path.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(f"{story.model_dump_json()}\n" for story in stories)
        else:
            write_table(temporary_path, iter_story_rows(stories), STORY_COLUMNS)


def get_output_suffix(path: Path) -> str:
    """Return the lowercase suffix of `path`, or raise InputError if it is not supported."""
    if path.is_dir() or path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise InputError(
            f"Cannot write stories to {path}: expected a file name ending in "
            f"{', '.join(OUTPUT_SUFFIXES)}."
        )
    return path.suffix.lower()


def iter_story_rows(stories: Iterable[Story]) -> Iterator[Row]:
    """Yield a row of `STORY_COLUMNS` for each event of `stories`, in timeline order."""
    for story in stories:
        for event in story.events:
            fields = event.model_dump() | {
                "story": story.id,
                "title": story.title,
                "source_count": len(event.sources),
                "sources": "; ".join(event.sources),
                "disagreements": "; ".join(map(_format_disagreement, event.disagreements)) or None,
            }
            yield {name: fields[name] for name in STORY_COLUMNS}


def _format_disagreement(disagreement: Disagreement) -> str:
    claims = (f"{claim.value} ({', '.join(claim.articles)})" for claim in disagreement.claims)
    return f"{disagreement.field}: {' | '.join(claims)}"

"""One run of a command over articles: reading, annotating, messages and the exit status."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from eventlens.annotator import Annotator
from eventlens.articles.reading import ReadingSummary, list_input_files, read_articles
from eventlens.articles.settings import STANDARD_INPUT, ReadingOptions
from eventlens.articles.writing import get_partial_path
from eventlens.documents import Document
from eventlens.inference.bundle import PRETRAINED, get_default_location
from eventlens.runtime.errors import EventlensError, InputError, format_validation_error
from eventlens.runtime.journal import ProgressJournal
from eventlens.runtime.process import (
    keep_freed_memory,
    limit_kernel_caches,
    make_progress_bar,
    show_progress,
)
from eventlens.text.words import format_count


@dataclass
class RunCounters:
    """Totals over the annotated documents."""

    article_count: int = 0
    event_count: int = 0
    undated_count: int = 0

    def count(self, documents: Iterable[Document]) -> Iterator[Document]:
        """Yield `documents` unchanged, adding each to the totals."""
        for document in documents:
            self.article_count += 1
            self.event_count += len(document.events or [])
            self.undated_count += document.date is None
            yield document

    def merge(self, other: Self) -> None:
        """Add the totals of `other` to these."""
        self.article_count += other.article_count
        self.event_count += other.event_count
        self.undated_count += other.undated_count

    def __str__(self) -> str:
        articles = format_count(self.article_count, "article")
        return f"{articles}, {format_count(self.event_count, 'event')}"


class CommandRun:
    """A context manager around the code that writes a command's output.

    When the block succeeds, it deletes the saved progress, prints the notes about the input, and
    raises InputError if any record was invalid.
    """

    def __init__(self, inputs: list[str], reading: Mapping[str, Any]) -> None:
        """`inputs` are the command's paths, and `reading` the values of its input options."""
        try:
            self.options = ReadingOptions.model_validate(reading)
        except ValidationError as error:
            name, _, cause = format_validation_error(error).partition(":")
            raise InputError(f"--{name.replace('_', '-')}:{cause}") from error
        self.inputs = inputs
        self.summary, self.counters, self.error_count = ReadingSummary(), RunCounters(), 0
        self._resolves_dates = False
        self._stack = ExitStack()
        show_progress(sys.stderr.isatty())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: Any) -> None:
        self._stack.__exit__(error_type, *details)
        if error_type:
            return
        for note in self.summary.format_notes():
            print_note(note)
        if self._resolves_dates and self.counters.undated_count:
            print_note(
                f"{format_count(self.counters.undated_count, 'article')} had no publication date, "
                'so relative dates such as "on Monday" were not resolved.'
            )
        if self.error_count:
            errors = format_count(self.error_count, "error")
            raise InputError(f"The output is incomplete: see the {errors} above.")

    def report_error(self, error: EventlensError) -> None:
        """Print and count `error`, which belongs to one record or file."""
        self.error_count += 1
        print_status(f"error: {error}")

    def is_complete(self) -> bool:
        """Return whether every record so far was valid."""
        return not self.error_count

    def protect_inputs(self, output: Path) -> None:
        """Raise InputError if writing `output`, or its partial file, would replace an input."""
        targets = [path for path in (output, get_partial_path(output)) if path.exists()]
        sources = [path.stat() for path in list_input_files(self.inputs)] if targets else []
        if targets and STANDARD_INPUT in self.inputs:
            sources.append(os.fstat(sys.stdin.fileno()))
        for target in targets:
            status = target.stat()
            if any(os.path.samestat(status, source) for source in sources):
                raise InputError(
                    f"{target} is one of the inputs, so it is not overwritten. "
                    "Give --out a path outside the input directories."
                )

    def read(self) -> Iterator[Document]:
        """Yield the valid articles of the inputs, and report the others."""
        if urls := [location for location in self.inputs if "://" in location]:
            raise InputError(
                f"{urls[0]} can only be read as shards: run `eventlens annotate` with an --out "
                "directory that ends in /."
            )
        yield from read_articles(self.inputs, self.options, self.report_error, self.summary)
        if not self.summary.article_count:
            raise InputError("No article could be read, so nothing was written.")

    def load_annotator(self, model: str | None, links: bool) -> Annotator:
        """Open the bundle at `model`, or the default one, and print which it is."""
        location = model or get_default_location()
        annotator = self._stack.enter_context(Annotator.load(location, links))
        name = "the pretrained model" if location == PRETRAINED else f"the bundle in {location}"
        print_status(f"Using {name}.")
        if annotator.notice:
            print_note(annotator.notice)
        self._resolves_dates = not annotator.notice
        if annotator.uses_torch:
            keep_freed_memory()
            limit_kernel_caches()
        return annotator

    def annotate(
        self, documents: Iterable[Document], model: str | None, ray: str | None, links: bool = True
    ) -> Iterator[Document]:
        """Yield `documents` annotated, resuming an interrupted run over the same documents.

        Args:
            documents: Articles from `read`. If there are none, no bundle is opened.
            model: The value of --model.
            ray: The address of a Ray cluster, or `None`.
            links: Whether to add links.
        """
        remaining = iter(documents)
        if (first := next(remaining, None)) is None:
            return
        annotator = self.load_annotator(model, links)
        journal = self._stack.enter_context(ProgressJournal())
        results = annotator.annotate_documents(
            chain([first], remaining), ray, self.report_error, journal, print_note
        )
        with make_progress_bar("annotate", None, "articles") as bar:
            for document in self.counters.count(results):
                bar.update()
                yield document
        if not self.counters.article_count:
            raise InputError("No article could be annotated, so nothing was written.")


def print_status(message: str) -> None:
    """Print `message` to standard error, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(message, sys.stderr)


def print_note(message: str) -> None:
    """Print `message` as a note, which does not affect the exit status."""
    print_status(f"note: {message}")

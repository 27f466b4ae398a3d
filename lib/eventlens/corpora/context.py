"""What the format readers share: error collection, deferred dates and span verification."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from eventlens.articles.dates import DateParser
from eventlens.articles.records import handle_record_errors
from eventlens.corpora.model import ValidationReport
from eventlens.corpora.tokens import Offsets, detokenize
from eventlens.documents import Argument, Document, Event
from eventlens.runtime.errors import EventlensError

_REPAIR_SHIFTS = (0, -1, 1, -2, 2)
_BRAT_EVENT_LINE = re.compile(rb"^E\d", re.MULTILINE)


class LabeledSpan(NamedTuple):
    """A trigger or an argument as its file gives it, not yet verified against the text."""

    offsets: Offsets
    text: str | None
    label: str | None  # the event type or the argument role
    arguments: Sequence[LabeledSpan] | None = None


class ReadContext:
    """The state of reading one corpus. Some decisions depend on all of its files.

    Args:
        root: The corpus's directory, if it is a user's.
    """

    def __init__(self, root: Path | None = None) -> None:
        self.root = root
        self.report = ValidationReport()
        self._pending_dates: list[tuple[Document, object, str]] = []

    @cached_property
    def has_brat_events(self) -> bool:
        """Whether any brat file under `root` has an E line."""
        paths = self.root.rglob("*.ann") if self.root else ()
        return any(_BRAT_EVENT_LINE.search(path.read_bytes()) for path in paths)

    def add_error(self, error: EventlensError) -> None:
        """Record the `error` of an unreadable record."""
        self.report.errors.append(str(error))

    def collect_errors(self, location: str) -> AbstractContextManager[None]:
        """Return a context that records a `ValueError` under `location` and suppresses it."""
        return handle_record_errors(location, self.add_error)

    def defer_date(self, document: Document, value: object, location: str) -> None:
        """Have `resolve_dates` parse `value`, found at `location`, into `document.date`."""
        self._pending_dates.append((document, value, location))

    def resolve_dates(self) -> None:
        """Parse the deferred dates. One such as 23/03/2021 sets the order for the whole corpus."""
        parser = DateParser(get_values=lambda: [value for _, value, _ in self._pending_dates])
        for document, value, location in self._pending_dates:
            with self.collect_errors(location):
                document.date = parser.parse(value)

    def build_event(self, text: str, trigger: LabeledSpan, location: str) -> Event | None:
        """Verify `trigger` and its arguments against `text`, reporting under `location`.

        A span whose text lies up to two characters from its offsets is moved there. One that is
        not found is skipped.

        Returns:
            The event, or None if the trigger was skipped.
        """
        report = self.report
        offsets = _locate_span(
            text, trigger, f"{location}: trigger", report.repaired_triggers, report.skipped_triggers
        )
        if offsets is None:
            return None
        event = Event(start=offsets[0], end=offsets[1], type=trigger.label)
        if trigger.arguments is not None:
            event.arguments = list(self.build_arguments(text, trigger.arguments, location))
        return event

    def build_arguments(
        self, text: str, spans: Iterable[LabeledSpan], location: str
    ) -> Iterator[Argument]:
        """Yield the `spans` that are found in `text`, reporting the others under `location`."""
        repaired, skipped = self.report.repaired_arguments, self.report.skipped_arguments
        for span in spans:
            if offsets := _locate_span(text, span, f"{location}: argument", repaired, skipped):
                yield Argument(start=offsets[0], end=offsets[1], role=span.label or "")


def _locate_span(
    text: str, span: LabeledSpan, subject: str, repaired: list[str], skipped: list[str]
) -> Offsets | None:
    start, end = span.offsets
    actual = text[max(start, 0) : end]
    if 0 <= start < end <= len(text) and (span.text is None or _matches_text(actual, span.text)):
        return start, end
    message = (
        f'{subject} "{span.text or ""}" is given at {start}:{end}, but the text there is '
        f'"{actual}".'
    )
    for new_start in (start + shift for shift in _REPAIR_SHIFTS):
        if span.text and new_start >= 0 and text.startswith(span.text, new_start):
            new_end = new_start + len(span.text)
            repaired.append(f"{message} Moved to {new_start}:{new_end}.")
            return new_start, new_end
    skipped.append(message)
    return None


def _matches_text(actual: str, expected: str) -> bool:
    """Compare ignoring case and inner spacing, which tokenized formats change."""
    if actual != actual.strip():
        return actual == expected
    detokenized, _ = detokenize(expected.split())
    return "".join(actual.lower().split()) == "".join(detokenized.lower().split())

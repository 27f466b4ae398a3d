"""The data model. Offsets are code points into the unchanged text, end exclusive."""

import datetime
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

Language = Literal["en", "zh"]
Split = Literal["train", "dev", "test"]
Ground = Literal["Foreground", "BPast", "BPastPres", "BPres", "BFut", "Other", "BPresFut", "BAll"]
Factuality = Literal["factual", "negated", "planned", "uncertain"]
LinkKind = Literal["subevent", "coreference", "temporal"]

SPLITS: tuple[Split, ...] = get_args(Split)
HELD_OUT: tuple[Split, ...] = ("dev", "test")
LINK_KINDS: tuple[LinkKind, ...] = get_args(LinkKind)
LINK_LABELS: dict[LinkKind, tuple[str, ...]] = {
    "subevent": ("parent-child", "child-parent"),
    "coreference": ("same",),
    "temporal": ("before", "after", "overlap", "simultaneous", "includes", "included", "vague"),
}
UNTYPED = "Event"  # the type of every event in a corpus that has no types


class Span(BaseModel):
    """A range of a document's text."""

    start: int = Field(ge=0)
    end: int = Field(ge=0)


class Sentence(Span):
    """The range of one sentence."""


class TextSpan(Span):
    """A span with its text. The document fills in `text` if it is omitted."""

    model_config = ConfigDict(extra="forbid")

    text: str = ""


class TimeExpression(TextSpan):
    """Words that name a calendar period, such as "Monday" or "March 2019"."""

    value: str | None = None  # a TIMEX3 value: 2021-03-05, 2021-W09, 2021-03, 2021-SU, 199X


class Argument(TextSpan):
    """A participant or location of an event."""

    role: str  # agent, patient, place, or a role of the training corpus


class Event(TextSpan):
    """A trigger and its annotations. A field is `None` if it is unknown."""

    type: str | None = None
    score: float | None = None
    ground: Ground | None = None
    date: str | None = None  # a TIMEX3 value: a day, or as exact as the text is (2021-03, 2021-W09)
    frame: str | None = None
    factuality: Factuality | None = None
    time: int | None = Field(None, ge=0)  # index in `Document.times` of the source of `date`
    arguments: list[Argument] | None = None


class Link(BaseModel):
    """Reads as "source <label> target", where both are indices into `Document.events`."""

    model_config = ConfigDict(extra="forbid")

    kind: LinkKind
    source: int = Field(ge=0)
    target: int = Field(ge=0)
    label: str
    score: float | None = None  # the model's confidence

    @model_validator(mode="after")
    def _check_label(self) -> Self:
        if self.label not in LINK_LABELS[self.kind]:
            accepted = ", ".join(LINK_LABELS[self.kind])
            raise ValueError(f'a {self.kind} link has the label "{self.label}". Use: {accepted}.')
        return self


class Document(BaseModel):
    """An article. For each layer, `None` means "not annotated" and `[]` means "none found"."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: str = ""
    headline: str | None = None
    date: datetime.date | None = None
    text: str
    sentences: list[Sentence] | None = None
    times: list[TimeExpression] | None = None
    events: list[Event] | None = None
    links: list[Link] | None = None
    meta: dict[str, Any] | None = None  # the user's other fields, passed through unread

    @model_validator(mode="after")
    def _check_offsets(self) -> Self:
        for time in self.times or []:
            _check_span("time expression", time, self.text)
        for event in self.events or []:
            _check_span("trigger", event, self.text)
            for argument in event.arguments or []:
                _check_span("argument", argument, self.text)
            if event.time is not None and event.time >= len(self.times or []):
                raise ValueError(
                    f'the event "{event.text}" has time={event.time}, but the document has '
                    f"{len(self.times or [])} time expressions, indexed from 0."
                )
        previous_end = 0
        for sentence in self.sentences or []:
            if not previous_end <= sentence.start < sentence.end <= len(self.text):
                raise ValueError(
                    f"the sentence at {sentence.start}:{sentence.end} is empty, overlaps the one "
                    f"before it, or lies outside the text ({len(self.text)} characters)."
                )
            previous_end = sentence.end
        count = len(self.events or [])
        for link in self.links or []:
            if max(link.source, link.target) >= count or link.source == link.target:
                raise ValueError(
                    f"a link has source={link.source} and target={link.target}, but it needs two "
                    f"different indices into the document's {count} events, counted from 0."
                )
        return self

    def _repr_html_(self) -> str:
        """Return the HTML that a notebook displays for this document."""
        from eventlens.report.notebook import render_document

        return render_document(self)

    def has_typed_events(self) -> bool:
        """Return whether events were annotated and each of them has a type."""
        return self.events is not None and all(event.type is not None for event in self.events)

    def with_events(self, events: list[Event]) -> Self:
        """Return a copy with `events`, and without the links between the previous events."""
        return self.model_copy(update={"events": events, "links": None})

    def get_event_order(self) -> list[int]:
        """Return the indices of `events`, sorted by the events' offsets."""
        events = self.events or []
        return sorted(
            range(len(events)), key=lambda index: (events[index].start, events[index].end)
        )

    def reorder_events(self, order: Sequence[int]) -> Self:
        """Return a copy whose i-th event is `events[order[i]]`, with its links renumbered."""
        events, new_indices = self.events or [], invert_permutation(order)
        links = self.links and [
            link.model_copy(
                update={"source": new_indices[link.source], "target": new_indices[link.target]}
            )
            for link in self.links
        ]
        return self.model_copy(
            update={"events": [events[index] for index in order], "links": links}
        )

    def sentence_texts(self) -> list[str]:
        """Return the text of each sentence."""
        return [self.text[sentence.start : sentence.end] for sentence in self.sentences or []]

    def sentence_indices(self, spans: Iterable[Span]) -> list[int]:
        """Return the index of the sentence in which each of `spans` starts."""
        starts = [sentence.start for sentence in self.sentences or []]
        return [max(bisect_right(starts, span.start) - 1, 0) for span in spans]


class Turn(BaseModel):
    """One utterance of a conversation."""

    role: str
    text: str


class Conversation(BaseModel):
    """A conversation that the role models are trained on."""

    turns: list[Turn]


class Dialogue(BaseModel):
    """The dialogue generated about one sentence. The tagger reads the prompt, then the replies."""

    prompt: str = ""
    replies: list[str]


type Splits = dict[Split, list[Document]]


def flatten_splits(splits: Splits) -> list[Document]:
    """Return the documents of all `splits` in one list."""
    return [document for documents in splits.values() for document in documents]


def collect_sentences(documents: Iterable[Document]) -> list[str]:
    """Return the text of every sentence of `documents`, in order."""
    return [text for document in documents for text in document.sentence_texts()]


def invert_permutation(order: Sequence[int]) -> list[int]:
    """Return the inverse of the permutation `order`."""
    return sorted(range(len(order)), key=order.__getitem__)


def _check_span(kind: str, span: TextSpan, text: str) -> None:
    actual = text[span.start : span.end]
    if span.start < span.end <= len(text) and span.text in ("", actual):
        span.text = actual
        return
    raise ValueError(
        f'{kind} "{span.text}" is given at {span.start}:{span.end}, but the text there is '
        f'"{actual}".\nOffsets count characters from 0, and the end is exclusive.'
    )

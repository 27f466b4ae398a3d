"""The extracted features of a document's events."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from eventlens.features.java.model import DiscourseTree
from eventlens.features.settings import Group
from eventlens.runtime.errors import InputError

Tense = Literal["past", "present", "future", "none"]
Aspect = Literal["none", "progressive", "perfect", "perfect_progressive"]
type Vectors = NDArray[np.float32]  # (events, hidden_size)


@dataclass(frozen=True)
class Argument:
    """A syntactic argument of an event."""

    role: str  # subject, object (including a passive subject), recipient, modifier or a preposition
    lemma: str  # of the head word, lowercase
    text: str  # the head word and its premodifiers


@dataclass(frozen=True)
class EventSyntax:
    """An event's features from the dependency parse."""

    sentence: int  # index in the document's sentences
    position: float  # the sentence index, scaled to 0..1
    token: int  # index of the head word in the document's words
    lemma: str  # of the head word, lowercase
    pos: str = "X"  # Universal Dependencies: VERB, NOUN, ADJ...
    tag: str = "XX"  # Penn Treebank: VBD, NNS...
    tense: Tense = "none"
    aspect: Aspect = "none"
    modal: str | None = None  # will, would, could, may...
    negated: bool = False
    passive: bool = False
    dependency: str = "dep"  # the head word's dependency label: ROOT, ccomp, pobj...
    marker: str | None = None  # the word that introduces the event: after, because, to...
    governor: int | None = None  # index in `events` of the nearest ancestor event in the parse
    arguments: list[Argument] = field(default_factory=list)
    signals: list[str] = field(default_factory=list)  # signal words since the previous event


@dataclass(frozen=True)
class EventDate:
    """An event's HeidelTime features. Dates are TIMEX3 values."""

    value: str | None = None  # a date that is syntactically attached to the event
    nearest: str | None = None  # a date among its arguments, else the nearest in its sentence
    sign: int = 0  # of `nearest` minus the first sentence's date, or else the document's date


@dataclass(frozen=True)
class DocumentFeatures:
    """A document's feature groups, aligned with its `events`. `None` means not extracted."""

    syntax: list[EventSyntax] | None = None
    vectors: Vectors | None = None
    frames: list[str | None] | None = None
    dates: list[EventDate] | None = None
    discourse: DiscourseTree | None = None

    def select_groups(self, groups: Iterable[Group], document_id: str) -> DocumentFeatures:
        """Return only `groups`, raising an `InputError` about `document_id` if one is missing."""
        values = {group: getattr(self, get_field_name(group)) for group in sorted(groups)}
        if missing := [group for group, value in values.items() if value is None]:
            raise InputError(
                f"Document {document_id!r} has no {', '.join(missing)} features. "
                f"Extract these groups: {', '.join(values)}."
            )
        return DocumentFeatures(**{get_field_name(group): values[group] for group in values})


def get_field_name(group: Group) -> str:
    """Return the name of the field of `DocumentFeatures` that holds `group`."""
    return "vectors" if group == "embeddings" else group

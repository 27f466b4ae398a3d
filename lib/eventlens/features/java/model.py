"""Inputs and outputs of the Java tools. Offsets are code points into the text, end exclusive."""

import datetime
from bisect import bisect_right
from typing import Literal

from pydantic import BaseModel, Field

from eventlens.documents import Sentence, Span

NO_RELATION = "none"  # both spans lie in one discourse unit


class Text(BaseModel):
    """The input of a worker."""

    text: str
    name: str = Field(default="", exclude=True)  # for error messages; not in cache keys


class TaggedToken(Span):
    """A token with its part-of-speech tag and lemma."""

    tag: str  # Penn Treebank
    lemma: str


class TaggedText(Text):
    """The input of HeidelTime."""

    date: datetime.date | None  # of publication
    sentences: list[list[TaggedToken]]


class Timex(Span):
    """A time expression."""

    kind: Literal["DATE", "TIME", "DURATION", "SET"]
    value: str | None  # TIMEX3; None if it depends on an unknown publication date


class SplitText(Text):
    """A text with its sentence boundaries."""

    sentences: list[Sentence]


class DiscourseTree(BaseModel):
    """A binary RST tree over elementary discourse units, stored in order.

    Internal node `i` lies between units `i` and `i + 1`. The lowest common ancestor of two units is
    the shallowest node between them.
    """

    units: list[Span] = []
    labels: list[str] = []  # relation and nuclearity, such as "Elaboration[N][S]"
    depths: list[int] = []  # 0 at the root

    def relation(self, a: Span, b: Span) -> str:
        """Return the relation at the lowest node above the starts of `a` and `b`."""
        first, last = sorted((self._find_unit(a.start), self._find_unit(b.start)))
        if first == last:
            return NO_RELATION
        node = self.depths.index(min(self.depths[first:last]), first)
        return self.labels[node].partition("[")[0]

    def _find_unit(self, offset: int) -> int:
        return max(bisect_right(self.units, offset, key=lambda unit: unit.start) - 1, 0)

"""Pairs of a document's events, and their labels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eventlens.documents import Link, LinkKind

type Indices = NDArray[np.intp]
type PairLabels = dict[tuple[int, int], str]  # the label of each pair, read from its earlier event

NONE = "none"
# The inverse of each label that points backward.
FORWARD = {"child-parent": "parent-child", "after": "before", "included": "includes"}
_INVERSE = FORWARD | {forward: backward for backward, forward in FORWARD.items()}


@dataclass(frozen=True)
class Pairs:
    """Pairs of indices into `Document.events`."""

    source: Indices
    target: Indices

    @classmethod
    def of(cls, pairs: Iterable[tuple[int, int]]) -> Pairs:
        """Return `pairs`, each a source and a target index, as two arrays."""
        source, target = np.array(list(pairs), np.intp).reshape(-1, 2).T
        return cls(source, target)

    @classmethod
    def within(cls, max_distance: int, count: int) -> Pairs:
        """Pair each of `count` events, as the target, with the `max_distance` events before it."""
        steps = np.arange(min(max_distance, count), 0, -1)
        target, step = np.nonzero(np.arange(count)[:, None] >= steps)
        return cls(target - steps[step], target)

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, selection: slice | Indices | NDArray[np.bool_]) -> Pairs:
        return Pairs(self.source[selection], self.target[selection])

    def both_ways(self) -> Pairs:
        """Return these pairs, followed by the same pairs with source and target swapped."""
        return Pairs(np.r_[self.source, self.target], np.r_[self.target, self.source])

    def renumbered(self) -> tuple[Indices, Pairs]:
        """Return the distinct events of these pairs, and the pairs as indices into those."""
        present, indices = np.unique(np.r_[self.source, self.target], return_inverse=True)
        return present, Pairs(*np.split(indices, 2))

    def tuples(self) -> list[tuple[int, int]]:
        """Return each pair as `(source, target)`."""
        return list(zip(self.source.tolist(), self.target.tolist(), strict=True))


def invert_label(label: str) -> str:
    """Return the label of the same relation as `label`, with source and target swapped."""
    return _INVERSE.get(label, label)


def get_pair_labels(links: Iterable[Link], kind: LinkKind) -> PairLabels:
    """Return the label of each of the `links` of this `kind`, by (earlier, later) event index."""
    return dict(_orient_forward(link) for link in links if link.kind == kind)


def _orient_forward(link: Link) -> tuple[tuple[int, int], str]:
    if link.source < link.target:
        return (link.source, link.target), link.label
    return (link.target, link.source), invert_label(link.label)

"""Decoding pair probabilities into links that are consistent with each other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eventlens.documents import Event, Ground, Link, LinkKind
from eventlens.links.chains import merge_mentions
from eventlens.links.pairs import FORWARD, Indices, Pairs
from eventlens.text.periods import parse_period

MAX_PARENTS = 4  # of one event
MIN_TEMPORAL_CONFIDENCE = 0.7  # on Wikinews dev, half of the labels below it are wrong
_MAX_SEARCH_STEPS = 2000  # for one consistency check; a typical article needs a few dozen

# The phases in which an event with each label can start and end: before (0), within (1) or
# after (2) the foreground period.
_PHASES: dict[Ground | None, dict[str, tuple[int, ...]]] = {
    "BPast": {"start": (0,), "end": (0,)},
    "BPastPres": {"start": (0,), "end": (1, 2)},
    "Foreground": {"start": (1,), "end": (1,)},
    "BPres": {"start": (1,), "end": (1, 2)},
    "BPresFut": {"start": (1,), "end": (2,)},
    "BFut": {"start": (2,), "end": (2,)},
    "BAll": {"start": (0,), "end": (2,)},
}
_ANY_PHASE = {"start": (0, 1, 2), "end": (0, 1, 2)}

type Endpoint = tuple[int, str]  # an event index, and "start" or "end"
type Edge = tuple[Endpoint, Endpoint]  # from the earlier endpoint to the later


class Timeline:
    """A precedence graph over event endpoints. Links are consistent while it has no cycle."""

    def __init__(self, events: Mapping[int, Event] | None = None) -> None:
        """Links between two of `events`, by index, must also agree with their labels and dates."""
        self._events = events or {}
        self._successors: defaultdict[Endpoint, list[Endpoint]] = defaultdict(list)

    @classmethod
    def from_chains(cls, events: Sequence[Event], chains: Iterable[Sequence[int]]) -> Self:
        """Return a timeline with one event for each of `chains`, at its first mention."""
        return cls({chain[0]: merge_mentions([events[i] for i in chain]) for chain in chains})

    def add(self, source: int, label: str, target: int) -> bool:
        """Add "`source` `label` `target`" if it is consistent, and return whether it was added.

        Any `label` other than "before" and "includes" means that the two events overlap.
        """
        if source == target or self._contradicts_events(source, label, target):
            return False
        edges = _get_edges(source, label, target)
        # A link's edges form a cycle together only if one of them forms a cycle alone.
        if any(self._may_reach(later, earlier) for earlier, later in edges):
            return False
        for earlier, later in edges:
            self._successors[earlier].append(later)
        return True

    def _contradicts_events(self, source: int, label: str, target: int) -> bool:
        one, other = self._events.get(source), self._events.get(target)
        if one is None or other is None:
            return False
        if label == "includes" and one.ground == "Other":  # such an event has no time span
            return True
        # A date bounds only the start: "the war began in 2003".
        first, second = parse_period(one.date or ""), parse_period(other.date or "")
        if label in ("before", "includes") and first and second and first.sign(second) > 0:
            return True
        phases = {
            source: _PHASES.get(one.ground, _ANY_PHASE),
            target: _PHASES.get(other.ground, _ANY_PHASE),
        }
        return any(
            min(phases[earlier][earlier_side]) > max(phases[later][later_side])
            for (earlier, earlier_side), (later, later_side) in _get_edges(source, label, target)
        )

    def _may_reach(self, origin: Endpoint, goal: Endpoint) -> bool:
        """Search depth first. A search past `_MAX_SEARCH_STEPS` counts as reaching `goal`."""
        visited, stack, step_count = {origin}, [origin], 0
        while stack and goal not in visited:
            endpoint = stack.pop()
            step_count += 1 + len(self._successors[endpoint])
            if step_count > _MAX_SEARCH_STEPS:
                return True
            successors = ((endpoint[0], "end"), *self._successors[endpoint])
            unvisited = [successor for successor in successors if successor not in visited]
            visited.update(unvisited)
            stack += unvisited
        return goal in visited


@dataclass(frozen=True)
class PairScores:
    """The probability of each label for each pair, whose source is the earlier event."""

    pairs: Pairs
    labels: list[str]
    values: NDArray[np.float32]  # [pairs, labels]

    def of(self, label: str) -> NDArray[np.float32]:
        """Return each pair's probability of `label`, which is 0 if `labels` lacks it."""
        if label not in self.labels:
            return np.zeros(len(self.pairs), np.float32)
        return self.values[:, self.labels.index(label)]

    def best_labels(self) -> list[str]:
        """Return each pair's most probable label."""
        return [self.labels[best] for best in self.values.argmax(axis=1)]


def decode_coreference(scores: PairScores, count: int, threshold: float) -> list[Link]:
    """Cluster `count` mentions greedily by average link, joining at a mean score of `threshold`.

    The pairs of `scores` must be sorted by target. Each link leads from a chain's first mention.
    """
    cluster_ids, values = np.arange(count), scores.of("same")
    bounds = np.searchsorted(scores.pairs.target, np.arange(count + 1))
    links = []
    for mention in np.unique(scores.pairs.target[values >= threshold]).tolist():
        rows = slice(bounds[mention], bounds[mention + 1])
        clusters, means = _average_by_key(cluster_ids[scores.pairs.source[rows]], values[rows])
        if means.max() >= threshold:
            cluster_ids[mention] = first = int(clusters[means.argmax()])
            links.append(_make_link("coreference", first, "same", mention, means.max()))
    return links


def decode_subevents(
    scores: PairScores, cluster_ids: Sequence[int], threshold: float, timeline: Timeline
) -> list[Link]:
    """Link the chains of `cluster_ids` whose mean score reaches `threshold`, by first mention.

    Links are added to `timeline` in order of confidence, and one that it rejects is dropped.
    """
    pairs, clusters, count = (
        scores.pairs.both_ways(),
        np.array(cluster_ids, np.intp),
        len(cluster_ids),
    )
    values = np.r_[scores.of("parent-child"), scores.of("child-parent")]
    keys, means = _average_by_key(clusters[pairs.source] * count + clusters[pairs.target], values)
    keys, means = keys[means >= threshold], means[means >= threshold]
    by_child: defaultdict[int, list[Link]] = defaultdict(list)
    for index in np.argsort(-means, kind="stable"):
        parent, child = divmod(int(keys[index]), count)
        if len(by_child[child]) < MAX_PARENTS and timeline.add(parent, "includes", child):
            by_child[child].append(
                _make_link("subevent", parent, "parent-child", child, means[index])
            )
    return [link for child in sorted(by_child) for link in by_child[child]]


def decode_temporal(
    scores: PairScores, cluster_ids: Sequence[int], timeline: Timeline
) -> list[Link]:
    """Return at most one confident temporal link for each two chains of `cluster_ids`.

    Links are added to `timeline` in order of confidence, and one that it rejects is dropped.
    """
    pairs, labels = scores.pairs.tuples(), scores.best_labels()
    confidences = scores.values.max(axis=1)
    confident_count = (confidences >= MIN_TEMPORAL_CONFIDENCE).sum()
    links: dict[frozenset[int], Link] = {}
    for index in np.argsort(-confidences, kind="stable")[:confident_count].tolist():
        (source, target), label = pairs[index], labels[index]
        one, other = cluster_ids[source], cluster_ids[target]
        key = frozenset((one, other))
        relation = (other, FORWARD[label], one) if label in FORWARD else (one, label, other)
        if label != "vague" and key not in links and timeline.add(*relation):
            links[key] = _make_link("temporal", source, label, target, confidences[index])
    return sorted(links.values(), key=lambda link: (link.target, link.source))


def _get_edges(source: int, label: str, target: int) -> list[Edge]:
    if label == "before":
        return [((source, "end"), (target, "start"))]
    if label == "includes":
        return [((source, "start"), (target, "start")), ((target, "end"), (source, "end"))]
    return [((source, "start"), (target, "end")), ((target, "start"), (source, "end"))]


def _make_link(kind: LinkKind, source: int, label: str, target: int, score: float) -> Link:
    return Link(kind=kind, source=source, target=target, label=label, score=round(float(score), 4))


def _average_by_key(
    keys: Indices, values: NDArray[np.float32]
) -> tuple[Indices, NDArray[np.float64]]:
    distinct, indices = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(indices, values) / np.bincount(indices)

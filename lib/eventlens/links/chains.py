"""Coreference chains: the mentions of a document, grouped by the event that they name."""

from collections import Counter
from collections.abc import Iterable, Sequence

from eventlens.documents import Document, Event, Link


class UnionFind:
    """Disjoint sets of the integers in `range(size)`."""

    def __init__(self, size: int) -> None:
        self._parents = list(range(size))

    def find_root(self, member: int) -> int:
        """Return the smallest member of the set that contains `member`."""
        parents = self._parents
        while parents[member] != member:
            parents[member] = parents[parents[member]]  # path halving
            member = parents[member]
        return member

    def join(self, first: int, second: int) -> bool:
        """Merge the sets of `first` and `second`, and return whether they were distinct."""
        smaller, larger = sorted((self.find_root(first), self.find_root(second)))
        self._parents[larger] = smaller
        return smaller != larger


def get_cluster_ids(count: int, links: Iterable[Link]) -> list[int]:
    """Return, for each of `count` events, the index of its first mention according to `links`."""
    clusters = UnionFind(count)
    for link in links:
        if link.kind == "coreference":
            clusters.join(link.source, link.target)
    return [clusters.find_root(mention) for mention in range(count)]


def chains(document: Document) -> list[list[int]]:
    """Return the coreference chains of `document`, as sorted lists of indices into its events.

    Every event is in exactly one chain, which may be a singleton. Chains are ordered by their
    first mention.
    """
    return group_chains(len(document.events or []), document.links or [])


def group_chains(count: int, links: Iterable[Link]) -> list[list[int]]:
    """Return the chains that `links` form among `count` events, as `chains` does."""
    groups: dict[int, list[int]] = {}
    for mention, cluster_id in enumerate(get_cluster_ids(count, links)):
        groups.setdefault(cluster_id, []).append(mention)
    return list(groups.values())


def merge_mentions(mentions: Sequence[Event]) -> Event:
    """Return the first of `mentions`, with their most common label and most precise date."""
    votes = Counter(mention.ground for mention in mentions)
    # Any label that locates the event in time outranks Other, which outranks no label.
    ground = max(votes, key=lambda label: (label not in ("Other", None), bool(label), votes[label]))
    date = max((mention.date for mention in mentions if mention.date), key=len, default=None)
    return mentions[0].model_copy(update={"ground": ground, "date": date})

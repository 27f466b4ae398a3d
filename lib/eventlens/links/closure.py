"""The transitive closure of annotated links."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations, product

from eventlens.documents import Link
from eventlens.links.chains import group_chains

type Chain = tuple[int, ...]


def compute_transitive_closure(links: list[Link]) -> list[Link]:
    """Return the closure of `links`: coreference first, then subevents over its chains.

    Coreference links point forward, and subevent links from parent to child. Where subevent
    links form a cycle, no link within the cycle is kept. Temporal links are unchanged.
    """
    count = max((max(link.source, link.target) + 1 for link in links), default=0)
    chains = [tuple(chain) for chain in group_chains(count, links)]
    chain_of = {event: chain for chain in chains for event in chain}

    children_of = defaultdict[Chain, set[Chain]](set)
    for link in links:
        if link.kind == "subevent":
            ends = [chain_of[event] for event in (link.source, link.target)]
            parent, child = ends if link.label == "parent-child" else ends[::-1]
            children_of[parent].add(child)
    descendants = {chain: _find_descendants(children_of, chain) for chain in children_of}

    coreferent = (pair for chain in chains for pair in combinations(chain, 2))
    nested = (
        pair
        for parent, children in descendants.items()
        for child in children
        if parent not in descendants.get(child, ())
        for pair in product(parent, child)
    )
    return [
        *(
            Link(kind="coreference", source=a, target=b, label="same")
            for a, b in sorted(coreferent)
        ),
        *(
            Link(kind="subevent", source=a, target=b, label="parent-child")
            for a, b in sorted(nested)
        ),
        *(link for link in links if link.kind == "temporal"),
    ]


def _find_descendants(children_of: Mapping[Chain, set[Chain]], root: Chain) -> set[Chain]:
    visited, stack = set[Chain](), [root]
    while stack:
        unvisited = children_of.get(stack.pop(), set()) - visited
        visited |= unvisited
        stack += unvisited
    return visited

"""An article's timeline: one entry for each coreference chain, nested and in time order."""

import datetime
import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from eventlens.documents import Document, Event, Ground, Link
from eventlens.links.chains import UnionFind, chains, merge_mentions
from eventlens.text.periods import get_date_range

MIN_NESTING_SCORE = 0.9  # from this subevent link score up, precision on dev is over 70%
MAX_DEPTH = 3  # deeper subevents are listed at this depth, which leaves room for their text

_BEFORE, _DURING, _AFTER = range(3)
_PHASES: dict[Ground | None, int] = {
    "BPast": _BEFORE,
    "BPastPres": _BEFORE,
    "BAll": _BEFORE,
    "BFut": _AFTER,
}


@dataclass(eq=False)
class Entry:
    """One event, however often the article mentions it."""

    mentions: list[int]  # indices in `Document.events`
    ground: Ground | None
    date: str | None
    parent: Entry | None = None
    children: list[Entry] = field(default_factory=list)  # the entries nested under this one
    is_nested: bool = False  # whether it is listed directly under `parent`

    @property
    def phase(self) -> int:
        """Whether the label puts the event before, during or after the story, as a sort key."""
        return _PHASES.get(self.ground, _DURING)

    @property
    def first_day(self) -> datetime.date | None:
        """The first day of `date`, or `None` if that is not a calendar period."""
        date_range = get_date_range(self.date) if self.date else None
        return date_range[0] if date_range else None


type EntryPath = tuple[Entry, ...]  # from a top-level entry down to an entry


def build_timeline(document: Document) -> dict[str, list[Entry]]:
    """Arrange the events of `document` in time order.

    Read from top to bottom, nested entries included, the dated entries are in date order.

    Returns:
        The top-level entries of each non-empty section: "Before" (the leading past events),
        "Story", "After" (the trailing future events), and "Other" for the events with that label,
        which are in text order.
    """
    events, links = document.events or [], document.links or []
    all_entries = [_create_entry(chain, events) for chain in chains(document)]
    entries = [entry for entry in all_entries if entry.ground != "Other"]
    entries_by_mention = {index: entry for entry in entries for index in entry.mentions}

    reliable = [link for link in links if _is_reliable(link, events)]
    subevents = _get_pairs(reliable, entries_by_mention, "parent-child", "child-parent")
    _assign_parents(list(subevents), len(events))
    paths = _nest_entries(entries)

    successors: dict[Entry, list[Entry]] = defaultdict(list)
    for earlier, later in _get_pairs(links, entries_by_mention, "before", "after"):
        # A link between descendants of two siblings orders those siblings.
        for first, second in zip(paths[earlier], paths[later], strict=False):
            if first is not second:
                if first.phase == second.phase:
                    successors[first].append(second)
                break
    for entry in entries:
        entry.children = _sort_entries(entry.children, {}, successors)
    days = {paths[entry][0]: day for entry in entries if (day := entry.first_day)}
    roots = _sort_entries([entry for entry in entries if len(paths[entry]) == 1], days, successors)

    start = len(list(takewhile(lambda entry: entry.phase == _BEFORE, roots)))
    end = len(roots) - len(list(takewhile(lambda entry: entry.phase == _AFTER, reversed(roots))))
    sections = {
        "Before": roots[:start],
        "Story": roots[start:end],
        "After": roots[end:],
        "Other": [entry for entry in all_entries if entry.ground == "Other"],
    }
    return {name: section for name, section in sections.items() if section}


def walk_entries(entries: Iterable[Entry], depth: int = 0) -> Iterator[tuple[Entry, int]]:
    """Yield `entries` and their descendants in display order, each with its nesting depth."""
    for entry in entries:
        yield entry, depth
        yield from walk_entries(entry.children, depth + 1)


def _create_entry(chain: list[int], events: Sequence[Event]) -> Entry:
    merged = (
        merge_mentions([events[index] for index in chain]) if len(chain) > 1 else events[chain[0]]
    )
    return Entry(chain, merged.ground, merged.date)


def _is_reliable(link: Link, events: Sequence[Event]) -> bool:
    """Whether a subevent link may be shown.

    A link without a score is the user's own if its events have none either. Between detected
    events it comes from a format-1 bundle, most of whose subevent links are wrong.
    """
    if link.score is None:
        return events[link.source].score is None and events[link.target].score is None
    return link.score >= MIN_NESTING_SCORE


def _get_pairs(
    links: Iterable[Link], entries_by_mention: Mapping[int, Entry], label: str, inverse_label: str
) -> Iterator[tuple[Entry, Entry]]:
    """Yield the entries that each link of one relation joins, in the direction of `label`."""
    for link in links:
        source, target = entries_by_mention.get(link.source), entries_by_mention.get(link.target)
        if source and target and source is not target and link.label in (label, inverse_label):
            yield (source, target) if link.label == label else (target, source)


def _assign_parents(subevents: Sequence[tuple[Entry, Entry]], mention_count: int) -> None:
    """Set each subevent's direct parent, skipping any link that would close a cycle."""
    # Corpora also link an event to its grandparents. The direct parent has the most ancestors.
    ancestor_counts = Counter(child for _, child in set(subevents))
    trees = UnionFind(mention_count)
    for parent, child in sorted(subevents, key=lambda pair: -ancestor_counts[pair[0]]):
        if child.parent is None and trees.join(parent.mentions[0], child.mentions[0]):
            child.parent = parent


def _nest_entries(entries: Sequence[Entry]) -> dict[Entry, EntryPath]:
    """Fill in `children` and return each entry's path.

    The dated entries of one tree start on the same day, so that nesting never breaks the date
    order. A subevent with another day or phase starts a tree of its own.
    """
    subevents = defaultdict(list)
    for entry in entries:
        subevents[entry.parent].append(entry)
    paths: dict[Entry, EntryPath] = {}
    tree_days: dict[Entry, datetime.date | None] = {}
    queue = deque(subevents[None])
    while queue:
        entry = queue.popleft()
        ancestors = paths[entry.parent][:MAX_DEPTH] if entry.parent else ()
        if ancestors:
            days = {tree_days[ancestors[0]], entry.first_day} - {None}
            if len(days) > 1 or entry.phase != ancestors[0].phase:
                ancestors = ()
        if ancestors:
            ancestors[-1].children.append(entry)
            entry.is_nested = ancestors[-1] is entry.parent
        path = paths[entry] = (*ancestors, entry)
        tree_days[path[0]] = tree_days.get(path[0]) or entry.first_day
        queue.extend(subevents[entry])
    return paths


def _sort_entries(
    siblings: list[Entry],
    days: Mapping[Entry, datetime.date],
    successors: Mapping[Entry, list[Entry]],
) -> list[Entry]:
    """Sort topologically by `days` and `successors`, breaking ties by phase and text order.

    The order of `days` always holds. Where links contradict it or each other, the first entry
    that the dates allow is output regardless of its links.
    """
    if len(siblings) < 2:
        return siblings
    entries = sorted(siblings, key=lambda entry: (entry.phase, entry.mentions[0]))
    indices = {entry: index for index, entry in enumerate(entries)}
    edges = [[indices[later] for later in successors.get(entry, [])] for entry in entries]
    in_degrees = Counter(index for targets in edges for index in targets)
    groups = defaultdict(list)
    for entry, index in indices.items():
        groups[days.get(entry)].append(index)
    undated = groups.pop(None, [])
    later_days = sorted(groups, reverse=True)  # type: ignore[type-var]

    output: dict[int, None] = {}  # an ordered set
    allowed: set[int] = set()  # the entries that no remaining entry precedes by date
    ready: list[int] = []  # a heap of the allowed entries that no link blocks
    blocked: list[tuple[bool, int]] = []  # a heap of the others, dated entries first
    remaining_in_day = 0

    def allow(group: list[int], is_undated: bool) -> None:
        allowed.update(group)
        for index in group:
            if in_degrees[index]:
                heapq.heappush(blocked, (is_undated, index))
            else:
                heapq.heappush(ready, index)

    allow(undated, is_undated=True)
    while len(output) < len(entries):
        if not remaining_in_day and later_days:
            group = groups[later_days.pop()]
            remaining_in_day = len(group)
            allow(group, is_undated=False)
        index = heapq.heappop(ready) if ready else heapq.heappop(blocked)[1]
        if index in output:
            continue
        output[index] = None
        remaining_in_day -= entries[index] in days
        for later in edges[index]:
            in_degrees[later] -= 1
            if not in_degrees[later] and later in allowed:
                heapq.heappush(ready, later)
    return [entries[index] for index in output]

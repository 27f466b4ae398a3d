"""End-to-end scores for each annotation layer of a document."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from eventlens.documents import Argument, Document, Event, LinkKind
from eventlens.evaluation.grounding import to_fine_label
from eventlens.evaluation.metrics import Counts
from eventlens.links.closure import compute_transitive_closure

# An event's label in each layer; an event whose label is None or False is not counted.
_LABELS: dict[str, Callable[[Event], object]] = {
    "trigger": lambda event: True,
    "type": lambda event: event.type,
    "ground": lambda event: event.ground and to_fine_label(event.ground),
    "nonfactual": lambda event: event.factuality not in ("factual", None),
    "date": lambda event: event.date,
    "frame": lambda event: event.frame,
}
_LINK_KINDS: tuple[LinkKind, ...] = ("coreference", "subevent")


def score_layers(gold: Iterable[Document], predicted: Iterable[Document]) -> dict[str, Counts]:
    """Compare each `predicted` document with the `gold` one at the same index.

    A predicted trigger matches the first unmatched gold trigger that it overlaps. An item of any
    layer is correct only if its trigger matches.

    Returns:
        Counts for trigger, type, ground, nonfactual, date, frame, argument, coreference, subevent
        and date_agreement, which counts only the events that both sides date.
    """
    totals: defaultdict[str, Counts] = defaultdict(Counts)
    for expected, actual in zip(gold, predicted, strict=True):
        for name, counts in _score_document(expected, actual).items():
            totals[name] += counts
    return dict(totals)


def match_events(gold: Sequence[Event], predicted: Sequence[Event]) -> dict[int, int]:
    """Return the index in `gold` of each event in `predicted` that has a match, by its index."""
    matches: dict[int, int] = {}
    unmatched = dict(enumerate(gold))
    for index, event in enumerate(predicted):
        for gold_index, other in unmatched.items():
            if event.start < other.end and other.start < event.end:
                matches[index] = gold_index
                del unmatched[gold_index]
                break
    return matches


def get_linked_pairs(document: Document, kind: LinkKind) -> set[tuple[int, int]]:
    """Return the event index pairs of the `kind` links of `document`, after closure."""
    links = compute_transitive_closure(document.links or [])
    return {(link.source, link.target) for link in links if link.kind == kind}


def _score_document(gold: Document, predicted: Document) -> dict[str, Counts]:
    gold_events, events = gold.events or [], predicted.events or []
    matches = match_events(gold_events, events)
    pairs = [(gold_events[gold_index], events[index]) for index, gold_index in matches.items()]
    counts = {
        name: Counts(
            sum(
                bool(get_label(one)) and get_label(one) == get_label(other) for one, other in pairs
            ),
            sum(bool(get_label(event)) for event in events),
            sum(bool(get_label(event)) for event in gold_events),
        )
        for name, get_label in _LABELS.items()
    }
    both_dated = sum(bool(one.date and other.date) for one, other in pairs)
    counts["date_agreement"] = Counts(counts["date"].correct, both_dated, both_dated)
    counts["argument"] = Counts(
        sum(_count_arguments(one.arguments or [], other.arguments or []) for one, other in pairs),
        sum(len(event.arguments or []) for event in events),
        sum(len(event.arguments or []) for event in gold_events),
    )
    if gold_events and all(event.arguments is None for event in gold_events):  # not labeled
        counts["argument"] = Counts()
    for kind in _LINK_KINDS:
        expected, actual = get_linked_pairs(gold, kind), get_linked_pairs(predicted, kind)
        correct = sum((matches.get(a), matches.get(b)) in expected for a, b in actual)
        counts[kind] = Counts(correct, len(actual), len(expected))
    return counts


def _count_arguments(gold: Sequence[Argument], predicted: Sequence[Argument]) -> int:
    """Count the predicted arguments that cover at least half of their union with a gold one."""
    return sum(
        any(
            one.role == other.role
            and 2 * (min(one.end, other.end) - max(one.start, other.start))
            >= max(one.end, other.end) - min(one.start, other.start)
            for one in gold
        )
        for other in predicted
    )

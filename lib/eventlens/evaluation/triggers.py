"""Trigger scores: Trig-I (exact span) and Trig-C (exact span and type).

Gold and predicted documents are paired by position.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from eventlens.documents import UNTYPED, Document
from eventlens.evaluation.metrics import Counts, count_confusion

NO_EVENT = "(none)"

type Trigger = tuple[int, int, str]


def get_triggers(document: Document) -> set[Trigger]:
    """Return the start, end and type of each event of `document`."""
    return {(event.start, event.end, event.type or UNTYPED) for event in document.events or []}


def count_trig_c(gold: Sequence[Document], predicted: Sequence[Document]) -> list[Counts]:
    """Return the Trig-C counts of each `predicted` document against its `gold` document."""
    return [
        Counts.of(get_triggers(a), get_triggers(b)) for a, b in zip(gold, predicted, strict=True)
    ]


def score_triggers(gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, Any]:
    """Return the `trig_i`, `trig_c` and `by_type` scores of `predicted` against `gold`."""
    identified = Counts()
    by_type: dict[str, Counts] = defaultdict(Counts)
    for gold_triggers, predicted_triggers in zip(
        map(get_triggers, gold), map(get_triggers, predicted), strict=True
    ):
        identified += Counts.of(
            {span[:2] for span in gold_triggers}, {span[:2] for span in predicted_triggers}
        )
        for span in gold_triggers | predicted_triggers:
            is_gold, is_predicted = span in gold_triggers, span in predicted_triggers
            by_type[span[2]] += Counts(is_gold and is_predicted, is_predicted, is_gold)
    return {
        "trig_i": identified.scores(),
        "trig_c": sum(by_type.values(), Counts()).scores(),
        "by_type": {
            name: {**counts.scores(), "gold": counts.gold}
            for name, counts in sorted(by_type.items())
        },
    }


def pair_types(gold: Sequence[Document], predicted: Sequence[Document]) -> list[tuple[str, str]]:
    """Return the gold and predicted type of each span in `gold` or `predicted`, or NO_EVENT."""
    pairs = []
    for gold_triggers, predicted_triggers in zip(
        map(get_triggers, gold), map(get_triggers, predicted), strict=True
    ):
        predicted_types = {span[:2]: span[2] for span in sorted(predicted_triggers)}
        pairs += [
            (span[2], predicted_types.get(span[:2], NO_EVENT)) for span in sorted(gold_triggers)
        ]
        gold_spans = {span[:2] for span in gold_triggers}
        pairs += [
            (NO_EVENT, predicted_type)
            for offsets, predicted_type in predicted_types.items()
            if offsets not in gold_spans
        ]
    return pairs


def count_type_confusion(
    gold: Sequence[Document], predicted: Sequence[Document]
) -> dict[str, dict[str, int]]:
    """Return the confusion matrix of the event types in `gold` and `predicted`."""
    pairs = pair_types(gold, predicted)
    return count_confusion([pair[0] for pair in pairs], [pair[1] for pair in pairs])

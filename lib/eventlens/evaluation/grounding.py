"""The fine and coarse foreground tasks: their classes and their scores."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from eventlens.documents import SPLITS, Document, Ground, Splits
from eventlens.evaluation.metrics import Counts, bootstrap_interval, count_confusion, score_labels
from eventlens.runtime.errors import EventlensError

FINE_LABELS: tuple[Ground, ...] = ("Foreground", "BPast", "BPastPres", "BPres", "BFut", "Other")
COARSE_LABELS = ("Foreground", "Background", "Other")

type Labels = Sequence[Sequence[str]]  # for each document, one label for each event


def to_fine_label(ground: str) -> Ground:
    """Return the fine class of `ground`. BPresFut and BAll, too rare to learn, map to BPres."""
    return ground if ground in FINE_LABELS else "BPres"


def to_coarse_label(ground: str) -> str:
    """Return the coarse class of `ground`: Foreground, Background or Other."""
    return ground if ground in COARSE_LABELS else "Background"


TASKS = {"fine": to_fine_label, "coarse": to_coarse_label}


def count_labeled(document: Document) -> int:
    """Return the number of events in `document` that have a foreground label."""
    return sum(event.ground is not None for event in document.events or [])


def require_labels(splits: Splits) -> None:
    """Raise EventlensError unless each of `splits` has a foreground label."""
    for split in SPLITS:
        if not any(map(count_labeled, splits[split])):
            raise EventlensError(
                f"The news corpus has no foreground labels in its {split} split. "
                f'Give some events of each split a "ground": {", ".join(FINE_LABELS)}.'
            )


def split_by_document[T](documents: Sequence[Document], values: Iterable[T]) -> list[list[T]]:
    """Split `values`, one for each event of `documents`, into one list for each document."""
    iterator = iter(values)
    return [list(islice(iterator, len(document.events or []))) for document in documents]


def relabel_documents(documents: Sequence[Document], labels: Labels) -> list[Document]:
    """Return copies of `documents` whose events have the fine classes of `labels`."""
    copies = []
    for document, grounds in zip(documents, labels, strict=True):
        pairs = zip(document.events or [], grounds, strict=True)
        events = [
            event.model_copy(update={"ground": to_fine_label(ground)}) for event, ground in pairs
        ]
        copies.append(document.model_copy(update={"events": events}))
    return copies


def score_task(documents: Sequence[Document], labels: Labels, task: str) -> dict[str, Any]:
    """Score predicted foreground labels. Events without a gold label are ignored.

    Args:
        documents: The documents with gold labels.
        labels: The predicted labels.
        task: A key of TASKS.

    Returns:
        Micro F1 with its 95% interval, macro F1, scores by class and the confusion matrix.
    """
    pairs = [pair for pairs in _pair_labels(documents, labels, task) for pair in pairs]
    gold, predicted = [label for label, _ in pairs], [prediction for _, prediction in pairs]
    return {
        **score_labels(gold, predicted),
        **bootstrap_interval([count_by_document(documents, labels, task)]),
        "confusion": count_confusion(gold, predicted),
    }


def summarize_task_scores(scores: dict[str, Any]) -> dict[str, float]:
    """Return only the micro F1, its interval and the macro F1 of the `score_task` `scores`."""
    return {key: scores[key] for key in ("micro_f1", "low", "high", "macro_f1")}


def count_by_document(documents: Sequence[Document], labels: Labels, task: str) -> list[Counts]:
    """Return the counts of `labels` on `task` for each of `documents` that has gold labels."""
    return [
        Counts(sum(label == prediction for label, prediction in pairs), len(pairs), len(pairs))
        for pairs in _pair_labels(documents, labels, task)
        if pairs
    ]


def _pair_labels(
    documents: Sequence[Document], labels: Labels, task: str
) -> list[list[tuple[str, str]]]:
    to_task_label = TASKS[task]
    return [
        [
            (to_task_label(event.ground), to_task_label(prediction))
            for event, prediction in zip(document.events or [], predictions, strict=True)
            if event.ground
        ]
        for document, predictions in zip(documents, labels, strict=True)
    ]

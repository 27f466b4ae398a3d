"""Precision, recall and F1 from counts, classification scores, and bootstrap intervals."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import astuple, dataclass
from statistics import stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000

type Runs = Sequence[Sequence[Counts]]  # for each seed, each document's counts


def to_percent(part: float, whole: float) -> float:
    """Return `part` as a percentage of `whole`, to two decimals, or 0 if `whole` is 0."""
    return round(100 * part / whole, 2) if whole else 0.0


@dataclass(frozen=True)
class Counts:
    """The numbers of correct, predicted and gold items. Counts add up over documents."""

    correct: int = 0
    predicted: int = 0
    gold: int = 0

    @classmethod
    def of(cls, gold: Set[object], predicted: Set[object]) -> Counts:
        """Return the counts of the set `predicted` against the set `gold`."""
        return cls(len(gold & predicted), len(predicted), len(gold))

    def __add__(self, other: Counts) -> Counts:
        return Counts(
            self.correct + other.correct, self.predicted + other.predicted, self.gold + other.gold
        )

    @property
    def f1(self) -> float:
        """The F1 score, in percent."""
        return to_percent(2 * self.correct, self.predicted + self.gold)

    def scores(self) -> dict[str, float]:
        """Return `precision`, `recall` and `f1`, in percent."""
        return {
            "precision": to_percent(self.correct, self.predicted),
            "recall": to_percent(self.correct, self.gold),
            "f1": self.f1,
        }


def score_labels(gold: Sequence[str], predicted: Sequence[str]) -> dict[str, Any]:
    """Score `predicted` against `gold`, which hold one label for each item.

    Returns:
        `micro_f1` and `macro_f1` over the classes in either sequence, and scores `by_class`.
    """
    correct = Counter(
        label for label, prediction in zip(gold, predicted, strict=True) if label == prediction
    )
    gold_counts, predicted_counts = Counter(gold), Counter(predicted)
    classes = {
        label: Counts(correct[label], predicted_counts[label], gold_counts[label])
        for label in sorted({*gold, *predicted})
    }
    return {
        "micro_f1": sum(classes.values(), Counts()).f1,
        "macro_f1": round(sum(counts.f1 for counts in classes.values()) / max(len(classes), 1), 2),
        "by_class": {
            label: {**counts.scores(), "gold": counts.gold} for label, counts in classes.items()
        },
    }


def count_confusion(gold: Sequence[str], predicted: Sequence[str]) -> dict[str, dict[str, int]]:
    """Return, for each label in `gold`, how often each label was `predicted` for it."""
    pairs = Counter(zip(gold, predicted, strict=True))
    labels = sorted({*gold, *predicted})
    return {
        label: {prediction: pairs[label, prediction] for prediction in labels} for label in labels
    }


def bootstrap_interval(runs: Runs) -> dict[str, float]:
    """Return `low` and `high`, the 95% interval of the mean F1 of `runs`, resampling documents."""
    return _compute_bounds(_resample_f1(runs))


def bootstrap_paired_interval(runs: Runs, baseline: Runs) -> dict[str, float]:
    """Compare the mean F1 of `runs` with that of `baseline`, on the same resampled documents.

    Returns:
        The `difference`, and its 95% interval as `low` and `high`.
    """
    difference = _compute_mean_f1(_to_array(runs).sum(axis=1)) - _compute_mean_f1(
        _to_array(baseline).sum(axis=1)
    )
    bounds = _compute_bounds(_resample_f1(runs) - _resample_f1(baseline))
    return {"difference": round(float(difference), 2), **bounds}


def compute_standard_deviation(values: Sequence[float]) -> dict[str, float]:
    """Return the standard deviation of `values` as `spread`, or an empty dict for one value."""
    return {"spread": round(stdev(values), 2)} if len(values) > 1 else {}


def _to_array(runs: Runs) -> NDArray[np.float64]:
    rows = [[astuple(counts) for counts in run] for run in runs]
    return np.array(rows, dtype=float).reshape(len(runs), -1, 3)


def _compute_mean_f1(totals: NDArray[np.float64]) -> float:
    correct, predicted, gold = totals.T
    return float(np.mean(200 * correct / np.maximum(predicted + gold, 1)))


def _resample_f1(runs: Runs) -> NDArray[np.float64]:
    table = _to_array(runs)  # seeds, documents, 3
    document_count = table.shape[1]
    rng = np.random.default_rng(0)  # fixed, so that all systems get the same resamples
    draws = (
        np.bincount(rng.integers(document_count, size=document_count), minlength=document_count)
        for _ in range(RESAMPLES)
    )
    return np.array([_compute_mean_f1(multiplicities @ table) for multiplicities in draws])


def _compute_bounds(values: NDArray[np.float64]) -> dict[str, float]:
    low, high = np.percentile(values, [2.5, 97.5])
    return {"low": round(float(low), 2), "high": round(float(high), 2)}

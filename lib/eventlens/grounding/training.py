"""The paper's experiment: fixed splits, cross-validation, baselines and feature ablation."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventlens.documents import HELD_OUT, SPLITS, Document, Splits
from eventlens.evaluation.grounding import (
    TASKS,
    Labels,
    count_by_document,
    count_labeled,
    relabel_documents,
    require_labels,
    score_task,
    split_by_document,
    summarize_task_scores,
)
from eventlens.evaluation.metrics import bootstrap_paired_interval
from eventlens.evaluation.selection import assign_folds, cross_validate
from eventlens.features.model import DocumentFeatures
from eventlens.grounding.classifier import (
    PAPER_GROUPS,
    LogisticClassifier,
    build_feature_matrix,
    drop_group,
)
from eventlens.grounding.settings import LogisticSettings
from eventlens.linear.model import FeatureMatrix, LinearModel
from eventlens.linear.training import fit_logistic
from eventlens.runtime.files import write_atomically, write_json
from eventlens.runtime.process import make_progress_bar
from eventlens.storage import write_splits

_FOLD_SEED = 42
_MAX_SENTENCE_INDEX = 15  # the position baseline pools later sentences, which are rare

type Mask = NDArray[np.bool_]  # one entry per document
type Predictor = Callable[[Mask], Labels]  # trains on the masked documents, labels all documents


@dataclass(frozen=True)
class ClassifierTrainingResult:
    """The outputs of the `classify` stage."""

    classifier: LogisticClassifier
    predictions: Splits  # each document is labeled by a model that was not trained on it
    metrics: dict[str, Any]

    def save(self, directory: Path) -> None:
        """Replace `directory` with classifier/, predictions.parquet and figures.json."""
        with write_atomically(directory) as temporary_path:
            self.classifier.save(temporary_path / "classifier")
            write_splits(temporary_path / "predictions.parquet", self.predictions)
            write_json(temporary_path / "figures.json", self.metrics)


def train_logistic(
    splits: Splits, features: Mapping[str, DocumentFeatures], settings: LogisticSettings
) -> ClassifierTrainingResult:
    """Train and evaluate the paper's classifier on the fine and the coarse task.

    Args:
        splits: The news corpus, with foreground labels in every split.
        features: All feature groups, by document id.
        settings: The regularization, class weighting and number of folds.

    Returns:
        The fine classifier of the training split, held-out predictions and both tasks' metrics.
    """
    require_labels(splits)
    experiment = _Experiment(splits, settings)
    documents = experiment.documents
    matrix = build_feature_matrix(documents, [features[document.id] for document in documents])
    metrics: dict[str, Any] = {"dev": {}, "test": {}, "cross_validation": {}}
    metrics["baselines"] = {
        name: {task: experiment.score_baseline(baseline, task) for task in TASKS}
        for name, baseline in _BASELINES.items()
    }
    metrics["ablation"] = {group: {} for group in PAPER_GROUPS}
    models, fixed, out_of_fold = {}, {}, {}
    model_count = len(TASKS) * (len(PAPER_GROUPS) + 1)
    with make_progress_bar("logistic regression", model_count, "models") as progress:
        for task in TASKS:
            models[task] = experiment.fit(matrix, task, experiment.masks["train"])
            fixed[task] = split_by_document(documents, models[task].predict(matrix))
            out_of_fold[task] = experiment.cross_validate(partial(experiment.predict, matrix, task))
            for protocol, scores in experiment.score(fixed[task], out_of_fold[task], task).items():
                metrics[protocol][task] = scores
            progress.update()
            for group in PAPER_GROUPS:
                metrics["ablation"][group][task] = experiment.score_ablation(
                    drop_group(matrix, group), out_of_fold[task], task
                )
                progress.update()
    predictions: Splits = {}
    for split in SPLITS:
        labels = out_of_fold["fine"] if split == "train" else fixed["fine"]
        predictions[split] = relabel_documents(splits[split], experiment.select(labels, split))
    return ClassifierTrainingResult(LogisticClassifier(models["fine"]), predictions, metrics)


class _Experiment:
    """A corpus's documents, with their splits and cross-validation folds."""

    def __init__(self, splits: Splits, settings: LogisticSettings) -> None:
        self.documents = [document for split in SPLITS for document in splits[split]]
        split_names = np.repeat(SPLITS, [len(splits[split]) for split in SPLITS])
        self.masks: dict[str, Mask] = {split: split_names == split for split in SPLITS}
        is_labeled = [count_labeled(document) > 0 for document in self.documents]
        self._settings = settings
        self._folds = assign_folds(is_labeled, settings.folds, _FOLD_SEED)
        events = [document.events or [] for document in self.documents]
        self._event_counts = list(map(len, events))
        self._gold = np.array([event.ground or "" for group in events for event in group])

    def select(self, items: Sequence[Any], split: str) -> list[Any]:
        return list(compress(items, self.masks[split]))

    def fit(self, matrix: FeatureMatrix, task: str, train: Mask) -> LinearModel:
        rows = train.repeat(self._event_counts) & (self._gold != "")
        labels = [TASKS[task](ground) for ground in self._gold[rows].tolist()]
        c, balanced = self._settings.c, self._settings.balanced
        return fit_logistic(matrix.select_rows(rows), labels, c, balanced=balanced)

    def predict(self, matrix: FeatureMatrix, task: str, train: Mask) -> Labels:
        return split_by_document(self.documents, self.fit(matrix, task, train).predict(matrix))

    def cross_validate(self, predictor: Predictor) -> Labels:
        def predict_fold(fold: int, indices: list[int]) -> Labels:
            labels = predictor(np.array(self._folds) != fold)
            return [labels[index] for index in indices]

        return cross_validate(self._folds, predict_fold)

    def score(self, fixed: Labels, out_of_fold: Labels, task: str) -> dict[str, Any]:
        scores: dict[str, Any] = {
            split: score_task(self.select(self.documents, split), self.select(fixed, split), task)
            for split in HELD_OUT
        }
        return scores | {"cross_validation": score_task(self.documents, out_of_fold, task)}

    def score_baseline(self, baseline: Callable[..., Labels], task: str) -> dict[str, Any]:
        def predict(train: Mask) -> Labels:
            return baseline(list(compress(self.documents, train)), self.documents, task)

        scores = self.score(predict(self.masks["train"]), self.cross_validate(predict), task)
        return {protocol: summarize_task_scores(values) for protocol, values in scores.items()}

    def score_ablation(self, matrix: FeatureMatrix, reference: Labels, task: str) -> dict[str, Any]:
        """Return cross-validated scores on `matrix`, and the paired difference from `reference`."""
        labels = self.cross_validate(partial(self.predict, matrix, task))
        counts = ([count_by_document(self.documents, run, task)] for run in (labels, reference))
        scores = summarize_task_scores(score_task(self.documents, labels, task))
        return {**scores, "vs_all": bootstrap_paired_interval(*counts)}


def predict_most_frequent(
    train: Sequence[Document], documents: Sequence[Document], task: str
) -> list[list[str]]:
    """Label every event of `documents` with the most frequent class of `task` in `train`."""
    label = mode(label for _, label in _list_positions_and_labels(train, task))
    return [[label for _ in document.events or []] for document in documents]


def predict_by_position(
    train: Sequence[Document], documents: Sequence[Document], task: str
) -> list[list[str]]:
    """Label each event of `documents` with the `task` class most frequent at its sentence index.

    Frequencies are counted in `train`. An index that it lacks gets its most frequent class.
    """
    examples = _list_positions_and_labels(train, task)
    default = mode(label for _, label in examples)
    labels = dict(example for example, _ in reversed(Counter(examples).most_common()))
    return [[labels.get(index, default) for index in _list_positions(doc)] for doc in documents]


_BASELINES = {"most_frequent": predict_most_frequent, "sentence_position": predict_by_position}


def _list_positions_and_labels(documents: Sequence[Document], task: str) -> list[tuple[int, str]]:
    return [
        (position, TASKS[task](event.ground))
        for document in documents
        for event, position in zip(document.events or [], _list_positions(document), strict=True)
        if event.ground
    ]


def _list_positions(document: Document) -> list[int]:
    indices = document.sentence_indices(document.events or [])
    return [min(index, _MAX_SENTENCE_INDEX) for index in indices]

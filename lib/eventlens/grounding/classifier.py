"""The foreground classifier of Aldawsari et al. (2020), and loading of stored classifiers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from eventlens.documents import Document, Ground
from eventlens.evaluation.grounding import split_by_document, to_fine_label
from eventlens.features.model import DocumentFeatures
from eventlens.features.settings import GROUPS, Group
from eventlens.grounding.settings import CONFIG_FILE, ClassifierConfig, read_config
from eventlens.linear.model import FeatureMatrix, LinearModel
from eventlens.runtime.files import write_atomically, write_json

PAPER_GROUPS = ("lexical", "syntactic", "semantic", "discourse", "time")


class GroundClassifier(Protocol):
    """A foreground classifier. `needs` holds the feature groups that it reads."""

    needs: frozenset[Group]

    def label(
        self, documents: Sequence[Document], features: Sequence[DocumentFeatures]
    ) -> list[list[Ground]]:
        """Return a fine label for each event of `documents`, given each document's `features`."""


def load_classifier(directory: Path) -> GroundClassifier:
    """Return the logistic or format-1 neural classifier stored in `directory`."""
    if read_config(directory).kind == "logistic":
        return LogisticClassifier(LinearModel.load(directory))
    from eventlens.grounding.neural import NeuralClassifier  # imports torch

    return NeuralClassifier(directory)


class LogisticClassifier:
    """A `GroundClassifier` that applies `model` to the paper's features."""

    needs = frozenset(GROUPS)

    def __init__(self, model: LinearModel) -> None:
        self.model = model

    def save(self, directory: Path) -> None:
        """Replace `directory` with the files that `load_classifier` reads."""
        with write_atomically(directory) as temporary_path:
            self.model.save(temporary_path)
            write_json(temporary_path / CONFIG_FILE, ClassifierConfig(kind="logistic").model_dump())

    def label(
        self, documents: Sequence[Document], features: Sequence[DocumentFeatures]
    ) -> list[list[Ground]]:
        """Return a fine label for each event of `documents`, given each document's `features`."""
        matrix = build_feature_matrix(documents, features)
        labels = self.model.predict(matrix) if matrix else []
        return split_by_document(documents, map(to_fine_label, labels))


def build_feature_matrix(
    documents: Sequence[Document], features: Sequence[DocumentFeatures]
) -> FeatureMatrix:
    """Build the paper's features.

    Args:
        documents: Documents with events.
        features: Each document's features, with all groups.

    Returns:
        One row per event. A sparse feature's name starts with its group in `PAPER_GROUPS`, and the
        dense block holds the event vectors.
    """
    rows: list[dict[str, float]] = []
    vectors = []
    for document, document_features in zip(documents, features, strict=True):
        if document.events:
            document_features = document_features.select_groups(GROUPS, document.id)
            rows += _extract_sparse_features(document, document_features)
            vectors.append(np.asarray(document_features.vectors))
    return FeatureMatrix.from_rows(rows, np.vstack(vectors) if vectors else None)


def drop_group(matrix: FeatureMatrix, group: str) -> FeatureMatrix:
    """Return `matrix` without the features of `group`, one of `PAPER_GROUPS`."""
    matrix = matrix.drop_features(lambda name: name.startswith(f"{group}:"))
    return replace(matrix, dense=matrix.dense[:, :0]) if group == "semantic" else matrix


def _extract_sparse_features(
    document: Document, features: DocumentFeatures
) -> Iterator[dict[str, float]]:
    events, tree = document.events or [], features.discourse
    columns = features.syntax or [], features.frames or [], features.dates or []
    for event, previous, syntax, frame, date in zip(
        events, [None, *events[:-1]], *columns, strict=True
    ):
        relation = tree.relation(previous, event) if tree and previous else "first"
        names = [
            *(f"lexical:{signal}" for signal in syntax.signals),
            f"syntactic:pos={syntax.pos}",
            f"syntactic:tense={syntax.tense}",
            f"syntactic:aspect={syntax.aspect}",
            f"semantic:frame={frame}",
            f"discourse:relation={relation}",
            f"time:sign={date.sign}",
        ]
        yield {**dict.fromkeys(names, 1.0), "discourse:position": syntax.position}

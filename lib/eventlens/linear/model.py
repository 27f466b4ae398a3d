"""A stored logistic regression over named sparse features and a dense block, run with NumPy."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors.numpy import load_file, save_file

from eventlens.runtime.errors import ModelError
from eventlens.runtime.files import read_versioned, read_weights, write_atomically, write_json

type Floats = NDArray[np.float32]


@dataclass(frozen=True)
class FeatureMatrix:
    """Features with one row per example.

    The sparse block is in coordinate format: example `rows[i]` has the value `values[i]` for the
    feature `names[columns[i]]`.
    """

    names: list[str]
    rows: NDArray[np.int32]
    columns: NDArray[np.int32]
    values: Floats
    dense: Floats  # (examples, dense_size)

    @classmethod
    def from_rows(
        cls, rows: Iterable[Mapping[str, float]], dense: Floats | None = None
    ) -> FeatureMatrix:
        """Return the matrix of the named sparse features in `rows` and the `dense` block."""
        vocabulary: dict[str, int] = {}
        sizes, columns, values = [], list[int](), list[float]()
        for row in rows:
            sizes.append(len(row))
            columns += [vocabulary.setdefault(name, len(vocabulary)) for name in row]
            values += row.values()
        return cls(
            list(vocabulary),
            np.arange(len(sizes), dtype=np.int32).repeat(sizes),
            np.array(columns, np.int32),
            np.array(values, np.float32),
            np.asarray(np.empty((len(sizes), 0)) if dense is None else dense, np.float32),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[FeatureMatrix]) -> FeatureMatrix:
        """Return the rows of all `parts` as one matrix, matching sparse features by name."""
        vocabulary: dict[str, int] = {}
        rows, columns = [], []
        for part, offset in zip(parts, accumulate(map(len, parts), initial=0), strict=False):
            indices = [vocabulary.setdefault(name, len(vocabulary)) for name in part.names]
            rows.append(part.rows + offset)
            columns.append(np.array(indices, np.int32)[part.columns])
        return cls(
            list(vocabulary),
            np.concatenate(rows),
            np.concatenate(columns),
            np.concatenate([part.values for part in parts]),
            np.vstack([part.dense for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.dense)

    def select_rows(self, mask: NDArray[np.bool_]) -> FeatureMatrix:
        """Return the examples for which `mask` is true."""
        selected = self._select_entries(mask[self.rows])
        new_rows = np.cumsum(mask, dtype=np.int32) - 1
        return replace(selected, rows=new_rows[selected.rows], dense=self.dense[mask])

    def drop_features(self, predicate: Callable[[str], bool]) -> FeatureMatrix:
        """Return the matrix without the sparse features whose name satisfies `predicate`."""
        is_dropped = np.array([predicate(name) for name in self.names], bool)
        return self._select_entries(~is_dropped[self.columns])

    def _select_entries(self, mask: NDArray[np.bool_]) -> FeatureMatrix:
        return replace(
            self, rows=self.rows[mask], columns=self.columns[mask], values=self.values[mask]
        )


class LinearConfig(BaseModel):
    """The content of model.json."""

    format: int = 1
    classes: list[str]
    names: list[str]  # of the sparse features
    multinomial: bool  # false: one-vs-rest


class LinearModel:
    """A logistic regression.

    Args:
        config: The classes and sparse feature names.
        weights: One column per class. The rows are the sparse features, the dense features and
            the bias, in that order.
    """

    def __init__(self, config: LinearConfig, weights: Floats) -> None:
        self.config = config
        self.weights = weights
        self._vocabulary = {name: index for index, name in enumerate(config.names)}

    def compute_logits(self, matrix: FeatureMatrix) -> Floats:
        """Return the (examples, classes) logits of `matrix`, ignoring unknown sparse features."""
        dense_weights, bias = self.weights[len(self._vocabulary) : -1], self.weights[-1]
        check_input_size(len(dense_weights), matrix.dense.shape[1])
        logits: Floats = matrix.dense @ dense_weights + bias
        indices = np.array([self._vocabulary.get(name, -1) for name in matrix.names], int)
        indices = indices[matrix.columns]
        values = matrix.values * (indices >= 0)
        for column, weights in zip(logits.T, self.weights.T, strict=True):
            column += np.bincount(matrix.rows, values * weights[indices], len(matrix))
        return logits

    def predict_probabilities(self, matrix: FeatureMatrix) -> Floats:
        """Return the (examples, classes) probabilities of `matrix`. Each row sums to 1."""
        logits = self.compute_logits(matrix)
        logs = logits if self.config.multinomial else -np.logaddexp(0, -logits)
        probabilities: Floats = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
        return probabilities

    def predict(self, matrix: FeatureMatrix) -> list[str]:
        """Return the most probable class of each row of `matrix`."""
        return [self.config.classes[index] for index in self.compute_logits(matrix).argmax(axis=1)]

    def save(self, directory: Path) -> None:
        """Replace `directory` with one that holds model.json and model.safetensors."""
        with write_atomically(directory) as temporary_path:
            write_json(temporary_path / "model.json", self.config.model_dump())
            weights = np.ascontiguousarray(self.weights)
            save_file({"weights": weights}, temporary_path / "model.safetensors")

    @classmethod
    def load(cls, directory: Path) -> LinearModel:
        """Return the model that `save` wrote to `directory`."""
        config = read_versioned(directory / "model.json", LinearConfig)
        return cls(config, read_weights(directory / "model.safetensors", load_file)["weights"])


def check_input_size(expected: int, actual: int) -> None:
    """Raise `ModelError` if a model with `expected` dense inputs is given `actual` of them."""
    if actual != expected:
        raise ModelError(
            f"Model input size mismatch: expected {expected}, got {actual}. "
            "Set features.embedding_model to the model used in training."
        )

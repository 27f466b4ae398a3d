"""The link scorers of Aldawsari et al. (2020): one logistic regression per kind of link."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eventlens.documents import LinkKind
from eventlens.linear.model import FeatureMatrix, Floats, LinearModel
from eventlens.links.pairs import NONE, Pairs
from eventlens.relations.mentions import Mentions, compute_overlaps, compute_similarities

_INVERSE_REGULARIZATION = {"subevent": 0.01, "coreference": 0.1, "temporal": 0.0001}  # C


class PairFeaturizer:
    """Builds the paper's features of pairs of `mentions` for links of one `kind`."""

    def __init__(self, mentions: Mentions, kind: LinkKind) -> None:
        self._mentions, self._kind = mentions, kind
        categories = ["pos", "tense", "aspect", *([] if kind == "temporal" else ["frame"])]
        names = [
            [f"{name}={mentions.categories[name][index]}" for name in categories]
            + [f"signal={signal}" for signal in syntax.signals if kind == "subevent"]
            + ([f"ground={mentions.grounds[index]}"] if mentions.grounds[index] else [])
            for index, syntax in enumerate(mentions.syntax)
        ]
        self._as_source, self._as_target = (
            [{f"{prefix}.{name}": 1.0 for name in event} for event in names] for prefix in "12"
        )

    def build_matrix(self, pairs: Pairs) -> FeatureMatrix:
        """Return one row for each of `pairs`, including the events' foreground labels."""
        rows = [self._as_source[a] | self._as_target[b] for a, b in pairs.tuples()]
        for row, relation in zip(rows, self._mentions.list_relations(pairs), strict=False):
            row[f"rst={relation}"] = 1.0
        return FeatureMatrix.from_rows(rows, self._build_dense_block(pairs))

    def _build_dense_block(self, pairs: Pairs) -> Floats:
        mentions = self._mentions
        if self._kind == "temporal":
            vectors = np.asarray(mentions.features.vectors)
            return np.hstack([vectors[pairs.source], vectors[pairs.target]])
        columns = [
            compute_similarities(mentions.unit_vectors, pairs),
            mentions.match_category("frame", pairs),
            *(compute_overlaps(sets, pairs) for sets in mentions.argument_sets.values()),
        ]
        if self._kind == "subevent":
            columns += [
                mentions.match_category("lemma", pairs),
                mentions.measure_governance(pairs.source, pairs.target),
                mentions.measure_governance(pairs.target, pairs.source),
            ]
        return np.column_stack(columns)


@dataclass(frozen=True)
class PaperScorer:
    """A logistic regression over the features of `PairFeaturizer`."""

    kind: LinkKind
    model: LinearModel

    @classmethod
    def fit(
        cls, kind: LinkKind, matrix: FeatureMatrix, labels: Sequence[str], with_ground: bool
    ) -> PaperScorer:
        """Train a scorer with the paper's settings.

        Args:
            kind: The kind of link.
            matrix: The features of the training pairs.
            labels: Each pair's label, or `NONE`.
            with_ground: Whether to use the foreground labels in `matrix`.

        Returns:
            The scorer. If `with_ground` is false, it ignores foreground labels in its input.
        """
        from eventlens.linear.training import fit_logistic  # imports scikit-learn

        if not with_ground:
            matrix = matrix.drop_features(lambda name: name.startswith(("1.ground=", "2.ground=")))
        c = _INVERSE_REGULARIZATION[kind]
        return cls(kind, fit_logistic(matrix, labels, c, multinomial=kind == "coreference"))

    @property
    def labels(self) -> list[str]:
        """The labels that the scorer predicts, without `NONE`."""
        return [label for label in self.model.config.classes if label != NONE]

    def score_matrix(self, matrix: FeatureMatrix) -> Floats:
        """Return the (pairs, labels) probabilities of the pairs in `matrix`."""
        is_link = np.array(self.model.config.classes) != NONE
        return self.model.predict_probabilities(matrix)[:, is_link]

    def score_batches(self, mentions: Mentions, batches: Iterable[Pairs]) -> Iterator[Floats]:
        """Yield the (pairs, labels) probabilities of each of `batches` of pairs of `mentions`."""
        featurizer = PairFeaturizer(mentions, self.kind)
        return (self.score_matrix(featurizer.build_matrix(pairs)) for pairs in batches)

    def save(self, directory: Path) -> None:
        """Write the model into the link model's `directory`."""
        self.model.save(directory / "logistic")

    @classmethod
    def load(cls, directory: Path, kind: LinkKind) -> PaperScorer:
        """Return the scorer of `kind` that `save` wrote into `directory`."""
        return cls(kind, LinearModel.load(directory / "logistic"))

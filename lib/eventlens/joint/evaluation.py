"""Scoring a joint model on labeled documents, and tuning its thresholds."""

from collections.abc import Collection, Sequence

import numpy as np

from eventlens.documents import Document, Event
from eventlens.evaluation.layers import score_layers
from eventlens.evaluation.metrics import Counts
from eventlens.inference.config import Layer, Thresholds
from eventlens.inference.decoding import decode_document, decode_triggers
from eventlens.inference.model import EncoderOutput, JointModel
from eventlens.inference.scores import Prediction
from eventlens.links.pairs import get_pair_labels
from eventlens.text.sentences import ensure_sentences

# The names of a layer's scores, where they differ from its own. The first names its threshold.
_SCORE_NAMES = {"factuality": ["nonfactual"], "time": ["date", "date_agreement"]}
_THRESHOLD_GRID = np.arange(0.1, 0.91, 0.05).round(2).tolist()
_SMOOTHING_RADIUS = 2  # grid points; a small dev set has spurious peaks
MIN_DATE_AGREEMENT = 93  # percent; no date is better than a wrong one
_WRONG_DATE_WEIGHT = 3  # points of F1 given up for each point of agreement below that


class Evaluator:
    """Compares a model with gold documents, running its encoder over each of them once.

    Triggers are detected if the documents label the trigger layer. Otherwise their spans are given.
    """

    def __init__(
        self, model: JointModel, documents: Sequence[Document], layers: Collection[Layer]
    ) -> None:
        self._model = model
        self.layers = [layer for layer in model.config.layers if layer in layers]
        if not any(event.date for document in documents for event in document.events or []):
            self.layers = [layer for layer in self.layers if layer != "time"]  # scored by value
        self._gold: list[Document] = []
        self._inputs: list[tuple[Document, EncoderOutput]] = []
        for document in map(ensure_sentences, documents):
            gold = document.reorder_events(document.get_event_order())
            spans = [Event(start=e.start, end=e.end, text=e.text) for e in gold.events or []]
            events = None if "trigger" in layers else spans
            unlabeled = gold.model_copy(update={"events": events, "times": None, "links": None})
            if output := model.run_encoder(unlabeled):
                self._gold.append(gold)
                self._inputs.append((unlabeled, output))

    def score(self) -> dict[str, Counts]:
        """Return the counts of each score of the labeled layers, by name."""
        if not self._gold:
            return {}
        counts = self._decode_and_score(self._predict())
        if "temporal" in self.layers:
            counts["temporal"] = self._score_temporal_pairs()
        return {name: counts[name] for layer in self.layers for name in _get_score_names(layer)}

    def tune_thresholds(self) -> None:
        """Set the model's threshold for each labeled layer to the one with the highest F1.

        The date threshold is raised, at some cost in F1, until `MIN_DATE_AGREEMENT` is reached.
        """
        if not self._gold:
            return
        config = self._model.config
        if "trigger" in self.layers:
            config.thresholds.trigger = _choose_threshold(
                list(map(self._score_triggers, _THRESHOLD_GRID))
            )
        predictions = self._predict()
        for layer in sorted(self.layers, key=lambda layer: layer != "coreference"):
            names = _get_score_names(layer)
            if layer == "trigger" or names[0] not in Thresholds.model_fields:
                continue
            scores = []
            for threshold in _THRESHOLD_GRID:
                setattr(config.thresholds, names[0], threshold)
                counts = self._decode_and_score(predictions)
                agreement = counts["date_agreement"].f1 if layer == "time" else 100
                penalty = _WRONG_DATE_WEIGHT * max(MIN_DATE_AGREEMENT - agreement, 0)
                scores.append(counts[names[0]].f1 - penalty)
            setattr(config.thresholds, names[0], _choose_threshold(scores))

    def _predict(self) -> list[Prediction | None]:
        return [self._model.run_heads(document, output) for document, output in self._inputs]

    def _decode_and_score(self, predictions: list[Prediction | None]) -> dict[str, Counts]:
        documents = (
            decode_document(prediction, self._model.config) if prediction else Document(text="")
            for prediction in predictions
        )
        return score_layers(self._gold, documents)

    def _score_triggers(self, threshold: float) -> float:
        documents = (
            document.with_events(
                decode_triggers(document.text, out.encoding, out.triggers, threshold)
            )
            for document, out in self._inputs
        )
        return score_layers(self._gold, documents)["trigger"].f1

    def _score_temporal_pairs(self) -> Counts:
        """Classify the labeled pairs of gold events. A pair out of the model's range is wrong."""
        correct = total = 0
        for gold, (_, output) in zip(self._gold, self._inputs, strict=True):
            expected = get_pair_labels(gold.links or [], "temporal")
            total += len(expected)
            if expected and (prediction := self._model.run_heads(gold, output)):
                scores, labels = prediction.scores, self._model.config.temporal_labels
                pairs = zip(scores.pairs.tuples(), scores.temporal.argmax(1), strict=True)
                correct += sum(expected.get(pair) == labels[best] for pair, best in pairs)
        return Counts(correct, total, total)


def _get_score_names(layer: Layer) -> list[str]:
    return _SCORE_NAMES.get(layer, [layer])


def _choose_threshold(scores: list[float]) -> float:
    """Return the grid point with the best smoothed score, and of equal ones the nearest to 0.5."""
    padded = np.pad(scores, _SMOOTHING_RADIUS, "edge")
    smoothed = np.convolve(padded, np.bartlett(2 * _SMOOTHING_RADIUS + 3)[1:-1], "valid").round(6)
    ranks = zip(smoothed, _THRESHOLD_GRID, strict=True)
    return float(max(ranks, key=lambda rank: (rank[0], -abs(rank[1] - 0.5)))[1])

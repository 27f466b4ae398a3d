"""Inference with the link network of format-1 bundles.

The stored weights depend on the order of the input columns and on the hashed feature strings.
Changing either alters the links without an error; tests/relations/test_network.py pins both.
"""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from safetensors.numpy import load_file

from eventlens.evaluation.grounding import FINE_LABELS
from eventlens.linear.model import Floats, check_input_size
from eventlens.links.pairs import FORWARD, Indices, Pairs, invert_label
from eventlens.relations.mentions import (
    STEM_LENGTH,
    Mentions,
    compute_overlaps,
    compute_similarities,
    find_first_occurrences,
    find_stems,
    normalize_rows,
)
from eventlens.runtime.files import read_weights

_HASH_BUCKETS = 256
_VECTOR_NORM = 4.0
_MISSING_DISTANCE = 1000  # in events or sentences
_NARROW_CONTEXT, _WIDE_CONTEXT = 40, 150  # characters on each side of an event
_DEFINITE = re.compile(r"\b(the|this|that|these|those|his|her|its|their)\s+(\S+\s+)?$", re.I)
_INDEFINITE = re.compile(r"\b(an?|another|other|some)\s+(\S+\s+)?$", re.I)
_DEPENDENCIES = ("ROOT", "pobj", "nsubj", "dobj", "conj", "ccomp", "advcl")
_TENSES = {"past": -1, "none": 0, "present": 1, "future": 2}
_RELATIONS = ("none", "Elaboration", "Joint", "Attribution", "Background", "Temporal", "Contrast")


class NetworkScorer:
    """A two-layer network over event and pair features.

    Args:
        directory: The link model's directory.
        labels: The labels to score. A label and its inverse share one output unit.
        with_ground: Whether the network reads foreground labels.
    """

    def __init__(self, directory: Path, labels: list[str], with_ground: bool) -> None:
        self._weights = read_weights(directory / "network.safetensors", load_file)
        self._labels, self._with_ground = labels, with_ground

    def score_batches(self, mentions: Mentions, batches: Iterable[Pairs]) -> Iterator[Floats]:
        """Yield the (pairs, labels) probabilities of each of `batches` of pairs of `mentions`."""
        featurizer, weights = NetworkFeaturizer(mentions), self._weights
        states = np.tanh(self._project("event", featurizer.build_event_inputs(self._with_ground)))
        sources, targets = states @ weights["source"], states @ weights["target"]
        for batch in batches:
            pairs = batch.both_ways()
            context = targets[pairs.target] + self._project(
                "pair", featurizer.build_pair_inputs(pairs)
            )
            source_term, source_gate = np.hsplit(sources[pairs.source], 2)
            context_term, context_gate = np.hsplit(context, 2)
            hidden = np.maximum(source_term + context_term + source_gate * context_gate, 0)
            logits = hidden @ weights["output"] + weights["bias"]
            yield self._merge_directions((1 + np.tanh(logits / 2)) / 2)  # sigmoid without overflow

    def _project(self, layer: str, inputs: Floats) -> Floats:
        """Standardize `inputs` and apply the affine `layer`, whose first row is its bias."""
        mean, scale, weights = (self._weights[layer + key] for key in ("_mean", "_scale", ""))
        check_input_size(len(mean), inputs.shape[1])
        outputs: Floats = (inputs - mean) / scale @ weights[1:] + weights[0]
        return outputs

    def _merge_directions(self, probabilities: Floats) -> Floats:
        scores = {}
        output_labels = [label for label in self._labels if label not in FORWARD]
        for label, column in zip(output_labels, probabilities.T, strict=True):
            forward, backward = np.split(column, 2)
            if label == invert_label(label):
                scores[label] = (forward + backward) / 2
            else:
                scores[label], scores[invert_label(label)] = forward, backward
        return np.column_stack([scores[label] for label in self._labels])


class NetworkFeaturizer:
    """Builds the network's inputs from the feature groups that `mentions` has."""

    def __init__(self, mentions: Mentions) -> None:
        self._mentions = mentions
        syntax, count = mentions.syntax, len(mentions)
        self._tokens = np.array([event.token for event in syntax], np.intp)
        self._sentences = np.array([event.sentence for event in syntax], np.intp)
        self._stems = find_first_occurrences([event.lemma[:STEM_LENGTH] for event in syntax])
        keys = np.sort(self._stems * count + np.arange(count))  # by stem, then by event
        self._stem_keys = np.array([-1, *keys, count**2], np.intp)
        dates = [date.nearest or "" for date in mentions.features.dates or []]
        ranks = {date: i for i, date in enumerate(sorted({d for d in dates if d[:1].isdigit()}))}
        self._date_ranks = np.array([ranks.get(date, np.nan) for date in dates])
        self._vectors: list[Floats] = []
        if (vectors := mentions.features.vectors) is not None:
            centered = normalize_rows(vectors - vectors.mean(axis=0))
            pooled = [_pool_vectors(centered, ids) for ids in (self._stems, self._sentences)]
            self._vectors = [mentions.unit_vectors, centered, *pooled]
        self._word_sets = [
            [{f"^{e.lemma}"[i : i + 3] for i in range(len(e.lemma))} for e in syntax],  # trigrams
            *mentions.argument_sets.values(),
            self._list_context_stems(_NARROW_CONTEXT),
            self._list_context_stems(_WIDE_CONTEXT),
        ]

    def build_event_inputs(self, with_ground: bool) -> Floats:
        """Return one row per event, with its foreground label if `with_ground` is true."""
        mentions, syntax = self._mentions, self._mentions.syntax
        prefixes = [
            mentions.text[max(event.start - _NARROW_CONTEXT, 0) : event.start]
            for event in mentions.events
        ]
        columns: list[ArrayLike] = [
            [event.pos in ("NOUN", "PROPN") for event in syntax],
            [event.tag in ("NNS", "NNPS") for event in syntax],
            [_TENSES[event.tense] for event in syntax],
            ["perfect" in event.aspect for event in syntax],
            ["progressive" in event.aspect for event in syntax],
            [event.negated or event.modal is not None for event in syntax],
            [len(event.arguments) for event in syntax],
            *([event.dependency == label for event in syntax] for label in _DEPENDENCIES),
            [event.position for event in syntax],
            self._sentences,
            self._stems,
            np.bincount(self._stems)[self._stems],
            [bool(_DEFINITE.search(text)) - bool(_INDEFINITE.search(text)) for text in prefixes],
        ]
        if with_ground:
            columns += ([ground == label for ground in mentions.grounds] for label in FINE_LABELS)
        if dates := mentions.features.dates:
            columns += [[date.sign for date in dates], self._date_ranks]
        hashed = np.zeros((len(mentions), _HASH_BUCKETS), np.float32)
        for name, values in mentions.categories.items():
            for row, value in zip(hashed, values, strict=True):
                row[zlib.crc32(f"{name}={value}".encode()) % _HASH_BUCKETS] += 1
        vectors = [_VECTOR_NORM * vectors for vectors in self._vectors[:1]]
        return np.hstack([_stack_log_scaled(columns), hashed, *vectors])

    def build_pair_inputs(self, pairs: Pairs) -> Floats:
        """Return one row for each of `pairs`."""
        mentions, sentences, a, b = self._mentions, self._sentences, pairs.source, pairs.target
        columns: list[ArrayLike] = [
            np.full(len(pairs), len(mentions)),
            b - a,
            abs(b - a),
            abs(self._tokens[b] - self._tokens[a]),
            abs(sentences[b] - sentences[a]),
            *self._measure_stem_distances(a, b),
            *self._measure_stem_distances(b, a),
        ]
        if mentions.features.dates:
            columns.append(np.nan_to_num(np.sign(self._date_ranks[b] - self._date_ranks[a]), nan=2))
        categories = [n for n in ("lemma", "tag", "tense", "frame") if n in mentions.categories]
        columns += [
            mentions.measure_governance(a, b),
            mentions.measure_governance(b, a),
            (mentions.governors[a] == mentions.governors[b]) & (mentions.governors[a] >= 0),
            self._stems[a] == self._stems[b],
            *(mentions.match_category(name, pairs) for name in categories),
            *(compute_similarities(vectors, pairs) for vectors in self._vectors),
            *(compute_overlaps(sets, pairs) for sets in self._word_sets),
        ]
        if relations := mentions.list_relations(pairs):
            columns += (np.array(relations) == name for name in _RELATIONS)
        return _stack_log_scaled(columns)

    def _measure_stem_distances(self, others: Indices, events: Indices) -> list[ArrayLike]:
        """Measure from `events` to the nearest mentions that have the stem of `others`.

        The columns are the distance in events to the previous and to the next mention, and the
        distance in sentences to the nearer of the two.
        """
        keys, stems, count = self._stem_keys, self._stems[others], len(self._mentions)
        queries = stems * count + events
        neighbors = keys[[keys.searchsorted(queries) - 1, keys.searchsorted(queries, "right")]]
        exists, indices = neighbors // count == stems, neighbors % count
        sentence_gaps = abs(self._sentences[indices] - self._sentences[events])
        return [
            *np.where(exists, abs(indices - events), _MISSING_DISTANCE),
            np.where(exists, sentence_gaps, _MISSING_DISTANCE).min(axis=0),
        ]

    def _list_context_stems(self, size: int) -> list[set[str]]:
        text = self._mentions.text
        return [
            find_stems(f"{text[max(e.start - size, 0) : e.start]} {text[e.end : e.end + size]}")
            for e in self._mentions.events
        ]


def _stack_log_scaled(columns: Sequence[ArrayLike]) -> Floats:
    """Stack `columns`, clip them to ±100 and apply a signed log1p."""
    rows = np.nan_to_num(np.array(columns, np.float32).T)
    scaled: Floats = np.sign(rows) * np.log1p(np.minimum(abs(rows), 100))
    return scaled


def _pool_vectors(vectors: Floats, group_ids: Indices) -> Floats:
    """Replace each of `vectors` with the normalized sum of its group."""
    sums = np.zeros((group_ids.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, group_ids, vectors)
    return normalize_rows(sums[group_ids])

"""Features of the pairs in a block of mentions, and the network that scores them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eventlens.documents import UNTYPED
from eventlens.stories.grouping import SparseVector
from eventlens.stories.lexicon import Term, extract_terms, load_lexicon, normalize_rows
from eventlens.stories.mentions import EventMention
from eventlens.text.periods import get_date_range

type Matrix = NDArray[np.float32]
type Indices = NDArray[np.intp]

SCORER_PATH = Path(__file__).with_name("scorer.npz")

_WORD_DECAY = 0.8  # a context word's weight falls by this factor for each word from the trigger
_MIN_CONTENT_WEIGHT = 1.0  # a more frequent term is a function word
_MIN_TRIGGER_SIMILARITY = 0.15  # other pairs are scored only if they share a type or a chain


@dataclass(frozen=True)
class PairFeatures:
    """The candidate pairs of a block of mentions, and a row of features for each."""

    first: Indices
    second: Indices
    names: list[str]
    values: Matrix  # (pairs, features)

    def get_column(self, name: str) -> Matrix:
        """Return the feature `name` of each pair."""
        return self.values[:, self.names.index(name)]


@dataclass(frozen=True)
class PairScorer:
    """A network with one hidden ReLU layer that gives the probability of coreference."""

    feature_names: list[str]
    hidden_weights: Matrix  # (features, hidden)
    hidden_biases: Matrix
    output_weights: Matrix  # (hidden,)
    output_bias: float
    threshold: float  # the lowest mean probability at which two clusters merge

    @classmethod
    def load(cls, path: Path) -> Self:
        """Return the scorer stored in the .npz file `path`."""
        with np.load(path) as arrays:
            return cls(
                arrays["feature_names"].tolist(),
                arrays["hidden_weights"],
                arrays["hidden_biases"],
                arrays["output_weights"],
                float(arrays["output_bias"]),
                float(arrays["threshold"]),
            )

    def score_pairs(self, features: PairFeatures) -> Matrix:
        """Return the probability of each pair of `features`.

        Raises:
            ValueError: If the scorer was fitted on other features.
        """
        if features.names != self.feature_names:
            raise ValueError(f"Expected the features {self.feature_names}, got {features.names}.")
        hidden = features.values @ self.hidden_weights
        hidden += self.hidden_biases
        logits = np.maximum(hidden, 0, out=hidden) @ self.output_weights + self.output_bias
        probabilities: Matrix = (1 + np.tanh(logits / 2)) / 2
        return probabilities


@cache
def load_scorer() -> PairScorer:
    """Return the scorer that ships in the package."""
    return PairScorer.load(SCORER_PATH)


def compute_pair_features(mentions: Sequence[EventMention]) -> PairFeatures:
    """Return symmetric features for those pairs of `mentions` that could be one event."""
    trigger_vectors = _embed([_index_rows(mention.trigger) for mention in mentions])
    trigger_similarity = trigger_vectors @ trigger_vectors.T
    same_head = _compare_labels(mention.head.stem for mention in mentions)
    same_type = _compare_labels(_get_type(mention) for mention in mentions)
    same_chain = _compare_labels((m.article_index, m.chain_id) for m in mentions)
    same_article = _compare_labels(mention.article_index for mention in mentions)
    is_linked = np.array([mention.document.links is not None for mention in mentions])
    same_chain *= (same_article > 0) & is_linked
    is_candidate = trigger_similarity > _MIN_TRIGGER_SIMILARITY
    is_candidate |= (same_head > 0) | (same_type > 0) | (same_chain > 0)
    first, second = np.nonzero(np.triu(is_candidate, 1))
    matrices = {
        "trigger_similarity": trigger_similarity,
        "same_head": same_head,
        "same_type": same_type,
        "same_chain": same_chain,
        "same_article": same_article,
    }
    flat_indices = first * len(mentions) + second
    columns = {name: matrix.take(flat_indices) for name, matrix in matrices.items()}
    for compare in (_compare_text, _compare_annotations):
        columns |= {name: matrix.take(flat_indices) for name, matrix in compare(mentions)}
    for name, values in _describe_mentions(mentions).items():
        array = np.array(values, np.float32)
        columns[f"min_{name}"] = np.minimum(array[first], array[second])
        columns[f"max_{name}"] = np.maximum(array[first], array[second])
    return PairFeatures(
        first, second, list(columns), np.array(list(columns.values()), np.float32).T
    )


def get_day_range(mention: EventMention) -> tuple[float, float]:
    """Return the ordinals of the first and last day of the date of `mention`, or NaN if none."""
    days = mention.event.date and get_date_range(mention.event.date)
    return (days[0].toordinal(), days[1].toordinal()) if days else (np.nan, np.nan)


def compute_day_gaps(ranges: Iterable[tuple[float, float]]) -> Matrix:
    """Return the days between all pairs of `ranges`: 0 if they overlap, NaN if one is unknown."""
    starts, ends = np.array(list(ranges), np.float32).T
    gaps: Matrix = np.maximum(starts[:, None] - ends, 0)
    return np.maximum(gaps, gaps.T)


def compute_cosines(vectors: Sequence[SparseVector]) -> Matrix:
    """Return the cosine similarity of all pairs of `vectors`, with 1 on the diagonal."""
    frequencies = Counter(stem for vector in vectors for stem in vector)
    shared = {stem: i for i, stem in enumerate(s for s, n in frequencies.items() if n > 1)}
    rows = np.repeat(np.arange(len(vectors)), list(map(len, vectors)))
    columns = [shared.get(stem, -1) for vector in vectors for stem in vector]
    weights = np.array([weight for vector in vectors for weight in vector.values()])
    norms = np.sqrt(np.bincount(rows, weights**2, len(vectors)))
    matrix = np.zeros((len(vectors), len(shared) + 1), np.float32)  # unshared stems go last
    matrix[rows, columns] = weights / np.maximum(norms, 1e-9)[rows]
    matrix[:, -1] = 0
    cosines = matrix @ matrix.T
    np.fill_diagonal(cosines, 1)
    return cosines


def _compare_text(mentions: Sequence[EventMention]) -> Iterable[tuple[str, Matrix]]:
    lefts = [_weigh_terms(mention.left, _WORD_DECAY) for mention in mentions]
    rights = [_weigh_terms(mention.right, _WORD_DECAY) for mention in mentions]
    contexts = [[*mention.left, *mention.right] for mention in mentions]
    yield "trigger_ngrams", compute_cosines([_get_trigrams(m.event.text) for m in mentions])
    yield "left_words", compute_cosines(lefts)
    yield "right_words", compute_cosines(rights)
    yield "near_words", compute_cosines([a | b for a, b in zip(lefts, rights, strict=True)])
    yield "sentence_words", compute_cosines(list(map(_weigh_terms, contexts)))
    names = [_weigh_terms(term for term in terms if term.is_name) for terms in contexts]
    yield "names", compute_cosines(names)
    yield "numbers", _compare_bags([_get_numbers(m.left[:4], m.right[:4]) for m in mentions])
    yield "previous_word", _compare_labels(m.left[0].stem if m.left else None for m in mentions)
    yield "next_word", _compare_labels(m.right[0].stem if m.right else None for m in mentions)
    vectors = _embed(
        [
            _index_rows(m.left[:8], _WORD_DECAY) | _index_rows(m.right[:8], _WORD_DECAY)
            for m in mentions
        ]
    )
    yield "near_similarity", vectors @ vectors.T
    # If one trigger also occurs beside the other, the two probably name different events.
    heads = {mention.head.stem: index for index, mention in enumerate(mentions)}
    contains = np.zeros((len(mentions), len(mentions)), np.float32)
    for index, terms in enumerate(contexts):
        contains[index, [heads[term.stem] for term in terms if term.stem in heads]] = 1
    contains = contains[:, [heads[mention.head.stem] for mention in mentions]]
    yield "head_in_context", (contains + contains.T) / 2
    yield "same_sentence", _compare_labels((m.article_index, m.sentence_index) for m in mentions)
    articles = {mention.article_index: mention.article_vector for mention in mentions}
    positions = {article_index: position for position, article_index in enumerate(articles)}
    rows = [positions[mention.article_index] for mention in mentions]
    yield "article_words", compute_cosines(list(articles.values()))[np.ix_(rows, rows)]


def _compare_annotations(mentions: Sequence[EventMention]) -> Iterable[tuple[str, Matrix]]:
    """Yield features that are 0 for a pair in which either annotation is missing."""
    events = [mention.event for mention in mentions]
    yield "same_frame", _compare_labels(event.frame for event in events)
    yield "same_ground", _compare_labels(event.ground for event in events)
    yield "same_factuality", _compare_labels(event.factuality for event in events)
    gaps = compute_day_gaps(map(get_day_range, mentions))
    yield "same_date", (gaps == 0).astype(np.float32) - (gaps > 1)
    arguments = [
        [(argument.role, extract_terms(argument.text)) for argument in event.arguments or []]
        for event in events
    ]
    for role in ("agent", "patient", "place", None):
        bags = [
            _weigh_terms(term for name, terms in pairs if role in (name, None) for term in terms)
            for pairs in arguments
        ]
        yield f"same_{role or 'arguments'}", _compare_bags(bags)


def _describe_mentions(mentions: Sequence[EventMention]) -> dict[str, list[float]]:
    """Return the features of single mentions, scaled to about [0, 1]."""
    return {
        "head_weight": [mention.head.weight / 8 for mention in mentions],
        "head_coverage": [mention.head_coverage for mention in mentions],
        "position": [1 / (1 + mention.sentence_index) for mention in mentions],
        "is_definite": [m.left[0].stem == "the" if m.left else 0 for m in mentions],
        "is_statement": [mention.event.type == "Statement" for mention in mentions],
        "is_foreground": [mention.event.ground == "Foreground" for mention in mentions],
    }


def _get_type(mention: EventMention) -> str | None:
    return None if mention.event.type in (UNTYPED, "Misc") else mention.event.type


def _get_trigrams(text: str) -> SparseVector:
    padded = f" {text.lower()} "
    return {padded[start : start + 3]: 1.0 for start in range(len(padded) - 2)}


def _get_numbers(left: Sequence[Term], right: Sequence[Term]) -> SparseVector:
    return {term.stem: 1.0 for term in (*left, *right) if term.is_number}


def _weigh_terms(terms: Iterable[Term], decay: float = 1.0) -> SparseVector:
    return {
        term.stem: term.weight * decay**distance
        for distance, term in enumerate(terms)
        if term.weight > _MIN_CONTENT_WEIGHT
    }


def _index_rows(terms: Iterable[Term], decay: float = 1.0) -> dict[int, float]:
    return {term.row: term.weight * decay**distance for distance, term in enumerate(terms)}


def _embed(row_weights: Sequence[dict[int, float]]) -> Matrix:
    """Return the normalized weighted sum of lexicon embeddings for each item."""
    embeddings = load_lexicon().embeddings
    sums = [np.fromiter(item.values(), np.float32) @ embeddings[list(item)] for item in row_weights]
    return normalize_rows(np.array(sums))


def _compare_labels(labels: Iterable[Hashable]) -> Matrix:
    """Return 1 for equal labels, -1 for different ones, and 0 where either is `None`."""
    ids: dict[Hashable, int] = {None: 0}
    codes = np.array([ids.setdefault(label, len(ids)) for label in labels], np.int32)
    is_known = (codes > 0).astype(np.float32)
    signs: Matrix = (codes[:, None] == codes) * np.float32(2) - 1
    return signs * np.outer(is_known, is_known)


def _compare_bags(bags: Sequence[SparseVector]) -> Matrix:
    """Return the cosine mapped to [-0.5, 1], and 0 where either bag is empty."""
    is_known = np.array([bool(bag) for bag in bags], np.float32)
    return (1.5 * compute_cosines(bags) - 0.5) * is_known * is_known[:, None]

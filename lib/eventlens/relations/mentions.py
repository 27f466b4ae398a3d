"""Event and pair features that both link scorers use, vectorized over arrays of pairs.

Stored models depend on the names and values of these features.
"""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from eventlens.documents import Document
from eventlens.evaluation.grounding import to_fine_label
from eventlens.features.model import DocumentFeatures
from eventlens.linear.model import Floats
from eventlens.links.pairs import Indices, Pairs

STEM_LENGTH = 4  # characters; matches "evacuated" with "evacuation", whose lemmas differ
_CONTENT_WORD = re.compile(r"\w{4,}|\d+")  # shorter words are mostly function words
_CATEGORIES = ("lemma", "pos", "tag", "tense", "aspect", "modal", "marker", "dependency")


class Mentions:
    """The events of `document` with their `features`, which must include the syntax group.

    Per-event values are computed once, so scoring the pairs in batches takes linear time.
    """

    def __init__(self, document: Document, features: DocumentFeatures) -> None:
        self.text = document.text
        self.events = document.events or []
        self.features = features
        self.syntax = features.syntax or []
        self.grounds = [event.ground and to_fine_label(event.ground) for event in self.events]
        self.categories = {  # "" stands for no value
            name: [getattr(event, name) or "" for event in self.syntax] for name in _CATEGORIES
        }
        if features.frames is not None:
            self.categories["frame"] = [frame or "" for frame in features.frames]

    def __len__(self) -> int:
        return len(self.events)

    @cached_property
    def governors(self) -> Indices:
        """Each event's governor or -1, followed by a -1 so that the array can index itself."""
        return np.array([*(-1 if e.governor is None else e.governor for e in self.syntax), -1])

    @cached_property
    def unit_vectors(self) -> Floats:
        """The L2-normalized event vectors. Requires the embeddings group."""
        return normalize_rows(np.asarray(self.features.vectors))

    @cached_property
    def argument_sets(self) -> dict[str, list[set[str]]]:
        """Each event's subject lemmas, object lemmas and argument stems."""
        arguments = [event.arguments for event in self.syntax]

        def list_lemmas(*roles: str) -> list[set[str]]:
            return [{item.lemma for item in items if item.role in roles} for items in arguments]

        return {
            "subjects": list_lemmas("subject"),
            "objects": list_lemmas("object", "of"),
            "arguments": [find_stems(" ".join(item.text for item in items)) for items in arguments],
        }

    @cached_property
    def _category_ids(self) -> dict[str, Indices]:
        return {
            name: find_first_occurrences(["", *values])[1:]
            for name, values in self.categories.items()
        }

    def match_category(self, name: str, pairs: Pairs) -> NDArray[np.bool_]:
        """Return whether each of `pairs` has one non-empty value of the category `name`."""
        ids = self._category_ids[name]
        matches: NDArray[np.bool_] = (ids[pairs.source] == ids[pairs.target]) & (
            ids[pairs.source] > 0
        )
        return matches

    def measure_governance(self, upper: Indices, lower: Indices) -> Indices:
        """Return 2 where `upper` governs `lower`, 1 where it does through one event, else 0."""
        parents = self.governors[lower]
        levels: Indices = 2 * (parents == upper) + (self.governors[parents] == upper)
        return levels

    def list_relations(self, pairs: Pairs) -> list[str]:
        """Return the RST relation of each of `pairs`, or `[]` without the discourse group."""
        tree, events = self.features.discourse, self.events
        return [tree.relation(events[a], events[b]) for a, b in pairs.tuples()] if tree else []


def compute_similarities(vectors: Floats, pairs: Pairs) -> Floats:
    """Return the dot product of the two rows of `vectors` that each of `pairs` indexes."""
    events, local = pairs.renumbered()
    similarities: Floats = (vectors[events] @ vectors[events].T)[local.source, local.target]
    return similarities


def compute_overlaps(sets: Sequence[set[str]], pairs: Pairs) -> Floats:
    """Return the cosine similarity of the two `sets` that each of `pairs` indexes."""
    events, local = pairs.renumbered()
    selected = [sets[event] for event in events]
    vocabulary = {word: index for index, word in enumerate(sorted(set().union(*selected)))}
    vectors = np.zeros((len(selected), len(vocabulary)), np.float32)
    for vector, words in zip(vectors, selected, strict=True):
        vector[[vocabulary[word] for word in words]] = max(len(words), 1) ** -0.5
    return compute_similarities(vectors, local)


def find_stems(text: str) -> set[str]:
    """Return the stems of the content words and numbers in `text`."""
    return {word[:STEM_LENGTH] for word in _CONTENT_WORD.findall(text.lower())}


def find_first_occurrences(values: Sequence[str]) -> Indices:
    """Return, for each of `values`, the index of the first equal value."""
    indices: dict[str, int] = {}
    return np.array([indices.setdefault(value, i) for i, value in enumerate(values)], np.intp)


def normalize_rows(vectors: NDArray[np.floating]) -> Floats:
    """Return `vectors` scaled to unit L2 norm. Zero rows stay zero."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6), np.float32)

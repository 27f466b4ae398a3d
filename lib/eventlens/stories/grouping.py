"""Grouping of articles into stories by average-link clustering of sparse TF-IDF vectors.

The mean similarity between two groups is the dot product of their summed vectors, divided by
their sizes. Only groups that share a top term are compared, so no matrix of all pairs is built.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from eventlens.documents import Document
from eventlens.stories.lexicon import extract_terms

type SparseVector = dict[str, float]

# Chosen on the train and dev topics of ECB+.
STORY_THRESHOLD = 0.16
_NAME_BOOST = 1.5
_MIN_NAME_FRACTION = 0.3  # of a similarity; shared vocabulary alone is a topic, not a story
_VECTOR_SIZE = 100  # terms kept for each article

_INDEXED_TERM_COUNT = 12  # top terms by which an article's neighbors are found
_POSTING_WINDOW = 20  # articles compared on each side of an article in a term's posting list
_NEIGHBOR_COUNT = 8
_SCORE_TOLERANCE = 0.01
# Similarity falls with the days between two groups. A part of it falls slowly, so that a trial can
# join the story of its crime if the two share enough names.
_FAST_DECAY_DAYS = 30
_SLOW_DECAY_DAYS = 700
_SLOW_FRACTION = 0.6
# Two similar stories, such as two earthquakes, are each more alike within than across. So groups
# merge only if their similarity reaches this fraction of their cohesion, or less if they are close
# in time.
_COHESION_FRACTION = 0.85
_PROXIMITY_DISCOUNT = 0.5
_PRIOR_PAIR_COUNT = 6
_MAX_COHESION = 0.7  # copies of one wire article do not make a story of their own


@dataclass(slots=True)
class _Group:
    members: list[int]
    vector: SparseVector  # the sum of the members' unit vectors
    names: SparseVector  # the part of `vector` that is names
    days: tuple[int, int] | None  # ordinals of the first and last publication dates
    similarity_sum: float = 0.0  # over the pairs of members

    def get_cohesion(self) -> float:
        """Return the mean similarity of two members, shrunk toward 0 for a small group."""
        pair_count = math.comb(len(self.members), 2)
        return min(self.similarity_sum / (pair_count + _PRIOR_PAIR_COUNT), _MAX_COHESION)


def group_articles(
    documents: Sequence[Document], threshold: float = STORY_THRESHOLD
) -> list[list[int]]:
    """Group `documents` into stories.

    Args:
        documents: The articles, sorted by date. They need no annotations.
        threshold: The lowest mean cosine similarity at which two groups are merged.

    Returns:
        For each story, the sorted indices of its articles.
    """
    groups = {index: _make_group(index, document) for index, document in enumerate(documents)}
    group_ids = list(groups)
    pairs = set(_find_neighbors([group.vector for group in groups.values()]))
    heap = [(-_score_groups(groups[a], groups[b]), a, b) for a, b in pairs]
    heapq.heapify(heap)
    scores: dict[tuple[int, int], tuple[int, float]] = {}  # pair -> total size, and score at it
    while heap and -heap[0][0] >= threshold:
        old_score, *articles = heapq.heappop(heap)
        a, b = sorted(group_ids[article] for article in articles)
        if a == b:
            continue
        # A merge never raises a score above both of its parts' scores, so stale entries are
        # rescored only when they reach the top of the heap.
        size = len(groups[a].members) + len(groups[b].members)
        if scores.get((a, b), (0,))[0] == size and -old_score > scores[a, b][1]:
            continue  # this pair of groups is already in the heap with its current score
        scores[a, b] = size, (score := _score_groups(groups[a], groups[b]))
        if score < max(threshold, -old_score - _SCORE_TOLERANCE):
            heapq.heappush(heap, (-score, a, b))
            continue
        source, target = sorted((a, b), key=lambda group_id: len(groups[group_id].members))
        for member in groups[source].members:
            group_ids[member] = target
        _merge_groups(groups.pop(source), groups[target])
    return sorted(sorted(group.members) for group in groups.values())


def compute_dot_product(first: SparseVector, second: SparseVector) -> float:
    """Return the dot product of the sparse vectors `first` and `second`."""
    shared = first.keys() & second.keys()
    # fsum is exact, so the result does not depend on the iteration order of the set.
    return math.fsum([first[stem] * second[stem] for stem in shared])


def vectorize_article(document: Document) -> SparseVector:
    """Return the unit TF-IDF vector of the top terms of `document`, heaviest first.

    Names are in uppercase.
    """
    text = document.text
    if document.headline and document.headline not in text:
        text = f"{document.headline}\n{text}"
    vector: SparseVector = {}
    for term, count in Counter(extract_terms(text)).items():
        weight = (1 + math.log(count)) * term.weight * (_NAME_BOOST if term.is_name else 1)
        key = term.stem.upper() if term.is_name else term.stem
        vector[key] = max(weight, vector.get(key, 0.0))
    stems = sorted(vector, key=vector.__getitem__, reverse=True)[:_VECTOR_SIZE]
    norm = math.hypot(*map(vector.__getitem__, stems)) or 1.0
    return {stem: vector[stem] / norm for stem in stems}


def _make_group(index: int, document: Document) -> _Group:
    vector = vectorize_article(document)
    names = {stem: weight for stem, weight in vector.items() if stem.isupper()}
    days = (document.date.toordinal(),) * 2 if document.date else None
    return _Group([index], vector, names, days)


def _find_neighbors(vectors: Sequence[SparseVector]) -> Iterator[tuple[int, int]]:
    """Yield pairs of each article and those that share most of its top terms."""
    frequencies = Counter(stem for vector in vectors for stem in vector)
    postings: dict[str, list[int]] = defaultdict(list)
    entries = []
    for index, vector in enumerate(vectors):
        stems = [stem for stem in vector if frequencies[stem] > 1][:_INDEXED_TERM_COUNT]
        entries.append([(stem, len(postings[stem])) for stem in stems])
        for stem in stems:
            postings[stem].append(index)
    for index, article_entries in enumerate(entries):
        votes: Counter[int] = Counter()
        for stem, position in article_entries:
            start = max(position - _POSTING_WINDOW, 0)
            votes.update(postings[stem][start : position + _POSTING_WINDOW + 1])
        del votes[index]
        for neighbor, _ in votes.most_common(_NEIGHBOR_COUNT):
            yield min(index, neighbor), max(index, neighbor)


def _score_groups(first: _Group, second: _Group) -> float:
    score = compute_dot_product(first.vector, second.vector)
    if first.names and second.names:
        score = min(score, compute_dot_product(first.names, second.names) / _MIN_NAME_FRACTION)
    score /= len(first.members) * len(second.members)
    proximity = 0.0
    cohesion = math.sqrt(first.get_cohesion() * second.get_cohesion())
    if first.days and second.days:
        gap = max(first.days[0] - second.days[1], second.days[0] - first.days[1], 0)
        proximity = math.exp(-gap / _FAST_DECAY_DAYS)
        slow_proximity = math.exp(-gap / _SLOW_DECAY_DAYS)
        score *= _SLOW_FRACTION * slow_proximity + (1 - _SLOW_FRACTION) * proximity
    return (
        score
        if score >= _COHESION_FRACTION * cohesion * (1 - _PROXIMITY_DISCOUNT * proximity)
        else 0.0
    )


def _merge_groups(source: _Group, target: _Group) -> None:
    cross_sum = compute_dot_product(source.vector, target.vector)
    target.similarity_sum += source.similarity_sum + cross_sum
    target.members += source.members
    for total, addend in ((target.vector, source.vector), (target.names, source.names)):
        for stem, weight in addend.items():
            total[stem] = total.get(stem, 0.0) + weight
    if days := [*(source.days or ()), *(target.days or ())]:
        target.days = min(days), max(days)

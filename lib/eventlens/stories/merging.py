"""Cross-article event coreference: average-link clustering of the mentions of a story.

A story that fits in one block is clustered exactly. A larger one is clustered in several passes,
each of which sorts the clusters so that similar ones share a block. Time and memory are therefore
linear in the number of mentions.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from eventlens.stories.mentions import EventMention
from eventlens.stories.pairs import (
    Matrix,
    PairFeatures,
    PairScorer,
    compute_day_gaps,
    compute_pair_features,
    get_day_range,
    load_scorer,
)

type Cluster = list[EventMention]

_BLOCK_SIZE = 512  # mentions
_SAMPLE_SIZE = 6  # mentions that represent a cluster in a later pass
_MAX_DAY_GAP = 7  # sources can disagree on a date by this many days
_MAX_FOREGROUND_AGE = 30  # days from an undated foreground event to its article
_LEAD_SENTENCE_COUNT = 5
_FULL_CONTEXT_SIMILARITY = 0.25
_MIN_CONTEXT_WEIGHT = 0.2
_CONFLICT_SCORE = -1  # below any probability, so that undated mentions do not bridge two dates


def merge_mentions(
    mentions: Sequence[EventMention], scorer: PairScorer | None = None
) -> list[Cluster]:
    """Cluster `mentions` by event, with `scorer` or the shipped one, and return the clusters."""
    scorer = scorer or load_scorer()
    clusters = [[mention] for mention in mentions]
    for key in (_get_head_key, _get_type_key, _get_size_key):
        blocks = list(_split_blocks(sorted(clusters, key=key)))
        clusters = [cluster for block in blocks for cluster in _merge_block(block, scorer)]
        if len(blocks) <= 1:
            return clusters
    # An event that filled many blocks may still be in parts. These are the largest clusters.
    while len(clusters) > 1:
        largest, *others = _split_blocks(sorted(clusters, key=len, reverse=True))
        merged = _merge_block(largest, scorer)
        clusters = [*merged, *(cluster for block in others for cluster in block)]
        if 2 * len(merged) > len(largest):
            break
    return clusters


def cluster_by_average_link(sums: Matrix, sizes: Matrix, threshold: float) -> list[list[int]]:
    """Merge the two most similar clusters until no mean similarity reaches `threshold`.

    Args:
        sums: For each pair of initial clusters, the summed similarity of their members.
        sizes: The number of members of each initial cluster.
        threshold: The lowest mean similarity of a merge.

    Returns:
        For each final cluster, the indices of its initial clusters.
    """
    sums, sizes = sums.copy(), sizes.copy()
    np.fill_diagonal(sums, -np.inf)
    members = {index: [index] for index in range(len(sizes))}
    pending = list(members)[::-1]
    chain: list[int] = []  # the nearest-neighbor chain, which gives the greedy result in O(n^2)
    while chain or pending:
        if not chain:
            chain.append(pending.pop())
        current = chain[-1]
        means = sums[current] / (sizes * sizes[current])
        nearest = int(means.argmax())
        if current not in members or means[nearest] < threshold:
            chain.pop()
        elif nearest in chain or (len(chain) > 1 and means[chain[-2]] == means[nearest]):
            target = chain[-2]
            del chain[-2:]
            sums[target] = sums[:, target] = sums[target] + sums[current]
            sums[current] = sums[:, current] = -np.inf
            sizes[target] += sizes[current]
            members[target] += members.pop(current)
            pending.append(target)
        else:
            chain.append(nearest)
    return list(members.values())


def _get_position(mention: EventMention) -> tuple[int, int]:
    return mention.article_index, mention.event_index


def _get_head_key(cluster: Cluster) -> tuple[object, ...]:
    return cluster[0].head.stem, _get_position(cluster[0])


def _get_type_key(cluster: Cluster) -> tuple[object, ...]:
    return cluster[0].event.type or "", _get_position(cluster[0])


def _get_size_key(cluster: Cluster) -> tuple[object, ...]:
    return -len(cluster).bit_length() // 2, *_get_type_key(cluster)


def _weigh_context(mentions: Sequence[EventMention], features: PairFeatures) -> Matrix:
    """Return a factor up to 1 for each pair, which is low if only the triggers are similar.

    The scorer is fitted on lead sentences, where equal triggers usually name one event. Later
    sentences bring other attacks and other statements, unless they refer back: "the attack".
    """
    is_central = np.array(
        [
            mention.sentence_index < _LEAD_SENTENCE_COUNT
            or any(term.stem == "the" for term in mention.left[:1])
            for mention in mentions
        ]
    )
    names = ("sentence_words", "near_words", "same_arguments", "same_chain")
    similarity = np.max([features.get_column(name) for name in names], axis=0)
    weights: Matrix = np.clip(similarity / _FULL_CONTEXT_SIMILARITY, _MIN_CONTEXT_WEIGHT, 1)
    weights[is_central[features.first] & is_central[features.second]] = 1
    return weights


def _find_date_conflicts(mentions: Sequence[EventMention]) -> NDArray[np.bool_]:
    """Return which pairs have incompatible dates. One article does not disagree with itself."""
    articles = np.array([mention.article_index for mention in mentions])
    gaps = compute_day_gaps(map(_infer_day_range, mentions))
    conflicts: NDArray[np.bool_] = gaps > np.where(articles[:, None] == articles, 0, _MAX_DAY_GAP)
    return conflicts


def _infer_day_range(mention: EventMention) -> tuple[float, float]:
    """Return the event's days. An undated event that happened is no later than its article."""
    event, published = mention.event, mention.document.date
    if event.date or event.factuality != "factual" or published is None:
        return get_day_range(mention)
    is_recent = event.ground == "Foreground" or (event.type, event.ground) == ("Statement", "Other")
    return published.toordinal() - _MAX_FOREGROUND_AGE if is_recent else 0, published.toordinal()


def _split_blocks(clusters: Sequence[Cluster]) -> Iterator[list[Cluster]]:
    block: list[Cluster] = []
    size = 0
    for cluster in clusters:
        sample_size = min(len(cluster), _SAMPLE_SIZE)
        if size + sample_size > _BLOCK_SIZE:
            yield block
            block, size = [], 0
        block.append(cluster)
        size += sample_size
    if block:
        yield block


def _merge_block(clusters: Sequence[Cluster], scorer: PairScorer) -> list[Cluster]:
    samples = [cluster[:: -(-len(cluster) // _SAMPLE_SIZE)] for cluster in clusters]
    mentions = [mention for sample in samples for mention in sample]
    features = compute_pair_features(mentions)
    scores = np.zeros((len(mentions), len(mentions)), np.float32)
    scores[features.first, features.second] = scorer.score_pairs(features) * _weigh_context(
        mentions, features
    )
    scores += scores.T
    scores[_find_date_conflicts(mentions)] = _CONFLICT_SCORE
    sample_sizes = np.array(list(map(len, samples)))
    starts = np.cumsum(sample_sizes) - sample_sizes
    sizes = np.array(list(map(len, clusters)), np.float32)
    weights = (sizes / sample_sizes).astype(np.float32)
    sums = np.add.reduceat(np.add.reduceat(scores, starts), starts, axis=1)
    groups = cluster_by_average_link(sums * np.outer(weights, weights), sizes, scorer.threshold)
    return [
        sorted((mention for index in group for mention in clusters[index]), key=_get_position)
        for group in groups
    ]

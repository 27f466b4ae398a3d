"""The CoNLL score of coreference: the mean F1 of MUC, B-cubed and entity-based CEAF.

The definitions are those of the reference scorer (Pradhan et al. 2014). The two sides may have
different mentions, and singletons count unless the caller removes them.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from eventlens.evaluation.metrics import to_percent
from eventlens.links.chains import UnionFind

type ClusterIds = Sequence[int]  # the cluster id of each mention of a document
type Clusters = Sequence[Collection[Hashable]]  # the mentions of each cluster
type Overlaps = Counter[tuple[int, int]]  # mentions shared by a gold and a predicted cluster


def score_conll(gold: Sequence[ClusterIds], predicted: Sequence[ClusterIds]) -> dict[str, float]:
    """Return `score_clusters` for documents whose mentions have `gold` and `predicted` ids."""
    return score_clusters(_collect_clusters(gold), _collect_clusters(predicted))


def score_clusters(gold: Clusters, predicted: Clusters) -> dict[str, float]:
    """Score the `predicted` clusters against the `gold` ones.

    Returns:
        The F1 in percent of "muc", "b_cubed" and "ceaf_e", and their mean as "f1".
    """
    cluster_indices = {mention: i for i, cluster in enumerate(predicted) for mention in cluster}
    overlaps = Counter(
        (index, cluster_indices[mention])
        for index, cluster in enumerate(gold)
        for mention in cluster
        if mention in cluster_indices
    )
    sizes = [list(map(len, clusters)) for clusters in (gold, predicted)]
    shared_links = overlaps.total() - len(overlaps)
    recall, precision = (
        sum(count**2 / sizes[side][pair[side]] for pair, count in overlaps.items())
        / max(sum(sizes[side]), 1)
        for side in (0, 1)
    )
    scores = {
        "muc": to_percent(2 * shared_links, sum(sum(side) - len(side) for side in sizes)),
        "b_cubed": to_percent(2 * recall * precision, recall + precision),
        "ceaf_e": to_percent(2 * _align_clusters(overlaps, *sizes), len(gold) + len(predicted)),
    }
    return {"f1": round(sum(scores.values()) / 3, 2), **scores}


def _collect_clusters(documents: Sequence[ClusterIds]) -> Clusters:
    clusters = defaultdict(list)
    for document_index, cluster_ids in enumerate(documents):
        for mention_index, cluster_id in enumerate(cluster_ids):
            clusters[document_index, cluster_id].append((document_index, mention_index))
    return list(clusters.values())


def _align_clusters(overlaps: Overlaps, gold_sizes: list[int], predicted_sizes: list[int]) -> float:
    """Return the total Dice similarity of the best one-to-one alignment of the clusters."""
    union_find = UnionFind(len(gold_sizes) + len(predicted_sizes))
    for gold, predicted in overlaps:
        union_find.join(gold, len(gold_sizes) + predicted)
    components = defaultdict(list)
    for pair in overlaps:
        components[union_find.find_root(pair[0])].append(pair)
    total = 0.0
    for pairs in components.values():
        rows, columns = (np.unique(side, return_inverse=True)[1] for side in np.array(pairs).T)
        matrix = np.zeros((rows.max() + 1, columns.max() + 1))
        matrix[rows, columns] = [
            2 * overlaps[gold, predicted] / (gold_sizes[gold] + predicted_sizes[predicted])
            for gold, predicted in pairs
        ]
        total += _solve_assignment(matrix)
    return total


def _solve_assignment(matrix: NDArray[np.float64]) -> float:
    """Return the greatest sum of entries of `matrix`, with at most one in each row and column."""
    from scipy.optimize import linear_sum_assignment  # only training and benchmarks score clusters

    return float(matrix[linear_sum_assignment(matrix, maximize=True)].sum())

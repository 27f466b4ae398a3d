"""Fit the mention-pair scorer of `eventlens stories`: `python -m pretraining.stories_scorer`.

The weights are fitted on the train topics of ECB+, as annotated by the pretrained model, and the
threshold is chosen on the dev topics.
"""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.ecbplus import (
    collect_story_mentions,
    complete_gold_mentions,
    get_gold_cluster,
    score_mentions,
    strip_annotations,
)
from eventlens.corpora.loading import load_corpus
from eventlens.documents import Document
from eventlens.stories.merging import merge_mentions
from eventlens.stories.pairs import SCORER_PATH, PairScorer, compute_pair_features

HIDDEN_SIZE = 12
SEED_COUNT = 4  # the networks' logits are averaged, which gives one wider network
EPOCH_COUNT = 8
L2_PENALTY = 0.05
THRESHOLDS = (0.3, 0.35, 0.4, 0.45, 0.5)  # lower ones merge too much in whole articles


def main() -> None:
    """Annotate ECB+, fit the scorer, print its dev scores and write it into the package."""
    splits = load_corpus("ecbplus").splits
    train, dev = (complete_gold_mentions(splits[split]) for split in ("train", "dev"))
    # The copies without annotations prepare the scorer for bundles that give fewer fields.
    scorer = fit_scorer([train, list(map(strip_annotations, train))])
    stories = collect_story_mentions(dev)
    scores = {}
    for threshold in THRESHOLDS:
        candidate = replace(scorer, threshold=threshold)
        clusters = [item for mentions in stories for item in merge_mentions(mentions, candidate)]
        scores[threshold] = score_mentions(dev, clusters)["f1"]
    print(f"Dev CoNLL F1 by threshold: {scores}")
    np.savez(SCORER_PATH, **asdict(replace(scorer, threshold=max(scores, key=scores.__getitem__))))


def fit_scorer(collections: Sequence[Sequence[Document]]) -> PairScorer:
    """Return a scorer fitted on the mention pairs within each story of `collections`."""
    stories = [story for items in collections for story in collect_story_mentions(items) if story]
    blocks = list(map(compute_pair_features, stories))
    labels, weights = [], []
    for mentions, block in zip(stories, blocks, strict=True):
        cluster_ids = np.array(list(map(get_gold_cluster, mentions)))
        counts = Counter(cluster_ids)
        sizes = np.array([counts[cluster_id] for cluster_id in cluster_ids])
        labels.append(cluster_ids[block.first] == cluster_ids[block.second])
        # A cluster's pairs grow quadratically with its size, but its share of the score does not.
        weights.append(np.maximum(sizes[block.first], sizes[block.second]) ** -0.5)
    values, weight = np.vstack([block.values for block in blocks]), np.concatenate(weights)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        networks = [
            MLPClassifier(
                (HIDDEN_SIZE,),
                alpha=L2_PENALTY,
                batch_size=512,
                learning_rate_init=0.005,
                max_iter=EPOCH_COUNT,
                random_state=seed,
            ).fit(values, np.concatenate(labels), sample_weight=weight / weight.mean())
            for seed in range(SEED_COUNT)
        ]
    return PairScorer(
        feature_names=blocks[0].names,
        hidden_weights=np.hstack([network.coefs_[0] for network in networks]),
        hidden_biases=np.hstack([network.intercepts_[0] for network in networks]),
        output_weights=np.hstack([network.coefs_[1][:, 0] for network in networks]) / SEED_COUNT,
        output_bias=float(np.mean([network.intercepts_[1] for network in networks])),
        threshold=0.5,
    )


if __name__ == "__main__":
    main()

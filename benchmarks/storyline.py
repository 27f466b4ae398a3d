"""Coarse foreground scores of stored classifiers on the human-annotated storyline corpus.

`python -m benchmarks storyline` scores the pipeline's classifier and records the metrics.
`python -m benchmarks.storyline DIRECTORY...` prints those of any stored classifiers. The feature
settings in params.yaml must be those that the classifiers were trained with.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eventlens.corpora.loading import load_corpus
from eventlens.evaluation.grounding import Labels, count_labeled, score_task
from eventlens.features.extractor import extract_features
from eventlens.features.settings import FeatureSettings
from eventlens.grounding.classifier import load_classifier
from eventlens.grounding.settings import read_config
from eventlens.grounding.training import predict_most_frequent
from stages.common import get_param

DIRECTORIES = [Path("models/ground/logistic/classifier")]


def measure(directories: Sequence[Path] = DIRECTORIES) -> dict[str, Any]:
    """Return the scores of the most frequent class and of the classifiers in `directories`."""
    documents = list(filter(count_labeled, load_corpus("storyline").splits["test"]))

    def score_labels(labels: Labels) -> dict[str, Any]:
        scores = score_task(documents, labels, "coarse")
        return {
            "coarse_micro": scores["micro_f1"],
            "coarse_macro": scores["macro_f1"],
            **{key: scores[key] for key in ("low", "high", "by_class")},
        }

    metrics = {
        "storyline.most_frequent": {
            "articles": len(documents),
            "events": sum(map(count_labeled, documents)),
            **score_labels(predict_most_frequent(documents, documents, "coarse")),
        }
    }
    settings = get_param("features", FeatureSettings)
    for directory in directories:
        classifier, key = load_classifier(directory), f"storyline.{read_config(directory).kind}"
        features = extract_features(documents, settings, classifier.needs)
        key = f"{key}_{len(metrics)}" if key in metrics else key
        metrics[key] = score_labels(classifier.label(documents, features))
    return metrics


if __name__ == "__main__":
    print(json.dumps(measure([Path(name) for name in sys.argv[1:]] or DIRECTORIES), indent=2))

"""A bundle's event detection on TempEval-3's 20 articles, which it reads as raw text."""

import os
from typing import Any

from eventlens import Annotator
from eventlens.corpora.loading import load_corpus
from eventlens.evaluation.articles import annotate_and_score

BUNDLE = os.environ.get("EVENTLENS_BENCH_BUNDLE", "pretrained")


def measure() -> dict[str, Any]:
    """Spans only: TimeML's event classes are not the types of any corpus that we train on."""
    with Annotator.load(BUNDLE) as annotator:
        _, metrics = annotate_and_score(annotator.stream, load_corpus("tempeval3").documents)
    return {"tempeval3_events": metrics.pop("scores")["trig_i"] | metrics}

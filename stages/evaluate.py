"""Score the taggers' predictions: the chosen variant in full, and all variants side by side."""

from eventlens.evaluation.comparison import compare_variants
from eventlens.evaluation.triggers import count_type_confusion
from eventlens.runtime.files import write_json
from stages.common import get_param, get_variants, run_stage
from stages.outputs import (
    CORPUS,
    METRICS,
    TAGGERS,
    read_best_predictions,
    read_corpus,
    read_metrics,
    read_predictions,
)
from stages.views import read_trigger_scores, update_summary, write_confusion_plot, write_plot


def main() -> None:
    gold = read_corpus(CORPUS)
    seeds, attention = get_param("seeds", list[int]), get_param("attention", str)
    predictions = {
        variant: [read_predictions(variant, seed) for seed in seeds] for variant in get_variants()
    }
    variants = compare_variants(gold, predictions)
    detection = read_metrics(TAGGERS / attention)
    write_json(METRICS / "attention.json", variants)
    write_json(METRICS / "detection.json", {"attention": attention, **detection})
    # `dvc exp run evaluate` stops before publish, and must not show the previous run's scores.
    update_summary(read_trigger_scores())

    bars = [(name, scores["trig_c"]["f1"]) for name, scores in variants.items()]
    write_plot("variants", ("variant", "f1"), bars)
    predicted = read_best_predictions(attention)["test"]
    write_confusion_plot("types", count_type_confusion(gold["test"], predicted))


if __name__ == "__main__":
    run_stage(main)

"""Write the report: the annotated articles, and the papers' models' results on the test split."""

from pathlib import Path

from eventlens.corpora.summary import read_summary
from eventlens.documents import Splits
from eventlens.report.results import AttentionWeights, RunResults, SplitPredictions, write_report
from eventlens.runtime.files import read_json
from eventlens.storage import read_documents, read_rows, read_splits
from stages import outputs
from stages.common import get_param, run_stage


def main() -> None:
    attention = get_param("attention", str)
    labels = read_splits(outputs.CLASSIFIER / "predictions.parquet")
    results = RunResults(
        articles=read_documents(outputs.ANNOTATED / "documents.parquet"),
        tagger=_pair_with_gold(attention, outputs.read_best_predictions(attention), outputs.CORPUS),
        classifier=_pair_with_gold("logistic", labels, outputs.NEWS),
        variants=read_json(outputs.METRICS / "attention.json"),
        dialogues=outputs.read_stored_dialogues(),
        attention=_read_attention_weights(get_param("attentions", list[str])),
    )
    write_report(outputs.METRICS / "report.html", results)


def _pair_with_gold(model: str, predictions: Splits, corpus_directory: Path) -> SplitPredictions:
    return SplitPredictions(
        model=model,
        corpus=read_summary(corpus_directory).name,
        gold=outputs.read_corpus(corpus_directory)["test"],
        predicted=predictions["test"],
    )


def _read_attention_weights(variants: list[str]) -> dict[str, AttentionWeights]:
    """Return the weights of those `variants` that weigh utterances."""
    attention = {}
    for name in variants:
        if summary := outputs.read_tagger_run(name).attention_weights:
            rows = read_rows(outputs.TAGGERS / name / "weights.parquet")
            weights = {row["sentence"]: row["weights"] for row in rows}
            attention[name] = AttentionWeights(weights, summary)
    return attention


if __name__ == "__main__":
    run_stage(main)

"""Measure how well the test sentences' dialogues agree with their events."""

from eventlens.tagger.experiment import analyze_dialogues
from eventlens.tagger.tagger import Tagger
from stages.common import run_stage
from stages.outputs import (
    ANALYSIS,
    CORPUS,
    TAGGERS,
    read_corpus,
    read_stored_dialogues,
    write_metrics,
)


def main() -> None:
    metrics = {}
    if dialogues := read_stored_dialogues():
        documents = read_corpus(CORPUS)["test"]
        plain = Tagger.load(TAGGERS / "plain/tagger")
        metrics = analyze_dialogues(documents, dialogues, plain)
    write_metrics(ANALYSIS, metrics)


if __name__ == "__main__":
    run_stage(main)

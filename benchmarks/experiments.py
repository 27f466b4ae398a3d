"""`python -m benchmarks.experiments NAME ...` runs rows of docs/results.md and records them.

Each is one `dvc exp run` on top of the default params.yaml, which is restored afterwards.
"""

import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.record import record
from benchmarks.results_page import write_page
from eventlens.runtime.files import read_json
from stages.publish import drop_tables

type Metrics = dict[str, Any]


@dataclass(frozen=True)
class Experiment:
    """One row: its DVC targets, its `-S` settings, and a reader of its results."""

    stages: str  # an empty string runs all stages
    settings: str
    read_metrics: Callable[[], Metrics]

    def get_command(self) -> list[str]:
        """Return the arguments of the `dvc exp run` command."""
        options = [part for setting in self.settings.split() for part in ("-S", setting)]
        return ["dvc", "exp", "run", *self.stages.split(), *options]


def read_stage_metrics(directory: str) -> Metrics:
    """Return the metrics that a stage wrote to its output `directory`."""
    metrics: Metrics = read_json(Path(directory, "figures.json"))
    return metrics


def read_tagger_metrics(key: str) -> Metrics:
    """Return, under `key`, the scores of every variant and of the one that is best on dev."""
    variants = read_json(Path("metrics/attention.json"))
    trained = [name for name in variants if name != "lexicon"]
    best = max(trained, key=lambda name: variants[name]["dev"]["trig_c"]["f1"])
    for name in trained:
        if weights := read_stage_metrics(f"models/taggers/{name}").get("attention_weights"):
            variants[name]["attention_weights"] = weights
    return {key: {"trig_c": variants[best]["trig_c"]["f1"], "variant": best, "variants": variants}}


def read_dialogue_metrics(key: str) -> Metrics:
    """Return, under `key`, the taggers' scores and the metrics of their dialogues."""
    directories = {
        "roles": "models/roles",
        "dialogues": "data/dialogues",
        "analysis": "data/analysis",
    }
    return {
        key: read_tagger_metrics(key)[key]
        | {name: read_stage_metrics(path) for name, path in directories.items()}
    }


def read_classifier_metrics(key: str) -> Metrics:
    """Return the logistic classifier's scores under `key`."""
    metrics = drop_tables(read_stage_metrics("models/ground/logistic"), keep="by_type")
    test = {
        f"{task}_{mean}": metrics["test"][task][f"{mean}_f1"]
        for task in ("fine", "coarse")
        for mean in ("micro", "macro")
    }
    return {key: test | metrics}


def read_relation_metrics(kind: str, key: str) -> Metrics:
    """Return the scores of the `kind` links under `key`. The headline is the better on dev."""
    task = read_stage_metrics(f"models/relations/{kind}")
    return {f"{key}_f1": task[task["model"]]["f1"], key: task}


PLAIN = "attentions=[] attention=plain"
UTTERANCE = "attentions=[utterance] attention=utterance"  # best on dev in phee-small
SMALL_TAGGER = "tagger.layers=3 tagger.epochs=2"
SEEDS = "seeds=[13,14,15]"
PROMPT_3 = "further_training=false prompt=3 generator.turns=5"
ONE_REPLY = "further_training=false generator.turns=1 utterances=1"
PHEE_DIALOGUES = {
    "direct": f"further_training=false prompt=0 {SEEDS}",
    "prompted": f"{PROMPT_3} {SEEDS}",
    "roles": SEEDS,
    "narrative": f"further_training=false generator.format=narrative {SEEDS}",
    **{f"prompt-{number}": f"{ONE_REPLY} prompt={number}" for number in (1, 2, 4)},
    **{f"replies-{count}": f"{PROMPT_3} utterances={count}" for count in (1, 3, 4, 5)},
    "scaled": f"{PROMPT_3} tagger.scaled_attention=true",
}
BASE_TAGGER = "tagger.encoder=google-bert/bert-base-uncased tagger.epochs=3"
NEWS = "news=wikinews"
LINKS = "links.subevent=hieve links.coreference=hieve links.temporal=wikinews"

EXPERIMENTS = {
    "phee-small": Experiment(
        "", f"corpus=phee {NEWS}", partial(read_dialogue_metrics, "phee.small")
    ),
    "wikinews-bundle": Experiment(
        "",
        f"corpus=wikinews {PLAIN} {NEWS} {LINKS}",
        partial(read_tagger_metrics, "wikinews.triggers"),
    ),
    "hieve-paper": Experiment(
        "relations@subevent relations@coreference",
        f"{NEWS} links.subevent=hieve links.coreference=hieve",
        lambda: (
            read_classifier_metrics("wikinews.logistic")
            | read_relation_metrics("subevent", "hieve.subevent_paper")
            | read_relation_metrics("coreference", "hieve.coreference_paper")
        ),
    ),
    **{
        f"tddiscourse-{name}": Experiment(
            "relations@temporal",
            f"{NEWS} links.temporal=tddiscourse_{name}",
            partial(read_relation_metrics, "temporal", f"tddiscourse.{name}_paper"),
        )
        for name in ("man", "auto")
    },
    "wikinews-static": Experiment(
        "classify",
        f"{NEWS} features.vectors=static",
        partial(read_classifier_metrics, "wikinews.logistic_static"),
    ),
    "fosaed-token": Experiment(
        "evaluate analyse",
        "corpus=fosaed attentions=[token] attention=token prompt=0 "
        "roles.max_excerpts=null roles.epochs=2",
        partial(read_dialogue_metrics, "fosaed.best"),
    ),
    "phee-small-direct": Experiment(
        "evaluate analyse",
        f"corpus=phee {UTTERANCE} further_training=false prompt=0",
        partial(read_dialogue_metrics, "phee.small_direct"),
    ),
    "phee-base": Experiment(
        "evaluate", f"corpus=phee {PLAIN} {BASE_TAGGER}", partial(read_tagger_metrics, "phee.best")
    ),
    **{
        f"phee-{name}": Experiment(
            "evaluate analyse",
            f"corpus=phee {UTTERANCE} {SMALL_TAGGER} {setting}",
            partial(read_dialogue_metrics, f"phee.{name.replace('-', '_')}"),
        )
        for name, setting in PHEE_DIALOGUES.items()
    },
    "casie-small": Experiment(
        "evaluate", f"corpus=casie {PLAIN}", partial(read_tagger_metrics, "casie.small")
    ),
}


def main(names: list[str]) -> None:
    """Run the rows `names` and record their results in accuracy.json."""
    if not names or set(names) - set(EXPERIMENTS):
        sys.exit(f"Name one or more of: {', '.join(EXPERIMENTS)}.")
    params = Path("params.yaml")
    if subprocess.run(["git", "diff", "--quiet", "HEAD", "--", params]).returncode:
        sys.exit(
            "params.yaml differs from the last commit, so the recorded command would not give the "
            "recorded scores. Commit it, or undo the changes with `git checkout HEAD params.yaml`."
        )
    defaults = params.read_bytes()
    for experiment in map(EXPERIMENTS.__getitem__, names):
        try:
            subprocess.run(experiment.get_command(), check=True)
            record("accuracy", experiment.read_metrics(), shlex.join(experiment.get_command()))
        finally:
            params.write_bytes(defaults)
        write_page()


if __name__ == "__main__":
    main(sys.argv[1:])

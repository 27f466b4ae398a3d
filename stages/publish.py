"""Copy the metrics in the stages' cached outputs to metrics/, which Git tracks, and summarize."""

from collections import ChainMap
from typing import Any

from eventlens.documents import LINK_KINDS
from eventlens.runtime.files import read_json, write_json
from stages import outputs
from stages.common import get_variants, run_stage
from stages.outputs import Metrics, read_metrics
from stages.views import read_trigger_scores, write_confusion_plot, write_plot

FEATURE_STAGES = ("parse", "embed", "frames", "discourse", "dates")
GROUND_TASKS = ("fine", "coarse")
JOINT_HEADLINES = ("trigger", "type", "ground", "coreference")


def main() -> None:
    taggers = {variant: outputs.TAGGERS / variant for variant in get_variants()}
    logistic = read_metrics(outputs.CLASSIFIER)
    relations = {kind: read_metrics(outputs.RELATIONS / kind) for kind in LINK_KINDS}
    joint = read_metrics(outputs.JOINT)
    corpora = {"corpus": outputs.CORPUS, "news": outputs.NEWS}
    corpora |= {kind: outputs.LINK_CORPORA / kind for kind in LINK_KINDS}
    files: dict[str, Any] = {
        "prepare": {use: read_metrics(directory) for use, directory in corpora.items()},
        "roles": {
            **read_metrics(outputs.ROLES),
            "filter": drop_tables(read_metrics(outputs.FILTER)),
        },
        "generate": {
            **read_metrics(outputs.DIALOGUES),
            "analysis": read_metrics(outputs.ANALYSIS),
        },
        "train": {name: drop_tables(read_metrics(path)) for name, path in taggers.items()},
        "features": {name: read_metrics(outputs.FEATURES / name) for name in FEATURE_STAGES},
        "grounding": {
            "classifier": "logistic",
            **drop_tables(logistic["test"]),
            "logistic": drop_tables(logistic, keep="by_class"),
            "chain_baseline": relations["coreference"].pop("chain_baseline"),
        },
        "relations": relations,
        "joint": joint,
        "annotate": read_metrics(outputs.ANNOTATED),
        "summary": {
            **read_trigger_scores(),
            **{task: logistic["test"][task]["micro_f1"] for task in GROUND_TASKS},
            **{kind: task[task["model"]]["f1"] for kind, task in relations.items()},
            "joint": _select_joint_headlines(joint),
        },
    }
    for name, metrics in files.items():
        write_json(outputs.METRICS / f"{name}.json", metrics)

    for task in GROUND_TASKS:
        write_confusion_plot(task, logistic["test"][task]["confusion"])
    points = (
        (variant, point["epoch"], point["loss"], point["dev"])
        for variant, directory in taggers.items()
        for point in read_json(directory / "curve.json")
    )
    write_plot("curves", ("variant", "epoch", "loss", "dev"), points)


def _select_joint_headlines(metrics: Metrics) -> dict[str, float]:
    """Return each headline's test F1 on the first corpus that has that score."""
    scores = ChainMap(*metrics.get("test", {}).values())
    return {name: scores[name] for name in JOINT_HEADLINES if name in scores}


def drop_tables(metrics: Metrics, keep: str = "") -> Metrics:
    """Remove the per-class tables, except `keep`. The plots and the report show them."""
    return {
        key: drop_tables(value, keep) if isinstance(value, dict) else value
        for key, value in metrics.items()
        if key == keep or key not in ("by_type", "by_class", "confusion")
    }


if __name__ == "__main__":
    run_stage(main)

"""The files that DVC's views read: the summary of a run, and the data of its plots."""

import csv
from collections.abc import Iterable, Mapping, Sequence

from eventlens.runtime.files import read_json, write_atomically, write_json
from stages.outputs import METRICS, SUMMARY


def update_summary(scores: Mapping[str, float]) -> None:
    """Set `scores` in metrics/summary.json and keep its other keys."""
    summary = read_json(SUMMARY) if SUMMARY.exists() else {}
    write_json(SUMMARY, {**summary, **scores})


def read_trigger_scores() -> dict[str, float]:
    """Return the summary's trigger scores, from the files that the evaluate stage wrote."""
    detection = read_json(METRICS / "detection.json")
    return {
        "trig_i": detection["test"]["trig_i"]["f1"],
        "trig_c": detection["test"]["trig_c"]["f1"],
        "dev_trig_c": detection["dev"]["trig_c"]["f1"],
    }


def write_plot(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write `header` and `rows` to metrics/plots/`name`.csv."""
    with (
        write_atomically(METRICS / "plots" / f"{name}.csv") as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as stream,
    ):
        csv.writer(stream, lineterminator="\n").writerows([header, *rows])


def write_confusion_plot(name: str, matrix: Mapping[str, Mapping[str, int]]) -> None:
    """Write `matrix` as the plot `name`, one row an item, which DVC's confusion template counts."""
    rows = (
        (gold, predicted)
        for gold, counts in matrix.items()
        for predicted, count in counts.items()
        for _ in range(count)
    )
    write_plot(name, ("gold", "predicted"), rows)

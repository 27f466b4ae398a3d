"""`python -m benchmarks [NAME ...]` runs benchmarks and records their metrics in results/."""

import importlib
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from benchmarks.record import record

SPEED = (
    "pipeline",
    "generate",
    "tagger",
    "dates",
    "discourse",
    "annotate",
    "ray",
    "report",
    "stories",
    "fast_layers",
    "fast_paths",
)
ON_REQUEST = ("cuda",)
ACCURACY = (
    "pretrained",
    "framenet",
    "tempeval3",
    "raw_news",
    "storyline",
    "ecbplus",
    "human_labels",
)


def main(names: list[str]) -> None:
    """Run and record the benchmarks in `names`, or all speed benchmarks if it is empty."""
    known = SPEED + ON_REQUEST + ACCURACY
    if unknown := set(names) - set(known):
        sys.exit(f"There is no benchmark {min(unknown)}. Use: {', '.join(known)}.")
    for name in names or SPEED:
        # One process per benchmark, so that threads and peak memory do not carry over.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            metrics: dict[str, Any] = pool.submit(
                importlib.import_module(f"benchmarks.{name}").measure
            ).result()
        record("accuracy" if name in ACCURACY else "speed", metrics, f"python -m benchmarks {name}")
        print(json.dumps(metrics, indent=2), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

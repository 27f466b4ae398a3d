"""`dvc repro` on params.yaml as it stands, with nothing cached: each stage's time and memory."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from typing import Any

from benchmarks.memory import watching_memory


def measure() -> dict[str, Any]:
    stages = {}
    with tempfile.TemporaryDirectory() as directory:
        cold = os.environ | {"EVENTLENS_SCRATCH": directory, "PYTHONUNBUFFERED": "1"}
        start = last = time.perf_counter()
        dvc = subprocess.Popen(
            ["dvc", "repro", "--force"], stdout=subprocess.PIPE, text=True, env=cold
        )
        with dvc, watching_memory(dvc.pid) as peak:
            for name in _finished_stages(dvc.stdout or []):
                now = time.perf_counter()
                stages[name] = {"seconds": round(now - last, 1), "peak_megabytes": peak.megabytes}
                last, peak.megabytes = now, 0
    if dvc.returncode:
        raise RuntimeError(f"dvc repro ended with status {dvc.returncode}.")
    return {
        "pipeline": {
            "minutes": round((last - start) / 60, 1),
            "peak_megabytes": max(stage["peak_megabytes"] for stage in stages.values()),
            "stages": stages,
        }
    }


def _finished_stages(lines: Iterable[str]) -> Iterator[str]:
    """Each stage's name once the next has begun, so that DVC's own time is counted too."""
    running = None
    for line in lines:
        if begun := re.match(r"Running stage '(.+)':", line):
            if running:
                yield running
            running = begun[1]
    if running:
        yield running

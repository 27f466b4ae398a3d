"""The speedup of the `dates` and `discourse` stages from their hand-written fast paths.

Each stage runs as a new process with an empty cache, with and without its fast path. Times are
CPU seconds, including start-up and the JVM.
"""

import importlib
import os
import resource
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from eventlens.documents import Document

_ROOT = Path(__file__).parents[1]
_TOOLS = {
    "dates": ("eventlens.features.java.heideltime", "HEIDELTIME"),
    "discourse": ("eventlens.features.java.discourse", "DISCOURSE_PARSER"),
}


def measure() -> dict[str, Any]:
    """Return the `fast_paths` group of speed.json, measured on Wikinews articles."""
    from eventlens.corpora.loading import load_corpus

    documents = load_corpus("wikinews").splits["train"]
    return {
        "fast_paths": {
            "re2_prefilter": measure_fast_path("dates", documents[:100]),
            "pcfg_chart": measure_fast_path("discourse", documents[:12]),
        }
    }


def measure_fast_path(stage: str, documents: list[Document], rounds: int = 1) -> dict[str, Any]:
    """Time `stage` on `documents`, alternating both variants `rounds` times.

    Returns:
        Each variant's minimum CPU seconds, and their ratio.
    """
    from eventlens.storage import write_splits

    seconds: dict[str, list[float]] = {"fast": [], "baseline": []}
    outputs = set()
    with tempfile.TemporaryDirectory() as name:
        project = Path(name)
        (project / "params.yaml").write_text("features: {workers: 1}")
        write_splits(project / "data/news/documents.parquet", {"dev": documents})
        if stage == "dates":
            _time_stage(project, "parse", "fast")
        for variant in [*seconds] * rounds:
            seconds[variant].append(_time_stage(project, stage, variant))
            outputs.add((project / "data/features" / stage / "features.parquet").read_bytes())
    if len(outputs) > 1:
        raise AssertionError(f"The fast path changes the output of the {stage} stage.")
    fast, baseline = min(seconds["fast"]), min(seconds["baseline"])
    return {
        "speedup": round(baseline / fast, 2),
        "cpu_seconds": round(fast, 1),
        "baseline_cpu_seconds": round(baseline, 1),
        "articles": len(documents),
    }


def _time_stage(project: Path, stage: str, variant: str) -> float:
    environment = os.environ | {
        "EVENTLENS_SCRATCH": tempfile.mkdtemp(dir=project),
        "PYTHONPATH": os.pathsep.join([str(_ROOT), *sys.path]),
    }
    command = [sys.executable, "-m", "benchmarks.fast_paths", stage, variant]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=project, env=environment, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def make_dates_baseline() -> Any:
    """Return the worker's handler without the RE2 prefilter: every rule runs on every sentence."""
    from jpype import JClass

    from eventlens.features.java import timex

    def make_null_prefilter(manager: Any) -> Any:
        rules = []
        for kind in ("Date", "Time", "Set", "Duration"):
            patterns, *tables = timex.get_rule_tables(manager, kind)
            rules.append(timex.Rule(kind.upper(), JClass("java.util.HashMap")(patterns), *tables))
            patterns.clear()
        return SimpleNamespace(find_matching_rules=lambda sentence: rules)

    with patch.object(timex, "RulePrefilter", make_null_prefilter):
        return timex.TimeTagger()


def make_discourse_baseline() -> Any:
    """Return the worker's handler with Stanford's own chart parser, and without importing Numba."""
    from jpype import JClass

    def load_stanford_parser(max_tokens: int) -> Any:
        loader = JClass("edu.stanford.nlp.parser.lexparser.LexicalizedParser")
        parser = loader.loadModel("edu/stanford/nlp/models/lexparser/englishPCFG.ser.gz", [])
        return SimpleNamespace(parse=lambda words: parser.parse(JClass("java.util.List").of(words)))

    modules: dict[str, Any] = sys.modules
    modules["eventlens.features.java.rst.pcfg"] = SimpleNamespace(Pcfg=load_stanford_parser)
    from eventlens.features.java.rst.parser import DiscourseParser

    return DiscourseParser()


def _run_stage(stage: str, variant: str) -> None:
    if variant == "baseline":
        module_name, name = _TOOLS[stage]
        module = importlib.import_module(module_name)
        factory = f"benchmarks.fast_paths:make_{stage}_baseline"
        setattr(module, name, replace(getattr(module, name), factory=factory))
    importlib.import_module(f"stages.{stage}").main()


if __name__ == "__main__":
    _run_stage(*sys.argv[1:])

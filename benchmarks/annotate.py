"""Annotation with the pretrained model from a cold start: speed, memory, growth and install size.

Each run is a new process with an empty cache directory and all layers on, timed from its start.

| Environment variable | Default | Meaning |
|---|---|---|
| EVENTLENS_BENCH_ARTICLES | 1000 | distinct Wikinews articles |
| EVENTLENS_BENCH_ENCODER_ARTICLES | all | how many of them the BERT-base baseline reads |
| EVENTLENS_BENCH_FORMAT_1_ARTICLES | all | how many of them the format-1 baseline reads |
| EVENTLENS_BENCH_FORMAT_1_BUNDLE | | a plain-tagger bundle; without it, no `vs_format_1` |

A count of 0 skips a baseline. One that reads fewer articles is extrapolated by characters, with
its start-up counted once.
"""

import datetime
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.install import ROOT, measure_install_megabytes
from benchmarks.memory import watching_memory
from eventlens.articles.writing import write_jsonl
from eventlens.corpora.loading import load_corpus
from eventlens.documents import Document

FORMAT_1_COMMIT = "3b7b6b0"
DEFAULT_DATE = datetime.date(2015, 6, 15)  # for undated articles, so that dates are resolved
ANNOTATE = [sys.executable, "-m", "eventlens.cli", "annotate"]
COMMAND = [*ANNOTATE, "--model", "pretrained"]
API = [
    sys.executable,
    "-c",
    "import json, sys\n"
    "from eventlens import Annotator\n"
    "for document in Annotator.load().stream(map(json.loads, open(sys.argv[1], 'rb'))):\n"
    "    print(document.model_dump_json(exclude_none=True), flush=True)",
]
BASE_ENCODER = [sys.executable, "-m", "benchmarks.base_encoder"]


@dataclass(frozen=True)
class Run:
    """The output and cost of one process."""

    lines: list[bytes]
    first_seconds: float  # from the start of the process to its first result
    last_seconds: float  # to its last result
    peak_megabytes: int  # of the process and its children together

    @property
    def working_seconds(self) -> float:
        """The time after the first result, which excludes start-up."""
        return self.last_seconds - self.first_seconds


def measure() -> dict[str, Any]:
    """Return the `annotate` and `growth` groups of speed.json."""
    articles = load_articles(get_count("ARTICLES", 1000))
    run = run_process(COMMAND, articles)
    tenth = articles[: len(articles) // 10]
    small, api = run_process(COMMAND, tenth), run_process(API, tenth)
    with ThreadPoolExecutor(2) as executor:
        simultaneous = list(executor.map(run_process, [COMMAND] * 2, [articles] * 2))
    first_seconds = [run_process(COMMAND, [article]).first_seconds for article in articles[:5]]
    return {
        "annotate": {
            **_compare_with_baselines(run, articles),
            "seconds_to_first_result": round(statistics.median(first_seconds), 2),
            "peak_megabytes": run.peak_megabytes,
            "install_megabytes": measure_install_megabytes(),
            "two_at_once": round(max(r.last_seconds for r in simultaneous) / run.last_seconds, 2),
            "articles": len(articles),
            "words_per_article": sum(len(item.text.split()) for item in articles) // len(articles),
            "articles_per_second": round(len(articles) / run.last_seconds, 1),
            "api": {
                "articles": len(tenth),
                "time_vs_command": round(api.last_seconds / small.last_seconds, 2),
                "same_results": count_equal_percent(api, small),
            },
        },
        "growth": {
            "articles": {"small": len(tenth), "large": len(articles)},
            "throughput_at_10x": round(10 * small.last_seconds / run.last_seconds, 2),
            "throughput_at_10x_without_start_up": round(
                (_count_characters(articles[1:]) / run.working_seconds)
                / (_count_characters(tenth[1:]) / small.working_seconds),
                2,
            ),
            "peak_memory_at_10x": round(run.peak_megabytes / small.peak_megabytes, 2),
            **_measure_long_article(articles),
        },
    }


def get_count(name: str, default: int) -> int:
    """Return the integer in the environment variable EVENTLENS_BENCH_`name`, or `default`."""
    return int(os.environ.get(f"EVENTLENS_BENCH_{name}", default))


def load_articles(count: int) -> list[Document]:
    """Return `count` distinct raw Wikinews articles, in a seeded random order."""
    corpus = {document.text: document for document in load_corpus("wikinews_raw").documents}
    return [
        Document(id=item.id, headline=item.headline, date=item.date or DEFAULT_DATE, text=item.text)
        for item in random.Random(0).sample(list(corpus.values()), count)
    ]


def run_process(command: list[str], articles: list[Document], library: Path = ROOT / "lib") -> Run:
    """Run `command` on a file of `articles`, with the eventlens package in `library`."""
    with tempfile.TemporaryDirectory() as directory:
        write_jsonl(path := Path(directory, "articles.jsonl"), articles)
        # Thread limits of the calling shell would slow the baselines but not ONNX Runtime.
        environment = {key: value for key, value in os.environ.items() if "_NUM_THREADS" not in key}
        environment |= {"EVENTLENS_SCRATCH": directory, "PYTHONPATH": str(library)}
        start = time.perf_counter()
        process = subprocess.Popen(
            [*command, path], stdout=subprocess.PIPE, env=environment, cwd=ROOT
        )
        with process, watching_memory(process.pid) as peak:
            output: Iterable[bytes] = process.stdout or []
            results = [(line, time.perf_counter() - start) for line in output]
    if process.returncode or len(results) != len(articles):
        raise RuntimeError(f"{len(results)} of {len(articles)} articles were annotated.")
    return Run([line for line, _ in results], results[0][1], results[-1][1], peak.megabytes)


def count_equal_percent(first: Run, second: Run) -> float:
    """Return the percentage of articles for which `first` and `second` gave identical output."""
    pairs = zip(first.lines, second.lines, strict=True)
    return round(100 * sum(left == right for left, right in pairs) / len(first.lines), 2)


def _compare_with_baselines(run: Run, articles: list[Document]) -> dict[str, Any]:
    baselines: dict[str, Run] = {}
    if count := get_count("ENCODER_ARTICLES", len(articles)):
        baselines["base_encoder"] = run_process(BASE_ENCODER, articles[:count])
    bundle = os.environ.get("EVENTLENS_BENCH_FORMAT_1_BUNDLE")
    if bundle and (count := get_count("FORMAT_1_ARTICLES", len(articles))):
        command = [*ANNOTATE, "--model", str(Path(bundle).resolve())]
        with _extract_format_1_library() as library:
            baselines["format_1"] = run_process(command, articles[:count], library)
    metrics: dict[str, Any] = {}
    for name, baseline in baselines.items():
        count = len(baseline.lines)
        scale = _count_characters(articles[1:]) / _count_characters(articles[1:count])
        seconds = baseline.first_seconds + scale * baseline.working_seconds
        metrics[f"vs_{name}"] = round(seconds / run.last_seconds, 1)
        metrics[name] = {
            "articles": count,
            "is_extrapolated": count < len(articles),
            "seconds": round(baseline.last_seconds, 1),
            "seconds_to_first_result": round(baseline.first_seconds, 1),
            "peak_megabytes": baseline.peak_megabytes,
        }
    return metrics


def _measure_long_article(articles: list[Document]) -> dict[str, Any]:
    """Time one article of 10,000 words and one of 100,000, each after a short warm-up article."""
    words = "\n\n".join(article.text for article in articles).split(" ")
    metrics = {}
    for word_count in (10_000, 100_000):
        text = " ".join(words[index % len(words)] for index in range(word_count))
        run = run_process(COMMAND, [articles[0], Document(date=DEFAULT_DATE, text=text)])
        metrics[f"article_of_{word_count}_words"] = {
            "seconds": round(run.working_seconds, 2),
            "peak_megabytes": run.peak_megabytes,
        }
    return metrics


@contextmanager
def _extract_format_1_library() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        archive = subprocess.check_output(["git", "archive", FORMAT_1_COMMIT, "lib"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)
        yield Path(directory, "lib")


def _count_characters(articles: list[Document]) -> int:
    return sum(len(article.text) for article in articles)

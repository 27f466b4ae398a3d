"""Scaling on Ray: the throughput of two one-core workers over twice that of one.

EVENTLENS_BENCH_RAY_ARTICLES sets the number of articles, 500 by default.
"""

import statistics
from typing import Any

from benchmarks.annotate import (
    COMMAND,
    Run,
    count_equal_percent,
    get_count,
    load_articles,
    run_process,
)
from benchmarks.loopback import loopback_cluster

TIMING_COUNT = 3


def measure() -> dict[str, Any]:
    """Return the `ray` group of speed.json. Each figure is the median of three timings.

    `efficiency` is timed from the first result, since start-up takes a fixed time that more
    workers do not shorten. `efficiency_with_start_up` compares whole commands.
    """
    articles = load_articles(get_count("RAY_ARTICLES", 500))
    runs: dict[int, list[Run]] = {}
    for worker_count in (1, 2):
        with loopback_cluster(worker_count) as cluster:
            command = [*COMMAND, "--ray", cluster.address]
            runs[worker_count] = [run_process(command, articles) for _ in range(TIMING_COUNT)]
    pairs = list(zip(runs[1], runs[2], strict=True))
    efficiencies = [round(one.working_seconds / two.working_seconds / 2, 2) for one, two in pairs]
    with_start_up = [round(one.last_seconds / two.last_seconds / 2, 2) for one, two in pairs]
    local = run_process(COMMAND, articles)

    def compute_throughput(timings: list[Run]) -> float:
        seconds = statistics.median(run.working_seconds for run in timings)
        return round((len(articles) - 1) / seconds, 1)

    return {
        "ray": {
            "efficiency": statistics.median(efficiencies),
            "efficiencies": efficiencies,
            "efficiency_with_start_up": statistics.median(with_start_up),
            "articles": len(articles),
            "articles_per_second": {
                "one_worker": compute_throughput(runs[1]),
                "two_workers": compute_throughput(runs[2]),
            },
            "same_results": min(count_equal_percent(local, run) for run in runs[1] + runs[2]),
        }
    }

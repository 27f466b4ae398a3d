"""Timing several implementations in one run."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any


def race(
    contenders: Mapping[str, Callable[[], Any]], rounds: int = 1
) -> tuple[dict[str, float], dict[str, Any]]:
    """Return each contender's median seconds over `rounds` interleaved runs, and last output."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    outputs = {}
    for _ in range(rounds):
        for name, run in contenders.items():
            start = time.perf_counter()
            outputs[name] = run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}, outputs


@cache
def matmul_rate() -> float:
    """Return the machine's fp32 GEMM throughput in FLOP/s, on the threads in use."""
    import torch

    left, right = torch.randn(2048, 768), torch.randn(3072, 768)
    with torch.no_grad():
        seconds, _ = race({"linear": partial(torch.nn.functional.linear, left, right)}, 9)
    return 2 * 2048 * 768 * 3072 / seconds["linear"]


def matmul_share(operations: float, seconds: float) -> float:
    """Return the throughput of `operations` in `seconds`, as a percentage of `matmul_rate`."""
    return round(100 * operations / seconds / matmul_rate(), 1)

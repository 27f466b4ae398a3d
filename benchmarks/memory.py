"""The peak resident memory of a process and its descendants together."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil


@dataclass
class PeakMemory:
    """A running maximum."""

    megabytes: int = 0  # set it to 0 to reset the maximum


@contextmanager
def watching_memory(pid: int) -> Iterator[PeakMemory]:
    """Yield the peak memory of the process `pid`, which is sampled every 0.2 s."""
    peak, stopped = PeakMemory(), threading.Event()

    def sample_memory() -> None:
        while not stopped.wait(0.2):
            with suppress(psutil.Error):
                processes = [parent := psutil.Process(pid), *parent.children(recursive=True)]
                megabytes = sum(process.memory_info().rss for process in processes) // 2**20
                peak.megabytes = max(peak.megabytes, megabytes)

    threading.Thread(target=sample_memory, daemon=True).start()
    try:
        yield peak
    finally:
        stopped.set()

"""Process-wide settings. Entry points apply them; library code leaves its host's alone."""

import os
import signal
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from glibc's malloc.h
_is_progress_shown = False


def show_progress(shown: bool = True) -> None:
    """Display the bars of `make_progress_bar` if `shown` is true. They are hidden by default."""
    global _is_progress_shown
    _is_progress_shown = shown


def make_progress_bar(label: str, total: int | None, unit: str) -> tqdm[Any]:
    """Return a bar named `label` that counts up to `total` of `unit`, and appears after 2 s."""
    from tqdm import tqdm

    disable = not _is_progress_shown
    return tqdm(desc=label, total=total, unit=f" {unit}", disable=disable, delay=2, mininterval=2)


def exit_on_sigterm() -> None:
    """Make SIGTERM raise SystemExit, so that temporary files and child processes are cleaned up."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def keep_freed_memory() -> None:
    """Make glibc reuse large blocks. By default it maps and page-faults each large tensor anew."""
    import ctypes
    import platform

    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, 2**30)


def limit_kernel_caches() -> None:
    """Limit the kernel caches of oneDNN and PyTorch. Call it before the first model runs.

    By default each holds 1,024 input shapes, which takes gigabytes. Training benefits from that,
    but in a stream of articles nearly every batch has a new shape.
    """
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "32")

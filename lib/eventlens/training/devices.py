"""Device selection, mixed precision, and batching that recovers from GPU out-of-memory errors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from eventlens.runtime.batching import batch_by_token_budget
from eventlens.runtime.settings import Precision


def select_device() -> torch.device:
    """Return the CUDA device if one is available, otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def get_compute_dtype(precision: Precision = "auto") -> torch.dtype:
    """Return the dtype for `precision`. "auto" is bf16 or fp16 on CUDA and fp32 on a CPU."""
    if precision == "auto" and torch.cuda.is_available():
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    return torch.bfloat16 if precision == "bf16" else torch.float32


@contextmanager
def disable_cudnn_attention() -> Iterator[None]:
    """Exclude cuDNN attention, which builds a plan for each input shape; shapes rarely repeat."""
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        yield


@contextmanager
def mixed_precision(precision: Precision = "auto") -> Iterator[None]:
    """Autocast to the compute dtype of `precision`, with cuDNN attention disabled."""
    dtype = get_compute_dtype(precision)
    autocast = torch.autocast(select_device().type, dtype, enabled=dtype != torch.float32)
    with autocast, disable_cudnn_attention():
        yield


@contextmanager
def deterministic_mode() -> Iterator[None]:
    """Use deterministic CUDA kernels, so that a seed determines the trained weights."""
    flags: Any = torch.utils.deterministic
    previous = torch.are_deterministic_algorithms_enabled(), flags.fill_uninitialized_memory
    torch.use_deterministic_algorithms(previous[0] or torch.cuda.is_available())
    flags.fill_uninitialized_memory = False
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(previous[0])
        flags.fill_uninitialized_memory = previous[1]


def run_with_oom_retry[T, R](run: Callable[[Sequence[T]], list[R]], batch: Sequence[T]) -> list[R]:
    """Return `run(batch)`, splitting `batch` in two recursively on a GPU out-of-memory error."""
    try:
        return run(batch)
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise
    # Retry outside the handler, whose traceback references the failed attempt's tensors.
    torch.cuda.empty_cache()
    middle = len(batch) // 2
    return run_with_oom_retry(run, batch[:middle]) + run_with_oom_retry(run, batch[middle:])


def run_in_batches[T, R](
    run: Callable[[Sequence[T]], list[R]], items: Sequence[T], lengths: Sequence[int], budget: int
) -> list[R]:
    """Apply a batch function to items grouped by length.

    Args:
        run: Returns one result for each item of a batch.
        items: The inputs.
        lengths: Each item's token count.
        budget: The maximum token count of a padded batch.

    Returns:
        The results, in the order of `items`.
    """
    results: dict[int, R] = {}
    for indices in batch_by_token_budget(lengths, budget):
        batch = [items[index] for index in indices]
        results.update(zip(indices, run_with_oom_retry(run, batch), strict=True))
    return [results[index] for index in range(len(items))]

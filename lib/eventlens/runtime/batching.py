"""Splitting work into batches, and mapping over it with threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import batched, islice

PENDING_ITEMS_PER_THREAD = 8  # so that threads stay busy behind one slow item


def split_into_chunks[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield `items` in lists of `size`. The last list may be shorter."""
    return map(list, batched(items, size, strict=False))


def batch_by_token_budget(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Group indices into `lengths` by similar length, longest first.

    Each batch has at most `budget` tokens when padded. A longer item is a batch by itself.
    """
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batches and lengths[batches[-1][0]] * (len(batches[-1]) + 1) <= budget:
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order, using `thread_count` threads.

    Unlike `Executor.map`, it yields the first result before it reads the second item, and yields
    all earlier results before it raises an error of `items`. It reads `items` on the caller's
    thread, at most `PENDING_ITEMS_PER_THREAD * thread_count` ahead.
    """
    iterator = iter(items)
    yield from map(function, islice(iterator, 1) if thread_count > 1 else iterator)
    pending: deque[Future[Result]] = deque()
    executor = ThreadPoolExecutor(thread_count, "eventlens")
    try:
        while True:
            try:
                pending.append(executor.submit(function, next(iterator)))
            except Exception as error:
                while pending:
                    yield pending.popleft().result()
                if isinstance(error, StopIteration):
                    return
                raise
            while pending and (
                pending[0].done() or len(pending) >= PENDING_ITEMS_PER_THREAD * thread_count
            ):
                yield pending.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)

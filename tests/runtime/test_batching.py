import itertools
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlens.runtime.batching import (
    PENDING_ITEMS_PER_THREAD,
    batch_by_token_budget,
    map_in_threads,
)


@given(st.lists(st.integers(1, 50)), st.integers(1, 120))
def test_batches_contain_each_item_once_within_the_budget(lengths, budget):
    batches = batch_by_token_budget(lengths, budget)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(lengths[index] for index in batch) <= budget


@given(st.lists(st.integers(0, 3), max_size=30), st.integers(1, 4))
def test_threads_preserve_order(delays, thread_count):
    def sleep(item):
        time.sleep(item[1] / 10_000)
        return item

    items = list(enumerate(delays))
    assert list(map_in_threads(sleep, items, thread_count)) == items


def test_items_run_concurrently():
    barrier = threading.Barrier(2, timeout=10)
    results = map_in_threads(lambda item: item and barrier.wait(), [False, True, True], 2)
    assert sorted(results) == [0, 0, 1]


def test_read_ahead_is_bounded_and_closing_stops_the_threads():
    numbers, thread_count = itertools.count(), threading.active_count()
    results = map_in_threads(abs, numbers, 2)
    assert list(itertools.islice(results, 100)) == list(range(100))
    assert next(numbers) <= 100 + 2 * PENDING_ITEMS_PER_THREAD
    results.close()
    assert threading.active_count() <= thread_count


def test_input_error_is_raised_after_the_earlier_results():
    results = map_in_threads(abs, map(int, "123x5"), 2)
    assert list(itertools.islice(results, 3)) == [1, 2, 3]
    with pytest.raises(ValueError, match="'x'"):
        next(results)

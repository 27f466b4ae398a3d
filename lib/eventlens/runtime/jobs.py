"""Running a job over many items: once per distinct item, resumably, locally or on a cluster."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from diskcache import Cache
from pydantic import TypeAdapter

from eventlens.runtime.batching import split_into_chunks
from eventlens.runtime.cache import (
    MAX_CACHE_BYTES,
    digest_values,
    get_cache_directory,
    make_cache_error,
)
from eventlens.runtime.cluster import ADDRESS_VARIABLE, WorkerFactory, map_chunks
from eventlens.runtime.process import make_progress_bar


@dataclass(frozen=True)
class Job[Item, Result]:
    """A computation whose result for an item does not depend on the other items."""

    name: str
    # Loads the models or starts the JVMs, once. It is pickled to run on a cluster, and the files
    # and directories that it holds as `Path`s are sent with it.
    start: WorkerFactory[list[Item], list[Result]]
    result_type: type[Result]
    version: str  # a digest of the settings, models and code that the results depend on
    chunk_size: int  # items processed between cache writes
    unit: str = "documents"
    uses_gpu: bool = False

    def key(self, item: Item) -> str:
        """Return the cache key of the result for `item`."""
        return digest_values(self.name, self.version, item)


def run_job[Item, Result](job: Job[Item, Result], items: Sequence[Item]) -> list[Result]:
    """Return the result of `job` for each of `items`, in order.

    Results are stored in the cache directory, and the job is not started if all are there. It runs
    on the Ray cluster whose address is in EVENTLENS_RAY, if that is set.
    """
    adapter, keys = TypeAdapter(job.result_type), [job.key(item) for item in items]
    with _open_result_cache() as cache:
        results = {key: result for key in set(keys) if (result := cache.get(key)) is not None}
        pending = {key: item for key, item in zip(keys, items, strict=True) if key not in results}
        if pending:
            chunks = split_into_chunks(pending.values(), job.chunk_size)
            outputs = map_chunks(job.start, chunks, os.environ.get(ADDRESS_VARIABLE), job.uses_gpu)
            key_chunks = split_into_chunks(pending, job.chunk_size)
            with make_progress_bar(job.name, len(pending), job.unit) as bar:
                for output, chunk_keys in zip(outputs, key_chunks, strict=True):
                    with cache.transact():
                        for key, result in zip(chunk_keys, output, strict=True):
                            results[key] = adapter.dump_json(result)
                            cache.add(key, results[key])
                    bar.update(len(output))
    return [adapter.validate_json(results[key]) for key in keys]


@contextmanager
def _open_result_cache() -> Iterator[Cache]:
    directory = get_cache_directory() / "results"
    try:
        with Cache(directory, size_limit=MAX_CACHE_BYTES) as cache:
            yield cache
    except sqlite3.Error as error:
        raise make_cache_error(directory, error) from error

"""Mapping a function that is slow to load over chunks of work, locally or with Ray Data."""

import logging
import pickle
import socket
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from eventlens.runtime.cache import PACKAGE_DIRECTORY
from eventlens.runtime.errors import EventlensError, WorkerError, require_extra
from eventlens.runtime.payload import WorkerPayload
from eventlens.runtime.process import keep_freed_memory, limit_kernel_caches

if TYPE_CHECKING:
    import pyarrow as pa

ADDRESS_VARIABLE = "EVENTLENS_RAY"  # not a parameter, so that DVC's cache does not depend on it
MAX_ATTEMPTS = 3  # of one chunk whose worker dies

type WorkerFactory[Chunk, Result] = Callable[[], AbstractContextManager[Callable[[Chunk], Result]]]


def map_chunks[Chunk, Result](
    start: WorkerFactory[Chunk, Result],
    chunks: Iterable[Chunk],
    ray: str | None,
    uses_gpu: bool,
    describe: Callable[[Chunk], str] | None = None,
) -> Iterator[Result]:
    """Yield the result for each chunk, exactly once and in order.

    Args:
        start: Called once in each worker process. It yields the function to apply to chunks.
        chunks: The work. With `ray`, all chunks are read before the first result is yielded.
        ray: The address of a Ray cluster, or `None` to run in this process.
        uses_gpu: Whether to run one worker per GPU, if the cluster has any, and not one per core.
        describe: Names a chunk in error messages. By default a chunk is named by its index.

    Raises:
        WorkerError: The cluster is unreachable, or a chunk's worker died `MAX_ATTEMPTS` times.
    """
    if ray:
        yield from _map_on_cluster(start, chunks, ray, uses_gpu, describe)
    else:
        with start() as function:
            yield from map(function, chunks)


def wrap_as_worker_factory[Chunk, Result](
    function: Callable[[Chunk], Result],
) -> WorkerFactory[Chunk, Result]:
    """Return a `WorkerFactory` for a `function` that needs no setup or teardown."""
    context: Callable[..., AbstractContextManager[Callable[[Chunk], Result]]] = nullcontext
    return partial(context, function)


def _map_on_cluster[Chunk, Result](
    start: WorkerFactory[Chunk, Result],
    chunks: Iterable[Chunk],
    address: str,
    uses_gpu: bool,
    describe: Callable[[Chunk], str] | None,
) -> Iterator[Result]:
    ray = _connect(address)
    # Chunks, and results that arrive early, wait in Ray's object store, which spills to disk.
    blocks = [
        ray.put(_pack_block(index, (describe(chunk) if describe else f"chunk {index}", chunk)))
        for index, chunk in enumerate(chunks)
    ]
    if not blocks:
        return
    actor_count, resources = _plan_actors(ray.cluster_resources(), uses_gpu)
    # A chunk takes seconds, so a queue at each actor would only leave the others idle at the end.
    pool = ray.data.ActorPoolStrategy(
        size=min(actor_count, len(blocks)), max_tasks_in_flight_per_actor=1
    )
    counter_class = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(_AttemptCounter)
    attempts = counter_class.remote()
    early_results, next_index = {}, 0
    try:
        dataset = ray.data.from_arrow_refs(blocks).map_batches(
            _Worker,
            fn_constructor_args=[WorkerPayload.pack(start, ray.put), attempts],
            batch_size=1,
            batch_format="pyarrow",
            compute=pool,
            runtime_env={"env_vars": {ADDRESS_VARIABLE: ""}},  # a worker runs its jobs locally
            **resources,
        )
        dataset.context.enable_progress_bars = False
        dataset.context.execution_no_progress_timeout_s = -1  # a large shard takes hours
        # With Ray's `preserve_order`, all work would stall behind the chunks of a lost node.
        for block in dataset.iter_batches(batch_size=1, batch_format="pyarrow", prefetch_batches=0):
            index = block["index"][0].as_py()
            early_results[index] = ray.put(block)
            while next_index in early_results:
                _, result = _unpack_block(ray.get(early_results.pop(next_index)))
                if isinstance(result, EventlensError):
                    raise result
                yield result
                next_index += 1
    except ray.exceptions.RayError as error:
        raise WorkerError(
            f"The job failed on the Ray cluster at {address}: {error}\n"
            "Check that every node has enough memory and the same Python packages as this "
            "machine, then run the command again."
        ) from error
    finally:
        if ray.is_initialized():  # otherwise `kill` would start a local cluster
            ray.kill(attempts)  # Ray Data keeps its handle, so the process would stay


def _plan_actors(resources: dict[str, float], uses_gpu: bool) -> tuple[int, dict[str, int]]:
    """Return how many actors fit in a cluster with `resources`, and what each one requests."""
    core_count, gpu_count = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    if uses_gpu and gpu_count:
        return max(min(gpu_count, core_count), 1), {"num_cpus": 1, "num_gpus": 1}
    return max(core_count, 1), {"num_cpus": 1}


def _pack_block(index: int, value: Any) -> pa.Table:
    import pyarrow as pa

    return pa.table({"index": [index], "pickled": [pickle.dumps(value)]})


def _unpack_block(block: pa.Table) -> tuple[int, Any]:
    (row,) = block.to_pylist()
    return row["index"], pickle.loads(row["pickled"])


def _connect(address: str) -> Any:
    """Connect to `address` and return the `ray` module. Workers get this copy of eventlens."""
    require_extra("ray", "Running on a cluster")
    import ray
    import ray.data

    if ray.is_initialized():
        return ray
    try:
        if address != "auto":  # Ray itself retries a wrong address for minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        code = {"py_modules": [str(PACKAGE_DIRECTORY)]}
        ray.init(address, runtime_env=code, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, OverflowError, ray.exceptions.RayError) as error:
        raise WorkerError(
            f'No Ray cluster can be reached at "{address}" ({error}).\n'
            "Pass the HOST:PORT that `ray start --head` printed, or auto on one of its nodes."
        ) from error
    logging.getLogger("ray.data").setLevel(logging.ERROR)  # a host's own session is left alone
    return ray


class _AttemptCounter:
    """An actor that outlives the workers. Ray Data retries without limit and names no chunk."""

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()

    def increment(self, index: int) -> int:
        self._counts[index] += 1
        return self._counts[index]


class _Worker:
    def __init__(self, payload: WorkerPayload, attempts: Any) -> None:
        keep_freed_memory()
        limit_kernel_caches()
        self._payload, self._attempts = payload, attempts
        self._stack = ExitStack()  # never closed: Ray ends the process, and its JVMs exit with it
        self._function: Callable[[Any], Any] | None = None

    def __call__(self, block: pa.Table) -> pa.Table:
        import ray

        index, (name, chunk) = _unpack_block(block)
        try:
            if ray.get(self._attempts.increment.remote(index)) > MAX_ATTEMPTS:
                raise WorkerError(
                    f"A Ray worker died on {name} in each of {MAX_ATTEMPTS} attempts. The usual "
                    "cause is lack of memory: add memory to the nodes, or split that input."
                )
            if self._function is None:
                self._function = self._stack.enter_context(self._payload.unpack(ray.get)())
            return _pack_block(index, self._function(chunk))
        except EventlensError as error:
            return _pack_block(index, error)  # the driver raises it without a remote traceback

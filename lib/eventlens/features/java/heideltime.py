"""HeidelTime as a job."""

from functools import partial

from eventlens.features.java.model import TaggedText, Timex
from eventlens.features.java.pool import Tool, digest_tool, get_default_worker_count, start_pool
from eventlens.runtime.jobs import Job

HEIDELTIME = Tool("HeidelTime", "eventlens.features.java.timex:TimeTagger")


def heideltime_job(workers: int | None = None) -> Job[TaggedText, list[Timex]]:
    """Return the job that finds time expressions with up to `workers` JVMs (`None`: auto)."""
    return Job(
        name="dates",
        start=partial(start_pool, HEIDELTIME, workers),
        result_type=list[Timex],
        version=digest_tool("python-heideltime-krypton"),
        chunk_size=128 * (workers or get_default_worker_count()),
    )

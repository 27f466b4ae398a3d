"""A job that reports where and how often it was started. Cluster workers import it by name."""

import os
import signal
import time
import uuid
from contextlib import contextmanager
from functools import partial

from eventlens.runtime import jobs
from eventlens.runtime.errors import InputError
from eventlens.runtime.jobs import Job


def make_toy_job(model_directory, version="1", delay_seconds=0.0):
    start = partial(start_worker, model_directory, delay_seconds)
    return Job("toy", start, dict, version, chunk_size=2)


@contextmanager
def start_worker(model_directory, delay_seconds):
    suffix = (model_directory / "suffix.txt").read_text()
    worker = {
        "run": uuid.uuid4().hex,
        "pid": os.getpid(),
        "model": str(model_directory),
        "code": jobs.__file__,
        "gpus": os.environ.get("CUDA_VISIBLE_DEVICES", ""),
    }

    def process_items(items):
        if "bad" in items:
            raise InputError('The document "bad" cannot be read.')
        if "fatal" in items:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(delay_seconds)
        return [{"text": item + suffix, **worker} for item in items]

    yield process_items

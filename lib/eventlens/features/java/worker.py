"""A worker process: reads pickled requests from stdin and writes responses to stdout."""

import os
import pickle
import sys
import threading
import time
import traceback
from pkgutil import resolve_name
from typing import Any

import psutil


def serve_requests(factory: str) -> None:
    """Answer requests forever, with the handler that the "module:name" `factory` returns."""
    responses = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # redirects the tools' output to the log
    # Block NLTK's optional imports, which are unused and take longer than starting the JVM.
    modules: dict[str, Any] = sys.modules
    modules.update(scipy=None, sklearn=None)
    sys.setrecursionlimit(10_000)  # tree traversal is recursive
    handle = resolve_name(factory)()
    while True:
        pickle.dump(handle(pickle.load(sys.stdin.buffer)), responses)
        responses.flush()


def exit_with_parent(parent_pid: int) -> None:
    """Exit when the process `parent_pid` ends, even if it was killed during a request."""
    try:
        process = psutil.Process(parent_pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    finally:
        os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=exit_with_parent, args=[int(sys.argv[2])], daemon=True).start()
    try:
        serve_requests(sys.argv[1])
    except BaseException:
        traceback.print_exc()
        os._exit(1)  # a normal exit would wait for the JVM's threads

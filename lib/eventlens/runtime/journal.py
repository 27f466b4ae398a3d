"""The progress of one run, kept on disk so that the run can resume after an interruption."""

import logging
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Self

from pydantic_core import to_json

from eventlens.documents import Document
from eventlens.runtime.cache import (
    MAX_CACHE_BYTES,
    digest_values,
    get_cache_directory,
    make_cache_error,
)
from eventlens.runtime.errors import EventlensError

MAX_AGE_SECONDS = 7 * 24 * 3600  # older journals are deleted by the next run
_logger = logging.getLogger(__name__)


class ProgressJournal:
    """An append-only file of results in the cache directory, each after its input's digest.

    Use it as a context manager around the code that writes the output. The file is deleted when
    the block succeeds. If the block fails, the next run over the same documents replays the file.
    """

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._path: Path | None = None
        self._stream: BinaryIO | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        with suppress(OSError):  # closing flushes, which fails again on a full filesystem
            self._stack.close()
        # A closed pipe, as with `| head`, means that the consumer needs no more output.
        if self._path and error_type in (None, BrokenPipeError):
            self._path.unlink(missing_ok=True)

    def resume(
        self,
        version: str,
        documents: Iterable[Document],
        annotate: Callable[[Iterable[Document]], Iterable[Document]],
    ) -> Iterator[Document]:
        """Yield a result for each document, from an interrupted run or else from `annotate`.

        Args:
            version: A digest of the models, options and code that the results depend on.
            documents: The inputs. Replay stops at the first one that differs from the earlier run.
            annotate: Maps documents to their results, in order.
        """
        keys: list[bytes] = []  # of the documents that are read and have no result yet

        def read_documents() -> Iterator[Document]:
            for document in documents:
                keys.append(digest_values(version, document).encode())
                yield document

        remaining = read_documents()
        if (document := next(remaining, None)) is None:
            return
        earlier_paths = self._open(keys[0].decode())
        for key, result in _read_longest_journal(earlier_paths):
            if document is None or key != keys[0]:
                break
            self._append(keys.pop(), result)
            yield Document.model_validate_json(result)
            document = next(remaining, None)
        for path in earlier_paths:
            path.unlink(missing_ok=True)
        if document is not None:
            for annotated in annotate(chain([document], remaining)):
                self._append(keys.pop(0), to_json(annotated))
                yield annotated

    def _open(self, name: str) -> list[Path]:
        """Start a journal for the run `name`, and return the paths of its earlier journals."""
        try:
            directory = get_cache_directory() / "progress"
        except EventlensError as error:
            _logger.warning("This run cannot be resumed if it is interrupted. %s", error)
            return []
        try:
            directory.mkdir(exist_ok=True, mode=0o700)
            for path in directory.iterdir():
                with suppress(FileNotFoundError):  # a concurrent run has finished
                    if time.time() - path.stat().st_mtime > MAX_AGE_SECONDS:
                        path.unlink()
            earlier_paths = list(directory.glob(f"{name}-*"))
            # Concurrent runs over the same input write separate files, so none needs a lock.
            self._path = directory / f"{name}-{secrets.token_hex(8)}"
            self._stream = self._stack.enter_context(self._path.open("xb"))
        except OSError as error:
            self._stop_recording(directory, error)
            return []
        return earlier_paths

    def _append(self, key: bytes, result: bytes) -> None:
        if self._path and self._stream and self._stream.tell() < MAX_CACHE_BYTES:
            try:
                self._stream.write(b"%s %s\n" % (key, result))
                self._stream.flush()
            except OSError as error:
                self._stop_recording(self._path.parent, error)

    def _stop_recording(self, directory: Path, error: OSError) -> None:
        self._stream = None
        cause = make_cache_error(directory, error.strerror)
        _logger.warning("This run cannot be resumed if it is interrupted. %s", cause)


def _read_longest_journal(paths: list[Path]) -> Iterator[tuple[bytes, bytes]]:
    """Yield the key and result of each complete line of the largest file in `paths`."""
    if not paths:
        return
    with suppress(FileNotFoundError), max(paths, key=_get_size).open("rb") as stream:
        for line in stream:
            if line.endswith(b"\n"):
                key, _, result = line[:-1].partition(b" ")
                yield key, result


def _get_size(path: Path) -> int:
    return path.stat().st_size

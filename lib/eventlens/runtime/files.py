"""Atomic outputs, and JSON and weight files that carry a format version."""

import errno
import glob
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from eventlens.runtime.errors import (
    EventlensError,
    InputError,
    ModelError,
    format_validation_error,
)

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, which replaces `path` on success."""
    with reserve_temporary_path(path) as temporary_path:
        yield temporary_path
        replace_path(temporary_path, path)


@contextmanager
def reserve_temporary_path(path: Path) -> Iterator[Path]:
    """Yield an unused path in a private directory beside `path`, or beside its symlink target.

    The directory is removed afterwards, as are those that killed processes left for `path`.

    Raises:
        EventlensError: `path` cannot be written, or its filesystem fills up within the block.
    """
    target = path.resolve()
    prefix = f".unfinished-{target.name[:40]}-"
    with ExitStack() as stack:
        try:
            if target.exists() and not (target.is_file() or target.is_dir()):
                raise InputError(f"{path} is a device or a pipe, so it cannot be replaced.")
            target.parent.mkdir(parents=True, exist_ok=True)
            _remove_abandoned_directories(target.parent, prefix)
            temporary = tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent)
            directory = Path(stack.enter_context(temporary))
        except OSError as error:
            raise _make_write_error(path, error) from error
        with suppress(OSError):  # without lock support, no other process removes it either
            stack.enter_context(_lock_directory(directory))
        with explain_full_filesystem(path):
            yield directory / path.name


@contextmanager
def explain_full_filesystem(output: Path | str) -> Iterator[None]:
    """Turn an out-of-space error in the block into an EventlensError that names `output`."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_SPACE:
            raise
        raise _make_write_error(output, error) from error


def replace_path(temporary_path: Path, path: Path, mode_source: Path | None = None) -> None:
    """Move a finished output into position, through any symlink at `path`.

    Args:
        temporary_path: The file or directory, at a path from `reserve_temporary_path`.
        path: The destination.
        mode_source: An existing file whose mode, owner and group the output takes. By default it
            takes those of the file that it replaces.
    """
    target, source = path.resolve(), mode_source or path
    if source.exists() and source.is_dir() == temporary_path.is_dir():
        status = source.stat()
        if sys.platform != "win32":
            with suppress(OSError):  # only a member may set the group, and only root the owner
                os.chown(temporary_path, -1, status.st_gid)
                os.chown(temporary_path, status.st_uid, -1)
        shutil.copymode(source, temporary_path)
    if target.is_dir():
        if not temporary_path.is_dir():
            raise InputError(f"{path} is a directory, so a file cannot replace it.")
        target.rename(temporary_path.with_name(f"{path.name}.old"))  # removed with its parent
    shutil.move(temporary_path, target)


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Hold a lock that the kernel releases if the process dies. Raises OSError if it is taken."""
    if sys.platform == "win32":
        raise OSError(errno.ENOTSUP, "Directories cannot be locked")
    import fcntl

    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _remove_abandoned_directories(parent: Path, prefix: str) -> None:
    for directory in parent.glob(f"{glob.escape(prefix)}*"):
        with suppress(OSError):
            if any(directory.iterdir()):  # an empty one may be about to be locked by its owner
                with _lock_directory(directory):
                    shutil.rmtree(directory)


def _make_write_error(path: Path | str, error: OSError) -> EventlensError:
    remedy = "Free some space" if error.errno in _NO_SPACE else "Check the path's permissions"
    cause = os.strerror(error.errno) if error.errno else error
    name = re.sub(r"\.unfinished-[^/\\]*.", "", str(path))  # the final path of a nested write
    return EventlensError(f"{name} cannot be written: {cause}. {remedy}, or choose another path.")


def write_json(path: Path, value: Any) -> None:
    """Write `value` to `path` atomically, as indented UTF-8 JSON."""
    with write_atomically(path) as temporary_path:
        text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
        temporary_path.write_text(text + "\n", encoding="utf-8", newline="\n")


def read_json(path: Path, error_type: type[EventlensError] = InputError) -> Any:
    """Return the JSON value in `path`, or raise `error_type` if the file is not valid JSON."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise error_type(f"{path} is truncated or is not JSON: {error}") from error


def check_format(
    path: Path, actual: int, newest: int, error_type: type[EventlensError] = InputError
) -> None:
    """Raise `error_type` if `actual`, the format version of `path`, is greater than `newest`."""
    if actual > newest:
        raise error_type(
            f"{path} has format {actual}, and this eventlens reads up to format {newest}. "
            "Upgrade eventlens to open it."
        )


def read_versioned[Config: BaseModel](
    path: Path, kind: type[Config], key: str = "format"
) -> Config:
    """Read a model's JSON configuration.

    Args:
        path: The JSON file.
        kind: The class to validate it as.
        key: The field that holds the format version. Its default is the newest supported one.

    Raises:
        ModelError: The file is invalid or of a newer format.
    """
    stored = read_json(path, ModelError)
    # Checked before the other fields, which a newer format may have changed.
    if isinstance(stored, dict) and isinstance(stored.get(key), int):
        check_format(path, stored[key], kind.model_fields[key].default, ModelError)
    try:
        return kind.model_validate(stored)
    except ValidationError as error:
        raise _make_corrupt_error(path, format_validation_error(error)) from error


def read_weights[Weights](path: Path, load_file: Callable[[Path], Weights]) -> Weights:
    """Return the weights in `path`, read by `load_file` of safetensors.numpy or .torch."""
    from safetensors import SafetensorError  # not in the light install

    try:
        return load_file(path)
    except SafetensorError as error:
        raise _make_corrupt_error(path, str(error)) from error


def _make_corrupt_error(path: Path, cause: str) -> ModelError:
    return ModelError(f"{path} is truncated or corrupt ({cause}). Fetch or create it again.")

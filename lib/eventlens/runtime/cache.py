"""The cache directory, and the digests from which cache keys are built.

A key covers everything that a result depends on, code included, so no stale result is reused.
"""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path
from pydantic_core import to_json

from eventlens.runtime.errors import EventlensError

CACHE_VARIABLE = "EVENTLENS_SCRATCH"
MAX_CACHE_BYTES = 2 * 2**30  # of the stages' results, and of one run's progress
PACKAGE_DIRECTORY = Path(__file__).parents[1]


def get_cache_directory() -> Path:
    """Return the cache directory, creating it if necessary.

    Raises:
        EventlensError: The directory cannot be created or is read-only.
    """
    directory = Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("eventlens") / "scratch")
    try:
        directory.mkdir(parents=True, exist_ok=True, mode=0o700)  # results quote the user's text
    except OSError as error:
        raise make_cache_error(directory, error.strerror) from error
    if not os.access(directory, os.W_OK):
        raise make_cache_error(directory, "it is read-only")
    return directory


def make_cache_error(directory: Path, cause: object) -> EventlensError:
    """Return the error for a cache `directory` that is unusable because of `cause`."""
    return EventlensError(
        f"The cache directory {directory} cannot be used: {cause}. Delete it, or set "
        f"{CACHE_VARIABLE} to a writable directory with free space."
    )


def digest_values(*values: Any) -> str:
    """Return the SHA-256 of `values`, which may be anything that pydantic serializes to JSON."""
    return hashlib.sha256(to_json(values)).hexdigest()


def digest_file(path: Path) -> str:
    """Return the SHA-256 of the contents of the file at `path`."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest_files(paths: Iterable[Path]) -> str:
    """Return a digest of the files at or under `paths`: their contents and relative names.

    Raises:
        EventlensError: A path does not exist. Hashing nothing would match stale cache entries.
    """
    entries = []
    for path in paths:
        if not path.exists():
            raise EventlensError(f"{path} does not exist, so its digest cannot be computed.")
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file() and "__pycache__" not in file.parts:
                entries.append((file.relative_to(path).as_posix(), digest_file(file)))
    return digest_values(entries)


def digest_code(*parts: str) -> str:
    """Return a digest of `parts`, files or directories of the package such as `"dialogue"`."""
    return digest_files(PACKAGE_DIRECTORY / part for part in parts)


def digest_package() -> str:
    """Return a digest of all modules of the package and of the pretrained bundle's manifest."""
    paths = [*PACKAGE_DIRECTORY.rglob("*.py"), *PACKAGE_DIRECTORY.glob("*/bundle.json")]
    return digest_values([digest_file(path) for path in sorted(paths)])

"""The files of the public corpora: downloaded at a pinned commit, and verified by digest."""

import hashlib
import os
import shutil
import tarfile
import tempfile
import tomllib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO

from platformdirs import user_cache_path
from pydantic import BaseModel

from eventlens.runtime.errors import EventlensError, InputError
from eventlens.runtime.files import write_atomically
from eventlens.runtime.process import make_progress_bar

FILE_HOST = "https://raw.githubusercontent.com"
ARCHIVE_HOST = "https://codeload.github.com"
BACKOFF_SECONDS = 2.0
_MAX_RETRIES = 6
_RETRIED_STATUSES = (429, 500, 502, 503, 504)
_TIMEOUT_SECONDS = 60
_CONNECTION_COUNT = 4
_CHUNK_BYTES = 2**20


class Source(BaseModel):
    """Files of a GitHub repository. catalogue.toml describes the fields."""

    repository: str
    commit: str
    digest: str
    files: dict[str, str] = {}
    globs: list[str] = []
    archive: bool = False
    directory: str | None = None

    @property
    def listed_paths(self) -> list[str]:
        """The paths that `files` expands to."""
        return [path.format(word) for path, words in self.files.items() for word in words.split()]

    def list_files(self, directory: Path) -> list[Path]:
        """Return this source's files under `directory`: the listed ones, then the glob matches."""
        matches = [path for pattern in self.globs for path in directory.glob(pattern)]
        return [
            *(directory / path for path in self.listed_paths),
            *sorted(matches, key=Path.as_posix),
        ]


@cache
def load_sources() -> dict[str, Source]:
    """Return the sources in catalogue.toml, by name."""
    tables = tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text(encoding="utf-8"))
    return {name: Source.model_validate(table) for name, table in tables.items()}


def get_local_directory(name: str) -> Path | None:
    """Return the directory of the source `name` under EVENTLENS_CORPORA, if that is set."""
    root = os.environ.get("EVENTLENS_CORPORA")
    return Path(root) / (load_sources()[name].directory or name) if root else None


def fetch_source(name: str) -> Path:
    """Return the directory with the verified files of the source `name`.

    It lies under EVENTLENS_CORPORA if that is set, and otherwise in the user's cache directory,
    where missing files are downloaded.

    Raises:
        EventlensError: A file is missing, has another digest, or could not be downloaded.
    """
    source = load_sources()[name]
    origin = f"{source.repository} at commit {source.commit}"
    if directory := get_local_directory(name):
        paths = source.list_files(directory)
        missing = [path.relative_to(directory) for path in paths if not path.is_file()]
        if missing or compute_digest(paths) != source.digest:
            cause = f"lacks {missing[0]}" if missing else "has missing, truncated or changed files"
            raise InputError(
                f"{directory} {cause}. Copy the files of {origin} there, or unset "
                "EVENTLENS_CORPORA to have them downloaded."
            )
        return directory
    directory = user_cache_path("eventlens") / "corpora" / name / source.commit
    try:
        _download_source(name, source, directory)
    except (OSError, tarfile.TarError, EOFError) as error:
        raise EventlensError(
            f"The download of {name} ({origin}) failed: {error}\n"
            "Run again to resume it. Without a connection, set EVENTLENS_CORPORA to a directory "
            f"that has the repository's files under {source.directory or name}/."
        ) from error
    paths = source.list_files(directory)
    if not all(map(Path.is_file, paths)) or compute_digest(paths) != source.digest:
        shutil.rmtree(directory)
        raise EventlensError(
            f"The download of {name} is truncated or corrupt: its digest is not that of {origin}. "
            "It has been removed; run again to download it."
        )
    return directory


def fetch_files(name: str) -> list[Path]:
    """Return the paths of the verified files of the source `name`, as `fetch_source` finds them."""
    return load_sources()[name].list_files(fetch_source(name))


def compute_digest(paths: Sequence[Path]) -> str:
    """Return the SHA-256 of the concatenated hexadecimal SHA-256 digests of `paths`."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").hexdigest().encode())
    return digest.hexdigest()


def _download_source(name: str, source: Source, directory: Path) -> None:
    """Download the files that `directory` lacks. Each file is written atomically."""
    missing = [path for path in source.listed_paths if not (directory / path).is_file()]
    if source.archive:
        if missing or not directory.is_dir():
            _download_archive(name, source, directory)
        return

    def download_file(path: str) -> None:
        with (
            write_atomically(directory / path) as temporary_path,
            temporary_path.open("wb") as file,
        ):
            _download_url(f"{FILE_HOST}/{source.repository}/{source.commit}/{path}", file)

    with (
        ThreadPoolExecutor(_CONNECTION_COUNT) as pool,
        make_progress_bar(f"Downloading {name}", len(missing), "files") as progress_bar,
    ):
        for _ in pool.map(download_file, missing):
            progress_bar.update()


def _download_archive(name: str, source: Source, directory: Path) -> None:
    """Download the repository with one request, and extract the source's files to `directory`."""
    listed_paths = set(source.listed_paths)
    with (
        write_atomically(directory) as temporary_directory,
        tempfile.TemporaryFile(dir=directory.parent) as file,
        make_progress_bar(f"Downloading {name}", None, "files") as progress_bar,
    ):
        _download_url(f"{ARCHIVE_HOST}/{source.repository}/tar.gz/{source.commit}", file)
        file.seek(0)
        temporary_directory.mkdir()
        with tarfile.open(fileobj=file, mode="r|gz") as archive:
            for member in archive:
                path = member.name.partition("/")[2]  # without the top directory, NAME-COMMIT
                if path in listed_paths or any(map(PurePosixPath(path).full_match, source.globs)):
                    archive.extract(member.replace(name=path), temporary_directory, filter="data")
                    progress_bar.update()


def _download_url(url: str, file: IO[bytes]) -> None:
    """Write the response to `file`, retrying after Retry-After or with exponential backoff."""
    import requests
    from requests.adapters import HTTPAdapter
    from urllib3 import Retry

    retry = Retry(
        _MAX_RETRIES, connect=1, status_forcelist=_RETRIED_STATUSES, backoff_factor=BACKOFF_SECONDS
    )
    with requests.Session() as session:
        session.mount(url, HTTPAdapter(max_retries=retry))
        with session.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            file.writelines(response.iter_content(_CHUNK_BYTES))

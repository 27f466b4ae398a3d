"""The files that an input names: directories, compressed files and archives."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

from eventlens.articles.settings import STANDARD_INPUT, InputFormat
from eventlens.runtime.errors import InputError

type SkipHandler = Callable[[str, str], None]  # receives a file's name and the reason

FORMATS: dict[str, InputFormat] = {
    **dict.fromkeys((".txt", ".md"), "txt"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "xlsx"),
    **dict.fromkeys((".html", ".htm"), "html"),
}
MAX_MEMBER_BYTES = 16 * 2**30  # of a file in an archive, which is extracted to a temporary file
READ_ERRORS = (
    *(OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError),
    *(zipfile.BadZipFile, tarfile.TarError),
)
_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz")
# These probably hold articles, so in a directory they are errors instead of being skipped.
_DOCUMENT_SUFFIXES = (".doc", ".docx", ".odt", ".pdf", ".rtf")
_HIDDEN_NAME = re.compile(r"\.|~\$|(?:__MACOSX|_temporary|_delta_log|_SUCCESS)$")
_REPORT_MARKER = re.compile(rb'"generator" content="eventlens"| eventlens</title>')


@dataclass(frozen=True)
class Source:
    """A file to read.

    Attributes:
        path: Where its bytes are, or `None` for standard input.
        label: Its path relative to the input, which gives its format and its articles' default ids.
        name: Its path or URL as the user knows it, for messages and partition values.
    """

    path: Path | None
    label: str
    name: str

    @property
    def suffix(self) -> str:
        """The lowercase suffix, ignoring that of a compression format."""
        return _get_suffix(self.label)

    @property
    def is_archive(self) -> bool:
        """Whether it holds other files."""
        return self.suffix in _ARCHIVE_SUFFIXES

    @property
    def is_pipe(self) -> bool:
        """Whether it can be read only once."""
        return self.path is None or not self.path.is_file()

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """Return its decompressed bytes as a stream."""
        if self.path is None:
            return nullcontext(sys.stdin.buffer)
        open_file = _DECOMPRESSORS.get(PurePosixPath(self.label).suffix.lower(), open)
        stream: IO[bytes] = open_file(self.path, "rb")
        return stream

    def get_partition_values(self) -> dict[str, str]:
        """Return the values of its Hive partition directories, such as date=2021-03-04/."""
        directories = self.name.replace(os.sep, "/").split("/")[:-1]
        matches = (re.fullmatch(r"(\w+)=(.+)", directory) for directory in directories)
        return {m[1]: unquote(m[2]) for m in matches if m and m[2] != "__HIVE_DEFAULT_PARTITION__"}


def get_skip_reason(relative_name: str) -> str | None:
    """Return why a file of a directory, bucket or archive is not read, or `None` if it is read.

    Args:
        relative_name: The file's path within the input, with / as the separator.
    """
    path = PurePosixPath(relative_name)
    if any(_HIDDEN_NAME.match(part) for part in path.parts if part != ".."):
        return "hidden or metadata"
    if path.stem.upper() in ("README", "LICENSE"):
        return "README or LICENSE"
    if _get_suffix(relative_name) not in (*FORMATS, *_ARCHIVE_SUFFIXES, *_DOCUMENT_SUFFIXES):
        return "unsupported format"
    return None


def find_sources(
    inputs: Iterable[str | os.PathLike[str]], on_skip: SkipHandler = lambda name, reason: None
) -> list[Source]:
    """List the files to read.

    Args:
        inputs: Files, directories, or "-" for standard input.
        on_skip: Receives the name of each file in a directory that is not read, and the reason.

    Returns:
        The files in the order of `inputs`, and by name within a directory. Labels are distinct.

    Raises:
        InputError: An input does not exist, or is a directory without a readable file.
    """
    sources: dict[str, Source] = {}
    for path in map(Path, inputs):
        if str(path) == STANDARD_INPUT:
            path_sources = [Source(None, "stdin", "standard input")]
        elif path.is_dir():
            if not (path_sources := list(_walk_directory(path, path, {path.resolve()}, on_skip))):
                raise InputError(
                    f"{_format_path(path)} holds no articles. "
                    f"Supported suffixes: {' '.join(FORMATS)}"
                )
        elif path.exists():
            path_sources = [Source(path, _format_path(path.name), _format_path(path))]
        else:
            raise InputError(f"There is no file or directory {_format_path(path)}.")
        for source in path_sources:
            if sources.setdefault(source.name, source) is not source:
                on_skip(source.name, "given twice")
    label_counts = Counter(source.label for source in sources.values())
    return [
        replace(source, label=source.name) if label_counts[source.label] > 1 else source
        for source in sources.values()
    ]


def extract_members(archive: Source, on_skip: SkipHandler) -> Iterator[Source]:
    """Yield each readable file of `archive`, as a temporary copy that lasts until the next one.

    `on_skip` receives the name of each other file, and the reason.
    """
    with tempfile.TemporaryDirectory(prefix="eventlens-") as directory:
        copy = Path(directory, "member")
        for member_name, size, open_member in _list_members(archive):
            member_name = _format_path(PurePosixPath(member_name))
            name = f"{archive.name}/{member_name}"
            if reason := get_skip_reason(member_name) if open_member else "not a regular file":
                on_skip(name, reason)
            elif size > MAX_MEMBER_BYTES:
                raise InputError(f"{name} exceeds {MAX_MEMBER_BYTES >> 30} GiB. Extract it first.")
            elif open_member:
                try:
                    with open_member() as stream, copy.open("wb") as target:
                        shutil.copyfileobj(stream, target)
                except RuntimeError as error:  # encryption, or an unknown compression method
                    raise InputError(
                        f"{name} cannot be read ({error}). Extract it first."
                    ) from error
                yield Source(copy, f"{archive.label}/{member_name}", name)


def _list_members(archive: Source) -> Iterator[tuple[str, int, Callable[[], Any] | None]]:
    """Yield each member's name, size and opening function, which a link or device lacks."""
    with archive.open() as stream:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(stream) as zip_file:
                for entry in sorted(zip_file.infolist(), key=lambda entry: entry.filename):
                    if not entry.is_dir():
                        yield entry.filename, entry.file_size, partial(zip_file.open, entry)
        else:
            with tarfile.open(fileobj=stream) as tar_file:
                for member in tar_file:
                    if not member.isdir():
                        open_member = partial(tar_file.extractfile, member)
                        yield member.name, member.size, open_member if member.isfile() else None


def _walk_directory(
    directory: Path, root: Path, visited: set[Path], on_skip: SkipHandler
) -> Iterator[Source]:
    """Yield the readable files under `directory`, following links to each directory once."""
    try:
        paths = sorted(directory.iterdir())
    except OSError as error:
        raise InputError(f"{_format_path(directory)} cannot be read: {error.strerror}.") from error
    page_assets = {f"{path.stem}_files" for path in paths if FORMATS.get(path.suffix) == "html"}
    for path in paths:
        name, label = _format_path(path), _format_path(path.relative_to(root).as_posix())
        if not path.is_dir():
            if (
                reason := get_skip_reason(label)
                if path.is_file()
                else "broken link or special file"
            ):
                on_skip(name, reason)
            elif _is_report(path):
                on_skip(name, "eventlens report")
            else:
                yield Source(path, label, name)
        elif _HIDDEN_NAME.match(path.name):
            on_skip(name, "hidden or metadata")
        elif not os.access(path, os.R_OK | os.X_OK):
            on_skip(name, "permission denied")
        elif path.name in page_assets:
            on_skip(name, "assets of a saved page")
        elif (real_path := path.resolve()) in visited:
            on_skip(name, "given twice")
        else:
            visited.add(real_path)
            yield from _walk_directory(path, root, visited, on_skip)


def _is_report(path: Path) -> bool:
    if path.suffix.lower() != ".html" or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as stream:
        return bool(_REPORT_MARKER.search(stream.read(4096)))


def _get_suffix(name: str) -> str:
    stem, suffix = os.path.splitext(name.lower())  # noqa: PTH122
    return PurePosixPath(stem).suffix if suffix in _DECOMPRESSORS else suffix


def _format_path(path: str | os.PathLike[str]) -> str:
    """Return `path` as encodable text, with bytes that are not UTF-8 escaped as \\xe9."""
    return os.fsencode(path).decode(errors="backslashreplace")

"""Sending a value to other machines together with the files that it refers to.

Ray ships the code. It cannot ship the models: a runtime environment is limited to 512 MiB, which
a bundle with a base-size tagger and a generator exceeds.
"""

import io
import pickle
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from eventlens.runtime.cache import digest_files, digest_values, get_cache_directory
from eventlens.runtime.files import reserve_temporary_path

PART_BYTES = 32 * 2**20
MAX_CACHED_PAYLOADS = 4  # a machine keeps the files of the most recently used ones


@dataclass(frozen=True)
class WorkerPayload:
    """A pickled value, and the contents of each existing `Path` in it."""

    pickled: bytes
    digest: str
    files: dict[str, list[Any]]  # references to the parts of each file

    @classmethod
    def pack(cls, value: Any, put: Callable[[bytes], Any]) -> Self:
        """Pack `value`. `put` stores bytes where workers can read them, and returns a reference."""
        stream = io.BytesIO()
        pickler = _PathPickler(stream)
        pickler.dump(value)
        files = {
            (name / file.relative_to(path)).as_posix(): [put(part) for part in _read_parts(file)]
            for path, name in pickler.names.items()
            for file in (path.rglob("*") if path.is_dir() else [path])
            if file.is_file()
        }
        return cls(stream.getvalue(), digest_values([*files], digest_files(pickler.names)), files)

    def unpack(self, get: Callable[[Any], bytes]) -> Any:
        """Return the value, with paths to local copies. `get` resolves the references of `put`."""
        if not self.files:
            return _PathUnpickler(self.pickled, Path()).load()
        directory = get_cache_directory() / "payloads" / self.digest
        if not directory.is_dir():
            self._write_files(directory, get)
        directory.touch()
        by_age = sorted(directory.parent.glob("[!.]*"), key=lambda path: -path.stat().st_mtime)
        for expired in by_age[MAX_CACHED_PAYLOADS:]:
            shutil.rmtree(expired, ignore_errors=True)
        return _PathUnpickler(self.pickled, directory).load()

    def _write_files(self, directory: Path, get: Callable[[Any], bytes]) -> None:
        with reserve_temporary_path(directory) as temporary_path:
            for name, parts in self.files.items():
                (temporary_path / name).parent.mkdir(parents=True, exist_ok=True)
                with (temporary_path / name).open("wb") as file:
                    file.writelines(map(get, parts))
            with suppress(OSError):  # another worker finished first, and may be reading its copy
                temporary_path.rename(directory)


class _PathPickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.names: dict[Path, Path] = {}  # each path's relative name within the payload

    def persistent_id(self, value: Any) -> str | None:
        if not (isinstance(value, Path) and value.exists()):
            return None
        name = Path(str(len(self.names)), value.resolve().name)
        return self.names.setdefault(value, name).as_posix()


class _PathUnpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, directory: Path) -> None:
        super().__init__(io.BytesIO(pickled))
        self._directory = directory

    def persistent_load(self, name: str) -> Path:
        return self._directory / name


def _read_parts(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while part := file.read(PART_BYTES):
            yield part

"""Annotating an archive on a filesystem or on S3: each input file becomes one Parquet file.

The worker that annotates a shard also reads and writes it, so no article passes through the driver.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from shutil import copyfile
from typing import Any, Self

from fsspec import url_to_fs

from eventlens.annotator import Annotator
from eventlens.articles.reading import ReadingSummary, read_sources
from eventlens.articles.settings import STANDARD_INPUT, ReadingOptions
from eventlens.articles.sources import SkipHandler, Source, find_sources, get_skip_reason
from eventlens.articles.writing import write_parquet
from eventlens.cli.run import CommandRun, RunCounters, print_note, print_status
from eventlens.runtime.cache import digest_values
from eventlens.runtime.cluster import map_chunks, wrap_as_worker_factory
from eventlens.runtime.errors import EventlensError, InputError, require_extra
from eventlens.runtime.files import write_atomically
from eventlens.runtime.journal import ProgressJournal
from eventlens.runtime.process import make_progress_bar
from eventlens.text.words import format_count

SUCCESS = "_SUCCESS"
# Readers of Parquet datasets, ours included, ignore directories whose names start with a dot.
CHECKSUMS = ".finished"  # for each complete shard, a digest of everything that it depends on
PARTIAL = ".partial"  # the valid records of shards that have invalid ones


@dataclass(frozen=True)
class Location:
    """A file or directory on an fsspec filesystem. Its path is literal, never a glob pattern."""

    filesystem: Any
    path: str

    @classmethod
    def parse(cls, url: str) -> Self:
        """Return the location of `url`, which may also be a local path."""
        if "://" not in url:
            return cls(url_to_fs("file://")[0], Path(url).absolute().as_posix())
        if url.startswith(("s3://", "s3a://")):
            require_extra("s3", url)
        with _translate_storage_errors(url):
            filesystem, path = url_to_fs(url, use_listings_cache=False)  # other workers write too
        return cls(filesystem, path.rstrip("/"))

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.filesystem, f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.path if self.is_local else self.filesystem.unstrip_protocol(self.path)

    @property
    def is_local(self) -> bool:
        """Whether it is on this machine's filesystem."""
        return "file" in self.filesystem.protocol

    def call(self, method: str, *arguments: Any) -> Any:
        """Return the result of the filesystem's `method` for this path and `arguments`."""
        with _translate_storage_errors(str(self)):
            return getattr(self.filesystem, method)(self.path, *arguments)

    def remove(self) -> None:
        """Delete the file, if it exists."""
        if self.call("exists"):
            self.call("rm_file")

    def write(self, content: Path | bytes) -> None:
        """Replace the file atomically with `content`, or with a copy of the file at `content`."""
        if self.is_local:
            with write_atomically(Path(self.path)) as temporary_path:
                if isinstance(content, bytes):
                    temporary_path.write_bytes(content)
                else:
                    copyfile(content, temporary_path)
        elif isinstance(content, bytes):
            self.call("pipe_file", content)
        else:  # An upload is atomic. No `makedirs`: on S3 it would create a mistyped bucket.
            with _translate_storage_errors(str(self)):
                self.filesystem.put_file(str(content), self.path)

    def overlaps(self, other: Location) -> bool:
        """Return whether this location contains `other` or is inside it, following symlinks."""
        first, second = (
            Path(item.path).resolve() if item.is_local else PurePosixPath(item.path)
            for item in (self, other)
        )
        return first.is_relative_to(second) or second.is_relative_to(first)


@dataclass(frozen=True)
class Shard:
    """One input file."""

    label: str  # its path relative to the input directory
    name: str  # its path or URL, for messages and partition values
    source: Location

    @property
    def stem(self) -> str:
        """Its output's path relative to the output directory, without ".parquet"."""
        return self.label.removesuffix(".parquet")


@dataclass
class ShardSummary:
    """What a worker reports about one shard."""

    is_reused: bool = False
    counters: RunCounters = field(default_factory=RunCounters)
    reading: ReadingSummary = field(default_factory=ReadingSummary)
    errors: list[EventlensError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def annotate_shards(run: CommandRun, annotator: Annotator, out: str, ray: str | None) -> None:
    """Annotate each input file that has no current output, and write _SUCCESS if all are complete.

    Args:
        run: Supplies the inputs and options, and receives the counts and errors.
        annotator: The models to run.
        out: The output directory, as a path or URL.
        ray: The address of a Ray cluster, or `None`.
    """
    output = Location.parse(out)
    shards = _plan_shards(run.inputs, output, run.summary.skip)
    (output / CHECKSUMS / "probe").write(b"")  # fails before any work if `out` is not writable
    (output / CHECKSUMS / "probe").remove()
    (output / SUCCESS).remove()
    start = wrap_as_worker_factory(
        partial(_annotate_shard, annotator, run.options, output, not ray)
    )
    summaries = map_chunks(start, shards, ray, annotator.uses_gpu, lambda shard: shard.name)
    reused_count = 0
    with make_progress_bar("annotate", len(shards), "shards") as bar:
        for summary in summaries:
            reused_count += summary.is_reused
            run.counters.merge(summary.counters)
            run.summary.merge(summary.reading)
            for note in summary.notes:
                print_note(note)
            for error in summary.errors:
                run.report_error(error)
            bar.update()
    if run.is_complete() and not (reused_count or run.counters.article_count):
        raise InputError(f"The input is empty: no shard has an article. {out} has no {SUCCESS}.")
    print_status(
        f"Wrote {run.counters}. {format_count(len(shards), 'shard')} in {out}, "
        f"{reused_count:,} from an earlier run."
    )
    if run.is_complete():
        (output / SUCCESS).write(json.dumps([shard.label for shard in shards], indent=2).encode())
    else:
        print_note(f"Incomplete shards are in {output / PARTIAL}, and {SUCCESS} was not written.")


def _plan_shards(inputs: list[str], output: Location, on_skip: SkipHandler) -> list[Shard]:
    shards: dict[str, Shard] = {}
    for url in inputs:
        if url == STANDARD_INPUT:
            raise InputError("Standard input cannot be a shard. Give --out a file.")
        root = Location.parse(url)
        if root.overlaps(output):
            raise InputError(f"The output directory overlaps the input {url}. Choose another.")
        for shard in _list_shards(url, root, on_skip):
            if (other := shards.setdefault(shard.stem, shard)) is not shard:
                raise InputError(
                    f"{other.name} and {shard.name} would both be written to "
                    f"{output / shard.stem}.parquet. Pass a directory that contains both, or "
                    "annotate them into different directories."
                )
    return list(shards.values())


def _list_shards(url: str, root: Location, on_skip: SkipHandler) -> list[Shard]:
    if root.is_local:
        return [
            Shard(item.label, item.name, Location.parse(str(item.path)))
            for item in find_sources([url.removeprefix("file://")], on_skip)
        ]
    shards = []
    for path in sorted(root.call("find")):
        label = PurePosixPath(path).name if path == root.path else path[len(root.path) :]
        label, source = label.lstrip("/"), Location(root.filesystem, path)
        if path.endswith("/"):  # the marker of a directory
            continue
        is_outside = ".." in label.split("/")  # its output would be outside the output directory
        if reason := "invalid key" if is_outside else get_skip_reason(label):
            on_skip(str(source), reason)
        else:
            shards.append(Shard(label, str(source), source))
    if not shards:
        raise InputError(f"There are no article files at {root}.")
    return shards


def _annotate_shard(
    annotator: Annotator, options: ReadingOptions, output: Location, resumable: bool, shard: Shard
) -> ShardSummary:
    target = output / f"{shard.stem}.parquet"
    partial_target = output / PARTIAL / f"{shard.stem}.parquet"
    checksum_file = output / CHECKSUMS / f"{shard.stem}.sha256"
    checksum = digest_values(annotator.version, options, shard.source.call("ukey")).encode()
    is_finished = target.call("exists") and checksum_file.call("exists")
    if is_finished and checksum_file.call("cat_file") == checksum:
        return ShardSummary(is_reused=True)
    summary = ShardSummary()
    with ExitStack() as stack:
        journal = stack.enter_context(ProgressJournal()) if resumable else None
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="eventlens-")))
        input_path = Path(shard.source.path) if shard.source.is_local else directory / "input"
        if not shard.source.is_local:
            shard.source.call("get_file", str(input_path))
        source = Source(input_path, shard.label, shard.name)
        articles = read_sources([source], options, summary.errors.append, summary.reading)
        documents = annotator.annotate_documents(
            articles, None, summary.errors.append, journal, summary.notes.append
        )
        with write_atomically(result_path := directory / "output.parquet") as temporary_path:
            write_parquet(temporary_path, summary.counters.count(documents))
        if summary.errors:
            partial_target.write(result_path)
        elif summary.counters.article_count:
            checksum_file.remove()
            target.write(result_path)
            checksum_file.write(checksum)
            partial_target.remove()
        elif target.call("exists"):
            message = f"{shard.name} is empty, so {target} was left unchanged."
            summary.errors.append(InputError(message))
    return summary


@contextmanager
def _translate_storage_errors(url: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the errors of storage clients share no narrower base class
        raise InputError(
            f"{url} cannot be read or written: {error}\n"
            "Check the path and, for S3, the bucket, the AWS credentials and the endpoint."
        ) from error

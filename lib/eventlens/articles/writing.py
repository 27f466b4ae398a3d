"""Writing annotated articles as they arrive, in the format of the output's suffix."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import batched
from pathlib import Path
from typing import BinaryIO

from eventlens.articles.tables import (
    EVENT_COLUMNS,
    TableName,
    build_article_row,
    get_table,
    iter_event_rows,
    write_table,
)
from eventlens.documents import Document
from eventlens.runtime.errors import InputError
from eventlens.runtime.files import replace_path, reserve_temporary_path

type Writer = Callable[[Path, Iterable[Document]], None]

_ROW_GROUP_SIZE = 256  # documents


def write_lines(stream: BinaryIO, documents: Iterable[Document]) -> None:
    """Write `documents` to `stream` as JSON Lines, flushing each for the reader of a pipe."""
    for document in documents:
        stream.write(document.model_dump_json(exclude_none=True).encode() + b"\n")
        stream.flush()


def write_jsonl(path: Path, documents: Iterable[Document]) -> None:
    """Write `documents` to `path` as JSON Lines."""
    with path.open("wb") as stream:
        write_lines(stream, documents)


def write_parquet(path: Path, documents: Iterable[Document]) -> None:
    """Write `documents` to `path` as Parquet, a document a row."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from eventlens.storage import DOCUMENTS, add_format_version, to_row

    schema = add_format_version(DOCUMENTS)
    with (
        path.open("wb") as stream,
        pq.ParquetWriter(stream, schema, compression="zstd", write_page_checksum=True) as writer,
    ):
        for rows in batched(map(to_row, documents), _ROW_GROUP_SIZE, strict=False):
            writer.write_table(pa.Table.from_pylist(list(rows), schema))


def write_csv(path: Path, documents: Iterable[Document]) -> None:
    """Write `documents` to `path` as the events table, plus a row for each without events."""
    rows = (
        row
        for document in documents
        for row in (iter_event_rows(document) if document.events else [build_article_row(document)])
    )
    write_table(path, rows, EVENT_COLUMNS)


def write_html(path: Path, documents: Iterable[Document]) -> None:
    """Write `documents` to `path` as one offline page."""
    from eventlens.report.articles import write_articles

    write_articles(path, documents)


WRITERS: dict[str, Writer] = {
    ".jsonl": write_jsonl,
    ".parquet": write_parquet,
    ".csv": write_csv,
    ".html": write_html,
}


def get_writer(path: Path, table: TableName | None = None) -> Writer:
    """Return the writer for `path` and the optional flat `table`, or raise InputError."""
    suffix = path.suffix.lower()
    if table is not None:
        get_table(table)
        if path.is_dir() or suffix not in (".csv", ".parquet"):
            raise InputError(f"--table {table} needs a .csv or .parquet output, not {path}.")
        return partial(_write_named_table, table)
    if path.is_dir() or suffix not in WRITERS:
        raise InputError(
            f"{path} cannot be the output. Give a file whose name ends in {', '.join(WRITERS)}; "
            "or a directory, ending in /, for Parquet shards."
        )
    return WRITERS[suffix]


def get_partial_path(path: Path) -> Path:
    """Return where an incomplete result is written if the output `path` exists."""
    return path.with_suffix(f".partial{path.suffix}")


def write_output(
    path: Path,
    documents: Iterable[Document],
    is_complete: Callable[[], bool] = lambda: True,
    table: TableName | None = None,
) -> Path:
    """Write an output file atomically.

    Args:
        path: The output, whose suffix selects the format.
        documents: The annotated articles, which are consumed once.
        is_complete: Is called after the last document. If it returns false, an existing file is
            kept, and the result goes to `get_partial_path(path)`.
        table: The flat table to write instead of the documents.

    Returns:
        The path that was written.
    """
    write = get_writer(path, table)
    with reserve_temporary_path(path) as temporary_path:
        write(temporary_path, documents)
        target = path if is_complete() or not path.exists() else get_partial_path(path)
        replace_path(temporary_path, target, mode_source=path)
    return target


def _write_named_table(table: TableName, path: Path, documents: Iterable[Document]) -> None:
    columns, iter_rows = get_table(table)
    write_table(path, (row for document in documents for row in iter_rows(document)), columns)

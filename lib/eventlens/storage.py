"""Parquet tables that carry a format version, and the data model stored in them."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from eventlens.documents import SPLITS, Conversation, Dialogue, Document, Split, Splits
from eventlens.runtime.errors import InputError
from eventlens.runtime.files import check_format, write_atomically

TABLE_FORMAT = 2
_FORMAT_KEY = b"eventlens.format"


def add_format_version(schema: pa.Schema) -> pa.Schema:
    """Return `schema` with the current table format in its metadata."""
    return schema.with_metadata({**(schema.metadata or {}), _FORMAT_KEY: str(TABLE_FORMAT)})


def check_schema(path: Path, schema: pa.Schema) -> None:
    """Raise if `schema`, read from `path`, has a newer format. An unversioned table passes."""
    check_format(path, int((schema.metadata or {}).get(_FORMAT_KEY, TABLE_FORMAT)), TABLE_FORMAT)


def make_invalid_table_error(path: Path, cause: Exception) -> InputError:
    """Return the error for a file at `path` that Parquet rejected with `cause`."""
    return InputError(
        f"{path} is truncated or is not a Parquet table ({cause}). Fetch or create it again."
    )


def write_rows(path: Path, rows: Iterable[Mapping[str, Any]], schema: pa.Schema) -> None:
    """Write `rows` to `path` atomically, as a Parquet table with `schema` and page checksums."""
    table = pa.Table.from_pylist(list(rows), schema=add_format_version(schema))
    with write_atomically(path) as temporary_path:
        pq.write_table(table, temporary_path, compression="zstd", write_page_checksum=True)


def read_table(path: Path) -> pa.Table:
    """Return the Parquet table at `path`, after verifying its checksums and format."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read()
    except FileNotFoundError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise make_invalid_table_error(path, error) from error
    check_schema(path, table.schema)
    return table


def read_rows(path: Path) -> list[dict[str, Any]]:
    """Return the rows of the Parquet table at `path`, as dicts."""
    rows: list[dict[str, Any]] = read_table(path).to_pylist()
    return rows


_TEXT, _INT = pa.string(), pa.int32()
_SPAN = {"start": _INT, "end": _INT}
_TEXT_SPAN = {**_SPAN, "text": _TEXT}
_EVENT = {
    **_TEXT_SPAN,
    "type": _TEXT,
    "score": pa.float64(),
    "ground": _TEXT,
    "date": _TEXT,
    "frame": _TEXT,
    "factuality": _TEXT,
    "time": _INT,
    "arguments": pa.list_(pa.struct({**_TEXT_SPAN, "role": _TEXT})),
}
_LINK = {"kind": _TEXT, "source": _INT, "target": _INT, "label": _TEXT, "score": pa.float64()}

DOCUMENTS = pa.schema(
    {
        "id": _TEXT,
        "headline": _TEXT,
        "date": pa.date32(),
        "text": _TEXT,
        "sentences": pa.list_(pa.struct(_SPAN)),
        "times": pa.list_(pa.struct({**_TEXT_SPAN, "value": _TEXT})),
        "events": pa.list_(pa.struct(_EVENT)),
        "links": pa.list_(pa.struct(_LINK)),
        "meta": _TEXT,  # JSON
    }
)
CONVERSATIONS = pa.schema({"turns": pa.list_(pa.struct({"role": _TEXT, "text": _TEXT}))})
DIALOGUES = pa.schema({"sentence": _TEXT, "prompt": _TEXT, "replies": pa.list_(_TEXT)})


def to_row(document: Document) -> dict[str, Any]:
    """Return `document` as a row of the `DOCUMENTS` schema."""
    meta = None if document.meta is None else json.dumps(document.meta, ensure_ascii=False)
    return {**document.model_dump(), "meta": meta}


def from_row(row: Mapping[str, Any]) -> Document:
    """Return the document in `row`, a row of the `DOCUMENTS` schema of any format."""
    return Document.model_validate({**row, "meta": row["meta"] and json.loads(row["meta"])})


def write_documents(path: Path, documents: Iterable[Document]) -> None:
    """Write `documents` to the Parquet file `path`."""
    write_rows(path, map(to_row, documents), DOCUMENTS)


def read_documents(path: Path) -> list[Document]:
    """Return the documents in the Parquet file `path`."""
    return [from_row(row) for row in read_rows(path)]


def write_splits(path: Path, splits: Mapping[Split, list[Document]]) -> None:
    """Write the documents of `splits` to the Parquet file `path`, with a `split` column."""
    rows = ({**to_row(doc), "split": split} for split, docs in splits.items() for doc in docs)
    write_rows(path, rows, DOCUMENTS.append(pa.field("split", _TEXT)))


def read_splits(path: Path) -> Splits:
    """Return the documents in the Parquet file `path`, grouped by its `split` column."""
    splits: Splits = {split: [] for split in SPLITS}
    for row in read_rows(path):
        splits[row.pop("split")].append(from_row(row))
    return splits


def write_conversations(path: Path, conversations: Iterable[Conversation]) -> None:
    """Write `conversations` to the Parquet file `path`."""
    write_rows(path, (conversation.model_dump() for conversation in conversations), CONVERSATIONS)


def read_conversations(path: Path) -> list[Conversation]:
    """Return the conversations in the Parquet file `path`."""
    return [Conversation.model_validate(row) for row in read_rows(path)]


def write_dialogues(path: Path, dialogues: Mapping[str, Dialogue]) -> None:
    """Write `dialogues`, keyed by the text of their sentence, to the Parquet file `path`."""
    rows = ({"sentence": text, **dialogue.model_dump()} for text, dialogue in dialogues.items())
    write_rows(path, rows, DIALOGUES)


def read_dialogues(path: Path) -> dict[str, Dialogue]:
    """Return the dialogues in the Parquet file `path`, keyed by the text of their sentence."""
    return {row["sentence"]: Dialogue.model_validate(row) for row in read_rows(path)}

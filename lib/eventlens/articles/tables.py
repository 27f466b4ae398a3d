"""Flat tables of events and links, as DataFrames, CSV and Parquet."""

import csv
import datetime
import json
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from eventlens.articles.native import convert_to_json
from eventlens.documents import Document, Event
from eventlens.links.chains import chains
from eventlens.runtime.errors import InputError
from eventlens.text.periods import get_date_range

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

type Row = dict[str, Any]
type Columns = Mapping[str, type]  # the type is str, int, float, bool or datetime.date

TableName = Literal["events", "links"]

ROLE_PREFIX = "role:"  # of a row's key for an argument role without a fixed column
META_PREFIX = "meta:"  # of a row's key for a user's column
CONTEXT_CHARACTERS = 300  # of the sentence, on each side of the trigger
MAX_META_COLUMNS = 1_000  # further fields are only in the `meta` column
_ROW_GROUP_SIZE = 8192
_ROLES = ("agent", "patient", "place")
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff]*[=+\-@＝＋－＠]")

_ARTICLE_COLUMNS = {"id": str, "headline": str, "published": datetime.date}
EVENT_COLUMNS: dict[str, type] = {
    **_ARTICLE_COLUMNS,
    **{"start": int, "end": int, "trigger": str, "type": str, "score": float, "ground": str},
    **{"date": str, "frame": str, "chain": int, "context": str, "meta": str, "event": int},
    **{"factuality": str, "date_start": datetime.date, "date_end": datetime.date},
    **dict.fromkeys(_ROLES, str),
}
_ENDPOINT_COLUMNS = {"trigger": str, "type": str, "start": int, "end": int, "date": str}
LINK_COLUMNS: dict[str, type] = {
    **_ARTICLE_COLUMNS,
    **{"kind": str, "source": int, "label": str, "target": int, "score": float},
    **{f"{end}_{k}": kind for end in ("source", "target") for k, kind in _ENDPOINT_COLUMNS.items()},
    "meta": str,
}


def to_frame(documents: Document | Iterable[Document], table: TableName = "events") -> pd.DataFrame:
    """Flatten annotated documents into a DataFrame.

    Args:
        documents: One annotated Document or many.
        table: "events" for an event a row, or "links" for a link a row.

    Returns:
        The columns `EVENT_COLUMNS` or `LINK_COLUMNS`, then those of further argument roles and
        of the documents' `meta`. Dates are datetime64, and integers and booleans are nullable.

    Example:
        >>> to_frame(document)[["trigger", "patient", "date_start"]]
          trigger  patient date_start
        0    sank  A ferry 2021-03-01
    """
    import pandas as pd
    import pyarrow as pa

    columns, iter_rows = get_table(table)
    documents = [documents] if isinstance(documents, Document) else documents
    schema = _TableSchema(columns)
    rows = [schema.observe(row) for document in documents for row in iter_rows(document)]
    nullable_types = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return schema.to_arrow(rows).to_pandas(date_as_object=False, types_mapper=nullable_types.get)


def get_table(name: str) -> tuple[Columns, Callable[[Document], Iterator[Row]]]:
    """Return the fixed columns of the table `name`, and the function that yields its rows."""
    tables = {"events": (EVENT_COLUMNS, iter_event_rows), "links": (LINK_COLUMNS, iter_link_rows)}
    if name not in tables:
        raise InputError(f'There is no table "{name}". Accepted: {", ".join(tables)}.')
    return tables[name]


def build_article_row(document: Document) -> Row:
    """Return the cells that all rows of `document` share."""
    meta = convert_to_json(document.meta or {})
    row = {"id": document.id, "headline": document.headline, "published": document.date}
    row["meta"] = json.dumps(meta, ensure_ascii=False) if meta else None
    return row | {META_PREFIX + name: value for name, value in meta.items()}


def iter_event_rows(document: Document) -> Iterator[Row]:
    """Yield a row for each event of `document`: `EVENT_COLUMNS`, and prefixed further keys."""
    events, article = document.events or [], build_article_row(document)
    chain_ids = {index: number for number, chain in enumerate(chains(document)) for index in chain}
    sentence_indices = document.sentence_indices(events)
    for index, (event, sentence_index) in enumerate(zip(events, sentence_indices, strict=True)):
        date_start, date_end = get_date_range(event.date or "") or (None, None)
        yield {
            **article,
            **_get_event_cells(event),
            **{"score": event.score, "ground": event.ground, "frame": event.frame},
            "chain": None if document.links is None else chain_ids[index],
            "context": _get_context(document, event, sentence_index),
            "event": index,
            **{"factuality": event.factuality, "date_start": date_start, "date_end": date_end},
            **_get_role_cells(event),
        }


def iter_link_rows(document: Document) -> Iterator[Row]:
    """Yield a row for each link of `document`: `LINK_COLUMNS`, and prefixed further keys."""
    events, article = document.events or [], build_article_row(document)
    for link in document.links or []:
        row = article | link.model_dump()
        for end, index in (("source", link.source), ("target", link.target)):
            row |= {f"{end}_{key}": cell for key, cell in _get_event_cells(events[index]).items()}
        yield row


def write_table(path: Path, rows: Iterable[Row], columns: Columns) -> None:
    """Write a flat table in constant memory. The caller makes the write atomic.

    Args:
        path: The output. It is Parquet if its suffix is .parquet, and otherwise CSV.
        rows: The cells by column. A key outside `columns` adds a column, and a missing key is
            an empty cell.
        columns: The fixed columns, in order, with their types.
    """
    schema = _TableSchema(columns)
    # The columns are known only after the last row, so the rows wait in an anonymous file.
    with tempfile.TemporaryFile("w+", encoding="utf-8", dir=path.parent) as spool:
        for batch in batched(map(schema.observe, rows), 256, strict=False):
            spool.write(json.dumps(batch, default=str) + "\n")
        spool.seek(0)
        spooled_rows = (row for line in spool for row in json.loads(line))
        write = _write_parquet if path.suffix.lower() == ".parquet" else _write_csv
        write(path, spooled_rows, schema)


class _TableSchema:
    """The fixed `columns`, and the further ones that the observed rows have."""

    def __init__(self, columns: Columns) -> None:
        self._fixed = columns
        self._value_types: dict[str, set[type]] = {}

    def observe(self, row: Row) -> Row:
        """Record the further columns of `row` and the types of their values; return `row`."""
        for key, value in row.items():
            is_full = len(self._value_types) >= MAX_META_COLUMNS and key.startswith(META_PREFIX)
            if key not in self._fixed and (key in self._value_types or not is_full):
                is_big_integer = isinstance(value, int) and value.bit_length() > 63
                self._value_types.setdefault(key, set()).add(str if is_big_integer else type(value))
        return row

    def get_columns(self) -> list[tuple[str, str, type]]:
        """Return each column's key in the rows, its distinct name and its type."""
        columns = [(key, key, kind) for key, kind in self._fixed.items()]
        used_names = set(map(str.casefold, self._fixed))  # spreadsheets and SQL ignore case
        for key in sorted(self._value_types, key=lambda key: key.startswith(META_PREFIX)):
            prefix = ROLE_PREFIX if key.startswith(ROLE_PREFIX) else META_PREFIX
            name = key.removeprefix(prefix)
            while not name or name.casefold() in used_names:
                name = prefix.replace(":", "_") + name
            used_names.add(name.casefold())
            types = self._value_types[key] - {type(None)}
            kind = next((t for t in (bool, int, float) if types == {t}), str)
            columns.append((key, name, float if types == {int, float} else kind))
        return columns

    def to_arrow(self, rows: Iterable[Row]) -> pa.Table:
        """Return `rows`, whose dates may be ISO strings, as an Arrow table."""
        import pyarrow as pa

        arrow_types = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
        arrays, rows = {}, list(rows)
        for key, name, kind in self.get_columns():
            cells = [_convert_cell(row.get(key), kind) for row in rows]
            array = pa.array(cells, arrow_types.get(kind, pa.string()))
            arrays[name] = array.cast(pa.date32()) if kind is datetime.date else array
        return pa.table(arrays)


def _write_csv(path: Path, rows: Iterator[Row], schema: _TableSchema) -> None:
    columns = schema.get_columns()
    with path.open("w", encoding="utf-8-sig", newline="") as stream:  # Excel needs the BOM
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(_format_csv_cell(name) for _, name, _ in columns)
        writer.writerows([_format_csv_cell(row.get(key)) for key, _, _ in columns] for row in rows)


def _write_parquet(path: Path, rows: Iterator[Row], schema: _TableSchema) -> None:
    import pyarrow.parquet as pq

    with (
        path.open("wb") as stream,
        pq.ParquetWriter(stream, schema.to_arrow([]).schema, compression="zstd") as writer,
    ):
        for batch in batched(rows, _ROW_GROUP_SIZE, strict=False):
            writer.write_table(schema.to_arrow(batch))


def _convert_cell(value: Any, kind: type) -> Any:
    """Return `value` as the column type `kind`, but a date as its ISO string."""
    if value is None or isinstance(value, str):
        return value
    if kind in (bool, int, float):
        return kind(value)
    return str(value) if kind is datetime.date else json.dumps(value, ensure_ascii=False)


def _format_csv_cell(value: Any) -> Any:
    """Serialize a list or dict, and prefix an apostrophe to text that would run as a formula."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _get_event_cells(event: Event) -> Row:
    cells = {"start": event.start, "end": event.end, "trigger": event.text}
    return cells | {"type": event.type, "date": event.date}


def _get_role_cells(event: Event) -> Row:
    texts: dict[str, list[str]] = {role: [] for role in _ROLES}
    for argument in sorted(event.arguments or [], key=lambda argument: argument.start):
        role = argument.role
        key = role.lower() if role.lower() in _ROLES else ROLE_PREFIX + role
        texts.setdefault(key, []).append(argument.text)
    return {key: "; ".join(parts) or None for key, parts in texts.items()}


def _get_context(document: Document, event: Event, sentence_index: int) -> str:
    """Return the sentence of `event`, with an ellipsis where it is shortened."""
    sentence = document.sentences[sentence_index] if document.sentences else event
    first, last = min(sentence.start, event.start), max(sentence.end, event.end)
    start = max(first, event.start - CONTEXT_CHARACTERS)
    end = min(last, event.end + CONTEXT_CHARACTERS)
    return "…" * (start > first) + document.text[start:end] + "…" * (end < last)

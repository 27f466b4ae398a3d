"""Records in the native format, from JSON, Parquet or Python values, as Documents."""

import base64
import datetime
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel

from eventlens.articles.columns import make_unique
from eventlens.articles.dates import parse_date
from eventlens.articles.records import LocatedRecord, Record, handle_record_errors, has_surrogate
from eventlens.documents import Document
from eventlens.runtime.errors import ErrorHandler, InputError, raise_error
from eventlens.text.words import find_word_spans

MAX_DEPTH = 100  # of nested lists and objects in a record
_SCALAR_FIELDS = ("id", "headline", "date", "text")
_ANNOTATION_FIELDS = ("events", "sentences", "times", "links")
_STORED_COLUMNS = {*_SCALAR_FIELDS, "sentences", "events", "links", "meta"}  # since format 1
_BATCH_ROWS = 64


def parse_native_document(record: Record, redetect: bool = False) -> Document:
    """Validate a record as a Document.

    Args:
        record: The fields of a Document. Any other field goes into `meta`, and so does a user's
            field that only shares a name with ours, such as a list of URLs called `links`.
        redetect: Whether to discard the record's events, links and time expressions.

    Returns:
        A new Document, whose `meta` holds only JSON values.

    Raises:
        ValueError: The record is invalid.
    """
    others = dict(record)
    text = others.pop("text", None)
    text = convert_to_json(text.decode() if isinstance(text, bytes) else text)
    if not isinstance(text, str):
        actual = f"is {json.dumps(text):.60}" if "text" in record else "is missing"
        raise ValueError(f'"text" {actual}. A document needs a string there, even an empty one.')
    fields: Record = {"text": text, "date": parse_date(others.pop("date", None))}
    fields["id"] = format_scalar(others.pop("id", None)) or ""
    fields["headline"] = format_scalar(others.pop("headline", None))
    annotations = _pop_annotations(others)
    if redetect:
        annotations = {"sentences": annotations.get("sentences") or None}
    meta = others.pop("meta", None)
    if isinstance(meta, str) and record.keys() >= _STORED_COLUMNS:
        meta = json.loads(meta)
    if not isinstance(meta := convert_to_json(meta), dict | None):
        meta = {"meta": meta}
    if others:
        meta = meta or {}
        for name, value in convert_to_json(others).items():
            meta[make_unique(name, meta)] = value
    document = Document.model_validate({**fields, **annotations, "meta": meta})
    _check_word_boundaries(document, annotations.get("events") or [])
    return document


def format_scalar(value: object) -> Any:
    """Return an id, headline or cell as a string, if it is a number, a UUID or the like."""
    if isinstance(value, bytes) and value.isascii():
        return value.decode()
    value = convert_to_json(value)
    if isinstance(value, dict) and "$oid" in value:  # MongoDB
        return value["$oid"]
    if isinstance(value, float) and value.is_integer():  # integers in a column with a null
        value = int(value)
    return str(value) if isinstance(value, int | float) else value


def convert_to_json(value: object, depth: int = 0) -> Any:
    """Return `value` as JSON values, which every output format can store.

    NaN, NaT and NA become `None`, dates ISO strings, bytes base64, and unknown types strings.
    `depth` is the nesting level of `value`. Raises ValueError for what cannot be stored.
    """
    if depth > MAX_DEPTH:
        raise ValueError(f"a field is nested too deeply: the limit is {MAX_DEPTH} levels.")
    type_name = type(value).__name__
    match value:
        case str():
            if has_surrogate(value):
                raise ValueError("a string has a lone surrogate, half of a character. Remove it.")
            return str.__str__(value)
        case None | int():
            return value
        case float():
            return float(value) if math.isfinite(value) else None
        case Mapping():
            return {
                convert_to_json(str(key)): convert_to_json(item, depth + 1)
                for key, item in value.items()
            }
        case list() | tuple() | set() | frozenset():
            return [convert_to_json(item, depth + 1) for item in value]
        case BaseModel():
            return convert_to_json(value.model_dump(), depth)
        case bytes():
            return base64.urlsafe_b64encode(value).decode()
        case _ if type_name in ("NaTType", "NAType"):
            return None
        case datetime.date() | datetime.time():
            return value.isoformat()
        case _ if type_name in ("datetime64", "timedelta64"):  # tolist() may give an integer
            return None if str(value) == "NaT" else str(value)
        case _ if hasattr(value, "tolist"):  # NumPy scalars and arrays
            return convert_to_json(value.tolist(), depth + 1)
    return convert_to_json(str(value))


def read_parquet_records(path: Path) -> Iterator[LocatedRecord]:
    """Yield the location and the record of each row of the Parquet file at `path`."""
    with path.open("rb") as stream:
        yield from parse_parquet(stream, str(path), raise_error)


def parse_parquet(stream: IO[bytes], name: str, on_fault: ErrorHandler) -> Iterator[LocatedRecord]:
    """Yield the rows of the Parquet file `name` in `stream`; invalid rows go to `on_fault`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from eventlens.storage import check_schema

    try:
        with pq.ParquetFile(
            stream, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
        ) as file:
            check_schema(Path(name), file.schema_arrow)
            batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
            yield from convert_arrow_batches(batches, name, on_fault)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{name} is truncated or is not a Parquet table ({error}). Fetch or create it again."
        ) from error


def convert_arrow_batches(
    batches: Iterator[Any], name: str, on_fault: ErrorHandler
) -> Iterator[LocatedRecord]:
    """Yield the rows of the Arrow `batches` of the table `name`; invalid rows go to `on_fault`."""
    number = 0
    for batch in batches:
        for start in range(0, len(batch), _BATCH_ROWS):
            chunk = batch.slice(start, _BATCH_ROWS)
            try:
                rows = chunk.to_pylist()
            except ValueError, OverflowError:
                rows = None  # converted one by one, to isolate the invalid rows
            for index in range(len(chunk)):
                number += 1
                location = f"{name}, row {number}"
                with handle_record_errors(location, on_fault):
                    yield location, rows[index] if rows else _convert_arrow_row(chunk, index)


def _convert_arrow_row(batch: Any, index: int) -> Record:
    row = {}
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        try:
            row[name] = column[index].as_py()
        except (ValueError, OverflowError) as error:
            raise ValueError(f'the column "{name}" has an invalid value ({error}).') from error
    return row


def _pop_annotations(record: Record) -> Record:
    """Remove and return the fields of `record` that hold annotations in the native format."""
    annotations: Record = {}
    for name in _ANNOTATION_FIELDS:
        value = record.get(name)
        if not (isinstance(value, list) and value and isinstance(value[0], dict)):
            value = convert_to_json(value)
        if value == []:
            # Without events, an empty list is a user's field. As ours, it would disable detection.
            is_native = name == "events" or "events" in annotations
        else:
            is_native = isinstance(value, list) and any(map(_is_annotation, value))
        if is_native:
            annotations[name] = value
        if is_native or value is None:
            record.pop(name, None)
    return annotations


def _is_annotation(item: object) -> bool:
    """Return whether `item` is meant as a span or a link, that is, has an offset or an index."""
    return isinstance(item, dict) and any(
        str(item.get(key)).lstrip("-").replace(".", "", 1).isdigit() for key in ("start", "source")
    )


def _check_word_boundaries(document: Document, given_events: list[Any]) -> None:
    """Reject spans without `text` that split a word, as UTF-16 or byte offsets do."""
    text = document.text
    for given, event in zip(given_events, document.events or [], strict=True):
        given = dict(given)
        pairs = zip(given.get("arguments") or [], event.arguments or [], strict=True)
        for given_span, span in [(given, event), *pairs]:
            if not dict(given_span).get("text") and any(
                0 < offset < len(text)
                and find_word_spans(text[offset - 1 : offset + 1]) == [(0, 2)]
                for offset in (span.start, span.end)
            ):
                raise ValueError(
                    f'the span {span.start}:{span.end} ("{span.text:.60}") splits a word. Offsets '
                    'count code points, not UTF-16 units or bytes. Correct it, or give its "text".'
                )

"""The one way from files, DataFrames and Python objects to Documents."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from eventlens.articles.columns import (
    DEFAULT_NAMES,
    find_columns,
    get_named_columns,
    make_unique,
    require_columns,
)
from eventlens.articles.dates import AmbiguousDateError, DateParser, infer_date_order, parse_date
from eventlens.articles.delimited import Header
from eventlens.articles.formats import check_table_rows, read_records
from eventlens.articles.native import convert_arrow_batches, convert_to_json, parse_native_document
from eventlens.articles.records import LocatedRecord, Record, handle_record_errors
from eventlens.articles.settings import ReadingOptions
from eventlens.articles.sources import READ_ERRORS, Source, extract_members, find_sources
from eventlens.documents import Document
from eventlens.runtime.errors import ErrorHandler, EventlensError, InputError, raise_error
from eventlens.text.words import format_count

type Article = str | Mapping[str, Any] | Document
type Articles = Article | os.PathLike[str] | Iterable[Any]  # a DataFrame is an Iterable

_NAMES_SHOWN = 3  # of the skipped files, for each reason
_LOCATION_UNIT = re.compile(r", (?:line|row|record|sheet|article) ")


@dataclass
class ReadingSummary:
    """What a reader has read and skipped so far. Errors go to `on_fault` instead.

    Attributes:
        article_count: The number of articles read.
        blank_count: How many of them have no text.
        annotated_count: How many of them came with events, and so are not searched for others.
        skipped: The names of the files that were not read, by reason.
    """

    article_count: int = 0
    blank_count: int = 0
    annotated_count: int = 0
    skipped: dict[str, list[str]] = field(default_factory=dict)

    def add(self, document: Document) -> None:
        """Count `document` as read."""
        self.article_count += 1
        self.blank_count += _is_blank(document.text)
        self.annotated_count += document.events is not None

    def skip(self, name: str, reason: str) -> None:
        """Count the file `name` as skipped for `reason`."""
        self.skipped.setdefault(reason, []).append(name)

    def merge(self, other: ReadingSummary) -> None:
        """Add the counts of `other` to these."""
        self.article_count += other.article_count
        self.blank_count += other.blank_count
        self.annotated_count += other.annotated_count
        for reason, names in other.skipped.items():
            self.skipped.setdefault(reason, []).extend(names)

    def format_notes(self) -> list[str]:
        """Return a message for each count that the user should know of."""
        notes = []
        for reason, names in self.skipped.items():
            shown = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
            notes.append(f"Skipped {format_count(len(names), 'file')} ({reason}): {shown}")
        if self.blank_count:
            notes.append(f"{format_count(self.blank_count, 'article')} had no text.")
        if self.annotated_count:
            notes.append(
                f'{format_count(self.annotated_count, "article")} came with "events", which were '
                "kept, and no others were detected. To detect anew, pass --redetect."
            )
        return notes


def read_articles(
    inputs: Iterable[str | os.PathLike[str]],
    options: ReadingOptions | None = None,
    on_fault: ErrorHandler = raise_error,
    summary: ReadingSummary | None = None,
) -> Iterator[Document]:
    """Read articles from files, lazily and in order.

    Args:
        inputs: Files, directories, archives, or "-" for standard input.
        options: The reading options.
        on_fault: Receives the error of each record or file that cannot be read. If it returns,
            reading continues. By default the error is raised.
        summary: Is updated while the result is consumed.

    Returns:
        An iterator over the articles.

    Raises:
        InputError: At once if an input does not exist; after the last article if the inputs
            were empty, so that an existing output is not replaced.
    """
    summary = summary or ReadingSummary()
    sources = find_sources([inputs] if isinstance(inputs, str | Path) else inputs, summary.skip)

    def iter_documents() -> Iterator[Document]:
        reader, has_text = _Reader(options or ReadingOptions(), on_fault, summary), False
        for source in sources:
            for document in reader.read_source(source):
                has_text = has_text or not _is_blank(document.text)
                yield document
        if sources and not has_text and not reader.error_count:
            names = sources[0].name + ", ..." * (len(sources) > 1)
            hint = " If another column holds it, pass --text-column." * (summary.blank_count > 1)
            raise InputError(f"The input is empty: no article in {names} has any text.{hint}")

    return iter_documents()


def read_sources(
    sources: Iterable[Source],
    options: ReadingOptions | None = None,
    on_fault: ErrorHandler = raise_error,
    summary: ReadingSummary | None = None,
) -> Iterator[Document]:
    """Yield the articles of `sources`, as `read_articles` does, but accept an empty input."""
    reader = _Reader(options or ReadingOptions(), on_fault, summary or ReadingSummary())
    for source in sources:
        yield from reader.read_source(source)


def convert_articles(
    articles: Articles,
    options: ReadingOptions | None = None,
    on_fault: ErrorHandler = raise_error,
    summary: ReadingSummary | None = None,
) -> Iterator[Document]:
    """Convert Python objects to Documents, lazily and by the same rules as files.

    Args:
        articles: A text, a mapping, a Document, a pandas, Polars or Arrow table, a Path to
            read, or an iterable of these.
        options: The reading options.
        on_fault: Receives the error of each invalid article. By default the error is raised.
        summary: Is updated while the result is consumed.

    Returns:
        An iterator over new Documents. The given objects are not modified.
    """
    reader = _Reader(options or ReadingOptions(), on_fault, summary or ReadingSummary())
    if isinstance(articles, Iterable) and not _is_single_object(articles, reader.options):
        return reader.convert_objects(articles)
    return reader.convert_objects([articles])


def list_input_files(inputs: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Return every file that `read_articles` would open for `inputs`."""
    return [source.path for source in find_sources(inputs) if source.path]


@dataclass
class _Reader:
    options: ReadingOptions
    on_fault: ErrorHandler
    summary: ReadingSummary
    error_count: int = 0

    def read_source(self, source: Source, is_member: bool = False) -> Iterator[Document]:
        try:
            if not source.is_archive:
                yield from self._read_file(source)
            elif is_member:
                raise InputError(f"{source.name} is an archive within an archive. Extract it.")
            else:
                for member in extract_members(source, self.summary.skip):
                    yield from self.read_source(member, is_member=True)
        except EventlensError as error:
            self._report_error(error)
        except READ_ERRORS as error:
            cause = getattr(error, "strerror", None) or f"it is truncated or corrupt ({error})"
            self._report_error(InputError(f"{source.name} cannot be read: {cause}."))

    def convert_objects(self, objects: Iterable[Any]) -> Iterator[Document]:
        rescannable = objects if isinstance(objects, Sequence) else ()
        dates = self._create_date_parser(lambda: filter(None, map(_get_fields, rescannable)))
        for number, item in enumerate(objects, 1):
            if isinstance(item, os.PathLike):
                yield from read_articles([item], self.options, self._report_error, self.summary)
            elif _is_table(item):
                yield from self._convert_table(item)
            else:
                with handle_record_errors(f"Article {number}", self._report_error):
                    document = self._convert_object(item, dates)
                    self.summary.add(document)
                    yield document

    def _report_error(self, error: EventlensError) -> None:
        self.error_count += 1
        self.on_fault(error)

    def _convert_object(self, item: object, dates: DateParser) -> Document:
        if isinstance(item, Document):
            return parse_native_document(dict(item), self.options.redetect)
        if isinstance(item, str):
            return parse_native_document({"text": item})
        if (record := _get_fields(item)) is None:
            raise ValueError(f"expected a text, a mapping or a Document, got {item!r:.60}.")
        return _build_document(record, self.options, dates)

    def _convert_table(self, table: Any) -> Iterator[Document]:
        def iter_rows(on_fault: ErrorHandler) -> Iterator[LocatedRecord]:
            return check_table_rows(_iter_table_rows(table, on_fault), "DataFrame", self.options)

        dates = self._create_date_parser(lambda: (row for _, row in iter_rows(lambda _: None)))
        for location, record in iter_rows(self._report_error):
            with handle_record_errors(location, self._report_error):
                document = _build_document(record, self.options, dates)
                document.id = document.id or location.partition(", row ")[2]
                self.summary.add(document)
                yield document

    def _read_file(self, source: Source) -> Iterator[Document]:
        partition, options = source.get_partition_values(), self.options
        partition_date = _pop_partition_date(partition, options)
        if partition_date and options.date_column:
            options = options.model_copy(update={"date_column": None})

        def rescan_records() -> Iterator[Record]:
            if not source.is_pipe:
                with suppress(EventlensError, *READ_ERRORS):  # the first pass reports them
                    for _, record in read_records(source, options, lambda _: None, lambda *_: None):
                        yield record

        dates, initial_error_count = self._create_date_parser(rescan_records), self.error_count
        is_empty = True
        missing_columns = get_named_columns(options)
        records = read_records(source, options, self._report_error, self.summary.skip)
        for location, record in records:
            is_empty = False
            for field_name in find_columns(tuple(record), options) if missing_columns else ():
                missing_columns.pop(field_name, None)
            with handle_record_errors(location, self._report_error):
                try:
                    document = _build_document(record, options, dates)
                except AmbiguousDateError as error:
                    # The same option resolves every such date, so the file gets one error.
                    count = 0 if source.is_pipe else 1 + sum(1 for _ in records)
                    skipped = format_count(count, "record") if count else "the rest of the input"
                    raise InputError(f"{location}: {error} Skipped {skipped}.") from error
                document.date = document.date or dates.parse(partition_date)
                document.id = document.id or _make_default_id(source, location)
                if partition:
                    document.meta = partition | (document.meta or {})
                self.summary.add(document)
                yield document
        missing_columns.pop("text", None)  # reported for each record
        if is_empty and self.error_count == initial_error_count:
            self.summary.skip(source.name, "empty")
        elif missing_columns and not is_empty:
            field_name, column = missing_columns.popitem()
            raise InputError(
                f'{source.name}: no record has the field "{column}". '
                f"Correct --{field_name}-column, or omit it."
            )

    def _create_date_parser(self, get_records: Callable[[], Iterable[Record]]) -> DateParser:
        def iter_dates() -> Iterator[object]:
            for record in get_records():
                if columns := find_columns(tuple(record), self.options).get("date"):
                    yield record[_select_column(record, columns)]

        return DateParser(self.options.date_order, iter_dates)


def _build_document(record: Record, options: ReadingOptions, dates: DateParser) -> Document:
    """Map the user's columns in `record` to a Document's fields, and validate the result."""
    candidates = find_columns(tuple(record), options)
    if "text" not in candidates:
        require_columns(record, options)
    columns = {name: _select_column(record, names) for name, names in candidates.items()}
    fields = {name: record[column] for name, column in columns.items()}
    for column, value in record.items():
        if column not in columns.values():
            # A column with a field's name loses that role to a named or a non-empty column.
            fields[make_unique(column, record) if column in DEFAULT_NAMES else column] = value
    date = fields.get("date")
    fields["date"] = dates.parse(date.get("$date", date) if isinstance(date, dict) else date)
    document = parse_native_document(fields, options.redetect)
    document.id = document.id.strip()
    document.headline = (document.headline or "").strip() or None
    return document


def _select_column(record: Record, columns: list[str]) -> str:
    """Return the first of `columns` that has a value in `record`, or else the first."""
    if len(columns) > 1:
        for column in columns:
            if (value := convert_to_json(record[column])) is not None and not _is_blank(str(value)):
                return column
    return columns[0]


def _is_blank(text: str) -> bool:
    return not text or text.isspace()


def _make_default_id(source: Source, location: str) -> str:
    """Return "news.csv:12" for "data/news.csv, line 12", and "ferry" for "data/ferry.txt"."""
    position = _LOCATION_UNIT.sub(":", location.removeprefix(source.name))
    return source.label + position if position else re.sub(r"(?i)\.txt$", "", source.label)


def _pop_partition_date(partition: dict[str, str], options: ReadingOptions) -> str | None:
    """Remove and return the day of a partition: date=, dt=, or year=, month= and day=."""
    keys = find_columns(tuple(partition), options).get("date", [])[:1]
    if not keys and not options.date_column:
        keys = ["dt"] if "dt" in partition else ["year", "month", "day"]
    value = "-".join(partition.get(key, "") for key in keys)
    with suppress(ValueError):  # not a day, as in date=2021-03
        if parse_date(value, infer_date_order(value) or "day-first"):
            return "-".join(map(partition.pop, keys))
    return None


def _get_fields(item: Any) -> Record | None:
    """Return the fields of a mapping, a named tuple or a DataFrame's row; otherwise `None`."""
    if hasattr(item, "_asdict"):
        item = item._asdict()
    return {str(key): value for key, value in item.items()} if hasattr(item, "items") else None


def _is_single_object(item: Any, options: ReadingOptions) -> bool:
    """Return whether the iterable `item` is one article or one table."""
    if isinstance(item, str | bytes | Mapping | Document) or _is_table(item):
        return True
    # A row of a DataFrame is labeled with column names, and a column of texts is not.
    labels = item.keys() if hasattr(item, "keys") else getattr(item, "_fields", ())
    return "text" in find_columns(tuple(map(str, islice(labels, 1000))), options)


def _is_table(item: object) -> bool:
    return hasattr(item, "columns") and hasattr(item, "__arrow_c_stream__")


def _iter_table_rows(table: Any, on_fault: ErrorHandler) -> Iterator[LocatedRecord]:
    """Yield the rows of a table, located by a DataFrame's unique index, or else by number."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(table, pandas.DataFrame):
        import pyarrow as pa

        yield from convert_arrow_batches(pa.RecordBatchReader.from_stream(table), "Table", on_fault)
        return
    if any(name is not None for name in table.index.names):
        table = table.reset_index(allow_duplicates=True)
    names = Header(list(map(str, table.columns))).names
    labels = table.index if table.index.is_unique else range(len(table))
    for label, row in zip(labels, table.itertuples(index=False, name=None), strict=True):
        yield f"DataFrame, row {label}", dict(zip(names, row, strict=True))

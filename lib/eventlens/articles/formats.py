"""Choosing the parser for a file, and reading the file as records."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from eventlens.articles import records
from eventlens.articles.columns import (
    find_columns,
    get_named_columns,
    normalize_name,
    require_columns,
)
from eventlens.articles.delimited import is_header_line, parse_delimited, parse_workbook
from eventlens.articles.native import format_scalar, parse_parquet
from eventlens.articles.pages import is_nexis_export, parse_nexis_export, parse_web_page
from eventlens.articles.records import LocatedRecord, Record, handle_record_errors
from eventlens.articles.settings import InputFormat, ReadingOptions
from eventlens.articles.sources import FORMATS, SkipHandler, Source
from eventlens.runtime.errors import ErrorHandler, InputError, raise_error

# Keys under which APIs and feeds put their array of articles.
_WRAPPER_KEYS = {
    *("articles", "data", "docs", "documents", "entries", "items", "news", "posts"),
    *("records", "response", "results", "rows", "stories"),
}
_MAX_WRAPPER_DEPTH = 3


def read_records(
    source: Source, options: ReadingOptions, on_fault: ErrorHandler, on_skip: SkipHandler
) -> Iterator[LocatedRecord]:
    """Read one file that is not an archive.

    Args:
        source: The file.
        options: The reading options.
        on_fault: Receives the error of each invalid record.
        on_skip: Receives the name of each worksheet that is not read, and the reason.

    Yields:
        The location and the fields, under the user's column names, of each article.

    Raises:
        InputError: The file, or the rest of it, cannot be read.
    """
    name, input_format = source.name, _get_format(source, options)
    with source.open() as stream:
        lines = records.stream_lines(stream, name, options.encoding)
        if input_format in (None, "jsonl", "txt") and options.format is None:
            first_line, lines = records.peek_first_line(lines)
            input_format = _detect_format(first_line, input_format, options)
        match input_format:
            case "jsonl":
                objects = records.parse_json_lines(lines, name, on_fault)
                yield from _unwrap_arrays(objects, options, on_fault)
            case "json":
                objects = records.parse_json_records(lines, name, on_fault)
                yield from _unwrap_arrays(objects, options, on_fault)
            case "csv" | "tsv":
                yield from parse_delimited(lines, name, options, on_fault, input_format == "tsv")
            case "parquet" | "xlsx" if source.is_pipe:
                raise InputError(f"{name}: {input_format} cannot be read from a pipe. Give a path.")
            case "parquet":
                yield from check_table_rows(parse_parquet(stream, name, on_fault), name, options)
            case "xlsx":
                rows = parse_workbook(
                    stream, name, options, lambda sheet: on_skip(sheet, "sheet without articles")
                )
                yield from check_table_rows(rows, name, options)
            case "html":
                # A page declares its own encoding, unless it was decoded to detect the format.
                is_raw = options.encoding == "utf-8" and not source.is_pipe
                limit = records.MAX_RECORD_CHARACTERS
                html = stream.read(limit + 1) if is_raw else records.join_lines(lines, name)
                if len(html) > limit:
                    raise InputError(f"{name}: {records.format_size_error()}")
                yield name, _rename_fields(parse_web_page(html, name), options)
            case "txt" | "nexis":
                text = records.join_lines(lines, name)
                if input_format == "nexis" or (options.format is None and is_nexis_export(text)):
                    for location, record in parse_nexis_export(text, name, on_fault):
                        yield location, _rename_fields(record, options)
                elif text.strip() or not source.is_pipe:
                    yield name, _rename_fields({"text": text}, options)


def check_table_rows(
    rows: Iterator[LocatedRecord], name: str, options: ReadingOptions
) -> Iterator[LocatedRecord]:
    """Yield the `rows` of the typed table `name`, with the text's cell as a string.

    Raises InputError if the table lacks the text column or one that `options` names.
    """
    for index, (location, record) in enumerate(rows):
        if index == 0:
            with handle_record_errors(name, raise_error):
                require_columns(record, options)
        column = find_columns(tuple(record), options)["text"][0]
        if not isinstance(record[column], str | bytes):
            with suppress(ValueError):  # validation reports it, with the row's location
                record[column] = format_scalar(record[column]) or ""
        yield location, record


def _get_format(source: Source, options: ReadingOptions) -> InputFormat | None:
    """Return the format by option or suffix, or `None` for a pipe whose content must show it."""
    input_format = options.format or FORMATS.get(source.suffix)
    if input_format is None and not source.is_pipe:
        raise InputError(
            f"{source.name} is not in a supported format. Save it as one of {' '.join(FORMATS)}, "
            "or if it already is one, name that with --format."
        )
    return input_format


def _detect_format(
    first_line: str, suffix_format: InputFormat | None, options: ReadingOptions
) -> InputFormat:
    """Return the format that `first_line` shows, among those that `suffix_format` allows."""
    if suffix_format == "txt":  # the suffix of Excel's tab-delimited files
        return "tsv" if "\t" in first_line and is_header_line(first_line, options) else "txt"
    if re.match(r"[\[{]$|\[\s*[{\]]", first_line):
        return "json"
    if suffix_format == "jsonl" or re.match(r'{\s*"', first_line):
        return "jsonl"
    if re.match(r"<!doctype html|<html", first_line, re.IGNORECASE):
        return "html"
    return "csv" if is_header_line(first_line, options) else "txt"


def _rename_fields(record: Record, options: ReadingOptions) -> Record:
    """Give a record of a format without columns the column names that `options` expects."""
    named = get_named_columns(options)
    return dict.fromkeys(named.values()) | {named.get(k, k): value for k, value in record.items()}


def _unwrap_arrays(
    objects: Iterator[LocatedRecord], options: ReadingOptions, on_fault: ErrorHandler
) -> Iterator[LocatedRecord]:
    """Replace each wrapper such as {"status": "ok", "articles": [...]} with its articles."""
    for location, record in objects:
        if items := _find_wrapped_items(record, options, _MAX_WRAPPER_DEPTH):
            yield from records.locate_items(items, location.removesuffix(", record 1"), on_fault)
        else:
            yield location, record


def _find_wrapped_items(record: Record, options: ReadingOptions, max_depth: int) -> list[Any]:
    columns = find_columns(tuple(record), options)
    if any(not isinstance(record[name], list | dict) for name in columns.get("text", ())):
        return []
    items: list[Any] = []
    # Other arrays, such as an article's comments or sentences, may also have a "text".
    for value in (value for key, value in record.items() if normalize_name(key) in _WRAPPER_KEYS):
        if isinstance(value, dict) and max_depth > 1:
            items += _find_wrapped_items(value, options, max_depth - 1)
        elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
            items += value
    return items

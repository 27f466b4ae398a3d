"""Lines of text and JSON records with their locations, for articles and corpora."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

from pydantic import ValidationError

from eventlens.runtime.errors import ErrorHandler, InputError, format_validation_error, raise_error

type Record = dict[str, Any]
type LocatedRecord = tuple[str, Record]  # the location is "news.csv, line 12"

MAX_RECORD_CHARACTERS = 50_000_000  # a 100,000-word article has 600,000
OVERSIZED_LINE = "\ud800\n"  # replaces a line over the limit; no decoder produces it
_UTF16_OR_BINARY = re.compile(r"^\0|\0[^\0]\0|^\udcff\udcfe|^\udcfe\udcff")
_ENCODING_ERROR = (
    "the text is not UTF-8, or not in the given encoding. Save it as UTF-8, or pass its encoding: "
    "--encoding cp1252 (Windows), utf-16 or gb18030 (Chinese)."
)


@contextmanager
def handle_record_errors(location: str, on_fault: ErrorHandler) -> Iterator[None]:
    """Catch a ValueError of the block, and pass it to `on_fault` as an error at `location`."""
    try:
        yield
    except ValidationError as error:
        on_fault(InputError(f"{location}: {format_validation_error(error)}"))
    except ValueError as error:
        on_fault(InputError(f"{location}: {error}"))


def stream_lines(stream: IO[bytes], name: str, encoding: str = "utf-8") -> Iterator[str]:
    """Decode a stream lazily.

    Args:
        stream: The bytes. The caller closes it.
        name: The stream's name in error messages.
        encoding: A Python codec name.

    Yields:
        Each line with its ending. Pass it to `require_decoded`, which rejects an undecodable or
        oversized line, so that the other lines remain readable.
    """
    if codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
    try:
        for number, line in enumerate(
            iter(lambda: text.readline(MAX_RECORD_CHARACTERS + 1), ""), 1
        ):
            if number <= 2 and _UTF16_OR_BINARY.search(line, 0, 1000):
                raise InputError(f"{name}, line {number}: {_ENCODING_ERROR}")
            if len(line) <= MAX_RECORD_CHARACTERS:
                yield line
                continue
            yield OVERSIZED_LINE
            while line and line[-1] not in "\r\n":
                line = text.readline(MAX_RECORD_CHARACTERS)
    except UnicodeError as error:
        raise InputError(f"{name}: {_ENCODING_ERROR}") from error
    finally:
        if not stream.closed:
            text.detach()


def require_decoded(text: str) -> str:
    """Return `text` from `stream_lines`; raise ValueError if it is undecodable or oversized."""
    if OVERSIZED_LINE[0] in text:
        raise ValueError(format_size_error())
    if has_surrogate(text):
        raise ValueError(_ENCODING_ERROR)
    return text


def has_surrogate(text: str) -> bool:
    """Return whether `text` has a surrogate code point, which no output can encode."""
    try:
        return not (text.isascii() or text.encode())
    except UnicodeEncodeError:
        return True


def format_size_error() -> str:
    """Return the message for a record over `MAX_RECORD_CHARACTERS`."""
    return (
        f"the record exceeds the limit of {MAX_RECORD_CHARACTERS:,} characters. "
        "Split it, for example into JSON Lines with one article a line."
    )


def join_lines(lines: Iterable[str], name: str) -> str:
    """Join the `lines` of the file `name`; raise InputError if undecodable or over the limit."""
    text = io.StringIO(newline="")
    for number, line in enumerate(lines, 1):
        try:
            text.write(require_decoded(line))
        except ValueError as error:
            raise InputError(f"{name}, line {number}: {error}") from error
        if text.tell() > MAX_RECORD_CHARACTERS:
            raise InputError(f"{name}: {format_size_error()}")
    return text.getvalue()


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of the UTF-8 file at `path`, as `stream_lines` does."""
    with path.open("rb") as stream:
        yield from stream_lines(stream, str(path))


def read_text(path: Path) -> str:
    """Return the text of the UTF-8 file at `path`, with its line endings unchanged."""
    return join_lines(read_lines(path), str(path))


def read_located_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the location and the text, without its ending, of each line at `path`."""
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        yield f"{path}, line {number}", line.removesuffix("\n")


def peek_first_line(lines: Iterable[str]) -> tuple[str, Iterator[str]]:
    """Return the first non-blank line, stripped, and an iterator over all of `lines`."""
    remaining, consumed = iter(lines), []
    for line in remaining:
        consumed.append(line)
        if line.strip():
            return line.strip(), chain(consumed, remaining)
    return "", iter(consumed)


def parse_json_lines(
    lines: Iterable[str], name: str, on_fault: ErrorHandler
) -> Iterator[LocatedRecord]:
    """Yield the object on each non-blank line of the file `name`; errors go to `on_fault`."""
    for number, line in enumerate(lines, 1):
        if line := line.lstrip("\ufeff").strip():  # concatenated files keep their BOMs
            location = f"{name}, line {number}"
            with handle_record_errors(location, on_fault):
                yield location, _require_object(_parse_json(require_decoded(line)))


def parse_json_records(
    lines: Iterable[str], name: str, on_fault: ErrorHandler
) -> Iterator[LocatedRecord]:
    """Like `parse_json_lines`, but also accept an array, or one object over several lines."""
    first_line, lines = peek_first_line(lines)
    if first_line.startswith("{") and first_line.endswith("}"):
        yield from parse_json_lines(lines, name, on_fault)
    elif first_line:
        with handle_record_errors(name, on_fault):
            value = _parse_json(join_lines(lines, name))
            yield from locate_items(value if isinstance(value, list) else [value], name, on_fault)


def locate_items(
    items: Iterable[Any], location: str, on_fault: ErrorHandler = raise_error
) -> Iterator[LocatedRecord]:
    """Yield the objects of the JSON array at `location`; other `items` go to `on_fault`."""
    for number, item in enumerate(items, 1):
        item_location = f"{location}, record {number}"
        with handle_record_errors(item_location, on_fault):
            yield item_location, _require_object(item)


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=lambda _: None)  # pandas writes NaN for null
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if error.lineno > 1 else ""
        raise ValueError(
            f"the record is truncated or is not JSON ({error.msg}: {line}column {error.colno}). "
            "JSON Lines has one complete object on each line."
        ) from error
    except RecursionError as error:
        raise ValueError("the JSON is nested too deeply.") from error


def _require_object(value: Any) -> Record:
    if not isinstance(value, dict):
        raise ValueError(
            f'a record is an object such as {{"text": "..."}}, not a {type(value).__name__}.'
            " A file that holds one JSON array needs the suffix .json."
        )
    return value

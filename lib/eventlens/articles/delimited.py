"""CSV, TSV and spreadsheets: finding a table's header and dialect, and reading its rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any

from eventlens.articles import records
from eventlens.articles.columns import find_columns, require_columns
from eventlens.articles.native import format_scalar
from eventlens.articles.records import LocatedRecord, Record, handle_record_errors, require_decoded
from eventlens.articles.settings import ReadingOptions
from eventlens.runtime.errors import ErrorHandler, InputError, raise_error

type _NumberedLine = tuple[int, str]

_DELIMITERS = ",;\t|"
_OPTIONALLY_QUOTED = "\t|"  # files with these delimiters are often written without quoting
_NO_DELIMITER = "\ud801"  # for a table of one column, whose commas are text
_HEADER_SEARCH_ROWS = 30
_DIALECT_SAMPLE_CHARACTERS = 1_000_000
_DATA_CELL = re.compile(r"https?://|^\d{4}-\d\d-\d\d|\s\S+\s\S+[.!]\W?$|。|^.{200}", re.DOTALL)


class Header:
    """The column names of a table. `cells` are those of its header row."""

    def __init__(self, cells: Sequence[str]) -> None:
        self._cells = _strip_cells(cells)
        counts: Counter[str] = Counter()
        self.names = []
        for name in self._cells:
            counts[name] += 1
            self.names.append(f"{name} ({counts[name]})" if name and counts[name] > 1 else name)
        self._min_cell_count = max((i for i, name in enumerate(self.names, 1) if name), default=0)

    def is_data_row(self, cells: Sequence[str]) -> bool:
        """Return whether `cells` is neither blank nor the header of a concatenated file."""
        stripped = _strip_cells(cells)
        return any(stripped) and stripped != self._cells

    def fits(self, cells: Sequence[Any]) -> bool:
        """Return whether `cells` has a cell for each named column, and no extra values."""
        surplus = cells[len(self.names) :]
        return len(cells) >= self._min_cell_count and not any(map(str.strip, surplus))

    def build_record(self, cells: Sequence[Any]) -> Record:
        """Return the `cells` of a row by column name; raise ValueError if they do not fit."""
        if not self.fits(cells):
            raise ValueError(
                f"the row has {len(cells)} cells, but the header has {len(self.names)}. A cell "
                "that contains the delimiter or a line break needs double quotes around it."
            )
        columns = enumerate(zip(self.names, cells, strict=False), 1)
        return {name or f"column {i}": cell for i, (name, cell) in columns if name or cell != ""}


def parse_delimited(
    lines: Iterable[str], name: str, options: ReadingOptions, on_fault: ErrorHandler, is_tsv: bool
) -> Iterator[LocatedRecord]:
    """Parse a CSV or TSV file.

    Args:
        lines: The file's lines, from `stream_lines`.
        name: The file's name in locations.
        options: The reading options.
        on_fault: Receives the error of each invalid row.
        is_tsv: Whether a table of one column, which shows no delimiter, is TSV.

    Yields:
        The location and the cells, by column name, of each row below the header.

    Raises:
        InputError: The table has no usable header.
    """
    numbered_lines = enumerate(lines, 1)
    top_lines = list(islice(numbered_lines, _HEADER_SEARCH_ROWS))
    if not any(line.strip() for _, line in top_lines):
        return
    delimiters, top_rows = _split_top_lines([line for _, line in top_lines], options)
    index = _find_header(top_rows, options)
    number, line = top_lines[index]
    delimiter = delimiters[index] or ("\t" if is_tsv else _NO_DELIMITER)
    parser = _RowParser(chain(top_lines[index:], numbered_lines), delimiter)
    with handle_record_errors(f"{name}, line {number}", raise_error):
        require_decoded(line)
        header = parser.read_header(options)
        _require_header(top_rows, index, options)
        require_columns(header.names, options)
    while number := parser.peek_line_number():
        location = f"{name}, line {number}"
        with handle_record_errors(location, on_fault):
            if header.is_data_row(cells := parser.read_row()):
                yield location, header.build_record(cells)


def parse_workbook(
    stream: IO[bytes], name: str, options: ReadingOptions, on_skip: Callable[[str], None]
) -> Iterator[LocatedRecord]:
    """Parse an .xlsx, .xls or .ods workbook.

    Args:
        stream: The file's bytes.
        name: The file's name in locations.
        options: The reading options.
        on_skip: Receives the location of each sheet that has no usable header.

    Yields:
        The location and the cells, by column name, of each row of each sheet.

    Raises:
        InputError: The file is not a workbook, or none of its sheets has a usable header.
    """
    from python_calamine import CalamineError, CalamineWorkbook

    errors: dict[str, InputError] = {}
    has_table = False
    try:
        with CalamineWorkbook.from_filelike(stream) as workbook:
            for sheet_name in workbook.sheet_names:
                location = f"{name}, sheet {sheet_name}"
                sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
                rows = sheet.to_python(skip_empty_area=False)
                try:
                    yield from _parse_sheet(rows, location, options)
                    has_table |= bool(rows)
                except InputError as error:
                    errors[location] = error
    except CalamineError as error:
        raise InputError(f"{name} is truncated, encrypted or not a workbook ({error}).") from error
    for location, sheet_error in errors.items():
        if not has_table:
            raise sheet_error
        on_skip(location)


def is_header_line(line: str, options: ReadingOptions) -> bool:
    """Return whether `line` names the text column and another known column, given `options`."""
    return _is_certain_header(_split_top_lines([line], options)[1][0], options)


def _parse_sheet(
    rows: list[list[Any]], location: str, options: ReadingOptions
) -> Iterator[LocatedRecord]:
    top_rows = [list(map(format_scalar, row)) for row in rows[:_HEADER_SEARCH_ROWS]]
    if not top_rows:
        return
    index = _find_header(top_rows, options)
    header = Header(top_rows[index])
    with handle_record_errors(f"{location}, row {index + 1}", raise_error):
        _require_header(top_rows, index, options)
        require_columns(header.names, options)
    for number, row in enumerate(rows[index + 1 :], index + 2):
        if header.is_data_row(list(map(str, row))):
            # A workbook stores integers as floats.
            cells = [int(c) if isinstance(c, float) and c.is_integer() else c for c in row]
            yield f"{location}, row {number}", header.build_record(cells)


def _strip_cells(cells: Sequence[str]) -> list[str]:
    return [cell.strip("\ufeff").strip() for cell in cells]


def _count_values(cells: Sequence[str]) -> int:
    return sum(map(bool, _strip_cells(cells)))


def _split_top_lines(
    lines: list[str], options: ReadingOptions
) -> tuple[list[str], list[list[str]]]:
    """Return the likeliest delimiter, or "", and the cells of each line, read as a header."""

    def score(row: tuple[str, list[str]]) -> tuple[bool, int, int]:
        columns = find_columns(tuple(row[1]), options)
        return "text" in columns, len(columns), len(row[1])

    delimiters, rows, quote_count = [], [], 0
    for line in lines:
        # A line within a quoted cell is never the header.
        text = "" if quote_count % 2 else line[:20_000].rstrip("\r\n")
        candidates = [
            (delimiter, next(csv.reader([text], delimiter=delimiter, skipinitialspace=True)))
            for delimiter in _DELIMITERS
        ]
        delimiter, cells = max(candidates, key=score)
        delimiters.append(delimiter if len(cells) > 1 else "")
        rows.append(cells)
        quote_count += line.count('"')
    return delimiters, rows


def _is_certain_header(cells: Sequence[str], options: ReadingOptions) -> bool:
    columns = find_columns(tuple(cells), options)
    return "text" in columns and len(columns) > 1


def _is_possible_header(rows: list[list[str]], index: int, options: ReadingOptions) -> bool:
    """Return whether the row names a text column, and is not data that contains such a word."""
    cells = rows[index]
    if "text" not in find_columns(tuple(cells), options):
        return False
    is_certain = _is_certain_header(cells, options)
    counts_above = list(map(_count_values, rows[:index]))
    if not any(counts_above) and (is_certain or options.text_column):
        return True
    if any(map(_DATA_CELL.search, cells)):
        return False
    # Title rows are narrower than the table, or are separated from it by a blank row.
    is_below_titles = not any(counts_above[-1:]) or max(counts_above) < _count_values(cells)
    is_type_value = cells[0].isdigit()  # as in "1,article,..."
    return is_certain or (is_below_titles and not is_type_value)


def _find_header(rows: list[list[str]], options: ReadingOptions) -> int:
    """Return the index of the header among `rows`, or else of the table's first row."""
    candidates = [i for i in range(len(rows)) if _is_possible_header(rows, i, options)]
    if not candidates:
        counts = list(map(_count_values, rows))
        multi_cell_indices = (index for index, count in enumerate(counts) if count > 1)
        return next(multi_cell_indices, counts.index(max(counts)))
    first, *later = candidates
    if not _is_certain_header(rows[first], options):  # it may be a title such as "Content"
        for index in later:
            is_wider = _count_values(rows[index]) > _count_values(rows[first])
            if is_wider and _is_certain_header(rows[index], options):
                return index
    return first


def _require_header(rows: list[list[str]], index: int, options: ReadingOptions) -> None:
    """Raise ValueError if the row that `_find_header` chose is data."""
    cells = rows[index]
    is_data = "text" in find_columns(tuple(cells), options) or any(map(_DATA_CELL.search, cells))
    if is_data and not _is_possible_header(rows, index, options):
        raise ValueError(
            f"the table has no header row that names a text column: {', '.join(cells):.200}. Add "
            'a first row such as "id,date,text", or name the text\'s column with --text-column.'
        )


class _RowParser:
    """Splits lines into rows with `csv`, and resynchronizes after a malformed row."""

    def __init__(self, lines: Iterator[_NumberedLine], delimiter: str) -> None:
        self._lines, self._delimiter = lines, delimiter
        self._pending: deque[_NumberedLine] = deque()
        self._consumed: list[_NumberedLine] = []  # the lines of the last row
        self._header = Header([])
        self._is_padded = False  # whether a space follows each delimiter
        self._is_quoted: bool | None = True  # None until a quote requires the decision
        self._key_indices: list[int] = []  # the columns by which a row's start is recognized
        self._last_row: list[str] = []
        # A quoted cell that stays open in a line before this one leads to the same error again.
        self._error_line_number = 0

    def peek_line_number(self) -> int:
        """Return the number of the next line, or 0 at the end of the file."""
        if not self._pending:
            self._pending.extend(islice(self._lines, 1))
        return self._pending[0][0] if self._pending else 0

    def read_header(self, options: ReadingOptions) -> Header:
        """Read the next row as the header, whose columns are matched using `options`."""
        self.peek_line_number()
        line = self._pending[0][1]
        self._is_padded = line.count(f"{self._delimiter} ") == line.count(self._delimiter) > 0
        self._header = header = Header(self.read_row())
        if self._delimiter in _OPTIONALLY_QUOTED and not line.startswith('"'):
            self._is_quoted = None
        columns = find_columns(tuple(header.names), options)
        keys = [columns[field][0] for field in ("id", "date") if field in columns]
        prose = columns.get("text", []) + columns.get("headline", [])
        keys = keys or [name for name in header.names[:1] if name not in prose]
        self._key_indices, self._last_row = list(map(header.names.index, keys)), []
        return header

    def read_row(self) -> list[str]:
        """Return the cells of the next row; raise ValueError, after skipping it, if malformed."""
        number, line = self._pending[0]
        if self._is_quoted is None and '"' in line:
            self._is_quoted = self._detect_quoting()
        try:
            cells = self._parse_row()
        except csv.Error as error:
            cells = self._split_line(line)
            if self._delimiter not in _OPTIONALLY_QUOTED or not self._header.fits(cells):
                last_number = self._skip_malformed_row()
                extent = f" Lines {number} to {last_number} were skipped." * (last_number > number)
                raise ValueError(
                    f"a quoted cell in this row is truncated or has an unescaped quote ({error}). "
                    f'Close it, and write each " inside it as "".{extent}'
                ) from error
            self._pending.extendleft(reversed(self._consumed[1:]))
        if line == records.OVERSIZED_LINE:
            last_number = self._skip_malformed_row()
            extent = f" Lines {number} to {last_number} were skipped." * (last_number > number)
            raise ValueError(records.format_size_error() + extent)
        require_decoded("".join(cells))
        if self._header.fits(cells) and any(cells):
            self._last_row = cells
        return cells

    def _split_line(self, line: str) -> list[str]:
        return line.rstrip("\r\n").split(self._delimiter)

    def _parse_row(self) -> list[str]:
        """Consume a row's lines and return its cells. Raises csv.Error."""
        self._consumed = [self._pending.popleft()]
        number, line = self._consumed[0]
        if not self._is_padded and (not self._is_quoted or '"' not in line):
            return self._split_line(line)
        host_limit = csv.field_size_limit()

        def iter_row_lines() -> Iterator[str]:
            size = 0
            while (size := size + len(self._consumed[-1][1])) <= records.MAX_RECORD_CHARACTERS:
                if size > host_limit:
                    csv.field_size_limit(records.MAX_RECORD_CHARACTERS)
                yield self._consumed[-1][1]
                if number < self._error_line_number or not self.peek_line_number():
                    return
                self._consumed.append(self._pending.popleft())
            raise csv.Error(f"it exceeds {records.MAX_RECORD_CHARACTERS:,} characters")

        reader = csv.reader(
            iter_row_lines(),
            delimiter=self._delimiter,
            skipinitialspace=self._is_padded,
            quoting=csv.QUOTE_MINIMAL if self._is_quoted else csv.QUOTE_NONE,
            strict=True,
        )
        try:
            return next(reader)
        except csv.Error:
            self._error_line_number = max(self._error_line_number, self._consumed[-1][0])
            raise
        finally:
            csv.field_size_limit(host_limit)  # the limit is global to the process

    def _skip_malformed_row(self) -> int:
        """Advance to the next line that starts a row, and return the last skipped line's number."""
        (last_number, first_line), *other_lines = self._consumed
        reference = self._last_row or self._split_line(first_line)[:1]
        indices = [index for index in self._key_indices if index < len(reference)]
        if first_line == records.OVERSIZED_LINE and not self._last_row:
            indices = []
        if indices:
            self._pending.extendleft(reversed(other_lines))
        else:  # nothing distinguishes a row from the rest of a cell
            last_number = self._consumed[-1][0]
        while number := self.peek_line_number():
            cells: list[str] = []
            with suppress(csv.Error):
                cells = self._parse_row()
            self._pending.extendleft(reversed(self._consumed))
            if self._header.fits(cells) and all(
                _get_shape(cells[index]) == _get_shape(reference[index]) for index in indices
            ):
                break
            self._pending.popleft()
            last_number = number
        return last_number

    def _detect_quoting(self) -> bool:
        """Return whether quotes delimit cells, by a vote of the rows in a sample from here on."""
        sample, size = list(self._pending), 0
        while size < _DIALECT_SAMPLE_CHARACTERS and (line := next(self._lines, None)):
            sample.append(line)
            self._pending.append(line)
            size += len(line[1])
        parser, votes = _RowParser(iter(sample), self._delimiter), 0
        while parser.peek_line_number():
            try:
                cells = parser._parse_row()
            except csv.Error:
                cells = []
                parser._pending.extendleft(reversed(parser._consumed[1:]))
                del parser._consumed[1:]
            votes += self._vote_on_quoting([line for _, line in parser._consumed], cells)
        return votes > 0

    def _vote_on_quoting(self, lines: list[str], cells: list[str]) -> int:
        """Return 1 if the `lines` of a row, parsed as `cells`, imply quoting; -1 if its absence."""
        raw_rows = list(map(self._split_line, lines))
        column_count = len(self._header.names)
        complete_count = sum(len(raw_cells) == column_count for raw_cells in raw_rows)
        is_escaped = len(cells) == column_count and any('"' in cell for cell in cells)
        if len(lines) > 1 and column_count == 1 and is_escaped:
            return 1
        if len(lines) > 1 and complete_count > max(len(lines) / 2, 1):
            return -1  # a quotation that spans rows
        if len(lines) > 1 or not complete_count:
            return int(self._header.fits(cells) and '"' in lines[0])
        raw_cells = raw_rows[0]
        if len(cells) != column_count or any('"' in c and c[0] != '"' for c in raw_cells):
            return -1  # a quoting writer would have escaped this quote
        return int(is_escaped or (column_count > 1 and all(c[:1] == '"' for c in raw_cells)))


def _get_shape(cell: str) -> tuple[bool, bool]:
    """Return whether `cell` has digits and inner spaces, which the rows of a table agree on."""
    return any(map(str.isdigit, cell)), " " in cell.strip()

"""Options for reading articles."""

import io
from typing import Literal

from pydantic import field_validator

from eventlens.runtime.settings import Settings

InputFormat = Literal["txt", "jsonl", "json", "csv", "tsv", "parquet", "xlsx", "html", "nexis"]
DateOrder = Literal["day-first", "month-first"]
STANDARD_INPUT = "-"


class ReadingOptions(Settings):
    """How to read articles. An option that is `None` is inferred from the input.

    Attributes:
        format: The format of every input file, regardless of its suffix.
        encoding: The encoding of text files.
        date_order: How to read a date such as 04/03/2021.
        text_column: The column or field that holds the text.
        id_column: The column or field that holds the id.
        headline_column: The column or field that holds the headline.
        date_column: The column or field that holds the publication date.
        redetect: Whether to discard the events, links and time expressions of the input.
    """

    format: InputFormat | None = None
    encoding: str = "utf-8"
    date_order: DateOrder | None = None
    text_column: str | None = None
    id_column: str | None = None
    headline_column: str | None = None
    date_column: str | None = None
    redetect: bool = False

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=name)
        except LookupError:
            raise ValueError(
                f'"{name}" is not a text encoding. Common ones: utf-8, cp1252, utf-16, gb18030.'
            ) from None
        return name

"""The arguments and options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Argument, Option

Inputs = Annotated[
    list[str],
    Argument(
        help="Text, JSON, CSV, Parquet, spreadsheet or HTML files, directories of them, or - for "
        "standard input."
    ),
]
ModelOption = Annotated[
    str | None,
    Option(
        "--model",
        metavar="BUNDLE",
        help='A bundle\'s directory, or "pretrained". '
        "[default: models/bundle if it exists, otherwise pretrained]",
    ),
]
RayOption = Annotated[
    str | None,
    Option("--ray", metavar="ADDRESS", envvar="EVENTLENS_RAY", help="Run on this Ray cluster."),
]


def _make_column_option(content: str) -> tuple[Any, None, Any]:
    help_text = f"The column with {content}, if its name is unusual."
    return str | None, None, Option(metavar="NAME", help=help_text)


# The type, default and declaration of the option for each field of `ReadingOptions`.
_READING_OPTIONS: dict[str, tuple[Any, Any, Any]] = {
    "format": (
        str | None,
        None,
        Option(metavar="KIND", help="txt, jsonl, json, csv, tsv, parquet, xlsx, html or nexis."),
    ),
    "encoding": (str, "utf-8", Option(metavar="NAME", help="The input's, such as cp1252.")),
    "date_order": (
        str | None,
        None,
        Option(metavar="ORDER", help="day-first or month-first, for 03/04/2021."),
    ),
    "text_column": _make_column_option("the text"),
    "id_column": _make_column_option("the id"),
    "headline_column": _make_column_option("the headline"),
    "date_column": _make_column_option("the publication date"),
    "redetect": (
        bool,
        False,
        Option("--redetect", help="Discard the input's events and links, and detect them again."),
    ),
}


def add_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the input options. It receives their values as the dict `reading`."""

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        reading = {name: arguments.pop(name) for name in _READING_OPTIONS}
        command(**arguments, reading=reading)

    parameters = [item for item in signature(command).parameters.values() if item.name != "reading"]
    parameters += [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])
        for name, (kind, default, option) in _READING_OPTIONS.items()
    ]
    run_command.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {item.name: item.annotation for item in parameters}
    return run_command

"""Features as Parquet tables, with one directory per group and one row per document."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from eventlens.documents import Document
from eventlens.evaluation.metrics import to_percent
from eventlens.features.java.model import DiscourseTree
from eventlens.features.model import (
    DocumentFeatures,
    EventDate,
    EventSyntax,
    Vectors,
    get_field_name,
)
from eventlens.features.parsing import Parse, Token
from eventlens.features.settings import Group
from eventlens.runtime.errors import InputError
from eventlens.runtime.files import write_atomically, write_json
from eventlens.storage import read_rows, read_table, write_rows

_SIGNS = {-1: "before", 0: "same_or_none", 1: "after"}


def _summarize_syntax(documents: Sequence[list[EventSyntax]]) -> dict[str, Any]:
    events = list(chain.from_iterable(documents))
    return {
        "events": len(events),
        "with_signal": _percent_true(event.signals for event in events),
        "with_arguments": _percent_true(event.arguments for event in events),
        "pos": _percent_by_label(event.pos for event in events),
        "tense": _percent_by_label(event.tense for event in events),
        "aspect": _percent_by_label(event.aspect for event in events),
    }


def _summarize_embeddings(documents: Sequence[Vectors]) -> dict[str, Any]:
    width = max((vectors.shape[1] for vectors in documents), default=0)
    return {"events": sum(map(len, documents)), "width": width}


def _summarize_frames(documents: Sequence[list[str | None]]) -> dict[str, Any]:
    frames = list(chain.from_iterable(documents))
    return {
        "events": len(frames),
        "with_frame": _percent_true(frames),
        "frames": len(set(frames) - {None}),
    }


def _summarize_discourse(trees: Sequence[DiscourseTree]) -> dict[str, Any]:
    labels = (label.partition("[")[0] for tree in trees for label in tree.labels)
    return {"units": sum(len(tree.units) for tree in trees), "relations": _percent_by_label(labels)}


def _summarize_dates(documents: Sequence[list[EventDate]]) -> dict[str, Any]:
    events = list(chain.from_iterable(documents))
    return {
        "events": len(events),
        "with_date": _percent_true(event.value for event in events),
        "with_date_in_sentence": _percent_true(event.nearest for event in events),
        "sign": _percent_by_label(_SIGNS[event.sign] for event in events),
    }


def _percent_true(values: Iterable[object]) -> float:
    flags = [bool(value) for value in values]
    return to_percent(sum(flags), len(flags))


def _percent_by_label(labels: Iterable[str]) -> dict[str, float]:
    counts = Counter(labels)
    return {label: to_percent(count, counts.total()) for label, count in sorted(counts.items())}


_INT, _STRINGS = pa.int32(), pa.list_(pa.string())


def _make_list_type(string_fields: str = "", **fields: pa.DataType) -> pa.DataType:
    """Return a list of structs with the space-separated `string_fields` and the other `fields`."""
    return pa.list_(pa.struct(dict.fromkeys(string_fields.split(), pa.string()) | fields))


_TOKENS = _make_list_type(  # in the order of Token's fields
    start=_INT, end=_INT, **dict.fromkeys(("lemma", "pos", "tag", "dep"), pa.string()), head=_INT
)
_SYNTAX = _make_list_type(
    "lemma pos tag tense aspect modal dependency marker",
    sentence=_INT,
    position=pa.float64(),
    token=_INT,
    negated=pa.bool_(),
    passive=pa.bool_(),
    governor=_INT,
    arguments=_make_list_type("role lemma text"),
    signals=_STRINGS,
)
_DATES = _make_list_type("value nearest", sign=_INT)
_VECTORS = pa.struct({"width": _INT, "values": pa.list_(pa.float32())})
_UNITS = _make_list_type(start=_INT, end=_INT)
_TREE = pa.struct({"units": _UNITS, "labels": _STRINGS, "depths": pa.list_(_INT)})


class _TableSpec(NamedTuple):
    directory: str
    column_type: pa.DataType
    summarize: Callable[[Any], dict[str, Any]]
    adapter: TypeAdapter[Any] | None  # None for vectors

    def dump_cell(self, value: Any) -> Any:
        if self.adapter:
            return self.adapter.dump_python(value)
        return {"width": value.shape[1], "values": value.ravel()}

    def load_cell(self, cell: pa.Scalar) -> Any:
        if self.adapter:
            return self.adapter.validate_python(cell.as_py())
        return np.array(cell["values"].values, np.float32).reshape(-1, cell["width"].as_py())


_SPECS: dict[Group, _TableSpec] = {
    "syntax": _TableSpec("parse", _SYNTAX, _summarize_syntax, TypeAdapter(list[EventSyntax])),
    "embeddings": _TableSpec("embed", _VECTORS, _summarize_embeddings, None),
    "frames": _TableSpec("frames", _STRINGS, _summarize_frames, TypeAdapter(list[str | None])),
    "discourse": _TableSpec("discourse", _TREE, _summarize_discourse, TypeAdapter(DiscourseTree)),
    "dates": _TableSpec("dates", _DATES, _summarize_dates, TypeAdapter(list[EventDate])),
}


def write_group(
    directory: Path, group: Group, documents: Sequence[Document], values: Sequence[Any]
) -> None:
    """Write one group's features.parquet, and its summary statistics as figures.json.

    Args:
        directory: The group's output directory.
        group: The feature group.
        documents: The documents, whose ids key the rows.
        values: Each document's value of `group`.
    """
    spec, column = _SPECS[group], get_field_name(group)
    rows = (
        {"id": document.id, column: spec.dump_cell(value)}
        for document, value in zip(documents, values, strict=True)
    )
    schema = pa.schema({"id": pa.string(), column: spec.column_type})
    write_rows(directory / "features.parquet", rows, schema)
    write_json(directory / "figures.json", {"documents": len(documents), **spec.summarize(values)})


def write_features(
    directory: Path, documents: Sequence[Document], features: Sequence[DocumentFeatures]
) -> None:
    """Write each extracted group of the `features` of `documents` under `directory`."""
    for group, spec in _SPECS.items():
        values = [getattr(item, get_field_name(group)) for item in features]
        if all(value is not None for value in values):
            with write_atomically(directory / spec.directory) as temporary_path:
                write_group(temporary_path, group, documents, values)


def read_features(directory: Path, groups: Iterable[Group]) -> dict[str, DocumentFeatures]:
    """Return the `groups` in `directory`, which is laid out like data/features, by document id."""
    fields: dict[str, dict[str, Any]] = {}
    for group in groups:
        spec, column = _SPECS[group], get_field_name(group)
        table = read_table(directory / spec.directory / "features.parquet")
        ids = table["id"].to_pylist()
        if fields and fields.keys() != set(ids):
            raise InputError(
                f"{directory / spec.directory} has other document ids than the other "
                "feature groups. Extract all groups again from one corpus."
            )
        for key, cell in zip(ids, table[column], strict=True):
            fields.setdefault(key, {})[column] = spec.load_cell(cell)
    return {key: DocumentFeatures(**values) for key, values in fields.items()}


def write_parses(directory: Path, parses: Iterable[Parse]) -> None:
    """Write `parses` to `directory`/tokens.parquet, in the row order of its features.parquet."""
    rows = ({"sentences": parse} for parse in parses)
    write_rows(directory / "tokens.parquet", rows, pa.schema({"sentences": pa.list_(_TOKENS)}))


def read_parses(directory: Path) -> list[Parse]:
    """Return the parses that `write_parses` wrote to `directory`."""
    return [
        [[Token(**token) for token in sentence] for sentence in row["sentences"]]
        for row in read_rows(directory / "tokens.parquet")
    ]

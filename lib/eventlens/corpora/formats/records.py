"""JSON and Parquet corpora: format detection, and the exports of annotation tools."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from eventlens.articles.native import parse_native_document, read_parquet_records
from eventlens.articles.records import (
    Record,
    parse_json_lines,
    parse_json_records,
    read_lines,
    read_text,
)
from eventlens.corpora.context import ReadContext
from eventlens.corpora.formats.conll import decode_tags
from eventlens.corpora.formats.json_formats import (
    Casie,
    Desed,
    Maven,
    OmniEvent,
    OneIe,
    Phee,
    RecordFormat,
    Schema,
)
from eventlens.documents import Document
from eventlens.text.sentences import trim_span

TAG_NAMES_FILE = "labels.txt"
_SPAN_FIELDS = ("spans", "entities", "annotations", "label", "labels")

type _LocatedRecords = Sequence[tuple[str, Record]]


class _ToolSpan(Schema):
    id: str | None = None
    start: int = Field(validation_alias=AliasChoices("start", "start_offset"))
    end: int = Field(validation_alias=AliasChoices("end", "end_offset"))
    label: str
    text: str = ""

    def to_native(self, **fields: object) -> Record:
        return {"start": self.start, "end": self.end, "text": self.text, **fields}


class _ToolRelation(Schema):
    head: str | _ToolSpan = Field(validation_alias=AliasChoices("head_span", "from_id"))
    child: str | _ToolSpan = Field(validation_alias=AliasChoices("child_span", "to_id"))
    label: str = Field(validation_alias=AliasChoices("label", "type"))


class _ToolExport(Schema):
    """A record of Prodigy or doccano: labeled character spans, and relations between them."""

    id: str = Field("", validation_alias=AliasChoices("id", AliasPath("meta", "id")))
    doc_id: str | None = Field(
        None, validation_alias=AliasChoices("doc_id", AliasPath("meta", "doc_id"))
    )
    text: str = Field(validation_alias=AliasChoices("text", "data"))
    spans: list[_ToolSpan | tuple[int, int, str]] = Field(
        [], validation_alias=AliasChoices(*_SPAN_FIELDS)
    )
    relations: tuple[_ToolRelation, ...] = ()
    answer: str = "accept"

    def convert_span(self, span: _ToolSpan | tuple[int, int, str] | str) -> _ToolSpan:
        """Return `span`, or the span with that id, without outer white space."""
        if isinstance(span, str):
            spans = {item.id: item for item in self.spans if isinstance(item, _ToolSpan)}
            if span not in spans:
                raise ValueError(f"a relation refers to the span id {span}, which is not defined.")
            span = spans[span]
        if isinstance(span, tuple):
            span = _ToolSpan(start=span[0], end=span[1], label=span[2])
        if span.end <= len(self.text) and (trimmed := trim_span(self.text, span.start, span.end)):
            return span.model_copy(update={**dict(trimmed), "text": span.text.strip()})
        return span


def read_records(path: Path, context: ReadContext) -> Iterator[Document]:
    """Yield the documents of the JSON, JSON Lines or Parquet file `path`, reporting to `context`.

    The format is detected once for the file, from the fields of its records.
    """
    if path.suffix.lower() == ".parquet":
        records = list(read_parquet_records(path))
    else:
        parse = parse_json_records if path.suffix.lower() == ".json" else parse_json_lines
        records = list(parse(read_lines(path), str(path), context.add_error))
    # Some formats differ only in their events, so prefer a record that has some.
    example = max(
        (record for _, record in records),
        key=lambda record: (bool(record.get("events")), _has_tool_spans(record)),
        default={},
    )
    if "ner_tags" in example:
        return _convert_tagged(records, _read_tag_names(path, context), context)
    if record_format := _detect_format(example):
        return _convert_published(records, record_format, context)
    if "events" not in example and _has_tool_spans(example):
        return _convert_tool_export(records, context)
    return _convert_native(records, context)


def _detect_format(record: Record) -> type[RecordFormat] | None:
    """Return the published corpus format of `record`, if it has one."""
    first_event = _get_first_item(record.get("events"))
    if "event_mentions" in record:
        return OneIe
    if "cyberevent" in record:
        return Casie
    if isinstance(record.get("sentence"), list) and "event" in record:
        return Phee
    if isinstance(record.get("content"), list):
        return Maven
    if isinstance(first_event, dict) and "triggers" in first_event:
        return OmniEvent
    if "text" not in record and ("sentence" in record or "tokens" in record):
        return Desed
    return None


def _get_first_item(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else None


def _has_tool_spans(record: Record) -> bool:
    return any(
        (isinstance(span, list) and len(span) == 3)
        or (isinstance(span, dict) and ("start" in span or "start_offset" in span))
        for span in (_get_first_item(record.get(name)) for name in _SPAN_FIELDS)
    )


def _convert_native(records: _LocatedRecords, context: ReadContext) -> Iterator[Document]:
    for location, record in records:
        with context.collect_errors(location):
            document = parse_native_document({**record, "date": None})
            if document.events is None and isinstance(_get_first_item(record.get("events")), dict):
                raise ValueError('each item of "events" needs "start" and "end" offsets.')
            context.defer_date(document, record.get("date"), location)
            yield document


def _convert_published(
    records: _LocatedRecords, record_format: type[RecordFormat], context: ReadContext
) -> Iterator[Document]:
    for location, record in records:
        with context.collect_errors(location):
            document, triggers = record_format.model_validate(record).convert()
            events = [context.build_event(document.text, item, location) for item in triggers]
            yield Document.model_validate({**dict(document), "events": list(filter(None, events))})


def _convert_tool_export(records: _LocatedRecords, context: ReadContext) -> Iterator[Document]:
    """Convert spans to triggers, and each relation's target to an argument of its source.

    A label whose spans are targets of relations in the file, but never sources, marks entities.
    """
    documents = []
    trigger_labels, argument_labels = set(), set()
    for location, record in records:
        with context.collect_errors(location):
            export = _ToolExport.model_validate(record)
            if export.answer != "accept":
                context.report.skipped_records.append(f'{location}: answer is "{export.answer}".')
                continue
            arguments = defaultdict(list)
            for relation in export.relations:
                head, child = map(export.convert_span, (relation.head, relation.child))
                arguments[head.start, head.end].append(child.to_native(role=relation.label))
                trigger_labels.add(head.label)
                argument_labels.add(child.label)
            events = [
                span.to_native(type=span.label, arguments=arguments[span.start, span.end])
                for span in map(export.convert_span, export.spans)
            ]
            fields = export.model_dump(include={"id", "doc_id", "text"}, exclude_none=True)
            documents.append(parse_native_document({**fields, "events": events}))
    entity_labels = argument_labels - trigger_labels
    for document in documents:
        events_kept = [event for event in document.events or [] if event.type not in entity_labels]
        yield document.with_events(events_kept)


class _TaggedRecord(Schema):
    """A Hugging Face token classification record."""

    id: str = ""
    doc_id: str | None = None
    tokens: list[str]
    ner_tags: list[int] | list[str]


def _convert_tagged(
    records: _LocatedRecords, tag_names: Sequence[str], context: ReadContext
) -> Iterator[Document]:
    for location, record in records:
        with context.collect_errors(location):
            tagged = _TaggedRecord.model_validate(record)
            tags = [_get_tag_name(tag, tag_names) for tag in tagged.ner_tags]
            meta = None if tagged.doc_id is None else {"doc_id": tagged.doc_id}
            document = decode_tags(tagged.tokens, tags)
            yield document.model_copy(update={"id": tagged.id, "meta": meta})


def _get_tag_name(tag: int | str, tag_names: Sequence[str]) -> str:
    if isinstance(tag, str):
        return tag
    if not 0 <= tag < len(tag_names):
        raise ValueError(
            f"ner_tags has the class id {tag}, but {len(tag_names)} tag names are known. List "
            f"them in order, one a line, in a file {TAG_NAMES_FILE} in the corpus directory."
        )
    return tag_names[tag]


def _read_tag_names(path: Path, context: ReadContext) -> list[str]:
    """Return the tag names from labels.txt, or from the metadata of a Parquet file `path`."""
    for directory in filter(None, (path.parent, context.root)):
        if (directory / TAG_NAMES_FILE).is_file():
            return [line.strip() for line in read_text(directory / TAG_NAMES_FILE).splitlines()]
    if path.suffix.lower() != ".parquet":
        return []
    import pyarrow.parquet as pq

    metadata = json.loads((pq.read_schema(path).metadata or {}).get(b"huggingface", "{}"))
    feature = metadata.get("info", {}).get("features", {}).get("ner_tags", {})
    class_label = _get_first_item(feature) or feature.get("feature", {})
    return list(class_label.get("names", []))

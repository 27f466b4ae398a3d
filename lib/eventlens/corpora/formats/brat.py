"""brat standoff files: X.ann marks spans of X.txt in T lines, and events in E lines."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from eventlens.articles.records import read_located_lines, read_text
from eventlens.corpora.context import LabeledSpan, ReadContext
from eventlens.documents import Document
from eventlens.runtime.errors import InputError

_SPAN_LINE = re.compile(
    r"(?P<id>T\S+)\t(?P<type>\S+) (?P<offsets>\d+ \d+(?:;\d+ \d+)*)\t(?P<text>.*)"
)
_EVENT_LINE = re.compile(r"(?P<id>E\S+)\s+(?P<type>\S+):(?P<trigger>T\S+)(?P<arguments>.*)")
_ARGUMENT = re.compile(r"(?P<role>\S+?)\d*:(?P<id>[TE]\S+)")  # Theme2 is a second Theme


def read_brat(path: Path, context: ReadContext) -> Iterator[Document]:
    """Yield the document of the .txt and .ann files named like `path`, reporting to `context`.

    E lines give the triggers and their arguments. In a corpus that has no E line at all, every
    T line is a trigger.
    """
    text_path, annotation_path = path.with_suffix(".txt"), path.with_suffix(".ann")
    if not text_path.is_file():
        raise InputError(f"{annotation_path} has no {text_path.name} in its directory.")
    text = read_text(text_path)
    spans: dict[str, tuple[str, LabeledSpan]] = {}
    event_lines: list[tuple[str, re.Match[str]]] = []
    for location, line in read_located_lines(annotation_path):
        with context.collect_errors(location):
            if line.startswith("T"):
                spans[line.split()[0]] = location, _parse_span(line, text)
            elif match := _EVENT_LINE.match(line):
                event_lines.append((location, match))
            elif line.startswith("E"):
                raise ValueError(f'expected "E1<tab>Type:T1 Role:T2", got "{line:.60}".')
    triggers = list(spans.values())
    if event_lines or context.has_brat_events:
        triggers = _merge_event_lines(event_lines, spans, context)
    events = (context.build_event(text, trigger, location) for location, trigger in triggers)
    yield Document(id=path.stem, text=text, events=list(filter(None, events)))


def _parse_span(line: str, text: str) -> LabeledSpan:
    """Parse a T line. A discontinuous span runs from its first fragment to its last."""
    if not (match := _SPAN_LINE.fullmatch(line)):
        raise ValueError(f'expected "T1<tab>Type start end<tab>text", got "{line:.60}".')
    fragments = [tuple(map(int, fragment.split())) for fragment in match["offsets"].split(";")]
    is_verified = " ".join(text[start:end] for start, end in fragments) == match["text"]
    offsets = fragments[0][0], fragments[-1][1]
    return LabeledSpan(offsets, None if is_verified else match["text"], match["type"])


def _merge_event_lines(
    event_lines: list[tuple[str, re.Match[str]]],
    spans: Mapping[str, tuple[str, LabeledSpan]],
    context: ReadContext,
) -> list[tuple[str, LabeledSpan]]:
    """Return one located trigger for each span and type, with the arguments of all its E lines."""
    trigger_ids = {match["id"]: match["trigger"] for _, match in event_lines}

    def get_span(identifier: str) -> LabeledSpan:
        span_id = trigger_ids.get(identifier, identifier)  # a nested event stands for its trigger
        if span_id not in spans:
            raise ValueError(f"the event refers to {span_id}, which the file does not define.")
        return spans[span_id][1]

    triggers: dict[tuple[str, str], tuple[str, LabeledSpan]] = {}
    for location, match in event_lines:
        with context.collect_errors(location):
            key = match["type"], match["trigger"]
            trigger = triggers[key][1] if key in triggers else get_span(match["trigger"])
            arguments = [
                get_span(identifier)._replace(label=role)
                for role, identifier in _ARGUMENT.findall(match["arguments"])
            ]
            merged = list(dict.fromkeys([*(trigger.arguments or []), *arguments]))
            triggers[key] = location, trigger._replace(label=match["type"], arguments=merged)
    return list(triggers.values())

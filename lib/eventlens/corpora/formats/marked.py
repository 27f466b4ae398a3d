"""Text with inline event markup, for people to edit: `It [sank|Disaster|Foreground]`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from eventlens.articles.records import read_located_lines
from eventlens.corpora.context import ReadContext
from eventlens.documents import Argument, Document, Event, Link, Sentence

_SEGMENT = re.compile(r"\[(?P<event>(?:\\.|[^\\\[\]])*)\]|(?P<text>(?:\\.?|[^\\\[\]])+)|.")
_FIELD = re.compile(r"(?:^|\|)((?:\\.|[^\\|])*)")
_ESCAPE = re.compile(r"\\([\\\[\]|@])")
_EVENT_USAGE = (
    "An event is [trigger|Type], [trigger|Type|Ground] or [trigger|Type|Ground|name]. "
    "Write a literal bracket as \\[ or \\]."
)
_LINK_USAGE = {
    "coreference": "@coreference NAME NAME...",
    "subevent": "@subevent PARENT CHILD...",
    "temporal": "@temporal NAME NAME before|after|overlap",
}


def read_marked(path: Path, context: ReadContext) -> Iterator[Document]:
    """Yield the articles of `path`, which blank lines separate, reporting to `context`."""
    lines = ((location, line.strip()) for location, line in read_located_lines(path))
    for is_article, block in groupby(lines, key=lambda located: bool(located[1])):
        if is_article:
            builder = _ArticleBuilder()
            # Sentences are read first, so that a directive may precede the events that it names.
            for location, line in sorted(block, key=lambda located: located[1].startswith("@")):
                with context.collect_errors(location):
                    builder.add_line(line, location)
            with context.collect_errors(location):
                document = builder.build_document()
                context.defer_date(document, builder.header.get("date"), builder.date_location)
                yield document


@dataclass
class _ArticleBuilder:
    text: str = ""
    header: dict[str, str] = field(default_factory=dict)
    date_location: str = ""
    sentences: list[Sentence] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    event_indices: dict[str, int] = field(default_factory=dict)  # by event name
    links: list[Link] = field(default_factory=list)

    def add_line(self, line: str, location: str) -> None:
        if not line.startswith("@"):
            self._add_sentence(line)
            return
        key, *rest = line.split(maxsplit=1)
        key, value = key.removeprefix("@"), "".join(rest)
        if key in self.header:
            raise ValueError(f"duplicate @{key}. Put a blank line between articles.")
        if key in ("id", "headline", "date"):
            self.header[key] = value
            if key == "date":
                self.date_location = location
        elif key == "argument":
            self._add_argument(value)
        elif key in _LINK_USAGE:
            self._add_links(key, value.split())
        else:
            raise ValueError(
                f"unknown directive @{key}. Accepted: @id, @headline, @date, @argument, "
                "@coreference, @subevent, @temporal. Start a sentence with \\@ for a literal @."
            )

    def build_document(self) -> Document:
        if not self.text:
            raise ValueError("these @ lines have no sentences. Remove the blank line between them.")
        return Document(
            id=self.header.get("id", ""),
            headline=self.header.get("headline"),
            text=self.text,
            sentences=self.sentences,
            events=self.events,
            links=self.links or None,
        )

    def _add_sentence(self, line: str) -> None:
        self.text += "\n" if self.text else ""
        start = len(self.text)
        for segment in _SEGMENT.finditer(line):
            if segment["event"] is not None:
                self._add_event(segment["event"])
            elif segment["text"]:
                self.text += _ESCAPE.sub(r"\1", segment["text"])
            else:
                raise ValueError(
                    f"unmatched {segment[0]} at column {segment.end()}. {_EVENT_USAGE}"
                )
        self.sentences.append(Sentence(start=start, end=len(self.text)))

    def _add_event(self, markup: str) -> None:
        fields = [_ESCAPE.sub(r"\1", part) for part in _FIELD.findall(markup)]
        if not 2 <= len(fields) <= 4 or not fields[0].strip() or markup.startswith("|"):
            raise ValueError(f"[{markup}] is not an event. {_EVENT_USAGE}")
        trigger, event_type, ground, name = [*fields, "", ""][:4]
        if name in self.event_indices:
            raise ValueError(f'two events are named "{name}". Join mentions with @coreference.')
        offsets = {"start": len(self.text), "end": len(self.text) + len(trigger)}
        labels = {"type": event_type.strip() or None, "ground": ground.strip() or None}
        self.events.append(Event.model_validate(offsets | labels))
        self.text += trigger
        if name:
            self.event_indices[name] = len(self.events) - 1

    def _get_event_index(self, name: str) -> int:
        if name not in self.event_indices:
            names = ", ".join(self.event_indices) or "none"
            raise ValueError(f'no event of this article is named "{name}". Its names: {names}.')
        return self.event_indices[name]

    def _add_argument(self, value: str) -> None:
        """Add "NAME ROLE TEXT" at the occurrence of TEXT that is nearest to the trigger."""
        if len(fields := value.split(maxsplit=2)) < 3:
            raise ValueError("write an argument as @argument NAME ROLE TEXT.")
        name, role, text = fields
        event = self.events[self._get_event_index(name)]
        line_start = self.text.rfind("\n", 0, event.start) + 1
        sentence = self.text[line_start:].partition("\n")[0]
        pattern = rf"(?<![A-Za-z]){re.escape(text)}(?![A-Za-z])"
        starts = [line_start + match.start() for match in re.finditer(pattern, sentence)]
        if not starts:
            raise ValueError(f'"{text}" does not occur in the sentence of the event "{name}".')
        start = min(starts, key=lambda offset: abs(offset - event.start))
        argument = Argument(start=start, end=start + len(text), role=role)
        event.arguments = [*(event.arguments or []), argument]

    def _add_links(self, kind: str, words: list[str]) -> None:
        has_valid_length = len(words) == 3 if kind == "temporal" else len(words) >= 2
        if not has_valid_length or len(set(words)) < len(words):
            raise ValueError(f"write this link as {_LINK_USAGE[kind]}, with different names.")
        label = {"coreference": "same", "subevent": "parent-child"}.get(kind) or words.pop()
        source, *targets = map(self._get_event_index, words)
        self.links += [
            Link.model_validate({"kind": kind, "source": source, "target": target, "label": label})
            for target in targets
        ]

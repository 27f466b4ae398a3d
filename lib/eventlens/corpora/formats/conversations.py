"""Conversations for the role models: the native format, MTS-Dialog's and FOSAED's."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from eventlens.articles.records import parse_json_lines, read_lines, read_text
from eventlens.corpora.context import ReadContext
from eventlens.documents import Conversation, Turn
from eventlens.runtime.files import read_json

_LONG_NUMBER = re.compile(r"\d(?:[ -]?\d){4,}")


def read_conversations(path: Path, context: ReadContext) -> Iterator[Conversation]:
    """Yield the conversations of the JSON Lines file `path`, reporting to `context`."""
    for location, record in parse_json_lines(read_lines(path), str(path), context.add_error):
        with context.collect_errors(location):
            yield Conversation.model_validate(record)


def read_mts_dialog(path: Path) -> Iterator[Conversation]:
    """Yield the conversations of the CSV file `path`. Relatives are Patient, clinicians Doctor."""
    for row in csv.DictReader(io.StringIO(read_text(path), newline="")):
        turns = (
            Turn(role="Patient" if re.search("Patient|family", speaker) else "Doctor", text=text)
            for speaker, text in _parse_turns(row["dialogue"].splitlines())
        )
        yield Conversation(turns=list(turns))


def read_fosaed_conversations(path: Path) -> Iterator[Conversation]:
    """Yield the service logs of the JSON file `path`, with phone and order numbers masked."""
    for record in read_json(path):
        turns = (
            Turn(role=speaker, text=_LONG_NUMBER.sub("***", text))
            for speaker, text in _parse_turns(line.rstrip(",") for line in record["content"])
            if speaker in ("用户", "客服")  # other prefixes mark automatic notices
        )
        yield Conversation(turns=list(turns))


def _parse_turns(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield the speaker and the text of each non-empty "speaker: text" line."""
    for line in lines:
        speaker, _, text = line.partition(":")
        if text.strip():
            yield speaker.strip(), text.strip()

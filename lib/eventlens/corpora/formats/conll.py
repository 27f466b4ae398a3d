"""Token-tag formats: CoNLL columns, and the tag decoding that Hugging Face records share."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from eventlens.articles.records import read_located_lines
from eventlens.corpora.context import ReadContext
from eventlens.corpora.tokens import TextBuilder, detokenize
from eventlens.documents import Document, Event

_TAG = re.compile(r"O|(?P<prefix>[BIESLU])(?:-(?P<type>.+))?")
_DOCUMENT_START = "-DOCSTART-"
_METADATA_COMMENT = re.compile(r"# [\w ]+ = ")


@dataclass
class _Sentence:
    location: str
    document_number: int  # of the preceding -DOCSTART- line, or 0
    rows: list[list[str]] = field(default_factory=list)  # the columns before the tag
    tags: list[str] = field(default_factory=list)


def is_conll(line: str) -> bool:
    """Return whether `line` is a CoNLL row or a document separator."""
    words = line.split()
    return bool(words) and (words[0] == _DOCUMENT_START or bool(_TAG.fullmatch(words[-1])))


def read_conll(path: Path, context: ReadContext) -> Iterator[Document]:
    """Yield a document for each sentence of `path`, reporting to `context`.

    The tag is the last column. The token is the first, or follows a column of token indices.
    """
    sentences = _read_sentences(path, context)
    column = _find_token_column(sentences)
    for sentence in sentences:
        with context.collect_errors(sentence.location):
            document = decode_tags([row[column] for row in sentence.rows], sentence.tags)
            if sentence.document_number:
                document.meta = {"doc_id": f"{path.stem}-{sentence.document_number}"}
            yield document


def decode_tags(tokens: Sequence[str], tags: Sequence[str]) -> Document:
    """Return the one-sentence document of `tokens` and their BIO, IOB1, BIOES or BILOU `tags`.

    Raises:
        ValueError: A tag is in none of those schemes, or the two lengths differ.
    """
    if len(tokens) != len(tags):
        raise ValueError(f"there are {len(tokens)} tokens but {len(tags)} tags.")
    spans: list[tuple[int, int, str | None]] = []
    is_open = False
    for index, tag in enumerate(tags):
        if not (match := _TAG.fullmatch(tag)):
            raise ValueError(f'expected a tag such as O, B-Type or I-Type, got "{tag:.60}".')
        if is_open and match["prefix"] in ("I", "E", "L") and match["type"] == spans[-1][2]:
            spans[-1] = (spans[-1][0], index + 1, match["type"])
        elif match["prefix"]:
            spans.append((index, index + 1, match["type"]))
        is_open = match["prefix"] in ("B", "I")
    builder = TextBuilder()
    builder.add_sentence(*detokenize(tokens))
    events = []
    for first, last, event_type in spans:
        start, end = builder.get_offsets(0, first, last)
        events.append(Event(start=start, end=end, type=event_type))
    return Document(text=builder.text, sentences=builder.sentences, events=events)


def _read_sentences(path: Path, context: ReadContext) -> list[_Sentence]:
    sentences: list[_Sentence] = []
    document_number, starts_sentence = 0, True
    for location, line in read_located_lines(path):
        if not line.strip() or line.startswith(_DOCUMENT_START):
            document_number += bool(line.strip())
            starts_sentence = True
        elif not (_METADATA_COMMENT.match(line) or (line.startswith("# ") and not is_conll(line))):
            if starts_sentence:
                sentences.append(_Sentence(location, document_number))
                starts_sentence = False
            with context.collect_errors(location):
                columns, tag = _parse_row(line)
                sentences[-1].rows.append(columns)
                sentences[-1].tags.append(tag)
    return sentences


def _parse_row(line: str) -> tuple[list[str], str]:
    *columns, tag = line.rstrip().split("\t") if "\t" in line.rstrip() else line.split()
    has_token = columns or line[0].isspace()  # in Chinese corpora a space can be a token
    if not (has_token and _TAG.fullmatch(tag.strip())):
        raise ValueError(f'"{line:.60}" is not a token and its tag: O, B-Type or I-Type.')
    return columns or [""], tag.strip()


def _find_token_column(sentences: Sequence[_Sentence]) -> int:
    """Return the column after the leading numeric columns, which ids may precede, or else 0."""
    column_count = min((len(row) for sentence in sentences for row in sentence.rows), default=0)
    token_column = 0
    for column in range(column_count - 1):
        values = [{row[column] for row in sentence.rows} for sentence in sentences]
        if all(value.isdigit() for value in set().union(*values)):
            token_column = column + 1
        elif token_column or any(len(sentence_values) > 1 for sentence_values in values):
            break
    return token_column

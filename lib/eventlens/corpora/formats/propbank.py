"""PropBank's predicates on the English Web Treebank, with the roles agent, patient and place.

PropBank's files hide the words, so each is joined to the treebank file of the same name.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from eventlens.corpora.tokens import TextBuilder, align_tokens
from eventlens.documents import Argument, Document, Event

_ROLES = {"ARG0": "agent", "ARG1": "patient", "ARGM-LOC": "place"}
_AUXILIARY_ROLESET = re.compile(r"be\.\d+|have\.0[12]|do\.01|get\.03|become\.03")
_ROLESET_COLUMN, _FIRST_ARGUMENT_COLUMN = 7, 8
_TEXT_COMMENT = "# text = "

type _Rows = list[list[str]]


@dataclass(frozen=True)
class _Token:
    """A word of the treebank."""

    form: str
    pos: str
    head: int  # index in the sentence, or -1 for the root
    relation: str


def read_propbank(skeleton_path: Path, treebank_path: Path) -> tuple[Document, int]:
    """Read one document from its .gold_skel file and its CoNLL-U file.

    Auxiliaries and "be" are not events. ARG0 becomes agent, ARG1 patient unless it is a clause,
    and ARGM-LOC place, each without a leading preposition.

    Returns:
        The document, and the number of sentences omitted because the two files tokenize them
        differently.
    """
    skeletons = [
        [line.split() for line in block.splitlines()] for block in _read_blocks(skeleton_path)
    ]
    sentences = [_parse_conllu(block) for block in _read_blocks(treebank_path)]
    builder = TextBuilder()
    events: list[Event] = []
    if len(skeletons) == len(sentences):
        for rows, (text, tokens) in zip(skeletons, sentences, strict=True):
            if len(rows) == len(tokens):
                builder.add_sentence(*align_tokens([token.form for token in tokens], text))
                events += _build_events(rows, tokens, builder)
    document = Document(
        id=skeleton_path.name.removesuffix(".xml.gold_skel"),
        text=builder.text,
        sentences=builder.sentences,
        events=events,
    )
    return document, len(skeletons) - len(builder.token_offsets)


def _read_blocks(path: Path) -> list[str]:
    return re.split(r"\n\s*\n", path.read_text(encoding="utf-8").strip())


def _parse_conllu(block: str) -> tuple[str | None, list[_Token]]:
    """Return the text and the words of the CoNLL-U sentence `block`."""
    text, tokens = None, []
    for line in block.split("\n"):
        fields = line.split("\t")
        if line.startswith(_TEXT_COMMENT):
            text = line.removeprefix(_TEXT_COMMENT)
        elif fields[0].isdigit():
            tokens.append(_Token(fields[1], fields[3], int(fields[6]) - 1, fields[7].split(":")[0]))
    return text, tokens


def _build_events(rows: _Rows, tokens: Sequence[_Token], builder: TextBuilder) -> Iterator[Event]:
    """Yield the events of the last sentence in `builder`, whose PropBank columns are `rows`."""
    sentence_index = len(builder.token_offsets) - 1
    predicates = [index for index, row in enumerate(rows) if row[_ROLESET_COLUMN] != "-"]
    for column, index in enumerate(predicates, _FIRST_ARGUMENT_COLUMN):
        if tokens[index].pos == "AUX" or _AUXILIARY_ROLESET.fullmatch(rows[index][_ROLESET_COLUMN]):
            continue
        spans = list(_parse_brackets([row[column] for row in rows]))
        discontinuous = {label.removeprefix("C-") for label, _ in spans if label.startswith("C-")}
        arguments = []
        for label, span in spans:
            is_clause = label == "ARG1" and (label in discontinuous or _is_clause(tokens, span))
            if label in _ROLES and not is_clause:
                first = span.start + (len(span) > 1 and tokens[span.start].pos == "ADP")
                start, end = builder.get_offsets(sentence_index, first, span.stop)
                arguments.append(Argument(start=start, end=end, role=_ROLES[label]))
        start, end = builder.get_offsets(sentence_index, index, index + 1)
        yield Event(start=start, end=end, arguments=arguments)


def _parse_brackets(cells: Sequence[str]) -> Iterator[tuple[str, range]]:
    """Yield the label and token range of each span in a column such as "(ARG0*", "*", "*)"."""
    label, start = "", 0
    for index, cell in enumerate(cells):
        if cell.startswith("("):
            label, start = cell.strip("(*)"), index
        if cell.endswith(")"):
            yield label, range(start, index + 1)


def _is_clause(tokens: Sequence[_Token], span: range) -> bool:
    """Return whether the syntactic head of `span` is a verb or the head of a clause."""
    heads = [
        index for index in span if tokens[index].head not in span and tokens[index].pos != "PUNCT"
    ]
    has_subject = any(
        tokens[index].head in heads and tokens[index].relation in ("nsubj", "cop") for index in span
    )
    return has_subject or any(
        tokens[index].pos in ("VERB", "AUX") or tokens[index].relation in ("ccomp", "csubj")
        for index in heads
    )

"""Part-of-speech tags, lemmas and dependencies from spaCy, within given sentence boundaries."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eventlens.documents import Document, Sentence, Span
from eventlens.features.java.model import SplitText
from eventlens.runtime.batching import batch_by_token_budget
from eventlens.runtime.cache import digest_code, digest_files, digest_values
from eventlens.runtime.errors import InputError, ModelError
from eventlens.runtime.jobs import Job

# Line breaks and invisible spaces would become tokens and mislead the parser. Chunks are limited
# to 120 characters because the tokenizer takes quadratic time in their length.
_CHUNK = re.compile(r"[^\s\u200b\ufeff]{1,120}")
_UNUSED_PIPES = ["ner", "senter"]
_BATCH_TOKENS = 4000


class Token(NamedTuple):
    """A parsed token. Offsets are code points into the document's text."""

    start: int
    end: int
    lemma: str  # lowercase
    pos: str  # Universal Dependencies
    tag: str  # Penn Treebank
    dep: str
    head: int  # index in the sentence; a root is its own head


Parse = list[list[Token]]  # each sentence's tokens


def to_split_text(document: Document) -> SplitText:
    """Return the text and sentences of `document`, raising `InputError` if it has no sentences."""
    if document.sentences is None:
        raise InputError(f"Document {document.id!r} has no sentences. Use split_sentences first.")
    return SplitText(name=document.id, text=document.text, sentences=document.sentences)


def make_parse_job(model: str) -> Job[SplitText, Parse]:
    """Return the job that parses texts with the spaCy pipeline `model`, a name or directory."""
    source = Path(model).absolute() if Path(model).is_dir() else model
    version = digest_values(
        _get_model_version(source), metadata.version("spacy"), digest_code("features/parsing.py")
    )
    return Job("parse", partial(_load_pipeline, source), Parse, version, chunk_size=64)


def _get_model_version(model: str | Path) -> str:
    if isinstance(model, Path):
        return digest_files([model])
    try:
        return f"{model} {metadata.version(model)}"
    except metadata.PackageNotFoundError as error:
        raise ModelError(
            f'The spaCy model "{model}" is not installed.\n'
            f"Install it with: python -m spacy download {model}"
        ) from error


@contextmanager
def _load_pipeline(model: str | Path) -> Iterator[Callable[[list[SplitText]], list[Parse]]]:
    import spacy  # slow to import, and unused if all results are cached

    try:
        pipeline = spacy.load(model, exclude=_UNUSED_PIPES)
    except (OSError, ValueError) as error:
        raise ModelError(f'The spaCy model "{model}" cannot be loaded: {error}') from error
    if missing := {"tagger", "parser", "lemmatizer"} - set(pipeline.pipe_names):
        raise ModelError(
            f'The spaCy model "{model}" has no {", ".join(sorted(missing))}. '
            "Use a full English pipeline, such as en_core_web_sm."
        )
    yield partial(_parse_texts, pipeline)


def _parse_texts(pipeline: Any, texts: list[SplitText]) -> list[Parse]:
    sentences = [
        _tokenize_sentence(pipeline, text.text, span) for text in texts for span in text.sentences
    ]
    parsed: Parse = [[] for _ in sentences]
    for batch in batch_by_token_budget([len(doc) for doc, _ in sentences], _BATCH_TOKENS):
        docs = pipeline.pipe((sentences[index][0] for index in batch), batch_size=len(batch))
        for index, doc in zip(batch, docs, strict=True):
            parsed[index] = [_convert_token(token, sentences[index][1]) for token in doc]
    results = iter(parsed)
    return [[next(results) for _ in text.sentences] for text in texts]


def _tokenize_sentence(pipeline: Any, text: str, sentence: Sentence) -> tuple[Any, list[int]]:
    """Return `sentence` as a single-sentence spaCy Doc, and each token's offset in `text`."""
    chunks = list(_CHUNK.finditer(text, sentence.start, sentence.end))
    doc = pipeline.tokenizer(" ".join(chunk[0] for chunk in chunks))
    offsets = [offset for chunk in chunks for offset in range(chunk.start(), chunk.end() + 1)]
    sentence_starts = np.where(np.arange(len(doc)) == 0, 1, -1).astype(np.uint64)
    return doc.from_array(["SENT_START"], sentence_starts), [offsets[token.idx] for token in doc]


def _convert_token(token: Any, starts: list[int]) -> Token:
    start, lemma = starts[token.i], token.lemma_.lower()
    return Token(start, start + len(token), lemma, token.pos_, token.tag_, token.dep_, token.head.i)


_FUNCTION_DEPENDENCIES = {"aux", "auxpass", "det", "mark", "neg", "punct"}


@dataclass(eq=False, slots=True)
class Word:
    """A token as a node of a dependency tree."""

    index: int  # in the document's words
    sentence: int
    form: str  # lowercase
    start: int
    end: int
    lemma: str
    pos: str
    tag: str
    dep: str
    head: Word | None = field(default=None, repr=False)
    children: list[Word] = field(default_factory=list, repr=False)

    def get_dependents(self, *labels: str) -> list[Word]:
        """Return the children whose dependency label is one of `labels`."""
        return [child for child in self.children if child.dep in labels]

    def iter_ancestors(self) -> Iterator[Word]:
        """Yield the head, its head and so on up to the root."""
        word = self
        while word.head:
            word = word.head
            yield word


class Tree:
    """The dependency trees of all sentences of `text`, built from its `parse`."""

    def __init__(self, text: str, parse: Parse) -> None:
        self.text = text
        self.words: list[Word] = []
        for sentence, tokens in enumerate(parse):
            words = [
                Word(index, sentence, text[token.start : token.end].lower(), *token[:-1])
                for index, token in enumerate(tokens, len(self.words))
            ]
            for word, token in zip(words, tokens, strict=True):
                if (head := words[token.head]) is not word:
                    word.head = head
                    head.children.append(word)
            self.words += words

    def find_index(self, offset: int) -> int:
        """Return the index of the first word that ends after the character `offset`."""
        return bisect_right(self.words, offset, key=lambda word: word.end)

    def get_words(self, span: Span) -> list[Word]:
        """Return the words that overlap `span`."""
        last = bisect_left(self.words, span.end, key=lambda word: word.start)
        return self.words[self.find_index(span.start) : last]

    def find_head(self, span: Span) -> Word | None:
        """Return the head of `span`, preferring content words, or `None` if it is blank."""
        words = self.get_words(span)
        words = [word for word in words if not _is_function_word(word)] or words
        members = set(words)
        return next((word for word in words if word.head not in members), None)

    def get_neighbor(self, word: Word, offset: int) -> Word | None:
        """Return the word `offset` positions from `word`, or `None` if outside its sentence."""
        index = word.index + offset
        is_valid = 0 <= index < len(self.words) and self.words[index].sentence == word.sentence
        return self.words[index] if is_valid else None


def _is_function_word(word: Word) -> bool:
    """The parser may make "was" or "re" the head of "was re-elected"."""
    return word.dep in _FUNCTION_DEPENDENCIES or word.pos == "AUX" or word.form in ("re", "co", "-")

"""Turning a document into model inputs. Training and inference share this module.

The encoder reads *windows* of subword tokens and yields a vector for each *word*. The heads read
*nodes*: the events and candidate time expressions, in text order.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import regex
from numpy.typing import NDArray
from tokenizers import Tokenizer

from eventlens.documents import Document, Span
from eventlens.inference.config import FrameLexicon, JointConfig
from eventlens.text.times import TimeCandidate

type Indices = NDArray[np.int64]

MAX_HEADLINE_TOKENS = 32  # repeated as context in each window
MAX_ARGUMENT_DISTANCE = 48  # words between a trigger and either end of its argument
MAX_FRAME_CANDIDATES = 32
PADDING, EVENT_NODE, TIME_NODE = range(3)

# A token's shape is its word's letter case plus one position code.
LOWER_CASE, TITLE_CASE, UPPER_CASE = range(3)
CASE_COUNT = 3
SENTENCE_START, PARAGRAPH_START, HEADLINE, FIRST_WINDOW = 3, 6, 9, 12
SHAPE_COUNT = 15

# Format characters (soft hyphen, zero-width space) do not end a word.
_WORD = regex.compile(
    r"""(?V1m)(?P<markup>(?:https?://|www\.)[^\s<>"]*[\w/]|[\w.+-]{1,64}@[\w-]{1,64}\.[\w.-]*\w"""
    r"|(?<=^(?:Last |First )?)(?i:updated|published|posted)"
    r"(?=(?: on| at)?:? +(?:\w+[.,]? ){0,2}\d[^\n]{0,40}(?<![a-z]\.)$))"
    r"|\p{Han}|[[\p{L}\p{N}]--\p{Han}][[\p{L}\p{N}\p{M}\p{Cf}]--\p{Han}]*(?<!\p{Cf})|[^\s\p{Cf}]"
)
# "OSLO, March 8 (Wire) - " or "DAYTON, Ohio — ", at the start of one of the first lines.
_DATELINE = regex.compile(
    r"(?m)^ *(?:(?:[\p{Lu}\p{N}][\w.,'’/]{0,20} ){0,7}\([\p{L}\p{N} .,&/]{2,30}\) ?[-–—_]{1,2}"
    r"|\p{Lu}{3}[\p{Lu} .'’/]{0,30}(?:,(?: [\p{Lu}\p{N}][\w.]*,?){1,5})?"
    r"(?: [-–_]{1,2} | ?(?:—|--))) ?(?=[\p{Lu}\p{N}\"“])"
)
_MAX_DATELINE_OFFSET = 300
_FORMAT_CHARACTERS = regex.compile(r"\p{Cf}")


@dataclass(frozen=True)
class Window:
    """One encoder input: `[CLS] headline [SEP] text [SEP]`."""

    token_ids: Indices
    shapes: Indices
    word_tokens: Indices  # the position of the first token of each word that starts here


@dataclass(frozen=True)
class Encoding:
    """A document's words, with character offsets, and the windows that cover each of them once."""

    word_starts: Indices
    word_ends: Indices
    word_sentences: Indices
    is_markup: NDArray[np.bool_]  # URLs, e-mail addresses and timestamp labels: never triggers
    windows: list[Window]

    def find_words(self, spans: Sequence[Span | TimeCandidate]) -> Indices:
        """Return the indices of the first and last word of each of `spans`, shaped [spans, 2]."""
        first = np.searchsorted(self.word_ends, [span.start for span in spans], side="right")
        first = np.minimum(first, len(self.word_ends) - 1)
        last = np.searchsorted(self.word_starts, [span.end for span in spans]) - 1
        return np.stack([first, np.maximum(first, last)], axis=1).astype(np.int64)


@dataclass(frozen=True)
class Nodes:
    """The inputs of the heads, with a row for each node. Padding is -1."""

    words: Indices  # [nodes, 2], the first and last word
    features: Indices  # [nodes, 3], the node kind, sentence index and stem hash
    argument_words: Indices  # [nodes, width], the words that an argument can cover
    frame_candidates: Indices  # [nodes, candidates]
    event_rows: Indices  # the row of each event
    time_rows: Indices  # the row of each time candidate


def encode_document(document: Document, tokenizer: Tokenizer, config: JointConfig) -> Encoding:
    """Split `document`, which has sentences, into words and windows of `config.window_size`."""
    text = document.text
    matches = list(_WORD.finditer(text))
    starts, ends = np.array([match.span() for match in matches], np.int64).reshape(-1, 2).T
    is_markup = np.array([match.lastgroup is not None for match in matches], bool)
    sentence_starts = [sentence.start for sentence in document.sentences or []]
    if dateline := _DATELINE.search(text, endpos=_MAX_DATELINE_OFFSET):
        # As a sentence of its own, it cannot be part of an argument of the lead.
        sentence_starts = sorted({*sentence_starts, dateline.end()})
    sentences = np.maximum(np.searchsorted(sentence_starts, starts, side="right") - 1, 0)
    if not matches:
        return Encoding(starts, ends, sentences, is_markup, [])

    word_shapes = np.array([_get_letter_case(match[0]) for match in matches], np.int64)
    first_words = np.flatnonzero(np.diff(sentences, prepend=-1))
    for word in first_words.tolist():
        starts_paragraph = word == 0 or "\n" in text[ends[word - 1] : starts[word]]
        word_shapes[word] += PARAGRAPH_START if starts_paragraph else SENTENCE_START

    tokens = tokenizer.encode(text, add_special_tokens=False)
    token_ids = np.array(tokens.ids or [config.sep_token_id], np.int64)
    token_starts, token_ends = np.array(tokens.offsets or [(0, 0)], np.int64).T
    word_tokens = np.minimum(np.searchsorted(token_ends, starts, side="right"), len(token_ids) - 1)
    token_words = np.minimum(np.searchsorted(ends, token_starts, side="right"), len(ends) - 1)
    shapes = word_shapes[token_words]

    headline = tokenizer.encode(document.headline or "", add_special_tokens=False).ids
    headline = headline[: min(MAX_HEADLINE_TOKENS, config.window_size // 4)]
    prefix = [config.cls_token_id, *headline, config.sep_token_id]
    capacity = config.window_size - len(prefix) - 1
    windows = []
    for start, end in pairwise(_choose_cuts(word_tokens[first_words], len(token_ids), capacity)):
        first, last = np.searchsorted(word_tokens, [start, end])
        prefix_shapes = np.full(len(prefix), HEADLINE if start else FIRST_WINDOW)
        windows.append(
            Window(
                np.concatenate([prefix, token_ids[start:end], [config.sep_token_id]]),
                np.concatenate([prefix_shapes, shapes[start:end], [LOWER_CASE]]),
                word_tokens[first:last] - start + len(prefix),
            )
        )
    return Encoding(starts, ends, sentences, is_markup, windows)


def build_nodes(
    text: str,
    encoding: Encoding,
    events: Sequence[Span],
    times: Sequence[TimeCandidate],
    lexicon: FrameLexicon,
) -> Nodes:
    """Merge the `events` and `times` of `text` into nodes; `lexicon` gives candidate frames."""
    spans: list[Span | TimeCandidate] = [*events, *times]
    words = encoding.find_words(spans)
    order = np.argsort(words[:, 0], kind="stable")
    rows = np.argsort(order)
    words = words[order]
    keys = [get_lexicon_key(text[spans[index].start : spans[index].end]) for index in order]
    # The article's own date is masked like padding, so that no event points to it.
    time_kinds = [PADDING if time.header else TIME_NODE for time in times]
    kinds = np.array([EVENT_NODE] * len(events) + time_kinds, np.int64)[order]
    sentences = encoding.word_sentences[words[:, 0]]
    stems = np.array([zlib.crc32(key[:4].encode()) for key in keys], np.int64)

    first = np.searchsorted(encoding.word_sentences, sentences)
    end = np.searchsorted(encoding.word_sentences, sentences, side="right")
    first = np.maximum(first, words[:, 0] - MAX_ARGUMENT_DISTANCE)
    end = np.minimum(end, words[:, 0] + MAX_ARGUMENT_DISTANCE + 1)
    argument_words = first[:, None] + np.arange((end - first).max(initial=1))
    argument_words[argument_words >= end[:, None]] = -1

    frames = [lexicon.get(key, [])[:MAX_FRAME_CANDIDATES] for key in keys]
    frame_candidates = np.full((len(spans), max([1, *map(len, frames)])), -1)
    for row, candidates in enumerate(frames):
        frame_candidates[row, : len(candidates)] = candidates

    features = np.stack([kinds, sentences, stems], axis=1)
    event_rows, time_rows = rows[: len(events)], rows[len(events) :]
    return Nodes(words, features, argument_words, frame_candidates, event_rows, time_rows)


def get_lexicon_key(trigger: str) -> str:
    """Return `trigger` in lower case and without invisible format characters."""
    return str(_FORMAT_CHARACTERS.sub("", trigger)).lower()


def _get_letter_case(word: str) -> int:
    if not word[0].isupper():
        return LOWER_CASE
    return UPPER_CASE if len(word) > 1 and word.isupper() else TITLE_CASE


def _choose_cuts(sentence_starts: Indices, token_count: int, capacity: int) -> list[int]:
    """Cut tokens into windows of similar length, at sentence starts where there is one in range."""
    cuts = [0]
    while (remaining := token_count - cuts[-1]) > capacity:
        target = cuts[-1] + remaining / math.ceil(remaining / capacity)
        low, high = np.searchsorted(sentence_starts, [cuts[-1], cuts[-1] + capacity], side="right")
        options = sentence_starts[low:high]
        cuts.append(int(options[np.abs(options - target).argmin()] if len(options) else target))
    return [*cuts, token_count]

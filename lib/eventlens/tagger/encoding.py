"""Encoding sentences and dialogues as token windows, and converting between spans and BIO tags.

Tag 0 is O. Event type `t` has the tags `2t + 1` (B) and `2t + 2` (I).
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventlens.documents import Dialogue
from eventlens.runtime.errors import InputError
from eventlens.text.words import find_word_spans
from eventlens.training.encoder import get_special_token_ids, tokenize

type Probabilities = NDArray[np.float32]  # (words, tags)
type TokenIds = tuple[int, ...]
type Offsets = list[tuple[int, int]]
type Dialogues = Mapping[str, Dialogue]  # by sentence


class WordSpan(NamedTuple):
    """A predicted trigger as a range of word indices, end exclusive."""

    start: int
    end: int
    type_index: int
    score: float


def encode_tags(words: Offsets, spans: Iterable[tuple[int, int, int]]) -> list[int]:
    """Convert character spans to BIO tags.

    Args:
        words: Each word's character offsets.
        spans: (start, end, type index). Among overlapping spans, the first, then longest, is kept.

    Returns:
        One tag per word.
    """
    starts, ends = [start for start, _ in words], [end for _, end in words]
    tags = [0] * len(words)
    for start, end, type_index in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
        first, stop = bisect_right(ends, start), bisect_left(starts, end)
        if first < stop and not any(tags[first:stop]):
            tags[first:stop] = [2 * type_index + 1] + [2 * type_index + 2] * (stop - first - 1)
    return tags


def decode_argmax(probabilities: Probabilities) -> list[WordSpan]:
    """Return the strict IOB2 spans of the argmax tags of `probabilities`, as in the paper."""
    tags = probabilities.argmax(-1).tolist()
    spans = []
    for start, tag in enumerate(tags):
        if tag % 2:
            end = start + 1
            while end < len(tags) and tags[end] == tag + 1:
                end += 1
            score = float(probabilities[start:end].max(-1).min())
            spans.append(WordSpan(start, end, tag // 2, score))
    return spans


def decode_spans(probabilities: Probabilities, threshold: float) -> list[WordSpan]:
    """Select non-overlapping spans greedily by probability.

    A span continues with probability P(next word is I) / P(this word is B or I), so uncertainty
    about a whole multiword trigger lowers its score once, not once per word.

    Args:
        probabilities: Each word's tag distribution.
        threshold: The minimum probability of a span.

    Returns:
        The spans, sorted by position.
    """
    begin, inside = probabilities[:, 1::2], probabilities[:, 2::2]
    continuation = np.zeros_like(begin)
    continuation[:-1] = np.minimum(inside[1:] / (begin + inside + 1e-9)[:-1], 1)
    candidates = []
    for start, type_index in np.argwhere(begin >= threshold).tolist():
        prefix_probability, end = float(begin[start, type_index]), start
        while prefix_probability >= threshold:
            longer_probability = prefix_probability * float(continuation[end, type_index])
            end += 1
            if (score := prefix_probability - longer_probability) >= threshold:
                candidates.append(WordSpan(start, end, type_index, score))
            prefix_probability = longer_probability
    is_covered = np.zeros(len(probabilities), dtype=bool)
    spans = []
    for span in sorted(candidates, key=lambda span: -span.score):
        if not is_covered[span.start : span.end].any():
            is_covered[span.start : span.end] = True
            spans.append(span)
    return sorted(spans)


@dataclass(frozen=True)
class Window:
    """The model input for a sentence, or for one part of a sentence longer than `max_length`."""

    utterances: list[TokenIds]  # encoded separately: the sentence with its prompt, then each reply
    joined: TokenIds  # all utterances in one sequence
    positions: list[int]  # of the first subword of each word that this window tags
    is_truncated: bool  # whether `joined` omits the end of the dialogue


@dataclass(frozen=True)
class EncodedSentence:
    """A sentence's words that have a subword, and windows that tag each of them once, in order."""

    words: Offsets
    windows: list[Window]


class SentenceEncoder:
    """Converts sentences to windows.

    Args:
        tokenizer: The encoder's tokenizer.
        max_length: The maximum token count of a sequence, including [CLS] and [SEP].
        reply_count: The number of replies to include.
        split_subwords: Whether to split a subword that spans several words. SentencePiece merges
            Chinese characters, for example, and one vector cannot predict two different tags.
    """

    def __init__(
        self, tokenizer: Any, max_length: int, reply_count: int, split_subwords: bool = True
    ) -> None:
        self._tokenizer, self._reply_count = tokenizer, reply_count
        self._cls_id, self._sep_id = get_special_token_ids(tokenizer)
        self._token_budget, self._splits_subwords = max_length - 2, split_subwords

    def encode(
        self, sentences: Sequence[str], dialogues: Dialogues | None
    ) -> list[EncodedSentence]:
        """Return the encoding of each of `sentences`, with its replies from `dialogues`."""
        contexts = [self._get_context(sentence, dialogues or {}) for sentence in sentences]
        tokenized = self._tokenize(chain(sentences, *contexts))
        encoded = []
        for sentence, context in zip(sentences, contexts, strict=True):
            words, (ids, offsets) = find_word_spans(sentence), tokenized[sentence]
            if self._splits_subwords:
                ids, offsets = self._split_subwords(sentence, words, ids, offsets)
            words, first_subwords = _align_words(words, offsets)
            prompt, *replies = (tokenized[text][0] for text in context)
            ranges = _slide_window(len(ids), first_subwords, self._token_budget)
            windows = [
                self._make_window(ids[start:end] + prompt, replies, positions)
                for start, end, positions in ranges
            ]
            encoded.append(EncodedSentence(words, windows))
        return encoded

    def _get_context(self, sentence: str, dialogues: Dialogues) -> list[str]:
        """Return the prompt followed by the first `reply_count` replies."""
        if not self._reply_count:
            return [""]
        dialogue = dialogues.get(sentence, Dialogue(replies=[]))
        if len(dialogue.replies) < self._reply_count:
            raise InputError(
                f"The tagger needs {self._reply_count} replies, but {len(dialogue.replies)} are "
                f"stored for {sentence[:60]!r}. Raise generator.turns or lower utterances."
            )
        return [dialogue.prompt and f" {dialogue.prompt}", *dialogue.replies[: self._reply_count]]

    def _tokenize(self, texts: Iterable[str]) -> dict[str, tuple[TokenIds, Offsets]]:
        distinct = list({"", *texts})
        batch = tokenize(self._tokenizer, distinct)
        rows = zip(map(tuple, batch["input_ids"]), batch["offset_mapping"], strict=True)
        return dict(zip(distinct, rows, strict=True))

    def _split_subwords(
        self, text: str, words: Offsets, ids: TokenIds, offsets: Offsets
    ) -> tuple[TokenIds, Offsets]:
        """Retokenize each subword that spans several words, unless it is only punctuation."""
        word_starts = [start for start, _ in words]
        subwords = []
        for token_id, (start, end) in zip(ids, offsets, strict=True):
            visible_start = end - len(text[start:end].lstrip())
            first, stop = bisect_right(word_starts, visible_start), bisect_left(word_starts, end)
            if first >= stop or not any(map(str.isalnum, text[start:end])):
                subwords.append((token_id, (start, end)))
                continue
            for left, right in pairwise([start, *word_starts[first:stop], end]):
                part = tokenize(self._tokenizer, text[left:right])["input_ids"]
                # SentencePiece prepends a whitespace marker to each separately tokenized part.
                subwords += [(i, (left, right)) for i in part if self._tokenizer.decode(i).strip()]
        return tuple(token_id for token_id, _ in subwords), [span for _, span in subwords]

    def _make_window(self, ids: TokenIds, replies: list[TokenIds], positions: list[int]) -> Window:
        joined = ids + tuple(chain.from_iterable((self._sep_id, *reply) for reply in replies))
        return Window(
            utterances=[self._add_special_tokens(utterance) for utterance in (ids, *replies)],
            joined=self._add_special_tokens(joined),
            positions=[position + 1 for position in positions],
            is_truncated=len(joined) > self._token_budget,
        )

    def _add_special_tokens(self, ids: TokenIds) -> TokenIds:
        """Add [CLS] and [SEP]. The sentence comes first and fits, so only dialogue is truncated."""
        return (self._cls_id, *ids[: self._token_budget], self._sep_id)


def _align_words(words: Offsets, subwords: Offsets) -> tuple[Offsets, list[int]]:
    """Return the words that have a subword, and the index of each one's first subword."""
    ends = [end for _, end in subwords]
    aligned_words, first_subwords = [], []
    for start, end in words:
        index = bisect_right(ends, start)
        if index < len(subwords) and subwords[index][0] < end:
            aligned_words.append((start, end))
            first_subwords.append(index)
    return aligned_words, first_subwords


def _slide_window(
    length: int, positions: list[int], size: int
) -> Iterator[tuple[int, int, list[int]]]:
    """Yield (start, end, relative positions) of overlapping windows that partition `positions`."""
    margin = size // 8  # the minimum context on each side of a tagged word
    index = 0
    while index < len(positions):
        start = max(min(positions[index] - margin, length - size), 0)
        end = start + size
        stop = len(positions) if end >= length else bisect_left(positions, end - margin)
        yield start, end, [position - start for position in positions[index:stop]]
        index = stop

"""Segmentation of a document's text for display: paragraphs, marked spans and excerpts."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from eventlens.documents import Document, Span


class Segment[T: Span](NamedTuple):
    """A substring, with the spans that cover all of it."""

    text: str
    spans: list[T]


class Excerpt(NamedTuple):
    """A trigger with its left and right context."""

    before: str
    trigger: str
    after: str


def split_segments[T: Span](
    text: str, spans: Sequence[T], offsets: Sequence[int]
) -> list[list[Segment[T]]]:
    """Split `text` at every span boundary, so that overlapping spans can be shown in HTML.

    Args:
        text: The document's text.
        spans: The spans to mark, in any order.
        offsets: Increasing offsets. Each consecutive pair delimits one block, such as a paragraph.

    Returns:
        The segments of each block.
    """
    starting = defaultdict(list)
    for span in spans:
        starting[span.start].append(span)
    boundaries = sorted({*offsets, *starting, *(span.end for span in spans)})
    blocks: list[list[Segment[T]]] = [[] for _ in offsets[1:]]
    active: list[T] = []
    for start, end in pairwise(boundaries):
        active = [span for span in (*active, *starting[start]) if span.end > start]
        if offsets[0] <= start < offsets[-1]:
            blocks[bisect_left(offsets, end) - 1].append(Segment(text[start:end], active))
    return blocks


def get_paragraph_offsets(document: Document) -> list[int]:
    """Return 0, the start of each later paragraph of `document`, and the length of its text.

    A line break ends a paragraph only between sentences. Elsewhere it is a line wrap.
    """
    starts = [
        second.start
        for first, second in pairwise(document.sentences or [])
        if "\n" in document.text[first.end : second.start]
    ]
    return [0, *starts, len(document.text)]


def get_excerpt(document: Document, trigger: Span, context_length: int) -> Excerpt:
    """Return `trigger` with up to `context_length` characters of its sentence on each side."""
    text, sentences = document.text, document.sentences or []
    sentence_count = bisect_left(sentences, trigger.end, key=lambda sentence: sentence.start)
    sentence = sentences[sentence_count - 1] if sentence_count else Span(start=0, end=len(text))
    start = max(sentence.start, trigger.start - context_length)
    end = min(sentence.end, trigger.end + context_length)
    before, after = text[start : trigger.start], text[trigger.end : end]
    # Truncate at a space if there is one. Chinese has none, and may be truncated anywhere.
    if start > sentence.start:
        before = "…" + before.split(" ", 1)[-1]
    if end < sentence.end:
        after = after.rsplit(" ", 1)[0] + "…"
    return Excerpt(before, text[trigger.start : trigger.end], after)

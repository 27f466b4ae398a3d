"""Inference with the fine-tuned foreground classifier of format-1 bundles.

The encoder reads windows of the form `[CLS] headline [SEP] text [SEP]`, in which each date is
followed by its distance from the publication date. The weights depend on this exact layout.
"""

import datetime
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from eventlens.documents import Document, Ground, invert_permutation
from eventlens.evaluation.grounding import FINE_LABELS, split_by_document
from eventlens.features.model import DocumentFeatures
from eventlens.features.settings import Group
from eventlens.grounding.settings import read_config
from eventlens.runtime.batching import split_into_chunks
from eventlens.runtime.files import read_weights
from eventlens.training.devices import mixed_precision, run_with_oom_retry, select_device
from eventlens.training.encoder import Encoder, get_special_token_ids, tokenize

_BATCH_TOKENS = 4096
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_DAY, _YEAR = r"(?:[12]\d|3[01]|0?[1-9])", r"(?:1[5-9]|20)\d\d"
_DATE = re.compile(
    rf"\b(?:(?:(?P<day_before>{_DAY})(?:st|nd|rd|th)?\s)?(?P<month>{'|'.join(_MONTHS)})"
    rf"(?:\s(?P<day_after>{_DAY})(?:st|nd|rd|th)?)?(?:,?\s(?P<year>{_YEAR}))?"
    rf"|(?P<year_only>{_YEAR})s?|(?P<weekday>{'|'.join(_WEEKDAYS)}))\b"
)
_ADJACENT_DAYS = {-1: "yesterday", 0: "today", 1: "tomorrow"}


@dataclass(frozen=True)
class Window:
    """One input sequence of the encoder."""

    ids: list[int]
    event_positions: list[int]  # index in `ids` of each event's first subword


class NeuralClassifier:
    """A `GroundClassifier`, loaded from `directory`, that needs no extracted features."""

    needs: frozenset[Group] = frozenset()

    def __init__(self, directory: Path) -> None:
        self._encoder = Encoder.load(directory / "encoder").to(select_device())
        self._window_size = min(read_config(directory).window, self._encoder.max_length)
        head = read_weights(directory / "head.safetensors", load_file)
        self._weight, self._bias = (head[name].to(select_device()) for name in ("weight", "bias"))

    def label(
        self, documents: Sequence[Document], features: Sequence[DocumentFeatures] = ()
    ) -> list[list[Ground]]:
        """Return a fine label for each event of `documents`. `features` is ignored."""
        windows = (
            window
            for document in documents
            if document.events
            for window in build_windows(document, self._encoder.tokenizer, self._window_size)
        )
        batches = split_into_chunks(windows, max(_BATCH_TOKENS // self._window_size, 1))
        labels = [label for batch in batches for label in run_with_oom_retry(self._predict, batch)]
        return [
            [in_text_order[rank] for rank in invert_permutation(document.get_event_order())]
            for document, in_text_order in zip(
                documents, split_by_document(documents, labels), strict=True
            )
        ]

    def _predict(self, windows: Sequence[Window]) -> list[Ground]:
        positions = [window.event_positions for window in windows]
        with torch.no_grad(), mixed_precision():
            states = self._encoder([window.ids for window in windows], positions)
            logits = torch.nn.functional.linear(states, self._weight, self._bias)
        return [FINE_LABELS[index] for index in logits.argmax(dim=1).tolist()]


def build_windows(document: Document, tokenizer: Any, size: int) -> list[Window]:
    """Split a document into encoder inputs, at sentence boundaries where possible.

    Args:
        document: A document with events.
        tokenizer: A fast tokenizer with [CLS] and [SEP] tokens.
        size: The maximum window length in tokens. Each window repeats the headline and the lead
            sentence, each limited to a quarter of `size`.

    Returns:
        The windows that contain events. Their positions, concatenated, are in text order.
    """
    ids, event_starts, sentence_starts = _tokenize_document(document, tokenizer)
    cls_id, sep_id = get_special_token_ids(tokenizer)
    headline_ids = tokenize(tokenizer, document.headline or "")["input_ids"][: size // 4]
    lead_end = next((start for start in sentence_starts if start), len(ids))
    lead_ids = [*ids[: min(lead_end, size // 4)], sep_id]
    boundaries, positions = [*sentence_starts, len(ids)], sorted(event_starts)
    windows, start, event_count = [], 0, 0
    while event_count < len(positions):
        prefix = [cls_id, *headline_ids, sep_id, *(lead_ids if start else [])]
        end = start + size - len(prefix) - 1
        if (index := bisect_right(boundaries, end)) and boundaries[index - 1] > start:
            end = boundaries[index - 1]
        # A final event without a subword is read at the closing [SEP].
        included = positions[event_count : bisect_left(positions, end) if end < len(ids) else None]
        if included:
            shifted = [position - start + len(prefix) for position in included]
            windows.append(Window([*prefix, *ids[start:end], sep_id], shifted))
        start, event_count = end, event_count + len(included)
    return windows


def _tokenize_document(
    document: Document, tokenizer: Any
) -> tuple[list[int], list[int], list[int]]:
    """Return the token ids with date hints, and the first token of each event and sentence."""
    text = document.text
    hints = list(find_date_hints(text, document.date)) if document.date else []
    offsets = [0, *(offset for offset, _ in hints)]
    insertions = [f" ({hint})" for _, hint in hints]
    parts = (
        text[start:end] + insertion
        for (start, end), insertion in zip(pairwise(offsets), insertions, strict=True)
    )
    encoding = tokenize(tokenizer, "".join(parts) + text[offsets[-1] :])
    shifts = list(accumulate(map(len, insertions), initial=0))
    token_ends = [end for _, end in encoding["offset_mapping"]]

    def find_token(offset: int) -> int:
        return bisect_right(token_ends, offset + shifts[bisect_right(offsets, offset) - 1])

    return (
        encoding["input_ids"],
        [find_token(event.start) for event in document.events or []],
        [find_token(sentence.start) for sentence in document.sentences or []],
    )


def find_date_hints(text: str, today: datetime.date) -> Iterator[tuple[int, str]]:
    """Yield the end offset of each date in `text`, and its distance from `today` ("weeks ago")."""
    for match in _DATE.finditer(text):
        if hint := _describe_date(match, today):
            yield match.end(), hint


def _describe_date(match: re.Match[str], today: datetime.date) -> str | None:
    if match["weekday"]:
        # Beyond one day, only the tense distinguishes the previous Monday from the next.
        return _ADJACENT_DAYS.get((_WEEKDAYS.index(match["weekday"]) - today.weekday() + 3) % 7 - 3)
    if match["year_only"]:
        years = int(match["year_only"]) - today.year
        return _describe_offset(365 * years) if years else "this year"
    months = _MONTHS.index(match["month"]) + 1 - today.month
    if match["year"]:
        months += 12 * (int(match["year"]) - today.year)
    else:
        months = (months + 7) % 12 - 7  # from 7 months back to 4 ahead
    if day := match["day_before"] or match["day_after"]:
        year, month = divmod(12 * today.year + today.month - 1 + months, 12)
        first = datetime.date(min(max(year, datetime.MINYEAR), datetime.MAXYEAR), month + 1, 1)
        return _describe_offset((first - today).days + int(day) - 1)
    return _describe_offset(30 * months) if months else "this month"


def _describe_offset(days: int) -> str:
    if days in _ADJACENT_DAYS:
        return _ADJACENT_DAYS[days]
    unit = ("days", "weeks", "months", "years")[bisect_right((8, 45, 365), abs(days))]
    return f"{unit} ago" if days < 0 else f"{unit} later"

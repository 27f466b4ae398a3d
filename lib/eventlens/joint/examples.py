"""Training examples: a document's model inputs with a target distribution for each output.

A target has the shape of its output. A row of zeros adds nothing to the loss, which is how an
unlabeled layer or event is masked. Gold labels give one-hot rows, and a teacher gives soft ones.
"""

import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eventlens.documents import Document, Event, Span, TimeExpression
from eventlens.evaluation.layers import get_linked_pairs
from eventlens.inference.config import FACTUALITIES, GROUNDS, JointConfig, Layer, ModelAssets
from eventlens.inference.decoding import BEGIN, INSIDE, OUTSIDE
from eventlens.inference.encoding import (
    CASE_COUNT,
    HEADLINE,
    LOWER_CASE,
    PARAGRAPH_START,
    SENTENCE_START,
    UPPER_CASE,
    Encoding,
    Nodes,
    Window,
    build_nodes,
    encode_document,
)
from eventlens.links.closure import compute_transitive_closure
from eventlens.links.pairs import get_pair_labels
from eventlens.text.sentences import ensure_sentences
from eventlens.text.times import TimeCandidate, find_time_candidates

type Targets = dict[str, NDArray[np.float16]]

MAX_EXAMPLE_CHARACTERS, MAX_EXAMPLE_EVENTS = 4000, 128
HIDE_HEADLINE, HIDE_PARAGRAPHS, CHANGE_CASE = 0.15, 0.15, 0.06  # augmentation probabilities


@dataclass(frozen=True)
class Example:
    """A document whose events are in text order, with its inputs and targets."""

    document: Document
    encoding: Encoding
    candidates: list[TimeCandidate]
    nodes: Nodes
    targets: Targets


def split_document(document: Document) -> Iterator[Document]:
    """Yield `document` in parts of whole sentences that each fit one training example.

    A link or a time that crosses two parts is left out of both.
    """
    document = ensure_sentences(document)
    if document.events:
        document = document.reorder_events(document.get_event_order())
    event_counts = np.bincount(
        document.sentence_indices(document.events or []), minlength=len(document.sentences or [])
    )
    start = event_count = 0
    for index, sentence in enumerate(document.sentences or []):
        event_count += event_counts[index]
        is_full = sentence.end - start > MAX_EXAMPLE_CHARACTERS or event_count > MAX_EXAMPLE_EVENTS
        if index and is_full:
            yield _slice_document(document, start, sentence.start)
            start, event_count = sentence.start, event_counts[index]
    yield _slice_document(document, start, len(document.text)) if start else document


def make_example(document: Document, assets: ModelAssets) -> Example | None:
    """Encode a part from `split_document`, without targets; `None` if it has no words."""
    encoding = encode_document(document, assets.tokenizer, assets.config)
    if not encoding.windows:
        return None
    candidates = find_time_candidates(document.text)
    nodes = build_nodes(document.text, encoding, document.events or [], candidates, assets.lexicon)
    return Example(document, encoding, candidates, nodes, {})


def make_gold_targets(example: Example, layers: Collection[Layer], config: JointConfig) -> Targets:
    """Return one-hot targets for the `layers` of `example`, with the label sets of `config`."""
    document, nodes = example.document, example.nodes
    events, rows, count = document.events or [], nodes.event_rows, len(nodes.words)
    targets: Targets = {}

    def add_target(name: str, *shape: int) -> NDArray[np.float16]:
        return targets.setdefault(name, np.zeros(shape, np.float16))

    if "trigger" in layers:
        tags = np.full(len(example.encoding.word_starts), OUTSIDE)
        for first, last in nodes.words[rows]:
            tags[first], tags[first + 1 : last + 1] = BEGIN, INSIDE
        targets["trigger"] = np.eye(3, dtype=np.float16)[tags]
    label_sets = {"type": config.types, "ground": GROUNDS, "factuality": FACTUALITIES}
    for name in label_sets.keys() & layers:
        target = add_target(name, count, len(label_sets[name]))
        for row, event in zip(rows, events, strict=True):
            target[row] = [label == getattr(event, name) for label in label_sets[name]]
    if "frame" in layers:
        target = add_target("frame", *nodes.frame_candidates.shape)
        for row, event in zip(rows, events, strict=True):
            frames = nodes.frame_candidates[row]
            target[row] = [frame >= 0 and config.frames[frame] == event.frame for frame in frames]
    if "argument" in layers:
        targets["argument"] = _make_argument_target(example, config.roles)
    if "time" in layers:
        targets |= _make_time_targets(example)
    is_pair = get_pair_mask(nodes)
    for kind in ("coreference", "subevent"):
        if kind in layers and document.links is not None:
            is_linked = np.zeros((count, count), np.intp)
            for source, target_index in get_linked_pairs(document, kind):
                is_linked[rows[source], rows[target_index]] = 1
            mask = np.triu(is_pair) if kind == "coreference" else is_pair
            targets[kind] = np.eye(2, dtype=np.float16)[is_linked] * mask[..., None]
    if "temporal" in layers:
        target = add_target("temporal", count, count, len(config.temporal_labels))
        for (source, later), label in get_pair_labels(document.links or [], "temporal").items():
            if label in config.temporal_labels:
                target[rows[source], rows[later], config.temporal_labels.index(label)] = 1
    return targets


def get_pair_mask(nodes: Nodes) -> NDArray[np.bool_]:
    """Return a [nodes, nodes] mask of the pairs of two different events."""
    is_event = np.isin(np.arange(len(nodes.words)), nodes.event_rows)
    return is_event[:, None] & is_event & ~np.eye(len(is_event), dtype=bool)


def augment_example(example: Example, rng: random.Random) -> Example:
    """Randomly hide the headline, paragraph breaks or letter case of `example`."""
    windows = example.encoding.windows
    if rng.random() < HIDE_HEADLINE:
        windows = list(map(_remove_headline, windows))
    shapes = np.arange(max(window.shapes.max() for window in windows) + 1)  # old -> new shape
    is_text = shapes < HEADLINE
    if rng.random() < HIDE_PARAGRAPHS:
        shapes[is_text & (shapes >= PARAGRAPH_START)] += SENTENCE_START - PARAGRAPH_START
    if rng.random() < CHANGE_CASE:
        shapes[is_text] += rng.choice([LOWER_CASE, UPPER_CASE]) - shapes[is_text] % CASE_COUNT
    windows = [replace(window, shapes=shapes[window.shapes]) for window in windows]
    return replace(example, encoding=replace(example.encoding, windows=windows))


def collate_examples(examples: Sequence[Example], device: torch.device) -> dict[str, Tensor]:
    """Pad the inputs of `examples` into the batch that `JointNetwork` reads, on `device`."""
    windows = [window for example in examples for window in example.encoding.windows]
    token_ids = pad_arrays([window.token_ids for window in windows], -1)
    offsets = iter(range(0, token_ids.size, token_ids.shape[1]))  # of each window's first token
    word_tokens, summary_tokens = [], []
    for example in examples:
        located = [(next(offsets), window) for window in example.encoding.windows]
        word_tokens.append(
            np.concatenate([start + window.word_tokens for start, window in located])
        )
        summary_tokens.append(located[0][0])
    arrays = {
        "token_ids": np.maximum(token_ids, 0),
        "attention_mask": token_ids >= 0,
        "shapes": pad_arrays([window.shapes for window in windows]),
        "word_tokens": pad_arrays(word_tokens),
        "summary_tokens": np.array(summary_tokens),
    }
    for name in ("words", "features", "argument_words", "frame_candidates"):
        arrays[name] = pad_arrays([getattr(example.nodes, name) for example in examples], -1)
    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}


def pad_arrays[T: np.generic](
    arrays: Sequence[NDArray[T] | None], fill: int = 0, shape: Sequence[int] | None = None
) -> NDArray[T]:
    """Stack `arrays`, each padded with `fill` to `shape` (by default the largest on each axis)."""
    present = [array for array in arrays if array is not None]
    shape = shape or np.max([array.shape for array in present], axis=0).clip(min=1).tolist()
    padded = np.full((len(arrays), *shape), fill, present[0].dtype)
    for row, array in zip(padded, arrays, strict=True):
        if array is not None:
            row[tuple(map(slice, array.shape))] = array
    return padded


def _remove_headline(window: Window) -> Window:
    length = int((window.shapes >= HEADLINE).sum()) - 2  # the prefix without [CLS] and [SEP]
    token_ids, shapes = (
        np.delete(a, slice(1, 1 + length)) for a in (window.token_ids, window.shapes)
    )
    return Window(token_ids, shapes, window.word_tokens - length)


def _make_argument_target(example: Example, roles: list[str]) -> NDArray[np.float16]:
    """Point at each role's nearest argument. One that is out of the head's range is masked."""
    nodes = example.nodes
    count, width = nodes.argument_words.shape
    target = np.zeros((count, len(roles), 2, 1 + width), np.float16)
    for row, event in zip(nodes.event_rows, example.document.events or [], strict=True):
        if event.arguments is None:
            continue
        target[row, :, :, 0] = 1
        for argument in sorted(event.arguments, key=lambda span: -abs(span.start - event.start)):
            if argument.role in roles:
                is_end = nodes.argument_words[row] == example.encoding.find_words([argument]).T
                pointers = np.pad(is_end, [(0, 0), (1, 0)]) * is_end.any(1).all()
                target[row, roles.index(argument.role)] = pointers
    return target


def _make_time_targets(example: Example) -> Targets:
    nodes, times = example.nodes, example.document.times or []
    count = len(nodes.words)
    is_time, pointer = np.zeros((count, 2), np.float16), np.zeros((count, count), np.float16)
    rows_by_time: dict[int | None, int] = {}
    for row, candidate in zip(nodes.time_rows, example.candidates, strict=True):
        matches = [
            i for i, t in enumerate(times) if t.start < candidate.end and candidate.start < t.end
        ]
        is_time[row, int(bool(matches))] = 1
        if not candidate.header:
            rows_by_time |= dict.fromkeys(matches, row)
    for row, event in zip(nodes.event_rows, example.document.events or [], strict=True):
        pointer[row, rows_by_time.get(event.time, row)] = 1
    return {"is_time": is_time, "time": pointer}


def _slice_document(document: Document, start: int, end: int) -> Document:
    def select[S: Span](spans: list[S] | None) -> dict[int, S]:
        return {
            index: span.model_copy(update={"start": span.start - start, "end": span.end - start})
            for index, span in enumerate(spans or [])
            if start <= span.start and span.end <= end
        }

    times: dict[int, TimeExpression] = select(document.times)
    events: dict[int, Event] = select(document.events)
    time_indices: dict[int | None, int] = {old: new for new, old in enumerate(times)}
    event_indices = {old: new for new, old in enumerate(events)}
    for event in events.values():
        event.time = time_indices.get(event.time)
        event.arguments = event.arguments and list(select(event.arguments).values())
    links = document.links and [
        link.model_copy(
            update={"source": event_indices[link.source], "target": event_indices[link.target]}
        )
        for link in compute_transitive_closure(document.links)
        if link.source in events and link.target in events
    ]
    update = {
        "text": document.text[start:end],
        "sentences": list(select(document.sentences).values()),
        "times": document.times and list(times.values()),
        "events": document.events and list(events.values()),
        "links": links,
    }
    return document.model_copy(update=update)

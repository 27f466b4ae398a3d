"""Event vectors: the mean of an encoder's last-layer states over the event's subwords."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict

from eventlens.documents import Document
from eventlens.features.model import Vectors
from eventlens.runtime.batching import batch_by_token_budget
from eventlens.runtime.cache import digest_code, digest_values
from eventlens.runtime.jobs import Job
from eventlens.runtime.settings import Precision
from eventlens.training.devices import (
    get_compute_dtype,
    mixed_precision,
    run_with_oom_retry,
    select_device,
)
from eventlens.training.encoder import Encoder
from eventlens.training.hub import digest_model, pin_revision

_BATCH_TOKENS = {"cpu": 1536, "cuda": 32768}
_PRECISIONS: dict[torch.dtype, Precision] = {torch.float32: "fp32", torch.bfloat16: "bf16"}

type Embed = Callable[[list[list[Passage]]], list[PackedVectors]]


@dataclass(frozen=True)
class Passage:
    """A sentence that contains events."""

    text: str
    events: list[tuple[int, int, int]]  # index in the document's events; start and end in `text`


class PackedVectors(BaseModel):
    """A document's vectors, serializable for the result cache."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    hidden_size: int
    floats: bytes

    def unpack(self) -> Vectors:
        """Return the vectors as an (events, hidden_size) array."""
        return np.frombuffer(self.floats, dtype="<f4").reshape(-1, self.hidden_size).copy()


@dataclass
class _Window:
    """One input sequence of the encoder."""

    ids: list[int]
    positions: list[int] = field(default_factory=list)  # in `ids`, of event subwords
    event_indices: list[int] = field(default_factory=list)  # the event of each position


def compute_event_vectors(documents: Sequence[Document], embed: Embed) -> list[Vectors]:
    """Return the event vectors of each of `documents`. `embed` runs `make_embedding_job`'s job."""
    return [packed.unpack() for packed in embed(list(map(_list_passages, documents)))]


def make_embedding_job(model: str, static: bool = False) -> Job[list[Passage], PackedVectors]:
    """Create the job that embeds one document's passages per item.

    Args:
        model: A Hugging Face encoder, by name or directory.
        static: Whether to use the encoder's input embeddings in place of its last layer.

    Returns:
        The job. Cluster workers use this process's dtype, which is part of the cache key.
    """
    source = Path(model).absolute() if Path(model).is_dir() else pin_revision(model)
    dtype = get_compute_dtype()
    version = digest_values(
        digest_model(str(source)),
        static,
        str(dtype),
        metadata.version("transformers"),
        digest_code("features/embeddings.py", "training"),
    )
    start = partial(_load_encoder, source, static, _PRECISIONS.get(dtype, "auto"))
    return Job("embed", start, PackedVectors, version, chunk_size=16, uses_gpu=True)


def _list_passages(document: Document) -> list[Passage]:
    events, sentences = document.events or [], document.sentences or []
    events_by_sentence = defaultdict(list)
    for index, sentence in enumerate(document.sentence_indices(events)):
        events_by_sentence[sentence].append(index)
    passages = []
    for sentence, indices in events_by_sentence.items():
        # A trigger that crosses the sentence boundary extends the passage.
        spans = [*sentences[sentence : sentence + 1], *(events[index] for index in indices)]
        start, end = min(span.start for span in spans), max(span.end for span in spans)
        offsets = [(i, events[i].start - start, events[i].end - start) for i in indices]
        passages.append(Passage(document.text[start:end], offsets))
    return passages


@contextmanager
def _load_encoder(model: str | Path, static: bool, precision: Precision) -> Iterator[Embed]:
    encoder = Encoder.load(model).to(select_device())

    def compute_states(windows: Sequence[_Window]) -> list[torch.Tensor]:
        if static:
            ids = [window.ids[position] for window in windows for position in window.positions]
            return [encoder.model.get_input_embeddings()(torch.tensor(ids, device=select_device()))]
        with mixed_precision(precision):
            return [encoder([item.ids for item in windows], [item.positions for item in windows])]

    yield partial(_embed_documents, encoder, compute_states)


@torch.inference_mode()
def _embed_documents(
    encoder: Encoder,
    compute_states: Callable[[Sequence[_Window]], list[torch.Tensor]],
    documents: list[list[Passage]],
) -> list[PackedVectors]:
    windows, event_counts, total = [], [], 0
    for passages in documents:
        windows += [window for item in passages for window in _build_windows(encoder, item, total)]
        event_counts.append(sum(len(passage.events) for passage in passages))
        total += event_counts[-1]
    hidden_size = encoder.model.config.hidden_size
    sums, subword_counts = torch.zeros(total, hidden_size), torch.zeros(total)
    token_budget = _BATCH_TOKENS[select_device().type]
    for indices in batch_by_token_budget([len(window.ids) for window in windows], token_budget):
        batch = [windows[index] for index in indices]
        events = torch.tensor([event for window in batch for event in window.event_indices])
        sums.index_add_(
            0, events, torch.cat(run_with_oom_retry(compute_states, batch)).float().cpu()
        )
        subword_counts.index_add_(0, events, torch.ones(len(events)))
    return [
        PackedVectors(hidden_size=hidden_size, floats=means.numpy().astype("<f4").tobytes())
        for means in (sums / subword_counts[:, None]).split(event_counts)
    ]


def _build_windows(encoder: Encoder, passage: Passage, first_event: int) -> list[_Window]:
    """Return `passage` as one window if it fits, else as windows that overlap by half.

    Each subword is read in the window in which it is most central.
    """
    encoding = encoder.tokenizer(
        passage.text,
        split_special_tokens=True,  # "[SEP]" in an article is ordinary text
        return_offsets_mapping=True,
        return_special_tokens_mask=True,
        verbose=False,
    )
    ids = encoding["input_ids"]
    body = [i for i, is_special in enumerate(encoding["special_tokens_mask"]) if not is_special]
    if not body:  # the tokenizer dropped every character
        event_indices = [first_event + index for index, _, _ in passage.events]
        return [_Window(ids, [0] * len(event_indices), event_indices)]
    prefix_ids, suffix_ids = ids[: body[0]], ids[body[-1] + 1 :]
    subwords = [ids[index] for index in body]
    starts, ends = zip(*(encoding["offset_mapping"][index] for index in body), strict=True)
    capacity = encoder.max_length - len(prefix_ids) - len(suffix_ids)
    stride = capacity // 2
    windows: dict[int, _Window] = {}
    for index, start, end in passage.events:
        first = bisect_right(ends, start)
        # An event without a subword takes the next one, or else the last.
        for position in range(first, bisect_left(starts, end)) or [min(first, len(subwords) - 1)]:
            begin = (position - stride // 2) // stride * stride
            begin = max(min(begin, len(subwords) - capacity), 0)
            if begin not in windows:
                window_ids = [*prefix_ids, *subwords[begin : begin + capacity], *suffix_ids]
                windows[begin] = _Window(window_ids)
            windows[begin].positions.append(len(prefix_ids) + position - begin)
            windows[begin].event_indices.append(first_event + index)
    return list(windows.values())

"""The joint model: one encoder pass over a document, then the heads, then decoding."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from eventlens.documents import Document, invert_permutation
from eventlens.inference.config import ModelAssets
from eventlens.inference.decoding import decode_document, decode_triggers
from eventlens.inference.encoding import (
    Encoding,
    Indices,
    Nodes,
    Window,
    build_nodes,
    encode_document,
)
from eventlens.inference.scores import Block, Floats, Prediction, collect_scores, plan_blocks
from eventlens.inference.session import OnnxBackend
from eventlens.text.sentences import ensure_sentences
from eventlens.text.times import find_time_candidates


class Backend(Protocol):
    """Executes the network: ONNX Runtime for inference, PyTorch during training."""

    def encode(self, window: Window) -> tuple[Floats, Floats]:
        """Return the hidden states and trigger probabilities of the tokens of `window`."""

    def run_heads(self, inputs: Mapping[str, Floats | Indices]) -> Mapping[str, Floats]:
        """Return the probabilities for one block of nodes, by name in `HEAD_OUTPUTS`."""


@dataclass(frozen=True)
class EncoderOutput:
    """What the encoder computed for a document that has at least one word."""

    encoding: Encoding
    words: Floats  # [words, hidden]
    summary: Floats  # [hidden]
    triggers: Floats  # [words, 3]


class JointModel:
    """Annotates documents with every layer. It holds no state, so threads can share it.

    Documents are never padded or batched together, so a result depends on its document alone.
    """

    def __init__(self, assets: ModelAssets, backend: Backend) -> None:
        self.assets, self.config, self.backend = assets, assets.config, backend

    @classmethod
    def load(cls, directory: Path, threads: int = 1) -> Self:
        """Load the exported model in `directory`, to compute each call on `threads` threads."""
        return cls(ModelAssets.load(directory), OnnxBackend(directory, threads))

    def annotate(self, documents: Iterable[Document], links: bool = True) -> list[Document]:
        """Annotate `documents`, adding links unless `links` is false.

        Returns:
            A copy of each document. Given events, fields and links are kept and completed, and
            events are detected only where `events` is `None`.
        """
        return [self._annotate_document(document, links) for document in documents]

    def predict(self, document: Document) -> Prediction | None:
        """Return the probabilities for `document`, or `None` if it has no events or times.

        The document must have sentences, and any given events must be in text order.
        """
        output = self.run_encoder(document)
        return self.run_heads(document, output) if output else None

    def run_encoder(self, document: Document) -> EncoderOutput | None:
        """Encode the windows of `document`. The result is `None` if it has no words."""
        encoding = encode_document(document, self.assets.tokenizer, self.config)
        if not encoding.windows:
            return None
        words, triggers, summary = [], [], None
        for window in encoding.windows:
            hidden, probabilities = self.backend.encode(window)
            summary = hidden[0] if summary is None else summary
            words.append(hidden[window.word_tokens])
            triggers.append(probabilities[window.word_tokens])
        assert summary is not None
        return EncoderOutput(encoding, np.concatenate(words), summary, np.concatenate(triggers))

    def run_heads(self, document: Document, output: EncoderOutput) -> Prediction | None:
        """Detect the triggers of `document` in the encoder's `output`, and score all nodes."""
        text, encoding = document.text, output.encoding
        if document.events is None:
            threshold = self.config.thresholds.trigger
            document = document.with_events(
                decode_triggers(text, encoding, output.triggers, threshold)
            )
        candidates = find_time_candidates(text)
        if not document.events and not candidates:
            return None
        nodes = build_nodes(text, encoding, document.events or [], candidates, self.assets.lexicon)
        results = (
            (block, self.backend.run_heads(_select_inputs(output, nodes, block)))
            for block in plan_blocks(len(nodes.words))
        )
        return Prediction(document, encoding, candidates, nodes, collect_scores(nodes, results))

    def _annotate_document(self, document: Document, links: bool) -> Document:
        order = document.get_event_order()
        document = ensure_sentences(document)
        is_sorted = order == sorted(order)
        prediction = self.predict(document if is_sorted else document.reorder_events(order))
        if prediction is None:
            names = ("times", "events", "links") if links else ("times", "events")
            return document.model_copy(
                update={name: getattr(document, name) or [] for name in names}
            )
        annotated = decode_document(prediction, self.config, links)
        return annotated if is_sorted else annotated.reorder_events(invert_permutation(order))


def _select_inputs(
    output: EncoderOutput, nodes: Nodes, block: Block
) -> dict[str, Floats | Indices]:
    """Return the heads' inputs for `block`, with only the word vectors that it reads."""
    node_words, argument_words = nodes.words[block.rows], nodes.argument_words[block.rows]
    used = np.union1d(node_words, argument_words[argument_words >= 0])
    return {
        "words": output.words[used],
        "summary": output.summary,
        "node_words": np.searchsorted(used, node_words),
        "features": nodes.features[block.rows],
        "argument_words": np.where(argument_words < 0, -1, np.searchsorted(used, argument_words)),
        "frame_candidates": nodes.frame_candidates[block.rows],
    }

"""The tagger's network, and `Tagger`, which applies it to sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from eventlens.documents import Document, Event, collect_sentences
from eventlens.runtime.files import read_versioned, read_weights, write_atomically, write_json
from eventlens.runtime.settings import Precision
from eventlens.tagger.encoding import (
    Dialogues,
    EncodedSentence,
    Probabilities,
    SentenceEncoder,
    TokenIds,
    Window,
    decode_argmax,
    decode_spans,
)
from eventlens.tagger.settings import Attention, TaggerConfig
from eventlens.training.devices import mixed_precision, run_in_batches, select_device
from eventlens.training.encoder import Encoder

BATCH_TOKENS = {"cpu": 2048, "cuda": 65536}  # a larger batch exceeds a CPU's caches

type _WindowOutput = tuple[Probabilities, list[float]]  # tag probabilities, attention weights


class UtteranceAttention(nn.Module):
    """Utterance-level attention and gating. Numbers in comments are the paper's equations."""

    def __init__(self, hidden_size: int, scaled: bool) -> None:
        super().__init__()
        self.relevance = nn.Linear(hidden_size, hidden_size)
        self.gate = nn.Linear(2 * hidden_size, 1)
        self.scale = hidden_size**-0.5 if scaled else 1.0

    def forward(
        self, words: Tensor, cls_states: Tensor, window_indices: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Gate each window's weighted sum of utterance states into the states of its words.

        Args:
            words: (words, hidden_size).
            cls_states: (windows, utterances, hidden_size).
            window_indices: Each word's window.

        Returns:
            Word features (words, 2 * hidden_size) and attention weights (windows, utterances).
        """
        scores = (cls_states[:, :1] * self.relevance(cls_states)).sum(-1)
        weights = torch.tanh(self.scale * scores).softmax(-1)  # (3), (2)
        dialogue = (weights[..., None] * cls_states).sum(1).index_select(0, window_indices)  # (1)
        gate = torch.sigmoid(self.gate(torch.cat([words, dialogue], -1)))  # (6)
        fused = gate * words + (1 - gate) * dialogue  # (5)
        return torch.cat([words, fused], -1), weights  # (4)


class TaggerHead(nn.Module):
    """The layers above the encoder, which head.safetensors stores."""

    def __init__(
        self, hidden_size: int, tag_count: int, attention: UtteranceAttention | None, dropout: float
    ) -> None:
        super().__init__()
        self.attention, self.dropout = attention, nn.Dropout(dropout)
        self.classifier = nn.Linear(2 * hidden_size if attention else hidden_size, tag_count)


class TaggerModel(nn.Module):
    """The network of all four variants.

    Args:
        encoder: The pretrained encoder.
        attention: The variant.
        tag_count: The number of BIO tags.
        scaled: Whether equation 3 divides its dot product by the square root of the hidden size.
        dropout: The dropout probability before the classifier.
    """

    def __init__(
        self, encoder: Encoder, attention: Attention, tag_count: int, scaled: bool, dropout: float
    ) -> None:
        super().__init__()
        self.encoder, size = encoder, encoder.hidden_size
        self.uses_joined = attention in ("token", "hybrid")
        layer = UtteranceAttention(size, scaled) if attention in ("utterance", "hybrid") else None
        self.head = TaggerHead(size, tag_count, layer, dropout)

    def forward(self, windows: Sequence[Window]) -> tuple[Tensor, Tensor]:
        """Return logits (words of all `windows`, tags) and weights (windows, utterances or 0)."""
        words, cls_states = self._encode(windows)
        weights = words.new_zeros(len(windows), 0)
        if self.head.attention:
            word_counts = torch.tensor([len(window.positions) for window in windows])
            window_indices = torch.repeat_interleave(word_counts).to(words.device)
            words, weights = self.head.attention(words, cls_states, window_indices)
        return self.head.classifier(self.head.dropout(words)).float(), weights.float()

    def count_tokens(self, window: Window) -> int:
        """Return the number of tokens that the encoder processes for `window`."""
        return sum(map(len, {self._get_word_sequence(window), *self._get_utterances(window)}))

    def _get_word_sequence(self, window: Window) -> TokenIds:
        return window.joined if self.uses_joined else window.utterances[0]

    def _get_utterances(self, window: Window) -> list[TokenIds]:
        return window.utterances if self.head.attention else []

    def _encode(self, windows: Sequence[Window]) -> tuple[Tensor, Tensor]:
        """Return word states and utterance [CLS] states, encoding each distinct sequence once."""
        word_keys = [(self._get_word_sequence(w), index) for w in windows for index in w.positions]
        cls_keys = [(ids, 0) for window in windows for ids in self._get_utterances(window)]
        positions: dict[TokenIds, list[int]] = {}
        for ids, position in dict.fromkeys(word_keys + cls_keys):
            positions.setdefault(ids, []).append(position)
        states = self.encoder(list(positions), list(positions.values()))
        keys = ((ids, position) for ids in positions for position in positions[ids])
        row_by_key = {key: row for row, key in enumerate(keys)}
        rows = torch.tensor([row_by_key[key] for key in word_keys + cls_keys], device=states.device)
        words, cls_states = states.index_select(0, rows).tensor_split([len(word_keys)])
        return words, cls_states.view(len(windows), len(cls_keys) // len(windows), states.shape[1])


@dataclass(frozen=True)
class TaggedSentence:
    """The tagger's output for one sentence."""

    events: list[Event]  # offsets are relative to the sentence
    weights: list[float]  # attention on the sentence and each reply; empty for plain and token


class Tagger:
    """Detects and types event triggers.

    Args:
        encoder: The encoder, on top of which a randomly initialized head is built.
        config: The variant, event types and decoding settings.
        dropout: The dropout probability before the classifier, for training.
    """

    def __init__(self, encoder: Encoder, config: TaggerConfig, dropout: float = 0.0) -> None:
        self.config, self.utterances = config, config.utterances
        tag_count = 2 * len(config.types) + 1
        model = TaggerModel(encoder, config.attention, tag_count, config.scaled_attention, dropout)
        self.model = model.to(select_device()).eval()
        self.encode = SentenceEncoder(
            encoder.tokenizer, config.max_length, config.utterances, config.split_subwords
        ).encode
        self.precision: Precision = "auto"

    @classmethod
    def load(cls, directory: Path) -> Tagger:
        """Return the tagger that `save` wrote to `directory`."""
        config = read_versioned(directory / "tagger.json", TaggerConfig)
        tagger = cls(Encoder.load(directory / "encoder"), config)
        tagger.model.head.load_state_dict(read_weights(directory / "head.safetensors", load_file))
        return tagger

    def save(self, directory: Path) -> None:
        """Write the encoder, head and configuration to `directory` atomically."""
        with write_atomically(directory) as temporary_path:
            self.model.encoder.save(temporary_path / "encoder")
            save_file(self.model.head.state_dict(), temporary_path / "head.safetensors")
            write_json(temporary_path / "tagger.json", self.config.model_dump())

    def detect(
        self, documents: Sequence[Document], dialogues: Dialogues | None = None
    ) -> list[list[Event]]:
        """Detect the events of documents.

        Args:
            documents: Documents whose `sentences` are set.
            dialogues: A dialogue for each sentence; the plain variant needs none.

        Returns:
            Each document's events, with offsets in its text.
        """
        tagged = self.tag(collect_sentences(documents), dialogues)
        return group_events_by_document(documents, tagged)

    def tag(
        self, sentences: Sequence[str], dialogues: Dialogues | None = None
    ) -> list[TaggedSentence]:
        """Return the output for each of `sentences`, given `dialogues` as in `detect`."""
        distinct = list(dict.fromkeys(sentences))
        encoded = self.encode(distinct, dialogues)
        windows = [window for sentence in encoded for window in sentence.windows]
        lengths = [self.model.count_tokens(window) for window in windows]
        budget = BATCH_TOKENS[select_device().type]
        outputs = iter(run_in_batches(self._predict_batch, windows, lengths, budget))
        tagged = {
            text: self._decode(text, sentence, [next(outputs) for _ in sentence.windows])
            for text, sentence in zip(distinct, encoded, strict=True)
        }
        return [tagged[text] for text in sentences]

    def _predict_batch(self, windows: Sequence[Window]) -> list[_WindowOutput]:
        with torch.no_grad(), mixed_precision(self.precision):
            logits, weights = self.model(windows)
        parts = logits.softmax(-1).cpu().split([len(window.positions) for window in windows])
        return [(part.numpy(), row) for part, row in zip(parts, weights.tolist(), strict=True)]

    def _decode(
        self, text: str, sentence: EncodedSentence, outputs: list[_WindowOutput]
    ) -> TaggedSentence:
        if not outputs:
            return TaggedSentence([], [])
        probabilities = np.concatenate([part for part, _ in outputs])
        if self.config.decoding == "argmax":
            spans = decode_argmax(probabilities)
        else:
            spans = decode_spans(probabilities, self.config.threshold)
        events = []
        for span in spans:
            start, end = sentence.words[span.start][0], sentence.words[span.end - 1][1]
            name, score = self.config.types[span.type_index], round(span.score, 3)
            events.append(Event(start=start, end=end, text=text[start:end], type=name, score=score))
        return TaggedSentence(events, outputs[0][1])


def group_events_by_document(
    documents: Sequence[Document], tagged: Sequence[TaggedSentence]
) -> list[list[Event]]:
    """Convert sentence-level outputs to document-level events.

    Args:
        documents: Documents whose `sentences` are set.
        tagged: The output for every sentence of `documents`, in order.

    Returns:
        Each document's events, with offsets in its text.
    """
    outputs = iter(tagged)
    return [
        [
            event.model_copy(update={"start": event.start + offset, "end": event.end + offset})
            for offset in (sentence.start for sentence in document.sentences or [])
            for event in next(outputs).events
        ]
        for document in documents
    ]

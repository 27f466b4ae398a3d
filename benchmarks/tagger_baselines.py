"""Baseline implementations of the DESED tagger, on the unmodified transformers encoder."""

import copy
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from eventlens.tagger.encoding import TokenIds, Window
from eventlens.tagger.settings import TaggerSettings
from eventlens.tagger.tagger import Tagger, TaggerModel
from eventlens.tagger.training import TaggerExample, compute_loss
from eventlens.training.devices import mixed_precision
from eventlens.training.loop import Trainer, TrainingTask


def create_trainer(tagger: Tagger, settings: TaggerSettings) -> Trainer[TaggerExample]:
    """Return the library's trainer for `tagger` and `settings`, to time single steps."""
    loss = partial(compute_loss, tagger)
    task = TrainingTask("", tagger.model, [], loss, lambda example: len(example.tags), float, "")
    return Trainer(task, settings)


class Baseline(nn.Module):
    """A copy of the weights of `model`, with its own optimizer."""

    def __init__(self, model: TaggerModel) -> None:
        super().__init__()
        self.bert, self.head = copy.deepcopy(model.encoder.model), copy.deepcopy(model.head)
        self.uses_joined = model.uses_joined
        self.optimizer = torch.optim.AdamW(self.parameters(), lr=3e-5, weight_decay=5e-5)

    def step(self, batch: Sequence[TaggerExample]) -> None:
        """Run one optimizer step on `batch`."""
        self.train()
        with mixed_precision():
            logits = self([example.window for example in batch]).float()
        tags = torch.tensor([tag for example in batch for tag in example.tags])
        nn.functional.cross_entropy(logits, tags.to(logits.device)).backward()
        nn.utils.clip_grad_norm_(self.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _get_sequences(self, window: Window) -> list[TokenIds]:
        """Return the sequences to encode. The first supplies the word states."""
        utterances = window.utterances if self.head.attention else []
        return [window.joined, *utterances] if self.uses_joined else window.utterances

    def _encode(self, sequences: Sequence[TokenIds], length: int) -> Tensor:
        device = self.bert.device
        ids = torch.tensor([[*row, *[0] * (length - len(row))] for row in sequences], device=device)
        sizes = torch.tensor([len(row) for row in sequences], device=device)
        mask = torch.arange(length, device=device) < sizes[:, None]
        states: Tensor = self.bert(ids, attention_mask=mask.long()).last_hidden_state
        return states

    def _classify(self, words: Tensor, states: Tensor, window: Window) -> Tensor:
        if self.head.attention:
            cls_states = states[None, -len(window.utterances) :, 0]
            window_indices = torch.zeros(len(words), dtype=torch.long, device=words.device)
            words, _ = self.head.attention(words, cls_states, window_indices)
        logits: Tensor = self.head.classifier(self.head.dropout(words))
        return logits


class ReferenceBaseline(Baseline):
    """The method of the paper's code: one encoder call per example that has utterances."""

    def forward(self, windows: Sequence[Window], length: int = 0) -> Tensor:
        """Return the logits of `windows`, padded to `length`, or to the longest sequence for 0."""
        groups = [self._get_sequences(window) for window in windows]
        length = length or max(len(ids) for group in groups for ids in group)
        if self.head.attention:
            encoded = [self._encode(group, length) for group in groups]
        else:
            encoded = list(self._encode([group[0] for group in groups], length)[:, None])
        logits = []
        for window, states in zip(windows, encoded, strict=True):
            words = torch.stack([states[0][position] for position in window.positions])
            logits.append(self._classify(words, states, window))
        return torch.cat(logits)


class PaddedBaseline(Baseline):
    """One encoder call per batch, padded to the batch's longest sequence."""

    def forward(self, windows: Sequence[Window]) -> Tensor:
        """Return the logits of `windows`."""
        sequences = [ids for window in windows for ids in self._get_sequences(window)]
        encoded = self._encode(sequences, max(map(len, sequences))).unflatten(0, (len(windows), -1))
        pairs = zip(windows, encoded, strict=True)
        return torch.cat([self._classify(states[0, w.positions], states, w) for w, states in pairs])

"""The generation backend for Llama-family models, in which no layer processes a token twice.

Role models that differ only in their top layers share the lower layers, the trunk, and its cache.
Each role's branch has its own cache, and processes the new tokens at the start of its turn.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from eventlens.dialogue.decoding import LogitsFunction, Transcripts
from eventlens.dialogue.llama_layers import (
    DecodeBatch,
    DecoderLayer,
    OutputHead,
    PrefillBatch,
    TokenBatch,
    Weights,
)

_PREFILL_TOKENS = {"cpu": 512, "cuda": 16384}  # per forward pass; sized to fit a CPU's cache

type _InputFunction = Callable[[Tensor, Tensor], Tensor]  # maps rows and positions to states


def is_llama_like(config: Any) -> bool:
    """Return whether `LlamaBackend` supports the model with the transformers `config`."""
    return (
        config.model_type in ("llama", "mistral", "qwen2")
        and config.hidden_act == "silu"
        and getattr(config, "sliding_window", None) is None
        and config.rope_parameters["rope_type"] in ("default", "linear", "llama3")
    )


@dataclass(frozen=True)
class _Branch:
    embeddings: Tensor
    layers: list[DecoderLayer]
    head: OutputHead


class LlamaBackend:
    """Keeps the key/value cache across turns.

    Args:
        model: The base model.
        roles: For each role, the weights of `model` that it replaces.
        dtype: The dtype of the linear layers.
    """

    def __init__(self, model: Any, roles: Sequence[Weights], dtype: torch.dtype) -> None:
        self.device: torch.device = model.device
        self.config = config = model.config
        self.rotary_frequencies: Tensor = model.model.rotary_emb.inv_freq
        base = model.state_dict()
        trunk_size = min((_get_layer_index(name) for role in roles for name in role), default=0)
        self._trunk = [DecoderLayer(base, index, config, dtype) for index in range(trunk_size)]
        self._branches: list[_Branch] = []
        for role in roles or [{}]:
            weights = {**base, **role}
            indices = range(trunk_size, config.num_hidden_layers)
            layers = [DecoderLayer(weights, index, config, dtype) for index in indices]
            shares_head = self._branches and all(".layers." in name for name in role)
            head = self._branches[0].head if shares_head else OutputHead(weights, config, dtype)
            self._branches.append(_Branch(weights["model.embed_tokens.weight"], layers, head))

    def start_batch(self, transcripts: Transcripts) -> Callable[[int], LogitsFunction]:
        """Return a function from a 0-based turn to its logits function over `transcripts`."""

        def make_embedder(branch: _Branch) -> _InputFunction:
            return lambda rows, positions: branch.embeddings[transcripts.tokens[rows, positions]]

        embed = make_embedder(self._branches[0])
        trunk = _CachedTrunk(self, self._trunk, transcripts, embed) if self._trunk else None

        @cache
        def start_role(index: int) -> LogitsFunction:
            branch = self._branches[index]
            get_inputs = trunk.get_states if trunk else make_embedder(branch)
            layers = _CachedLayers(self, branch.layers, transcripts, get_inputs)

            def get_logits(rows: Tensor) -> Tensor:
                if trunk:
                    trunk.update(rows)
                outputs = layers.process_new_tokens(rows, only_last=True)
                return branch.head(torch.cat([states for _, states in outputs]))

            return get_logits

        return lambda turn: start_role(turn % len(self._branches))


class _CachedLayers:
    """Consecutive decoder layers with their key/value cache for one batch of transcripts."""

    def __init__(
        self,
        backend: LlamaBackend,
        layers: list[DecoderLayer],
        transcripts: Transcripts,
        get_inputs: _InputFunction,
    ) -> None:
        self._layers, self._transcripts, self._get_inputs = layers, transcripts, get_inputs
        row_count, capacity = transcripts.tokens.shape
        frequencies, device = backend.rotary_frequencies, backend.device
        kv_heads, head_size = backend.config.num_key_value_heads, 2 * len(frequencies)
        self._group_size = backend.config.num_attention_heads // kv_heads
        self._keys = _allocate_zeros(device, len(layers), row_count, kv_heads, head_size, capacity)
        self._values = _allocate_zeros(device, *self._keys.mT.shape)
        angles = torch.arange(capacity, device=device)[:, None, None] * frequencies
        self._rotations = torch.polar(torch.ones_like(angles), angles)
        # The last prefix token is excluded, so that a row with an empty sentence has a new token.
        length = max(transcripts.prefix_length - 1, 0)
        self._cached_lengths = torch.full_like(transcripts.lengths, length)
        self.prefix_states = self._prefill_prefix(length) if length else None

    def process_new_tokens(
        self, rows: Tensor, only_last: bool
    ) -> Iterator[tuple[TokenBatch, Tensor]]:
        """Yield batches of the uncached tokens of `rows`, each with its output states.

        With `only_last`, the states are those of each row's last token.
        """
        starts, ends = self._cached_lengths[rows], self._transcripts.lengths[rows]
        self._cached_lengths[rows] = ends
        max_count = int((ends - starts).max())
        if max_count == 1:
            batch: TokenBatch = DecodeBatch(rows, starts, self._keys, self._group_size)
            yield batch, self._forward(batch, only_last)
            return
        size = max(_PREFILL_TOKENS[rows.device.type] // max_count, 1)
        for chunk in zip(rows.split(size), starts.split(size), ends.split(size), strict=True):
            batch = PrefillBatch(*chunk)
            yield batch, self._forward(batch, only_last)

    def _prefill_prefix(self, length: int) -> Tensor:
        """Process the shared prefix in row 0, and copy its cache entries to the other rows."""
        zero = self._transcripts.rows[:1]
        states = self._forward(PrefillBatch(zero, zero, zero + length), only_last=False)
        self._keys[:, 1:, ..., :length] = self._keys[:, :1, ..., :length].clone()
        self._values[:, 1:, :, :length] = self._values[:, :1, :, :length].clone()
        return states

    def _forward(self, batch: TokenBatch, only_last: bool) -> Tensor:
        states = self._get_inputs(batch.rows, batch.positions)
        rotations = self._rotations[batch.positions]
        for layer, keys, values in zip(self._layers, self._keys, self._values, strict=True):
            queries = layer.project_qkv(states, batch, rotations, keys, values)
            if only_last and layer is self._layers[-1] and isinstance(batch, PrefillBatch):
                last = batch.last_indices
                states, queries = states[last], queries[last]
                batch = DecodeBatch(batch.rows[last], batch.positions[last], keys, self._group_size)
            layer.update_states(states, batch.attend(queries, keys, values))
        return states


class _CachedTrunk:
    """The layers that all roles share, with their output states for every processed token."""

    def __init__(
        self,
        backend: LlamaBackend,
        layers: list[DecoderLayer],
        transcripts: Transcripts,
        embed: _InputFunction,
    ) -> None:
        self._layers = _CachedLayers(backend, layers, transcripts, embed)
        shape = (*transcripts.tokens.shape, backend.config.hidden_size)
        self._states = _allocate_zeros(backend.device, *shape)
        if (prefix_states := self._layers.prefix_states) is not None:
            self._states[0, : len(prefix_states)] = prefix_states  # branches read only row 0's

    def update(self, rows: Tensor) -> None:
        for batch, states in self._layers.process_new_tokens(rows, only_last=False):
            self._states[batch.rows, batch.positions] = states

    def get_states(self, rows: Tensor, positions: Tensor) -> Tensor:
        return self._states[rows, positions]


def _allocate_zeros(device: torch.device, *shape: int) -> Tensor:
    if device.type == "cpu":  # NumPy requests huge pages, which avoids most page faults
        return torch.from_numpy(np.zeros(shape, np.float32))
    return torch.zeros(shape, device=device)


def _get_layer_index(name: str) -> int:
    """Return the layer of the weight `name`, or 0 for one outside the layers."""
    return int(name.split(".")[2]) if name.startswith("model.layers.") else 0

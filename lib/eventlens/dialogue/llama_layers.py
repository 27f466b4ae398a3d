"""Llama-family layers for inference, with fused weights and attention over a preallocated cache.

A layer's `keys` are (rows, kv_heads, head_size, positions) and its `values` are (rows, kv_heads,
positions, head_size), so both products of a decoding step are weighted sums of contiguous vectors.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

type Weights = Mapping[str, Tensor]
type TokenBatch = DecodeBatch | PrefillBatch


class DecodeBatch:
    """One new token per row.

    Attention uses `embedding_bag`, which reads the cache in place and so skips finished rows.

    Args:
        rows: The rows of the cache.
        positions: Each token's position.
        keys: A key cache, for its shape.
        group_size: The number of query heads per key/value head.
    """

    def __init__(self, rows: Tensor, positions: Tensor, keys: Tensor, group_size: int) -> None:
        self.rows, self.positions = rows, positions
        kv_heads, head_size, capacity = keys.shape[-3:]
        self._length = length = int(positions.max()) + 1
        steps = torch.arange(max(kv_heads, head_size, length), device=rows.device).int()
        heads = (rows.int()[:, None] * kv_heads + steps[:kv_heads]).repeat_interleave(group_size)
        self._key_indices = heads[:, None] * head_size + steps[:head_size]  # (queries, head_size)
        self._value_indices = heads[:, None] * capacity + steps[:length]  # (queries, length)
        self._mask = _make_causal_mask(positions.repeat_interleave(kv_heads * group_size), length)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Return the attention of `queries` over `keys` and `values`: (tokens, hidden_size)."""
        scores = _sum_vectors(keys, self._key_indices, queries.reshape(self._key_indices.shape))
        weights = (scores[:, : self._length] + self._mask).softmax(-1)
        return _sum_vectors(values, self._value_indices, weights).view(len(queries), -1)


class PrefillBatch:
    """The tokens from `starts` to `ends` in each of `rows`, packed. Only attention is padded."""

    def __init__(self, rows: Tensor, starts: Tensor, ends: Tensor) -> None:
        counts = ends - starts
        grid = starts[:, None] + torch.arange(int(counts.max()), device=rows.device)
        self._grid_rows, self._grid_columns = (grid < ends[:, None]).nonzero(as_tuple=True)
        self.rows, self.positions = rows[self._grid_rows], grid[self._grid_rows, self._grid_columns]
        self.last_indices = last = counts.cumsum(0) - 1  # of each row's last packed token
        self._pad_indices = ((last + 1 - ends)[:, None] + grid).minimum(last[:, None])
        self._cache_rows, self._length = rows, int(ends.max())
        self._mask = _make_causal_mask(grid, self._length)[:, None]

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Return the attention of `queries` over `keys` and `values`: (tokens, hidden_size)."""
        context = functional.scaled_dot_product_attention(
            queries[self._pad_indices].transpose(1, 2),
            keys[..., : self._length].index_select(0, self._cache_rows).mT.contiguous(),
            values[:, :, : self._length].index_select(0, self._cache_rows),
            self._mask,
            scale=1.0,  # the scale is folded into the query weights
            enable_gqa=True,
        )  # (rows, heads, columns, head_size)
        return context[self._grid_rows, :, self._grid_columns].flatten(1)


class _Linear:
    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        self._weight, self._bias = weight.to(dtype), None if bias is None else bias.to(dtype)

    def __call__(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs.to(self._weight.dtype), self._weight, self._bias)


class DecoderLayer:
    """A decoder block whose RMSNorm scales are folded into the projections that follow them.

    Args:
        weights: The model's state dict.
        index: The block's 0-based index.
        config: The transformers configuration.
        dtype: The dtype of the projections.
    """

    def __init__(self, weights: Weights, index: int, config: Any, dtype: torch.dtype) -> None:
        prefix = f"model.layers.{index}."
        block = {k.removeprefix(prefix): w for k, w in weights.items() if k.startswith(prefix)}
        self._heads, self._kv_heads = config.num_attention_heads, config.num_key_value_heads
        self._epsilon = config.rms_norm_eps
        size = len(block["self_attn.q_proj.weight"]) // self._heads

        def make_linear(name: str, scale: Tensor | None = None) -> _Linear:
            weight = block[f"{name}.weight"]
            return _Linear(
                weight if scale is None else weight * scale, block.get(f"{name}.bias"), dtype
            )

        for kind in ("weight", "bias"):
            if f"self_attn.q_proj.{kind}" in block:
                query, key, value = (block[f"self_attn.{part}_proj.{kind}"] for part in "qkv")
                query, key = (interleave_rotary_pairs(part, size) for part in (query, key))
                block[f"qkv.{kind}"] = torch.cat([query * size**-0.5, key, value])
        self._qkv = make_linear("qkv", block["input_layernorm.weight"])
        self._output = make_linear("self_attn.o_proj")
        self._gate = make_linear("mlp.gate_proj", block["post_attention_layernorm.weight"])
        self._up = make_linear("mlp.up_proj", block["post_attention_layernorm.weight"])
        self._down = make_linear("mlp.down_proj")

    def project_qkv(
        self, states: Tensor, batch: TokenBatch, rotations: Tensor, keys: Tensor, values: Tensor
    ) -> Tensor:
        """Write the new tokens' keys and values to the cache.

        Args:
            states: The layer's input (tokens, hidden_size).
            batch: The tokens' rows and positions.
            rotations: Each token's complex rotary factors.
            keys: The layer's key cache.
            values: The layer's value cache.

        Returns:
            The queries (tokens, heads, head_size).
        """
        heads = self._qkv(_normalize(states, self._epsilon)).float()
        heads = heads.view(len(states), self._heads + 2 * self._kv_heads, -1)
        torch.view_as_complex(heads[:, : -self._kv_heads].unflatten(-1, (-1, 2))).mul_(rotations)
        keys[batch.rows, :, :, batch.positions] = heads[:, self._heads : -self._kv_heads]
        values[batch.rows, :, batch.positions] = heads[:, -self._kv_heads :]
        return heads[:, : self._heads]

    def update_states(self, states: Tensor, context: Tensor) -> None:
        """Add the projected attention `context`, then the MLP's output, to `states` in place."""
        states += self._output(context)
        inputs = _normalize(states, self._epsilon)
        gate = functional.silu(self._gate(inputs), inplace=True)
        states += self._down(gate.mul_(self._up(inputs)))


class OutputHead:
    """The final RMSNorm and the vocabulary projection. Arguments are as in `DecoderLayer`."""

    def __init__(self, weights: Weights, config: Any, dtype: torch.dtype) -> None:
        self._epsilon, self._scale = config.rms_norm_eps, weights["model.norm.weight"]
        self._linear = _Linear(weights["lm_head.weight"], None, dtype)

    def __call__(self, states: Tensor) -> Tensor:
        """Return the logits for `states`."""
        return self._linear(_normalize(states, self._epsilon) * self._scale)


def interleave_rotary_pairs(weight: Tensor, head_size: int) -> Tensor:
    """Return `weight` with each head's rotary pairs adjacent, making rotation a complex product."""
    halves = weight.view(-1, 2, head_size // 2, *weight.shape[1:])
    return halves.transpose(1, 2).flatten(0, 2)


def _normalize(states: Tensor, epsilon: float) -> Tensor:
    return functional.rms_norm(states, states.shape[-1:], eps=epsilon)


def _make_causal_mask(positions: Tensor, length: int) -> Tensor:
    key_positions = torch.arange(length, device=positions.device)
    return torch.where(key_positions <= positions[..., None], 0.0, -torch.inf)


def _sum_vectors(cache: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    """Return, for each row of `indices`, the weighted sum of those last-axis vectors of `cache`."""
    table = cache.flatten(0, -2)
    return functional.embedding_bag(indices, table, mode="sum", per_sample_weights=weights)

"""A Hugging Face encoder that runs on variable-length sequences with little or no padding."""

import re
from collections.abc import Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AutoConfig, AutoModel, AutoTokenizer

from eventlens.runtime.errors import ModelError
from eventlens.training.hub import load_pretrained, load_weights, save_pretrained

_PACKED_MODEL_TYPES = {"bert", "roberta", "xlm-roberta", "camembert"}
_MIN_LENGTH_RATIO = 0.7  # of the shortest to the longest sequence in a padded bucket


def get_special_token_ids(tokenizer: Any) -> tuple[int, int]:
    """Return the [CLS] and [SEP] ids of `tokenizer`, or raise `ModelError` if it lacks one."""
    if None in (tokenizer.cls_token_id, tokenizer.sep_token_id):
        raise ModelError(
            f"Model {tokenizer.name_or_path!r} has no [CLS] and [SEP] tokens. Use an encoder, "
            "such as BERT or RoBERTa."
        )
    return tokenizer.cls_token_id, tokenizer.sep_token_id


def tokenize(tokenizer: Any, text: str | list[str]) -> Any:
    """Return `input_ids` and `offset_mapping` for `text`, without special tokens or truncation."""
    return tokenizer(
        text,
        add_special_tokens=False,
        split_special_tokens=True,  # a literal "[SEP]" in the input is ordinary text
        return_offsets_mapping=True,
        return_attention_mask=False,
        return_token_type_ids=False,
        verbose=False,
    )


class Encoder(nn.Module):
    """A transformers encoder `model` with its `tokenizer`."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.model, self.tokenizer = model, tokenizer
        self.hidden_size: int = model.config.hidden_size
        self._is_packed = model.config.model_type in _PACKED_MODEL_TYPES
        # RoBERTa-style models start their position ids after the padding id.
        padding_id = getattr(getattr(model, "embeddings", None), "padding_idx", None)
        self._position_offset: int = 0 if padding_id is None else padding_id + 1
        position_count = getattr(model.config, "max_position_embeddings", 512)
        self.max_length: int = position_count - self._position_offset
        if self._is_packed:
            model.pooler = None

    @classmethod
    def load(cls, model: str | Path, layers: int = 0) -> Encoder:
        """Load a pretrained encoder.

        Args:
            model: A directory, a Hub name or `name@revision`.
            layers: The number of lower layers to keep; 0 keeps all.

        Returns:
            The encoder, on the CPU and in eval mode.
        """
        name = str(model)
        config, tokenizer = load_pretrained(AutoConfig, name), load_pretrained(AutoTokenizer, name)
        if 0 < layers < config.num_hidden_layers:
            for key, value in config.to_dict().items():  # per-layer lists, such as layer_types
                if isinstance(value, list) and len(value) == config.num_hidden_layers:
                    setattr(config, key, value[:layers])
            config.num_hidden_layers = layers
        return cls(load_weights(AutoModel, name, config=config), tokenizer).eval()

    def get_rate_scale(self, name: str, layer_decay: float, head_scale: float) -> float:
        """Return a parameter's learning-rate multiplier.

        Args:
            name: The parameter's name in a model whose `encoder` attribute is this encoder.
            layer_decay: The factor applied once for each layer above the parameter's.
            head_scale: The multiplier of parameters outside the encoder.
        """
        if not name.startswith("encoder."):
            return head_scale
        layer_count: int = self.model.config.num_hidden_layers
        if match := re.search(r"\.(\d+)\.", name):
            return layer_decay ** (layer_count - 1 - int(match[1]))
        return layer_decay**layer_count if "embeddings" in name else 1.0

    def save(self, directory: Path) -> None:
        """Write the model and tokenizer to `directory`."""
        save_pretrained(directory, self.model, self.tokenizer)

    def forward(
        self, sequences: Sequence[Sequence[int]], positions: Sequence[Sequence[int]]
    ) -> Tensor:
        """Encode a batch and select some of its tokens.

        Args:
            sequences: Token ids including special tokens, each at most `max_length` long.
            positions: For each sequence, the positions whose states are returned.

        Returns:
            Last-layer states in the order of `positions`: (selected tokens, hidden_size).
        """
        device = self.model.device
        token_ids = torch.tensor(list(chain.from_iterable(sequences)), device=device)
        lengths = [len(sequence) for sequence in sequences]
        rows = zip(accumulate(lengths, initial=0), positions, strict=False)
        indices = [start + position for start, row in rows for position in row]
        selected = torch.tensor(indices, dtype=torch.long, device=device)
        buckets = _LengthBuckets(lengths, device)
        if self._is_packed:
            return self._forward_packed(token_ids, buckets, selected)
        outputs = [
            self.model(input_ids=padded, attention_mask=mask.long()).last_hidden_state
            for padded, mask in zip(buckets.pad(token_ids), buckets.masks, strict=True)
        ]
        return buckets.unpad(outputs, selected)

    def _forward_packed(
        self, token_ids: Tensor, buckets: _LengthBuckets, selected: Tensor
    ) -> Tensor:
        """Run BERT layers on the concatenated tokens. Only attention operates on padded input."""
        states: Tensor = self.model.embeddings(
            input_ids=token_ids[None],
            position_ids=buckets.positions[None] + self._position_offset,
            token_type_ids=torch.zeros_like(token_ids)[None],
        )[0]  # (tokens, hidden_size)
        layers = self.model.encoder.layer
        for layer in layers:
            # After the last layer's attention, only the selected tokens are needed.
            indices = selected if layer is layers[-1] else None
            context = buckets.unpad(self._attend(layer.attention.self, states, buckets), indices)
            states = layer.attention.output(context, states if indices is None else states[indices])
            states = layer.output(layer.intermediate(states), states)
        return states

    def _attend(self, block: Any, states: Tensor, buckets: _LengthBuckets) -> list[Tensor]:
        """Return each bucket's self-attention output: (sequences, length, hidden_size)."""
        shape = (self.model.config.num_attention_heads, -1)
        dropout = block.dropout.p if block.training else 0.0
        parts = [buckets.pad(linear(states)) for linear in (block.query, block.key, block.value)]
        contexts = []
        for mask, *inputs in zip(buckets.masks, *parts, strict=True):
            query, key, value = (part.unflatten(-1, shape).transpose(1, 2) for part in inputs)
            context = scaled_dot_product_attention(query, key, value, mask[:, None, None], dropout)
            contexts.append(context.transpose(1, 2).flatten(2))
        return contexts


class _LengthBuckets:
    """Converts between concatenated tokens and padded batches of sequences of similar length."""

    def __init__(self, lengths: list[int], device: torch.device) -> None:
        buckets: list[list[int]] = []
        for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
            if not buckets or lengths[index] < _MIN_LENGTH_RATIO * lengths[buckets[-1][0]]:
                buckets.append([])
            buckets[-1].append(index)
        sizes = torch.tensor(lengths)
        starts = sizes.cumsum(0) - sizes
        columns = [(bucket, torch.arange(lengths[bucket[0]])) for bucket in buckets]
        masks = [positions < sizes[bucket, None] for bucket, positions in columns]
        grids = [(starts[bucket, None] + positions).flatten() for bucket, positions in columns]
        is_token = torch.cat([mask.flatten() for mask in masks])
        pad_indices = torch.cat(grids) * is_token  # padding repeats token 0
        unpad_indices = torch.empty(sum(lengths), dtype=torch.long)
        unpad_indices[pad_indices[is_token]] = is_token.nonzero()[:, 0]
        self.masks = [mask.to(device) for mask in masks]
        self.positions = (torch.arange(sum(lengths)) - starts.repeat_interleave(sizes)).to(device)
        self._pad_indices, self._unpad_indices = pad_indices.to(device), unpad_indices.to(device)

    def pad(self, tokens: Tensor) -> list[Tensor]:
        """Return one (sequences, length, ...) tensor per bucket for `tokens` (tokens, ...)."""
        sizes = [mask.numel() for mask in self.masks]
        parts = tokens.index_select(0, self._pad_indices).split(sizes)
        return [part.unflatten(0, mask.shape) for part, mask in zip(parts, self.masks, strict=True)]

    def unpad(self, padded: list[Tensor], selected: Tensor | None) -> Tensor:
        """Invert `pad`, returning the tokens at the `selected` indices, or all of them for None."""
        indices = self._unpad_indices if selected is None else self._unpad_indices[selected]
        return torch.cat([part.flatten(0, 1) for part in padded]).index_select(0, indices)

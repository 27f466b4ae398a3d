"""The generation backend for any causal language model, using its transformers forward pass."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from transformers import Cache
from transformers.pytorch_utils import Conv1D

from eventlens.dialogue.decoding import LogitsFunction, Transcripts
from eventlens.dialogue.formats import Layout
from eventlens.runtime.settings import Precision
from eventlens.training.devices import get_compute_dtype, mixed_precision


@contextmanager
def restrict_logits(model: Any, index: Any) -> Iterator[None]:
    """Apply the output layer of `model`, its most expensive one, only to `states[index]`."""
    head = model.get_output_embeddings()
    with head.register_forward_pre_hook(lambda _, inputs: inputs[0][index]):
        yield


def get_token_type_inputs(layout: Layout, tokens: Tensor, mask: Tensor) -> dict[str, Tensor]:
    """Build CDial-GPT's token types: the latest speaker token, or [CLS] before the first.

    Args:
        layout: Supplies the speaker tokens.
        tokens: Token ids (rows, length).
        mask: The attention mask (rows, length).

    Returns:
        The `token_type_ids` keyword argument, or no arguments for other formats.
    """
    if not layout.speaker_ids:
        return {}
    starts_turn = torch.isin(tokens, tokens.new_tensor(layout.speaker_ids)) | (mask.cumsum(1) == 1)
    latest = (starts_turn * torch.arange(tokens.shape[1], device=tokens.device)).cummax(1).values
    return {"token_type_ids": tokens.gather(1, latest)}


class ReferenceBackend:
    """Encodes the whole transcript at the start of each turn, and caches within the turn.

    Args:
        model: The base model, whose linear layers are cast in place to the compute dtype.
        roles: For each role, the weights of `model` that it replaces.
        layout: The transcript layout.
        precision: The compute precision.
    """

    def __init__(
        self,
        model: Any,
        roles: Sequence[Mapping[str, Tensor]],
        layout: Layout,
        precision: Precision,
    ) -> None:
        self.device: torch.device = model.device
        self._model, self._layout, self._precision = model, layout, precision
        _cast_linear_layers(model, get_compute_dtype(precision))
        weights = dict(model.named_parameters(remove_duplicate=False))
        self._roles = [
            {name: weight.to(weights[name].dtype) for name, weight in role.items()}
            for role in roles or [{}]
        ]

    def start_batch(self, transcripts: Transcripts) -> Callable[[int], LogitsFunction]:
        """Return a function from a 0-based turn to its logits function over `transcripts`."""
        return lambda turn: self._start_turn(self._roles[turn % len(self._roles)], transcripts)

    def _start_turn(self, role: dict[str, Tensor], transcripts: Transcripts) -> LogitsFunction:
        padding = transcripts.lengths.max() - transcripts.lengths
        # By argument name, which differs between models and versions. OpenAI GPT has no cache.
        caches: dict[str, Any] = {}
        cached_rows = transcripts.rows

        def get_logits(rows: Tensor) -> Tensor:
            nonlocal caches, cached_rows
            inputs, mask = self._make_inputs(transcripts, rows, padding[rows])
            for cache in caches.values():
                inputs = {name: value[:, -1:] for name, value in inputs.items()}
                if len(rows) < len(cached_rows):  # recurrent layers support only reorder_cache
                    cache.reorder_cache(torch.searchsorted(cached_rows, rows))
            kwargs = {**inputs, **caches, "attention_mask": mask, "use_cache": True}
            with (
                mixed_precision(self._precision),
                restrict_logits(self._model, (slice(None), [-1])),
            ):
                outputs = functional_call(self._model, role, kwargs=kwargs, tie_weights=False)
            caches = {name: value for name, value in outputs.items() if isinstance(value, Cache)}
            cached_rows = rows
            logits: Tensor = outputs.logits[:, -1]
            return logits

        return get_logits

    def _make_inputs(
        self, transcripts: Transcripts, rows: Tensor, padding: Tensor
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Return left-padded inputs and their mask; the padding id may also be a separator."""
        length = int(transcripts.lengths[rows[0]] + padding[0])
        offsets = torch.arange(length, device=self.device) - padding[:, None]
        mask, positions = (offsets >= 0).long(), offsets.clamp(min=0)
        tokens = transcripts.tokens[rows].gather(1, positions)
        inputs = {"input_ids": tokens, "position_ids": positions}
        return inputs | get_token_type_inputs(self._layout, tokens, mask), mask


def _cast_linear_layers(model: nn.Module, dtype: torch.dtype) -> None:
    """Cast weights once, which autocast would do at every step. Tied embeddings are unchanged."""
    for module in model.modules():
        if isinstance(module, nn.Linear | Conv1D):
            module.weight = nn.Parameter(module.weight.detach().to(dtype))

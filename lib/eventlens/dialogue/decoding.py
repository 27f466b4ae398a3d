"""Greedy decoding of multi-turn dialogues, independent of the model implementation."""

from collections.abc import Callable, Sequence
from typing import Protocol

import torch
from torch import Tensor

from eventlens.dialogue.formats import Layout
from eventlens.dialogue.settings import GeneratorSettings
from eventlens.training.devices import disable_cudnn_attention

# Maps the indices of the unfinished rows, in ascending order, to their next-token logits.
type LogitsFunction = Callable[[Tensor], Tensor]
type Replies = list[list[int]]  # the token ids of each reply in one dialogue


class Transcripts:
    """A batch of growing, right-padded token sequences.

    Args:
        prompts: Each row's initial token ids.
        prefix_length: The number of leading tokens that all rows share.
        token_budget: The maximum number of tokens that will be appended to a row.
        device: Where the tensors are stored.
    """

    def __init__(
        self,
        prompts: Sequence[list[int]],
        prefix_length: int,
        token_budget: int,
        device: torch.device,
    ) -> None:
        self.prefix_length, capacity = prefix_length, max(map(len, prompts)) + token_budget
        self.lengths = torch.tensor([len(ids) for ids in prompts], device=device)
        padded = [ids + [0] * (capacity - len(ids)) for ids in prompts]
        self.tokens = torch.tensor(padded, device=device)
        self.rows = torch.arange(len(prompts), device=device)

    def append(self, rows: Tensor, tokens: Tensor | int) -> None:
        """Append one of `tokens` to each of `rows`."""
        self.tokens[rows, self.lengths[rows]] = tokens
        self.lengths[rows] += 1

    def get_suffixes(self, starts: Tensor) -> list[list[int]]:
        """Return each row's tokens from its position in `starts` to its end."""
        rows = zip(self.tokens.tolist(), starts.tolist(), self.lengths.tolist(), strict=True)
        return [tokens[start:end] for tokens, start, end in rows]

    def find_banned_tokens(self, rows: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """Return (indices in `rows`, token ids) of next tokens that would repeat a `size`-gram."""
        tokens, lengths = self.tokens[rows], self.lengths[rows, None]
        size = min(size, tokens.shape[1])
        ngrams = tokens.unfold(1, size, 1)  # (rows, starts, size)
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        suffix = tokens.gather(1, (lengths - size + 1 + positions[: size - 1]).clamp(min=0))
        matches = (ngrams[..., :-1] == suffix[:, None]).all(-1) & (positions[size - 1 :] < lengths)
        indices, starts = matches.nonzero(as_tuple=True)
        return indices, ngrams[indices, starts, -1]


class GenerationBackend(Protocol):
    """Computes next-token logits with the role models in turn, or with the base model alone."""

    device: torch.device

    def start_batch(self, transcripts: Transcripts) -> Callable[[int], LogitsFunction]:
        """Return a function from a 0-based turn to its logits function over `transcripts`."""


def get_token_budget(layout: Layout, settings: GeneratorSettings, turns: int) -> int:
    """Return the maximum token count of `turns` replies under `settings`, separators included."""
    return sum(len(layout.get_separator(turn)) + settings.reply_tokens for turn in range(turns))


@torch.inference_mode()
@disable_cudnn_attention()
def generate_turns(
    backend: GenerationBackend,
    layout: Layout,
    settings: GeneratorSettings,
    turns: int,
    prompts: Sequence[list[int]],
) -> list[Replies]:
    """Decode one batch of dialogues greedily.

    Args:
        backend: Computes the logits.
        layout: Supplies the separators and stop tokens.
        settings: Supplies `reply_tokens` and `block_ngram`.
        turns: The number of replies in each dialogue.
        prompts: Each dialogue's `layout.prefix_ids` followed by its first utterance.

    Returns:
        Each prompt's replies, without separators or stop tokens.
    """
    token_budget = get_token_budget(layout, settings, turns)
    transcripts = Transcripts(prompts, len(layout.prefix_ids), token_budget, backend.device)
    start_turn = backend.start_batch(transcripts)
    replies = []
    for turn in range(turns):
        for token in layout.get_separator(turn):
            transcripts.append(transcripts.rows, token)
        starts = transcripts.lengths.clone()
        _append_replies(start_turn(turn), transcripts, layout, settings)
        replies.append(transcripts.get_suffixes(starts))
    return [list(dialogue) for dialogue in zip(*replies, strict=True)]


def _append_replies(
    get_logits: LogitsFunction,
    transcripts: Transcripts,
    layout: Layout,
    settings: GeneratorSettings,
) -> None:
    rows = transcripts.rows
    stop_ids = torch.tensor(layout.stop_ids, dtype=torch.long, device=rows.device)
    for _ in range(settings.reply_tokens):
        logits = get_logits(rows)
        if settings.block_ngram:
            logits[transcripts.find_banned_tokens(rows, settings.block_ngram)] = -torch.inf
        if layout.format == "narrative":  # the control always generates `reply_tokens` tokens
            logits[:, stop_ids] = -torch.inf
        tokens = logits.argmax(-1)
        is_active = ~torch.isin(tokens, stop_ids)
        rows = rows[is_active]
        if not len(rows):
            return
        transcripts.append(rows, tokens[is_active])

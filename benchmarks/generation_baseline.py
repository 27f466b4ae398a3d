"""The baseline for dialogue generation: one call of transformers' `generate` per turn."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import torch

from eventlens.dialogue.decoding import Replies
from eventlens.dialogue.generator import Generator


def generate_baseline(
    models: Sequence[Any], generator: Generator, sentences: Sequence[str]
) -> list[Replies]:
    """Compute `generator.generate_ids(sentences)` as one padded batch; `models` take turns."""
    layout, settings = generator.layout, generator.settings
    transcripts = generator.encode_prompts(sentences)
    dialogues: list[Replies] = [[] for _ in sentences]
    for turn in range(settings.turns):
        transcripts = [transcript + layout.get_separator(turn) for transcript in transcripts]
        length = max(map(len, transcripts))
        tokens = [[layout.eos_id] * (length - len(row)) + row for row in transcripts]
        mask = [[0] * (length - len(row)) + [1] * len(row) for row in transcripts]
        model = models[turn % len(models)]
        outputs = model.generate(
            input_ids=torch.tensor(tokens, device=model.device),
            attention_mask=torch.tensor(mask, device=model.device),
            do_sample=False,
            max_new_tokens=settings.reply_tokens,
            no_repeat_ngram_size=settings.block_ngram,
            eos_token_id=layout.stop_ids,
            pad_token_id=layout.eos_id,
        )
        for row, output in enumerate(outputs[:, length:].tolist()):
            reply = list(takewhile(lambda token: token not in layout.stop_ids, output))
            dialogues[row].append(reply)
            transcripts[row] += reply
    return dialogues

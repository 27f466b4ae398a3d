"""The joint model in PyTorch: one encoder, and a head for each annotation layer."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoConfig, AutoModel

from eventlens.inference.config import JointConfig
from eventlens.inference.encoding import SHAPE_COUNT
from eventlens.joint.heads import Heads, make_embedding


class TokenEncoder(nn.Module):
    """A transformers encoder that also reads each token's shape, with the trigger head."""

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        self.transformer = transformer
        transformer.pooler = None
        self.shapes = make_embedding(SHAPE_COUNT, transformer.get_input_embeddings().embedding_dim)
        self.trigger = nn.Linear(transformer.config.hidden_size, 3)  # outside, begin, inside

    def forward(
        self, token_ids: Tensor, shapes: Tensor, attention_mask: Tensor | None = None
    ) -> Tensor:
        """Return the hidden states [windows, tokens, hidden] of inputs shaped [windows, tokens]."""
        embeddings = self.transformer.get_input_embeddings()(token_ids) + self.shapes(shapes)
        hidden: Tensor = self.transformer(inputs_embeds=embeddings, attention_mask=attention_mask)[
            0
        ]
        return hidden


class JointNetwork(nn.Module):
    """The encoder and the heads. They are exported as two graphs: triggers determine the nodes."""

    def __init__(self, transformer: Any, config: JointConfig) -> None:
        super().__init__()
        self.encoder = TokenEncoder(transformer)
        self.heads = Heads(transformer.config.hidden_size, config)

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return logits by output name for a `batch` from `examples.collate_examples`."""
        token_ids, shapes, mask = batch["token_ids"], batch["shapes"], batch["attention_mask"]
        if token_ids.is_cpu:  # one window fills a CPU, so padding would only cost time
            windows = zip(token_ids[:, None], shapes[:, None], mask.sum(1).tolist(), strict=True)
            states = [self.encoder(ids[:, :n], shape[:, :n])[0] for ids, shape, n in windows]
            hidden = nn.utils.rnn.pad_sequence(states, batch_first=True)
        else:
            hidden = self.encoder(token_ids, shapes, mask)
        tokens = hidden.flatten(0, 1)
        words = functional.embedding(batch["word_tokens"], tokens)
        summary = functional.embedding(batch["summary_tokens"], tokens)
        inputs = (
            batch[name] for name in ("words", "features", "argument_words", "frame_candidates")
        )
        return {"trigger": self.encoder.trigger(words), **self.heads(words, summary, *inputs)}


def build_network(config: JointConfig) -> JointNetwork:
    """Return the network that `config` describes, with random weights."""
    encoder_config = AutoConfig.for_model(**config.encoder)
    return JointNetwork(AutoModel.from_config(encoder_config, dtype=torch.float32), config)

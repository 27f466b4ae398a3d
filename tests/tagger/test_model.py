import math

import pytest
import torch

from eventlens.documents import Dialogue
from eventlens.tagger.encoding import SentenceEncoder
from eventlens.tagger.tagger import TaggerModel
from eventlens.training.encoder import Encoder

DIALOGUES = {
    "A ferry sank on Monday.": Dialogue(prompt="What happened?", replies=["It sank.", ""]),
    "Police said that two men were held.": Dialogue(replies=["Why?", "For a fire in the town."]),
    "Rain.": Dialogue(replies=["It sank.", "It sank."]),
}


def compute_reference(model, window, attention, scale):
    """Compute equations 1 to 6 per sequence and per word, with the transformers forward pass."""

    def encode(ids):
        return model.encoder.model(torch.tensor([ids])).last_hidden_state[0]

    states = encode(window.joined if attention in ("token", "hybrid") else window.utterances[0])
    if attention in ("plain", "token"):
        return torch.stack([model.head.classifier(states[i]) for i in window.positions]), []
    layer = model.head.attention
    c = [encode(ids)[0] for ids in window.utterances]
    s = [math.tanh(scale * c[0] @ (layer.relevance.weight @ ci + layer.relevance.bias)) for ci in c]
    a = [math.exp(si) / sum(map(math.exp, s)) for si in s]
    d = sum(ai * ci for ai, ci in zip(a, c, strict=True))
    logits = []
    for i in window.positions:
        h = states[i]
        g = torch.sigmoid(torch.cat([h, d]) @ layer.gate.weight[0] + layer.gate.bias)
        logits.append(model.head.classifier(torch.cat([h, g * h + (1 - g) * d])))
    return torch.stack(logits), a


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("attention", ["plain", "token", "utterance", "hybrid"])
@torch.no_grad()
def test_equations_match_a_naive_loop(tiny_bert, attention, scaled):
    torch.manual_seed(0)
    encoder = Encoder.load(tiny_bert)
    for weight in encoder.model.encoder.parameters():  # so that [CLS] differs between utterances
        weight.normal_(std=0.3)
    model = TaggerModel(encoder, attention, 5, scaled, 0.0).eval()
    sentence_encoder = SentenceEncoder(encoder.tokenizer, 64, 0 if attention == "plain" else 2)
    windows = [
        sentence.windows[0] for sentence in sentence_encoder.encode(list(DIALOGUES), DIALOGUES)
    ]

    logits, weights = model(windows)

    scale = 32**-0.5 if scaled else 1
    expected = [compute_reference(model, window, attention, scale) for window in windows]
    torch.testing.assert_close(logits, torch.cat([part for part, _ in expected]))
    torch.testing.assert_close(weights, torch.tensor([row for _, row in expected]))

"""Tagger training and prediction with five replies, against the authors' method and padding."""

import random
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.tagger_baselines import PaddedBaseline, ReferenceBaseline, create_trainer
from benchmarks.timing import matmul_share, race
from eventlens.corpora.loading import load_corpus
from eventlens.dialogue.generator import Generator
from eventlens.dialogue.settings import GeneratorSettings
from eventlens.documents import Document, collect_sentences
from eventlens.runtime.process import keep_freed_memory
from eventlens.tagger.encoding import Dialogues
from eventlens.tagger.settings import Attention, TaggerSettings
from eventlens.tagger.tagger import Tagger
from eventlens.tagger.training import TaggerExample, create_tagger, make_examples

REPLY_COUNT = 5
# The paper's batch size and length for a base-size encoder. Half the layers halve the run time.
SETTINGS = TaggerSettings(
    encoder="google-bert/bert-base-uncased", layers=6, batch_size=8, max_length=512
)
REFERENCE_PREDICTIONS = 2  # its cost per sentence is constant: one call, padded to a fixed length


def measure() -> dict[str, Any]:
    """Return the `train_*` and `predict_hybrid` groups of speed.json."""
    keep_freed_memory()  # as the stages do; it applies to the baselines too
    documents = random.Random(0).sample(load_corpus("phee").splits["test"], SETTINGS.batch_size)
    with tempfile.TemporaryDirectory() as directory:
        settings = GeneratorSettings(turns=REPLY_COUNT)
        generator = Generator.create(Path(directory, "generator"), settings, 3, "en")
        dialogues = generator.generate(collect_sentences(documents))
    attentions: tuple[Attention, ...] = ("token", "utterance", "hybrid")
    metrics = {f"train_{name}": _time_training(name, documents, dialogues) for name in attentions}
    return metrics | {"predict_hybrid": _time_prediction(documents, dialogues)}


def _time_training(
    attention: Attention, documents: list[Document], dialogues: Dialogues
) -> dict[str, float]:
    """Time one optimizer step, after a warmup step that allocates the optimizer's state."""
    tagger = create_tagger(documents, attention, REPLY_COUNT, "en", SETTINGS)
    batch = make_examples(tagger, documents, dialogues)[: SETTINGS.batch_size]
    shortest = sorted(batch, key=lambda example: len(example.window.joined))[:2]
    baselines = {
        "reference": ReferenceBaseline(tagger.model),
        "padded": PaddedBaseline(tagger.model),
    }
    windows = [example.window for example in shortest]
    with torch.no_grad():
        logits, _ = tagger.model(windows)
        for baseline in baselines.values():
            torch.testing.assert_close(logits, baseline.eval()(windows), atol=1e-3, rtol=0)
    steps: dict[str, Any] = {name: baseline.step for name, baseline in baselines.items()}
    steps["ours"] = create_trainer(tagger, SETTINGS).step
    for step in steps.values():
        step(shortest[:1])
    seconds, _ = race({name: partial(step, batch) for name, step in steps.items()})
    return {
        **{f"vs_{name}": round(seconds[name] / seconds["ours"], 1) for name in baselines},
        "sentences_per_second": round(len(batch) / seconds["ours"], 2),
        "matmul_share": matmul_share(3 * _count_flops(tagger, batch), seconds["ours"]),
        "layers": SETTINGS.layers,
    }


@torch.no_grad()
def _time_prediction(documents: list[Document], dialogues: Dialogues) -> dict[str, float]:
    """Time ours from text to events, and the reference only from tokens to logits."""
    tagger = create_tagger(documents, "hybrid", REPLY_COUNT, "en", SETTINGS)
    texts, examples = collect_sentences(documents), make_examples(tagger, documents, dialogues)
    windows = [example.window for example in examples[:REFERENCE_PREDICTIONS]]
    reference, (logits, _) = ReferenceBaseline(tagger.model).eval(), tagger.model(windows)
    runs = {
        "reference": partial(reference, windows, SETTINGS.max_length),
        "reference_at_256": partial(reference, windows, 256),
    }
    seconds, outputs = race({"ours": partial(tagger.tag, texts, dialogues), **runs})
    torch.testing.assert_close(logits, outputs["reference"], atol=1e-3, rtol=0)
    rate = len(texts) / seconds["ours"]
    return {
        **{f"vs_{name}": round(rate * seconds[name] / len(windows), 1) for name in runs},
        "sentences_per_second": round(rate, 2),
        "matmul_share": matmul_share(_count_flops(tagger, examples), seconds["ours"]),
        "layers": SETTINGS.layers,
    }


def _count_flops(tagger: Tagger, examples: Sequence[TaggerExample]) -> float:
    """Return a forward pass's FLOPs in linear layers, excluding padding and unused outputs."""
    token_count = sum(tagger.model.count_tokens(example.window) for example in examples)
    word_count = sum(len(example.tags) for example in examples)
    # A layer has the weights of 12 square matrices. In the last, 9 apply only to tagged words.
    product_count = token_count * (12 * (SETTINGS.layers - 1) + 3) + word_count * 9
    return float(2 * product_count * tagger.model.encoder.hidden_size**2)

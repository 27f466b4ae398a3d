"""Dialogue generation against transformers' `generate`, and against llama.cpp if it is installed.

Each implementation generates three replies to PHEE sentences, with the same fp32 model and thread
count. The baselines take only the first sentences. All sentences are close to the corpus's mean
length, so the batched baseline has almost no padding.
"""

import statistics
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from transformers import AutoModelForCausalLM

from benchmarks import llama_cpp
from benchmarks.generation_baseline import generate_baseline
from benchmarks.timing import matmul_share, race
from eventlens.corpora.loading import load_corpus
from eventlens.dialogue.decoding import Replies
from eventlens.dialogue.generator import Generator
from eventlens.dialogue.settings import GeneratorSettings
from eventlens.documents import collect_sentences
from eventlens.runtime.process import keep_freed_memory
from eventlens.training.hub import load_weights

SENTENCE_COUNT, LOOP_COUNT, BATCH_SIZE = 100, 2, 64
MIN_AGREEMENT = 90  # percent; rounding occasionally changes the argmax of a near tie


def measure() -> dict[str, Any]:
    """Return the `generate` group of speed.json."""
    keep_freed_memory()  # as the stages do; it applies to the baselines too
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        generator = _create_generator(directory / "default")
        model = load_weights(AutoModelForCausalLM, generator.model).to(generator.backend.device)
        sentences = _sample_typical_sentences(generator)
        baseline = partial(generate_baseline, [model], generator)
        model(model.dummy_inputs["input_ids"].to(model.device))  # warmup
        runs: dict[str, Callable[[], list[Replies]]] = {
            "loop": lambda: [baseline([sentence])[0] for sentence in sentences[:LOOP_COUNT]],
            "ours": partial(generator.generate_ids, sentences),
            "batched": partial(baseline, sentences[:BATCH_SIZE]),
        }
        if llama_cpp.is_installed():
            server = stack.enter_context(llama_cpp.start_server(model, generator))
            unblocked = _create_generator(directory / "unblocked", block_ngram=0)
            runs["llama_cpp"] = partial(server, sentences[: llama_cpp.SLOTS])
            runs["ours_unblocked"] = partial(unblocked.generate_ids, sentences[: llama_cpp.SLOTS])
        seconds, outputs = race(runs)

    rates = {name: len(outputs[name]) / seconds[name] for name in runs}
    agreement = _compute_agreement(outputs["ours"], outputs["batched"])
    if agreement < MIN_AGREEMENT:
        raise AssertionError(f"Only {agreement}% of dialogues equal those of transformers.")
    flops = _count_flops(model, generator, sentences, outputs["ours"])
    metrics: dict[str, Any] = {
        "vs_loop": round(rates["ours"] / rates["loop"], 1),
        "vs_batched": round(rates["ours"] / rates["batched"], 1),
        "batch_size": BATCH_SIZE,
        "same_dialogues": agreement,
        "matmul_share": matmul_share(flops, seconds["ours"]),
        "sentences_per_second": {name: round(rate, 2) for name, rate in rates.items()},
        "llama_cpp": {"skipped": "it needs llama-server on PATH and the gguf package"},
    }
    if "llama_cpp" in rates:
        metrics["vs_llama_cpp"] = round(rates["ours_unblocked"] / rates["llama_cpp"], 1)
        agreement = _compute_agreement(outputs["ours_unblocked"], outputs["llama_cpp"])
        metrics["llama_cpp"] = {"same_dialogues": agreement, "slots": llama_cpp.SLOTS}
    return {"generate": metrics}


def _create_generator(directory: Path, **options: Any) -> Generator:
    settings = GeneratorSettings(turns=3, precision="fp32", **options)
    generator = Generator.create(directory, settings, 1, "en")
    generator.generate(["Loading is not timed."], turns=1)
    return generator


def _sample_typical_sentences(generator: Generator) -> list[str]:
    texts = sorted(set(collect_sentences(load_corpus("phee").documents)))
    lengths = dict(zip(texts, map(len, generator.layout.encode(texts)), strict=True))
    mean = statistics.mean(lengths.values())
    typical = [text for text in texts if abs(lengths[text] - mean) <= 2]
    return Random(0).sample(typical, SENTENCE_COUNT)


def _compute_agreement(actual: list[Replies], expected: list[Replies]) -> float:
    """Return the percentage of `expected` dialogues that `actual` matches token for token."""
    return round(100 * statistics.mean(a == b for a, b in zip(actual, expected, strict=False)), 1)


def _count_flops(
    model: Any, generator: Generator, sentences: Sequence[str], dialogues: list[Replies]
) -> int:
    """Return the minimum FLOPs in linear layers that generating `dialogues` requires."""
    layout, limit = generator.layout, generator.settings.reply_tokens
    turns = [(turn, reply) for replies in dialogues for turn, reply in enumerate(replies)]
    inputs = sum(len(ids) - len(layout.prefix_ids) for ids in generator.encode_prompts(sentences))
    inputs += sum(len(layout.get_separator(turn)) + len(reply) for turn, reply in turns)
    outputs = sum(min(len(reply) + 1, limit) for _, reply in turns)
    layer_weights = sum(weight.numel() for weight in model.model.layers.parameters())
    return int(2 * (inputs * layer_weights + outputs * model.lm_head.weight.numel()))

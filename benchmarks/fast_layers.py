"""Each hand-written fast path against its plain alternative, on the default models and sample."""

import random
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.tagger_baselines import PaddedBaseline, create_trainer
from benchmarks.timing import race
from eventlens.corpora.loading import load_corpus
from eventlens.dialogue.decoding import generate_turns
from eventlens.dialogue.formats import load_model
from eventlens.dialogue.generator import Generator
from eventlens.dialogue.reference import ReferenceBackend
from eventlens.dialogue.settings import GeneratorSettings
from eventlens.documents import Document, collect_sentences
from eventlens.runtime.process import keep_freed_memory
from eventlens.tagger.settings import TaggerSettings
from eventlens.tagger.training import create_tagger, make_examples

SENTENCE_COUNT, STEP_COUNT = 24, 8


def measure() -> dict[str, Any]:
    """Return the `fast_layers` group of speed.json: the speedup from each fast path."""
    keep_freed_memory()  # as the stages do
    documents = load_corpus("sample", Path("data")).splits["train"]
    speedups = {"llama_backend": _time_backends(documents), "packing": _time_packing(documents)}
    return {"fast_layers": speedups}


def _time_backends(documents: list[Document]) -> float:
    """Return the speedup of `LlamaBackend` over `ReferenceBackend` in the same decoding loop."""
    settings = GeneratorSettings(precision="fp32")
    with tempfile.TemporaryDirectory() as directory:
        generator = Generator.create(Path(directory, "generator"), settings, 1, "en")
    layout, backend = generator.layout, generator.backend
    model = load_model(generator.model, layout).to(backend.device)
    backends = {"fast": backend, "plain": ReferenceBackend(model, [], layout, "fp32")}
    sentences = sorted(collect_sentences(documents), key=len)  # a stage's batches are sorted too
    prompts = generator.encode_prompts(sentences[len(sentences) // 2 :][:SENTENCE_COUNT])
    arguments = (layout, settings, settings.turns, prompts)
    runs = {name: partial(generate_turns, backends[name], *arguments) for name in backends}
    seconds, outputs = race(runs)
    if outputs["fast"] != outputs["plain"]:
        raise AssertionError("The two backends generated different replies.")
    return round(seconds["plain"] / seconds["fast"], 2)


def _time_packing(documents: list[Document]) -> float:
    """Return the speedup of the plain tagger's training steps over those of a padded batch."""
    settings = TaggerSettings()
    tagger = create_tagger(documents, "plain", 0, "en", settings)
    examples, rng = make_examples(tagger, documents, None), random.Random(0)
    padded = PaddedBaseline(tagger.model)
    padded.optimizer = torch.optim.AdamW(padded.parameters(), fused=True)  # as in `Trainer`
    steps: dict[str, Any] = {"fast": create_trainer(tagger, settings).step, "plain": padded.step}
    rounds = []
    for _ in range(1 + STEP_COUNT):  # the first round is a warmup
        batch = rng.sample(examples, settings.batch_size)
        rounds.append(race({name: partial(step, batch) for name, step in steps.items()})[0])
    totals = {name: sum(seconds[name] for seconds in rounds[1:]) for name in steps}
    return round(totals["plain"] / totals["fast"], 2)

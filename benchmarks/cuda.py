"""Generation and the hybrid tagger on a GPU, against the baselines, in mixed precision.

The models have the real sizes and random weights, so nothing is downloaded and every reply reaches
`reply_tokens`. The text is the sample corpus.
"""

import statistics
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from benchmarks.generation_baseline import generate_baseline
from benchmarks.random_models import make_bert, make_chat_model
from benchmarks.tagger_baselines import PaddedBaseline, ReferenceBaseline, create_trainer
from benchmarks.timing import race
from eventlens.corpora.loading import load_corpus
from eventlens.dialogue.generator import Generator
from eventlens.dialogue.settings import GeneratorSettings
from eventlens.documents import Dialogue, Document, collect_sentences
from eventlens.runtime.batching import split_into_chunks
from eventlens.tagger.settings import TaggerSettings
from eventlens.tagger.training import TaggerExample, create_tagger, make_examples
from eventlens.training.devices import get_compute_dtype, mixed_precision
from eventlens.training.hub import load_weights

SMOLLM2_135M: dict[str, Any] = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "tie_word_embeddings": True,
}
REPLY_COUNT, REPLY_WORDS, STEP_COUNT = 5, 18, 20


def measure() -> dict[str, Any]:
    """Return the `cuda` group of speed.json."""
    if not torch.cuda.is_available():
        raise SystemExit("This benchmark needs a GPU.")
    documents = load_corpus("sample", Path("data")).documents
    with tempfile.TemporaryDirectory() as directory:
        metrics = {
            "torch": torch.__version__,
            "generate": _time_generation(Path(directory), collect_sentences(documents)),
            **_time_tagger(make_bert(Path(directory, "bert"), vocab_size=30522), documents),
        }
    return {"cuda": metrics}


def _time_generation(directory: Path, sentences: list[str]) -> dict[str, Any]:
    settings = GeneratorSettings(model=make_chat_model(directory / "chat", **SMOLLM2_135M), turns=3)
    fp32_settings = settings.model_copy(update={"precision": "fp32"})
    fp32_generator = Generator.create(directory / "fp32", fp32_settings, 1, "en")
    generator = Generator.create(directory / "mixed", settings, 1, "en")
    model = load_weights(AutoModelForCausalLM, settings.model).cuda()
    baseline, subset = partial(generate_baseline, [model], generator), sentences[:32]
    agreement = statistics.mean(
        map(list.__eq__, fp32_generator.generate_ids(subset), baseline(subset), strict=True)
    )
    model.to(get_compute_dtype())
    rates = _measure_rates(
        {
            "ours": partial(generator.generate_ids, sentences),
            "loop": partial(baseline, sentences[:1]),
            "batched": partial(baseline, sentences),
        }
    )
    return rates | {
        "sentences": len(sentences),
        "same_dialogues_in_fp32": round(100 * agreement, 1),
    }


def _time_tagger(encoder: str, documents: list[Document]) -> dict[str, Any]:
    settings = TaggerSettings(encoder=encoder, batch_size=8, max_length=512)
    texts = collect_sentences(documents)
    replies = [" ".join(text.split()[:REPLY_WORDS]) for text in texts * 2]
    dialogues = {
        text: Dialogue(
            prompt="What happened?", replies=replies[index + 1 : index + 1 + REPLY_COUNT]
        )
        for index, text in enumerate(texts)
    }
    tagger = create_tagger(documents, "hybrid", REPLY_COUNT, "en", settings)
    examples = make_examples(tagger, documents, dialogues)
    windows = [example.window for example in examples[:64]]
    reference, padded = ReferenceBaseline(tagger.model).eval(), PaddedBaseline(tagger.model)
    with torch.no_grad():
        torch.testing.assert_close(tagger.model(windows)[0], reference(windows), atol=1e-3, rtol=0)

    @torch.no_grad()
    @mixed_precision()
    def predict_reference() -> list[Any]:
        reference(windows, settings.max_length)
        return windows

    def train(step: Callable[[list[TaggerExample]], Any]) -> list[TaggerExample]:
        subset = examples[: STEP_COUNT * settings.batch_size]
        for batch in split_into_chunks(subset, settings.batch_size):
            step(batch)
        return subset

    predict = partial(tagger.tag, texts, dialogues)
    metrics = {"predict_hybrid": _measure_rates({"ours": predict, "reference": predict_reference})}
    training = {
        "ours": partial(train, create_trainer(tagger, settings).step),
        "reference": partial(train, reference.step),
        "padded": partial(train, padded.step),
    }
    return metrics | {"train_hybrid": _measure_rates(training)}


def _measure_rates(runs: Mapping[str, Callable[[], list[Any]]]) -> dict[str, Any]:
    """Time `runs`, which return one item per sentence. The median of three excludes warmup."""

    def run_synchronized(run: Callable[[], list[Any]]) -> int:
        count = len(run())
        torch.cuda.synchronize()
        return count

    seconds, counts = race({name: partial(run_synchronized, run) for name, run in runs.items()}, 3)
    rates = {name: counts[name] / seconds[name] for name in runs}
    ratios = {f"vs_{name}": round(rates["ours"] / rate, 1) for name, rate in rates.items()}
    del ratios["vs_ours"]
    return ratios | {"sentences_per_second": {name: round(r, 1) for name, r in rates.items()}}

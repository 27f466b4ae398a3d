"""Tests that need a GPU. `make test-gpu` runs them."""

import random

import pytest
import torch

from eventlens.documents import Document, Event, Sentence
from eventlens.features.embeddings import compute_event_vectors, make_embedding_job
from eventlens.training.devices import get_compute_dtype, mixed_precision, run_with_oom_retry
from eventlens.training.encoder import Encoder
from eventlens.training.loop import TrainingTask, train_model
from eventlens.training.settings import TrainingSettings
from tests.training import worker

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_same_seed_gives_identical_weights(tiny_bert):
    rng = random.Random(0)
    sequences = [rng.choices(range(5, 15), k=rng.randint(20, 128)) for _ in range(256)]

    def train_weights():
        encoder = Encoder.load(tiny_bert)

        def loss(batch):
            return encoder(batch, [[0, 1, 1, 0, 0]] * len(batch))[:, 0].square().sum()

        task = TrainingTask("same", encoder, sequences, loss, bool, float, "")
        train_model(task, TrainingSettings(epochs=2, batch_size=64), seed=0)
        return encoder.state_dict()

    torch.testing.assert_close(train_weights(), train_weights(), atol=0, rtol=0)


def test_gpu_without_bf16_trains_in_fp16(tiny_bert, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda _: False)
    curve = train_model(*worker.make_task(tiny_bert), seed=0)
    assert get_compute_dtype() == torch.float16
    assert curve[-1]["dev"] > curve[0]["dev"]


def test_batch_is_split_on_out_of_memory(tiny_bert):
    encoder, sizes = Encoder.load(tiny_bert).cuda(), []

    @torch.no_grad()
    def run(batch):
        sizes.append(len(batch))
        with mixed_precision():
            return encoder(batch, [[0]] * len(batch)).tolist()

    batch = [[5 + row % 90] * 128 for row in range(4096)]
    expected = run(batch)
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties().total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**27) / total)
    try:
        actual = run_with_oom_retry(run, batch)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert min(sizes) < len(batch)
    torch.testing.assert_close(actual, expected, atol=0.02, rtol=0)


@pytest.mark.parametrize("static", [False, True])
def test_event_vectors_match_the_cpu(tiny_bert, monkeypatch, static):
    events, sentences = [Event(start=8, end=12)], [Sentence(start=0, end=23)]
    document = Document(text="A ferry sank on Monday.", sentences=sentences, events=events)

    def compute_vectors():
        with make_embedding_job(tiny_bert, static).start() as embed:
            return compute_event_vectors([document], embed)

    on_gpu = compute_vectors()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    torch.testing.assert_close(on_gpu, compute_vectors(), atol=0.02, rtol=0)


def test_cudnn_attention_is_not_used(tiny_bert):
    encoder = Encoder.load(tiny_bert).cuda()
    with torch.profiler.profile() as trace, mixed_precision():
        encoder([[5] * 64, [6] * 60], [[0, 1], [0]])
    attention = [event.name for event in trace.events() if "dot_product" in event.name]
    assert attention
    assert not any("cudnn" in name for name in attention)

"""Tagger training in a subprocess: `worker.py gradients|train ENCODER [OUTPUT]`."""

import os
import signal
import sys

import torch

from eventlens.documents import Dialogue, Document, Event, Sentence
from eventlens.tagger.settings import TaggerSettings
from eventlens.tagger.training import compute_loss, create_tagger, make_examples
from eventlens.training import loop
from eventlens.training.loop import Trainer, TrainingTask, is_main_process, train_model


def make_task(encoder, version="1", before_step=lambda batch: None):
    texts = [" ".join("abcdefghi"[: length + 1]) for length in range(9)]
    documents = [
        Document(
            text=text, sentences=[Sentence(start=0, end=len(text))], events=[Event(start=0, end=1)]
        )
        for text in texts
    ]
    settings = TaggerSettings(encoder=encoder, epochs=3, min_steps=0, batch_size=3, averaging=0.9)
    torch.manual_seed(0)
    tagger = create_tagger(documents, "hybrid", 1, "en", settings)
    examples = make_examples(tagger, documents, {text: Dialogue(replies=[text]) for text in texts})

    def loss(batch):
        before_step(batch)
        return compute_loss(tagger, batch)

    def score_dev():
        return -compute_loss(tagger, examples).item()

    def count_targets(example):
        return len(example.tags)

    task = TrainingTask("test", tagger.model, examples, loss, count_targets, score_dev, version)
    return task, settings


def compute_gradients(encoder, before_step=lambda batch: None):
    task, settings = make_task(encoder, before_step=before_step)
    settings = settings.model_copy(update={"precision": "fp32"})
    for module in task.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    Trainer(task, settings).backward(task.examples[:3])
    return {name: weight.grad for name, weight in task.model.named_parameters()}


def train_until_killed(encoder):
    loop.CHECKPOINT_INTERVAL_SECONDS = 0
    steps = iter(range(5))

    def kill_at_step_6(batch):
        if next(steps, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)

    train_model(*make_task(encoder, before_step=kill_at_step_6), seed=0)


if __name__ == "__main__":
    if sys.argv[1] == "train":
        train_until_killed(sys.argv[2])
    gradients = compute_gradients(sys.argv[2])
    if is_main_process():
        torch.save((torch.distributed.get_world_size(), gradients), sys.argv[3])

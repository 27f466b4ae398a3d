"""The `train` stage: train the teachers, label the text with them, and train the student."""

import tempfile
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import torch
from pydantic import Field
from ruamel.yaml import YAML

from eventlens.documents import Document
from eventlens.inference.encoding import encode_document
from eventlens.joint.checkpoints import Checkpoint, create_checkpoint, load_checkpoint
from eventlens.joint.distillation import add_teacher_targets
from eventlens.joint.examples import Example
from eventlens.joint.settings import JointSettings
from eventlens.joint.training import (
    TrainingCorpus,
    add_gold_targets,
    encode_documents,
    extend_labels,
    train_network,
)
from eventlens.runtime.cache import digest_values
from eventlens.runtime.files import read_json, write_atomically, write_json
from eventlens.runtime.process import keep_freed_memory, show_progress
from eventlens.runtime.settings import Settings
from eventlens.storage import read_documents
from pretraining.prepare import DATA, LEXICON_FILE, RAW_FILE, ROOT, read_corpora

CHECKPOINT = ROOT / "checkpoint"
CURVE_FILE = "curve.json"


class NetworkSettings(JointSettings):
    """How to train a teacher or the student."""

    repeats: dict[str, int]  # passes over each labeled corpus in one epoch


class PretrainingSettings(Settings):
    """The contents of pretraining/params.yaml."""

    teacher: NetworkSettings
    teacher_seeds: list[int]  # a teacher each; with none, the student learns from labels alone
    student: NetworkSettings
    workers: int = Field(ge=1)  # processes that train teachers and label text


def load_settings() -> PretrainingSettings:
    """Return the validated contents of pretraining/params.yaml."""
    return PretrainingSettings.model_validate(YAML(typ="safe").load(ROOT / "params.yaml"))


def train_checkpoint(
    settings: NetworkSettings, directory: Path, examples: list[Example] | None = None
) -> None:
    """Train a network on `examples`, by default the labeled corpora, and save it to `directory`."""
    corpora = read_corpora()
    checkpoint = _create_network(settings, corpora)
    if examples is None:
        examples = []
        for name, corpus in corpora.items():
            encoded = encode_documents(corpus.splits["train"], checkpoint.assets)
            labeled = add_gold_targets(encoded, corpus, checkpoint.assets.config)
            examples += labeled * settings.repeats[name]
    curve = train_network(
        checkpoint, examples, corpora.values(), settings, digest_values(load_settings())
    )
    with write_atomically(directory) as temporary_path:
        checkpoint.save(temporary_path)
        write_json(temporary_path / CURVE_FILE, curve)


def label_shard(settings: PretrainingSettings, teachers: list[Path], index: int) -> list[Example]:
    """Return the student's examples for shard `index` of all text, labeled by `teachers`."""
    corpora, shard = read_corpora(), slice(index, None, settings.workers)
    student = _create_network(settings.student, corpora).assets
    checkpoints = list(map(load_checkpoint, teachers))
    assets, networks = checkpoints[0].assets, [checkpoint.network for checkpoint in checkpoints]

    def label_documents(documents: list[Document]) -> list[Example]:
        examples = add_teacher_targets(encode_documents(documents[shard], assets), networks, assets)
        return [
            replace(
                example,
                encoding=encode_document(example.document, student.tokenizer, student.config),
            )
            for example in examples
        ]

    examples = label_documents(read_documents(DATA / RAW_FILE))
    for name, corpus in corpora.items():
        labeled = label_documents(corpus.splits["train"])
        if "frame" in corpus.layers:  # most frame targets are not events
            labeled = [replace(e, targets={"trigger": e.targets["trigger"]}) for e in labeled]
        examples += (
            add_gold_targets(labeled, corpus, student.config) * settings.student.repeats[name]
        )
    return examples


def distill_teachers(settings: PretrainingSettings, directory: Path) -> list[Example]:
    """Train the teachers into `directory`, and return the student's examples."""
    teachers = [settings.teacher.model_copy(update={"seed": s}) for s in settings.teacher_seeds]
    paths = [directory / f"teacher-{seed}" for seed in settings.teacher_seeds]
    with ProcessPoolExecutor(settings.workers, get_context("spawn"), max_tasks_per_child=1) as pool:
        list(pool.map(train_checkpoint, teachers, paths))
        shards = pool.map(partial(label_shard, settings, paths), range(settings.workers))
        return [example for shard in shards for example in shard]


def _create_network(settings: NetworkSettings, corpora: Mapping[str, TrainingCorpus]) -> Checkpoint:
    torch.manual_seed(settings.seed)
    frames = read_json(DATA / LEXICON_FILE)
    return extend_labels(
        create_checkpoint(settings.model, settings.window_size, frames), corpora.values()
    )


def main() -> None:
    show_progress()
    keep_freed_memory()
    settings = load_settings()
    with tempfile.TemporaryDirectory() as directory:
        examples = distill_teachers(settings, Path(directory)) if settings.teacher_seeds else None
    train_checkpoint(settings.student, CHECKPOINT, examples)


if __name__ == "__main__":
    main()

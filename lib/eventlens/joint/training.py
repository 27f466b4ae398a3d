"""Training the joint model on several corpora, each of which labels some of its layers."""

import random
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import mean

import torch
from pydantic import BaseModel
from torch import Tensor

from eventlens.documents import HELD_OUT, UNTYPED, Document, Event, Link, Split, Splits
from eventlens.inference.bundle import JOINT, MANIFEST, PRETRAINED, Bundle
from eventlens.inference.config import LAYERS, JointConfig, Layer, ModelAssets
from eventlens.inference.model import JointModel
from eventlens.joint.checkpoints import (
    Checkpoint,
    create_checkpoint,
    load_checkpoint,
    relabel_checkpoint,
)
from eventlens.joint.distillation import add_teacher_targets, merge_targets
from eventlens.joint.evaluation import Evaluator
from eventlens.joint.examples import (
    Example,
    augment_example,
    collate_examples,
    make_example,
    make_gold_targets,
    pad_arrays,
    split_document,
)
from eventlens.joint.export import TorchBackend, export_network
from eventlens.joint.heads import FIRST_PASS
from eventlens.joint.network import JointNetwork
from eventlens.joint.settings import JointSettings
from eventlens.links.pairs import invert_label
from eventlens.runtime.cache import digest_code, digest_values
from eventlens.runtime.errors import ModelError
from eventlens.runtime.files import write_atomically
from eventlens.training.hub import digest_model
from eventlens.training.loop import Curve, TrainingTask, is_main_process, train_model

LOSS_WEIGHTS = {"argument": 0.5, "frame": 0.5, "coreference": 2.0}  # others: 1
FIRST_PASS_WEIGHT = 0.3  # multiplies the layer's weight


@dataclass(frozen=True)
class TrainingCorpus:
    """A corpus, with the layers to learn from it. All other layers are masked."""

    splits: Splits
    layers: Collection[Layer]

    @cached_property
    def types(self) -> list[str]:
        """The event types of the train split."""
        return sorted({event.type for event in _get_events(self.splits) if event.type})

    @cached_property
    def roles(self) -> list[str]:
        """The argument roles of the train split."""
        events = _get_events(self.splits) if "argument" in self.layers else []
        return sorted({argument.role for event in events for argument in event.arguments or []})

    @cached_property
    def temporal_labels(self) -> list[str]:
        """The temporal labels of the train split, each with its inverse."""
        links = _get_links(self.splits) if "temporal" in self.layers else []
        labels = {link.label for link in links if link.kind == "temporal"}
        return sorted(labels | set(map(invert_label, labels)))


class JointTrainingResult(BaseModel):
    """The learning curve, and the exported model's F1 by split, corpus and score name."""

    curve: list[dict[str, float]]
    scores: dict[Split, dict[str, dict[str, float]]]


def train_joint(
    corpora: Mapping[str, Splits], settings: JointSettings, directory: Path
) -> JointTrainingResult | None:
    """Fine-tune a joint model, or train one on an encoder, and export it.

    Layers that a corpus does not label are distilled from the starting model on that corpus's text.

    Args:
        corpora: Splits by corpus name. The first corpus defines the triggers and their types.
        settings: The starting model and the training parameters.
        directory: The model directory to write.

    Returns:
        The result, or `None` in a process of a multi-device run other than the main one.
    """
    labeled = {
        name: TrainingCorpus(splits, find_labeled_layers(splits, defines_triggers=index == 0))
        for index, (name, splits) in enumerate(corpora.items())
    }
    torch.manual_seed(settings.seed)
    start, start_digest = _load_starting_model(settings)
    student = extend_labels(start, labeled.values())
    examples = []
    for corpus in labeled.values():
        encoded = encode_documents(corpus.splits["train"], start.assets)
        if start.assets.config.layers:
            encoded = add_teacher_targets(encoded, [start.network], start.assets)
            # The first corpus may define these two differently from the starting model.
            redefined = {"trigger"} | (
                {"type"} if student.assets.config.types != start.assets.config.types else set()
            )
            encoded = [
                replace(
                    example,
                    targets={k: v for k, v in example.targets.items() if k not in redefined},
                )
                for example in encoded
            ]
        examples += add_gold_targets(encoded, corpus, student.assets.config)
    curve = train_network(student, examples, labeled.values(), settings, start_digest)
    if not is_main_process():
        return None
    model = export_model(student, labeled.values(), directory)
    scores = {
        split: {name: score_corpus(model, corpus, split) for name, corpus in labeled.items()}
        for split in HELD_OUT
    }
    return JointTrainingResult(curve=curve, scores=scores)


def find_labeled_layers(splits: Splits, defines_triggers: bool) -> set[Layer]:
    """Return the layers that occur in the train split; triggers and types if `defines_triggers`."""
    events, links = _get_events(splits), _get_links(splits)
    is_labeled = {
        "trigger": defines_triggers,
        "type": defines_triggers and any(event.type not in (None, UNTYPED) for event in events),
        "ground": any(event.ground for event in events),
        "factuality": any(event.factuality for event in events),
        "argument": any(event.arguments for event in events),
        "time": any(event.time is not None for event in events),
    } | dict.fromkeys((link.kind for link in links), True)
    return {layer for layer in LAYERS if is_labeled.get(layer)}


def extend_labels(checkpoint: Checkpoint, corpora: Collection[TrainingCorpus]) -> Checkpoint:
    """Return a copy of `checkpoint` that also has the layers and labels of `corpora`.

    Roles and temporal labels are appended. New types replace the old ones.
    """
    config = checkpoint.assets.config
    types = sorted({name for corpus in corpora if "type" in corpus.layers for name in corpus.types})
    roles = [role for corpus in corpora for role in corpus.roles]
    temporal_labels = [label for corpus in corpora for label in corpus.temporal_labels]
    layers = set(config.layers).union(*(corpus.layers for corpus in corpora))
    return relabel_checkpoint(
        checkpoint,
        layers=[layer for layer in LAYERS if layer in layers],
        types=config.types if set(types) <= set(config.types) else types,
        roles=list(dict.fromkeys(config.roles + roles)),
        temporal_labels=list(dict.fromkeys(config.temporal_labels + temporal_labels)),
    )


def encode_documents(documents: Iterable[Document], assets: ModelAssets) -> list[Example]:
    """Return examples without targets that cover `documents`, encoded with `assets`."""
    parts = (part for document in documents for part in split_document(document))
    return [example for part in parts if (example := make_example(part, assets))]


def add_gold_targets(
    examples: Iterable[Example], corpus: TrainingCorpus, config: JointConfig
) -> list[Example]:
    """Return the `examples` of `corpus`, with its gold labels in place of any teacher's."""
    labeled = []
    for example in examples:
        gold = make_gold_targets(example, corpus.layers, config)
        if "argument" in gold:
            gold["argument"][:, [role not in corpus.roles for role in config.roles]] = 0
        labeled.append(replace(example, targets=merge_targets(gold, example.targets)))
    return labeled


def train_network(
    checkpoint: Checkpoint,
    examples: Sequence[Example],
    corpora: Collection[TrainingCorpus],
    settings: JointSettings,
    start_digest: str,
) -> Curve:
    """Train `checkpoint` in place on `examples`, keeping the weights that are best on dev.

    Args:
        checkpoint: The network to train.
        examples: The examples with their targets.
        corpora: The corpora whose dev splits are scored after each epoch.
        settings: The training parameters.
        start_digest: Identifies the starting weights and any teacher, to guard resumption.

    Returns:
        The loss and the mean dev F1 of each epoch.
    """
    network = checkpoint.network
    layer_count = network.encoder.transformer.config.num_hidden_layers
    if settings.frozen_layers:
        for name, weight in network.named_parameters():
            weight.requires_grad = _get_depth(name, layer_count) > settings.frozen_layers
        network.encoder.shapes.requires_grad_(False)  # so that no gradient reaches those layers
    # Words that training never sees then stay comparable with those that it does.
    network.encoder.transformer.get_input_embeddings().requires_grad_(False)

    def scale_rate(name: str) -> float:
        depth = _get_depth(name, layer_count)
        return (
            settings.head_scale
            if depth > layer_count
            else settings.layer_decay ** (layer_count - depth)
        )

    def score_dev() -> float:
        model = JointModel(checkpoint.assets, TorchBackend(network))
        scores = [f1 for corpus in corpora for f1 in score_corpus(model, corpus, "dev").values()]
        return round(mean(scores or [0]), 2)

    documents = [example.document for example in examples]
    task = TrainingTask(
        "joint model",
        network,
        examples,
        lambda batch: compute_loss(network, batch),
        lambda example: len(example.nodes.words) + 1,
        score_dev,
        digest_values(start_digest, documents, digest_code("joint", "inference", "text")),
        scale_rate,
    )
    return train_model(task, settings, settings.seed)


def compute_loss(network: JointNetwork, examples: Sequence[Example]) -> Tensor:
    """Return the weighted cross-entropy of `network`, summed over the targets of `examples`."""
    device = next(network.parameters()).device
    rng = random.Random(int(torch.randint(2**31, ())))  # the loop seeds torch at each step
    batch = collate_examples([augment_example(example, rng) for example in examples], device)
    loss = torch.zeros((), device=device)
    for name, logits in network(batch).items():
        layer = name.removeprefix(FIRST_PASS)
        targets = [example.targets.get(layer) for example in examples]
        if any(target is not None for target in targets):
            padded = torch.from_numpy(pad_arrays(targets, shape=logits.shape[1:])).to(device)
            weight = LOSS_WEIGHTS.get(layer, 1) * (1 if layer == name else FIRST_PASS_WEIGHT)
            loss = loss - weight * (padded * logits.float().log_softmax(-1)).sum()
    return loss


def export_model(
    checkpoint: Checkpoint, corpora: Iterable[TrainingCorpus], directory: Path
) -> JointModel:
    """Export `checkpoint` to `directory`, with thresholds tuned on the dev splits of `corpora`.

    Returns:
        The exported model. A layer's threshold comes from the first corpus that labels it.
    """
    with write_atomically(directory) as temporary_path:
        checkpoint.assets.save(temporary_path)
        export_network(checkpoint.network.state_dict(), checkpoint.assets.config, temporary_path)
        model = JointModel.load(temporary_path, torch.get_num_threads())
        tuned: set[Layer] = set()
        for corpus in corpora:
            if corpus.splits["dev"] and (layers := set(corpus.layers) - tuned):
                evaluator = Evaluator(model, corpus.splits["dev"], layers)
                evaluator.tune_thresholds()
                tuned.update(evaluator.layers)
        model.assets.save(temporary_path)
    return model


def score_corpus(model: JointModel, corpus: TrainingCorpus, split: Split) -> dict[str, float]:
    """Return the F1 of `model` on each labeled layer of this `split` of `corpus`, by score name."""
    counts = Evaluator(model, corpus.splits[split], corpus.layers).score()
    return {name: value.f1 for name, value in counts.items()}


def _load_starting_model(settings: JointSettings) -> tuple[Checkpoint, str]:
    if settings.model != PRETRAINED and not Path(settings.model, MANIFEST).exists():
        checkpoint = create_checkpoint(settings.model, settings.window_size, frames={})
        return checkpoint, digest_model(settings.model)
    bundle = Bundle.open(settings.model)
    if not bundle.manifest.has_part(JOINT):
        raise ModelError(
            f'joint.model: the bundle {settings.model} has no joint model. Use "{PRETRAINED}", '
            "an English bundle of format 2, or an encoder."
        )
    return load_checkpoint(bundle.directory / JOINT), digest_values(bundle.manifest)


def _get_depth(name: str, layer_count: int) -> int:
    """Return 0 for an embedding, 1 to `layer_count` for an encoder layer, and more for a head."""
    if not name.startswith("encoder.transformer."):
        return layer_count + 1
    if layer := re.search(r"\.(\d+)\.", name):
        return int(layer[1]) + 1
    return 0 if "embeddings" in name else layer_count


def _get_events(splits: Splits) -> list[Event]:
    return [event for document in splits["train"] for event in document.events or []]


def _get_links(splits: Splits) -> list[Link]:
    return [link for document in splits["train"] for link in document.links or []]

"""Soft targets from trained networks, for text or layers that have no gold labels."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import torch

from eventlens.inference.config import Layer, ModelAssets
from eventlens.inference.decoding import MAX_TEMPORAL_DISTANCE, decode_triggers
from eventlens.inference.encoding import EVENT_NODE, build_nodes
from eventlens.joint.examples import Example, Targets, collate_examples, get_pair_mask, pad_arrays
from eventlens.joint.network import JointNetwork
from eventlens.training.devices import mixed_precision, run_in_batches, select_device

CPU_BATCH_WORDS, GPU_BATCH_WORDS = 1_000, 16_000


def add_teacher_targets(
    examples: Sequence[Example], teachers: Sequence[JointNetwork], assets: ModelAssets
) -> list[Example]:
    """Label `examples` with the mean probabilities of `teachers`.

    Args:
        examples: Encoded with `assets`. Those whose `events` are `None` get the teachers' triggers.
        teachers: Networks that share the tokenizer and label sets of `assets`.
        assets: The teachers' assets.

    Returns:
        The examples, with targets for every layer of `assets.config`. Words and nodes do not depend
        on the tokenizer, so the targets fit any student that has the same frame lexicon.
    """
    unlabeled = [example for example in examples if example.document.events is None]
    detected = iter(_predict(unlabeled, teachers))
    examples = [
        _add_events(example, next(detected), assets) if example.document.events is None else example
        for example in examples
    ]
    return [
        replace(example, targets=_mask_targets(example, probabilities, assets.config.layers))
        for example, probabilities in zip(examples, _predict(examples, teachers), strict=True)
    ]


def merge_targets(gold: Targets, teacher: Targets) -> Targets:
    """Return `gold`, with each row that it masks taken from `teacher`."""
    merged = teacher | gold
    for name in gold.keys() & teacher.keys():
        soft = pad_arrays([teacher[name]], shape=gold[name].shape)[0]  # gold may have more labels
        merged[name] = np.where(gold[name].any(-1, keepdims=True), gold[name], soft)
    return merged


def _add_events(example: Example, probabilities: Targets, assets: ModelAssets) -> Example:
    text, encoding = example.document.text, example.encoding
    triggers = probabilities["trigger"].astype(np.float32)
    events = decode_triggers(text, encoding, triggers, assets.config.thresholds.trigger)
    nodes = build_nodes(text, encoding, events, example.candidates, assets.lexicon)
    return replace(example, document=example.document.with_events(events), nodes=nodes)


@torch.no_grad()
def _predict(examples: Sequence[Example], teachers: Sequence[JointNetwork]) -> list[Targets]:
    device = select_device()

    def predict_batch(batch: Sequence[Example]) -> list[Targets]:
        inputs = collate_examples(batch, device)
        with mixed_precision():
            outputs = [teacher.to(device).eval()(inputs) for teacher in teachers]
        means = {
            name: torch.stack([logits[name].float().softmax(-1) for logits in outputs]).mean(0)
            for name in outputs[0]
        }
        arrays = {name: mean.half().cpu().numpy() for name, mean in means.items()}
        return [
            _remove_padding(example, {name: array[index] for name, array in arrays.items()})
            for index, example in enumerate(batch)
        ]

    lengths = [len(example.encoding.word_starts) for example in examples]
    budget = GPU_BATCH_WORDS if device.type == "cuda" else CPU_BATCH_WORDS
    return run_in_batches(predict_batch, examples, lengths, budget)


def _remove_padding(example: Example, padded: Targets) -> Targets:
    count, width = example.nodes.argument_words.shape
    arrays = {name: array[:count] for name, array in padded.items()}
    arrays["trigger"] = padded["trigger"][: len(example.encoding.word_starts)]
    arrays["frame"] = arrays["frame"][:, : example.nodes.frame_candidates.shape[1]]
    arrays["argument"] = arrays["argument"][..., : 1 + width]
    for name in ("time", "coreference", "subevent", "temporal"):
        arrays[name] = arrays[name][:, :count]
    return {name: array.copy() for name, array in arrays.items()}


def _mask_targets(example: Example, probabilities: Targets, layers: Collection[Layer]) -> Targets:
    """Zero the rows that decoding never reads, and drop the layers that were never trained."""
    nodes = example.nodes
    is_event, is_pair = nodes.features[:, 0] == EVENT_NODE, get_pair_mask(nodes)
    event_indices = is_event.cumsum()
    is_near = event_indices - event_indices[:, None] <= MAX_TEMPORAL_DISTANCE
    masks = {
        "trigger": np.ones(len(example.encoding.word_starts), bool),
        "is_time": ~is_event,
        "frame": is_event & (nodes.frame_candidates[:, 0] >= 0),
        "argument": is_event[:, None, None],
        "coreference": np.triu(is_pair),
        "subevent": is_pair,
        "temporal": np.triu(is_pair & is_near),
    }
    return {
        name: array * masks.get(name, is_event)[..., None]
        for name, array in probabilities.items()
        if name.removeprefix("is_") in layers
    }

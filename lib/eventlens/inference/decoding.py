"""From the model's probabilities to events, dates and links. Training shares this module."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eventlens.documents import UNTYPED, Argument, Document, Event, Link
from eventlens.inference.config import FACTUALITIES, GROUNDS, JointConfig
from eventlens.inference.dating import decode_times
from eventlens.inference.encoding import Encoding, Indices
from eventlens.inference.scores import CHAIN_WEIGHT, Floats, Prediction, Scores
from eventlens.links.chains import get_cluster_ids, group_chains
from eventlens.links.decoding import (
    PairScores,
    Timeline,
    decode_coreference,
    decode_subevents,
    decode_temporal,
)

OUTSIDE, BEGIN, INSIDE = range(3)  # the trigger head's classes
ARGUMENT_LENGTH_DECAY = 0.8  # multiplies a span's probability once for each word
MAX_TEMPORAL_DISTANCE = 2  # events between the two of a temporal link


def decode_triggers(
    text: str, encoding: Encoding, probabilities: Floats, threshold: float
) -> list[Event]:
    """Return the triggers of `text`: runs of words whose `probabilities` reach `threshold`."""
    scores = (1 - probabilities[:, OUTSIDE]) * ~encoding.is_markup
    sentences = encoding.word_sentences
    runs: list[list[int]] = []
    for word in np.flatnonzero(scores >= threshold).tolist():
        follows_trigger = (
            runs and runs[-1][-1] == word - 1 and sentences[word - 1] == sentences[word]
        )
        if follows_trigger and probabilities[word, INSIDE] > probabilities[word, BEGIN]:
            runs[-1].append(word)
        else:
            runs.append([word])
    events = []
    starts = encoding.word_starts
    for words in runs:
        # Punctuation may lie inside a trigger ("sit-in"), but not at either end.
        run = [word for word in words if text[starts[word]].isalnum()]
        if not run:
            continue
        start, end = int(starts[run[0]]), int(encoding.word_ends[run[-1]])
        score = round(float(scores[run].min()), 4)
        events.append(Event(start=start, end=end, text=text[start:end], score=score))
    return events


def decode_document(prediction: Prediction, config: JointConfig, links: bool = True) -> Document:
    """Return the document with every field of `config.layers` filled in that it lacks.

    Args:
        prediction: The document and its probabilities.
        config: The label sets and thresholds.
        links: Whether to add links. The events are the same either way.
    """
    document, scores, layers = prediction.document, prediction.scores, config.layers
    events = document.events or []
    coreference = document.links or []
    if document.links is None and "coreference" in layers:
        same = PairScores(scores.pairs, ["same"], scores.coreference)
        coreference = decode_coreference(same, len(events), config.thresholds.coreference)
    chains = [chain for chain in group_chains(len(events), coreference) if len(chain) > 1]

    columns: dict[str, Sequence[Any]] = {"type": [UNTYPED] * len(events)}
    if "type" in layers:
        types = _pool_over_chains(scores.events["type"], chains)
        columns["type"] = [config.types[index] for index in types.argmax(1)]
    if "ground" in layers:
        grounds = _pool_over_chains(scores.events["ground"], chains)
        columns["ground"] = [GROUNDS[index] for index in grounds.argmax(1)]
    if "factuality" in layers:
        columns["factuality"] = _decode_factuality(
            scores.events["factuality"], config.thresholds.nonfactual
        )
    if "frame" in layers:
        candidates = prediction.nodes.frame_candidates[prediction.nodes.event_rows]
        frames = candidates[np.arange(len(events)), scores.events["frame"].argmax(1)]
        columns["frame"] = [config.frames[frame] if frame >= 0 else None for frame in frames]
    if "argument" in layers:
        columns["arguments"] = _decode_arguments(prediction, config)
    times = document.times
    if "time" in layers:
        times, indices = decode_times(prediction, chains, columns["type"], config.thresholds.date)
        columns["time"] = indices
        columns["date"] = [None if index is None else times[index].value for index in indices]

    events = [
        event.model_copy(
            update={
                name: values[index]
                for name, values in columns.items()
                if getattr(event, name) is None
            }
        )
        for index, event in enumerate(events)
    ]
    update: dict[str, Any] = {"times": times, "events": events}
    if links and document.links is None:
        update["links"] = _decode_links(events, coreference, scores, config)
    return document.model_copy(update=update)


def _pool_over_chains(probabilities: Floats, chains: list[list[int]]) -> Floats:
    pooled = probabilities.copy()
    for chain in chains:
        pooled[chain] += CHAIN_WEIGHT * (pooled[chain].mean(0) - pooled[chain])
    return pooled


def _decode_factuality(probabilities: Floats, threshold: float) -> list[str]:
    is_nonfactual = 1 - probabilities[:, 0] >= threshold
    return [FACTUALITIES[index] for index in (probabilities[:, 1:].argmax(1) + 1) * is_nonfactual]


def _decode_arguments(prediction: Prediction, config: JointConfig) -> list[list[Argument]]:
    """Choose each role's most probable span, if the role is likely enough to be filled."""
    pointers = prediction.scores.events["argument"]  # [events, roles, start or end, 1 + words]
    # The two pointers are independent, so they can choose the ends of two different phrases.
    decay = ARGUMENT_LENGTH_DECAY ** np.arange(pointers.shape[-1] - 1)
    starts, ends = pointers[:, :, 0, 1:] / decay, pointers[:, :, 1, 1:] * decay
    last = (np.maximum.accumulate(starts, -1) * ends).argmax(-1)
    first = np.where(np.arange(starts.shape[-1]) <= last[..., None], starts, -1).argmax(-1)
    presence = 1 - pointers[..., 0].mean(-1)
    is_filled = presence >= config.thresholds.argument
    if {"agent", "patient"} <= set(config.roles):  # one phrase fills only the likelier of these
        roles = np.array([config.roles.index("agent"), config.roles.index("patient")])
        is_same = (np.ptp(first[:, roles], axis=1) == 0) & (np.ptp(last[:, roles], axis=1) == 0)
        is_filled[is_same, roles[presence[is_same][:, roles].argmin(1)]] = False

    encoding, text = prediction.encoding, prediction.document.text
    words: Indices = prediction.nodes.argument_words[prediction.nodes.event_rows]
    start_offsets = encoding.word_starts[np.take_along_axis(words, first, 1)].tolist()
    end_offsets = encoding.word_ends[np.take_along_axis(words, last, 1)].tolist()
    arguments: list[list[Argument]] = [[] for _ in words]
    for event, role in np.argwhere(is_filled).tolist():
        start, end = start_offsets[event][role], end_offsets[event][role]
        argument = Argument(role=config.roles[role], start=start, end=end, text=text[start:end])
        arguments[event].append(argument)
    return arguments


def _decode_links(
    events: list[Event], coreference: list[Link], scores: Scores, config: JointConfig
) -> list[Link]:
    """Add the subevent and temporal links that agree with the chains, labels and dates."""
    links, pairs = list(coreference), scores.pairs
    cluster_ids = get_cluster_ids(len(events), coreference)
    timeline = Timeline.from_chains(events, group_chains(len(events), coreference))
    if "subevent" in config.layers:
        nested = PairScores(pairs, ["parent-child", "child-parent"], scores.subevent)
        links += decode_subevents(nested, cluster_ids, config.thresholds.subevent, timeline)
    if "temporal" in config.layers:
        is_near = pairs.target - pairs.source <= MAX_TEMPORAL_DISTANCE
        ordered = PairScores(pairs[is_near], config.temporal_labels, scores.temporal[is_near])
        links += decode_temporal(ordered, cluster_ids, timeline)
    return links

"""The heads' probabilities for one document, collected in linear time and memory.

The heads compare every pair of the nodes that they are given, so a long document is scored in
blocks. Each block also sees its neighbors and the document's lead, which carries links across.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventlens.documents import Document
from eventlens.inference.encoding import EVENT_NODE, Encoding, Indices, Nodes
from eventlens.links.pairs import Pairs
from eventlens.text.times import TimeCandidate

type Floats = NDArray[np.float32]

NODE_OUTPUTS = ("type", "ground", "factuality", "frame", "is_time", "argument")
HEAD_OUTPUTS = (*NODE_OUTPUTS, "time", "coreference", "subevent", "temporal")

BLOCK_SIZE, BLOCK_MARGIN, LEAD_SIZE = 80, 32, 24  # nodes
MAX_SINGLE_BLOCK = LEAD_SIZE + BLOCK_SIZE + 2 * BLOCK_MARGIN
MIN_TIME_PROBABILITY = 0.02
CHAIN_WEIGHT = 0.5  # of a chain's mean probabilities in those of each of its mentions


@dataclass(frozen=True)
class Block:
    """Nodes that are scored together. The results of `rows[core]` are kept."""

    rows: Indices
    core: slice


@dataclass(frozen=True)
class Scores:
    """Probabilities, by event index (in text order) and time candidate index."""

    events: dict[str, Floats]  # by name in NODE_OUTPUTS, a row for each event
    is_time: Floats  # for each candidate
    times: list[dict[int, float]]  # for each event, the candidates that may date it
    pairs: Pairs  # the earlier event is the source; sorted by target
    coreference: Floats  # [pairs, 1]
    subevent: Floats  # [pairs, 2]: parent-child, child-parent
    temporal: Floats  # [pairs, temporal labels]


@dataclass(frozen=True)
class Prediction:
    """A document with its triggers in text order, and all that decoding reads."""

    document: Document
    encoding: Encoding
    candidates: list[TimeCandidate]
    nodes: Nodes
    scores: Scores


def plan_blocks(node_count: int) -> Iterator[Block]:
    """Yield blocks whose cores cover each of `node_count` nodes once, in order."""
    size = BLOCK_SIZE if node_count > MAX_SINGLE_BLOCK else MAX_SINGLE_BLOCK
    for start in range(0, node_count, size):
        end = min(start + size, node_count)
        nearby = np.arange(max(start - BLOCK_MARGIN, 0), min(end + BLOCK_MARGIN, node_count))
        rows = np.concatenate([np.arange(min(LEAD_SIZE, nearby[0])), nearby])
        offset = int(np.searchsorted(rows, start))
        yield Block(rows, slice(offset, offset + end - start))


def collect_scores(nodes: Nodes, results: Iterable[tuple[Block, Mapping[str, Floats]]]) -> Scores:
    """Merge `results`, each a block of `nodes` with the heads' outputs for it."""
    is_event = nodes.features[:, 0] == EVENT_NODE
    indices = np.where(is_event, is_event.cumsum(), (~is_event).cumsum()) - 1  # within a kind
    times: list[dict[int, float]] = [{} for _ in nodes.event_rows]
    parts: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
    for block, outputs in results:
        for name in NODE_OUTPUTS:
            parts[name].append(outputs[name][block.core])
        block_indices, block_is_event = indices[block.rows], is_event[block.rows]
        is_core_event = np.zeros_like(block_is_event)
        is_core_event[block.core] = block_is_event[block.core]

        is_likely = outputs["time"] >= MIN_TIME_PROBABILITY
        for event, time in np.argwhere(is_likely & is_core_event[:, None] & ~block_is_event):
            times[block_indices[event]][int(block_indices[time])] = outputs["time"][event, time]

        # A pair belongs to the block whose core holds its later event.
        later, earlier = np.nonzero(np.tril(is_core_event[:, None] & block_is_event, -1))
        subevent = outputs["subevent"][..., 1]
        parts["source"].append(block_indices[earlier])
        parts["target"].append(block_indices[later])
        parts["coreference"].append(outputs["coreference"][earlier, later, 1:])
        parts["subevent"].append(np.stack([subevent[earlier, later], subevent[later, earlier]], 1))
        parts["temporal"].append(outputs["temporal"][earlier, later])
    merged = {name: np.concatenate(arrays) for name, arrays in parts.items()}
    return Scores(
        events={name: merged[name][is_event] for name in NODE_OUTPUTS},
        is_time=merged["is_time"][~is_event, 1],
        times=times,
        pairs=Pairs(merged["source"], merged["target"]),
        coreference=merged["coreference"],
        subevent=merged["subevent"],
        temporal=merged["temporal"],
    )

"""Prediction of a document's links with stored link models."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from eventlens.documents import Document, Link, LinkKind
from eventlens.features.model import DocumentFeatures
from eventlens.features.settings import Group
from eventlens.links.chains import get_cluster_ids, group_chains
from eventlens.links.decoding import (
    PairScores,
    Timeline,
    decode_coreference,
    decode_subevents,
    decode_temporal,
)
from eventlens.links.pairs import Pairs
from eventlens.relations.mentions import Mentions
from eventlens.relations.network import NetworkScorer
from eventlens.relations.paper_scorer import PaperScorer
from eventlens.runtime.files import read_versioned

_BATCH_TARGETS = 64  # target events whose pairs are scored in one batch


class LinkModelConfig(BaseModel):
    """The content of a link model's model.json."""

    format: int = 1
    kind: LinkKind
    scorer: Literal["network", "paper"]
    groups: list[Group]
    labels: list[str]
    with_ground: bool  # whether the scorer reads foreground labels
    reach: int  # maximum distance between a pair's events, in events
    threshold: float


@dataclass(frozen=True)
class LinkModel:
    """A pair scorer for one kind of link, with its configuration."""

    config: LinkModelConfig
    scorer: NetworkScorer | PaperScorer

    @classmethod
    def load(cls, directory: Path) -> LinkModel:
        """Return the model stored in `directory`."""
        config = read_versioned(directory / "model.json", LinkModelConfig)
        if config.scorer == "paper":
            return cls(config, PaperScorer.load(directory, config.kind))
        return cls(config, NetworkScorer(directory, config.labels, config.with_ground))

    def score_pairs(self, document: Document, features: DocumentFeatures) -> PairScores:
        """Score all pairs at most `config.reach` events apart.

        Args:
            document: A document with at least two events, in text order.
            features: Its features, including the groups in `config.groups`.

        Returns:
            The probability of each label for each pair, with pairs sorted by target.
        """
        mentions = Mentions(document, features.select_groups(self.config.groups, document.id))
        pairs = Pairs.within(self.config.reach, len(mentions))
        starts = np.searchsorted(pairs.target, range(1, len(mentions), _BATCH_TARGETS))
        batches = (pairs[start:end] for start, end in pairwise([*starts, len(pairs)]))
        values = np.vstack(list(self.scorer.score_batches(mentions, batches)))
        return PairScores(pairs, self.config.labels, values)


class Linker:
    """Combines `models`, at most one per kind of link, into one consistent set of links."""

    def __init__(self, models: Mapping[LinkKind, LinkModel]) -> None:
        self.models = models

    @classmethod
    def load(cls, directories: Mapping[LinkKind, Path]) -> Linker:
        """Return a linker with the model in each of `directories`."""
        return cls({kind: LinkModel.load(directory) for kind, directory in directories.items()})

    @property
    def needs(self) -> frozenset[Group]:
        """The feature groups that `link` reads."""
        return frozenset(group for model in self.models.values() for group in model.config.groups)

    def link(self, document: Document, features: DocumentFeatures) -> list[Link]:
        """Predict coreference chains, then subevent links between chains, then temporal links.

        Args:
            document: A document with events in text order.
            features: Its features, including the groups in `needs`.

        Returns:
            Links that are consistent with each other and with the events' labels and dates.
        """
        events = document.events or []
        count = len(events)
        if count < 2:
            return []
        links: list[Link] = []
        if model := self.models.get("coreference"):
            scores = model.score_pairs(document, features)
            links += decode_coreference(scores, count, model.config.threshold)
        cluster_ids = get_cluster_ids(count, links)
        timeline = Timeline.from_chains(events, group_chains(count, links))
        if model := self.models.get("subevent"):
            scores = model.score_pairs(document, features)
            links += decode_subevents(scores, cluster_ids, model.config.threshold, timeline)
        if model := self.models.get("temporal"):
            links += decode_temporal(model.score_pairs(document, features), cluster_ids, timeline)
        return links

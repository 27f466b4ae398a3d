"""The joint model's heads that read nodes: labels, arguments, times and links.

Every output is a tensor of logits whose last axis is a softmax, so one loss serves all layers.
Shapes: B documents, W words, N nodes, S argument words, K frame candidates, R roles.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from eventlens.inference.config import FACTUALITIES, GROUNDS, JointConfig
from eventlens.inference.encoding import (
    EVENT_NODE,
    MAX_ARGUMENT_DISTANCE,
    MAX_FRAME_CANDIDATES,
    PADDING,
    TIME_NODE,
)

FIRST_PASS = "first_pass_"  # the prefix of outputs that only training reads
NODE_SIZE, PAIR_SIZE, FRAME_SIZE = 256, 128, 64
CONTEXT_ROLES = 3  # the first roles, whose arguments help to describe a node
VIEW_COUNT = 2 + CONTEXT_ROLES  # a node's own words, its sentence, and those arguments
PATH_COUNT = 7  # the features of `LinkHead._score_paths`
MAX_SENTENCE_INDEX, MAX_SENTENCE_DISTANCE, MAX_NODE_DISTANCE, MAX_WORD_DISTANCE = 15, 6, 8, 16
DROPOUT = 0.1
MASKED = -1e4  # the logit of an impossible class
LINK_PRIOR = -4.0  # the initial logit of a link, since few pairs have one
FEATURE_SCALE = 4.0  # lets small tables reach a useful size at the learning rate of the others


class Heads(nn.Module):
    """All heads that read nodes."""

    def __init__(self, hidden_size: int, config: JointConfig) -> None:
        super().__init__()
        self.dropout = nn.Dropout(DROPOUT)
        self.node_input = nn.Linear(VIEW_COUNT * hidden_size, NODE_SIZE)
        self.summary_input = nn.Linear(hidden_size, NODE_SIZE)
        self.kinds = make_embedding(3, NODE_SIZE)
        self.sentence_indices = make_embedding(MAX_SENTENCE_INDEX + 1, NODE_SIZE)
        self.context_norm = nn.LayerNorm(NODE_SIZE)

        size = hidden_size + NODE_SIZE
        self.event_type = nn.Linear(size, max(len(config.types), 1))
        self.ground = nn.Linear(size, len(GROUNDS))
        self.neighbor_ground = nn.Linear(NODE_SIZE, len(GROUNDS))
        self.factuality = nn.Linear(size, len(FACTUALITIES))
        self.is_time = nn.Linear(size, 2)
        self.frame_query = nn.Linear(hidden_size, FRAME_SIZE)
        self.frames = make_embedding(max(len(config.frames), 1), FRAME_SIZE)
        self.frame_ranks = make_embedding(MAX_FRAME_CANDIDATES, 1)

        role_count = max(len(config.roles), 1)
        self.argument_query = nn.Linear(hidden_size, 2 * PAIR_SIZE)
        self.argument_key = nn.Linear(hidden_size, 2 * PAIR_SIZE)
        self.word_distances = make_embedding(2 * MAX_ARGUMENT_DISTANCE + 1, PAIR_SIZE)
        self.argument = nn.Linear(PAIR_SIZE, 2 * role_count)  # a start and an end for each role
        self.no_argument = nn.Linear(hidden_size, role_count)

        self.pair_features = PairFeatures()
        self.links = LinkHead(size)
        self.temporal = nn.Linear(PAIR_SIZE, max(len(config.temporal_labels), 1))

    def forward(
        self,
        words: Tensor,  # [B, W, hidden]
        summary: Tensor,  # [B, hidden], the first window's [CLS] vector
        node_words: Tensor,  # [B, N, 2]
        features: Tensor,  # [B, N, 3]
        argument_words: Tensor,  # [B, N, S]
        frame_candidates: Tensor,  # [B, N, K], the most frequent first
    ) -> dict[str, Tensor]:
        """Return logits by output name. The integer inputs are those of `encoding.Nodes`."""
        words = self.dropout(words)
        local = _gather_words(words, node_words).mean(2)  # [B, N, hidden]
        kinds, sentences, _ = features.unbind(-1)
        arguments = self._score_arguments(words, local, node_words, argument_words)
        views = _pool_views(words, local, arguments, argument_words)
        context = (
            self.node_input(views.flatten(2))
            + self.summary_input(summary)[:, None]
            + self.kinds(kinds.clamp(min=PADDING))
            + self.sentence_indices(sentences.clamp(0, MAX_SENTENCE_INDEX))
        )
        context = self.dropout(self.context_norm(context))
        nodes = torch.cat([local, context], -1)
        pair_features = self.pair_features(views, features, node_words[..., 0])
        links, pairs, neighbors = self.links(nodes, context, kinds, pair_features)
        return {
            "type": self.event_type(nodes),
            "ground": self.ground(nodes) + self.neighbor_ground(neighbors),
            "factuality": self.factuality(nodes),
            "frame": self._score_frames(local, frame_candidates),
            "is_time": self.is_time(nodes),
            "argument": arguments,
            "temporal": self.temporal(pairs),
            **links,
        }

    def _score_frames(self, local: Tensor, candidates: Tensor) -> Tensor:
        products = self.frames(candidates.clamp(min=0)) * self.frame_query(local)[:, :, None]
        ranks = torch.arange(candidates.shape[-1], device=candidates.device)
        logits: Tensor = FEATURE_SCALE * (products.sum(-1) + self.frame_ranks(ranks)[:, 0])
        return logits.masked_fill(candidates < 0, MASKED)

    def _score_arguments(
        self, words: Tensor, local: Tensor, node_words: Tensor, argument_words: Tensor
    ) -> Tensor:
        """Return start and end pointers [B, N, R, 2, 1 + S]; class 0 means no argument."""
        query, query_factor = self.argument_query(local)[:, :, None].chunk(2, -1)
        key, key_factor = _gather_words(self.argument_key(words), argument_words).chunk(2, -1)
        distances = argument_words - node_words[..., :1] + MAX_ARGUMENT_DISTANCE
        distances = self.word_distances(distances.clamp(0, 2 * MAX_ARGUMENT_DISTANCE))
        pairs = functional.relu(query + key + query_factor * key_factor + distances)
        pointers = self.argument(pairs).masked_fill((argument_words < 0)[..., None], MASKED)
        pointers = pointers.transpose(2, 3).unflatten(2, (-1, 2))
        absent = self.no_argument(local)[..., None, None].expand(-1, -1, -1, 2, 1)
        return torch.cat([absent, pointers], -1)


class PairFeatures(nn.Module):
    """Embeds the distances between two nodes, and how similar their views are."""

    def __init__(self) -> None:
        super().__init__()
        self.sentence_distances = make_embedding(2 * MAX_SENTENCE_DISTANCE + 1, PAIR_SIZE)
        self.node_distances = make_embedding(2 * MAX_NODE_DISTANCE + 1, PAIR_SIZE)
        self.word_distances = make_embedding(2 * MAX_WORD_DISTANCE + 1, PAIR_SIZE)
        self.same_stem = make_embedding(2, PAIR_SIZE)
        self.similarities = nn.Linear(VIEW_COUNT, PAIR_SIZE)

    def forward(self, views: Tensor, features: Tensor, first_words: Tensor) -> Tensor:
        """Return [B, N, N, size] for the nodes that start at the word indices `first_words`."""
        kinds, sentences, stems = features.unbind(-1)
        positions = torch.arange(kinds.shape[1], device=kinds.device)[None]
        # Word indices skip sentences without nodes, so they are comparable only within one.
        word_distances = _bucket_distances(first_words, MAX_WORD_DISTANCE)
        word_distances = word_distances.masked_fill(~_compare(sentences), MAX_WORD_DISTANCE)
        views = (views / (views.norm(dim=-1, keepdim=True) + 1)).transpose(1, 2)
        similarities = (views @ views.mT).permute(0, 2, 3, 1)
        embedded: Tensor = (
            self.sentence_distances(_bucket_distances(sentences, MAX_SENTENCE_DISTANCE))
            + self.node_distances(_bucket_distances(positions, MAX_NODE_DISTANCE))
            + self.word_distances(word_distances)
            + self.same_stem(_compare(stems).long())
            + self.similarities(FEATURE_SCALE * similarities)
        )
        return FEATURE_SCALE * embedded


class LinkHead(nn.Module):
    """Scores every pair of nodes twice. The second pass sees the links of the first.

    That lets an event share the time and the parent of its other mentions.
    """

    def __init__(self, node_size: int) -> None:
        super().__init__()
        self.pair_input = nn.Linear(node_size, 4 * PAIR_SIZE)
        self.no_time = nn.Linear(node_size, 1)
        self.first_pass = nn.Linear(PAIR_SIZE, 3)  # time, coreference, subevent
        self.neighbors = nn.Linear(3 * NODE_SIZE, NODE_SIZE)
        self.neighbor_input = nn.Linear(NODE_SIZE, 2 * PAIR_SIZE)
        self.paths = nn.Linear(PATH_COUNT, PAIR_SIZE)
        self.second_pass = nn.Linear(PAIR_SIZE, 3)

    def forward(
        self, nodes: Tensor, context: Tensor, kinds: Tensor, pair_features: Tensor
    ) -> tuple[dict[str, Tensor], Tensor, Tensor]:
        """Return the logits by output name, the pairs' vectors and a summary of linked nodes.

        Link logits are [B, N, N, 2]. The time pointer is [B, N, N], and a node that points to
        itself has no time.
        """
        source, target, source_factor, target_factor = self.pair_input(nodes).chunk(4, -1)
        pairs = source_factor[:, :, None] * target_factor[:, None] + pair_features
        pairs = pairs + source[:, :, None] + target[:, None]
        is_self = _compare(torch.arange(kinds.shape[1], device=kinds.device)[None])
        no_time = self.no_time(nodes)

        def split_logits(scores: Tensor) -> dict[str, Tensor]:
            time, coreference, subevent = scores.unbind(-1)
            time = time.masked_fill((kinds != TIME_NODE)[:, None], MASKED)
            coreference = coreference + coreference.mT
            return {
                "time": torch.where(is_self, no_time, time),
                "coreference": functional.pad(coreference[..., None] + LINK_PRIOR, (1, 0)),
                "subevent": functional.pad(subevent[..., None] + LINK_PRIOR, (1, 0)),
            }

        scores = self.first_pass(functional.relu(pairs))
        first = split_logits(scores)
        paths, linked = self._score_paths(first, context, kinds == EVENT_NODE, is_self)
        neighbors = self.neighbors(linked)
        source, target = self.neighbor_input(functional.relu(context + neighbors)).chunk(2, -1)
        pairs = pairs + self.paths(FEATURE_SCALE * paths) + source[:, :, None] + target[:, None]
        pairs = functional.relu(pairs)
        logits = split_logits(scores + self.second_pass(pairs))
        if self.training:
            logits |= {FIRST_PASS + name: value for name, value in first.items()}
        return logits, pairs, neighbors

    @staticmethod
    def _score_paths(
        logits: dict[str, Tensor], context: Tensor, is_event: Tensor, is_self: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the strength of each kind of path between two nodes, and linked nodes' means."""
        is_source = is_event[:, :, None] & ~is_self
        time = logits["time"].softmax(-1) * is_source
        same, contains = (
            logits[name][..., 1].sigmoid() * (is_source & is_event[:, None])
            for name in ("coreference", "subevent")
        )
        mentions, parents, children = (
            links / (links.sum(-1, keepdim=True) + 0.5) for links in (same, contains.mT, contains)
        )
        paths = [
            same,
            mentions @ same,
            mentions @ contains,
            contains @ mentions.mT,
            children @ contains,
            mentions @ time + time @ time.mT,
            parents @ time,
        ]
        linked = [weights @ context for weights in (mentions, parents, children)]
        return torch.stack(paths, -1), torch.cat(linked, -1)


def make_embedding(count: int, size: int) -> nn.Embedding:
    """Return `count` trainable vectors of `size` zeros."""
    embedding = nn.Embedding(count, size)
    nn.init.zeros_(embedding.weight)
    return embedding


def _pool_views(words: Tensor, local: Tensor, arguments: Tensor, argument_words: Tensor) -> Tensor:
    """Return [B, N, VIEW_COUNT, hidden]: each node's own words, its sentence and its arguments.

    An argument is the mean of the words that its pointers choose. A sentence is given relative to
    the mean sentence, since all sentences of an article are similar.
    """
    is_word = (argument_words >= 0).float()[:, :, None]  # [B, N, 1, S]
    pointers = arguments[:, :, :CONTEXT_ROLES].detach().softmax(-1)[..., 1:].mean(3)
    pointers = functional.pad(pointers, (0, 0, 0, CONTEXT_ROLES - pointers.shape[2]))
    weights = torch.cat([is_word / is_word.sum(-1, keepdim=True).clamp(min=1), pointers], 2)
    pooled = weights @ _gather_words(words, argument_words)
    sentences, node_count = pooled[:, :, :1], is_word[..., :1].sum(1, keepdim=True).clamp(min=1)
    sentences = sentences - sentences.sum(1, keepdim=True) / node_count
    return torch.cat([local[:, :, None], sentences, pooled[:, :, 1:]], 2)


def _gather_words(words: Tensor, indices: Tensor) -> Tensor:
    """Index `words` [B, W, size] with `indices` [B, N, M], giving [B, N, M, size]."""
    offsets = torch.arange(words.shape[0], device=words.device) * words.shape[1]
    return functional.embedding(indices.clamp(min=0) + offsets[:, None, None], words.flatten(0, 1))


def _bucket_distances(positions: Tensor, limit: int) -> Tensor:
    return (positions[:, None] - positions[:, :, None]).clamp(-limit, limit) + limit


def _compare(values: Tensor) -> Tensor:
    """Return [B, N, N]: whether each two of `values` [B, N] are equal."""
    return values[:, :, None] == values[:, None]

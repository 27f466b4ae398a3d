"""The paper's further training: one model for each role in a corpus's conversations."""

import math
import random
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers.pytorch_utils import Conv1D

from eventlens.dialogue.formats import Layout, load_layout, load_model
from eventlens.dialogue.reference import get_token_type_inputs, restrict_logits
from eventlens.dialogue.role_weights import LORA_SCALE, ROLES_CONFIG_FILE, get_role_path, save_role
from eventlens.dialogue.settings import GeneratorSettings, RolesConfig, RoleSettings, get_base_model
from eventlens.documents import Conversation, Language, Turn
from eventlens.runtime.batching import batch_by_token_budget, split_into_chunks
from eventlens.runtime.cache import digest_code, digest_values
from eventlens.runtime.files import write_atomically, write_json
from eventlens.training.devices import select_device
from eventlens.training.hub import digest_model, pin_revision
from eventlens.training.loop import Curve, TrainingTask, train_model

type EventFilter = Callable[[Sequence[str]], Sequence[bool]]  # whether each text has an event
type Excerpt = list[Turn]  # a turn with an event, followed by its replies

IGNORE_INDEX = -100  # the label of a position that the loss excludes
_LETTER = r"[^\W\u2e80-\u9fff]"  # excludes Chinese, which adjoins an address without a space
_EMAIL = re.compile(rf"(?:{_LETTER}|[.+%'-]){{1,64}}@(?:{_LETTER}|-)+(?:\.(?:{_LETTER}|-)+)+")
_PHONE = re.compile(r"\+?\(?\d(?:[ ().-]{0,2}\d){6,}")
_MIN_CANNED_CHARACTERS = 10  # shorter turns, such as "Yes.", recur without being canned
_FILTER_CHUNK_SIZE = 16  # conversations
_MICROBATCH_TOKENS = {"cpu": 320, "cuda": 8192}  # on a CPU, padding costs more than small batches


@dataclass(frozen=True)
class RoleExample:
    """An excerpt encoded for one role."""

    tokens: list[int]
    labels: list[int]  # the next token within the role's replies, and IGNORE_INDEX elsewhere
    is_truncated: bool

    @property
    def target_count(self) -> int:
        """The number of positions that the loss includes."""
        return len(self.labels) - self.labels.count(IGNORE_INDEX)


@dataclass(frozen=True)
class RoleModel:
    """The result of training one role."""

    weights: dict[str, Tensor]  # only the trained ones
    metrics: dict[str, Any]
    curve: Curve  # `dev` is the held-out perplexity


@dataclass(frozen=True)
class Roles:
    """The result of `train_roles`."""

    metrics: dict[str, Any]
    models: dict[str, RoleModel] = field(default_factory=dict)  # by role, in reply order
    config: RolesConfig = field(default_factory=RolesConfig)

    @classmethod
    def untrained(cls, reason: str, **metrics: Any) -> Roles:
        """Return a result without models, which records `reason` and `metrics`."""
        return cls({"trained": False, "reason": reason, **metrics})

    def save(self, directory: Path) -> None:
        """Write the configuration, weights, metrics and curves to `directory` atomically."""
        with write_atomically(directory) as temporary_path:
            write_json(temporary_path / ROLES_CONFIG_FILE, self.config.model_dump())
            write_json(temporary_path / "figures.json", self.metrics)
            for index, (role, model) in enumerate(self.models.items()):
                save_role(get_role_path(temporary_path, index), model.weights)
                filename = re.sub(r"\W", "_", role) + ".json"
                write_json(temporary_path / "curves" / filename, model.curve)


def train_roles(
    conversations: Sequence[Conversation],
    has_event: EventFilter,
    language: Language,
    generator: GeneratorSettings,
    settings: RoleSettings,
) -> Roles:
    """Train a model for each of the most frequent roles, on its replies to events.

    Args:
        conversations: In-domain conversations.
        has_event: Selects the turns that start an excerpt.
        language: Selects the default base model.
        generator: Only its `model` and `format` are used.
        settings: The data limits and hyperparameters.

    Returns:
        The role models, or the reason that none was trained.
    """
    if generator.format == "narrative":
        return Roles.untrained("the narrative control has no roles")
    if not conversations:
        return Roles.untrained("the corpus has no conversations")
    name = get_base_model(generator, language, with_roles=True)
    base = pin_revision(name)
    layout = load_layout(base, generator.format)
    config = RolesConfig(requested_model=name, pinned_model=base, model_digest=digest_model(base))

    cleaned, turn_metrics = clean_conversations(conversations, settings.canned_repeats)
    groups, excerpt_metrics = find_excerpts(cleaned, has_event, settings)
    metrics = {"conversations": len(cleaned), "turns": turn_metrics, "excerpts": excerpt_metrics}
    models = {}
    for role in select_roles([excerpt for group in groups for excerpt in group], settings.count):
        if examples := _split_examples(groups, role, layout, settings):
            models[role] = _train_role(role, config, layout, examples, settings)
    if not models:
        return Roles.untrained("no role replies to an event in two conversations", **metrics)
    config.roles = list(models)
    role_metrics = {role: model.metrics for role, model in models.items()}
    return Roles({"trained": True, **metrics, "roles": role_metrics}, models, config)


def mask_contacts(text: str) -> str:
    """Return `text` with email addresses and runs of seven or more digits masked."""
    return _PHONE.sub("[phone]", _EMAIL.sub("[email]", text))


def clean_conversations(
    conversations: Sequence[Conversation], canned_repeats: int
) -> tuple[list[list[Turn]], dict[str, int]]:
    """Mask contact details, drop canned turns, and merge consecutive turns of one role.

    Args:
        conversations: The raw conversations.
        canned_repeats: A turn that occurs verbatim in this many conversations is canned.

    Returns:
        Each conversation's turns, and the counts of all, masked and canned turns.
    """
    masked = [
        [Turn(role=turn.role, text=mask_contacts(turn.text)) for turn in conversation.turns]
        for conversation in conversations
    ]
    counts = Counter(text for turns in masked for text in {turn.text for turn in turns})
    frequent = (text for text, count in counts.items() if count >= canned_repeats)
    canned = {text for text in frequent if len(text) >= _MIN_CANNED_CHARACTERS}
    originals = [turn.text for conversation in conversations for turn in conversation.turns]
    texts = [turn.text for turns in masked for turn in turns]
    metrics = {
        "total": len(texts),
        "masked": sum(before != after for before, after in zip(originals, texts, strict=True)),
        "canned": sum(text in canned for text in texts),
    }
    kept = ([t for t in turns if t.text.strip() and t.text not in canned] for turns in masked)
    return [_merge_turns(turns) for turns in kept], metrics


def find_excerpts(
    conversations: Sequence[list[Turn]], has_event: EventFilter, settings: RoleSettings
) -> tuple[list[list[Excerpt]], dict[str, int]]:
    """Collect excerpts from conversations in a seeded random order, up to `max_excerpts`.

    Args:
        conversations: The output of `clean_conversations`.
        has_event: Selects the turns that start an excerpt.
        settings: Supplies the seed, the reply count and the limits.

    Returns:
        The excerpts of each conversation that has any, and counts that show the limits' effect.
    """
    shuffled = random.Random(settings.seed).sample(conversations, len(conversations))
    groups: list[list[Excerpt]] = []
    metrics = {"found": 0, "kept": 0, "conversations_left_unread": len(conversations)}
    limit = settings.max_excerpts
    for chunk in split_into_chunks(shuffled, _FILTER_CHUNK_SIZE):
        if metrics["kept"] == limit:
            break
        metrics["conversations_left_unread"] -= len(chunk)
        for excerpts in _extract_excerpts(chunk, has_event, settings.replies):
            metrics["found"] += len(excerpts)
            remaining = None if limit is None else limit - metrics["kept"]
            if group := excerpts[: settings.max_per_conversation][:remaining]:
                groups.append(group)
                metrics["kept"] += len(group)
    return groups, metrics


def select_roles(excerpts: Sequence[Excerpt], count: int) -> list[str]:
    """Return the `count` most frequent roles in `excerpts`, by how often each replies first."""
    turn_counts = Counter(turn.role for excerpt in excerpts for turn in excerpt)
    first_reply_counts = Counter(excerpt[1].role for excerpt in excerpts)
    roles = (role for role, _ in turn_counts.most_common(count))
    return sorted(roles, key=lambda role: -first_reply_counts[role])


def make_example(excerpt: Excerpt, role: str, layout: Layout, limit: int) -> RoleExample | None:
    """Encode an excerpt for training.

    Args:
        excerpt: The turns.
        role: The role whose replies are the targets.
        layout: The transcript layout.
        limit: The maximum token count, of which the first turn gets at most half.

    Returns:
        The transcript up to its last target within `limit`, or None if it has none.
    """
    first, *replies = layout.encode([turn.text for turn in excerpt])
    tokens = [*layout.prefix_ids, *first[: limit // 2]]
    labels = [IGNORE_INDEX] * len(tokens)
    for index, (turn, reply) in enumerate(zip(excerpt[1:], replies, strict=True)):
        tokens += layout.get_separator(index) + reply
        labels += [IGNORE_INDEX] * (len(tokens) - len(labels))
        if turn.role == role:
            labels[-len(reply) - 1 :] = [*reply, layout.eos_id]
    targets = [position for position, label in enumerate(labels) if label != IGNORE_INDEX]
    if not targets or targets[0] >= limit:
        return None
    end = max(position for position in targets if position < limit) + 1
    return RoleExample(tokens[:end], labels[:end], end <= targets[-1] or len(first) > limit // 2)


def compute_loss(model: Any, layout: Layout, examples: Sequence[RoleExample]) -> Tensor:
    """Return the cross-entropy of `model` summed over `examples`, which `layout` encoded."""
    lengths = [len(example.tokens) for example in examples]
    total = torch.zeros((), device=model.device)
    for indices in batch_by_token_budget(lengths, _MICROBATCH_TOKENS[model.device.type]):
        tokens = _pad_rows([examples[index].tokens for index in indices], 0, model.device)
        labels = _pad_rows([examples[i].labels for i in indices], IGNORE_INDEX, model.device)
        mask = torch.ones_like(tokens)  # causal attention already excludes right padding
        with restrict_logits(model, is_target := labels != IGNORE_INDEX):
            types = get_token_type_inputs(layout, tokens, mask)
            logits = model(input_ids=tokens, attention_mask=mask, use_cache=False, **types).logits
        total += nn.functional.cross_entropy(logits.float(), labels[is_target], reduction="sum")
    return total


def _merge_turns(turns: list[Turn]) -> list[Turn]:
    runs = groupby(turns, key=lambda turn: turn.role)
    return [Turn(role=role, text=" ".join(turn.text for turn in run)) for role, run in runs]


def _extract_excerpts(
    conversations: list[list[Turn]], has_event: EventFilter, reply_count: int
) -> list[list[Excerpt]]:
    texts = [turn.text for turns in conversations for turn in turns[:-1]]
    is_start = dict(zip(texts, has_event(texts), strict=True))
    return [
        [turns[i : i + 1 + reply_count] for i, turn in enumerate(turns[:-1]) if is_start[turn.text]]
        for turns in conversations
    ]


def _split_examples(
    groups: list[list[Excerpt]], role: str, layout: Layout, settings: RoleSettings
) -> tuple[list[RoleExample], list[RoleExample]] | None:
    """Return the role's training and held-out examples, which share no conversation."""
    limit = min(settings.max_tokens, layout.context_length)
    encoded = ([make_example(turns, role, layout, limit) for turns in group] for group in groups)
    usable = [examples for group in encoded if (examples := list(filter(None, group)))]
    if len(usable) < 2:
        return None
    count = min(max(round(settings.held_out * len(usable)), 1), len(usable) - 1)
    return (
        [example for group in usable[count:] for example in group],
        [example for group in usable[:count] for example in group],
    )


def _train_role(
    role: str,
    config: RolesConfig,
    layout: Layout,
    examples: tuple[list[RoleExample], list[RoleExample]],
    settings: RoleSettings,
) -> RoleModel:
    train, held_out = examples
    torch.manual_seed(settings.seed)
    model = load_model(config.pinned_model, layout).to(select_device())
    loss = partial(compute_loss, model, layout)

    @torch.no_grad()
    def compute_perplexity() -> float:
        return math.exp(loss(held_out).item() / sum(example.target_count for example in held_out))

    before = compute_perplexity()
    if settings.method == "lora":
        _add_adapters(model, settings)
    task = TrainingTask(
        name=f"role {role}",
        model=model,
        examples=train,
        loss=loss,
        targets=lambda example: example.target_count,
        score_dev=lambda: -compute_perplexity(),
        version=digest_values(config.model_digest, digest_code("dialogue"), examples),
    )
    curve = [entry | {"dev": -entry["dev"]} for entry in train_model(task, settings, settings.seed)]
    after = min(entry["dev"] for entry in curve)
    weights = {name: w.detach().cpu() for name, w in model.named_parameters() if w.requires_grad}
    metrics = {
        "train_examples": len(train),
        "held_out_examples": len(held_out),
        "examples_cut": sum(example.is_truncated for example in train + held_out),
        "reply_tokens": sum(example.target_count for example in train),
        "perplexity": {"before": round(before, 2), "after": round(after, 2)},
    }
    return RoleModel(weights, metrics, curve)


def _add_adapters(model: Any, settings: RoleSettings) -> None:
    """Freeze the model, and add LoRA adapters to every linear layer of its top blocks."""
    blocks = next(module for module in model.modules() if isinstance(module, nn.ModuleList))
    top_modules = set(blocks[-settings.lora_layers :].modules())
    linear_layers = {
        name: module
        for name, module in model.named_modules()
        if module in top_modules and isinstance(module, nn.Linear | Conv1D)
    }
    config = LoraConfig(
        r=settings.lora_rank,
        lora_alpha=LORA_SCALE * settings.lora_rank,
        target_modules=list(linear_layers),
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in linear_layers.values()),
    )
    inject_adapter_in_model(config, model)


def _pad_rows(rows: list[list[int]], padding_value: int, device: torch.device) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], True, padding_value).to(device)

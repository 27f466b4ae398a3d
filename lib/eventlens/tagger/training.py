"""Training a tagger and selecting its decoding threshold on dev."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from eventlens.documents import UNTYPED, Document, Language, Splits, collect_sentences
from eventlens.evaluation.metrics import Counts
from eventlens.evaluation.triggers import Trigger, get_triggers
from eventlens.runtime.cache import digest_code, digest_values
from eventlens.runtime.errors import InputError
from eventlens.tagger.encoding import Dialogues, Window, encode_tags
from eventlens.tagger.settings import Attention, TaggerConfig, TaggerSettings
from eventlens.tagger.tagger import Tagger
from eventlens.training.encoder import Encoder
from eventlens.training.hub import digest_model, pin_revision
from eventlens.training.loop import Curve, TrainingTask, train_model

THRESHOLDS = (0.5, 0.45, 0.4, 0.35, 0.3, 0.25, 0.2)  # a coarse grid, to avoid overfitting dev


@dataclass(frozen=True)
class TaggerExample:
    """A window with the gold tag of each word that it tags."""

    window: Window
    tags: list[int]


def train_tagger(
    splits: Splits,
    dialogues: Dialogues | None,
    attention: Attention,
    utterances: int,
    language: Language,
    settings: TaggerSettings,
    seed: int,
) -> tuple[Tagger, Curve]:
    """Train one variant of the tagger.

    Args:
        splits: The corpus, of which train and dev are used.
        dialogues: A dialogue for each sentence; the plain variant needs none.
        attention: The variant.
        utterances: The number of replies that the tagger reads.
        language: Selects the default encoder.
        settings: The hyperparameters.
        seed: The random seed.

    Returns:
        The tagger with the weights and threshold that score best on dev, and its training curve.
    """
    torch.manual_seed(seed)
    tagger = create_tagger(splits["train"], attention, utterances, language, settings)
    score_thresholds = partial(_score_thresholds, tagger, splits["dev"], dialogues)
    digests = (digest_model(settings.get_encoder(language)), digest_code("tagger", "text/words.py"))
    task = TrainingTask(
        name=f"{attention} tagger",
        model=tagger.model,
        examples=make_examples(tagger, splits["train"], dialogues),
        loss=partial(compute_loss, tagger),
        targets=lambda example: len(example.tags),
        score_dev=lambda: max(score_thresholds().values()),
        version=digest_values(splits["train"], splits["dev"], dialogues, tagger.config, digests),
        rate_scale=lambda name: tagger.model.encoder.get_rate_scale(
            name, settings.layer_decay, settings.head_scale
        ),
    )
    curve = train_model(task, settings, seed)
    if settings.decoding == "spans":
        scores = score_thresholds()
        tagger.config.threshold = max(scores, key=scores.__getitem__)
    return tagger, curve


def create_tagger(
    documents: Sequence[Document],
    attention: Attention,
    utterances: int,
    language: Language,
    settings: TaggerSettings,
) -> Tagger:
    """Return an untrained tagger for the event types in `documents`.

    `attention`, `utterances`, `language` and `settings` are as in `train_tagger`.
    """
    types = sorted({name for document in documents for *_, name in get_triggers(document)})
    if not types:
        raise InputError("The train split has no events. A tagger needs at least one.")
    model = pin_revision(settings.get_encoder(language))
    encoder = Encoder.load(model, settings.layers)
    config = TaggerConfig(
        encoder=Path(model).name if Path(model).is_dir() else model,  # no local path is stored
        attention=attention,
        utterances=0 if attention == "plain" else utterances,
        types=types,
        language=language,
        max_length=min(settings.max_length, encoder.max_length),
        scaled_attention=settings.scaled_attention,
        decoding=settings.decoding,
        threshold=min(THRESHOLDS),
        split_subwords=True,
    )
    tagger = Tagger(encoder, config, settings.dropout)
    tagger.precision = settings.precision
    return tagger


def make_examples(
    tagger: Tagger, documents: Sequence[Document], dialogues: Dialogues | None
) -> list[TaggerExample]:
    """Return an example for each window that `tagger` makes of `documents` and `dialogues`."""
    sentences = tagger.encode(collect_sentences(documents), dialogues)
    triggers = [row for document in documents for row in group_triggers_by_sentence(document)]
    examples = []
    for sentence, gold in zip(sentences, triggers, strict=True):
        spans = [(start, end, tagger.config.types.index(name)) for start, end, name in gold]
        tags = iter(encode_tags(sentence.words, spans))
        for window in sentence.windows:
            examples.append(TaggerExample(window, list(islice(tags, len(window.positions)))))
    return examples


def compute_loss(tagger: Tagger, examples: Sequence[TaggerExample]) -> Tensor:
    """Return the cross-entropy of `tagger`, summed over the words of `examples`."""
    logits, _ = tagger.model([example.window for example in examples])
    tags = torch.tensor([tag for example in examples for tag in example.tags], device=logits.device)
    return torch.nn.functional.cross_entropy(logits, tags, reduction="sum")


def group_triggers_by_sentence(document: Document) -> list[list[Trigger]]:
    """Return the triggers that start in each sentence of `document`, with offsets in it."""
    sentences, events = document.sentences or [], document.events or []
    triggers: list[list[Trigger]] = [[] for _ in sentences]
    for event, index in zip(events, document.sentence_indices(events), strict=True):
        offset = sentences[index].start
        triggers[index].append((event.start - offset, event.end - offset, event.type or UNTYPED))
    return triggers


def _score_thresholds(
    tagger: Tagger, documents: Sequence[Document], dialogues: Dialogues | None
) -> dict[float, float]:
    """Return Trig-C F1 by threshold from one pass; `tagger` must have the lowest threshold."""
    thresholds = THRESHOLDS if tagger.config.decoding == "spans" else (0.0,)
    totals = dict.fromkeys(thresholds, Counts())
    for document, events in zip(documents, tagger.detect(documents, dialogues), strict=True):
        gold = get_triggers(document)
        for threshold in thresholds:
            predicted = {(e.start, e.end, e.type) for e in events if (e.score or 0) >= threshold}
            totals[threshold] += Counts.of(gold, predicted)
    return {threshold: counts.f1 for threshold, counts in totals.items()}

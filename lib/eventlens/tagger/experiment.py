"""Training a variant with several seeds, and the paper's analysis of dialogues."""

from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Any

import pyarrow as pa

from eventlens.documents import HELD_OUT, Document, Splits, collect_sentences
from eventlens.evaluation.metrics import to_percent
from eventlens.evaluation.triggers import score_triggers
from eventlens.runtime.files import write_atomically, write_json
from eventlens.storage import write_rows, write_splits
from eventlens.tagger.encoding import Dialogues
from eventlens.tagger.settings import TaggerRun
from eventlens.tagger.tagger import TaggedSentence, Tagger, group_events_by_document
from eventlens.tagger.training import group_triggers_by_sentence
from eventlens.text.words import find_word_spans
from eventlens.training.loop import Curve, is_main_process

WEIGHTS = pa.schema({"sentence": pa.string(), "weights": pa.list_(pa.float32())})
UNIFORM_TOLERANCE = 0.01  # attention weights that differ by less count as uniform


def run_seeds(
    train: Callable[[int], tuple[Tagger, Curve]],
    seeds: Sequence[int],
    splits: Splits,
    dialogues: Dialogues | None,
    output_directory: Path,
) -> None:
    """Train with each seed, and keep the tagger with the best Trig-C F1 on dev.

    Args:
        train: Returns the tagger and training curve for a seed.
        seeds: The seeds. On a tie, the first is kept.
        splits: The corpus, of which dev and test are scored.
        dialogues: A dialogue for each sentence; the plain variant needs none.
        output_directory: Receives each seed's predictions as seed-N.parquet, and the best seed's
            tagger/, run.json, figures.json, curve.json and weights.parquet.
    """
    if not is_main_process():
        for seed in seeds:
            train(seed)
        return
    texts = {split: collect_sentences(splits[split]) for split in HELD_OUT}
    with write_atomically(output_directory) as directory:
        best_f1 = -1.0
        for seed in seeds:
            tagger, curve = train(seed)
            tagged = {split: tagger.tag(texts[split], dialogues) for split in HELD_OUT}
            predicted = {split: _replace_events(splits[split], tagged[split]) for split in HELD_OUT}
            write_splits(directory / f"seed-{seed}.parquet", predicted)
            scores = {split: score_triggers(splits[split], predicted[split]) for split in HELD_OUT}
            if scores["dev"]["trig_c"]["f1"] <= best_f1:
                continue
            best_f1 = scores["dev"]["trig_c"]["f1"]
            tagger.save(directory / "tagger")
            outputs = zip(texts["test"], tagged["test"], strict=True)
            rows = [{"sentence": text, "weights": o.weights} for text, o in outputs if o.weights]
            write_rows(directory / "weights.parquet", rows, WEIGHTS)
            weights = _summarize_attention(tagged["test"])
            run = TaggerRun(seed=seed, encoder=tagger.config.encoder, attention_weights=weights)
            write_json(directory / "run.json", run.model_dump())
            metrics = run.model_dump(exclude_none=True) | {"threshold": tagger.config.threshold}
            metrics["test_sentences"] = _count_long_sentences(tagger, texts["test"], dialogues)
            write_json(directory / "figures.json", metrics | scores)
            write_json(directory / "curve.json", curve)


def analyze_dialogues(
    documents: Sequence[Document], dialogues: Dialogues, plain_tagger: Tagger
) -> dict[str, Any]:
    """Measure how often the events in a dialogue's replies agree with those of its sentence.

    Args:
        documents: Documents with gold events.
        dialogues: A dialogue for each of their sentences.
        plain_tagger: Detects events in the replies.

    Returns:
        The paper's p(event), p(no-event) and p(consistent) in percent, with sentence counts and
        the mean word count of a dialogue.
    """
    replies = [dialogues[text].replies for text in collect_sentences(documents)]
    triggers = [row for document in documents for row in group_triggers_by_sentence(document)]
    all_replies = [reply for row in replies for reply in row]
    outputs = iter(plain_tagger.tag(all_replies))
    positive, negative = [], []  # agreement for sentences with and without gold events
    for row, gold in zip(replies, triggers, strict=True):
        predicted = {event.type for output in islice(outputs, len(row)) for event in output.events}
        if gold:
            positive.append({name for *_, name in gold} <= predicted)
        else:
            negative.append(not predicted)
    word_count = sum(len(find_word_spans(reply)) for reply in all_replies)
    groups = {"p_event": positive, "p_no_event": negative, "p_consistent": positive + negative}
    return {
        "sentences": {"with_events": len(positive), "without_events": len(negative)},
        "words_a_dialogue": round(word_count / max(len(replies), 1), 1),
        **{name: to_percent(sum(group), len(group)) for name, group in groups.items() if group},
    }


def _replace_events(documents: list[Document], tagged: list[TaggedSentence]) -> list[Document]:
    events = group_events_by_document(documents, tagged)
    return list(map(Document.with_events, documents, events, strict=True))


def _count_long_sentences(
    tagger: Tagger, texts: list[str], dialogues: Dialogues | None
) -> dict[str, int]:
    sentences = tagger.encode(texts, dialogues)
    truncated = [any(window.is_truncated for window in sentence.windows) for sentence in sentences]
    return {
        "all": len(sentences),
        "windowed": sum(len(sentence.windows) > 1 for sentence in sentences),
        "dialogue_cut": sum(truncated) if tagger.model.uses_joined else 0,
    }


def _summarize_attention(tagged: Sequence[TaggedSentence]) -> dict[str, float] | None:
    """Return each utterance's mean weight and the rate of uniform weights, in percent."""
    rows = [output.weights for output in tagged if output.weights]
    if not rows:
        return None
    means = {
        f"reply_{turn}" if turn else "sentence": round(100 * mean(column), 2)
        for turn, column in enumerate(zip(*rows, strict=True))
    }
    uniform_count = sum(max(row) - min(row) < UNIFORM_TOLERANCE for row in rows)
    return means | {"plain_mean": to_percent(uniform_count, len(rows))}

"""Comparison of tagger variants with each other and a lexicon baseline."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from statistics import mean
from typing import Any

from eventlens.documents import Document, Event, Splits
from eventlens.evaluation.metrics import (
    bootstrap_interval,
    bootstrap_paired_interval,
    compute_standard_deviation,
)
from eventlens.evaluation.triggers import count_trig_c, get_triggers, score_triggers
from eventlens.text.words import find_word_spans

# The fraction of a phrase's training occurrences that must be triggers. Tuned on dev.
MIN_TRIGGER_FRACTION = 0.3
MAX_PHRASE_WORDS = 20


def learn_lexicon(documents: Sequence[Document]) -> dict[str, str]:
    """Return each trigger phrase of `documents`, in lower case, with its most frequent type."""
    types: dict[str, Counter[str]] = defaultdict(Counter)
    for document in documents:
        for start, end, event_type in sorted(get_triggers(document)):
            types[document.text[start:end].lower()][event_type] += 1
    occurrence_counts = Counter(
        document.text[start:end].lower()
        for document in documents
        for start, end in _find_phrases(document.text, types)
    )
    return {
        phrase: type_counts.most_common(1)[0][0]
        for phrase, type_counts in types.items()
        if type_counts.total() >= MIN_TRIGGER_FRACTION * occurrence_counts[phrase]
    }


def match_lexicon(document: Document, lexicon: dict[str, str]) -> Document:
    """Return a copy of `document` whose events are the longest matches of `lexicon`."""
    events: list[Event] = []
    for start, end in _find_phrases(document.text, lexicon):
        if not events or start >= events[-1].end:
            text = document.text[start:end]
            events.append(Event(start=start, end=end, text=text, type=lexicon[text.lower()]))
    return document.with_events(events)


def _find_phrases(text: str, phrases: Container[str]) -> Iterator[tuple[int, int]]:
    """Yield the offsets of `phrases` in `text`, left to right and longest first."""
    words = find_word_spans(text)
    for index, (start, _) in enumerate(words):
        for _, end in reversed(words[index : index + MAX_PHRASE_WORDS]):
            if text[start:end].lower() in phrases:
                yield start, end


def compare_variants(gold: Splits, predictions: Mapping[str, Sequence[Splits]]) -> dict[str, Any]:
    """Score tagger variants and the lexicon baseline.

    Args:
        gold: The corpus.
        predictions: For each variant, `plain` included, its predictions under each seed.

    Returns:
        The contents of metrics/attention.json: each system's test, dev and unseen-text scores,
        and its paired difference from `plain`.
    """
    lexicon = learn_lexicon(gold["train"])
    lexicon_predictions: Splits = {
        split: [match_lexicon(document, lexicon) for document in documents]
        for split, documents in gold.items()
        if split != "train"
    }
    systems = {"lexicon": [lexicon_predictions], **predictions}
    counts = {
        name: [count_trig_c(gold["test"], run["test"]) for run in runs]
        for name, runs in systems.items()
    }
    training_texts = {document.text for document in gold["train"]}

    def select_unseen(documents: list[Document]) -> list[Document]:
        return [document for document in documents if document.text not in training_texts]

    metrics = {}
    for name, runs in systems.items():
        scores = summarize_seeds(gold["test"], [run["test"] for run in runs])
        scores["trig_c"] |= bootstrap_interval(counts[name])
        scores["dev"] = summarize_seeds(gold["dev"], [run["dev"] for run in runs])
        scores["unseen"] = summarize_seeds(
            select_unseen(gold["test"]), [select_unseen(run["test"]) for run in runs]
        )
        if name != "plain":
            scores["vs_plain"] = bootstrap_paired_interval(counts[name], counts["plain"])
        metrics[name] = {**scores, "seeds": len(runs)}
    return metrics


def summarize_seeds(gold: list[Document], runs: Sequence[list[Document]]) -> dict[str, Any]:
    """Return the mean F1 of `runs` against `gold`, with its standard deviation over seeds."""
    scores = [score_triggers(gold, run) for run in runs]
    metrics = {}
    for measure in ("trig_i", "trig_c"):
        values = [score[measure]["f1"] for score in scores]
        metrics[measure] = {"f1": round(mean(values), 2), **compute_standard_deviation(values)}
    metrics["trig_c"]["macro_f1"] = round(mean(map(_compute_macro_f1, scores)), 2)
    return metrics


def _compute_macro_f1(scores: dict[str, Any]) -> float:
    values: list[float] = [row["f1"] for row in scores["by_type"].values() if row["gold"]]
    return mean(values) if values else 0.0

"""The pretrained model's scores against corpora that people labelled.

Each corpus defines events in its own way, so the model is given the gold triggers and completes
them. docs/corpora.md describes the corpora.
"""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from eventlens import Annotator
from eventlens.corpora.loading import load_corpus
from eventlens.documents import Document, Event, Splits
from eventlens.evaluation.coreference import score_conll
from eventlens.evaluation.grounding import count_labeled, score_task
from eventlens.evaluation.layers import get_linked_pairs, score_layers
from eventlens.evaluation.metrics import Counts, bootstrap_interval, to_percent
from eventlens.inference.model import JointModel
from eventlens.joint.evaluation import Evaluator
from eventlens.links.chains import get_cluster_ids
from eventlens.links.pairs import get_pair_labels

type Metrics = dict[str, Any]


def measure(bundle: str = "pretrained") -> dict[str, Metrics]:
    """Return the scores of the format-2 `bundle` under `pretrained.human_labels`."""
    with Annotator.load(bundle) as annotator:
        model = JointModel.load(annotator.bundle.directory / "joint")
        metrics = {
            "ecbplus_coreference": score_coreference(annotator, _load_test_split("ecbplus")),
            "propbank_arguments": score_arguments(annotator, _load_test_split("propbank")),
            "timebank_negation": score_negation(annotator, load_corpus("timebank").documents),
            "storyline_ground": score_grounds(annotator, _load_test_split("storyline")),
            "wikinews_temporal": score_temporal(model, _load_test_split("wikinews")),
            "framenet_frames": score_frames(annotator, load_corpus("framenet").splits),
        }
    return {"pretrained.human_labels": metrics}


def score_coreference(annotator: Annotator, gold: Sequence[Document]) -> Metrics:
    """Score coreference within the `gold` articles: pairwise F1, and CoNLL F1 with singletons.

    The baseline joins the mentions of one lower-cased word.
    """
    predicted = _complete_events(annotator, gold)
    counts = [
        Counts.of(
            get_linked_pairs(expected, "coreference"), get_linked_pairs(actual, "coreference")
        )
        for expected, actual in zip(gold, predicted, strict=True)
    ]
    gold_ids, predicted_ids = (
        [get_cluster_ids(len(document.events or []), document.links or []) for document in side]
        for side in (gold, predicted)
    )
    triggers = [[event.text.lower() for event in document.events or []] for document in gold]
    same_word_ids = [[words.index(word) for word in words] for words in triggers]
    return {
        **_summarize_counts(counts),
        "conll": score_conll(gold_ids, predicted_ids),
        "conll_same_word": score_conll(gold_ids, same_word_ids),
    }


def score_arguments(annotator: Annotator, gold: Sequence[Document]) -> Metrics:
    """Score the arguments of the `gold` predicates: equal role, and overlap of half the union."""
    predicted = _complete_events(annotator, gold)
    counts = [
        score_layers([expected], [actual])["argument"]
        for expected, actual in zip(gold, predicted, strict=True)
    ]
    return _summarize_counts(counts)


def score_negation(annotator: Annotator, documents: Sequence[Document]) -> Metrics:
    """Score the label `negated` on those `documents` whose events have a polarity."""
    gold = [item for item in documents if any(event.factuality for event in item.events or [])]
    counts = [
        Counts.of(_find_negated(expected), _find_negated(actual))
        for expected, actual in zip(gold, _complete_events(annotator, gold), strict=True)
    ]
    return _summarize_counts(counts)


def score_grounds(annotator: Annotator, documents: Sequence[Document]) -> Metrics:
    """Score the coarse foreground label on the labelled events of `documents`."""
    gold = list(filter(count_labeled, documents))
    labels = [
        [event.ground or "Other" for event in document.events or []]
        for document in _complete_events(annotator, gold)
    ]
    scores = score_task(gold, labels, "coarse")
    return {
        "coarse_micro": scores["micro_f1"],
        "coarse_macro": scores["macro_f1"],
        **{key: scores[key] for key in ("low", "high", "by_class")},
        "events": sum(map(count_labeled, gold)),
    }


def score_temporal(model: JointModel, gold: Sequence[Document]) -> Metrics:
    """Score the most probable label of each labelled pair of `gold`, before any link is dropped.

    A pair that is too far apart for `model` to compare counts as wrong.
    """
    counts = [Evaluator(model, [item], {"temporal"}).score()["temporal"] for item in gold]
    label_counts = Counter(
        label for item in gold for label in get_pair_labels(item.links or [], "temporal").values()
    )
    return {
        **_summarize_accuracy(counts),
        "most_frequent": to_percent(max(label_counts.values()), label_counts.total()),
    }


def score_frames(annotator: Annotator, splits: Splits) -> Metrics:
    """Score frames on the test split's one-word verbs, nouns and adjectives, as triggers are.

    `accuracy_all_targets` also counts phrases, prepositions and numbers. The baseline is each
    word's most frequent frame in the train split.
    """
    frames_by_word: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    for document in splits["train"]:
        for event in document.events or []:
            frames_by_word[event.text.lower()][event.frame] += 1
    gold = [document for document in splits["test"] if document.events]
    counts, all_results, baseline_results = [], [], []
    for expected, actual in zip(gold, _complete_events(annotator, gold), strict=True):
        results = []
        units = (expected.meta or {})["units"]
        for unit, target, event in zip(
            units, expected.events or [], actual.events or [], strict=True
        ):
            all_results.append(event.frame == target.frame)
            if unit.endswith((".v", ".n", ".a")) and " " not in unit:
                results.append(event.frame == target.frame)
                frames = frames_by_word[target.text.lower()]
                baseline_results.append(
                    max(frames, key=frames.__getitem__, default=None) == target.frame
                )
        counts.append(Counts(sum(results), len(results), len(results)))
    return {
        **_summarize_accuracy(counts),
        "most_frequent": to_percent(sum(baseline_results), len(baseline_results)),
        "accuracy_all_targets": to_percent(sum(all_results), len(all_results)),
        "all_targets": len(all_results),
    }


def _load_test_split(name: str) -> list[Document]:
    return [document for document in load_corpus(name).splits["test"] if document.events]


def _remove_labels(document: Document) -> Document:
    """Return `document` with only its text, header, sentences and trigger offsets."""
    events = [Event(start=event.start, end=event.end) for event in document.events or []]
    fields = document.model_dump(include={"id", "headline", "date", "text", "sentences"})
    return Document(**fields, events=events)


def _complete_events(annotator: Annotator, gold: Sequence[Document]) -> list[Document]:
    return list(annotator.stream(map(_remove_labels, gold)))


def _find_negated(document: Document) -> set[int]:
    events = enumerate(document.events or [])
    return {index for index, event in events if event.factuality == "negated"}


def _summarize_counts(counts: Sequence[Counts]) -> Metrics:
    total = sum(counts, Counts())
    return {**total.scores(), **bootstrap_interval([counts]), "gold": total.gold}


def _summarize_accuracy(counts: Sequence[Counts]) -> Metrics:
    total = sum(counts, Counts())
    return {"accuracy": total.f1, **bootstrap_interval([counts]), "gold": total.gold}


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:]), indent=2))

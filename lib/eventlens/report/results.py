"""The report of a pipeline run: its annotated articles, and its models' scores and errors."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from eventlens.documents import Dialogue, Document, Event, Span
from eventlens.evaluation.grounding import COARSE_LABELS, FINE_LABELS, score_task, to_fine_label
from eventlens.evaluation.triggers import (
    NO_EVENT,
    count_type_confusion,
    get_triggers,
    score_triggers,
)
from eventlens.report.articles import encode_records
from eventlens.report.excerpts import Excerpt, Segment, get_excerpt, split_segments
from eventlens.report.rendering import write_page

MAX_AXIS_STEPS = 7
MAX_DIALOGUES = 12
MAX_MATRIX_LABELS = 25
RARE_LABELS = "(rarer labels)"  # the matrix row and column that sum all further labels
SHADE_COUNT = 4
MAX_ERROR_GROUPS, MAX_ERROR_WORDS, MAX_ERROR_EXAMPLES = 6, 5, 2
ERROR_CONTEXT_LENGTH = 60  # characters on each side of the trigger


@dataclass(frozen=True)
class SplitPredictions:
    """A model's predictions on a corpus's test split, paired by index with the gold documents."""

    model: str
    corpus: str
    gold: list[Document]
    predicted: list[Document]


@dataclass(frozen=True)
class AttentionWeights:
    """A tagger's attention over the utterances of the test sentences."""

    weights: Mapping[str, Sequence[float]]  # by sentence: its own weight, then each reply's
    summary: Mapping[str, float]


@dataclass(frozen=True)
class RunResults:
    """Everything that the report shows."""

    articles: list[Document]
    tagger: SplitPredictions
    classifier: SplitPredictions
    variants: Mapping[str, Any]  # the result of `compare_variants`
    dialogues: Mapping[str, Dialogue]  # by sentence
    attention: Mapping[str, AttentionWeights]  # by variant, for those that weigh utterances


def write_report(path: Path, results: RunResults) -> None:
    """Write the articles and the result views of `results` to the HTML file `path`, atomically."""
    tagger, classifier = results.tagger, results.classifier
    # The coarse scores are those of the exported fine labels, not of the separate coarse model.
    labels = [[str(event.ground) for event in item.events or []] for item in classifier.predicted]
    fine, coarse = (score_task(classifier.gold, labels, task) for task in ("fine", "coarse"))
    type_confusion = count_type_confusion(tagger.gold, tagger.predicted)
    types = sorted(
        type_confusion, key=lambda name: (name == NO_EVENT, -sum(type_confusion[name].values()))
    )
    scores = [variant["trig_c"] for variant in results.variants.values()]
    views = {
        "records": encode_records(results.articles, ()),
        "trigger_scores": score_triggers(tagger.gold, tagger.predicted),
        "fine_f1": fine["micro_f1"],
        "coarse_f1": coarse["micro_f1"],
        "ticks": get_axis_ticks([score[key] for score in scores for key in ("low", "f1", "high")]),
        "examples": select_dialogue_examples(
            tagger.predicted, results.dialogues, results.attention
        ),
        "fine_matrix": build_matrix(fine["confusion"], FINE_LABELS),
        "coarse_matrix": build_matrix(coarse["confusion"], COARSE_LABELS),
        "type_matrix": build_matrix(type_confusion, types),
        "trigger_errors": group_errors(find_trigger_errors(tagger.gold, tagger.predicted)),
        "ground_errors": group_errors(find_ground_errors(classifier.gold, classifier.predicted)),
        "no_event": NO_EVENT,
    }
    write_page(path, "report.html", vars(results) | views)


def get_axis_ticks(scores: Sequence[float]) -> range:
    """Return two or more evenly spaced ticks from 0 to 100 that cover `scores`."""
    low, high = min(scores), max(scores)
    step = next(step for step in (1, 2, 5, 10, 20) if high - low <= step * MAX_AXIS_STEPS)
    first = min(math.floor(low / step) * step, 100 - step)
    last = max(math.ceil(high / step) * step, first + step)
    return range(first, last + 1, step)


class DialogueExample(NamedTuple):
    """A sentence with its predicted triggers, its dialogue, and each variant's attention."""

    segments: list[Segment[Event]]
    types: list[str]
    dialogue: Dialogue
    weights: dict[str, Sequence[float]]


def select_dialogue_examples(
    documents: Iterable[Document],
    dialogues: Mapping[str, Dialogue],
    attention: Mapping[str, AttentionWeights],
) -> list[DialogueExample]:
    """Return the first sentence with a trigger and a dialogue of each of the first `documents`."""

    def find_example(document: Document) -> DialogueExample | None:
        for sentence, text in zip(document.sentences or [], document.sentence_texts(), strict=True):
            events = [e for e in document.events or [] if sentence.start <= e.start < sentence.end]
            if events and text in dialogues:
                (segments,) = split_segments(document.text, events, (sentence.start, sentence.end))
                types = list(dict.fromkeys(event.type for event in events if event.type))
                weights = {
                    name: row for name in attention if (row := attention[name].weights.get(text))
                }
                return DialogueExample(segments, types, dialogues[text], weights)
        return None

    return list(islice(filter(None, map(find_example, documents)), MAX_DIALOGUES))


class MatrixCell(NamedTuple):
    """One count of a confusion matrix."""

    value: int
    percentage: float  # of its row
    shade: int  # from 0, for an empty cell, to `SHADE_COUNT`
    is_correct: bool


def build_matrix(
    confusion: Mapping[str, Mapping[str, int]], order: Sequence[str]
) -> dict[str, list[MatrixCell]]:
    """Lay out a confusion matrix, summing the rarest labels beyond `MAX_MATRIX_LABELS`.

    Args:
        confusion: For each gold label, the count of each predicted label.
        order: The order of the rows and columns. Labels that do not occur are left out.

    Returns:
        The cells of each gold label's row.
    """
    frequencies: Counter[str] = Counter()
    for gold, row in confusion.items():
        frequencies.update(row)
        frequencies[gold] += sum(row.values())
    frequent = dict(frequencies.most_common(MAX_MATRIX_LABELS))
    names = {label: label if label in frequent else RARE_LABELS for label in confusion}
    labels = [label for label in (*order, RARE_LABELS) if label in names.values()]
    counts: dict[str, Counter[str]] = {label: Counter() for label in labels}
    for gold, row in confusion.items():
        for predicted, count in row.items():
            counts[names[gold]][names[predicted]] += count

    def create_cell(gold: str, predicted: str) -> MatrixCell:
        fraction = counts[gold][predicted] / max(counts[gold].total(), 1)
        # The square root separates the small fractions, where the errors are.
        shade = math.ceil(SHADE_COUNT * math.sqrt(fraction))
        is_correct = gold == predicted and gold not in (RARE_LABELS, NO_EVENT)
        return MatrixCell(counts[gold][predicted], 100 * fraction, shade, is_correct)

    return {gold: [create_cell(gold, predicted) for predicted in labels] for gold in labels}


class Misprediction(NamedTuple):
    """A trigger whose predicted label differs from its gold label."""

    gold: str
    predicted: str
    document: Document
    trigger: Span


class ErrorGroup(NamedTuple):
    """The errors that have the same gold and predicted labels."""

    gold: str
    predicted: str
    size: int
    percentage: float  # of all errors
    words: list[tuple[str, int]]  # the most frequent triggers, with their counts
    examples: list[Excerpt]


def find_trigger_errors(
    gold: Sequence[Document], predicted: Sequence[Document]
) -> Iterator[Misprediction]:
    """Yield the missed, mistyped and spurious triggers of `predicted`, against `gold`."""
    for document, prediction in zip(gold, predicted, strict=True):
        expected, actual = get_triggers(document), get_triggers(prediction)
        types = {(start, end): name for start, end, name in sorted(actual)}
        for start, end, name in sorted(expected - actual):
            predicted_name = types.get((start, end), NO_EVENT)
            yield Misprediction(name, predicted_name, document, Span(start=start, end=end))
        for start, end in sorted(types.keys() - {trigger[:2] for trigger in expected}):
            yield Misprediction(NO_EVENT, types[start, end], document, Span(start=start, end=end))


def find_ground_errors(
    gold: Sequence[Document], predicted: Sequence[Document]
) -> Iterator[Misprediction]:
    """Yield the wrong fine labels of `predicted`, among the events that `gold` labels."""
    for document, prediction in zip(gold, predicted, strict=True):
        for expected, actual in zip(document.events or [], prediction.events or [], strict=True):
            label = expected.ground and to_fine_label(expected.ground)
            if label and actual.ground and label != actual.ground:
                yield Misprediction(label, actual.ground, document, expected)


def group_errors(errors: Iterable[Misprediction]) -> list[ErrorGroup]:
    """Return the largest groups of `errors`, largest first."""
    excerpts_by_labels = defaultdict(list)
    for gold, predicted, document, trigger in errors:
        excerpt = get_excerpt(document, trigger, ERROR_CONTEXT_LENGTH)
        excerpts_by_labels[gold, predicted].append(excerpt)
    total = sum(map(len, excerpts_by_labels.values()))
    groups = []
    for (gold, predicted), excerpts in excerpts_by_labels.items():
        words = Counter(item.trigger.casefold() for item in excerpts).most_common(MAX_ERROR_WORDS)
        first_excerpts = {item.trigger.casefold(): item for item in reversed(excerpts)}
        examples = [first_excerpts[word] for word, _ in words[:MAX_ERROR_EXAMPLES]]
        size = len(excerpts)
        groups.append(ErrorGroup(gold, predicted, size, 100 * size / total, words, examples))
    return sorted(groups, key=lambda group: -group.size)[:MAX_ERROR_GROUPS]

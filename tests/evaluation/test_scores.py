import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score
from seqeval.scheme import IOB2, Entities
from sklearn import metrics as sklearn_metrics

from eventlens.documents import Document, Event
from eventlens.evaluation.comparison import compare_variants, learn_lexicon, match_lexicon
from eventlens.evaluation.metrics import (
    Counts,
    bootstrap_interval,
    bootstrap_paired_interval,
    count_confusion,
    score_labels,
)
from eventlens.evaluation.selection import assign_folds, cross_validate
from eventlens.evaluation.triggers import NO_EVENT, pair_types, score_triggers

tags = st.sampled_from(["O", "B-A", "I-A", "B-B", "I-B"])


def make_document(text, *spans):
    return Document(
        text=text, events=[Event(start=a, end=b, type=event_type) for a, b, event_type in spans]
    )


def decode_tags(row):
    [entities] = Entities([row], IOB2).entities
    return make_document("x" * len(row), *((span.start, span.end, span.tag) for span in entities))


@given(st.lists(st.lists(st.tuples(tags, tags), min_size=1), min_size=1, max_size=5))
def test_trig_c_agrees_with_strict_seqeval(sentences):
    gold, predicted = (
        [["B-A", *(pair[side] for pair in row)] for row in sentences] for side in (0, 1)
    )
    scores = score_triggers(
        [decode_tags(row) for row in gold], [decode_tags(row) for row in predicted]
    )
    expected = 100 * f1_score(gold, predicted, mode="strict", scheme=IOB2)
    assert scores["trig_c"]["f1"] == pytest.approx(expected, abs=0.006)


def test_a_wrong_type_counts_for_trig_i_only():
    gold = [make_document("a b c", (0, 1, "A"), (2, 3, "A"), (2, 3, "A"))]
    predicted = [make_document("a b c", (0, 1, "B"), (4, 5, "A"))]
    scores = score_triggers(gold, predicted)
    assert (scores["trig_i"]["f1"], scores["trig_c"]["f1"]) == (50, 0)
    assert pair_types(gold, predicted) == [("A", "B"), ("A", NO_EVENT), (NO_EVENT, "A")]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abd")), min_size=1))
def test_label_scores_agree_with_scikit_learn(pairs):
    gold, predicted = zip(*pairs, strict=True)
    scores = score_labels(gold, predicted)
    for average in ("micro", "macro"):
        expected = 100 * sklearn_metrics.f1_score(gold, predicted, average=average, zero_division=0)
        assert scores[f"{average}_f1"] == pytest.approx(expected, abs=0.011)
    assert sum(sum(row.values()) for row in count_confusion(gold, predicted).values()) == len(pairs)


def test_paired_interval_detects_a_gain_that_separate_intervals_miss():
    baseline = [Counts(number % 9, 10, 10) for number in range(30)]
    better = [counts + Counts(1, 0, 0) for counts in baseline]
    assert bootstrap_interval([better])["low"] < bootstrap_interval([baseline])["high"]
    assert bootstrap_paired_interval([better], [baseline]) == {
        "difference": 10,
        "low": 10,
        "high": 10,
    }


def test_the_lexicon_takes_the_longest_match_and_drops_unreliable_words():
    train = [
        make_document("Set off, set up, set sail, set down", (0, 7, "Start")),
        make_document("set it off", (0, 3, "Put"), (7, 10, "Stop")),
    ]
    predicted = match_lexicon(
        make_document("They set off. Set it off."), learn_lexicon(train)
    ).events
    assert [(event.text, event.type) for event in predicted] == [
        ("set off", "Start"),
        ("off", "Stop"),
    ]


def test_variants_are_averaged_over_seeds_and_scored_without_texts_seen_in_training():
    seen, new = make_document("a", (0, 1, "A")), make_document("b", (0, 1, "A"))
    gold = {"train": [seen], "dev": [new], "test": [seen, new]}
    half = {"dev": [new], "test": [seen, make_document("b", (0, 1, "B"))]}
    metrics = compare_variants(gold, {"plain": [half, half], "token": [half, gold]})
    assert metrics["token"]["trig_c"]["f1"] == 75
    assert metrics["token"]["trig_c"]["spread"] == 35.36
    assert metrics["token"]["vs_plain"]["difference"] == 25
    assert metrics["plain"]["unseen"]["trig_c"]["f1"] == 0
    assert metrics["lexicon"]["trig_c"]["f1"] == 66.67


def test_labeled_documents_are_spread_evenly_over_folds():
    folds = assign_folds([True] * 10 + [False] * 23, folds=5, seed=0)
    assert sorted(folds[:10]) == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]


@given(st.lists(st.integers(0, 4)))
def test_cross_validation_predicts_each_item_once_with_its_fold_held_out(folds):
    predictions = cross_validate(folds, lambda fold, indices: [(index, fold) for index in indices])
    assert predictions == list(enumerate(folds))

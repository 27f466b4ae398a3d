from hypothesis import given
from hypothesis import strategies as st

from eventlens.documents import Dialogue
from eventlens.evaluation.metrics import count_confusion
from eventlens.evaluation.triggers import NO_EVENT
from eventlens.report.results import (
    MAX_MATRIX_LABELS,
    RARE_LABELS,
    AttentionWeights,
    build_matrix,
    find_ground_errors,
    find_trigger_errors,
    get_axis_ticks,
    group_errors,
    select_dialogue_examples,
)
from tests.report.factories import make_document, make_ferry_article


def test_matrix_has_gold_rows_in_the_given_order():
    rows = build_matrix(count_confusion(list("aaab"), list("abbb")), ["b", "unused", "a"])
    assert [(label, [cell.value for cell in cells]) for label, cells in rows.items()] == [
        ("b", [1, 0]),
        ("a", [2, 1]),
    ]


def test_matrix_sums_rare_labels():
    labels = [f"type {number}" for number in range(60)]
    gold = [*labels, *["type 59"] * 5]
    rows = build_matrix(count_confusion(gold, gold), labels)
    assert list(rows)[MAX_MATRIX_LABELS - 1 :] == ["type 59", RARE_LABELS]
    assert sum(cell.value for cells in rows.values() for cell in cells) == len(gold)
    assert not rows[RARE_LABELS][-1].is_correct


def test_trigger_errors_are_grouped_by_labels_largest_first():
    text, harm, disaster = "sank hit Died died rain", {"type": "Harm"}, {"type": "Disaster"}
    gold = make_document(text, sank=disaster, hit={"type": "Attack"}, Died=harm, died=harm)
    predicted = make_document(text, sank=disaster, hit=harm, rain=disaster)
    groups = group_errors(find_trigger_errors([gold], [predicted]))
    assert [(group.gold, group.predicted, group.percentage, group.words) for group in groups] == [
        ("Harm", NO_EVENT, 50, [("died", 2)]),
        ("Attack", "Harm", 25, [("hit", 1)]),
        (NO_EVENT, "Disaster", 25, [("rain", 1)]),
    ]


def test_unlabeled_events_and_merged_labels_are_not_errors():
    gold = make_document("a b c", a={"ground": None}, b={"ground": "BAll"}, c={"ground": "BPast"})
    predicted = make_document("a b c", a={}, b={"ground": "BPres"}, c={})
    errors = find_ground_errors([gold], [predicted])
    assert [(error.gold, error.predicted) for error in errors] == [("BPast", "Foreground")]


def test_dialogue_example_has_its_own_triggers_and_weights():
    document = make_ferry_article()
    first, second, _ = document.sentence_texts()
    attention = {"hybrid": AttentionWeights({first: [0.5, 0.5], second: [0.9, 0.1]}, {})}
    dialogues = {second: Dialogue(replies=["Oh."])}
    (example,) = select_dialogue_examples([document], dialogues, attention)
    assert "".join(text for text, _ in example.segments) == second
    assert [text for text, events in example.segments if events] == ["sinking", "fire"]
    assert example.weights == {"hybrid": [0.9, 0.1]}


@given(st.lists(st.floats(0, 100), min_size=1))
def test_axis_ticks_cover_the_scores(scores):
    ticks = get_axis_ticks(scores)
    assert 0 <= ticks[0] < ticks[-1] <= 100
    assert ticks[0] <= min(scores) <= max(scores) <= ticks[-1] + 1e-9

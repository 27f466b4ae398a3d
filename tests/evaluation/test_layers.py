from eventlens.documents import Document
from eventlens.evaluation.layers import score_layers
from eventlens.evaluation.metrics import Counts

TEXT = "The old ferry sank in a storm. The sinking killed two."
SANK, STORM, SINKING, KILLED = (
    {"start": TEXT.index(word), "end": TEXT.index(word) + len(word)}
    for word in ("sank", "storm", "sinking", "killed")
)


def score_events(gold, predicted, gold_links=(), predicted_links=()):
    return score_layers(
        [Document(text=TEXT, events=gold, links=gold_links)],
        [Document(text=TEXT, events=predicted, links=predicted_links)],
    )


def make_link(kind, source, target):
    label = "same" if kind == "coreference" else "parent-child"
    return {"kind": kind, "source": source, "target": target, "label": label}


def test_gold_trigger_matches_one_overlapping_prediction():
    predicted = [{"start": 8, "end": 16}, {"start": 16, "end": 18}, STORM]
    assert score_events([SANK, KILLED], predicted)["trigger"] == Counts(1, 3, 2)


def test_labels_count_only_on_matching_triggers():
    labels = {"type": "Accident", "ground": "BAll", "factuality": "negated"}
    other = {"type": "Death", "ground": "BPres", "factuality": "planned"}
    counts = score_events([SANK | labels], [SANK | other, STORM | labels])
    assert counts["type"] == Counts(0, 2, 1)
    assert counts["ground"] == counts["nonfactual"] == Counts(1, 2, 1)


def test_date_agreement_counts_events_that_both_sides_date():
    gold = [SANK | {"date": "2021"}, STORM | {"date": "2021"}, KILLED | {"date": "2021"}]
    counts = score_events(gold, [SANK | {"date": "2021"}, STORM | {"date": "2020"}, KILLED])
    assert counts["date"] == Counts(1, 2, 3)
    assert counts["date_agreement"] == Counts(1, 2, 2)


def test_argument_needs_its_role_and_half_of_the_union():
    def count_correct(role, start):
        gold = SANK | {"arguments": [{"role": "patient", "start": 0, "end": 13}]}
        predicted = SANK | {"arguments": [{"role": role, "start": start, "end": 13}]}
        return score_events([gold], [predicted])["argument"].correct

    assert count_correct("patient", 4) == 1
    assert count_correct("patient", 8) == count_correct("agent", 0) == 0


def test_arguments_are_not_scored_in_a_document_without_argument_labels():
    predicted = SANK | {"arguments": [{"role": "patient", "start": 0, "end": 13}]}
    assert score_events([SANK], [predicted])["argument"] == Counts()


def test_links_are_scored_after_closure():
    events = [SANK, SINKING, KILLED]
    gold = [make_link("coreference", 0, 1), make_link("subevent", 0, 2)]
    counts = score_events(events, events, gold, [make_link("subevent", 1, 2)])
    assert counts["coreference"] == Counts(0, 0, 1)
    assert counts["subevent"] == Counts(1, 1, 2)

import pytest

from eventlens.features.model import Argument
from eventlens.features.syntax import compute_event_syntax
from tests.features.factories import make_document


@pytest.fixture
def compute_syntax(parse):
    return lambda markup: compute_event_syntax(make_document(markup), parse(make_document(markup)))


@pytest.mark.parametrize(
    ("sentence", "tense", "aspect"),
    [
        ("Police [arrested] him.", "past", "none"),
        ("Police will [arrest] him.", "future", "none"),
        ("They'll [arrest] him.", "future", "none"),
        ("Police are going to [arrest] him.", "future", "none"),
        ("Police will arrest and [charge] him.", "future", "none"),
        ("Police have [arrested] him.", "present", "perfect"),
        ("He had been [arrested].", "past", "perfect"),
        ("He is being [questioned].", "present", "progressive"),
        ("They had been [watching] him.", "past", "perfect_progressive"),
        ("He was [ill].", "past", "none"),
        ("They wanted to [leave].", "none", "none"),
        ("The [attack] was brief.", "none", "none"),
    ],
)
def test_tense_and_aspect_follow_the_auxiliaries(compute_syntax, sentence, tense, aspect):
    [event] = compute_syntax(sentence)
    assert (event.tense, event.aspect) == (tense, aspect)


def test_modality_negation_and_voice(compute_syntax):
    hedged, plain = compute_syntax("He could not be [reached].|She [called].")
    assert (hedged.modal, hedged.negated, hedged.passive) == ("could", True, True)
    assert (plain.modal, plain.negated, plain.passive) == (None, False, False)


def test_active_and_passive_give_the_same_roles(compute_syntax):
    active, passive = compute_syntax(
        "In Paris, police [arrested] the two men.|In Paris, the two men were [arrested] by police."
    )
    for event in (active, passive):
        roles = {argument.role: argument.lemma for argument in event.arguments}
        assert roles == {"subject": "police", "object": "man", "in": "paris"}
    assert Argument("object", "man", "the two men") in active.arguments


@pytest.mark.parametrize(
    "sentence",
    ["The men tried to [escape].", "The men rose and [left].", "We saw the men who [escaped]."],
)
def test_verb_without_a_subject_gets_the_implied_one(compute_syntax, sentence):
    [event] = compute_syntax(sentence)
    assert [(item.role, item.lemma) for item in event.arguments] == [("subject", "man")]


def test_governor_is_the_nearest_ancestor_event(compute_syntax):
    events = compute_syntax("Officials [said] that the bridge [collapsed] after the [storm].")
    assert [event.governor for event in events] == [None, 0, 1]
    assert [event.marker for event in events] == [None, "that", "after"]


def test_signals_are_those_since_the_previous_event(compute_syntax):
    events = compute_syntax(
        "Earlier, he [spoke].|Shortly after the [vote], he [left] and later returned."
    )
    assert [event.signals for event in events] == [["earlier"], ["shortly after"], []]


def test_position_is_scaled_to_the_unit_interval(compute_syntax):
    events = compute_syntax("He [came].|He [saw].|He [won].")
    assert [(item.sentence, item.position) for item in events] == [(0, 0), (1, 0.5), (2, 1)]


@pytest.mark.parametrize(
    ("sentence", "lemma"),
    [("She [was re-elected].", "elect"), ("A fire [broke out].", "break"), ("It s[an]k.", "sink")],
)
def test_trigger_features_come_from_its_head_word(compute_syntax, sentence, lemma):
    assert compute_syntax(sentence)[0].lemma == lemma


def test_trigger_without_a_word_gets_default_features(compute_syntax):
    [event] = compute_syntax("[\u200b]")
    assert (event.pos, event.tense, event.arguments) == ("X", "none", [])

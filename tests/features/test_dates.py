import os
from datetime import date

import pytest

from benchmarks import tempeval3
from eventlens.features.dates import compute_event_dates
from eventlens.features.java.heideltime import heideltime_job
from eventlens.features.model import EventDate
from tests.features.factories import make_document

WEDNESDAY = date(2021, 3, 3)


@pytest.fixture(scope="module")
def compute_dates(parse):
    def compute_dates(markup, published=WEDNESDAY):
        document = make_document(markup, date=published)
        return compute_event_dates([document], [parse(document)], find_times)[0]

    with heideltime_job(1).start() as find_times:
        yield compute_dates


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("A ferry [sank] on Monday.", ["2021-03-01"]),
        ("A ferry [sank] on Monday night.", ["2021-03-01"]),
        ("The trial will [begin] on Monday.", ["2021-03-08"]),
        ("The mine [closed] on 4\nMay 2019.", ["2019-05-04"]),
        ("They [remember] the 2004 [tsunami].", [None, "2004"]),
        ("The [blast] happened yesterday.", ["2021-03-02"]),
        ("Students held a [protest] on Monday.", ["2021-03-01"]),
        ("A bomb [exploded] on Monday, [killing] three.", ["2021-03-01", "2021-03-01"]),
        (
            "On Monday, police [raided] a farm and [arrested] the owner.",
            ["2021-03-01", "2021-03-01"],
        ),
        ("Police [said] on Monday that the men had [fled].", ["2021-03-01", None]),
        ("She was [born] in 1950 and [studied] law.", ["1950", None]),
    ],
)
def test_attached_date_is_the_value(compute_dates, sentence, expected):
    assert [event.value for event in compute_dates(sentence)] == expected


@pytest.mark.parametrize(
    "sentence",
    [
        "The firm has [grown] since 2015.",
        "The vote was [scheduled] for Friday.",
        "They [marched] for three days.",
        "They [meet] every Monday.",
        "They recently [married].",
        "The plane [landed] at 1930 GMT.",
        "He [died] the next day.",
        "He [died] more than ten years ago.",
        "The river [flooded] in 2004 and 2005.",
    ],
)
def test_ambiguous_date_is_not_the_value(compute_dates, sentence):
    assert compute_dates(sentence)[0].value is None


def test_date_that_contradicts_the_tense_is_not_the_value(compute_dates):
    [event] = compute_dates("He tried to [flee] in May.")
    assert event.nearest == "2021-05" and event.value is None


def test_undated_document_gets_only_absolute_dates(compute_dates):
    absolute, *relative = compute_dates(
        "It [opened] on 4 May 2019.|It [closed] on Monday.|It [burned] last year.", None
    )
    assert absolute.value == "2019-05-04"
    assert relative == [EventDate(), EventDate()]


def test_sign_is_relative_to_the_first_sentence(compute_dates):
    events = compute_dates(
        "A ferry [sank] on Monday.|It was [built] in 1990.|He [spoke] today.|He [left]."
    )
    assert [event.sign for event in events] == [0, -1, 1, 0]


def test_sign_falls_back_to_the_document_date(compute_dates):
    events = compute_dates("A ferry [sank].|It [sailed] on Monday.|He [spoke] today.")
    assert [event.sign for event in events] == [0, -1, 0]


def test_sign_prefers_an_argument_to_the_nearest_date(compute_dates):
    _, sold, built, vague = compute_dates(
        "It [rained].|The ship from 1990 will be [sold] to a new owner in 2030.|"
        "The firm has [grown] since 2015.|They recently [married]."
    )
    assert (sold.nearest, sold.sign) == ("2030", 1)
    assert (built.sign, vague.sign) == (-1, -1)


@pytest.mark.skipif("EVENTLENS_CORPORA" not in os.environ, reason="needs TempEval-3")
def test_tempeval3_value_f1_reaches_the_published_level():
    assert tempeval3.measure()["tempeval3"]["value_f1"] >= 75

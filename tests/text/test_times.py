import json
import random
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

import pytest

from eventlens.text.periods import get_date_range
from eventlens.text.times import find_time_candidates, resolve_times

WEDNESDAY = date(2021, 3, 10)
FIXTURE = Path(__file__).parents[1] / "fixtures" / "dates.jsonl"
CASES = [case for case in map(json.loads, FIXTURE.read_text().splitlines()) if "dates" in case]


def resolve_text(text, article_date=WEDNESDAY, direction=None):
    """Return {expression: value} for the candidates that can date an event."""
    candidates = find_time_candidates(text)
    values = resolve_times(text, candidates, article_date, [direction] * len(candidates))
    return {
        text[candidate.start : candidate.end]: value
        for candidate, value in zip(candidates, values, strict=True)
        if candidate.can_date_events
    }


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["text"][:40])
def test_fixture_values_are_acceptable(case):
    article_date = case["date"] and date.fromisoformat(case["date"])
    values = set(resolve_text(case["text"], article_date).values())
    if None not in case["dates"]:
        assert values & set(case["dates"])
    elif not any(other is not case and other["text"] == case["text"] for other in CASES):
        assert values <= set(case["dates"])


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("12 January last year", "2020-01-12"),
        ("Tuesday of last week", "2021-03-02"),
        ("Monday, March 8th, 2021", "2021-03-08"),
        ("the twenty-first of May 1999", "1999-05-21"),
        ("Sept. 3, 2004", "2004-09-03"),
        ("2019-04-23", "2019-04-23"),
        ("05.06.2019", "2019-06-05"),
        ("4/23/19", "2019-04-23"),
        ("early yesterday morning", "2021-03-09"),
        ("last night", "2021-03-09"),
        ("last weekend", "2021-W09-WE"),
        ("the end of next month", "2021-04"),
        ("mid-2016", "2016"),
        ("last summer", "2020-SU"),
        ("this winter", "2020-WI"),
        ("last December", "2020-12"),
        ("the third quarter of last year", "2020-Q3"),
        ("the first half of 2005", "2005-H1"),
        ("the second Tuesday of November 2020", "2020-11-10"),
        ("New Year's Eve", "2020-12-31"),
        ("Good Friday 2019", "2019-04-19"),
        ("twenty-five years ago", "1996"),
        ("a fortnight ago", "2021-W08"),
        ("three days ago", "2021-03-07"),
        ("the late '90s", "199X"),
        ("more than ten years ago", None),
        ("31 April 2020", None),
        ("the next day", None),
    ],
)
def test_expression_has_full_extent_and_value(expression, expected):
    assert resolve_text(f"It sank {expression}.", direction="past") == {expression: expected}


@pytest.mark.parametrize(
    "text",
    [
        "The boat left Cape May.",
        "They may march again.",
        "USA Today reported it.",
        "It cost $1999 and weighs 2000 kg.",
        "About 1500 fled.",
        "Prices rose in the last year.",
        "He scored in the third quarter.",
        "It opens every Monday.",
        "It has been closed since Monday, and stays so until 5 May.",
        "It closed between April and September 2016.",
        "Last updated at 10:15 AM on 3 March 2021",
        "LONDON, March 3 (Reuters) - A ferry sank.",
    ],
)
def test_text_has_no_expression_that_dates_events(text):
    assert resolve_text(text) == {}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("He fled on 28 February 2019. He was caught two days later.", "2019-03-02"),
        ("He fled in June 1998 and was caught later that year.", "1998"),
        ("He fled in 1998 and was caught the next day.", None),
        ("He fled on 22 July 2008 and was later arrested on December 10.", "2008-12-10"),
        ('A letter of 5 June 1998 says: "It flooded yesterday."', "1998-06-04"),
        ('A 1998 letter says: "It flooded yesterday."', None),
        ('Lee, elected in 2004, said: "It flooded yesterday."', "2021-03-09"),
        ("OSLO, March 8 (Wire) - A ferry sank yesterday.", "2021-03-07"),
        ("It closed on 04/23/2019 and reopened on 05/06/2019.", "2019-05-06"),
        (
            "He survived the September 11 attacks.",
            "2001-09-11",
        ),
    ],
)
def test_last_expression_is_resolved_from_context(text, expected):
    assert list(resolve_text(text).values())[-1] == expected


def test_shared_year_crosses_a_year_boundary():
    assert list(resolve_text("in December and January 2018").values()) == ["2017-12", "2018-01"]


def test_relative_expression_needs_a_reference_date():
    assert resolve_text("On Monday and in May 2019", None) == {
        "Monday": None,
        "May 2019": "2019-05",
    }


def test_direction_count_must_match_candidate_count():
    with pytest.raises(ValueError, match="Expected 1 directions, got 0"):
        resolve_times("Monday", find_time_candidates("Monday"), WEDNESDAY, [])


def test_formatted_days_round_trip():
    rng = random.Random(0)
    for _ in range(300):
        article_date = date(1995, 1, 1) + timedelta(rng.randrange(12000))
        direction, sign = rng.choice([("past", -1), ("future", 1)])
        pattern, max_days = rng.choice([("%A", 7), ("%B %d", 300), ("%A, %d %B", 300)])
        day = article_date + timedelta(sign * rng.randrange(max_days))
        values = resolve_text(f"on {day.strftime(pattern)}", article_date, direction)
        assert list(values.values()) == [str(day)]


def test_random_text_gives_ordered_candidates_and_valid_values():
    words = """the a last next this that of in and to - , . ' " s May Feb Monday week weekend year
        quarter day night ago later before after 0 29 31 99 2019 1990s 31st first half century early
        winter Christmas 13/13/2019 1/2/03 6-8 ² ٣ İ since coming current time month"""
    rng = random.Random(0)
    for _ in range(3000):
        text = " ".join(rng.choices(words.split(), k=12))
        candidates = find_time_candidates(text)
        assert all(first.end <= second.start for first, second in pairwise(candidates))
        article_date = rng.choice([None, WEDNESDAY, date.min, date.max])
        directions = rng.choices([None, "past", "future"], k=len(candidates))
        values = resolve_times(text, candidates, article_date, directions)
        assert all(value is None or get_date_range(value) for value in values)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("2021-03-05TMO", (date(2021, 3, 5), date(2021, 3, 5))),
        ("2020-W53", (date(2020, 12, 28), date(2021, 1, 3))),
        ("2021-W9-WE", (date(2021, 3, 6), date(2021, 3, 7))),
        ("2019-WI", (date(2019, 12, 1), date(2020, 2, 29))),
        ("199", (date(1990, 1, 1), date(1999, 12, 31))),
        ("PAST_REF", None),
        ("1989-13-45", None),
    ],
)
def test_get_date_range(value, expected):
    assert get_date_range(value) == expected

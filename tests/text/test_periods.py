from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlens.text.periods import make_day_period, parse_period


@pytest.mark.parametrize(
    ("value", "first", "last", "shown"),
    [
        ("1989-11-01TNI", "1989-11-01", "1989-11-01", "1989-11-01"),
        ("2020-02", "2020-02-01", "2020-02-29", "2020-02"),
        ("2021-W9", "2021-03-01", "2021-03-07", "2021-W09"),
        ("1989-W43-WE", "1989-10-28", "1989-10-29", "1989-W43-WE"),
        ("2021-Q4", "2021-10-01", "2021-12-31", "2021-Q4"),
        ("2020-WI", "2020-12-01", "2021-02-28", "2020-WI"),
        ("2004", "2004-01-01", "2004-12-31", "2004"),
        ("199", "1990-01-01", "1999-12-31", "199X"),
    ],
)
def test_a_value_covers_its_days(value, first, last, shown):
    assert parse_period(value) == (date.fromisoformat(first), date.fromisoformat(last), shown)
    assert parse_period(shown) == parse_period(value)


@pytest.mark.parametrize("value", ["PAST_REF", "P3D", "XXXX-03", "1989-13-45", "2021-W54", "0000"])
def test_what_is_not_in_the_calendar_has_no_period(value):
    assert parse_period(value) is None


def test_overlapping_periods_have_no_sign():
    signs = [
        parse_period(value).sign(parse_period("2021-03-02"))
        for value in ("2020", "2021-03", "2021-W10")
    ]
    assert signs == [-1, 0, 1]


@given(st.dates(), st.dates())
def test_days_compare_as_dates_do(one, other):
    assert parse_period(one.isoformat()).sign(make_day_period(other)) == (one > other) - (
        one < other
    )


@given(st.text("0129-WQXTSU", max_size=11))
def test_any_value_gives_an_ordered_period_or_none(value):
    period = parse_period(value)
    assert period is None or period.first <= period.last

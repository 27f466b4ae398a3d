import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlens.articles.dates import AmbiguousDateError, parse_date
from tests.articles.helpers import INPUTS, MARCH_4, MARCH_10, MARCH_23, read_all


@pytest.mark.parametrize(
    "written",
    [
        *("4 March 2021", "March 4th, 2021", "04-Mar-21", "Mar-04-2021", "04MAR2021"),
        *("Thursday , March 4 , 2021", "Thu. Mar. 4, 2021", "4th of March, 2021", "2021-Mar-04"),
        *("2021/3/4", "2021.03.04", "2021_03_04", "2021年3月4日", "2021年3月4日 星期四 10:11"),
        *(20210304, 20210304.0, "20210304101112", "202103041011", "20210304T101112Z"),
        *("2021-03-04T23:30:00-08:00", "2021-03-04 10:11:12.123Z", "2021-03-04 10:11:12 UTC"),
        *("Thu, 04 Mar 2021 10:11:12 EST", "Thu Mar 04 10:11:12 +0000 2021", "4 March 2021 10:11"),
        *("March 4, 2021 at 5:03 p.m. ET", "10:11 AM, March 4, 2021", "March 4, 2021 Thursday"),
        *("Thu Mar 04 2021 10:11:12 GMT+0100 (Central European Time)", " 4\u00a0March 2021 "),
        *("2021-03-04 10:11:12 Europe/London", "March 4, 2021 (EST)", "2021-03-04_10-11-12"),
        *(1614859200, "1614859200000", 1614859200.5, 1614859200 * 10**6, 1614859200 * 10**9),
        datetime.datetime(2021, 3, 4, 23, 59),
        pd.Timestamp("2021-03-04T23:30:00-08:00"),
        np.datetime64("2021-03-04T10:11:12.123456789"),
    ],
)
def test_unambiguous_date_ignores_order(written):
    assert {parse_date(written, order) for order in (None, "day-first", "month-first")} == {MARCH_4}


@given(
    st.dates(datetime.date(1960, 1, 1), datetime.date(2027, 1, 1)),
    st.sampled_from("./-"),
    st.sampled_from(["%Y", "%y", "%Y %H:%M", "%Y, %I:%M:%S %p"]),
)
def test_numeric_date_follows_given_order(day, separator, year):
    assert parse_date(day.strftime(separator.join(["%d", "%m", year])), "day-first") == day
    assert parse_date(day.strftime(separator.join(["%m", "%d", year])), "month-first") == day


def test_order_is_never_guessed():
    assert parse_date("23.03.2021") == parse_date("3/23/2021") == MARCH_23
    assert parse_date("Wed 03/03/2021") == datetime.date(2021, 3, 3)
    with pytest.raises(AmbiguousDateError):
        parse_date("04/03/2021")
    with pytest.raises(ValueError, match="does not exist when read month-first"):
        parse_date("23/03/2021", "month-first")


@pytest.mark.parametrize(
    "written",
    [
        *("March 2021", "Mon May 2021", "4 March", "2021", "2021-03", "Monday", "March 4 10:11"),
        *("March 4-5, 2021", "March 14-15, 2021", "March 14-15", "4-5 March 2021", "March 1204"),
        *("2021-03-04 - 2021-03-05", "23/03/2021-25/03/2021", "2021年3月4日至5日"),
        *("44259", "210304", "2021-02-30", "2021-23-03", "9614859200", "1" * 500),
    ],
)
def test_incomplete_date_or_range_is_rejected(written):
    with pytest.raises(ValueError, match="not a day, month and year"):
        parse_date(written)


@pytest.mark.parametrize(
    "written", [None, "", " ", "N/A", float("nan"), pd.NaT, pd.NA, np.datetime64("NaT", "s")]
)
def test_missing_date_is_none(written):
    assert parse_date(written) is None


def test_two_digit_year_is_in_the_past():
    articles, (error,) = read_all(INPUTS / "dates.csv")
    assert [str(article.date) for article in articles] == ["1970-03-23", "1970-03-23", "1965-03-23"]
    assert 'line 2: the date "March 4-5, 2021"' in error


@pytest.mark.parametrize(
    ("name", "expected"),
    [("epoch-dates.jsonl", [MARCH_10]), ("corpus-day-first.jsonl", [MARCH_23, MARCH_4])],
)
def test_dates_in_json(name, expected):
    assert [article.date for article in read_all(INPUTS / name)[0]] == expected


@pytest.mark.parametrize("dates", [("04/03/2021", "23/03/2021"), ("03/04/2021", "03/23/2021")])
def test_later_date_determines_order(read_file, dates):
    articles, _ = read_file("a.csv", "date,text\n" + "".join(f"{date},x\n" for date in dates))
    assert [article.date for article in articles] == [MARCH_4, MARCH_23]


@pytest.mark.parametrize("others", ["05/03/2021,x\n06/03/2021,x\n", "23/03/2021,x\n03/23/2021,x\n"])
def test_ambiguous_order_names_option_and_counts_records(read_file, others):
    table = f"date,text\n04/03/2021,x\n{others}"
    articles, (error,) = read_file("a.csv", table)
    assert articles == []
    assert 'line 2: the date "04/03/2021" could be day-first or month-first' in error
    assert "--date-order" in error
    assert "Skipped 3 records" in error
    assert read_file("a.csv", table, date_order="day-first")[0][0].date == MARCH_4


def test_pipe_infers_order_from_earlier_dates(read_stdin):
    articles, _ = read_stdin("date,text\n23/03/2021,x\n04/03/2021,x\n")
    assert [article.date for article in articles] == [MARCH_23, MARCH_4]

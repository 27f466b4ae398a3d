"""Conversion of TIMEX3 values to date ranges."""

import calendar
import re
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

# First month and month count. Seasons are those of the northern hemisphere, and a winter is
# numbered by the year in which it starts.
_YEAR_PARTS = {
    **{f"{month:02}": (month, 1) for month in range(1, 13)},
    **{f"Q{quarter}": (3 * quarter - 2, 3) for quarter in range(1, 5)},
    **{"H1": (1, 6), "H2": (7, 6), "SP": (3, 3), "SU": (6, 3), "FA": (9, 3), "WI": (12, 3)},
}
_DAY = re.compile(r"(\d{4}-\d\d-\d\d)(T.*)?")
_WEEK = re.compile(r"(\d{4})-W(\d\d?)(-WE)?")
_YEAR_PART = re.compile(r"(\d{4})-(\w\w)")
_YEARS = re.compile(r"(\d{2,4})X*")


class Period(NamedTuple):
    """An inclusive range of days, with its normalized TIMEX3 value."""

    first: date
    last: date
    value: str  # without a time of day, and with a decade as 199X

    def sign(self, reference: Period) -> int:
        """Return -1 if this period is wholly before `reference`, 1 if wholly after, else 0."""
        return (self.first > reference.last) - (self.last < reference.first)


def make_day_period(day: date) -> Period:
    """Return the period that consists of `day`."""
    return Period(day, day, day.isoformat())


def parse_period(value: str) -> Period | None:
    """Return the period of the TIMEX3 `value`, or `None` where `get_date_range` does."""
    days = get_date_range(value)
    if days is None:
        return None
    if week := _WEEK.fullmatch(value):
        value = f"{week[1]}-W{week[2]:0>2}{week[3] or ''}"
    elif years := _YEARS.fullmatch(value):
        value = years[1].ljust(4, "X")
    return Period(*days, value.partition("T")[0])


@lru_cache(maxsize=4096)
def get_date_range(value: str) -> tuple[date, date] | None:
    """Return the first and the last day of a TIMEX3 value.

    Args:
        value: A day (2021-03-05, 2021-03-05TMO), ISO week (2021-W09), weekend (2021-W09-WE),
            month (2021-03), quarter (2021-Q1), half (2021-H1), season (2021-SU), year (2021),
            decade (199X, 199) or century (13XX, 13).

    Returns:
        The inclusive range, or `None` if `value` is not a calendar period: PAST_REF, P3D,
        XXXX-03, 1989-13-45.
    """
    try:
        return _parse_range(value)
    except ValueError, OverflowError:
        return None


def _parse_range(value: str) -> tuple[date, date] | None:
    if match := _DAY.fullmatch(value):
        day = date.fromisoformat(match[1])
        return day, day
    if match := _WEEK.fullmatch(value):
        sunday = date.fromisocalendar(int(match[1]), int(match[2]), 7)
        return sunday - timedelta(1 if match[3] else 6), sunday
    if (match := _YEAR_PART.fullmatch(value)) and match[2] in _YEAR_PARTS:
        first_month, month_count = _YEAR_PARTS[match[2]]
        last_year, month_index = divmod(int(match[1]) * 12 + first_month + month_count - 2, 12)
        last_day = calendar.monthrange(last_year, month_index + 1)[1]
        return date(int(match[1]), first_month, 1), date(last_year, month_index + 1, last_day)
    if match := _YEARS.fullmatch(value):
        first_year, last_year = (int(match[1].ljust(4, digit)) for digit in "09")
        return date(first_year, 1, 1), date(last_year, 12, 31)
    return None

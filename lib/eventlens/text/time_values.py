"""Calendar arithmetic: the TIMEX3 value of a parsed time expression, given a reference day."""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from typing import Literal

from eventlens.text.periods import get_date_range
from eventlens.text.time_grammar import (
    CARDINALS,
    DAY_PARTS,
    DECADES,
    MONTH_ABBREVIATIONS,
    MONTHS,
    ORDINALS,
    SEASONS,
    WEEKDAYS,
    Fields,
)

type Direction = Literal["past", "future"]

# Rules for periods that recur each year, so that their year may have to be inferred.
ANNUAL_RULES = frozenset(("date", "nth_weekday", "holiday", "month", "season", "quarter", "half"))

_NUMBERS = {**CARDINALS, **ORDINALS, **MONTHS, **MONTH_ABBREVIATIONS, "a": 1}
# The last word of a modifier -> the number of periods from the reference period.
_STEPS = {
    **dict.fromkeys(("last", "past", "previous", "preceding", "prior", "before"), -1),
    **dict.fromkeys(("ago", "earlier", "previously"), -1),
    **dict.fromkeys(("this", "current", "that", "same"), 0),
    **dict.fromkeys(("next", "coming", "following", "after", "later", "now", "hence", "time"), 1),
}
_DOUBLE_STEPS = {"before last": -2, "after next": 2}
_DAY_OFFSETS = {
    **{"today": 0, "tonight": 0, "this": 0, "yesterday": -1, "last": -1, "tomorrow": 1},
    **{"the day before yesterday": -2, "the day after tomorrow": 2},
}
_UNIT_DAYS = {"day": 1, "week": 7, "weekend": 7, "fortnight": 14}
_UNIT_MONTHS = {"month": 1, "quarter": 3, "year": 12, "decade": 120}
_FIXED_HOLIDAYS = {
    **{"christmas eve": (12, 24), "christmas": (12, 25), "boxing": (12, 26), "halloween": (10, 31)},
    **{"new year s eve": (12, 31), "new year s": (1, 1), "valentine s": (2, 14)},
}
_EASTER_OFFSETS = {"good friday": -2, "easter": 0, "easter sunday": 0, "easter monday": 1}
# A yearly period on the wrong side of the reference day is still chosen if it is this many times
# closer than the one on the expected side: "reopened on January 4", published on January 3.
_WRONG_DIRECTION_PENALTY = 20
_WRONG_WEEKDAY_COST = 300  # in days; "Monday, March 4" prefers a year in which that is a Monday
_MAX_YEARS_AHEAD = 10  # for a two-digit year


def compute_value(
    rule: str, fields: Fields, reference: date | None, direction: Direction | None
) -> str | None:
    """Return the TIMEX3 value of a match of the grammar.

    Args:
        rule: The name of the rule that matched.
        fields: The fields that it captured.
        reference: The day from which a relative expression counts.
        direction: The side of `reference` on which "Friday" or "March 4" is expected.

    Returns:
        The value, or `None` if it needs a missing `reference`, is ambiguous, or is not in the
        calendar.
    """
    value: str | None
    with suppress(ValueError, OverflowError):
        if "year" in fields:
            value = _format_in_year(fields, _expand_year(fields["year"], reference))
        elif rule in ("decade", "century"):
            value = _compute_long_period(fields, reference)
        else:
            value = _compute_relative(rule, fields, reference, direction) if reference else None
        if value and get_date_range(value):
            return value
    return None


def parse_numeric_date(digits: str) -> dict[str, Fields]:
    """Return the valid readings of a date such as 03/04/2021, keyed by "ymd", "dmy" or "mdy"."""
    first, second, third = re.findall(r"\d+", digits)[:3]
    if len(first) == 4:
        readings = {"ymd": (first, second, third)}
    else:
        readings = {"dmy": (third, second, first)}
        if "." not in digits and int(first) != int(second):  # dotted dates are day-first
            readings["mdy"] = (third, first, second)
    return {
        order: {"year": year, "month": month, "day": day}
        for order, (year, month, day) in readings.items()
        if 1 <= int(month) <= 12 and 1 <= int(day) <= 31
    }


def parse_number(words: str) -> int:
    """Return the value of a numeral, an ordinal or a month name: "21st", "twenty - one", "may"."""
    if digits := re.search(r"\d+", words):
        return int(digits[0])
    return sum(_NUMBERS.get(word, 0) for word in words.split())


def _get_step(modifier: str) -> int:
    return _DOUBLE_STEPS.get(modifier) or _STEPS[modifier.split()[-1]]


def _expand_year(digits: str, reference: date | None) -> int:
    if len(digits) == 4:
        return int(digits)
    if reference is None:
        raise ValueError(f"the two-digit year {digits} needs a reference date")
    latest = reference.year + _MAX_YEARS_AHEAD
    return latest - (latest - int(digits)) % 100


def _compute_long_period(fields: Fields, reference: date | None) -> str:
    if "century" in fields:
        return f"{parse_number(fields['century']) - 1:02}XX"
    decade = fields["decade"]
    year = 1900 + 10 * DECADES[decade] if decade in DECADES else parse_number(decade)
    if year < 100:
        year = _expand_year(f"{year:02}", reference) if year < 30 else 1900 + year
    return f"{year // 100}XX" if year % 100 == 0 and year < 2000 else f"{year // 10}X"


def _compute_relative(
    rule: str, fields: Fields, reference: date, direction: Direction | None
) -> str | None:
    modifier = fields.get("shift") or fields.get("anaphor")
    step = _get_step(modifier) if modifier else 0
    if year_modifier := fields.get("year_shift") or fields.get("year_anaphor"):
        return _format_in_year(fields, reference.year + _get_step(year_modifier))
    if "month_shift" in fields:
        month = _add_units(reference, "month", _get_step(fields["month_shift"]))
        return _format_in_year({**fields, "month": str(month.month)}, month.year)
    if rule in ANNUAL_RULES:
        return _select_year(fields, reference, step, direction)
    match rule:
        case "deictic_day":
            return str(reference + timedelta(_DAY_OFFSETS[fields["name"]]))
        case "weekday":
            return _select_weekday(fields, reference, step, direction)
        case "day_of_month":
            days = (reference + timedelta(offset) for offset in sorted(range(-20, 21), key=abs))
            day_number = parse_number(fields["day"])
            values = (str(day) for day in days if day.day == day_number)
            return next((value for value in values if _matches_weekday(value, fields)), None)
        case "offset" if "bound" not in fields:
            count = parse_number(fields["count"]) * _get_step(modifier or fields["offset"])
            unit = fields["unit"].removesuffix("s")
            unit = "day" if unit in DAY_PARTS else unit
            day = _add_units(reference, unit, count)
            return _format_unit(day, "day" if "exact" in fields else unit)
        case "unit" | "current_unit":
            unit = "day" if fields["unit"] in DAY_PARTS else fields["unit"]
            if unit == "weekend":
                return _select_weekend(reference, modifier, step, direction)
            if (unit, modifier, direction) == ("week", "this", "future"):
                reference += timedelta(1)  # on a Sunday, the week that starts next
            return _format_unit(_add_units(reference, unit, step), unit)
    return None


def _add_units(day: date, unit: str, count: int) -> date:
    if unit in _UNIT_DAYS:
        return day + timedelta(count * _UNIT_DAYS[unit])
    year, month_index = divmod(day.year * 12 + day.month - 1 + count * _UNIT_MONTHS[unit], 12)
    return date(year, month_index + 1, min(day.day, calendar.monthrange(year, month_index + 1)[1]))


def _format_unit(day: date, unit: str) -> str:
    """Return the value of the period of size `unit` that contains `day`."""
    week = "{}-W{:02}".format(*day.isocalendar())
    return {
        "day": str(day),
        "week": week,
        "fortnight": week,
        "weekend": f"{week}-WE",
        "month": str(day)[:7],
        "quarter": f"{day.year}-Q{(day.month + 2) // 3}",
        "year": str(day)[:4],
        "decade": f"{day.year // 10}X",
    }[unit]


def _format_in_year(fields: Fields, year: int) -> str:
    """Return the value of a yearly period in `year`. It may be invalid, such as 2019-02-29."""
    if "holiday" in fields:
        return str(_compute_holiday(fields["holiday"], year))
    if "season" in fields:
        return f"{year}-{SEASONS[fields['season']]}"
    if "quarter" in fields:
        return f"{year}-Q{parse_number(fields['quarter']) or 4}"
    if "half" in fields:
        return f"{year}-H{parse_number(fields['half']) or 2}"
    if "month" not in fields:
        return str(year)
    month = parse_number(fields["month"])
    if "nth" in fields:
        weekday = WEEKDAYS[fields["weekday"]]
        return str(_compute_nth_weekday(year, month, weekday, parse_number(fields["nth"])))
    if "day" in fields:
        return f"{year}-{month:02}-{parse_number(fields['day']):02}"
    return f"{year}-{month:02}"


def _compute_nth_weekday(year: int, month: int, weekday: int, nth: int) -> date:
    """Return the `nth` ISO `weekday` of a month, counted from 1; `nth=0` gives the last one."""
    first_weekday, day_count = calendar.monthrange(year, month)
    days = range((weekday - 1 - first_weekday) % 7 + 1, day_count + 1, 7)
    return date(year, month, days[0] + 7 * (nth - 1) if nth else days[-1])


def _compute_holiday(words: str, year: int) -> date:
    name = " ".join(re.findall(r"\w+", words)).removesuffix(" day")
    if name == "thanksgiving":
        return _compute_nth_weekday(year, 11, WEEKDAYS["thursday"], 4)
    if name in _FIXED_HOLIDAYS:
        return date(year, *_FIXED_HOLIDAYS[name])
    from dateutil.easter import easter

    return easter(year) + timedelta(_EASTER_OFFSETS[name])


def _matches_weekday(value: str, fields: Fields) -> bool:
    if "weekday" not in fields:
        return True
    days = get_date_range(value)
    return days is not None and days[0].isoweekday() == WEEKDAYS[fields["weekday"]]


def _get_distances(values: Iterable[str], reference: date) -> dict[str, int]:
    """Return the signed number of days from `reference` to each valid value; 0 if it is inside."""
    return {
        value: (min(max(reference, days[0]), days[1]) - reference).days
        for value in values
        if (days := get_date_range(value))
    }


def _select_year(
    fields: Fields, reference: date, step: int, direction: Direction | None
) -> str | None:
    is_same_year = not step and ("shift" in fields or "anaphor" in fields)  # "this March"
    offsets = (0,) if is_same_year and fields.get("season") != "winter" else (-1, 0, 1)
    if step < 0 and parse_number(fields.get("month", "")) == reference.month - 1 > 0:
        offsets = offsets if "day" in fields else (-1,)  # or the text would say "last month"
    values = (_format_in_year(fields, reference.year + offset) for offset in offsets)
    distances = _get_distances(values, reference)
    if step and "weekday" not in fields:
        distances = {value: days for value, days in distances.items() if days * step > 0}

    def get_cost(value: str) -> int:
        days = distances[value]
        is_expected = days >= 0 if direction == "future" else days <= 0
        cost = abs(days) * (1 if is_expected else _WRONG_DIRECTION_PENALTY if direction else 2)
        return cost if _matches_weekday(value, fields) else cost + _WRONG_WEEKDAY_COST

    value = min(distances, key=get_cost, default=None)
    return value if value and abs(distances[value]) <= 366 else None


def _select_weekday(
    fields: Fields, reference: date, step: int, direction: Direction | None
) -> str | None:
    offset = WEEKDAYS[fields["weekday"]] - reference.isoweekday()
    if "week_shift" in fields:
        return str(reference + timedelta(offset + 7 * _get_step(fields["week_shift"])))
    days_ahead, days_back = offset % 7, -offset % 7
    if step:
        days = (days_ahead if step > 0 else days_back) or 7
        return str(reference + timedelta(step * days))
    if direction is None:
        direction = "future" if days_ahead <= 1 or fields.get("shift") == "this" else "past"
    return str(reference + timedelta(days_ahead if direction == "future" else -days_back))


def _select_weekend(
    reference: date, modifier: str | None, step: int, direction: Direction | None
) -> str:
    is_weekend = reference.isoweekday() >= WEEKDAYS["saturday"]
    if not is_weekend and step > 0:
        step -= 1  # the weekend of the reference week is still to come
    elif not is_weekend and not step:
        is_past = direction == "past" or (direction is None and modifier is None)
        step = -1 if is_past else 0
    return _format_unit(_add_units(reference, "weekend", step), "weekend")

"""Publication dates. A date is accepted only if it states one day, month and year."""

import datetime
import re
import time
from collections.abc import Callable, Iterable
from functools import cached_property

from eventlens.articles.settings import DateOrder

_MAX_LENGTH = 80
_MISSING_VALUES = {"", "-", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "unknown"}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

# Lenient parsers read "March 4-5, 2021" as a day in 2005, so the accepted forms are listed.
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"'?(?P<year>\d{4}|\d\d)"
_WEEKDAY = re.compile(r"\(?\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b\)?")
_TIME = (
    r"(?:\d\d?(?:[:h]\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d(?:\.\d\d)?)(?: ?[ap]\.?m\.?)?"
    r"|\d\d? ?[ap]\.?m\.?)"
)
_ZONE = r"(?: ?[a-z]{1,5})?(?: ?[+-]\d\d?(?::?\d\d)?)?(?: [a-z/-]{2,}| ?[(\[][\w /+:-]+[)\]])?"
_TIME_PREFIX = rf"(?:{_TIME}{_ZONE},? )?"
_TIME_SUFFIX = (
    rf"(?:(?:(?:[ ,t:|-]+|,? at ){_TIME}|t\d\d(?:\d\d){{0,2}}(?:\.\d+)?){_ZONE}"
    r"|[ -][0-2]\d-[0-5]\d-[0-5]\d|z| \(?(?:utc|[a-z]{1,3}t)\)?)?"
)
_NUMERIC_YEAR_LAST = re.compile(
    rf"{_TIME_PREFIX}(?P<first>\d\d?) ?(?P<separator>[./ -]) ?(?P<second>\d\d?) ?(?P=separator) ?"
    rf"{_YEAR}{_TIME_SUFFIX}"
)
_UNAMBIGUOUS_FORMS = tuple(
    re.compile(form + _TIME_SUFFIX)
    for form in (
        r"(?P<year>[12]\d{3})[./ -]+(?P<month>\d\d?)[./ -]+(?P<day>\d\d?)(?:[+-]\d\d:\d\d)?",
        r"(?P<year>[12]\d{3})(?P<month>0\d|1[0-2])(?P<day>[0-3]\d)(?: ?[0-2]\d(?:[0-5]\d){1,2})?",
        r"(?P<year>\d{4}) ?年 ?(?P<month>\d\d?) ?月 ?(?P<day>\d\d?) ?[日号][^年月日号]*",
        rf"(?P<year>\d{{4}})[,./ -]*{_MONTH}[./ -]*{_DAY}",
        rf"{_TIME_PREFIX}{_DAY}[./ -]*(?:of )?{_MONTH}[,./ -]*{_YEAR}",
        rf"{_TIME_PREFIX}{_MONTH}[. ]*{_DAY}[,. ]+(?:{_TIME}{_ZONE} (?=\d{{4}}))?{_YEAR}",
        rf"{_MONTH}(?P<separator>[/-]){_DAY}(?P=separator){_YEAR}",
    )
)
_UNIX_TIME = re.compile(r"-?(\d{9,13}|\d{15,16}|\d{18,19})(?:\.\d+)?")
_SECONDS_PER_DAY = 86_400


class AmbiguousDateError(ValueError):
    """A date has one value if read day-first and another if read month-first."""


def parse_date(value: object, order: DateOrder | None = None) -> datetime.date | None:
    """Parse a publication date.

    Args:
        value: A date, a datetime, a string, or a Unix time in s, ms, µs or ns.
        order: How to read a date such as 04/03/2021.

    Returns:
        The calendar day in the value's own time zone (UTC for a Unix time), or `None` for a
        missing value such as "", "N/A" or NaT.

    Raises:
        AmbiguousDateError: The value needs an `order`.
        ValueError: The value is not one complete date.
    """
    # pandas.NaT is a datetime that differs from itself.
    if isinstance(value, datetime.date) and value == value:
        return datetime.date(value.year, value.month, value.day)
    written = str(value).strip()
    if written.lower() in _MISSING_VALUES:
        return None
    text = _normalize_date(written)
    if match := _NUMERIC_YEAR_LAST.fullmatch(text):
        return _parse_year_last(match, written, order)
    try:
        for form in _UNAMBIGUOUS_FORMS:
            if match := form.fullmatch(text):
                name = match["month"]
                month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
                return datetime.date(_expand_year(match["year"]), month, int(match["day"]))
        return _parse_unix_time(text)
    except ValueError:
        raise ValueError(
            f'the date "{written:.{_MAX_LENGTH}}" is not a day, month and year. '
            "Write it as 2021-03-04, or leave it empty."
        ) from None


def infer_date_order(value: object) -> DateOrder | None:
    """Return the only order in which `value` is a valid date, as for 23.03.2021, or `None`."""
    if match := _NUMERIC_YEAR_LAST.fullmatch(_normalize_date(str(value))):
        first, second = int(match["first"]), int(match["second"])
        if min(first, second) <= 12 < max(first, second) <= 31:
            return "day-first" if first > second else "month-first"
    return None


class DateParser:
    """Parses the dates of one file, inferring day-first or month-first from all of them."""

    def __init__(
        self, order: DateOrder | None = None, get_values: Callable[[], Iterable[object]] = tuple
    ) -> None:
        """Create a parser.

        Args:
            order: The order, if the user gave one.
            get_values: Returns every date of the file. It is called at most once, at the first
                ambiguous date. By default only the dates parsed so far are considered.
        """
        self._order, self._get_values = order, get_values
        self._seen_orders: set[DateOrder | None] = set()

    def parse(self, value: object) -> datetime.date | None:
        """Return the date of `value`, or raise an error, as `parse_date` does."""
        self._seen_orders.add(infer_date_order(value))
        try:
            return parse_date(value, self._order)
        except AmbiguousDateError as error:
            orders = (self._seen_orders | self._file_orders) - {None}
            if len(orders) == 1:
                return parse_date(value, *orders)
            cause = "Other dates use both orders" if orders else "No other date shows the order"
            raise AmbiguousDateError(f"{error} {cause}.") from None

    @cached_property
    def _file_orders(self) -> set[DateOrder | None]:
        return set(map(infer_date_order, self._get_values()))


def _normalize_date(text: str) -> str:
    """Lowercase `text`, and remove its weekday, enclosing punctuation and the ".0" of a float."""
    if len(text) > _MAX_LENGTH:
        return ""
    text = " ".join(_WEEKDAY.sub(" ", text.lower().replace("_", "-")).split())
    return re.sub(r"^(\d+)\.0$", r"\1", text.replace(" ,", ",").strip(" ,.\"'"))


def _expand_year(digits: str) -> int:
    """Return the year. Two digits mean the latest such year that is not after next year."""
    if len(digits) == 4:
        return int(digits)
    latest = datetime.date.today().year + 1
    return latest - (latest - int(digits)) % 100


def _parse_year_last(match: re.Match[str], written: str, order: DateOrder | None) -> datetime.date:
    first, second = int(match["first"]), int(match["second"])
    order = order or infer_date_order(written)
    if order is None and first != second and 1 <= min(first, second) <= max(first, second) <= 12:
        raise AmbiguousDateError(
            f'the date "{written}" could be day-first or month-first. Write dates as 2021-03-04, '
            "or pass --date-order day-first or --date-order month-first."
        )
    day, month = (second, first) if order == "month-first" else (first, second)
    try:
        return datetime.date(_expand_year(match["year"]), month, day)
    except ValueError:
        reading = f" when read {order}" if order else ""
        raise ValueError(f'the date "{written}" does not exist{reading}. Correct it.') from None


def _parse_unix_time(text: str) -> datetime.date:
    """Infer the unit from the number of digits. A time over a year ahead is an error."""
    if match := _UNIX_TIME.fullmatch(text):
        units_per_second = 1000 ** max((len(match[1]) - 8) // 3, 0)
        seconds = int(text.partition(".")[0]) // units_per_second
        if seconds < time.time() + 366 * _SECONDS_PER_DAY:
            return datetime.date(1970, 1, 1) + datetime.timedelta(seconds // _SECONDS_PER_DAY)
    raise ValueError(text)

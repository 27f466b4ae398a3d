"""The grammar of English calendar expressions.

Each token is encoded as one character, so a rule is a short regular expression over tokens. In a
rule, a lowercase word matches itself, an uppercase word is a word class, a token shape or a macro,
and `(name: ...)` captures a field.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import accumulate, count
from typing import NamedTuple

type Fields = dict[str, str]  # field name -> its lowercase tokens, joined by spaces


def _enumerate_words(words: str, start: int = 1) -> dict[str, int]:
    return {word: number for number, word in enumerate(words.split(), start)}


MONTHS = _enumerate_words(
    "january february march april may june july august september october november december"
)
MONTH_ABBREVIATIONS = {
    **{name[:3]: number for name, number in MONTHS.items() if name != "may"},
    "sept": 9,
}
WEEKDAYS = _enumerate_words("monday tuesday wednesday thursday friday saturday sunday")
SEASONS = {"spring": "SP", "summer": "SU", "autumn": "FA", "fall": "FA", "winter": "WI"}
CARDINALS = {
    **_enumerate_words(
        """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
        sixteen seventeen eighteen nineteen twenty"""
    ),
    **{
        word: 10 * tens
        for word, tens in _enumerate_words(
            "thirty forty fifty sixty seventy eighty ninety", 3
        ).items()
    },
}
ORDINALS = {
    **_enumerate_words(
        """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
        thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
    ),
    "thirtieth": 30,
}
DECADES = _enumerate_words(
    "twenties thirties forties fifties sixties seventies eighties nineties", 2
)
DAY_PARTS = ("morning", "afternoon", "evening", "night")

_WORD_CLASSES = {
    "FULL_MONTH": [*MONTHS],
    "SHORT_MONTH": [*MONTH_ABBREVIATIONS],
    "WEEKDAY": [*WEEKDAYS],
    "SHORT_WEEKDAY": ["mon", "tue", "tues", "wed", "thu", "thur", "thurs", "fri", "sat", "sun"],
    "SEASON": [*SEASONS],
    "CARDINAL_WORD": [*CARDINALS],
    "ORDINAL_WORD": [*ORDINALS],
    "DECADE_WORD": [*DECADES],
    "DAY_PART": [*DAY_PARTS],
    "COMMA": [","],
    "DOT": ["."],
    "DASH": ["-", "–", "‑"],
    "APOSTROPHE": ["'", "’", "‘"],
    "STOP": [",", ".", ";", ":", ")", "!", "?", '"', "”"],
}
# The shapes of tokens that start with a digit. The first match applies.
_SHAPES = {
    "SMALL_NUMBER": r"0?[1-9]|[12]\d|3[01]",
    "TWO_DIGITS": r"\d\d",
    "YEAR_NUMBER": r"1\d{3}|20\d\d",
    "OTHER_NUMBER": r"\d{3}",
    "ORDINAL_NUMBER": r"\d\d?(?:st|nd|rd|th)",
    "DECADE_NUMBER": r"(?:1\d|20)?\d0['’]?s",
    "NUMERIC_DATE": r"\d{4}([-/.])\d\d?\1\d\d?(?:t\d.*)?|\d\d?([-/.])\d\d?\2\d{4}|\d\d?/\d\d?/\d\d",
    "DAY_RANGE": r"\d\d?[-–]\d\d?(?:st|nd|rd|th)?",
    "YEAR_RANGE": r"(?:1\d|20)\d\d[-–/](?:\d\d){1,2}",
}
_MACROS = {
    "MONTH": "(month: FULL_MONTH | SHORT_MONTH)",
    "DOTTED_MONTH": "((month: FULL_MONTH) | (month: SHORT_MONTH) DOT?)",
    "ORDINAL": "(ORDINAL_NUMBER | ((twenty | thirty) DASH?)? ORDINAL_WORD)",
    "DAY": "(day: SMALL_NUMBER | ORDINAL)",
    "DAYS": """(day: DAY_RANGE | (SMALL_NUMBER | ORDINAL_NUMBER) (and | to | through | DASH)
        (SMALL_NUMBER | ORDINAL_NUMBER))""",  # a range has the value of its first day
    "YEAR": "((year: YEAR_NUMBER) (?! gmt | utc | hours | hrs | local))",
    "COUNT": "(count: a | SMALL_NUMBER | TWO_DIGITS | OTHER_NUMBER"
    " | CARDINAL_WORD (DASH? CARDINAL_WORD)?)",
    "SHIFT": "(last | next | this (past | coming)?)",
    "ANAPHOR": "(that same? | the (same | following | previous | preceding | prior | next))",
    "IN_YEAR": """((COMMA | of)? YEAR | APOSTROPHE (year: SMALL_NUMBER | TWO_DIGITS)
        | (COMMA | of)? (year_shift: SHIFT) year | of? (year_anaphor: ANAPHOR) year)""",
    "MODIFIER": "((shift: SHIFT) | (anaphor: ANAPHOR))",
    "ON_WEEKDAY": "((weekday: WEEKDAY) DAY_PART? COMMA? | SHORT_WEEKDAY DOT? COMMA?)",
    "UNIT": "(unit: weekend | week | month | quarter | year | decade)",
    "UNITS": "(unit: day | days | night | nights | week | weeks | fortnight | month | months | year"
    " | years)",
    # A part of a period has the value of the whole period.
    "PART": """(the? (early | late | mid) (DASH | in | on)? | (earlier | later) (in | on)?
        | the (end | start | beginning | middle | DAY_PART | early (hours | morning)) of)""",
}
# The longest match applies, and of equally long matches the first.
_RULES = {
    "numeric": "(digits: NUMERIC_DATE)",
    "date": """(shift: SHIFT)? ON_WEEKDAY? (
          (day: SMALL_NUMBER) DASH MONTH DASH (year: SMALL_NUMBER | TWO_DIGITS | YEAR_NUMBER)
        | (the (?= ORDINAL))? (DAYS | DAY) of? (DOTTED_MONTH IN_YEAR | MONTH)
        | DOTTED_MONTH (DAYS | DAY | the (day: ORDINAL)) IN_YEAR?
        | MONTH COMMA DAY COMMA YEAR)""",
    "day_of_month": """ON_WEEKDAY? the (day: ORDINAL) of (month_shift: SHIFT) month
        | ON_WEEKDAY the (day: ORDINAL_NUMBER)""",
    "nth_weekday": """the (nth: ORDINAL | last | final) (weekday: WEEKDAY) (of | in)
        (MONTH IN_YEAR? | (month_shift: SHIFT) month)""",
    "holiday": """(MODIFIER | YEAR)? (holiday: christmas (eve | day)? | boxing day | halloween
        | new year APOSTROPHE? s (eve | day) | valentine APOSTROPHE s day | thanksgiving day?
        | good friday | easter (sunday | monday)?) IN_YEAR?""",
    "month": "DOTTED_MONTH IN_YEAR | MODIFIER? (month: FULL_MONTH)",
    "season": "(MODIFIER | the)? (season: SEASON) IN_YEAR?",
    "quarter": """(the? YEAR? | (year_shift: SHIFT) year APOSTROPHE s)
        (quarter: ORDINAL | final) DASH? quarter IN_YEAR?
        | the (quarter: last) quarter IN_YEAR | (quarter: q1 | q2 | q3 | q4) IN_YEAR?""",
    "half": "the (half: first | second | last | latter) half IN_YEAR",
    "weekday": """(weekday: WEEKDAY) DAY_PART? of? (week_shift: SHIFT) week
        | (week_shift: SHIFT) week on? (weekday: WEEKDAY)
        | MODIFIER? (weekday: WEEKDAY) DAY_PART?""",
    "deictic_day": """(name: today | tonight | yesterday | tomorrow | the day after tomorrow
        | the day before yesterday) DAY_PART? | (name: this) DAY_PART
        | (name: last) (night | evening)""",
    "unit": """(shift: SHIFT | the (current | coming)) UNIT
        | the UNIT (shift: before last | after next)
        | (anaphor: ANAPHOR) (UNIT | (unit: day | DAY_PART))
        | the (UNIT | (unit: day | DAY_PART)) (anaphor: before | after) (?= STOP)""",
    "current_unit": "the (UNIT | (unit: day)) (?! of | before | after | YEAR_NUMBER)",
    "offset": """((bound: (more | less) than | over | at least) | about | nearly | almost | around
        | some | just | exactly)? COUNT DASH? UNITS (
          (offset: ago) (exact: today)? | (offset: from now | hence | APOSTROPHE s? time)
        | (anaphor: later | earlier | previously) | (anaphor: before | after | prior) (?= STOP))""",
    "decade": "the? (APOSTROPHE? (decade: DECADE_NUMBER) | (decade: DECADE_WORD))",
    "century": "the? (century: ORDINAL) DASH? century",
    "year": "(the year)? YEAR | the year APOSTROPHE (year: SMALL_NUMBER | TWO_DIGITS)",
    "year_range": "YEAR_RANGE",
}

# Frequent tokens at which no rule needs to be tried.
_NOT_A_START = "(?! STOP | DASH | of | in | on | to | and | s | (the | a | that | at) #)"

_TOKEN = re.compile(
    r"([A-Za-z]\w*|\d+(?:[-–/.:T]\d+|,\d{3}(?!\d))*(?:['’]s\b|\w*)|\w+|\n\s*?\n|\S)"
)
_SYMBOL = re.compile(r"\((\w+):|\((?!\?)|[A-Z_]+|[a-z]\w*|\s+")
_UNKNOWN = "#"  # the code of a token that no rule names
_MAX_TOKENS = 24  # more than any rule matches
_FIRST_CODE = 0x100


class RuleMatch(NamedTuple):
    """A span of text that a rule matches, with the fields that the rule captured."""

    start: int
    end: int
    rule: str
    fields: Fields


class _Grammar:
    """The compiled rules, and the code of each word and shape that they use."""

    def __init__(self) -> None:
        self.codes: dict[str, str] = {}
        self._group_numbers = count()
        self.part = re.compile(self._translate("PART"))
        self.rules = {name: re.compile(self._translate(rule)) for name, rule in _RULES.items()}
        self.start = re.compile(f"{self._translate(_NOT_A_START)}[^{_UNKNOWN}]{{1,{_MAX_TOKENS}}}")

    def _translate(self, rule: str) -> str:
        return _SYMBOL.sub(self._translate_symbol, rule)

    def _translate_symbol(self, match: re.Match[str]) -> str:
        symbol = match[0]
        if match[1]:  # `re` needs unique group names, so each gets a numeric suffix
            return f"(?P<{match[1]}_{next(self._group_numbers)}>"
        if symbol == "(":
            return "(?:"
        if symbol.isspace():
            return ""
        if symbol in _MACROS:
            return self._translate(_MACROS[symbol])
        words = _WORD_CLASSES.get(symbol, [symbol])
        codes = (self.codes.setdefault(word, chr(_FIRST_CODE + len(self.codes))) for word in words)
        return f"[{''.join(codes)}]"


def match_rules(text: str) -> Iterator[RuleMatch]:
    """Yield the longest rule matches in `text`, from left to right and without overlaps."""
    grammar = _compile_grammar()
    parts = _TOKEN.split(text)  # white space and tokens alternate
    tokens = parts[1::2]
    encoded = "".join(map(_encode_token, tokens))
    offsets = list(accumulate(map(len, parts)))
    position = 0
    while start_match := grammar.start.search(encoded, position):
        start = start_match.start()
        position = start + 1
        if not (result := _match_longest_rule(start_match[0])):
            continue
        name, match = result
        position = start + match.end()
        matched_tokens = [token.lower() for token in tokens[start:position]]
        fields = {
            group.rpartition("_")[0]: " ".join(matched_tokens[slice(*match.span(group))])
            for group, codes in match.groupdict().items()
            if codes
        }
        if match.start():
            fields["part"] = " ".join(matched_tokens[: match.start()])
        yield RuleMatch(offsets[2 * start], offsets[2 * position - 1], name, fields)


@lru_cache(maxsize=4096)
def _match_longest_rule(codes: str) -> tuple[str, re.Match[str]] | None:
    """Return the rule that matches most of `codes`, at its start or after a leading PART."""
    grammar = _compile_grammar()
    part = grammar.part.match(codes)
    matches = (
        (name, match)
        for start in ([part.end(), 0] if part else [0])
        for name, rule in grammar.rules.items()
        if (match := rule.match(codes, start))
    )
    return max(matches, key=lambda item: item[1].end(), default=None)


@cache
def _compile_grammar() -> _Grammar:
    return _Grammar()


@lru_cache(maxsize=16384)
def _encode_token(token: str) -> str:
    symbol = token.lower()
    if token[0].isdigit():
        symbol = next((name for name, shape in _SHAPES.items() if re.fullmatch(shape, symbol)), "")
    return _compile_grammar().codes.get(symbol, _UNKNOWN)

"""What the words around a time expression show: whether it is one, and how it is used."""

import re
from typing import Literal, NamedTuple

from eventlens.text.time_grammar import RuleMatch
from eventlens.text.time_values import Direction, parse_number, parse_numeric_date

type Confidence = Literal["certain", "uncertain", "rejected"]
type Header = Literal["dateline", "timestamp"]

_CONTEXT_LENGTH = 160  # characters on each side of an expression


def _split_words(words: str) -> frozenset[str]:
    return frozenset(words.split())


_TIME_PREPOSITIONS = _split_words(
    "in on since until till by from during before after through throughout between around"
)
_DETERMINERS = _split_words("the a an its his her their our s")
_FUNCTION_WORDS = (
    _TIME_PREPOSITIONS
    | _DETERMINERS
    | _split_words(
        """and but or as at to of for with when while that which he she it they we i was were is
        has had have this"""
    )
)
_NUMBER_LABELS = _split_words(
    """flight resolution room route no number bill act law article section order decree rule model
    windows office version code ext extension box suite page unit squadron proposition iso"""
)
_QUANTITY_WORDS = _split_words(
    "about some approximately nearly almost than least estimated another only roughly total"
)
_MEASURES = _split_words(
    """people men women children staff police personnel feet ft km m kg mph rpm mhz mw cc percent
    years days miles metres meters tons tonnes pounds dollars euros points bc bce b est edt cet bst
    per pst pdt cst aest jst z am pm"""
)
_NAME_SUFFIXES = _split_words(
    """times telegraph herald mirror mail express post star sun tribune independent observer
    journal programme program show school football live magazine"""
)
_DATE_NAME_SUFFIXES = _split_words("Street Avenue Square Bridge Movement Alliance Coalition")
_NAME_PREFIXES = _split_words("black bloody sheffield usa cyber")
_ADJACENT_WORD = re.compile(r"\s?(\w*)")
_BOUNDARY = re.compile(
    r"\b(?:since|until|till|by|before|after|between|(?:eve|ahead) of|(?:prior|up) to)"
    r"(?: (?:at least|about|around|the))?\s+\Z",
    re.IGNORECASE,
)
_TIMESTAMP_LABEL = re.compile(
    r"(?:\b(?:Updated|UPDATED|Published|PUBLISHED|Posted|POSTED|Modified|Copyright|Retrieved)"
    r"|\b(?:Last|First) (?:updated|modified|published|posted)|©)"
    r"(?:[\s:,.()/|\d-]|\b(?:on|at|[AaPp]\.?[Mm]|[A-Z]{2,4})\b)*\Z"
)
_TIMESTAMP_FILLER = re.compile(r"(?:[\W\d]|\b(?:at|Date|[A-Z]{2,4})\b|[AaPp]\.?\s?[Mm]\b)*")
_DATELINE_PLACE = re.compile(r"\s*(?:[A-Z][\w.'/-]*,? ){0,5}[(—–-]?\s*")
_DATELINE_END = re.compile(r"\)?\s*(?:\([^()]{1,40}\)\s*[-–—_:]|/\w+/|[-–—_]+\s)")
_SENTENCE_BREAK = re.compile(r"(?<![A-Z])(?<![A-Z][a-z])[.!?][\"”]?\s*(?=[\"“]?[A-Z])|\n\s*\n")
_TENSE_CUE = re.compile(
    r"\b(?:(?P<past_plan>(?:was|were|been) (?:\w+ly )?(?:due|scheduled|set|expected|planned))"
    r"|(?P<future>will|would|shall|scheduled|expected|due(?! to (?:the|a)\b)|planned|plans?"
    r"|slated|upcoming|until|(?:is|are|set) to|to be|set for|postponed|begins|starts|opens)"
    r"|was|were|had|did|since|said|told|took|began|came|went|left|made|won|lost|met|fell|rose|held"
    r"|found|[a-z]{2,}[a-df-z]ed)\b"
)
_FINANCE_CUE = re.compile(
    r"profit|earning|revenue|sales|\bloss|income|percent|%|growth|econom|fiscal|\$|compan|share"
)
_ATTACK_CUE = re.compile(r"attack|terror|hijack|Trade Cent|Qa[ei]+da")
_SOURCE_WORDS = (
    r"(?:letter|diary|entry|memo|e-?mail|interview|speech|statement|post|tweet|note|message"
    r"|article|report|recording|video|wrote|written|said|tweeted|dated)"
)
_SOURCE_BEFORE = re.compile(rf"\b{_SOURCE_WORDS}(?: \w+){{0,2}} \Z")
_SOURCE_AFTER = re.compile(rf"(?: |,? (?:\w+ ){{1,2}}){_SOURCE_WORDS}\b")
_QUOTATION = re.compile(r'“[^“”]{1,3000}”|(?<![^\s(:,])"[^"\s][^"]{0,3000}(?<!\s)"(?!\w)')


class Context(NamedTuple):
    """The text of an expression and up to `_CONTEXT_LENGTH` characters on each side."""

    before: str
    text: str
    after: str


def get_context(text: str, start: int, end: int) -> Context:
    """Return the context of the span `start:end` of `text`."""
    before = text[max(start - _CONTEXT_LENGTH, 0) : start]
    return Context(before, text[start:end], text[end : end + _CONTEXT_LENGTH])


def classify_match(match: RuleMatch, context: Context) -> Confidence:
    """Return whether `match` is a time expression in `context`, may be one, or is not one."""
    fields = match.fields
    previous, following = _get_adjacent_words(context)
    is_bare = len(fields) == 1
    if match.rule in ("year", "year_range"):
        return _classify_year(match, context, previous, following)
    if _is_lowercase_homonym(match, context) or previous.lower() in ("every", "each"):
        return "rejected"
    match match.rule:
        case "numeric":
            return "certain" if parse_numeric_date(fields["digits"]) else "rejected"
        case "date" if following in _DATE_NAME_SUFFIXES:
            return "rejected"
        case "date":
            has_digit = fields.get("day", "0")[0].isdigit()
            return "certain" if has_digit or "year" in fields else "uncertain"
        case "month" if is_bare:
            return _classify_bare_month(context, previous, following)
        case "weekday" | "deictic_day" | "unit" | "holiday" if _is_in_name(context):
            return "rejected"
        case "weekday" if previous.lower() in ("a", "the", "first", "final"):
            is_ordinal = following == "of" or previous.lower() in ("first", "final")
            return "rejected" if is_ordinal else "uncertain"
        case "deictic_day" if context.text.lower() == "today" and not infer_direction(context):
            return "uncertain"  # it may mean "nowadays"
        case "unit" if _is_duration_or_ordinal(match, context, previous, following):
            return "rejected"
        case "current_unit":
            has_period = "part" in fields or fields["unit"] == "weekend"
            return "uncertain" if has_period else "rejected"
        case "season" if is_bare:
            is_noun = following != "of" and context.text.islower()
            has_preposition = previous.lower() in _TIME_PREPOSITIONS | {"over", "for"}
            return "uncertain" if is_noun and has_preposition else "rejected"
        case "season" if fields.keys() == {"part", "season"}:
            return "uncertain"
        case "quarter" if fields.keys() <= {"part", "quarter"}:
            is_financial = _FINANCE_CUE.search(context.before + context.after)
            return "uncertain" if is_financial else "rejected"
        case "decade" if parse_number(fields["decade"]) < 100:  # not "in his early sixties"
            return "uncertain" if context.text.lower().startswith("the") else "rejected"
        case "holiday" | "century" | "day_of_month":
            return "uncertain"
    return "uncertain" if "anaphor" in fields or "bound" in fields else "certain"


def is_boundary(context: Context) -> bool:
    """Return whether a word such as "since" or "until" governs the expression in `context`."""
    return bool(_BOUNDARY.search(context.before[-24:]))


def classify_header(match: RuleMatch, context: Context) -> Header | None:
    """Return the kind of header, if `match` gives the date of the article itself."""
    line_before = context.before.rpartition("\n")[2]
    if _TIMESTAMP_LABEL.search(line_before[-60:]):
        return "timestamp"
    if match.rule not in ("date", "numeric"):
        return None
    if _DATELINE_END.match(context.after) and _DATELINE_PLACE.fullmatch(line_before):
        return "dateline" if match.start < _CONTEXT_LENGTH else "timestamp"
    rest_of_line = f"{line_before} {context.after.partition('\n')[0]}"
    is_wrapped_sentence = context.after.startswith(".")
    if not is_wrapped_sentence and _TIMESTAMP_FILLER.fullmatch(rest_of_line):
        return "timestamp"
    return None


def infer_direction(context: Context) -> Direction | None:
    """Return the direction of the nearest tense cue in the sentence, preferring one before."""
    before = _SENTENCE_BREAK.split(context.before + context.text[0])[-1]
    after = _SENTENCE_BREAK.split(context.after, maxsplit=1)[0]
    cues = list(_TENSE_CUE.finditer(before))
    # In "will be opened", the participle is no sign of the past.
    if any(cue["future"] and cues[-1].start() - cue.end() < 12 for cue in cues):
        return "future"
    if cue := cues[-1] if cues else _TENSE_CUE.search(after):
        return None if cue["past_plan"] else "future" if cue["future"] else "past"
    return None


def names_2001_attacks(match: RuleMatch, context: Context) -> bool:
    """Return whether `match` is "September 11" as the name of the attacks of 2001."""
    is_date = match.fields.keys() == {"month", "day"} and match.fields["month"].startswith("sep")
    return (
        is_date
        and parse_number(match.fields["day"]) == 11
        and not context.before.lower().endswith(" on ")
        and bool(_ATTACK_CUE.search(context.before + context.after))
    )


def has_sentence_break(text: str) -> bool:
    """Return whether a sentence ends inside `text`."""
    return bool(_SENTENCE_BREAK.search(text))


def dates_source(context: Context) -> bool:
    """Return whether the expression dates an utterance or a document: "a letter of 1998"."""
    return bool(_SOURCE_BEFORE.search(context.before[-50:]) or _SOURCE_AFTER.match(context.after))


def find_quotations(text: str) -> list[tuple[int, int]]:
    """Return the span of each passage of `text` in double quotes, in order."""
    return [match.span() for match in _QUOTATION.finditer(text)]


def _get_adjacent_words(context: Context) -> tuple[str, str]:
    """Return the words before and after the expression; "" where punctuation intervenes."""
    previous = _ADJACENT_WORD.match(context.before[:-30:-1])
    following = _ADJACENT_WORD.match(context.after)
    assert previous and following
    return previous[1][::-1], following[1]


def _is_lowercase_homonym(match: RuleMatch, context: Context) -> bool:
    """Detect "may" and "march" as ordinary words, except in text that has no capitals."""
    month = match.fields.get("month")
    if month not in ("may", "march", "mar", "august") or month not in context.text:
        return False
    return "year" not in match.fields and not "".join(context).islower()


def _is_duration_or_ordinal(
    match: RuleMatch, context: Context, previous: str, following: str
) -> bool:
    """Detect "in the last year", "his last year", "over the next week", "the next day of play"."""
    if "anaphor" in match.fields:
        is_duration = previous.lower() in ("over", "for", "within", "in", "during")
        return following == "of" or (is_duration and match.fields["anaphor"] == "the next")
    is_modifier = context.after.startswith(("'s", "’s"))
    return previous.lower() in ("the", "his", "its", "their") and not is_modifier


def _is_in_name(context: Context) -> bool:
    previous, following = _get_adjacent_words(context)
    if previous[:1].isupper() and previous.lower() in _NAME_PREFIXES:
        return True
    if not context.text.split()[-1].istitle():
        return False
    if context.text in ("This Week", "This Morning"):
        return True
    if following.istitle() and following.lower() in _NAME_SUFFIXES | {"island", "night"}:
        return True
    is_deictic = context.text in ("Today", "Tonight", "Tomorrow", "Yesterday")
    return is_deictic and bool(previous) and not context.before.endswith("\n")


def _classify_bare_month(context: Context, previous: str, following: str) -> Confidence:
    if re.match(r" (?:for|on|of|against) (?:the )?[A-Z]", context.after) and previous == "the":
        return "rejected"  # the March for Science
    if previous.lower() in _TIME_PREPOSITIONS:
        is_possessive = context.after.startswith(("'s", "’s"))
        is_name = previous.lower() != "in" and following.istitle()
        return "uncertain" if is_possessive or is_name or previous == "by" else "certain"
    has_name_before = previous.istitle() and previous.lower() not in _FUNCTION_WORDS
    has_title = context.before.endswith(("Mr. ", "Mrs. ", "Ms. ", "Dr. "))
    has_name_after = following.istitle() and previous.lower() not in _FUNCTION_WORDS
    return "rejected" if has_name_before or has_title or has_name_after else "uncertain"


def _classify_year(match: RuleMatch, context: Context, previous: str, following: str) -> Confidence:
    if not context.text[0].isdigit():
        return "certain"  # "late 2019", "the year 2000"
    is_amount = context.before.endswith(tuple("$£€¥#+/=")) or context.after.startswith(tuple("%/°"))
    is_code = re.search(r"(?:[A-Z\d]-|No\. )\Z", context.before[-4:])
    if is_amount or is_code or previous.lower() in _NUMBER_LABELS | _QUANTITY_WORDS | {"at"}:
        return "rejected"
    year = parse_number(context.text)
    is_recent = 1900 < year < 2060 and year != 2000
    is_introductory = previous in ("In", "By", "Since") and following.lower() not in ("bc", "bce")
    if not is_introductory:
        is_plural = following.endswith("s") and following not in _FUNCTION_WORDS
        is_count = is_plural and following.islower() and previous.lower() not in _DETERMINERS
        if following.lower() in _MEASURES or (is_count and not is_recent):
            return "rejected"
    has_preposition = previous.lower() in ("in", "since", "until", "during")
    ends_phrase = is_introductory or not following or following in _FUNCTION_WORDS
    is_certain = has_preposition and ends_phrase and match.rule == "year"
    return "certain" if is_certain else "uncertain"

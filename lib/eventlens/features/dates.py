"""The paper's date features, from the time expressions that HeidelTime finds."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from eventlens.documents import Document
from eventlens.features.java.model import TaggedText, TaggedToken, Timex
from eventlens.features.model import EventDate
from eventlens.features.parsing import Parse, Tree, Word
from eventlens.features.syntax import get_verb_form, shares_subject
from eventlens.text.periods import Period, make_day_period, parse_period

# "Since", "until", "by", "before" and "for" are excluded: they give a bound, not the time.
_LOCATING_PREPOSITIONS = {"on", "in", "at", "during", "throughout", "over", "around"}
_ADVERBIALS = {"npadvmod", "advmod"}
_MODIFIERS = {"compound", "nummod", "poss", "nmod", "amod"}  # the 2004 tsunami, Monday's vote
_TIME_NOUNS = {
    *("morning", "afternoon", "evening", "night", "noon", "midnight", "dawn", "hours", "time"),
    *("a.m.", "p.m.", "am", "pm", "utc", "gmt", "early", "late", "earlier", "later", "back"),
    *("start", "beginning", "middle", "end"),
}
_OCCURRENCE_VERBS = {"happen", "occur", "begin", "start", "hold", "erupt"}
_LIGHT_VERBS = {"hold", "stage", "launch", "conduct", "carry", "make"}
_SEQUENCE_ADVERBS = {
    "later",
    "then",
    "subsequently",
    "eventually",
    "since",
    "previously",
    "earlier",
}
# Only these two patterns anchor an expression to the calendar. "At 5 pm" and "the next day" are
# relative to a narrative time that HeidelTime cannot determine.
_UNAMBIGUOUS = re.compile(
    r"\d{4}|\d[./-]\d+[./-]\d"
    r"|\b(?:today|tonight|yesterday|tomorrow|ago|this|(?<!the )(?:last|next))\b",
    re.IGNORECASE,
)
_WEEKDAY_OR_MONTH = re.compile(
    r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec(?!ade))",
    re.IGNORECASE,
)
_BOUND = re.compile(r"(?:more than|less than|at least|over)\b", re.IGNORECASE)  # ...ten years ago
_MAX_DEPTH = 6  # edges followed in the dependency tree


@dataclass(frozen=True)
class DateExpression:
    """A time expression that denotes a date."""

    text: str
    head: Word
    value: str  # TIMEX3
    period: Period | None  # None for PAST_REF, PRESENT_REF and FUTURE_REF


class DateAttacher:
    """Attaches a document's `times` to events syntactically. `published` is its date, if known."""

    def __init__(self, times: list[DateExpression], published: Period | None) -> None:
        self._published = published
        self._times: dict[Word, list[DateExpression]] = defaultdict(list)
        for time in times:
            if _is_calendar_date(time.text) and (anchor := _find_anchor(time.head)):
                self._times[anchor].append(time)

    def find_date(self, event: Word) -> Period | None:
        """Return the narrowest date attached to the word `event`, unless its dates conflict."""
        times = self._times.get(event) or self._inherit_times(event)
        periods = [time.period for time in times if time.period and self._fits_tense(event, time)]
        if not periods:
            return None
        narrowest = min(periods, key=lambda period: period.last - period.first)
        return narrowest if all(narrowest.sign(period) == 0 for period in periods) else None

    def _inherit_times(self, word: Word) -> list[DateExpression]:
        """Return the dates of the governing verb, in the constructions that share them."""
        head = word.head
        if head is None or any(child.form in _SEQUENCE_ADVERBS for child in word.children):
            return []
        times = self._times.get(head, [])
        if word.dep in ("nsubj", "nsubjpass") and _is_occurrence_verb(head):
            return times  # the blast happened today
        if word.dep == "dobj" and head.lemma in _LIGHT_VERBS:  # held a meeting today
            return times
        if word.dep in ("acomp", "attr") and word.pos != "NOUN":  # was dead on Monday
            return times
        days = [time for time in times if time.period and time.period.first == time.period.last]
        if word.dep == "advcl" and word.tag == "VBG" and not word.get_dependents("mark", "aux"):
            return days  # exploded on Monday, killing three
        if shares_subject(word) and word.tag == head.tag:  # on Monday, police came and held him
            return [time for time in days if time.head.index < head.index]
        return []

    def _fits_tense(self, event: Word, time: DateExpression) -> bool:
        """HeidelTime may resolve "in March" in the direction that contradicts the tense."""
        if self._published is None or time.period is None or _UNAMBIGUOUS.search(time.text):
            return True
        forms = map(get_verb_form, islice(chain([event], event.iter_ancestors()), _MAX_DEPTH))
        form = next((form for form in forms if form.tense != "none"), None)
        if form is None:
            return True
        is_past = form.tense == "past" or (form.tense == "present" and "perfect" in form.aspect)
        sign = time.period.sign(self._published)
        if is_past:
            return sign <= 0
        # "Turns 40 on Friday" refers to the future, but "the Friday blast is a mystery" does not.
        return sign >= 0 or get_verb_form(event).tense == "none"


def _is_calendar_date(text: str) -> bool:
    is_anchored = _UNAMBIGUOUS.search(text) or _WEEKDAY_OR_MONTH.search(text)
    return bool(is_anchored) and not _BOUND.match(text)


def _is_occurrence_verb(verb: Word) -> bool:
    return verb.lemma in _OCCURRENCE_VERBS or (
        verb.lemma == "take" and any(noun.form == "place" for noun in verb.get_dependents("dobj"))
    )


def _find_anchor(time: Word) -> Word | None:
    """Return the word that is dated by the time expression whose head is `time`."""
    if time.get_dependents("conj"):  # in 2004 and 2005
        return None
    word = _find_modified_word(time)
    for _ in range(_MAX_DEPTH):
        # The parser attaches "on Monday" to a directly preceding time of day or location.
        is_location = word and (word.pos, word.dep) == ("PROPN", "pobj") and word.index < time.index
        if not word or not (word.form in _TIME_NOUNS or is_location):
            break
        word = _find_modified_word(word)
    return word


def _find_modified_word(word: Word) -> Word | None:
    head = word.head
    if head and head.head and word.dep == "pobj":
        is_part = head.form == "of" and head.head.form in _TIME_NOUNS
        return head.head if head.form in _LOCATING_PREPOSITIONS or is_part else None
    return head if word.dep in _MODIFIERS | _ADVERBIALS else None


type FindTimes = Callable[[list[TaggedText]], list[list[Timex]]]

_REFERENCE_SIGNS = {"PAST_REF": -1, "PRESENT_REF": 0, "FUTURE_REF": 1}
_CLOCK_TIME_SUFFIXES = {"gmt", "utc", "bst", "cet", "est", "edt", "local", "hours", "hrs"}


def compute_event_dates(
    documents: Sequence[Document], parses: Sequence[Parse], find_times: FindTimes
) -> list[list[EventDate]]:
    """Compute the date features of all events.

    Args:
        documents: Documents with events.
        parses: Each document's parse.
        find_times: Runs the job of `heideltime_job`.

    Returns:
        For each document, one entry per event.
    """
    timexes = find_times(list(map(to_tagged_text, documents, parses, strict=True)))
    return list(map(_assign_dates, documents, parses, timexes, strict=True))


def to_tagged_text(document: Document, parse: Parse) -> TaggedText:
    """Return HeidelTime's input for `document` and its `parse`."""
    sentences = [
        [TaggedToken(start=t.start, end=t.end, tag=t.tag, lemma=t.lemma) for t in tokens]
        for tokens in parse
    ]
    return TaggedText(name=document.id, text=document.text, date=document.date, sentences=sentences)


def _assign_dates(document: Document, parse: Parse, timexes: list[Timex]) -> list[EventDate]:
    tree = Tree(document.text, parse)
    times = [time for timex in timexes if (time := _make_expression(tree, timex))]
    by_sentence = defaultdict(list)
    for time in times:
        by_sentence[time.head.sentence].append(time)
    published = make_day_period(document.date) if document.date else None
    reference = next((time.period for time in by_sentence[0] if time.period), published)
    attacher = DateAttacher(times, published)
    dates = []
    for event in document.events or []:
        head = tree.find_head(event)
        if head is None or not by_sentence[head.sentence]:
            dates.append(EventDate())
            continue
        attached = attacher.find_date(head)
        nearest = _find_nearest(head, by_sentence[head.sentence])
        sign = _compute_sign(nearest, reference)
        dates.append(EventDate(attached and attached.value, nearest.value, sign))
    return dates


def _make_expression(tree: Tree, timex: Timex) -> DateExpression | None:
    """Return `None` for durations, sets and unresolved values."""
    head = tree.find_head(timex)
    if head is None or timex.value is None or timex.kind not in ("DATE", "TIME"):
        return None
    text, period = " ".join(tree.text[timex.start : timex.end].split()), parse_period(timex.value)
    if (period is None and timex.value not in _REFERENCE_SIGNS) or _is_clock_time(tree, text, head):
        return None
    return DateExpression(text, head, timex.value, period)


def _is_clock_time(tree: Tree, text: str, head: Word) -> bool:
    """HeidelTime misreads "at 1930 GMT" as a year."""
    before, after = (word and word.form for word in map(partial(tree.get_neighbor, head), (-1, 1)))
    return text.isdigit() and (before in ("at", "around") or after in _CLOCK_TIME_SUFFIXES)


def _find_nearest(event: Word, times: list[DateExpression]) -> DateExpression:
    """Apply the paper's rule: a date among the event's arguments, else the nearest."""

    def measure_distance(time: DateExpression) -> tuple[bool, int]:
        governor = time.head.head
        if governor and time.head.dep == "pobj":
            governor = governor.head
        return governor is not event, abs(time.head.index - event.index)

    return min(times, key=measure_distance)


def _compute_sign(time: DateExpression, reference: Period | None) -> int:
    if time.period is None:
        return _REFERENCE_SIGNS[time.value]
    return time.period.sign(reference) if reference else 0

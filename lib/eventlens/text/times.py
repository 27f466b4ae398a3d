"""Finding the time expressions of an English text, and resolving them to TIMEX3 values."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from eventlens.text.periods import get_date_range
from eventlens.text.time_context import (
    Header,
    classify_header,
    classify_match,
    dates_source,
    find_quotations,
    get_context,
    has_sentence_break,
    infer_direction,
    is_boundary,
    names_2001_attacks,
)
from eventlens.text.time_grammar import Fields, match_rules
from eventlens.text.time_values import (
    ANNUAL_RULES,
    Direction,
    compute_value,
    parse_number,
    parse_numeric_date,
)

_CONJUNCTION = re.compile(r",? (?:and|or|to|through|until)(?: on| in)? |\s?[-–]\s?|, ")
_SEQUEL = re.compile(r"\b(?:later|then|subsequently)\b[^.\n]{0,40}\Z", re.IGNORECASE)
_MAX_ANTECEDENT_DISTANCE = 400  # characters from an anaphoric expression to its antecedent
_MAX_ATTRIBUTION_DISTANCE = 120  # characters between a quotation and the date of its source


@dataclass(frozen=True, slots=True)
class TimeCandidate:
    """A span that may be a time expression.

    Attributes:
        start: The offset of the first character, after any preposition.
        end: The offset after the last character.
        is_certain: Whether the form is unambiguous, unlike a bare "May" or "1800".
        can_date_events: False for a header, and after "since", "until", "before" and the like.
        rule: The name of the grammar rule that matched.
        fields: The fields that the rule captured.
        header: The kind of header, if the expression is the date of the article itself.
    """

    start: int
    end: int
    is_certain: bool
    can_date_events: bool
    rule: str
    fields: Fields = field(hash=False)
    header: Header | None = None


def find_time_candidates(text: str) -> list[TimeCandidate]:
    """Return the calendar expressions of `text`, sorted and without overlaps."""
    candidates: list[TimeCandidate] = []
    range_start_end = None  # the end offset of a candidate after "between"
    for match in match_rules(text):
        context = get_context(text, match.start, match.end)
        confidence = classify_match(match, context)
        if confidence == "rejected":
            continue
        if names_2001_attacks(match, context):
            match.fields["year"] = "2001"
        header = classify_header(match, context)
        ends_range = range_start_end == match.start - len(" and ")
        if context.before.lower().endswith("between "):
            range_start_end = match.end
        can_date_events = not (header or ends_range or is_boundary(context))
        is_certain = confidence == "certain"
        candidates.append(
            TimeCandidate(
                match.start,
                match.end,
                is_certain,
                can_date_events,
                match.rule,
                match.fields,
                header,
            )
        )
    return candidates


def resolve_times(
    text: str,
    candidates: Sequence[TimeCandidate],
    article_date: date | None,
    directions: Sequence[Direction | None],
) -> list[str | None]:
    """Return the TIMEX3 value of each candidate.

    Args:
        text: The text in which the candidates were found.
        candidates: The result of `find_time_candidates`, or a subsequence of it.
        article_date: The publication date. If it is `None`, a full date in a header is used.
        directions: For each candidate, whether its events are past or planned. For `None`, the
            tense of the surrounding words is used.

    Returns:
        A value for each candidate, or `None` where the text does not determine one.

    Raises:
        ValueError: If `directions` and `candidates` differ in length.
    """
    if len(directions) != len(candidates):
        raise ValueError(f"Expected {len(candidates)} directions, got {len(directions)}.")
    return _Resolver(text, candidates, directions).resolve(article_date) if candidates else []


class _Resolver:
    """The state of resolution for one text."""

    def __init__(
        self, text: str, candidates: Sequence[TimeCandidate], directions: Sequence[Direction | None]
    ) -> None:
        self.text, self.candidates, self.directions = text, candidates, directions
        self.fields = _complete_fields(text, candidates)
        self.values: list[str | None] = [None] * len(candidates)

    def resolve(self, article_date: date | None) -> list[str | None]:
        """Resolve the narrative first, since a quotation may count from one of its dates."""
        reference = self._get_article_reference(article_date)
        quotations = find_quotations(self.text)
        starts = [start for start, _ in quotations]
        narrative: list[int] = []
        quoted: dict[tuple[int, int], list[int]] = {}
        for index, candidate in enumerate(self.candidates):
            position = bisect_right(starts, candidate.start) - 1
            if position >= 0 and candidate.start < quotations[position][1]:
                quoted.setdefault(quotations[position], []).append(index)
            else:
                narrative.append(index)
        self._resolve_passage(narrative, reference)
        for span, indices in quoted.items():
            source = self._find_source_date(span, indices)
            self._resolve_passage(indices, reference if source is None else self.values[source])
        return self.values

    def _get_article_reference(self, article_date: date | None) -> str | None:
        reference = str(article_date) if article_date else None
        for index, candidate in enumerate(self.candidates):
            if candidate.header == "dateline" or (candidate.header and not reference):
                fields = self.fields[index]
                if "day" in fields and (value := compute_value("date", fields, article_date, None)):
                    return value
        return reference

    def _find_source_date(self, quotation: tuple[int, int], indices: list[int]) -> int | None:
        """Return the index of the candidate that says when `quotation` was said or written."""
        for index in (indices[0] - 1, indices[-1] + 1):
            if not 0 <= index < len(self.candidates):
                continue
            candidate = self.candidates[index]
            if index < indices[0]:
                start, end = candidate.end, quotation[0] + 2
            else:
                start, end = quotation[1] - 2, candidate.start
            if (
                candidate.can_date_events
                and end - start <= _MAX_ATTRIBUTION_DISTANCE
                and not has_sentence_break(self.text[start:end])
                and dates_source(get_context(self.text, candidate.start, candidate.end))
            ):
                return index
        return None

    def _resolve_passage(self, indices: list[int], reference: str | None) -> None:
        antecedent = None
        for index in indices:
            candidate, fields = self.candidates[index], self.fields[index]
            if antecedent is not None:
                distance = candidate.start - self.candidates[antecedent].end
                antecedent = antecedent if distance <= _MAX_ANTECEDENT_DISTANCE else None
            antecedent_value = None if antecedent is None else self.values[antecedent]
            if "anaphor" in fields or "year_anaphor" in fields:
                self.values[index] = self._compute(index, antecedent_value)
            elif antecedent is not None and self._continues_narrative(antecedent, index):
                self.values[index] = self._compute(index, antecedent_value, "future")
            else:
                self.values[index] = self._compute(index, reference)
            if not candidate.header and fields.get("anaphor") != "earlier":
                antecedent = index

    def _continues_narrative(self, antecedent: int, index: int) -> bool:
        """Detect "He fled in July 2008 and was later arrested on December 10"."""
        return (
            "year" in self.fields[antecedent]
            and "month" in self.fields[index]
            and self.fields[index].keys() <= {"month", "day", "part"}
            and self.directions[index] != "future"
            and bool(
                _SEQUEL.search(
                    self.text, self.candidates[antecedent].end, self.candidates[index].start
                )
            )
        )

    def _compute(
        self, index: int, reference: str | None, direction: Direction | None = None
    ) -> str | None:
        """Return the value of a candidate, if it is the same from both ends of `reference`."""
        candidate, fields = self.candidates[index], self.fields[index]
        direction = direction or self.directions[index]
        if direction is None and "year" not in fields and candidate.rule != "deictic_day":
            context = get_context(self.text, candidate.start, candidate.end)
            direction = infer_direction(context)
            # A past tense nearby is too weak a cue to move a date by a year: "extended to May 4".
            is_weak = direction == "past" and not context.before.lower().endswith("since ")
            if candidate.rule == "quarter" or (candidate.rule in ANNUAL_RULES and is_weak):
                direction = None
        days = (reference and get_date_range(reference)) or (None,)
        values = {compute_value(candidate.rule, fields, day, direction) for day in set(days)}
        return values.pop() if len(values) == 1 else None


def _complete_fields(text: str, candidates: Sequence[TimeCandidate]) -> list[Fields]:
    """Return each candidate's fields, with what the other candidates settle."""
    completed = [candidate.fields for candidate in candidates]
    readings = {
        index: parse_numeric_date(fields["digits"])
        for index, fields in enumerate(completed)
        if "digits" in fields
    }
    # 23/04/2019 shows that 05/06/2019 in the same text is day-first, but 05/05/2019 does not.
    orders = {
        order
        for options in readings.values()
        for order, fields in options.items()
        if order != "ymd" and int(fields["day"]) > 12
    }
    for index, options in readings.items():
        valid = [
            fields for order, fields in options.items() if len(options) == 1 or order in orders
        ]
        completed[index] = valid[0] if len(valid) == 1 else {}
    # In "June and July 2018", the year applies to both.
    for index in reversed(range(len(candidates) - 1)):
        first, second = completed[index : index + 2]
        gap = (candidates[index].end, candidates[index + 1].start)
        if (
            candidates[index].rule in ANNUAL_RULES
            and candidates[index].rule == candidates[index + 1].rule
            and not any(name.startswith(("year", "shift", "anaphor")) for name in first)
            and _CONJUNCTION.fullmatch(text, *gap)
        ):
            years = {name: value for name, value in second.items() if name.startswith("year")}
            months = [parse_number(fields.get("month", "")) for fields in (first, second)]
            if months[0] > months[1]:  # "December and January 2018"
                years = {"year": str(int(years["year"]) - 1)} if "year" in years else {}
            completed[index] = {**first, **years}
    return completed

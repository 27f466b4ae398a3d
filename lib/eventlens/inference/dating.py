"""Attaching events to time expressions, from the time head's probabilities."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from eventlens.documents import TimeExpression
from eventlens.inference.config import FACTUALITIES
from eventlens.inference.scores import CHAIN_WEIGHT, Prediction, Scores
from eventlens.text.periods import get_date_range
from eventlens.text.time_values import Direction
from eventlens.text.times import resolve_times

MIN_DIRECTION_WEIGHT = 0.25  # below it, the tense near a time expression gives its direction
MIN_FACTUAL = 0.9  # at this probability, an event cannot have a date in the future
_ADVERBIAL_GAP = re.compile(r" (?:on|(?:\w+ ){1,2}on|in) ", re.IGNORECASE)


def decode_times(
    prediction: Prediction, chains: list[list[int]], types: Sequence[str], threshold: float
) -> tuple[list[TimeExpression], list[int | None]]:
    """Resolve a document's time expressions, and attach its events to them.

    Args:
        prediction: The document and its probabilities.
        chains: The coreference chains, whose mentions share evidence.
        types: The predicted type of each event.
        threshold: The minimum probability of a date.

    Returns:
        The time expressions, given ones first, and each event's index into them or `None`.
    """
    document = prediction.document
    scores = replace(prediction.scores, times=_apply_attachment_rules(prediction, types))
    accepted = {
        index: candidate
        for index, candidate in enumerate(prediction.candidates)
        if candidate.is_certain or candidate.header or scores.is_time[index] >= 0.5
    }
    directions = _infer_directions(scores)
    values = resolve_times(
        document.text, list(accepted.values()), document.date, [*map(directions.get, accepted)]
    )
    times = list(document.times or [])
    indices_by_span = {(time.start, time.end): index for index, time in enumerate(times)}
    time_indices = {}  # by candidate index, for the candidates that can date an event
    for (index, candidate), value in zip(accepted.items(), values, strict=True):
        start, end = candidate.start, candidate.end
        time_index = indices_by_span.get((start, end), len(times))
        if time_index == len(times):
            text = document.text[start:end]
            times.append(TimeExpression(start=start, end=end, text=text, value=value))
        if candidate.can_date_events and times[time_index].value:
            time_indices[index] = time_index

    event_times: list[int | None] = []
    future = {index for index, time in enumerate(times) if _is_future(time.value, document.date)}
    has_happened = scores.events["factuality"][:, FACTUALITIES.index("factual")] >= MIN_FACTUAL
    nodes, pointers = prediction.nodes, _pool_times(scores, chains)
    for event_index, event in enumerate(document.events or []):
        next_row = nodes.event_rows[event_index] + 1  # "schools reopen on January 4" looks factual
        excluded = future if has_happened[event_index] else set()
        options = {
            time_indices[index]: probability
            for index, probability in pointers[event_index].items()
            if index in time_indices
            and (time_indices[index] not in excluded or nodes.time_rows[index] == next_row)
        }
        by_value: defaultdict[str | None, float] = defaultdict(float)
        for index, probability in options.items():
            by_value[times[index].value] += probability
        best = max(options, key=lambda i: (by_value[times[i].value], options[i]), default=None)
        is_confident = best is not None and by_value[times[best].value] >= threshold
        is_given = event.date is not None or event.time is not None
        event_times.append(event.time if is_given else best if is_confident else None)
    return times, event_times


def _is_future(value: str | None, article_date: date | None) -> bool:
    """Return whether `value` starts after `article_date`, by more than a time zone's difference."""
    days = get_date_range(value) if value else None
    return bool(days and article_date and (days[0] - article_date).days > 1)


def _pool_times(scores: Scores, chains: list[list[int]]) -> list[dict[int, float]]:
    pooled = list(scores.times)
    for chain in chains:
        shared: defaultdict[int, float] = defaultdict(float)
        for event in chain:
            for candidate, probability in scores.times[event].items():
                shared[candidate] += CHAIN_WEIGHT * probability / len(chain)
        for event in chain:
            own = scores.times[event]
            pooled[event] = {c: p + (1 - CHAIN_WEIGHT) * own.get(c, 0) for c, p in shared.items()}
    return pooled


def _infer_directions(scores: Scores) -> dict[int, Direction]:
    """Return, by candidate index, whether the events that it dates are past or planned."""
    factuality = scores.events["factuality"]
    is_planned = factuality[:, FACTUALITIES.index("planned")]
    leaning = (is_planned - factuality[:, FACTUALITIES.index("factual")]).tolist()
    votes: defaultdict[int, float] = defaultdict(float)
    for pointer, future_weight in zip(scores.times, leaning, strict=True):
        for candidate, probability in pointer.items():
            votes[candidate] += probability * future_weight
    return {
        candidate: "future" if vote > 0 else "past"
        for candidate, vote in votes.items()
        if abs(vote) >= MIN_DIRECTION_WEIGHT
    }


def _apply_attachment_rules(prediction: Prediction, types: Sequence[str]) -> list[dict[int, float]]:
    """Return each event's time probabilities, corrected where word order settles them."""
    nodes, candidates, text = prediction.nodes, prediction.candidates, prediction.document.text
    sentences = nodes.features[:, 1].tolist()
    time_rows = nodes.time_rows.tolist()
    candidates_by_row = {row: index for index, row in enumerate(time_rows)}
    pointers = []
    for index, event in enumerate(prediction.document.events or []):
        row = int(nodes.event_rows[index])
        pointer = dict(prediction.scores.times[index])
        for candidate in list(pointer):
            time_row, span = time_rows[candidate], candidates[candidate]
            is_same_sentence = sentences[time_row] == sentences[row]
            # A bare year in another sentence is usually part of a name: "the 2007 World Cup".
            is_distant_year = not is_same_sentence and text[span.start : span.end].isdigit()
            # "A ferry sank on Monday, rescuers said" does not say when they spoke.
            is_attribution = (
                types[index] == "Statement"
                and time_row == row - 1
                and time_row > 0
                and sentences[time_row - 1] == sentences[row]
                and text.startswith(",", span.end)
            )
            if is_distant_year or is_attribution:
                del pointer[candidate]
        # "Grounded on 14-Aug-17": a full date right after the trigger is its own.
        if (following := candidates_by_row.get(row + 1)) is not None:
            span = candidates[following]
            is_adverbial = _ADVERBIAL_GAP.fullmatch(text, event.end, span.start)
            if (
                is_adverbial
                and span.is_certain
                and ("year" in span.fields or span.rule == "numeric")
            ):
                pointer = {following: 1.0}
        pointers.append(pointer)
    return pointers

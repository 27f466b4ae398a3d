"""One event from a cluster of mentions: what most sources report, and where they disagree."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from itertools import combinations
from typing import NamedTuple

from eventlens.documents import Factuality
from eventlens.stories.grouping import compute_dot_product
from eventlens.stories.lexicon import extract_terms, stem_word
from eventlens.stories.mentions import EventMention
from eventlens.stories.model import Claim, Disagreement, Mention, StoryEvent
from eventlens.text.periods import get_date_range
from eventlens.text.time_grammar import CARDINALS
from eventlens.text.time_values import parse_number

# Of an event's sources. Follow-up articles treat a story's first events as background.
MIN_FOREGROUND_FRACTION = 0.25
_CASUALTY_TYPES = ("Death", "Injury")  # their counts are all of people, whatever the noun
_PRONOUNS = frozenset(
    """i me we us you he him she her it they them who whom which that this these those there
    himself herself itself themselves""".split()  # noqa: SIM905
)
_POSSESSIVE = re.compile(r"(?:my|our|your|his|her|its|their) ", re.IGNORECASE)
_CLAUSE_BOUNDARY = re.compile(r"\b(?:after|before|since|that|which|who)\b")
_CARDINAL = "|".join(CARDINALS)
_NUMBER = rf"(?P<number>\d+(?:,\d{{3}})*(?:\.\d+)?|(?:{_CARDINAL})(?:-(?:{_CARDINAL}))?)"
_QUALIFIER = (
    r"(?:(?:at least|more than|up to|as many as|an estimated|about|around|nearly|almost|over|some"
    r"|all) )?"
)
_QUANTITY = re.compile(
    rf"{_QUALIFIER}[$£€]?{_NUMBER}(?: (?P<scale>hundred|thousand|million|billion))?"
    r"(?!.*\band\b| of | years?\b| other| more\b)(?: (?P<unit>.+))?",
    re.IGNORECASE,
)
_TOLL = re.compile(
    rf"\btoll\b[^.\d]{{0,60}}?\b(?:to|at|of|reached|reaches) (?P<quantity>{_QUALIFIER}{_NUMBER})\b"
)
_SCALES = {"hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_MIN_SUPPORT = 0.3  # a word counts for a filler if over this fraction of the other fillers have it
_SMALL_CLUSTER_SIZE = 3  # in a larger cluster, a filler that no other mention has is doubtful
_MAX_SENTENCE_WORDS = 35  # a longer sentence is penalized as the best one


class _Quantity(NamedTuple):
    unit: str
    number: float
    text: str


def summarize_cluster(mentions: Sequence[EventMention]) -> StoryEvent:
    """Return the event that `mentions`, in article order, refer to. Its rank is 1."""
    value, date_claims = _select_date(mentions)
    days = get_date_range(value) if value else None
    factuality, factuality_claims = _select_factuality(mentions)
    count_claims, agreeing = _compare_counts(mentions)
    head_counts = Counter(mention.head.stem for mention in mentions)
    best = max(
        agreeing,
        key=lambda mention: (
            mention.event.factuality == factuality,
            _score_sentence(mention) + 2 * head_counts[mention.head.stem] / len(mentions),
        ),
    )
    ordered = [best, *(mention for mention in mentions if mention is not best)]
    arguments = _select_arguments([best, *(mention for mention in agreeing if mention is not best)])
    claims = {"date": date_claims, "factuality": factuality_claims, "count": count_claims}
    foreground = {m.article_index for m in mentions if m.event.ground == "Foreground"}
    sources = list(dict.fromkeys(mention.document.id for mention in mentions))
    ground = _vote(ordered, lambda mention: mention.event.ground)
    if len(foreground) >= MIN_FOREGROUND_FRACTION * len(sources):
        ground = "Foreground"
    return StoryEvent(
        rank=1,
        trigger=best.event.text,
        type=_vote(ordered, lambda mention: mention.event.type),
        date=value,
        date_start=days and days[0],
        date_end=days and days[1],
        agent=arguments.get("agent"),
        patient=arguments.get("patient"),
        place=arguments.get("place"),
        factuality=factuality,
        ground=ground,
        frame=_vote(ordered, lambda mention: mention.event.frame),
        sentence=best.document.text[best.sentence.start : best.sentence.end],
        sentence_start=best.sentence.start,
        foreground_count=len(foreground),
        sources=sources,
        disagreements=[
            Disagreement(field=field, claims=items) for field, items in claims.items() if items
        ],
        mentions=[
            Mention(
                article=m.document.id, event=m.event_index, start=m.event.start, end=m.event.end
            )
            for m in ordered
        ],
    )


def _vote[Value](
    mentions: Iterable[EventMention], get_value: Callable[[EventMention], Value | None]
) -> Value | None:
    """Return the value that most articles give; of equally common ones, the first."""
    votes = dict.fromkeys((mention.article_index, get_value(mention)) for mention in mentions)
    counts = Counter(value for _, value in votes if value is not None)
    return max(counts, key=counts.__getitem__, default=None)


def _group_by_article(mentions: Iterable[EventMention]) -> dict[str, list[EventMention]]:
    groups = defaultdict(list)
    for mention in mentions:
        groups[mention.document.id].append(mention)
    return groups


def _list_claims(values: dict[str, str]) -> list[Claim]:
    """Return the claims in `values`, by article id: most articles first, then most recent first."""
    articles = defaultdict(list)
    for article, value in values.items():
        articles[value].append(article)
    latest_first = dict.fromkeys(reversed(values.values()))
    claims = [Claim(value=value, articles=articles[value]) for value in latest_first]
    return sorted(claims, key=lambda claim: -len(claim.articles))


def _select_date(mentions: Sequence[EventMention]) -> tuple[str | None, list[Claim]]:
    """Return the date, and the claims if they conflict. 2021-03 and 2021-03-05 do not.

    A date that the model inferred is no source's claim, and is used only if none is stated.
    """
    stated = list(filter(_states_date, mentions))
    mentions = stated or mentions
    ranges: dict[str, tuple[date, date]] = {
        value: days
        for value in (mention.event.date for mention in mentions)
        if value and (days := get_date_range(value))
    }

    def get_length(value: str) -> int:
        return (ranges[value][1] - ranges[value][0]).days

    def overlaps(first: str, second: str) -> bool:
        return ranges[first][0] <= ranges[second][1] and ranges[second][0] <= ranges[first][1]

    values = {}
    for article, group in _group_by_article(mentions).items():
        if counts := Counter(m.event.date for m in group if m.event.date in ranges):
            values[article] = min(map(str, counts), key=lambda v: (get_length(v), -counts[v]))
    claims = _list_claims(values)
    if not claims:
        return None, []
    # The most exact value that agrees with the most widely reported one.
    candidates = (claim.value for claim in claims if overlaps(claim.value, claims[0].value))
    has_conflict = any(not overlaps(a.value, b.value) for a, b in combinations(claims, 2))
    return min(candidates, key=get_length), claims if stated and has_conflict else []


def _states_date(mention: EventMention) -> bool:
    """Return whether the date of `mention` was given, or comes from the trigger's own clause."""
    event, document = mention.event, mention.document
    if event.time is None or not document.times:
        return event.date is not None
    time = document.times[event.time]
    between = document.text[min(event.end, time.end) : max(event.start, time.start)]
    is_in_sentence = mention.sentence.start <= time.start < mention.sentence.end
    return is_in_sentence and not _CLAUSE_BOUNDARY.search(between)


def _select_factuality(mentions: Sequence[EventMention]) -> tuple[Factuality | None, list[Claim]]:
    """Return the factuality, and the claims if one source affirms what another denies."""
    reports = [mention for mention in mentions if mention.event.factuality == "factual"]
    if first_day := next((m.document.date for m in reports if m.document.date), None):
        # "Will visit" and "has not been charged" are superseded by a later report of the event.
        mentions = [
            m
            for m in mentions
            if m.event.factuality == "factual" or (m.document.date or date.max) >= first_day
        ]
    values = {
        article: value
        for article, group in _group_by_article(mentions).items()
        if (value := _vote(group, lambda mention: mention.event.factuality))
    }
    claims = _list_claims(dict(values))
    has_conflict = {"factual", "negated"} <= set(values.values())
    counts = Counter(reversed(values.values()))
    return max(counts, key=counts.__getitem__, default=None), claims if has_conflict else []


def _compare_counts(mentions: Sequence[EventMention]) -> tuple[list[Claim], list[EventMention]]:
    """Return conflicting quantities, and the mentions that state the most reported one.

    Without a conflict, the claims are empty and all mentions are returned.
    """
    quantities = [(m, quantity) for m in mentions for quantity in _extract_quantities(m)]
    by_unit: dict[str, dict[str, list[_Quantity]]] = defaultdict(lambda: defaultdict(list))
    for mention, quantity in quantities:
        by_unit[quantity.unit][mention.document.id].append(quantity)
    for articles in by_unit.values():
        # An article's largest number is its total: "12 died, and three children were killed".
        totals = {article: max(items) for article, items in articles.items()}
        texts = {total.number: total.text for total in reversed(totals.values())}
        if len(texts) > 1:
            claims = _list_claims({article: texts[item.number] for article, item in totals.items()})
            number = totals[claims[0].articles[0]].number
            return claims, list({id(m): m for m, q in quantities if q.number == number}.values())
    return [], list(mentions)


def _extract_quantities(mention: EventMention) -> list[_Quantity]:
    event = mention.event
    texts = [(item.role, item.text) for item in event.arguments or [] if item.role != "place"]
    if event.type == "Death":
        sentence = mention.document.text[mention.sentence.start : mention.sentence.end]
        texts += [("patient", match["quantity"]) for match in _TOLL.finditer(sentence)]
    quantities = []
    for role, text in texts:
        if match := _QUANTITY.fullmatch(" ".join(text.split())):
            digits = match["number"].lower().replace(",", "")
            number = (
                float(digits) if digits[0].isdigit() else parse_number(digits.replace("-", " "))
            )
            is_casualty = event.type in _CASUALTY_TYPES and role == "patient"
            unit = "" if is_casualty else stem_word((match["unit"] or "units").split()[-1])
            scale = _SCALES.get((match["scale"] or "").lower(), 1)
            quantities.append(_Quantity(unit, number * scale, text))
    return quantities


def _score_sentence(mention: EventMention) -> float:
    """Return how well the sentence of `mention` describes the event when it is read alone."""
    event = mention.event
    texts = {argument.role: argument.text.lower() for argument in event.arguments or []}
    word_count = len(mention.left) + len(mention.right)
    sentence = mention.document.text[mention.sentence.start : mention.sentence.end]
    return (
        sum(text not in _PRONOUNS for text in texts.values())
        + (event.date is not None) / 2
        + 1 / (1 + mention.sentence_index)
        - min(len(mention.left), 30) / 15  # the main clause usually comes first
        - max(word_count - _MAX_SENTENCE_WORDS, 0) / 10
        - (sentence[0] in "\"“'‘" or sentence.split()[0].lower() in _PRONOUNS)
        - 3 * (sentence[-1] not in '."”。')  # a headline or a caption
    )


def _select_arguments(mentions: Sequence[EventMention]) -> dict[str, str]:
    """Return a filler for each role: that of `mentions[0]`, unless most mentions give another."""
    selected: dict[str, str] = {}
    for role in ("patient", "agent", "place"):
        fillers = [_get_filler(mention, role) for mention in mentions]
        vectors = [{term.stem: term.weight for term in extract_terms(text)} for text in fillers]
        counts = Counter(stem for vector in vectors for stem in vector)
        other_count = max(sum(map(bool, vectors)) - 1, 1)
        support = {stem: (count - 1) / other_count - _MIN_SUPPORT for stem, count in counts.items()}
        scores = [compute_dot_product(vector, support) for vector in vectors]
        # Another verb can give a participant another role: "the ferry sank", "the sinking killed".
        candidates = [
            index
            for index, mention in enumerate(mentions)
            if fillers[index] not in ("", *selected.values())
            and (index == 0 or scores[index] > 0 or len(mentions) <= _SMALL_CLUSTER_SIZE)
            and (scores[index] > 0 or role == "place" or mention.head == mentions[0].head)
        ]
        if candidates:
            named = [index for index in candidates if not _POSSESSIVE.match(fillers[index])]
            selected[role] = fillers[max(named or candidates, key=lambda i: max(scores[i], 0))]
    return selected


def _get_filler(mention: EventMention, role: str) -> str:
    """Return the arguments of `mention` that have `role`, other than bare pronouns."""
    return "; ".join(
        " ".join(argument.text.split())
        for argument in mention.event.arguments or []
        if argument.role == role and argument.text.lower() not in _PRONOUNS
    )

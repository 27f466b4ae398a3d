"""Time expressions of TempEval-3's platinum set: HeidelTime, and the pretrained model's dates."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from eventlens import Annotator
from eventlens.corpora.loading import load_corpus
from eventlens.documents import Document
from eventlens.evaluation.metrics import Counts, to_percent
from eventlens.features.dates import to_tagged_text
from eventlens.features.java.heideltime import heideltime_job
from eventlens.features.parsing import make_parse_job, to_split_text
from eventlens.features.settings import FeatureSettings
from eventlens.runtime.jobs import run_job
from eventlens.text.periods import get_date_range


class _Expression(NamedTuple):
    start: int
    end: int
    type: str
    value: str


type _Corpus = Sequence[Sequence[_Expression]]  # the expressions of each document

# The task's scores. Each compares a gold expression with the predicted one that overlaps it.
_COMPARISONS: dict[str, Callable[[_Expression, _Expression], bool]] = {
    "strict_f1": lambda gold, predicted: gold[:2] == predicted[:2],
    "relaxed_f1": lambda gold, predicted: True,
    "type_f1": lambda gold, predicted: gold.type == predicted.type,
    "value_f1": lambda gold, predicted: gold.value == predicted.value,
}


def measure() -> dict[str, Any]:
    """Score HeidelTime on all expressions, and both systems on those that name a date."""
    documents = load_corpus("tempeval3").documents
    gold = [
        [_Expression(*(time[name] for name in _Expression._fields)) for time in meta["times"]]
        for meta in (document.meta or {} for document in documents)
    ]
    heideltime = _run_heideltime(documents)
    pairs = list(_match_expressions(gold, heideltime))
    totals = sum(map(len, heideltime)), sum(map(len, gold))
    scores = {
        name: Counts(sum(compare(*pair) for pair in pairs), *totals).f1
        for name, compare in _COMPARISONS.items()
    }
    return {
        "tempeval3": {**scores, "expressions": totals[1]},
        "pretrained.tempeval3_dates": {
            **_score_dates(gold, _run_pretrained(documents)),
            "heideltime": _score_dates(gold, heideltime),
            "expressions": sum(len(_select_dates(times)) for times in gold),
        },
    }


def _run_heideltime(documents: Sequence[Document]) -> _Corpus:
    parses = run_job(make_parse_job(FeatureSettings().parser), list(map(to_split_text, documents)))
    texts = list(map(to_tagged_text, documents, parses, strict=True))
    return [
        [_Expression(time.start, time.end, time.kind, time.value or "") for time in times]
        for times in run_job(heideltime_job(), texts)
    ]


def _run_pretrained(documents: Sequence[Document]) -> _Corpus:
    articles = (
        Document(text=item.text, headline=item.headline, date=item.date) for item in documents
    )
    return [
        [
            _Expression(time.start, time.end, "DATE", time.value or "")
            for time in article.times or []
        ]
        for article in Annotator.load(links=False).stream(articles)
    ]


def _select_dates(expressions: Iterable[_Expression]) -> list[_Expression]:
    return [expression for expression in expressions if get_date_range(expression.value)]


def _score_dates(gold: _Corpus, predicted: _Corpus) -> dict[str, float]:
    """Score the values that are calendar periods. Values are equal if they cover the same days."""
    gold, predicted = list(map(_select_dates, gold)), list(map(_select_dates, predicted))
    pairs = list(_match_expressions(gold, predicted))
    correct_count = sum(get_date_range(a.value) == get_date_range(b.value) for a, b in pairs)
    totals = sum(map(len, predicted)), sum(map(len, gold))
    return {
        "value_f1": Counts(correct_count, *totals).f1,
        "relaxed_f1": Counts(len(pairs), *totals).f1,
        "value_accuracy": to_percent(correct_count, len(pairs)),
    }


def _match_expressions(
    gold: _Corpus, predicted: _Corpus
) -> Iterator[tuple[_Expression, _Expression]]:
    """Yield each gold expression with the first unmatched predicted one that overlaps it."""
    for gold_times, predicted_times in zip(gold, predicted, strict=True):
        unmatched = list(predicted_times)
        for expected in gold_times:
            overlapping = (
                t for t in unmatched if t.start < expected.end and expected.start < t.end
            )
            if match := next(overlapping, None):
                unmatched.remove(match)
                yield expected, match

"""Scoring annotated articles against gold ones, end to end."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from eventlens.documents import Document
from eventlens.evaluation.grounding import TASKS
from eventlens.evaluation.metrics import Counts, score_labels
from eventlens.evaluation.triggers import score_triggers
from eventlens.runtime.errors import EventlensError
from eventlens.runtime.process import make_progress_bar

type Location = tuple[int, int, int]  # document, start, end


def annotate_and_score(
    annotate: Callable[[Iterable[Document]], Iterable[Document]], articles: Sequence[Document]
) -> tuple[list[Document], dict[str, Any]]:
    """Annotate articles from their raw text, and score the result against their gold events.

    Args:
        annotate: Maps documents to annotated documents, in order.
        articles: The articles. Their existing annotations are withheld from `annotate`.

    Returns:
        The annotated documents, and counts, with `scores` if any article has gold events.
    """
    cleared = dict.fromkeys(("sentences", "times", "events", "links"))
    documents = []
    with make_progress_bar("annotate", len(articles), "articles") as bar:
        for document in annotate(article.model_copy(update=cleared) for article in articles):
            documents.append(document)
            bar.update()
    events = [event for document in documents for event in document.events or []]
    metrics: dict[str, Any] = {
        "articles": len(documents),
        "events": len(events),
        "dated_events": sum(event.date is not None for event in events),
        "links": sum(len(document.links or []) for document in documents),
    }
    if any(article.events is not None for article in articles):
        metrics["scores"] = score_articles(articles, documents)
    return documents, metrics


def score_articles(gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, Any]:
    """Score predicted articles against gold ones.

    Args:
        gold: The gold articles. Those whose `events` is None are ignored.
        predicted: An article with the same text for each gold article, in any order.

    Returns:
        Trigger scores, and foreground scores under `ground` if both sides have such labels.
    """
    gold = [document for document in gold if document.events is not None]
    if not gold:
        raise EventlensError('No gold document has "events", so there is nothing to score.')
    paired = _pair_predictions(gold, predicted)
    scores = {"documents": len(gold), **score_triggers(gold, paired)}
    gold_labels, predicted_labels = _get_ground_labels(gold), _get_ground_labels(paired)
    if any(gold_labels.values()) and any(predicted_labels.values()):
        scores["ground"] = {
            name: _score_task(gold_labels, predicted_labels, task) for name, task in TASKS.items()
        }
    return scores


def _pair_predictions(gold: Sequence[Document], predicted: Sequence[Document]) -> list[Document]:
    """Match predictions to `gold` by text, and by id among equal texts."""
    by_text: dict[str, list[Document]] = defaultdict(list)
    for document in predicted:
        by_text[document.text].append(document)
    paired = []
    for number, document in enumerate(gold, 1):
        if not (candidates := by_text[document.text]):
            raise EventlensError(
                f'Gold document {document.id or number} ("{document.text[:40]}...") has no '
                "prediction with exactly its text. Annotate the same texts, unchanged."
            )
        same_id = (index for index, other in enumerate(candidates) if other.id == document.id)
        paired.append(candidates.pop(next(same_id, 0)))
    return paired


def _get_ground_labels(documents: Sequence[Document]) -> dict[Location, str | None]:
    return {
        (index, event.start, event.end): event.ground
        for index, document in enumerate(documents)
        for event in document.events or []
    }


def _score_task(
    gold_labels: dict[Location, str | None],
    predicted_labels: dict[Location, str | None],
    task: Callable[[str], str],
) -> dict[str, Any]:
    """Score span and label together. Gold events without a label are ignored."""
    labeled_documents = {location[0] for location, ground in gold_labels.items() if ground}
    expected = {location: task(ground) for location, ground in gold_labels.items() if ground}
    actual = {
        location: task(ground)
        for location, ground in predicted_labels.items()
        if ground
        and location[0] in labeled_documents
        and (location in expected or location not in gold_labels)
    }
    matched = [location for location in expected if location in actual]
    labels = score_labels(
        [expected[location] for location in matched], [actual[location] for location in matched]
    )
    return {
        "end_to_end": Counts.of(expected.items(), actual.items()).scores(),
        "on_found_events": {key: labels[key] for key in ("micro_f1", "macro_f1")},
    }

"""The pretrained model, through `Annotator`, on the model-labelled Wikinews test split."""

from typing import Any

from eventlens import Annotator
from eventlens.corpora.loading import load_corpus
from eventlens.evaluation.layers import score_layers
from eventlens.evaluation.metrics import bootstrap_interval

SCORE_NAMES = (
    "trigger",
    "type",
    "argument",
    "ground",
    "nonfactual",
    "date",
    "date_agreement",
    "coreference",
    "subevent",
)


def measure() -> dict[str, Any]:
    """Return the precision, recall and F1 of each layer, with the F1's 95% interval."""
    gold = load_corpus("wikinews_events").splits["test"]
    articles = [article.model_dump(include={"headline", "date", "text"}) for article in gold]
    with Annotator.load() as annotator:
        predicted = list(annotator.stream(articles))
    totals = score_layers(gold, predicted)
    by_article = [score_layers([one], [other]) for one, other in zip(gold, predicted, strict=True)]
    details = {
        name: totals[name].scores()
        | {"interval": bootstrap_interval([[c[name] for c in by_article]])}
        for name in SCORE_NAMES
    }
    scores = {f"pretrained.{name}": totals[name].f1 for name in SCORE_NAMES}
    return scores | {"pretrained.details": details}

"""The paper's link experiments: each scorer without and with foreground labels, and baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np

from eventlens.documents import SPLITS, Document, Link, LinkKind, Split
from eventlens.evaluation.coreference import score_conll
from eventlens.evaluation.grounding import TASKS, score_task, summarize_task_scores
from eventlens.evaluation.metrics import Counts, bootstrap_interval, bootstrap_paired_interval
from eventlens.evaluation.selection import assign_folds
from eventlens.features.model import EventSyntax
from eventlens.linear.model import FeatureMatrix
from eventlens.links.chains import chains, get_cluster_ids
from eventlens.links.pairs import NONE, PairLabels
from eventlens.relations.inputs import FeaturizedCorpus
from eventlens.relations.linker import Linker, LinkModel, LinkModelConfig
from eventlens.relations.paper_scorer import PaperScorer
from eventlens.relations.settings import RelationSettings
from eventlens.relations.validation import (
    Example,
    ValidationResult,
    make_example,
    validate_in_folds,
    validate_on_splits,
)
from eventlens.runtime.errors import InputError
from eventlens.runtime.files import write_atomically, write_json

_REPORTING_VERBS = frozenset(
    """acknowledge add admit allege announce argue assert claim comment confirm declare deny
    describe disclose explain indicate inform insist mention note quote remark reply report reveal
    say speak state stress suggest tell testify tweet warn write""".split()  # noqa: SIM905
)
_TEMPORAL_REACH_PERCENTILE = 90  # of the training pairs' distances; limits the stored `reach`


@dataclass(frozen=True)
class LinkTrainingResult:
    """The outputs of a `relations` stage."""

    config: LinkModelConfig
    scorer: PaperScorer
    metrics: dict[str, Any]

    def save(self, directory: Path) -> None:
        """Replace `directory` with model/, which `LinkModel.load` reads, and figures.json."""
        with write_atomically(directory) as temporary_path:
            write_json(temporary_path / "model" / "model.json", self.config.model_dump())
            self.scorer.save(temporary_path / "model")
            write_json(temporary_path / "figures.json", self.metrics)


def train_links(
    corpus: FeaturizedCorpus,
    kind: LinkKind,
    settings: RelationSettings,
    news: FeaturizedCorpus | None = None,
) -> LinkTrainingResult:
    """Train and evaluate the paper's scorer without and with foreground labels.

    Args:
        corpus: The link corpus. Without test examples, it is cross-validated.
        kind: The kind of link.
        settings: The maximum pair distance and the number of folds.
        news: The news corpus, on which a coreference model's chain baseline is scored.

    Returns:
        The scorer with the higher dev F1, and the metrics of both.
    """
    examples = {split: _make_examples(corpus, split, kind, settings) for split in SPLITS}
    train, test = examples["train"], examples["test"] or examples["train"]
    results: dict[bool, ValidationResult] = {}
    for with_ground in (False, True):
        fit = partial(_fit_scorer, kind, settings.reach, with_ground)
        if examples["test"]:
            results[with_ground] = validate_on_splits(fit, train, examples["dev"], test)
        else:
            folds = _assign_folds(train, kind, settings.folds)
            results[with_ground] = validate_in_folds(fit, train, folds)

    def make_config(with_ground: bool) -> LinkModelConfig:
        return LinkModelConfig(
            kind=kind,
            scorer=settings.scorer,
            groups=sorted(settings.get_groups(kind)),
            labels=results[with_ground].scorer.labels,
            with_ground=with_ground,
            reach=_limit_reach(settings.reach, train) if kind == "temporal" else settings.reach,
            threshold=results[with_ground].threshold,
        )

    def score_result(result: ValidationResult) -> dict[str, Any]:
        return _score_links(kind, test, result.predictions) | {"dev": result.dev_counts.scores()}

    plain, grounded = results[False], results[True]
    with_ground = grounded.dev_counts.f1 > plain.dev_counts.f1
    metrics = {
        "scorer": settings.scorer,
        "protocol": "split" if examples["test"] else "folds",
        "model": "with_ground" if with_ground else "without_ground",
        "documents": len(test),
        "pairs": sum(len(example.pairs) for example in test),
        "links": sum(len(example.gold) for example in test),
        "without_ground": score_result(plain),
        "with_ground": score_result(grounded),
        "gain": bootstrap_paired_interval(
            [_count_matches(test, grounded.predictions)], [_count_matches(test, plain.predictions)]
        ),
        "baseline": _score_links(kind, test, _predict_baseline(kind, test)),
    }
    if kind == "coreference" and news:
        model = LinkModel(make_config(with_ground=False), plain.scorer)
        metrics["chain_baseline"] = score_chain_baseline(news, model)
    return LinkTrainingResult(make_config(with_ground), results[with_ground].scorer, metrics)


def score_chain_baseline(news: FeaturizedCorpus, model: LinkModel) -> dict[str, Any]:
    """Score `predict_from_chains` on the test split of `news`.

    Args:
        news: The news corpus. Its gold chains are used if it has any.
        model: Predicts the chains otherwise. It must not read foreground labels.

    Returns:
        The source of the chains, and the scores of the fine and the coarse task.
    """
    documents = news.splits["test"]
    has_chains = any(link.kind == "coreference" for doc in documents for link in doc.links or [])
    labels = []
    for document in documents:
        features = news.features[document.id]
        if not has_chains or document.links is None:
            links = Linker({"coreference": model}).link(document, features)
            document = document.model_copy(update={"links": links})
        labels.append(predict_from_chains(document, features.syntax or []))
    scores = {task: summarize_task_scores(score_task(documents, labels, task)) for task in TASKS}
    return {"chains": "gold" if has_chains else "predicted", **scores}


def predict_from_chains(document: Document, syntax: Sequence[EventSyntax]) -> list[str]:
    """Label the events of `document`, given their `syntax`, by the paper's coreference baseline.

    An event is Foreground if its chain has at least the mean length, else Other if it is a
    reporting verb, else BPast.
    """
    labels = ["Other" if event.lemma in _REPORTING_VERBS else "BPast" for event in syntax]
    clusters = chains(document)
    for chain in clusters:
        if len(chain) * len(clusters) >= len(syntax):
            for index in chain:
                labels[index] = "Foreground"
    return labels


def _predict_baseline(kind: LinkKind, test: Sequence[Example]) -> list[PairLabels]:
    """Link equal lemmas for coreference. Otherwise give all pairs the most frequent gold label."""
    if kind == "coreference":
        matches = (x.pairs[x.mentions.match_category("lemma", x.pairs)] for x in test)
        return [dict.fromkeys(pairs.tuples(), "same") for pairs in matches]
    label = mode(label for example in test for label in example.gold.values())
    return [dict.fromkeys(example.pairs.tuples(), label) for example in test]


def _make_examples(
    corpus: FeaturizedCorpus, split: Split, kind: LinkKind, settings: RelationSettings
) -> list[Example]:
    documents = [document for document in corpus.splits[split] if len(document.events or []) > 1]
    if kind == "temporal":
        documents = [doc for doc in documents if any(x.kind == kind for x in doc.links or [])]
    return [make_example(doc, corpus.features[doc.id], kind, settings) for doc in documents]


def _fit_scorer(
    kind: LinkKind, reach: int, with_ground: bool, examples: Sequence[Example]
) -> PaperScorer:
    labels = [x.gold.get(pair, NONE) for x in examples for pair in x.pairs.tuples()]
    if set(labels) <= {NONE}:
        raise InputError(
            f"The training documents have no {kind} link between events at most {reach} apart. "
            "Add links, or increase relations.reach."
        )
    matrix = FeatureMatrix.concatenate([example.matrix for example in examples])
    return PaperScorer.fit(kind, matrix, labels, with_ground)


def _assign_folds(examples: Sequence[Example], kind: LinkKind, fold_count: int) -> list[int]:
    has_links = [bool(example.gold) for example in examples]
    if sum(has_links) < fold_count:
        raise InputError(
            f"Only {sum(has_links)} documents have {kind} links, too few for {fold_count} folds. "
            "Add documents, provide links in all of train, dev and test, or decrease "
            "relations.folds (minimum 3)."
        )
    return assign_folds(has_links, fold_count, seed=0)


def _limit_reach(reach: int, train: Sequence[Example]) -> int:
    distances = [target - source for example in train for source, target in example.gold]
    return min(int(np.percentile(distances, _TEMPORAL_REACH_PERCENTILE)), reach)


def _count_matches(examples: Sequence[Example], predictions: Sequence[PairLabels]) -> list[Counts]:
    return list(map(Example.count_matches, examples, predictions, strict=True))


def _score_links(
    kind: LinkKind, examples: Sequence[Example], predictions: Sequence[PairLabels]
) -> dict[str, Any]:
    counts = _count_matches(examples, predictions)
    scores: dict[str, Any] = {**sum(counts, Counts()).scores(), **bootstrap_interval([counts])}
    if kind == "coreference":
        gold = [_cluster_mentions(example, example.gold) for example in examples]
        predicted = list(map(_cluster_mentions, examples, predictions, strict=True))
        scores["conll"] = score_conll(gold, predicted)
    return scores


def _cluster_mentions(example: Example, coreferent: PairLabels) -> list[int]:
    links = (Link(kind="coreference", source=a, target=b, label="same") for a, b in coreferent)
    return get_cluster_ids(len(example.mentions), links)

"""Threshold selection and held-out prediction for a link scorer, on fixed splits or in folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

from eventlens.documents import Document, LinkKind
from eventlens.evaluation.metrics import Counts
from eventlens.evaluation.selection import cross_validate
from eventlens.features.model import DocumentFeatures
from eventlens.linear.model import FeatureMatrix
from eventlens.links.closure import compute_transitive_closure
from eventlens.links.decoding import PairScores, Timeline, decode_coreference, decode_subevents
from eventlens.links.pairs import PairLabels, Pairs, get_pair_labels
from eventlens.relations.mentions import Mentions
from eventlens.relations.paper_scorer import PairFeaturizer, PaperScorer
from eventlens.relations.settings import RelationSettings

_THRESHOLDS = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2)  # ties go to the first

type FitScorer = Callable[[Sequence[Example]], PaperScorer]
type ThresholdCounts = dict[float, Counts]


@dataclass(frozen=True)
class Example:
    """One document's candidate pairs for one kind of link."""

    mentions: Mentions
    pairs: Pairs
    matrix: FeatureMatrix  # one row per pair
    gold: PairLabels  # includes links beyond `reach`, which are not in `pairs`

    def count_matches(self, predicted: PairLabels) -> Counts:
        """Return the counts of correct, gold and `predicted` links."""
        return Counts.of(self.gold.items(), predicted.items())


@dataclass(frozen=True)
class ValidationResult:
    """A trained scorer with its selected threshold and held-out predictions."""

    scorer: PaperScorer
    threshold: float
    dev_counts: Counts
    predictions: list[PairLabels]  # one per test document


def make_example(
    document: Document, features: DocumentFeatures, kind: LinkKind, settings: RelationSettings
) -> Example:
    """Build the example of `document` and its `features` for links of `kind`.

    Temporal candidates are the labeled pairs. For the other kinds, all pairs within
    `settings.reach` are candidates, and those without a link are negatives.
    """
    mentions = Mentions(document, features.select_groups(settings.get_groups(kind), document.id))
    gold = get_pair_labels(document.links or [], kind)
    pairs = Pairs.of(gold) if kind == "temporal" else Pairs.within(settings.reach, len(mentions))
    return Example(mentions, pairs, PairFeaturizer(mentions, kind).build_matrix(pairs), gold)


def validate_on_splits(
    fit: FitScorer, train: Sequence[Example], dev: Sequence[Example], test: Sequence[Example]
) -> ValidationResult:
    """Call `fit` on `train`, select the threshold on `dev`, and predict `test`."""
    scorer = fit(train)
    threshold, counts = _select_threshold([_sweep_thresholds(scorer, example) for example in dev])
    predictions = [_predict_links(scorer, example, [threshold])[0] for example in test]
    return ValidationResult(scorer, threshold, counts, predictions)


def validate_in_folds(
    fit: FitScorer, examples: Sequence[Example], folds: Sequence[int]
) -> ValidationResult:
    """Run nested cross-validation.

    Each test fold's threshold is selected on the other folds, each of which is scored by a model
    trained on neither the test fold nor itself.

    Args:
        fit: Trains a scorer on some examples.
        examples: All examples.
        folds: Each example's fold.

    Returns:
        A scorer trained on all `examples`, and the out-of-fold predictions for each of them.
    """

    def fit_without(*excluded: int) -> PaperScorer:
        return fit([x for x, fold in zip(examples, folds, strict=True) if fold not in excluded])

    def predict_fold(fold: int, indices: list[int]) -> list[PairLabels]:
        scorer, (threshold, _) = fit_without(fold), _select_threshold(sweeps[fold])
        return [_predict_links(scorer, examples[index], [threshold])[0] for index in indices]

    sweeps: dict[int, list[ThresholdCounts]] = {fold: [] for fold in sorted(set(folds))}
    for first, second in combinations(sweeps, 2):
        scorer = fit_without(first, second)  # each is a dev fold of the other
        for example, fold in zip(examples, folds, strict=True):
            if fold in (first, second):
                test_fold = second if fold == first else first
                sweeps[test_fold].append(_sweep_thresholds(scorer, example))
    predictions = cross_validate(folds, predict_fold)
    threshold, counts = _select_threshold([sweep for group in sweeps.values() for sweep in group])
    return ValidationResult(fit(examples), threshold, counts, predictions)


def _predict_links(
    scorer: PaperScorer, example: Example, thresholds: Sequence[float]
) -> list[PairLabels]:
    """For each threshold, return the decoded links' closure, or each temporal pair's best label."""
    scores = PairScores(example.pairs, scorer.labels, scorer.score_matrix(example.matrix))
    if scorer.kind == "temporal":
        return [dict(zip(example.pairs.tuples(), scores.best_labels(), strict=True))]
    count = len(example.mentions)
    decoded = (
        decode_coreference(scores, count, threshold)
        if scorer.kind == "coreference"
        else decode_subevents(scores, range(count), threshold, Timeline())
        for threshold in thresholds
    )
    return [get_pair_labels(compute_transitive_closure(links), scorer.kind) for links in decoded]


def _sweep_thresholds(scorer: PaperScorer, example: Example) -> ThresholdCounts:
    thresholds = (0.0,) if scorer.kind == "temporal" else _THRESHOLDS
    predictions = _predict_links(scorer, example, thresholds)
    return dict(zip(thresholds, map(example.count_matches, predictions), strict=True))


def _select_threshold(sweeps: Sequence[ThresholdCounts]) -> tuple[float, Counts]:
    totals = {key: sum((sweep[key] for sweep in sweeps), Counts()) for key in sweeps[0]}
    return max(totals.items(), key=lambda item: item[1].f1)

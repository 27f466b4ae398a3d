"""Cross-validation by document."""

import random
from collections.abc import Callable, Iterable, Sequence

from eventlens.documents import invert_permutation


def assign_folds(is_labeled: Sequence[bool], folds: int, seed: int) -> list[int]:
    """Assign documents to folds at random, spreading the labeled ones evenly.

    Args:
        is_labeled: Whether each document has labels.
        folds: The number of folds.
        seed: The random seed.

    Returns:
        Each document's fold, from 0 to `folds - 1`.
    """
    order = random.Random(seed).sample(range(len(is_labeled)), len(is_labeled))
    order.sort(key=lambda index: not is_labeled[index])
    return [rank % folds for rank in invert_permutation(order)]


def cross_validate[Prediction](
    folds: Sequence[int], fit_and_predict: Callable[[int, list[int]], Iterable[Prediction]]
) -> list[Prediction]:
    """Predict each item with a model that was not trained on its fold.

    Args:
        folds: Each item's fold.
        fit_and_predict: Takes a fold and the indices of its items, trains on the other folds, and
            returns one prediction for each index.

    Returns:
        The out-of-fold predictions, in the order of `folds`.
    """
    predictions: dict[int, Prediction] = {}
    for held_out in sorted(set(folds)):
        indices = [index for index, fold in enumerate(folds) if fold == held_out]
        predictions.update(zip(indices, fit_and_predict(held_out, indices), strict=True))
    return [predictions[index] for index in range(len(folds))]

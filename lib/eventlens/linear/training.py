"""Training of L2-regularized logistic regressions with scikit-learn."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from eventlens.linear.model import FeatureMatrix, LinearConfig, LinearModel
from eventlens.runtime.errors import InputError


def fit_logistic(
    matrix: FeatureMatrix,
    labels: Sequence[str],
    c: float,
    *,
    balanced: bool = True,
    multinomial: bool = False,
) -> LinearModel:
    """Fit a logistic regression with the solver settings of Aldawsari et al. (2020).

    Args:
        matrix: The features of the training examples.
        labels: Each example's class.
        c: The inverse of the regularization strength.
        balanced: Whether to weight classes by inverse frequency.
        multinomial: Whether to fit one softmax with lbfgs instead of one-vs-rest with liblinear.

    Returns:
        The model. Its sparse features are those that occur in `matrix`.
    """
    if not len(matrix):
        raise InputError("Cannot fit a logistic regression on 0 examples.")
    used_columns, columns = np.unique(matrix.columns, return_inverse=True)
    config = LinearConfig(
        classes=sorted(set(labels)),
        names=[matrix.names[column] for column in used_columns],
        multinomial=multinomial,
    )
    sparse_block = sparse.csr_array(
        (matrix.values, (matrix.rows, columns.astype(np.int32))), (len(matrix), len(used_columns))
    )
    inputs = sparse.hstack([sparse_block, sparse.csr_array(matrix.dense)], "csr", np.float64)
    if len(config.classes) == 1:  # scikit-learn requires two classes
        return LinearModel(config, np.zeros((inputs.shape[1] + 1, 1), np.float32))
    is_binary = len(config.classes) == 2
    estimator = LogisticRegression(
        # scikit-learn fits two classes with one weight vector w. The softmax over (-w/2, w/2) has
        # the same loss and half the penalty, so doubling C gives the multinomial solution.
        alpha=1 / (2 * c if multinomial and is_binary else c),
        class_weight="balanced" if balanced else None,
        solver="lbfgs" if multinomial else "liblinear",
        max_iter=1000,
        random_state=42,
    )
    if multinomial:
        fitted = [estimator.fit(inputs, labels)]
    else:
        with warnings.catch_warnings():  # pyproject.toml requires a release that has liblinear
            warnings.filterwarnings("ignore", "The solver 'liblinear' was deprecated")
            fitted = OneVsRestClassifier(estimator).fit(inputs, labels).estimators_
    weights = np.vstack([np.column_stack([part.coef_, part.intercept_]) for part in fitted]).T
    if is_binary:
        weights = np.hstack([-weights, weights]) / (2 if multinomial else 1)
    return LinearModel(config, weights.astype(np.float32))

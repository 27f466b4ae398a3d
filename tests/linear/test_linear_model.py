import json

import numpy as np
import pytest
from scipy.special import expit
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from eventlens.linear.model import FeatureMatrix, LinearModel
from eventlens.linear.training import fit_logistic
from eventlens.runtime.errors import EventlensError, InputError, ModelError


def make_dataset(class_count=3):
    rng = np.random.default_rng(0)
    classes = rng.choice(3, 300, p=[0.7, 0.2, 0.1]) % class_count
    dense = (rng.normal(size=(300, 6)) + classes[:, None] / 2 + 2).astype(np.float32)
    rows = [{f"word={label + rng.integers(4)}": 1, "position": rng.random()} for label in classes]
    return rows, dense, ["abc"[label] for label in classes]


ROWS, DENSE, LABELS = make_dataset()
MATRIX = FeatureMatrix.from_rows(ROWS, DENSE)


@pytest.fixture(scope="module")
def model():
    return fit_logistic(MATRIX, LABELS, 0.1)


@pytest.mark.filterwarnings("ignore:The solver 'liblinear'")
@pytest.mark.parametrize("balanced", [True, False])
@pytest.mark.parametrize(("multinomial", "class_count"), [(True, 3), (False, 3), (False, 2)])
def test_probabilities_match_scikit_learn(balanced, multinomial, class_count):
    rows, dense, labels = make_dataset(class_count)
    options = {"alpha": 10, "class_weight": "balanced" if balanced else None, "max_iter": 1000}
    reference = LogisticRegression(**options)
    if not multinomial:
        reference = OneVsRestClassifier(LogisticRegression(**options, solver="liblinear"))
    inputs = np.hstack([DictVectorizer(sparse=False).fit_transform(rows), dense])
    matrix = FeatureMatrix.from_rows(rows, dense)
    model = fit_logistic(matrix, labels, 0.1, balanced=balanced, multinomial=multinomial)
    expected = reference.fit(inputs, labels).predict_proba(inputs)
    np.testing.assert_allclose(model.predict_probabilities(matrix), expected, atol=3e-3)


def test_binary_multinomial_model_minimizes_the_softmax_objective():
    _, dense, labels = make_dataset(2)
    matrix = FeatureMatrix.from_rows([{}] * 300, dense)
    model = fit_logistic(matrix, labels, 0.1, balanced=False, multinomial=True)
    errors = model.predict_probabilities(matrix) - (np.array(labels)[:, None] == ["a", "b"])
    np.testing.assert_allclose(0.1 * dense.T @ errors + model.weights[:-1], 0, atol=0.01)


def test_one_vs_rest_probabilities_are_normalized_sigmoids(model):
    sigmoids = expit(model.compute_logits(MATRIX))
    expected = sigmoids / sigmoids.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_probabilities(MATRIX), expected, atol=1e-6)


def test_select_rows_equals_building_from_those_rows(model):
    selected = MATRIX.select_rows(np.arange(300) % 3 == 1)
    expected = model.compute_logits(FeatureMatrix.from_rows(ROWS[1::3], DENSE[1::3]))
    np.testing.assert_allclose(model.compute_logits(selected), expected)


def test_concatenate_matches_features_by_name(model):
    slices = slice(1), slice(1, 1), slice(1, 120), slice(120, None)
    parts = [FeatureMatrix.from_rows(ROWS[part], DENSE[part]) for part in slices]
    actual = model.compute_logits(FeatureMatrix.concatenate(parts))
    np.testing.assert_allclose(actual, model.compute_logits(MATRIX))


def test_dropped_and_unknown_features_are_ignored(model):
    dropped = MATRIX.drop_features(lambda name: name.startswith("word"))
    unknown = FeatureMatrix.from_rows([{"position": r["position"], "new": 5} for r in ROWS], DENSE)
    np.testing.assert_allclose(model.compute_logits(dropped), model.compute_logits(unknown))


def test_sparse_only_and_dense_only_matrices_can_be_fitted():
    labels = ["a", "b"] * 5
    for matrix in (
        FeatureMatrix.from_rows([{label: 1} for label in labels]),
        FeatureMatrix.from_rows([{}] * 10, np.array([[1], [-1]] * 5)),
    ):
        assert fit_logistic(matrix, labels, 1.0).predict(matrix) == labels


def test_single_class_is_always_predicted():
    model = fit_logistic(FeatureMatrix.from_rows([{"x": 1}]), ["a"], 1.0)
    assert model.predict(FeatureMatrix.from_rows([{}, {"y": 1}])) == ["a", "a"]
    assert model.predict(FeatureMatrix.from_rows([])) == []


def test_empty_training_set_raises_input_error():
    with pytest.raises(InputError, match="0 examples"):
        fit_logistic(FeatureMatrix.from_rows([]), [], 1.0)


def test_wrong_input_size_raises_model_error(model):
    with pytest.raises(ModelError, match="expected 6, got 4"):
        model.predict(FeatureMatrix.from_rows([{}], np.zeros((1, 4))))


def test_model_round_trips(model, tmp_path):
    model.save(tmp_path / "model")
    actual = LinearModel.load(tmp_path / "model").compute_logits(MATRIX)
    np.testing.assert_array_equal(actual, model.compute_logits(MATRIX))


def test_truncated_weights_are_rejected(model, tmp_path):
    model.save(tmp_path / "model")
    path = tmp_path / "model/model.safetensors"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(EventlensError, match=r"model\.safetensors"):
        LinearModel.load(tmp_path / "model")


def test_newer_format_is_rejected(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(EventlensError, match="Upgrade"):
        LinearModel.load(tmp_path)

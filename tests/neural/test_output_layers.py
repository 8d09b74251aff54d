"""A sigmoid output for each label, and the regressor's sigmoid and tanh outputs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone, is_classifier

from sklearn_classic import NeuralNetClassifier, NeuralNetRegressor
from sklearn_classic.core.candidates import Fold
from sklearn_classic.neural.candidates import fit_candidates

from ..peers import logistic_regression
from . import twin
from .problems import CORNERS, assert_same_network, parameters, reloaded
from .test_gradients import finite_differences

pytestmark = pytest.mark.filterwarnings("error")
BRIEF = {"max_iter": 2, "tol": None, "batch_size": 7, "eta": 0.02, "k": 0.0, "random_state": 0}
_rng = np.random.default_rng(0)
X, WEIGHTS = _rng.normal(size=(30, 3)), _rng.uniform(0.2, 5, 30)
LABELS = (X + _rng.normal(size=X.shape) > 0).astype(int)

each_output_layer = pytest.mark.parametrize(
    ("model", "y", "loss"),
    [
        (NeuralNetClassifier((4,), **BRIEF), LABELS, "multilabel"),
        (NeuralNetClassifier((4,), **BRIEF), LABELS[:, :2], "multilabel"),
        (NeuralNetClassifier((4,), loss="squared_error", **BRIEF), LABELS, "squared_error"),
        (NeuralNetRegressor((4,), output_activation="sigmoid", **BRIEF), expit(X), "squared_error"),
        (NeuralNetRegressor((4,), output_activation="tanh", **BRIEF), np.sin(X[:, :1]), "tanh"),
    ],
)


@each_output_layer
def test_training_equals_its_twin(model, y, loss):
    unmoved = clone(model).set_params(eta=1e-300).fit(X, y, WEIGHTS)
    expected, curve = twin.train(model, parameters(unmoved), X, y, WEIGHTS, loss)
    model = clone(model).fit(X, y, WEIGHTS)
    assert_allclose(model.loss_curve_, curve)
    for found, array in zip(parameters(model), expected, strict=True):
        assert_allclose(found, array, atol=1e-9)
    outputs = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    assert_allclose(outputs, model.activations(X)[-1])


@each_output_layer
def test_gradients_match_finite_differences(model, y, loss):
    model = clone(model).set_params(k=0.01).fit(X, y)
    found = model.gradients(X, y, WEIGHTS)
    for gradient, array in zip(found.coefs + found.intercepts, parameters(model), strict=True):
        slopes = finite_differences(lambda: model.gradients(X, y, WEIGHTS).loss, array)
        assert_allclose(gradient, slopes, atol=1e-8)


@each_output_layer
def test_chunks_and_stacks_give_the_same_network(model, y, loss):
    whole = clone(model).fit(X, y)
    assert_same_network(reloaded(clone(model).partial_fit(X, y)).partial_fit(X, y), whole)
    first, _ = fit_candidates([model, clone(model).set_params(eta=0.1)], [Fold(X, y, None, X)])
    assert_same_network(first.model, whole, 1e-9)


def test_with_no_hidden_layer_each_label_gets_its_logistic_regression():
    rule = {"optimizer": "sgd", "eta": 1.0, "momentum": 0.5, "batch_size": None, "tol": None}
    model = NeuralNetClassifier((), k=0.05, max_iter=100, **rule).fit(X, LABELS)
    exact = [logistic_regression(0.05, 30, tol=1e-10).fit(X, y) for y in LABELS.T]
    assert_allclose(model.predict_proba(X).T, [m.predict_proba(X)[:, 1] for m in exact], atol=1e-6)
    assert_array_equal(model.predict(X).T, [m.predict(X) for m in exact])
    assert_array_equal(model.classes_, [0, 1, 2])
    assert model.score(X, LABELS) == (model.predict(X) == LABELS).all(axis=1).mean()


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, np.bool_, pd.DataFrame, pl.DataFrame, sparse.coo_matrix]
)
def test_labels_in_any_container_give_the_same_network(convert):
    model = NeuralNetClassifier((4,), early_stopping=True, **BRIEF)
    assert_same_network(clone(model).fit(X, convert(LABELS)), model.fit(X, LABELS))


def test_given_weights_make_and_and_or_side_by_side():
    weights = [np.ones((2, 2))], [[-1.5, -0.5]]
    gates = NeuralNetClassifier.from_weights(*weights, multilabel=True, activation="step")
    assert gates.predict(CORNERS).T.tolist() == [[0, 0, 0, 1], [0, 1, 1, 1]]


def test_a_labels_probability_passes_a_half_exactly_where_it_is_predicted():
    model = NeuralNetClassifier.from_weights([np.eye(3)], [np.zeros(3)], multilabel=True)
    row = [[1e-30, 0, -1e-30]]
    assert model.predict(row).tolist() == (model.predict_proba(row) > 0.5).tolist() == [[1, 0, 0]]


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        (2 * LABELS, {}, "only 0 and 1.*it has 2"),
        (sparse.csr_array(-LABELS), {}, "only 0 and 1"),
        (np.where(LABELS, np.nan, 0), {}, "NaN"),
        (sparse.csr_array(LABELS[1:]), {}, "inconsistent numbers"),
        (LABELS[:, :2], {}, "2 labels, but the network has 3"),
        (LABELS[:, 0], {}, "must be a 0/1 matrix"),
        (LABELS, {"classes": [0, 1]}, r"range\(3\)"),
    ],
)
def test_bad_labels_are_named_and_lose_nothing(y, options, cause):
    model = NeuralNetClassifier((4,), **BRIEF).fit(X, LABELS)
    before = reloaded(model)
    with pytest.raises(ValueError, match=cause):
        model.partial_fit(X, y, **options)
    assert_same_network(model, before)


def test_class_weight_is_refused_for_labels():
    with pytest.raises(ValueError, match=r"class_weight.*sample_weight"):
        NeuralNetClassifier(class_weight="balanced").fit(X, LABELS)


@pytest.mark.parametrize(("name", "value"), [("sigmoid", -0.1), ("tanh", 1.1)])
def test_targets_out_of_the_outputs_reach_warn_unless_they_have_no_weight(name, value):
    model, y = NeuralNetRegressor(output_activation=name, **BRIEF), [0, 1, value]
    with pytest.warns(UserWarning, match=f"outside .* output_activation='{name}'"):
        model.fit(X[:3], y)
    model.fit(X[:3], y, [1, 1, 0])


def test_a_resumed_regressor_keeps_its_output_activation():
    model = NeuralNetRegressor(output_activation="tanh", **BRIEF).fit(X, LABELS)
    before = model.predict(X)
    assert_array_equal(model.set_params(output_activation="identity").predict(X), before)
    with pytest.raises(ValueError, match="weights are for output_activation='tanh'"):
        model.partial_fit(X, LABELS)


def test_a_regressor_from_weights_takes_the_literal_step_on_raw_targets():
    model = NeuralNetRegressor.from_weights([[2.0, -1.0]], [0.5], optimizer="sgd", eta=0.1)
    assert model.predict([[1, 3]]).tolist() == [-0.5]
    model.partial_fit([[1, 3]], [19.5])
    assert_allclose(np.append(*parameters(model)), [2 + 2, -1 + 6, 0.5 + 2])


@pytest.mark.parametrize("output_activation", ["identity", "sigmoid", "tanh"])
def test_a_fitted_regressor_can_be_rebuilt_from_its_weights(output_activation):
    model = NeuralNetRegressor((4,), output_activation=output_activation, **BRIEF).fit(X, LABELS)
    copy = NeuralNetRegressor.from_weights(
        model.coefs_, model.intercepts_, output_activation=output_activation
    )
    assert_array_equal(copy.predict(X), model.predict(X))


def test_a_regressors_threshold_units_leave_its_output_linear():
    steps = NeuralNetRegressor.from_weights([[[1, 1]], [2, 3]], [[0, -1], -7], activation="step")
    assert steps.predict([[-1], [0.5], [2]]).tolist() == [-7, -5, -2]
    assert steps.activations([[2]])[-1].tolist() == [[-2]]


def test_one_step_through_a_2_2_2_network_gives_the_published_weights():
    # Matt Mazur, "A Step by Step Backpropagation Example".
    coefs = [[[0.15, 0.25], [0.20, 0.30]], [[0.40, 0.50], [0.45, 0.55]]]
    rule = {"activation": "sigmoid", "output_activation": "sigmoid", "optimizer": "sgd", "eta": 0.5}
    model = NeuralNetRegressor.from_weights(coefs, [[0.35, 0.35], [0.6, 0.6]], **rule)
    model.partial_fit([[0.05, 0.10]], [[0.01, 0.99]])
    assert model.loss_curve_ == pytest.approx([0.298371109], abs=1e-9)
    assert_allclose(model.coefs_[0].T.ravel(), [0.149780716, 0.19956143, 0.24975114, 0.29950229])
    assert_allclose(model.coefs_[1].T.ravel(), [0.35891648, 0.408666186, 0.51130127, 0.561370121])

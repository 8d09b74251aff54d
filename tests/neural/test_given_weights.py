"""Networks written down by hand, and XOR."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_classic import NeuralNetClassifier

from .problems import CORNERS, XOR, assert_same_network, parameters

from_weights = NeuralNetClassifier.from_weights
# The hidden units are OR and AND; the output is the first and not the second.
XOR_WEIGHTS, XOR_BIASES = [[[1, 1], [1, 1]], [1, -1]], [[-0.5, -1.5], -0.5]


@pytest.mark.parametrize(
    ("bias", "truth"), [(-1.5, [0, 0, 0, 1]), (-0.5, [0, 1, 1, 1]), (-1, [0, 0, 0, 1])]
)
def test_a_threshold_unit_gives_and_or_or(bias, truth):
    gate = from_weights([[1, 1]], [bias], activation="step")
    assert gate.predict(CORNERS).tolist() == truth
    assert gate.activations(CORNERS)[0].ravel().tolist() == truth


def test_threshold_units_give_xor():
    gate = from_weights(XOR_WEIGHTS, XOR_BIASES, activation="step", classes=["off", "on"])
    assert gate.predict(CORNERS).tolist() == ["off", "on", "on", "off"]
    assert gate.activations(CORNERS)[0].T.tolist() == [[0, 1, 1, 1], [0, 0, 0, 1]]
    assert gate.hidden_layer_sizes == (2,)


@pytest.mark.parametrize("method", ["fit", "partial_fit", "gradients"])
def test_threshold_units_cannot_be_trained(method):
    gate = from_weights(XOR_WEIGHTS, XOR_BIASES, activation="step")
    with pytest.raises(ValueError, match="activation='step' has no gradient"):
        getattr(gate, method)(CORNERS, XOR)
    assert gate.predict(CORNERS).tolist() == XOR


@pytest.mark.parametrize("seed", range(3))
def test_sigmoid_units_learn_xor_but_only_with_a_hidden_layer(seed):
    rule = {"optimizer": "sgd", "eta": 2.0, "momentum": 0.9, "tol": None, "random_state": seed}
    deep = NeuralNetClassifier((4,), activation="sigmoid", **rule).fit(CORNERS, XOR)
    flat = NeuralNetClassifier((), **rule).fit(CORNERS, XOR)
    assert deep.predict(CORNERS).tolist() == XOR
    assert deep.loss_curve_[-1] < 0.01
    assert flat.score(CORNERS, XOR) < 1
    assert flat.loss_curve_[-1] == pytest.approx(np.log(2))


def test_partial_fit_goes_on_from_given_weights_and_leaves_the_callers_alone():
    W, b = np.array([[0.5], [-1.0]]), np.array([0.25])
    model = from_weights([W], [b], optimizer="sgd", eta=0.1)
    assert not np.shares_memory(model.coefs_[0], W)
    model.partial_fit([[1.0, 2.0]], [1])
    error = 1 / (1 + np.exp(1.25)) - 1
    assert_allclose(model.coefs_[0].ravel(), [0.5 - 0.1 * error, -1 - 0.2 * error])
    assert_allclose(model.intercepts_[0], 0.25 - 0.1 * error)
    assert_array_equal(W, [[0.5], [-1.0]])
    assert model.n_iter_ == 1


def test_a_fitted_network_can_be_rebuilt_from_its_weights():
    X, y = np.random.default_rng(0).normal(size=(30, 3)).astype("float32"), np.arange(30) % 3
    model = NeuralNetClassifier((4,), max_iter=2, tol=None).fit(X, y)
    copy = from_weights(model.coefs_, model.intercepts_)
    assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    assert {array.dtype.name for array in parameters(copy)} == {"float32"}


@pytest.mark.parametrize("loss", ["cross_entropy", "squared_error"])
def test_probabilities_survive_outputs_that_underflow(loss):
    model = from_weights([np.eye(3)], [np.zeros(3)], loss=loss)
    assert_allclose(model.predict_proba([[-2000, -1000, -1000]]), [[0, 0.5, 0.5]])
    assert model.predict_proba([[800, 900, 700]]).argmax() == 1


def test_under_squared_error_probabilities_are_the_outputs_over_their_sum():
    model = from_weights([np.eye(3)], [np.zeros(3)], loss="squared_error")
    outputs = model.activations([[0.0, 1.0, -2.0]])[-1]
    assert outputs[0, 0] == 0.5
    assert_allclose(model.predict_proba([[0.0, 1.0, -2.0]]), outputs / outputs.sum())


@pytest.mark.parametrize(
    ("coefs", "intercepts", "params", "cause"),
    [
        ([], [], {}, "at least one layer"),
        ([[1, 1]], [0, 0], {}, "one item for each layer"),
        ([[1, 1]], -1.5, {}, "intercepts must list"),
        ([["a", "b"]], [0], {}, "coefs must list"),
        ([[1, np.nan]], [0], {}, "coefs contains NaN"),
        ([np.ones((2, 3))], [[0, 0]], {}, r"intercepts\[0\]"),
        ([np.ones((2, 3)), [1, 1]], [[0, 0, 0], 0], {}, r"coefs\[1\] takes 2 inputs"),
        ([np.ones((2, 2))], [[0, 0]], {}, "Two classes take one output"),
        ([[1, 1]], [0], {"classes": ["yes", "no"]}, "sorted order"),
        ([[1, 1]], [0], {"classes": [1, 2, 3]}, "2 distinct labels"),
        ([[1, 1]], [0], {"hidden_layer_sizes": (3,)}, "hidden_layer_sizes"),
        ([[1, 1]], [0], {"activation": "cube"}, "activation"),
    ],
)
def test_bad_weights_are_refused_by_name(coefs, intercepts, params, cause):
    with pytest.raises(ValueError, match=cause):
        from_weights(coefs, intercepts, **params)


def test_a_subclass_forgets_its_given_weights_at_the_next_fit(problem):
    subclass = type("Subclass", (problem.kind,), {})
    model = subclass.from_weights([[1, 1]], [0]).set_params(**problem.model().get_params())
    assert_same_network(model.fit(problem.X, problem.y), problem.fit())


def test_a_hidden_layer_keeps_its_activation_when_it_shares_the_output_layers_array():
    W = np.array([[1.0, -1.0], [-1.0, 1.0]])
    model = from_weights([W, W], [[0, 0], [0, 0]], multilabel=True)
    expected = model.decision_function(CORNERS)
    model.coefs_[0] = model.coefs_[1]
    assert_array_equal(model.decision_function(CORNERS), expected)

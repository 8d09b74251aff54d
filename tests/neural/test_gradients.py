"""Backpropagation against finite differences, and the training loop against its literal twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.base import clone, is_classifier

from sklearn_classic import NeuralNetClassifier, NeuralNetRegressor
from sklearn_classic.neural.network.activations import ACTIVATIONS
from sklearn_classic.neural.network.backward import Backpropagation
from sklearn_classic.neural.network.forward import Network
from sklearn_classic.neural.network.initialization import glorot_uniform
from sklearn_classic.neural.network.losses import SoftmaxCrossEntropy

from ..peers import logistic_regression
from . import twin
from .problems import parameters

OUTPUTS = [
    ("cross_entropy", 2),
    ("cross_entropy", 3),
    ("squared_error", 2),
    ("squared_error", 3),
    ("linear", 1),
    ("linear", 2),
]


def make(loss, size, n_rows=23, **params):
    """An unfitted network with X, y, y as the targets of the outputs, and weights."""
    rng = np.random.default_rng(1)
    X, s = rng.normal(size=(n_rows, 3)), rng.uniform(0.2, 5, n_rows)
    small = {"hidden_layer_sizes": (5, 4), "k": 0.0, "tol": None, "max_iter": 2, "random_state": 3}
    params = small | params
    if loss == "linear":
        y = rng.normal(size=(n_rows, size))
        y -= np.average(y, axis=0, weights=s)
        y /= np.sqrt(np.average(y**2, axis=0, weights=s))
        return NeuralNetRegressor(**params), X, y, y, s
    y = np.arange(n_rows) % size
    Y = np.eye(size)[y][:, int(size == 2) :]
    return NeuralNetClassifier(loss=loss, **params), X, y, Y, s


def finite_differences(objective, array, step=1e-6):
    slopes = np.empty_like(array)
    for index in np.ndindex(array.shape):
        value = array[index]
        array[index] = value + step
        above = objective()
        array[index] = value - step
        slopes[index] = (above - objective()) / (2 * step)
        array[index] = value
    return slopes


@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh"])
@pytest.mark.parametrize(("loss", "size"), OUTPUTS)
def test_gradients_match_finite_differences(activation, loss, size):
    model, X, y, Y, s = make(loss, size, activation=activation, k=0.03)
    model.fit(X, y, s)

    def objective():
        scores = model.decision_function(X) if is_classifier(model) else model.predict(X)
        rows = zip(scores.reshape(Y.shape), Y, strict=True)
        losses = [twin.output_layer(loss, z, target)[0] for z, target in rows]
        return np.average(losses, weights=s) + 0.03 * sum(np.sum(W**2) for W in model.coefs_)

    found = model.gradients(X, y, s)
    assert found.loss == pytest.approx(objective(), rel=1e-12)
    for gradient, array in zip(found.coefs + found.intercepts, parameters(model), strict=True):
        assert_allclose(gradient, finite_differences(objective, array), atol=1e-8)


def test_gradients_are_by_the_published_weights_whatever_the_units():
    model, X, y, _, _ = make("linear", 2, k=0.01)
    X = X * [1, 5, 0.1] + [0, 10, -3]
    y = y * [30, 0.2] + 100
    found = model.fit(X, y).gradients(X, y)
    for gradient, array in zip(found.coefs + found.intercepts, parameters(model), strict=True):
        slopes = finite_differences(lambda: model.gradients(X, y).loss, array)
        assert_allclose(gradient, slopes, atol=1e-6)
    assert_allclose(found.deltas[-1], (model.predict(X) - y) / y.var(axis=0))


@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh"])
def test_gradients_match_finite_differences_under_a_fixed_dropout_mask(activation):
    _, X, _, Y, s = make("cross_entropy", 3)
    rng, f = np.random.default_rng(0), twin.FUNCTIONS[activation][0]
    arrays = glorot_uniform([3, 5, 4, 3], ACTIVATIONS[activation], np.float64, rng)
    network = Network(arrays, ACTIVATIONS[activation], SoftmaxCrossEntropy())
    masks = {width: 2.0 * rng.integers(2, size=(len(X), width)) for width in (5, 4)}

    def objective():
        a = X
        for W, b in zip(network.weights[:-1], network.biases, strict=False):
            a = f(a @ W + b) * masks[len(b)]
        return s @ network.loss.values(a @ network.weights[-1] + network.biases[-1], Y)

    gradient = [np.empty_like(array) for array in arrays]
    backpropagate = Backpropagation(network, gradient, len(X), sparse_input=False)
    backpropagate(X, Y, s[:, None], np.empty_like(Y), lambda a: masks[a.shape[1]])
    for found, array in zip(gradient, arrays, strict=True):
        assert_allclose(found, finite_differences(objective, array), atol=1e-6)


def test_the_two_passes_show_each_layer(problem):
    model = problem.fit(activation="sigmoid", k=0)
    layers, found = model.activations(problem.X), model.gradients(problem.X, problem.y)
    assert_allclose(layers[0], expit(problem.X @ model.coefs_[0] + model.intercepts_[0]))
    outputs = model.predict_proba(problem.X) if is_classifier(model) else model.predict(problem.X)
    assert_allclose(layers[-1], outputs[:, -layers[-1].shape[1] :])
    for i, below in enumerate([problem.X, *layers[:-1]]):
        assert_allclose(found.coefs[i], below.T @ found.deltas[i] / len(below))
        if i:
            passed_back = found.deltas[i] @ model.coefs_[i].T
            assert_allclose(found.deltas[i - 1], passed_back * below * (1 - below))


@pytest.mark.parametrize(("loss", "size"), OUTPUTS)
def test_one_sgd_step_subtracts_eta_times_the_gradient(loss, size):
    model, X, y, _, s = make(loss, size, optimizer="sgd", eta=0.3, batch_size=None, k=0.02)
    before, found = parameters(model.fit(X, y, s)), model.gradients(X, y, s)
    after = parameters(model.partial_fit(X, y, sample_weight=s))
    for new, old, gradient in zip(after, before, found.coefs + found.intercepts, strict=True):
        assert_allclose(new, old - 0.3 * gradient, atol=1e-14)
    assert model.loss_curve_[-1] == pytest.approx(found.loss, rel=1e-12)


def assert_equals_twin(model, X, y, Y, s):
    unmoved = clone(model).set_params(eta=1e-300, max_iter=1).fit(X, y, s)
    expected, curve = twin.train(model, parameters(unmoved), X, Y, s)
    for found, array in zip(parameters(model.fit(X, y, s)), expected, strict=True):
        assert_allclose(found, array, atol=1e-9)
    if model.k == 0:
        assert_allclose(model.loss_curve_, curve, rtol=1e-9)


@pytest.mark.parametrize("batch_size", [1, 5, None])
@pytest.mark.parametrize(
    "rule", [{"optimizer": "sgd"}, {"optimizer": "sgd", "momentum": 0.8}, {"optimizer": "adam"}]
)
@pytest.mark.parametrize("extras", [{}, {"k": 0.02, "dropout": 0.25, "schedule": "cosine"}])
def test_the_fast_loop_equals_its_twin(batch_size, rule, extras):
    assert_equals_twin(*make("cross_entropy", 3, eta=0.02, batch_size=batch_size, **rule, **extras))


@given(
    output=st.sampled_from(OUTPUTS),
    hidden=st.lists(st.integers(1, 6), min_size=1, max_size=3),
    activation=st.sampled_from(["relu", "sigmoid", "tanh"]),
    batch_size=st.integers(1, 30),
    optimizer=st.sampled_from(["sgd", "adam"]),
)
def test_any_shape_of_network_equals_its_twin(output, hidden, activation, batch_size, optimizer):
    shape = {"hidden_layer_sizes": hidden, "activation": activation}
    assert_equals_twin(
        *make(*output, **shape, batch_size=batch_size, optimizer=optimizer, eta=0.01)
    )


@pytest.mark.parametrize(("n_rows", "hidden"), [(2500, (3,)), (30, (200, 200))])
def test_long_epochs_and_wide_layers_equal_the_twin(n_rows, hidden):
    settings = {"eta": 0.01, "schedule": "cosine", "batch_size": 15, "max_iter": 1}
    assert_equals_twin(*make("cross_entropy", 3, n_rows, hidden_layer_sizes=hidden, **settings))


@pytest.mark.parametrize("batch_size", [2100, None])
def test_a_batch_that_is_summed_in_pieces_equals_the_twin(batch_size):
    rule = {"optimizer": "sgd", "eta": 0.3, "k": 0.02, "batch_size": batch_size}
    assert_equals_twin(*make("linear", 2, 2501, hidden_layer_sizes=(3,), **rule))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scores", [[29, -29, 28], [900, 899, 0], [-900, -901, -2000], [0, 1, -99]])
def test_error_terms_hold_for_scores_of_any_size(scores, dtype):
    model = NeuralNetClassifier.from_weights([np.eye(3, dtype=dtype)], [np.zeros(3, dtype)])
    (delta,) = model.gradients([scores], [1]).deltas
    assert_allclose(delta[0], softmax(scores) - [0, 1, 0], atol=1e-6)
    assert np.abs(delta).min() > np.finfo(dtype).tiny


def test_with_no_hidden_layer_it_finds_the_optimum_of_logistic_regression():
    rule = {"optimizer": "sgd", "eta": 1.0, "momentum": 0.5, "batch_size": None, "max_iter": 100}
    model, X, y, _, s = make("cross_entropy", 2, hidden_layer_sizes=(), k=0.05, **rule)
    exact = logistic_regression(0.05, s.sum(), tol=1e-10).fit(X, y, s)
    assert_allclose(model.fit(X, y, s).predict_proba(X), exact.predict_proba(X), atol=1e-6)


def test_a_chunk_that_goes_in_groups_of_batches_equals_the_twin():
    rule = {"optimizer": "sgd", "eta": 0.01, "schedule": "cosine", "batch_size": 50, "max_iter": 1}
    assert_equals_twin(*make("linear", 400, 300, hidden_layer_sizes=(3,), **rule))

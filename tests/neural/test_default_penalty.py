"""The penalty that a network takes when k is left out."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.preprocessing import normalize, scale

from sklearn_classic import NeuralNetClassifier

from ..compatibility.record import RELEASES
from .problems import CORNERS, XOR, assert_same_network

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def chosen_k(X, weights=None, **params):
    model = NeuralNetClassifier((2,), max_iter=1, **params)
    return model.fit(X, np.arange(len(X)) % 2, weights).k_


def test_it_falls_with_the_rows_and_their_weights():
    X = scale(np.random.default_rng(0).normal(size=(1000, 9)))
    assert chosen_k(X) == pytest.approx(3 / 2000)
    assert chosen_k(X, np.full(1000, 2)) == pytest.approx(3 / 4000)
    assert chosen_k(X, class_weight={0: 2, 1: 2}) == pytest.approx(3 / 4000)
    assert chosen_k(X[:20]) == 0.01


def test_units_and_constant_columns_do_not_count():
    X = np.random.default_rng(0).normal(size=(1000, 4)) * [1, 1e3, 1e-3, 10]
    assert chosen_k(np.column_stack([X, np.full(1000, 5)])) == pytest.approx(2 / 2000)


def test_rows_of_length_one_count_as_one_column():
    X = normalize(np.random.default_rng(0).normal(size=(500, 400)))
    assert chosen_k(X) == pytest.approx(1 / 1000, rel=0.01)


def test_the_chosen_k_is_the_one_that_trains(problem):
    model = problem.fit()
    explicit = problem.fit(k=model.k_)
    assert_same_network(model, explicit)
    assert (
        model.gradients(problem.X, problem.y).loss == explicit.gradients(problem.X, problem.y).loss
    )


@pytest.mark.parametrize("params", [{"optimizer": "sgd"}, {"target_loss": 1e-3}])
def test_there_is_none_where_the_plain_loss_is_meant(problem, params):
    assert problem.fit(**params).k_ == 0
    assert problem.fit(k=0.5, **params).k_ == 0.5


def test_a_stream_has_none(problem):
    assert problem.partial_fit(problem.fit()).k_ == 0
    assert problem.partial_fit(problem.model(k=0.5)).k_ == 0.5


def test_the_default_network_learns_xor():
    for seed in range(20):
        model = NeuralNetClassifier(random_state=seed).fit(CORNERS, XOR)
        assert model.predict(CORNERS).tolist() == XOR


def test_on_a_small_noisy_table_it_beats_a_constant():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 20))
    y = X[:, 0] + rng.logistic(size=2400) > 0
    model = NeuralNetClassifier(random_state=0).fit(X[:400], y[:400])
    assert log_loss(y[400:], model.predict_proba(X[400:])) < np.log(2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["classifier", "regressor"])
def test_an_old_pickle_keeps_its_old_defaults(name):
    for example in pickle.loads((RELEASES / "0.3.0" / f"network-{name}.pickle").read_bytes()):
        model = example["model"]
        assert (model.k, model.k_, clone(model).standardize) == (0, 0, False)
        assert np.isinf(model.input_bounds_).all()

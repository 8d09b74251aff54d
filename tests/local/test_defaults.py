"""The local models with no bandwidth given."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from benchmarks.suites.local import DESIGNS, coverage
from sklearn_classic import (
    LocallyWeightedClassifier,
    LocallyWeightedRegressor,
    LocallyWeightedRegressorCV,
)
from sklearn_classic.local.bandwidth.scan import descend

from ..compatibility.record import RELEASES
from . import twin

REGRESSORS = [LocallyWeightedRegressor(), LocallyWeightedRegressorCV()]
MODELS = pytest.mark.parametrize("model", [*REGRESSORS, LocallyWeightedClassifier()], ids=str)


def answers(model, X, y, queries, weights=None):
    if is_classifier(model):
        return clone(model).fit(X, y > 0.7, weights).predict_proba(queries)[:, 1]
    return clone(model).fit(X, y, weights).predict(queries)


def skewed(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(sigma=1.5, size=(n_rows, 1))
    return X, np.sin(2 * np.log(X[:, 0])) + rng.normal(0, 0.3, n_rows)


@pytest.mark.parametrize(
    ("model", "k"),
    [
        (LocallyWeightedRegressor(), 0.003),
        (LocallyWeightedRegressor(k=0), 0),
        (LocallyWeightedRegressor(degree=0), 0),
        (LocallyWeightedRegressor(1.0), 0),
        (LocallyWeightedRegressor(span=0.5), 0),
        (LocallyWeightedRegressor(1.0, k=0.1), 0.1),
        (LocallyWeightedRegressorCV(), 0.003),
        (LocallyWeightedRegressorCV([1.0]), 0),
        (LocallyWeightedRegressorCV(spans=[0.5]), 0),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("error")
def test_the_fitted_attributes_state_the_model(model, k):
    X, y = twin.wavy(60, 2)
    model = clone(model).fit(X, y)
    assert model.k_ == k
    near = {"tau": model.tau_} if model.span_ is None else {"span": model.span_}
    assert_allclose(model.predict(X), twin.predict(X, y, X, model.degree, k=k, **near), atol=1e-8)


@pytest.mark.parametrize("model", REGRESSORS, ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_a_skewed_column_gets_a_span(model, seed):
    model = clone(model).fit(*skewed(300, seed))
    assert model.tau_ is None
    assert model.score(*skewed(1000, 9)) > 0.75  # The noise leaves 0.85.


def test_a_tau_wins_where_the_rows_are_uneven_and_the_waves_are_not():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 1, 300), rng.uniform(1, 20, 200))
    model = LocallyWeightedRegressor().fit(x[:, None], np.sin(3 * x) + rng.normal(0, 0.5, 500))
    assert model.span_ is None


def test_a_search_lists_the_span_beside_the_taus():
    search = LocallyWeightedRegressorCV().fit(*skewed(100, 0))
    results = search.cv_results_
    assert search.best_params_ == results["params"][-1] == {"span": search.span_}
    assert results["param_span"].tolist() == [None] * (search.n_iter_ - 1) + [search.span_]
    assert search.diagnostics()["loo_mse"] == pytest.approx(-search.best_score_)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_search_on_few_rows_does_not_end_at_the_nearest_row(seed):
    search = LocallyWeightedRegressorCV().fit(*twin.wavy(80, 3, seed))
    assert search.score(*twin.wavy(500, 3, seed=99)) > 0.9


@MODELS
@settings(max_examples=4, derandomize=True, deadline=None)
@given(seed=st.integers(0, 1000))
def test_a_weight_is_a_repeated_row(model, seed):
    X, y = twin.wavy(40, 2, seed)
    counts = np.random.default_rng(seed).integers(0, 4, 40)
    repeated = answers(model, X.repeat(counts, axis=0), y.repeat(counts), X)
    assert_allclose(answers(model, X, y, X, counts), repeated)


@MODELS
@pytest.mark.parametrize("units", [[1e-12, 1e-12], [1e6, 1e-3]], ids=str)
def test_units_and_constant_columns_change_nothing(model, units):
    X, y = twin.wavy(60, 2)
    other = np.column_stack([X * units, np.full(60, 7.0), np.ones(60)])
    assert_allclose(answers(model, other, y, other), answers(model, X, y, X), atol=1e-6)


@MODELS
@pytest.mark.parametrize("n_missing", [1, 20])
def test_a_code_for_missing_values_does_not_hide_its_column(model, n_missing):
    X, y = twin.wavy(200, 2)
    queries = twin.wavy(100, 2, seed=1)[0]
    clean = answers(model, X[n_missing:], y[n_missing:], queries)
    X[:n_missing, 0] = 9999999999
    assert np.std(answers(model, X, y, queries) - clean) < 0.2 * np.std(clean)


def test_rare_levels_do_not_isolate_their_rows():
    X, y = twin.wavy(300, 1)
    X = np.column_stack([X, np.eye(30)[np.arange(300) % 30]])

    def score(tau):
        return LocallyWeightedRegressor(tau, k=0.003).fit(X[:150], y[:150]).score(X[150:], y[150:])

    assert score(None) > 0.2 + max(score(tau * X.std(axis=0)) for tau in (0.5, 1, 2, 4, 8))


def test_a_chosen_span_states_what_it_divides_the_columns_by():
    X, y = skewed(200, 0)
    X = np.column_stack([np.append(9999999999, X[1:]), np.arange(200) % 9 == 0])
    model = LocallyWeightedRegressor().fit(X, y)
    assert_allclose(model.scale_, [X[1:, 0].std(), 1])
    given = LocallyWeightedRegressor(span=model.span_, k=model.k_, scaling=None)
    assert_allclose(model.predict(X), answers(given, X / model.scale_, y, X / model.scale_))


def test_scaling_warns_as_it_has_no_effect():
    X, y = twin.wavy(60, 2)
    with pytest.warns(UserWarning, match="scaling=None has no effect"):
        found = answers(LocallyWeightedRegressor(scaling=None), X * [1, 100], y, X * [1, 100])
    assert_allclose(found, answers(LocallyWeightedRegressor(), X, y, X))


@pytest.mark.parametrize("start", [0.01, 0.3, 16])
def test_a_descent_finds_the_vertex_of_a_parabola(start):
    assert descend(lambda tau: np.log(tau / 0.7) ** 2, start) == pytest.approx(0.7)


@pytest.mark.parametrize("title", ["three periods", "a plane", "a lognormal column"])
def test_bands_cover_as_often_as_they_say(title):
    assert_allclose(coverage(DESIGNS[title], 25), 0.95, atol=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("title", DESIGNS)
def test_bands_cover_in_every_design(title):
    assert_allclose(coverage(DESIGNS[title], 60), 0.95, atol=0.03)


@pytest.mark.parametrize(("noise", "ratios"), [("auto", (3, 8)), ("constant", (0.8, 1.25))])
def test_bands_follow_unequal_noise_unless_told_that_it_is_constant(noise, ratios):
    X, _, y = DESIGNS["unequal noise"].draw(np.random.default_rng(0), 500)
    model = LocallyWeightedRegressor(noise=noise).fit(X, y)
    quiet, loud = np.diff(model.predict_interval([[0.1], [0.9]], kind="prediction"))[:, 0]
    assert ratios[0] < loud / quiet < ratios[1]


@pytest.mark.parametrize(
    ("n_columns", "params"),
    [
        (1, {}),
        (1, {"degree": 0}),
        (1, {"surface": "interpolate", "robust_iter": 1}),
        (2, {"degree": 2}),
        (20, {}),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:A prediction lies")
def test_bands_are_finite_nested_hold_the_prediction_and_survive_a_pickle(n_columns, params):
    X, y = twin.wavy(80, n_columns)
    model = LocallyWeightedRegressor(**params).fit(X, np.column_stack([y, y**2]))
    queries = np.vstack([X, 3 * X[:10] - 4])
    mean = model.predict_interval(queries, 0.5)
    new = model.predict_interval(queries, 0.5, "prediction")
    ends = np.array([new[..., 0], mean[..., 0], model.predict(queries), mean[..., 1], new[..., 1]])
    assert np.isfinite(ends).all()
    assert (np.diff(ends, axis=0) >= -1e-12).all()
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_interval(queries, 0.5), mean)


@pytest.mark.parametrize(
    ("load", "most"), [(load_wine, 0.09), (load_iris, 0.15), (load_breast_cancer, 0.13)]
)
def test_probabilities_are_sound_on_raw_tables(load, most):
    X, y = load(return_X_y=True)
    losses = []
    for seed in range(4):
        rows, queries, labels, truth = train_test_split(X, y, train_size=110, random_state=seed)
        model = LocallyWeightedClassifier().fit(rows, labels)
        losses.append(log_loss(truth, model.predict_proba(queries)))
    assert np.median(losses) < most


def test_separated_classes_leave_some_doubt_between_them():
    x = np.append(np.linspace(0, 1, 30), np.linspace(2, 3, 30))
    model = LocallyWeightedClassifier().fit(x[:, None], x > 1.5)
    assert 0.001 < model.predict_proba([[1.4]])[0, 1] < 0.5


def test_raw_california(dataset):
    data, scores = dataset("california_housing"), []
    for seed in range(5):
        X, queries, y, truth = train_test_split(
            data["X"], data["y"], train_size=700, test_size=1000, random_state=seed
        )
        scores.append(LocallyWeightedRegressor().fit(X, y).score(queries, truth))
    assert np.median(scores) > 0.68
    assert min(scores) > 0.4  # One held-out row lies 64 standard deviations from the rest.


@pytest.mark.parametrize("name", ["local", "local-cv", "local-classifier"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_an_old_pickle_keeps_its_ridge_and_its_noise(name):
    model = pickle.loads((RELEASES / "0.3.0" / f"{name}.pickle").read_bytes())[0]["model"]
    k = 1e-3 if is_classifier(model) else 0
    assert model.k_ == clone(model).k == k
    assert is_classifier(model) or clone(model).noise == "constant"

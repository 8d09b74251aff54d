import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, ParameterGrid

from sklearn_classic import FastGridSearchCV, LocallyWeightedClassifier, LocallyWeightedRegressor
from sklearn_classic.core.candidates import Fold
from sklearn_classic.local.candidates import fit_candidates
from sklearn_classic.local.smoother import direct
from sklearn_classic.local.smoother.neighbours import TreeIndex

from ..model_selection.twin import assert_same_search, every_fit_shared
from . import twin

pytestmark = pytest.mark.filterwarnings("ignore:A prediction lies")

GRIDS = {
    "tau": {"tau": [0.003, 0.1, 0.5, 4.0, 1e-200, None]},
    "span": {"span": [0.002, 0.05, 0.3, 1.0, 2.0]},
    "k": [{"tau": [0.2, 1.0], "k": [0, 0.01, 1]}, {"span": [0.1, 0.4], "k": [0, 0.01, 1]}],
    "left out": [{"k": [None, 0, 0.01]}, {"tau": [0.2]}, {"span": [0.3], "k": [None, 0.01]}],
}


def fold_of(n_columns, n_rows=400):
    X, y = twin.wavy(n_rows, n_columns)
    X_test = np.vstack([X[:3], twin.wavy(200, n_columns, seed=1)[0], 30 * X[:1]])
    return Fold(X, np.column_stack([y, y**2]), 1 + np.arange(n_rows) % 3, X_test)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(("n_columns", "degree"), [(1, 1), (2, 2), (3, 0)])
@pytest.mark.filterwarnings("ignore:k=.* has no effect")
def test_candidates_fitted_together_are_those_fitted_alone(grid, n_columns, degree):
    fold = fold_of(n_columns)
    candidates = [LocallyWeightedRegressor(degree=degree, **p) for p in ParameterGrid(GRIDS[grid])]
    seen = []
    for fitted in fit_candidates(candidates, [fold]):
        alone = clone(candidates[fitted.candidate]).fit(fold.X, fold.y, fold.sample_weight)
        expected = alone.predict(fold.X_test)
        assert vars(fitted.model).keys() == vars(alone).keys()
        assert_array_equal(pickle.loads(pickle.dumps(fitted.model)).predict(fold.X_test), expected)
        if fitted.held_out:
            assert_allclose(fitted.held_out(), expected, rtol=1e-6, atol=1e-6)
        seen.append(fitted.candidate)
    assert sorted(seen) == list(range(len(candidates)))


@pytest.mark.parametrize(
    ("name", "values"), [("tau", [[3, 6], [4, 8], [9, 18]]), ("span", [0.9, 0.95, 1])]
)
def test_neighbours_are_found_once_and_moments_once_for_all_ridges(name, values, monkeypatch):
    calls = []

    def count(owner, function):
        real = getattr(owner, function)

        def counting(*args, **kwargs):
            calls.append(function)
            return real(*args, **kwargs)

        monkeypatch.setattr(owner, function, counting)

    count(direct, "local_moments")
    count(TreeIndex, "nearest")
    X, y = twin.wavy(100, 2)
    candidates = [LocallyWeightedRegressor(k=k, **{name: v}) for v in values for k in (0.1, 1)]
    for fitted in fit_candidates(candidates, [Fold(X, y, None, X[:20] + 0.1)]):
        fitted.held_out()
    assert calls == ["nearest"] + ["local_moments"] * len(values)


@pytest.mark.parametrize("params", [{"robust_iter": 1}, {"surface": "interpolate"}], ids=str)
def test_models_with_their_own_weights_or_grid_predict_for_themselves(params):
    candidates = [LocallyWeightedRegressor(tau, **params) for tau in (0.3, 1.0)]
    assert [fitted.held_out for fitted in fit_candidates(candidates, [fold_of(1, 50)])] == [
        None
    ] * 2


def test_a_search_shares_every_fit_and_scores_as_a_grid_search_does():
    with every_fit_shared():
        assert_same_search(LocallyWeightedRegressor(), GRIDS["k"], *twin.wavy(90, 2))


def test_a_search_by_log_loss_shares_the_distances_too(monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(90, 2)), np.arange(90) % 3
    search = LocallyWeightedClassifier(), {"tau": [0.5, 1, 2]}
    options = {"scoring": "neg_log_loss", "cv": 3, "refit": False}
    expected = GridSearchCV(*search, **options).fit(X, y).cv_results_["mean_test_score"]
    monkeypatch.setattr(LocallyWeightedClassifier, "_scores", lambda *_: pytest.fail("Not shared."))
    found = FastGridSearchCV(*search, **options).fit(X, y).cv_results_["mean_test_score"]
    assert_allclose(found, expected, rtol=1e-7)

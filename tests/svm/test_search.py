"""Searches over SVMs give what GridSearchCV gives, with the work shared."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import loguniform
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    RandomizedSearchCV,
    ShuffleSplit,
    cross_validate,
)

from sklearn_classic import SoftMarginSVM, SoftMarginSVMCV, SVMRegressor
from sklearn_classic.model_selection import FastGridSearchCV, FastRandomizedSearchCV
from sklearn_classic.svm.search import candidates, kernel_matrices

from ..model_selection import twin as searches
from . import twin

pytestmark = pytest.mark.filterwarnings("error")

KS = [1e-4, 0.05, 3e-3]
RBF = {"kernel": "rbf", "gammas": [0.1, "scale"]}


def assert_same_search(
    X, y, gammas=None, cv=3, scoring=None, fit_params=None, reference=None, **params
):
    fit_params = fit_params or {}
    ours = SoftMarginSVMCV(KS, gammas=gammas, cv=cv, scoring=scoring, **params)
    grid = {"k": KS, **({"gamma": gammas} if gammas else {})}
    theirs = GridSearchCV(reference or SoftMarginSVM(**params), grid, cv=cv, scoring=scoring)
    with searches.every_fit_shared():
        ours.fit(X, y, **fit_params)
    theirs.fit(X, y, **fit_params)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key in ("split0_test_score", "mean_test_score", "std_test_score", "rank_test_score"):
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-9)
    assert (ours.k_, ours.gamma_) == (theirs.best_params_["k"], theirs.best_estimator_.gamma_)
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "params",
    [
        {},
        RBF,
        {"kernel": "poly", "gammas": [0.3, 1], "degree": 2},
        {"class_weight": "balanced"},
        {"multi_class": "ovr", "loss": "squared_hinge", **RBF},
    ],
    ids=str,
)
def test_scores_and_choice_are_those_of_a_grid_search(params, n_classes):
    assert_same_search(*twin.blobs(100, n_classes=n_classes), **params)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"cache_size": 1}, {"n_jobs": 2}], ids=str)
def test_shared_tables_and_warm_starts_change_no_score(options):
    assert_same_search(*twin.blobs(1100), cv=2, tol=1e-8, **RBF, **options)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", None])
def test_random_candidates_start_from_one_another_and_keep_their_scores(loss, monkeypatch):
    warnings.filterwarnings("ignore", ".*learned nothing")  # The smallest C does.
    X, y = twin.blobs(80, n_classes=3)
    X, y = np.vstack([X, X[:9]]), np.append(y, y[:9])
    ranges = {"C": loguniform(1e-2, 1e3), "gamma": loguniform(1e-3, 10)}
    model = SoftMarginSVM(kernel="rbf", loss=loss) if loss else SVMRegressor(kernel="rbf")
    ranges |= {} if loss else {"epsilon": loguniform(0.01, 0.5)}
    options = {"n_iter": 6, "cv": 2, "refit": False, "random_state": 0}
    is_warm, solve_tasks = [], candidates.solve_tasks

    def spy(tasks):
        is_warm.extend(task.start is not None for task in tasks)
        return solve_tasks(tasks)

    monkeypatch.setattr(candidates, "solve_tasks", spy)
    monkeypatch.setattr(candidates, "_BYTES_TOGETHER", 0)  # As for a large problem.
    with searches.every_fit_shared():
        ours = FastRandomizedSearchCV(model, ranges, **options).fit(X, y)
    assert is_warm == 2 * ([False] + 5 * [True])
    searches.assert_same_results(ours, RandomizedSearchCV(model, ranges, **options).fit(X, y), 1e-6)


def test_scorers_splitters_and_groups():
    X, y = twin.blobs(90)
    assert_same_search(X, y, cv=ShuffleSplit(2, random_state=0), scoring="roc_auc", **RBF)
    assert_same_search(X, y, cv=GroupKFold(3), fit_params={"groups": np.arange(90) % 7})


def test_a_precomputed_kernel():
    X, y = twin.blobs(90)
    assert_same_search((X @ X.T + 1) ** 2, y, kernel="precomputed")


def test_weights_count_in_the_fits_and_the_scores():
    X, y = twin.blobs(90)
    weights = {"sample_weight": 1.0 + np.arange(90) % 4}
    ours = SoftMarginSVMCV(KS, cv=3, **RBF).fit(X, y, **weights)
    # Only under routing does the GridSearchCV of every release weigh its scores.
    with config_context(enable_metadata_routing=True):
        model = requesting_weights().set_score_request(sample_weight=True)
        theirs = GridSearchCV(model, {"k": KS, "gamma": RBF["gammas"]}, cv=3).fit(X, y, **weights)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def requesting_weights():
    return SoftMarginSVM(kernel="rbf").set_fit_request(sample_weight=True)


@pytest.mark.parametrize("request_", [True, False, "other"])
def test_a_scorers_request_is_obeyed_and_groups_need_none(request_):
    X, y = twin.blobs(90)
    params = {"sample_weight": 1.0 + np.arange(90) % 4, "groups": np.arange(90) % 7}
    if request_ == "other":
        params["other"] = np.arange(90.0)
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight=request_)
        options = {"cv": GroupKFold(3), "scoring": scorer, "fit_params": params}
        assert_same_search(X, y, reference=requesting_weights(), **options, **RBF)


def test_groups_reach_the_inner_splitter_of_a_nested_search():
    X, y = twin.blobs(60)
    with config_context(enable_metadata_routing=True):
        model, groups = SoftMarginSVMCV(KS, cv=GroupKFold(2)), {"groups": np.arange(60) % 7}
        scores = cross_validate(model, X, y, cv=GroupKFold(2), params=groups)["test_score"]
    assert (scores > 0.5).all()


def test_a_plain_scorer_gets_the_frame_and_a_whole_model_but_no_weights():
    X, y = twin.blobs(60)
    frame, seen = pd.DataFrame(X).add_prefix("x"), []

    def scorer(model, X, y):
        seen.append((model, X))
        return model.score(X, y)

    with pytest.warns(UserWarning, match="does not support sample_weight"):
        SoftMarginSVMCV(KS, cv=2, scoring=scorer, **RBF).fit(frame, y, np.ones(60))
    assert len(seen) == 12
    for model, rows in seen[::5]:
        train = frame.index.difference(rows.index)
        alone = clone(model).fit(frame.loc[train], y[train])
        assert type(model) is SoftMarginSVM
        assert vars(model).keys() == vars(alone).keys()
        assert_allclose(model.decision_function(rows), alone.decision_function(rows), atol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_regression_over_c_gamma_and_epsilon(kernel, container):
    X, _ = twin.blobs(70)
    grid = {"C": [100, 0.3, 1e3], "epsilon": [0.05, 0.3]}
    grid |= {"gamma": [0.1, "scale"]} if kernel == "rbf" else {}
    model, y = SVMRegressor(kernel=kernel), np.sin(X[:, 0]) + X[:, 1]
    with searches.every_fit_shared():
        searches.assert_same_search(model, grid, container(X), y, cv=2, atol=1e-5)


@pytest.mark.parametrize("cache_size", [1000, 0.1, 0.01])
def test_float32_matrices_and_little_room_change_no_score(cache_size, monkeypatch):
    monkeypatch.setattr(kernel_matrices, "MOST_IN_FLOAT64", 10)
    model = SoftMarginSVM(kernel="rbf", cache_size=cache_size)
    grid, options = {"C": [1, 1e4], "gamma": [0.1, 1]}, {"scoring": "roc_auc", "atol": 2e-3}
    with searches.every_fit_shared():
        searches.assert_same_search(model, grid, *twin.blobs(200), cv=2, **options)


def test_a_regressor_predicts_held_out_rows_itself_where_float32_is_too_coarse(monkeypatch):
    monkeypatch.setattr(kernel_matrices, "MOST_IN_FLOAT64", 10)
    X, _ = twin.blobs(70)
    y = np.sin(X[:, 0]) + X[:, 1]
    model = SVMRegressor(kernel="rbf", tol=1e-8)
    with searches.every_fit_shared():
        searches.assert_same_search(model, {"C": [1, 100]}, X, y, cv=2, atol=1e-5)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_grid():
    def peak(n_gammas):
        grid = {"gamma": np.geomspace(0.01, 0.1, n_gammas)}
        search = FastGridSearchCV(SoftMarginSVM(kernel="rbf", cache_size=2), grid, cv=2)
        tracemalloc.start()
        try:
            search.fit(*twin.blobs(400))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(30) < 1.5 * peak(4)


@pytest.mark.slow
def test_an_integer_kernel_matrix_that_joblib_maps_gives_the_same_search():
    X, y = twin.blobs(700)
    X = np.round(3 * X).astype(np.int64)
    one, two = (
        SoftMarginSVMCV([0.1, 1], kernel="precomputed", cv=2, n_jobs=n_jobs).fit(X @ X.T, y)
        for n_jobs in (1, 2)
    )
    assert one.best_score_ > 0.7
    assert_allclose(two.cv_results_["mean_test_score"], one.cv_results_["mean_test_score"])


def test_wide_rows_in_a_memory_map_take_the_same_steps_as_in_memory(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(60, 2500)), np.arange(60) % 2
    np.save(tmp_path / "X.npy", X)
    mapped, plain = (
        SoftMarginSVMCV([0.01], cv=2, scoring=lambda model, X, y: model.n_iter_[0]).fit(rows, y)
        for rows in (np.load(tmp_path / "X.npy", mmap_mode="r"), X)
    )
    assert (mapped.best_score_, mapped.n_iter_) == (plain.best_score_, plain.n_iter_)


@pytest.mark.parametrize("dtype", [object, "Int64", "category", "boolean"])
def test_labels_in_any_series_give_the_same_scores(dtype):
    X, y = twin.blobs(40)
    plain, other = (
        SoftMarginSVMCV([0.01], cv=2).fit(X, t) for t in (y, pd.Series(y).astype(dtype))
    )
    assert other.best_score_ == plain.best_score_


def test_a_metric_that_takes_no_weights_says_so():
    X, y = twin.blobs(40)
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        SoftMarginSVMCV([0.01], cv=2, scoring="rand_score").fit(X, y, np.ones(40))


def test_the_default_grid_follows_the_units():
    X, y = load_wine(return_X_y=True)
    small, large = (SoftMarginSVMCV(5, cv=3).fit(X * size, y) for size in (1, 1000))
    assert large.k_ == pytest.approx(1e6 * small.k_)
    assert large.best_score_ == small.best_score_ > 0.9


@pytest.mark.slow
def test_fits_of_the_search_that_fall_short_are_reported_from_workers():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = SoftMarginSVMCV(KS, cv=2, max_iter=1, n_jobs=2).fit(*twin.blobs(60))
    assert not model.converged_


def test_gammas_under_the_linear_kernel_warn():
    with pytest.warns(UserWarning, match="gammas has no effect"):
        SoftMarginSVMCV(KS, gammas=[1, 2], cv=2).fit(*twin.blobs(30))

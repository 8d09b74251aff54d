"""What the driver does with a family's function, with warnings, and with workers."""

import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import sklearn_classic as classic
from sklearn_classic import FastGridSearchCV, LeastSquaresRegressor, LogisticClassifier
from sklearn_classic.core.candidates import SHARED_FITS, Fitted, SharedFit
from sklearn_classic.model_selection import driver
from sklearn_classic.model_selection.groups import MOST_TOGETHER
from sklearn_classic.model_selection.relay import each_warning_once

from ..scaling.conftest import client, running_cluster  # noqa: F401
from .twin import assert_same_search, every_fit_shared

X, Y = make_classification(60, 4, random_state=0, flip_y=0.2)
WEIGHTS = 1.0 + np.arange(60) % 4
NETWORK = {"hidden_layer_sizes": (4,), "max_iter": 5, "random_state": 0}
FAMILIES = {
    "ridge": (LeastSquaresRegressor(), {"k": [0.01, 1], "l1_ratio": [0, 0.05]}),
    "ridge-classifier": (classic.LeastSquaresClassifier(), {"k": [0.01, 1]}),
    "logistic": (LogisticClassifier(), {"C": [0.1, 10], "l1_ratio": [0, 0.5]}),
    "svm": (classic.SoftMarginSVM(kernel="rbf"), {"k": [1e-4, 0.01], "gamma": [0.1, "scale"]}),
    "svm-regressor": (classic.SVMRegressor(kernel="rbf"), {"C": [1, 9], "epsilon": [0.1, 0.2]}),
    "local": (classic.LocallyWeightedRegressor(), {"tau": [2, 4]}),
    "loess": (classic.LocallyWeightedRegressor(), {"span": [0.7, 1]}),
    "network": (classic.NeuralNetClassifier(**NETWORK), {"eta": [0.01, 0.1], "k": [0, 0.01]}),
    "network-regressor": (classic.NeuralNetRegressor(**NETWORK), {"eta": [0.01, 0.1]}),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_shares_every_fit_behind_a_column_transformer(family):
    model, grid = FAMILIES[family]
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(kind=list("uvw") * 20)
    columns = make_column_transformer(
        (OneHotEncoder(drop="first", sparse_output=False), ["kind"]), remainder=StandardScaler()
    )
    pipeline = Pipeline([("columns", columns.set_output(transform="pandas")), ("fit", model)])
    grid = {f"fit__{name}": values for name, values in grid.items()}
    scoring = ["accuracy", "roc_auc"] if hasattr(model, "decision_function") else ["r2"]
    options = {"scoring": scoring, "refit": scoring[0], "return_train_score": True, "cv": 2}
    with every_fit_shared():
        params = {"fit__sample_weight": WEIGHTS}
        assert_same_search(pipeline, grid, frame, Y, params=params, atol=1e-4, **options)


@pytest.fixture
def family(monkeypatch):
    """Offer a function in place of that of least squares."""

    def offer(function):
        shared = SharedFit(function, frozenset(["k"]))
        monkeypatch.setitem(SHARED_FITS, LeastSquaresRegressor, shared)

    return offer


def one_by_one(candidates, folds):
    for index, fold in enumerate(folds):
        for number, candidate in enumerate(candidates):
            yield Fitted(index, number, fold.new_model(candidate).fit(fold.X, fold.y))


def test_what_a_family_leaves_is_fitted_the_usual_way(family):
    def breaks_after_one(candidates, folds):
        yield next(one_by_one(candidates, folds))
        raise TypeError("a bug")

    family(breaks_after_one)
    with pytest.warns(UserWarning, match="could not share.*TypeError: a bug"):
        assert_same_search(LeastSquaresRegressor(), {"k": [0.1, 1]}, X, Y, error_score="raise")
    with pytest.warns(UserWarning, match="could not share.*TypeError: a bug"):
        classic.LeastSquaresRegressorCV([0.1, 1], cv=3).fit(X, Y)


def warnings_of_fit(search, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        search.fit(X, y)
    return "\n".join(str(warning.message) for warning in caught)


def test_a_shared_error_is_reported_unless_one_of_its_own_fits_fails_alone(family):
    def breaks(candidates, folds):
        raise ValueError("a bug")

    family(breaks)
    # The candidate that fails alone was never given to the shared fit, so it explains nothing.
    search = FastGridSearchCV(LeastSquaresRegressor(), {"k": [-1, 1]})
    assert "could not share" in warnings_of_fit(search, Y)

    y = np.where(np.arange(60) == 0, np.nan, Y)
    cv = [(np.arange(30), np.arange(30, 60)), (np.arange(30, 60), np.arange(1, 30))]
    search = FastGridSearchCV(LeastSquaresRegressor(), {"k": [0.1, 1]}, cv=cv, refit=False)
    text = warnings_of_fit(search, y)
    assert "2 fits failed" in text
    assert "could not share" not in text


def test_a_step_that_fails_on_held_out_rows_fails_only_their_score():
    def known_rows_only(rows):
        if len(rows) == 10:
            raise KeyError("unseen")
        return rows

    steps = [("check", FunctionTransformer(known_rows_only)), ("fit", LeastSquaresRegressor())]
    cv = [(np.arange(50), np.arange(50, 60)), (np.arange(40), np.arange(40, 60))]
    search = FastGridSearchCV(Pipeline(steps), {"fit__k": [1]}, cv=cv)
    text = warnings_of_fit(search, Y)
    assert "KeyError: 'unseen'" in text
    assert "could not share" not in text
    assert np.isnan(search.cv_results_["split0_test_score"]).all()
    assert np.isfinite(search.cv_results_["split1_test_score"]).all()


def test_few_candidates_are_fitted_together_and_few_models_alive_whatever_the_grid(family):
    sizes, alive, most_alive = [], weakref.WeakSet(), []

    def watched(candidates, folds):
        sizes.append(len(candidates))
        for fitted in one_by_one(candidates, folds):
            alive.add(fitted.model)
            most_alive.append(len(alive))
            yield fitted

    family(watched)
    grid, cv = {"k": np.arange(1.0, MOST_TOGETHER + 3)}, [(np.arange(40), np.arange(40, 60))]
    times = FastGridSearchCV(LeastSquaresRegressor(), grid, cv=cv).fit(X, Y).cv_results_
    assert sizes == [MOST_TOGETHER, 2]
    assert max(most_alive) <= 2
    assert len(set(times["mean_fit_time"][:MOST_TOGETHER])) == 1


def test_many_candidates_leave_room_for_fewer_folds(family):
    sizes = []

    def watched(candidates, folds):
        sizes.append(len(candidates) * len(folds))
        return one_by_one(candidates[:1], folds)

    family(watched)
    with mock.patch.object(driver, "MOST_TOGETHER", 7):
        FastGridSearchCV(LeastSquaresRegressor(), {"k": [1, 2, 3]}).fit(X, Y)
    assert sorted(sizes) == [3, 6, 6]


def test_a_scorers_error_is_raised_and_not_blamed_on_the_shared_fit():
    def scorer(model, X, y):
        raise KeyError("mine")

    search = FastGridSearchCV(LeastSquaresRegressor(), {"k": [1, 2]}, scoring=scorer)
    with warnings.catch_warnings(action="error"), pytest.raises(KeyError, match="mine"):
        search.set_params(error_score="raise").fit(X, Y)


def test_an_interrupt_is_no_failed_fit_and_ends_the_search_at_once(family):
    calls = []

    def interrupted(candidates, folds):
        calls.append(len(folds))
        raise KeyboardInterrupt

    family(interrupted)
    search, shown = FastGridSearchCV(LeastSquaresRegressor(), {"k": [1]}), warnings.showwarning
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, Y)
    assert calls == [5]
    assert not hasattr(search, "cv_results_")
    assert warnings.showwarning is shown


def short_search(n_jobs, **options):
    """A search in which one fit of ours and one of scikit-learn's fall short on every fold."""
    pipeline = Pipeline([("scale", StandardScaler()), ("fit", LogisticClassifier(0.01))])
    grid = {"fit": [LogisticClassifier(0.01), LogisticRegression()], "fit__max_iter": [1, 100]}
    return FastGridSearchCV(pipeline, grid, cv=3, n_jobs=n_jobs, **options)


def assert_each_warning_comes_once(n_jobs):
    with pytest.warns(ConvergenceWarning) as caught:
        scores = short_search(n_jobs).fit(X, Y).cv_results_["mean_test_score"]
    assert len([each for each in caught if each.category is ConvergenceWarning]) == 2
    with pytest.warns(ConvergenceWarning):
        assert scores.tolist() == short_search(1).fit(X, Y).cv_results_["mean_test_score"].tolist()


@pytest.mark.parametrize(
    ("backend", "n_jobs"),
    [
        ("loky", 1),
        ("threading", 2),
        ("threading", 7),
        pytest.param("loky", 2, marks=pytest.mark.slow),
        pytest.param("multiprocessing", 2, marks=pytest.mark.slow),
    ],
)
def test_workers_give_the_same_scores_and_each_warning_once(backend, n_jobs):
    with parallel_config(backend=backend):
        assert_each_warning_comes_once(n_jobs)


@pytest.mark.slow
@pytest.mark.usefixtures("client")
def test_so_do_dask_workers():
    with parallel_config(backend="dask"):
        assert_each_warning_comes_once(2)


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_warning_that_the_caller_made_an_error_fails_only_its_own_candidate(n_jobs):
    def fit():
        with warnings.catch_warnings():
            warnings.simplefilter("error", ConvergenceWarning)
            return short_search(n_jobs, error_score=-1).fit(X, Y)

    with pytest.warns(FitFailedWarning, match="6 fits failed"):
        search = fit()
    assert (search.cv_results_["mean_test_score"] == -1).tolist() == [True, False, True, False]


@pytest.mark.filterwarnings("always")
def test_a_users_hook_gets_the_warnings_of_workers_and_stays(monkeypatch):
    shown = []

    def hook(message, category, filename, lineno, file, line):
        shown.append(category)

    monkeypatch.setattr(warnings, "showwarning", hook)
    with parallel_config(backend="threading"):
        short_search(2).fit(X, Y)
    assert shown.count(ConvergenceWarning) == 2
    assert warnings.showwarning is hook


@pytest.mark.filterwarnings("always")
def test_a_hook_that_is_installed_while_another_thread_searches_stays(monkeypatch):
    shown, barrier = [], threading.Barrier(2, timeout=60)
    monkeypatch.setattr(warnings, "showwarning", lambda message, *_: shown.append(str(message)))

    def search():
        with each_warning_once():
            barrier.wait()
            barrier.wait()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(search)
        barrier.wait()
        previous = warnings.showwarning
        warnings.showwarning = hook = lambda *warning: previous(*warning)
        with each_warning_once():
            for _ in range(2):
                warnings.warn("once", stacklevel=1)
        barrier.wait()
        running.result()
    assert warnings.showwarning is hook
    assert shown == ["once"]


def test_verbose_shows_a_bar_that_counts_the_fits(capsys):
    search = FastGridSearchCV(LeastSquaresRegressor(), {"k": [0.1, 1]})
    search.fit(X, Y)
    assert capsys.readouterr() == ("", "")
    search.set_params(verbose=1).fit(X, Y)
    assert "10/10" in capsys.readouterr().err

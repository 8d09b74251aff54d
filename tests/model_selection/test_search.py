"""FastGridSearchCV stores what GridSearchCV stores, for any estimator, scorer and container."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import FitFailedWarning, UnsetMetadataPassedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, make_scorer, mean_squared_error
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RandomizedSearchCV,
    cross_validate,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import KernelCenterer, MinMaxScaler, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import estimator_checks_generator
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier
from sklearn_classic.model_selection import FastGridSearchCV, FastRandomizedSearchCV

from .twin import assert_same_results, assert_same_search

X, Y = make_regression(60, 4, noise=20, random_state=0)
XC, YC = make_classification(60, 5, random_state=0)
WEIGHTS = 1.0 + np.arange(60) % 4
ALPHAS, KS = {"alpha": [0.1, 10.0]}, {"k": [0.01, 1.0]}


def test_steps_as_parameters_in_a_list_of_grids():
    model = Pipeline([("scale", StandardScaler()), ("reduce", PCA()), ("fit", Ridge())])
    grids = [
        {"reduce__n_components": [2, 3], "fit__alpha": [1, 10], "fit__solver": ["svd"]},
        {"scale": [MinMaxScaler(), "passthrough", None], "fit__fit_intercept": [True, False]},
        {"fit": [LeastSquaresRegressor()], "fit__k": [0.1, 1.0]},
        {"memory": [None]},
        {},
    ]
    search = assert_same_search(model, grids, X, Y, return_train_score=True)
    assert not hasattr(model[0], "mean_")
    assert not hasattr(grids[2]["fit"][0], "coef_")
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize(
    "container",
    [np.ndarray.tolist, sparse.coo_matrix, sparse.csc_array, pd.DataFrame, pl.DataFrame],
)
def test_containers(container):
    assert_same_search(LeastSquaresRegressor(), KS, container(X), Y.tolist())


def test_a_pyarrow_table_and_a_series_with_its_own_index():
    table = pa.table(dict(zip("abcd", X.T, strict=True)))
    y = pd.Series(Y, index=np.arange(60)[::-1])
    ours, plain = (FastGridSearchCV(LeastSquaresRegressor(), KS) for _ in range(2))
    assert ours.fit(table, y).best_score_ == pytest.approx(plain.fit(X, Y).best_score_)


def test_texts_and_no_target():
    texts = [
        f"{'good fine' if label else 'bad poor'} word{row % 7}" for row, label in enumerate(YC)
    ]
    model = make_pipeline(TfidfVectorizer(), LogisticClassifier())
    grid = {"tfidfvectorizer__ngram_range": [(1, 1), (1, 2)], "logisticclassifier__k": [0.01, 1]}
    assert_same_search(model, grid, texts, YC, scoring="neg_log_loss", atol=1e-6)
    clusters = KMeans(n_init=1, random_state=0)
    assert_same_search(clusters, {"n_clusters": [2, 3]}, X)
    assert_same_search(make_pipeline(PCA(), clusters), {"kmeans__n_clusters": [2, 3]}, X)


def test_a_kernel_matrix_keeps_only_its_training_columns():
    K = XC @ XC.T
    assert_same_search(SVC(), {"kernel": ["precomputed"], "C": [0.01, 1]}, K, YC)
    model = make_pipeline(KernelCenterer(), SVC(kernel="precomputed"))
    assert_same_search(model, {"svc__C": [0.01, 1]}, K, YC, return_train_score=True)
    with pytest.raises(ValueError, match="square"):
        FastGridSearchCV(SVC(kernel="precomputed"), {"C": [1]}).fit(XC, YC)


def test_steps_that_write_into_their_input_spoil_nothing():
    model = make_pipeline(MinMaxScaler(copy=False), StandardScaler(copy=False), Ridge(copy_X=False))
    grid = {"standardscaler__with_mean": [True, False], "ridge__fit_intercept": [True, False]}
    assert_same_search(model, grid, X.copy(), Y, refit=False)


def test_training_scores_use_transform_where_fit_transform_differs():
    codes = np.arange(60)[:, None] % 9
    model = make_pipeline(TargetEncoder(target_type="continuous"), Ridge())
    searches = [
        kind(model, {"ridge__alpha": [1]}, cv=2, return_train_score=True, refit=False)
        for kind in (FastGridSearchCV, GridSearchCV)
    ]
    for search in searches:
        np.random.seed(0)  # noqa: NPY002
        search.fit(codes, Y)
    assert_same_results(*searches)


def two_scores(model, X, y):
    return {"low": -model.score(X, y), "high": np.float32(model.score(X, y))}


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": ["accuracy", "roc_auc", "neg_brier_score"], "refit": "roc_auc"},
        {"scoring": {"a": make_scorer(accuracy_score), "b": "f1"}, "refit": False},
        {"scoring": two_scores, "refit": "low"},
        {"scoring": ("accuracy",), "refit": lambda results: 1},
        {"refit": False},
    ],
)
def test_scorers_and_refits(options):
    model = make_pipeline(StandardScaler(), LogisticClassifier())
    grid = {"logisticclassifier__k": [0.01, 1]}
    search = assert_same_search(model, grid, XC, YC, return_train_score=True, atol=1e-6, **options)
    if isinstance(options["refit"], str):
        assert np.isfinite(search.score(XC, YC))


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("y", [Y, Y.astype(int), np.c_[Y, np.ones(60)], np.c_[Y, X[:, 0]]])
def test_the_formulas_are_scikit_learns_metrics(y, weights):
    names = ["r2", *(f"neg_{name}_error" for name in ("mean_squared", "root_mean_squared"))]
    options = {"scoring": [*names, "neg_mean_absolute_error"], "refit": False}
    params = {"sample_weight": weights}
    assert_same_search(LeastSquaresRegressor(), KS, X, y, params=params, **options)


def test_a_scorer_gets_the_fitted_pipeline_and_the_callers_frame():
    frame, seen = pd.DataFrame(X, columns=list("abcd")), []

    def scorer(model, X, y):
        seen.append((model, X, y))
        return 0.0

    model = Pipeline([("scale", StandardScaler()), ("fit", LeastSquaresRegressor())])
    FastGridSearchCV(model, {"fit__k": [0.1, 1]}, scoring=scorer, cv=2).fit(frame, pd.Series(Y))
    assert len(seen) == 4
    for fitted, rows, y in seen:
        assert_array_equal(rows.index, y.index)
        train = frame.index.difference(rows.index)
        expected = clone(fitted).fit(frame.loc[train], Y[train])
        assert type(fitted[-1]) is LeastSquaresRegressor
        assert vars(fitted[-1]).keys() == vars(expected[-1]).keys()
        assert_allclose(fitted.predict(rows), expected.predict(rows))


@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
@pytest.mark.parametrize(
    "scoring",
    [
        None,
        "neg_max_error",
        lambda model, X, y: model.score(X, y),
        lambda model, X, y, sample_weight=None: model.score(X, y, sample_weight),
    ],
)
def test_weights_reach_the_scorers_that_take_them(scoring):
    params = {"sample_weight": WEIGHTS.tolist(), "groups": np.arange(60) % 5}
    options = {"params": params, "scoring": scoring, "cv": GroupKFold(3)}
    assert_same_search(LeastSquaresRegressor(), KS, X, Y, **options)


def test_parameters_of_fit_reach_their_steps():
    model = Pipeline([("scale", StandardScaler()), ("fit", LeastSquaresRegressor())])
    params = {"scale__sample_weight": WEIGHTS**2, "fit__sample_weight": WEIGHTS}
    assert_same_search(model, {"fit__k": [0.1, 1]}, X, Y, params=params)


@pytest.mark.parametrize("n_jobs", [None, pytest.param(2, marks=pytest.mark.slow)])
def test_metadata_routing(n_jobs):
    with config_context(enable_metadata_routing=True):
        last = LeastSquaresRegressor().set_fit_request(sample_weight=True)
        scale = StandardScaler().set_fit_request(sample_weight="other")
        model = Pipeline([("scale", scale), ("fit", last.set_score_request(sample_weight=True))])
        error = make_scorer(mean_squared_error, greater_is_better=False)
        several = {
            "weighted": clone(error, safe=False).set_score_request(sample_weight="other"),
            "plain": clone(error, safe=False).set_score_request(sample_weight=False),
        }
        params = {"sample_weight": WEIGHTS, "other": WEIGHTS**3, "groups": np.arange(60) % 5}
        options = {"params": params, "cv": GroupKFold(3), "refit": False, "n_jobs": n_jobs}
        # scikit-learn 1.6 cannot route weights to the `score` of a Pipeline.
        default = [] if sklearn.__version__.startswith("1.6.") else [None]
        for scoring in (*default, several, several["weighted"]):
            search = assert_same_search(model, {"fit__k": [1]}, X, Y, scoring=scoring, **options)
            assert np.isfinite(list(search.cv_results_.values())[-2]).all()
        undecided = Ridge().set_fit_request(sample_weight=None)
        with pytest.raises(UnsetMetadataPassedError):
            FastGridSearchCV(undecided, ALPHAS).fit(X, Y, sample_weight=WEIGHTS)


class Validated(BaseEstimator):
    """Its score tells how many rows of each part of a validation set reached `fit`."""

    def fit(self, X, y, X_val=(), y_val=(), sample_weight_val=(), other=()):
        self.sizes_ = [len(X_val), len(y_val), len(sample_weight_val), len(other)]
        return self

    def score(self, X, y, sample_weight=None):
        return np.polyval(self.sizes_, 100)


def last_score(pipeline, X, y):
    return pipeline[-1].score(X, y)


def test_a_validation_set_as_long_as_x_is_cut_only_where_grid_search_cuts_it():
    params = {"X_val": X, "y_val": Y, "sample_weight_val": WEIGHTS, "other": Y}
    assert_same_search(Validated(), {}, X, Y, params=params)
    model = Pipeline([("scale", StandardScaler()), ("fit", Validated())], transform_input=None)
    assert_same_search(model, {}, X, Y, params={f"fit__{name}": params[name] for name in params})
    with config_context(enable_metadata_routing=True):
        for name, alias in [("y_val", "y_val"), ("y_val", "held"), ("other", "y_val")]:
            requests = {"y_val": False} | {name: alias}
            model.set_params(fit=Validated().set_fit_request(**requests))
            assert_same_search(model, {}, X, Y, params={alias: Y}, scoring=last_score)


@pytest.mark.skipif(
    not has_fit_parameter(HistGradientBoostingClassifier(), "X_val"), reason="It takes no X_val."
)
def test_boosting_stops_early_on_the_same_validation_rows():
    model = HistGradientBoostingClassifier(
        max_iter=8, min_samples_leaf=5, early_stopping=True, n_iter_no_change=1
    )
    # The first 20 labels are wrong, so the model stops sooner if it is given those rows.
    params = {"X_val": XC, "y_val": np.r_[1 - YC[:20], YC[20:]]}
    with threadpool_limits(1):
        assert_same_search(model, {}, XC, YC, params=params, scoring="neg_log_loss")


@pytest.mark.parametrize("kind", [FastGridSearchCV, GridSearchCV])
def test_pre_dispatch_must_come_to_one_task_or_more(kind):
    search = kind(LeastSquaresRegressor(), KS, pre_dispatch="n_jobs/4")
    expected = search.fit(X, Y).best_score_
    with parallel_config("threading"):
        assert search.set_params(n_jobs=4).fit(X, Y).best_score_ == pytest.approx(expected)
        with pytest.raises(ValueError, match="No fits were performed"):
            search.set_params(n_jobs=2).fit(X, Y)


def test_nested_in_cross_validate():
    ours, theirs = (
        cross_validate(kind(LeastSquaresRegressor(), KS, cv=2), X, Y, cv=3)["test_score"]
        for kind in (FastGridSearchCV, GridSearchCV)
    )
    assert_allclose(ours, theirs)


@pytest.mark.filterwarnings("ignore:One or more of the .* scores are non-finite")
@pytest.mark.parametrize("error_score", [np.nan, -5])
def test_a_failure_costs_only_its_own_scores(error_score):
    model = Pipeline([("reduce", PCA()), ("fit", LeastSquaresRegressor())])
    grid = {"reduce__n_components": [2, 99], "fit__k": [0.1, -1, 1]}
    options = {"error_score": error_score, "return_train_score": True, "refit": "high"}
    with pytest.warns(FitFailedWarning, match="12 fits failed out of a total of 18"):
        assert_same_search(model, grid, X, Y, scoring=two_scores, atol=1e-6, **options)


@pytest.mark.filterwarnings("ignore:One or more of the test scores are non-finite")
def test_held_out_rows_that_cannot_be_predicted_fail_the_score_and_not_the_fit():
    flawed = np.vstack([X[:-1], np.full(4, np.nan)])
    cv = [(np.arange(40), np.arange(40, 60)), (np.arange(20, 59), np.arange(20))]
    with pytest.warns(UserWarning, match="Scoring failed"):
        search = assert_same_search(LeastSquaresRegressor(), KS, flawed, Y, cv=cv, refit=False)
    assert np.isfinite(search.cv_results_["split1_test_score"]).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"param_grid": {"k": [-1]}}, ValueError, "(?s)All the 5 fits failed.*k must be"),
        ({"param_grid": {"k": [1, -1]}, "error_score": "raise"}, ValueError, "^k must be"),
        ({"param_grid": {"kk": [1]}}, ValueError, "Invalid parameter 'kk'"),
        ({"param_grid": {"k": 1}}, TypeError, "needs to be a list"),
        ({"param_grid": []}, ValueError, "No fits were performed"),
        ({"cv": []}, ValueError, "No fits were performed"),
        ({"scoring": "nothing"}, ValueError, "scoring"),
        ({"scoring": ["r2"]}, ValueError, "refit must be set to a scorer key"),
        ({"scoring": two_scores}, ValueError, "refit must be set to a scorer key"),
        ({"scoring": lambda model, X, y: "good"}, ValueError, "must return a number"),
        ({"refit": lambda results: 0.5}, TypeError, "not an integer"),
        ({"refit": lambda results: 2}, IndexError, "out of range"),
        ({"error_score": "ignore"}, ValueError, "error_score must be"),
    ],
)
def test_errors_leave_the_last_search_whole(options, error, message):
    search = FastGridSearchCV(LeastSquaresRegressor(), KS).fit(X, Y)
    results = search.cv_results_
    with pytest.raises(error, match=message):
        search.set_params(**options).fit(X, Y)
    assert search.cv_results_ is results


class Shifted(LeastSquaresRegressor):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y + 50, sample_weight)


def test_a_dask_frame_is_refused_with_the_cure():
    frame = pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame(np.eye(6)))
    with pytest.raises(TypeError, match=r"Dask frame into folds. Pass X.compute"):
        FastGridSearchCV(LeastSquaresRegressor(), {"k": [1]}).fit(frame, frame[0])


def test_a_subclass_is_fitted_by_its_own_fit():
    assert_same_search(Shifted(), KS, X, Y)


class Recorder(BaseEstimator):
    """A step that notes the rows of each of its fits. Column 0 of X numbers them."""

    fits = []  # noqa: RUF012

    def __init__(self, label, setting=0):
        self.label, self.setting = label, setting

    def fit(self, X, y=None):
        self.fits.append((self.label, self.setting, X[:, 0].tolist()))
        return self

    def transform(self, X):
        return X


@pytest.mark.parametrize("last", [Ridge(), LeastSquaresRegressor()])
def test_each_earlier_step_is_fitted_once_for_each_setting_on_training_rows(last, monkeypatch):
    monkeypatch.setattr(Recorder, "fits", [])
    model = Pipeline([("z", Recorder("first")), ("y", Recorder("second")), ("a", last)])
    grid = {"y__setting": [0, 1], "a__fit_intercept": [True, False]}
    FastGridSearchCV(model, [grid, grid], cv=3, refit=False).fit(np.c_[np.arange(60), X], Y)
    expected = [
        (*step, train.tolist())
        for train, _ in KFold(3).split(X)
        for step in [("first", 0), ("second", 0), ("second", 1)]
    ]
    assert sorted(Recorder.fits) == sorted(expected)


def passed_checks(search):
    passed = set()
    for estimator, check in estimator_checks_generator(search):
        try:
            check(estimator)
        except Exception:
            continue
        passed.add(repr((check.func.__name__, check.keywords)))
    return passed


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "grid"),
    [(LeastSquaresRegressor(), KS), (LogisticClassifier(), KS), (Ridge(), {"alpha": [1]})],
)
@pytest.mark.parametrize(
    "kinds", [(FastGridSearchCV, GridSearchCV), (FastRandomizedSearchCV, RandomizedSearchCV)]
)
def test_it_passes_every_estimator_check_that_its_twin_passes(estimator, grid, kinds):
    ours, theirs = (
        passed_checks(kind(estimator, grid, cv=2, error_score="raise")) for kind in kinds
    )
    assert len(theirs) > 30
    assert ours >= theirs

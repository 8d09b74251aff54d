"""Leave-one-out from one fit: searches by it, its distance from refits, and its intervals."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from sklearn_classic import (
    ConformalRegressorLOO,
    LeastSquaresRegressor,
    LeastSquaresRegressorCV,
    LocallyWeightedRegressor,
    LogisticClassifier,
    LogisticClassifierCV,
    SoftMarginSVM,
    SoftMarginSVMCV,
    SVMRegressor,
    leave_one_out_predict,
)

from ..case import Case, Job, Rows, fitting, race
from ..pages import duration
from ..peers import logistic_params
from ..results import figure
from ..tables import Table, split
from ..trial import run_here

FAMILY, MEASURE = "Searches by leave-one-out", "test accuracy"

_REFITS = 40
_LEVEL = 0.9
_SEEDS = range(3)
# The training rows of each table with a quantity to predict.
_QUANTITIES = {
    "diabetes": 300,
    "concrete": 700,
    "abalone": 2000,
    "ames": 2000,
    "california_housing": 2000,
}
# A local fit solves for every column at every query, so it is a model for narrow tables.
_MOST_LOCAL_COLUMNS = 40


def _search_job(train: Table, test: Table, ours: Callable, peer: str, theirs: Callable) -> Job:
    contenders = {"ours": fitting(ours, *train), peer: fitting(theirs, *train)}
    return Job(contenders, lambda model: float(np.mean(model.predict(test[0]) == test[1])))


def svm_search(name: str, n_rows: int) -> Job:
    train, test = split(name, n_rows)
    Cs = np.geomspace(0.1, 1000, 5)
    gammas = np.array([0.1, 0.3, 1]) / train[0].shape[1]
    ours = partial(SoftMarginSVMCV, 0.5 / Cs / n_rows, gammas=gammas, kernel="rbf", cv="loo")
    theirs = partial(GridSearchCV, SVC(), {"C": Cs, "gamma": gammas})
    return _search_job(train, test, ours, "SVC", theirs)


def logistic_search(name: str, n_rows: int) -> Job:
    train, test = split(name, n_rows)
    Cs = np.geomspace(1e-3, 100, 20)
    strengths = {f"{key}s": values for key, values in logistic_params(1 / Cs).items()}
    ours = partial(LogisticClassifierCV, 0.5 / Cs / n_rows, cv="loo")
    theirs = partial(LogisticRegressionCV, **strengths, scoring="neg_log_loss", max_iter=1000)
    return _search_job(train, test, ours, "LogisticRegressionCV", theirs)


def _frozen(model: Any, n_rows: int) -> Any:
    """A copy for all rows but one, with the same total penalty and nothing left to choose."""
    if isinstance(model, LeastSquaresRegressor):
        return clone(model).set_params(k=model.k * n_rows / (n_rows - 1))
    if isinstance(model, LogisticClassifier):
        return clone(model)
    chosen = {"gamma", "C", "epsilon"} & model.get_params().keys()
    return clone(model).set_params(**{name: getattr(model, f"{name}_") for name in chosen})


def _distance_from_refits(model: Any, X: Any, y: np.ndarray) -> tuple[float, float]:
    """For a sample of the rows that move: that of the leave-one-out scores, and of the fit's."""
    method = "decision_function" if is_classifier(model) else "predict"
    moving = getattr(model, "support_", np.arange(len(y)))
    rows = np.random.default_rng(0).permutation(moving)[:_REFITS]
    refit = _frozen(model, len(y))
    truth = []
    for row in rows:
        others = np.arange(len(y)) != row
        truth.append(getattr(refit.fit(X[others], y[others]), method)(X[[row]])[0])
    left_out = leave_one_out_predict(model, X, y, method=method)[rows]
    in_sample = getattr(model, method)(X[rows])
    return np.abs(left_out - truth).mean(), np.abs(in_sample - truth).mean()


def _times(model: Any, X: Any, y: np.ndarray) -> list[float]:
    """The seconds of a fit, and of its leave-one-out predictions."""
    left_out = partial(leave_one_out_predict, model, X, y)
    job = Job({"fit": fitting(partial(clone, model), X, y), "left out": lambda: left_out})
    return [trial.seconds for trial in race(job, run_here).values()]


def leave_one_out_against_refits() -> Rows:
    rbf = SoftMarginSVM(kernel="rbf")
    fits = [
        (LeastSquaresRegressor(k=0.01), "ames", 2000),
        (LeastSquaresRegressor(k=500, l1_ratio=1), "ames", 2000),
        (LeastSquaresRegressor(k=1, l1_ratio=1), "diabetes", 300),
        (LogisticClassifier(C=1), "breast cancer", 380),
        (LogisticClassifier(C=1), "digits", 1200),
        (LogisticClassifier(C=1), "a9a", 20_000),
        (LogisticClassifier(C=0.1, l1_ratio=1), "churn", 2000),
        (rbf, "breast cancer", 380),
        (rbf, "a9a", 3000),
        (rbf, "magic", 8000),
        (rbf, "svmguide1", 2000),
        (SoftMarginSVM(kernel="rbf", C=1000), "magic", 1000),
        (SVMRegressor(kernel="rbf"), "diabetes", 300),
        (SVMRegressor(kernel="rbf"), "concrete", 700),
        (SVMRegressor(kernel="rbf"), "california_housing", 2000),
        (SoftMarginSVM(), "breast cancer", 380),
        (SoftMarginSVM(), "attrition", 1000),
        (SoftMarginSVM(), "a9a", 20_000),
        (SoftMarginSVM(), "sms_spam", 4000),
        (SVMRegressor(), "abalone", 4000),
    ]
    rows = [
        ["model", "table", "the fit's distance", "ours over it", "a fit's time", "ours over it"]
    ]
    for model, name, n_rows in fits:
        (X, y), _ = split(name, n_rows)
        model = clone(model).fit(X, y)
        left_out, in_sample = _distance_from_refits(model, X, y)
        fit, prediction = _times(model, X, y)
        distances = [figure(in_sample), f"{left_out / in_sample:.2f}"]
        times = [duration(fit), figure(prediction / fit)]
        rows.append([f"`{model!r}`", f"{n_rows:,} rows of {name}", *distances, *times])
    return rows


def _coverage(model: Any, name: str, seed: int) -> float:
    (X, y), (X_test, y_test) = split(name, _QUANTITIES[name], seed)
    if isinstance(model, LocallyWeightedRegressor) and X.shape[1] > _MOST_LOCAL_COLUMNS:
        has_many_values = [len(np.unique(column)) > 2 for column in X.T]
        X = X[:, has_many_values]
        X_test = X_test[:, has_many_values]
    lower, upper = ConformalRegressorLOO(model).fit(X, y).predict_interval(X_test, _LEVEL).T
    return np.mean((lower <= y_test) & (y_test <= upper))


def coverage_of_jackknife_intervals() -> Rows:
    models = [
        SVMRegressor(kernel="rbf"),
        SVMRegressor(),
        LeastSquaresRegressorCV(l1_ratio=1, cv="loo"),
        LocallyWeightedRegressor(),
    ]
    rows = [["model", *_QUANTITIES, "mean"]]
    for model in models:
        shares = [np.mean([_coverage(model, name, s) for s in _SEEDS]) for name in _QUANTITIES]
        rows.append([f"`{model!r}`", *(f"{share:.1%}" for share in [*shares, np.mean(shares)])])
    return rows


_SVM, _LOGISTIC = "RBF SVM search by leave-one-out", "Logistic search by leave-one-out"
_SVM_TABLES = [
    ("breast cancer", 380),
    ("flights", 1000),
    ("magic", 1000),
    ("magic", 3000),
    ("credit", 2000),
    ("a9a", 3000),
    ("digits", 1200),
    ("letter", 1000),
]
_LOGISTIC_TABLES = [("breast cancer", 380), ("a9a", 28_000)]

CASES = [
    *(
        Case(_SVM, f"5 k × 3 gamma, {n:,} rows of {name}", partial(svm_search, name, n))
        for name, n in _SVM_TABLES
    ),
    *(
        Case(_LOGISTIC, f"20 k, {n:,} rows of {name}", partial(logistic_search, name, n))
        for name, n in _LOGISTIC_TABLES
    ),
]
STUDIES = [leave_one_out_against_refits, coverage_of_jackknife_intervals]

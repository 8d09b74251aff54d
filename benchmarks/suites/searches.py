"""Our searches on our models, beside scikit-learn's searches on its own."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import loguniform
from sklearn.linear_model import (
    LassoCV,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    RidgeCV,
)
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV, StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import sklearn_classic as classic

from ..case import Case, Job, fitting
from ..peers import logistic_params
from ..tables import Table, correlated, raw, standardised

FAMILY, MEASURE = "Searches", "best score"

_FOLDS = KFold(5, shuffle=True, random_state=0)
_STRATIFIED = StratifiedKFold(5, shuffle=True, random_state=0)
_TRAINING_SHARE = 4 / 5
_CS = np.geomspace(1e-3, 100, 20)

# A model and its grid.
Space = tuple[Any, Mapping[str, Any]]


def _searches(table: Table, ours: Space, theirs: Space, cv: Any, draws: int | None) -> Job:
    """Both grids after a scaler, or as many log-uniform `draws` between the grids' ends."""
    X, y = table

    def search(space: Space, on_grid: type, at_random: type) -> Any:
        scaler = "passthrough" if sparse.issparse(X) else StandardScaler()
        pipeline = Pipeline([("scale", scaler), ("fit", space[0])])
        grid = {f"fit__{name}": values for name, values in space[1].items()}
        if draws is None:
            return on_grid(pipeline, grid, cv=cv)
        ranges = {name: loguniform(min(values), max(values)) for name, values in grid.items()}
        return at_random(pipeline, ranges, n_iter=draws, cv=cv, random_state=0)

    fast = partial(search, ours, classic.FastGridSearchCV, classic.FastRandomizedSearchCV)
    plain = partial(search, theirs, GridSearchCV, RandomizedSearchCV)
    contenders = {"ours": fitting(fast, X, y), type(theirs[0]).__name__: fitting(plain, X, y)}
    return Job(contenders, lambda fitted: float(fitted.best_score_))


def svm(name: str, n_rows: int | None = None, draws: int | None = None) -> Job:
    X, y = raw(name, n_rows)
    grid = {"C": np.geomspace(0.1, 1000, 5), "gamma": np.array([0.1, 0.3, 1]) / X.shape[1]}
    our_grid = {"k": 0.5 / grid["C"] / (_TRAINING_SHARE * len(y)), "gamma": grid["gamma"]}
    # Random draws are of C itself, so that both searches draw the same candidates.
    ours = classic.SoftMarginSVM(kernel="rbf"), grid if draws else our_grid
    return _searches((X, y), ours, (SVC(), grid), _STRATIFIED, draws)


def large_svm() -> Job:
    grid = {"C": np.geomspace(0.3, 30, 5), "gamma": [0.01, 0.03, 0.1]}
    ours, theirs = classic.SoftMarginSVM(kernel="rbf"), SVC(cache_size=1000)
    return _searches(raw("a9a", 5000), (ours, grid), (theirs, grid), StratifiedKFold(3), None)


def ridge(table: Table, draws: int | None = None) -> Job:
    ks = np.geomspace(1e-5, 10, 30)
    theirs = Ridge(), {"alpha": ks * _TRAINING_SHARE * len(table[1])}
    return _searches(table, (classic.LeastSquaresRegressor(), {"k": ks}), theirs, _FOLDS, draws)


def logistic(name: str, draws: int | None = None) -> Job:
    ks = 0.5 / _CS / (_TRAINING_SHARE * len(raw(name)[1]))
    theirs = LogisticRegression(max_iter=1000), logistic_params(1 / _CS)
    ours = classic.LogisticClassifier(), {"k": ks}
    return _searches(raw(name), ours, theirs, _STRATIFIED, draws)


def network(name: str, units: int, draws: int | None = None) -> Job:
    rates = [0.0003, 0.001, 0.003, 0.01, 0.03]
    shared = {"hidden_layer_sizes": (units,), "batch_size": 64, "max_iter": 40, "random_state": 0}
    ours = classic.NeuralNetClassifier(k=0, **shared), {"eta": rates}
    theirs = MLPClassifier(**shared), {"learning_rate_init": rates}
    return _searches(raw(name), ours, theirs, _STRATIFIED, draws)


def _estimators(table: Table, ours: Callable, theirs: partial, score: Callable) -> Job:
    """Two estimators that choose their own penalty. `score` gives the peer's best."""
    contenders = {"ours": fitting(ours, *table), theirs.func.__name__: fitting(theirs, *table)}
    return Job(
        contenders,
        lambda model: float(score(model) if type(model) is theirs.func else model.best_score_),
    )


def leave_one_out(table: Table, ks: np.ndarray) -> Job:
    ours, theirs = (
        partial(classic.LeastSquaresRegressorCV, ks),
        partial(RidgeCV, ks * len(table[1])),
    )
    return _estimators(table, ours, theirs, lambda model: model.best_score_)


def lasso_path(table: Table, largest: float | None = None) -> Job:
    """Fifty values of k, by default over LassoCV's own range: from where a first column enters."""
    X, y = table
    largest = largest or np.abs(X.T @ (y - y.mean())).max() / len(y)
    ks = np.geomspace(largest, largest / 1000, 50)
    ours = partial(classic.LeastSquaresRegressorCV, ks, l1_ratio=1, cv=_FOLDS)
    theirs = partial(LassoCV, alphas=ks, cv=_FOLDS)
    return _estimators(table, ours, theirs, lambda model: -model.mse_path_.mean(axis=1).min())


def logistic_path(table: Table) -> Job:
    def best_score(model: LogisticRegressionCV) -> float:
        scores = model.scores_
        scores = next(iter(scores.values())) if isinstance(scores, dict) else scores
        return np.mean(scores, axis=0).max()

    ks = 0.5 / _CS / (_TRAINING_SHARE * len(table[1]))
    strengths = {f"{key}s": values for key, values in logistic_params(1 / _CS).items()}
    options = {"cv": _STRATIFIED, "scoring": "neg_log_loss", "max_iter": 1000}
    ours = partial(classic.LogisticClassifierCV, ks, cv=_STRATIFIED)
    return _estimators(
        table, ours, partial(LogisticRegressionCV, **strengths, **options), best_score
    )


_SVM, _LINEAR, _NETWORK = "RBF SVM search", "Linear model search", "Network search"
_CV = "CV estimator"

CASES = [
    Case(_SVM, "5 k × 3 gamma, iris", partial(svm, "iris")),
    Case(_SVM, "5 × 3, breast cancer", partial(svm, "breast cancer"), quick=True),
    Case(_SVM, "5 × 3, digits", partial(svm, "digits"), quick=True),
    Case(_SVM, "5 × 3, 1,000 rows of flights", partial(svm, "flights", 1000)),
    Case(_SVM, "5 × 3, 2,000 rows of magic", partial(svm, "magic", 2000)),
    Case(_SVM, "5 × 3, 5,000 rows of a9a", large_svm),
    Case(_SVM, "15 draws, breast cancer", partial(svm, "breast cancer", draws=15)),
    Case(_SVM, "15 draws, digits", partial(svm, "digits", draws=15)),
    Case(_LINEAR, "ridge, 30 k, diabetes", lambda: ridge(raw("diabetes")), quick=True),
    Case(_LINEAR, "ridge, 30 draws, diabetes", lambda: ridge(raw("diabetes"), 30)),
    Case(_LINEAR, "ridge, 30 k, 100,000 × 100", lambda: ridge(correlated(100_000, 100))),
    Case(_LINEAR, "logistic, 20 k, breast cancer", partial(logistic, "breast cancer"), quick=True),
    Case(_LINEAR, "logistic, 20 draws, breast cancer", partial(logistic, "breast cancer", 20)),
    Case(_LINEAR, "logistic, 20 k, a9a", partial(logistic, "a9a")),
    Case(_NETWORK, "5 eta, breast cancer", partial(network, "breast cancer", 32), quick=True),
    Case(_NETWORK, "5 eta, digits", partial(network, "digits", 64)),
    Case(_NETWORK, "5 draws, digits", partial(network, "digits", 64, 5)),
    Case(
        _CV,
        "ridge, 50 k, 100,000 × 100",
        lambda: leave_one_out(correlated(100_000, 100), np.geomspace(1e-5, 10, 50)),
    ),
    Case(
        _CV,
        "ridge, 10 k down to 1e-12, 100 × 300",
        lambda: leave_one_out(correlated(100, 300, 0), np.logspace(-12, 0, 10)),
    ),
    Case(
        _CV,
        "ridge, 50 k, ames",
        lambda: leave_one_out(standardised("ames"), np.geomspace(1e-5, 10, 50)),
    ),
    Case(_CV, "lasso, 50 k, 100,000 × 100", lambda: lasso_path(correlated(100_000, 100), 1)),
    Case(_CV, "lasso, 50 k, ames", lambda: lasso_path(standardised("ames"))),
    Case(_CV, "lasso, 50 k, concrete", lambda: lasso_path(standardised("concrete"))),
    Case(
        _CV, "logistic, 20 k, breast cancer", lambda: logistic_path(standardised("breast cancer"))
    ),
    Case(_CV, "logistic, 20 k, a9a", lambda: logistic_path(raw("a9a"))),
]
STUDIES = []

"""Local regression beside statsmodels and fastlowess, and its accuracy beside tuned learners."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.datasets import make_moons
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_classic import (
    LocallyWeightedClassifier,
    LocallyWeightedRegressor,
    LocallyWeightedRegressorCV,
)

from ..case import Case, Job, Rows, fitting
from ..datasets import load
from ..peers import logistic_params
from ..tables import raw

FAMILY, MEASURE = "Local regression", "error"

_SPAN = 0.1


def _split(name: str) -> list[np.ndarray]:
    """Standardised rows to train on and a fifth held out, and then their targets."""
    data = load(name)
    if name == "abalone":
        sex, y = data.pop("sex"), data.pop("rings")
        data = {"X": np.column_stack([sex == "I", *data.values()]), "y": y}
    X, X_test, *targets = train_test_split(data["X"], data["y"], test_size=0.2, random_state=0)
    scaler = StandardScaler().fit(X)
    return [scaler.transform(X), scaler.transform(X_test), *targets]


def _kernel_reg(X: np.ndarray, y: np.ndarray) -> Callable[..., Any]:
    from statsmodels.nonparametric.kernel_regression import KernelReg

    return partial(KernelReg, y, X, "c" * X.shape[1], reg_type="ll")


def _literal_fit(X: np.ndarray, y: np.ndarray, query: np.ndarray, weights: np.ndarray) -> float:
    """The local line at `query`, by one weighted least-squares fit."""
    near = weights > 0
    roots = np.sqrt(weights[near])
    terms = np.insert(X[near] - query, 0, 1, axis=1) * roots[:, None]
    return np.linalg.lstsq(terms, y[near] * roots)[0][0]


def _bell(X: np.ndarray, query: np.ndarray, tau: Any) -> np.ndarray:
    squares = np.sum(((X - query) / tau) ** 2, axis=1)
    return np.exp((squares.min() - squares) / 2)


def _tricube(X: np.ndarray, query: np.ndarray) -> np.ndarray:
    distances, last = np.abs(X - query)[:, 0], int(_SPAN * len(X)) - 1
    return np.maximum(1 - (distances / np.partition(distances, last)[last]) ** 3, 0) ** 3


def california_housing() -> Job:
    X, X_test, y, _ = _split("california_housing")
    exact = [_literal_fit(X, y, query, _bell(X, query, 1)) for query in X_test[:500]]

    def peer() -> Callable[[], Any]:
        build = _kernel_reg(X, y)
        return lambda: build(bw=np.ones(X.shape[1])).fit(X_test)[0]

    model = LocallyWeightedRegressor(tau=1)
    contenders = {"ours": lambda: lambda: model.fit(X, y).predict(X_test), "KernelReg": peer}
    return Job(contenders, lambda fitted: float(np.median(np.abs(fitted[:500] - exact)) / y.std()))


def single_queries() -> Job:
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(40_000, 8)), rng.normal(size=(100, 8))
    y = np.sin(X[:, 0]) + rng.normal(0, 0.3, len(X))

    def literal() -> list[float]:
        return [_literal_fit(X, y, query, _bell(X, query, 1)) for query in queries]

    def ours() -> Callable[[], Any]:
        model = LocallyWeightedRegressor(tau=1).fit(X, y)
        return lambda: [model.predict(query[None])[0] for query in queries]

    exact = np.array(literal())
    contenders = {"ours": ours, "lstsq": lambda: literal}
    return Job(contenders, lambda fitted: float(np.abs(fitted - exact).max() / y.std()))


def choosing_tau() -> Job:
    X, _, y, _ = _split("california_housing")
    X, y = X[:500, [0, 6, 7]], y[:500]

    def peer() -> Callable[[], Any]:
        build = _kernel_reg(X, y)
        return lambda: np.abs(build(bw="cv_ls").bw)

    def leave_one_out_error(tau: np.ndarray) -> float:
        left_out = []
        for row, query in enumerate(X):
            others, targets = np.delete(X, row, axis=0), np.delete(y, row)
            left_out.append(_literal_fit(others, targets, query, _bell(others, query, tau)))
        return float(root_mean_squared_error(y, left_out))

    def best_tau() -> np.ndarray:
        """Like the peer's, the fits have no ridge. A span may rank above every tau."""
        results = LocallyWeightedRegressorCV(k=0).fit(X, y).cv_results_
        ranked = (results["params"][index] for index in np.argsort(results["rank_test_score"]))
        return next(params["tau"] for params in ranked if "tau" in params)

    contenders = {"ours": lambda: best_tau, "KernelReg": peer}
    return Job(contenders, leave_one_out_error, relative=True)


def a_million_points(draw: Callable[[np.random.Generator, int], np.ndarray]) -> Job:
    rng = np.random.default_rng(0)
    x = draw(rng, 10**6)
    X, y = x[:, None], np.sin(x) + rng.normal(0, 0.3, len(x))
    probes = np.append(np.argsort(x)[[0, 1, 10, 100, -100, -10, -2, -1]], np.arange(100))
    exact = np.array([_literal_fit(X, y, query, _tricube(X, query)) for query in X[probes]])

    def ours() -> Callable[[], Any]:
        return lambda: LocallyWeightedRegressor(span=_SPAN).fit(X, y).predict(X)

    def statsmodels() -> Callable[[], Any]:
        from statsmodels.nonparametric.smoothers_lowess import lowess

        return partial(lowess, y, x, _SPAN, it=0, delta=np.ptp(x) / 100, return_sorted=False)

    def fastlowess() -> Callable[[], Any]:
        from fastlowess import Lowess

        model = Lowess(_SPAN, iterations=0, boundary_policy="noboundary")
        return lambda: model.fit(x, y).y

    contenders = {"ours": ours, "lowess": statsmodels, "fastlowess": fastlowess}
    return Job(contenders, lambda fitted: float(np.abs(fitted[probes] - exact).max() / y.std()))


def choosing_by_default(name: str, n_rows: int, classifies: bool) -> Job:
    """A fit with no arguments, beside the search over tau that it spares."""
    X, y = raw(name, n_rows)
    kind = LocallyWeightedClassifier if classifies else LocallyWeightedRegressor
    search = partial(
        GridSearchCV,
        kind() if classifies else kind(k=0.003),
        {"tau": [multiple * X.std(axis=0) for multiple in (0.25, 0.5, 1, 2, 4, 8)]},
        scoring="neg_log_loss" if classifies else "neg_mean_squared_error",
    )
    return Job({"ours": fitting(kind, X, y), "GridSearchCV": fitting(search, X, y)})


def local_logistic_regression() -> Job:
    X, y = make_moons(3000, noise=0.3, random_state=0)
    queries, model = make_moons(500, noise=0.3, random_state=1)[0], LocallyWeightedClassifier(0.3)

    def one_by_one(**params: Any) -> np.ndarray:
        probabilities = []
        for query in queries:
            weights = _bell(X, query, model.tau)
            peer = LogisticRegression(**logistic_params(2 * model.k * weights.sum(), **params))
            peer.fit((X - query) / model.tau, y, weights)
            probabilities.append(expit(peer.intercept_[0]))
        return np.array(probabilities)

    exact = one_by_one(solver="newton-cholesky", tol=1e-12)
    contenders = {
        "ours": lambda: lambda: model.fit(X, y).predict_proba(queries)[:, 1],
        "LogisticRegression": lambda: one_by_one,
    }
    return Job(contenders, lambda fitted: float(np.abs(fitted - exact).max()))


def held_out_error() -> Rows:
    search = partial(GridSearchCV, cv=3)
    models = {
        "LocallyWeightedRegressor()": LocallyWeightedRegressor(),
        "LocallyWeightedRegressorCV()": LocallyWeightedRegressorCV(),
        "KNeighborsRegressor, searched": search(
            KNeighborsRegressor(weights="distance"), {"n_neighbors": [3, 5, 10, 20, 40]}
        ),
        "HistGradientBoostingRegressor, searched": search(
            HistGradientBoostingRegressor(max_iter=1000, early_stopping=True, random_state=0),
            {"learning_rate": [0.03, 0.1], "max_leaf_nodes": [8, 31, 100]},
        ),
    }
    rows = {name: [name] for name in models}
    for X, X_test, y, y_test in map(_split, ["california_housing", "abalone"]):
        for name, model in models.items():
            rows[name].append(
                f"{root_mean_squared_error(y_test, model.fit(X, y).predict(X_test)):.3f}"
            )
    return [["held-out RMSE", "California housing", "abalone"], *rows.values()]


def held_out_log_loss() -> Rows:
    search = partial(GridSearchCV, scoring="neg_log_loss", cv=3)
    models = {
        "ours": LocallyWeightedClassifier(),
        "ours, searched": search(LocallyWeightedClassifier(), {"tau": [0.5, 1, 2, 4, 8]}),
        "KNeighborsClassifier, searched": search(
            KNeighborsClassifier(),
            {"n_neighbors": [10, 20, 40, 80, 160], "weights": ["uniform", "distance"]},
        ),
        "LogisticRegression, searched": search(
            LogisticRegression(max_iter=1000), logistic_params(np.geomspace(0.01, 100, 5))
        ),
    }
    tables = {name: raw(name, 3000) for name in ("svmguide1", "magic", "breast cancer")}
    *admissions, admitted = map(load("ucla_admissions").get, ["gre", "gpa", "rank", "admit"])
    tables |= {
        "cod-rna": raw("cod_rna_std", 3000),
        "admissions": (np.array(admissions).T, admitted),
    }
    rows = [["held-out log-loss", *models]]
    for title, table in tables.items():
        X, X_test, y, y_test = train_test_split(*table, test_size=1 / 3, random_state=0)
        fitted = [make_pipeline(StandardScaler(), model).fit(X, y) for model in models.values()]
        rows.append([title, *(f"{log_loss(y_test, m.predict_proba(X_test)):.3f}" for m in fitted)])
    return rows


def _wave(x: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * x)


@dataclass(frozen=True)
class Design:
    """How to draw X, the mean of y, and the standard deviation of its normal noise."""

    n_rows: int
    n_columns: int
    mean: Callable[..., np.ndarray]
    deviation: Callable[..., Any] = lambda *columns: 0.3
    distribution: str = "uniform"

    def draw(self, rng: np.random.Generator, n_rows: int) -> list[np.ndarray]:
        """X, the mean of y, and y."""
        X = getattr(rng, self.distribution)(size=(n_rows, self.n_columns))
        mean = self.mean(*X.T)
        return [X, mean, mean + self.deviation(*X.T) * rng.normal(size=n_rows)]


DESIGNS = {
    "one period of a sine": Design(200, 1, _wave),
    "three periods": Design(200, 1, lambda a: _wave(3 * a)),
    "two columns": Design(300, 2, lambda a, b: _wave(a) + (2 * b - 1) ** 2),
    "three columns": Design(400, 3, lambda a, b, c: _wave(a) + 2 * b * c),
    "four columns": Design(400, 4, lambda a, b, c, d: _wave(a) + (2 * b - 1) ** 2 + c * d),
    "four normal columns": Design(
        400, 4, lambda a, b, c, d: np.sin(a) + 0.3 * b**2 + 0.5 * c, distribution="normal"
    ),
    "a plane": Design(200, 3, lambda a, b, c: a + b + c, distribution="normal"),
    "unequal noise": Design(300, 1, _wave, lambda a: 0.05 + 0.6 * a),
    "unequal noise, two columns": Design(
        300, 2, lambda a, b: _wave(a) + b, lambda a, b: 0.05 + 0.6 * b
    ),
    "a lognormal column": Design(300, 1, np.log, distribution="lognormal"),
}


def coverage(design: Design, n_runs: int, bandwidth_given: bool = False) -> np.ndarray:
    """The shares of new rows whose mean, and whose y, lie in their 95% bands."""
    rng, shares = np.random.default_rng(0), np.zeros((n_runs, 2))
    for run in range(n_runs):
        X, _, y = design.draw(rng, design.n_rows)
        queries, *truths = design.draw(rng, 100)
        model = LocallyWeightedRegressor().fit(X, y)
        if bandwidth_given:
            model = LocallyWeightedRegressor(model.tau_, span=model.span_).fit(X, y)
        for column, kind in enumerate(["confidence", "prediction"]):
            lower, upper = model.predict_interval(queries, kind=kind).T
            shares[run, column] = np.mean((lower < truths[column]) & (truths[column] < upper))
    return shares.mean(axis=0)


def coverage_of_bands() -> Rows:
    rows = [["design", "rows", "the mean", "a new y", "the mean, given", "a new y, given"]]
    for title, design in DESIGNS.items():
        shares = [*coverage(design, 100), *coverage(design, 100, bandwidth_given=True)]
        rows.append([title, str(design.n_rows), *map("{:.1%}".format, shares)])
    return rows


_EXACT, _LOESS = "Exact local fit", "Loess of a million points"
_DEFAULT = "Choosing a local model's bandwidth"

CASES = [
    Case(_EXACT, "California housing, tau = 1", california_housing),
    Case(_EXACT, "choosing three values of tau", choosing_tau),
    Case(_EXACT, "100 single queries, 40,000 × 8", single_queries),
    Case(_EXACT, "logistic, 500 queries, 3,000 × 2", local_logistic_regression, quick=True),
    Case(
        _DEFAULT, "California, 700", partial(choosing_by_default, "california_housing", 700, False)
    ),
    Case(
        _DEFAULT,
        "California, 6,000",
        partial(choosing_by_default, "california_housing", 6000, False),
    ),
    Case(_DEFAULT, "breast cancer", partial(choosing_by_default, "breast cancer", 569, True)),
    Case(_DEFAULT, "svmguide1", partial(choosing_by_default, "svmguide1", 3000, True)),
    Case(_LOESS, "uniform x", partial(a_million_points, lambda rng, n: rng.uniform(0, 10, n))),
    Case(_LOESS, "lognormal x", partial(a_million_points, lambda rng, n: rng.lognormal(size=n))),
]
STUDIES = [held_out_error, held_out_log_loss, coverage_of_bands]

"""How often the 95% intervals of the linear models cover the truth, and what CR2 costs."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from sklearn_classic import LeastSquaresRegressor, LeastSquaresRegressorCV, LogisticClassifier

from ..case import Job, Rows, race
from ..pages import duration

FAMILY = "Reports"
MEASURE = "coverage"

_RUNS = 2000


def covers(summary, truth: float) -> float:
    """Whether the interval of the first column does."""
    return float(summary.lower[1] < truth < summary.upper[1])


def clustered(kind, n_clusters: int, n_treated: int, rng) -> tuple[float, float]:
    """A treatment of whole clusters, of lognormal sizes. It has no effect, and the clusters do."""
    sizes = np.ceil(rng.lognormal(3, 1, n_clusters)).astype(int) + 4
    groups = np.arange(n_clusters).repeat(sizes)
    X = np.column_stack([groups < n_treated, rng.normal(size=len(groups))])
    signal = 0.5 * X[:, 1] + rng.normal(0, 0.5, n_clusters)[groups]
    if kind is LogisticClassifier:
        y = rng.random(len(X)) < expit(signal)
    else:
        y = signal + rng.normal(size=len(X))
    summary = partial(kind().fit(X, y).summary, X, y, groups=groups)
    ours = summary(cov_type="cluster")
    return covers(ours, 0), covers(summary(cov_type="CR1", use_t=False), 0)


def survey(kind, spread: float, rng) -> tuple[float, float]:
    """400 rows, with lognormal weights of about 1,000 that are whole numbers."""
    X = rng.normal(size=(400, 2))
    weights = np.ceil(1000 * rng.lognormal(0, spread, 400))
    if kind is LogisticClassifier:
        y = rng.random(400) < expit(X[:, 0])
    else:
        y = X[:, 0] + rng.normal(size=400)
    model = kind().fit(X, y, weights)
    ours = model.summary(X, y, weights, weights="sampling")
    return covers(ours, 1), covers(model.summary(weights="frequency"), 1)


def unequal_noise(rng) -> tuple[float, float]:
    """30 rows, whose noise grows with the size of the column."""
    X = rng.normal(size=(30, 2))
    y = X[:, 0] + rng.normal(size=30) * (0.5 + np.abs(X[:, 0]))
    model = LeastSquaresRegressor().fit(X, y)
    ours = model.summary(X, y, cov_type="HC3")
    return covers(ours, 1), covers(model.summary(X, y, cov_type="HC1", use_t=False), 1)


def ridge(n_columns: int, rng) -> tuple[float, float]:
    """The means of new rows, for 100 rows, normal coefficients, and k by leave-one-out."""
    coef = rng.normal(0, 0.2, n_columns)
    X, queries = rng.normal(size=(2, 100, n_columns))
    y = X @ coef + rng.normal(size=100)
    lower, upper = LeastSquaresRegressorCV().fit(X, y).predict_interval(queries).T
    truth = queries @ coef
    return float(np.mean((lower < truth) & (truth < upper))), np.nan


@dataclass(frozen=True)
class Design:
    """`run` draws one data set, and says if our interval covers, and if the `usual` one does."""

    run: Callable[[np.random.Generator], tuple[float, float]]
    usual: str = ""

    def coverage(self, n_runs: int) -> np.ndarray:
        rng = np.random.default_rng(0)
        return np.mean([self.run(rng) for _ in range(n_runs)], axis=0)


def _clusters(kind, n_clusters: int, n_treated: int) -> Design:
    return Design(partial(clustered, kind, n_clusters, n_treated), "CR1 with z")


def _survey(kind, spread: float) -> Design:
    return Design(partial(survey, kind, spread), "as counts")


DESIGNS = {
    "6 clusters, 3 treated": _clusters(LeastSquaresRegressor, 6, 3),
    "10 clusters, 2 treated": _clusters(LeastSquaresRegressor, 10, 2),
    "20 clusters, 5 treated": _clusters(LeastSquaresRegressor, 20, 5),
    "50 clusters, 25 treated": _clusters(LeastSquaresRegressor, 50, 25),
    "10 clusters, 5 treated, logistic": _clusters(LogisticClassifier, 10, 5),
    "50 clusters, 10 treated, logistic": _clusters(LogisticClassifier, 50, 10),
    "survey weights, nearly equal": _survey(LeastSquaresRegressor, 0.2),
    "survey weights, very unequal": _survey(LeastSquaresRegressor, 1.0),
    "survey weights, nearly equal, logistic": _survey(LogisticClassifier, 0.2),
    "survey weights, very unequal, logistic": _survey(LogisticClassifier, 1.0),
    "HC3 on 30 rows": Design(unequal_noise, "HC1 with z"),
    "a ridge's band, 100 × 30": Design(partial(ridge, 30)),
    "a ridge's band, 100 × 80": Design(partial(ridge, 80)),
}


def coverage_of_intervals() -> Rows:
    rows = [["design", "coverage", "the usual way", "its coverage"]]
    for title, design in DESIGNS.items():
        with warnings.catch_warnings():
            # Now and then, leave-one-out chooses the end of its range of k.
            warnings.filterwarnings("ignore", "The best k")
            ours, usual = design.coverage(_RUNS)
        rows.append([title, f"{ours:.1%}", design.usual, f"{usual:.1%}" if design.usual else ""])
    return rows


def _summarising(n_rows: int, n_clusters: int, cov_type: str):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, 10)), rng.normal(size=n_rows)
    groups = rng.integers(n_clusters, size=n_rows)
    return partial(
        LeastSquaresRegressor().fit(X, y).summary, X, y, cov_type=cov_type, groups=groups
    )


def cost_of_cr2() -> Rows:
    rows = [["rows × 10 columns", "clusters", "CR2", "times CR1", "MB"]]
    for n_rows, n_clusters in [
        (1000, 20),
        (100_000, 20),
        (10**6, 20),
        (10**5, 10**4),
        (10**6, 10**5),
    ]:
        job = Job(
            {name: partial(_summarising, n_rows, n_clusters, name) for name in ("cluster", "CR1")}
        )
        cr2, cr1 = race(job).values()
        ratio = f"{cr2.seconds / cr1.seconds:.1f}"
        rows.append(
            [
                f"{n_rows:,}",
                f"{n_clusters:,}",
                duration(cr2.seconds),
                ratio,
                f"{cr2.megabytes:,.0f}",
            ]
        )
    return rows


CASES = []
STUDIES = [coverage_of_intervals, cost_of_cr2]

"""What marginal effects cost, beside the fit that they describe."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier, marginal_effects

from ..case import Job, Rows, fitting, race
from ..pages import duration
from ..trial import run_here

FAMILY, MEASURE = "Marginal effects", "seconds"

_N_ROWS = 10_000
_N_COLUMNS = 200


def _job(model: Any, X: np.ndarray) -> Job:
    rng = np.random.default_rng(1)
    scores = (X - X.mean(axis=0)) @ rng.normal(size=_N_COLUMNS) / np.sqrt(_N_COLUMNS)
    y = scores + rng.logistic(size=_N_ROWS)
    if is_classifier(model):
        y = y > 0
    fitted = clone(model).fit(X, y)

    def effects() -> Callable[[], Any]:
        return lambda: marginal_effects(fitted, X)

    return Job({"fit": fitting(lambda: clone(model), X, y), "effects": effects})


def cost_of_marginal_effects() -> Rows:
    """On 10,000 rows of 200 plain columns."""
    numbers = np.random.default_rng(0).normal(size=(_N_ROWS, _N_COLUMNS))
    tables = {"numbers": numbers, "0 or 1": (numbers > 0).astype(float)}
    rows = [["model", "columns", "fit", "marginal effects", "ratio"]]
    for kind in (LeastSquaresRegressor, LogisticClassifier):
        name = f"`{kind.__name__}`"
        models = {
            name: kind(),
            f"`StandardScaler`, {name}": make_pipeline(StandardScaler(), kind()),
        }
        for title, model in models.items():
            for columns, X in tables.items():
                trials = race(_job(model, X), run_here)
                fit = trials["fit"].seconds
                effects = trials["effects"].seconds
                rows.append(
                    [title, columns, duration(fit), duration(effects), f"{effects / fit:.1f}"]
                )
    return rows


CASES = []
STUDIES = [cost_of_marginal_effects]

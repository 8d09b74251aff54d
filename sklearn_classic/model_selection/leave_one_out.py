"""`cv_results_` for a model that knows each row's held-out residual without refitting."""

from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..core.estimator import Estimator
from .cross_validated import Sample
from .groups import Candidates
from .results import cv_results
from .scoring import Metric, Responses, as_number


def results_of_residuals(
    model: Estimator, candidates: Candidates, residuals: Floats, sample: Sample, metric: Metric
) -> dict[str, Any]:
    """The table for residuals of shape (n_candidates, n_rows, n_targets)."""
    if metric.scoring != "neg_mean_squared_error":
        means = np.array([_pooled_score(model, each, sample, metric) for each in residuals])
        return cv_results(candidates, means, np.full(len(means), np.nan))
    weights = np.ones(residuals.shape[1]) if sample.weights is None else sample.weights
    used = weights > 0
    shares = weights[used] / weights.sum()
    means = np.empty(len(candidates))
    deviations = np.empty(len(candidates))
    with np.errstate(over="ignore", invalid="ignore"):
        for index, each in enumerate(residuals):
            squares = np.square(each[used]).mean(axis=1)
            means[index] = shares @ squares
            deviations[index] = np.sqrt(shares @ np.square(squares - means[index]))
    return cv_results(candidates, -means, deviations, np.maximum(weights[used], 1).sum())


def _pooled_score(model: Estimator, residuals: Floats, sample: Sample, metric: Metric) -> float:
    """One score of all the held-out predictions: R² and its like have no meaning on one row."""
    y = np.asarray(sample.y, dtype=np.float64)
    held_out = Responses(model, lambda: sample.X, lambda: y - residuals.reshape(y.shape))
    return as_number(metric(held_out, sample.X, sample.y, **metric.params), metric)

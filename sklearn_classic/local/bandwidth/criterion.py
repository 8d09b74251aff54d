"""The leave-one-out criteria: the mean squared error with its gradient, and the log-loss."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, log_softmax

from ...core.arrays import Floats, Indices
from ..smoother.direct import RunOptions, Smoother
from ..smoother.logistic import LogisticSmoother

# A mean squared error this small, on targets of size 1, is rounding.
ZERO_ERROR = 1e-26


@dataclass(frozen=True)
class LeaveOneOut:
    """The mean squared error, its deviation over rows or groups, and its gradient in log tau."""

    mean: float
    deviation: float
    gradient: Floats | None


def leave_one_out(
    smoother: Smoother,
    rows: Indices,
    target_scales: Floats,
    options: RunOptions,
    gradient: bool = False,
    cauchy_scale: float | None = None,
) -> LeaveOneOut:
    """Leave out each of these rows in turn. Each target's errors are multiplied by its scale.

    With a `cauchy_scale` c, a squared error e counts as the Cauchy loss c·log(1 + e / c).
    """
    sample = smoother.sample[rows]
    fits = smoother.leaving_out(rows, options, ["tau_gradient"] if gradient else [])
    errors = (fits["value"] - sample.targets) * target_scales
    weights = sample.prior_weights / sample.prior_weights.sum()
    losses = np.square(errors).mean(axis=1)
    # The derivative of the mean in each row's squared error.
    loss_slopes = weights
    if cauchy_scale:
        loss_slopes = weights / (1 + losses / cauchy_scale)
        losses = cauchy_scale * np.log1p(losses / cauchy_scale)
    mean = float(weights @ losses)

    tau_gradient = None
    if gradient:
        error_slopes = 2 * errors * target_scales / len(target_scales)
        tau_gradient = np.einsum("q,qt,qtd->d", loss_slopes, error_slopes, fits["tau_gradient"])

    if sample.groups is not None:
        losses = _group_means(losses, weights, sample.groups)
    deviation = float(np.sqrt(weights @ (losses - mean) ** 2))
    return LeaveOneOut(mean, deviation, tau_gradient)


def _group_means(values: Floats, weights: Floats, groups: Indices) -> Floats:
    """For each row, the weighted mean of its group's values."""
    _, codes = np.unique(groups, return_inverse=True)
    means = np.bincount(codes, weights * values) / np.bincount(codes, weights)
    return means[codes]


def leave_one_out_log_loss(smoother: LogisticSmoother, rows: Indices, options: RunOptions) -> float:
    """The mean log-loss of these rows, each left out in turn. Two classes have one target."""
    sample = smoother.sample[rows]
    log_odds = smoother.leaving_out(rows, options, ["converged"])["value"]
    if log_odds.shape[1] == 1:
        log_likelihoods = log_expit(log_odds * (2 * sample.targets - 1))
    else:
        log_likelihoods = log_softmax(log_expit(log_odds), axis=1) * sample.targets
    return -float(np.average(log_likelihoods.sum(axis=1), weights=sample.prior_weights))

"""Platt's scaling of held-out scores to probabilities, for any number of classes.

A class's logit is `scores @ slopes + intercept`. All classes share the slopes, and each has its own
intercept. Newton's method minimises the cross-entropy between their softmax and Platt's smoothed
targets, which keep the optimum finite where the scores separate the classes.

No slope may be negative. Leaving a row out moves a model away from that row's label, so a model
that has learned nothing has leave-one-out scores that point the wrong way. A negative slope would
read the labels from them, and on new rows there is nothing to read.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import log_softmax

from ..core.arrays import Floats, Indices
from ..core.quantiles import weighted_quantile
from ..core.threads import WARNING_FILTERS_LOCK, single_threaded_blas
from ..linear.newton.loop import Point, newton
from .counts import effective_count

# Newton's decrement at which to stop. The step that follows leaves about its square.
_TOL = 1e-7
_MAX_ITER = 100
# Scores are margins or log-odds, so their unit is 1. A spread below this is rounding.
_LEAST_SPREAD = 1e-9
# A smoothed target is never met, so its loss grows with the score, and one wild row would flatten
# the slope. So no row counts as further out than this many times the median row, or the unit.
_FURTHEST = 10.0
# Sums of weights that differ by less than this share are equal but for rounding.
_TIE = 1e-12
# Added to the Hessian's diagonal, where a kind of score is constant or repeats another. It changes
# the steps and not the optimum.
_DAMPING = 1e-12


@dataclass(frozen=True)
class Calibration:
    """A slope for each kind of score, and an intercept for each class that has scores."""

    slopes: Floats
    intercepts: Floats
    converged: bool


def calibrate(scores: Floats, codes: Indices, counts: Floats, weights: Floats) -> Calibration:
    """Fit the map to `scores`, which are laid out as in `class_scores`.

    `codes` are the rows' classes. `counts` are their sample weights, which set the smoothing, and
    `weights` are those of their losses. Both are above 0.
    """
    # 1. Pull in the wild rows. Of two classes, the first scores 0.
    scores = _pulled_in(scores, counts)
    is_binary = scores.shape[1] == 1
    if is_binary:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=1)
    n_classes = scores.shape[1]

    # 2. Standardise the scores. A constant kind becomes 0, and so keeps a slope of 0.
    shares = weights / weights.sum()
    means = np.tensordot(shares, scores, axes=1)
    centred = scores - means
    spreads = np.sqrt(shares @ np.square(centred).mean(axis=1))
    factors = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > _LEAST_SPREAD)

    # 3. Minimise, from the best constant probabilities.
    targets = smoothed_targets(codes, counts, n_classes)
    objective = _CrossEntropy(centred * factors, targets, shares)
    start = np.concatenate([np.log(shares @ targets), np.zeros_like(spreads)])
    with single_threaded_blas():
        result = newton(objective, objective.at(start), _TOL, _MAX_ITER)

    # 4. Return to the units of the scores.
    slopes = result.theta[n_classes:] * factors
    intercepts = result.theta[:n_classes] - means @ slopes
    intercepts = np.diff(intercepts) if is_binary else intercepts - intercepts.mean()
    return Calibration(slopes, intercepts, converged=result.reason == "tol")


def smoothed_targets(codes: Indices, counts: Floats, n_classes: int) -> Floats:
    """(n + 1) / (n + 2) for a row's own class, of n observations. The others share the rest."""
    sizes = np.array([effective_count(counts[codes == code]) for code in range(n_classes)])
    rest = 1 / (sizes[codes, None] + 2)
    return np.where(codes[:, None] == np.arange(n_classes), 1 - rest, rest / (n_classes - 1))


def _pulled_in(scores: Floats, counts: Floats) -> Floats:
    """The scores, with each row that is beyond the limit scaled down to it."""
    sizes = np.abs(scores).max(axis=(1, 2))
    limit = _FURTHEST * max(1.0, weighted_quantile(sizes, counts, 0.5, _TIE))
    return scores * (limit / np.maximum(sizes, limit))[:, None, None]


@dataclass(frozen=True)
class _CrossEntropy:
    """The objective, as a `Method` of `newton`. Its theta is the intercepts, then the slopes."""

    scores: Floats
    targets: Floats
    shares: Floats

    def at(self, theta: Floats) -> Point:
        intercepts, slopes = np.split(theta, [self.targets.shape[1]])
        log_probabilities = log_softmax(self.scores @ slopes + intercepts, axis=1)
        loss = -float(self.shares @ (self.targets * log_probabilities).sum(axis=1))
        probabilities = np.exp(log_probabilities)
        errors = self.shares[:, None] * (probabilities - self.targets)
        gradient = np.concatenate([errors.sum(axis=0), np.tensordot(errors, self.scores)])
        return Point(theta, loss, loss, gradient, states=[probabilities])

    def step(self, point: Point) -> tuple[Floats, float]:
        """The step to the minimum of the quadratic model, among slopes that are not negative.

        With the Hessian as RᵀR, that model is ½‖R·theta − goal‖². R is upper triangular, so its
        last rows hold the slopes alone, and the intercepts can then meet the other rows exactly.
        """
        (probabilities,) = point.states
        n_classes = probabilities.shape[1]
        R = cholesky(self._hessian(probabilities))
        goal = R @ point.theta - solve_triangular(R, point.gradient, trans="T")
        with WARNING_FILTERS_LOCK:  # In SciPy 1.13, `nnls` swaps the warning filters too.
            slopes, _ = nnls(R[n_classes:, n_classes:], goal[n_classes:])
        remainder = goal[:n_classes] - R[:n_classes, n_classes:] @ slopes
        intercepts = solve_triangular(R[:n_classes, :n_classes], remainder)
        step = np.concatenate([intercepts, slopes]) - point.theta
        return step, float(point.gradient @ step)

    def _hessian(self, probabilities: Floats) -> Floats:
        """Made positive definite, so that it has a Cholesky factor."""
        weighted = self.shares[:, None] * probabilities
        of_intercepts = np.diag(weighted.sum(axis=0)) - weighted.T @ probabilities
        # Adding one number to all intercepts changes nothing. This holds their sum still.
        of_intercepts += 1 / len(of_intercepts)
        deviations = self.scores - probabilities[:, None, :] @ self.scores
        weighted_deviations = weighted[:, :, None] * deviations
        mixed = weighted_deviations.sum(axis=0)
        of_slopes = np.tensordot(weighted_deviations, deviations, axes=([0, 1], [0, 1]))
        hessian = np.block([[of_intercepts, mixed], [mixed.T, of_slopes]])
        return hessian + _DAMPING * np.eye(len(hessian))

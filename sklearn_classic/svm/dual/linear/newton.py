"""The screen for linear problems: Newton's method on a smoothed loss.

It is the augmented Lagrangian method with semismooth Newton steps in the primal: Y. Yan and Q. Li,
"An Efficient Augmented Lagrangian Method for Support Vector Machine", arXiv:1912.06800. A proximal
term about a β₀ raises the dual's diagonal from D to a curvature S, which smooths the kink of each
loss. The residuals r then give β = clip(((S − D)·β₀ − r) / S), and only the rows whose β is inside
its box enter the Hessian, Λ + ZᵀS⁻¹Z. As the steps go well, β₀ follows β and S falls towards D.
"""

from typing import NamedTuple

import numpy as np

from ....core.arrays import Floats
from ..losses import total_loss
from ..stack import Stack
from ..tolerances import MOST_INNER_ITERATIONS, ROUGH_GAP
from .features import Features, NewtonStep

# A step is short if the line search takes less than this share of it.
_SHORT = 0.4
# The screen ends after this many short steps: an interior-point method does better then.
_MOST_SHORT_STEPS = 8
# What a full step multiplies the smoothing by. Any faster, and the next steps are short.
_FALL = 0.55
# The line search ends when the slope has fallen to this share of its first value.
_FLAT = 0.05
# A variable at a bound is undecided within this many typical errors of a residual from the margin.
_BAND = 3


class Estimate(NamedTuple):
    """A model and multipliers inside their box, whose objective is about `suboptimality` too high.

    `smoothing` is S: for each variable, how far its residual moves with it.
    """

    theta: Floats
    beta: Floats
    suboptimality: float
    smoothing: Floats

    def reach(self, problem: Stack) -> Floats:
        """How far from the margin a row at a bound may lie, and yet be free at the optimum."""
        n_free = np.count_nonzero((problem.lower < self.beta) & (self.beta < problem.upper))
        variance = 2 * abs(self.suboptimality) * self.smoothing / np.maximum(n_free, 1)
        return _BAND * np.sqrt(variance)


def newton(
    problem: Stack, features: Features, start: Estimate, residuals: Floats, most_undecided: float
) -> Estimate:
    """Improve `start`, whose `residuals` are given, until few enough variables are undecided.

    `problem` is one row of a stack, and `features` has a row for each of its variables.
    """
    D = 0.0 if problem.diagonal is None else problem.diagonal
    theta = start.theta
    center = start.beta
    smoothing = start.smoothing
    n_short_steps = 0
    for _ in range(MOST_INNER_ITERATIONS):
        # 1. Find the multipliers of the smoothed loss.
        curvature = np.maximum(smoothing, D)
        unclipped = ((curvature - D) * center - residuals) / curvature
        beta = unclipped.clip(problem.lower, problem.upper)

        # 2. Step on the free rows. If none is, the nearest one gives the intercept a curvature.
        outside = np.where(problem.is_real, np.abs(beta - unclipped), np.inf)
        direction = features.newton_step(theta, beta, (outside == outside.min()) / curvature)
        length, beta = line_search(
            problem, features.penalty, theta, direction, unclipped, curvature
        )
        theta = theta + length * direction.step
        residuals = residuals + length * direction.moves

        # 3. Judge the error: the losses' part of the duality gap, and the last step's gain.
        loss = total_loss(problem, residuals)
        error = loss + beta @ problem.midpoint_gradient(beta, residuals) + length * direction.gain
        found = Estimate(theta, beta, float(error), curvature)

        # 4. End if the undecided variables are few, or if the steps stay short.
        is_close = error < ROUGH_GAP * (features.penalty * theta @ theta / 2 + loss)
        if is_close and length > _SHORT / 2:
            n_undecided = np.count_nonzero(np.abs(residuals) < found.reach(problem))
            if n_undecided <= most_undecided:
                break
        if length < _SHORT:
            n_short_steps += 1
            if n_short_steps == _MOST_SHORT_STEPS:
                break

        # 5. After a good step, smooth less.
        if length >= _SHORT:
            center = beta
            smoothing = smoothing * _FALL ** min(length, 1)
    return found


def line_search(
    problem: Stack,
    penalty: Floats,
    theta: Floats,
    direction: NewtonStep,
    unclipped: Floats,
    curvature: Floats,
) -> tuple[float, Floats]:
    """The share of the step to take, and β there: Newton's method on the slope, in a bracket."""
    step, moves, gain = direction
    penalty_slope = float(penalty * theta @ step)
    penalty_curvature = float(penalty * step @ step)
    rates = moves / curvature
    low = 0.0
    high = np.inf
    trial = 1.0
    for _ in range(MOST_INNER_ITERATIONS):
        length = trial
        moved = unclipped - length * rates
        beta = moved.clip(problem.lower, problem.upper)
        slope = penalty_slope + length * penalty_curvature - moves @ beta
        # The first slope is −2·gain.
        if abs(slope) <= _FLAT * 2 * gain or np.isnan(slope - gain):
            break

        if slope > 0:
            high = length
        else:
            low = length
        trial = length - slope / (penalty_curvature + (moves * rates) @ (beta == moved))
        if not low < trial < high:
            trial = min((low + high) / 2, 2 * length) if low > 0 else high / 4
    return float(length), beta

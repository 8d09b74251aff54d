"""Newton's method with a backtracking line search.

The exact, inexact and proximal methods differ only in how they find a step, and when they stop.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from ...core.arrays import EPSILON, Floats
from ..factorization.limits import BACKWARD_ERROR
from .equations import TINY

# So many steps in a row that improve neither the objective nor the decrement are a stall.
_PATIENCE = 10
# Armijo's constant, at its usual value.
_SUFFICIENT_DECREASE = 1e-4
# One backtrack keeps between a half and this share of the step.
_SHORTEST_BACKTRACK = 0.1
# An old Hessian serves, with BFGS updates, while steps cut the decrement to this share.
SLOWEST_GAIN = 0.5


@dataclass(frozen=True)
class Point:
    """The objective at `theta`, and the gradient of its smooth part: all but the L1 penalty.

    A classifier counts its rows that are misclassified or on the boundary, and those whose loss is
    negligible. `information` is the Hessian of `mean_loss`, where it was asked for. `curvature` is
    the matrix to step by: that Hessian, or an approximation. `states` may hold the loss's state
    for each block of rows, from which products with the Hessian follow.
    """

    theta: Floats
    value: float
    mean_loss: float
    gradient: Floats
    n_misclassified: int = 0
    n_saturated: int = 0
    information: Floats | None = None
    curvature: Floats | None = None
    states: list[Floats] = field(default_factory=list)

    @property
    def size(self) -> float:
        """What changes of `value` are relative to. Firth's objective may be 0, or below."""
        return max(abs(self.value), self.mean_loss, sys.float_info.min)

    def decrement(self, slope: float) -> float:
        """Newton's decrement √(gᵀH⁻¹g / objective), from the `slope` −gᵀH⁻¹g of Newton's step."""
        return math.sqrt(abs(slope) / self.size)


@dataclass(frozen=True)
class Result:
    """Where a solver ended, and why: "tol", "max_iter", "stalled", "diverged" or "separated".

    `point` is the last that was evaluated: on convergence, a negligible step short of `theta`.
    If there is no minimum, the objective falls for ever along `direction`. `overshot` says that a
    step of fixed length raised the objective. `loss_curve` is the objective after each step.
    Only the proximal method has a `duality_gap`.
    """

    theta: Floats
    point: Point
    reason: str
    direction: Floats | None = None
    overshot: bool = False
    loss_curve: list[float] = field(default_factory=list)
    duality_gap: float | None = None


@dataclass(frozen=True)
class History:
    """The objective after each step."""

    on_step: Callable[[], object] = lambda: None
    values: list[float] = field(default_factory=list)

    def add(self, value: float) -> None:
        self.values.append(value)
        self.on_step()


class Method(Protocol):
    """A way to find Newton's step."""

    def at(self, theta: Floats) -> Point:
        """Evaluate the objective, with whatever `step` needs."""

    def step(self, point: Point) -> tuple[Floats, float]:
        """The step to the minimum of the quadratic model, and the objective's slope along it."""


# Given a point, its step and whether the decrement is within `tol`: the result, or None to go on.
Stop = Callable[[Point, Floats, bool], Result | None]


def stop_on_decrement(point: Point, step: Floats, is_small: bool) -> Result | None:
    return Result(point.theta + step, point, "tol") if is_small else None


def newton(
    method: Method,
    point: Point,
    tol: float,
    max_iter: int,
    history: History | None = None,
    stop: Stop = stop_on_decrement,
) -> Result:
    """Step from `point` until `stop` gives a result, or `history` holds `max_iter` steps."""
    history = history or History()
    least_decrement = math.inf
    n_idle = 0
    while len(history.values) < max_iter:
        # 1. Minimise the quadratic model.
        step, slope = method.step(point)
        decrement = point.decrement(slope)

        # 2. Stop at the optimum, or where there proves to be none.
        if result := stop(point, step, decrement <= tol):
            history.add(result.point.value)
            return replace(result, loss_curve=history.values)

        # 3. Search along the step.
        previous = point
        point = line_search(method, point, step, slope)
        history.add(point.value)

        # 4. Give up if rounding prevents all progress.
        has_fallen = point.value < previous.value - BACKWARD_ERROR * previous.size
        n_idle = 0 if has_fallen or decrement < least_decrement else n_idle + 1
        least_decrement = min(least_decrement, decrement)
        if n_idle == _PATIENCE:
            return Result(point.theta, point, "stalled", loss_curve=history.values)
    return Result(point.theta, point, "max_iter", loss_curve=history.values)


def line_search(method: Method, point: Point, step: Floats, slope: float) -> Point:
    """The first point along `step` that falls enough, by Armijo's rule; `point` if none does."""
    # Nearly dependent columns have large coefficients, whose terms cancel in every score.
    noise = (BACKWARD_ERROR + EPSILON * np.abs(point.theta).sum()) * point.size
    length = 1.0
    while length > TINY:
        trial = method.at(point.theta + length * step)
        rise = trial.value - point.value
        if rise <= _SUFFICIENT_DECREASE * length * slope + noise:
            return trial
        # The minimum of the parabola through the two values and the slope.
        share = -slope * length / (2 * (rise - slope * length))
        length *= min(1 / 2, max(_SHORTEST_BACKTRACK, share))
    return point

"""Gradient descent on the logistic objective, with a fixed learning rate."""

import numpy as np

from ...core.arrays import Floats
from ...core.design.blocks import Scaling
from ..factorization.limits import BACKWARD_ERROR
from ..newton.equations import TINY
from ..newton.loop import History, Point, Result
from .objective import Objective
from .records import Settings

# Past this, a number is on its way to overflow.
_DIVERGED = 1 / TINY


def gradient_descent(objective: Objective, theta: Floats, settings: Settings) -> Result:
    """Apply θ ← θ − eta·gradient, on standardised columns or on raw ones.

    Either way it stops on the gradient by standardised columns, which no choice of units can hide.
    A run that diverges ends at the best point that it saw.
    """
    history = History(settings.on_step)
    point = objective.at(theta)
    best = point
    overshot = False
    for _ in range(settings.max_iter):
        # 1. Step.
        stepped = _step(objective, point, settings)
        if stepped is None:
            history.add(best.value)
            return Result(best.theta, best, "diverged", overshot=True, loss_curve=history.values)
        point = stepped
        history.add(point.value)

        # 2. Stop at the optimum.
        if np.abs(point.gradient).max() <= settings.tol:
            return Result(point.theta, point, "tol", loss_curve=history.values)

        # 3. Keep the best point, and note any rise from it.
        overshot |= point.value > best.value * (1 + BACKWARD_ERROR)
        if point.value < best.value:
            best = point
    return Result(point.theta, point, "max_iter", overshot=overshot, loss_curve=history.values)


def _step(objective: Objective, point: Point, settings: Settings) -> Point | None:
    """The next point, unless its coefficients or its value have diverged."""
    with np.errstate(over="ignore", invalid="ignore"):
        gradient = point.gradient
        if not settings.standardize:
            gradient = _raw_gradient(objective.design.scaling, gradient)
        theta = point.theta - settings.eta * gradient
        if not np.abs(theta).max() < _DIVERGED:
            return None
        stepped = objective.at(theta)
    return stepped if stepped.value < _DIVERGED else None


def _raw_gradient(scaling: Scaling, gradient: Floats) -> Floats:
    """The gradient by raw coefficients, as the change of design coefficients that it makes."""
    by_intercept = gradient[0] * scaling.intercept
    by_coef = scaling.scale[:, None] * gradient[int(scaling.intercept) :]
    return scaling.from_caller(by_coef + np.outer(scaling.center, by_intercept), by_intercept)

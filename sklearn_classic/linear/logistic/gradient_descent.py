"""Gradient descent on the logistic objective, with a fixed learning rate."""

import numpy as np

from ...core.arrays import Floats
from ...core.design.blocks import Scaling
from ..factorization.limits import BACKWARD_ERROR
from ..newton.equations import TINY
from ..newton.loop import History, Result
from .objective import Objective
from .records import Settings


def gradient_descent(objective: Objective, theta: Floats, eta: float, settings: Settings) -> Result:
    """Apply θ ← θ − eta·gradient, on standardised columns or on raw ones.

    Either way it stops on the gradient by standardised columns, which no choice of units can hide.
    A run that diverges ends at the best point that it saw.
    """
    scaling, history = objective.design.scaling, History(settings.on_step)
    point = best = objective.at(theta)
    overshot = False
    for _ in range(settings.max_iter):
        with np.errstate(over="ignore", invalid="ignore"):
            gradient = (
                point.gradient if settings.standardize else _raw_gradient(scaling, point.gradient)
            )
            theta = point.theta - eta * gradient
            # Past 1 / TINY, a number is on its way to overflow.
            in_range = np.abs(theta).max() < 1 / TINY
            point = objective.at(theta) if in_range else point
        if not (in_range and point.value < 1 / TINY):
            history.add(best.value)
            return Result(best.theta, best, "diverged", overshot=True, loss_curve=history.values)
        history.add(point.value)
        if np.abs(point.gradient).max() <= settings.tol:
            return Result(theta, point, "tol", loss_curve=history.values)
        overshot |= point.value > best.value * (1 + BACKWARD_ERROR)
        best = point if point.value < best.value else best
    return Result(theta, point, "max_iter", overshot=overshot, loss_curve=history.values)


def _raw_gradient(scaling: Scaling, gradient: Floats) -> Floats:
    """The gradient by raw coefficients, as the change of design coefficients that it makes."""
    by_intercept = gradient[0] * scaling.intercept
    by_coef = scaling.scale[:, None] * gradient[int(scaling.intercept) :]
    return scaling.from_caller(by_coef + np.outer(scaling.center, by_intercept), by_intercept)

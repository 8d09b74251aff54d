"""The losses of the primal problems, and the intercept that makes their sum least."""

import numpy as np

from ...core.arrays import Floats
from .problem import Problems
from .stack import Stack
from .tolerances import MOST_INNER_ITERATIONS, SUM_TOLERANCE

# The slope in b is a sum of multipliers. Below this share of their sizes, it is only rounding.
_SLOPE_ROUNDING = 1e-14


def losses(stack: Stack | Problems, residuals: Floats) -> Floats:
    """The loss of each variable, from its f + q."""
    if stack.diagonal is None:
        return -np.minimum(stack.upper * residuals, stack.lower * residuals)
    best = (-residuals / stack.diagonal).clip(stack.lower, stack.upper)
    return -best * (residuals + stack.diagonal * best / 2)


def total_loss(stack: Stack, residuals: Floats) -> Floats:
    """The sum of the `losses` in each problem."""
    return losses(stack, residuals).sum(axis=-1)


def rounding_loss(stack: Stack, residuals: Floats, errors: Floats) -> Floats:
    """How much the primal objective rises if every residual is off by its error, the worse way."""
    worst = np.maximum(losses(stack, residuals + errors), losses(stack, residuals - errors))
    return (worst - losses(stack, residuals)).sum(axis=1)


def best_intercept(stack: Stack, residuals: Floats) -> Floats:
    """The b of least primal objective, given f − b + q. Of several, a hinge takes the middle."""
    kinks = -residuals
    if stack.diagonal is None:
        return _piecewise_linear_minimum(stack, kinks)
    return _piecewise_quadratic_minimum(stack, stack.diagonal, kinks)


def _piecewise_linear_minimum(stack: Stack, kinks: Floats) -> Floats:
    """The slope in b starts at total − Σ upper, and rises at each kink by the width of its box."""
    n_problems, n_variables = kinks.shape
    firsts = np.arange(n_problems)[:, None] * n_variables
    order = kinks.argsort(axis=1) + firsts
    rises = (stack.upper - stack.lower).take(order).cumsum(axis=1)
    rise_to_zero = stack.upper.sum(axis=1, keepdims=True) - stack.total

    # The slope may be 0, but for rounding, all the way from one kink to another.
    slack = SUM_TOLERANCE * np.minimum(rise_to_zero, rises[:, -1:] - rise_to_zero)
    left = (rises[:, :-1] < rise_to_zero - slack).sum(axis=1, keepdims=True)
    right = (rises[:, :-1] < rise_to_zero + slack).sum(axis=1, keepdims=True)
    ends = order.take(np.hstack([left, right]) + firsts)
    return kinks.take(ends).sum(axis=1) / 2


def _piecewise_quadratic_minimum(stack: Stack, diagonal: Floats, kinks: Floats) -> Floats:
    """The slope in b is continuous and piecewise linear: Newton's method on it, in a bracket."""
    low = (kinks - diagonal * stack.upper).min(axis=1)
    high = (kinks - diagonal * stack.lower).max(axis=1)
    # The linear back end's scores have an intercept already, so its b is near 0.
    intercept = np.clip(0.0, low, high)
    for _ in range(MOST_INNER_ITERATIONS):
        unclipped = (kinks - intercept[:, None]) / diagonal
        beta = unclipped.clip(stack.lower, stack.upper)
        slope = stack.total - beta.sum(axis=1)
        curvature = np.sum((beta == unclipped) / diagonal, axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            trial = intercept - slope / curvature

        is_sloped = np.abs(slope) > _SLOPE_ROUNDING * np.abs(beta).sum(axis=1)
        low = np.where(slope < 0, intercept, low)
        high = np.where(slope > 0, intercept, high)
        is_inside = (low < trial) & (trial < high)
        following = np.where(is_inside, trial, (low + high) / 2)
        is_moving = is_sloped & (trial != intercept) & (following != intercept)
        if not is_moving.any():
            break
        intercept = np.where(is_moving, following, intercept)
    return intercept

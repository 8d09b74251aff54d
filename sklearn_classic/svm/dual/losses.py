"""The losses of the primal problems, and the intercept that makes their sum least."""

import numpy as np

from ...core.arrays import Floats
from .problem import Problems
from .stack import Stack
from .tolerances import SUM_TOLERANCE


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
    """The b of least primal objective, or the middle of them, given f − b + q."""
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
    """The slope in b is continuous, and linear between knots: bisect to its zero."""

    def slope(intercept: Floats) -> Floats:
        beta = ((kinks - intercept[:, None]) / diagonal).clip(stack.lower, stack.upper)
        return stack.total - beta.sum(axis=1)

    knots = np.sort(np.hstack([kinks - diagonal * stack.upper, kinks - diagonal * stack.lower]))
    n_problems, n_knots = knots.shape
    problems = np.arange(n_problems)
    low = np.zeros(n_problems, dtype=np.intp)
    high = np.full(n_problems, n_knots - 1)
    for _ in range(n_knots.bit_length()):
        middle = (low + high) // 2
        is_below = slope(knots[problems, middle]) < 0
        low = np.where(is_below, middle, low)
        high = np.where(is_below, high, middle)

    left = knots[problems, low]
    right = knots[problems, high]
    left_slope = slope(left)
    rise = slope(right) - left_slope
    return left - left_slope * (right - left) / np.where(rise > 0, rise, np.inf)

"""The one dual problem of every SVM, and the arithmetic that certifies an answer to it.

    minimise ½βᵀKβ + qᵀβ   subject to   lower ≤ β ≤ upper,  Σβ = 0

The model is f(x) = Σ βᵢ·K(xᵢ, x) + b. With the residual rᵢ = f(xᵢ) + qᵢ, its primal objective is

    ½‖w‖² + Σ upperᵢ·max(0, −rᵢ) − lowerᵢ·max(0, rᵢ)

and the dual objective, which is never above it, is −(½βᵀKβ + qᵀβ).
"""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Floats, Indices

# Sums of bounds that differ by less than this share of their total are equal but for rounding.
_BALANCED = 1e-12


@dataclass(frozen=True)
class DualProblem:
    """Variable i belongs to row `rows[i]` of X, and has the linear term `linear[i]`, or qᵢ.

    A row may have no variable, one or two. Bounds are finite, and one of each pair is 0.
    """

    rows: Indices
    linear: Floats
    lower: Floats
    upper: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def by_row(self, values: Floats, n_rows: int) -> Floats:
        """Sum one value for each variable into one for each row of X."""
        return np.bincount(self.rows, values, n_rows).astype(np.float64, copy=False)


@dataclass(frozen=True)
class DualSolution:
    """A feasible `beta`, one for each variable, with its intercept and its true relative gap.

    `squared_norm` is ‖w‖². `stop_reason` is "tol" if the gap is within the tolerance, and
    otherwise "max_iter" or "stalled". `coef` is w itself, from a solver that holds it.
    """

    beta: Floats
    intercept: float
    squared_norm: float
    gap: float
    n_iter: int
    stop_reason: str
    coef: Floats | None = None


@dataclass(frozen=True)
class Certificate:
    """The best intercept for a model, and the two objectives that enclose the optimum."""

    intercept: float
    primal: float
    dual: float

    @property
    def gap(self) -> float:
        """(primal − dual) / primal. A primal of 0 is optimal, as none is negative."""
        return max(0.0, (self.primal - self.dual) / self.primal) if self.primal != 0 else 0.0


def classification_problem(signs: Floats, costs: Floats) -> DualProblem:
    """The dual of ½‖w‖² + Σ cost·max(0, 1 − sign·f), in β = sign·α.

    Both arguments have one entry for each row of X. A row of cost 0 gets no variable.
    """
    rows = np.flatnonzero(costs > 0)
    signs = signs[rows].astype(np.float64)
    bounds = signs * costs[rows]
    return DualProblem(rows, -signs, np.minimum(bounds, 0), np.maximum(bounds, 0))


def regression_problem(targets: Floats, costs: Floats, epsilon: float) -> DualProblem:
    """The dual of ½‖w‖² + Σ cost·max(0, |target − f| − epsilon).

    The first half of the variables pull f up, and the second half pull it down on the same rows.
    """
    rows = np.flatnonzero(costs > 0)
    targets, costs, zeros = targets[rows], costs[rows], np.zeros(len(rows))
    return DualProblem(
        np.concatenate([rows, rows]),
        np.concatenate([epsilon - targets, -epsilon - targets]),
        np.concatenate([zeros, -costs]),
        np.concatenate([costs, zeros]),
    )


def total_loss(problem: DualProblem, residuals: Floats) -> float:
    """The primal objective without its ½‖w‖², from f + q for each variable."""
    return float(np.maximum(-problem.upper * residuals, -problem.lower * residuals).sum())


def best_intercept(problem: DualProblem, values: Floats) -> float:
    """The b of least loss, or the middle of them, given f − b at the row of each variable."""
    # The loss is piecewise linear in b. Its slope starts at −Σ upper and rises at each kink.
    kinks = -(values + problem.linear)
    order = np.argsort(kinks)
    rises = np.cumsum((problem.upper - problem.lower)[order])
    level = problem.upper.sum()
    slack = _BALANCED * min(level, -problem.lower.sum())
    ends = np.searchsorted(rises, [level - slack, level + slack])
    return float(kinks[order[np.minimum(ends, len(order) - 1)]].mean())


def certify(problem: DualProblem, beta: Floats, values: Floats) -> Certificate:
    """Certify a feasible `beta`, given `values` = Kβ: f − b at the row of each variable."""
    squared_norm = float(beta @ values)
    return certify_pair(problem, beta, values, squared_norm, squared_norm)


def certify_pair(
    problem: DualProblem, beta: Floats, values: Floats, primal_square: float, dual_square: float
) -> Certificate:
    """Certify a w that is held apart from `beta`.

    `values` and `primal_square`, ‖w‖², come from w; `dual_square` is βᵀKβ.
    """
    intercept = best_intercept(problem, values)
    primal = primal_square / 2 + total_loss(problem, values + intercept + problem.linear)
    return Certificate(intercept, primal, -dual_square / 2 - float(problem.linear @ beta))

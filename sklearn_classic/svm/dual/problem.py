"""The one dual problem of every SVM, and the reduction of each SVM to it.

    minimise ½βᵀ(K + D)β + qᵀβ   subject to   lower ≤ β ≤ upper,  Σβ = total

β are the Lagrange multipliers of the primal's constraints, with their signs, and D is diagonal.
The model is f(x) = Σ βᵢ·K(xᵢ, x) + b. With the residual rᵢ = f(xᵢ) + qᵢ, its primal objective is

    ½‖w‖² + b·total + Σ lossᵢ,   where lossᵢ is the largest −t·rᵢ − ½Dᵢt² for t in the box of βᵢ

and the dual objective, which is never above it, is −(½βᵀ(K + D)β + qᵀβ).

LIBSVM also reduces all its machines to one QP: C.-C. Chang and C.-J. Lin, "LIBSVM: a Library for
Support Vector Machines", https://www.csie.ntu.edu.tw/~cjlin/libsvm/.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...core.arrays import Floats, Indices, Mask

# A sum within this share of the sum of magnitudes is 0 but for rounding.
SUM_ROUNDING = 1e-14
# The one-class objective is −½‖w‖², and is 0 where the rows surround the origin. Below this share
# of its largest size, rounding leaves it too few digits for a relative gap.
_LEAST_ONE_CLASS = 1e-8


@dataclass(frozen=True, eq=False)
class Problems:
    """Dual problems of the given `sizes`, with their variables end to end.

    Variable i belongs to row `rows[i]` of X, and has the linear term `linear[i]`, or qᵢ. A row may
    have no variable, one or two. Every box holds 0. `diagonal` is D, above 0 throughout, or None
    for 0; only with a diagonal may a bound be infinite. A gap is relative to the primal objective,
    or to `least_objective` if that is larger. `score_unit` is the size of a typical f: 1 for a
    margin, and the spread of y in a regression.
    """

    sizes: Indices
    rows: Indices
    linear: Floats
    lower: Floats
    upper: Floats
    diagonal: Floats | None = None
    total: float = 0.0
    least_objective: float = 0.0
    score_unit: float = 1.0
    is_regression: bool = False

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Indices:
        """The first variable of each problem."""
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def owners(self) -> Indices:
        """The problem of each variable."""
        return np.arange(len(self)).repeat(self.sizes)

    @property
    def costs(self) -> Floats:
        """Each variable's C·weight, but for a factor: the width of its box, or else 1 / D."""
        return self.upper - self.lower if self.diagonal is None else 1 / self.diagonal

    def each(self, reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Reduce one value for each variable to one for each problem."""
        return reduction.reduceat(values, self.starts)

    def part(self, which: slice) -> "Problems":
        """Some consecutive problems."""
        first, sizes = self.starts[which][0], self.sizes[which]
        return replace(self, sizes=sizes, **_indexed(self, slice(first, first + sizes.sum())))

    def stack(self, which: Indices) -> tuple["Stack", Indices]:
        """Some problems as a stack, and for each of its entries the variable that it copies."""
        offsets = np.arange(self.sizes[which].max())
        is_real = offsets < self.sizes[which, None]
        variables = self.starts[which, None] + offsets * is_real
        stack = Stack(
            **_indexed(self, variables), total=self.total, least_objective=self.least_objective
        )
        far: Any = np.inf
        if stack.diagonal is not None:
            # cvxopt needs finite bounds. A β that beats β = 0 has ½βᵀDβ + qᵀβ ≤ 0, and so
            # βᵀDβ ≤ 4·qᵀD⁻¹q by the Cauchy-Schwarz inequality: these bounds cut none of them off.
            size = np.sum(stack.linear**2 / stack.diagonal, axis=1, keepdims=True)
            far = 2 * np.sqrt(size) / np.sqrt(stack.diagonal)
        far = np.where(is_real, far, 0)
        return replace(
            stack, lower=stack.lower.clip(-far), upper=stack.upper.clip(max=far)
        ), variables

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The problems of all `parts`, which have one loss and one total."""
        names = [name for name in ("sizes", *_BY_VARIABLE) if getattr(parts[0], name) is not None]
        arrays: Any = {name: np.concatenate([getattr(p, name) for p in parts]) for name in names}
        return replace(parts[0], **arrays)


_BY_VARIABLE = "rows", "linear", "lower", "upper", "diagonal"


def _indexed(problems: "Problems | Stack", index: Any) -> dict[str, Any]:
    arrays = {name: getattr(problems, name) for name in _BY_VARIABLE}
    return {name: None if each is None else each[index] for name, each in arrays.items()}


@dataclass(frozen=True, eq=False)
class Stack:
    """Problems as the rows of tables, so that one NumPy call works on them all.

    All bounds are finite. A short problem is padded with variables whose box is the point 0.
    `constant` is added to both objectives. `linear` is the caller's q plus `shift`, a column.
    """

    rows: Indices
    linear: Floats
    lower: Floats
    upper: Floats
    diagonal: Floats | None = None
    total: float = 0.0
    least_objective: float = 0.0
    constant: float = 0.0
    shift: Floats | float = 0.0

    def at(self, index: Any) -> "Stack":
        """The part of every table at `index`."""
        return replace(self, **_indexed(self, index))

    @cached_property
    def is_real(self) -> Mask:
        """False for the padding."""
        return self.upper > self.lower

    @cached_property
    def signs(self) -> Floats:
        """1 where the loss is in a residual below 0, −1 where it is in one above, 0 for both."""
        return 1.0 * (self.upper > 0) - (self.lower < 0)

    def gradient(self, beta: Floats, residuals: Floats) -> Floats:
        """The gradient of the dual's Lagrangian, f + q + Dβ, from the residuals f + q."""
        return residuals if self.diagonal is None else residuals + self.diagonal * beta


@dataclass(frozen=True)
class Solutions:
    """A feasible `beta` for each variable of some `Problems`, and the rest for each problem.

    `squared_norm` is ‖w‖², `dual_square` is βᵀKβ, and `gap` is the true relative duality gap.
    `stop_reason` is "tol" if that is within the tolerance, and otherwise "max_iter", "stalled", or
    "breakdown" if cvxopt failed. `failure` is the text of cvxopt's last error, or "".
    `is_constant` says that w = 0 is as near the optimum as the solution has been shown to be.
    `coef` is w under the linear kernel, or the landmarks' coefficients, and else has no columns.
    """

    beta: Floats
    intercept: Floats
    squared_norm: Floats
    dual_square: Floats
    gap: Floats
    n_iter: Indices
    stop_reason: np.ndarray
    failure: np.ndarray
    is_constant: Mask
    coef: Floats

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, problems: Indices | slice, variables: Indices | slice) -> "Solutions":
        beta, *others = vars(self).values()
        return Solutions(beta[variables], *(values[problems] for values in others))


def classification_problems(
    sizes: Indices, rows: Indices, signs: Floats, costs: Floats, loss: str = "hinge"
) -> Problems:
    """The duals of ½‖w‖² + Σ cost·max(0, 1 − sign·f), or of that with the "squared_hinge".

    β is sign·α. `signs` and `costs` have an entry for each of `rows`, and the costs are above 0.
    """
    bounds, diagonal = (signs * costs, None) if loss == "hinge" else (signs * np.inf, 0.5 / costs)
    return Problems(sizes, rows, -signs, np.minimum(bounds, 0), np.maximum(bounds, 0), diagonal)


def regression_problem(
    targets: Floats, costs: Floats, epsilon: float, spread: float = 1.0
) -> Problems:
    """The dual of ½‖w‖² + Σ cost·max(0, |target − f| − epsilon), on the rows that have a cost.

    Each row has one variable that raises f and one that lowers it. With epsilon = 0 only their sum
    would be determined, so they are a single variable.
    """
    rows = np.flatnonzero(costs > 0)
    targets, costs, zeros = targets[rows], costs[rows], np.zeros(len(rows))
    if epsilon == 0:
        linear = -targets
        lower = -costs
        upper = costs
    else:
        rows = np.concatenate([rows, rows])
        linear = np.concatenate([epsilon - targets, -epsilon - targets])
        lower = np.concatenate([zeros, -costs])
        upper = np.concatenate([costs, zeros])
    sizes = np.array([len(rows)])
    return Problems(sizes, rows, linear, lower, upper, score_unit=spread, is_regression=True)


def one_class_problem(weights: Floats, nu: float, kernel_size: float) -> Problems:
    """The dual of ½‖w‖² + b·nu·Σ weight + Σ weight·max(0, −f), the one-class SVM.

    `kernel_size` is a typical value of K's diagonal.
    """
    rows = np.flatnonzero(weights > 0)
    zeros, total = np.zeros(len(rows)), nu * float(weights[rows].sum())
    least = _LEAST_ONE_CLASS * total**2 * kernel_size
    return Problems(np.array([len(rows)]), rows, zeros, zeros, weights[rows], None, total, least)


def made_feasible(stack: Stack, beta: Floats, among: Mask | bool = True) -> Floats:
    """A point near `beta` that is inside its boxes and has the right sums.

    Only the free variables `among` those given move, if that is enough. Otherwise those of the
    heavier sign shrink or, if the sum has to grow in size, every variable that has room moves.
    """
    lower, upper = stack.lower, stack.upper
    beta = beta.clip(lower, upper)
    excess = beta.sum(axis=1, keepdims=True) - stack.total
    is_off = np.abs(excess) > SUM_ROUNDING * np.abs(beta).sum(axis=1, keepdims=True)
    if not is_off.any():
        return beta
    # No variable takes more than the whole excess, so that a far bound does not draw all of it.
    room = np.minimum(np.where(excess > 0, beta - lower, upper - beta), np.abs(excess))
    shares = np.where(excess * stack.total < 0, room, np.maximum(beta * np.sign(excess), 0))
    for fewer in (shares * among, room * (among & (beta > lower) & (beta < upper))):
        shares = np.where(fewer.sum(axis=1, keepdims=True) < np.abs(excess), shares, fewer)
    moved = beta - excess * (shares / shares.sum(axis=1, keepdims=True))
    return np.where(is_off, moved.clip(lower, upper), beta)

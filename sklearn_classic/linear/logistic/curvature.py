"""Newton's step from a Hessian that is formed and factored at every point."""

from collections import deque
from collections.abc import Sequence
from functools import partial

import numpy as np

from ...core.arrays import Floats
from ...core.conjugate_gradients import Operator
from ..factorization.qr import triangular_inverse
from ..newton.equations import cholesky_solve, damped_cholesky
from ..newton.loop import Point
from .objective import Objective

# The memory of L-BFGS, as in SciPy.
_MAX_SECANTS = 10


class Secants:
    """Limited-memory BFGS: corrections to an inexact Hessian, from the last changes of gradient."""

    def __init__(self) -> None:
        self.pairs: deque[tuple[Floats, Floats]] = deque(maxlen=_MAX_SECANTS)
        self.last: Point | None = None

    def solve(self, inverse: Operator, point: Point) -> Floats:
        """Learn from the move to `point`, and apply the corrected `inverse` to its gradient."""
        if self.last is not None:
            step = point.theta - self.last.theta
            change = point.gradient - self.last.gradient
            if np.vdot(step, change) > 0:
                self.pairs.append((step, change))
        self.last = point
        return _two_loop(inverse, self.pairs, point.gradient)


class ExactHessian:
    """Steps by each point's `curvature`, with L-BFGS updates where that is not the Hessian."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.secants = Secants()

    def at(self, theta: Floats) -> Point:
        return self.objective.at(theta, with_hessian=True)

    def step(self, point: Point) -> tuple[Floats, float]:
        assert point.curvature is not None
        inverse = inverse_hessian(self.objective, point.curvature)
        is_exact = point.curvature is point.information
        step = -inverse(point.gradient) if is_exact else -self.secants.solve(inverse, point)
        return step, float(np.vdot(point.gradient, step))


def inverse_hessian(objective: Objective, information: Floats, floor: float = 0.0) -> Operator:
    """The product with (information + the penalty's Hessian + floor·I)⁻¹."""
    if objective.factor is not None:
        T = objective.T
        upper = damped_cholesky(information + objective.penalty_hessian, floor)
        return lambda gradient: T @ cholesky_solve(upper, T.T @ gradient)
    hessian = information.copy()
    ridge = np.tile(2 * objective.penalty.l2, objective.n_outputs)
    np.fill_diagonal(hessian, hessian.diagonal() + ridge)
    return partial(cholesky_solve, damped_cholesky(hessian, floor))


def inverse_root(hessian: Floats) -> Floats:
    """L with LLᵀ = H⁻¹. If rounding has left H indefinite, it is damped as little as will do."""
    return triangular_inverse(damped_cholesky(hessian))


def _two_loop(
    inverse: Operator, secants: Sequence[tuple[Floats, Floats]], gradient: Floats
) -> Floats:
    """L-BFGS's two-loop recursion."""
    if not secants:
        return inverse(gradient)
    *earlier, (step, change) = secants
    curvature = np.vdot(step, change)
    alpha = np.vdot(step, gradient) / curvature
    result = _two_loop(inverse, earlier, gradient - alpha * change)
    return result + (alpha - np.vdot(change, result) / curvature) * step

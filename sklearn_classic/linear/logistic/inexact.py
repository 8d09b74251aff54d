"""Newton's step where a Hessian costs many gradients, so that few are formed, or none.

Steps come from conjugate gradients (Newton-CG), until a factored Hessian would be cheaper. One is
then formed and reused: as the initial matrix of L-BFGS while that converges quickly, and then as
the preconditioner. So the total is within a small factor of the cheaper method's, whichever it is.
"""

import math
from functools import partial

import numpy as np

from ...core.arrays import Floats
from ...core.conjugate_gradients import Operator
from ...core.design.blocks import Block
from ...core.design.cost import BLAS, cholesky_cost
from ..factorization.limits import MAX_TERMS, SUM_ROUNDING
from ..newton.equations import MAX_CG_STEPS, TINY, truncated_cg
from ..newton.loop import SLOWEST_GAIN, Point
from .curvature import Secants, inverse_hessian, inverse_root
from .losses import hessian_product
from .objective import Objective

# Bounds on the forcing term, the share of the residual that conjugate gradients leave. Between
# them it is the root of the decrement, which makes convergence superlinear.
_LOOSEST_FORCING = 0.35
_TIGHTEST_FORCING = 0.01
# The weight of the loss's diagonal beside the penalty's, in a diagonal preconditioner. On text the
# Hessian is mostly the penalty's plus a matrix of low rank, whose diagonal misleads.
_DIAGONAL_SHARE = 0.3
# One Gram matrix can precondition all the outputs. It is formed at once if it costs no more than so
# many products, and again whenever conjugate gradients have cost so many times as much as it does.
_SHARED_INTERVAL = 10
# A Hessian that costs no more products than this is formed at every step.
_CHEAP_HESSIAN = 2.5
# So is one of a few milliseconds, in a cold fit: exact steps end at rounding, not just at `tol`.
_QUICK_HESSIAN = 2.5e6
# Conjugate gradients aim no lower than a decrement of `tol` divided by this.
_TOL_MARGIN = 3


def hessian_cost(objective: Objective) -> float:
    """The time to form and factor a Hessian, in products with it. Infinite if it is too large."""
    design = objective.design
    n_outputs = objective.n_outputs
    if objective.n_terms > MAX_TERMS:
        return math.inf
    grams = design.gram_cost * n_outputs * (n_outputs + 1) / 2
    if not design.is_sparse:
        # Dense rows can give all the outputs' Gram matrices in one product.
        in_one = design.n_rows * objective.n_terms * (2 + BLAS * objective.n_terms / 2)
        grams = min(grams, in_one)
    return (grams + cholesky_cost(objective.n_terms)) / design.product_cost(n_outputs)


def _shared_cost(objective: Objective) -> float:
    """The same for one Gram matrix that serves all of several outputs."""
    design = objective.design
    if objective.n_outputs == 1 or design.width > min(MAX_TERMS, design.n_rows):
        return math.inf
    cost = design.gram_cost + 2 * cholesky_cost(design.width)
    return cost / design.product_cost(objective.n_outputs)


class LazyHessian:
    """Steps by an old Hessian or by conjugate gradients. `information` is one to begin with.

    Costs are counted in products with the Hessian.
    """

    def __init__(self, objective: Objective, tol: float, information: Floats | None = None) -> None:
        self.objective = objective
        self.tol = tol
        self._hessian_cost = hessian_cost(objective)
        self._shared_cost = _shared_cost(objective)
        self._next_shared = 0 if self._shared_cost <= _SHARED_INTERVAL else self._shared_cost
        self._preconditioner: Operator | None = None
        self._adopt(information)

    def at(self, theta: Floats) -> Point:
        return self.objective.at(theta)

    def step(self, point: Point) -> tuple[Floats, float]:
        step = self._quasi_newton(point)
        if step is None and self._pays_to_form():
            self._adopt(self.objective.at(point.theta, with_hessian=True).information)
            step = self._quasi_newton(point)
        if step is None:
            step = self._newton_cg(point)
        slope = -float(np.vdot(point.gradient, step))
        self._decrement = point.decrement(slope)
        return -step, slope

    def _pays_to_form(self) -> bool:
        """Whether conjugate gradients have cost half a Hessian, and would cost a whole one more."""
        if self._spent < self._hessian_cost / 2:
            return False
        digits_left = math.log10(max(self._decrement, TINY) / max(self.tol, TINY))
        expected_cost = digits_left * self._steps_per_digit
        # That forecast may stay too low, so what has been spent also has a limit.
        return expected_cost >= self._hessian_cost or self._spent >= 2 * self._hessian_cost

    def _adopt(self, information: Floats | None) -> None:
        """Step by this Hessian from now on, if there is one, and count the cost afresh."""
        self.information = information
        self._spent = 0
        self._decrement = math.inf
        self._steps_per_digit = 0.0
        self._secants = None if information is None else Secants()
        if information is not None:
            floor = SUM_ROUNDING * np.diag(information).mean()
            self._preconditioner = inverse_hessian(self.objective, information, floor)

    def _quasi_newton(self, point: Point) -> Floats | None:
        """The L-BFGS step, for as long as each one cuts the decrement enough."""
        if self._secants is None or self._preconditioner is None:
            return None
        step = self._secants.solve(self._preconditioner, point)
        decrement = point.decrement(float(np.vdot(point.gradient, step)))
        if decrement <= SLOWEST_GAIN * self._decrement:
            return step
        self._secants = None
        return None

    def _newton_cg(self, point: Point) -> Floats:
        objective = self.objective
        state = objective.state(point)
        precondition = self._preconditioner_at(state)
        forcing = self._next_forcing()
        limit = int(min(MAX_CG_STEPS, 2 * self._hessian_cost + 1))
        times = partial(times_hessian, objective, state)
        step, n_steps = truncated_cg(times, precondition, point.gradient, forcing, limit)
        self._spent += n_steps + 1
        self._steps_per_digit = (n_steps + 1) / -math.log10(forcing)
        return step

    def _preconditioner_at(self, state: Floats) -> Operator:
        """An old Hessian; or else a Gram matrix that the outputs share; or else the diagonal."""
        if self.information is None and self._spent >= self._next_shared:
            self._preconditioner = _shared_preconditioner(self.objective, state)
            self._next_shared = self._spent + _SHARED_INTERVAL * self._shared_cost
        return self._preconditioner or _diagonal_preconditioner(self.objective, state)

    def _next_forcing(self) -> float:
        # The next decrement will be about the last one times the last forcing term.
        expected = self._decrement * _forcing(self._decrement)
        enough_to_finish = self.tol / _TOL_MARGIN / max(expected, TINY)
        return min(_LOOSEST_FORCING, max(_forcing(expected), enough_to_finish))


def _forcing(decrement: float) -> float:
    return min(_LOOSEST_FORCING, max(_TIGHTEST_FORCING, math.sqrt(decrement)))


def times_hessian(objective: Objective, state: Floats, change: Floats) -> Floats:
    """The product with the Hessian, from the loss's `state` in every row."""
    visit = partial(hessian_product, objective.loss, change)
    product = objective.design.reduce(visit, state, objective.weights)
    product += objective.penalty.ridge_gradient(change)
    return product


def _diagonal_preconditioner(objective: Objective, state: Floats) -> Operator:
    """The inverse of the diagonal of the outputs' mean Hessian."""
    weights = objective.weights * objective.loss.mean_curvature(state)
    diagonal = objective.design.reduce(Block.gram_diagonal, weights)
    diagonal[int(objective.design.scaling.intercept) :] *= _DIAGONAL_SHARE
    return partial(np.multiply, 1 / (diagonal + _floor(objective, weights))[:, None])


def _shared_preconditioner(objective: Objective, state: Floats) -> Operator:
    """The inverse of the mean of the outputs' own Hessians."""
    weights = objective.weights * objective.loss.mean_curvature(state)
    root = inverse_root(objective.design.gram(weights) + np.diag(_floor(objective, weights)))
    return (root @ root.T).dot


def _floor(objective: Objective, weights: Floats) -> Floats:
    """The penalty's Hessian, and enough to keep a column with no curvature from a huge step."""
    return 2 * objective.penalty.l2 + SUM_ROUNDING * weights.sum() + TINY


def is_hessian_cheap(objective: Objective, is_warm: bool) -> bool:
    """Whether the Hessian is worth forming at every step."""
    cost = hessian_cost(objective)
    is_quick = cost * objective.design.product_cost(objective.n_outputs) <= _QUICK_HESSIAN
    return cost <= _CHEAP_HESSIAN or (is_quick and not is_warm)

"""The minimum of a convex quadratic plus a weighted L1 norm, by an active-set method.

With the signs of the non-zero variables held, the objective is a quadratic, and one linear solve
gives its minimum. Variables that change sign are dropped, and those that violate the optimality
conditions enter. Many do so at once, so a solve takes a few factorisations, not a sweep over
coordinates. If dropping them all at once fails to descend, a ratio test drops them in turn.
"""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Mask
from ...core.conjugate_gradients import Operator
from ..factorization.limits import BACKWARD_ERROR
from ..newton.equations import MAX_CG_STEPS, cholesky_solve, damped_cholesky, truncated_cg
from ..newton.penalty import Penalty

# A rough solve cuts its residual to this share: the active set may well change before more pays.
FORCING = 0.1
# So many variables may enter at first, or as many as are active. A failure divides that by four.
_FIRST_ENTRANTS = 32
# A bound on each loop. The caller goes on from wherever it ends.
_MAX_ROUNDS = 50
# A step much shorter than this share of Newton's gains no more than the ratio test's.
_SHORTEST_STEP = 0.1


@dataclass(frozen=True)
class Hessian:
    """A positive semi-definite matrix with a positive diagonal. `matrix` is None if not formed."""

    times: Operator
    diagonal: Floats
    matrix: Floats | None = None

    def updated(self, step: Floats, change: Floats) -> "Hessian | None":
        """The BFGS update for the gradient's `change` along `step`, or None if there is none."""
        if self.matrix is None:
            return None
        expected = self.times(step)
        if min(step @ change, step @ expected) <= 0:
            return None
        matrix = self.matrix + np.outer(change, change / (step @ change))
        matrix -= np.outer(expected, expected / (step @ expected))
        return Hessian(matrix.dot, np.diag(matrix), matrix) if np.diag(matrix).min() > 0 else None

    def solve(self, active: Mask, b: Floats) -> Floats:
        """The solution of the `active` rows and columns' equations, and 0 elsewhere.

        Active columns may depend on each other, so the equations are damped. That shortens a step,
        and the next step makes up for it.
        """
        if self.matrix is None:
            damping = np.sqrt(BACKWARD_ERROR) * self.diagonal

            def times(x: Floats) -> Floats:
                return active * (self.times(x) + damping * x)

            def precondition(x: Floats) -> Floats:
                return x / self.diagonal

            x, _ = truncated_cg(times, precondition, active * b, FORCING, MAX_CG_STEPS)
            return x
        # On a unit diagonal, one floor damps every variable alike.
        roots = np.sqrt(self.diagonal[active])
        scaled = self.matrix[active].compress(active, axis=1)
        scaled /= roots
        scaled /= roots[:, None]
        upper = damped_cholesky(scaled, floor=BACKWARD_ERROR)
        x = np.zeros_like(b)
        x[active] = cholesky_solve(upper, b[active] / roots) / roots
        return x


@dataclass(frozen=True)
class _Iterate:
    """`x`, and the gradient of the quadratic there."""

    x: Floats
    gradient: Floats

    def moved_to(self, x: Floats, hessian: Hessian) -> "_Iterate":
        return _Iterate(x, self.gradient + hessian.times(x - self.x))

    def rise_to(self, other: "_Iterate", l1: Floats) -> float:
        smooth = (self.gradient + other.gradient) / 2 * (other.x - self.x)
        return float(np.sum(smooth + l1 * (np.abs(other.x) - np.abs(self.x))))


def minimise_quadratic(
    hessian: Hessian,
    start: Floats,
    gradient: Floats,
    penalty: Penalty,
    forcing: float,
    rounding: float,
) -> Floats:
    """Minimise gradientᵀd + ½dᵀHd + Σ l1·|start + d|, within `penalty`'s bounds; give start + d.

    It stops when the violation of the optimality conditions has fallen to `forcing` times the
    first. A violation under `rounding` is none.
    """
    point = _Iterate(start, gradient)
    goal = None
    l1 = penalty.l1
    n_entrants = max(_FIRST_ENTRANTS, int(np.count_nonzero(start)))
    for _ in range(_MAX_ROUNDS):
        # 1. Measure the violations, by the subgradient of least norm.
        signs = np.sign(point.x)
        excess = np.maximum(penalty.excess(-point.gradient), 0)
        violations = np.where(signs == 0, excess, np.abs(point.gradient + l1 * signs))
        gains = (violations > rounding) * violations**2 / hessian.diagonal
        if goal is None:
            goal = forcing**2 * gains.sum()
        if gains.sum() <= goal:
            break

        # 2. Let the worst violators enter.
        waiting = np.flatnonzero((signs == 0) & (gains > 0))
        entrants = waiting[np.argsort(-gains[waiting])[:n_entrants]]
        signs[entrants] = -np.sign(point.gradient[entrants])

        # 3. Minimise with those signs held: fast and, if that fails, by steps that all descend.
        reached = _hold_signs(hessian, point, signs, penalty, drop_all=True)
        n_entrants *= 2
        if not point.rise_to(reached, l1) < 0:
            reached = _hold_signs(hessian, point, signs, penalty, drop_all=False)
            n_entrants = max(1, len(entrants) // 4)
            if len(entrants) <= 1 and not point.rise_to(reached, l1) < 0:
                break
        point = reached
    return point.x


def _hold_signs(
    hessian: Hessian, point: _Iterate, signs: Floats, penalty: Penalty, drop_all: bool
) -> _Iterate:
    """Take Newton steps on the active set, and drop the variables that reach 0, until none does."""
    l1 = penalty.l1
    is_smooth = penalty.is_smooth
    active = (signs != 0) | is_smooth
    for _ in range(_MAX_ROUNDS):
        step = -hessian.solve(active, point.gradient + l1 * signs)
        crossing = ((point.x + step) * signs < 0) & ~is_smooth
        if not crossing.any():
            return point.moved_to(point.x + step, hessian)
        if drop_all:
            # The others stay, since the step is enormous if the active columns depend.
            point = point.moved_to(np.where(crossing, 0, point.x), hessian)
        else:
            point = _descend(hessian, point, step, crossing, l1)
        active &= ~(crossing & (point.x == 0))
    return point


def _descend(
    hessian: Hessian, point: _Iterate, step: Floats, crossing: Mask, l1: Floats
) -> _Iterate:
    """Part of `step`, with variables stopped at 0: as far as descends, or to the first of them."""
    ratios = np.where(crossing, -point.x / np.where(crossing, step, 1), np.inf)
    first = ratios.min()
    if first == 0:
        return point
    length = 1.0
    while True:
        length = max(length / 2, first) if length > _SHORTEST_STEP else first
        trial = point.moved_to(np.where(ratios <= length, 0, point.x + length * step), hessian)
        if length == first or point.rise_to(trial, l1) < 0:
            return trial

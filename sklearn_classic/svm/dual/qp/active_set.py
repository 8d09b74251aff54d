"""The primal-dual active-set method, from cvxopt's answer to a QP.

Each step solves the equations of the free variables, then binds those that left the box, and frees
those whose multiplier has the wrong sign. That is quick from a good guess, and may cycle from a bad
one, so it only finishes what cvxopt has begun.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....core.arrays import Floats, Mask
from ..tolerances import SUM_TOLERANCE
from .program import FIXED, QP, KKTSolver
from .working_sets import Step

# From a good guess the active set settles in two or three steps.
_MOST_STEPS = 5
# A multiplier has a sign only beyond this multiple of the error in the free variables' equations.
_NOISE_MULTIPLE = 8


class ActiveSet(NamedTuple):
    """The variables that are held at each bound."""

    at_lower: Mask
    at_upper: Mask

    @property
    def is_free(self) -> Mask:
        return ~(self.at_lower | self.at_upper)

    def placed(self, qp: QP, moves: Floats) -> Floats:
        """`moves`, with these variables on their bounds."""
        return np.where(self.at_lower, qp.lower, np.where(self.at_upper, qp.upper, moves))


def active_set_steps(qp: QP, start: Step, active: ActiveSet, damping: Floats) -> Step:
    """The optimum of `qp`, from a guess at its `active` set; or `start`, if that fails.

    `damping` is added to the diagonal of the free variables' equations.
    """
    moves = start.moves
    phi = start.phi
    for _ in range(_MOST_STEPS):
        # 1. Hold the active variables at their bounds.
        moves = active.placed(qp, moves)
        gradient = qp.gradient_at(moves, phi)
        is_free = _some_free(qp, active.is_free, gradient)

        # 2. Solve for the others.
        try:
            solve = qp.system.factor(np.where(is_free, damping, FIXED))
        except np.linalg.LinAlgError:
            return start
        moves, phi = _newton_step(qp, solve, is_free, moves, phi, gradient)
        gradient = qp.gradient_at(moves, phi)

        # 3. Revise the active set, and end if it stands.
        previous = active
        active = _revised(qp, is_free, moves, gradient)
        if np.array_equal(previous, active):
            break

    # One step of iterative refinement undoes the damping.
    moves, phi = _newton_step(qp, solve, is_free, moves, phi, gradient)
    return replace(start, moves=active.placed(qp, moves), phi=phi)


def _some_free(qp: QP, is_free: Mask, gradient: Floats) -> Mask:
    """A block with no free variable cannot meet its equality: free the one nearest to moving."""
    sizes = np.abs(gradient)
    is_nearest = sizes == qp.spread(qp.each(np.minimum, sizes))
    has_free = qp.spread(qp.each(np.logical_or, is_free))
    return is_free | (is_nearest & ~has_free)


def _newton_step(
    qp: QP, solve: KKTSolver, is_free: Mask, moves: Floats, phi: Floats, gradient: Floats
) -> tuple[Floats, Floats]:
    change, phi_change = solve(-gradient * is_free, -qp.mismatch_at(moves, phi))
    return moves + change * is_free, phi + phi_change


def _revised(qp: QP, is_free: Mask, moves: Floats, gradient: Floats) -> ActiveSet:
    noise = _NOISE_MULTIPLE * qp.spread(qp.each(np.maximum, np.abs(gradient) * is_free))
    # A variable that misses its bound only by rounding is on it.
    margin = SUM_TOLERANCE * qp.spread(qp.each(np.maximum, np.abs(moves)))
    return ActiveSet(
        at_lower=(moves < qp.lower + margin) & (is_free | (gradient >= -noise)),
        at_upper=(moves > qp.upper - margin) & (is_free | (gradient <= noise)),
    )

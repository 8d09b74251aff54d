"""The rows that cvxopt solves for: those near the margin.

After the screen, most rows lie far from the margin, where their β is at a bound. If a far row turns
out to approach the margin, it joins the near ones in the next round.

Under the squared hinge, the loss of a row far inside the margin is quadratic, and its β follows
from the model. With few columns those rows are eliminated: they enter the QP as a matrix beside Λ.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ....core.arrays import Floats, Mask
from ..plan import Method, Plan
from ..stack import Stack
from .newton import Estimate

# A far row joins the near ones once its distance from the margin is this share of what it was.
_APPROACH = 0.5
# Under the squared hinge, a far row that crosses the margin a little adds only the square of that
# to the gap. So the near rows need only this share of the reach that the hinge needs. That fails at
# a C so large that the screen ends with the loss still smoothed: there it acts as a hinge does.
_SQUARED_HINGE_REACH = 0.4


@dataclass(frozen=True)
class NearRows:
    """Which variables of a problem are near, and where the others were after the screen.

    `sides` is the sign that a far row's residual is expected to keep, and `distances` is that
    residual times its side.
    """

    is_near: Mask
    sides: Floats
    distances: Floats

    @classmethod
    def of(cls, is_near: Mask) -> Self:
        """Without a screen, nothing is known of any row's side."""
        return cls(is_near, np.zeros(len(is_near)), np.zeros(len(is_near)))

    @classmethod
    def after_screen(cls, problem: Stack, plan: Plan, model: Estimate, residuals: Floats) -> Self:
        """The free variables of the screen's `model`, and the rows near its margin."""
        if problem.diagonal is not None and plan.method is Method.LOW_RANK:
            # The rows inside the margin are free, but can be eliminated.
            sides = np.sign(residuals)
            reach = np.zeros_like(residuals)
        else:
            sides = (model.beta == problem.lower).astype(np.float64) - (model.beta == problem.upper)
            reach = model.reach(problem)
            if problem.diagonal is not None:
                reach[model.smoothing <= problem.diagonal] *= _SQUARED_HINGE_REACH
        distances = sides * residuals
        least_count = plan.n_near // 2
        least_reach = np.partition(distances, least_count)[least_count]
        return cls(distances <= np.maximum(reach, least_reach), sides, distances)

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.is_near))

    def with_approaching(self, residuals: Floats) -> Self:
        """Add the rows that have come nearest to the margin, but at most double the set."""
        shares_left = np.where(self.is_near, np.inf, self.sides * residuals / self.distances)
        approaching = np.flatnonzero(shares_left < _APPROACH)
        nearest_first = approaching[shares_left[approaching].argsort()]
        is_near = self.is_near.copy()
        is_near[nearest_first[: self.count]] = True
        return replace(self, is_near=is_near)

    def eliminated_weights(self, problem: Stack) -> Floats:
        """1 / D for the variables that are eliminated, and 0 for all others."""
        if problem.diagonal is None:
            return np.zeros(len(self.is_near))
        is_inside_margin = self.sides * problem.signs < 0
        return (is_inside_margin & ~self.is_near) / problem.diagonal

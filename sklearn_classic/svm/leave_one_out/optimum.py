"""One dual problem at its optimum, with the role of each variable."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ...core.arrays import Floats, Indices, Mask
from ..dual.problem import Problems

# A multiplier within this share of its box from a bound is on it, but for rounding.
_ON_BOUND = 1e-9
# So many support vectors are enough to find the sizes of the features and of the kernel's values.
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Optimum:
    """The fields of `Problems`, with D as 0 where there is none, and `beta`.

    The residual f + q + Dβ is 0 for a free variable, at most 0 for one at its upper bound, and at
    least 0 for one at its lower bound.
    """

    rows: Indices
    lower: Floats
    upper: Floats
    diagonal: Floats
    score_unit: float
    beta: Floats
    is_free: Mask
    residuals: Floats

    @classmethod
    def of(cls, problem: Problems, beta: Floats, values: Floats) -> Self:
        """`values` is f at each variable's row."""
        diagonal = np.zeros_like(beta) if problem.diagonal is None else problem.diagonal
        return cls(
            problem.rows,
            problem.lower,
            problem.upper,
            diagonal,
            problem.score_unit,
            beta,
            is_free=are_free(problem, beta),
            residuals=values + problem.linear + diagonal * beta,
        )

    @cached_property
    def is_hinge(self) -> bool:
        """Whether the loss has a corner, as the tube's does too. The squared hinge has none."""
        return not self.diagonal.any()

    @cached_property
    def free(self) -> Indices:
        return np.flatnonzero(self.is_free)

    @cached_property
    def support(self) -> Indices:
        return np.flatnonzero(self.beta)

    @property
    def sample(self) -> Indices:
        """Some of the `support`."""
        return self.support[:: 1 + len(self.support) // _SAMPLE_ROWS]

    @cached_property
    def largest_multiplier(self) -> float:
        """The largest |β|, over the unit of the scores."""
        return float(np.abs(self.beta).max()) / self.score_unit

    @cached_property
    def is_at_upper(self) -> Mask:
        """Whether a variable is nearer to its upper bound than to its lower one."""
        return self.upper - self.beta < self.beta - self.lower

    @cached_property
    def slack(self) -> Floats:
        """How far the score of a variable at a bound may move before it becomes free."""
        return np.maximum(np.where(self.is_at_upper, -self.residuals, self.residuals), 0)


def are_free(problems: Problems, beta: Floats) -> Mask:
    """Whether each multiplier lies strictly between its bounds."""
    room = np.minimum(beta - problems.lower, problems.upper - beta)
    # Where C is huge, no multiplier comes near it, and the largest one sets the scale.
    scale = np.minimum(problems.costs, problems.each(np.maximum, np.abs(beta))[problems.owners])
    return room > _ON_BOUND * scale

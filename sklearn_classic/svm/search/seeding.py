"""Alpha seeding: the start of a fit, from the multipliers of an earlier one on the same rows.

A start need not be feasible: the solver makes it so.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats
from ..dual.problem import Problems
from ..dual.solutions import Solutions


class Seed(NamedTuple):
    """The multipliers of an RBF fit. `gamma` is the mean, where each column has its own."""

    gamma: float
    C: float
    beta: Floats


def start_from_smaller_c(problems: Problems, last: Problems, solutions: Solutions) -> Floats:
    """A start for `problems`, from the `solutions` of the `last` ones, which had a smaller C."""
    beta = solutions.beta
    if problems.diagonal is not None:  # The squared hinge has no bound that grows with C.
        return beta

    # The dual objective of t·β is −½t²·βᵀKβ − t·qᵀβ. Find each problem's best t of at least 1.
    with np.errstate(all="ignore"):
        best_multiple = np.fmax(-last.each(np.add, beta * last.linear) / solutions.dual_square, 1)

    # Where t is nearer in ratio to the growth of C than to 1, take that growth instead, so that a
    # multiplier at its bound stays there.
    growth = problems.costs[0] / last.costs[0]
    follows_c = best_multiple >= np.sqrt(growth)
    start = beta / last.costs * problems.costs
    by_multiple = ~follows_c[last.owners]
    start[by_multiple] = beta[by_multiple] * best_multiple[last.owners[by_multiple]]
    return start


def start_from_nearest(problems: Problems, gamma: float, C: float, seeds: Sequence[Seed]) -> Floats:
    """A start for `problems`, from the one of the `seeds` nearest in log gamma and log C."""

    def distance(seed: Seed) -> float:
        return np.abs(np.log([seed.gamma / gamma, seed.C / C])).sum()

    seed = min(seeds, key=distance)
    # A multiplier at its bound stays there. One end of its box is 0, so their sum is the other.
    grown = seed.beta * (C / seed.C)
    is_at_bound = np.isclose(grown, problems.lower + problems.upper, atol=0)
    # The others are of the order of 1 / gamma where gamma is small, and of 1 where it is large, so
    # they are scaled by the geometric mean of the two.
    return np.where(is_at_bound, grown, seed.beta * np.sqrt(seed.gamma / gamma))

"""The Karush-Kuhn-Tucker (KKT) conditions at a point, which tell the undecided variables."""

from typing import NamedTuple, Self

import numpy as np

from ....core.arrays import Floats, Mask
from ..certificate import Certificate
from ..stack import Stack
from ..tolerances import NEAR_BOUND


class Conditions(NamedTuple):
    """Each variable's `gradient`, and the room that its box leaves it.

    The little that an interior point has left of a room does not count for `can_fall` or
    `can_rise`. A variable's violation is its steepest descent among the ways that it can move.
    Below 0, it is firmly at a bound.
    """

    gradient: Floats
    room_to_fall: Floats
    room_to_rise: Floats
    can_fall: Mask
    can_rise: Mask
    violations: Floats

    @classmethod
    def at(cls, stack: Stack, found: Certificate) -> Self:
        beta = found.point.beta
        gradient = stack.gradient(beta, found.residuals)
        room_to_fall = beta - stack.lower
        room_to_rise = stack.upper - beta
        usual_size = np.minimum(np.abs(beta).max(axis=1, keepdims=True), stack.upper - stack.lower)
        can_fall = room_to_fall > NEAR_BOUND * usual_size
        can_rise = room_to_rise > NEAR_BOUND * usual_size
        violations = np.maximum(
            np.where(can_fall, gradient, -np.inf), np.where(can_rise, -gradient, -np.inf)
        )
        return cls(gradient, room_to_fall, room_to_rise, can_fall, can_rise, violations)

    def of_problem(self, index: int) -> "Conditions":
        """Those of one problem, as vectors."""
        return Conditions(*(table[index] for table in self))

    @property
    def is_free(self) -> Mask:
        """Strictly inside its box."""
        return (self.room_to_fall > 0) & (self.room_to_rise > 0)

    def undecided(self, least: int) -> Mask:
        """In each problem, at `least` so many variables that may not be at a bound in the optimum.

        A variable is decided if its bound holds it by more than half the worst violation.
        """
        threshold = -np.abs(self.violations.max(axis=1)) / 2
        least = min(least, self.violations.shape[1])
        if least > 1:
            threshold = np.minimum(threshold, np.partition(self.violations, -least)[:, -least])
        return (self.violations >= threshold[:, None]) | self.is_free

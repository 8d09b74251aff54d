"""What leaving out one observation does to a linear model's weights and to its k."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import Floats
from ..core.design import Design


@dataclass(frozen=True)
class Removal:
    """Each row of `design` in turn has `lost` this much of its weight.

    The fit to the rest either keeps the total penalty k·Σs, or else keeps k.
    """

    design: Design
    lost: Floats
    keeps_total_penalty: bool

    def __post_init__(self) -> None:
        if np.count_nonzero(self.design.weights) < 2:
            raise ValueError("Leave-one-out needs at least two rows with a weight; got 1 sample.")

    @cached_property
    def shares(self) -> Floats:
        """The share of the total weight that goes with each row."""
        return self.lost / self.design.total_weight

    @cached_property
    def penalty_shares(self) -> Floats:
        """The share of the total penalty that stays without each row."""
        return np.ones_like(self.shares) if self.keeps_total_penalty else 1 - self.shares

    def without(self, row: int) -> Design:
        weights = self.design.weights.copy()
        weights[row] -= self.lost[row]
        return self.design.reweighted(weights)

    def k_without(self, row: int, k: float) -> float:
        return k / float(1 - self.shares[row]) if self.keeps_total_penalty else k

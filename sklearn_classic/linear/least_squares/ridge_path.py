"""Ridge regression for many values of k from one factorisation.

One basis V makes both ZᵀWZ and the penalty diagonal, so that each k is a rescaling in it. It is
found by whitening under a central k, not by an SVD of the raw columns, so any units will do.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Indices
from ..factorization.qr import Factor
from ..factorization.ridge import ridge_penalty
from ..factorization.whitening import whitening

# One basis serves values of k within this ratio. Rounding grows with its root, to 1e-11.
_WIDEST_RATIO = 1e10


@dataclass(frozen=True)
class Basis:
    """VᵀZᵀWZV = diag(`data`), and the penalty under k is k·diag(`penalty`). Vᵀ ZᵀWY = `moments`."""

    V: Floats
    data: Floats
    penalty: Floats
    moments: Floats

    @classmethod
    def of(cls, factor: Factor, k: float, factors: Floats | float) -> "Basis":
        """At k = 0 the penalty is the norm that the fit minimises, which has no factors."""
        penalty = ridge_penalty(factor.scaling, k * factors)
        T = whitening(factor, penalty)
        if k == 0:
            penalty = ridge_penalty(factor.scaling, 1.0)
        _, rotation = np.linalg.eigh(T.T @ (penalty[:, None] * T))
        V = T @ rotation
        rows = factor.rows @ V
        # Each is summed from squares, since 1 minus the other would lose its small entries.
        data = np.square(rows).sum(axis=0)
        unit_penalty = penalty @ np.square(V)
        if k > 0:
            unit_penalty /= k
        return cls(V, data, unit_penalty, rows.T @ factor.rotated)

    def theta(self, k: float) -> Floats:
        return self.V @ (self.moments / (self.data + k * self.penalty)[:, None])


def bases(factor: Factor, ks: Floats, factors: Floats | float) -> Iterator[tuple[Basis, Indices]]:
    """A basis for each range of k, usually one, with the indices in `ks` that it serves."""
    left = np.arange(len(ks))
    while len(left):
        served = ks[left] >= ks[left].max() / _WIDEST_RATIO
        indices = left[served]
        left = left[~served]
        middle = math.sqrt(ks[indices].min()) * math.sqrt(ks[indices].max())
        yield Basis.of(factor, middle, factors), indices

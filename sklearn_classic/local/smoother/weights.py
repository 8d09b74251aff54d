"""The weight functions, or smoothing kernels: how much a row weighs at a distance from the query.

Each has one length for each query, its radius. A weight is `profile(slope * (r² − shift))`, where r
is the distance, so that one matrix product can give the argument for a whole block.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats
from .left_out import LeftOut
from .neighbours import RowIndex
from .sample import NO_UNIT
from .tolerances import LONG_SUM_ERROR, MAX_SCALE_RATIO

# Rows whose distances agree to about this share are tied.
_TIE = 1e-7
# The standard deviation of the tricube density of radius 1, √(35 / 243).
_TRICUBE_DEVIATION = 0.38
# A weight below exp(−MAX_EXPONENT) counts as zero: its square root would be lost in rounding.
MAX_EXPONENT = 72


@dataclass(frozen=True)
class GaussianWeights:
    """exp(−r² / (2·bandwidth²)), over that of the nearest row, whose distance is the radius."""

    bandwidth: float

    def reach(self, radii: Floats) -> Floats:
        """The distance past which no row has weight."""
        return np.sqrt(radii**2 + 2 * MAX_EXPONENT * self.bandwidth**2)

    def bandwidths(self, radii: Floats) -> Floats:
        """The distance over which the weights change: the kernel's standard deviation."""
        return np.full_like(radii, self.bandwidth)

    def ridge_lengths(self, radii: Floats) -> Floats:
        """The unit of distance for the coefficients that a ridge penalises."""
        return self.bandwidths(radii)

    def slope_and_shift(self, radii: Floats) -> tuple[Floats, Floats]:
        return np.full_like(radii, -0.5 / self.bandwidth**2), radii**2

    def profile(self, argument: Floats) -> Floats:
        """Turn the argument into weights, in its own memory."""
        is_kept = argument > -MAX_EXPONENT
        if is_kept.all():
            return np.exp(argument, out=argument)
        # An exp that underflows is ten times slower, and so is a masked one.
        np.maximum(argument, -MAX_EXPONENT, out=argument)
        return np.multiply(np.exp(argument, out=argument), is_kept, out=argument)

    def at_zero(self, radii: Floats) -> Floats:
        """The weight that a row would have if it lay at the query."""
        return np.exp(np.square(radii / self.bandwidth) / 2)

    def weights(self, squares: Floats, radii: Floats) -> Floats:
        """Weights from squared distances (queries, rows). Each query gives some row weight."""
        nearest = squares.min(axis=1, keepdims=True)
        return self.profile((nearest - squares) / (2 * self.bandwidth**2))


@dataclass(frozen=True)
class TricubeWeights:
    """(1 − (r / radius)³)³, where the radius holds the share `span` of all weight.

    Past a span of 1 the radius is √span times the distance to the farthest row, as in R's `loess`.
    """

    span: float

    def reach(self, radii: Floats) -> Floats:
        return radii

    def bandwidths(self, radii: Floats) -> Floats:
        return _TRICUBE_DEVIATION * radii

    def ridge_lengths(self, radii: Floats) -> Floats:
        return radii

    def slope_and_shift(self, radii: Floats) -> tuple[Floats, Floats]:
        return 1 / radii**2, np.zeros_like(radii)

    def profile(self, argument: Floats) -> Floats:
        """Turn the argument u = (r / radius)² into (1 − u·√u)³, in its own memory."""
        np.clip(argument, 0, 1, out=argument)
        base = np.sqrt(argument)
        base *= argument
        np.subtract(1, base, out=base)
        base *= base > _TIE  # A row that is tied with the edge has no weight.
        np.square(base, out=argument)
        argument *= base
        return argument

    def at_zero(self, radii: Floats) -> Floats:
        return np.ones_like(radii)

    def weights(self, squares: Floats, radii: Floats) -> Floats:
        edge = np.maximum(radii**2, squares.min(axis=1))[:, None]
        weights = self.profile(np.divide(squares, edge, out=np.ones_like(squares), where=edge > 0))
        # Where even the nearest rows are tied at the edge, they share the weight equally.
        empty = ~weights.any(axis=1)
        weights[empty] = squares[empty] <= edge[empty] * (1 + _TIE)
        return weights


@dataclass(frozen=True)
class LocalModel:
    """A polynomial with a ridge `k`, under tricube weights if there is a `span`, else Gaussian.

    A span is rounded down to a multiple of the weight `unit`, unless this is `NO_UNIT`. A sample is
    in units of tau, so `bandwidth` is 1 unless several models share the sample.
    """

    degree: int
    span: float | None = None
    unit: float = 1.0
    k: float = 0.0
    bandwidth: float = 1.0

    @property
    def kernel(self) -> GaussianWeights | TricubeWeights:
        if self.span is None:
            return GaussianWeights(self.bandwidth)
        return TricubeWeights(self.span)

    @property
    def has_ridge(self) -> bool:
        return self.k > 0 and self.degree > 0


def find_radii(
    models: Sequence[LocalModel], index: RowIndex, queries: Floats, left_out: LeftOut | None
) -> Floats:
    """The radii (models, queries), from one search. All of the models have a span, or none has."""
    if models[0].span is not None:
        return _span_radii(models, index, queries, left_out)
    radii = index.nearest(queries, rank=1) if left_out is None else left_out.nearest(index, queries)
    return np.broadcast_to(radii, (len(models), len(queries)))


def _span_radii(
    models: Sequence[LocalModel], index: RowIndex, queries: Floats, left_out: LeftOut | None
) -> Floats:
    # 1. Find the total weight that each span holds.
    spans = np.array([[model.span] for model in models])
    removed = np.zeros(len(queries)) if left_out is None else left_out.removed
    amounts = np.minimum(spans, 1) * (index.total - removed)
    unit = models[0].unit
    if unit != NO_UNIT:
        whole = unit * np.floor(amounts / unit * (1 + LONG_SUM_ERROR))  # 0.29 * 100 is 28.999…
        amounts = np.where(whole > 0, whole, amounts)

    # 2. Find the radius that encloses it, which a span above 1 then widens.
    if left_out is None:
        radii = index.enclosing(queries, amounts)
    else:
        radii = left_out.enclosing(index, queries, amounts)
    return radii * np.sqrt(np.clip(spans, 1, MAX_SCALE_RATIO))

"""What a linear model keeps for leave-one-out: its penalty, and a fingerprint of its data."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...core.arrays import Floats
from ...core.design import Design
from ...core.design.blocks import Scaling
from ...core.design.moments import Moments
from ...core.leave_one_out import require_same
from ...core.validation.targets import target_moments
from ..factorization.limits import ILL_CONDITIONED
from ..inference.fits.same_rows import is_unchanged, same_moments
from ..least_squares.sufficient import SufficientStatistics
from ..newton.penalty import PenaltyOptions


@dataclass(frozen=True)
class Fingerprint:
    """The targets' moments, and a few `sums` over the columns. The rows' order changes neither.

    The sums are of the columns' means, their spreads and their correlations with each target.
    """

    targets: Moments
    sums: Floats

    @classmethod
    def of(cls, design: Design, targets: Floats) -> Self:
        moments = target_moments(targets, design.weights)
        centred = targets - moments.mean * design.scaling.intercept
        products = design.tdot(design.weights[:, None] * centred) / design.total_weight
        return cls._of_moments(design.moments, moments, products, design.scaling)

    @classmethod
    def of_statistics(cls, statistics: SufficientStatistics) -> Self:
        """The same, with no pass over the rows."""
        scaling = statistics.scaling
        columns, targets = np.hsplit(statistics.rows, [scaling.width])
        return cls._of_moments(statistics.columns, statistics.targets, columns.T @ targets, scaling)

    @classmethod
    def _of_moments(
        cls, columns: Moments, targets: Moments, products: Floats, scaling: Scaling
    ) -> Self:
        """`products` are the means of each design column times each target."""
        units = _units(columns, scaling.intercept)
        covariances = products[int(scaling.intercept) :] * scaling.scale[:, None]
        correlations = covariances / units[:, None] / _units(targets, scaling.intercept)
        # Each column counts differently, so that the sums show their order.
        multiples = np.linspace(1, 2, len(units))
        terms = np.column_stack([columns.mean / units, np.log(units), correlations])
        return cls(targets, multiples @ terms)

    def matches(self, other: Self) -> bool:
        if not same_moments(other.targets, self.targets):
            return False
        return is_unchanged(other.sums - self.sums, spread=1, size=np.abs(self.sums))


def _units(moments: Moments, is_centred: bool) -> Floats:
    """Each column's spread, but no less than what keeps the rounding of its mean small."""
    offsets = moments.mean / ILL_CONDITIONED if is_centred else moments.mean
    units = np.hypot(np.sqrt(moments.variance), offsets)
    return np.where(units > 0, units, 1)


@dataclass(frozen=True)
class FitRecord:
    """The objective of the fit that was made, whatever `set_params` does afterwards.

    A logistic fit to a Dask collection has no `fingerprint`.
    """

    k: float
    l1_ratio: float
    options: PenaltyOptions
    intercept: bool
    fingerprint: Fingerprint | None

    @classmethod
    def from_state(cls, state: dict[str, Any] | None) -> Self:
        """The inverse of `asdict`. A model that an earlier release pickled has no state."""
        if state is None:
            raise ValueError(
                "This model was saved by a release that kept no record for leave-one-out "
                "predictions. Fit it again."
            )
        fingerprint = state["fingerprint"]
        if fingerprint is not None:
            fingerprint = Fingerprint(Moments(**fingerprint["targets"]), fingerprint["sums"])
        records: dict[str, Any] = {
            "options": PenaltyOptions(**state["options"]),
            "fingerprint": fingerprint,
        }
        return cls(**state | records)

    @property
    def has_exact_zeros(self) -> bool:
        return self.options.positive or (self.k > 0 and self.l1_ratio > 0)

    def require_fingerprint(self, fingerprint: Fingerprint) -> None:
        if self.fingerprint is None:
            raise ValueError(
                "This model was fitted to a Dask collection, so it cannot tell its training rows "
                "from others. For leave-one-out, fit it to the rows in memory."
            )
        require_same(self.fingerprint.matches(fingerprint))

"""Covariances of coefficients, each kept as a root R with RRᵀ equal to it.

A root has the square root of the covariance's condition number, so no variance is lost to rounding.
"""

from dataclasses import dataclass, replace

import numpy as np

from ....core.arrays import Floats, Mask, Matrix
from ....core.design import Design
from ....core.design.blocks import Block, Scaling
from ...factorization.limits import NEGLIGIBLE, SUM_ROUNDING
from ...factorization.qr import Factor
from ...factorization.whitening import whitening


@dataclass(frozen=True)
class Covariance:
    """The covariance of the design coefficients under `scaling`.

    `root` has the shape (outputs, width, parameters). The data do not determine the directions
    that are the columns of `null_space`.
    """

    scaling: Scaling
    root: Floats
    null_space: Floats

    @classmethod
    def of(cls, design: Design, factor: Factor) -> "Covariance":
        """(ZᵀWZ)⁻¹ under the design's own weights, from its factor."""
        root = whitening(factor, np.zeros(design.width)) / np.sqrt(design.total_weight)
        return cls(design.scaling, root[None], factor.null_space())

    @property
    def n_parameters(self) -> int:
        return self.root.shape[2]

    def raw_root(self) -> Floats:
        """The root for raw coefficients: output by output, each with its intercept first."""
        return np.vstack([raw_terms(self.scaling, output) for output in self.root])

    def with_raw_root(self, raw_root: Floats) -> "Covariance":
        """Another covariance of one output, from its root for the raw coefficients."""
        slopes = raw_root[int(self.scaling.intercept) :]
        return replace(self, root=self.scaling.from_caller(slopes, raw_root[0])[None])

    def raw_null_space(self) -> Floats:
        """The null space for raw coefficients, in the order of `raw_root`."""
        null = raw_terms(self.scaling, self.null_space)
        if self.scaling.intercept:
            # Undoing the centring leaves rounding where the intercept takes no part.
            rounding = SUM_ROUNDING * np.abs(self.scaling.center) @ np.abs(null[1:])
            null[0, np.abs(null[0]) <= rounding] = 0
        return np.kron(np.eye(len(self.root)), null)

    def score_variances(self, X: Matrix) -> Floats:
        """The variance of the first output at each row. Infinite where it is not determined."""
        pieces = Block(X, self.scaling).split()
        return np.concatenate([self._variances(piece.dense()) for _, piece in pieces])

    def leverages(self, design: Design, weights: Floats) -> Floats:
        """The diagonal of the hat matrix, where this is the inverse of XᵀWX under `weights`."""
        variances = design.stack(lambda block: self.score_variances(block.raw))
        return weights * np.where(weights > 0, variances, 0)

    def _variances(self, Z: Floats) -> Floats:
        variances = np.square(Z @ self.root[0]).sum(axis=1)
        return np.where(is_undetermined(Z, self.null_space), np.inf, variances)


def raw_terms(scaling: Scaling, theta: Floats) -> Floats:
    """Columns of design coefficients as raw ones, with any intercept in the first row."""
    coef, intercept = scaling.to_caller(theta)
    return np.vstack([intercept, coef]) if scaling.intercept else coef


def is_undetermined(Z: Floats, null_space: Floats) -> Mask:
    """Which design rows have a score that some direction of the null space would move."""
    rounding = NEGLIGIBLE * (1 + np.abs(Z)) @ np.abs(null_space)
    return np.asarray((np.abs(Z @ null_space) > rounding).any(axis=1))


def raw_scores(design: Design, coef: Floats, intercept: Floats | float) -> Floats:
    """The scores from raw columns. Centring on a mean that an outlier shifts would round them."""
    return design.stack(lambda block: block.raw @ coef) + intercept


def raw_rows(scaling: Scaling, rows: Floats) -> Floats:
    """Combinations of design rows, as the same combinations of the raw ones after any ones."""
    if not scaling.intercept:
        return rows * scaling.scale
    ones = rows[:, :1]
    return np.hstack([ones, rows[:, 1:] * scaling.scale + ones * scaling.center])

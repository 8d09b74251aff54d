"""Sandwich covariances: Σ δδᵀ, where δ is how far a row, or a cluster, moves the coefficients.

The sum is never formed. QR factorisation of the δ gives its root, so one huge δ, such as that of
an outlier under HC3, does not round the others away.

The corrections of HC1 to HC3 and of CR1 are those of statsmodels' `stats.sandwich_covariance`.
"""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from ....core.arrays import Floats
from ....core.design.blocks import Block
from ...factorization.qr import triangle_of
from ..request import Request
from ..terms import listed
from .bias_reduced import bias_reduced
from .clusters import Clusters
from .rows import TrainingRows, row_gradients
from .satterthwaite import Satterthwaite


@dataclass(frozen=True)
class Bread:
    """Two roots of the inverse information, under noise of variance 1, with the same columns.

    `design_root` is that of a `Covariance`, and `raw_root` is for the reported coefficients.
    """

    design_root: Floats
    raw_root: Floats

    @property
    def whitening(self) -> Floats:
        """From a gradient by the design coefficients, to coordinates of unit information."""
        return np.vstack(list(self.design_root))

    @property
    def n_parameters(self) -> int:
        return self.raw_root.shape[1]


@dataclass(frozen=True)
class Sandwich:
    """The fields of `Estimates` that a robust covariance decides. `unmeasured` is as `Bread` is."""

    root: Floats
    unmeasured: Floats
    n_clusters: int | None = None
    satterthwaite: Satterthwaite | None = None


def sandwich(request: Request, bread: Bread, rows: TrainingRows, n_obs: float) -> Sandwich:
    """The robust covariance that was requested."""
    if request.is_clustered:
        return _by_clusters(request, bread, rows, n_obs)
    return _by_rows(request, bread, rows, n_obs)


def _by_rows(request: Request, bread: Bread, rows: TrainingRows, n_obs: float) -> Sandwich:
    weights = rows.design.weights
    # A frequency weight w stands for w independent rows. Any other weight scales a single one.
    factors = np.sqrt(weights) if request.counts_rows else weights
    factors = factors * _correction(request.cov_type, rows, n_obs, bread.n_parameters)
    visit = partial(_triangle, bread.whitening, bread.raw_root)
    triangle = rows.design.reduce(visit, rows.gradients * factors[:, None], combine=triangle_of)
    return Sandwich(triangle.T, _decided_by_one_row(bread, rows))


def _correction(
    cov_type: str, rows: TrainingRows, n_obs: float, n_parameters: int
) -> Floats | float:
    """What enlarges the residuals, for the share of the noise that the fit has absorbed."""
    if cov_type == "HC0" or rows.leverage is None:
        return 1.0
    if cov_type == "HC1":
        return float(np.sqrt(n_obs / (n_obs - n_parameters)))
    complement = rows.leverage.complement
    alone = np.flatnonzero(complement == 0)
    if len(alone) > 0:
        raise ValueError(
            f"cov_type={cov_type!r} divides by 1 − leverage, which is 0 in row {listed(alone)}: "
            "such a row alone decides a coefficient, as in a category of one row. Drop it, or use "
            "cov_type='HC1'."
        )
    return 1 / np.sqrt(complement) if cov_type == "HC2" else 1 / complement


def _decided_by_one_row(bread: Bread, rows: TrainingRows) -> Floats:
    """The residual of a row of leverage 1 is 0, whatever its noise, so that is not measured."""
    if rows.leverage is None or rows.leverage.complement.all():
        return np.zeros((len(bread.raw_root), 0))
    alone = np.flatnonzero(rows.leverage.complement == 0)
    whitened = rows.design.take(alone).dot(bread.whitening)
    return bread.raw_root @ whitened.T * np.sqrt(rows.design.weights[alone])


def _triangle(whitening: Floats, raw_root: Floats, block: Block, gradients: Floats) -> Floats:
    moves = (piece @ whitening @ raw_root.T for _, piece in row_gradients(block, gradients))
    return reduce(triangle_of, moves, np.zeros((0, len(raw_root))))


def _by_clusters(request: Request, bread: Bread, rows: TrainingRows, n_obs: float) -> Sandwich:
    clusters = Clusters.checked(request.groups, rows, bread.n_parameters)
    if n_obs <= bread.n_parameters:
        raise ValueError(f"cov_type={request.cov_type!r} needs more rows than coefficients.")
    if request.cov_type == "CR1":
        correction = clusters.count / (clusters.count - 1)
        correction *= (n_obs - 1) / (n_obs - bread.n_parameters)
        gradients = clusters.gradients(rows) @ bread.whitening * np.sqrt(correction)
        satterthwaite = None
    else:
        is_sampled = request.weights == "sampling"
        gradients, whitened = bias_reduced(rows, clusters.codes, bread.design_root, is_sampled)
        satterthwaite = whitened.transformed(bread.raw_root)
    triangle = triangle_of(gradients @ bread.raw_root.T)
    unmeasured = np.kron(np.eye(len(bread.design_root)), clusters.own_directions)
    return Sandwich(triangle.T, unmeasured, clusters.count, satterthwaite)

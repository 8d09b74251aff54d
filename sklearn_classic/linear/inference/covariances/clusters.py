"""Clusters of rows: their check, what they cannot measure, and the covariance CR1."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ....core.arrays import Data, Floats, Indices
from ....core.design import Design
from ....core.design.blocks import Block
from ....core.validation.labels import check_groups
from ...factorization.limits import SUM_ROUNDING
from ...factorization.qr import factorize
from .root import Covariance, raw_terms
from .rows import TrainingRows, row_gradients

# The scores of two clusters sum to 0, so they are one observation of the noise, with no spread.
_FEWEST_CLUSTERS = 3
# Fewer clusters than coefficients are sound only with more than this, or under fixed effects.
_FEW_CLUSTERS = 10


@dataclass(frozen=True)
class Clusters:
    """Each row's cluster, and the number of those that have any weight.

    `own_directions` has a column of raw coefficients for each way in which the fit can move the
    scores of one cluster alone, as that cluster's indicator does.
    """

    codes: Indices
    count: int
    own_directions: Floats

    @classmethod
    def checked(cls, groups: Data, rows: TrainingRows, n_parameters: int) -> "Clusters":
        design = rows.design
        codes = check_groups(groups, design.n_rows)
        count = len(np.unique(codes[design.weights > 0]))
        curved = design.reweighted(design.weights * rows.mean_curvature)
        own_directions = _within_one_cluster(curved, codes)
        has_fixed_effects = own_directions.shape[1] >= count
        is_few = count <= min(n_parameters, _FEW_CLUSTERS) and not has_fixed_effects
        if is_few or count < _FEWEST_CLUSTERS:
            raise ValueError(
                f"groups has too few clusters: {count}, for {n_parameters} coefficients. There "
                f"must be at least {_FEWEST_CLUSTERS}. Unless each has its own indicator in X, "
                f"there must also be more of them than coefficients, or over {_FEW_CLUSTERS}."
            )
        return cls(codes, count, own_directions)

    def gradients(self, rows: TrainingRows) -> Floats:
        """The sum of the rows' weighted gradients by the design coefficients, for each cluster."""
        weighted = rows.gradients * rows.design.weights[:, None]
        visit = partial(_cluster_sums, self.codes.max() + 1)
        return rows.design.reduce(visit, weighted, self.codes)


def _within_one_cluster(design: Design, codes: Indices) -> Floats:
    """Raw coefficients, as columns of variance 1, whose scores are 0 outside a single cluster.

    A cluster's own indicator is one. Every cluster's gradient is 0 along them, whatever the noise.
    They are the eigenvectors of eigenvalue 1 of the cluster's block of the hat matrix.
    """
    covariance = Covariance.of(design, factorize(design))
    T = covariance.root[0]
    leverage = covariance.leverages(design, design.weights)
    directions = [np.zeros((T.shape[1], 0))]
    # A block's eigenvalues sum to its leverages, so at most one cluster a coefficient is tried.
    for cluster in np.flatnonzero(np.bincount(codes, leverage) > 1 - SUM_ROUNDING):
        rows = np.flatnonzero(codes == cluster)
        whitened = np.sqrt(design.weights[rows, None]) * design.take(rows).dot(T)
        _, values, vectors = np.linalg.svd(whitened, full_matrices=False)
        directions.append(vectors[values > 1 - SUM_ROUNDING].T)
    return raw_terms(design.scaling, T @ np.hstack(directions))


def _cluster_sums(n_clusters: int, block: Block, gradients: Floats, codes: Indices) -> Floats:
    sums = np.zeros((n_clusters, gradients.shape[1] * block.scaling.width))
    for rows, piece in row_gradients(block, gradients):
        np.add.at(sums, codes[rows], piece)
    return sums

"""Spans from the primal's Hessian, for a kernel with explicit features.

Let each variable's loss have the curvature c. The Hessian is H = I + Σ c·xxᵀ, with an intercept.
Where h = xᵀH⁻¹x, a row has S² = h / (1 − c·h), as in any smooth model.
"""

import numpy as np

from ...core.arrays import Floats, Indices, row_slices
from ...core.cholesky import inverse_root
from ...core.design.blocks import weighted_gram
from ..kernels.functions import squared_norms
from .optimum import Optimum
from .spaces import FeatureSpace
from .spans import typical_value

# At its corner the hinge has infinite curvature. This share of K's diagonal stands in for 1 / c.
_JITTER = 1e-7
# In place of a 1 − c·h that rounding has taken to 0 or below.
_LEAST_DIVISOR = 1e-10
# With m of s support vectors free, one row's absence moves the others' scores by about √m / s. The
# hinge is smoothed over this many times that, which came nearest to refits on real tables.
_SMOOTHING = 6.0


def exact_curvatures(space: FeatureSpace, optimum: Optimum) -> Floats:
    """1 / D for a free variable, and 0 for any other. These give the spans of `spans`."""
    diagonal = np.maximum(optimum.diagonal, _JITTER * typical_value(space, optimum))
    return optimum.is_free / diagonal


def smoothed_curvatures(optimum: Optimum) -> Floats:
    """Those of the hinge, once its corner is spread out as a Cauchy density.

    So each row near the margin resists a move in part, as it would by changing role on the way.
    """
    scale = _SMOOTHING * np.sqrt(len(optimum.free) + 1) / len(optimum.support) * optimum.score_unit
    density = scale / np.pi / (scale**2 + np.square(optimum.residuals))
    return (optimum.upper - optimum.lower) * density


def spans_from_features(space: FeatureSpace, optimum: Optimum, curvatures: Floats) -> Floats:
    """S² for each variable, or 0 if it is not a support vector."""
    # 1. Sum the Hessian. Centring the features takes the intercept out of it.
    rows, row_curvatures = _by_row(optimum.rows, curvatures)
    total = curvatures.sum()
    hessian = np.eye(space.n_features)
    mean = np.zeros(space.n_features)
    for part in row_slices(len(rows), space.width):
        features = space.features(rows[part])
        hessian += weighted_gram(features, row_curvatures[part])
        mean += row_curvatures[part] @ features / total
    hessian -= total * np.outer(mean, mean)

    # 2. Find h for each support vector.
    root, _ = inverse_root(hessian)
    spans = np.zeros(len(optimum.beta))
    for part in row_slices(len(optimum.support), space.n_features):
        variables = optimum.support[part]
        whitened = space.features(optimum.rows[variables]) @ root - mean @ root
        spans[variables] = squared_norms(whitened) + 1 / total

    # 3. Take each variable's own term out of H.
    return spans / np.maximum(1 - spans * curvatures, _LEAST_DIVISOR)


def _by_row(rows: Indices, curvatures: Floats) -> tuple[Indices, Floats]:
    """The rows of X that have any curvature, and its sum over each one's variables."""
    sums = np.bincount(rows, curvatures).astype(np.float64)
    curved = np.flatnonzero(sums)
    return curved, sums[curved]

"""Compressing the rows of one column: three rows in place of each long run of close ones.

The three are the run's own Gauss quadrature rule. They have its moments of x up to the fifth, and
of y times x up to the square, so a local fit can tell them from the run only by how far the
weight function is from a polynomial across it. The nodes are the eigenvalues of the Jacobi matrix
(the Golub-Welsch algorithm).
"""

from dataclasses import replace

import numpy as np

from ...core.arrays import Floats, Mask, row_slices
from ..smoother.direct import Smoother
from ..smoother.sample import Sample
from ..smoother.tolerances import LONG_SUM_ERROR

# Long runs are tried first. Under 16 rows, three nodes save too little.
_RUN_LENGTHS = (1024, 256, 64, 16)
# A run is compressed if it is no wider than this share of the bandwidth.
_WIDEST = 0.1
_N_NODES = 3
# Gauss's rule of n nodes matches the moments of order 0 to 2n − 1.
_N_MOMENTS = 2 * _N_NODES


def compressed(smoother: Smoother) -> Smoother:
    """A smoother on fewer rows whose fits are, to about six digits, the same."""
    rest = replace(smoother.sample, observations=None)
    parts = []
    for length in _RUN_LENGTHS:
        n_runs = len(rest) // length
        runs = rest[: n_runs * length].in_runs(length)
        low = runs.points[:, 0]
        high = runs.points[:, -1]
        is_close = (high - low)[:, 0] <= _WIDEST * smoother.bandwidths(low)
        chosen = np.flatnonzero(is_close & runs.robustness.any(axis=1))
        for some in row_slices(len(chosen), _N_MOMENTS * length):
            parts.append(_gauss_rule(runs[chosen[some]]))
        is_left = np.ones(len(rest), dtype=bool)
        is_left[: n_runs * length].reshape(n_runs, length)[chosen] = False
        rest = rest[np.flatnonzero(is_left)]
    sample = Sample.concatenate([*parts, rest])
    sample = sample[np.argsort(sample.points[:, 0])]
    return Smoother(sample, smoother.model, full_index=smoother.index)


def is_near_rows(smoother: Smoother, queries: Floats) -> Mask:
    """Where compressed rows are safe to use: a fit that extrapolates would magnify their error."""
    return smoother.index.nearest(queries, rank=1) <= _WIDEST * smoother.bandwidths(queries)


def _gauss_rule(runs: Sample) -> Sample:
    """Up to three rows for each run. The arrays of `runs` have one more axis, in front."""
    # 1. Map each run onto [−1, 1].
    x = runs.points[..., 0]
    middle = (x[:, -1:] + x[:, :1]) / 2
    half_width = (x[:, -1:] - x[:, :1]) / 2
    position = (x - middle) / np.where(half_width > 0, half_width, 1)

    # 2. Find its moments. `powers[j]` is a row's share of the run's weight, times positionʲ.
    weights = runs.weights
    total = weights.sum(axis=1, keepdims=True)
    powers = np.empty((_N_MOMENTS, *x.shape))
    shares = np.divide(weights, total, out=powers[0])
    for order in range(1, _N_MOMENTS):
        np.multiply(powers[order - 1], position, out=powers[order])
    moments = powers.sum(axis=2).T
    y_moments = powers[:_N_NODES].transpose(1, 0, 2) @ runs.targets

    # 3. Find the nodes, and the square roots of their shares. A run of ties has fewer nodes.
    nodes, polynomials = _nodes(moments)
    roots = (polynomials @ moments[:, :_N_NODES, None])[..., 0]
    run, node = np.nonzero(roots**2 > LONG_SUM_ERROR)

    # 4. A node has its run's mean robustness and precision, and the count that makes up its weight.
    robustness = np.einsum("rm,rm->r", shares, runs.robustness)[run]
    rule = Sample(
        points=(middle + half_width * nodes)[run, node, None],
        targets=(polynomials @ y_moments)[run, node] / roots[run, node, None],
        counts=(total * roots**2)[run, node] / robustness,
        robustness=robustness,
    )
    if runs.precisions is None:
        return rule
    precisions = np.einsum("rm,rm->r", shares, runs.precisions)[run]
    return replace(rule, counts=rule.counts / precisions, precisions=precisions)


def _nodes(moments: Floats) -> tuple[Floats, Floats]:
    """The nodes, and for each the quadratic of norm 1 that vanishes at the other two."""
    orders = np.add.outer(np.arange(_N_NODES), np.arange(_N_NODES))
    # The columns of `orthonormal` are the coefficients of quadratics, orthonormal over the run.
    values, vectors = np.linalg.eigh(moments[:, orders])
    orthonormal = vectors / np.sqrt(np.where(values > LONG_SUM_ERROR, values, np.inf))[:, None]
    # In that basis, multiplication by x is similar to the Jacobi matrix.
    nodes, rotation = np.linalg.eigh(orthonormal.mT @ moments[:, orders + 1] @ orthonormal)
    return nodes, (orthonormal @ rotation).mT

"""CR2, the bias-reduced cluster covariance of Bell and McCaffrey, as in R's clubSandwich.

A fit absorbs part of each cluster's noise, and most of that of a large cluster. If the rows were
independent and of variance 1, cluster g's residuals r would have the covariance B, which is its
block of (I − H)(I − H)ᵀ for the hat matrix H. CR2 uses B^(−1/2)·r in their place. Where B is
singular, as under fixed effects, that is the root of its pseudo-inverse.

Here (I − H)(I − H)ᵀ = I + F·diag(signs)·Fᵀ, where F has few columns. A rotation of a cluster's rows
changes no result. So QR factorisation first cuts each cluster to about as many rows as F has
columns, and no matrix is as large as a cluster's size squared.

Rows are weighted by the roots of their frequencies or precisions, as in weighted least squares.
Survey weights say nothing of the noise, so under them the unweighted rows have variance 1.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ....core.arrays import Floats, Indices, row_slices
from ....core.design import in_pieces
from ....core.design.blocks import Block
from ...factorization.limits import SUM_ROUNDING
from .rows import TrainingRows
from .satterthwaite import Satterthwaite

# The eigenvalue of B at which `Clusters` finds a direction to be one cluster's own.
_LEAST_EIGENVALUE = 2 * SUM_ROUNDING


class _Stack(NamedTuple):
    """Clusters with equally many rows: `values` has the shape (clusters, rows, columns)."""

    codes: Indices
    values: Floats


def bias_reduced(
    rows: TrainingRows, codes: Indices, design_root: Floats, is_sampled: bool
) -> tuple[Floats, Satterthwaite]:
    """Each cluster's adjusted gradient, and what gives the degrees of freedom.

    Both are in the coordinates that `design_root` whitens. `is_sampled` marks survey weights.
    """
    # 1. Whiten the rows, and cut each cluster down.
    weights = rows.design.weights
    ratios = weights / weights[weights > 0].mean() if is_sampled else np.ones(len(weights))
    visit = in_pieces(partial(_whitened_clusters, design_root, is_sampled))
    pieces = rows.design.reduce(visit, codes, weights, ratios, *rows.as_least_squares())
    stacks = [stack.values for stack in _reduced(*_flattened(pieces))]

    # 2. Find F. The gradient is Qᵀr, and with H = PQᵀ the columns are [P, Q, r], or else [Q, r].
    n_parameters = design_root.shape[2]
    Qs = [stack[..., -1 - n_parameters : -1] for stack in stacks]
    if is_sampled:
        factors = _factors_under_sampling([stack[..., :n_parameters] for stack in stacks], Qs)
        signs = np.repeat([1.0, -1.0], n_parameters)
    else:
        factors = [Q.copy() for Q in Qs]
        signs = np.full(n_parameters, -1.0)

    # 3. Adjust. Since B is symmetric, Qᵀ·B^(−1/2)·r is also (B^(−1/2)·Q)ᵀ·r.
    adjusted = [_inverse_root(F, signs) @ Q for F, Q in zip(factors, Qs, strict=True)]
    gradients = [
        np.einsum("grp,gr->gp", each, stack[..., -1])
        for each, stack in zip(adjusted, stacks, strict=True)
    ]
    return np.vstack(gradients), Satterthwaite(np.eye(n_parameters), adjusted, factors, signs)


def _whitened_clusters(
    design_root: Floats,
    is_sampled: bool,
    block: Block,
    codes: Indices,
    weights: Floats,
    ratios: Floats,
    curvature_roots: Floats,
    residuals: Floats,
) -> list[_Stack]:
    """One block's rows of [P, Q, r] or [Q, r]. `ratios` are survey weights over their mean."""
    used = weights > 0
    by_output = np.stack([block.dot(root)[used] for root in design_root], axis=1)
    rooted_weights = np.sqrt(weights[used, None, None])
    rooted_ratios = np.sqrt(ratios[used, None, None])
    whitened = rooted_weights * curvature_roots[used] @ by_output
    columns = [whitened * rooted_ratios, rooted_weights / rooted_ratios * residuals[used, :, None]]
    if is_sampled:
        columns.insert(0, whitened / rooted_ratios)
    table = np.concatenate(columns, axis=2)
    return list(_reduced(codes[used].repeat(table.shape[1]), table.reshape(-1, table.shape[2])))


def _reduced(codes: Indices, table: Floats) -> Iterator[_Stack]:
    """The rows of each cluster, rotated into no more rows than there are columns."""
    order = np.argsort(codes, kind="stable")
    clusters, starts, sizes = np.unique(codes[order], return_index=True, return_counts=True)
    n_columns = table.shape[1]
    for size in np.unique(sizes):
        of_size = np.flatnonzero(sizes == size)
        for batch in row_slices(len(of_size), size * n_columns):
            values: Any = table[order[starts[of_size[batch], None] + np.arange(size)]]
            if size > n_columns:
                values = np.linalg.qr(values, mode="r")
            yield _Stack(clusters[of_size[batch]], values)


def _flattened(stacks: list[_Stack]) -> tuple[Indices, Floats]:
    """The codes and the rows of all the stacks, in which a cluster may have several parts."""
    codes = [stack.codes.repeat(stack.values.shape[1]) for stack in stacks]
    rows = [stack.values.reshape(-1, stack.values.shape[2]) for stack in stacks]
    return np.concatenate(codes), np.vstack(rows)


def _factors_under_sampling(Ps: list[Floats], Qs: list[Floats]) -> list[Floats]:
    """F for PSPᵀ − PQᵀ − QPᵀ, where S = QᵀQ = LLᵀ. Completing the square gives [PL − V, V]."""
    L = linalg.cholesky(sum(np.tensordot(Q, Q, axes=([0, 1], [0, 1])) for Q in Qs), lower=True)
    inverse = linalg.solve_triangular(L, np.eye(len(L)), lower=True)
    Vs = (Q @ inverse.T for Q in Qs)
    return [np.concatenate([P @ L - V, V], axis=2) for P, V in zip(Ps, Vs, strict=True)]


def _inverse_root(F: Floats, signs: Floats) -> Floats:
    """B^(−1/2) for each cluster of a stack."""
    B = np.eye(F.shape[1]) + (F * signs) @ F.swapaxes(1, 2)
    eigenvalues, vectors = np.linalg.eigh(B)
    scales = 1 / np.sqrt(np.where(eigenvalues > _LEAST_EIGENVALUE, eigenvalues, np.inf))
    return (vectors * scales[:, None, :]) @ vectors.swapaxes(1, 2)

"""Coordinates in which a penalised design is orthonormal, however its columns depend."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from ...core.arrays import EPSILON, Floats, Indices
from .limits import BACKWARD_ERROR
from .qr import Factor, triangle_of, triangular_inverse
from .ridge import on_slopes


def whitening(factor: Factor, penalty: Floats) -> Floats:
    """T, of shape (width, rank), with Tᵀ(ZᵀWZ + diag(penalty))T = I, so that TTᵀ is the inverse.

    Of all the coefficients θ that give the same scores, T spans those of least norm in the
    caller's units; or, if there is a penalty, those with the least penalty.
    """
    if len(factor.dependent) == 0:
        inverse = _penalised_inverse(factor, penalty) if penalty.any() else factor.inverse
        return inverse[np.argsort(factor.basic)]
    units = factor.scaling.scale
    if penalty.any():
        # An unpenalised column counts as a very cheap one. This share balances bias and rounding.
        least = math.sqrt(EPSILON) * penalty[penalty > 0].min()
        units = 1 / np.sqrt(np.maximum(penalty, least)[int(factor.scaling.intercept) :])
    least_norm = _least_norm(factor, on_slopes(factor.scaling, units))
    rows = factor.rows @ least_norm
    if penalty.any():
        rows = np.vstack([np.sqrt(penalty)[:, None] * least_norm, rows])
    return least_norm @ triangular_inverse(triangle_of(rows))


def normal_equations_error(T: Floats) -> float:
    """The relative error of a solve by TTᵀ: EPSILON times the largest variance inflation factor."""
    return EPSILON * float(np.einsum("ij,ij->i", T, T).max())


def n_refinements(T: Floats) -> int:
    """The steps of iterative refinement that a solve by TTᵀ needs. Each gains a factor ε·‖T‖."""
    if normal_equations_error(T) <= BACKWARD_ERROR:
        return 0
    condition = min(float(np.linalg.norm(T)), 1 / BACKWARD_ERROR)
    gain_per_step = EPSILON * condition
    return math.ceil(math.log(EPSILON, gain_per_step))


def _penalised_inverse(factor: Factor, penalty: Floats) -> Floats:
    """The inverse of the R of [√penalty; R] for a full-rank factor, by QR of two triangles."""
    rank = factor.rank
    ridge = np.diag(np.sqrt(penalty[factor.basic]))
    # LAPACK's workspace for QR holds one block of columns, at its preferred block size.
    workspace, _ = linalg.lapack.dgeqrf_lwork(m=rank, n=rank)
    block_size = min(rank, int(workspace) // rank)
    # `l` is the number of rows of `b` that are triangular: all of them.
    upper, *_ = linalg.lapack.dtpqrt(l=rank, nb=block_size, a=ridge, b=factor.rows[:, factor.basic])
    return triangular_inverse(upper)


def _least_norm(factor: Factor, units: Floats) -> Floats:
    """The map from coefficients of the basic columns alone to the equivalent ones of least norm."""
    basic = factor.basic
    dependent = factor.dependent
    C = factor.dependency_coefficients
    least_norm = np.zeros((len(units), factor.rank))
    least_norm[basic, np.arange(factor.rank)] = 1
    is_slope = units[basic] > 0
    # Unrelated groups are solved apart, so that rounding in one's units cannot swamp another's.
    for rows, columns in _components((C != 0) & is_slope[:, None]):
        members = np.concatenate([basic[rows], dependent[columns]])
        equations = np.hstack([np.eye(len(rows)), C[np.ix_(rows, columns)]]) * units[members]
        least_norm[np.ix_(members, rows)] = units[members, None] * _right_inverse(equations)
    # The intercept is not in the norm, so it absorbs any constant in the dependent columns.
    least_norm[basic[~is_slope]] -= C[~is_slope] @ least_norm[dependent]
    return least_norm


def _components(links: np.ndarray) -> Iterator[tuple[Indices, Indices]]:
    """The rows and the columns of each connected component of a boolean matrix."""
    rows, columns = np.nonzero(links)
    n_rows = len(links)
    size = sum(links.shape)
    graph = sparse.coo_array((np.ones(rows.size), (rows, n_rows + columns)), shape=(size, size))
    _, labels = connected_components(graph, directed=False)
    for label in np.unique(labels[rows]):
        yield np.flatnonzero(labels[:n_rows] == label), np.flatnonzero(labels[n_rows:] == label)


def _right_inverse(equations: Floats) -> Floats:
    """The pseudo-inverse of independent rows. Sorting by size keeps QR stable in any units."""
    by_size = np.argsort(-np.abs(equations).max(axis=0))
    Q, R, order = linalg.qr(equations.T[by_size], mode="economic", pivoting=True)
    inverse = Q @ triangular_inverse(R).T
    return inverse[np.ix_(np.argsort(by_size), np.argsort(order))]

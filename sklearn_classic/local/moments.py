"""The fast local solver: the normal equations of many queries from two matrix products.

One product gives the kernel's argument for every query and row. A second, of the weights with the
rows' products of terms, gives every query's moments. Moments square the condition number, so the
solver says which of its answers can be trusted.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ..core.arrays import Floats, Mask, row_slices
from .patch import Fields, Fits, Patch, blank_fits
from .polynomial import Basis, count_terms, gradients, pairs, terms
from .sample import Sample

# With the diagonal scaled to 1, this least eigenvalue leaves about nine correct digits.
_LEAST_EIGENVALUE = 1e-7
# Expanding ‖x − q‖² about a centre this many bandwidths away costs four digits.
_FARTHEST = 100.0
# A tile of weights that stays in the processor's second cache.
_TILE_BYTES = 2**20
# Past this many terms, a row's products cost more to form than sharing them saves.
_MOST_SHARED_TERMS = 48

# A run of rows, with their terms (p, rows) and their kernel weights (queries, rows).
Tile = tuple[Sample, Floats, Floats]


def solve_by_moments(patch: Patch, basis: Basis, fields: Fields) -> tuple[Fits, Mask]:
    """Fit at each query, and mark the fits that can be trusted. The rest are left undefined."""
    fits = blank_fits(len(patch.queries), patch.rows, fields)
    center = np.sort(patch.queries, axis=0)[len(patch.queries) // 2]
    distances = np.linalg.norm(patch.queries - center, axis=1) + patch.radii
    trusted = distances < _FARTHEST * patch.kernel.bandwidths(patch.radii)
    if basis.relations.size:
        trusted &= basis.obeyed_by(patch.queries) & ("slopes" not in fields)
    if trusted.any():
        fits[trusted], trusted[trusted.copy()] = _solve(patch[trusted], center, basis, fields)
    return fits, trusted


def _solve(patch: Patch, center: Floats, basis: Basis, fields: Fields) -> tuple[Fits, Mask]:
    fits, queries = blank_fits(len(patch.queries), patch.rows, fields), patch.queries - center
    at_query = terms(queries, basis.degree)[:, basis.kept]
    tiles: Iterable[Tile] = _tiles(patch, center, basis)
    if "drift" in fields:
        tiles = list(tiles)
    gram, right, squared_gram = _moments(tiles, "variance" in fields)

    # A term that is zero in the whole neighbourhood, such as the flag of a distant group, plays
    # no part in the value if it is zero at the query too.
    absent = np.diagonal(gram, axis1=1, axis2=2) == 0
    inverse, trusted = _invert(gram + absent[:, None] * np.eye(len(basis.kept)))
    trusted &= ~(absent & ((at_query != 0) | ("slopes" in fields))).any(axis=1)
    inverse[~trusted] = 0

    coefficients = inverse @ right
    dual = np.einsum("qij,qj->qi", inverse, at_query)
    fits["value"] = np.einsum("qp,qpt->qt", at_query, coefficients)
    if "slopes" in fields:
        fits["slopes"] = gradients(coefficients, queries, basis.degree)
    if "variance" in fields:
        fits["variance"] = np.einsum("qi,qij,qj->q", dual, squared_gram, dual)
    if "leverage" in fields:
        fits["leverage"] = np.einsum("qp,qp->q", dual, at_query)
    if "drift" in fields:
        fits["drift"] = _drift(tiles, center, queries, dual, coefficients)
    return fits, trusted


def _tiles(patch: Patch, center: Floats, basis: Basis) -> Iterator[Tile]:
    queries = patch.queries - center
    gain, offset = patch.kernel.affine(patch.radii)
    constant = gain * np.square(queries).sum(axis=1) + offset
    left = np.column_stack([constant, -2 * gain[:, None] * queries, gain])
    n_columns = len(center)
    height = max(len(queries), count_terms(n_columns, basis.degree), 16)
    for rows in row_slices(len(patch.rows), height, _TILE_BYTES):
        right = np.ones((n_columns + 2, rows.stop - rows.start))
        points = np.subtract(patch.rows.points[rows].T, center[:, None], out=right[1:-1])
        np.einsum("jm,jm->m", points, points, out=right[-1])
        argument = left @ right
        if patch.left_out is None:
            weights = patch.kernel.profile(argument)
        else:
            inside = np.flatnonzero((patch.left_out >= rows.start) & (patch.left_out < rows.stop))
            own = inside, patch.left_out[inside] - rows.start
            argument[own] = 0
            weights = patch.kernel.profile(argument)
            weights[own] = 0
        values = terms(points.T, 2).T if basis.degree == 2 else right
        yield patch.rows[rows], values[basis.kept], weights


def _moments(tiles: Iterable[Tile], squared: bool) -> tuple[Floats, Floats, Floats]:
    """For each query Σw·φφᵀ and Σw·φyᵀ; and, if `squared`, Σw²·φφᵀ over single copies of rows."""
    sums = squared_sums = np.zeros(())
    for rows, values, weights in tiles:
        weighted = values * rows.mass
        sums = sums + _sum_products(weights, weighted, np.vstack([values, rows.targets.T]))
        if squared:
            weighted *= rows.robustness
            squared_sums = squared_sums + _sum_products(np.square(weights), weighted, values)
    n_terms = len(values)
    gram, right = _unpacked(sums, n_terms, rows.targets.shape[1])
    return gram, right, _unpacked(squared_sums, n_terms, 0)[0] if squared else gram


def _sum_products(weights: Floats, left: Floats, right: Floats) -> Floats:
    """Σ weights·left[i]·right[j] over the rows, for each query and each i <= j."""
    first, second = pairs(len(left), len(right))
    if len(left) > _MOST_SHARED_TERMS or len(weights) < len(left) // 2:
        return np.array([((left * row) @ right.T)[first, second] for row in weights])
    products = left[first]
    products *= right[second]
    return weights @ products.T


def _unpacked(sums: Floats, n_terms: int, n_targets: int) -> tuple[Floats, Floats]:
    """The sums for i <= j as a symmetric matrix, and the columns to its right."""
    first, second = pairs(n_terms, n_terms + n_targets)
    places = np.zeros((n_terms, n_terms + n_targets), dtype=np.intp)
    places[first, second] = np.arange(len(first))
    square = places[:, :n_terms]
    return sums[:, np.maximum(square, square.T)], sums[:, places[:, n_terms:]]


def _invert(gram: Floats) -> tuple[Floats, Mask]:
    scale = 1 / np.sqrt(np.diagonal(gram, axis1=1, axis2=2))
    values, vectors = np.linalg.eigh(gram * scale[:, :, None] * scale[:, None])
    vectors *= scale[:, :, None] / np.sqrt(np.maximum(values, _LEAST_EIGENVALUE))[:, None]
    return vectors @ vectors.transpose(0, 2, 1), values[:, 0] > _LEAST_EIGENVALUE


def _drift(
    tiles: Iterable[Tile], center: Floats, queries: Floats, dual: Floats, coefficients: Floats
) -> Floats:
    """Σ lᵢ·(yᵢ − p(xᵢ))·(xᵢ − q)² in each column, where lᵢ is row i's share in the value."""
    sums = np.zeros((len(queries), coefficients.shape[2], 2 * len(center)))
    for rows, values, shares in tiles:
        shares *= dual @ (values * rows.mass)
        points = rows.points - center
        powers = np.hstack([points, points**2])
        for target, y in enumerate(rows.targets.T):
            pulls = coefficients[:, :, target] @ values
            np.subtract(y, pulls, out=pulls)
            pulls *= shares
            sums[:, target] += pulls @ powers
    # The q² term drops out: weighted residuals are orthogonal to the shares.
    linear, square = np.split(sums, 2, axis=2)
    return square - 2 * queries[:, None] * linear

"""Finding duplicate rows, by sorting."""

import numpy as np
from scipy import sparse

from .arrays import Floats, Indices, Matrix, row_slices


def sorted_groups(table: Floats) -> tuple[Indices, Indices]:
    """The stable order that sorts finite rows, and the positions in it where a new row starts."""
    order = np.argsort(table[:, 0])
    first_column = table[order, 0]
    repeats = np.flatnonzero(first_column[1:] == first_column[:-1])

    # Sorting by all columns is ten times slower, so only ties in the first one get it.
    is_tied = np.zeros(len(table), dtype=bool)
    is_tied[repeats] = True
    is_tied[repeats + 1] = True
    tied_rows = np.sort(order[is_tied])  # So that equal rows keep their order.
    order[is_tied] = tied_rows[np.lexsort(table[tied_rows].T[::-1])]

    is_new = np.ones(len(table), dtype=bool)
    is_new[repeats + 1] = (table[order[repeats + 1]] != table[order[repeats]]).any(axis=1)
    return order, np.flatnonzero(is_new)


def unique_rows(table: Floats) -> tuple[Indices, Indices]:
    """The index of each distinct row's first copy, in sorted order; and each row's among those."""
    order, starts = sorted_groups(table)
    inverse = np.empty(len(table), dtype=np.intp)
    inverse[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(table)))
    return order[starts], inverse


def first_copies(X: Matrix, rows: Indices) -> Indices:
    """For each of `rows`, the first of them that is equal to it in X, which may be wide or sparse.

    Rows are hashed by a random projection. After a hash collision, a row is taken to be unique.
    """
    direction = np.random.default_rng(0).normal(size=X.shape[1])
    width = 1 if sparse.issparse(X) else X.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        keys = [_project(X[rows[part]], direction) for part in row_slices(len(rows), width)]
    firsts, inverse = unique_rows(np.nan_to_num(np.concatenate(keys))[:, None])
    copies = rows[firsts][inverse]

    # Compare the rows themselves, in case their hashes collided.
    duplicates = np.flatnonzero(copies != rows)
    for part in row_slices(len(duplicates), width):
        indices = duplicates[part]
        differences = np.asarray((X[rows[indices]] != X[copies[indices]]).sum(axis=1)).ravel()
        copies[indices[differences > 0]] = rows[indices[differences > 0]]
    return copies


class DistinctColumns:
    """A CSR matrix `X` on fewer columns, with the same inner products between its rows.

    It has none that are empty and, with `join_equal`, one for each set of equal columns.
    """

    def __init__(self, X: Matrix, join_equal: bool) -> None:
        is_used = np.zeros(X.shape[1], dtype=bool)
        is_used[X.indices] = True
        self._width = X.shape[1]
        self._used = np.flatnonzero(is_used)
        if len(self._used) < X.shape[1]:
            indices = self._used.searchsorted(X.indices).astype(X.indices.dtype)
            X = sparse.csr_array((X.data, indices, X.indptr), (X.shape[0], len(self._used)))
        every = np.arange(X.shape[1])
        copies = first_copies(X.T.tocsr(), every) if join_equal else every
        firsts, self._groups, sizes = np.unique(copies, return_inverse=True, return_counts=True)
        self.indices = self._used[firsts]
        # One column times √m has the inner products of m equal ones.
        self._roots = np.sqrt(sizes)
        self.X = X[:, firsts] @ sparse.diags_array(self._roots) if len(firsts) < len(every) else X

    def expand(self, coef: Floats) -> Floats:
        """From rows of coefficients on these columns to those of least norm on all."""
        full = np.zeros((len(coef), self._width))
        for row, values in zip(full, coef / self._roots, strict=True):
            row[self._used] = values[self._groups]
        return full


def _project(block: Matrix, direction: Floats) -> Floats:
    # Unlike BLAS, these products round a row the same way wherever it stands.
    return block @ direction if sparse.issparse(block) else np.einsum("ij,j->i", block, direction)

"""The products of every two entries of each sparse row, kept for many fits to the same rows.

A Gram matrix XᵀWX and the forms xᵀMx are both linear in these products. So each takes one product
of a sparse matrix with a vector, several times faster than from the rows themselves.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ...core.arrays import BUFFER_BYTES, Floats, Indices, Matrix
from ...core.design import Design
from ...core.design.blocks import Scaling
from ..factorization.limits import MAX_TERMS
from .optimum import sparse_terms

# Each product takes 12 bytes, so this many take 200 MB.
_MOST_PRODUCTS = BUFFER_BYTES


@dataclass(frozen=True)
class PairProducts:
    """`products` has a row for each row, and xᵢ·xⱼ in its column i·width + j, for terms i ≤ j.

    The terms are any intercept's 1, and the columns of X − `shift`.
    """

    products: Matrix
    scaling: Scaling
    shift: Floats

    @classmethod
    def of(cls, design: Design) -> Self | None:
        """None unless the rows are sparse, and their products fit in memory."""
        if not design.is_sparse or design.width > MAX_TERMS:
            return None
        shift = _medians(design) if design.scaling.intercept else np.zeros(design.n_columns)
        values = sparse_terms(design.rows.X, shift, design.scaling.intercept)
        values.sum_duplicates()
        lengths = np.diff(values.indptr).astype(np.intp)
        starts = np.append(0, np.cumsum(lengths * (lengths + 1) // 2))
        if starts[-1] > _MOST_PRODUCTS:
            return None

        # Rows with equally many entries make a dense table, so they are multiplied together.
        data = np.empty(starts[-1])
        indices = np.empty(starts[-1], dtype=np.int32)
        for length in np.unique(lengths).tolist():
            rows = np.flatnonzero(lengths == length)
            entries = values.indptr[rows, None] + np.arange(length)
            numbers = values.data[entries]
            terms = values.indices[entries]
            left, right = np.triu_indices(length)
            places = starts[rows, None] + np.arange(len(left))
            data[places] = numbers.take(left, axis=1) * numbers.take(right, axis=1)
            indices[places] = terms.take(left, axis=1) * design.width + terms.take(right, axis=1)
        shape = design.n_rows, design.width**2
        products = sparse.csr_array((data, indices, starts.astype(np.int32)), shape)
        return cls(products, design.scaling, shift)

    def gram(self, weights: Floats, terms: Indices) -> Floats:
        """XᵀWX, on these terms."""
        upper = (weights @ self.products).reshape(self.scaling.width, -1)[np.ix_(terms, terms)]
        return upper + np.triu(upper, 1).T

    def design_gram(self, weights: Floats) -> Floats:
        """`Design.gram`: the same on all the terms, centred and scaled."""
        scaling = self.scaling
        gram = self.gram(weights, np.arange(scaling.width))
        offsets = scaling.center - self.shift
        # Standardise the rows, and then the columns.
        for _ in range(2):
            slopes = gram[int(scaling.intercept) :]
            slopes -= np.outer(offsets, gram[0])
            slopes /= scaling.scale[:, None]
            gram = gram.T
        return gram

    def quadratic_forms(self, matrix: Floats, terms: Indices) -> Floats:
        """xᵀMx for each row, where M is a symmetric matrix on these terms."""
        doubled = np.zeros((self.scaling.width,) * 2)
        doubled[np.ix_(terms, terms)] = 2 * matrix - np.diag(matrix.diagonal())
        return self.products @ doubled.ravel()


def _medians(design: Design) -> Floats:
    """The median of each column that is mostly not 0, and 0 for the others.

    Subtracting it centres a column that is far from 0, and makes one that is mostly 1 sparse.
    """
    X = design.rows.take(np.flatnonzero(design.weights))
    is_full = 2 * np.bincount(X.indices, minlength=design.n_columns) > X.shape[0]
    medians = np.zeros(design.n_columns)
    medians[is_full] = np.median(X[:, is_full].toarray(), axis=0)
    return medians

"""One block of the design matrix: raw rows that act as centred and scaled ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..arrays import (
    BLOCK_BYTES,
    FAR,
    TILE_BYTES,
    Floats,
    Indices,
    Mask,
    Matrix,
    dense,
    row_slices,
    shifted,
)
from .cost import dense_gram_cost, sparse_gram_cost
from .moments import Moments, weighted_squares


@dataclass(frozen=True)
class Scaling:
    """The map from a row x to its design row: [1, (x - center) / scale].

    Without an `intercept` there is no leading 1, and `center` is 0. `constant` marks the columns
    that add nothing to the intercept, or that are zero where there is none; their scale is 1.
    """

    center: Floats
    scale: Floats
    constant: Mask
    intercept: bool

    @classmethod
    def of(cls, moments: Moments, intercept: bool, standardize: bool = True) -> "Scaling":
        """The scaling that gives columns with these moments a root mean square of 1."""
        mean = moments.mean
        deviation = np.sqrt(moments.variance)
        spread = deviation if intercept else np.hypot(deviation, mean)
        center = mean if intercept and standardize else np.zeros_like(mean)
        scale = np.where(spread == 0, 1, spread) if standardize else np.ones_like(mean)
        return cls(center, scale, spread == 0, intercept)

    @classmethod
    def identity(cls, n_columns: int) -> "Scaling":
        """Columns as they are, with no intercept."""
        return cls(np.zeros(n_columns), np.ones(n_columns), np.zeros(n_columns, bool), False)

    @property
    def width(self) -> int:
        return len(self.scale) + self.intercept

    @cached_property
    def far(self) -> Mask:
        """The columns whose mean is too large, beside their spread, to subtract implicitly."""
        return np.abs(self.center) > np.where(self.constant, 0, FAR * self.scale)

    def on_columns(self, indices: Indices) -> "Scaling":
        return Scaling(
            self.center[indices], self.scale[indices], self.constant[indices], self.intercept
        )

    def to_caller(self, theta: Floats) -> tuple[Floats, Floats]:
        """Turn design coefficients, (width,) or (width, m), into raw ones and the intercept."""
        coef = (theta[int(self.intercept) :].T / self.scale).T
        return coef, (theta[0] if self.intercept else 0.0) - self.center @ coef

    def from_caller(self, coef: Floats, intercept: Floats | float) -> Floats:
        """The inverse of `to_caller`."""
        slopes = (coef.T * self.scale).T
        if not self.intercept:
            return slopes
        return np.concatenate([[intercept + self.center @ coef], slopes])


class Block:
    """Rows Z of the design matrix, in float64. `raw` holds them as the caller gave them."""

    def __init__(self, raw: Matrix, scaling: Scaling) -> None:
        self.raw = raw
        self.scaling = scaling

    def __len__(self) -> int:
        return self.raw.shape[0]

    @cached_property
    def _shifted(self) -> tuple[Matrix, Floats]:
        """Rows with their `far` columns centred, and the offset that remains to be subtracted."""
        center = self.scaling.center
        far = self.scaling.far
        if not far.any():
            return self.raw.astype(np.float64, copy=False), center
        shift = np.where(far, center, 0) if sparse.issparse(self.raw) else center
        return shifted(self.raw, shift), center - shift

    @cached_property
    def _transposed(self) -> Matrix:
        """Kept, since SciPy checks a sparse transpose anew each time."""
        values, _ = self._shifted
        return values.T

    def dense(self) -> Floats:
        """Z as a new dense array."""
        scaling = self.scaling
        Z = np.empty((len(self), scaling.width))
        columns = Z[:, int(scaling.intercept) :]
        Z[:, : int(scaling.intercept)] = 1
        np.subtract(dense(self.raw), scaling.center, out=columns)
        columns /= scaling.scale
        return Z

    def split(self) -> list[tuple[slice, "Block"]]:
        """Pieces small enough to make dense, with their rows. Only sparse blocks have several."""
        pieces = row_slices(len(self), self.scaling.width)
        return [(rows, Block(self.raw[rows], self.scaling)) for rows in pieces]

    def dot(self, theta: Floats) -> Floats:
        """Z @ theta, for a vector or a matrix."""
        values, offset = self._shifted
        first = int(self.scaling.intercept)
        slopes = (theta[first:].T / self.scaling.scale).T
        product = values @ slopes
        product += (theta[0] if first else 0.0) - offset @ slopes
        return product

    def tdot(self, residual: Floats) -> Floats:
        """Z.T @ residual, for a vector or a matrix."""
        _, offset = self._shifted
        total = residual.sum(axis=0)
        first = int(self.scaling.intercept)
        product = np.empty((self.scaling.width, *residual.shape[1:]))
        product[:first] = total
        slopes = product[first:]
        np.multiply.outer(offset, -total, out=slopes)
        # `@` holds the GIL while it makes a small result, and `dot` does not.
        slopes += self._transposed.dot(residual)
        np.divide(slopes.T, self.scaling.scale, out=slopes.T)
        return product

    def gram(self, weights: Floats) -> Floats:
        """Z.T @ diag(weights) @ Z, for weights >= 0."""
        values, offset = self._shifted
        inner = weighted_gram(values, weights)
        sums = self._transposed.dot(weights)
        total = weights.sum()
        centred = sums - total * offset
        # Subtracting the offset from each row takes off offset·centredᵀ + sums·offsetᵀ.
        inner -= np.array([offset, sums]).T @ np.array([centred, offset])

        scale = self.scaling.scale
        first = int(self.scaling.intercept)
        gram = np.empty((self.scaling.width,) * 2)
        inner /= scale
        np.divide(inner, scale[:, None], out=gram[first:, first:])
        if first:
            gram[0, 0] = total
            gram[0, 1:] = centred / scale
            gram[1:, 0] = gram[0, 1:]
        return gram

    def gram_diagonal(self, weights: Floats) -> Floats:
        """The diagonal of `gram`, for designs too wide to form the rest."""
        values, offset = self._shifted
        total = weights.sum()
        sums = weights @ values
        squares = weighted_squares(values, weights) - offset * (2 * sums - total * offset)
        diagonal = np.maximum(squares, 0) / self.scaling.scale**2
        return np.concatenate([[total], diagonal]) if self.scaling.intercept else diagonal


def weighted_gram(values: Matrix, weights: Floats) -> Floats:
    """values.T @ diag(weights) @ values, as a dense array."""
    roots = np.sqrt(weights)
    is_sparse = sparse.issparse(values)
    if is_sparse:
        data = values.data * np.repeat(roots, np.diff(values.indptr))
        values = sparse.csr_array((data, values.indices, values.indptr), values.shape)
        if sparse_gram_cost(values) < dense_gram_cost(values):
            return (values.T.tocsr() @ values).toarray()
    gram = np.zeros((values.shape[1],) * 2)
    # Slicing sparse rows is slow, so their pieces are larger. A piece is also no smaller than the
    # Gram matrix, so that adding to that takes little of the time.
    size = max(BLOCK_BYTES, gram.nbytes) if is_sparse else max(TILE_BYTES, 4 * gram.nbytes)
    for rows in row_slices(values.shape[0], len(gram), size):
        piece = values[rows].toarray() if is_sparse else values[rows] * roots[rows, None]
        gram += piece.T.dot(piece)
    return gram

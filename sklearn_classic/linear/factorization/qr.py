"""The QR factorisation of a design, and the columns that it shows to be linearly dependent.

With W the weights divided by their sum, √W·Z = QR. Cholesky's method finds R from the Gram matrix,
which is fast but squares the condition number, so it is trusted only where that number is small.
Otherwise tall-skinny QR (TSQR) runs over the blocks of rows, and column pivoting reveals the rank.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from ...core.arrays import EPSILON, Floats, Indices, Mask
from ...core.design import Design, in_pieces
from ...core.design.blocks import Block, Scaling
from .limits import BACKWARD_ERROR, ILL_CONDITIONED, SUM_ROUNDING
from .ridge import on_slopes

# A standardised column within BACKWARD_ERROR of the span of the others depends on them. A large
# offset rounds a column more, and widens that tolerance, but never beyond this.
_WIDEST_TOLERANCE = 1e-7
# Under this many multiplications, QR takes no longer than the calls that would avoid it.
_SMALL_WORK = 1e6
# TSQR reduces a stack of rows once it is this many times taller than wide; sooner saves nothing.
_TALL = 3
# A negative tolerance has LAPACK choose one, from the size and the diagonal of the matrix.
_LAPACK_DEFAULT = -1.0


@dataclass(frozen=True)
class Factor:
    """`rows` is R, of shape (rank, width), and `rows[:, basic]` is triangular, with `inverse`.

    For targets Y, `rotated` is Qᵀ√W·Y.
    """

    rows: Floats
    basic: Indices
    inverse: Floats
    rotated: Floats
    scaling: Scaling

    @property
    def rank(self) -> int:
        return len(self.basic)

    @cached_property
    def dependent(self) -> Indices:
        return np.delete(np.arange(self.scaling.width), self.basic)

    @cached_property
    def dependency_coefficients(self) -> Floats:
        """C with Z[:, dependent] = Z[:, basic] @ C. Entries that are only rounding are 0."""
        C = self.inverse @ self.rows[:, self.dependent]
        tolerance = _tolerances(self.scaling)
        noise = tolerance[self.dependent] + tolerance[self.basic] @ np.abs(C)
        C[np.abs(C) <= np.outer(np.linalg.norm(self.inverse, axis=1), noise)] = 0
        return C

    def null_space(self) -> Floats:
        """Design coefficients that change no score: one column for each dependent column."""
        null = np.zeros((self.scaling.width, len(self.dependent)))
        null[self.dependent, np.arange(len(self.dependent))] = 1
        null[self.basic] = -self.dependency_coefficients
        return null

    def estimable(self) -> Mask:
        """Which raw coefficients the data determine. A constant column counts as left out."""
        scaling = self.scaling
        null = self.null_space()
        free = np.count_nonzero(null, axis=1) > 0
        if scaling.intercept:
            # The raw intercept is θ₀ − offsets·θ, so it is free if a null vector changes that.
            offsets = np.where(scaling.constant, 0, scaling.center / scaling.scale)
            sizes = 1 + np.abs(offsets) @ np.abs(null[1:])
            free[0] = (np.abs(null[0] - offsets @ null[1:]) > SUM_ROUNDING * sizes).any()
        return ~free


def factorize(design: Design, targets: Floats | None = None) -> Factor:
    """Factor a design, and rotate `targets`, a matrix with a row for each of its rows."""
    targets = np.empty((design.n_rows, 0)) if targets is None else targets
    is_large = design.n_rows > design.width and design.n_rows * design.width**2 > _SMALL_WORK
    factor = _by_cholesky(design, targets) if is_large else None
    return factor or factor_of_rows(reduced_rows(design, targets), design.scaling)


def reduced_rows(design: Design, targets: Floats) -> Floats:
    """A few rows with the same inner products between columns as √W·[Z, targets]."""
    weights = design.weights / design.total_weight
    visit = in_pieces(_weighted_rows, _shortened)
    return design.reduce(visit, weights, targets, combine=_shortened)


def factor_of_rows(rows: Floats, scaling: Scaling) -> Factor:
    """Factor the result of `reduced_rows`, by QR with the most independent columns first."""
    width = scaling.width
    Q, R, order = linalg.qr(rows[:, :width], mode="economic", pivoting=True, check_finite=False)
    rank = _n_leading(np.abs(np.diag(R)) > BACKWARD_ERROR)
    inverse = triangular_inverse(R[:rank, :rank])
    # Each column of R⁻¹ combines the design's columns into a unit vector. The rank ends at the
    # first one whose length the rounding of those columns could explain.
    noise = np.linalg.norm(_tolerances(scaling)[order[:rank], None] * inverse, axis=0)
    rank = _n_leading(noise < 1)
    rotated = Q[:, :rank].T @ rows[:, width:]
    return Factor(
        rows=R[:rank, np.argsort(order)],
        basic=order[:rank],
        inverse=inverse[:rank, :rank],
        rotated=rotated,
        scaling=scaling,
    )


def triangle_of(*blocks: Floats) -> Floats:
    """The R of Householder's QR, for blocks of rows stacked one above the other."""
    return np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))


def triangular_inverse(upper: Floats) -> Floats:
    """The inverse of an upper triangular matrix, which may be empty."""
    if upper.size == 0:
        return upper
    inverse, _ = linalg.lapack.dtrtri(upper)
    return inverse


def pivoted_cholesky(gram: Floats, tol: float = _LAPACK_DEFAULT) -> tuple[Floats, Indices]:
    """R and `order`, with RᵀR = gram[order][:, order]. R has a row for each pivot above `tol`."""
    upper, pivots, rank, _ = linalg.lapack.dpstrf(gram, tol=tol)
    # LAPACK counts from 1, and leaves the input below the diagonal.
    return np.triu(upper[:rank]), pivots.astype(np.intp) - 1


def _tolerances(scaling: Scaling) -> Floats:
    """How far rounding may have moved each design column, relative to its length."""
    offsets = np.where(scaling.constant, 0, np.abs(scaling.center) / scaling.scale)
    rounding = on_slopes(scaling, 2 * EPSILON * offsets)
    return np.minimum(BACKWARD_ERROR + rounding, _WIDEST_TOLERANCE)


def _n_leading(passed: Mask) -> int:
    """The number of True values before the first False."""
    return len(passed) if passed.all() else int(passed.argmin())


def _weighted_rows(block: Block, weights: Floats, targets: Floats) -> Floats:
    return _shortened(np.hstack([block.dense(), targets]) * np.sqrt(weights)[:, None])


def _shortened(*blocks: Floats) -> Floats:
    rows = np.vstack(blocks)
    return triangle_of(rows) if len(rows) > _TALL * rows.shape[1] else rows


def _by_cholesky(design: Design, targets: Floats) -> Factor | None:
    """The factor, if each column is either far from the span of the others, or exactly in it."""
    weights = design.weights / design.total_weight
    gram, moment = design.reduce(_normal_equations, weights, targets)
    R, order = pivoted_cholesky(gram, tol=ILL_CONDITIONED**-2)
    rank = len(R)
    inverse = triangular_inverse(R[:, :rank])
    if np.linalg.norm(inverse) > ILL_CONDITIONED:
        return None
    rotated = inverse.T @ moment[order[:rank]]
    factor = Factor(R[:, np.argsort(order)], order[:rank], inverse, rotated, design.scaling)
    only_constants_depend = len(factor.dependent) == design.constant.sum()
    if only_constants_depend or _dependence_holds(design, factor):
        return factor
    factor = _with_refined_dependence(design, factor)
    return factor if _dependence_holds(design, factor) else None


def _with_refined_dependence(design: Design, factor: Factor) -> Factor:
    """Refine the null space once. On one-hot columns, the Gram matrix's sums round too much."""
    null = factor.null_space()
    weights = design.weights / design.total_weight
    gradient = design.reduce(in_pieces(partial(_gram_times, null)), weights)[factor.basic]
    rows = factor.rows.copy()
    rows[:, factor.dependent] += factor.inverse.T @ gradient - rows @ null
    return replace(factor, rows=rows)


def _gram_times(theta: Floats, block: Block, weights: Floats) -> Floats:
    return block.tdot(weights[:, None] * block.dot(theta))


def _normal_equations(block: Block, weights: Floats, targets: Floats) -> tuple[Floats, Floats]:
    return block.gram(weights), block.tdot(weights[:, None] * targets)


def _dependence_holds(design: Design, factor: Factor) -> bool:
    """Check a random null vector on the rows, since a Gram matrix cannot tell 1e-9 from 0."""
    multiples = np.random.default_rng(0).uniform(1, 2, len(factor.dependent))
    probe = factor.null_space() @ multiples
    squares = design.weights @ design.dot(probe) ** 2 / design.total_weight
    return bool(np.sqrt(squares) <= _tolerances(design.scaling) @ np.abs(probe))

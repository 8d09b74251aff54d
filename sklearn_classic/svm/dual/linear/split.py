"""The split of wide rows into their leading directions U and the remainder A.

The multipliers sum to 0, so a shift of the columns moves only the intercept. The columns keep their
units, which ‖w‖² is in.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from ....core.arrays import Floats, Matrix, dense, shifted
from ....core.design import Design
from ....core.design.blocks import Block, Scaling
from ....core.threads import WARNING_FILTERS_LOCK
from ...kernels.functions import squared_norms
from ..plan import LOW_RANK_COLUMNS
from .iterative_system import Remainder
from .matrix_free import MatrixFree
from .rows import FEW_NUMBERS, InBlocks, InMemory

# A direction leads if its eigenvalue is this many times the diagonal that the rest leave.
_DOMINANT = 32
# float32 serves while the largest variance is within this factor of 1, and of the median.
_FLOAT32_RANGE = 1e7
# Principal components are found from this many rows for each.
_ROWS_PER_COMPONENT = 6


class _Directions(NamedTuple):
    """Orthonormal `vectors`, as columns, by falling `variances`."""

    vectors: Matrix
    variances: Floats


class _Parts(NamedTuple):
    """U, A, and the variance of each column of A."""

    leading: Floats
    remainder: Remainder
    variances: Floats


def split(design: Design, out_of_core: bool, diagonal: float) -> MatrixFree:
    """Prepare the rows of `design` for problems whose D is about `diagonal`."""
    center = design.scaling.center
    if design.is_sparse:  # Centring any other column would fill it.
        center = np.where(design.scaling.far, center, 0.0)

    V = _leading_directions(design, out_of_core, diagonal)
    parts = (_parts_in_place if out_of_core else _parts_in_memory)(design, center, V)

    n_rows, n_columns = design.rows.shape
    return MatrixFree(
        explicit=InMemory(np.column_stack([np.ones(n_rows), parts.leading])),
        penalty=np.concatenate([[0], np.ones(V.shape[1] + n_columns)]),
        to_caller=partial(_to_caller, V, center),
        term_sizes=center,
        remainder=parts.remainder,
        variances=parts.variances,
    )


def _to_caller(V: Matrix, center: Floats, theta: Floats) -> tuple[Floats, Floats]:
    leading, others = np.split(theta[1:], [V.shape[1]])
    coef = others + V @ (leading - V.T @ others)
    return coef, theta[0] - center @ coef


def _leading_directions(design: Design, out_of_core: bool, diagonal: float) -> Matrix:
    """Principal components where X can be copied and is dense, and else single columns."""
    n_rows, n_columns = design.rows.shape
    # Their values are held dense, and may take about as much memory as X does. More than a fifth of
    # the columns would cost more than the steps that they save.
    most_in_memory = max(FEW_NUMBERS, design.rows.X.size // 4) // n_rows
    most = min(LOW_RANK_COLUMNS, most_in_memory, n_columns // 5 + 1)
    find = _widest_columns if design.is_sparse or out_of_core else _principal_components
    directions = find(design, most)

    rest = np.maximum(design.moments.variance.sum() - directions.variances.cumsum(), 0)
    dominates = n_rows * directions.variances > _DOMINANT * (rest + diagonal)
    count = 1 + np.flatnonzero(dominates).max(initial=-1)
    return directions.vectors[:, :count]


def _widest_columns(design: Design, count: int) -> _Directions:
    variances = design.moments.variance
    widest = np.argsort(-variances)[:count]
    return _Directions(sparse.eye_array(len(variances), format="csc")[:, widest], variances[widest])


def _principal_components(design: Design, count: int) -> _Directions:
    """By a randomised SVD of some of the rows. They only precondition, so rough ones will do."""
    rng = np.random.default_rng(0)
    used = np.flatnonzero(design.weights)
    n_wanted = max(count, min(_ROWS_PER_COMPONENT * count, FEW_NUMBERS // design.width))
    size = min(len(used), n_wanted)
    sample = design.rows.take(np.sort(rng.choice(used, size, replace=False))) - design.moments.mean
    with WARNING_FILTERS_LOCK:
        vectors, singular_values, _ = randomized_svd(
            sample.T, min(size, count), n_oversamples=0, n_iter=0, transpose=False, random_state=0
        )
    return _Directions(vectors, singular_values**2 / size)


def _parts_in_memory(design: Design, center: Floats, V: Matrix) -> _Parts:
    A = shifted(design.rows.X, center)
    U = A @ V
    A -= U @ V.T
    variances = _variances_without(design, V) if design.is_sparse else A.var(axis=0)
    # Squaring sparse rows copies them, so it is done before the copy in float32 is held too.
    squares = squared_norms(A)

    exact = InMemory(A)
    rough = InMemory(A.astype(np.float32)) if _suits_float32(variances) else exact
    return _Parts(dense(U), Remainder(exact, rough, squares), variances)


def _parts_in_place(design: Design, center: Floats, V: Matrix) -> _Parts:
    """A is X itself, read under a scaling that makes the leading columns 0."""
    centring = replace(Scaling.identity(design.n_columns), center=center)
    U = design.rescaled(centring).dot(V.toarray())
    others = design.rescaled(replace(centring, scale=np.where(V.sum(axis=1) == 0, 1, np.inf)))
    A = InBlocks(others, out_of_core=True)
    return _Parts(U, Remainder(A, A, others.stack(_squares)), _variances_without(design, V))


def _variances_without(design: Design, columns: Matrix) -> Floats:
    """Each column's variance, with 0 for the leading `columns`."""
    return np.where(columns.sum(axis=1) == 0, design.moments.variance, 0.0)


def _suits_float32(variances: Floats) -> bool:
    largest = variances.max()
    if largest <= 1 / _FLOAT32_RANGE:
        return False
    return bool(largest < _FLOAT32_RANGE * min(1.0, float(np.median(variances[variances > 0]))))


def _squares(block: Block) -> Floats:
    return squared_norms(block.dense())

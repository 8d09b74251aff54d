"""The kernel functions, evaluated for one block of rows against another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from ...core.arrays import Floats, Indices, Mask, Matrix, dense, shifted
from ...core.threads import ThreadMap

# exp(-40) is below the rounding of 1. Smaller values lead to subnormal numbers, which are slow.
_LEAST_EXPONENT = -40.0
# ‖x‖² + ‖z‖² − 2xᵀz carries the rounding of ‖x‖². These bound gamma·‖x‖² in each precision.
_FLOAT32_EXPONENT = 1e3
FLOAT64_EXPONENT = 1e6
# Sparse rows with at most this many columns are multiplied by a dense copy of the other block.
_NARROW = 2048

# From some rows to their values against one block of rows, with a column for each of the block's.
AgainstBlock = Callable[[Matrix], Floats]


@dataclass(frozen=True)
class Kernel:
    """A kernel with its parameters. `form` is its name, or the caller's function.

    Under "rbf", `gamma` may have a value for each column.
    """

    form: str | Callable[[Any, Any], Any]
    gamma: float | Floats = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def label(self) -> str:
        """How a message refers to this kernel."""
        if callable(self.form):
            return f"The kernel {getattr(self.form, '__name__', self.form)!r}"
        if self.form == "poly":
            return f"The kernel 'poly' with degree={self.degree} and coef0={self.coef0:g}"
        return f"The kernel {self.form!r}"

    @property
    def is_surely_definite(self) -> bool:
        """Whether it is positive semi-definite on any rows."""
        return self.form in ("linear", "rbf") or (self.form == "poly" and self.coef0 >= 0)

    def safe_map(self, threads: ThreadMap) -> ThreadMap:
        """`threads`, or the plain `map` for a caller's function, which need not be thread-safe."""
        return map if callable(self.form) else threads


def scaled_offsets(rows: Matrix, center: Floats, gamma: float | Floats) -> Matrix:
    """√(2·gamma)·(x − center) for each row: the units in which the RBF kernel has a width of 1.

    The center is taken off first, so that a column far from 0 keeps its digits.
    """
    offsets = shifted(rows, center)
    factors = np.sqrt(2 * gamma)
    if sparse.issparse(offsets):
        offsets.data *= np.broadcast_to(factors, len(center))[offsets.indices]
    else:
        offsets *= factors
    return offsets


def squared_norms(rows: Matrix) -> Floats:
    """‖x‖² for each row."""
    if sparse.issparse(rows):
        return np.asarray(rows.multiply(rows).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", rows, rows)


def inner_products(left: Matrix, right: Matrix) -> Floats:
    """left @ right.T as a dense array. `right` is a small block."""
    if sparse.issparse(left) and sparse.issparse(right) and right.shape[1] <= _NARROW:
        return left @ right.T.toarray(order="C")
    return dense(left @ right.T)


class Evaluator:
    """Computes a kernel in two steps, so that work on single rows is done once.

    `augment` maps raw rows to those whose inner products the kernel needs. `against` takes a small
    block of augmented rows, and gives the function from any others to their kernel values.
    """

    # Whether values in float32 are accurate enough to select working sets.
    allows_float32 = False

    def __init__(self, kernel: Kernel, center: Floats) -> None:
        self.kernel = kernel
        self.center = center

    def augment(self, rows: Matrix, dtype: Any = np.float64) -> Matrix:
        return rows.astype(dtype, copy=False)

    def against(self, block: Matrix) -> AgainstBlock:
        return lambda rows: self._finite(self._values(rows, block))

    def _values(self, rows: Matrix, block: Matrix) -> Floats:
        raise NotImplementedError

    def _finite(self, values: Floats) -> Floats:
        if not np.isfinite(values).all():
            raise ValueError(f"{self.kernel.label} gives NaN or infinity on these rows. Scale X.")
        return values


class Precomputed(Evaluator):
    """Says that X holds the kernel values themselves. They are read by index, and not computed."""

    def augment(self, rows: Matrix, dtype: Any = np.float64) -> Matrix:
        return rows


class Custom(Evaluator):
    """A function of the caller's."""

    def _values(self, rows: Matrix, block: Matrix) -> Floats:
        assert callable(self.kernel.form)
        values = dense(self.kernel.form(rows, block)).astype(float)
        if values.shape != (rows.shape[0], block.shape[0]):
            raise ValueError(
                f"{self.kernel.label} must return one value for each pair of rows: for "
                f"{rows.shape[0]} and {block.shape[0]} rows it gave the shape {values.shape}."
            )
        return values


class Linear(Evaluator):
    """xᵀz on centred rows. As Σβ = 0, centring moves only the intercept."""

    def augment(self, rows: Matrix, dtype: Any = np.float64) -> Matrix:
        return shifted(rows, self.center)

    def _values(self, rows: Matrix, block: Matrix) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return inner_products(rows, block)


class Polynomial(Evaluator):
    """(gamma·xᵀz + coef0) ** degree."""

    def _values(self, rows: Matrix, block: Matrix) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            base = inner_products(rows, block)
            base *= self.kernel.gamma
            base += self.kernel.coef0
            # A few products are many times faster than NumPy's power of a negative number.
            values = np.ones_like(base)
            for _ in range(self.kernel.degree):
                values *= base
        return values


class RBF(Evaluator):
    """exp(−Σ gammaⱼ·(xⱼ − zⱼ)²), with the exponent from a single matrix product.

    With u = √(2·gamma)·(x − center), an augmented row is [u, −½‖u‖², 1]. Its inner product with
    another whose last two entries are swapped is the exponent. `largest_exponent` is the largest
    ½‖u‖² of the training rows.
    """

    def __init__(self, kernel: Kernel, center: Floats, largest_exponent: float) -> None:
        super().__init__(kernel, center)
        self.largest_exponent = largest_exponent
        self.allows_float32 = largest_exponent <= _FLOAT32_EXPONENT
        self.allows_float64 = largest_exponent <= FLOAT64_EXPONENT

    def augment(self, rows: Matrix, dtype: Any = np.float64) -> Matrix:
        with np.errstate(over="ignore"):
            scaled = scaled_offsets(rows, self.center, self.kernel.gamma)
            ends = np.column_stack([-squared_norms(scaled) / 2, np.ones(rows.shape[0])])
        if sparse.issparse(rows):
            return sparse.hstack([scaled, sparse.csr_array(ends)], format="csr", dtype=dtype)
        return np.concatenate([scaled, ends], axis=1, dtype=dtype)

    def exponents_against(self, block: Matrix) -> AgainstBlock:
        """As `against`, but for the exponents −Σ gammaⱼ·(xⱼ − zⱼ)²."""
        if not sparse.issparse(block) or block.shape[1] <= _NARROW:
            columns = block.T.toarray(order="C") if sparse.issparse(block) else block.T.copy()
            columns[[-2, -1]] = columns[[-1, -2]]
            return lambda rows: rows @ columns
        # The last two columns have no zeros, and would make a sparse product full and slow.
        columns = block[:, :-2].T.tocsr()
        ends = block[:, [-1, -2]].T.toarray()
        return lambda rows: dense(rows[:, :-2] @ columns) + dense(rows[:, -2:]) @ ends

    def against(self, block: Matrix) -> AgainstBlock:
        exponents = self.exponents_against(block)

        def values(rows: Matrix) -> Floats:
            with np.errstate(over="ignore", invalid="ignore"):
                return exponential(exponents(rows))

        return values

    def row_reader(self, stacked: Floats) -> Callable[[Indices], Floats]:
        """`KernelStack.row_reader`, from augmented rows of shape (problems, variables, columns)."""
        rows = stacked.reshape(-1, stacked.shape[2])
        columns = np.ascontiguousarray(stacked.transpose(0, 2, 1))
        columns[:, [-2, -1]] = columns[:, [-1, -2]]

        def read(variables: Indices) -> Floats:
            # A product for each row is quicker than one with a matrix of so few rows.
            exponents = rows.take(variables.T, axis=0)[:, :, None] @ columns[:, None]
            return exponential(exponents[:, :, 0]).swapaxes(0, 1)

        return read


class Preaugmented(Evaluator):
    """The kernel of `evaluator`, on rows that it has augmented already."""

    def __init__(self, evaluator: Evaluator) -> None:
        super().__init__(evaluator.kernel, evaluator.center)
        self._evaluator = evaluator

    def against(self, block: Matrix) -> AgainstBlock:
        return self._evaluator.against(block)


class RBFByDifferences(Evaluator):
    """The RBF kernel where some columns spread far beyond its width, as with a 9999999999.

    Those `far` columns are summed from x − z itself, which is slow but exact. The others go
    through `near`, whose gamma is 0 on the far ones.
    """

    def __init__(self, kernel: Kernel, near: RBF, far: Indices) -> None:
        super().__init__(kernel, near.center)
        self.largest_exponent = near.largest_exponent
        self._near = near
        self._far = far
        self._far_gamma = np.broadcast_to(kernel.gamma, len(near.center))[far]

    def against(self, block: Matrix) -> AgainstBlock:
        near_exponents = self._near.exponents_against(self._near.augment(block))
        far_block = block[:, self._far]

        def values(rows: Matrix) -> Floats:
            with np.errstate(over="ignore", invalid="ignore"):
                exponents = near_exponents(self._near.augment(rows))
                exponents -= _squared_distances(rows[:, self._far], far_block, self._far_gamma)
                return exponential(exponents)

        return values


def _squared_distances(rows: Matrix, block: Matrix, gamma: Floats) -> Floats:
    """Σ gammaⱼ·(xⱼ − zⱼ)² for each pair. Sparse rows are made dense only on the columns in use."""
    used = np.flatnonzero(_used_columns(rows) | _used_columns(block))
    return cdist(dense(rows[:, used]), dense(block[:, used]), "sqeuclidean", w=gamma[used])


def _used_columns(rows: Matrix) -> Mask:
    """Which columns hold a value other than 0."""
    if sparse.issparse(rows):
        return np.bincount(rows.indices, minlength=rows.shape[1]) > 0
    return rows.any(axis=0)


def exponential(exponents: Floats) -> Floats:
    """exp of values that are at most 0 but for rounding, in place."""
    return np.exp(exponents.clip(_LEAST_EXPONENT, 0, out=exponents), out=exponents)

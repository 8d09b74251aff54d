"""Checked rows with the settings of a fit, and what every problem on them shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Indices, Matrix, dense
from ...core.design import Design
from ...core.duplicates import DistinctColumns, first_copies
from ...core.threads import block_threads
from ..kernels.definite import require_definite
from ..kernels.factored import Factor
from ..kernels.functions import Kernel, Linear
from ..kernels.gram import Gram
from ..kernels.landmarks import Landmarks
from .linear.low_rank import LowRank
from .linear.rows import Nystroem

# Finding equal columns takes a fifth of the time that one class does.
_MANY_CLASSES = 4
# So many rows are enough to find the columns' centres, or to check that a kernel is definite.
_SAMPLE_ROWS = 500


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """X, the `rows` of it that have weight, and the settings for any dual problem on them.

    `out_of_core` marks rows on disk or on Dask workers, which the linear kernel must not copy.
    `kernel_matrix` is K over all rows of X, where a search has computed it. Without `confirm`, a
    gap that float32 shows clearly is not computed again in float64: enough for a fit to be scored.
    Rows are `centred` under the linear kernel, which is sound only where Σβ = 0. With
    the rows' `classes`, a stored K keeps each class together, and a pair reads less memory. With
    `landmarks`, the kernel is their approximation of it.
    """

    X: Matrix
    rows: Indices
    kernel: Kernel
    tol: float
    max_iter: int | None
    cache_bytes: int
    out_of_core: bool = False
    verbose: bool = False
    names: Sequence[str] | None = None
    kernel_matrix: Floats | None = None
    confirm: bool = True
    centred: bool = True
    classes: Indices | None = None
    landmarks: Landmarks | None = None

    @property
    def is_linear(self) -> bool:
        """Whether the kernel is the inner product of the rows themselves."""
        return self.kernel.form == "linear" and self.landmarks is None

    @cached_property
    def columns(self) -> DistinctColumns | None:
        """The columns that w needs, where X is sparse.

        Hashing leaves most of them empty, and character n-grams repeat most of theirs.
        """
        if not (self.is_linear and sparse.issparse(self.X) and self.X.nnz):
            return None
        has_many_classes = self.classes is not None and int(self.classes.max()) >= _MANY_CLASSES
        return DistinctColumns(self.X, has_many_classes)

    @property
    def data(self) -> Matrix:
        """X on its `columns`. The solver sees no others, and its w has only these."""
        return self.X if self.columns is None else self.columns.X

    @property
    def n_coefficients(self) -> int:
        """The length of the solver's w: on the columns, on the landmarks, or else 0."""
        if self.landmarks is not None:
            return self.landmarks.n_coefficients
        return self.data.shape[1] if self.is_linear else 0

    @cached_property
    def features(self) -> LowRank:
        """The rows for the low-rank back end."""
        if self.landmarks is None:
            return LowRank.of(self.design, self.out_of_core)
        # The features of one problem's rows may be held beside those of all.
        room = self.cache_bytes // 2
        return LowRank.on_landmarks(Nystroem(self.landmarks, self.X, room, self.out_of_core))

    @property
    def has_factor(self) -> bool:
        """Whether a copy of the linear kernel's rows, or the landmarks' features, may be held."""
        if self.landmarks is None:
            return not self.out_of_core and 8 * self.data.size <= self.cache_bytes // 2
        return self.features.explicit.array() is not None

    @cached_property
    def feature_variance(self) -> float:
        """The total variance of the rows. For landmarks it is a bound, or 0 if none are held."""
        if self.landmarks is None:
            return float(self.design.moments.variance.sum())
        return float(self.factor.diagonal[self.rows].mean()) if self.has_factor else 0.0

    @cached_property
    def factor(self) -> Factor:
        """Φ, for which K = ΦΦᵀ, if the set `has_factor`."""
        if self.landmarks is None:
            return Factor.of_rows(self.data, self._rows_by_class)
        features: Matrix = self.features.explicit.array()
        return Factor.of_features(features, self._rows_by_class, self.landmarks)

    @property
    def _rows_by_class(self) -> Indices:
        if self.classes is None:
            return self.rows
        return self.rows[self.classes[self.rows].argsort(kind="stable")]

    @cached_property
    def design(self) -> Design:
        """The rows on centred and scaled columns.

        The centres are medians: around a mean that one far value has dragged off, a column would
        be nearly constant in all other rows, and lose its digits to the intercept.
        """
        weights = np.zeros(self.X.shape[0])
        weights[self.rows] = 1
        names: Any = self.names if self.columns is None else self.columns.indices
        design = Design(self.data, weights, names=names)
        center = _medians(design.rows.take(self.rows[:_SAMPLE_ROWS]))
        return design.rescaled(replace(design.scaling, center=center))

    @cached_property
    def gram(self) -> Gram:
        """The kernel matrix, computed as it is needed."""
        gram = Gram.of(self.kernel, self.data, self.rows, self.kernel_matrix)
        if self.kernel.form == "linear" and not self.centred:
            return replace(gram, evaluator=Linear(self.kernel, np.zeros(self.data.shape[1])))
        if not self.kernel.is_surely_definite:
            sample = self.rows[:: 1 + len(self.rows) // _SAMPLE_ROWS]
            require_definite(gram.block(sample), self.kernel)
        return gram

    @cached_property
    def stored_gram(self) -> Gram:
        """The kernel matrix, held whole if `cache_bytes` allows."""
        if self.gram.stored is not None:
            return self.gram
        with block_threads() as threads:
            return self.gram.storing(self._rows_by_class, self.cache_bytes, threads)

    @cached_property
    def copies(self) -> Indices:
        """For each row of X, the first row with weight that equals it."""
        copies = np.arange(self.X.shape[0])
        copies[self.rows] = first_copies(self.data, self.rows)
        return copies

    @cached_property
    def n_distinct(self) -> int:
        """How many different rows have weight."""
        return int(np.sum(self.copies[self.rows] == self.rows))


def _medians(X: Matrix) -> Floats:
    """The upper median of each column. One that is half zeros gets 0, and is not made dense."""
    n_rows, n_columns = X.shape
    filled = np.flatnonzero(2 * (X != 0).sum(axis=0) > n_rows)
    medians = np.zeros(n_columns)
    medians[filled] = np.partition(dense(X[:, filled]), n_rows // 2, axis=0)[n_rows // 2]
    return medians

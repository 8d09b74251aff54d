"""Nyström's approximation of a kernel, K(x, Z)·K(Z, Z)⁺·K(Z, x′), through some landmarks Z.

It is the linear kernel on the features φ(x) = K(x, Z)·W, where WWᵀ = K(Z, Z)⁺. Products with those
features apply W to a vector, and never hold more than a tile of kernel values.

Under the linear kernel, φ(x) is the projection of x on the space that the landmarks span.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ...core.arrays import BLOCK_BYTES, EPSILON, Floats, Matrix, row_slices
from ...core.threads import block_threads
from .choice import evaluator_for
from .definite import require_definite
from .functions import Evaluator, Kernel, Linear
from .span import Span
from .tiles import TILE_BYTES

# The basis of a span is dense. That of sparse landmarks may have this many entries.
_LARGEST_BASIS = 2**23


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The rows `Z` under a `kernel`. Each method takes raw rows X that are in memory."""

    kernel: Kernel
    Z: Matrix

    @property
    def n_coefficients(self) -> int:
        """The length of a model's `coef` in the solver: here, one for each landmark."""
        return int(self.Z.shape[0])

    def model(self, theta: Floats) -> tuple[Floats, Floats]:
        """The `coef` and the intercept of the model θᵀ[1, φ(x)]."""
        return self.whitening @ theta[1:], theta[0]

    def on_landmarks(self, coef: Floats) -> Floats:
        """For each row of `coef`, a coefficient for each landmark."""
        return coef

    def on_columns(self, coef: Floats) -> Floats:
        """For each row of `coef`, w under the linear kernel."""
        return coef @ self.Z

    @cached_property
    def _evaluator(self) -> Evaluator:
        if self.kernel.form == "linear":  # Centring would change its approximation.
            return Linear(self.kernel, np.zeros(self.Z.shape[1]))
        return evaluator_for(self.kernel, self.Z, np.arange(self.Z.shape[0]))

    def _values(self) -> Callable[[Matrix], Floats]:
        """From X to K(X, Z)."""
        against = self._evaluator.against(self._evaluator.augment(self.Z))
        return lambda X: against(self._evaluator.augment(X))

    @cached_property
    def whitening(self) -> Floats:
        """W. Like `scipy.linalg.pinvh`, it drops the eigenvalues that are only rounding.

        K is first scaled to a diagonal of 1, or all else would be rounding beside one far landmark.
        """
        K = self._values()(self.Z)
        if not self.kernel.is_surely_definite:
            require_definite(K, self.kernel)
        lengths = np.sqrt(np.where(K.diagonal() > 0, K.diagonal(), 1))[:, None]
        eigenvalues, vectors = linalg.eigh(K / lengths / lengths.T, driver="evd")
        kept = eigenvalues > len(K) * EPSILON * eigenvalues[-1]
        return vectors[:, kept] / np.sqrt(eigenvalues[kept]) / lengths

    @cached_property
    def term_sizes(self) -> Floats:
        """About what each entry of `coef` multiplies in a score: K(z, z) at its landmark."""
        return self._values()(self.Z).diagonal().copy()

    def _tiles(self, visit: Callable[[Floats, slice], Any], X: Matrix, size: int) -> Iterator[Any]:
        """`visit(kernel values, rows)` on each tile of `size` bytes, in order."""
        values, tiles = self._values(), row_slices(X.shape[0], self.Z.shape[0], size)
        with block_threads() as threads:
            # The caller's function need not be safe in threads.
            mapper = map if callable(self.kernel.form) else threads
            yield from mapper(lambda rows: visit(values(X[rows]), rows), tiles)

    def products(self, coef: Floats, X: Matrix, beta: Floats) -> tuple[list[Floats], Floats]:
        """K(X, Z) @ coef in a list, and K(Z, X) @ beta."""
        parts = self._tiles(lambda K, rows: (K.dot(coef), beta[rows].dot(K)), X, 2 * TILE_BYTES)
        values, sums = [], np.zeros(len(coef))
        for tile_values, tile_sums in parts:
            values.append(tile_values)
            sums += tile_sums
        return [np.concatenate(values)], sums

    def features(self, X: Matrix) -> Floats:
        """[1, φ(x)] for each row."""
        features = np.ones((X.shape[0], 1 + self.whitening.shape[1]))

        def fill(K: Floats, rows: slice) -> None:
            features[rows, 1:] = K @ self.whitening

        list(self._tiles(fill, X, BLOCK_BYTES))
        return features

    def gram(self, X: Matrix, weights: Floats) -> Floats:
        """Σ weight·[1, φ(x)]ᵀ[1, φ(x)]. Rows are whitened first, as sums would lose the digits."""
        used, width = weights.nonzero()[0], 1 + self.whitening.shape[1]
        roots = np.sqrt(weights[used])[:, None]

        def square(K: Floats, rows: slice) -> Floats:
            rooted = np.column_stack([np.ones(len(K)), K @ self.whitening]) * roots[rows]
            return rooted.T @ rooted

        # A tile has at least as many values as the sum that it is added to.
        parts = self._tiles(square, X[used], max(BLOCK_BYTES, 8 * self.Z.shape[0] * width))
        return reduce(iadd, parts, np.zeros((width, width)))


@dataclass(frozen=True, eq=False)
class LinearLandmarks(Landmarks):
    """Under the linear kernel, a row's coordinates in the `span` stand in for its kernel values.

    They are measured from the `center`, which moves only the intercept. `coef` is w in that basis.
    """

    span: Span
    center: Floats

    @property
    def n_coefficients(self) -> int:
        return len(self.center)

    def model(self, theta: Floats) -> tuple[Floats, Floats]:
        return theta[1:], theta[0] - self.center @ theta[1:]

    def on_landmarks(self, coef: Floats) -> Floats:
        return coef @ self.span.combinations

    def on_columns(self, coef: Floats) -> Floats:
        return coef @ self.span.basis.T

    def _values(self) -> Callable[[Matrix], Floats]:
        return lambda X: X @ self.span.basis - self.center

    @cached_property
    def whitening(self) -> Floats:
        return np.eye(self.n_coefficients)

    @cached_property
    def term_sizes(self) -> Floats:
        return self.center


def landmarks_for(kernel: Kernel, Z: Matrix) -> Landmarks:
    """The approximation of `kernel` through the rows Z."""
    if kernel.form != "linear":
        return Landmarks(kernel, Z)
    n_landmarks, n_columns = Z.shape
    if sparse.issparse(Z) and n_landmarks * n_columns > _LARGEST_BASIS:
        return Landmarks(kernel, Z)
    span = Span.of(Z)
    return LinearLandmarks(kernel, Z, span, np.median(Z @ span.basis, axis=0))

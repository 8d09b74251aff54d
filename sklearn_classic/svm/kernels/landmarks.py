"""Nyström's approximation of a kernel, K(x, Z)·K(Z, Z)⁺·K(Z, x′), through some landmarks Z.

It is the linear kernel on the features φ(x) = K(x, Z)·W, where WWᵀ = K(Z, Z)⁺. Products with those
features apply W to a vector, and never hold more than a tile of kernel values.

Under the linear kernel, φ(x) is the projection of x on the space that the landmarks span, and an
orthonormal basis of that space gives it more exactly. `landmarks_for` chooses between the two ways.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ...core.arrays import BLOCK_BYTES, EPSILON, Floats, Matrix, row_slices
from ...core.threads import block_threads
from .choice import evaluator_for
from .definite import require_definite
from .functions import AgainstBlock, Evaluator, Kernel, Linear
from .span import Span
from .tiles import TILE_BYTES

# The basis of a span is dense. That of sparse landmarks may have this many entries.
_LARGEST_BASIS = 2**23


@dataclass(frozen=True, eq=False)
class Landmarks(ABC):
    """The features φ(x) = v(x)·W of the rows `Z` under a `kernel`. A subclass gives v and W.

    A model's score is v(x)·coef + intercept. Each method takes raw rows X that are in memory.
    """

    kernel: Kernel
    Z: Matrix

    @abstractmethod
    def _values(self) -> AgainstBlock:
        """The function v."""

    @property
    @abstractmethod
    def whitening(self) -> Floats:
        """W."""

    @property
    @abstractmethod
    def n_coefficients(self) -> int:
        """The length of v(x), and of `coef`."""

    @property
    @abstractmethod
    def term_sizes(self) -> Floats:
        """About what each entry of `coef` multiplies in a score."""

    @abstractmethod
    def model(self, theta: Floats) -> tuple[Floats, Floats]:
        """The `coef` and the intercept of the model θᵀ[1, φ(x)]."""

    @abstractmethod
    def on_landmarks(self, coef: Floats) -> Floats:
        """For each row of `coef`, a coefficient for each landmark."""

    @abstractmethod
    def on_columns(self, coef: Floats) -> Floats:
        """For each row of `coef`, w under the linear kernel."""

    def _over_tiles(
        self, visit: Callable[[Floats, slice], Any], X: Matrix, tile_bytes: int
    ) -> Iterator[Any]:
        """`visit(v(X[rows]), rows)` on each tile of rows, in order."""
        values = self._values()
        tiles = row_slices(X.shape[0], self.Z.shape[0], tile_bytes)
        with block_threads() as threads:
            mapper = self.kernel.safe_map(threads)
            yield from mapper(lambda rows: visit(values(X[rows]), rows), tiles)

    def products(self, coef: Floats, X: Matrix, beta: Floats) -> tuple[list[Floats], Floats]:
        """v(X) @ coef, and beta @ v(X). The first is in a list, so that adding results joins it."""

        def multiply(K: Floats, rows: slice) -> tuple[Floats, Floats]:
            return K.dot(coef), beta[rows].dot(K)

        values = []
        sums = np.zeros(len(coef))
        for tile_values, tile_sums in self._over_tiles(multiply, X, 2 * TILE_BYTES):
            values.append(tile_values)
            sums += tile_sums
        return [np.concatenate(values)], sums

    def features(self, X: Matrix) -> Floats:
        """[1, φ(x)] for each row."""
        features = np.ones((X.shape[0], 1 + self.whitening.shape[1]))

        def fill(K: Floats, rows: slice) -> None:
            features[rows, 1:] = K @ self.whitening

        list(self._over_tiles(fill, X, BLOCK_BYTES))
        return features

    def gram(self, X: Matrix, weights: Floats) -> Floats:
        """Σ weight·[1, φ(x)]ᵀ[1, φ(x)]. Rows are whitened first, as sums would lose the digits."""
        used = np.flatnonzero(weights)
        width = 1 + self.whitening.shape[1]
        roots = np.sqrt(weights[used])[:, None]

        def square(K: Floats, rows: slice) -> Floats:
            rooted = np.column_stack([np.ones(len(K)), K @ self.whitening]) * roots[rows]
            return rooted.T @ rooted

        # A tile has at least as many values as the sum that it is added to.
        tile_bytes = max(BLOCK_BYTES, 8 * self.Z.shape[0] * width)
        total = np.zeros((width, width))
        for part in self._over_tiles(square, X[used], tile_bytes):
            total += part
        return total


@dataclass(frozen=True, eq=False)
class KernelLandmarks(Landmarks):
    """v(x) is K(x, Z), from the `evaluator`, and `coef` has an entry for each landmark."""

    evaluator: Evaluator

    def _values(self) -> AgainstBlock:
        against = self.evaluator.against(self.evaluator.augment(self.Z))
        return lambda X: against(self.evaluator.augment(X))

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

    @property
    def n_coefficients(self) -> int:
        return int(self.Z.shape[0])

    @cached_property
    def term_sizes(self) -> Floats:
        """K(z, z) at each landmark."""
        return self._values()(self.Z).diagonal().copy()

    def model(self, theta: Floats) -> tuple[Floats, Floats]:
        return self.whitening @ theta[1:], theta[0]

    def on_landmarks(self, coef: Floats) -> Floats:
        return coef

    def on_columns(self, coef: Floats) -> Floats:
        return coef @ self.Z


@dataclass(frozen=True, eq=False)
class LinearLandmarks(Landmarks):
    """v(x) is x's coordinates in the basis of the `span`, and `coef` is w in that basis.

    They are measured from the `center`, which moves only the intercept.
    """

    span: Span
    center: Floats

    def _values(self) -> AgainstBlock:
        return lambda X: X @ self.span.basis - self.center

    @cached_property
    def whitening(self) -> Floats:
        return np.eye(self.n_coefficients)

    @property
    def n_coefficients(self) -> int:
        return len(self.center)

    @property
    def term_sizes(self) -> Floats:
        return self.center

    def model(self, theta: Floats) -> tuple[Floats, Floats]:
        return theta[1:], theta[0] - self.center @ theta[1:]

    def on_landmarks(self, coef: Floats) -> Floats:
        return coef @ self.span.combinations

    def on_columns(self, coef: Floats) -> Floats:
        return coef @ self.span.basis.T


def landmarks_for(kernel: Kernel, Z: Matrix) -> Landmarks:
    """The approximation of `kernel` through the rows Z."""
    n_landmarks, n_columns = Z.shape
    if kernel.form != "linear":
        return KernelLandmarks(kernel, Z, evaluator_for(kernel, Z, np.arange(n_landmarks)))
    if sparse.issparse(Z) and n_landmarks * n_columns > _LARGEST_BASIS:
        # The rows are not centred, as that would change the space that the landmarks span.
        return KernelLandmarks(kernel, Z, Linear(kernel, center=np.zeros(n_columns)))
    span = Span.of(Z)
    return LinearLandmarks(kernel, Z, span, center=np.median(Z @ span.basis, axis=0))

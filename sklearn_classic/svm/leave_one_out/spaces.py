"""Kernel values between a few training rows and many: from the kernel, or from its features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Indices, Matrix, dense, shifted
from ..dual.training_set import TrainingSet
from ..kernels.functions import inner_products, squared_norms
from ..kernels.gram import Gram
from .optimum import Optimum

# A feature's mean square, times a multiplier, says how little the penalty holds it back. Past this
# it is as good as unpenalised, and a larger one would only round the others away in the kernel.
_LARGEST_STIFFNESS = 1e5

# From some rows of X to their kernel values, with a column for each of some other rows.
Against = Callable[[Indices], Floats]


class Space(Protocol):
    """The kernel on the training rows, which are given by their indices."""

    @property
    def width(self) -> int:
        """How many numbers a row takes on its way to its kernel values."""

    def against(self, columns: Indices) -> Against: ...

    def diagonal(self, rows: Indices) -> Floats: ...


@dataclass(frozen=True)
class KernelSpace:
    """A kernel with no explicit features."""

    gram: Gram

    @property
    def width(self) -> int:
        return _stored_width(self.gram.X)

    def against(self, columns: Indices) -> Against:
        return self.gram.against(columns)

    def diagonal(self, rows: Indices) -> Floats:
        return self.gram.diagonal[rows]


@dataclass(frozen=True)
class FeatureSpace:
    """The linear kernel on the columns of X or on Nyström's features, each times its factor."""

    training: TrainingSet
    factors: Floats | None = None

    @property
    def n_features(self) -> int:
        landmarks = self.training.landmarks
        return self.training.n_coefficients if landmarks is None else landmarks.whitening.shape[1]

    @property
    def width(self) -> int:
        on_landmarks = 0 if self.training.landmarks is None else self.n_features
        return max(_stored_width(self.training.X), on_landmarks)

    def features(self, rows: Indices) -> Matrix:
        training = self.training
        if training.landmarks is None:
            features = shifted(training.data[rows], training.gram.evaluator.center)
        else:
            features = training.landmarks.features(training.X[rows])[:, 1:]
        if self.factors is None:
            return features
        if sparse.issparse(features):
            return features @ sparse.diags_array(self.factors)
        return features * self.factors

    def against(self, columns: Indices) -> Against:
        block = self.features(columns)
        return lambda rows: inner_products(self.features(rows), block)

    def diagonal(self, rows: Indices) -> Floats:
        return squared_norms(self.features(rows))


def _stored_width(X: Matrix) -> int:
    return X.nnz // X.shape[0] if sparse.issparse(X) else X.shape[1]


def space_of(training: TrainingSet, optimum: Optimum) -> Space:
    """The space of one problem."""
    if training.landmarks is None and not training.is_linear:
        return KernelSpace(training.gram)
    sample = FeatureSpace(training).features(optimum.rows[optimum.sample])
    stiffness = optimum.largest_multiplier * dense((sample * sample).mean(axis=0))
    if stiffness.max() <= _LARGEST_STIFFNESS:
        return FeatureSpace(training)
    excess = np.maximum(stiffness / _LARGEST_STIFFNESS, 1)
    return FeatureSpace(training, factors=1 / np.sqrt(excess))

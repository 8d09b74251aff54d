"""The logistic loss of a row, and its first two derivatives by the row's scores.

Scores have a column for each output: one for two classes, else one fewer than the classes.
Every probability near 0 keeps its relative precision, which separated classes depend on.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import xlog1py, xlogy

from ...core.arrays import Floats, Indices, row_slices
from ...core.design.blocks import Block

# With more columns than this for each class, a Gram matrix for each pair is a large enough product.
_COLUMNS_PER_CLASS = 8


class RowTerms(NamedTuple):
    """Each row's loss, its `gradients` by the scores, and the `state` that gives its curvature."""

    losses: Floats
    gradients: Floats
    state: Floats


class ScalarLoss:
    """A loss of one score for each row, whose state is its second derivative."""

    def hessian(self, block: Block, state: Floats, weights: Floats) -> Floats:
        """The weighted sum of the rows' Hessians, of shape (outputs, outputs, width, width)."""
        return block.gram(weights * state)[None, None]

    def hessian_product(self, state: Floats, change: Floats) -> Floats:
        """Each row's Hessian times a change in its scores."""
        return state[:, None] * change

    def mean_curvature(self, state: Floats) -> Floats:
        """The mean eigenvalue of each row's Hessian."""
        return state


class Sigmoid(ScalarLoss):
    """Two classes: the loss is ln(1 + exp(−y·s)) for y = ±1. The state is p(1 − p)."""

    # Scores @ contrast.T gives a score for each class, and scores @ outputs.T the reported ones.
    contrast = np.array([[-0.5], [0.5]])
    outputs = np.ones((1, 1))

    def terms(self, scores: Floats, codes: Indices) -> RowTerms:
        signs = 2.0 * codes - 1.0
        margins = signs * scores[:, 0]
        odds = np.exp(-np.abs(margins))
        larger = 1 / (1 + odds)
        # The other class's probability, chosen by a maximum, since a branch is slow to predict.
        gradients = -signs * larger * np.maximum(odds, margins < 0)
        losses = np.log1p(odds) - np.minimum(margins, 0)
        return RowTerms(losses, gradients[:, None], larger * larger * odds)

    @staticmethod
    def fenchel_gaps(losses: Floats, scale: float) -> Floats:
        """Each row's part of a duality gap, where its multiplier is `scale` times its gradient.

        That is the Kullback-Leibler divergence of scale·p + (1 − scale)·[own class] from p.
        """
        others = -np.expm1(-losses)
        own = 1 - scale * others
        return xlog1py(own, -scale * others) + own * losses + xlogy(scale * others, scale)


class Softmax:
    """More classes: the loss is −ln softmax(s)[y]. The state is the row's probabilities.

    Adding one number to all class scores changes nothing, so they are kept to a sum of 0, where
    any penalty is least. The contrast is orthonormal, so norms and gradient steps are unchanged.
    An L1 penalty is not least there, so it needs an output `for_each_class`.
    """

    fenchel_gaps = staticmethod(Sigmoid.fenchel_gaps)

    def __init__(self, n_classes: int, for_each_class: bool = False) -> None:
        self.contrast = np.eye(n_classes) if for_each_class else linalg.helmert(n_classes).T
        self.outputs = self.contrast

    def terms(self, scores: Floats, codes: Indices) -> RowTerms:
        # Classes run down the rows here, since NumPy is slow to reduce along a short last axis.
        own = codes, np.arange(len(codes))
        shifted = self.contrast @ scores.T
        shifted -= shifted.max(axis=0)
        own_score = shifted[own]
        probabilities = np.exp(shifted, out=shifted)
        own_exp = probabilities[own]
        probabilities[own] = 0
        others = probabilities.sum(axis=0)
        total = own_exp + others
        losses = np.log1p(others + (own_exp - 1)) - own_score
        probabilities /= total
        probabilities[own] = -others / total
        gradients = probabilities.T @ self.contrast
        probabilities[own] = own_exp / total
        return RowTerms(losses, gradients, probabilities.T)

    def hessian(self, block: Block, state: Floats, weights: Floats) -> Floats:
        # diag(p) − ppᵀ has rows that sum to 0, which gives its diagonal without cancellation.
        hessian = -_pair_grams(block, state, weights)
        same = np.diag_indices(len(hessian))
        hessian[same] = 0
        hessian[same] = -hessian.sum(axis=1)
        # Go from classes to outputs, along each of the first two axes in turn.
        for _ in range(2):
            hessian = np.tensordot(self.contrast, hessian, axes=(0, 1))
        return hessian

    def hessian_product(self, state: Floats, change: Floats) -> Floats:
        product = state.T * (self.contrast @ change.T)
        product -= state.T * product.sum(axis=0)
        return product.T @ self.contrast

    def mean_curvature(self, state: Floats) -> Floats:
        return np.einsum("ij,ij->i", state, 1 - state) / self.contrast.shape[1]


Loss = Sigmoid | Softmax


def loss_for(n_classes: int, for_each_class: bool = False) -> Loss:
    return Sigmoid() if n_classes == 2 else Softmax(n_classes, for_each_class)


def hessian_product(
    loss: Loss, change: Floats, block: Block, state: Floats, weights: Floats
) -> Floats:
    """A block's part of the mean loss's Hessian, times a `change` of the coefficients."""
    return block.tdot(weights[:, None] * loss.hessian_product(state, block.dot(change)))


def _pair_grams(block: Block, probabilities: Floats, weights: Floats) -> Floats:
    """Zᵀ·diag(weights·p[a]·p[b])·Z at [a, b], for all classes a ≠ b."""
    n_classes = probabilities.shape[1]
    width = block.scaling.width
    if sparse.issparse(block.raw) or _COLUMNS_PER_CLASS * n_classes < width:
        grams = np.zeros((n_classes, n_classes, width, width))
        for a, b in combinations(range(n_classes), 2):
            pair_weights = weights * probabilities[:, a] * probabilities[:, b]
            grams[a, b] = block.gram(pair_weights)
            grams[b, a] = grams[a, b]
        return grams
    # Many small products are slower than one large one, though it does twice the arithmetic.
    columns = np.ascontiguousarray(block.dense().T)
    rooted = probabilities.T * np.sqrt(weights)
    total = np.zeros((n_classes * width, n_classes * width))
    for rows in row_slices(len(block), len(total)):
        products = (rooted[:, None, rows] * columns[:, rows]).reshape(len(total), -1)
        total += products @ products.T
    return total.reshape(n_classes, width, n_classes, width).swapaxes(1, 2)

"""The inverse of a logistic fit's Fisher information, on a scaling that outliers cannot distort.

A row far out on its correct side has no curvature, yet it decides its column's mean and spread. On
columns standardised by those, the other rows are nearly equal, and their information is rounding.
So the columns are standardised again, with each row weighted by its curvature.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ....core.arrays import Floats, Mask, row_slices
from ....core.design import Design, in_pieces
from ....core.design.blocks import Block
from ...factorization.limits import HUGE, ILL_CONDITIONED, NEGLIGIBLE
from ...factorization.qr import factorize, triangle_of, triangular_inverse
from ...logistic.curvature import inverse_root
from ...logistic.losses import Loss, Softmax
from ...logistic.objective import Objective, whitened_hessian
from ...logistic.stopping import largest_moves
from ...newton.loop import Result
from ..covariances.root import Covariance

# A fit that has diverged has no curvature. This floor on the whitened root, and that of 1 / HUGE
# on a row's curvature, give it standard errors that are enormous but finite.
_LEAST_ROOT = 1e-20
# A bound on the margins' moves under this shows them to be negligible, since only a row that is far
# in every column comes near its bound.
_LOOSE_BOUND = 200 * NEGLIGIBLE


def covariance_at(objective: Objective, result: Result) -> tuple[Covariance, Mask, float]:
    """The covariance at `result.theta`, which raw coefficients it determines, and the mean loss.

    The solver's last Hessian serves if it is well conditioned, and its last step moved no score.
    """
    design = objective.design
    factor = objective.factor
    point = result.point
    if factor is not None and point.information is not None:
        root = inverse_root(point.information)
        # A move of a margin changes the row's curvature by a share of at most that much.
        moves = largest_moves(objective, point, result.theta - point.theta, _LOOSE_BOUND)
        if np.linalg.norm(root) <= ILL_CONDITIONED and moves.of_all <= NEGLIGIBLE:
            root = _by_output(objective.T / np.sqrt(design.total_weight), root, objective.loss)
            covariance = Covariance(design.scaling, root, factor.null_space())
            return covariance, factor.estimable(), point.mean_loss
    state = objective.by_row(result.theta, "state")
    covariance, estimable = _inverse_information(design, objective.loss, state)
    if factor is not None:
        estimable &= factor.estimable()
    mean_loss = float(objective.weights @ objective.by_row(result.theta, "losses"))
    return covariance, estimable, mean_loss


def _by_output(T: Floats, root: Floats, loss: Loss) -> Floats:
    """A root in whitened coordinates, output by output, as that of a `Covariance`."""
    return T @ root.reshape(loss.contrast.shape[1], T.shape[1], len(root))


def _inverse_information(design: Design, loss: Loss, state: Floats) -> tuple[Covariance, Mask]:
    weights = design.weights * np.maximum(loss.mean_curvature(state), 1 / HUGE)
    curved = design.reweighted(weights)
    factor = factorize(curved)
    covariance = Covariance.of(curved, factor)
    if isinstance(loss, Softmax):
        T = covariance.root[0]
        root = _multinomial_root(curved, loss, T, state, design.weights)
        covariance = replace(covariance, root=_by_output(T, root, loss))
    return covariance, factor.estimable()


def _multinomial_root(
    design: Design, loss: Softmax, T: Floats, probabilities: Floats, weights: Floats
) -> Floats:
    """The root in whitened coordinates: by Cholesky's method where that keeps its digits."""
    parts = design.reduce(whitened_hessian(loss, T), probabilities, weights)
    size = len(parts) * T.shape[1]
    root = inverse_root(parts.swapaxes(1, 2).reshape(size, size))
    if np.linalg.norm(root) <= ILL_CONDITIONED:
        return root
    # A far row that lies between two of the classes has great curvature, in one direction only.
    visit = in_pieces(partial(_triangle, loss, T), triangle_of)
    triangle = design.reduce(visit, probabilities, weights, combine=triangle_of)
    return triangular_inverse(triangle_of(triangle, _LEAST_ROOT * np.eye(size)))


def _triangle(
    loss: Softmax, T: Floats, block: Block, probabilities: Floats, weights: Floats
) -> Floats:
    """R with RᵀR the Hessian, which is the covariance of the gradient over the classes."""
    whitened = block.dot(T)
    contrast = loss.contrast
    triangle = np.zeros((0, contrast.shape[1] * T.shape[1]))
    for rows in row_slices(len(block), triangle.shape[1]):
        for own, chance in zip(contrast, probabilities[rows].T, strict=True):
            gradients = probabilities[rows] @ (own - contrast)
            gradients *= np.sqrt(weights[rows] * chance)[:, None]
            products = gradients[:, :, None] * whitened[rows, None, :]
            triangle = triangle_of(triangle, products.reshape(len(products), -1))
    return triangle

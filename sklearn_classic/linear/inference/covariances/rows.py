"""The training rows at the fit, as every robust covariance reads them."""

from collections.abc import Iterator
from dataclasses import dataclass

from ....core.arrays import Floats, row_slices
from ....core.design import Design
from ....core.design.blocks import Block
from .leverage import Leverage


@dataclass(frozen=True)
class TrainingRows:
    """The rows on the scaling of the fit's covariance, with the derivatives of their losses.

    A loss is minus a log-likelihood under noise of variance 1, and is not yet times its weight.
    """

    design: Design
    # By each row's scores: (rows, outputs).
    gradients: Floats
    # The mean eigenvalue of each row's Hessian.
    mean_curvature: Floats
    # The leverage that HC2 and HC3 correct for. None if the model makes no such correction.
    leverage: Leverage | None

    def as_least_squares(self) -> tuple[Floats, Floats]:
        """Each row as one or more rows of a least-squares problem with the same derivatives.

        They are C of shape (rows, parts, outputs) and residuals r of shape (rows, parts), where a
        row's Hessian is CᵀC and its gradient is Cᵀr.
        """
        raise NotImplementedError


def row_gradients(block: Block, gradients: Floats) -> Iterator[tuple[slice, Floats]]:
    """Each row's gradient by the design coefficients, output by output, a few rows at a time."""
    for rows in row_slices(len(block), gradients.shape[1] * block.scaling.width):
        Z = Block(block.raw[rows], block.scaling).dense()
        yield rows, (gradients[rows, :, None] * Z[:, None, :]).reshape(len(Z), -1)

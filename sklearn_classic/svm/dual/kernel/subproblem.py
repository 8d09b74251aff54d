"""The QP in some chosen variables of a stack, and a start for cvxopt that suits its scale."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import Floats, Indices, Mask
from ...kernels.stack import KernelStack
from ..certificate import Certificate
from ..qp.program import QP, Iterate, first_iterate
from ..stack import Stack
from .blocks import BlockSystem
from .conditions import Conditions

# cvxopt's first multipliers, in KKT violations, and its first slacks, in Newton steps. These took
# the fewest iterations, on small fits and large.
_FIRST_MULTIPLIER = 0.4
_FIRST_SLACK = 10.0
# A start that is any nearer, beside the size of the scores, makes short steps if the optimum is
# degenerate.
_LEAST_VIOLATION = 1e-4


class Subproblem(NamedTuple):
    """A `qp` with a block for each of `problems`, on `variables` of the flattened stack.

    `curvatures` has a typical value of each block's.
    """

    problems: Indices
    variables: Indices
    qp: QP
    start: Iterate
    curvatures: Floats


def subproblem(
    stack: Stack,
    kernels: KernelStack,
    found: Certificate,
    kkt: Conditions,
    chosen: Mask,
    allows_float32: bool,
) -> Subproblem:
    """The QP of a step from `found`. A rough step `allows_float32` for its factors."""
    # 1. Order the blocks by size, so that equal ones can be factored together.
    counts = chosen.sum(axis=1)
    by_size = counts.argsort(kind="stable")
    problems = by_size[counts[by_size] > 0]
    sizes = counts[problems]
    blocks, columns = chosen[problems].nonzero()
    variables = problems[blocks] * chosen.shape[1] + columns
    starts = sizes.cumsum() - sizes

    # 2. At the optimum, no variable that can fall has a larger gradient than one that can rise.
    gradient = kkt.gradient.take(variables)
    low = np.minimum.reduceat(np.where(kkt.can_rise.take(variables), gradient, np.inf), starts)
    high = np.maximum.reduceat(np.where(kkt.can_fall.take(variables), gradient, -np.inf), starts)
    terms = np.abs(stack.linear.take(variables)) + np.abs(found.point.values.take(variables))
    violations = np.fmax((high - low) / 2, _LEAST_VIOLATION * np.maximum.reduceat(terms, starts))
    violations[violations == 0] = 1  # All scores are 0, so any scale will do.

    # 3. State the QP. A step sums to 0, so its gradient may be centred between the two extremes.
    diagonal = 0.0 if stack.diagonal is None else stack.diagonal.take(variables)
    system = BlockSystem(kernels, diagonal, variables, sizes, allows_float32)
    qp = QP(
        system,
        sizes,
        gradient=gradient - np.where(high > low, (high + low) / 2, 0).repeat(sizes),
        lower=-kkt.room_to_fall.take(variables),
        upper=kkt.room_to_rise.take(variables),
        mismatch=np.zeros((len(sizes), 1)),
        diagonal=diagonal,
    )

    # 4. Start some Newton steps from the bounds. No such step is longer than the widest box.
    widest = qp.each(np.maximum, qp.upper - qp.lower)
    curvatures = np.maximum(system.curvatures, violations / widest)
    reach = qp.spread(_FIRST_SLACK * violations / curvatures)
    start = first_iterate(qp, reach, _FIRST_MULTIPLIER * violations, qp.gradient)
    return Subproblem(problems, variables, qp, start, curvatures)

"""A soft margin that separates the classes, as a feasible point of the hard margin's problem."""

from dataclasses import replace

import numpy as np

from ....core.arrays import EPSILON, Floats
from ..certificate import relative_gap
from ..problem import Problems
from ..solutions import Solutions
from ..training_set import TrainingSet


def as_separator(
    training: TrainingSet, pair: Problems, soft: Solutions, least_width: float
) -> Solutions | None:
    """The same direction with margins of at least 1, and its gap in the hard margin's problem.

    None if it leaves no more than `least_width` between the classes.
    """
    scores, errors = _scores_and_errors(training, pair, soft)
    lowest_positive = scores[pair.upper > 0].min()
    highest_negative = scores[pair.lower < 0].max()
    separation = lowest_positive - highest_negative
    if not separation > least_width * np.sqrt(soft.squared_norm[0]):
        return None

    stretch = 2 / separation
    middle = (lowest_positive + highest_negative) / 2
    beta = stretch * soft.beta
    squared_norm = stretch**2 * soft.squared_norm
    dual_square = stretch**2 * soft.dual_square
    dual = np.abs(beta).sum() - dual_square / 2
    gap = relative_gap(squared_norm / 2, dual)

    # To win back a margin that rounding cuts by a share, ½‖w‖² must grow by twice that share.
    worst_cut = (1 + stretch * (errors - np.abs(scores - middle))).max(initial=0)
    worst_gap = gap + 2 * worst_cut
    return replace(
        soft,
        beta=beta,
        intercept=np.array([-stretch * middle]),
        squared_norm=squared_norm,
        dual_square=dual_square,
        gap=np.where(worst_gap <= training.tol, gap, worst_gap),
        coef=stretch * soft.coef,
    )


def _scores_and_errors(
    training: TrainingSet, pair: Problems, soft: Solutions
) -> tuple[Floats, Floats]:
    """The scores but for an intercept, as the model predicts them, and their rounding."""
    if training.is_linear:
        X = training.data[pair.rows].astype(np.float64, copy=False)
        return X @ soft.coef[0], EPSILON * (abs(X) @ np.abs(soft.coef[0]))
    gram = training.gram
    return gram.times(pair.rows, soft.beta), gram.errors(pair.rows[None], soft.beta[None])[0]

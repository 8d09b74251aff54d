"""A start for the screen where one class is rare, as in most one-vs-rest problems.

The best constant model puts every row of the common class on or just inside the margin. From there
Newton's first step works on all rows, and each later one only halves the free ones. A classifier by
the nearest centroid, with the common class pushed well beyond the margin, leaves few rows free at
once. In extreme classification this is known as the average-of-positives initialisation.
"""

import numpy as np

from ....core.arrays import Floats, Mask
from ..stack import Stack
from .features import Features, NewtonStep
from .newton import Estimate, line_search

# A class is rare below this share of the rows. Above it, this start saves less than it costs.
_RARE_SHARE = 0.2
# The size of the score that the common class's centroid is to have, where the rare one's has 1.
# Sizes from 1.5 to 3 save about the same work.
_COMMON_SCORE = 2.5


def toward_centroids(
    problem: Stack, features: Features, start: Estimate, residuals: Floats
) -> tuple[Estimate, Floats]:
    """A better `start` and its residuals, or the given ones if no class is rare."""
    is_rare = problem.signs == -np.sign(problem.signs.sum())
    if not 0 < is_rare.mean() < _RARE_SHARE:
        return start, residuals

    theta, scores = _centroid_model(problem, features, is_rare)
    moves = scores + problem.linear - residuals

    # That model may overshoot, so go only as far as the smoothed objective falls.
    curvature = np.maximum(start.smoothing, 0.0 if problem.diagonal is None else problem.diagonal)
    unclipped = -residuals / curvature
    gain = float(moves @ unclipped.clip(problem.lower, problem.upper)) / 2
    if not 0 < gain < np.inf:  # As where the centroids are equal.
        return start, residuals
    direction = NewtonStep(theta - start.theta, moves, gain)
    length, _ = line_search(problem, features.penalty, start.theta, direction, unclipped, curvature)
    return start._replace(theta=start.theta + length * direction.step), residuals + length * moves


def _centroid_model(problem: Stack, features: Features, is_rare: Mask) -> tuple[Floats, Floats]:
    """The θ whose w runs from one centroid to the other, and its scores."""
    contrast = np.where(is_rare, 1 / np.count_nonzero(is_rare), -1 / np.count_nonzero(~is_rare))
    scores, theta, _ = features.evaluate(contrast, features.explicit.tdot(contrast))

    rare_score = problem.signs[is_rare][0]
    scale = rare_score * (1 + _COMMON_SCORE) / (contrast @ scores)
    shift = rare_score - scale * scores[is_rare].mean()
    theta = scale * theta
    theta[0] += shift
    return theta, scale * scores + shift

"""How far each row's score moves in one dual problem, when the row loses some of its weight.

The span gives that at little cost. It is near the truth where the kernel's space has many more
dimensions than there are free vectors, for the rows that change role then hardly matter. Otherwise,
as under the linear kernel, those rows decide the move. So the paths of doubtful rows are followed,
within a budget. Where that is far too small for explicit features, the hinge is smoothed instead.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Indices
from ..dual.training_set import TrainingSet
from .corrections import corrected
from .decremental import follow
from .hessian import exact_curvatures, smoothed_curvatures, spans_from_features
from .optimum import Optimum
from .spaces import FeatureSpace, Space, space_of
from .spans import FreeSystem, spans_from_kernel
from .tableau import Tableau

# A path on a tableau of w variables takes w² units of work. Each problem may spend this many, which
# take under a tenth of a second.
_FIXED_BUDGET = 1e7
# A search reads only the mean over the rows, in which the errors of a kernel's spans cancel. So it
# spends that only on a problem of this many variables or fewer.
_FEW_VARIABLES = 900
# Beside that comes a fraction of a kernel fit, which reads each support vector's row of K.
_BUDGET_FOR_EACH_KERNEL_VALUE = 0.5
# The hinge is smoothed only on this many features or fewer, as the Hessian costs their square. It
# needs this many support vectors for each free one, and this share of them in doubt.
_MOST_SMOOTHED = 2000
_SUPPORT_FOR_EACH_FREE = 3
_SHARE_IN_DOUBT = 0.05
# A path meets about 3·√m variables, where m are free. The first tableau has a few times as many
# near ones, and each further tableau a multiple of that.
_FEWEST_NEAR = 30
_NEAR_FOR_EACH_ROOT = 12
_GROWTH = 4
# Other rows' scores seldom move half as far as the row's own does.
_OWN_OVER_OTHERS = 2.0
# The primal's Hessian serves where the free vectors are this many, and this many for each feature.
_MANY_FREE = 300
_FREE_FOR_EACH_FEATURE = 2


class LeftOut(NamedTuple):
    """The cases to solve. In each, one of the `variables` keeps only a share of its cost."""

    variables: Indices
    shares_kept: Floats


def suits_features(training: TrainingSet, n_free: int) -> bool:
    """Whether the square matrix is of the features, and not of the free support vectors."""
    n_features = training.n_coefficients
    return n_features > 0 and n_free > max(_MANY_FREE, _FREE_FOR_EACH_FEATURE * n_features)


def score_moves(training: TrainingSet, optimum: Optimum, cases: LeftOut, in_search: bool) -> Floats:
    """The change of f at each case's row."""
    space = space_of(training, optimum)
    n_free = len(optimum.free)
    if isinstance(space, FeatureSpace) and suits_features(training, n_free):
        return _moves_by_hessian(space, optimum, cases, exact_curvatures(space, optimum))

    # 1. Take the moves from the spans.
    system = FreeSystem.of(space, optimum)
    spans = spans_from_kernel(system, optimum)[cases.variables]
    changes = _changes(optimum, cases, spans)
    moves = spans * changes
    moving = np.flatnonzero(changes)
    if not len(moving):
        return moves

    # 2. Correct them for the changes of role.
    n_near = _FEWEST_NEAR + math.ceil(_NEAR_FOR_EACH_ROOT * math.sqrt(n_free))
    tableau = Tableau.of(system, optimum, n_near)
    estimates = corrected(tableau, cases.variables[moving], changes[moving], moves[moving])
    moves[moving] = estimates.moves
    doubtful = moving[estimates.doubtful]

    # 3. Follow the paths of the doubtful ones.
    budget = _budget(space, optimum, in_search)
    if isinstance(space, FeatureSpace) and _suits_smoothing(space, tableau, len(doubtful), budget):
        return _moves_by_hessian(space, optimum, cases, smoothed_curvatures(optimum))
    while len(doubtful := doubtful[: _n_affordable(tableau, budget)]):
        moves[doubtful] = follow(tableau, cases.variables[doubtful], changes[doubtful])

        # 4. One that went far may have met other variables. Follow it again, among more of them.
        doubtful = doubtful[np.abs(moves[doubtful]) > _OWN_OVER_OTHERS * tableau.reach]
        doubtful = doubtful[np.argsort(-np.abs(moves[doubtful]))]
        tableau = Tableau.of(system, optimum, _GROWTH * len(tableau.near))
    return moves


def _changes(optimum: Optimum, cases: LeftOut, spans: Floats) -> Floats:
    """The change of each case's own multiplier."""
    variables, kept = cases
    beta = optimum.beta[variables]
    diagonal = optimum.diagonal[variables]
    if not optimum.is_hinge:  # D grows to D / kept, and the residual stays 0.
        return -beta * diagonal * (1 - kept) / (diagonal + kept * spans)
    return beta.clip(kept * optimum.lower[variables], kept * optimum.upper[variables]) - beta


def _moves_by_hessian(
    space: FeatureSpace, optimum: Optimum, cases: LeftOut, curvatures: Floats
) -> Floats:
    spans = spans_from_features(space, optimum, curvatures)[cases.variables]
    return spans * _changes(optimum, cases, spans)


def _budget(space: Space, optimum: Optimum, in_search: bool) -> float:
    """The work that may be spent on each tableau."""
    if isinstance(space, FeatureSpace):
        return _FIXED_BUDGET
    share_of_fit = _BUDGET_FOR_EACH_KERNEL_VALUE * len(optimum.beta) * len(optimum.support)
    if in_search and len(optimum.beta) > _FEW_VARIABLES:
        return share_of_fit
    return _FIXED_BUDGET + share_of_fit


def _n_affordable(tableau: Tableau, budget: float) -> int:
    return int(budget / len(tableau) ** 2)


def _suits_smoothing(space: FeatureSpace, tableau: Tableau, n_doubtful: int, budget: float) -> bool:
    """Whether the hinge has too many doubtful rows to follow, and enough rows to smooth over."""
    optimum = tableau.optimum
    n_support = len(optimum.support)
    return (
        optimum.is_hinge
        and space.n_features <= _MOST_SMOOTHED
        and n_support > _SUPPORT_FOR_EACH_FREE * tableau.n_free
        and n_doubtful > max(_n_affordable(tableau, budget), _SHARE_IN_DOUBT * n_support)
    )

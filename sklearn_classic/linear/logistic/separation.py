"""The record of a separation: the columns that cause it, and the rows that it concerns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...core.arrays import Floats, Indices, Mask
from ...core.design import Design
from ..newton.loop import Result
from .objective import Objective
from .stopping import LARGE_MOVE

# A column is named if it has this share of the largest part in the direction. Complete separation
# leaves the plane room to tilt, so its fit also leans a little on columns that are noise.
_COMPLETE_SHARE = 0.2
_QUASI_SHARE = 1e-3


@dataclass(frozen=True)
class Separation:
    """The `columns` that separate, the strongest first, and `rows` that they are sure to separate.

    With two classes, the likelihood rises for ever along `direction`: raw coefficients and an
    intercept. If each column separates on its own, `counts` says how many rows.
    """

    columns: Indices
    rows: Mask
    direction: tuple[Floats, float]
    counts: Indices | None = None

    @property
    def is_by_single_columns(self) -> bool:
        return self.counts is not None

    @classmethod
    def complete(cls, design: Design, theta: Floats) -> Self:
        """The separation of every row, along the design coefficients `theta`."""
        columns = _leading_columns(design, theta, _COMPLETE_SHARE)
        return cls(columns, np.ones(design.n_rows, bool), _raw_direction(design, theta))

    @classmethod
    def quasi_complete(cls, design: Design, theta: Floats) -> Self:
        """The separation of some rows, along the design coefficients `theta`."""
        columns = _leading_columns(design, theta, _QUASI_SHARE)
        moves = np.abs(design.dot(theta)).max(axis=1) * (design.weights > 0)
        # The direction is approximate, so only the rows that it clearly moves are sure.
        rows = moves >= min(moves.max() / 2, LARGE_MOVE)
        return cls(columns, rows, _raw_direction(design, theta))

    def among(self, chosen: Mask) -> Self:
        """The same, for a table of which only the `chosen` columns were looked at."""
        chosen_coef, intercept = self.direction
        coef = np.zeros(len(chosen))
        coef[chosen] = chosen_coef
        columns = np.flatnonzero(chosen)[self.columns]
        return replace(self, columns=columns, direction=(coef, intercept))


def _leading_columns(design: Design, theta: Floats, share: float) -> Indices:
    strength = np.linalg.norm(theta[int(design.scaling.intercept) :], axis=1)
    order = np.argsort(-strength, kind="stable")
    return order[strength[order] >= share * strength.max()]


def _raw_direction(design: Design, theta: Floats) -> tuple[Floats, float]:
    coef, intercept = design.scaling.to_caller(theta[:, 0])
    return coef, float(intercept)


def shown_by_newton(objective: Objective, result: Result) -> Separation | None:
    """The separation at which `stop_on_separation` ended a fit, if it did."""
    if result.direction is None:
        return None
    if result.point.n_misclassified == 0:
        return Separation.complete(objective.design, result.direction)
    return Separation.quasi_complete(objective.design, _sparse_form(objective, result.direction))


def _sparse_form(objective: Objective, direction: Floats) -> Floats:
    """A direction with the same scores, on as few of any dependent columns as it can be.

    Newton's step has the least norm, which spreads it over all the levels of a one-hot encoding.
    So this moves along each null vector to the least L1 norm, which lies at a weighted median.
    """
    if objective.factor is None:
        return direction
    direction = direction.copy()
    first = int(objective.design.scaling.intercept)
    for null in objective.factor.null_space().T:
        terms = first + np.flatnonzero(null[first:])
        for output in direction.T:
            ratios = output[terms] / null[terms]
            order = np.argsort(ratios)
            totals = np.cumsum(np.abs(null[terms])[order])
            median = order[totals.searchsorted(totals[-1] / 2)]
            output -= null * ratios[median]
    return direction

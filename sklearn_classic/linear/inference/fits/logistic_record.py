"""What a logistic fit keeps for its reports: the Fisher information at its optimum."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from ....core.arrays import Floats, Mask
from ....core.design.blocks import Scaling
from ....core.design.moments import Moments
from ....core.validation.weights import is_weighted
from ...factorization.limits import MAX_TERMS
from ...factorization.qr import factorize
from ...logistic.objective import Objective
from ...logistic.records import Job, Settings, Solution
from ...logistic.separation import Separation
from ...logistic.solver import maximum_likelihood
from ..covariances.root import raw_scores
from .information import covariance_at

# At these log-odds a probability has rounded to 1.
_CERTAIN = 40.0


@dataclass(frozen=True)
class Limit:
    """Where the fit tends if some rows are separated.

    `coef` and `intercept` are those of the fit to the other rows. The `separating` ones score those
    rows alike, and the separated rows as certain. `rank` is that of the design on all rows.
    """

    coef: Floats
    intercept: Floats
    separating_coef: Floats
    separating_intercept: float
    rank: int


@dataclass(frozen=True)
class LogisticRecord:
    """`root` and `null_space` are those of a `Covariance`, for a total weight of 1.

    `null_loss` is the mean loss of the offset and a constant, or None without an offset.
    `is_weighted` says whether any weight was neither 0 nor 1. `is_loss_final` says whether
    `mean_loss` is that of the coefficients themselves, and not of the step before.
    """

    columns: Moments
    class_totals: Floats
    is_weighted: bool
    scaling: Scaling
    root: Floats
    null_space: Floats
    estimable: Mask
    mean_loss: float
    null_loss: float | None
    limit: Limit | None = None
    is_loss_final: bool = True

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "LogisticRecord":
        """The inverse of `asdict`, which gives the arrays and built-in types that a model keeps."""
        records: dict[str, Any] = {
            "columns": Moments(**state["columns"]),
            "scaling": Scaling(**state["scaling"]),
            "limit": state["limit"] and Limit(**state["limit"]),
        }
        return cls(**state | records)


def record_of(solution: Solution) -> LogisticRecord | None:
    """None if the fit is too wide for reports, or if separation leaves nothing to estimate."""
    objective = solution.objective
    design = objective.design
    if objective.n_terms > MAX_TERMS:
        return None
    found = _without_separated_rows(solution)
    if found is None:
        return None
    rest, separations = found
    covariance, estimable, mean_loss = covariance_at(rest.objective, rest.result)
    record = LogisticRecord(
        columns=design.moments,
        class_totals=np.bincount(objective.codes, design.weights).astype(float),
        is_weighted=is_weighted(design.weights),
        scaling=covariance.scaling,
        root=covariance.root * np.sqrt(design.total_weight),
        null_space=covariance.null_space,
        estimable=estimable,
        mean_loss=mean_loss,
        null_loss=None if objective.offset is None else _null_loss(objective, objective.offset),
    )
    return _at_limit(record, objective, rest, separations) if separations else record


def _at_limit(
    record: LogisticRecord, objective: Objective, rest: Solution, separations: list[Separation]
) -> LogisticRecord:
    """Complete the record of `rest`, the fit to the rows that are not separated."""
    design = objective.design
    remaining = rest.objective.design
    estimable = record.estimable.copy()
    # A column that is constant, and not 0, only in the remaining rows confounds the intercept.
    if design.scaling.intercept:
        estimable[0] &= not remaining.moments.mean[remaining.constant & ~design.constant].any()
    coef, intercept = remaining.scaling.to_caller(rest.result.theta)
    separating = _near_supremum(objective, coef[:, 0], intercept[0], separations)
    return replace(
        record,
        estimable=estimable,
        mean_loss=record.mean_loss * remaining.total_weight / design.total_weight,
        limit=Limit(coef.T, intercept, *separating, rank=factorize(design).rank),
    )


def _without_separated_rows(solution: Solution) -> tuple[Solution, list[Separation]] | None:
    """The fit to the rows that no direction separates, if any, and what removed the other rows.

    As the likelihood nears its supremum, the separated rows lose all their loss and information,
    and the other rows' scores tend to those of this fit. With more than two classes a row may be
    separated from only some of them, so it cannot be dropped.
    """
    objective = solution.objective
    design = solution.objective.design
    if solution.separation is None:
        return solution, []
    if objective.n_outputs > 1:
        return None
    # The penalised fit is near that of the remaining rows, and saves Newton's method some steps.
    coef, intercept = design.scaling.to_caller(solution.result.theta)
    separations: list[Separation] = []
    found: Solution | Separation = solution.separation
    while isinstance(found, Separation):
        separations.append(replace(found, rows=found.rows & (design.weights > 0)))
        weights = np.where(found.rows, 0, design.weights)
        if not np.bincount(objective.codes, weights).all():
            return None
        design = design.reweighted(weights)
        start = design.scaling.from_caller(coef, intercept)
        job = Job.of(
            design, objective.codes, objective.n_classes, Settings(k=0.0), objective.offset
        )
        found = maximum_likelihood(replace(job, start=start))
    return (found, separations) if found.result.reason == "tol" else None


def _near_supremum(
    objective: Objective, coef: Floats, intercept: float, separations: list[Separation]
) -> tuple[Floats, float]:
    """Go from the other rows' fit along each direction, until the rows it separates are certain."""
    design = objective.design
    signs = 2.0 * objective.codes - 1
    offset = 0.0 if objective.offset is None else objective.offset
    # A direction may harm the rows that were removed before it, so theirs are added after it.
    for separation in reversed(separations):
        margins = (signs * (raw_scores(design, coef, intercept) + offset))[separation.rows]
        moves = (signs * raw_scores(design, *separation.direction))[separation.rows]
        length = np.max((_CERTAIN - margins)[moves > 0] / moves[moves > 0], initial=0)
        coef = coef + length * separation.direction[0]
        intercept += length * separation.direction[1]
    return coef, float(intercept)


def _null_loss(objective: Objective, offset: Floats) -> float:
    """The least mean loss of the offset and a constant."""
    weights = objective.weights
    rate = weights @ objective.codes
    bracket = logit(rate) - offset.max() - 1, logit(rate) - offset.min() + 1
    constant = brentq(lambda b: weights @ expit(offset + b) - rate, *bracket, maxiter=1100)
    return float(weights @ objective.loss.terms(offset[:, None] + constant, objective.codes).losses)

"""The uncertainty of an unpenalised logistic fit, from the Fisher information at its optimum."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, xlogy

from ...core.arrays import Floats, Indices, Mask, Matrix
from ...core.design import Design
from ...core.design.blocks import Scaling
from ...core.design.moments import Moments
from ..factorization.limits import MAX_TERMS, SUM_ROUNDING
from ..factorization.qr import factorize
from ..logistic.losses import RowTerms, loss_for
from ..logistic.objective import Objective
from ..logistic.records import Settings, Solution
from ..logistic.separation import Separation
from ..logistic.solver import maximum_likelihood
from .base import Request, is_unchanged, other_rows_error, same_moments
from .covariance import Covariance, raw_scores
from .hypotheses import Likelihood
from .information import covariance_at
from .sandwich import with_sandwich
from .summary import Estimates

_SEPARATED = (
    "they separate the classes in some rows, so their size has no bound, or their columns depend "
    "on each other. The other terms come from the remaining rows. To estimate all, set firth=True."
)
# At these log-odds a probability has rounded to 1.
_CERTAIN = 40.0


def inference_state(solution: Solution) -> dict[str, Any] | None:
    """What inference needs, as arrays and built-in types.

    None if the fit was too wide for it, or if separation leaves nothing to estimate.
    """
    objective, design = solution.objective, solution.objective.design
    if objective.n_terms > MAX_TERMS or (limit := _without_separated_rows(solution)) is None:
        return None
    rest, separations = limit
    covariance, estimable, mean_loss = covariance_at(rest.objective, rest.result)
    state = {
        "columns": asdict(design.moments),
        "scaling": asdict(covariance.scaling),
        "root": covariance.root * np.sqrt(design.total_weight),
        "null_space": covariance.null_space,
        "estimable": estimable,
        "class_totals": np.bincount(objective.codes, design.weights),
        "mean_loss": mean_loss,
        "null_loss": None if objective.offset is None else _null_loss(objective, objective.offset),
    }
    if rest is solution:
        return state
    remaining = rest.objective.design
    # A column that is constant, and not 0, only in the remaining rows confounds the intercept.
    if design.scaling.intercept:
        estimable[0] &= not remaining.moments.mean[remaining.constant & ~design.constant].any()
    coef, intercept = remaining.scaling.to_caller(rest.result.theta)
    return state | {
        "limit": (coef.T, intercept),
        "separating": _near_supremum(objective, coef[:, 0], intercept[0], separations),
        "mean_loss": mean_loss * remaining.total_weight / design.total_weight,
        "rank": factorize(design).rank,
    }


def _without_separated_rows(solution: Solution) -> tuple[Solution, list[Separation]] | None:
    """The fit to the rows that no direction separates, if any, and what removed the other rows.

    As the likelihood nears its supremum, the separated rows lose all their loss and information,
    and the other rows' scores tend to those of this fit. With more than two classes a row may be
    separated from only some of them, so it cannot be dropped.
    """
    objective, design = solution.objective, solution.objective.design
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
        found = maximum_likelihood(
            design, objective.codes, objective.loss, Settings(0.0), start, objective.offset
        )
    return (found, separations) if found.result.reason == "tol" else None


def _near_supremum(
    objective: Objective, coef: Floats, intercept: float, separations: list[Separation]
) -> tuple[Floats, float]:
    """Go from the other rows' fit along each direction, until the rows it separates are certain."""
    design, signs = objective.design, 2.0 * objective.codes - 1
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


@dataclass(frozen=True)
class TrainingRows:
    """The training rows, on the scaling of the covariance, and the loss's terms at the fit.

    Separated rows have no weight in `design`. `n_rows` counts the rows that had any in the fit.
    """

    design: Design
    codes: Indices
    offset: Floats | None
    terms: RowTerms
    n_rows: int


class LogisticFit:
    """The result of `inference_state`, with the model's coefficients or their finite limit.

    `covariance` is the inverse information. `terms` has the raw coefficients of the log-odds of
    each class against the first, in one vector. Under separation, `separating` has coefficients
    and an intercept that score the separated rows as certain, and the other rows as the limit does.
    """

    def __init__(self, state: dict[str, Any], coef: Floats, intercept: Floats, firth: bool) -> None:
        self.state, self.firth = state, firth
        self.is_separated = "limit" in state
        self.coef, self.intercept = state.get("limit", (coef, intercept))
        self.separating: tuple[Floats, float] | None = state.get("separating")
        self.loss = loss_for(len(state["class_totals"]))
        self.n_obs: float = state["columns"]["weight"]
        self.estimable: Mask = state["estimable"]
        # Release 0.1.0 kept neither the scaling nor the null space.
        if "scaling" in state:
            scaling = Scaling(**state["scaling"])
        else:
            scaling = Scaling.of(Moments(**state["columns"]), state["intercept"])
        null_space = state.get("null_space", np.zeros((scaling.width, 0)))
        self.covariance = Covariance(scaling, state["root"] / np.sqrt(self.n_obs), null_space)
        table = np.column_stack([self.intercept, self.coef])[:, -scaling.width :]
        self.terms = (table if len(table) == 1 else table[1:] - table[0]).ravel()

    def scores(self, X: Matrix) -> Floats:
        """The log-odds of two classes that the reports describe, for rows in memory."""
        coef, intercept = self.separating or (self.coef[0], self.intercept[0])
        return X @ coef + intercept

    def scores_and_variances(self, X: Matrix) -> Floats:
        """A column of log-odds, and one of their variances."""
        return np.column_stack([self.scores(X), self.covariance.score_variances(X)])

    def rows(
        self, design: Design, codes: Indices, offset: Floats | None, purpose: str
    ) -> TrainingRows:
        """Check that these are the rows that were fitted, and pass over them."""
        has_offset = offset is not None or self.state.get("null_loss") is not None
        error, weights = other_rows_error(purpose, has_offset), design.weights
        totals = np.bincount(codes, weights)
        same_totals = np.allclose(totals, self.state["class_totals"], rtol=SUM_ROUNDING, atol=0)
        if not (same_totals and same_moments(design.moments, Moments(**self.state["columns"]))):
            raise error
        n_rows = int(np.count_nonzero(weights))
        if self.is_separated:
            weights = np.where(np.isinf(self.covariance.leverages(design, weights)), 0, weights)
            if not weights.any():
                raise error
            design = design.reweighted(weights)
        scores = raw_scores(design, self.coef.T, self.intercept) @ self.loss.outputs
        terms = self.loss.terms(scores if offset is None else scores + offset[:, None], codes)
        # Equal means do not show that X and y are in the same order. An equal loss does, but
        # release 0.1.0 kept that of the step before the last.
        change = weights @ terms.losses / self.n_obs - self.state["mean_loss"]
        if "scaling" in self.state and not is_unchanged(change, 1, np.abs(self.intercept).max()):
            raise error
        return TrainingRows(design.rescaled(self.covariance.scaling), codes, offset, terms, n_rows)

    def estimates(self, request: Request, rows: TrainingRows | None) -> Estimates:
        """The table's contents. A robust covariance needs `rows`."""
        bread, contrast, totals = self.covariance, self.loss.contrast, self.state["class_totals"]
        n_obs, null_loss = self.n_obs, self.state.get("null_loss")
        if null_loss is None:
            null_loss = -xlogy(totals, totals / n_obs).sum() / n_obs
        if rows and request.weights == "precision":
            n_obs = rows.n_rows  # The statistics are those of weights scaled to a mean of 1.
        deviance, null_deviance = 2 * n_obs * self.state["mean_loss"], 2 * n_obs * null_loss
        measures = {
            "deviance": deviance,
            "null_deviance": null_deviance,
            "pseudo_r_squared": 1 - deviance / null_deviance,
        }
        rank = self.state.get("rank", bread.n_parameters)
        likelihood = Likelihood("logistic regression", -deviance / 2, n_obs, rank, np.inf, totals)
        # The table shows each class against the first, not the outputs that were fitted.
        against_first = replace(bread, root=np.tensordot(contrast[1:] - contrast[0], bread.root, 1))
        estimable = np.tile(self.estimable, len(totals) - 1)
        estimates = Estimates.of(self.terms, against_first, estimable, likelihood, measures)
        if self.is_separated:
            estimates = replace(estimates, cause=_SEPARATED)
        if rows and request.is_robust:
            gradients, curvature = rows.terms.gradients, self.loss.mean_curvature(rows.terms.state)
            estimates = with_sandwich(estimates, request, rows.design, bread, gradients, curvature)
        reason = (
            "under firth=True, since each fit has a penalty of its own. Use "
            "summary(X, y, method='profile') for one term, or test(terms) for several."
        )
        return replace(estimates, likelihood=reason) if self.firth else estimates


def average_slopes(estimates: Estimates, design: Design, scores: Floats) -> Estimates:
    """Average marginal effects over the raw rows of `design`, with errors by the delta method.

    The slope of the probability p by column j is p(1 − p)·wⱼ, and its effect is the mean of that.
    """
    variances = design.weights / design.total_weight * expit(scores) * expit(-scores)
    # The gradient of the mean of p(1 − p) by the coefficients; 1 − 2p is −tanh(score / 2).
    gradient = design.tdot(-variances * np.tanh(scores / 2))
    first, mean = int(design.scaling.intercept), variances.sum()
    slopes = estimates.coef[first:]
    jacobian = mean * np.eye(len(gradient))[first:] + np.outer(slopes, gradient)
    effects = estimates.transformed(mean * slopes, jacobian)
    return replace(effects, estimable=estimates.estimable[first:])

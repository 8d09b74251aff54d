"""A linear model's objective, against the least that Newton's method finds in 100 digits.

The rival pays a ridge as if each value of X were uncertain in its twelfth digit. So it gains
nothing from columns that differ only by their rounding, and it always has one optimum.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize
from sklearn.base import is_classifier

from sklearn_classic.core.units import column_units

from .arithmetic import exp, floats, log_sum_exp, mean_and_variance, solve
from .verdict import given_rows, require

_UNCERTAINTY = 1e-12
# The share by which the model's objective may pass the rival's.
_TOLERANCE = 1e-7
_PERFECT = 1e-6
# Newton's method ends at this relative decrement. It is tiny since one far row can hide the way
# down, behind a curvature that takes many steps to fade.
_DECREMENT = {np.dtype(object): 1e-22, np.dtype(float): 1e-13}
_MOST_STEPS = 300
# The documented k, on standardised columns, of unpenalised columns that separate the classes.
_SEPARATION_RIDGE = 1e-8
# "std" takes a column for a constant if its spread is under this share of its mean.
_FLOAT32_SPREAD = 2 * np.finfo(np.float32).eps
_FLOAT64_SPREAD = 16 * np.finfo(np.float64).eps


def squared_loss(scores, targets):
    """Each row's loss, with its first and second derivatives by the scores."""
    errors = scores - targets
    return (errors**2).sum(axis=1), 2 * errors, 2 * np.eye(errors.shape[1], dtype=int)[None]


def logistic_loss(scores, indicators):
    """Likewise. Of two classes, the first has the score 0."""
    count = scores.shape[1]
    every = np.hstack([0 * scores, scores]) if count == 1 else scores
    every = every - (every * indicators).sum(axis=1, keepdims=True)
    losses = log_sum_exp(every)
    p = exp(every - losses[:, None])[:, -count:]
    second = p[:, :, None] * (np.eye(count, dtype=int) - p[:, None, :])
    return losses, p - indicators[:, -count:], second


@dataclass(frozen=True)
class Objective:
    """mean loss(A·θ + offset) + Σ ridge·θ² + Σ lasso·|θ|, for θ of shape (terms, scores).

    The terms marked `positive` are kept at 0 or above.
    """

    loss: object
    A: np.ndarray
    targets: np.ndarray
    shares: np.ndarray
    ridge: np.ndarray
    lasso: np.ndarray
    offset: object = 0
    positive: object = False

    def __call__(self, theta):
        losses = self.loss(self.A @ theta + self.offset, self.targets)[0]
        return self.shares @ losses + (self.ridge @ theta**2 + self.lasso @ abs(theta)).sum()

    def derivatives(self, theta):
        """The gradient and the Hessian of all but the lasso, by the flattened θ."""
        _, first, second = self.loss(self.A @ theta + self.offset, self.targets)
        weighted, count = self.A.T * self.shares, theta.shape[1]
        hessian = np.diag(np.repeat(2 * self.ridge, count))
        for i, j in np.ndindex(count, count):
            if np.any(second[:, i, j]):
                hessian[i::count, j::count] += (weighted * second[:, i, j]) @ self.A
        return (weighted @ first + 2 * self.ridge[:, None] * theta).ravel(), hessian

    def descend(self, theta):
        """The values on the way from θ to the minimum, by Newton steps on the active set."""
        lasso, value = np.repeat(self.lasso, theta.shape[1]), self(theta)
        positive = np.repeat(np.broadcast_to(self.positive, len(theta)), theta.shape[1])
        has_kink = (lasso > 0) | positive
        for _ in range(_MOST_STEPS):
            yield value
            flat, enough = theta.ravel(), _DECREMENT[theta.dtype] * float(value)
            gradient, hessian = self.derivatives(theta)
            signs = (flat > 0).astype(int) - (flat < 0)
            active = (signs != 0) | ~has_kink
            step, decrement = _newton_step(gradient + lasso * signs, hessian, active)
            if decrement <= enough:
                # The active set is settled, so the term that most violates optimality joins it.
                violations = np.where(
                    active, 0, floats(np.where(positive, -gradient, abs(gradient)) - lasso)
                )
                if violations.max() <= 0:
                    return
                worst = (
                    violations
                    / np.where(lasso > 0, floats(lasso), np.sqrt(floats(hessian.diagonal())))
                ).argmax()
                active[worst], signs[worst] = True, -1 if gradient[worst] > 0 else 1
                joint, gain = _newton_step(gradient + lasso * signs, hessian, active)
                if gain <= enough:
                    return
                # If it moves against its sign, the others were not settled enough to judge it.
                step = joint if joint[worst] * int(signs[worst]) > 0 else step
            crossing = np.flatnonzero(has_kink & (flat * (flat + step) < 0))
            if len(crossing):
                first = crossing[(-flat[crossing] / step[crossing]).argmin()]
                step *= -flat[first] / step[first]
                step[first] = -flat[first]
            while float((lower := self(theta + step.reshape(theta.shape))) - value) > enough / 100:
                step /= 2
            theta, value = theta + step.reshape(theta.shape), lower
        raise RuntimeError("The oracle did not converge.")


def _newton_step(gradient, hessian, active):
    step = 0 * gradient
    if active.any():
        step[active] = -solve(hessian[np.ix_(active, active)], gradient[active])
    return step, float(-gradient @ step)


def least_squares(model, table):
    X = given_rows(model, table)
    if is_classifier(model):
        indicators = np.eye(table.classes)[table.labels]
        targets = 2 * indicators[:, table.classes == 2 :] - 1
        scores = model.decision_function(X)
    else:
        targets, scores = table.y[:, None], model.predict(X)
    _assert_scores(model, table, scores)
    # A perfect fit has no loss to be relative to, so it may miss by a share of y's spread or size.
    mean, variance = mean_and_variance(targets, table.weights)
    floor = (_PERFECT**2 * variance + _UNCERTAINTY**2 * mean**2).sum()
    _require_minimum(model, table, _objective(model, table, squared_loss, targets, model.k), floor)
    if model.k == 0 and not model.positive and table.is_well_scaled:
        _require_least_norm(model, table)


def logistic(model, table, offset=None):
    offsets = {} if offset is None else {"offset": offset}
    scores = model.decision_function(given_rows(model, table), **offsets)
    _assert_scores(model, table, scores, 0 if offset is None else offset[:, None])
    k = (model.k or 0) if model.C is None else 1 / (2 * model.C * table.weights.sum())
    targets = np.eye(table.classes)[table.labels]
    objective = _objective(model, table, logistic_loss, targets, k)
    if offset is not None:
        objective = replace(objective, offset=table.precise(offset[table.weights > 0, None]))
    is_free = objective.ridge + objective.lasso == 0
    if not is_free[: table.columns].any():
        assert not model.separated_
    elif table.is_well_scaled:
        assert model.separated_ == _is_separated(model, table, is_free), "separated_ is wrong."
    has_weak_ridge = model.separated_
    if model.separated_ and model.k is None and model.C is None:
        at_c_1 = _objective(model, table, logistic_loss, targets, 1 / (2 * table.weights.sum()))
        divisors = np.ones(len(is_free))
        if model.penalty_factor != "std":
            divisors[: table.columns] = column_units(table.X, table.weights).divisors
        ridge = at_c_1.ridge * table.precise(divisors**2)
        objective = replace(objective, ridge=ridge, lasso=at_c_1.lasso * table.precise(divisors))
        is_free = objective.ridge + objective.lasso == 0
        has_weak_ridge = is_free[: table.columns].any() and _is_separated(model, table, is_free)
    if has_weak_ridge:
        mean, variance = mean_and_variance(objective.A, objective.shares)
        spread = variance if model.fit_intercept else variance + mean**2
        ridge = np.where(is_free, table.precise(_SEPARATION_RIDGE) * spread, objective.ridge)
        objective = replace(objective, ridge=ridge)
    # Far rows are left out of that standardisation, so then only the loss has to be as low.
    is_ridge_unknown = has_weak_ridge and {"far rows", "heavy tails"} & set(table.traits)
    theta = table.precise(coefficients(model))
    excused = float((objective.ridge @ theta**2).sum()) if is_ridge_unknown else 0.0
    _require_minimum(model, table, objective, excused)


def design(model, table):
    return np.column_stack([table.X, np.ones((table.rows, int(model.fit_intercept)))])


def coefficients(model):
    theta = np.vstack([np.atleast_2d(model.coef_).T, np.atleast_1d(model.intercept_)])
    assert model.fit_intercept or not theta[-1].any()
    return theta if model.fit_intercept else theta[:-1]


def _assert_scores(model, table, scores, offset=0):
    A, theta = design(model, table), coefficients(model)
    errors = scores.reshape(table.rows, -1) - A @ theta - offset
    assert np.all(abs(errors) <= 1e-13 * (abs(A) @ abs(theta) + abs(offset))), "Wrong scores."


def _objective(model, table, loss, targets, k):
    kept, precise = table.weights > 0, table.precise
    A, weights = design(model, table)[kept], precise(table.weights[kept])
    is_slope, ratio = np.arange(A.shape[1]) < table.columns, model.l1_ratio
    l1 = l2 = 1.0 * is_slope
    if model.penalty_factor == "std":
        mean, variance = map(floats, mean_and_variance(precise(A), weights / weights.sum()))
        rounding = _FLOAT32_SPREAD if table.container == "float32" else _FLOAT64_SPREAD
        varies = (np.ptp(A, axis=0) > 0) & (np.sqrt(variance) > rounding * abs(mean))
        l2 = is_slope * np.where(varies, variance, 1)
        l1 = np.sqrt(l2)
    elif model.penalty_factor is not None:
        l1[is_slope] = model.penalty_factor
    ridge, lasso = precise((1 - ratio) * k * l2), precise(2 * ratio * k * l1)
    return Objective(
        loss,
        precise(A),
        precise(targets[kept]),
        weights / weights.sum(),
        ridge,
        lasso,
        positive=is_slope & model.positive,
    )


def _require_minimum(model, table, objective, floor=0.0):
    theta = table.precise(coefficients(model))
    assert (theta.T * objective.positive >= 0).all(), "A coefficient is below its bound."
    value = float(objective(theta))
    squares = floats(objective.shares @ objective.A**2)
    # In float64 the ridge has to outweigh the rounding of the Hessian.
    share = _UNCERTAINTY**2 if theta.dtype == object else 1e-12
    ridge = objective.ridge + table.precise(share * np.where(squares > 0, squares, 1))
    for rival in replace(objective, ridge=ridge).descend(theta):
        require(
            value <= float(rival) * (1 + _TOLERANCE) + floor,
            f"Its objective is {value:.10g}, and {float(rival):.10g} can be had.",
        )


def _require_least_norm(model, table):
    """Of all the w that fit alike, the shortest is the one in the span of the rows."""
    rows = table.X[table.weights > 0]
    rows = rows - rows[0] if model.fit_intercept else rows
    w = np.atleast_2d(model.coef_).T
    outside = w - np.linalg.lstsq(rows, rows @ w, rcond=1e-11)[0]
    require(abs(outside).max() <= 1e-6 * abs(w).max(), "A shorter w fits as well.")


def _is_separated(model, table, is_free):
    """Whether some direction raises a row's lead over another class, and lowers none: an LP."""
    kept = table.weights > 0
    A, labels, identity = (
        design(model, table)[kept][:, is_free],
        table.labels[kept],
        np.eye(table.classes),
    )
    contrasts = (identity[labels][:, None] - identity)[:, :, 1:]
    leads = np.einsum("nj,nck->ncjk", A, contrasts).reshape(len(A) * table.classes, -1)
    # With more classes a bound excludes nothing, since one number may be added for every class.
    is_bounded = (np.flatnonzero(is_free) < table.columns) & model.positive & (table.classes == 2)
    bounds = [(0 if bounded else -1, 1) for bounded in np.repeat(is_bounded, table.classes - 1)]
    result = optimize.linprog(-leads.sum(axis=0), -leads, np.zeros(len(leads)), bounds=bounds)
    return -result.fun > 1e-6

"""Average marginal effects by the caller's own variables.

A variable is changed in X itself, and the preprocessing is run again. So every term that it enters
moves with it, whichever step made that term.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.special import expit
from sklearn.pipeline import Pipeline

from ...core.arrays import EPSILON, Data, Floats, Mask, dense
from ...core.composition import transform
from ...core.reporting import warn
from ...core.shuffles import in_one_row_order
from ...core.validation.columns import as_frame
from ...core.validation.targets import check_row_values, check_weights, in_memory
from ..factorization.limits import ROUNDING
from .estimates import Estimates
from .summary import Summary

# Doubling the step halves the difference quotient of a jump, and leaves that of a slope. A change
# of more than this share marks a jump.
_JUMP_SHARE = 0.1


@in_one_row_order
def marginal_effects(
    model: Any,
    X: Data,
    y: Data = None,
    *,
    sample_weight: Data = None,
    offset: Data = None,
    level: float = 0.95,
    cov_type: str = "nonrobust",
    weights: str = "frequency",
    feature_names: Sequence[str] | None = None,
    groups: Data = None,
    method: str = "wald",
    use_t: bool | None = None,
) -> Summary:
    """Give the average effect of each of X's own columns on the prediction, or the probability.

    A number gets its average slope, through every term that it enters. A 0/1, boolean, text or
    categorical column gets the average change from its first level in X to each other one, named
    ``column[level]``. So does a number that a step encodes as a category.

    Parameters
    ----------
    model : LeastSquaresRegressor, LogisticClassifier, or a Pipeline or search that ends in one
        Fitted with no penalty, to one target or two classes.
    X : frame or array-like of shape (n_samples, n_features)
        The rows to average over, as `model` takes them. A robust `cov_type` needs them to be the
        training rows. They are held in memory, and so are their dense encoded columns.
    y : array-like of shape (n_samples,), default=None
        The training targets, which only a robust `cov_type` reads.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights of the average.
    offset : array-like of shape (n_samples,), default=None
        Added to each row's log-odds.
    feature_names : sequence of str, default=None
        Names for the columns of X.
    level, cov_type, weights, groups, method, use_t
        As in `summarize`, except that `method` must be ``"wald"``.

    Returns
    -------
    effects : Summary
        With errors by the delta method. A column that the model does not use has no row. An effect
        that the data do not determine, as where an interaction has an empty cell, is NaN.

    See Also
    --------
    summarize : The coefficients themselves.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import PolynomialFeatures
    >>> from sklearn_classic import LeastSquaresRegressor, marginal_effects
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 1, 5, 9, 16]
    >>> model = make_pipeline(PolynomialFeatures(2), LeastSquaresRegressor()).fit(X, y)
    >>> marginal_effects(model, X).estimate.round(2).tolist()
    [4.0]
    """
    request = Request(level, cov_type, weights, groups, method, use_t)
    if method != "wald":
        raise ValueError("marginal_effects has errors by the delta method: use method='wald'.")
    if request.is_robust:
        request.check_data(X, y)
    preprocessing, final = unwrap_linear(model, "marginal_effects")
    encoded, is_logistic = transform(preprocessing, X), isinstance(final, LogisticInference)
    with naming_target_encoders(preprocessing):
        if is_logistic:
            fit = final._unpenalised_fit("marginal_effects")
            rows = final._requested_rows(fit, request, encoded, y, sample_weight, offset)
            estimates = fit.estimates(request, rows)
            subject = f"the probability of class {final.classes_[1]}"
        elif offset is None:
            fit, subject = final._unpenalised_fit("marginal_effects", weights), "the prediction"
            estimates = final._estimates(fit, request, encoded, y, sample_weight)
        else:
            raise ValueError("offset is for logistic regression. Subtract it from y instead.")
    variables = _Variables(X, preprocessing, final, fit.covariance.scaling.intercept)
    Z = variables.design(variables.X)
    separating = None
    if is_logistic and fit.separating is not None:
        coef, intercept = fit.separating
        separating = np.append(intercept, coef)[-Z.shape[1] :]
    average = _Average(
        estimates,
        check_weights(sample_weight, len(Z)),
        0.0 if offset is None else check_row_values(offset, len(Z), "offset"),
        is_logistic,
        separating,
    )
    if feature_names is None and variables.frame is not None:
        feature_names = variables.frame.columns
    names = column_names(feature_names, variables.X.shape[1])
    if not (effects := list(_effects(variables, names, Z, average))):
        raise ValueError("No column of X has an effect that these rows can show.")
    labels, values, gradients = zip(*effects, strict=True)
    estimates = estimates.transformed(np.array(values), np.array(gradients))
    cause = (
        "they need predictions that the data do not determine, as in an empty cell of an "
        "interaction, in rows whose classes are separated, or where columns depend on each other."
    )
    estimates = replace(estimates, cause=cause)
    return tabulate(estimates, labels, request, f"Average marginal effects on {subject}")


class _Variables:
    """The columns of X, and the model's design matrix after a change to one of them."""

    def __init__(self, X: Data, preprocessing: list[Pipeline], final: Any, intercept: bool) -> None:
        self.preprocessing, self.final, self.intercept = preprocessing, final, intercept
        self.X = in_memory(X, "X")
        self.frame = as_frame(self.X)
        if self.frame is None:
            table = dense(self.X)
            # NumPy turns a list of both text and numbers into text.
            self.X = np.asarray(self.X, dtype=object) if table.dtype.kind in "US" else table

    def design(self, X: Data) -> Floats:
        """The columns that the model sees, after any column of ones for the intercept."""
        Z = self.final._counted_rows(transform(self.preprocessing, X))
        Z = dense(in_memory(Z, "X")).astype(float, copy=False)
        return np.column_stack([np.ones(len(Z)), Z]) if self.intercept else Z

    def levels(self, index: int) -> dict[Any, int]:
        """A column's distinct values in order, each with a row that holds it."""
        if self.frame is None:
            values = self.X[:, index].tolist()
            levels = sorted({value for value in values if value is not None and value == value})
        else:
            values = self.frame[:, index].to_list()
            levels = self.frame[:, index].drop_nulls().unique().sort().to_list()
        rows = {value: row for row, value in enumerate(values)}
        return {level: rows[level] for level in levels if level == level}

    def numbers(self, index: int, levels: dict[Any, int]) -> Floats | None:
        """A column as floats, or None if it holds categories, or just 0 and 1."""
        column = self.X[:, index] if self.frame is None else self.frame[:, index]
        is_category = self.frame is not None and column.dtype in (nw.Categorical, nw.Enum)
        is_number = all(isinstance(x, Real) and not isinstance(x, bool) for x in levels)
        if is_category or not is_number or set(levels) in ({0, 1}, set()):
            return None
        return np.asarray(column if self.frame is None else column.to_numpy(), dtype=float)

    def at_level(self, index: int, row: int) -> Floats:
        """The design matrix, had every row the value that `row` has in this column."""
        table: Any = self.X if self.frame is None else self.frame
        return self._with_column(index, table[:, index][np.full(len(table), row)])

    def _with_column(self, index: int, values: Any) -> Floats:
        if self.frame is None:
            X = self.X.astype(np.result_type(self.X, values))
            X[:, index] = values
            return self.design(X)
        if isinstance(values, np.ndarray):
            name, backend = self.frame.columns[index], self.frame.implementation
            values = nw.new_series(name, values, backend=backend, dtype=nw.Float64)
        return self.design(self.frame.with_columns(values).to_native())

    def derivative(self, index: int, x: Floats, Z: Floats) -> Floats | None:
        """The derivative of the design Z by the column x. None if it jumps, or does not move."""
        distinct = np.unique(x[~np.isnan(x)])
        spread = np.median(np.abs(distinct - np.median(distinct))) or abs(distinct[0]) or 1.0
        step = np.maximum(np.cbrt(EPSILON) * spread, np.sqrt(EPSILON) * np.abs(x))
        # A logarithm or a spline may not be defined beyond the range of x.
        bounds = distinct[[0, -1]] if len(distinct) > 1 else (-np.inf, np.inf)

        def quotient(step: Floats) -> Floats:
            upper, lower = np.clip(x + step, *bounds), np.clip(x - step, *bounds)
            change = self._with_column(index, upper) - self._with_column(index, lower)
            return change / np.nan_to_num(upper - lower, nan=np.inf)[:, None]

        # An encoder of categories refuses values between its levels, warns of them, or jumps.
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Found unknown categories")
                fine, coarse = quotient(step), quotient(2 * step)
        except ValueError:
            return None
        rounding = ROUNDING * np.abs(Z).sum(axis=0) / np.nanmin(step)
        allowed = _JUMP_SHARE * np.abs(fine).sum(axis=0) + rounding
        is_smooth = np.abs(fine - coarse).sum(axis=0) <= allowed
        return fine if fine.any() and is_smooth.all() else None


@dataclass(frozen=True)
class _Average:
    """Effects on the mean response, averaged over rows, with gradients by the coefficients."""

    estimates: Estimates
    weights: Floats
    offset: Floats | float
    is_logistic: bool
    # Under separation: coefficients that are large where they separate.
    separating: Floats | None

    def slope(self, Z: Floats, derivative: Floats, is_known: Mask) -> tuple[float, Floats]:
        shares = (
            self.weights * is_known / (self.weights @ is_known) * (self._separated_side(Z) == 0)
        )
        _, first, second = self._response(Z)
        slopes = derivative @ self.estimates.coef
        gradient = (shares * first) @ derivative + (shares * second * slopes) @ Z
        return float(shares @ (first * slopes)), gradient

    def change(self, start: Floats, end: Floats) -> tuple[float, Floats]:
        stays_separated = self._separated_side(start) * self._separated_side(end) > 0
        shares = self.weights / self.weights.sum() * ~stays_separated
        before, slope_before, _ = self._response(start)
        after, slope_after, _ = self._response(end)
        gradient = shares @ (slope_after[:, None] * end - slope_before[:, None] * start)
        return float(shares @ (after - before)), gradient

    def _response(self, Z: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's mean response, and its first two derivatives by the score."""
        scores = Z @ self.estimates.coef + self.offset
        if not self.is_logistic:
            return scores, np.ones(len(Z)), np.zeros(len(Z))
        variances = expit(scores) * expit(-scores)
        return expit(scores), variances, -variances * np.tanh(scores / 2)

    def _separated_side(self, Z: Floats) -> Floats:
        """+1 or −1 for a row that separation takes to a probability of 1 or 0, and otherwise 0."""
        if self.separating is None:
            return np.zeros(len(Z))
        return np.sign(Z @ self.separating) * is_undetermined(Z, self.estimates.null_space)


def _effects(
    variables: _Variables, names: Sequence[str], Z: Floats, average: _Average
) -> Iterator[tuple[str, float, Floats]]:
    """The name, the value and the gradient of each effect."""
    for index, name in enumerate(names):
        levels = variables.levels(index)
        x = variables.numbers(index, levels)
        if x is not None and (derivative := variables.derivative(index, x, Z)) is not None:
            yield name, *average.slope(Z, derivative, ~np.isnan(x))
            continue
        first, *others = levels.items() or [(None, 0)]
        if np.array_equal(baseline := variables.at_level(index, first[1]), Z):
            continue  # The model does not use this column, or it has one level.
        if len(others) > max(Z.shape[1], len(Z) / 2):
            warn(
                f"Column {name!r} is left out: it has no slope, as after binning, and most of its "
                "values differ. To compare its bins, make them a column of X."
            )
            continue
        for level, row in others:
            yield f"{name}[{level}]", *average.change(baseline, variables.at_level(index, row))

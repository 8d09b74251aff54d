"""The function `marginal_effects`, from the fit to the table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....core.arrays import Data, Floats
from ....core.composition import naming_target_encoders, transform
from ....core.reporting import warn
from ....core.shuffles import in_one_row_order
from ....core.validation.targets import check_row_values, check_weights, in_memory
from ..report import covariance_words, estimates_for
from ..request import Request, TrainingData
from ..summarize import unwrap_linear
from ..summary import Summary, tabulate
from ..terms import column_names
from .averages import Average, Averager
from .design import Design
from .groups import groups_of
from .slopes import derivative
from .variables import Factor, Quantity, factor_from_rows, variables_of

_UNDETERMINED = (
    "they need predictions that the data do not determine, as in an empty cell of an "
    "interaction, in rows whose classes are separated, or where columns depend on each other."
)


@dataclass(frozen=True)
class _Effect:
    """A row of the table, which belongs to a `column` of X."""

    column: int
    name: str
    average: Average


@in_one_row_order
def marginal_effects(
    model: Any,
    X: Data,
    y: Data = None,
    *,
    by: str | int | None = None,
    sample_weight: Data = None,
    offset: Data = None,
    level: float = 0.95,
    cov_type: str = "nonrobust",
    weights: str | None = None,
    feature_names: Sequence[str] | None = None,
    groups: Data = None,
    method: str = "wald",
    use_t: bool | None = None,
) -> Summary:
    """Give the average effect of each of X's own columns on the prediction, or the probability.

    A number gets its average slope, through every term that it enters, over the rows that have a
    value. A 0/1, boolean, text or categorical column gets the average change from its first level
    to each other one, named ``column[level]``. So does a number that a step encodes as categories,
    or cuts into bins, which are compared at their middles. Indicators that exclude each other are
    the levels of one variable.

    Kinds and levels come from the fit and its encoders, so X may be any rows. Only behind a step
    that keeps no record of them, such as a function of your own, are they read from X.

    Parameters
    ----------
    model : LeastSquaresRegressor, LogisticClassifier, or a Pipeline or search that ends in one
        Fitted with no penalty, to one target or two classes.
    X : frame or array-like of shape (n_samples, n_features)
        The rows to average over, as `model` takes them. A robust covariance needs them to be the
        training rows. They are held in memory, and so are their dense encoded columns.
    y : array-like of shape (n_samples,), default=None
        The training targets, which only a robust covariance reads.
    by : str or int, default=None
        A column of X: its name, or its index in an array. Every effect is then averaged within
        each of its values, and named as in ``age | sex=f``.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights of the average.
    offset : array-like of shape (n_samples,), default=None
        Added to each row's log-odds. It is required if the fit had one; 0 leaves it out.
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
    request = Request.checked(level, cov_type, weights, groups, method, use_t)
    if method != "wald":
        raise ValueError("marginal_effects has errors by the delta method: use method='wald'.")

    # 1. Estimate the coefficients' covariance, from all the rows if it is a robust one.
    preprocessing, final = unwrap_linear(model, "marginal_effects")
    fit = final._fit_for("marginal_effects", request)
    final._check_offset(offset, "marginal_effects")
    X = in_memory(X, "X")
    encoded = transform(preprocessing, X)
    with naming_target_encoders(preprocessing):
        data = TrainingData(encoded, y, sample_weight, offset)
        training_rows = final._requested_rows(fit, request, data)
    coefficients = estimates_for(fit, request, training_rows)

    # 2. Keep the rows that have weight, and divide them into groups.
    design = Design(X, encoded, preprocessing, final, fit)
    n_rows = len(design.Z)
    row_weights = check_weights(sample_weight, n_rows)
    offsets = check_row_values(0.0 if offset is None else offset, n_rows, "offset")
    rows = np.flatnonzero(row_weights)
    design.keep(rows)
    design.check_rows_are_independent()
    table = design.table
    names = column_names(table.names if feature_names is None else feature_names, table.n_columns)
    row_groups = groups_of(table, by, names)
    averager = Averager(fit, design.Z, row_weights[rows], offsets[rows], row_groups)

    # 3. Find the variables, and average the effects of each.
    effects: list[_Effect] = []
    for variable in variables_of(design, fit, names):
        if isinstance(variable, Quantity):
            effects += _slopes(variable, design, averager, names, fit.terms)
        else:
            effects += _changes(variable, design, averager, names)
    if not effects:
        raise ValueError("No column of X has an effect that these rows can show.")
    effects.sort(key=lambda effect: effect.column)

    # 4. Carry the covariance over to the effects, by the delta method.
    values = np.array([effect.average.value for effect in effects])
    jacobian = np.array([effect.average.gradient for effect in effects])
    estimates = replace(coefficients.transformed(values, jacobian), cause=_UNDETERMINED)
    labels = [effect.name + effect.average.group.suffix for effect in effects]
    subject = (
        f"Average marginal effects on {fit.response_name}; "
        f"{covariance_words(request, estimates, training_rows)}"
    )
    return tabulate(estimates, labels, request.level, subject)


def _slopes(
    quantity: Quantity, design: Design, averager: Averager, names: list[str], coef: Floats
) -> list[_Effect]:
    """A number's slope in each group; or if it proves to have none, the changes between values."""
    column = quantity.column
    name = names[column]
    terms = derivative(design, column, coef)
    if terms is None:
        return list(_changes(factor_from_rows(design, column, name), design, averager, names))
    averages = averager.slopes(terms, ~design.is_missing(column))
    if len(averages) < len(averager.groups):
        warn(f"Column {name!r} has no slope where it is missing in every row averaged over.")
    return [_Effect(column, name, average) for average in averages]


def _changes(
    factor: Factor, design: Design, averager: Averager, names: list[str]
) -> Iterator[_Effect]:
    """The change from a factor's baseline to each other level, in each group."""
    if not factor.contrasts:
        return
    levels = (design.at(contrast.setting) for contrast in factor.contrasts)
    changes = averager.changes(design.at(factor.baseline), levels)
    for contrast, averages in zip(factor.contrasts, changes, strict=True):
        name = f"{names[contrast.column]}[{contrast.label}]"
        yield from (_Effect(contrast.column, name, average) for average in averages)

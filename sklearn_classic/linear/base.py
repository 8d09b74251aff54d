"""What the linear estimators share: their design matrix, penalty, scores and messages."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np

from ..core.arrays import Floats, Indices, Matrix
from ..core.classifier import Classifier
from ..core.design import Design
from ..core.design.moments import Moments
from ..core.estimator import Estimator
from ..core.reporting import warn, warn_unused
from ..core.validation.columns import column_label
from ..core.validation.labels import Labels
from ..core.validation.parameters import (
    BOOLEAN,
    NON_NEGATIVE,
    NONE,
    Rule,
    number,
    one_of,
    sequence_of,
)
from .factorization.rounding import constant_up_to_rounding
from .inference.terms import listed
from .newton.penalty import PenaltyOptions

PENALTY_RULES: Mapping[str, Rule] = {
    "l1_ratio": number(least=0, most=1),
    "penalty_factor": sequence_of(NON_NEGATIVE)
    | Rule(
        "a dict from column names to such numbers",
        lambda value: isinstance(value, Mapping) and all(map(NON_NEGATIVE.accepts, value.values())),
    )
    | one_of("std")
    | NONE,
    "positive": BOOLEAN,
}


class PenaltyName:
    """The attribute `penalty`, by which scikit-learn's `SelectFromModel` knows a sparse model.

    It is not a property, so that a subclass may still have a parameter of that name.
    """

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        # A search has `l1_ratio_` once it has chosen.
        ratios = np.asarray(getattr(model, "l1_ratio_", model.l1_ratio))
        if np.all(ratios == 1):
            return "l1"
        return "l2" if np.all(ratios == 0) else "elasticnet"


def design_for(model: Estimator, X: Matrix, weights: Floats) -> Design:
    """Checked rows as a design on standardised columns, with the model's intercept."""
    names = getattr(model, "feature_names_in_", None)
    return Design(X, weights, intercept=bool(model.fit_intercept), names=names)


def penalty_options(model: Any, design: Design, seen: Moments | None = None) -> PenaltyOptions:
    """The model's `penalty_factor` and `positive`. A chunk comes with the moments `seen` so far."""
    columns = seen or design.moments
    given = model.penalty_factor
    positive = bool(model.positive)
    if given is None:
        return PenaltyOptions(positive=positive)
    if isinstance(given, str):
        variances = np.where(constant_up_to_rounding(design, columns), 1, columns.variance)
        return PenaltyOptions(l1=np.sqrt(variances), l2=variances, positive=positive)
    if _is_by_name(given):
        given = _by_name(dict(given), list(getattr(model, "feature_names_in_", ())))
    factors = np.array(given, dtype=float)
    if len(factors) != len(columns.mean):
        raise ValueError(
            f"penalty_factor has {len(factors)} numbers, but X has {len(columns.mean)} columns."
        )
    return PenaltyOptions(l1=factors, l2=factors, positive=positive)


def _is_by_name(factors: Any) -> bool:
    """Whether the factors are a dict, or a series that is labelled by names."""
    if isinstance(factors, Mapping):
        return True
    labels = factors.keys() if hasattr(factors, "keys") else ()
    return any(isinstance(key, str) for key in labels)


def _by_name(factors: Mapping[str, float], names: list[str]) -> list[float]:
    if not names:
        raise ValueError(
            "penalty_factor is given by name, but X has no column names. Pass a data frame (in a "
            "Pipeline, call set_output(transform='pandas')), or give a number for each column."
        )
    if unknown := sorted(map(repr, factors.keys() - set(names))):
        raise ValueError(
            f"penalty_factor names {listed(unknown)}, which X lacks. It has {listed(names)}."
        )
    return [factors.get(name, 1.0) for name in names]


def named_columns(model: Estimator, columns: Indices) -> str:
    """Columns of X, as a message lists them."""
    names = getattr(model, "feature_names_in_", None)
    return listed([column_label(names, column) for column in columns])


def state_of(record: Any) -> dict[str, Any]:
    """`dataclasses.asdict` without its copies. The candidates of a search share one factor."""
    state = {}
    for name in _field_names(record.__class__):
        value = getattr(record, name)
        state[name] = state_of(value) if _field_names(value.__class__) else value
    return state


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    """Those of a dataclass, and none for any other type."""
    return tuple(field.name for field in fields(kind)) if is_dataclass(kind) else ()


def report_fit(model: Any, k: float, rounded_columns: Indices) -> None:
    """Warn of what a fit at k left unused or could not learn, and keep what a summary needs."""
    model._positive_ = bool(model.positive)
    model._rounded_columns_ = rounded_columns
    if k == 0:
        warn_unused(model, ["l1_ratio", "penalty_factor"], "with k=0")
    if not model.coef_.any():
        _warn_of_no_column(k, has_l1=k > 0 and model.l1_ratio > 0, positive=model.positive)
    if len(rounded_columns) > 0:
        _warn_of_rounding(model, k, rounded_columns)


def _warn_of_rounding(model: Estimator, k: float, columns: Indices) -> None:
    fault = "linearly dependent up to their" if len(columns) > 1 else "constant up to its"
    cure = "set k > 0" if k == 0 else "penalise them more"
    warn(
        f"The values of {named_columns(model, columns)} are {fault} rounding (float32 keeps seven "
        "digits), so the coefficients there fit rounding errors and mean nothing. Drop one such "
        f"column, compute them in float64 throughout, or {cure}."
    )


def _warn_of_no_column(k: float, has_l1: bool, positive: bool) -> None:
    """Name the cure for each setting that can hold every coefficient at 0."""
    cures = []
    if has_l1:
        cures.append("Lower k (or raise C), and standardise the columns if their values are small.")
    if positive:
        cures.append(
            "positive=True keeps out every column that falls as y rises: negate those columns, or "
            "set positive=False."
        )
    if cures:
        warn(f"Every coefficient is 0 at k={k:g}, so the model ignores X. {' '.join(cures)}")


def linear_scores(X: Matrix, coef: Floats, intercept: Floats) -> Floats:
    """wᵀx + b: a vector if `coef` has one row, else a column for each of its rows."""
    scores = X @ coef.T + intercept
    return scores[:, 0] if len(coef) == 1 else scores


class LinearClassifier(Classifier):
    """A classifier with a row of `coef_` for each class, or a single row for two classes."""

    coef_: Floats
    intercept_: Floats

    def _scores(self, X: Matrix) -> Floats:
        return linear_scores(X, self.coef_, self.intercept_)

    def _can_resume(self, labels: Labels) -> bool:
        """Whether there is an earlier fit to go on from. It must be of the same problem."""
        if not hasattr(self, "coef_"):
            return False
        same_classes = np.array_equal(self.classes_, labels.classes)
        if not same_classes or self.coef_.shape[1] != self.n_features_in_:
            raise ValueError(
                f"warm_start needs the last fit's {self.coef_.shape[1]} features and its classes "
                f"{self.classes_.tolist()}. Set warm_start=False to fit other data."
            )
        return True

"""The default range of k for a search, from the scale of the data."""

import numpy as np

from ..core.arrays import Floats
from ..core.design import Design
from ..core.validation.targets import target_moments
from .factorization.limits import NEGLIGIBLE
from .factorization.rounding import constant_up_to_rounding
from .least_squares.lasso import Lasso
from .least_squares.solver import solve as solve_least_squares
from .logistic.records import Job, Settings
from .logistic.solver import solve as solve_logistic
from .newton.penalty import UNIFORM, PenaltyOptions

# A ridge this many times the columns' total variance leaves a hundredth of any coefficient.
_STRONGEST_RIDGE = 1e2
# The best ridge is about the noise over the signal, times a column's variance over the rows. This
# is the least noise-to-signal ratio that is tried.
_LEAST_NOISE = 1e-3
# The lasso's path ends at this share of its start, as scikit-learn's does.
_LASSO_SHARE = 1e-4
# Where columns outnumber rows, it interpolates sooner.
_WIDE_LASSO_SHARE = 1e-3
# Even so it goes down to this share of the start that columns in typical units would give it.
_TYPICAL_SHARE = 1e-2
# The squared error has at least this many times the curvature of the log-loss: 2 against 1/4.
_CURVATURE_RATIO = 8


def k_range(
    design: Design,
    targets: Floats,
    l1_ratio: float,
    logistic: bool,
    options: PenaltyOptions = UNIFORM,
) -> tuple[float, float]:
    """The largest and the smallest k. For `logistic`, targets have a 0/1 column for each class.

    The largest leaves no coefficient, or next to none, and the smallest hardly changes the fit.
    """
    l1 = np.broadcast_to(options.l1, design.n_columns)
    l2 = np.broadcast_to(options.l2, design.n_columns)
    is_constant = design.constant
    if design.scaling.intercept:
        is_constant = constant_up_to_rounding(design, design.moments)
    counted = ~is_constant & (l1 > 0)
    if not counted.any():
        # k changes nothing, so any range will do.
        return 1.0, _LASSO_SHARE
    n_rows = max(design.total_weight, float(np.count_nonzero(design.weights)))
    is_wide = bool(counted.sum() > n_rows)

    # A factor on a column's penalty acts as a change of its units.
    scales = design.scaling.scale[counted]
    if l1_ratio > 0:
        unpenalised = design.on_columns(np.flatnonzero(l1 == 0))
        gradients_of = _logistic_gradients if logistic else _squared_gradients
        row_gradients = gradients_of(unpenalised, targets, options.positive)
        entries = _descent_rates(design, row_gradients, options)[counted] / (2 * l1_ratio)
        if entries.max() > 0:
            return _lasso_range(entries, scales / l1[counted], is_wide)
    return _ridge_range(scales**2 / l2[counted], n_rows, is_wide, logistic)


def _lasso_range(entries: Floats, scales: Floats, is_wide: bool) -> tuple[float, float]:
    """The range, from the k at which each column would be the first to enter if its scale were 1.

    The end follows the narrower columns, so that one in large units does not keep them out.
    """
    # Just above the first entry, so that rounding lets no column in.
    largest = (1 + NEGLIGIBLE) * float((entries * scales).max())
    if not is_wide:
        return largest, _LASSO_SHARE * float(entries.max() * scales.min())
    typical = float(entries.max() * np.median(scales))
    return largest, min(_WIDE_LASSO_SHARE * largest, _TYPICAL_SHARE * typical)


def _ridge_range(
    variances: Floats, n_rows: float, is_wide: bool, logistic: bool
) -> tuple[float, float]:
    largest = _STRONGEST_RIDGE * variances.sum()
    if logistic:
        largest /= _CURVATURE_RATIO
    # In a wide design each row adds a direction, whose variance is the row's share of the total.
    weakest = variances.sum() if is_wide else variances.min()
    return float(largest), float(_LEAST_NOISE * weakest / n_rows)


def _descent_rates(design: Design, row_gradients: Floats, options: PenaltyOptions) -> Floats:
    """How fast the loss falls as each standardised column enters, with a sign that it may take."""
    shares = design.weights / design.total_weight
    gradient = design.tdot(shares[:, None] * row_gradients)[int(design.scaling.intercept) :]
    return (-gradient if options.positive else np.abs(gradient)).max(axis=1)


def _squared_gradients(design: Design, targets: Floats, positive: bool) -> Floats:
    """The gradient of each row's squared error by its scores, at the unpenalised optimum."""
    centred = targets - target_moments(targets, design.weights).mean * design.scaling.intercept
    if design.n_columns == 0:
        return -2 * centred
    if positive:
        (fit,) = Lasso.of(design, centred).path([0.0], 0.0, PenaltyOptions(positive=True))
    else:
        fit = solve_least_squares(design, centred, 0.0)
    return 2 * (design.dot(design.scaling.from_caller(fit.coef, fit.intercept)) - centred)


def _logistic_gradients(design: Design, indicators: Floats, positive: bool) -> Floats:
    """The same for the log-loss. Of two classes, only the second has a score."""
    n_classes = indicators.shape[1]
    if design.n_columns == 0:
        proportions = target_moments(indicators, design.weights).mean
        probabilities = proportions if design.scaling.intercept else 1 / n_classes
        gradients = probabilities - indicators
        return gradients[:, 1:] if n_classes == 2 else gradients
    settings = Settings(k=0.0, options=PenaltyOptions(positive=positive))
    fit = solve_logistic(Job.of(design, indicators.argmax(axis=1), n_classes, settings))
    return fit.objective.by_row(fit.result.theta, "gradients") @ fit.objective.loss.outputs.T

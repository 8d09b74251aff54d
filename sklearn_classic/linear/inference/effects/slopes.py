"""The derivative of the design by a column of X, whatever steps lie between them.

Each row has a step of its own. It starts as a share of the row's value, so a logarithm is as
accurate at 1e-5 as at 1e5. It is shortened where the terms bend, and lengthened where they round.
"""

from dataclasses import dataclass

import numpy as np

from ....core.arrays import EPSILON, Floats, Mask
from .design import Design, RefusedValuesError, Terms

# The first step, as a share of the value. It is long enough for steps that round to float32.
_FIRST_STEP = 4e-3
# No step is longer than this share of the column's size, or of its range.
_LONGEST_STEP = 1e-2
_STEP_FACTOR = 10.0
_MOST_ROUNDS = 10
# The error of a step is judged by one this much longer. A simple ratio could round alike.
_COARSER = 1.618
# The relative error sought in each row's slope.
_TOLERANCE = 1e-4
# Two steps that disagree by more than this share have met a jump or a sharp bend, not rounding.
_ROUGH = 1e-2
# Values that differ by less than this share, of themselves or of 1, have no range to step within.
_LEAST_RANGE = 1e-7


@dataclass(frozen=True)
class _Interval:
    lower: float
    upper: float

    def clip(self, x: Floats) -> Floats:
        return np.clip(x, self.lower, self.upper)


@dataclass(frozen=True)
class _Quotients:
    """Difference quotients of the terms, and for each row their effect on the score.

    `size` is how fast the terms move it. `disagreement` is how much a longer step changes that,
    and `rounding` how much the terms' last digits may.
    """

    values: Floats
    size: Floats
    disagreement: Floats
    rounding: Floats

    def updated(self, rows: Mask, other: "_Quotients") -> "_Quotients":
        return _Quotients(
            np.where(rows[:, None], other.values, self.values),
            np.where(rows, other.size, self.size),
            np.where(rows, other.disagreement, self.disagreement),
            np.where(rows, other.rounding, self.rounding),
        )


def derivative(design: Design, column: int, coef: Floats) -> Terms | None:
    """The derivative of a column's terms. None if they jump, or do not move at all."""
    terms = design.terms_of(column)
    if design.is_plain(column):
        return Terms(terms, np.array([[design.traces[term].scale for term in terms]]))
    x = design.numbers(column)
    if np.isnan(x).all():
        return Terms(terms, np.zeros((1, len(terms))))
    for interval in _intervals(x):
        try:
            values = _refined(design, column, x, interval, coef[terms])
        except RefusedValuesError:
            continue
        return None if values is None else Terms(terms, values)
    # A step refuses values on every side, as an encoder of categories does.
    return None


def _intervals(x: Floats) -> list[_Interval]:
    """Where to keep the steps. A logarithm or a spline may not be defined beyond the range of x."""
    lowest = float(np.nanmin(x))
    highest = float(np.nanmax(x))
    if highest - lowest > _LEAST_RANGE * max(abs(highest), 1):
        return [_Interval(lowest, highest)]
    upwards = _Interval(lowest, np.inf)
    downwards = _Interval(-np.inf, highest)
    # A column of zeros may be of a quantity that is never negative.
    return [upwards, downwards] if lowest == 0 else [_Interval(-np.inf, np.inf), upwards, downwards]


def _refined(
    design: Design, column: int, x: Floats, interval: _Interval, coef: Floats
) -> Floats | None:
    """The quotients, once each row's step suits it. `coef` has the terms' coefficients."""
    sizes = np.nan_to_num(np.abs(x))
    longest = np.maximum(sizes, max(sizes.mean(), _fitted_spread(design, column), 1.0))
    longest = _LONGEST_STEP * np.minimum(longest, interval.upper - interval.lower)
    size_of_zero = sizes[sizes > 0].min(initial=1.0)
    steps = np.minimum(_FIRST_STEP * np.where(sizes > 0, sizes, size_of_zero), longest)

    # Among equal rows, only a probe with two values shows a step that looks at other rows.
    row = int(np.nanargmax(x))
    design.probe(column, interval.clip(x[row] + np.array([-1, 1]) * steps[row]).tolist())

    trial = _quotients(design, column, x, steps, interval, coef)
    best = trial
    # A row whose slope is near 0 is held to the accuracy of a typical row.
    floor = float(np.median(trial.size) or trial.size.mean())
    for _ in range(_MOST_ROUNDS):
        new_steps = np.minimum(steps * _step_factors(trial, floor), longest)
        if np.array_equal(new_steps, steps):
            break
        trial = _quotients(design, column, x, new_steps, interval, coef)
        is_better = (new_steps > steps) | ~_has_met_rounding(trial, best)
        best = best.updated(is_better, trial)
        steps = new_steps

    is_smooth = best.disagreement.sum() <= _ROUGH * (best.size + floor).sum()
    return best.values if is_smooth and best.values.any() else None


def _fitted_spread(design: Design, column: int) -> float:
    """The column's deviation in the fit, or 0 if no term shows it."""
    copies = design.copies_of(column)
    spreads = [np.sqrt(design.variance[term]) / abs(design.traces[term].scale) for term in copies]
    return max(spreads, default=0.0)


def _step_factors(found: _Quotients, floor: float) -> Floats:
    """What to multiply each row's step by: 1 if its quotients are accurate."""
    allowed = _TOLERANCE * (found.size + floor)
    is_too_long = found.disagreement > np.maximum(allowed, found.rounding)
    is_too_short = found.rounding > allowed
    # Rounding falls as the step grows, so the step that is long enough is known.
    lengthening = np.divide(
        _STEP_FACTOR * found.rounding, allowed, out=np.full(len(allowed), np.inf), where=allowed > 0
    )
    return np.select([is_too_long, is_too_short], [1 / _STEP_FACTOR, lengthening], default=1.0)


def _has_met_rounding(trial: _Quotients, best: _Quotients) -> Mask:
    """The rows whose small error a shorter step has made larger, or whose terms it leaves still.

    That shows rounding inside the preprocessing, which the terms themselves do not.
    """
    was_close = best.disagreement < _ROUGH * best.size
    has_stalled = ((trial.values == 0) & (best.values != 0)).any(axis=1)
    return was_close & (has_stalled | (trial.disagreement > best.disagreement))


def _quotients(
    design: Design, column: int, x: Floats, steps: Floats, interval: _Interval, coef: Floats
) -> _Quotients:
    def quotients(steps: Floats) -> tuple[Floats, Floats]:
        """The quotients, and the terms at their upper end. Missing rows have quotients of 0."""
        upper = interval.clip(x + steps)
        lower = interval.clip(x - steps)
        above = design.with_numbers(column, upper)
        below = design.with_numbers(column, lower)
        widths = np.where(upper > lower, upper - lower, np.inf)
        return (above - below) / widths[:, None], above

    fine, terms = quotients(steps)
    coarse, _ = quotients(_COARSER * steps)
    is_float32 = (terms == terms.astype(np.float32)).all(axis=0)
    precision = np.where(is_float32, np.finfo(np.float32).eps, EPSILON)
    if fine.any():
        precision *= fine.any(axis=0)  # The others do not depend on this column.
    # The terms are rounded, and so is the value that they are made from.
    digits = np.abs(terms) + np.abs(fine * x[:, None])
    rounding = np.nan_to_num(digits @ (precision * np.abs(coef)) / steps)

    # Richardson's extrapolation. The error grows as the step's square, or at an end as the step.
    is_at_end = (x == interval.lower) | (x == interval.upper)
    growth = np.where(is_at_end, _COARSER, _COARSER**2)
    values = fine + (fine - coarse) / (growth[:, None] - 1)
    return _Quotients(values, np.abs(fine @ coef), np.abs((fine - coarse) @ coef), rounding)

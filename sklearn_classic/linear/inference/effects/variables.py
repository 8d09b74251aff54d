"""Decide what each column of X is: a quantity, which has a slope, or a factor, which has levels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....core.reporting import warn
from ..fits.protocol import Fit
from .design import Design
from .indicators import (
    ExclusiveGroup,
    Indicator,
    encoded_indicator,
    exclusive_groups,
    indicators_among,
)
from .levels import Level, fitted_levels, levels_in_rows, one_for_each_bin
from .table import holds_numbers, is_blank

# A column with more values than this, and than the model has terms, is not taken as a factor.
_MOST_LEVELS = 50


@dataclass(frozen=True)
class Quantity:
    column: int


@dataclass(frozen=True)
class Contrast:
    """A level of a factor: the values that it sets in X, and the column that it is named after."""

    column: int
    label: str
    setting: dict[int, Any]


@dataclass(frozen=True)
class Factor:
    """One column of categories, or several indicators that exclude each other."""

    baseline: dict[int, Any]
    contrasts: list[Contrast]


def variables_of(design: Design, fit: Fit, names: list[str]) -> list[Quantity | Factor]:
    """The variables that the model uses."""
    variables: list[Quantity | Factor] = []
    indicators: list[Indicator] = []
    numbers = []
    for column, name in enumerate(names):
        if len(design.terms_of(column)) == 0:
            continue
        values = design.table.column(column)
        levels = fitted_levels(design, column)
        if _is_zero_and_one(levels) or (levels is None and values.dtype == bool):
            indicators.append(encoded_indicator(design, column))
        elif levels is not None:
            variables.append(_factor(column, levels))
        elif design.copies_of(column) or holds_numbers(values):
            numbers.append(column)
        else:
            variables.append(factor_from_rows(design, column, name))

    indicators += indicators_among(design, numbers)
    indicators.sort(key=lambda indicator: indicator.column)
    variables += [_joined(design, group) for group in exclusive_groups(design, fit, indicators)]

    indicator_columns = {indicator.column for indicator in indicators}
    return variables + [Quantity(column) for column in numbers if column not in indicator_columns]


def factor_from_rows(design: Design, column: int, name: str) -> Factor:
    """A column with no slope, whose levels no step lists. It has none if it has no effect."""
    no_factor = Factor({}, [])
    levels = levels_in_rows(design, column)
    if len(levels) == 1:
        warn(
            f"Column {name!r} is left out: it has no slope, no fitted step lists its levels, and "
            "these rows have only one. Pass rows with all of them, and choose among those with by."
        )
        return no_factor

    first = design.at({column: levels[0].value})
    if (first.values == design.Z[:, first.columns]).all():
        return no_factor  # A step has dropped the column.

    if holds_numbers(design.table.column(column)):
        levels = one_for_each_bin(design, column, levels)
    if len(levels) > max(len(design.traces), _MOST_LEVELS):
        warn(
            f"Column {name!r} is left out: it has no slope, and its {len(levels):,} values are too "
            "many to compare. To compare groups of them, make those a column of X."
        )
        return no_factor
    return _factor(column, levels)


def _is_zero_and_one(levels: list[Level] | None) -> bool:
    if levels is None or any(is_blank(level.value) for level in levels):
        return False
    return [level.value for level in levels] == [0, 1]


def _factor(column: int, levels: list[Level]) -> Factor:
    baseline, *others = levels
    contrasts = [Contrast(column, level.label, {column: level.value}) for level in others]
    return Factor({column: baseline.value}, contrasts)


def _joined(design: Design, group: ExclusiveGroup) -> Factor:
    """Indicators as one factor. Its baseline has all off, or the first on if one always is."""
    kinds = {column: _kind_of_number(design, column) for column in group.columns}
    all_off = {column: kind(0) for column, kind in kinds.items()}
    contrasts = [
        Contrast(column, str(kind(1)), all_off | {column: kind(1)})
        for column, kind in kinds.items()
    ]
    if group.is_full:
        return Factor(contrasts[0].setting, contrasts[1:])
    return Factor(all_off, contrasts)


def _kind_of_number(design: Design, column: int) -> type:
    """The type in which a column holds its 0 and 1."""
    values = design.table.column(column)
    value = next((value for value in values if not is_blank(value)), 0.0)
    if isinstance(value, bool | np.bool_):
        return bool
    return int if isinstance(value, int | np.integer) else float

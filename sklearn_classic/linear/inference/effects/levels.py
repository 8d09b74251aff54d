"""The levels of a column: those that a fitted step holds, or failing that those of the rows."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ...factorization.limits import SUM_ROUNDING
from .design import Design
from .table import distinct, is_blank, label_of

# Values that give the same terms in this many rows are taken as one level.
_PROBED_ROWS = 5


@dataclass(frozen=True)
class Level:
    """A value for a column of X, and its name."""

    label: str
    value: Any


def fitted_levels(design: Design, column: int) -> list[Level] | None:
    """The categories or bins that the fit had rows in, baseline first. None if no step has any."""
    levels = _categories(design, column) or _bins(design.notes[column].bin_edges)
    if not levels and design.is_plain(column):
        # The model takes a categorical's labels as numbers.
        levels = _levels(design.table.declared_levels(column))
    return _with_weight(design, column, levels) if levels else None


def levels_in_rows(design: Design, column: int) -> list[Level]:
    """The values that the rows hold, or that their dtype lists, baseline first."""
    declared = design.table.declared_levels(column)
    values = design.table.column(column).tolist()
    return _levels(distinct(values + declared, declared))


def one_for_each_bin(design: Design, column: int, levels: list[Level]) -> list[Level]:
    """The first of each set of numbers that the steps treat alike."""
    values = [level.value for level in levels]
    rows = np.unique(np.linspace(0, len(design.Z) - 1, _PROBED_ROWS).astype(int))
    terms = np.hstack([design.probe(column, values, row) for row in rows])
    _, firsts = np.unique(terms, axis=0, return_index=True)
    return [levels[index] for index in sorted(firsts)]


def _levels(values: list[Any]) -> list[Level]:
    if len(values) == 2 and is_blank(values[1]):
        # In a column of "yes" or nothing, the effect is that of "yes".
        values = values[::-1]
    return [Level(label_of(value), value) for value in values]


def _categories(design: Design, column: int) -> list[Level]:
    notes = design.notes[column]
    categories = notes.categories or notes.likely_categories
    if not categories:
        return []
    declared = design.table.declared_levels(column)
    is_known = ~design.is_missing(column)
    present = distinct(design.table.column(column)[is_known].tolist(), declared)
    if not notes.categories and not all(value in categories for value in present):
        return []  # The encoder was given something else.
    # An encoder may have been given numbers as text, or text as numbers.
    spellings = {label_of(value): value for value in declared + present}
    values = [
        each if is_blank(each) else spellings.get(label_of(each), each) for each in categories
    ]
    # The column's own order holds if it has every level, and otherwise that of the encoder.
    is_declared = all(is_blank(value) or value in declared for value in values)
    return _levels(distinct(values, declared if is_declared else values))


def _bins(all_edges: list[float]) -> list[Level]:
    """A level for each bin, at its middle."""
    edges = np.unique(all_edges)
    if not np.isfinite(edges).all():
        return [Level("all", 0.0)]  # The column was constant.
    digits = 4
    while len({f"{edge:.{digits}g}" for edge in edges}) < len(edges):
        digits += 1
    texts = [np.format_float_positional(float(f"{edge:.{digits}g}"), trim="-") for edge in edges]
    labels = [f"{lower} to {upper}" for lower, upper in pairwise(texts)]
    return list(map(Level, labels, ((edges[:-1] + edges[1:]) / 2).tolist()))


def _with_weight(design: Design, column: int, levels: list[Level]) -> list[Level]:
    """The levels that had any weight in the fit. An encoder also learns from rows of weight 0.

    The mean of a term of this column alone is that of its values at the levels, weighted by the
    levels' shares. With a term for each level but one, those equations give the shares.
    """
    own = [term for term in design.terms_of(column) if design.traces[term].sources == {column}]
    if not 1 < len(levels) <= len(own) + 1:
        return levels
    terms = design.probe(column, [level.value for level in levels])[:, own]
    equations = np.vstack([np.ones(len(levels)), terms.T])
    shares, _, rank, _ = np.linalg.lstsq(equations, np.append(1, design.mean[own]), rcond=None)
    if rank < len(levels):
        return levels
    return [level for level, share in zip(levels, shares, strict=True) if abs(share) > SUM_ROUNDING]

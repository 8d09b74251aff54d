"""The observation that each of the caller's rows loses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import Floats, Indices
from ...core.duplicates import unique_rows
from ..smoother.sample import NO_UNIT, Rows
from .same_rows import find_rows


@dataclass(frozen=True)
class Observations:
    """For each refit: the distinct row that is its query, and the count `removed` from that row.

    `units` are the refits' own `Rows.unit`, to which they round a span.
    """

    rows: Indices
    removed: Floats
    units: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: Any) -> "Observations":
        return Observations(self.rows[some], self.removed[some], self.units[some])

    def distinct(self) -> tuple["Observations", Indices]:
        """Those that differ, and the index of each observation among them."""
        firsts, inverse = unique_rows(np.column_stack([self.rows, self.removed, self.units]))
        return self[firsts], inverse


def find_observations(fitted: Rows, given: Rows, sample_weight: Floats) -> Observations:
    """One observation of each of the `given` rows, which have weight and are not merged.

    Their counts are `sample_weight` times any class weight, or 1 where the weights are precisions.
    """
    rows = find_rows(fitted, given)
    if len(rows) == 1 and sample_weight[0] <= 1:
        raise ValueError("Leave-one-out needs two observations, and X has only 1 sample.")
    removed = given.counts / np.maximum(sample_weight, 1)
    units = _units_of_refits(given.counts, kept=given.counts - removed)
    return Observations(rows, np.minimum(removed, fitted.counts[rows]), units)


def _units_of_refits(counts: Floats, kept: Floats) -> Floats:
    """The unit that `distinct_rows` would find, were each count in turn lowered to `kept`."""
    is_fraction = counts != np.rint(counts)
    n_other_fractions = is_fraction.sum() - is_fraction
    are_whole = (n_other_fractions == 0) & (kept == np.rint(kept))
    least = _least_of_others(counts)
    most = -_least_of_others(-counts)
    least = np.where(kept > 0, np.minimum(least, kept), least)
    most = np.maximum(most, kept)
    return np.select([are_whole, least == most], [1.0, least], NO_UNIT)


def _least_of_others(values: Floats) -> Floats:
    """For each value, the least of all the others."""
    index = values.argmin()
    least = np.full_like(values, values[index])
    least[index] = np.delete(values, index).min(initial=np.inf)
    return least

"""The choice of a scaling for X, by the rule for units, over all the rows that a network has seen.

Those rows are gone when the next chunk comes, so their statistics stand in for them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse

from ...core.arrays import TILE_BYTES, Floats, Mask, Matrix, row_slices
from ...core.design.ranges import Ranges, column_ranges
from ...core.design.storage import MemoryRows
from ...core.units import Units, column_spreads, is_varying, units_from_ranges
from .input_scaling import InputScaling
from .scaling import Scaling

# Columns that share a scale are too large if one has a root mean square above this.
_LARGEST_SIZE = 2.0
# They are too small if each column's range, and the rows' distance from their mean, are below this.
_SMALLEST_SIZE = 0.5
# A column is centred if more than this share of it is not 0. The others have a mean within a
# standard deviation of 0 already, and sparse rows stay sparse. It is just over a half, so that
# rounding does not decide for a balanced indicator.
_CENTRED_SHARE = 0.501
# The relative error of a total weight. A column that lacks more has had values set aside.
_WEIGHT_SUM_ERROR = 1e-11
# Fewer rows than this, of standardised columns, may look tiny or unequal by chance.
_FEW_ROWS = 32
# So few standardised rows seldom hold a value above this.
_LARGEST_STANDARD_VALUE = 10.0


@dataclass(frozen=True)
class Measurement:
    """The `units` of all the rows so far, and the `history` to pass in with the next chunk.

    The history holds the ranges of all the entries, and then of those within each lower limit that
    the rule tried in its search for wild values.
    """

    units: Units
    history: list[Ranges]

    @property
    def all_entries(self) -> Ranges:
        """The ranges with the wild values in them."""
        return self.history[0]

    @property
    def has_wild_values(self) -> Mask:
        """Whether the rule set aside some of each column."""
        return self.units.columns.weight < (1 - _WEIGHT_SUM_ERROR) * self.all_entries.weight

    def is_inconclusive(self, n_rows: int) -> bool:
        """Whether the first `n_rows` of a stream could well be those of standardised columns."""
        return n_rows < _FEW_ROWS and self.all_entries.largest.max() <= _LARGEST_STANDARD_VALUE


def measure(X: Matrix, weights: Floats, earlier: Sequence[Ranges]) -> Measurement:
    """Apply the rule for units to these rows, together with those of an `earlier` history."""
    history = []

    def ranges_within(limit: Floats) -> Ranges:
        ranges = ranges_in_tiles(X, weights, limit)
        # Each column joins the widest of its earlier ranges that lies within the limit.
        joined = ranges
        for past in reversed(earlier):
            joined = joined.replaced(past.largest <= limit, past + ranges)
        history.append(joined)
        return joined

    return Measurement(units_from_ranges(ranges_within, X.shape[1]), history)


def ranges_in_tiles(X: Matrix, weights: Floats, limit: Floats | None = None) -> Ranges:
    """Each column's ranges, in as little memory as training takes."""
    if sparse.issparse(X):
        return column_ranges(MemoryRows(X), weights, limit)
    tiles = row_slices(X.shape[0], X.shape[1], TILE_BYTES)
    return reduce(add, (column_ranges(MemoryRows(X[rows]), weights[rows], limit) for rows in tiles))


def updated_scaling(
    old: InputScaling, found: Measurement, always: bool, is_new: bool
) -> InputScaling:
    """The scaling that suits what was `found`. Unless it `is_new`, only drifted columns change.

    With `always`, every column gets a divisor of its own, whether or not they share a scale.
    """
    columns = found.units.columns
    best = _best_scaling(found.units, always)
    renewed = is_new | old.has_drifted(best)
    mean = np.where(renewed, best.mean, old.mean).astype(old.mean.dtype)
    scale = np.where(renewed, best.scale, old.scale).astype(old.scale.dtype)
    # A wild value lands one unit past the others, where the network can still tell it from them.
    low = np.where(found.has_wild_values, np.minimum(columns.low - scale, mean), -np.inf)
    high = np.where(found.has_wild_values, np.maximum(columns.high + scale, mean), np.inf)
    return InputScaling(mean, scale, low.astype(mean.dtype), high.astype(mean.dtype))


def _best_scaling(units: Units, always: bool) -> Scaling:
    columns = units.columns
    mean = np.where(columns.nonzero > _CENTRED_SHARE * columns.weight, columns.mean, 0.0)
    if always or not units.shared:
        return Scaling(mean, column_spreads(columns))
    if _are_of_unit_size(columns):
        return Scaling(np.zeros_like(mean), np.ones_like(mean))
    # One divisor for all, since one for each would blow up the pixels at an image's edge.
    spread = np.sqrt(columns.variance.max()) if is_varying(columns).any() else 1.0
    return Scaling(mean, np.full_like(mean, spread))


def _are_of_unit_size(columns: Ranges) -> bool:
    """True of standardised columns, of those from 0 to 1, and of rows of length 1."""
    largest_size = np.hypot(columns.mean, np.sqrt(columns.variance)).max()
    widest_range = (columns.high - columns.low).max()
    distance_from_mean = np.sqrt(columns.variance.sum())
    is_small = max(widest_range, distance_from_mean) < _SMALLEST_SIZE
    return bool(largest_size <= _LARGEST_SIZE and not is_small)

"""Finding the caller's rows among the distinct rows of the fit, and refusing any others."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ...core.arrays import Floats, Indices
from ...core.duplicates import unique_rows
from ...core.leave_one_out import require_same
from ..smoother.sample import Rows
from ..smoother.tolerances import FIT_TOLERANCE

# A Pipeline's earlier steps may round differently in `transform` than in `fit_transform`. This
# share of a column's spread allows for that, in float32 too.
_ROUNDING = 1e-4


def find_rows(fitted: Rows, given: Rows) -> Indices:
    """For each of the `given` rows, which may repeat, its index among the `fitted` ones.

    Their counts must add up to those of the fit.
    """
    distinct = _table(fitted)
    table = _table(given)
    require_same(table.shape[1] == distinct.shape[1])
    firsts, own = unique_rows(table)
    if not np.array_equal(table[firsts], distinct):
        return _find_rounded_rows(distinct, fitted.counts, table, given.counts)
    _require_same_totals(np.bincount(own, given.counts), fitted.counts)
    return own


def _table(rows: Rows) -> Floats:
    """All that two rows must agree in to be duplicates, side by side."""
    precisions = [] if rows.precisions is None else [rows.precisions]
    return np.column_stack([rows.X, rows.y, *precisions])


def _find_rounded_rows(
    distinct: Floats, distinct_counts: Floats, table: Floats, counts: Floats
) -> Indices:
    """The nearest distinct row to each row of `table`, which may differ from it by rounding."""
    spreads = np.array([_spread(column) for column in distinct.T])
    with np.errstate(over="ignore"):
        tree = KDTree(np.nan_to_num(distinct / spreads))
        points = np.nan_to_num(table / spreads)
    distances, own = tree.query(points, p=np.inf, distance_upper_bound=_ROUNDING)
    require_same(np.isfinite(distances))

    # Rounding may have told duplicates apart in the fit, so rows that near share one total.
    pairs = tree.query_pairs(2 * distances.max(), p=np.inf, output_type="ndarray")
    links = sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(tree.n, tree.n))
    n_groups, groups = connected_components(links, directed=False)
    totals = np.bincount(groups[own], counts, minlength=n_groups)
    _require_same_totals(totals, np.bincount(groups, distinct_counts))
    return own


def _spread(column: Floats) -> float:
    """The median absolute deviation, of the values that deviate at all. It ignores wild values."""
    deviations = np.abs(column - np.median(column))
    return float(np.median(deviations[deviations > 0])) if deviations.any() else 1.0


def _require_same_totals(totals: np.ndarray, fitted_totals: np.ndarray) -> None:
    require_same(np.abs(totals - fitted_totals) <= FIT_TOLERANCE * fitted_totals)

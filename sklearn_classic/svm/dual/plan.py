"""The plan for a problem: its back end, its screen and its goal, from its sizes alone."""

import math
from typing import Literal, NamedTuple

from ..kernels.gram import MOST_IN_FLOAT64

# A problem on up to this many rows is solved to the limit of the arithmetic.
SMALL = 500
# SMO takes a step for each support vector, each over all variables. Past the size at which K is
# stored in full precision, the wide steps of the decomposition are quicker.
MOST_SCREENED = MOST_IN_FLOAT64
# A gap at which the active set is nearly settled: enough for a model that only starts another.
ROUGH_GAP = 1e-2
# The kernel matrix of linear rows keeps enough digits up to the first stiffness. Conjugate
# gradients are slow past the second.
_DENSE_STIFFNESS, _ITERATIVE_STIFFNESS = 2e4, 300
# The low-rank back end is the quickest up to this many columns, or multiplications for a Newton
# system. On a stiff problem it serves up to the given multiple of the columns.
LOW_RANK_COLUMNS, _LOW_RANK_WORK, _STIFF_MULTIPLE = 128, 3e7, 8


class Sizes(NamedTuple):
    """All that a plan depends on.

    `n_rows` counts distinct rows. `stiffness` is C, in units of the scores, times the rows' total
    variance under the linear kernel, and None where only a kernel matrix can serve.
    `has_quick_rows` says that single rows of that matrix are cheap to get. Under `max_iter`, a fit
    `is_counted`. A fit on Dask or on landmarks `needs_low_rank`.
    """

    n_variables: int
    n_rows: int
    n_columns: int
    stiffness: float | None = None
    has_quick_rows: bool = True
    is_counted: bool = False
    out_of_core: bool = False
    needs_low_rank: bool = False
    is_regression: bool = False


class Plan(NamedTuple):
    """`is_exact` sends a fit past its tolerance. A low-rank one aims at `n_near` undecided rows."""

    backend: Literal["dense", "low_rank", "matrix_free"]
    is_screened: bool
    is_exact: bool
    n_near: int = 0


def choose_plan(sizes: Sizes) -> Plan:
    """The quickest way that keeps the digits. The thresholds are from the benchmarks."""
    n, d, is_small = sizes.n_variables, sizes.n_columns, sizes.n_rows <= SMALL
    # `max_iter` bounds the work of a fit, and would not count SMO's steps.
    suits_smo = n <= MOST_SCREENED and sizes.has_quick_rows and not sizes.is_counted
    # A sample of m rows misplaces the margin by √(d / m), which leaves n·√(d / m) rows in doubt.
    # The two counts meet at m = (n·d)^⅔, and the screen does better than a sample.
    # On many columns, its further steps cost less than the rows that they spare cvxopt.
    n_near = max(2 * SMALL, 4 * d, min(int((n * d) ** (2 / 3) / 10), n // 30))
    low_rank = Plan("low_rank", n > 2 * n_near, n <= 2 * n_near or d <= LOW_RANK_COLUMNS, n_near)
    if sizes.needs_low_rank:
        return low_rank
    if sizes.stiffness is None:
        return Plan("dense", suits_smo, is_small)
    if suits_smo and is_small and sizes.stiffness <= _DENSE_STIFFNESS and not sizes.out_of_core:
        return Plan("dense", True, True)
    # Conjugate gradients make many passes, which rows on disk cannot afford. On a regression they
    # are slow at any useful C.
    avoids_iteration = sizes.out_of_core or sizes.is_regression
    if suits_low_rank(n, d, math.inf if avoids_iteration else sizes.stiffness):
        return low_rank
    return Plan("matrix_free", not is_small, is_small)


def suits_low_rank(n_rows: int, n_columns: int, stiffness: float) -> bool:
    """Whether the normal equations are quicker than conjugate gradients, on rows in memory."""
    d = n_columns / (_STIFF_MULTIPLE if stiffness > _ITERATIVE_STIFFNESS else 1)
    is_narrow = d <= LOW_RANK_COLUMNS and n_columns <= n_rows
    return is_narrow or d * d * (n_rows + n_columns) <= _LOW_RANK_WORK

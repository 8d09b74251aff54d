"""The plan for a problem: its back end, its screen and its goal, from its sizes alone.

The thresholds are from the benchmarks.
"""

import math
from enum import Enum, auto
from typing import NamedTuple

from ..kernels.gram import MOST_IN_FLOAT64
from ..kernels.stack import MOST_HELD

# A problem on up to this many rows is solved to the limit of the arithmetic.
SMALL = 500
# SMO takes a step for each support vector, each over all variables. Past the size at which K is
# stored in full precision, the wide steps of the decomposition are quicker.
MOST_SCREENED = MOST_IN_FLOAT64
# The kernel matrix of linear rows keeps enough digits up to this stiffness.
_KERNEL_MATRIX_STIFFNESS = 2e4
# Conjugate gradients are slow past this one.
_ITERATIVE_STIFFNESS = 300
# The normal equations are the quickest up to this many columns, or this many multiplications.
LOW_RANK_COLUMNS = 128
_LOW_RANK_WORK = 3e7
# Where conjugate gradients are slow, the normal equations serve this many times as many columns.
_STIFF_MULTIPLE = 8

# So many problems share the cost of NumPy's calls in chunking. Fewer repay it only if their normal
# equations have this many columns.
_MANY_PROBLEMS = 6
_MANY_COLUMNS = 400
# Chunking is tried on up to this many rows, or this many for each column, which is about where
# Newton's screen begins. More rows tend to have too many support vectors for it.
_FEW_ROWS = 4 * SMALL
_FEW_ROWS_PER_COLUMN = 8
# Past this many columns a chunk's block of K costs more than conjugate gradients, as in text.
_MOST_CHUNKED_COLUMNS = 1024
# It may take this many rounds, and one more for every so many columns. Those cost less than the
# normal equations, so a failure does not double the time.
_CHUNKING_ROUNDS = 12
_COLUMNS_PER_ROUND = 25
# It gives up past this many free variables, as their dense block then costs more than conjugate
# gradients; or past the columns, beside the normal equations. As many more may be undecided.
_FEW_FREE = 256


class Method(Enum):
    """How K is held.

    For `kernel/`, as itself or as its factor. For `linear/`, as rows of few or of many columns.
    """

    KERNEL_MATRIX = auto()
    FACTORED = auto()
    LOW_RANK = auto()
    MATRIX_FREE = auto()


class Sizes(NamedTuple):
    """All that a plan depends on.

    `n_rows` leaves out repeated rows, once a kernel matrix has been chosen and they are known.
    `stiffness` is C, in units of the scores, times the rows' total variance under the linear
    kernel or on landmarks. A problem that `needs_kernel_matrix` has none. `has_quick_rows` says
    that single rows of that matrix are cheap to get. A fit on Dask or on landmarks
    `needs_low_rank`. It `has_factor` if K is ΦΦᵀ, for a Φ that there is room to hold. `n_problems`
    counts the problems that share the rows.
    """

    n_variables: int
    n_rows: int
    n_columns: int
    stiffness: float = 0.0
    needs_kernel_matrix: bool = False
    has_quick_rows: bool = True
    has_max_iter: bool = False
    out_of_core: bool = False
    needs_low_rank: bool = False
    is_regression: bool = False
    has_factor: bool = False
    has_start: bool = False
    n_problems: int = 1
    is_one_vs_one: bool = False


class Plan(NamedTuple):
    """A plan that `is_screened` gets a warm start, which may aim at `n_near` undecided variables.

    One that `is_exact` goes past the tolerance, to the last digits. So it computes in float64,
    never divides its undecided variables among working sets, and polishes by active-set steps.
    """

    method: Method
    is_screened: bool
    is_exact: bool
    n_near: int = 0


class Chunking(NamedTuple):
    """Chunking gives up on a problem after `n_rounds`, or with over `most_free` free variables.

    It has not finished one that it leaves with over `most_undecided` variables near the margin.
    """

    n_rounds: int
    most_free: int
    most_undecided: int


def choose_plan(sizes: Sizes) -> Plan:
    """The quickest way that keeps the digits."""
    if sizes.needs_low_rank:
        return _low_rank_plan(sizes)

    is_small = sizes.n_rows <= SMALL
    # `max_iter` bounds the work of a fit, and would not count SMO's steps.
    suits_smo = (
        sizes.n_variables <= MOST_SCREENED and sizes.has_quick_rows and not sizes.has_max_iter
    )
    if sizes.needs_kernel_matrix:
        return Plan(Method.KERNEL_MATRIX, is_screened=suits_smo, is_exact=is_small)
    if (
        suits_smo
        and is_small
        and sizes.stiffness <= _KERNEL_MATRIX_STIFFNESS
        and not sizes.out_of_core
    ):
        return Plan(Method.KERNEL_MATRIX, is_screened=True, is_exact=True)

    # Conjugate gradients make many passes, which rows on disk cannot afford. On a regression they
    # are slow at any useful C.
    avoids_iteration = (
        sizes.stiffness > _ITERATIVE_STIFFNESS or sizes.out_of_core or sizes.is_regression
    )
    if suits_low_rank(sizes.n_variables, sizes.n_columns, avoids_iteration=avoids_iteration):
        return _low_rank_plan(sizes)
    return Plan(Method.MATRIX_FREE, is_screened=not is_small, is_exact=is_small)


def _low_rank_plan(sizes: Sizes) -> Plan:
    n = sizes.n_variables
    d = sizes.n_columns
    # A sample of m rows misplaces the margin by √(d / m), which leaves n·√(d / m) rows in doubt.
    # The two counts meet at m = (n·d)^⅔. The numbers below are tuned: the screen does about ten
    # times better than a sample, and on many columns it pays to go on to a thirtieth of the rows.
    # At the optimum d rows may be free, so it never aims below a few times that.
    in_doubt = min(math.floor((n * d) ** (2 / 3) / 10), n // 30)
    n_near = max(2 * SMALL, 4 * d, in_doubt)
    is_screened = n > 2 * n_near
    is_exact = not is_screened or d <= LOW_RANK_COLUMNS
    return Plan(Method.LOW_RANK, is_screened, is_exact, n_near)


def choose_chunking(sizes: Sizes, plan: Plan) -> Chunking | None:
    """The limits of chunking, if it is worth trying before the `plan`.

    A problem that it finishes is left with a small working set, for the kernel back end.
    """
    if not sizes.has_factor or sizes.stiffness > _KERNEL_MATRIX_STIFFNESS:
        return None
    # Most rows of a regression are support vectors. `max_iter` would not count SMO's steps.
    if sizes.is_regression or sizes.has_max_iter:
        return None
    if not _is_chunking_quicker(sizes, plan.method):
        return None
    d = sizes.n_columns
    n_rounds = _CHUNKING_ROUNDS + d // _COLUMNS_PER_ROUND
    most_free = max(d, _FEW_FREE) if plan.method is Method.LOW_RANK else _FEW_FREE
    return Chunking(n_rounds, most_free, most_undecided=most_free + _FEW_FREE)


def _is_chunking_quicker(sizes: Sizes, method: Method) -> bool:
    """Whether it beats the `method`, on problems that it can finish."""
    n = sizes.n_variables
    d = sizes.n_columns
    most_rows = max(_FEW_ROWS, _FEW_ROWS_PER_COLUMN * d)
    if sizes.n_problems < _MANY_PROBLEMS:
        return method is Method.LOW_RANK and d >= _MANY_COLUMNS and n <= most_rows
    if method is Method.LOW_RANK:
        # Even after Newton's screen, the normal equations cost each problem a multiple of d³.
        return n <= max(most_rows, 2 * _FEW_ROWS_PER_COLUMN * d)
    if method is Method.MATRIX_FREE:
        # One class against the rest has several times the support vectors of a pair.
        return sizes.is_one_vs_one and d <= _MOST_CHUNKED_COLUMNS and n <= most_rows
    # SMO on the whole matrix is as good, unless the rows are many beside the columns. So it is from
    # a neighbour's solution in a search, whose folds share its stack.
    return n > MOST_HELD and d <= LOW_RANK_COLUMNS and not sizes.has_start


def factored_plan(n_variables: int, replaced: Plan, limits: Chunking) -> Plan:
    """The plan for a problem that chunking has finished. It is as exact as the one `replaced`."""
    is_exact = replaced.is_exact or n_variables <= SMALL
    return Plan(Method.FACTORED, is_screened=True, is_exact=is_exact, n_near=limits.most_undecided)


def suits_low_rank(n_rows: int, n_columns: int, *, avoids_iteration: bool) -> bool:
    """Whether the normal equations are quicker than conjugate gradients."""
    d = n_columns / _STIFF_MULTIPLE if avoids_iteration else n_columns
    is_narrow = d <= LOW_RANK_COLUMNS and n_columns <= n_rows
    return is_narrow or d * d * (n_rows + n_columns) <= _LOW_RANK_WORK

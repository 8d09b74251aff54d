"""The screen for a kernel matrix that is held as its factor Φ: chunking, with SMO on each chunk.

A whole row of K = ΦΦᵀ costs a pass over Φ, which is too much for one step of SMO. So each round
runs SMO on a chunk: the free variables, and some that most violate the KKT conditions. A chunk's
block of K is one small matrix product, and one pass over Φ then updates all the scores.

That takes a few rounds where the support vectors are few, and very many where the labels are noisy.
No size tells the two apart, so the screen has a limit, and says which problems it has finished.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....core.arrays import Floats, Indices, Mask
from ...kernels.factored import FactoredStack
from ..certificate import Certificate, Point
from ..plan import Chunking, Plan
from ..problem import variables_at
from ..stack import Stack, made_feasible
from .backend import KernelBackend
from .smo import smo

# A problem is finished at this violation of the KKT conditions, where the margin is 1. It is a
# little above that at which SMO ends on a chunk.
_VIOLATION = 0.3
# A chunk has this many new variables for each direction. Fewer take more rounds, and more make
# larger blocks.
N_NEW = 64


class Chunked(NamedTuple):
    """A feasible `beta` for each problem of a stack. It is near the optimum where `is_finished`."""

    beta: Floats
    is_finished: Mask


def chunking(stack: Stack, kernels: FactoredStack, start: Floats, limits: Chunking) -> Chunked:
    """Improve the feasible β `start` of some classifiers."""
    beta = start.copy()
    values = kernels.times(beta, np.float64)
    for n_rounds in range(limits.n_rounds + 1):
        # 1. Find each variable's slope of descent, in each direction in which it can move.
        gradient = stack.gradient(beta, values + stack.linear)
        can_rise = beta < stack.upper
        can_fall = beta > stack.lower
        rising = np.where(can_rise, -gradient, -np.inf)
        falling = np.where(can_fall, gradient, -np.inf)

        # 2. Go on with the problems that are neither finished nor past the limits.
        is_free = can_rise & can_fall
        has_few_free = is_free.sum(axis=1) <= limits.most_free
        violations = rising.max(axis=1) + falling.max(axis=1)
        is_finished = has_few_free & (violations <= _VIOLATION)
        problems = np.flatnonzero(has_few_free & ~is_finished)
        # The problems share their rows. If none is finished by half way, few would be in the end.
        most_rounds = limits.n_rounds if is_finished.any() else limits.n_rounds // 2
        if n_rounds >= most_rounds or len(problems) == 0:
            break

        # 3. Run SMO on a chunk of each.
        columns = _chunks(rising[problems], falling[problems], is_free[problems])
        chosen = problems[:, None], columns
        chunk = replace(stack, **variables_at(stack, chosen))
        blocks = _Blocks(kernels.blocks_in_float32(chunk.rows))
        is_running = np.ones(len(problems), dtype=bool)
        improved = smo(chunk, blocks, beta[chosen], gradient[chosen], is_running)

        # 4. Update the scores of all rows.
        moves = np.zeros_like(beta)
        moves[chosen] = improved - beta[chosen]
        beta[chosen] = improved
        values += kernels.times(moves, np.float64)

    # Where w is nearly 0, a whole class lies on the margin, and would all be in the working set.
    has_few_undecided = _n_undecided(rising, falling) <= limits.most_undecided
    return Chunked(made_feasible(stack, beta), is_finished & has_few_undecided)


def _n_undecided(rising: Floats, falling: Floats) -> Indices:
    """How many variables are in a violating pair, or within a quarter of the worst violation."""
    steepest_rising = rising.max(axis=1, keepdims=True)
    steepest_falling = falling.max(axis=1, keepdims=True)
    violations = np.maximum(rising + steepest_falling, falling + steepest_rising)
    worst = np.abs(steepest_rising + steepest_falling)
    return np.count_nonzero(violations >= -worst / 4, axis=1)


def _chunks(rising: Floats, falling: Floats, is_free: Mask) -> Indices:
    """Equally many variables of each problem: its free ones, and the steepest each way."""
    n_variables = rising.shape[1]
    size = min(int(is_free.sum(axis=1).max()) + 2 * N_NEW, n_variables)

    n_rising = min(N_NEW, n_variables)
    steepest_rising = _largest(np.where(is_free, -np.inf, rising), n_rising)
    # Those and the free ones come first, and the steepest that can fall fill the chunk.
    priorities = np.where(is_free, np.inf, falling)
    np.put_along_axis(priorities, steepest_rising, np.inf, axis=1)
    return _largest(priorities, size)


def _largest(table: Floats, count: int) -> Indices:
    """The columns of the `count` largest values in each row."""
    return np.argpartition(table, -count, axis=1)[:, -count:]


class _Blocks:
    """What SMO reads of the chunks' kernel matrices, which are stacked in `K`."""

    def __init__(self, K: Floats) -> None:
        self._K = K
        self.row_type = K.dtype
        self.diagonal = K.diagonal(axis1=1, axis2=2)

    def row_reader(self, problems: Indices) -> Callable[[Indices], Floats]:
        """As `KernelStack.row_reader`."""
        size = self._K.shape[1]
        rows = self._K.reshape(-1, size)
        # A flat index counts along these `problems` alone, and `rows` along all.
        skipped = (problems - np.arange(len(problems))) * size
        return lambda variables: rows.take(variables + skipped, axis=0)


class ChunkedBackend(KernelBackend):
    """The kernel back end for problems that `chunking` has `screened` already."""

    def __init__(
        self, stack: Stack, kernels: FactoredStack, plan: Plan, confirms: bool, screened: Floats
    ) -> None:
        super().__init__(stack, kernels, plan, confirms)
        self._screened = screened

    def screen(self, start: Certificate, is_running: Mask) -> Point:
        return self.first_point(self._screened)

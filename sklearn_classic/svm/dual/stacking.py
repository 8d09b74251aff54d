"""Problems cut into stacks for the loop, and the stacks' solutions put back in order.

A call to cvxopt costs milliseconds however small its problem, and takes as many steps on a
block-diagonal QP as on one of its blocks. So small problems on a kernel matrix go through the
loop together: all pairs of classes, and the folds of a search. So do those on a factor of one,
which also share each pass over it. Any other problem is a stack of one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import TILE_BYTES, Indices
from .jobs import Job
from .plan import MOST_SCREENED, Method, Plan
from .problem import Problems
from .solutions import Solutions

# A stack's tables stay in a core's cache.
_MOST_VARIABLES = TILE_BYTES // 8
# Its problems' kernel matrices bound its working sets, and have at most this many entries: 256 MB.
_MOST_ENTRIES = 2**25


class SolvedStack(NamedTuple):
    """The `solutions` of some `problems`, whose multipliers are those of `variables`."""

    problems: Indices
    variables: Indices
    solutions: Solutions


def cut(sizes: Indices, jobs: Sequence[Job], room_bytes: int) -> Iterator[Indices]:
    """The problems of each stack: of one kind, of like sizes, and within `room_bytes`."""
    by_kind = defaultdict(list)
    for index, job in enumerate(jobs):
        by_kind[job.kind].append(index)
    for group in by_kind.values():
        plan = jobs[group[0]].plan
        waiting = np.array(group)[sizes[group].argsort(kind="stable")]
        while len(waiting):
            count = _n_together(plan, sizes[waiting[:_MOST_VARIABLES]], room_bytes)
            yield np.sort(waiting[:count])
            waiting = waiting[count:]


def _n_together(plan: Plan, rising_sizes: Indices, room_bytes: int) -> int:
    """How many of the first problems go in one stack, in which each is padded to the last."""
    if plan.method is Method.KERNEL_MATRIX:
        block_sizes = rising_sizes
    elif plan.method is Method.FACTORED:
        block_sizes = np.minimum(rising_sizes, plan.n_near)  # Only the undecided rows form a block.
    else:
        return 1
    counts = np.arange(1, len(rising_sizes) + 1)
    n_variables = counts * rising_sizes
    n_entries = counts * block_sizes**2
    fits = (
        (block_sizes <= MOST_SCREENED)
        & (n_variables <= _MOST_VARIABLES)
        & (n_entries <= min(_MOST_ENTRIES, room_bytes // 8))
    )
    return max(1, int(np.count_nonzero(fits)))


def in_order(stacks: Sequence[SolvedStack], wholes: Sequence[Problems]) -> Iterator[Solutions]:
    """The solutions of each of `wholes`, whose problems were joined and cut into `stacks`."""
    joined = Solutions.joined([stack.solutions for stack in stacks])
    # Where each problem and each variable is in `joined`.
    problems = np.concatenate([stack.problems for stack in stacks]).argsort()
    variables = np.concatenate([stack.variables for stack in stacks]).argsort(kind="stable")
    for whole in wholes:
        own_problems, problems = np.split(problems, [len(whole)])
        own_variables, variables = np.split(variables, [len(whole.rows)])
        yield joined.take(own_problems, own_variables)

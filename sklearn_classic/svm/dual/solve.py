"""From dual problems to their solutions: plan each one, stack them, and run the loop."""

import sys
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Floats, Indices, is_lazy
from ...core.threads import ThreadMap, block_threads
from ..kernels.gram import Gram
from ..kernels.stack import MOST_HELD, KernelStack
from .backends.dense import Dense
from .backends.linear import Linear
from .backends.low_rank import LowRank
from .backends.split import split
from .certificate import ROUNDING
from .duplicates import Merged, merge
from .loop import Backend, Goal, run
from .plan import MOST_SCREENED, SMALL, Plan, Sizes, choose_plan
from .problem import Problems, Solutions, Stack, made_feasible
from .progress import Progress, gap_bar
from .solution import solutions
from .stacking import centred, cut, in_order
from .swelling import unswollen_gap
from .training_set import TrainingSet

# The whole kernel matrix is worth storing if the problems' own matrices cover it this many times.
_MUCH_REUSE = 4


@dataclass(frozen=True)
class Task:
    """Problems on the rows of `training`, with a feasible β to `start` from, or None.

    With a `tol` of its own it is a step towards another problem, and its solution is the solver's
    last point. Otherwise the solution is a model to predict with.
    """

    training: TrainingSet
    problems: Problems
    start: Floats | None = None
    tol: float | None = None


class _Planned(NamedTuple):
    """A task's `merged` problems, a β to `start` from, their `plans`, and K or the rows."""

    merged: Merged
    start: Floats
    plans: list[Plan]
    source: Gram | LowRank


def solve(training: TrainingSet, problems: Problems) -> Solutions:
    """Solve `problems`, each from no start."""
    return solve_tasks([Task(training, problems)])[0]


def solve_tasks(tasks: Sequence[Task]) -> list[Solutions]:
    """Solve tasks that have one loss, one kind of kernel, and the same settings."""
    training, n_problems = tasks[0].training, sum(len(task.problems) for task in tasks)
    bar = gap_bar(training.verbose, n_problems, training.tol)
    # Solutions that are joined must have equally long w.
    groups = groupby(tasks, lambda task: task.training.n_coefficients)
    with bar as progress, block_threads() as threads, np.errstate(all="ignore"):
        return [found for _, group in groups for found in _solve(list(group), threads, progress)]


def _solve(tasks: Sequence[Task], threads: ThreadMap, progress: Progress) -> Iterator[Solutions]:
    planned, training, parts = list(map(_planned, tasks)), tasks[0].training, []
    wholes = [each.merged.problems for each in planned]
    problems, start = Problems.joined(wholes), np.concatenate([each.start for each in planned])
    sources = [each.source for each in planned for _ in each.plans]
    kinds = [
        (plan, kind) for each in planned for kind in [_kind(each.source)] for plan in each.plans
    ]
    tol, max_iter = tasks[0].tol or training.tol, training.max_iter or sys.maxsize
    for which in cut(problems.sizes, kinds, training.cache_bytes):
        (stack, variables), plan = problems.stack(which), kinds[which[0]][0]
        own = [sources[index] for index in which.tolist()]
        backend = _backend(centred(stack), plan, own, training, threads)
        gap = min(tol, ROUNDING) if plan.is_exact else unswollen_gap(backend.stack, tol)
        goal = Goal(tol, gap, max_iter, partial(progress, which))
        state = run(backend, backend.evaluate(made_feasible(stack, start[variables])), goal)
        found = solutions(backend, state, goal, is_model=tasks[0].tol is None)
        parts.append((which, variables[stack.is_real], found))
    for each, found in zip(planned, in_order(parts, wholes), strict=True):
        yield replace(found, beta=each.merged.scatter(found.beta))


def _planned(task: Task) -> _Planned:
    """The largest problem chooses the back end for all."""
    training, problems, diagonal = task.training, task.problems, task.problems.diagonal
    largest, stiffness = int(problems.sizes.max()), None
    if training.is_linear and training.centred:
        cost = problems.costs.max() / problems.score_unit
        stiffness = float(cost * training.design.moments.variance.sum())
    sizes = partial(_sizes, task, stiffness)
    plan = choose_plan(sizes(largest, len(training.rows), False))
    plans = [plan] * len(problems)
    # Repeated rows cost the low-rank back end less than finding them would.
    is_merged = plan.backend != "low_rank"
    merged = merge(problems, training.copies) if is_merged else Merged(problems, problems)
    source: Gram | LowRank
    if plan.backend == "low_rank":
        source = training.features
    elif plan.backend == "matrix_free":
        typical = 0.0 if diagonal is None else float(diagonal.mean())
        source = split(training.design, training.out_of_core, typical)
    else:
        own, n_rows = merged.problems.sizes.tolist(), training.n_distinct
        source = _shared_gram(training, merged.problems.sizes)
        by_size = {n: choose_plan(sizes(n, n_rows, source.has_quick_rows)) for n in set(own)}
        plans = [by_size[size] for size in own]
    start = 0 * merged.problems.linear if task.start is None else merged.gather(task.start)
    return _Planned(merged, start, plans, source)


def _sizes(
    task: Task, stiffness: float | None, size: int, n_rows: int, has_quick_rows: bool
) -> Sizes:
    training = task.training
    return Sizes(
        size,
        min(size, n_rows),
        training.n_coefficients,
        stiffness,
        has_quick_rows or 8 * size**2 <= training.cache_bytes,
        is_counted=training.max_iter is not None,
        out_of_core=training.out_of_core,
        needs_low_rank=is_lazy(training.X) or training.landmarks is not None,
        is_regression=task.problems.is_regression,
    )


def _shared_gram(training: TrainingSet, sizes: Indices) -> Gram:
    """The kernel matrix of all rows, stored if that pays. For SMO one use is enough."""
    n_rows, gram = len(training.rows), training.gram
    # A very small problem counts as larger, for its share of Python's time.
    reuse = np.sum(np.minimum(np.maximum(sizes, MOST_HELD), n_rows) ** 2.0) / n_rows**2
    serves_smo = sizes.max() <= MOST_SCREENED and (n_rows <= SMALL or not gram.has_quick_rows)
    return training.stored_gram if round(reuse) >= (1 if serves_smo else _MUCH_REUSE) else gram


def _kind(source: Gram | LowRank) -> Hashable:
    """Stored matrices of one type can share a stack. Any other source needs its own."""
    return source.row_type if isinstance(source, Gram) and source.stored is not None else id(source)


def _backend(
    stack: Stack, plan: Plan, sources: list[Any], training: TrainingSet, threads: ThreadMap
) -> Backend:
    if plan.backend != "dense":
        return Linear(stack, sources[0], plan)
    room = training.cache_bytes
    if plan.is_screened and not sources[0].has_quick_rows:
        pairs = zip(sources, map(np.unique, stack.rows), strict=True)
        sources = [gram.storing(rows, room, threads, exact=True) for gram, rows in pairs]
    return Dense(stack, KernelStack(sources, stack.rows, threads, room), plan, training.confirm)

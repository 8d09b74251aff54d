"""From a caller's task to a job for each of its problems: a plan, and the K or rows to solve on."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.arrays import TILE_BYTES, Floats, Indices, Mask, is_lazy
from ..kernels.factored import FactoredStack
from ..kernels.gram import Gram
from ..kernels.stack import MOST_HELD
from ..kernels.tiles import slices
from .duplicates import Merged, merge
from .kernel.chunking import N_NEW, chunking
from .linear.features import Features
from .linear.split import split
from .plan import (
    MOST_SCREENED,
    SMALL,
    Chunking,
    Method,
    Plan,
    Sizes,
    choose_chunking,
    choose_plan,
    factored_plan,
)
from .problem import Machine, Problems
from .stack import made_feasible, stack_of
from .training_set import TrainingSet

# The whole kernel matrix is worth storing if the problems' own matrices cover it this many times.
_MUCH_REUSE = 4


@dataclass(frozen=True)
class Task:
    """Problems on the rows of `training`, with a β to `start` near, or None."""

    training: TrainingSet
    problems: Problems
    start: Floats | None = None


class Job(NamedTuple):
    """How one problem is solved. Its `source` is K or its factor, or else the rows."""

    plan: Plan
    source: Gram | Features

    @property
    def kind(self) -> Hashable:
        """Jobs of one kind can share a stack: stored matrices of one type, or else one source."""
        source = self.source
        if isinstance(source, Gram) and source.stored is not None:
            return self.plan, source.row_type
        return self.plan, id(source)


class PlannedTask(NamedTuple):
    """A task's `merged` problems, with a β to `start` near and a job for each.

    `screened` is β after chunking, which only the jobs on a factor use.
    """

    merged: Merged
    start: Floats
    screened: Floats
    jobs: list[Job]


def planned(task: Task) -> PlannedTask:
    """The largest problem chooses the back end for all that chunking does not finish."""
    # 1. Choose the plan.
    training = task.training
    sizes = _sizes(task)
    plan = choose_plan(sizes)
    limits = choose_chunking(sizes, plan)

    # 2. Merge repeated rows. They cost the normal equations less than finding them would.
    if plan.method is Method.LOW_RANK and limits is None:
        merged = Merged(task.problems, task.problems)
    else:
        merged = merge(task.problems, training.copies)
    problems = merged.problems
    start = np.zeros_like(problems.linear) if task.start is None else merged.gather(task.start)

    # 3. Try chunking. The problems that it finishes go to the kernel back end.
    screened = start
    jobs = {}
    if limits is not None:
        screened, is_finished = _chunked(training, problems, start, limits)
        for index in np.flatnonzero(is_finished).tolist():
            own_plan = factored_plan(int(problems.sizes[index]), plan, limits)
            jobs[index] = Job(own_plan, training.factor)

    # 4. Give the other problems their jobs.
    others = [index for index in range(len(problems)) if index not in jobs]
    if others:
        own_jobs = _jobs_under(plan, training, task.problems, problems.sizes[others], sizes)
        jobs.update(zip(others, own_jobs, strict=True))
    return PlannedTask(merged, start, screened, [jobs[index] for index in range(len(problems))])


def _sizes(task: Task) -> Sizes:
    """Those of the largest problem."""
    training = task.training
    problems = task.problems
    # The linear back end centres the rows and starts from β = 0, and both need Σβ = 0.
    has_features = training.is_linear or training.landmarks is not None
    needs_kernel_matrix = not has_features or problems.total != 0
    stiffness = 0.0
    if not needs_kernel_matrix:
        cost = problems.costs.max() / problems.score_unit
        stiffness = float(cost * training.feature_variance)
    n_variables = int(problems.sizes.max())
    return Sizes(
        n_variables,
        n_rows=min(n_variables, len(training.rows)),
        n_columns=training.n_coefficients,
        stiffness=stiffness,
        needs_kernel_matrix=needs_kernel_matrix,
        has_quick_rows=_fits_in_cache(training, n_variables),
        has_max_iter=training.max_iter is not None,
        out_of_core=training.out_of_core,
        needs_low_rank=is_lazy(training.X) or training.landmarks is not None,
        is_regression=problems.machine is Machine.REGRESSOR,
        has_factor=not needs_kernel_matrix and training.has_factor,
        has_start=task.start is not None,
        n_problems=len(problems),
        is_one_vs_one=n_variables < len(training.rows),
    )


def _chunked(
    training: TrainingSet, problems: Problems, start: Floats, limits: Chunking
) -> tuple[Floats, Mask]:
    """β after chunking from `start`, and which problems that has finished."""
    beta = np.empty_like(start)
    is_finished = np.empty(len(problems), dtype=bool)
    # A stack's tables stay in a core's cache. Its blocks have the half of `cache_size` that the
    # features leave.
    width = int(problems.sizes.max())
    block_bytes = 4 * min(width, limits.most_free + 2 * N_NEW) ** 2
    most_together = min(TILE_BYTES // (8 * width), training.cache_bytes // (2 * block_bytes))
    by_size = problems.sizes.argsort(kind="stable")
    for part in slices(len(problems), max(most_together, 1)):
        stack, variables = stack_of(problems, by_size[part])
        kernels = FactoredStack(training.factor, stack.rows, map, training.cache_bytes)
        found = chunking(stack, kernels, made_feasible(stack, start[variables]), limits)
        beta[variables[stack.is_real]] = found.beta[stack.is_real]
        is_finished[by_size[part]] = found.is_finished
    return beta, is_finished


def _jobs_under(
    plan: Plan, training: TrainingSet, problems: Problems, counts: Indices, largest: Sizes
) -> list[Job]:
    """The jobs of some of the `problems`, which have these `counts` of variables."""
    if plan.method is Method.KERNEL_MATRIX:
        return _kernel_jobs(training, counts, largest)
    if plan.method is Method.LOW_RANK:
        # A small pair may have fewer rows than the screen of the largest would leave undecided.
        sizes = [largest._replace(n_variables=n, needs_low_rank=True) for n in counts.tolist()]
        return [Job(choose_plan(own), training.features) for own in sizes]
    diagonal = 0.0 if problems.diagonal is None else float(problems.diagonal.mean())
    features = split(training.design, training.out_of_core, diagonal)
    return [Job(plan, features)] * len(counts)


def _fits_in_cache(training: TrainingSet, n_variables: int) -> bool:
    return 8 * n_variables**2 <= training.cache_bytes


def _kernel_jobs(training: TrainingSet, counts: Indices, largest: Sizes) -> list[Job]:
    """On a kernel matrix, each problem has the plan of its own count of variables."""
    gram = _shared_gram(training, counts)
    jobs = {}
    for count in set(counts.tolist()):
        sizes = largest._replace(
            n_variables=count,
            n_rows=min(count, training.n_distinct),
            has_quick_rows=gram.has_quick_rows or _fits_in_cache(training, count),
        )
        jobs[count] = Job(choose_plan(sizes), gram)
    return [jobs[count] for count in counts.tolist()]


def _shared_gram(training: TrainingSet, counts: Indices) -> Gram:
    """The kernel matrix of all rows, stored if that pays. For SMO one use is enough."""
    n_rows = len(training.rows)
    # A very small problem counts as larger, for its share of Python's time.
    widths = np.minimum(np.maximum(counts, MOST_HELD), n_rows)
    n_uses = round(np.sum(widths**2.0) / n_rows**2)
    serves_smo = counts.max() <= MOST_SCREENED and (
        n_rows <= SMALL or not training.gram.has_quick_rows
    )
    least_uses = 1 if serves_smo else _MUCH_REUSE
    return training.stored_gram if n_uses >= least_uses else training.gram

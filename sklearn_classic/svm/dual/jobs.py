"""From a caller's task to a job for each of its problems: a plan, and the K or rows to solve on."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Indices, is_lazy
from ..kernels.gram import Gram
from ..kernels.stack import MOST_HELD
from .duplicates import Merged, merge
from .linear.features import Features
from .linear.split import split
from .plan import MOST_SCREENED, SMALL, Method, Plan, Sizes, choose_plan
from .problem import Machine, Problems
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
    """How one problem is solved. Its `source` is K for the kernel back end, or else the rows."""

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
    """A task's `merged` problems, with a β to `start` near and a job for each."""

    merged: Merged
    start: Floats
    jobs: list[Job]


def planned(task: Task) -> PlannedTask:
    """The largest problem chooses the back end for all."""
    training = task.training
    problems = task.problems
    sizes = _sizes(training, problems)
    plan = choose_plan(sizes)
    if plan.method is Method.LOW_RANK:
        # Repeated rows cost it less than finding them would.
        merged = Merged(problems, problems)
        jobs = [Job(plan, training.features)] * len(problems)
    elif plan.method is Method.MATRIX_FREE:
        merged = merge(problems, training.copies)
        diagonal = 0.0 if problems.diagonal is None else float(problems.diagonal.mean())
        features = split(training.design, training.out_of_core, diagonal)
        jobs = [Job(plan, features)] * len(problems)
    else:
        merged = merge(problems, training.copies)
        jobs = _kernel_jobs(training, merged.problems.sizes, sizes)

    if task.start is None:
        return PlannedTask(merged, np.zeros_like(merged.problems.linear), jobs)
    return PlannedTask(merged, merged.gather(task.start), jobs)


def _sizes(training: TrainingSet, problems: Problems) -> Sizes:
    """Those of the largest problem."""
    # The linear back end centres the rows and starts from β = 0, and both need Σβ = 0.
    needs_kernel_matrix = not training.is_linear or problems.total != 0
    stiffness = 0.0
    if not needs_kernel_matrix:
        cost = problems.costs.max() / problems.score_unit
        stiffness = float(cost * training.design.moments.variance.sum())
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
    )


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

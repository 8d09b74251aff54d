"""From dual problems to their solutions: plan each one, stack them, and run the loop."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from ...core.arrays import EPSILON, Floats
from ...core.threads import ThreadMap, block_threads
from ..kernels.factored import FactoredStack
from ..kernels.stack import KernelStack
from .backend import Backend
from .final_model import best_models, last_points
from .jobs import Job, Task, planned
from .kernel.backend import KernelBackend
from .kernel.chunking import ChunkedBackend
from .linear.backend import LinearBackend
from .loop.goal import goal_for
from .loop.run import Result, run
from .losses import best_intercept
from .plan import Method
from .problem import Machine, Problems
from .progress import Progress, gap_bar
from .solutions import Solutions
from .stack import Stack, made_feasible, stack_of
from .stacking import SolvedStack, cut, in_order
from .training_set import TrainingSet

# What makes solutions of the loop's result, given the tolerance: see `final_model`.
_Finish = Callable[[Backend, Result, float], Solutions]


def solve(training: TrainingSet, problems: Problems) -> Solutions:
    """The models of `problems`, each from no start."""
    (solutions,) = solve_tasks([Task(training, problems)])
    return solutions


def solve_tasks(tasks: Sequence[Task]) -> list[Solutions]:
    """The models of tasks that have one loss, one kind of kernel, and the same settings."""
    return _solve_all(tasks, tasks[0].training.tol, best_models)


def solve_stage(task: Task, tol: float) -> Solutions:
    """Solve a task that is only a stage on the way to another, to a `tol` of its own."""
    (solutions,) = _solve_all([task], tol, last_points)
    return solutions


def _solve_all(tasks: Sequence[Task], tol: float, finish: _Finish) -> list[Solutions]:
    n_problems = sum(len(task.problems) for task in tasks)
    training = tasks[0].training
    solutions = []
    with (
        gap_bar(training.verbose, n_problems, training.tol) as progress,
        block_threads() as threads,
        np.errstate(all="ignore"),  # An overflow shows in the certificate.
    ):
        # Solutions that are joined must have equally long w.
        for _, group in groupby(tasks, lambda task: task.training.n_coefficients):
            solutions += _solve_together(list(group), tol, finish, threads, progress)
    return solutions


def _solve_together(
    tasks: Sequence[Task], tol: float, finish: _Finish, threads: ThreadMap, progress: Progress
) -> list[Solutions]:
    # 1. Plan each task, and put all their problems end to end.
    training = tasks[0].training
    planned_tasks = [planned(task) for task in tasks]
    wholes = [task.merged.problems for task in planned_tasks]
    problems = Problems.joined(wholes)
    starts = np.concatenate([task.start for task in planned_tasks])
    screened = np.concatenate([task.screened for task in planned_tasks])
    jobs = [job for task in planned_tasks for job in task.jobs]

    # 2. Run the loop on each stack.
    solved = []
    for which in cut(problems.sizes, jobs, training.cache_bytes):
        stack, variables = stack_of(problems, which)
        own_jobs = [jobs[index] for index in which.tolist()]
        centred = _with_centred_targets(stack)
        backend = _backend(centred, own_jobs, screened[variables], training, threads)
        goal = goal_for(backend.stack, own_jobs[0].plan, tol, training.max_iter)
        start = backend.first_point(made_feasible(stack, starts[variables]))
        result = run(backend, start, goal, partial(progress, which))
        solved.append(SolvedStack(which, variables[stack.is_real], finish(backend, result, tol)))

    # 3. Give each task its own solutions, with a multiplier for each of its repeated rows.
    return [
        replace(solutions, beta=task.merged.scatter(solutions.beta))
        for task, solutions in zip(planned_tasks, in_order(solved, wholes), strict=True)
    ]


def _with_centred_targets(stack: Stack) -> Stack:
    """A regression with the best constant taken from its targets, which spares far ones' digits."""
    if stack.machine is not Machine.REGRESSOR:
        return stack
    shift = best_intercept(stack, stack.linear)[:, None]
    linear = stack.linear + shift
    # A target that misses the tube's edge only by its own rounding is on it.
    linear[np.abs(linear) <= EPSILON * np.abs(stack.linear).max()] = 0
    return replace(stack, linear=linear, shift=shift)


def _backend(
    stack: Stack, jobs: Sequence[Job], screened: Floats, training: TrainingSet, threads: ThreadMap
) -> Backend:
    """The back end of a stack, whose `jobs` are of one kind. `screened` is from chunking."""
    plan = jobs[0].plan
    sources: list[Any] = [job.source for job in jobs]
    if plan.method is Method.FACTORED:
        factored = FactoredStack(sources[0], stack.rows, threads, training.cache_bytes)
        beta = made_feasible(stack, screened)
        return ChunkedBackend(stack, factored, plan, training.confirm, beta)
    if plan.method is not Method.KERNEL_MATRIX:
        return LinearBackend(stack, sources[0], plan)
    if plan.is_screened and not sources[0].has_quick_rows:
        # SMO needs quick rows, so each problem stores its own matrix.
        sources = [
            gram.storing(np.unique(rows), training.cache_bytes, threads, exact=True)
            for gram, rows in zip(sources, stack.rows, strict=True)
        ]
    kernels = KernelStack(sources, stack.rows, threads, training.cache_bytes)
    return KernelBackend(stack, kernels, plan, training.confirm)

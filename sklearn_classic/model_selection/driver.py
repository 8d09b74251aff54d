"""The one search driver: it cuts the work into tasks, runs them, and collects their outcomes."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, product
from typing import Any

from joblib import effective_n_jobs

from ..core.arrays import BUFFER_BYTES, even_parts
from ..core.parallel import map_tasks
from ..core.reporting import ProgressBar
from .evaluation import Task, run_task
from .groups import MOST_TOGETHER, Candidates, Group, group_candidates
from .records import Cell, Outcome, Outcomes, Search
from .relay import Caller
from .splits import Split


def run_search(
    search: Search,
    candidates: Candidates,
    splits: Sequence[Split],
    *,
    n_jobs: int | None,
    verbose: bool | int,
    pre_dispatch: int | str = "2*n_jobs",
) -> list[list[Outcome]]:
    """The outcomes, with a row for each candidate and a column for each split.

    Nothing is kept between calls, so a search may come in rounds, and join their rows.
    """
    groups = group_candidates(search.estimator, candidates, search.fit_params)
    n_workers = effective_n_jobs(n_jobs)
    tasks = _divide(search, splits, groups, n_workers)
    outcomes: Outcomes = {}
    with ProgressBar(verbose, "Search", len(candidates) * len(splits), unit="fit") as bar:
        if n_workers == 1:
            for task in tasks:
                outcomes |= run_task(task, bar.update)
        else:
            calls = ((run_task, task) for task in tasks)
            for done, log in map_tasks(Caller().run, calls, n_workers, pre_dispatch=pre_dispatch):
                for warning in log:
                    warnings.showwarning(*warning)
                outcomes |= done
                bar.update(len(done))
            if not outcomes:  # joblib rounds `pre_dispatch` down, and at 0 it runs nothing.
                raise ValueError(
                    f"No fits were performed: with {n_workers} workers, "
                    f"pre_dispatch={pre_dispatch!r} comes to less than one task."
                )
    return [
        [outcomes[Cell(candidate, split.index)] for split in splits]
        for candidate in range(len(candidates))
    ]


def _divide(
    search: Search, splits: Sequence[Split], groups: Sequence[Group], n_workers: int
) -> list[Task]:
    """Tasks that between them fit every group on every split.

    A branch is the groups that share a first step. It is cut only if workers would be left idle.
    """
    branches = [list(branch) for _, branch in groupby(groups, lambda group: group.path[0])]
    n_uncut = len(branches) * len(splits)
    tasks = []
    for branch in branches:
        if any(group.shared_fit for group in branch):
            n_batches = max(math.ceil(len(splits) / _splits_per_task(splits[0], branch)), n_workers)
            # Each piece repeats the shared work, so there are no more than can run at once.
            n_pieces = max(1, n_workers // n_uncut)
        else:
            n_batches = len(splits)
            # The fewest pieces that give every worker the same number of tasks.
            n_pieces = math.lcm(n_workers, n_uncut) // n_uncut if n_workers > n_uncut else 1
        for batch, piece in product(even_parts(splits, n_batches), _cut(branch, n_pieces)):
            tasks.append(Task(search, batch, piece))
    return tasks


def _splits_per_task(split: Split, branch: Sequence[Group]) -> int:
    """Several where X is small, so that a family can fit across splits. Large fits gain nothing."""
    shape: Any = getattr(split.X, "shape", ())
    if len(shape) != 2:  # Such as text, whose size after the earlier steps is unknown.
        return 1
    by_fits = MOST_TOGETHER // max(len(group.last) for group in branch)
    # Each split holds its rows twice: as the earlier steps leave them, and as the family's copy.
    split_bytes = 2 * 8 * shape[0] * shape[1]
    by_memory = BUFFER_BYTES // max(1, split_bytes)
    return max(1, min(by_fits, by_memory))


def _cut(branch: Sequence[Group], n_pieces: int) -> list[Sequence[Group]]:
    """At most `n_pieces` pieces of the branch. Its groups are cut too if they are too few."""
    per_group = math.ceil(n_pieces / len(branch))
    groups = [
        replace(group, last=dict(batch))
        for group in branch
        for batch in even_parts(list(group.last.items()), per_group)
    ]
    return even_parts(groups, n_pieces)

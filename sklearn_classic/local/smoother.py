"""Exact local fits at any number of queries, in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from ..core.arrays import Floats, Indices
from ..core.reporting import ProgressBar
from ..core.threads import block_threads, single_threaded_blas
from .kernels import Gaussian, Kernel, Tricube
from .moments import solve_by_moments
from .neighbours import RowIndex, row_index
from .patch import Fields, Fits, Patch, blank_fits
from .polynomial import Basis, count_terms, find_basis
from .sample import Sample
from .svd import solve_by_svd

# A task is at most this many queries, and fewer if their moments would pass this many numbers.
_TASK_QUERIES, _TASK_MOMENTS = 640, 2**21
# The drift needs every weight twice, so a task that finds it keeps them: about this many.
_TASK_WEIGHTS = 2**22
# A patch of fewer pairs of a query and a row than this costs less to solve than to split.
_SMALL_PATCH = 2**16
# How many tasks a joblib worker gets with each copy of the rows.
_TASKS_PER_CALL = 16

Task = tuple[Floats, Indices | None]


@dataclass(frozen=True)
class Workers:
    """Who does the work, and whether it shows."""

    n_jobs: int | None = None
    verbose: bool | int = False

    @property
    def quiet(self) -> "Workers":
        return Workers(self.n_jobs)


class Smoother:
    """Local polynomials on a sample: tricube weights if there is a `span`, else Gaussian ones.

    Where the sample is a condensed one, `census` holds the original rows, for `span` to count.
    """

    def __init__(
        self, sample: Sample, degree: int, span: float | None, census: RowIndex | None = None
    ) -> None:
        self.sample = sample
        self.degree = degree
        self.span = span
        self.index = row_index(sample.points, sample.counts)
        self.kernel: Kernel = (
            Gaussian(self.index) if span is None else Tricube(census or self.index, span)
        )

    @cached_property
    def _basis(self) -> Basis:
        return find_basis(self.sample.points, self.degree)

    def at(self, queries: Floats, workers: Workers, fields: Fields = ()) -> Fits:
        """The fit at each query."""
        return self._run(queries, None, workers, fields)

    def leaving_out(self, rows: Indices, workers: Workers, fields: Fields = ()) -> Fits:
        """The fit at each of these rows of the sample, made without that row."""
        return self._run(self.sample.points[rows], rows, workers, fields)

    def bandwidths(self, queries: Floats) -> Floats:
        """The distance over which the weights change, around each query."""
        return self.kernel.bandwidths(self.kernel.radii(queries, None))

    def weights(self, query: Floats) -> Floats:
        """Each row's weight in the fit at one query, of shape (1, d)."""
        patch = Patch(self.kernel, self.sample, query, self.kernel.radii(query, None), None)
        return patch.weights()[0] * self.sample.counts

    def _run(
        self, queries: Floats, left_out: Indices | None, workers: Workers, fields: Fields
    ) -> Fits:
        fits = blank_fits(len(queries), self.sample, fields)
        n_terms = count_terms(queries.shape[1], self.degree)
        size = min(_TASK_QUERIES, _TASK_MOMENTS // n_terms**2)
        if "drift" in fields:
            size = min(size, max(8, _TASK_WEIGHTS // len(self.sample)))
        groups = list(_close_groups(queries, np.arange(len(queries)), size))
        tasks = [(queries[g], None if left_out is None else left_out[g]) for g in groups]
        bar = ProgressBar(workers.verbose, "Local fits", len(queries), unit="query")
        with bar, block_threads() as map_blocks:
            solve = partial(self._solve_task, self._basis, fields)
            if effective_n_jobs(workers.n_jobs) > 1:
                results = _map_on_joblib(solve, tasks, workers.n_jobs)
            else:
                results = (map_blocks if len(tasks) > 1 and workers.n_jobs != 1 else map)(
                    solve, tasks
                )
            for group, result in zip(groups, results, strict=True):
                fits[group] = result
                bar.update(len(group))
        return fits

    def _solve_task(self, basis: Basis, fields: Fields, task: Task) -> Fits:
        queries, left_out = task
        fits = blank_fits(len(queries), self.sample, fields)
        whole = Patch(self.kernel, self.sample, queries, self.kernel.radii(*task), left_out)
        # Only the variance of a query absurdly far away overflows, and infinity is right for it.
        with np.errstate(over="ignore"):
            for group, patch in self._patches(whole, np.arange(len(queries))):
                fits[group], trusted = solve_by_moments(patch, basis, fields)
                if not trusted.all():
                    fits[group[~trusted]] = solve_by_svd(patch[~trusted], self.degree, fields)
        if "leverage" in fields:
            fits["leverage"] *= self.kernel.peak(whole.radii)
        return fits

    def _patches(self, whole: Patch, group: Indices) -> Iterator[tuple[Indices, Patch]]:
        """Split queries until they can share a centre, and give each part the rows in its reach."""
        part = whole[group]
        low, high = part.queries.min(axis=0), part.queries.max(axis=0)
        center = (low + high) / 2
        reach = np.linalg.norm(part.queries - center, axis=1) + self.kernel.reach(part.radii)
        rows = self.index.within(center, reach.max() * (1 + 1e-6))
        n_rows = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        # Moments about a distant centre lose digits, twice as many for degree 2.
        widest = 6 if self.degree == 2 or self.span is not None else 32
        is_wide = (high - low).max() > widest * self.kernel.bandwidths(part.radii).min()
        if is_wide and len(group) * n_rows > _SMALL_PATCH:
            for half in _halves(whole.queries, group):
                yield from self._patches(whole, half)
            return
        left_out = part.left_out
        if left_out is not None:
            left_out = (
                left_out - rows.start if isinstance(rows, slice) else rows.searchsorted(left_out)
            )
        yield group, Patch(self.kernel, self.sample[rows], part.queries, part.radii, left_out)


def _halves(queries: Floats, group: Indices) -> list[Indices]:
    """Cut a group of queries in two, across its widest side."""
    points = queries[group]
    order = np.argpartition(points[:, np.ptp(points, axis=0).argmax()], len(group) // 2)
    return np.split(group[order], [len(group) // 2])


def _close_groups(queries: Floats, group: Indices, size: int) -> Iterator[Indices]:
    if len(group) > size:
        for half in _halves(queries, group):
            yield from _close_groups(queries, half, size)
    elif len(group):
        yield group


def _map_on_joblib(
    solve: partial[Fits], tasks: Sequence[Task], n_jobs: int | None
) -> Iterator[Fits]:
    """Map in rounds, so that progress shows on every backend."""
    n_workers = effective_n_jobs(n_jobs)
    size = min(_TASKS_PER_CALL, len(tasks) // n_workers) or 1
    calls = [tasks[start : start + size] for start in range(0, len(tasks), size)]
    with Parallel(n_jobs=n_jobs, prefer="threads") as parallel:
        for start in range(0, len(calls), n_workers):
            batch = calls[start : start + n_workers]
            for results in parallel(delayed(_solve_all)(solve, call) for call in batch):
                yield from results


def _solve_all(solve: partial[Fits], tasks: Sequence[Task]) -> list[Fits]:
    with single_threaded_blas():
        return [solve(task) for task in tasks]

"""Direct local fits at any number of queries: neighbours, weights, moments and solve."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from joblib import effective_n_jobs

from ...core.arrays import BLOCK_BYTES, Floats, Indices
from ...core.parallel import map_tasks
from ...core.reporting import ProgressBar
from ...core.threads import block_threads, single_threaded_blas
from .block import Block, close_groups, narrow_blocks
from .fits import Fields, Fits, empty_fits
from .left_out import LeftOut, left_out_of
from .moments import local_moments, weight_tiles
from .neighbours import RowIndex, SortedIndex, TreeIndex
from .normal_equations import solve_by_moments
from .polynomial import Basis, find_basis, full_basis
from .sample import Sample
from .svd import solve_by_svd
from .weights import LocalModel, find_radii

# A task has at most this many queries: more would lie too far apart to share their rows.
_TASK_QUERIES = 640


@dataclass(frozen=True)
class RunOptions:
    """An estimator's parameters that change no result."""

    n_jobs: int | None = None
    verbose: bool | int = False


class Smoother:
    """A local model on a sample.

    Where the sample is a compressed one, `full_index` holds the original rows, for a span to count.
    A fit of another loss in the same neighbourhoods overrides `solve_block`.
    """

    def __init__(
        self, sample: Sample, model: LocalModel, full_index: RowIndex | None = None
    ) -> None:
        self.sample = sample
        self.model = model
        self._full_index = full_index

    @cached_property
    def index(self) -> RowIndex:
        kind = SortedIndex if self.sample.points.shape[1] == 1 else TreeIndex
        return kind(self.sample.points, self.sample.counts)

    @cached_property
    def _basis(self) -> Basis:
        if self.model.has_ridge:
            return full_basis(self.sample.points.shape[1], self.model.degree)
        # BLAS's threads would spin on after the QR, and take a core from the fits that follow.
        with single_threaded_blas():
            return find_basis(self.sample.points, self.model.degree)

    def at(self, queries: Floats, options: RunOptions, fields: Fields = ()) -> Fits:
        """The fit at each query."""
        return self.fits_of([self.model], queries, options, fields)[0]

    def leaving_out(self, rows: Indices, options: RunOptions, fields: Fields = ()) -> Fits:
        """The fit at each of these rows, made without one observation of it, or its group."""
        queries = self.sample.points[rows]
        left_out = left_out_of(self.sample, rows)
        return self.fits_of([self.model], queries, options, fields, left_out)[0]

    def fits_of(
        self,
        models: Sequence[LocalModel],
        queries: Floats,
        options: RunOptions,
        fields: Fields = (),
        left_out: LeftOut | None = None,
    ) -> Fits:
        """The fits (models, q) of models like this one, but for the size of tau, span or k.

        The queries are cut into tasks, for joblib's workers or else for BLAS's threads.
        """
        fits = empty_fits((len(models), len(queries)), self.sample, fields)
        gram_bytes = queries.itemsize * len(self._basis.kept) ** 2
        size = min(_TASK_QUERIES, max(1, BLOCK_BYTES // gram_bytes))
        groups = list(close_groups(queries, np.arange(len(queries)), size))
        tasks = [
            (queries[group], None if left_out is None else left_out[group]) for group in groups
        ]
        # The index is built here, and not once in each worker.
        solve = partial(self._solve_task, models, self.index, fields)
        bar = ProgressBar(options.verbose, "Local fits", len(queries), unit="query")
        n_jobs = effective_n_jobs(options.n_jobs)
        with bar, block_threads() as map_blocks:
            if options.n_jobs is None and n_jobs == 1:
                results = map_blocks(lambda task: solve(*task), tasks)
            else:
                results = map_tasks(solve, tasks, n_jobs, prefer="threads")
            for group, result in zip(groups, results, strict=True):
                fits[:, group] = result
                bar.update(len(group))
        return fits

    def bandwidths(self, queries: Floats) -> Floats:
        """The distance over which the weights change, around each query."""
        (radii,) = self._radii([self.model], queries)
        return self.model.kernel.bandwidths(radii)

    def weights(self, query: Floats) -> Floats:
        """Each row's weight in the fit at one query, of shape (1, d)."""
        (radii,) = self._radii([self.model], query)
        block = Block(self.model, self.sample, self._row_numbers, query, radii, left_out=None)
        return block.weights()[0] * self.sample.prior_weights

    def solve_block(self, block: Block, ridges: Sequence[float], fields: Fields) -> list[Fits]:
        """The block's least-squares fits, for each of these values of the ridge k."""
        basis = self._basis
        # A query that is far from the centre, or has a radius of 0, may overflow: the SVD takes it.
        with np.errstate(all="ignore"):
            moments = local_moments(weight_tiles(block, basis))
        results = []
        for k in ridges:
            block = block.with_ridge(k)
            with np.errstate(all="ignore"):
                fits, accurate = solve_by_moments(block, moments, basis, fields)
            if not accurate.all():
                fits[~accurate] = solve_by_svd(block[~accurate].in_bandwidths(), fields)
            if "leverage" in fields:
                fits["leverage"] *= block.model.kernel.at_zero(block.radii)
            results.append(fits)
        return results

    @cached_property
    def _row_numbers(self) -> Indices:
        return np.arange(len(self.sample))

    def _radii(
        self, models: Sequence[LocalModel], queries: Floats, left_out: LeftOut | None = None
    ) -> Floats:
        index = self.index if self._full_index is None else self._full_index
        return find_radii(models, index, queries, left_out)

    def _solve_task(
        self,
        models: Sequence[LocalModel],
        index: RowIndex,
        fields: Fields,
        queries: Floats,
        left_out: LeftOut | None,
    ) -> Fits:
        """The models share the neighbour search, and those that differ only in k the moments."""
        fits = empty_fits((len(models), len(queries)), self.sample, fields)
        radii = self._radii(models, queries, left_out)
        # Only the variance of a query absurdly far away overflows, and infinity is right for it.
        with single_threaded_blas(), np.errstate(over="ignore"):
            for kernel in dict.fromkeys(model.kernel for model in models):
                same = [i for i, model in enumerate(models) if model.kernel == kernel]
                first = same[0]
                ridges = [models[i].k for i in same]
                whole = Block(
                    models[first], self.sample, self._row_numbers, queries, radii[first], left_out
                )
                for group, block in narrow_blocks(whole, index):
                    fits[np.array(same)[:, None], group] = self.solve_block(block, ridges, fields)
        return fits

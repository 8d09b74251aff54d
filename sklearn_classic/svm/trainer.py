"""From a dual problem to its solution, by the solver that suits the kernel and the rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Floats, Indices, Matrix
from ..core.design import Design
from ..core.reporting import ProgressBar
from .decomposition import solve_by_decomposition
from .duplicates import first_copies, merge
from .gram import Gram, centred_sum
from .kernels import Kernel, Linear
from .low_rank import solve_low_rank
from .problem import DualProblem, DualSolution

# The linear solver's steps cost n·d² + d³. It takes this many columns on any number of rows, and
# up to the larger number if there are more rows than columns.
_FEW_COLUMNS, _MOST_COLUMNS = 500, 2000


@dataclass(frozen=True)
class Machine:
    """One dual problem with its solution: a pair of classes, or a regression."""

    problem: DualProblem
    solution: DualSolution


@dataclass(frozen=True)
class Trainer:
    """Checked rows, and the settings with which any dual problem on them is solved.

    `in_place` marks rows on disk or on Dask workers, which the linear kernel must not copy.
    `table` is the whole kernel matrix in float32, where a search has computed it.
    """

    X: Matrix
    kernel: Kernel
    tol: float
    max_iter: int | None
    cache_bytes: int
    in_place: bool = False
    verbose: bool = False
    names: Sequence[str] | None = None
    table: Floats | None = None

    @property
    def is_low_rank(self) -> bool:
        """Whether problems go to the linear solver, and not to the kernel solver."""
        n_rows, n_columns = self.X.shape
        limit = _MOST_COLUMNS if n_rows > n_columns else _FEW_COLUMNS
        return self.kernel.form == "linear" and (self.in_place or n_columns <= limit)

    def gram(self, rows: Indices) -> Gram:
        """The kernel matrix, for a problem on `rows`."""
        return replace(Gram.of(self.kernel, self.X, rows), table=self.table)

    def solve(
        self, problem: DualProblem, start: Floats | None = None, tol: float | None = None
    ) -> DualSolution:
        """Solve `problem`. `start` is a feasible β, of which only the kernel solver makes use."""
        tol = self.tol if tol is None else tol
        with _gap_bar(self.verbose, tol) as progress:
            if self.is_low_rank:
                solution = self._by_low_rank(problem, tol, progress)
            else:
                solution = self._by_decomposition(problem, start, tol, progress)
            progress(solution.gap)
        return solution

    def _by_low_rank(
        self, problem: DualProblem, tol: float, progress: Callable[[float], None]
    ) -> DualSolution:
        X = self.X
        if not self.in_place:
            rows, places = np.unique(problem.rows, return_inverse=True)
            if len(rows) < X.shape[0]:
                X, problem = X[rows], replace(problem, rows=places)
        widths = problem.upper - problem.lower
        design = Design(X, problem.by_row(widths / widths.max(), X.shape[0]), names=self.names)
        return solve_low_rank(design, problem, tol=tol, max_iter=self.max_iter, progress=progress)

    def _by_decomposition(
        self,
        problem: DualProblem,
        start: Floats | None,
        tol: float,
        progress: Callable[[float], None],
    ) -> DualSolution:
        merged = merge(problem, first_copies(self.X, problem.rows))
        gram = self.gram(np.unique(merged.problem.rows))
        solution = solve_by_decomposition(
            gram,
            merged.problem,
            tol=tol,
            max_iter=self.max_iter,
            cache_bytes=self.cache_bytes,
            start=None if start is None else merged.gather(start),
            progress=progress,
        )
        if isinstance(gram.evaluator, Linear):
            coef = centred_sum(gram.evaluator, self.X, merged.problem.rows, solution.beta)
            intercept = solution.intercept - float(gram.evaluator.center @ coef)
            solution = replace(solution, coef=coef, intercept=intercept)
        return replace(solution, beta=merged.spread(solution.beta))


@contextmanager
def _gap_bar(verbose: bool, tol: float) -> Iterator[Callable[[float], None]]:
    """A bar that fills as the gap falls from 1 to `tol`, on a scale of logarithms."""
    if not verbose:
        yield lambda gap: None
        return
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with ProgressBar(verbose, "SVM", 100, bar_format=layout, miniters=0) as bar:

        def show(gap: float) -> None:
            done = np.log(np.fmin(max(gap, tol), 1)) / np.log(min(tol, 0.5))
            bar.set_postfix_str(f"gap {gap:.1e}", refresh=False)
            bar.update(max(0, round(100 * done) - bar.n))

        show(1.0)
        yield show

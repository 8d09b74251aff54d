"""One progress bar for many dual problems."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from ...core.arrays import Floats, Indices
from ...core.reporting import ProgressBar

# Called with the indices of some problems, and their latest gaps.
Progress = Callable[[Indices, Floats], None]

_LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"


@contextmanager
def gap_bar(verbose: bool, n_problems: int, tol: float) -> Iterator[Progress]:
    """A bar that fills as each gap falls from 1 to `tol`, on a scale of logarithms."""
    if not verbose:
        yield lambda problems, gaps: None
        return
    percentages = np.zeros(n_problems)
    with ProgressBar(verbose, "SVM", 100 * n_problems, bar_format=_LAYOUT, miniters=0) as bar:

        def show(problems: Indices, gaps: Floats) -> None:
            clipped = np.fmin(np.maximum(gaps, tol), 1)
            reached = np.round(100 * np.log(clipped) / np.log(min(tol, 0.5)))
            percentages[problems] = np.maximum(percentages[problems], reached)
            bar.set_postfix_str(f"gap {gaps.max():.1e}", refresh=False)
            bar.update(int(percentages.sum()) - bar.n)

        show(np.zeros(1, dtype=np.intp), np.ones(1))
        yield show

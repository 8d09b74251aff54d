"""The kernel matrices of a stack of problems, as the rows, blocks and products that solve them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from ...core.arrays import Floats, Indices, Mask
from ...core.threads import ThreadMap
from .definite import require_definite
from .functions import RBF
from .gram import Gram
from .rows import KernelRows

# Problems of up to this many variables have their matrices stacked, for products in one call.
MOST_HELD = 128


class KernelStack:
    """Problem p has the matrix `grams[p]` on the `rows[p]` of X. Equal matrices are neighbours."""

    def __init__(
        self, grams: Sequence[Gram], rows: Indices, threads: ThreadMap, cache_bytes: int
    ) -> None:
        self._grams, self._rows, self._threads, self.cache_bytes = grams, rows, threads, cache_bytes
        # Each problem's number among the distinct matrices.
        self._kinds = np.cumsum([0] + [this is not last for last, this in pairwise(grams)])
        distinct = [gram for gram, _ in self._runs(np.arange(len(rows)))]
        self.allows_float32 = all(gram.allows_float32 for gram in distinct)
        self.row_type = grams[0].row_type
        self.is_bounded = grams[0].kernel.form == "rbf"
        self._operators: dict[tuple[int, Any], KernelRows] = {}

    def _runs(self, problems: Indices) -> Iterator[tuple[Gram, slice]]:
        """The runs of `problems` that have one matrix."""
        kinds = self._kinds[problems]
        ends = [] if len(kinds) == 1 else (np.flatnonzero(kinds[1:] != kinds[:-1]) + 1).tolist()
        for start, end in pairwise([0, *ends, len(kinds)]):
            yield self._grams[problems[start]], slice(start, end)

    def _by_gram(self, function: Callable[..., Floats], *tables: np.ndarray) -> Floats:
        runs = self._runs(np.arange(len(self._rows)))
        return np.concatenate([function(gram, *(t[run] for t in tables)) for gram, run in runs])

    @cached_property
    def diagonal(self) -> Floats:
        """K(x, x) at each variable."""
        return self._by_gram(lambda gram, rows: gram.diagonal[rows], self._rows)

    def blocks(self, tables: Sequence[Indices]) -> tuple[list[Floats], float]:
        """New blocks of K for each table, whose rows index one problem in the flattened stack.

        With them comes the ridge that makes them all definite, beyond float64's rounding.
        """
        groups, kernel = [], self._grams[0].kernel
        for table in tables:
            rows, problems = self._rows.take(table), table[:, 0] // self._rows.shape[1]
            parts = [gram.blocks(rows[run], self._threads) for gram, run in self._runs(problems)]
            groups.append(parts[0] if len(parts) == 1 else np.concatenate(parts))
        if kernel.is_surely_definite:
            return groups, 0.0
        return groups, max(require_definite(K, kernel) for group in groups for K in group)

    @cached_property
    def _held(self) -> Floats:
        return self._by_gram(Gram.blocks, self._rows)

    def times(self, weights: Floats, dtype: Any) -> Floats:
        """K @ weights, from kernel values in `dtype` or better."""
        if weights.shape[1] <= MOST_HELD:
            return (self._held @ weights[:, :, None])[:, :, 0]
        values = np.zeros(weights.shape)
        for index in np.flatnonzero(weights.any(axis=1)).tolist():
            used = weights[index].nonzero()[0]
            operator = self._operator(index, dtype)
            values[index] = operator.times(self._rows[index, used], weights[index, used])
        return values

    def _operator(self, problem: int, dtype: Any) -> KernelRows:
        """One problem's matrix, which keeps its share of the cache from one product to the next."""
        if (problem, dtype) not in self._operators:
            room = self.cache_bytes // len(self._rows)
            operator = self._grams[problem].kernel_rows(
                self._rows[problem], dtype, self._threads, room
            )
            self._operators[problem, dtype] = operator
        return self._operators[problem, dtype]

    def exact_values(self, beta: Floats, wanted: Mask, others: Floats) -> Floats:
        """K @ beta in float64 where it is `wanted`, and `others` elsewhere."""
        values = others.copy()
        for index in np.flatnonzero(wanted.any(axis=1)).tolist():
            rows, used = self._rows[index], beta[index] != 0
            operator = self._grams[index].kernel_rows(
                rows[wanted[index]], np.float64, self._threads
            )
            values[index, wanted[index]] = operator.times(rows[used], beta[index, used])
        return values

    def row_reader(self, problems: Indices) -> Callable[[Indices], Floats]:
        """What SMO reads: for flat indices into the table of `problems`, their rows of K."""
        table, first = self._rows[problems], self._grams[0]
        if first.stored is None:
            assert isinstance(first.evaluator, RBF)
            return first.evaluator.within_lists(first.augmented_in_float32[table])
        runs = list(self._runs(problems))
        matrices = [(gram.stored, run) for gram, run in runs if gram.stored is not None]
        columns = np.concatenate([gram.positions_of(table[run]) for gram, run in runs])[:, None]
        starts = np.concatenate([columns[run] * len(K) for K, run in matrices])
        return partial(_read_stored, matrices, starts, columns)

    def errors(self, beta: Floats) -> Floats:
        """The rounding error of K @ beta at each variable."""
        return self._by_gram(Gram.errors, self._rows, beta)

    def coefficients(self, beta: Floats) -> tuple[Floats, Floats]:
        """w under the linear kernel, and what centring the rows takes from each intercept."""
        if self._grams[0].kernel.form != "linear":
            return np.empty((len(beta), 0)), np.zeros(len(beta))
        both = self._by_gram(Gram.linear_models, self._rows, beta)
        return both[:, 1:], both[:, 0]


def _read_stored(
    matrices: Sequence[tuple[Floats, slice]], starts: Indices, columns: Indices, at: Indices
) -> Floats:
    entries = starts.take(at.T)[:, :, None] + columns
    values = np.empty(entries.shape, matrices[0][0].dtype)
    for K, run in matrices:
        K.take(entries[run], None, values[run], "wrap")  # Any other mode checks or buffers.
    return values.swapaxes(0, 1)

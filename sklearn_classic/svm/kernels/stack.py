"""The kernel matrices of a stack of problems, as the rows, blocks and products that solve them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Floats, Indices, Mask
from ...core.threads import ThreadMap
from .definite import require_definite
from .functions import RBF
from .gram import Gram, LinearModels
from .rows import KernelRows

# Problems of up to this many variables have their matrices stacked, for products in one call.
MOST_HELD = 128


class _Run(NamedTuple):
    """Neighbours in a list of problems that have one matrix: that `gram`, and their `part`."""

    gram: Gram
    part: slice


class KernelStack:
    """Problem p has the matrix `grams[p]` on the `rows[p]` of X. Equal matrices are neighbours.

    A variable's flat index counts along the problems end to end, as in `rows.ravel()`.
    """

    def __init__(
        self, grams: Sequence[Gram], rows: Indices, threads: ThreadMap, cache_bytes: int
    ) -> None:
        self._grams = grams
        self._rows = rows
        self._threads = threads
        self.cache_bytes = cache_bytes
        # Each problem's number among the distinct matrices.
        self._gram_numbers = np.cumsum([0] + [this is not last for last, this in pairwise(grams)])
        self._all_runs = self._runs(np.arange(len(rows)))
        self._operators: dict[tuple[int, Any], KernelRows] = {}
        self.allows_float32 = all(run.gram.allows_float32 for run in self._all_runs)
        self.row_type = grams[0].row_type
        # Whether every kernel value is between 0 and 1.
        self.is_bounded = grams[0].kernel.form == "rbf"

    def _runs(self, problems: Indices) -> list[_Run]:
        """Cut a list of `problems` wherever the matrix changes."""
        numbers = self._gram_numbers[problems]
        changes = np.flatnonzero(numbers[1:] != numbers[:-1]) + 1
        bounds = pairwise([0, *changes.tolist(), len(problems)])
        return [_Run(self._grams[problems[start]], slice(start, end)) for start, end in bounds]

    @cached_property
    def diagonal(self) -> Floats:
        """K(x, x) at each variable."""
        return np.concatenate([gram.diagonal[self._rows[part]] for gram, part in self._all_runs])

    def blocks(self, tables: Sequence[Indices]) -> tuple[list[Floats], float]:
        """A stack of new blocks of K for each table, each of whose lines is a working set.

        A working set has the flat indices of some variables of one problem. With the blocks comes
        the ridge that makes them all definite, beyond float64's rounding.
        """
        stacks = [self._blocks_of(table) for table in tables]
        kernel = self._grams[0].kernel
        if kernel.is_surely_definite:
            return stacks, 0.0
        return stacks, max(require_definite(K, kernel) for stack in stacks for K in stack)

    def _blocks_of(self, table: Indices) -> Floats:
        rows = self._rows.take(table)
        problems = table[:, 0] // self._rows.shape[1]
        parts = [gram.blocks(rows[part], self._threads) for gram, part in self._runs(problems)]
        # A single part may be large, and is not copied.
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @cached_property
    def _held(self) -> Floats:
        """The whole matrix of each problem."""
        return np.concatenate([gram.blocks(self._rows[part]) for gram, part in self._all_runs])

    def times(self, weights: Floats, dtype: Any) -> Floats:
        """K @ weights, from kernel values in `dtype` or better."""
        values = np.zeros(weights.shape)
        problems = np.flatnonzero(weights.any(axis=1))
        if not len(problems):
            return values
        if weights.shape[1] <= MOST_HELD:
            return (self._held @ weights[:, :, None])[:, :, 0]
        for gram, part in self._runs(problems):
            own = problems[part]
            if len(own) > 1 and gram.sums_whole_rows(weights.shape[1], dtype):
                values[own] = gram.stored_times(self._rows[own], weights[own])
            else:
                values[own] = [self._times_one(index, weights[index], dtype) for index in own]
        return values

    def _times_one(self, problem: int, weights: Floats, dtype: Any) -> Floats:
        used = weights.nonzero()[0]
        return self._operator(problem, dtype).times(self._rows[problem, used], weights[used])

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
            rows = self._rows[index]
            used = beta[index] != 0
            operator = self._grams[index].kernel_rows(
                rows[wanted[index]], np.float64, self._threads
            )
            values[index, wanted[index]] = operator.times(rows[used], beta[index, used])
        return values

    def row_reader(self, problems: Indices) -> Callable[[Indices], Floats]:
        """The function by which SMO reads rows of K, in a stack of these `problems` alone.

        It takes flat indices of shape (count, problems), with a column for each problem. It gives
        their rows of that problem's K, of shape (count, problems, variables).
        """
        table = self._rows[problems]
        gram = self._grams[0]
        if gram.stored is not None:
            return _stored_row_reader(self._runs(problems), table)
        assert isinstance(gram.evaluator, RBF)
        return gram.evaluator.row_reader(gram.augmented_in_float32[table])

    def errors(self, beta: Floats) -> Floats:
        """The rounding error of K @ beta at each variable."""
        parts = [gram.errors(self._rows[part], beta[part]) for gram, part in self._all_runs]
        return np.concatenate(parts)

    def coefficients(self, beta: Floats) -> LinearModels:
        """Each problem's linear model. Under other kernels, w has no columns."""
        if self._grams[0].kernel.form != "linear":
            return LinearModels(np.empty((len(beta), 0)), np.zeros(len(beta)))
        parts = [gram.linear_models(self._rows[part], beta[part]) for gram, part in self._all_runs]
        return LinearModels(
            np.concatenate([part.coef for part in parts]),
            np.concatenate([part.intercept_shift for part in parts]),
        )


def _stored_row_reader(runs: Sequence[_Run], table: Indices) -> Callable[[Indices], Floats]:
    """`KernelStack.row_reader` for matrices that are stored. Kᵢⱼ is their entry i·len(K) + j."""
    matrices = [(gram.stored, part) for gram, part in runs if gram.stored is not None]
    positions = np.concatenate([gram.positions_of(table[part]) for gram, part in runs])
    row_starts = np.concatenate([positions[part] * len(K) for K, part in matrices])
    columns = positions[:, None, :]
    dtype = runs[0].gram.row_type

    def read(variables: Indices) -> Floats:
        entries = row_starts.take(variables.T)[:, :, None] + columns
        values = np.empty(entries.shape, dtype)
        for K, part in matrices:
            # The default mode checks each index, and writes through a buffer.
            K.take(entries[part], out=values[part], mode="wrap")
        return values.swapaxes(0, 1)

    return read

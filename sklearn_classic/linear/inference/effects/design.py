"""The model's design matrix for the caller's rows, and what becomes of it when X changes."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ....core.arrays import Data, Floats, Indices, Mask, dense
from ....core.composition import transform
from ....core.validation.features import check_features
from ....core.validation.targets import in_memory
from ..fits.protocol import Fit
from .table import Table, array_of, is_blank, table_of
from .tracing import Trace, Tracer

# A row's terms may differ by this share from one batch of rows to another: float32 rounds so.
_BATCH_ROUNDING = 1e-5
_OTHER_ROWS_MATTER = (
    "A step before the model looks at other rows, or is random: it treats a row otherwise alone "
    "than among the rest, as d - d.mean() does. So a change to one row has no effect of its own. "
    "Use a step that learns in fit, such as StandardScaler."
)


class RefusedValuesError(ValueError):
    """A step does not take the values that were put in a column."""


@dataclass(frozen=True)
class Terms:
    """Values for some `columns` of the design: a row for each row of X, or one row for all."""

    columns: Indices
    values: Floats

    def scores(self, coef: Floats) -> Floats:
        return self.values @ coef[self.columns]

    def weighted_sum(self, rows: Indices, weights: Floats) -> Floats:
        if len(self.values) == 1:
            return weights.sum() * self.values[0]
        return weights @ self.values[rows]


class Design:
    """The rows to average over: `table` as the caller gave them, and `Z` as the model sees them.

    Z starts with any column of ones. Its columns are called terms here, to tell them from the
    columns of X. Each has one of the `traces`, and its `mean` and `variance` in the fit.
    """

    def __init__(
        self, X: Data, encoded: Data, preprocessing: list[Pipeline], final: Any, fit: Fit
    ) -> None:
        self._preprocessing = preprocessing
        self._final = final
        self.has_intercept = fit.covariance.scaling.intercept
        self.table = table_of(X)
        self.Z = self._matrix(encoded)

        n_ones = int(self.has_intercept)
        self.mean = np.append(np.ones(n_ones), fit.columns.mean)
        self.variance = np.append(np.zeros(n_ones), fit.columns.variance)
        tracer = Tracer(self.table)
        self.traces = [Trace()] * n_ones + tracer.trace(preprocessing, len(fit.columns.mean))
        self.notes = tracer.notes
        self._terms: list[list[int]] = [[] for _ in self.notes]
        for term, trace in enumerate(self.traces):
            for column in trace.sources:
                self._terms[column].append(term)

    def keep(self, rows: Indices) -> None:
        """Drop every other row."""
        if len(rows) < len(self.Z):
            self.table = self.table.take(rows)
            self.Z = self.Z[rows]

    def terms_of(self, *columns: int) -> Indices:
        """The terms that may depend on these columns of X."""
        terms = {term for column in columns for term in self._terms[column]}
        return np.array(sorted(terms), dtype=np.intp)

    def copies_of(self, column: int) -> list[int]:
        """The terms that are this column itself, in any units."""
        return [term for term in self._terms[column] if self.traces[term].is_copy]

    def is_plain(self, column: int) -> bool:
        """Whether the model sees only copies of this column, so that no step need be run again."""
        return self.copies_of(column) == self._terms[column]

    def is_missing(self, column: int) -> Mask:
        """The rows in which a column is blank, or holds an imputer's marker."""
        values = self.table.column(column)
        markers = [marker for marker in self.notes[column].markers if not is_blank(marker)]
        if values.dtype == object:
            return np.array([is_blank(value) or value in markers for value in values])
        return np.isnan(values) | np.isin(values, markers)

    def numbers(self, column: int) -> Floats:
        """A column as floats, with NaN where it is missing."""
        is_known = ~self.is_missing(column)
        x = np.full(len(is_known), np.nan)
        x[is_known] = self.table.column(column)[is_known].astype(float)
        return x

    def at(self, setting: Mapping[int, Any]) -> Terms:
        """The terms of some columns of X, had every row these values in them."""
        terms = self.terms_of(*setting)
        traces = [self.traces[term] for term in terms]
        if all(trace.is_copy for trace in traces):
            return Terms(terms, np.array([[trace.value_at(setting) for trace in traces]]))
        table = self.table
        if all(trace.sources <= setting.keys() for trace in traces):
            # No other column enters these terms, so one row stands for all.
            table = table.take(np.array([0]))
        for column, value in setting.items():
            table = table.with_column(column, self._array(column, [value]).repeat(table.n_rows))
        return Terms(terms, self._of(table)[:, terms])

    def with_numbers(self, column: int, x: Floats) -> Floats:
        """The terms of a column, had it the numbers x. Where x is NaN, it stays missing."""
        values = x
        is_missing = np.isnan(x)
        if is_missing.any():
            original = self.table.column(column)
            values = np.where(is_missing, original, x)
        return self._of(self.table.with_column(column, values))[:, self.terms_of(column)]

    def probe(self, column: int, values: Sequence[Any], row: int = 0) -> Floats:
        """The design of one row, with each of these values in a column in turn."""

        def design(values: np.ndarray) -> Floats:
            table = self.table.take(np.full(len(values), row))
            return self._of(table.with_column(column, values))

        array = self._array(column, values)
        together = design(array)
        if not self._is_traced():
            self._check_same(design(array[:1]), together[:1])
            self._check_same(design(array[-1:]), together[-1:])
        return together

    def check_rows_are_independent(self) -> None:
        """Refuse steps that look at other rows. Those that the tracer knows never do."""
        if self._is_traced():
            return
        for row in {0, len(self.Z) // 2, len(self.Z) - 1}:
            try:
                alone = self._of(self.table.take(np.array([row])))
            except RefusedValuesError as error:
                raise ValueError(_OTHER_ROWS_MATTER) from error
            self._check_same(alone, self.Z[[row]])

    def _array(self, column: int, values: Sequence[Any]) -> np.ndarray:
        if all(map(is_blank, values)) and self.table.column(column).dtype == object:
            return np.array(values, dtype=object)  # A blank among text is no number.
        return array_of(list(values))

    def _is_traced(self) -> bool:
        return all(trace.is_certain for trace in self.traces)

    def _check_same(self, found: Floats, expected: Floats) -> None:
        rounding = _BATCH_ROUNDING * (np.abs(expected) + np.sqrt(self.variance))
        if found.shape != expected.shape or (np.abs(found - expected) > rounding).any():
            raise ValueError(_OTHER_ROWS_MATTER)

    def _of(self, table: Table) -> Floats:
        # A value outside a step's domain gives NaN, which the model's check turns into an error.
        with np.errstate(all="ignore"), warnings.catch_warnings():
            # The caller has had this warning for their own rows. Here it would be of our values.
            warnings.filterwarnings("ignore", "Found unknown categories")
            try:
                return self._matrix(transform(self._preprocessing, table.native()))
            except (ValueError, KeyError) as error:
                message = f"marginal_effects changed a column of X, and a step failed: {error}"
                raise RefusedValuesError(message) from error

    def _matrix(self, encoded: Data) -> Floats:
        Z = dense(in_memory(check_features(self._final, encoded, reset=False), "X"))
        Z = Z.astype(float, copy=False)
        return np.column_stack([np.ones(len(Z)), Z]) if self.has_intercept else Z

"""Follow each column of X through the fitted steps, and note what they learnt of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)

from ....core.arrays import Floats
from .table import Table, is_blank


@dataclass(frozen=True)
class Trace:
    """Where a column between two steps comes from.

    It depends on no columns of X but its `sources`. If it has an `original`, it equals that column
    of X times `scale` plus `shift`, wherever that column is not missing. After a step that cannot
    be seen into, `is_certain` is False and `original` is only a guess, by name or by position.
    """

    sources: frozenset[int] = frozenset()
    original: int | None = None
    scale: float = 1.0
    shift: float = 0.0
    is_certain: bool = True

    @property
    def is_copy(self) -> bool:
        return self.original is not None and self.is_certain

    @property
    def is_rescaled(self) -> bool:
        return self.scale != 1 or self.shift != 0

    def value_at(self, setting: Mapping[int, Any]) -> float:
        """The value of a copy, given those of some columns of X."""
        assert self.original is not None
        return float(setting[self.original]) * self.scale + self.shift

    def rescaled(self, scale: float, shift: float) -> "Trace":
        return replace(self, scale=self.scale * scale, shift=self.shift * scale + shift)


@dataclass
class Notes:
    """What the fitted steps hold on one column of X, in that column's own units.

    `likely_categories` are those of an encoder that may have been given this column. `markers` are
    the values that an imputer takes as missing.
    """

    categories: list[Any] = field(default_factory=list)
    likely_categories: list[Any] = field(default_factory=list)
    bin_edges: list[float] = field(default_factory=list)
    markers: list[Any] = field(default_factory=list)


class Tracer:
    """Walks fitted steps. It fills `notes`, which has an entry for each column of X."""

    def __init__(self, table: Table) -> None:
        self.notes = [Notes() for _ in range(table.n_columns)]
        self._inputs = [Trace(frozenset([index]), index) for index in range(table.n_columns)]
        self._by_name = dict(zip(table.names or [], self._inputs, strict=False))

    def trace(self, steps: Sequence[Any], width: int) -> list[Trace]:
        """The traces of the `width` columns that the steps make of X."""
        return _of_width(self._through_all(steps, self._inputs), width)

    def _through_all(self, steps: Sequence[Any], traces: list[Trace]) -> list[Trace]:
        for step in steps:
            traces = self._through(step, traces)
        return traces

    def _through(self, step: Any, traces: list[Trace]) -> list[Trace]:
        """The traces of a step's output, from those of its input."""
        if step is None or step == "passthrough":
            return traces
        if step == "drop":
            return []
        if isinstance(step, FrozenEstimator):
            return self._through(step.estimator, traces)
        if isinstance(step, Pipeline):
            return self._through_all([part for _, part in step.steps], traces)
        if isinstance(step, FeatureUnion):
            return self._through_union(step, traces)
        traces = self._as_fitted(step, traces)
        if isinstance(step, ColumnTransformer):
            return self._through_columns(step, traces)
        if hasattr(step, "input_to_outputs_") and hasattr(step, "column_to_kind_"):
            return self._through_table_vectorizer(step, traces)
        self._take_notes(step, traces)
        return _outputs(step, traces)

    def _as_fitted(self, step: Any, traces: list[Trace]) -> list[Trace]:
        """A trace for each column that the step was fitted to, in that order."""
        names = getattr(step, "feature_names_in_", None)
        if names is not None and self._by_name:
            namesakes = [self._by_name.get(name, Trace()) for name in names]
            if traces is self._inputs:
                # A ColumnTransformer takes its columns in any order, and among others.
                return namesakes
            if not any(trace.is_certain for trace in traces):
                sources = _sources(traces)
                return [replace(each, sources=sources, is_certain=False) for each in namesakes]
        return _of_width(traces, getattr(step, "n_features_in_", len(traces)))

    def _through_union(self, union: FeatureUnion, traces: list[Trace]) -> list[Trace]:
        outputs = []
        for name, part in union.transformer_list:
            outputs += _weighted(self._through(part, traces), union, name)
        # One part of unknown width leaves the positions of the others unknown too.
        return outputs if all(trace.is_certain for trace in outputs) else _obscured(outputs)

    def _through_columns(self, step: ColumnTransformer, traces: list[Trace]) -> list[Trace]:
        outputs = []
        remainder = set(range(len(traces)))
        for name, part, selection in step.transformers_:
            chosen = sorted(remainder) if name == "remainder" else _positions(selection, step)
            remainder -= set(chosen)
            span = step.output_indices_[name]
            if span.stop > span.start:
                made = self._through(part, [traces[index] for index in chosen])
                outputs += _weighted(_of_width(made, span.stop - span.start), step, name)
        return outputs

    def _through_table_vectorizer(self, step: Any, traces: list[Trace]) -> list[Trace]:
        """Skrub's TableVectorizer gives each column to a transformer of its own."""
        outputs: dict[str, Trace] = {}
        for name, trace in zip(step.feature_names_in_, traces, strict=True):
            names = step.input_to_outputs_.get(name, [])
            if not names:
                continue
            part = step.transformers_[name]
            is_passed = type(part).__name__ == "PassThrough"
            made = [trace] if is_passed else self._through(part, [trace])
            outputs |= zip(names, _of_width(made, len(names)), strict=True)
        return [outputs[name] for name in step.get_feature_names_out()]

    def _take_notes(self, step: Any, traces: list[Trace]) -> None:
        categories = getattr(step, "categories_", [])
        has_categories = isinstance(categories, list) and len(categories) == len(traces)
        for position, trace in enumerate(traces):
            if trace.original is None:
                continue
            notes = self.notes[trace.original]
            if has_categories and not trace.is_rescaled:
                found = notes.categories if trace.is_certain else notes.likely_categories
                found += np.asarray(categories[position]).tolist()
            if isinstance(step, KBinsDiscretizer) and trace.is_certain:
                notes.bin_edges += list((step.bin_edges_[position] - trace.shift) / trace.scale)
            if hasattr(step, "missing_values"):
                notes.markers.append(np.nan if trace.is_rescaled else step.missing_values)


def _outputs(step: Any, traces: list[Trace]) -> list[Trace]:
    """The traces after a step that holds no others. A subclass may do anything, so none counts."""
    kind = type(step)
    if kind is FunctionTransformer and step.func is None:
        return traces
    if kind in (StandardScaler, RobustScaler, MinMaxScaler, MaxAbsScaler):
        return _scaled(step, traces)
    if kind is SimpleImputer:
        return _imputed(step, traces)
    if kind is OneHotEncoder:
        return _spread(traces, _one_hot_widths(step))
    if kind is KBinsDiscretizer:
        return _spread(traces, [1] * len(traces) if step.encode == "ordinal" else step.n_bins_)
    if kind is PolynomialFeatures:
        return [_product(traces, powers) for powers in step.powers_]
    if isinstance(step, SelectorMixin):
        return [traces[index] for index in step.get_support(indices=True)]
    return _obscured(traces)


def _scaled(scaler: Any, traces: list[Trace]) -> list[Trace]:
    if getattr(scaler, "clip", False):
        return _spread(traces, [1] * len(traces))
    if isinstance(scaler, MinMaxScaler):
        return list(map(Trace.rescaled, traces, scaler.scale_, scaler.min_))
    divisors = np.ones(len(traces)) if scaler.scale_ is None else scaler.scale_.astype(float)
    centers = np.zeros(len(traces))
    if isinstance(scaler, StandardScaler) and scaler.with_mean:
        centers = scaler.mean_
    if isinstance(scaler, RobustScaler) and scaler.with_centering:
        centers = scaler.center_
    return list(map(Trace.rescaled, traces, 1 / divisors, -centers / divisors))


def _imputed(imputer: SimpleImputer, traces: list[Trace]) -> list[Trace]:
    """The columns that had a value to fill with, and then any indicators of missing values."""
    fills = zip(traces, imputer.statistics_, strict=True)
    kept = [trace for trace, fill in fills if not is_blank(fill) or imputer.keep_empty_features]
    flagged = imputer.indicator_.features_ if imputer.add_indicator else []
    return kept + [Trace(traces[index].sources) for index in flagged]


def _one_hot_widths(encoder: OneHotEncoder) -> list[int]:
    widths = [len(categories) for categories in encoder.categories_]
    for index, pooled in enumerate(getattr(encoder, "infrequent_categories_", [])):
        if pooled is not None:
            widths[index] -= len(pooled) - 1
    if encoder.drop_idx_ is not None:
        for index, dropped in enumerate(encoder.drop_idx_):
            widths[index] -= dropped is not None
    return widths


def _spread(traces: list[Trace], widths: Sequence[int]) -> list[Trace]:
    """Each column becomes a run of columns that depend on it alone."""
    runs = zip(traces, widths, strict=True)
    return [_derived([trace]) for trace, width in runs for _ in range(width)]


def _product(traces: list[Trace], powers: Floats) -> Trace:
    factors = [traces[index] for index in np.flatnonzero(powers)]
    return factors[0] if powers.sum() == 1 else _derived(factors)


def _derived(traces: list[Trace]) -> Trace:
    """Some function of these columns."""
    return Trace(_sources(traces), is_certain=all(trace.is_certain for trace in traces))


def _obscured(traces: list[Trace]) -> list[Trace]:
    """After an unknown step, any column may depend on any input. Its width is a guess too."""
    sources = _sources(traces)
    return [replace(trace, sources=sources, is_certain=False) for trace in traces]


def _of_width(traces: list[Trace], width: int) -> list[Trace]:
    """The traces, unless their number shows that they were guessed wrongly."""
    if len(traces) == width:
        return traces
    return [Trace(_sources(traces), is_certain=False)] * width


def _sources(traces: list[Trace]) -> frozenset[int]:
    return frozenset().union(*{trace.sources for trace in traces})


def _weighted(traces: list[Trace], step: Any, name: str) -> list[Trace]:
    weight = (step.transformer_weights or {}).get(name)
    if weight is None:
        return traces
    if np.ndim(weight) > 0 or weight == 0:
        return _spread(traces, [1] * len(traces))
    return [trace.rescaled(weight, 0.0) for trace in traces]


def _positions(selection: Any, step: ColumnTransformer) -> list[int]:
    """The columns that a ColumnTransformer selects by names, positions, a slice or a mask."""
    names = {name: index for index, name in enumerate(getattr(step, "feature_names_in_", []))}
    everything = np.arange(step.n_features_in_)
    if isinstance(selection, slice):
        start = names.get(selection.start, selection.start)
        # A slice of names includes its end.
        stop = names[selection.stop] + 1 if selection.stop in names else selection.stop
        return everything[start : stop : selection.step].tolist()
    keys = [names.get(key, key) for key in np.atleast_1d(selection).tolist()]
    return everything[keys].tolist() if keys else []

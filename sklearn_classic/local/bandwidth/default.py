"""The default neighbourhood: one size for all columns, by a bounded amount of cross-validation.

The samples here have their columns divided by `default_lengths`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.spatial import KDTree

from ...core.arrays import Floats, Indices
from ...core.units import column_units
from ..smoother.direct import RunOptions, Smoother
from ..smoother.logistic import LogisticSmoother
from ..smoother.polynomial import count_terms
from ..smoother.sample import Rows, Sample
from ..smoother.tolerances import FIT_TOLERANCE
from ..smoother.weights import LocalModel
from ..surface.robustness import CUTOFF
from .criterion import ZERO_ERROR, leave_one_out, leave_one_out_log_loss
from .scan import (
    BANDWIDTHS,
    MOST_ROWS,
    descend,
    has_one_group,
    scan,
    shrinkage,
    subsample,
    widest_of_best,
)

# With fewer rows, one is left out and one remains, and every bandwidth has the same error.
_FEWEST_ROWS = 3
# The scan tries many more sizes than the refinement, so it leaves out fewer rows.
_SCANNED_ROWS = MOST_ROWS // 4
# The scan's tau is refined among these multiples of it.
_NEARBY = 2.0 ** np.linspace(-1, 1, 5)
# A span of fewer rows gives weight to two at most, and so smooths nothing.
_FEWEST_IN_SPAN = 4
# An outlier is judged among this many rows, itself included: a median that survives three more.
_NEIGHBOURS = 9
# A logistic fit costs about eight of least squares, and each class has its own. These bound the
# fits for one tau: for each row of the sample, and in all.
_FITS_PER_ROW = 1.5
_FEWEST_FITS = 500
_MOST_FITS = 3000
# With very many classes, the log-loss must still be a mean over enough rows to have a minimum.
_FEWEST_LOGISTIC_ROWS = 40
# One size may cost this many operations, about a second. Only tens of columns reach it.
_MOST_OPERATIONS = 2 * 10**10
# However many the columns, the error of fewer rows would be too noisy to choose by.
_FEWEST_LEFT_OUT = 150
# An error of this size in the log-odds hardly moves the choice, and saves Newton's last steps.
_ROUGH_LOG_ODDS = 0.1


@dataclass(frozen=True)
class Neighbourhood:
    """Gaussian weights of bandwidth `tau`, or tricube weights with a `span`. The other is None."""

    tau: float | None = None
    span: float | None = None


@dataclass(frozen=True)
class _Choice:
    """A relative tau or a span, with its leave-one-out error."""

    size: float
    error: float


@dataclass(frozen=True)
class _Trial:
    """`some` rows of a sample, and in random `order` those of them that may be left out."""

    some: Sample
    order: Indices
    model: LocalModel
    options: RunOptions

    @classmethod
    def of(
        cls, sample: Sample, model: LocalModel, options: RunOptions, robust: bool = False
    ) -> "_Trial":
        random = np.random.default_rng(0)
        some = subsample(sample, random, MOST_ROWS)
        if robust:
            some = _without_outliers(some)
        # Each fit sums the products of its terms over the rows, and inverts their matrix.
        n_terms = count_terms(some.points.shape[1], model.degree)
        n_affordable = _MOST_OPERATIONS // (n_terms**2 * (len(some) + 3 * n_terms))
        order = random.permutation(len(some))[: max(n_affordable, _FEWEST_LEFT_OUT)]
        return cls(some, order, model, options)

    def tau_error(self, n_left_out: int, tau: float) -> float:
        return self._squared_error(n_left_out, Smoother(self._in_units_of(tau), self.model))

    def span_error(self, n_left_out: int, span: float) -> float:
        return self._squared_error(n_left_out, Smoother(self.some, replace(self.model, span=span)))

    def log_loss(self, n_left_out: int, tau: float) -> float:
        smoother = LogisticSmoother(self._in_units_of(tau), self.model, _ROUGH_LOG_ODDS)
        return leave_one_out_log_loss(smoother, self.order[:n_left_out], self.options)

    def best_tau(self) -> _Choice:
        return self._best(self.tau_error, BANDWIDTHS, _NEARBY)

    def best_span(self) -> _Choice:
        # A span is a volume: on two columns, a quarter of the rows lie within half of the radius.
        step = 2.0 ** min(self.some.points.shape[1], 2)
        n_steps = int(np.log(max(len(self.some) / _FEWEST_IN_SPAN, 1)) / np.log(step))
        spans = step ** -np.arange(n_steps + 1)
        return self._best(self.span_error, spans, step ** np.array([-0.5, 0, 0.5]))

    def _best(self, error: Callable[[int, float], float], sizes: Floats, nearby: Floats) -> _Choice:
        """Scan these sizes, and refine the best among its `nearby` multiples."""
        error = cache(error)
        n_scanned = min(len(self.order), _SCANNED_ROWS)
        rough = widest_of_best(scan(partial(error, n_scanned), sizes))
        tried = {near: error(len(self.order), near) for near in rough * nearby}
        size = widest_of_best(tried)
        return _Choice(size, tried[size])

    def _in_units_of(self, tau: float) -> Sample:
        return replace(self.some, points=self.some.points / tau)

    def _squared_error(self, n_left_out: int, smoother: Smoother) -> float:
        target_scales = 1 / np.maximum(self.some.targets.std(axis=0), np.sqrt(ZERO_ERROR))
        return leave_one_out(smoother, self.order[:n_left_out], target_scales, self.options).mean


def default_lengths(rows: Rows) -> Floats:
    """Each column's standard deviation without its wild values; or 1, for a column of 0 and 1.

    Divided by its own deviation, a rare level would put its rows out of the reach of all others.
    """
    deviations = np.sqrt(column_units(rows.X, rows.counts).columns.variance)
    is_indicator = ((rows.X == 0) | (rows.X == 1)).all(axis=0)
    return np.where(is_indicator, 1.0, deviations)


def default_neighbourhood(
    sample: Sample, model: LocalModel, robust: bool, options: RunOptions
) -> Neighbourhood:
    """A relative tau or a span: whichever has the lower squared error."""
    if len(sample) < _FEWEST_ROWS:
        return Neighbourhood(tau=1.0)
    trial = _Trial.of(sample, model, options, robust)
    tau = trial.best_tau()
    span = trial.best_span()
    if span.error + ZERO_ERROR < tau.error * (1 - FIT_TOLERANCE):
        return Neighbourhood(span=_span_for_all_rows(span.size, trial, sample))
    return Neighbourhood(tau=tau.size * shrinkage(trial.some, sample, model.degree))


def default_span(sample: Sample, model: LocalModel, options: RunOptions) -> float:
    """The span of least squared error."""
    trial = _Trial.of(sample, model, options)
    if has_one_group(trial.some):
        return 1.0
    return _span_for_all_rows(trial.best_span().size, trial, sample)


def default_logistic_tau(sample: Sample, model: LocalModel, options: RunOptions) -> float:
    """The relative tau of least log-loss, for targets that are class indicators."""
    if len(sample) < _FEWEST_ROWS:
        return 1.0
    trial = _Trial.of(sample, model, options)
    n_rows = len(trial.order)
    # Least squares is many times cheaper, so it does the scan. Log-loss wants a wider tau.
    squared_error = partial(trial.tau_error, min(n_rows, _SCANNED_ROWS))
    start = 2 * widest_of_best(scan(squared_error))
    n_fits = np.clip(_FITS_PER_ROW * n_rows, _FEWEST_FITS, _MOST_FITS)
    n_left_out = min(n_rows, max(int(n_fits / sample.targets.shape[1]), _FEWEST_LOGISTIC_ROWS))

    def penalised_loss(tau: float) -> float:
        # Where no row is misclassified, the loss falls to 0 with tau, and the fit ends up certain
        # of everything. So halving tau must gain 1 in log-likelihood, as a parameter must in AIC.
        return trial.log_loss(n_left_out, tau) - np.log2(tau) / n_left_out

    return descend(penalised_loss, start) * shrinkage(trial.some, sample, model.degree)


def _span_for_all_rows(span: float, trial: _Trial, sample: Sample) -> float:
    """A span is a volume, so it shrinks by the bandwidth's factor in each column."""
    return span * shrinkage(trial.some, sample, trial.model.degree) ** sample.points.shape[1]


def _without_outliers(sample: Sample) -> Sample:
    """Drop rows far from the median of their neighbours. Squared errors would see nothing else."""
    _, nearest = KDTree(sample.points).query(sample.points, min(_NEIGHBOURS, len(sample)))
    others = nearest[:, 1:]  # A row is its own nearest.
    errors = np.abs(sample.targets - np.median(sample.targets[others], axis=1))
    is_kept = (errors <= CUTOFF * np.median(errors, axis=0)).all(axis=1)
    return sample[is_kept] if is_kept.sum() >= _FEWEST_ROWS else sample

"""What local regression and classification share: the rows, their units and the neighbourhood."""

from typing import ClassVar, Self

import numpy as np

from ..core.arrays import Data, Floats
from ..core.design import Design
from ..core.estimator import Estimator, fitting
from ..core.reporting import warn, warn_unused
from ..core.validation.features import check_features
from ..core.validation.parameters import NONE, POSITIVE, Rule, integer, one_of, sequence_of
from .bandwidth.default import default_lengths
from .smoother.direct import RunOptions
from .smoother.polynomial import count_terms
from .smoother.sample import Rows, Units, trimmed_deviations
from .smoother.weights import LocalModel

TAU = POSITIVE | sequence_of(POSITIVE)

# Each query factorises a matrix of this side.
_MOST_TERMS = 500
# This ridge stops a local line from running wild away from the rows. Among them it shrinks the
# slopes by well under a hundredth.
_DEFAULT_RIDGE = 0.003


class LocalEstimator(Estimator):
    """An estimator that keeps its rows, and fits around each query.

    A subclass's `fit` calls `_set_rows` and `_set_defaults`, sets `tau_` and `span_`, and calls
    `_finish_fit`.
    """

    _takes_sparse = False
    _rules: ClassVar[dict[str, Rule]] = {
        "degree": integer(0, 2),
        "scaling": one_of("std", "trimmed") | NONE,
    }

    tau_: float | Floats | None
    span_: float | None
    k_: float

    def __init__(
        self,
        *,
        degree: int,
        k: float | None,
        scaling: str | None,
        n_jobs: int | None,
        verbose: bool,
    ) -> None:
        self.degree = degree
        self.k = k
        self.scaling = scaling
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def scale_(self) -> Floats | None:
        """What the span divides each column by; None if a tau is in use."""
        return None if self.span_ is None else self._tau_from(1.0)

    def _set_rows(self, rows: Rows) -> None:
        n_columns = rows.X.shape[1]
        n_terms = count_terms(n_columns, self.degree)
        if n_terms > _MOST_TERMS:
            raise ValueError(
                f"degree={self.degree} on {n_columns} columns makes a local model of {n_terms:,} "
                f"coefficients, and the limit is {_MOST_TERMS}. Lower degree, or use fewer "
                "columns, for instance through sklearn.decomposition.PCA."
            )
        design = Design(rows.X, rows.counts, names=getattr(self, "feature_names_in_", None))
        self._rows_ = rows
        self._units_ = Units.of(rows.X, rows.y, np.sqrt(design.moments.variance))

    @property
    def _is_bandwidth_given(self) -> bool:
        raise NotImplementedError

    def _set_defaults(self) -> None:
        """Set the ridge; and where the bandwidth is left out, the units in which to choose it."""
        if self.k is not None:
            self.k_ = float(self.k)
        elif self._is_bandwidth_given or self.degree == 0:
            self.k_ = 0.0
        else:
            self.k_ = _DEFAULT_RIDGE
        if not self._is_bandwidth_given:
            self._units_ = self._units_.with_lengths(default_lengths(self._rows_))

    def _checked_tau(self, name: str, tau: Data) -> float | Floats:
        if np.ndim(tau) == 0:
            return float(tau)
        if len(tau) != self.n_features_in_:
            raise ValueError(
                f"{name} must be one number, or one for each of the {self.n_features_in_} columns "
                f"of X; got {len(tau)} numbers."
            )
        return np.array(tau, dtype=np.float64)

    def _tau_from(self, bandwidths: float | Floats) -> Floats:
        """Relative bandwidths as a tau. That of a constant column is 1, and has no effect."""
        units = self._units_
        tau = np.ones(self.n_features_in_)
        if not units.is_constant:
            tau[units.columns] = bandwidths * units.length
        return tau

    def _units_for(self, tau: float | Floats | None, span: float | None) -> Units:
        """The units in which this neighbourhood measures distances."""
        if span is None:
            lengths = tau
        elif not self._is_bandwidth_given or self.scaling == "std":
            return self._units_
        elif self.scaling == "trimmed":
            lengths = trimmed_deviations(self._rows_)
        else:
            lengths = 1.0
        assert lengths is not None
        return self._units_.with_lengths(np.broadcast_to(lengths, self.n_features_in_))

    def _model(self, span: float | None = None) -> LocalModel:
        return LocalModel(int(self.degree), span, self._rows_.unit, self.k_)

    def _finish_fit(self) -> None:
        if self.span_ is None or not self._is_bandwidth_given:
            warn_unused(self, ["scaling"], "without a span that you give")
        if self.degree == 0 and self.k_ > 0:
            warn_unused(self, ["k"], "with degree=0, which has no slopes to penalise")
        elif isinstance(self.k, int) and self.k > 1:
            warn(
                f"k={self.k} is the strength of a ridge, and not a count of neighbours. For the "
                f"{self.k} nearest of n rows, pass span={self.k} / n. For that ridge, pass "
                f"k={self.k}.0."
            )
        self._units_ = self._units_for(self.tau_, self.span_)

    @property
    def _options(self) -> RunOptions:
        return RunOptions(self.n_jobs, self.verbose)


class GivenNeighbourhood(LocalEstimator):
    """A local estimator that takes a `tau`, a `span` or neither.

    Subclasses have `_keep_rows`, and `_default_neighbourhood` to choose a relative tau or a span.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **LocalEstimator._rules,
        "tau": TAU | NONE,
        "span": POSITIVE | NONE,
    }

    tau: Data
    span: float | None

    def _check_params(self) -> None:
        super()._check_params()
        if self.tau is not None and self.span is not None:
            raise ValueError("Give tau or span, not both: each sets the size of the neighbourhood.")

    @fitting
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Keep the rows, and do the work that does not depend on the queries.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or, for a regressor, (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional
            How many rows each row stands for; or what a regressor's `weights` says.

        Returns
        -------
        self
        """
        self._keep_rows(check_features(self, X, reset=True), y, sample_weight)
        self._choose_neighbourhood()
        self._finish_fit()
        return self

    @property
    def _is_bandwidth_given(self) -> bool:
        return self.tau is not None or self.span is not None

    def _choose_neighbourhood(self) -> None:
        self._set_defaults()
        self.tau_ = None
        self.span_ = None
        if self.span is not None:
            self.span_ = float(self.span)
        elif self.tau is not None:
            self.tau_ = self._checked_tau("tau", self.tau)
        else:
            chosen = self._default_neighbourhood(RunOptions(self.n_jobs))
            self.span_ = chosen.span
            if chosen.tau is not None:
                self.tau_ = self._tau_from(chosen.tau)

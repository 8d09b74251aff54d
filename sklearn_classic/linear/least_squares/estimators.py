"""The least-squares regressor and classifier."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin, is_classifier
from sklearn.exceptions import ConvergenceWarning

from ...core.arrays import Data, Floats, Matrix
from ...core.design import Design
from ...core.design.moments import Moments
from ...core.estimator import Estimator, fitting
from ...core.leave_one_out import require_same, shares_left_out
from ...core.regressor import Regressor
from ...core.reporting import record_stop, warn
from ...core.threads import single_threaded_blas
from ...core.validation.features import check_features
from ...core.validation.labels import Labels, check_labels, classes_for_partial_fit
from ...core.validation.parameters import Rule
from ...core.validation.targets import check_targets, check_weights
from ..base import (
    PENALTY_RULES,
    LinearClassifier,
    PenaltyName,
    design_for,
    penalty_options,
    report_fit,
    state_of,
)
from ..factorization.limits import MAX_RIDGE_TERMS, MAX_TERMS, check_n_terms
from ..factorization.rounding import rounded_constants
from ..inference.methods.least_squares import LeastSquaresInference
from ..leave_one_out.least_squares import left_out_values
from ..leave_one_out.pair_products import PairProducts
from ..leave_one_out.record import Fingerprint, FitRecord
from ..leave_one_out.refits import Refits
from ..newton.penalty import PenaltyOptions
from .lasso import Lasso
from .solver import Solution, solve_cheaply, solve_statistics
from .sufficient import SufficientStatistics, statistics_by_qr

# The fitted attributes that one fit may set and the next may not.
_OPTIONAL_ATTRIBUTES = (
    "_unsaved_statistics_",
    "duality_gap_",
    "n_iter_",
    "converged_",
    "stop_reason_",
)


@dataclass(frozen=True)
class _Targets:
    """y as a matrix with a column for each target, and the weights of its rows.

    A regressor notes whether y `is_vector`, and a classifier its `classes`.
    """

    values: Floats
    weights: Floats
    is_vector: bool = False
    classes: Data = None


class _LeastSquares(Estimator):
    """The fit to a matrix of targets, whole or in chunks."""

    _rules: ClassVar[Mapping[str, Rule]] = PENALTY_RULES
    penalty = PenaltyName()

    # Each estimator checks its own y, and after `_store` sets the attributes that depend on it.
    _targets: Callable[..., _Targets]
    _finish: Callable[..., None]
    _statistics_: dict[str, Any] | None
    _unsaved_statistics_: Callable[[], SufficientStatistics]
    # The value here serves the pickles of releases that kept no `FitRecord`.
    _fit_record_: dict[str, Any] | None = None

    def __init__(
        self,
        k: float = 0.0,
        *,
        l1_ratio: float = 0.0,
        penalty_factor: Data = None,
        positive: bool = False,
        fit_intercept: bool = True,
    ) -> None:
        self.k = k
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.positive = positive
        self.fit_intercept = fit_intercept

    @property
    def _takes_dask(self) -> bool:
        return True

    @property
    def _has_exact_zeros(self) -> bool:
        return self.positive or (self.k > 0 and self.l1_ratio > 0)

    def _plain_state(self, state: dict[str, Any]) -> dict[str, Any]:
        state.pop("_unsaved_statistics_", None)
        return state

    @fitting
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the model to all the rows at once.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), or for the regressor (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        X = check_features(self, X, reset=True)
        targets = self._targets(X, y, sample_weight)
        with single_threaded_blas():
            design = design_for(self, X, targets.weights)
            options = penalty_options(self, design)
            if self._has_exact_zeros:
                lasso = Lasso.of(design, targets.values)
                solution = self._by_lasso(lasso, design, design.moments, options)
            else:
                solution = solve_cheaply(design, targets.values, self.k * options.l2)
            if solution.statistics is None:
                fingerprint = Fingerprint.of(design, targets.values)
            else:
                fingerprint = Fingerprint.of_statistics(solution.statistics)
        self._store(solution, self.k, options, fingerprint)
        if solution.statistics is None and design.is_sparse and design.width <= MAX_TERMS:
            # Nothing was factored. Keep the rows, in case a summary or a chunk needs that later.
            rows = design_for(self, X.copy(), targets.weights)
            reduce_rows = partial(statistics_by_qr, rows, targets.values.copy())
            self._unsaved_statistics_ = cache(reduce_rows)
        self._finish(targets)
        return self

    def _fit_chunk(self, X: Matrix, targets: _Targets) -> None:
        check_n_terms(X.shape[1] + self.fit_intercept, "partial_fit")
        seen = self._stored_statistics("partial_fit") if hasattr(self, "coef_") else None
        if seen and seen.intercept != self.fit_intercept:
            raise ValueError("fit_intercept cannot change between calls to partial_fit.")
        n_targets = targets.values.shape[1]
        if seen and len(seen.unexplained) != n_targets:
            raise ValueError(
                f"y has {n_targets} targets, but earlier chunks had {len(seen.unexplained)}."
            )
        with single_threaded_blas():
            design = design_for(self, X, targets.weights)
            chunk = statistics_by_qr(design, targets.values)
            statistics = seen + chunk if seen else chunk
            options = penalty_options(self, design, statistics.columns)
            solution = solve_statistics(statistics, self.k * options.l2, design)
            if self._has_exact_zeros:
                lasso = Lasso.of_statistics(statistics, solution.rank)
                solution = self._by_lasso(lasso, design, statistics.columns, options)
        self._store(solution, self.k, options, Fingerprint.of_statistics(statistics))
        self._statistics_ = state_of(statistics)
        self._finish(targets)

    def _by_lasso(
        self, lasso: Lasso, design: Design, columns: Moments, options: PenaltyOptions
    ) -> Solution:
        """The solution at k. `columns` describes all rows, of which `design` may be a chunk."""
        (solution,) = lasso.path([self.k], self.l1_ratio, options)
        is_free = np.asarray(self.k * options.l1 == 0)
        rounded = rounded_constants(design, columns, is_free, solution.coef)
        return replace(solution, rounded_columns=rounded)

    def _store(
        self, solution: Solution, k: float, options: PenaltyOptions, fingerprint: Fingerprint
    ) -> None:
        """Set the fitted attributes, with a row of `coef_` for each target, and warn."""
        for name in _OPTIONAL_ATTRIBUTES:
            self.__dict__.pop(name, None)
        self.coef_: Floats = np.ascontiguousarray(solution.coef.T)
        self.intercept_: Any = solution.intercept
        self.rank_ = solution.rank
        self._k_ = float(k)
        self._l1_ratio_ = float(self.l1_ratio if k > 0 else 0)
        self._allows_for_bias_ = True
        self._has_factors_ = k > 0 and self.penalty_factor is not None
        record = FitRecord(self._k_, self._l1_ratio_, options, self.fit_intercept, fingerprint)
        self._fit_record_ = state_of(record)
        self._store_statistics(solution.statistics)
        report_fit(self, k, solution.rounded_columns)
        if convergence := solution.convergence:
            self.duality_gap_: Any = convergence.duality_gaps
            record_stop(self, convergence.n_iter, convergence.reason, solution.advice)
        elif solution.advice:
            warn(f"{type(self).__name__} did not converge: {solution.advice}", ConvergenceWarning)

    def _store_statistics(self, statistics: SufficientStatistics | None) -> None:
        """Store statistics within the size limit. A wide ridge keeps them out of its pickle."""
        self._statistics_ = None
        if statistics is None or statistics.scaling.width > MAX_TERMS:
            return
        if self._k_ == 0 or statistics.scaling.width <= MAX_RIDGE_TERMS:
            self._statistics_ = state_of(statistics)
        else:
            self._unsaved_statistics_ = lambda: statistics

    def _leave_one_out_scores(self, X: Matrix, y: Data, sample_weight: Data) -> Floats:
        """See `core.leave_one_out`."""
        record = FitRecord.from_state(self._fit_record_)
        targets = self._targets(X, y, sample_weight)
        if targets.classes is not None:
            require_same(np.array_equal(targets.classes, self.classes_))
        with single_threaded_blas():
            design = Design(X, targets.weights, intercept=record.intercept)
            record.require_fingerprint(Fingerprint.of(design, targets.values))
            return self._left_out(design, targets.values, sample_weight, Refits())

    def _left_out(
        self,
        design: Design,
        targets: Floats,
        sample_weight: Data,
        refits: Refits,
        pairs: PairProducts | None = None,
    ) -> Floats:
        """`_leave_one_out_scores`, for data that are known to be those of the fit."""
        record = FitRecord.from_state(self._fit_record_)
        factor = None
        if self._statistics_ is not None and not record.has_exact_zeros:
            factor = SufficientStatistics.from_state(self._statistics_).factor
        values = left_out_values(
            design,
            targets,
            record,
            coef=np.atleast_2d(self.coef_),
            intercept=self.intercept_,
            lost=design.weights * shares_left_out(sample_weight, design.n_rows),
            refits=refits,
            factor=factor,
            pairs=pairs,
        )
        is_vector = len(values.T) == 1 if is_classifier(self) else self.coef_.ndim == 1
        return values[:, 0] if is_vector else values

    def _sufficient_statistics(self, purpose: str) -> SufficientStatistics:
        """The statistics of the fit, for a report. No report allows for a bound or for factors."""
        if getattr(self, "_positive_", False) or getattr(self, "_has_factors_", False):
            raise ValueError(f"{purpose} needs a fit with positive=False and penalty_factor=None.")
        return self._stored_statistics(purpose)

    def _stored_statistics(self, purpose: str) -> SufficientStatistics:
        if self._statistics_ is not None:
            return SufficientStatistics.from_state(self._statistics_)
        if hasattr(self, "_unsaved_statistics_"):
            return self._unsaved_statistics_()
        n_terms = self.n_features_in_ + self.fit_intercept
        check_n_terms(n_terms, purpose)
        raise ValueError(
            f"{purpose} needs a square matrix of all {n_terms:,} coefficients. With k > 0 and more "
            f"than {MAX_RIDGE_TERMS} of them, a lasso, a pickle or a copy holds it only if the "
            "model was fitted by partial_fit. Fit it that way, in one chunk or several."
        )


class LeastSquaresRegressor(MultiOutputMixin, Regressor, _LeastSquares, LeastSquaresInference):
    """Minimise ``mean (y − wᵀx − b)² + k‖w‖²``, exactly, on columns in any units.

    With dependent columns, or more columns than rows, it gives the solution of least norm.

    Parameters
    ----------
    k : float, default=0.0
        Strength of regularisation. Ridge's ``alpha`` is k times the total weight of the rows, and
        ElasticNet's is k.
    l1_ratio : float, default=0.0
        With r for this, the penalty is the elastic net's, ``k·((1 − r)·‖w‖² + 2r·‖w‖₁)``. Above 0
        it sets some coefficients to exactly 0; 1 is the lasso.
    penalty_factor : array-like of shape (n_features,), dict or "std", default=None
        A number ≥ 0 that multiplies each column's share of the penalty; 0 leaves it unpenalised.
        A dict gives them by column name, and 1 to the others. ``"std"`` penalises the
        coefficients of standardised columns; `coef_` stays in the units of X.
    positive : bool, default=False
        Keep every coefficient, but not b, at 0 or above.
    fit_intercept : bool, default=True
        Whether to fit b, which is never penalised.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    rank_ : int or None
        The number of independent columns, beside the intercept. None where X was solved
        iteratively, and not factored.
    duality_gap_ : float or ndarray of shape (n_targets,)
        (primal − dual) / primal, which bounds the relative distance from the optimum. It is there
        only with `l1_ratio` above 0 or `positive`, as are `n_iter_`, `converged_` and
        `stop_reason_`.

    See Also
    --------
    LeastSquaresClassifier : The same fit to class labels.
    sklearn.linear_model.Ridge : The same objective, times the total weight.

    References
    ----------
    The documentation of `sklearn.linear_model.Ridge`, for the objective.

    Examples
    --------
    >>> from sklearn_classic import LeastSquaresRegressor
    >>> model = LeastSquaresRegressor().fit([[2020], [2021], [2022]], [1.0, 3.0, 5.0])
    >>> model.coef_, model.intercept_
    (array([2.]), -4039.0)
    """

    def _targets(self, X: Matrix, y: Data, sample_weight: Data) -> _Targets:
        y = check_targets(y, X.shape[0], multi_output=True)
        weights = check_weights(sample_weight, len(y))
        return _Targets(y.reshape(len(y), -1), weights, is_vector=y.ndim == 1)

    @fitting
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add a chunk of rows. The model is then the one that `fit` gives on all rows so far.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        X = check_features(self, X, reset=not hasattr(self, "coef_"))
        self._fit_chunk(X, self._targets(X, y, sample_weight))
        return self

    def _finish(self, targets: _Targets) -> None:
        if targets.is_vector:
            self.coef_ = self.coef_[0]
            self.intercept_ = float(self.intercept_[0])
            if hasattr(self, "duality_gap_"):
                self.duality_gap_ = float(self.duality_gap_[0])

    def _values(self, X: Matrix) -> Floats:
        return X @ self.coef_.T + self.intercept_

    def predict(self, X: Data) -> Data:
        """Give wᵀx + b for each row.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)

        Returns
        -------
        values : array of shape (n_samples,) or (n_samples, n_targets)
        """
        return self._map_rows(type(self)._values, X)


class LeastSquaresClassifier(LinearClassifier, _LeastSquares):
    """Minimise ``mean (t − wᵀx − b)² + k‖w‖²`` for targets t = ±1, and classify by sign.

    More than two classes are fitted one-vs-rest. For two, w is Fisher's direction.

    Parameters
    ----------
    k : float, default=0.0
        Strength of regularisation.
    l1_ratio : float, default=0.0
        With r for this, the penalty is the elastic net's, ``k·((1 − r)·‖w‖² + 2r·‖w‖₁)``. Above 0
        it sets some coefficients to exactly 0; 1 is the lasso.
    penalty_factor : array-like of shape (n_features,), dict or "std", default=None
        A number ≥ 0 that multiplies each column's share of the penalty; 0 leaves it unpenalised.
        A dict gives them by column name, and 1 to the others. ``"std"`` penalises the
        coefficients of standardised columns; `coef_` stays in the units of X.
    positive : bool, default=False
        Keep every coefficient, but not b, at 0 or above.
    fit_intercept : bool, default=True
        Whether to fit b, which is never penalised.
    class_weight : dict or "balanced", default=None
        A factor on the weight of each class's rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    rank_ : int or None
        As in `LeastSquaresRegressor`.
    duality_gap_ : ndarray of shape (1,) or (n_classes,)
        (primal − dual) / primal, which bounds the relative distance from the optimum. It is there
        only with `l1_ratio` above 0 or `positive`, as are `n_iter_`, `converged_` and
        `stop_reason_`.

    See Also
    --------
    LogisticClassifier : A linear classifier that gives probabilities.
    sklearn.linear_model.RidgeClassifier : The same objective, times the total weight.

    References
    ----------
    The documentation of `sklearn.linear_model.Ridge`, for the objective.

    Examples
    --------
    >>> from sklearn_classic import LeastSquaresClassifier
    >>> model = LeastSquaresClassifier().fit([[0], [1], [3], [4]], ["no", "no", "yes", "yes"])
    >>> model.predict([[1.9], [2.1]]).tolist()
    ['no', 'yes']
    """

    def __init__(
        self,
        k: float = 0.0,
        *,
        l1_ratio: float = 0.0,
        penalty_factor: Data = None,
        positive: bool = False,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        super().__init__(
            k=k,
            l1_ratio=l1_ratio,
            penalty_factor=penalty_factor,
            positive=positive,
            fit_intercept=fit_intercept,
        )
        self.class_weight = class_weight

    def _targets(self, X: Matrix, y: Data, sample_weight: Data) -> _Targets:
        labels = check_labels(y, X.shape[0], sample_weight, self.class_weight)
        return _class_targets(labels)

    def _finish(self, targets: _Targets) -> None:
        self.classes_ = targets.classes

    @fitting
    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Add a chunk of rows. The model is then the one that `fit` gives on all rows so far.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like of shape (n_classes,), default=None
            All the labels that can occur. The first call needs it.
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        classes = classes_for_partial_fit(self, classes)
        X = check_features(self, X, reset=not hasattr(self, "coef_"))
        labels = check_labels(y, X.shape[0], sample_weight, self.class_weight, classes)
        self._fit_chunk(X, _class_targets(labels))
        return self


def _class_targets(labels: Labels) -> _Targets:
    """A column of ±1 for each class, or only for the second of two."""
    n_classes = len(labels.classes)
    target_classes = np.arange(n_classes) if n_classes > 2 else np.array([1])
    signs = np.where(labels.codes[:, None] == target_classes, 1.0, -1.0)
    return _Targets(signs, labels.weights, classes=labels.classes)

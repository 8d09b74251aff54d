"""The least-squares regressor and classifier."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.exceptions import ConvergenceWarning

from ...core.arrays import Data, Floats, Matrix
from ...core.design import Design
from ...core.design.moments import Moments
from ...core.estimator import Estimator, fitting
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
)
from ..factorization.limits import MAX_RIDGE_TERMS, MAX_TERMS, check_n_terms
from ..factorization.rounding import rounded_constants
from ..inference.methods.least_squares import LeastSquaresInference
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

# Completes a model after `_store`: a regressor's shapes for its y, or a classifier's `classes_`.
Finish = Callable[[Any], object]


class _LeastSquares(Estimator):
    """The fit to a matrix of targets, whole or in chunks."""

    _rules: ClassVar[Mapping[str, Rule]] = PENALTY_RULES
    penalty = PenaltyName()

    _targets: Callable[..., tuple[Floats, Floats, Finish]]
    _statistics_: dict[str, Any] | None
    _unsaved_statistics_: Callable[[], SufficientStatistics]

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
        targets, weights, finish = self._targets(X, y, sample_weight)
        with single_threaded_blas():
            design = design_for(self, X, weights)
            if self._has_exact_zeros:
                solution = self._by_lasso(Lasso.of(design, targets), design, design.moments)
            else:
                solution = solve_cheaply(design, targets, self.k * penalty_options(self, design).l2)
        self._store(solution, self.k)
        if solution.statistics is None and design.is_sparse and design.width <= MAX_TERMS:
            rows = design_for(self, X.copy(), weights)
            self._unsaved_statistics_ = cache(partial(statistics_by_qr, rows, targets.copy()))
        finish(self)
        return self

    def _fit_chunk(self, X: Matrix, targets: Floats, weights: Floats) -> None:
        check_n_terms(X.shape[1] + self.fit_intercept, "partial_fit")
        seen = self._sufficient_statistics("partial_fit") if hasattr(self, "coef_") else None
        if seen and seen.intercept != self.fit_intercept:
            raise ValueError("fit_intercept cannot change between calls to partial_fit.")
        if seen and len(seen.unexplained) != targets.shape[1]:
            raise ValueError(
                f"y has {targets.shape[1]} targets, but earlier chunks had {len(seen.unexplained)}."
            )
        with single_threaded_blas():
            design = design_for(self, X, weights)
            chunk = statistics_by_qr(design, targets)
            statistics = seen + chunk if seen else chunk
            options = penalty_options(self, design, statistics.columns)
            solution = solve_statistics(statistics, self.k * options.l2, design)
            if self._has_exact_zeros:
                lasso = Lasso.of_statistics(statistics, solution.rank)
                solution = self._by_lasso(lasso, design, statistics.columns)
        self._store(solution, self.k)
        self._statistics_ = asdict(statistics)

    def _by_lasso(self, lasso: Lasso, design: Design, columns: Moments) -> Solution:
        """The solution at k. `columns` describes all rows, of which `design` may be a chunk."""
        options = penalty_options(self, design, columns)
        (solution,) = lasso.path([self.k], self.l1_ratio, options)
        is_free = np.asarray(self.k * options.l1 == 0)
        rounded = rounded_constants(design, columns, is_free, solution.coef)
        return replace(solution, rounded_columns=rounded)

    def _store(self, solution: Solution, k: float) -> None:
        """Set the fitted attributes, with a row of `coef_` for each target, and warn."""
        for name in _OPTIONAL_ATTRIBUTES:
            self.__dict__.pop(name, None)
        self.coef_: Floats = np.ascontiguousarray(solution.coef.T)
        self.intercept_: Any = solution.intercept
        self.rank_ = solution.rank
        self._k_, self._l1_ratio_ = float(k), float(self.l1_ratio if k > 0 else 0)
        self._allows_for_bias_ = True
        self._has_factors_ = k > 0 and self.penalty_factor is not None
        self._store_statistics(solution.statistics)
        report_fit(self, k, solution.rounded_columns)
        if solution.duality_gaps is not None:
            self.duality_gap_: Any = solution.duality_gaps
            record_stop(self, solution.n_iter, solution.reason, solution.advice)
        elif solution.advice:
            warn(f"{type(self).__name__} did not converge: {solution.advice}", ConvergenceWarning)

    def _store_statistics(self, statistics: SufficientStatistics | None) -> None:
        """Store statistics within the size limit. A wide ridge keeps them out of its pickle."""
        self._statistics_ = None
        if statistics is None or statistics.scaling.width > MAX_TERMS:
            return
        if self._k_ == 0 or statistics.scaling.width <= MAX_RIDGE_TERMS:
            self._statistics_ = asdict(statistics)
        else:
            self._unsaved_statistics_ = lambda: statistics

    def _sufficient_statistics(self, purpose: str) -> SufficientStatistics:
        is_plain = not (getattr(self, "_positive_", False) or getattr(self, "_has_factors_", False))
        if purpose != "partial_fit" and not is_plain:
            raise ValueError(f"{purpose} needs a fit with positive=False and penalty_factor=None.")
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

    def _targets(self, X: Matrix, y: Data, sample_weight: Data) -> tuple[Floats, Floats, Finish]:
        y = check_targets(y, X.shape[0], multi_output=True)
        weights = check_weights(sample_weight, len(y))
        return y.reshape(len(y), -1), weights, lambda model: model._shaped_for(y)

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
        y = check_targets(y, X.shape[0], multi_output=True)
        self._fit_chunk(X, y.reshape(len(y), -1), check_weights(sample_weight, len(y)))
        return self._shaped_for(y)

    def _shaped_for(self, y: Floats) -> Self:
        if y.ndim == 1:
            self.coef_, self.intercept_ = self.coef_[0], float(self.intercept_[0])
            if hasattr(self, "duality_gap_"):
                self.duality_gap_ = float(self.duality_gap_[0])
        return self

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

    def _targets(self, X: Matrix, y: Data, sample_weight: Data) -> tuple[Floats, Floats, Finish]:
        labels = check_labels(y, X.shape[0], sample_weight, self.class_weight)
        return (
            _signs(labels),
            labels.weights,
            lambda model: setattr(model, "classes_", labels.classes),
        )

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
        self._fit_chunk(X, _signs(labels), labels.weights)
        self.classes_ = labels.classes
        return self


def _signs(labels: Labels) -> Floats:
    n_classes = len(labels.classes)
    outputs = np.arange(n_classes) if n_classes > 2 else 1
    return np.where(labels.codes[:, None] == outputs, 1.0, -1.0)

"""The logistic regression classifier."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ...core.arrays import Data, Floats, Indices, Matrix
from ...core.classifier import logistic_log_probabilities, logistic_probabilities, winners
from ...core.design import Design
from ...core.estimator import fitting
from ...core.leave_one_out import require_same, shares_left_out
from ...core.reporting import ProgressBar, record_stop, warn, warn_unused
from ...core.shuffles import in_one_row_order, warn_if_shuffled
from ...core.threads import single_threaded_blas
from ...core.units import column_units
from ...core.validation.columns import column_label
from ...core.validation.features import check_features
from ...core.validation.labels import Labels, check_labels
from ...core.validation.parameters import BOOLEAN, NON_NEGATIVE, NONE, POSITIVE, Rule, one_of
from ...core.validation.targets import check_row_values, in_memory
from ...exceptions import SeparationWarning
from ..base import (
    PENALTY_RULES,
    LinearClassifier,
    PenaltyName,
    design_for,
    named_columns,
    penalty_options,
    report_fit,
)
from ..factorization.limits import check_n_terms
from ..factorization.rounding import dependent_up_to_rounding, rounded_constants
from ..inference.fits.logistic_record import record_of
from ..inference.methods.logistic import LogisticInference
from ..inference.terms import listed
from ..leave_one_out.logistic import left_out_scores
from ..leave_one_out.pair_products import PairProducts
from ..leave_one_out.record import Fingerprint, FitRecord
from ..newton.loop import Result
from ..newton.penalty import PenaltyOptions
from .objective import Objective
from .records import Job, Settings, Solution
from .separation import Separation
from .solver import SEPARATION_RIDGE, maximum_likelihood, solve

# The C that is chosen for separated classes. It is scikit-learn's default.
_SEPARATED_C = 1.0


class LogisticClassifier(LinearClassifier, LogisticInference):
    """Minimise ``mean ln(1 + exp(−y(wᵀx + b))) + k‖w‖²``; multinomial for more classes.

    The default is plain maximum likelihood, on columns in any units. Where the classes are
    separated that has no optimum: the fit then gives a `SeparationWarning`, and returns the
    optimum at C = 1, on columns brought to a common spread unless they share a scale already.

    Parameters
    ----------
    k : float, default=None
        Strength of regularisation. With neither `k` nor `C`, there is none unless the classes are
        separated. With 0 there is as little as will do even then: k = 1e-8 on standardised
        columns (standardised without any very far rows).
    C : float, default=None
        scikit-learn's way to give it: k = 1 / (2·C·total weight). Give `C` or a `k` above 0.
    l1_ratio : float, default=0.0
        With r for this, the penalty is the elastic net's, ``k·((1 − r)·‖w‖² + 2r·‖w‖₁)``. Above 0
        it sets some coefficients to exactly 0; 1 is the lasso.
    penalty_factor : array-like of shape (n_features,), dict or "std", default=None
        A number ≥ 0 that multiplies each column's share of the penalty; 0 leaves it unpenalised.
        A dict gives them by column name, and 1 to the others. ``"std"`` penalises the
        coefficients of standardised columns; `coef_` stays in the units of X.
    positive : bool, default=False
        Keep every coefficient, but not b, at 0 or above.
    solver : {"newton", "gd"}, default="newton"
        Newton's method, or gradient descent from zero with the fixed step `eta`.
    eta : float, default=1.0
        The step of ``"gd"``.
    standardize : bool, default=True
        Whether ``"gd"`` steps on standardised columns or on raw ones. The optimum is the same.
    firth : bool, default=False
        Add Firth's penalty, which keeps the estimates of two classes finite and less biased. It
        is not convex, so the fit is the best of several starts.
    fit_intercept : bool, default=True
        Whether to fit b, which `k` never penalises.
    class_weight : dict or "balanced", default=None
        A factor on the weight of each class's rows.
    tol : float, default=1e-8
        Newton's method stops when the objective is within about tol² of its minimum, relatively,
        and any duality gap is at most `tol`;
        ``"gd"`` when no entry of the gradient by standardised columns exceeds `tol`.
    max_iter : int, default=1000
        The most steps to take.
    warm_start : bool, default=False
        Start from the last fit's coefficients.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        With more than two classes, each column sums to 0, unless `l1_ratio` is above 0 or
        `positive` is set.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    k_ : float
        The k that was given or chosen.
    divisors_ : ndarray of shape (n_features,) or None
        Where k was chosen for separated classes, the penalty is on the coefficients of
        ``X / divisors_``; `coef_` stays in the units of X. Otherwise None.
    duality_gap_ : float
        (primal − dual) / primal, which bounds the relative distance from the optimum. Only with
        `l1_ratio` above 0 or `positive`.
    separated_ : bool
        Whether unpenalised columns left the objective without a minimum.
    loss_curve_ : ndarray of shape (n_iterations,)
        The objective after each step.
    n_iter_ : int
    converged_ : bool
    stop_reason_ : {"tol", "max_iter", "stalled", "diverged"}

    See Also
    --------
    SoftMarginSVM : The hinge loss in place of the logistic one.
    sklearn.linear_model.LogisticRegression : The same objective, regularised by default.

    Examples
    --------
    >>> from sklearn_classic import LogisticClassifier
    >>> X, y = [[0], [0], [0], [1], [1], [1]], [0, 0, 1, 0, 1, 1]
    >>> LogisticClassifier().fit(X, y).predict_proba([[1]]).round(3)
    array([[0.333, 0.667]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "solver": one_of("newton", "gd"),
        "firth": BOOLEAN,
        **PENALTY_RULES,
        "k": NON_NEGATIVE | NONE,
        "C": POSITIVE
        | Rule("infinity", lambda value: isinstance(value, float) and value == np.inf)
        | NONE,
    }
    penalty = PenaltyName()
    # The value here serves an old pickle of a subclass whose `__setstate__` skips the migrations.
    _has_offset_ = False
    # The value here serves the pickles of releases that kept no `FitRecord`.
    _fit_record_: dict[str, Any] | None = None

    def __init__(
        self,
        k: float | None = None,
        *,
        C: float | None = None,
        l1_ratio: float = 0.0,
        penalty_factor: Data = None,
        positive: bool = False,
        solver: str = "newton",
        eta: float = 1.0,
        standardize: bool = True,
        firth: bool = False,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        tol: float = 1e-8,
        max_iter: int = 1000,
        warm_start: bool = False,
        verbose: bool = False,
    ) -> None:
        self.k = k
        self.C = C
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.positive = positive
        self.solver = solver
        self.eta = eta
        self.standardize = standardize
        self.firth = firth
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.verbose = verbose

    @property
    def _takes_dask(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = not self.firth
        return tags

    def _check_params(self) -> None:
        super()._check_params()
        if self.l1_ratio > 0 and (self.firth or self.solver == "gd"):
            raise ValueError(
                f"l1_ratio={self.l1_ratio:g} needs solver='newton' and firth=False: the L1 penalty "
                "has no gradient at 0, and Firth's has no duality gap."
            )
        if self.positive and (self.firth or self.solver == "gd"):
            raise ValueError("positive=True needs solver='newton' and firth=False.")
        if self.C is not None and self.k:
            raise ValueError(
                f"Give k or C, not both; got k={self.k:g} and C={self.C:g}. They say the same "
                "thing: C = 1 / (2·k·total weight)."
            )

    @fitting
    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
        offset : array-like of shape (n_samples,), default=None
            A known part of each row's log-odds, added to wᵀx + b. For two classes only. Unless it
            is all 0, the model then needs an `offset` to predict or score.

        Returns
        -------
        self
        """
        X = check_features(self, X, reset=True)
        labels = check_labels(y, X.shape[0], sample_weight, self.class_weight)
        if offset is not None:
            offset = _checked_offset(offset, X.shape[0], len(labels.classes))
        if self.firth:
            self._check_firth(X, labels)
        with single_threaded_blas(), ProgressBar(self.verbose, type(self).__name__) as bar:
            design = design_for(self, X, labels.weights)
            options = penalty_options(self, design)
            job_at = partial(self._job, design, labels, offset, bar.update)
            # On Dask it would cost a pass, for a leave-one-out that needs the rows in memory.
            fingerprint = None if design.is_lazy else fingerprint_of(design, labels)

            # 1. A penalty that was given is used, even if it is 0.
            if self.k is not None or self.C is not None:
                k = self._given_k(labels)
                self._store(solve(job_at(k, options)), labels, k, options, fingerprint)
                return self

            # 2. Otherwise there is none, if the likelihood has a maximum.
            found = maximum_likelihood(job_at(0.0, options))
            if isinstance(found, Solution):
                self._store(found, labels, 0.0, options, fingerprint)
                return self

            # 3. Separated classes get a ridge, on columns of a common spread.
            k = _k_of(_SEPARATED_C, labels)
            divisors = column_units(X, labels.weights).divisors
            # "std" is the same penalty in any units.
            if not isinstance(self.penalty_factor, str):
                options = options.on_divided_columns(divisors)
            solution = solve(job_at(k, options))
            self._store(solution.standing_in(found), labels, k, options, fingerprint, divisors)
        return self

    def _job(
        self,
        design: Design,
        labels: Labels,
        offset: Floats | None,
        on_step: Callable[[], object],
        k: float,
        options: PenaltyOptions,
    ) -> Job:
        """The fit at k. Under `warm_start` it starts from the last one."""
        settings = replace(self._settings(k, options), on_step=on_step)
        job = Job.of(design, labels.codes, len(labels.classes), settings, offset)
        if not self._can_resume(labels):
            return job
        by_class = design.scaling.from_caller(self.coef_.T, self.intercept_)
        return replace(job, start=by_class @ job.objective.loss.outputs)

    def _given_k(self, labels: Labels) -> float:
        """The k that `k` or `C` gives, or 0 if both are left out."""
        return (self.k or 0.0) if self.C is None else _k_of(self.C, labels)

    def _settings(self, k: float, options: PenaltyOptions) -> Settings:
        return Settings(
            k=k,
            firth=self.firth,
            tol=self.tol,
            max_iter=self.max_iter,
            l1_ratio=self.l1_ratio if k > 0 else 0.0,
            solver=self.solver,
            eta=self.eta,
            standardize=self.standardize,
            options=options,
        )

    def _check_firth(self, X: Matrix, labels: Labels) -> None:
        if len(labels.classes) > 2:
            raise ValueError(
                f"Only binary classification is supported with firth=True; y has "
                f"{len(labels.classes)} classes. Use k > 0 to keep their coefficients finite."
            )
        check_n_terms(X.shape[1] + self.fit_intercept, "firth=True")

    def _store(
        self,
        solution: Solution,
        labels: Labels,
        k: float,
        options: PenaltyOptions,
        fingerprint: Fingerprint | None,
        divisors: Floats | None = None,
    ) -> None:
        """Set every fitted attribute, and give every warning. A chosen k comes with `divisors`."""
        self._set_attributes(solution, labels, k, divisors)
        l1_ratio = float(self.l1_ratio if k > 0 else 0)
        record = FitRecord(self.k_, l1_ratio, options, self.fit_intercept, fingerprint)
        self._fit_record_ = asdict(record)
        self._report(solution, k)

    def _set_attributes(
        self, solution: Solution, labels: Labels, k: float, divisors: Floats | None
    ) -> None:
        objective = solution.objective
        result = solution.result
        by_class = result.theta @ objective.loss.outputs.T
        coef, self.intercept_ = objective.design.scaling.to_caller(by_class)
        self.coef_ = np.ascontiguousarray(coef.T)
        self.classes_ = labels.classes
        self.loss_curve_ = np.array(result.loss_curve)
        self.separated_ = solution.separation is not None
        self._has_weak_ridge_ = solution.has_weak_ridge
        # A summary describes the fit that was made, whatever `set_params` does afterwards.
        self.k_ = float(k)
        self.divisors_ = divisors
        self._has_offset_ = objective.offset is not None and bool(objective.offset.any())
        self._firth_ = bool(self.firth)
        self._reweighted_ = self.class_weight is not None
        # A k that was chosen for separated classes plays no part in the summary.
        has_likelihood = k == 0 or divisors is not None
        has_summary = has_likelihood and not (self.positive or self._reweighted_)
        record = record_of(solution) if has_summary else None
        self._inference_ = None if record is None else asdict(record)
        self.__dict__.pop("duality_gap_", None)
        if result.duality_gap is not None:
            self.duality_gap_ = result.duality_gap

    def _report(self, solution: Solution, k: float) -> None:
        """Give the warnings of a stored fit, and record why it stopped."""
        if self.solver == "newton":
            warn_unused(self, ["eta", "standardize"], "with solver='newton'")
        report_fit(self, k, _rounded_columns(solution.objective, self.coef_.T))
        result = solution.result
        if solution.separation:
            self._warn_separated(solution.separation, converged=result.reason == "tol")
        record_stop(self, len(result.loss_curve), result.reason, self._advice(result))

    def _warn_separated(self, separation: Separation, converged: bool) -> None:
        if self.divisors_ is not None:
            penalty = f"C={_SEPARATED_C:g} (k={self.k_:.3g})"
            if (self.divisors_ != 1).any():
                penalty += " on columns of a common spread"
            cure = "See that no column leaks the label. To choose the penalty, give C or a k > 0."
        else:
            penalty = (
                f"k={SEPARATION_RIDGE:g} on standardised columns, and the size of those "
                "coefficients means nothing"
            )
            cure = "To predict, leave k out, or set C=1 or any k > 0."
            if self.k_ > 0:
                cure = (
                    "Those columns are unpenalised: to predict, give them a penalty_factor above 0."
                )
        progress = "is" if converged else "heads for, but has not yet reached,"
        warn(
            f"The classes are separated, fully or partly, by {self._named(separation)}, so the "
            f"likelihood has no finite maximum. The fit {progress} the optimum under "
            f"{penalty}. {cure} For finite estimates of two classes, set firth=True.",
            SeparationWarning,
        )

    def _named(self, separation: Separation) -> str:
        """The columns that separate, each with its number of rows if that is known."""
        if separation.counts is None:
            return named_columns(self, separation.columns)
        names = getattr(self, "feature_names_in_", None)
        return listed(
            f"{column_label(names, column)} ({count:,} {'row' if count == 1 else 'rows'})"
            for column, count in zip(separation.columns, separation.counts, strict=True)
        )

    def _advice(self, result: Result) -> str | None:
        if result.reason == "tol":
            return None
        if result.reason == "stalled":
            return (
                f"rounding stopped it short of tol={self.tol:g}. Raise tol or k, or look for "
                "nearly dependent columns and extreme outliers."
            )
        if self.solver == "newton":
            return f"it reached max_iter={self.max_iter}. Raise max_iter, or k."
        cure = "use solver='newton'" if self.standardize else "set standardize=True"
        if result.overshot:
            return f"eta={self.eta:g} is too large, since the loss rose. Lower eta, or {cure}."
        return f"it reached max_iter={self.max_iter}. Raise max_iter or eta, or {cure}."

    def _leave_one_out_scores(self, X: Matrix, y: Data, sample_weight: Data) -> Floats:
        """See `core.leave_one_out`."""
        record = FitRecord.from_state(self._fit_record_)
        labels = check_labels(y, X.shape[0], sample_weight, self.class_weight)
        require_same(np.array_equal(labels.classes, self.classes_))
        with single_threaded_blas():
            design = Design(X, labels.weights, intercept=record.intercept)
            record.require_fingerprint(fingerprint_of(design, labels))
            return self._left_out(design, labels.codes, sample_weight)

    def _left_out(
        self, design: Design, codes: Indices, sample_weight: Data, pairs: PairProducts | None = None
    ) -> Floats:
        """`_leave_one_out_scores`, for data that are known to be those of the fit."""
        self._check_leave_one_out()
        record = FitRecord.from_state(self._fit_record_)
        lost = design.weights * shares_left_out(sample_weight, design.n_rows)
        scores = left_out_scores(design, codes, record, self.coef_, self.intercept_, lost, pairs)
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def _check_leave_one_out(self) -> None:
        if self._has_offset_ or self._firth_:
            cause = "an offset" if self._has_offset_ else "firth=True"
            raise ValueError(
                f"Leave-one-out from one fit does not serve a model that was fitted with {cause}. "
                "Refit it on folds, as cross_val_predict does."
            )
        if self._has_weak_ridge_:
            raise ValueError(
                f"At k={self.k_:g} the classes are separated by unpenalised columns, so there is "
                "no optimum for leave-one-out to step from. Give C or a k > 0, and no "
                "penalty_factor of 0 to those columns."
            )

    def _check_offset(self, offset: Data, purpose: str) -> None:
        """Refuse `purpose` without an offset, if the fit had one."""
        check_is_fitted(self)
        if offset is None and self._has_offset_:
            raise ValueError(
                f"This model was fitted with an offset, so {purpose} needs one too. Pass offset, "
                "or offset=0 to leave it out on purpose. In a search, in cross-validation or in a "
                "Pipeline's score, call sklearn.set_config(enable_metadata_routing=True) and the "
                "model's set_fit_request(offset=True).set_score_request(offset=True), and leave "
                "scoring=None: scikit-learn's named scorers predict without an offset."
            )

    def _from_scores(
        self, function: Callable[[Floats], Any], X: Data, offset: Data, purpose: str
    ) -> Data:
        self._check_offset(offset, purpose)
        if offset is None:
            return self._map_rows(lambda model, rows: function(model._scores(rows)), X)
        if np.isscalar(offset):
            # One number needs no matching to the rows, so a Dask array stays lazy.
            shift = _checked_offset(offset, 1, len(self.classes_))
            return self._map_rows(lambda model, rows: function(model._scores(rows) + shift), X)
        warn_if_shuffled(X)
        return function(self._scores_with_offset(X, offset))

    @in_one_row_order
    def _scores_with_offset(self, X: Data, offset: Data) -> Floats:
        scores = in_memory(super().decision_function(X), "X")
        return scores + _checked_offset(offset, len(scores), len(self.classes_))

    def decision_function(self, X: Data, *, offset: Data = None) -> Data:
        """Score each row: for two classes, by the log-odds of ``classes_[1]``.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        offset : float or array-like of shape (n_samples,), default=None
            Added to each row's score. It is required if `fit` had one; 0 leaves it out.

        Returns
        -------
        scores : array of shape (n_samples,) or (n_samples, n_classes)
        """
        return self._from_scores(np.asarray, X, offset, "decision_function")

    def predict(self, X: Data, *, offset: Data = None) -> Data:
        """Give each row its most probable class.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        offset : float or array-like of shape (n_samples,), default=None
            Added to each row's score. It is required if `fit` had one; 0 leaves it out.

        Returns
        -------
        labels : array of shape (n_samples,)
        """
        to_labels = partial(_labels, getattr(self, "classes_", None))
        return self._from_scores(to_labels, X, offset, "predict")

    def predict_proba(self, X: Data, *, offset: Data = None) -> Data:
        """Give each row's probability of each class.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        offset : float or array-like of shape (n_samples,), default=None
            Added to each row's score. It is required if `fit` had one; 0 leaves it out.

        Returns
        -------
        probabilities : array of shape (n_samples, n_classes)
        """
        return self._from_scores(logistic_probabilities, X, offset, "predict_proba")

    def predict_log_proba(self, X: Data, *, offset: Data = None) -> Data:
        """Give the logarithms of `predict_proba`, which stay finite where it underflows.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        offset : float or array-like of shape (n_samples,), default=None
            Added to each row's score. It is required if `fit` had one; 0 leaves it out.

        Returns
        -------
        log_probabilities : array of shape (n_samples, n_classes)
        """
        return self._from_scores(logistic_log_probabilities, X, offset, "predict_log_proba")

    def score(self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None) -> float:
        """Give the accuracy of `predict`.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
        offset : float or array-like of shape (n_samples,), default=None
            Added to each row's score. It is required if `fit` had one; 0 leaves it out.

        Returns
        -------
        float
        """
        self._check_offset(offset, "score")
        if offset is None:
            return super().score(X, y, sample_weight)
        return self._score_by(accuracy_score, X, y, sample_weight, offset=offset)


def fingerprint_of(design: Design, labels: Labels) -> Fingerprint:
    """The target is the index of the class: any change of a label changes it."""
    return Fingerprint.of(design, labels.codes[:, None].astype(float))


def _rounded_columns(objective: Objective, coef: Floats) -> Indices:
    """The columns whose coefficients fit only the rounding of their values."""
    design = objective.design
    if objective.factor is None:
        return rounded_constants(design, design.moments, objective.free_columns, coef)
    return dependent_up_to_rounding(design, design.scaling, objective.T)


def _k_of(C: float, labels: Labels) -> float:
    return 1 / (2 * C * float(labels.weights.sum()))


def _checked_offset(offset: Data, n_rows: int, n_classes: int) -> Floats:
    if n_classes > 2:
        raise ValueError(f"offset is for two classes only; y has {n_classes} classes.")
    return check_row_values(offset, n_rows, "offset")


def _labels(classes: Data, scores: Floats) -> Data:
    return classes[winners(scores)]

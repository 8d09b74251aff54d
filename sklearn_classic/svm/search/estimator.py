"""The soft-margin classifier that chooses its own k and gamma."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.model_selection import ParameterGrid

from ...core.arrays import Data
from ...core.estimator import fitting
from ...core.reporting import warn, warn_unused
from ...core.validation.parameters import NONE, POSITIVE, Rule, integer, sequence_of
from ...model_selection.cross_validated import CV_RULES, CrossValidated, Sample
from ...model_selection.relay import each_warning_once
from ...model_selection.scoring import Metric
from ..classifier import SupportVectorClassifier
from ..dual.training_set import TrainingSet
from ..gamma import GAMMA, Gamma, plain_gamma
from ..soft_margin import SoftMarginSVM
from .grid import GAMMA_MULTIPLES, spaced_ks


class SoftMarginSVMCV(CrossValidated, SupportVectorClassifier):
    """`SoftMarginSVM` with the k, and the gamma, that score best in cross-validation.

    It chooses as ``GridSearchCV`` would, and then fits all rows. Each fit of the search starts
    from the answer for the next larger k, and RBF kernel values are shared among all of them.

    Parameters
    ----------
    ks : int or sequence of float, default=10
        The values of k to try, or how many to space evenly on a scale of logarithms. Under "rbf"
        those run from C = 0.01 to 1000; under other kernels they follow the units of X.
    gammas : sequence, default=None
        The values of `gamma` to try. None keeps `gamma`. With neither, "rbf" tries 1/16, 1/4, 1
        and 4 times the default gamma of all the rows.
    cv : int, splitter or iterable, default=5
        The folds, as in ``GridSearchCV``. A number gives stratified ones, not shuffled.
    scoring : str or callable, default=None
        The score to maximise, as in ``GridSearchCV``. None is accuracy.
    loss, multi_class, kernel, gamma, degree, coef0
        As in `SoftMarginSVM`.
    tol, cache_size, class_weight, max_iter, verbose, n_landmarks, random_state
        Likewise.
    n_jobs : int, default=None
        How many workers to search with. They share `cache_size`.

    Attributes
    ----------
    k_ : float
    gamma_ : float, ndarray of shape (n_features,) or None
        The values chosen. Of equal scores the first in `cv_results_` wins.
    best_params_ : dict
        The same as parameters of `SoftMarginSVM`: ``k``, and ``gamma`` if it was searched.
    best_score_ : float
        Their mean score on the held-out rows.
    cv_results_ : dict of arrays
        ``params``, ``param_k``, ``param_gamma`` (if it was searched), ``split0_test_score`` and
        so on, ``mean_test_score``, ``std_test_score`` and ``rank_test_score``. Where multiples of
        the default gamma were tried, ``gamma_multiple`` holds each candidate's.
    converged_ : bool
        Whether every fit, of the search too, reached `tol`.
    classes_, C_, support_, dual_coef_, intercept_, duality_gap_, ...
        All attributes of `SoftMarginSVM`, from the fit to all rows.

    See Also
    --------
    SoftMarginSVM : The model at a given k and gamma.
    FastGridSearchCV : Searches a whole Pipeline, whose scaler it fits anew for each fold.

    References
    ----------
    C.-C. Chang and C.-J. Lin, "LIBSVM: a Library for Support Vector Machines",
    https://www.csie.ntu.edu.tw/~cjlin/libsvm/.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from sklearn_classic import SoftMarginSVMCV
    >>> X, y = make_circles(60, noise=0.05, factor=0.5, random_state=0)
    >>> model = SoftMarginSVMCV([0.1, 0.001], gammas=[0.001, 1], kernel="rbf", cv=3).fit(X, y)
    >>> model.gamma_, model.best_score_
    (1.0, 1.0)
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **SupportVectorClassifier._rules,
        **CV_RULES,
        "ks": integer(1) | sequence_of(POSITIVE),
        "gammas": sequence_of(GAMMA) | NONE,
    }

    def __init__(
        self,
        ks: int | Sequence[float] = 10,
        *,
        gammas: Sequence[Gamma] | None = None,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        loss: str = "hinge",
        multi_class: str = "ovo",
        kernel: str | Callable[[Any, Any], Any] = "linear",
        gamma: Gamma = None,
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-4,
        cache_size: float = 1000,
        class_weight: Mapping[Any, float] | str | None = None,
        max_iter: int | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        n_landmarks: Any = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            kernel=kernel,
            gamma=gamma,
            degree=degree,
            coef0=coef0,
            tol=tol,
            cache_size=cache_size,
            max_iter=max_iter,
            verbose=verbose,
            class_weight=class_weight,
            n_jobs=n_jobs,
        )
        self.ks = ks
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.loss = loss
        self.multi_class = multi_class
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    @fitting
    @each_warning_once()
    def fit(
        self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None, **params: Any
    ) -> Self:
        """Score every candidate on every fold, and fit the best one to all rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or the kernel matrix under "precomputed".
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            It weighs the scores too, if the scorer takes weights.
        groups : array-like of shape (n_samples,), default=None
            For a splitter such as ``GroupKFold``.
        **params : dict
            Under metadata routing, whatever else the scorer and the splitter request.

        Returns
        -------
        self : SoftMarginSVMCV
        """
        training, labels = self._prepare(X, y, sample_weight)
        sample = Sample.of(X, training.X, y, sample_weight, labels)
        if np.ndim(self.ks):
            ks = np.array(self.ks, dtype=float)
        else:
            ks = spaced_ks(int(self.ks), training, labels.weights)  # type: ignore[arg-type]
        candidates = list(ParameterGrid({"k": ks.tolist(), **self._gamma_grid(training)}))
        cache_size = self.cache_size / effective_n_jobs(self.n_jobs)
        model = self._plain(SoftMarginSVM, cache_size=cache_size, n_jobs=None, verbose=False)
        metric, split_params = self._route(Metric.of(self, "accuracy"), sample, groups, params)
        outcomes = self._cross_validate(model, candidates, sample, self.cv, metric, split_params)
        if self._searches_multiples:  # In the grid, gamma changes more slowly than k.
            self.cv_results_["gamma_multiple"] = np.repeat(GAMMA_MULTIPLES, len(ks))
        self._refit(SoftMarginSVM, sample, outcomes)
        return self

    @property
    def _searches_multiples(self) -> bool:
        """Whether the gammas to try are multiples of the default one."""
        return self.kernel == "rbf" and self.gammas is None and self.gamma is None

    def _gamma_grid(self, training: TrainingSet) -> dict[str, list[Gamma]]:
        if self._searches_multiples:
            return {"gamma": [multiple * training.kernel.gamma for multiple in GAMMA_MULTIPLES]}
        if self.gammas is None:
            return {}
        if self.kernel not in ("rbf", "poly"):
            warn("gammas has no effect unless kernel is 'rbf' or 'poly'.")
            return {}
        warn_unused(self, ["gamma"], "when gammas is given")
        return {"gamma": [plain_gamma(gamma) for gamma in self.gammas]}

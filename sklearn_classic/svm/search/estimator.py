"""The soft-margin classifier that chooses its own k and gamma."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

from ...core.arrays import Data
from ...core.estimator import fitting
from ...core.validation.parameters import Rule
from ...model_selection.cross_validated import Sample
from ...model_selection.relay import each_warning_once
from ...model_selection.scoring import Metric
from ..gamma import Gamma
from ..soft_margin import SoftMarginClassifier, SoftMarginSVM
from .base import KernelMachineCV


class SoftMarginSVMCV(KernelMachineCV, SoftMarginClassifier):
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
    cv : int, "loo", splitter or iterable, default=5
        The folds, as in ``GridSearchCV``. A number gives stratified ones, not shuffled. "loo" fits
        each candidate once, to all rows, and scores its `leave_one_out_predict`.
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
        the default gamma were tried, ``gamma_multiple`` holds each candidate's. "loo" has no
        splits, and gives the standard error ``sem_test_score`` of a score that is a mean over rows.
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
        **SoftMarginClassifier._rules,
        **KernelMachineCV._rules,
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
        grid = self._grid(training, labels.weights)
        metric, split_params = self._route(Metric.of(self, "accuracy"), sample, groups, params)
        self._search(SoftMarginSVM, grid, sample, metric, split_params)
        return self

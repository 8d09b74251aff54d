"""The support vector regressor that chooses its own k, gamma and epsilon."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from ...core.arrays import Data
from ...core.estimator import fitting
from ...core.reporting import warn_unused
from ...core.validation.features import check_features
from ...core.validation.parameters import NON_NEGATIVE, NONE, Rule, sequence_of
from ...model_selection.cross_validated import Sample
from ...model_selection.relay import each_warning_once
from ...model_selection.scoring import Metric
from ..gamma import Gamma
from ..regressor import SupportVectorRegressor, SVMRegressor
from ..targets import checked_targets
from .base import KernelMachineCV


class SVMRegressorCV(KernelMachineCV, SupportVectorRegressor):
    """`SVMRegressor` with the k, gamma and epsilon that score best in cross-validation.

    The default grids follow the units of X and y. Each fit of the search starts from the answer for
    the next larger k, and RBF kernel values are shared among all of them.

    Parameters
    ----------
    ks : int or sequence of float, default=10
        The values of k to try, or how many to space evenly on a scale of logarithms. Under "rbf"
        those run from C = 0.01 to 1000 times the spread of y; under other kernels they follow the
        units of X too.
    gammas : sequence, default=None
        The values of `gamma` to try. None keeps `gamma`. With neither, "rbf" tries 1/16, 1/4, 1
        and 4 times the default gamma of all the rows.
    epsilons : sequence of float, default=None
        The values of `epsilon` to try. None keeps `epsilon`, whose default follows the spread of y.
    cv : int, "loo", splitter or iterable, default=5
        The folds, as in ``GridSearchCV``. A number gives consecutive ones. "loo" fits each
        candidate once, to all rows, and scores its `leave_one_out_predict`.
    scoring : str or callable, default=None
        The score to maximise, as in ``GridSearchCV``. None is minus the mean absolute error: like
        the model's own loss, it is not swayed by a few wild targets.
    epsilon, kernel, gamma, degree, coef0
        As in `SVMRegressor`.
    tol, cache_size, max_iter, verbose, n_landmarks, random_state
        Likewise.
    n_jobs : int, default=None
        How many workers to search with. They share `cache_size`.

    Attributes
    ----------
    k_, epsilon_ : float
    gamma_ : float, ndarray of shape (n_features,) or None
        The values chosen. Of equal scores the first in `cv_results_` wins.
    best_params_ : dict
        The same as parameters of `SVMRegressor`: ``k``, and whichever others were searched.
    best_score_ : float
        Their mean score on the held-out rows.
    cv_results_ : dict of arrays
        As in `SoftMarginSVMCV`, with ``param_epsilon`` if that was searched.
    converged_ : bool
        Whether every fit, of the search too, reached `tol`.
    C_, support_, dual_coef_, intercept_, duality_gap_, ...
        All attributes of `SVMRegressor`, from the fit to all rows.

    See Also
    --------
    SVMRegressor : The model at a given k, gamma and epsilon.
    SoftMarginSVMCV : The same search for classes.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_classic import SVMRegressorCV
    >>> X = np.linspace(0, 600, 80)[:, None]
    >>> y = 5000 * np.sin(X[:, 0] / 50)
    >>> model = SVMRegressorCV(kernel="rbf", cv="loo").fit(X, y)
    >>> model.score(X, y) > 0.99
    True
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **SupportVectorRegressor._rules,
        **KernelMachineCV._rules,
        "epsilons": sequence_of(NON_NEGATIVE) | NONE,
    }

    def __init__(
        self,
        ks: int | Sequence[float] = 10,
        *,
        gammas: Sequence[Gamma] | None = None,
        epsilons: Sequence[float] | None = None,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        epsilon: float | None = None,
        kernel: str | Callable[[Any, Any], Any] = "linear",
        gamma: Gamma = None,
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-4,
        cache_size: float = 1000,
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
        )
        self.ks = ks
        self.gammas = gammas
        self.epsilons = epsilons
        self.cv = cv
        self.scoring = scoring
        self.epsilon = epsilon
        self.n_jobs = n_jobs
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
        self : SVMRegressorCV
        """
        rows = check_features(self, X, reset=True)
        targets = checked_targets(y, sample_weight, rows.shape[0])
        training = self._training_set(rows, targets.weights, is_mapped=isinstance(X, np.memmap))
        sample = Sample.of(X, rows, y, sample_weight, targets.values)
        grid = self._grid(training, targets.weights, targets.spread)
        if self.epsilons is not None:
            warn_unused(self, ["epsilon"], "when epsilons is given")
            grid["epsilon"] = [float(epsilon) for epsilon in self.epsilons]
        default = Metric.of(self, "neg_mean_absolute_error")
        metric, split_params = self._route(default, sample, groups, params)
        self._search(SVMRegressor, grid, sample, metric, split_params)
        return self

"""The one-class support vector machine, which detects outliers."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin

from ..core.arrays import Data
from ..core.estimator import fitting
from ..core.reporting import warn
from ..core.validation.features import check_features
from ..core.validation.parameters import Rule, number
from ..core.validation.targets import check_weights
from .base import KernelMachine
from .dual.one_class import solve_one_class
from .gamma import Gamma


class SVMOutlierDetector(OutlierMixin, KernelMachine):
    """Minimise ``½‖w‖² − nu·n·ρ + Σ max(0, ρ − wᵀΦ(x))``: the one-class SVM.

    A row is an outlier where ``wᵀΦ(x) < ρ``. With weights, n is their sum. The attributes, the
    scale of the scores and their signs are those of scikit-learn's ``OneClassSVM``.

    Parameters
    ----------
    nu : float, default=0.5
        Above 0, and at most 1. At most this share of the training rows are outliers, and at least
        this share are support vectors.
    kernel : {"rbf", "linear", "poly", "precomputed"} or callable, default="rbf"
        The rows are separated from the origin of the kernel's feature space. Under "linear" that
        is the origin of X, so do not centre the columns.
    gamma, degree, coef0, tol, cache_size, max_iter, verbose
        As in `SoftMarginSVM`.

    Attributes
    ----------
    support_ : ndarray of shape (n_vectors,)
        The rows of X with a multiplier other than 0. They lie on the boundary or outside it.
    dual_coef_ : ndarray of shape (1, n_vectors)
        Their Lagrange multipliers, from 0 to the row's weight, which sum to nu·n.
    offset_ : ndarray of shape (1,)
        ρ, which is ``-intercept_``. `decision_function` is `score_samples` less this.
    duality_gap_ : ndarray of shape (1,)
        The primal objective less the dual, relative to the primal. As that is 0 where w = 0, it
        counts as at least 1e-8·(nu·n)² times the median of K(x, x).
    gamma_, support_vectors_, n_support_, coef_, intercept_, margin_
        As in `SoftMarginSVM` with two classes.
    n_iter_, converged_, stop_reason_
        Likewise.

    See Also
    --------
    SoftMarginSVM : The same method where both kinds of row have labels.

    References
    ----------
    B. Schölkopf, J. Platt, J. Shawe-Taylor, A. Smola and R. Williamson, "Estimating the support of
    a high-dimensional distribution", Neural Computation 13 (2001), 1443-1471.

    Examples
    --------
    >>> from sklearn_classic import SVMOutlierDetector
    >>> detector = SVMOutlierDetector(nu=0.1, gamma=0.1).fit([[0.0], [0.5], [1.0], [1.5], [2.0]])
    >>> detector.predict([[1.2], [5.0]]).tolist()
    [1, -1]
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**KernelMachine._rules, "nu": number(above=0, most=1)}

    def __init__(
        self,
        nu: float = 0.5,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        gamma: Gamma = None,
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-4,
        cache_size: float = 1000,
        max_iter: int | None = None,
        verbose: bool | int = False,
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
        self.nu = nu

    @fitting
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Find the boundary of the training rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or the kernel matrix under "precomputed".
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self : SVMOutlierDetector
        """
        rows = check_features(self, X, reset=True)
        weights = check_weights(sample_weight, rows.shape[0])
        training = self._training_set(rows, weights)
        problem, solution = solve_one_class(training, weights, float(self.nu))
        self._store_single(training, problem, solution)
        self.offset_ = -self.intercept_
        if not self.converged_:
            return self
        if solution.is_constant[0]:
            warn(
                f"{type(self).__name__} learned nothing from X: the rows surround the origin of "
                "the kernel's feature space, so its optimum is w = 0. Use kernel='rbf'."
            )
        else:
            self._warn_of_narrow_kernel(training, weights)
        return self

    def decision_function(self, X: Data) -> Data:
        """Score each row: below 0 means an outlier.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        return self._map_rows(type(self)._single_values, X)

    def score_samples(self, X: Data) -> Data:
        """Give ``wᵀΦ(x)``, which is the lower the more unusual a row is.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        return self.decision_function(X) + self.offset_

    def predict(self, X: Data) -> Data:
        """Give −1 for each outlier, and 1 for every other row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

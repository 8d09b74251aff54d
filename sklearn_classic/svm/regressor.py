"""Support vector regression."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from ..core.arrays import Data, Floats, Matrix
from ..core.estimator import fitting
from ..core.regressor import Regressor
from ..core.reporting import warn
from ..core.validation.features import check_features
from ..core.validation.parameters import NON_NEGATIVE, NONE, Rule
from .base import KernelMachine
from .diagnosis import is_c_too_small
from .dual.problem import Problems, regression_problem
from .dual.solutions import Solutions
from .dual.training_set import TrainingSet
from .gamma import Gamma
from .leave_one_out.same_rows import require_same_support
from .leave_one_out.values import values_of_model
from .regularisation import k_and_c
from .targets import Targets, checked_targets, solve_regression

# The default epsilon, as a share of the spread of y. It is SVR's default on a standardised y.
_EPSILON_SHARE = 0.1


class SupportVectorRegressor(Regressor, KernelMachine):
    """A regressor that is the optimum at its `C_` and `epsilon_`."""

    _rules: ClassVar[Mapping[str, Rule]] = {**KernelMachine._rules, "epsilon": NON_NEGATIVE | NONE}

    C_: float
    epsilon_: float

    def predict(self, X: Data) -> Data:
        """Evaluate the fitted function.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        values : ndarray of shape (n_samples,)
        """
        return self._map_rows(type(self)._single_values, X)

    def _problem(self, targets: Targets) -> Problems:
        costs = self.C_ * targets.weights
        return regression_problem(targets.values, costs, self.epsilon_, targets.spread)

    def _leave_one_out_scores(self, X: Matrix, y: Data, sample_weight: Data) -> Floats:
        """See `core.leave_one_out`."""
        targets = checked_targets(y, sample_weight, X.shape[0])
        require_same_support(self, X, targets.weights)
        problem = self._problem(targets)
        beta = self._multipliers(problem, X.shape[0])
        values = values_of_model(self, X, targets.weights, sample_weight, problem, beta)
        return self._scores_of_values(values)

    def _scores_of_values(self, values: Floats) -> Floats:
        """`predict`, from the solver's column of f."""
        return values[:, 0]

    def _multipliers(self, problem: Problems, n_rows: int) -> Floats:
        """The β of each variable. A row's multiplier goes to that of its two which has its sign."""
        of_rows = np.zeros(n_rows)
        of_rows[self.support_] = self.dual_coef_[0]
        beta = of_rows[problem.rows]
        has_sign = np.where(beta > 0, problem.upper > 0, problem.lower < 0)
        return np.where(has_sign, beta, 0.0)

    def _fitted_values(self, X: Matrix) -> Floats:
        """The solver's f at checked rows, as a column."""
        return self._values(X)


class SVMRegressor(SupportVectorRegressor):
    """Minimise ``k‖w‖² + mean max(0, |y − wᵀx − b| − epsilon)``, with a proof of the optimum.

    Parameters
    ----------
    k : float, default=None
        Strength of the regularisation. Give `k` or `C`, not both; with neither, C is the spread of
        y: a standard deviation that ignores wild values. So y may be in any units.
    epsilon : float, default=None
        Half the width of the tube inside which an error costs nothing, in the units of y. None is
        a tenth of the spread of y.
    C, kernel, gamma, degree, coef0, tol, cache_size, max_iter, verbose, n_landmarks, random_state
        As in `SoftMarginSVM`.

    Attributes
    ----------
    support_ : ndarray of shape (n_vectors,)
        The rows of X with a multiplier other than 0. They lie on the tube or outside it.
    dual_coef_ : ndarray of shape (1, n_vectors)
        Their Lagrange multipliers, as in ``SVR``.
    epsilon_ : float
        The value used.
    k_, C_, gamma_, support_vectors_, n_support_, coef_, intercept_, margin_, duality_gap_
        As in `SoftMarginSVM` with a single pair of classes. Where y has wild values,
        `duality_gap_` leaves out most of their loss, and so is above the true gap.
    n_iter_, converged_, stop_reason_, landmarks_, landmark_coef_
        Likewise.

    See Also
    --------
    SVMRegressorCV : Chooses k, gamma and epsilon by cross-validation.
    SoftMarginSVM : The same method for classes.
    LeastSquaresRegressor : A linear fit under the squared loss.

    References
    ----------
    B. Schölkopf, P. Bartlett, A. Smola and R. Williamson, "Shrinking the Tube: A New Support Vector
    Regression Algorithm", NIPS 1998, which opens with Vapnik's epsilon-insensitive loss.

    Examples
    --------
    >>> from sklearn_classic import SVMRegressor
    >>> model = SVMRegressor(C=100, epsilon=0.5).fit([[0.0], [1.0], [2.0]], [0.0, 2.0, 4.0])
    >>> model.predict([[0.0], [2.0]]).round(6)
    array([0.5, 3.5])
    """

    def __init__(
        self,
        k: float | None = None,
        *,
        epsilon: float | None = None,
        C: float | None = None,
        kernel: str | Callable[[Any, Any], Any] = "linear",
        gamma: Gamma = None,
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-4,
        cache_size: float = 1000,
        max_iter: int | None = None,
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
        self.k = k
        self.epsilon = epsilon
        self.C = C
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    @fitting
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Find the optimum.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or a Dask collection with `n_landmarks`, or the kernel matrix under "precomputed".
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self : SVMRegressor
        """
        rows = check_features(self, X, reset=True)
        targets = checked_targets(y, sample_weight, rows.shape[0])
        self._choose_settings(targets)
        training = self._training_set(rows, targets.weights, is_mapped=isinstance(X, np.memmap))
        problem, solution = solve_regression(training, targets, self.C_, self.epsilon_)
        self._store_fit(training, targets, problem, solution)
        return self

    def _choose_settings(self, targets: Targets) -> None:
        """Set `k_`, `C_` and `epsilon_`. What was left out follows the spread of y."""
        C = targets.spread if self.C is None else self.C
        self.k_, self.C_ = k_and_c(self.k, C, targets.weights)
        epsilon = _EPSILON_SHARE * targets.spread if self.epsilon is None else self.epsilon
        self.epsilon_ = float(epsilon)

    def _store_fit(
        self, training: TrainingSet, targets: Targets, problem: Problems, solution: Solutions
    ) -> None:
        """Set the fitted attributes, and warn of a fit that fell short or learned nothing."""
        self._store_single(training, problem, solution)
        span = np.ptp(targets.values[problem.rows])
        if not self.converged_ or span == 0:
            return
        is_within_tube = span <= 2 * self.epsilon_
        if not is_within_tube and is_c_too_small(training, targets, self.C_, self._single_values):
            warn(
                f"{type(self).__name__} learned nothing from X: its predictions hardly vary. C is "
                "in the units of y, and is small beside the spread of y. Leave C and k out, so "
                "that C follows y, or raise C."
            )
        elif solution.is_constant[0]:
            warn(
                f"{type(self).__name__} learned nothing from X: its optimum is a constant. Errors "
                f"within epsilon={self.epsilon_:g} cost nothing, and y spans {span:.3g}. Lower "
                "epsilon, or try StandardScaler on X, another kernel, or a larger C (a smaller k)."
            )
        else:
            self._warn_of_narrow_kernel(training, targets.weights)

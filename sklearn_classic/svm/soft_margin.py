"""The soft-margin support vector classifier."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from ..core.arrays import Data, Floats, Matrix
from ..core.estimator import fitting
from ..core.leave_one_out import require_same
from ..core.validation.labels import Labels
from .classifier import SupportVectorClassifier
from .dual.problem import Problems
from .dual.solutions import Solutions
from .dual.solve import solve
from .gamma import Gamma
from .leave_one_out.same_rows import require_same_support
from .leave_one_out.values import values_of_model
from .regularisation import k_and_c


class SoftMarginClassifier(SupportVectorClassifier):
    """A classifier that is the optimum at its `C_`, and so has leave-one-out scores."""

    def _leave_one_out_scores(self, X: Matrix, y: Data, sample_weight: Data) -> Floats:
        """See `core.leave_one_out`."""
        return self._decide(self._leave_one_out_binary_scores(X, y, sample_weight))

    def _leave_one_out_binary_scores(self, X: Matrix, y: Data, sample_weight: Data) -> Floats:
        """The same before any votes are counted: a column for each entry of `intercept_`."""
        labels = self._check_labels(y, X.shape[0], sample_weight)
        require_same(np.array_equal(labels.classes, self.classes_))
        require_same_support(self, X, labels.weights)
        require_same(
            labels.codes[self.support_] == np.arange(len(self.classes_)).repeat(self.n_support_)
        )
        problems = self._problems(labels, self.C_)
        beta = self._multipliers(labels, problems)
        values = values_of_model(self, X, labels.weights, sample_weight, problems, beta)
        return self._sign * values

    def _multipliers(self, labels: Labels, problems: Problems) -> Floats:
        """The β of each variable, read back from `dual_coef_`."""
        column_of = np.full(len(labels.codes), -1)
        column_of[self.support_] = np.arange(len(self.support_))
        used = np.flatnonzero(column_of[problems.rows] >= 0)
        rows = problems.rows[used]
        lines = self._dual_coef_rows(labels.codes[rows], problems.owners[used])
        beta = np.zeros(len(problems.rows))
        beta[used] = self._sign * self.dual_coef_[lines, column_of[rows]]
        return beta

    def _fitted_values(self, X: Matrix) -> Floats:
        """The solver's f at checked rows, with a column for each problem."""
        return self._sign * np.concatenate(list(self._binary_scores(X)))


class SoftMarginSVM(SoftMarginClassifier):
    """Minimise ``k‖w‖² + mean max(0, 1 − y(wᵀx + b))``, and prove how near the optimum it is.

    More than two classes are fitted as several binary problems, with one shared C.

    Parameters
    ----------
    k : float, default=None
        Strength of the regularisation. Give `k` or `C`, not both; neither means C = 1.
    C : float, default=None
        The same setting as in ``SVC``: ``C = 1 / (2·k·Σs)``, where s are the rows' weights.
    loss : {"hinge", "squared_hinge"}, default="hinge"
        "squared_hinge" squares each row's loss, as ``LinearSVC`` does by default.
    multi_class : {"ovo", "ovr"}, default="ovo"
        One-vs-one has a binary problem for each pair of classes, as in ``SVC``, and takes up to
        1,500 classes. One-vs-rest has one for each class, as in ``LinearSVC``, and
        `decision_function` is then their own scores. With two classes they are the same model.
    kernel : {"linear", "rbf", "poly", "precomputed"} or callable, default="linear"
        A callable takes two blocks of rows, and returns the matrix of their kernel values.
    gamma : float, array-like of shape (n_features,), "scale" or "auto", default=None
        Factor of the "rbf" and "poly" kernels. "rbf" also takes one for each column, in
        ``exp(−Σ gammaⱼ·(xⱼ − zⱼ)²)``. "scale" is ``1 / (n_features · X.var())``, with weighted
        rows, and "auto" is ``1 / n_features``. None is "scale"; but under "rbf", columns that do
        not share a scale are first centred and brought to a common spread, so X may be raw.
    degree : int, default=3
        Power of the "poly" kernel, ``(gamma·xᵀz + coef0) ** degree``.
    coef0 : float, default=0.0
        Constant of the "poly" kernel.
    tol : float, default=1e-4
        The largest relative duality gap to accept. Linear fits on few columns, and fits on up to
        500 rows, go on to the limit of the arithmetic.
    cache_size : float, default=1000
        The most memory, in MB, to spend on kernel values that may be needed again.
    class_weight : dict or "balanced", default=None
        A factor for the weights of each class's rows.
    max_iter : int, default=None
        The limit of `n_iter_` for each binary problem. None goes on until `tol` or a stall.
        With a limit, a fit gets no warm start from SMO, so it may take longer.
    n_jobs : int, default=None
        How many processes share the binary problems.
    verbose : bool, default=False
        Show a progress bar, with the gap.
    n_landmarks : int or array-like of shape (n_landmarks, n_features), default=None
        Replace the kernel by Nyström's approximation ``K(x, Z)·K(Z, Z)⁺·K(Z, x′)``, whose fit takes
        time linear in the rows. The landmarks Z are so many training rows, drawn at random, or the
        rows given. `duality_gap_` then certifies the optimum under that kernel, not the exact one.
    random_state : int, RandomState or None, default=0
        Seeds the draw of the landmarks.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    k_, C_ : float
        The regularisation in both forms.
    gamma_ : float, ndarray of shape (n_features,) or None
        The value used, in the units of X, or None under a kernel that has no gamma. By default it
        is an array where the columns do not share a scale.
    support_ : ndarray of shape (n_vectors,)
        The rows of X with a multiplier other than 0, class by class.
    support_vectors_ : ndarray or sparse array of shape (n_vectors, n_features)
        ``X[support_]``. For a Dask array it is lazy, and empty in a pickle. It is also empty under
        a precomputed kernel, with `n_landmarks`, and if a linear fit would copy more than 16 MB
        from a memory map.
    n_support_ : ndarray of shape (n_classes,)
    dual_coef_ : ndarray of shape (n_classes - 1, n_vectors)
        The Lagrange multipliers yα, laid out and signed as in ``SVC``. Under "ovr" there is
        a row for each class.
    coef_ : ndarray of shape (n_problems, n_features)
        w, under the linear kernel only. Under "ovo" its rows are pairs of classes, not classes.
    landmarks_ : ndarray or sparse array of shape (n_landmarks, n_features)
        Z, with `n_landmarks` only.
    landmark_coef_ : ndarray of shape (n_problems, n_landmarks)
        Likewise. A problem's score is ``K(x, Z) @ row + intercept_``.
    intercept_ : ndarray of shape (n_problems,)
    margin_ : ndarray of shape (n_problems,)
        The width 2/‖w‖.
    duality_gap_ : ndarray of shape (n_problems,)
        (primal − dual) / primal, which bounds the relative distance from the optimum.
    n_iter_ : ndarray of shape (n_problems,)
        The working sets that cvxopt solved; or its iterations, on landmarks and in linear fits
        but small, well-scaled ones with no `max_iter`. It is at least 1, and omits any warm start.
    converged_ : bool
        Whether cvxopt has brought every gap within `tol`.
    stop_reason_ : {"tol", "max_iter", "stalled"}

    See Also
    --------
    SoftMarginSVMCV : Chooses k and gamma by cross-validation.
    HardMarginSVM : Lets no row cross the margin.
    SVMRegressor : The same method for numbers.

    References
    ----------
    C.-C. Chang and C.-J. Lin, "LIBSVM: a Library for Support Vector Machines",
    https://www.csie.ntu.edu.tw/~cjlin/libsvm/.

    K. Woodsend and J. Gondzio, "Exploiting separability in large-scale linear support vector
    machine training", Computational Optimization and Applications 49 (2011), 241-269.

    Examples
    --------
    >>> from sklearn_classic import SoftMarginSVM
    >>> model = SoftMarginSVM(C=10).fit([[0.0], [1.0], [3.0], [4.0]], ["no", "no", "yes", "yes"])
    >>> model.support_, model.margin_.round(6)
    (array([1, 2]), array([2.]))
    >>> model.predict([[2.5]]).tolist()
    ['yes']
    """

    def __init__(
        self,
        k: float | None = None,
        *,
        C: float | None = None,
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
        self.k = k
        self.C = C
        self.loss = loss
        self.multi_class = multi_class
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    @property
    def _takes_dask(self) -> bool:
        return self.kernel == "linear" or self.n_landmarks is not None

    @fitting
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Find the optimum of each binary problem.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or a Dask collection under the linear kernel or with `n_landmarks`, or the kernel matrix
            under "precomputed".
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self : SoftMarginSVM
        """
        training, labels = self._prepare(X, y, sample_weight)
        self._choose_settings(labels)
        problems = self._problems(labels, self.C_)
        solutions = Solutions.joined(self._over_jobs(solve, training, problems))
        self._store_fit(training, labels, problems, solutions)
        return self

    def _choose_settings(self, labels: Labels) -> None:
        self.k_, self.C_ = k_and_c(self.k, self.C, labels.weights)

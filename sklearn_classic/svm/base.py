"""What every SVM estimator shares: its kernel, its training set, and the attributes of a fit."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from ..core.arrays import BUFFER_BYTES, Floats, Indices, Matrix, is_lazy
from ..core.estimator import Estimator
from ..core.reporting import record_stop, warn, warn_unused
from ..core.validation.parameters import (
    CALLABLE,
    NONE,
    POSITIVE,
    Rule,
    integer,
    number,
    one_of,
    our_defaults,
)
from .diagnosis import is_kernel_too_narrow
from .dual.problem import Problems
from .dual.solutions import Solutions
from .dual.training_set import TrainingSet
from .endings import with_advice, worst_ending
from .gamma import GAMMA, Gamma, gamma_value
from .kernels.functions import Kernel
from .kernels.landmarks import landmarks_for
from .kernels.prediction import Expansion
from .landmarks import N_LANDMARKS, choose_landmarks

# Each kernel that has a name, with the parameters that have no effect under it.
_UNUSED = {
    "linear": ["gamma", "degree", "coef0", "cache_size"],
    "rbf": ["degree", "coef0"],
    "poly": [],
    "precomputed": ["gamma", "degree", "coef0", "cache_size"],
}
# What else may help a fit that has stalled, by its kernel.
_CURES = {"rbf": ", raise gamma", "poly": ", lower the degree"}
# An exact kernel fit of more rows than this takes many minutes.
_MANY_ROWS = 200_000


class KernelMachine(Estimator):
    """An estimator that is fitted by one dual problem or several, on the same rows."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "k": POSITIVE | NONE,
        "C": POSITIVE | NONE,
        "kernel": one_of(*_UNUSED) | CALLABLE,
        "gamma": GAMMA,
        "degree": integer(0),
        "coef0": number(),
        "cache_size": POSITIVE,
        "max_iter": integer(1) | NONE,
        "n_landmarks": N_LANDMARKS,
    }

    # What a subclass without this parameter does.
    n_landmarks: Any = None

    def __init__(
        self,
        *,
        kernel: Any,
        gamma: Gamma,
        degree: int,
        coef0: float,
        tol: float,
        cache_size: float,
        max_iter: int | None,
        verbose: bool | int,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.verbose = verbose

    @property
    def _takes_dask(self) -> bool:
        return self.n_landmarks is not None

    @property
    def _cache_bytes(self) -> int:
        return int(float(self.cache_size) * 2**20)

    def _check_params(self) -> None:
        super()._check_params()
        has_both = {"k", "C"} <= our_defaults(type(self)).keys()
        if has_both and self.k is not None and self.C is not None:
            raise ValueError(
                f"Give k or C, not both: they are one setting. Got k={self.k!r} and C={self.C!r}."
            )
        if callable(self.kernel):
            warn_unused(self, ["gamma", "degree", "coef0"], "under a callable kernel")
        else:
            unused = _UNUSED[self.kernel]
            if self.n_landmarks is not None:  # Their features are cached under any kernel.
                unused = [name for name in unused if name != "cache_size"]
            warn_unused(self, unused, f"under kernel={self.kernel!r}")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    def _plain_state(self, state: dict[str, Any]) -> dict[str, Any]:
        state.pop("_expansion_", None)
        # Lazy rows would tie a pickle to their cluster, and a linear model predicts without them.
        if is_lazy(state.get("support_vectors_")):
            state["support_vectors_"] = np.empty((0, state["n_features_in_"]))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "_kernel_"):
            self._prepare_prediction()

    def _training_set(self, X: Matrix, weights: Floats, is_mapped: bool = False) -> TrainingSet:
        """The solver's settings for checked rows X, which may have come from a memory map."""
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(
                f"With kernel='precomputed', X must be a square matrix; its shape is {X.shape}."
            )
        rows = np.flatnonzero(weights)
        kernel = self._kernel(X, weights)
        landmarks = None
        offers_landmarks = "n_landmarks" in vars(self)
        if self.n_landmarks is not None:
            landmarks = landmarks_for(kernel, choose_landmarks(self, X, rows))
        elif len(rows) > _MANY_ROWS and self.kernel != "linear" and offers_landmarks:
            warn(
                f"An exact kernel fit of {len(rows):,} rows may take hours, as its time grows with "
                "their square. Set n_landmarks, say to 1000, for a time that grows linearly."
            )
        return TrainingSet(
            X,
            rows,
            kernel,
            tol=float(self.tol),
            max_iter=self.max_iter,
            cache_bytes=self._cache_bytes,
            # joblib maps any array over 1 MB, so a small memory map is copied like an array.
            out_of_core=is_lazy(X) or (is_mapped and 8 * X.size > BUFFER_BYTES),
            verbose=bool(self.verbose),
            names=getattr(self, "feature_names_in_", None),
            landmarks=landmarks,
        )

    def _fitted_training_set(self, X: Matrix, weights: Floats) -> TrainingSet:
        """The training set of the finished fit again, from its checked rows."""
        kernel = Kernel(*self._kernel_)
        landmarks = landmarks_for(kernel, self.landmarks_) if hasattr(self, "landmarks_") else None
        return TrainingSet(
            X,
            np.flatnonzero(weights),
            kernel,
            tol=float(self.tol),
            max_iter=self.max_iter,
            cache_bytes=self._cache_bytes,
            landmarks=landmarks,
        )

    def _kernel(self, X: Matrix, weights: Floats) -> Kernel:
        if self.kernel not in ("rbf", "poly"):
            return Kernel(self.kernel)
        gamma = gamma_value(self.gamma, self.kernel, X, weights)
        return Kernel(self.kernel, gamma, int(self.degree), float(self.coef0))

    def _store(
        self,
        training: TrainingSet,
        solutions: Solutions,
        support: Indices,
        dual_coef: Floats,
        sign: float = 1.0,
    ) -> None:
        """Set the attributes that all SVMs have. `sign` turns every score around."""
        kernel = training.kernel
        # The fields of `Kernel`, as a pickle holds only built-in types.
        self._kernel_ = kernel.form, kernel.gamma, kernel.degree, kernel.coef0
        self.gamma_ = kernel.gamma if kernel.form in ("rbf", "poly") else None
        self.support_ = support
        self.support_vectors_ = _support_vectors(training, support)
        self.dual_coef_ = sign * dual_coef + 0.0  # The sum turns -0 into 0.
        self.intercept_ = sign * solutions.intercept
        self._store_coefficients(training, sign * solutions.coef)
        with np.errstate(divide="ignore"):
            self.margin_ = 2 / np.sqrt(solutions.squared_norm)
        self.duality_gap_ = solutions.gap.copy()
        self._prepare_prediction()

    def _store_coefficients(self, training: TrainingSet, coef: Floats) -> None:
        """From the solver's `coef`, set the landmarks' attributes, and w if it is explicit."""
        landmarks = training.landmarks
        if landmarks is not None:
            self.landmarks_ = landmarks.Z
            self.landmark_coef_ = landmarks.on_landmarks(coef)
        if training.kernel.form != "linear":
            return
        if landmarks is not None:
            self.coef_ = landmarks.on_columns(coef)
        elif training.columns is not None:
            self.coef_ = training.columns.expand(coef)
        else:
            self.coef_ = coef

    def _store_single(self, training: TrainingSet, problem: Problems, solution: Solutions) -> None:
        """Set the attributes of an SVM that is one problem, and warn if it fell short."""
        # A regression has two variables for each row, and the row's multiplier is their sum.
        beta = np.bincount(problem.rows, solution.beta).astype(np.float64)
        support = np.flatnonzero(beta)
        self.n_support_ = np.array([len(support)])
        self._store(training, solution, support, beta[None, support])
        self._record_stop(training, solution)

    def _record_stop(self, training: TrainingSet, solutions: Solutions) -> None:
        """Store how the solver ended, and warn if any problem fell short."""
        cures = _CURES.get(str(training.kernel.form), "")
        if hasattr(self, "C_"):
            cures += ", lower C (raise k)"
        reason, advice = with_advice(worst_ending(solutions, training.tol), "raise tol", cures)
        record_stop(self, solutions.n_iter.copy(), reason, advice)

    def _warn_of_narrow_kernel(self, training: TrainingSet, weights: Floats) -> None:
        """Warn if a given gamma leaves new rows out of the fitted model's reach."""
        if self.gamma is not None and is_kernel_too_narrow(training, weights, self.support_):
            warn(
                f"{type(self).__name__} learned nothing from X that holds for new rows: gamma is "
                "so large that the kernel between different rows is nearly 0, and new rows all "
                "score about the same. Leave gamma out, so that it follows the units of X, or "
                "lower it."
            )

    def _group_sizes(self) -> list[int]:
        """The runs of support vectors whose parts of a score are wanted apart."""
        return [len(self.support_)]

    def _prepare_prediction(self) -> None:
        kernel = Kernel(*self._kernel_)
        if hasattr(self, "landmarks_"):
            self._expansion_ = Expansion.of_one_group(kernel, self.landmarks_, self.landmark_coef_)
        else:
            self._expansion_ = Expansion(
                kernel, self.support_vectors_, self.support_, self.dual_coef_, self._group_sizes()
            )

    def _single_values(self, X: Matrix) -> Floats:
        """f at checked rows, for an SVM that is one problem."""
        return self._values(X)[:, 0]

    def _values(self, X: Matrix) -> Floats:
        """f at checked rows: a column for each row of `coef_`, `landmark_coef_` or `dual_coef_`."""
        if hasattr(self, "coef_"):
            return X @ self.coef_.T + self.intercept_
        return self._expansion_.sums(X)[:, 0] + self.intercept_


def _support_vectors(training: TrainingSet, support: Indices) -> Matrix:
    """The rows `support` of X; or none, if they are not at hand, or are large and not needed."""
    X = training.X
    if training.kernel.form == "precomputed":
        return np.empty((0, 0))
    no_rows = np.empty((0, X.shape[1]))
    if training.landmarks is not None:
        return no_rows
    is_on_disk = training.out_of_core and not is_lazy(X)
    is_large = 8 * len(support) * X.shape[1] > BUFFER_BYTES
    if training.kernel.form == "linear" and is_on_disk and is_large:
        return no_rows
    return X[support].astype(np.float64, copy=False)

"""The perceptron classifier."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from ..core.arrays import Data, Floats
from ..core.design.blocks import Scaling
from ..core.design.moments import Moments
from ..core.estimator import fitting
from ..core.reporting import ProgressBar, record_stop, warn_unused
from ..core.threads import single_threaded_blas
from ..core.validation.features import check_features
from ..core.validation.labels import Labels, check_labels, classes_for_partial_fit
from ..core.validation.parameters import BOOLEAN, Rule, one_of
from ..core.validation.targets import as_floats
from .base import LinearClassifier, design_for
from .perceptron_rule import Progress, UpdateRule, Weights, train

# In a stream, a column's weight is shrunk once its scale has grown this many times. Below that,
# a few more updates correct it.
_MAX_SCALE_GROWTH = 4.0


class PerceptronClassifier(LinearClassifier):
    """Seek a separating plane by the rule ``w ← w + eta·Σ (t − o)·x``, with t and o in ±1.

    It stops when no training row is wrong. With more than two classes each has its own weights,
    and o is +1 for the class with the highest score.

    Parameters
    ----------
    eta : float, default=1.0
        The learning rate. From ``init="zeros"`` it only rescales w, and changes no prediction.
    batch_size : int or None, default=None
        The rows in each sum: all of them, a minibatch, or 1 for the online rule.
    shuffle : bool, default=True
        Whether `fit` draws a new order of the minibatches' rows for each epoch, or keeps X's.
    pocket : bool, default=True
        Keep the weights that made the fewest mistakes at the end of an epoch, not the last ones.
    init : {"zeros", "random"}, default="zeros"
        The first weights. Random ones are standard normal.
    standardize : bool, default=True
        Whether the rule runs on standardised columns or on raw ones. `coef_` is for raw ones.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", default=None
        A factor on the weight of each class's rows.
    max_iter : int, default=1000
        The most epochs to run.
    warm_start : bool, default=False
        Go on from the last fit's weights.
    random_state : int, RandomState or None, default=None
        Draws random weights, and the order of minibatches in `fit`. None draws them from
        NumPy's global generator.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    mistakes_curve_ : ndarray of shape (n_iterations,)
        The total weight of the wrong rows after each epoch.
    n_iter_ : int
    converged_ : bool
    stop_reason_ : {"no_mistakes", "max_iter", "partial_fit"}

    See Also
    --------
    HardMarginSVM : The separating plane of widest margin.
    LogisticClassifier : A linear classifier for classes that overlap.

    References
    ----------
    The rule is Rosenblatt's perceptron, and `pocket` is Gallant's pocket algorithm.

    Examples
    --------
    >>> from sklearn_classic import PerceptronClassifier
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> PerceptronClassifier().fit(X, [0, 0, 0, 1]).predict(X)
    array([0, 0, 0, 1])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "shuffle": BOOLEAN,
        "pocket": BOOLEAN,
        "init": one_of("zeros", "random"),
    }

    _last_: tuple[Floats, Floats]
    _columns_: dict[str, Any]
    # For each column, the smallest scale under which its weight has been updated.
    _step_scale_: Floats

    def __init__(
        self,
        eta: float = 1.0,
        *,
        batch_size: int | None = None,
        shuffle: bool = True,
        pocket: bool = True,
        init: str = "zeros",
        standardize: bool = True,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        max_iter: int = 1000,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.eta = eta
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.pocket = pocket
        self.init = init
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        coef_init: Data = None,
        intercept_init: Data = None,
    ) -> Self:
        """Run epochs until no row is wrong, or `max_iter` of them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
        coef_init, intercept_init : array-like, default=None
            The weights to start from, in the units of X, and shaped as `coef_` and `intercept_`.
            With two classes, a vector and a number will do. If only one is given, the other is 0.
            Set ``standardize=False`` for steps in those units too.

        Returns
        -------
        self
        """
        if self.batch_size is None:
            warn_unused(self, ["shuffle"], "with batch_size=None, where all rows make one step")
        X = check_features(self, X, reset=True)
        labels = check_labels(y, X.shape[0], sample_weight, self.class_weight)
        design = design_for(self, X, labels.weights)
        given = self._given_weights(coef_init, intercept_init, len(labels.classes))
        rule = self._rule(design.moments, labels)
        rng = check_random_state(self.random_state)
        start = self._start(rule, labels, rng) if given is None else Progress(given, pocket=given)
        shuffler = rng if self.shuffle else None
        bar = ProgressBar(self.verbose, type(self).__name__, self.max_iter)
        with single_threaded_blas(), bar:
            end, curve = train(
                rule, design, labels.codes, start, self.max_iter, shuffler, bar.update
            )
        self._store(end, labels, design.moments)
        self._step_scale_ = _step_scale(rule.scaling)
        self.mistakes_curve_ = curve
        self._record_stop(curve)
        return self

    def _record_stop(self, curve: Floats) -> None:
        n_iter = len(curve)
        fewest = curve.min()
        if fewest == 0:
            record_stop(self, n_iter, "no_mistakes", None)
            return
        advice = (
            f"mistakes are left after max_iter={n_iter} epochs ({fewest:g} at best). If a plane "
            "separates the classes, raise max_iter. If none does, add QuadraticFeatures, or use "
            "LogisticClassifier or SoftMarginSVM."
        )
        record_stop(self, n_iter, "max_iter", advice)

    @fitting
    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Run one epoch over a chunk of rows, in the order given.

        Columns are standardised by all the rows so far. The pocket is judged on this chunk.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like of shape (n_classes,), default=None
            All the labels that can occur. The first call needs it.
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        is_first = not hasattr(self, "coef_")
        classes = classes_for_partial_fit(self, classes)
        X = check_features(self, X, reset=is_first)
        labels = check_labels(y, X.shape[0], sample_weight, self.class_weight, classes)
        design = design_for(self, X, labels.weights)
        columns = design.moments if is_first else Moments(**self._columns_) + design.moments
        if not is_first:
            self._shrink_stale_weights(columns)
        rule = self._rule(columns, labels)
        start = self._start(rule, labels, check_random_state(self.random_state))
        with single_threaded_blas():
            end, curve = train(rule, design, labels.codes, start, n_epochs=1)
        self._store(end, labels, columns)
        scale = _step_scale(rule.scaling)
        self._step_scale_ = scale if is_first else np.minimum(scale, self._step_scale_)
        self.mistakes_curve_ = curve if is_first else np.append(self.mistakes_curve_, curve)
        self.n_iter_ = len(self.mistakes_curve_)
        self.converged_ = bool(curve[-1] == 0)
        self.stop_reason_ = "no_mistakes" if self.converged_ else "partial_fit"
        return self

    def _given_weights(self, coef: Data, intercept: Data, n_classes: int) -> Weights | None:
        """The caller's initial weights, with zeros for the part that was not given."""
        if coef is None and intercept is None:
            return None
        warn_unused(self, ["init"], "when coef_init or intercept_init is given")
        n_units = 1 if n_classes == 2 else n_classes
        given = Weights(
            _check_initial(coef, (n_units, self.n_features_in_), "coef_init"),
            _check_initial(intercept, (n_units,), "intercept_init"),
        )
        if given.intercept.any() and not self.fit_intercept:
            raise ValueError("intercept_init must be 0 or None with fit_intercept=False.")
        return given

    def _shrink_stale_weights(self, columns: Moments) -> None:
        """Shrink the weights that were learned while a column's spread was far underestimated.

        A step in a raw weight goes as 1 / scale, so later steps could never undo those.
        """
        before = self._scaling(Moments(**self._columns_))
        now = self._scaling(columns)
        stale = now.scale > _MAX_SCALE_GROWTH * self._step_scale_
        coef, intercept = self._last_
        shrunk = coef * np.where(stale, self._step_scale_ / now.scale, 1)
        self._last_ = shrunk, intercept + (coef - shrunk) @ before.center
        self._step_scale_ = np.where(stale, now.scale, self._step_scale_)

    def _scaling(self, columns: Moments) -> Scaling:
        return Scaling.of(columns, bool(self.fit_intercept), self.standardize)

    def _rule(self, columns: Moments, labels: Labels) -> UpdateRule:
        return UpdateRule(self.eta, self._scaling(columns), len(labels.classes), self.batch_size)

    def _start(self, rule: UpdateRule, labels: Labels, rng: np.random.RandomState) -> Progress:
        """Where an earlier fit ended, or else the weights that `init` names."""
        if self._can_resume(labels):
            return Progress(Weights(*self._last_), pocket=Weights(self.coef_, self.intercept_))
        return Progress(rule.initial_weights(rng if self.init == "random" else None))

    def _store(self, end: Progress, labels: Labels, columns: Moments) -> None:
        self.coef_, self.intercept_ = end.pocket if self.pocket and end.pocket else end.last
        self.classes_ = labels.classes
        self._last_ = end.last.coef.copy(), end.last.intercept.copy()
        self._columns_ = asdict(columns)


def _step_scale(scaling: Scaling) -> Floats:
    """Each column's scale. A constant column has none yet, so that of any later chunk is less."""
    return np.where(scaling.constant, np.inf, scaling.scale)


def _check_initial(values: Data, shape: tuple[int, ...], name: str) -> Floats:
    if values is None:
        return np.zeros(shape)
    array = np.array(as_floats(values, name), ndmin=len(shape))
    if array.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}; it has {np.shape(values)}.")
    return array

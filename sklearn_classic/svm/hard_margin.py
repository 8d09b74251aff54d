"""The maximum-margin discriminator."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from ..core.arrays import Data
from ..core.estimator import fitting
from ..core.reporting import record_stop, warn
from ..core.validation.labels import Labels
from ..core.validation.limits import check_size
from ..core.validation.parameters import Rule, one_of
from ..exceptions import NotSeparableError, NotSeparableWarning
from .classifier import SupportVectorClassifier
from .dual.hard_margin.search import HardMarginFit, solve_hard_margins
from .dual.problem import Problems
from .dual.solutions import Solutions
from .dual.training_set import TrainingSet
from .endings import Ending, with_advice, with_failure, worst_ending
from .gamma import Gamma
from .multiclass import class_pairs

# A message names at most this many pairs of classes.
_NAMED_PAIRS = 3


class HardMarginSVM(SupportVectorClassifier):
    """Minimise ``½‖w‖²`` subject to ``y(wᵀx + b) ≥ 1``, or show that no such w exists.

    The classes are separable unless their convex hulls meet. Under the linear kernel, hulls meet
    if they come within 1e-8 of each other on standardised columns. Under any other kernel, and on
    wide rows, the tolerance is 1e-5 of the rows' spread in the kernel's feature space.

    More than two classes are fitted one-vs-one. Weights do not move a hard margin, except
    that a weight of 0 removes its row.

    Parameters
    ----------
    kernel : {"linear", "rbf", "poly", "precomputed"} or callable, default="linear"
    gamma : float, array-like of shape (n_features,), "scale" or "auto", default=None
    degree : int, default=3
    coef0 : float, default=0.0
        The kernel, as in `SoftMarginSVM`.
    on_overlap : {"warn", "raise"}, default="warn"
        What to do with a pair of classes that cannot be separated. "warn" gives a
        `NotSeparableWarning` and fits its soft margin, with k = 1e-6 times the variance of the
        narrowest column, or of the rows in the kernel's feature space. "raise" raises
        `NotSeparableError`.
    tol : float, default=1e-4
        The largest relative duality gap to accept. Linear fits on few columns, and fits on up to
        500 rows, go on to the limit of the arithmetic.
    cache_size : float, default=1000
        The most memory, in MB, to spend on kernel values that may be needed again.
    class_weight : dict or "balanced", default=None
        A factor for the weights of each class's rows.
    max_iter : int, default=None
        The most steps in each of the few soft margins from which a pair's answer is found.
    n_jobs : int, default=None
        How many processes share the pairs of classes.
    verbose : bool, default=False
        Show a progress bar, with the gap.

    Attributes
    ----------
    separable_ : ndarray of bool, of shape (n_pairs,)
    overlap_weights_ : ndarray of shape (n_pairs, n_samples)
        For a pair that is not separable, weights that sum to 1 in each of its classes and give
        both the same mean: a point inside both hulls. Zeros for a pair that is separable.
    k_, C_ : ndarray of shape (n_pairs,)
        0 and infinity for a hard margin; else those of the soft margin, on that pair's rows.
    duality_gap_ : ndarray of shape (n_pairs,)
        (primal − dual) / primal, in whichever of the two problems the pair solves.
    classes_, gamma_, support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_
        As in `SoftMarginSVM`.
    margin_, n_iter_, converged_, stop_reason_
        As in `SoftMarginSVM`.

    See Also
    --------
    SoftMarginSVM : Lets rows cross the margin, at a cost.

    References
    ----------
    K. P. Bennett and E. J. Bredensteiner, "Duality and Geometry in SVM Classifiers", ICML 2000.

    Examples
    --------
    >>> from sklearn_classic import HardMarginSVM
    >>> model = HardMarginSVM().fit([[0, 0], [-1, 1], [2, 0], [3, 1]], [0, 0, 1, 1])
    >>> model.separable_, model.support_, model.margin_.round(6)
    (array([ True]), array([0, 2]), array([2.]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **SupportVectorClassifier._rules,
        "on_overlap": one_of("warn", "raise"),
    }

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "linear",
        gamma: Gamma = None,
        degree: int = 3,
        coef0: float = 0.0,
        on_overlap: str = "warn",
        tol: float = 1e-4,
        cache_size: float = 1000,
        class_weight: Mapping[Any, float] | str | None = None,
        max_iter: int | None = None,
        n_jobs: int | None = None,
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
            class_weight=class_weight,
            n_jobs=n_jobs,
        )
        self.on_overlap = on_overlap

    @fitting
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Find the widest margin for each pair of classes, or where they overlap.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or the kernel matrix, under "precomputed".
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self : HardMarginSVM
        """
        training, labels = self._prepare(X, y, sample_weight)
        problems = self._problems(labels, C=1.0)
        what = f"overlap_weights_ for {len(problems):,} pairs of classes"
        check_size(8 * len(problems) * len(labels.codes), what, "Use SoftMarginSVM.")
        solve = partial(solve_hard_margins, fall_back=self.on_overlap == "warn")
        pairs = [pair for part in self._over_jobs(solve, training, problems) for pair in part]
        solutions = Solutions.joined([pair.solution for pair in pairs])
        self._report_overlap(labels, pairs)
        self._store_model(training, labels, problems, solutions)
        self._store_overlap(labels, problems, pairs)
        reason, advice = with_advice(_ending(pairs, solutions, self.tol), "use SoftMarginSVM")
        record_stop(self, solutions.n_iter, reason, advice)
        if self.converged_:
            self._warn_of_narrow_kernel(training, labels.weights)
            self._warn_of_lost_classes(training)
        return self

    def _warn_of_lost_classes(self, training: TrainingSet) -> None:
        """Warn if the soft margins that stand in for hard ones never predict some class."""
        if self.separable_.all():
            return
        scores = self._scores(training.X)[training.rows]
        predicted = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)
        is_lost = np.bincount(predicted, minlength=len(self.classes_)) == 0
        if is_lost.any():
            warn(
                f"{type(self).__name__} learned nothing from X about "
                f"{self._name_classes(is_lost)}: the soft margin that it fell back on predicts "
                "that class for no training row. Try class_weight='balanced', or another kernel."
            )

    def _report_overlap(self, labels: Labels, pairs: Sequence[HardMarginFit]) -> None:
        classes = labels.classes.tolist()
        failed = {
            f"{classes[first]!r} from {classes[second]!r}": pair
            for first, second, pair in zip(*class_pairs(len(classes)), pairs, strict=True)
            if pair.overlap is not None
        }
        if not failed:
            return
        named = ", or ".join(list(failed)[:_NAMED_PAIRS])
        if len(failed) > _NAMED_PAIRS:
            named += f" ({len(failed)} pairs in all)"
        if all(pair.search_end == "tol" for pair in failed.values()):
            finding = f"No hard margin separates class {named}: their convex hulls overlap."
        else:
            finding = f"No hard margin was found that separates class {named}."
        if self.on_overlap == "raise":
            raise NotSeparableError(
                f"{finding} Use SoftMarginSVM, or on_overlap='warn' to see overlap_weights_."
            )
        warn(
            f"{finding} A soft margin was fitted instead, and overlap_weights_ shows where the "
            "classes meet. Use SoftMarginSVM to choose its regularisation.",
            NotSeparableWarning,
        )

    def _store_overlap(
        self, labels: Labels, problems: Problems, pairs: Sequence[HardMarginFit]
    ) -> None:
        self.separable_ = np.array([pair.overlap is None for pair in pairs])
        self.overlap_weights_ = np.zeros((len(pairs), len(labels.codes)))
        members = np.split(problems.rows, problems.starts[1:])
        for weights, rows, pair in zip(self.overlap_weights_, members, pairs, strict=True):
            if pair.overlap is not None:
                weights[rows] = pair.overlap
        totals = problems.each(np.add, labels.weights[problems.rows])
        self.k_ = np.array([pair.k for pair in pairs])
        with np.errstate(divide="ignore"):
            self.C_ = 0.5 / (self.k_ * totals)


def _ending(pairs: Sequence[HardMarginFit], solutions: Solutions, tol: float) -> Ending:
    """That of the first pair not shown to be separable or to overlap, or else the worst one."""
    for pair in pairs:
        if pair.search_end != "tol":
            finding = (
                "it is not settled whether the classes are separable: their hulls are at most "
                f"{pair.distance:.2g} of the rows' spread apart"
            )
            return Ending(pair.search_end, with_failure(finding, pair.search_failure))
    return worst_ending(solutions, tol)

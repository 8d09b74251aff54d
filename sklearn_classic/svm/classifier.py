"""What the support vector classifiers share: their problems, their attributes, their scores."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from joblib import effective_n_jobs

from ..core.arrays import BLOCK_BYTES, Data, Floats, Mask, Matrix, is_lazy, row_slices
from ..core.classifier import Classifier
from ..core.parallel import map_tasks
from ..core.reporting import ProgressBar, warn
from ..core.validation.features import check_features
from ..core.validation.labels import Labels, check_labels
from ..core.validation.limits import MOST_CLASSES, check_size
from ..core.validation.parameters import Rule, one_of
from .base import KernelMachine
from .dual.problem import Problems, classification_problems
from .dual.solutions import Solutions
from .dual.training_set import TrainingSet
from .kernels.tiles import slices
from .multiclass import class_pairs, one_vs_one, one_vs_rest, pair_sign, votes

# These make a million pairs, which take minutes and gigabytes even on a few rows each.
_MOST_PAIRED_CLASSES = 1500


class SupportVectorClassifier(Classifier, KernelMachine):
    """A classifier of binary problems. Each is a soft margin at `C_`, unless a subclass says."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **KernelMachine._rules,
        "loss": one_of("hinge", "squared_hinge"),
        "multi_class": one_of("ovo", "ovr"),
    }

    C_: Any
    # What a subclass without these parameters does.
    loss = "hinge"
    multi_class = "ovo"

    def __init__(
        self, *, class_weight: Mapping[Any, float] | str | None, n_jobs: int | None, **shared: Any
    ) -> None:
        super().__init__(**shared)
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def __getattr__(self, name: str) -> Any:
        if name in ("predict_proba", "predict_log_proba"):
            raise AttributeError(
                f"{type(self).__name__} has no {name}: an SVM gives scores, not probabilities. "
                "Wrap it in sklearn.calibration.CalibratedClassifierCV, or use decision_function."
            )
        return object.__getattribute__(self, name)

    def pair_scores(self, X: Data) -> Data:
        """Score each row for each pair of classes, as ``SVC(decision_function_shape="ovo")`` does.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        scores : array of shape (n_samples, n_pairs) or (n_samples,)
            The pairs are (0, 1), (0, 2), ..., (1, 2), ..., and a score above 0 means the earlier
            class. With two classes this is `decision_function`.
        """
        return self._map_rows(type(self)._pair_scores, X)

    def _prepare(self, X: Data, y: Data, sample_weight: Data) -> tuple[TrainingSet, Labels]:
        rows = check_features(self, X, reset=True)
        labels = self._check_labels(y, rows.shape[0], sample_weight)
        training = self._training_set(rows, labels.weights, isinstance(X, np.memmap))
        return replace(training, classes=labels.codes), labels

    def _check_labels(self, y: Data, n_rows: int, sample_weight: Data) -> Labels:
        most = _MOST_PAIRED_CLASSES if self.multi_class == "ovo" else MOST_CLASSES
        labels = check_labels(y, n_rows, sample_weight, self.class_weight, most_classes=most)
        n_classes = len(labels.classes)
        # A row has a variable for each other class, and a variable has about eight numbers.
        what = f"The dual problems of {n_classes:,} classes on {n_rows:,} rows"
        check_size(64 * (n_classes - 1) * n_rows, what, "Merge rare classes, or take fewer rows.")
        if self.kernel == "linear":
            is_paired = self.multi_class == "ovo" or n_classes == 2
            n_machines = n_classes * (n_classes - 1) // 2 if is_paired else n_classes
            what = f"coef_ for {'all pairs of ' * is_paired}{n_classes:,} classes"
            cure = (
                "Use SoftMarginSVM with multi_class='ovr'." if is_paired else "Use fewer columns."
            )
            check_size(8 * n_machines * self.n_features_in_, what, cure)
        return labels

    def _is_one_vs_rest(self, labels: Labels) -> bool:
        return self.multi_class == "ovr" and len(labels.classes) > 2

    def _problems(self, labels: Labels, C: float | None = None) -> Problems:
        """The duals of the binary problems, at `C` or else at `C_`."""
        sizes, rows, signs = (one_vs_rest if self._is_one_vs_rest(labels) else one_vs_one)(labels)
        costs = (self.C_ if C is None else C) * labels.weights[rows]
        return classification_problems(sizes, rows, signs, costs, self.loss)

    def _over_jobs(
        self, solve: Callable[..., Any], training: TrainingSet, problems: Problems
    ) -> list[Any]:
        """`solve(training, problems)`, on an equal share of the problems in each of `n_jobs`."""
        # The blocks of a Dask array are spread over its workers already.
        n_jobs = 1 if is_lazy(training.X) else min(effective_n_jobs(self.n_jobs), len(problems))
        if n_jobs == 1:
            return [solve(training, problems)]
        training = replace(training, verbose=False, cache_bytes=training.cache_bytes // n_jobs)
        parts = slices(len(problems), -(-len(problems) // n_jobs))
        results = map_tasks(solve, ((training, problems.part(part)) for part in parts), n_jobs)
        return list(ProgressBar(self.verbose, "SVM", len(parts), iterable=results, unit="job"))

    def _store_fit(
        self, training: TrainingSet, labels: Labels, problems: Problems, solutions: Solutions
    ) -> None:
        """Set the fitted attributes, and warn of a fit that fell short or learned nothing."""
        self._store_model(training, labels, problems, solutions)
        self._record_stop(training, solutions)
        if not self.converged_:
            return
        if solutions.is_constant.any():
            self._warn_of_constant_scores(solutions.is_constant)
        else:
            self._warn_of_narrow_kernel(training, labels.weights)

    def _warn_of_constant_scores(self, constant: Mask) -> None:
        """Warn if some class has no problem whose optimum depends on X."""
        if constant.all():
            what = "learned nothing from X: its optimum is a constant score"
        else:
            if not self._one_vs_rest_:
                learned = np.concatenate(
                    [side[~constant] for side in class_pairs(len(self.classes_))]
                )
                constant = np.bincount(learned, minlength=len(self.classes_)) == 0
            if not constant.any():
                return
            first, *others = self.classes_[constant].tolist()
            more = f" (nor about {len(others)} more)" if others else ""
            what = (
                f"learned nothing from X about class {first!r}{more}: at the optimum, its scores "
                "against the other classes are constant"
            )
        squared = " loss='squared_hinge'," if self.loss == "hinge" else ""
        warn(
            f"{type(self).__name__} {what}. That happens where a class is rare and the signal is "
            f"weak, or in raw units. Try class_weight='balanced',{squared} StandardScaler on X, "
            "another kernel, or a larger C (a smaller k)."
        )

    def _store_model(
        self, training: TrainingSet, labels: Labels, problems: Problems, solutions: Solutions
    ) -> None:
        n_classes, codes, beta = len(labels.classes), labels.codes, solutions.beta
        used = np.flatnonzero(beta)
        rows, owners = problems.rows[used], problems.owners[used]
        support = np.flatnonzero(np.bincount(rows))
        support = support[np.argsort(codes[support], kind="stable")]
        column = np.empty(len(codes), dtype=np.intp)
        column[support] = np.arange(len(support))

        self.classes_, self._one_vs_rest_ = labels.classes, self._is_one_vs_rest(labels)
        self.n_support_ = np.bincount(codes[support], minlength=n_classes)
        if self._one_vs_rest_:
            n_lines, lines, sign = n_classes, owners, 1.0
        else:
            # A vector has a multiplier against each other class, in the order of those classes.
            first, second = (classes[owners] for classes in class_pairs(n_classes))
            lines = np.where(codes[rows] == first, second - 1, first)
            n_lines, sign = n_classes - 1, pair_sign(n_classes)
        dual_coef = np.zeros((n_lines, len(support)))
        dual_coef[lines, column[rows]] = beta[used]
        self._store(training, solutions, support, dual_coef, sign)

    def _group_sizes(self) -> list[int]:
        is_paired = len(self.classes_) > 2 and not (
            self._one_vs_rest_ or hasattr(self, "landmarks_")
        )
        return self.n_support_.tolist() if is_paired else super()._group_sizes()

    def _class_scores(self, values: Floats) -> Floats:
        """`decision_function`, from a column of f for each of `_problems`."""
        return self._decide(
            values if self._one_vs_rest_ else pair_sign(len(self.classes_)) * values
        )

    def _decide(self, scores: Floats) -> Floats:
        if self._one_vs_rest_:
            return scores
        return scores[:, 0] if len(self.classes_) == 2 else votes(scores, len(self.classes_))

    def _scores(self, X: Matrix) -> Floats:
        return np.concatenate([self._decide(scores) for scores in self._binary_scores(X)])

    def _pair_scores(self, X: Matrix) -> Floats:
        if self._one_vs_rest_:
            raise ValueError(
                "This model was fitted with multi_class='ovr', so it has no pairs of classes. "
                "decision_function gives the score of each class against the rest."
            )
        scores = np.concatenate(list(self._binary_scores(X)))
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def _binary_scores(self, X: Matrix) -> Iterator[Floats]:
        """A column for each entry of `intercept_`, for one block of rows at a time."""
        blocks = row_slices(X.shape[0], 2 * len(self.intercept_), 4 * BLOCK_BYTES)
        for block in (X[rows] for rows in blocks) if len(blocks) > 1 else [X]:
            if hasattr(self, "coef_") or len(self._group_sizes()) == 1:
                yield self._values(block)
            else:
                sums = self._expansion_.sums(block)
                first, second = class_pairs(len(self.classes_))
                yield sums[:, first, second - 1] + sums[:, second, first] + self.intercept_

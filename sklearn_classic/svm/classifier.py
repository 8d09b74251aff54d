"""What the support vector classifiers share: their problems, their attributes, their scores."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from joblib import effective_n_jobs

from ..core.arrays import BLOCK_BYTES, Data, Floats, Indices, Mask, Matrix, is_lazy, row_slices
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
from .multiclass import class_pairs, dual_coef_row, one_vs_one, one_vs_rest, pair_sign, votes

# These make a million pairs, which take minutes and gigabytes even on a few rows each.
_MOST_PAIRED_CLASSES = 1500
# The solver holds about eight numbers for each variable.
_BYTES_PER_VARIABLE = 64


class SupportVectorClassifier(Classifier, KernelMachine):
    """A classifier of binary problems: one for each pair of classes, or for each class."""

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
                "Wrap it in CalibratedClassifierLOO, or use decision_function."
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
        training = self._training_set(rows, labels.weights, is_mapped=isinstance(X, np.memmap))
        return replace(training, classes=labels.codes), labels

    def _check_labels(self, y: Data, n_rows: int, sample_weight: Data) -> Labels:
        most = _MOST_PAIRED_CLASSES if self.multi_class == "ovo" else MOST_CLASSES
        labels = check_labels(y, n_rows, sample_weight, self.class_weight, most_classes=most)
        n_classes = len(labels.classes)
        n_variables = (n_classes - 1) * n_rows
        check_size(
            _BYTES_PER_VARIABLE * n_variables,
            f"The dual problems of {n_classes:,} classes on {n_rows:,} rows",
            "Merge rare classes, or take fewer rows.",
        )
        if self.kernel == "linear":
            self._check_size_of_coef(labels)
        return labels

    def _check_size_of_coef(self, labels: Labels) -> None:
        n_classes = len(labels.classes)
        if self._is_one_vs_rest(labels):
            n_problems = n_classes
            what = f"coef_ for {n_classes:,} classes"
            cure = "Use fewer columns."
        else:
            n_problems = math.comb(n_classes, 2)
            what = f"coef_ for all pairs of {n_classes:,} classes"
            cure = "Use SoftMarginSVM with multi_class='ovr'."
        check_size(8 * n_problems * self.n_features_in_, what, cure)

    def _is_one_vs_rest(self, labels: Labels) -> bool:
        return self.multi_class == "ovr" and len(labels.classes) > 2

    def _problems(self, labels: Labels, C: float) -> Problems:
        """The duals of the binary problems."""
        binary = one_vs_rest(labels) if self._is_one_vs_rest(labels) else one_vs_one(labels)
        costs = C * labels.weights[binary.rows]
        return classification_problems(binary.sizes, binary.rows, binary.signs, costs, self.loss)

    def _over_jobs(
        self, solve: Callable[..., Any], training: TrainingSet, problems: Problems
    ) -> list[Any]:
        """`solve(training, problems)`, on an equal share of the problems in each of `n_jobs`."""
        # The blocks of a Dask array are spread over its workers already.
        n_jobs = 1 if is_lazy(training.X) else min(effective_n_jobs(self.n_jobs), len(problems))
        if n_jobs == 1:
            return [solve(training, problems)]
        training = replace(training, verbose=False, cache_bytes=training.cache_bytes // n_jobs)
        parts = slices(len(problems), math.ceil(len(problems) / n_jobs))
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

    def _warn_of_constant_scores(self, is_constant: Mask) -> None:
        """Warn if some class has no problem whose optimum depends on X."""
        is_unlearned = self._classes_with_only(is_constant)
        if is_constant.all():
            what = "learned nothing from X: its optimum is a constant score"
        elif is_unlearned.any():
            what = (
                f"learned nothing from X about {self._name_classes(is_unlearned)}: at the optimum, "
                "its scores against the other classes are constant"
            )
        else:
            return
        squared = " loss='squared_hinge'," if self.loss == "hinge" else ""
        warn(
            f"{type(self).__name__} {what}. That happens where a class is rare and the signal is "
            f"weak, or in raw units. Try class_weight='balanced',{squared} StandardScaler on X, "
            "another kernel, or a larger C (a smaller k)."
        )

    def _classes_with_only(self, problems: Mask) -> Mask:
        """The classes all of whose binary problems are among these."""
        if self._one_vs_rest_:
            return problems
        earlier, later = class_pairs(len(self.classes_))
        has_only_these = np.ones(len(self.classes_), dtype=bool)
        has_only_these[earlier[~problems]] = False
        has_only_these[later[~problems]] = False
        return has_only_these

    def _name_classes(self, which: Mask) -> str:
        """For a message that nothing was learned about them: the first class, and a count."""
        first, *others = self.classes_[which].tolist()
        more = f" (nor about {len(others)} more)" if others else ""
        return f"class {first!r}{more}"

    def _store_model(
        self, training: TrainingSet, labels: Labels, problems: Problems, solutions: Solutions
    ) -> None:
        """Set the attributes of the model, laid out as in SVC."""
        n_classes = len(labels.classes)
        self.classes_ = labels.classes
        self._one_vs_rest_ = self._is_one_vs_rest(labels)

        # 1. Find the multipliers other than 0, with the row of X and the problem of each.
        used = np.flatnonzero(solutions.beta)
        rows = problems.rows[used]
        owners = problems.owners[used]

        # 2. Their rows are the support vectors. Each has a column of `dual_coef_`, class by class.
        support = np.flatnonzero(np.bincount(rows))
        support = support[np.argsort(labels.codes[support], kind="stable")]
        self.n_support_ = np.bincount(labels.codes[support], minlength=n_classes)
        column_of = np.empty(len(labels.codes), dtype=np.intp)
        column_of[support] = np.arange(len(support))

        # 3. Put each multiplier in its row of `dual_coef_`.
        n_lines = n_classes if self._one_vs_rest_ else n_classes - 1
        dual_coef = np.zeros((n_lines, len(support)))
        lines = self._dual_coef_rows(labels.codes[rows], owners)
        dual_coef[lines, column_of[rows]] = solutions.beta[used]
        self._store(training, solutions, support, dual_coef, self._sign)

    def _dual_coef_rows(self, own_class: Indices, owners: Indices) -> Indices:
        """The row of `dual_coef_` of each variable, from its class and its problem."""
        if self._one_vs_rest_:
            return owners
        earlier, later = class_pairs(len(self.classes_))
        other_class = np.where(own_class == earlier[owners], later[owners], earlier[owners])
        return dual_coef_row(own_class, other_class)

    @property
    def _sign(self) -> float:
        """The factor between the solver's f and β, and the scores and multipliers of the model."""
        return 1.0 if self._one_vs_rest_ else pair_sign(len(self.classes_))

    def _sums_by_class(self) -> bool:
        """Whether a pair's score is put together from the kernel sums of its two classes."""
        has_many_pairs = len(self.classes_) > 2 and not self._one_vs_rest_
        has_coef_for_each_pair = hasattr(self, "coef_") or hasattr(self, "landmarks_")
        return has_many_pairs and not has_coef_for_each_pair

    def _group_sizes(self) -> list[int]:
        return self.n_support_.tolist() if self._sums_by_class() else super()._group_sizes()

    def _scores_of_values(self, values: Floats) -> Floats:
        """`decision_function`, from a column of f for each of `_problems`."""
        return self._decide(self._sign * values)

    def _decide(self, scores: Floats) -> Floats:
        """`decision_function`, from `_binary_scores`."""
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
        # With many classes, the sums for all pairs and all rows would not fit in memory.
        parts = row_slices(X.shape[0], 2 * len(self.intercept_), 4 * BLOCK_BYTES)
        blocks = (X[rows] for rows in parts) if len(parts) > 1 else [X]  # Slicing may copy.
        for block in blocks:
            yield self._scores_from_classes(block) if self._sums_by_class() else self._values(block)

    def _scores_from_classes(self, X: Matrix) -> Floats:
        sums = self._expansion_.sums(X)
        earlier, later = class_pairs(len(self.classes_))
        of_earlier = sums[:, earlier, dual_coef_row(earlier, later)]
        of_later = sums[:, later, dual_coef_row(later, earlier)]
        return of_earlier + of_later + self.intercept_

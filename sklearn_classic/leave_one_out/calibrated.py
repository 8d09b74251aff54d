"""Probabilities for a classifier, fitted to its leave-one-out scores."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..core.arrays import Data, Floats
from ..core.classifier import Classifier, logistic_log_probabilities, logistic_probabilities
from ..core.composition import transform, unwrap
from ..core.estimator import fitting
from ..core.reporting import warn
from ..core.validation.labels import check_labels
from ..core.validation.targets import check_weights, in_memory, required
from ..model_selection.relay import each_warning_once
from .base import LeaveOneOutWrapper, require_finite
from .class_scores import class_scores, left_out_class_scores
from .platt import Calibration, calibrate


class CalibratedClassifierLOO(Classifier, LeaveOneOutWrapper):
    """Give a classifier such as an SVM probabilities, from one fit and with no rows set aside.

    A model is too sure of the rows that it was fitted to. So the probabilities are fitted to its
    leave-one-out scores: by Platt's sigmoid for two classes, and for more by a softmax in which
    the classes share the slope. `decision_function` gives their logits, and `predict` the most
    probable class, which near a boundary may not be that of `estimator_`.

    Parameters
    ----------
    estimator : classifier
        One that `leave_one_out_predict` takes, or a Pipeline or search that ends in one. A clone
        is fitted. Earlier steps and a search's choice have seen every row, so if they draw much
        on y, the probabilities are too sure.
    class_weight : dict or "balanced", default=None
        A factor for each class's rows in the fit of the probabilities, which are then those of a
        population with the classes in that mix. It does not reach `estimator`, but 0 deletes a
        class there too. The estimator's own `class_weight` shapes its scores, and leaves the
        probabilities true to the classes' frequencies.

    Attributes
    ----------
    estimator_ : classifier
        The clone, fitted to all rows.
    classes_ : ndarray of shape (n_classes,)
    slopes_ : ndarray of shape (1,) or (2,)
        The factor from the estimator's `decision_function` to the logits. A one-vs-one SVM of more
        than two classes has two: for the least, and for the mean, of a class's `pair_scores`
        against the others. None is negative. If all are 0, the model is constant, and `fit` warns.
    intercepts_ : ndarray of shape (1,) or (n_classes,)
        What is added to the logit of two classes, or to each class's.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Those of `estimator_`, where it has them.

    See Also
    --------
    leave_one_out_predict : The scores behind the probabilities.
    ConformalRegressorLOO : Intervals for a regressor, in the same way.
    sklearn.calibration.CalibratedClassifierCV : Takes any classifier, and fits it to each fold.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_classic import CalibratedClassifierLOO, SoftMarginSVM
    >>> X, y = load_iris(return_X_y=True)
    >>> model = CalibratedClassifierLOO(SoftMarginSVM(kernel="rbf")).fit(X, y)
    >>> model.predict_proba([[5.0, 3.4, 1.5, 0.2], [6.2, 2.8, 4.9, 1.6]]).round(2)
    array([[0.99, 0.01, 0.  ],
           [0.01, 0.51, 0.48]])
    """

    def __init__(
        self, estimator: Any, *, class_weight: Mapping[Any, float] | str | None = None
    ) -> None:
        self.estimator = estimator
        self.class_weight = class_weight

    @fitting
    @each_warning_once()
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the estimator to all rows, and the probabilities to its leave-one-out scores.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or anything else in memory that `estimator` takes.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            Weights count rows, so a row of weight 3 is left out one third at a time. If each row
            is one observation, as in a survey, scale the weights to at most 1. A Pipeline's last
            step gets them; earlier steps do if they request them under metadata routing.

        Returns
        -------
        self : CalibratedClassifierLOO
        """
        # 1. Fit the estimator, and score each row as if it had been left out.
        sample_weight = self._without_deleted_classes(y, sample_weight)
        model, rows = self._fit_estimator(X, y, sample_weight)
        scores = left_out_class_scores(model, rows, y, sample_weight)

        # 2. Weigh the rows. The estimator's own class_weight may have deleted a class.
        n_rows = len(scores)
        given = check_labels(y, n_rows, sample_weight)
        counts = given.weights * np.isin(given.classes, model.classes_)[given.codes]
        labels = check_labels(y, n_rows, counts, self.class_weight)

        # 3. Fit the probabilities.
        require_finite(model, scores, labels.weights)
        used = labels.weights > 0
        calibration = calibrate(
            scores[used], labels.codes[used], counts[used], labels.weights[used]
        )
        self.classes_ = labels.classes
        self.slopes_ = calibration.slopes
        self.intercepts_ = calibration.intercepts
        self._warn_of(calibration, model)
        return self

    def _without_deleted_classes(self, y: Data, sample_weight: Data) -> Data:
        """The weights, with 0 in each class whose `class_weight` is 0.

        Other class weights stay out of them. Leave-one-out would read a weight of 50 as 50 copies,
        and score the row by a model that has seen the other 49.
        """
        if self.class_weight is None:
            return sample_weight
        n_rows = len(np.atleast_1d(in_memory(required(y), "y")))
        is_kept = check_labels(y, n_rows, sample_weight, self.class_weight).weights > 0
        return sample_weight if is_kept.all() else check_weights(sample_weight, n_rows) * is_kept

    def _warn_of(self, calibration: Calibration, model: Any) -> None:
        name = type(self).__name__
        if not calibration.converged:
            warn(
                f"{name} did not converge in the fit of its probabilities. Bring the weights "
                "nearer to each other, or use CalibratedClassifierCV.",
                ConvergenceWarning,
            )
        elif not calibration.slopes.any():
            warn(
                f"{name} learned nothing from X: the leave-one-out scores of "
                f"{type(model).__name__} are no better than chance, so all rows get the same "
                "probabilities. Tune the estimator, or give it more rows of each class."
            )

    def _scores(self, X: Data) -> Floats:
        preprocessing, model = unwrap(self.estimator_)
        logits = class_scores(model, transform(preprocessing, X)) @ self.slopes_ + self.intercepts_
        return logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: Data) -> Floats:
        """Give each class's calibrated probability.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        return logistic_probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Data) -> Floats:
        """Give the logarithms of `predict_proba`, which stay finite where those round to 0.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
        """
        return logistic_log_probabilities(self.decision_function(X))

"""From scores to labels and probabilities, by one rule for every classifier."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from .arrays import Data, Floats, Indices, Matrix
from .estimator import Estimator


def winners(scores: Floats) -> Indices:
    """The index of each row's class. With one score a row, exactly 0 means the first class."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def agreeing(probabilities: Floats, scores: Floats) -> Floats:
    """Break, in place, the ties that rounding makes between probabilities of unequal scores."""
    best = winners(scores)
    rows = np.flatnonzero(probabilities.argmax(axis=1) != best)
    probabilities[rows, best[rows]] = np.nextafter(probabilities[rows].max(axis=1), 2)
    return probabilities


def logistic_probabilities(scores: Floats) -> Floats:
    """One column for each class: the sigmoid of a single score, or the softmax of several."""
    if scores.ndim == 1:
        return agreeing(np.column_stack([expit(-scores), expit(scores)]), scores)
    return agreeing(softmax(scores, axis=1), scores)


def logistic_log_probabilities(scores: Floats) -> Floats:
    """The logarithms of `logistic_probabilities`, which stay finite where those underflow."""
    if scores.ndim == 1:
        return np.column_stack([log_expit(-scores), log_expit(scores)])
    return log_softmax(scores, axis=1)


class Classifier(ClassifierMixin, Estimator):
    """A classifier that is defined by its scores."""

    classes_: NDArray[Any]

    def _scores(self, X: Matrix) -> Floats:
        """Scores of checked rows in memory: a vector for two classes, else a column for each."""
        raise NotImplementedError

    def _labels(self, X: Matrix) -> NDArray[Any]:
        return self.classes_[winners(self._scores(X))]

    def decision_function(self, X: Data) -> Data:
        """Score each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        scores : array of shape (n_samples,) or (n_samples, n_classes)
            With two classes there is one score, and above 0 it means ``classes_[1]``.
        """
        return self._map_rows(type(self)._scores, X)

    def predict(self, X: Data) -> Data:
        """Give each row the class with the highest score.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        labels : array of shape (n_samples,)
        """
        return self._map_rows(type(self)._labels, X)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Give the accuracy of `predict`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        float
        """
        return self._score_by(accuracy_score, X, y, sample_weight)

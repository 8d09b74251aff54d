"""Prediction intervals for a regressor, from its leave-one-out residuals."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Data, Floats
from ..core.estimator import fitting
from ..core.regressor import Regressor
from ..core.validation.parameters import FRACTION
from ..core.validation.targets import check_targets, check_weights
from ..model_selection.relay import each_warning_once
from .base import LeaveOneOutWrapper, require_finite
from .composite import last_step
from .jackknife import half_widths
from .predict import scores_left_out


class ConformalRegressorLOO(Regressor, LeaveOneOutWrapper):
    """Give a regressor intervals for new observations, from one fit and with no rows set aside.

    The interval is the jackknife's: the prediction, plus or minus a quantile of the absolute
    leave-one-out residuals. It assumes no distribution of the noise, but new rows must be drawn as
    the training rows were. It has one width for all rows, so it covers at its level on average,
    and less often where y is noisiest. That is approximate: it needs a model that no single row
    changes much.

    Parameters
    ----------
    estimator : regressor
        One that `leave_one_out_predict` takes, or a Pipeline or search that ends in one. A clone
        is fitted. Earlier steps and a search's choice have seen every row, so if they draw much
        on y, the interval is too narrow.

    Attributes
    ----------
    estimator_ : regressor
        The clone, fitted to all rows.
    residuals_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        Each training row's y, minus its leave-one-out prediction.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Those of `estimator_`, where it has them.

    See Also
    --------
    leave_one_out_predict : The predictions behind the residuals.
    CalibratedClassifierLOO : Probabilities for a classifier, in the same way.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_classic import ConformalRegressorLOO, SVMRegressor
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> model = ConformalRegressorLOO(SVMRegressor(kernel="rbf")).fit(X[:300], y[:300])
    >>> lower, upper = model.predict_interval(X[300:], level=0.9).T
    >>> float(((lower <= y[300:]) & (y[300:] <= upper)).mean().round(2))
    0.91
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(last_step(self.estimator)).target_tags.multi_output
        return tags

    @fitting
    @each_warning_once()
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the estimator to all rows, and keep its leave-one-out residuals.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or anything else in memory that `estimator` takes.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None
            Weights count rows, so a row of weight 3 is left out one third at a time. If each row
            is one observation, as in a survey, scale the weights to at most 1. A Pipeline's last
            step gets them; earlier steps do if they request them under metadata routing.

        Returns
        -------
        self : ConformalRegressorLOO
        """
        model, rows = self._fit_estimator(X, y, sample_weight)
        predictions = scores_left_out(model, rows, y, sample_weight)
        weights = check_weights(sample_weight, len(predictions))
        require_finite(model, predictions, weights)
        targets = check_targets(y, len(predictions), multi_output=True)
        self.residuals_ = targets.reshape(predictions.shape) - predictions
        self._weights_ = weights
        return self

    def _predictions(self, X: Data) -> Floats:
        return self.estimator_.predict(X)

    def predict(self, X: Data) -> Floats:
        """Give the predictions of `estimator_`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        values : ndarray of shape (n_samples,) or (n_samples, n_targets)
        """
        return self._map_rows(type(self)._predictions, X)

    def predict_interval(self, X: Data, level: float = 0.95) -> Floats:
        """Give an interval for a new observation of y at each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        level : float, default=0.95
            The share of new observations to cover, for each target on its own. The fit needs at
            least ``level / (1 − level)`` rows, which is 19 for 0.95.

        Returns
        -------
        bounds : ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and the upper end.
        """
        check_is_fitted(self)
        FRACTION.check("level", level)
        widths = half_widths(self.residuals_, self._weights_, float(level))
        predictions = self.predict(X)
        return np.stack([predictions - widths, predictions + widths], axis=-1)

"""Each training row's prediction, as it would be had the row been left out of the fit."""

from typing import Any

from sklearn.exceptions import ConvergenceWarning

from ..core.arrays import Data, Floats, Matrix, is_lazy
from ..core.composition import naming_target_encoders, transform, unwrap
from ..core.leave_one_out import RESPONSE_METHODS, LeavesOneOut, response
from ..core.reporting import warn
from ..core.validation.parameters import one_of


def leave_one_out_predict(
    model: Any, X: Data, y: Data, *, method: str = "predict", sample_weight: Data = None
) -> Data:
    """Predict each training row as if it had been left out, from the one fit to them all.

    This is what ``cross_val_predict(model, X, y, cv=LeaveOneOut(), method=method)`` gives under
    the same total penalty, with no refit. It is exact for least squares, ridge regression and a
    local model with no grid, and a close approximation for the others.

    Parameters
    ----------
    model : estimator
        A fitted least squares, logistic, local or soft-margin model, or an `SVMRegressor`; or a CV
        estimator, Pipeline or search that ends in one. A Pipeline's earlier steps and a search's
        choice are held fixed.
    X : array-like or sparse matrix of shape (n_samples, n_features)
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        The data that `model` was fitted to. Any others are refused.
    method : {"predict", "decision_function", "predict_proba", "predict_log_proba"}, \
default="predict"
        The method of `model` whose result is wanted.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights of the fit. They count rows: a row loses a weight of 1, or all its weight if
        that is less. So a row of weight 0 gets its ordinary prediction.

    Returns
    -------
    predictions : ndarray
        Of the shape that `method` gives for X.

    See Also
    --------
    CalibratedClassifierLOO : Turns these scores into probabilities.
    ConformalRegressorLOO : Turns their residuals into intervals.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn_classic import SoftMarginSVM, leave_one_out_predict
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = SoftMarginSVM(kernel="rbf", C=100).fit(X, y)
    >>> int((model.predict(X) != y).sum()), int((leave_one_out_predict(model, X, y) != y).sum())
    (0, 20)
    """
    one_of(*RESPONSE_METHODS).check("method", method)
    preprocessing, final = unwrap(model)
    require_leave_one_out(final)
    getattr(final, method)  # A model that lacks it says so before any work is done.
    refuse_dask(X)  # An earlier step would compute it.
    rows = final._checked_rows(transform(preprocessing, X))
    with naming_target_encoders(preprocessing):
        scores = scores_left_out(final, rows, y, sample_weight)
    return response(final, scores, method)


def require_leave_one_out(model: Any) -> None:
    if not isinstance(model, LeavesOneOut):
        raise TypeError(
            f"{type(model).__name__} has no leave-one-out predictions from one fit. The least "
            "squares, logistic and local models, SoftMarginSVM and SVMRegressor have them, alone "
            "or at the end of a Pipeline or of a search with refit=True. For any other model, use "
            "sklearn.model_selection.cross_val_predict."
        )


def refuse_dask(X: Data) -> None:
    if is_lazy(X):
        raise TypeError(
            "Leave-one-out needs the rows in memory, and X is a Dask collection. Pass X.compute()."
        )


def scores_left_out(model: Any, X: Matrix, y: Data, sample_weight: Data) -> Floats:
    """The leave-one-out scores of a model that has them, for its checked training rows."""
    scores = model._leave_one_out_scores(X, y, sample_weight)
    warn_if_unconverged(model)
    return scores


def warn_if_unconverged(model: Any) -> None:
    if not getattr(model, "converged_", True):
        warn(
            f"{type(model).__name__} did not converge, and its leave-one-out predictions hold only "
            "at the optimum. Follow the warning of its fit, or use cross_val_predict.",
            ConvergenceWarning,
        )

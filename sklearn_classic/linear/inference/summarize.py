"""The summary of a model that sits inside a Pipeline or a search."""

from typing import Any

from sklearn.pipeline import Pipeline

from ...core.arrays import Data
from ...core.composition import names_out, naming_target_encoders, transform, unwrap
from ...core.shuffles import in_one_row_order
from .methods.base import Inference
from .summary import Summary


@in_one_row_order
def summarize(model: Any, X: Data = None, y: Data = None, **options: Any) -> Summary:
    """Give the summary of a linear model, alone or at the end of a Pipeline or a search.

    The terms take their names from the earlier steps. After a search, the tests are those of the
    best model alone: they do not allow for its having been chosen.

    Parameters
    ----------
    model : LeastSquaresRegressor, LogisticClassifier, or a Pipeline or search that ends in one
        Fitted.
    X, y : default=None
        The training data, as `model` was given them. Only a robust covariance and
        ``method="profile"`` read them.
    **options
        The other arguments of the model's own `summary`, such as `sample_weight` and `cov_type`.

    Returns
    -------
    summary : Summary

    See Also
    --------
    LeastSquaresRegressor.summary, LogisticClassifier.summary : The options.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import OneHotEncoder
    >>> from sklearn_classic import LeastSquaresRegressor, summarize
    >>> model = make_pipeline(OneHotEncoder(drop="first"), LeastSquaresRegressor())
    >>> summary = summarize(model.fit([["a"], ["a"], ["b"], ["b"]], [1, 2, 5, 8]))
    >>> summary.names.tolist(), summary.estimate.round(2).tolist()
    (['intercept', 'x0_b'], [1.5, 5.0])
    """
    preprocessing, final = unwrap_linear(model, "summarize")
    if options.get("feature_names") is None and not hasattr(final, "feature_names_in_"):
        options["feature_names"] = names_out(preprocessing)
    needs_data = (
        options.get("cov_type", "nonrobust") != "nonrobust"
        or options.get("weights") == "sampling"
        or options.get("method") == "profile"
    )
    if not needs_data:
        for unread in ("sample_weight", "offset"):
            options.pop(unread, None)
        return final.summary(**options)
    with naming_target_encoders(preprocessing):
        return final.summary(None if X is None else transform(preprocessing, X), y, **options)


def unwrap_linear(model: Any, purpose: str) -> tuple[list[Pipeline], Any]:
    """The fitted preprocessing steps, and the model after them, which must have a `summary`."""
    preprocessing, final = unwrap(model)
    if not isinstance(final, Inference):
        raise TypeError(
            f"{purpose} needs a LeastSquaresRegressor or a LogisticClassifier, alone or at the end "
            f"of a Pipeline or of a search with refit=True; got {type(final).__name__}."
        )
    return preprocessing, final

"""The types that a saved model holds, for loaders that refuse what they do not know."""

from scipy import sparse
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRequest

from .. import leave_one_out, linear, local, model_selection, neural, svm


def trusted_types() -> list[str]:
    """List the types that skops must trust to load our models. MLflow saves through skops.

    It holds nothing that you passed in, such as a callable kernel, a splitter or a search's metric.
    ``skops.io.get_untrusted_types`` names those, for you to add.

    Returns
    -------
    names : list of str
        Dotted names, for the `trusted` of ``skops.io.load``, or the `skops_trusted_types` of
        ``mlflow.sklearn.save_model``.

    See Also
    --------
    to_onnx : A model that runs without Python.

    Examples
    --------
    >>> from sklearn_classic.export import trusted_types
    >>> "sklearn_classic.svm.soft_margin.SoftMarginSVM" in trusted_types()
    True
    """
    families = (leave_one_out, linear, local, model_selection, neural, svm)
    public = [getattr(family, name) for family in families for name in family.__all__]
    # Support vectors may be sparse, and a search keeps the scorer that calls `score`.
    held = [sparse.csr_array, type(check_scoring(linear.LeastSquaresRegressor()))]
    # In scikit-learn 1.6 that scorer holds its requests for metadata.
    held += [MetadataRequest, type(MetadataRequest(owner="").score)]
    return sorted(f"{c.__module__}.{c.__name__}" for c in public + held if isinstance(c, type))

"""From a fitted model to an ONNX graph, through skl2onnx."""

from collections.abc import Callable
from copy import copy
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import sklearn
from narwhals.dependencies import is_dask_dataframe
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Data
from ..core.validation.parameters import number
from ..linear import LogisticClassifier


def to_onnx(
    model: Any, X: Data, *, offset: float | None = None, check: bool = True, **options: Any
) -> Any:
    """Convert a fitted model to ONNX, so that it predicts without Python.

    This registers our converters with skl2onnx, and calls its ``convert_sklearn``. It needs the
    extra ``onnx``. A step with no faithful graph is refused by name: local regression, an SVM with
    a callable or precomputed kernel, a classifier with a tuned threshold, or a conformal regressor.

    Parameters
    ----------
    model : estimator
        One of ours, a subclass that predicts as ours does, a Pipeline that holds some, or a search,
        which stands for its best model.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Rows like those that will be predicted; one is enough. float32 gives a float32 graph, and
        other numbers a float64 one. The graph's input is a dense matrix named ``"X"``, but a pandas
        frame gives an input of shape (n_samples, 1) for each column, as a ColumnTransformer needs.
        The graph's metadata then holds ``"input_of_column"``: each column's input, as JSON.
    offset : float, default=None
        One offset for all rows, which is built into the graph of a `LogisticClassifier`. It is
        required if the fit had one; 0 leaves it out.
    check : bool, default=True
        If onnxruntime is installed, run the graph on X, and raise a ValueError if it fails or
        disagrees with the model. The more rows X has, the more this proves.
    **options
        Passed to ``skl2onnx.convert_sklearn``, such as `target_opset`, which must be 14 or later.
        ``options={"raw_scores": True}`` gives a classifier's scores in place of its probabilities.

    Returns
    -------
    graph : onnx.ModelProto
        A classifier's outputs are ``"label"``, and ``"probabilities"`` or, if it has none,
        ``"scores"``. Any other model's is ``"variable"``. All but the labels are matrices.

    See Also
    --------
    trusted_types : For saving a model with skops or MLflow.

    Examples
    --------
    >>> import numpy as np
    >>> from onnxruntime import InferenceSession
    >>> from sklearn_classic import SoftMarginSVM
    >>> from sklearn_classic.export import to_onnx
    >>> years = np.array([[2000.0], [2009.0], [2012.0], [2021.0]])
    >>> model = SoftMarginSVM().fit(years, ["old", "old", "new", "new"])
    >>> session = InferenceSession(to_onnx(model, years).SerializeToString())
    >>> session.run(["label"], {"X": np.array([[2010.4], [2010.6]])})[0].tolist()
    ['old', 'new']
    """
    skl2onnx = import_skl2onnx()
    # These import onnx and skl2onnx, which are optional.
    from . import calibrated, inputs, refusals, registry, workarounds
    from .check import check_graph, expected_output

    # 1. Find the model to convert, and refuse one that would get a wrong graph.
    check_is_fitted(model)
    registry.register()
    model = _map_steps(model, _best_model)
    model = _map_steps(model, calibrated.with_earlier_steps_outside)
    model = _map_steps(model, workarounds.with_signed_labels)
    if offset is not None:
        model = _with_fixed_offset(model, offset)
    refusals.check_convertible(model)
    registry.check_subclasses(model, options.get("custom_conversion_functions") or {})

    # 2. Declare the inputs from X, unless the caller has.
    if is_dask_dataframe(X):
        raise TypeError("to_onnx needs rows in memory, and X is a Dask frame. Pass X.head(300).")
    if hasattr(X, "columns") and len(X):
        # The graph cannot check the names of columns, so `predict` does.
        expected_output(model, X[:1])
    given_types = options.pop("initial_types", None)
    types = given_types or inputs.input_types(X, getattr(model, "feature_names_in_", []))

    # 3. Convert. The caller's converters take the place of ours.
    for option, ours in workarounds.OPTIONS.items():
        options[option] = ours | (options.get(option) or {})
    options.setdefault("name", f"ONNX({type(model).__name__})")
    exported = skl2onnx.convert_sklearn(model, initial_types=types, **options)

    # 4. Mend the finished graph, and give it the inputs of X.
    workarounds.cast_for_zipmap(exported.graph)
    if not given_types:
        inputs.match_inputs(exported.graph, [name for name, _ in types], X)
        if inputs.is_pandas(X):
            inputs.name_inputs(exported, X.columns)

    # 5. Run it against the model.
    if check and X is not None and find_spec("onnxruntime"):
        # skl2onnx takes this option at the top level, or under a class, an id or a step's name.
        has_raw_scores = "raw_scores" in str(options.get("options"))
        check_graph(exported, model, X, has_raw_scores)
    return exported


def import_skl2onnx() -> Any:
    """The module skl2onnx, or an ImportError that gives the reason and the cure."""
    try:
        return import_module("skl2onnx")
    except ImportError as error:
        raise ImportError(
            f"to_onnx cannot import skl2onnx: {error}. Install sklearn-classic with the extra "
            "`onnx`, which gives skl2onnx and a scikit-learn that it supports. skl2onnx 1.20 needs "
            f"scikit-learn before 1.10, and this is {sklearn.__version__}."
        ) from error


def _best_model(model: Any) -> Any:
    """The best model of a search, or any other model as it is."""
    if not (hasattr(model, "best_params_") and hasattr(model, "refit")):
        return model
    if not hasattr(model, "best_estimator_"):
        raise ValueError("A search with refit=False has no best model to convert.")
    return _map_steps(model.best_estimator_, _best_model)


def _with_fixed_offset(model: Any, offset: float) -> Any:
    """A copy of a logistic model, or of a Pipeline that ends in one, with b raised by `offset`."""
    number().check("offset", offset)
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return Pipeline([*model.steps[:-1], (name, _with_fixed_offset(last, offset))])
    if not isinstance(model, LogisticClassifier) or len(model.classes_) > 2:
        raise ValueError("offset is for a LogisticClassifier of two classes.")
    model = copy(model)
    model.intercept_ = model.intercept_ + offset
    model._has_offset_ = False
    return model


def _map_steps(model: Any, replace: Callable[[Any], Any]) -> Any:
    """Replace each step. A Pipeline with no change keeps its identity, which options refer to."""
    if not isinstance(model, Pipeline):
        return replace(model)
    steps = [(name, _map_steps(step, replace)) for name, step in model.steps]
    return model if steps == list(model.steps) else Pipeline(steps)

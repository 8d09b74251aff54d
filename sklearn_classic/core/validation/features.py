"""Checking X, with errors that name the column at fault."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from narwhals.dependencies import is_dask_dataframe, is_pandas_dataframe, is_polars_dataframe
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from ..arrays import Data, Floats, Matrix, is_lazy, row_slices
from ..threads import WARNING_FILTERS_LOCK
from .columns import (
    FRAME_CURE,
    as_frame,
    column_label,
    refuse_dates,
    refuse_text,
    warn_of_categories,
)

_FLOATS = [np.float64, np.float32]


def check_features(estimator: BaseEstimator, X: Data, *, reset: bool) -> Matrix:
    """Return X as finite rows of numbers, with no copy where it already is that.

    The result is float32 or float64, but a memory map or a Dask array keeps its own type, so that
    it can be cast one block at a time. Sparse input becomes a CSR array with sorted indices.
    """
    if _needs_no_conversion(estimator, X, reset):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        return _require_finite(X, None)
    if is_lazy(X):
        return _check_lazy(estimator, X, reset)
    rows = _numeric_frame_values(X)
    if rows is not None:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return _require_finite(rows, X.columns)
    frame = as_frame(X)
    refuse_dates(X, frame)
    mapped = isinstance(X, np.memmap) and X.dtype.kind in "biuf"
    try:
        with WARNING_FILTERS_LOCK:
            rows = validate_data(
                estimator,
                X,
                reset=reset,
                accept_sparse="csr" if estimator.__sklearn_tags__().input_tags.sparse else False,
                dtype=None if mapped else _FLOATS,
                ensure_all_finite=False,
            )
    except (TypeError, ValueError):
        refuse_text(X, frame)
        raise
    names = getattr(estimator, "feature_names_in_", None) if frame is None else frame.columns
    if np.ma.is_masked(X):
        rows = np.ma.array(rows, mask=X.mask)
    rows = _checked_block(rows, names)
    if reset and frame is not None:
        warn_of_categories(frame)
    return rows


def _needs_no_conversion(estimator: BaseEstimator, X: Data, reset: bool) -> bool:
    """Whether `validate_data` would only count the columns. It costs more than a small predict."""
    return (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.size > 0
        and X.dtype in _FLOATS
        and not hasattr(estimator, "feature_names_in_")
        and (reset or X.shape[1] == getattr(estimator, "n_features_in_", None))
    )


def _numeric_frame_values(X: Data) -> Floats | None:
    """The values of a pandas or polars frame of numbers, and None for any other input.

    Such a frame needs only its names checked. Inspecting each column costs more than a prediction.
    """
    if is_polars_dataframe(X) and not X.is_empty():
        if all(dtype.is_float() or dtype.is_integer() for dtype in X.dtypes):
            return np.asarray(X.to_numpy(), dtype=np.float64)
    elif is_pandas_dataframe(X) and X.size and X.columns.is_unique:
        dtypes = set(X.dtypes)
        # Nullable types name their NumPy counterpart. As in `check_array`, they become float64.
        plain = {getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes}
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in plain):
            is_single = plain == dtypes and np.result_type(*plain) == np.float32
            return X.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)
    return None


def _check_lazy(estimator: BaseEstimator, X: Data, reset: bool) -> Matrix:
    name = type(estimator).__name__
    if not estimator._takes_dask:
        raise TypeError(
            f"{name} needs its rows in memory with these parameters, and X is a Dask collection. "
            "Pass X.compute(), or a sample of it. These take Dask arrays and frames: "
            "LeastSquaresRegressor, LeastSquaresClassifier, LogisticClassifier, the linear "
            "SoftMarginSVM and, with n_landmarks, SoftMarginSVM, SVMRegressor and their CV forms."
        )
    names = None
    if is_dask_dataframe(X):
        names = list(X.columns)
        # A frame in memory with the same columns, from which scikit-learn can read their names.
        header = X.dtypes.to_frame().T
        for index, dtype in enumerate(X.dtypes):
            if dtype.kind not in "biuf":
                raise ValueError(
                    f"X has the type {dtype} in {column_label(names, index)}, and needs numbers. "
                    "Drop that column, or encode it, as with dask.dataframe.get_dummies."
                )
        X = X.astype(np.float32 if set(X.dtypes) == {np.dtype(np.float32)} else np.float64)
        X = X.to_dask_array()
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError(f"X must be a 2-D array of numbers; got {X.ndim}-D, of type {X.dtype}.")
    if np.isnan(X.shape[1]) or (reset and np.isnan(X.shape[0])):
        X = X.copy().compute_chunk_sizes()
    if 0 in X.shape:
        raise ValueError(f"X needs at least one row and one column; its shape is {X.shape}.")
    validate_data(estimator, X if names is None else header, reset=reset, skip_check_array=True)
    return X.rechunk({1: -1}).map_blocks(partial(_checked_block, names=names), dtype=X.dtype)


def _checked_block(X: Matrix, names: Sequence[str] | None) -> Matrix:
    """Rows of numbers in memory, as a plain array or a CSR array, with none of them missing."""
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not X.has_canonical_format:
            # SciPy would otherwise sort the caller's arrays in place, at its first need.
            X = X.copy()
            X.sum_duplicates()
    elif np.ma.isMaskedArray(X):
        X = np.where(X.mask, np.nan, X.data) if X.mask.any() else X.data
    return _require_finite(X, names)


def _require_finite(X: Matrix, names: Sequence[str] | None) -> Matrix:
    blocks = [X.data] if sparse.issparse(X) else (X[rows] for rows in row_slices(*X.shape))
    for block in blocks:
        if not np.isfinite(block).all():
            first = np.argmin(np.isfinite(block))
            column = X.indices[first] if sparse.issparse(X) else first % X.shape[1]
            is_missing = np.isnan(block.flat[first])
            fault = "NaN (a missing value)" if is_missing else "infinity"
            raise ValueError(
                f"X contains {fault} in {column_label(names, column)}. Drop those rows, "
                "or fill them in, for instance with sklearn.impute.SimpleImputer."
                + (f" {FRAME_CURE}" if is_missing else "")
            )
    return X

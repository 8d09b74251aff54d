"""The kinds of array that pass through the package."""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Item = TypeVar("Item")
Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
# Checked rows: a NumPy array, a CSR array, or a Dask array that is chunked by rows only.
Matrix: TypeAlias = Any
# Whatever the caller passed, or gets back: arrays, lists, frames, sparse or Dask arrays.
Data: TypeAlias = Any

# The spacing of float64 numbers just above 1.
EPSILON = float(np.finfo(np.float64).eps)

# The sizes, in bytes, by which every family cuts its work. A tile stays in one core's own cache,
# and a block of rows in the cache that the cores share.
TILE_BYTES = 2**19
BLOCK_BYTES = 2**22
# A working copy of this size is small beside memory, and hides the fixed cost of a call.
BUFFER_BYTES = 2**24
# Centring implicitly, as X @ v - mean @ v, loses log10(|mean| / std) digits. Above this ratio a
# column is centred explicitly. Such a column is over 94% non-zero, so sparse rows stay sparse.
FAR = 4.0


def is_lazy(data: Data) -> bool:
    """Tell a Dask collection from other input, without importing Dask."""
    dask = sys.modules.get("dask")
    return dask is not None and dask.is_dask_collection(data)


def row_slices(n_rows: int, n_columns: int, block_bytes: int = BLOCK_BYTES) -> list[slice]:
    """Cut rows into blocks of about `block_bytes` in float64."""
    # `gen_batches` refuses 0 rows, and its checks take longer than a prediction for one row.
    step = max(1, block_bytes // (8 * max(1, n_columns)))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def even_parts(items: Sequence[Item], count: int) -> list[Sequence[Item]]:
    """At most `count` consecutive slices of nearly equal length, none of them empty."""
    count = min(count, len(items))
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


def dense(X: Data) -> NDArray[Any]:
    """Sparse or dense rows as an array."""
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def shifted(rows: Matrix, center: Floats) -> Matrix:
    """Rows minus `center`, in float64. Sparse rows fill only the columns where it is not 0."""
    if not sparse.issparse(rows):
        return np.subtract(rows, center, dtype=np.float64)
    rows = rows.astype(np.float64)
    if not center.any():
        return rows
    return rows - sparse.csr_array(np.ones((rows.shape[0], 1))) @ sparse.csr_array(center[None])

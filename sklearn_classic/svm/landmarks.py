"""The parameter `n_landmarks`: its check, and the choice of the landmarks."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, check_random_state

from ..core.arrays import Data, Indices, Matrix, dense
from ..core.design.storage import stored_rows
from ..core.validation.limits import check_size
from ..core.validation.parameters import NONE, Rule, integer

N_LANDMARKS = (
    NONE
    | integer(1)
    | Rule("a table with a landmark in each row", lambda value: np.ndim(value) == 2)
)
# The solver holds about this many matrices of the size of K(Z, Z) at once.
_MATRICES_HELD = 4


def choose_landmarks(model: Any, X: Matrix, rows: Indices) -> Matrix:
    """The landmarks that `model` names, or so many of the `rows` of X, as float64 in X's format."""
    if model.kernel == "precomputed":
        raise ValueError("n_landmarks needs the rows themselves, and not kernel='precomputed'.")
    is_table = np.ndim(model.n_landmarks) > 0
    count = np.shape(model.n_landmarks)[0] if is_table else min(model.n_landmarks, len(rows))
    what = f"The kernel matrix of {count:,} landmarks"
    check_size(_MATRICES_HELD * 8 * count**2, what, "Lower n_landmarks.")
    if is_table:
        Z = _checked_table(model.n_landmarks, X, getattr(model, "feature_names_in_", None))
        is_sparse = sparse.issparse(stored_rows(X).take(rows[:1]))  # X may be a Dask array.
        return sparse.csr_array(Z) if is_sparse else dense(Z)
    drawn = check_random_state(model.random_state).choice(rows, count, replace=False)
    return stored_rows(X).take(np.sort(drawn)).astype(np.float64)


def _checked_table(given: Data, X: Matrix, names: np.ndarray | None) -> Matrix:
    """A copy of the `given` landmarks, which must have the columns of X, with their `names`."""
    if names is not None and list(getattr(given, "columns", names)) != list(names):
        raise ValueError("n_landmarks must have the columns of X, in the same order.")
    Z = check_array(
        given, accept_sparse="csr", dtype=np.float64, copy=True, input_name="n_landmarks"
    )
    if Z.shape[1] != X.shape[1]:
        raise ValueError(f"n_landmarks has {Z.shape[1]} columns, and X has {X.shape[1]}.")
    return Z

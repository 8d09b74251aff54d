"""The rows of one split, in the containers that the caller gave."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from narwhals.dependencies import is_into_dataframe
from sklearn.utils import indexable

from ..core.arrays import Data, Indices
from .release import UNCUT_METADATA

Part = Literal["train", "test"]


def count_rows(data: Data) -> int | None:
    """The number of rows, or None for something that has none."""
    if hasattr(data, "shape"):
        return data.shape[0] if len(data.shape) else None
    if hasattr(data, "__len__"):
        return None if isinstance(data, str | Mapping) else len(data)
    return count_rows(np.asarray(data)) if hasattr(data, "__array__") else None


def take(data: Data, rows: Indices) -> Data:
    """A copy of some rows of an array, a sparse matrix, a frame, a series or a list."""
    if hasattr(data, "iloc") or type(data).__module__.startswith("pyarrow"):
        return data.take(rows)
    return data[rows] if hasattr(data, "shape") else [data[row] for row in rows]


@dataclass(frozen=True)
class Split:
    """All rows, and which of them train and which are held out. Every method returns a new copy.

    `train` is None if it is all the other rows in order, so that leaving out each row or group in
    turn takes memory linear in the rows.
    """

    index: int
    X: Data
    y: Data
    train: Indices | None
    test: Indices

    def indices(self, part: Part) -> Indices:
        if part == "test":
            return self.test
        if self.train is None:
            return np.delete(np.arange(count_rows(self.X) or 0), self.test)
        return self.train

    def features(self, part: Part, pairwise: bool) -> Data:
        """Rows of X. A `pairwise` X is a kernel matrix, and keeps only the training columns."""
        if not pairwise:
            return take(self.X, self.indices(part))
        kernel = np.asarray(self.X) if is_into_dataframe(self.X) else self.X
        return kernel[np.ix_(self.indices(part), self.indices("train"))]

    def targets(self, part: Part) -> Data:
        return None if self.y is None else take(self.y, self.indices(part))

    def metadata(self, part: Part, params: Mapping[str, Any]) -> dict[str, Any]:
        """`params`, with those that have a value for each row of X cut down to this part."""
        n_rows = count_rows(self.X)
        return {
            name: take(indexable(value)[0], self.indices(part))
            if name not in UNCUT_METADATA and count_rows(value) == n_rows
            else value
            for name, value in params.items()
        }


def make_splits(cv: Any, X: Data, y: Data, params: Mapping[str, Any]) -> list[Split]:
    """The splits of a splitter from `check_cv`, which may give indices or masks."""
    all_rows = np.arange(count_rows(X) or 0)
    splits = []
    for index, pair in enumerate(cv.split(X, y, **params)):
        # NumPy would read a tuple as one index for each axis.
        train, test = (all_rows[list(rows) if isinstance(rows, tuple) else rows] for rows in pair)
        is_rest = np.array_equal(train, np.delete(all_rows, test))
        splits.append(Split(index, X, y, None if is_rest else train, test))
    if not splits:
        raise ValueError(
            "No fits were performed: cv gives no folds. A generator can be used only once, so pass "
            "a list."
        )
    n_splits = cv.get_n_splits(X, y, **params)
    if len(splits) != n_splits:
        raise ValueError(
            f"cv.split and cv.get_n_splits return inconsistent results: {len(splits)} splits, "
            f"where {n_splits} were announced."
        )
    return splits

"""Dask frames whose rows come in another order each time that they are computed.

`merge`, `sort_values`, `set_index` and `drop_duplicates` shuffle rows between partitions. Dask
repeats the shuffle for each `compute`, so X from one and y from another do not match. Nor do two
passes over X. Such a frame is therefore computed once, with all its columns, and kept for the call.
"""

import functools
import inspect
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import joblib
import numpy as np

from .arrays import Data, is_lazy
from .reporting import warn

Function = TypeVar("Function", bound=Callable[..., Any])

# How Dask names the task that starts a shuffle: on disk, on a cluster (two kinds), by tasks, and
# in a broadcast join. A frame that was persisted has none of these left.
_SHUFFLE_TASKS = (
    "zpartd",
    "shuffle-transfer",
    "hash-join-transfer",
    "group-taskshuffle",
    "inter-broadcastjoin",
)
# The arguments that have a value for each row of X.
_BESIDE_X = ("y", "sample_weight", "offset", "groups")
_CAUSE = (
    "comes from a Dask shuffle, such as merge, sort_values or set_index, which gives the rows "
    "another order each time that they are computed"
)
_CURE = "Call frame = frame.persist() first, and take every column from that frame."


def _count_shuffles(data: Data) -> int:
    """How many shuffles computing `data` would run."""
    if not is_lazy(data):
        return 0
    names = {key[0] if isinstance(key, tuple) else key for key in data.__dask_graph__()}
    return sum(str(name).startswith(_SHUFFLE_TASKS) for name in names)


def refuse_shuffled(data: Data, name: str) -> None:
    """Refuse to compute `data` alone, if its rows would then match no others."""
    if _count_shuffles(data):
        raise _mismatch(name)


def warn_if_shuffled(X: Data) -> None:
    """Warn that a result for each row of X will match no other column."""
    if _count_shuffles(X):
        warn(f"X {_CAUSE}. So the predictions will not line up with its columns. {_CURE}")


def _mismatch(name: str) -> ValueError:
    return ValueError(f"{name} {_CAUSE}. So X and the values beside it would not match. {_CURE}")


def in_one_row_order(function: Function) -> Function:
    """Give a function of (model, X, ...) a shuffled X and its columns from one computation."""
    names = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(names, args, strict=False)) | kwargs
        model = given.get(names[0])
        if not _is_frame(given.get("X")) or not getattr(model, "_takes_dask", True):
            return function(*args, **kwargs)
        beside = {name: given[name] for name in _BESIDE_X if name in given}
        X, beside = _computed_together(given["X"], beside)
        return function(**(given | beside | {"X": X}))

    return cast(Function, wrapper)


def _computed_together(X: Data, beside: dict[str, Data]) -> tuple[Data, dict[str, Data]]:
    """X and the values beside it, from one run of their shuffle. Other input is returned as it is.

    X stays a Dask frame, and the rest comes into memory.
    """
    n_shuffles = _count_shuffles(X.optimize())
    if n_shuffles == 0:
        return X, beside
    import dask.dataframe as dd
    import pandas as pd

    columns = {name: values for name, values in beside.items() if _has_rows(values)}
    for values in columns.values():
        if not _is_frame(values) or values.npartitions != X.npartitions:
            raise _mismatch("X")
    partitions = dd.map_partitions(
        _Partition.of,
        X,
        *columns.values(),
        meta=pd.DataFrame(),
        align_dataframes=False,
        enforce_metadata=False,
    ).optimize()
    # They share their shuffles only if all of them together need as many as each one does.
    for each in (partitions, *(values.optimize() for values in columns.values())):
        if _count_shuffles(each) != n_shuffles:
            raise _mismatch("X")

    keep = _keep_on_workers if _is_on_cluster() else _keep_on_disk
    rows, kept = keep(partitions.to_delayed(optimize_graph=False))
    for index, name in enumerate(columns):
        columns[name] = pd.concat([part.beside[index] for part in kept], ignore_index=True)
    return dd.from_delayed(rows), beside | columns


def _is_frame(data: Data) -> bool:
    """Whether `data` is a Dask DataFrame or Series."""
    return is_lazy(data) and hasattr(data, "map_partitions")


def _has_rows(values: Data) -> bool:
    """False for None, and for one number that serves every row."""
    return values is not None and not np.isscalar(values)


def _is_on_cluster() -> bool:
    from dask.base import get_scheduler

    return getattr(get_scheduler(), "__module__", "").startswith("distributed")


class _Partition(NamedTuple):
    """Some rows of X, and the values beside them. `stamp` is new each time they are computed."""

    stamp: str
    X: Data
    beside: list[Data]

    @classmethod
    def of(cls, X: Data, *beside: Data) -> "_Partition":
        # A column that is not copied may be a view, which keeps the whole partition in memory.
        return cls(uuid.uuid4().hex, X, [values.copy() for values in beside])

    def without_rows(self) -> "_Partition":
        return self._replace(X=None)

    def rows_if(self, stamp: str) -> Data:
        if stamp != self.stamp:
            raise RuntimeError(
                "A worker was lost, and Dask shuffled its rows into another order. Try again, or "
                "write the frame with to_parquet, and read it back."
            )
        return self.X


def _keep_on_workers(partitions: Sequence[Any]) -> tuple[list[Any], Sequence[_Partition]]:
    """Compute the partitions. Return a task that gives each one's X, and the rest of each."""
    import dask

    persisted = dask.persist(*partitions)
    kept = dask.compute(*map(dask.delayed(_Partition.without_rows), persisted))
    read = dask.delayed(_Partition.rows_if)
    return [read(each, part.stamp) for each, part in zip(persisted, kept, strict=True)], kept


def _keep_on_disk(partitions: Sequence[Any]) -> tuple[list[Any], Sequence[_Partition]]:
    """As `_keep_on_workers`. With no cluster, `persist` would put all of X in our own memory."""
    import dask

    folder = _Folder(dask.config.get("temporary_directory", None))
    kept = dask.compute(*map(dask.delayed(folder.save), partitions))
    return [dask.delayed(folder.load)(part.stamp) for part in kept], kept


class _Folder:
    """A private temporary folder, which is deleted with the last task that can read from it."""

    def __init__(self, parent: str | None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="sklearn_classic-", dir=parent))
        weakref.finalize(self, shutil.rmtree, self.path)

    def save(self, partition: _Partition) -> _Partition:
        joblib.dump(partition.X, self.path / partition.stamp)
        return partition.without_rows()

    def load(self, stamp: str) -> Data:
        return joblib.load(self.path / stamp)

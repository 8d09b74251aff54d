"""The groups of rows that effects are averaged within."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from ....core.arrays import Indices
from ..terms import listed
from .table import Table, distinct, label_of

# The table's covariance has the square of its number of rows: here 200 MB.
_MOST_EFFECTS = 5000


@dataclass(frozen=True)
class Group:
    """Some rows, and the end of the names of their effects, such as " | sex=f"."""

    suffix: str
    rows: Indices


def groups_of(table: Table, by: str | int | None, names: list[str]) -> list[Group]:
    """A group for each value of the column `by`, or a single one of all rows."""
    if by is None:
        return [Group("", np.arange(table.n_rows))]
    column = _position(table, by, names)
    values = table.column(column).tolist()
    levels = distinct(values, table.declared_levels(column))
    if len(levels) * table.n_columns > _MOST_EFFECTS:
        raise ValueError(
            f"by={by!r} makes {len(levels):,} groups, too many for a table of every effect in "
            "each. Group by a column with fewer values."
        )
    labels = np.array([label_of(value) for value in values])
    return [
        Group(f" | {names[column]}={label}", np.flatnonzero(labels == label))
        for label in map(label_of, levels)
    ]


def _position(table: Table, by: object, names: list[str]) -> int:
    if isinstance(by, str) and by in names:
        return names.index(by)
    labels = table.names or list(range(table.n_columns))
    if isinstance(by, str | Integral) and not isinstance(by, bool) and by in labels:
        return labels.index(by)
    raise ValueError(
        f"by must be the name of one column of X, or its index in an array; got {by!r}. The "
        f"columns are {listed(map(repr, names))}."
    )

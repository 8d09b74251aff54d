"""Merging variables that differ only in their bounds, as those of repeated rows do."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Floats, Indices
from .problem import Problems


@dataclass(frozen=True)
class Merged:
    """Smaller `problems` with the same optima. Variable i is a part of variable `groups[i]`.

    `groups` is None where no row repeats.
    """

    problems: Problems
    original: Problems
    groups: Indices | None = None

    def gather(self, beta: Floats) -> Floats:
        """From the original variables to the merged ones."""
        return beta if self.groups is None else np.bincount(self.groups, beta).astype(np.float64)

    def scatter(self, beta: Floats) -> Floats:
        """Back again, in proportion to the costs. A group at its bound puts all at theirs."""
        if self.groups is None:
            return beta
        return (beta / self.problems.costs)[self.groups] * self.original.costs


def merge(problems: Problems, copies: Indices) -> Merged:
    """Join a problem's variables of equal linear term and sign, whose rows have equal `copies`."""
    copies = copies[problems.rows]
    if (copies == problems.rows).all():
        return Merged(problems, problems)
    # One integer for the problem, the row and the sign is quicker to sort than three.
    keys = 2 * (problems.owners * (copies.max() + 1) + copies) + (problems.upper > 0)
    order = np.lexsort([problems.linear, keys])
    differs = (np.diff(keys[order]) != 0) | (np.diff(problems.linear[order]) != 0)
    opens_group = np.concatenate([[True], differs])
    groups = np.empty(len(copies), dtype=np.intp)
    groups[order] = np.cumsum(opens_group) - 1
    leaders = order[opens_group]
    merged = replace(
        problems,
        sizes=np.bincount(problems.owners[leaders]),
        rows=copies[leaders],
        linear=problems.linear[leaders],
        lower=np.bincount(groups, problems.lower).astype(np.float64),
        upper=np.bincount(groups, problems.upper).astype(np.float64),
        diagonal=None if problems.diagonal is None else 1 / np.bincount(groups, problems.costs),
    )
    return Merged(merged, problems, groups)

"""Merging variables that differ only in their bounds, as those of repeated rows do."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..core.arrays import Floats, Indices, Matrix, row_slices
from .problem import DualProblem


def first_copies(X: Matrix, rows: Indices) -> Indices:
    """For each of `rows`, the first of them that is equal to it in X."""
    direction = np.random.default_rng(0).normal(size=X.shape[1])
    width = 1 if sparse.issparse(X) else X.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        keys = [_project(X[rows[part]], direction) for part in row_slices(len(rows), width)]
    _, first, group = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    copies = rows[first[group]]
    claims = np.flatnonzero(copies != rows)
    for part in row_slices(len(claims), width):
        places = claims[part]
        differences = np.asarray((X[rows[places]] != X[copies[places]]).sum(axis=1)).ravel()
        copies[places[differences > 0]] = rows[places[differences > 0]]
    return copies


def _project(block: Matrix, direction: Floats) -> Floats:
    # Unlike BLAS, these products round a row the same way wherever it stands.
    return block @ direction if sparse.issparse(block) else np.einsum("ij,j->i", block, direction)


@dataclass(frozen=True)
class Merged:
    """A smaller problem with the same optimum. Variable i is a part of variable `groups[i]`."""

    problem: DualProblem
    original: DualProblem
    groups: Indices

    def gather(self, beta: Floats) -> Floats:
        """From the original variables to the merged ones."""
        return np.clip(np.bincount(self.groups, beta), self.problem.lower, self.problem.upper)

    def spread(self, beta: Floats) -> Floats:
        """Back again, in proportion to the bounds. A group at its bound puts all at theirs."""
        filled = beta / (self.problem.upper - self.problem.lower)
        return filled[self.groups] * (self.original.upper - self.original.lower)


def merge(problem: DualProblem, copies: Indices) -> Merged:
    """Join the variables that have equal linear terms, signs and `copies` of their rows."""
    keys = np.stack([problem.upper > 0, problem.linear, copies])
    order = np.lexsort(keys)
    opens = np.concatenate([[True], np.diff(keys[:, order]).any(axis=0)])
    groups = np.empty(len(problem), dtype=np.intp)
    groups[order] = np.cumsum(opens) - 1
    leaders = order[opens]
    merged = DualProblem(
        copies[leaders],
        problem.linear[leaders],
        np.bincount(groups, problem.lower).astype(np.float64),
        np.bincount(groups, problem.upper).astype(np.float64),
    )
    return Merged(merged, problem, groups)

"""Multiclass decision boundaries, located more finely than the grid's spacing.

A contour of the scores would do if they were continuous. One-vs-one votes and trees jump, and
their contours are staircases. So each edge of the grid whose ends differ in class is bisected.
"""

from collections.abc import Callable

import numpy as np

from ..core.arrays import Floats, Indices

# Enough to locate a crossing to a thousandth of a cell.
_BISECTIONS = 10
# The edges of a cell, each from one corner to another, as steps along the grid's two axes.
_EDGES = np.array([[(0, 0), (0, 1)], [(1, 0), (1, 1)], [(0, 0), (1, 0)], [(0, 1), (1, 1)]])


def trace_boundaries(
    classify: Callable[[Floats], Indices], points: Floats, regions: Indices, n_classes: int
) -> list[Floats]:
    """For each class, the segments of its boundary, of shape (n_segments, 2, 2).

    `points`, of shape (m, m, 2), is the grid, and `regions` is what `classify` gives there. In
    each cell a segment runs from each crossing to the mean of the cell's crossings.
    """
    # 1. Find the edges whose ends differ in class. i and j are (cells, edges, ends).
    first_corners = np.argwhere(np.ones_like(regions[1:, 1:]))
    i, j = np.moveaxis(first_corners[:, None, None] + _EDGES, -1, 0)
    cell, edge = np.nonzero(regions[i[..., 0], j[..., 0]] != regions[i[..., 1], j[..., 1]])
    ends = (i[cell, edge], j[cell, edge])
    sides = regions[ends]

    # 2. Find where the boundary crosses each.
    crossings = _bisect(classify, points[ends], sides[:, 0])

    # 3. Join each crossing to the mean of those in its cell.
    sums = np.column_stack([np.bincount(cell, weights=along)[cell] for along in crossings.T])
    means = sums / np.bincount(cell)[cell, None]
    segments = np.stack([crossings, means], axis=1)
    return [segments[(sides == index).any(axis=1)] for index in range(n_classes)]


def _bisect(classify: Callable[[Floats], Indices], ends: Floats, first_class: Indices) -> Floats:
    """Where each edge leaves the class of its first end. `ends` (edges, 2, 2) is overwritten."""
    if len(ends) == 0:
        return np.empty((0, 2))
    for _ in range(_BISECTIONS):
        middles = ends.mean(axis=1)
        replaced_end = np.where(classify(middles) == first_class, 0, 1)
        ends[np.arange(len(ends)), replaced_end] = middles
    return ends.mean(axis=1)

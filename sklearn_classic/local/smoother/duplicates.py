"""Merging the duplicates among the training rows, and telling copies from repeated observations."""

import numpy as np

from ...core.arrays import Floats, Indices
from ...core.duplicates import sorted_groups
from .sample import NO_UNIT, Rows

# Rows that share an x "commonly" differ in y if more than this share of them do.
_COMMON_SHARE = 0.5
# A discrete y often agrees by chance, so there a smaller share is enough.
_COMMON_SHARE_IF_DISCRETE = 0.05


def distinct_rows(
    X: Floats,
    y: Floats,
    weights: Floats,
    as_precisions: bool = False,
    groups: Indices | None = None,
) -> Rows:
    """Sort the rows into new arrays, drop those of weight 0, and merge exact duplicates.

    All that follows is then the same for any row order, and for a weight as for repeated rows.
    """
    # 1. Put side by side all that two rows must agree in to be duplicates.
    parts: dict[str, np.ndarray] = {"X": X, "y": y}
    if groups is not None:
        parts["groups"] = groups[:, None]
    if as_precisions:
        parts["precisions"] = weights[:, None]
    table = np.hstack(list(parts.values()), dtype=np.float64)
    if not weights.all():
        table = table[weights > 0]
        weights = weights[weights > 0]
    frequencies = np.ones(len(weights)) if as_precisions else weights

    # 2. Keep the first of each run of equal rows, with the run's total frequency.
    order, starts = sorted_groups(table)
    counts = frequencies[order]
    if len(starts) < len(order):
        order = order[starts]
        counts = np.add.reduceat(counts, starts)
    table = np.take(table, order, axis=0)
    ends = np.cumsum([part.shape[1] for part in parts.values()])
    columns = np.hsplit(table, ends[:-1])
    distinct = {name: part.copy() for name, part in zip(parts, columns, strict=True)}

    # 3. Tell whether the rows of a run were copies of one observation, or separate ones.
    unit = _common_unit(frequencies)
    repeats = np.diff(starts, append=len(frequencies)) if unit == NO_UNIT else counts / unit
    are_observations = _repeats_are_observations(distinct["X"], distinct["y"], repeats)
    return Rows(
        X=distinct["X"],
        y=distinct["y"],
        counts=counts,
        unit=unit,
        observations=counts / repeats if are_observations else None,
        precisions=distinct["precisions"][:, 0] if as_precisions else None,
        groups=None if groups is None else distinct["groups"][:, 0].astype(np.intp),
    )


def _common_unit(weights: Floats) -> float:
    if (weights == np.rint(weights)).all():
        return 1.0
    if (weights == weights[0]).all():
        return float(weights[0])
    return NO_UNIT


def _repeats_are_observations(X: Floats, y: Floats, repeats: Floats) -> bool:
    """Whether equal rows are separate observations: rows that share an x commonly differ in y."""
    if repeats.max() <= 1:
        return False
    is_new_x = np.append(True, (X[1:] != X[:-1]).any(axis=1))
    firsts = np.flatnonzero(is_new_x)
    lasts = np.append(firsts[1:], len(y)) - 1
    # Rows are sorted, so the first and the last at an x differ in y if any do.
    is_mixed = (y[firsts] != y[lasts]).any(axis=1)
    sizes = np.add.reduceat(repeats, firsts)
    share = sizes[is_mixed].sum() / sizes[sizes > 1].sum()
    if share > _COMMON_SHARE:
        return True
    return bool(share > _COMMON_SHARE_IF_DISCRETE and _is_discrete(y))


def _is_discrete(y: Floats) -> bool:
    """Whether n rows take at most 2·√n values."""
    _, starts = sorted_groups(y)
    return len(starts) ** 2 <= 4 * len(y)

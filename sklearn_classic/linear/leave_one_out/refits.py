"""Least squares fitted again without a row, where no formula gives that row's value."""

from collections.abc import Iterable

import numpy as np

from ...core.arrays import Floats
from ..least_squares.lasso import Lasso
from ..least_squares.solver import Solution, solve
from ..removal import Removal
from .record import FitRecord


class Refits:
    """The refits for one design and its targets. `lasso_ks` are a search's values at l1_ratio=1.

    A row's leverage grows as k falls, so one that needs a refit mostly needs it at every smaller k.
    On a factored design the rest of the lasso's path costs about as much as one refit. So the first
    refit of a row follows it to the end, and keeps the row's values.
    """

    def __init__(self, lasso_ks: Iterable[float] = ()) -> None:
        self._lasso_ks = sorted(set(lasso_ks), reverse=True)
        # By the row and the target, and then by k.
        self._lasso_values: dict[tuple[int, int], dict[float, float]] = {}

    def value(
        self,
        removal: Removal,
        row: int,
        targets: Floats,
        index: int,
        record: FitRecord,
        coef: Floats,
    ) -> float:
        """The row's value for the target `index`. `coef` is from the fit to all rows."""
        is_lasso = record.l1_ratio == 1
        known = self._lasso_values.setdefault((row, index), {}) if is_lasso else {}
        if record.k in known:
            return known[record.k]

        rest = removal.without(row)
        target = targets[:, [index]]
        ks = [record.k]
        fits: Iterable[Solution]
        if record.has_exact_zeros:
            lasso = Lasso.of(rest, target)
            if is_lasso and lasso.statistics is not None:
                ks += [k for k in self._lasso_ks if 0 < k < record.k]
            ks_without = [removal.k_without(row, k) for k in ks]
            fits = lasso.path(ks_without, record.l1_ratio, record.options, start=coef[[index]])
        else:
            fits = [solve(rest, target, removal.k_without(row, record.k) * record.options.l2)]

        x = rest.rows.take(np.array([row]))
        for k, fit in zip(ks, fits, strict=True):
            known[k] = (x @ fit.coef + fit.intercept).item()
        return known[record.k]

"""The leave-one-out values of least squares: exact for a ridge, and a Newton step for a lasso."""

import numpy as np

from ...core.arrays import Floats
from ...core.design import Design
from ..factorization.qr import Factor
from ..least_squares.leave_one_out import can_factor_rows_or_columns, leave_one_out
from ..removal import Removal
from .newton_step import newton_moves
from .optimum import Active, Optimum
from .pair_products import PairProducts
from .record import FitRecord
from .refits import Refits


def left_out_values(
    design: Design,
    targets: Floats,
    record: FitRecord,
    coef: Floats,
    intercept: Floats,
    lost: Floats,
    refits: Refits,
    factor: Factor | None = None,
    pairs: PairProducts | None = None,
) -> Floats:
    """Each row's values, with a column for each target, from the fit in which it has `lost` weight.

    `coef` has a row for each target. `factor` and `pairs` save work, if the caller has them.
    """
    removal = Removal(design, lost, keeps_total_penalty=True)
    if not record.has_exact_zeros and (record.k == 0 or can_factor_rows_or_columns(design)):
        (residuals,) = leave_one_out(removal, targets, [record.k], record.options.l2, factor)
        return targets - residuals

    values = design.rows.X @ coef.T + intercept
    curvatures = np.full((design.n_rows, 1), 2.0)
    for index in range(len(coef)):
        own = [index]
        active = Active.of(design, record, coef[own])
        optimum = Optimum(design, active, 2 * (values[:, own] - targets[:, own]), curvatures)
        values[:, own] += newton_moves(optimum, removal.shares, pairs)
        for row in np.flatnonzero(np.isnan(values[:, index])).tolist():
            values[row, index] = refits.value(removal, row, targets, index, record, coef)
    return values

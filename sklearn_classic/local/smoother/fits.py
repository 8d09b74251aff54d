"""What a local fit gives at each query, as a structured array."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Floats
from .sample import Sample

# One record for each query, with t targets and d columns. It has `value` (t,), and those of these
# fields that were asked for:
#   slopes (t, d)        the local polynomial's gradient
#   variance             of the value, for independent noise of variance 1 / precision
#   squared_norm         of the equivalent kernel: the variance, were all precisions 1
#   leverage             the value's derivative in the y of a row that lies at the query
#   tau_gradient (t, d)  the value's derivative in the log of each column's tau
#   converged            1 if Newton's method converged for every target of a logistic fit
Fits: TypeAlias = NDArray[np.void]
Fields: TypeAlias = Sequence[
    Literal["slopes", "variance", "squared_norm", "leverage", "tau_gradient", "converged"]
]


def empty_fits(shape: int | tuple[int, int], sample: Sample, fields: Fields) -> Fits:
    n_targets = sample.targets.shape[1]
    n_columns = sample.points.shape[1]
    shapes = {
        "value": (n_targets,),
        "slopes": (n_targets, n_columns),
        "tau_gradient": (n_targets, n_columns),
    }
    dtype = [(name, np.float64, shapes.get(name, ())) for name in ("value", *fields)]
    return np.zeros(shape, dtype)


def add_variances(fits: Fits, fields: Fields, equivalent_kernel: Floats, rows: Sample) -> None:
    """Add these rows' share. The equivalent kernel l (q, rows) gives each value as l·y."""
    for name, divisor in (("variance", rows.prior_weights), ("squared_norm", rows.counts)):
        if name in fields:
            fits[name] += np.einsum("...m,...m->...", equivalent_kernel**2, 1 / divisor)

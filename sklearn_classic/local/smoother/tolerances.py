"""The limits that floating-point arithmetic sets on a local fit."""

import numpy as np

# The relative error of one floating-point operation.
UNIT_ROUNDOFF = float(np.finfo(np.float64).epsneg)
# The relative error of a long sum. Sums that differ by less count as equal.
LONG_SUM_ERROR = 1e-12
# The relative error that is allowed in a local fit.
FIT_TOLERANCE = 1e-9
# Bandwidths and queries are held within this factor of a column's scale, so that the fourth
# powers of a quadratic fit stay inside float64.
MAX_SCALE_RATIO = 1e30

"""The limits that the linear models share: on the size of a square matrix, and on rounding."""

import numpy as np

# A model keeps a square matrix of at most this many coefficients: 34 MB.
MAX_TERMS = 2048
# A regularised fit has no summary, so its pickle holds the matrix only up to here: 2 MB.
MAX_RIDGE_TERMS = 512

# The largest number that can be squared, and whose reciprocal can.
HUGE = float(np.sqrt(np.finfo(np.float64).max))
# The relative error that a backward stable computation may leave: a few hundred times EPSILON.
BACKWARD_ERROR = 1e-13
# The relative error allowed in a sum over all rows, which may be taken in any order.
SUM_ROUNDING = 1e-9
# A relative change under this shows in no report. A difference this small has lost six digits.
NEGLIGIBLE = 1e-6
# Past this condition number, or ratio of scales, the normal equations lose half their digits.
ILL_CONDITIONED = 1e4


def check_n_terms(n_terms: int, purpose: str) -> None:
    """Refuse a `purpose` that needs a square matrix of more coefficients than a model keeps."""
    if n_terms > MAX_TERMS:
        raise ValueError(
            f"{purpose} needs a square matrix of all coefficients, which is kept for at most "
            f"{MAX_TERMS:,} of them; this model has {n_terms:,}. Use fewer columns."
        )

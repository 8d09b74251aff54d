"""The check that a block of a kernel matrix is symmetric and positive semi-definite."""

import numpy as np

from ...core.arrays import EPSILON, Floats
from ...core.cholesky import jittered_cholesky
from .functions import Kernel

# An eigenvalue below minus this share of the trace is more than float32 rounding can explain.
_INDEFINITE = 1e-6
# So many ridges are tried, from float64's rounding up to that share.
_N_RIDGES = 4


def require_definite(K: Floats, kernel: Kernel) -> float:
    """Refuse a block that no kernel could give. Return the ridge that covers its rounding."""
    size = np.abs(K).max() * len(K)  # At least the trace.
    if np.abs(K - K.T).max() > _INDEFINITE * size:
        raise ValueError(f"{kernel.label} is not symmetric on these rows, so it is not a kernel.")
    if size == 0:
        return 0.0
    try:
        _, ridge = jittered_cholesky(K, size * np.geomspace(EPSILON, _INDEFINITE, _N_RIDGES))
    except np.linalg.LinAlgError:
        raise ValueError(
            f"{kernel.label} is not positive semi-definite on these rows: a block of its matrix "
            f"has the eigenvalue {np.linalg.eigvalsh(K)[0]:.3g}. The SVM then has no optimum to "
            "find. Use 'rbf', or 'poly' with coef0 >= 0."
        ) from None
    return ridge

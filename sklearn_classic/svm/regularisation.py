"""The strength of the regularisation in its two forms: k, and the C of LIBSVM."""

from ..core.arrays import Floats

# The dual squares C·Σs, and multiplies that by kernel values, all within the range of float64.
_LARGEST_COST = 1e100


def k_and_c(k: float | None, C: float | None, weights: Floats) -> tuple[float, float]:
    """k and C, from either or neither of them: C = 1 / (2·k·Σs). If both are given, k holds."""
    total = float(weights.sum())
    if k is None:
        C = 1.0 if C is None else float(C)
        k = 0.5 / C / total
    else:
        C = 0.5 / float(k) / total
    if not 1 / _LARGEST_COST < C * total < _LARGEST_COST:
        raise ValueError(
            f"k={k:g} (C={C:g}) is past what float64 can solve for: bring it nearer 1."
        )
    return float(k), C

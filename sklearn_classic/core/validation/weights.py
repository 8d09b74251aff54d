"""What sample weights stand for. A fit may not care, but its standard errors do."""

import numpy as np

from ..arrays import Floats
from .parameters import NONE, one_of

# None means that the caller has not said, which will do for weights of 0 and 1.
WEIGHTS = one_of("frequency", "precision", "sampling") | NONE


def is_weighted(weights: Floats) -> bool:
    """Whether the kind of these weights matters. Those of 0 and 1 only choose rows."""
    return bool(np.any((weights != 0) & (weights != 1)))


def counts_rows(kind: str | None) -> bool:
    """Whether a weight of this kind is a number of rows. None serves only where all are 0 or 1."""
    return kind in (None, "frequency")


class UndeclaredWeightsError(ValueError):
    """A standard error was asked of a weighted fit, and nobody has said what its weights are."""


def undeclared_weights_error(purpose: str, how: str = "Pass") -> ValueError:
    """The refusal of `purpose` for a weighted fit. `how` is the words before ``weights=``."""
    return UndeclaredWeightsError(
        f"{purpose} depends on what the weights of the fit are, and they are not all 0 or 1. "
        f"{how} weights='frequency' if each counts identical observations, 'precision' if each "
        "is the inverse of its row's variance, or 'sampling' if they are survey weights, so that "
        "each row is one observation that stands for others in the population."
    )

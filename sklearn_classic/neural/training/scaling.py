"""Units for the columns of X or of y, and how far one set of units is from another."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Mask

# Training hardly notices units that are off by less than this factor. Leaving them alone keeps
# the loss curve in one unit, and makes a resumed run equal a single one.
_MAX_DRIFT = 2.0
# Weights that were trained in units that were off by more than this factor would take longer to
# unlearn than fresh ones take to learn.
MAX_PRESERVED = 4.0


@dataclass(frozen=True)
class Scaling:
    """The network is trained on (column - mean) / scale."""

    mean: Floats
    scale: Floats

    def extent(self, other: "Scaling") -> Floats:
        """The largest absolute value of mean ± scale, once standardised by `other`."""
        return (np.abs(self.mean - other.mean) + self.scale) / other.scale

    def has_drifted(self, other: "Scaling") -> Mask:
        """Whether each column is so far from `other` that its units should be renewed."""
        return (self.extent(other) > _MAX_DRIFT) | (other.extent(self) > _MAX_DRIFT)

"""Standardised targets, whose mean and scale follow a stream of chunks.

The units are those of all the targets so far. When they change, the output layer is rescaled so
that it predicts as before. The method is known as PopArt.
"""

from dataclasses import dataclass

import numpy as np

from ...core.design.moments import Moments
from ..network.forward import Layer, Network
from .scaling import MAX_PRESERVED, Scaling


@dataclass(frozen=True)
class TargetScaling(Scaling):
    """The network is trained on (y - mean) / scale."""

    @classmethod
    def from_moments(cls, moments: Moments) -> "TargetScaling":
        """Where a target is constant, as in one row, its size stands in for its spread."""
        size = np.where(moments.mean == 0, 1, np.abs(moments.mean))
        return cls(moments.mean, np.where(moments.variance > 0, np.sqrt(moments.variance), size))

    def updated(self, moments: Moments) -> "TargetScaling":
        """This scaling, renewed for each target whose `moments` have drifted away from it."""
        new = self.from_moments(moments)
        drifted = self.has_drifted(new)
        if not drifted.any():
            return self
        return TargetScaling(
            mean=np.where(drifted, new.mean, self.mean),
            scale=np.where(drifted, new.scale, self.scale),
        )

    def convert(self, network: Network, new: "TargetScaling") -> Network:
        """A network that was trained in this scaling, with its output layer in the `new` one."""
        preserved = self.extent(new) <= MAX_PRESERVED
        factor = np.where(preserved, self.scale / new.scale, 1)
        shift = np.where(preserved, (self.mean - new.mean) / new.scale, 0)
        W, b = network.layer(-1)
        converted = Layer((W * factor).astype(W.dtype), (b * factor + shift).astype(b.dtype))
        return network.with_layer(-1, converted)

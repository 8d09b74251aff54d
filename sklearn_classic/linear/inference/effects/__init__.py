"""Average marginal effects by the caller's own variables.

A variable is changed in X itself, so every term that it enters moves with it. `report` has the
steps of one call, in order.
"""

from .report import marginal_effects

__all__ = ["marginal_effects"]

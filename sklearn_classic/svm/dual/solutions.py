"""What the solver returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Solutions:
    """A feasible `beta` for each variable of some `Problems`, and the rest for each problem.

    `squared_norm` is ‖w‖², `dual_square` is βᵀKβ, and `gap` is the true relative duality gap.
    `stop_reason` is "tol", "breakdown", "max_iter" or "stalled": see `final_model.stop_reasons`.
    `failure` is the text of cvxopt's last error, or "".
    `is_constant` says that w = 0 is as near the optimum as the solution has been shown to be.
    `coef` is w under the linear kernel, or the landmarks' coefficients, and else has no columns.
    """

    beta: Floats
    intercept: Floats
    squared_norm: Floats
    dual_square: Floats
    gap: Floats
    n_iter: Indices
    stop_reason: np.ndarray
    failure: np.ndarray
    is_constant: Mask
    coef: Floats

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = vars(parts[0])
        return cls(**{name: np.concatenate([vars(p)[name] for p in parts]) for name in names})

    def take(self, problems: Indices | slice, variables: Indices | slice) -> "Solutions":
        """Those of some `problems`, which have the given `variables`."""
        others = {name: array[problems] for name, array in vars(self).items() if name != "beta"}
        return Solutions(beta=self.beta[variables], **others)

"""The preconditioned conjugate gradient method."""

from collections.abc import Callable, Iterator

import numpy as np

from .arrays import Floats

Operator = Callable[[Floats], Floats]


def conjugate_gradients(
    product: Operator, precondition: Operator, x: Floats, residual: Floats
) -> Iterator[float]:
    """Bring `x` nearer to the solution of Hx = b, and its `residual` b − Hx to 0, both in place.

    After each step, yield the fall in ½xᵀHx − bᵀx, for the caller's stopping rule.
    """
    direction = np.zeros_like(x)
    previous_rho = np.inf
    while True:
        preconditioned = precondition(residual)
        rho = float(np.vdot(preconditioned, residual))
        direction *= rho / previous_rho
        direction += preconditioned
        H_direction = product(direction)
        curvature = float(np.vdot(direction, H_direction))
        if not (rho > 0 and curvature > 0):
            return
        x += rho / curvature * direction
        residual -= rho / curvature * H_direction
        previous_rho = rho
        yield rho**2 / curvature / 2

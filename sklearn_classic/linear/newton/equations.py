"""Solving Newton's equations: by Cholesky's method, or roughly by conjugate gradients."""

from itertools import chain, count, islice

import numpy as np
from scipy.linalg import lapack

from ...core.arrays import Floats
from ...core.cholesky import jittered_cholesky
from ...core.conjugate_gradients import Operator, conjugate_gradients

# A floor that keeps a divisor from 0, and whose square does not underflow.
TINY = 1e-100
# Damping starts at the rounding of the largest diagonal entry.
_LEAST_JITTER = 1e-15
# A truncated step still descends, so this only bounds the work between two checks of progress.
MAX_CG_STEPS = 1000


def damped_cholesky(hessian: Floats, floor: float = 0.0) -> Floats:
    """R with RᵀR = hessian + floor·I, damped further if rounding has left that indefinite."""
    # The loss's part of the diagonal is at most about 1; a penalty's may be far larger.
    least = max(_LEAST_JITTER * min(np.diag(hessian).max(initial=0), 1), TINY)
    jitters = chain([floor], (floor + least * 10.0**power for power in count()))
    return jittered_cholesky(hessian, jitters)[0]


def cholesky_solve(upper: Floats, b: Floats) -> Floats:
    """(RᵀR)⁻¹b, where the columns of `b` are taken end to end as one vector."""
    if upper.size == 0:
        return b
    x, _ = lapack.dpotrs(upper, b.T.ravel())
    return x.reshape(b.T.shape).T


def truncated_cg(
    times: Operator, precondition: Operator, b: Floats, forcing: float, max_steps: int
) -> tuple[Floats, int]:
    """x with times(x) ≈ b, to a residual of `forcing` times the first, and the number of steps.

    Residuals are measured under the preconditioner, so that the columns' units do not matter.
    """
    x = np.zeros_like(b)
    residual = b.copy()
    n_steps = 0
    preconditioned = precondition(residual)
    goal = forcing**2 * np.vdot(residual, preconditioned)
    # Each residual is preconditioned once, for both the test here and the next step.
    steps = conjugate_gradients(times, lambda _: preconditioned, x, residual)
    for _ in islice(steps, max_steps):
        n_steps += 1
        preconditioned = precondition(residual)
        if np.vdot(residual, preconditioned) <= goal:
            break
    # With no curvature along the first direction, that direction is the step.
    step = x if n_steps > 0 else preconditioned
    return step, n_steps

"""cvxopt's interior-point QP solver, driven by NumPy functions. No other module imports cvxopt.

Each block of the QP is a step s in some of one problem's multipliers, and a step φ in its model:

    minimise ½sᵀHs + ½φᵀΛφ + gᵀs   subject to   Uᵀs − Λφ = −mismatch,  lower ≤ s ≤ upper

That is the dual with the kernel matrix H + UΛ⁻¹Uᵀ, in the separable form of K. Woodsend and
J. Gondzio, "Exploiting separability in large-scale linear support vector machine training",
Computational Optimization and Applications 49 (2011), 241-269. The first column of U is the
intercept's column of ones, where Λ is 0, so the first equality keeps Σβ. The Lagrange multipliers
of the equalities are φ again.

`coneqp` takes P, G and A as functions, and a `kktsolver`: see "Cone Programming" in the CVXOPT
User's Guide, under "Exploiting Structure". Its status can be wrong either way, so it is not passed
on, and the loop certifies the answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from ....core.arrays import Floats

# A run of any iterative method here that needs more iterations than this has stalled.
MOST_ITERATIONS = 100

# A variable is as good as on a bound within this share of its usual size, or of its likely move.
NEAR_BOUND = 1e-3
# A barrier this high holds a variable still to the last digit, in any units.
FIXED = 1e200

# From (r, e) to the (ds, dφ) with (H + barrier)·ds + U·dφ = r and Uᵀds − Λ·dφ = e.
KKTSolver = Callable[[Floats, Floats], tuple[Floats, Floats]]


class System(Protocol):
    """H, U and Λ, as products. The vectors passed in may be cvxopt's own: keep none of them."""

    def hessian(self, step: Floats) -> Floats:
        """H·s."""

    def dot(self, phi: Floats) -> Floats:
        """U·φ."""

    def tdot(self, step: Floats) -> Floats:
        """Uᵀs."""

    def penalty(self, phi: Floats) -> Floats:
        """Λ·φ."""

    def factor(self, barrier: Floats, is_rough: bool = False) -> KKTSolver:
        """Factor the Newton system under a diagonal `barrier`, or raise LinAlgError.

        If it `is_rough`, the solver need only meet the equalities, with r = 0.
        """


@dataclass(frozen=True)
class QP:
    """The blocks above, end to end. Block i has `sizes[i]` variables, and a row of `mismatch`.

    `diagonal` is the part D of H that comes from the loss.
    """

    system: System
    sizes: np.ndarray
    gradient: Floats
    lower: Floats
    upper: Floats
    mismatch: Floats
    diagonal: Floats | float = 0.0

    def each(self, reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Reduce one value for each variable to one for each block."""
        return reduction.reduceat(values, self.sizes.cumsum() - self.sizes)

    def gradient_at(self, step: Floats, phi: Floats) -> Floats:
        """The gradient in s of the Lagrangian of the equalities."""
        return self.gradient + self.system.hessian(step) + self.system.dot(phi)

    def mismatch_at(self, step: Floats, phi: Floats) -> Floats:
        """What is left of the equalities."""
        return self.mismatch.ravel() + self.system.tdot(step) - self.system.penalty(phi)

    def gaps_and_gains(self, step: Floats, phi: Floats) -> tuple[Floats, Floats]:
        """Each block's duality gap at a feasible point, and the fall in its Lagrangian."""
        gradient = self.gradient_at(step, phi)
        best = np.nan_to_num(-gradient / self.diagonal).clip(self.lower - step, self.upper - step)
        gains = step * (gradient + self.gradient + self.system.dot(phi)) / 2
        gaps = best * (gradient + self.diagonal * best / 2)
        return -self.each(np.add, gaps), -self.each(np.add, gains)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeat one value for each block for all its variables."""
        return values.repeat(self.sizes)


class Iterate(NamedTuple):
    """A point of the method. `slacks` and `multipliers` have a row for each side of the box.

    `failure` says why cvxopt broke down, and is empty if it did not.
    """

    step: Floats
    phi: Floats
    slacks: Floats
    multipliers: Floats
    n_iter: int = 0
    failure: str = ""


def first_iterate(qp: QP, reach: Floats, error: Floats, guess: Floats) -> Iterate:
    """No step, with slacks moved off 0, and multipliers that make the point well centred.

    The slacks are about `reach` or more. The multipliers are about each block's `error`, which is
    how wrong its residuals may be. `guess` is what the gradient is thought to be at the optimum.
    """
    rooms, pushes, error = (
        np.array([-qp.lower, qp.upper]),
        np.array([guess, -guess]),
        qp.spread(error),
    )
    # A variable that its gradient holds at a bound needs a multiplier as large as that. A smaller
    # one would cut every step short, in all the blocks.
    is_firm = rooms * error <= NEAR_BOUND * reach * pushes
    reach = np.minimum((qp.upper - qp.lower) / 2, reach)
    products = error * reach
    multipliers = np.maximum(products / np.maximum(rooms, reach), pushes * is_firm)
    return Iterate(0 * reach, np.zeros(qp.mismatch.size), products / multipliers, multipliers)


def solve_qp(qp: QP, start: Iterate, abstol: float, reltol: float, max_iter: int) -> Iterate:
    """Run `coneqp` until Σ slack·multiplier is `abstol`, or `reltol` of the objective.

    The infeasibility falls at least as fast as that sum, so it has no test of its own. If cvxopt
    breaks down, the answer is `start`, with no iterations and with the `failure`.
    """
    from cvxopt import matrix, solvers

    def column(*parts: Floats) -> Any:
        return matrix(np.concatenate([part.ravel() for part in parts]))

    # All blocks share one barrier parameter, so each one's objective is weighted to start at 1.
    block_weights = qp.sizes / qp.each(np.add, start.slacks[0] * start.multipliers[0])
    adapter = _Adapter(
        qp.system, qp.spread(block_weights), block_weights.repeat(qp.mismatch.shape[1])
    )
    initial = {
        "x": column(start.step, start.phi),
        "y": column(start.phi),
        "s": column(start.slacks),
    }
    options = {"abstol": abstol, "reltol": reltol, "feastol": np.inf, "maxiters": max_iter}
    try:
        result = solvers.coneqp(
            adapter.hessian,
            column(adapter.weights * qp.gradient, 0 * start.phi),
            adapter.bounds,
            column(-qp.lower, qp.upper),
            A=adapter.equalities,
            b=column(-adapter.phi_weights * qp.mismatch.ravel()),
            initvals=initial | {"z": column(adapter.weights * start.multipliers)},
            kktsolver=adapter.factor,
            options=options | {"show_progress": False, "refinement": 0},
        )
    except (ArithmeticError, ValueError) as error:
        return start._replace(n_iter=0, failure=repr(error))
    x, phi, slacks, multipliers = (_view(result[name]) for name in "xysz")
    if not np.isfinite(x).all():
        return start._replace(n_iter=0, failure="an answer that is not finite")
    bounds = slacks.reshape(2, -1), multipliers.reshape(2, -1) / adapter.weights
    return Iterate(x[: len(qp.gradient)], phi, *bounds, result["iterations"])


def _view(column: Any) -> Floats:
    return np.asarray(column)[:, 0]


def _update(out: Any, alpha: float, beta: float, *product: Floats) -> None:
    """out ← alpha·product + beta·out, the form that cvxopt asks of every operator."""
    values, total = _view(out), np.concatenate(product)
    if beta != 1:
        values *= beta
    values += total if alpha == 1 else alpha * total


class _Adapter:
    """A weighted `System` in cvxopt's calling convention: x = (s, φ), and G = [−I, 0; I, 0]."""

    def __init__(self, system: System, weights: Floats, phi_weights: Floats) -> None:
        self._system, self.weights, self.phi_weights = system, weights, phi_weights
        self._m, self._zeros = len(weights), np.zeros(len(phi_weights))

    def hessian(self, x: Any, out: Any, alpha: float = 1.0, beta: float = 0.0) -> None:
        system, x, m = self._system, _view(x), self._m
        parts = self.weights * system.hessian(x[:m]), self.phi_weights * system.penalty(x[m:])
        _update(out, alpha, beta, *parts)

    def equalities(
        self, vector: Any, out: Any, trans: str = "N", alpha: float = 1.0, beta: float = 0.0
    ) -> None:
        system, x, m = self._system, _view(vector), self._m
        if trans == "N":
            parts = [self.phi_weights * (system.tdot(x[:m]) - system.penalty(x[m:]))]
        else:
            parts = [self.weights * system.dot(x), -self.phi_weights * system.penalty(x)]
        _update(out, alpha, beta, *parts)

    def bounds(
        self, vector: Any, out: Any, trans: str = "N", alpha: float = 1.0, beta: float = 0.0
    ) -> None:
        x, m = _view(vector), self._m
        parts = (-x[:m], x[:m]) if trans == "N" else (x[m:] - x[:m], self._zeros)
        _update(out, alpha, beta, *parts)

    def factor(self, scaling: Any) -> Callable[[Any, Any, Any], None]:
        m = self._m
        roots = _view(scaling["di"]).reshape(2, m)
        ratios = roots * roots  # Each bound's multiplier over its slack.
        try:
            solve = self._system.factor((ratios[0] + ratios[1]) / self.weights)
        except np.linalg.LinAlgError as error:
            raise ArithmeticError from error  # cvxopt then returns the point that it has.

        def newton_step(x: Any, y: Any, z: Any) -> None:
            x, y, z = _view(x), _view(y), _view(z).reshape(2, m)
            right = (x[:m] + ratios[1] * z[1] - ratios[0] * z[0]) / self.weights
            # φ and the multipliers y start equal, and so take equal steps.
            x[:m], y[:] = solve(right, y / self.phi_weights)
            x[m:] = y
            if not np.isfinite(x.sum()):
                raise ArithmeticError
            # cvxopt wants the multipliers' step times the scaling: (Gx − z)·roots.
            z[0] = -x[:m] - z[0]
            z[1] = x[:m] - z[1]
            z *= roots

        return newton_step

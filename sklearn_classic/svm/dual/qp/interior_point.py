"""cvxopt's interior-point QP solver, driven by NumPy functions. No other module imports cvxopt.

`coneqp` takes P, G and A as functions, and a `kktsolver`: see "Cone Programming" in the CVXOPT
User's Guide, under "Exploiting Structure". Its status can be wrong either way, so it is not passed
on, and the loop certifies the answer.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Floats
from .program import QP, Iterate


class Answer(NamedTuple):
    """Where cvxopt ended. If it broke down, that is its start, and `failure` says why."""

    iterate: Iterate
    n_iter: int
    failure: str = ""


def solve_qp(qp: QP, start: Iterate, *, abstol: float, reltol: float, max_iter: int) -> Answer:
    """Run `coneqp` until Σ slack·multiplier is `abstol`, or `reltol` of the objective.

    All blocks share one barrier parameter, so each is weighted to make its mean product 1 at the
    start. The infeasibility falls at least as fast as the sum, so it has no test of its own.
    """
    from cvxopt import matrix, solvers

    def column(*parts: Floats) -> Any:
        return matrix(np.concatenate([part.ravel() for part in parts]))

    adapter = _Adapter(qp, block_weights=qp.sizes / qp.each(np.add, start.products))
    first = {
        "x": column(start.step, start.phi),
        "y": column(start.phi),
        "s": column(start.slacks),
        "z": column(adapter.weights * start.multipliers),
    }
    options = {
        "abstol": abstol,
        "reltol": reltol,
        "feastol": np.inf,
        "maxiters": max_iter,
        "refinement": 0,
        "show_progress": False,
    }
    try:
        result = solvers.coneqp(
            P=adapter.hessian,
            q=column(adapter.weights * qp.gradient, np.zeros_like(start.phi)),
            G=adapter.bounds,
            h=column(-qp.lower, qp.upper),
            A=adapter.equalities,
            b=column(-adapter.phi_weights * qp.mismatch.ravel()),
            initvals=first,
            kktsolver=adapter.factor,
            options=options,
        )
    except (ArithmeticError, ValueError) as error:
        return Answer(start, n_iter=0, failure=repr(error))

    x = _view(result["x"])
    if not np.isfinite(x).all():
        return Answer(start, n_iter=0, failure="an answer that is not finite")
    end = Iterate(
        step=x[: len(qp.gradient)],
        phi=_view(result["y"]),
        slacks=_view(result["s"]).reshape(2, -1),
        multipliers=_view(result["z"]).reshape(2, -1) / adapter.weights,
    )
    return Answer(end, result["iterations"])


def _view(column: Any) -> Floats:
    """One of cvxopt's vectors as an array that shares its memory."""
    return np.asarray(column)[:, 0]


def _update(out: Any, alpha: float, beta: float, *parts: Floats) -> None:
    """out ← alpha·(the parts, end to end) + beta·out: the form that cvxopt asks of an operator."""
    values = _view(out)
    product = np.concatenate(parts)
    if beta != 1:
        values *= beta
    values += product if alpha == 1 else alpha * product


class _Adapter:
    """A QP with weighted blocks, in cvxopt's calling convention.

    Its x is (s, φ), and its G is [−I, 0; I, 0]. `trans` is "N" for an operator, and "T" for its
    transpose.
    """

    def __init__(self, qp: QP, block_weights: Floats) -> None:
        self.weights = qp.spread(block_weights)
        self.phi_weights = block_weights.repeat(qp.mismatch.shape[1])
        self._system = qp.system
        self._n_steps = len(self.weights)
        self._no_phi = np.zeros(len(self.phi_weights))

    def _halves(self, vector: Any) -> tuple[Floats, Floats]:
        """The first entry for each variable, and the rest: s and φ of an x, or z's two sides."""
        values = _view(vector)
        return values[: self._n_steps], values[self._n_steps :]

    def hessian(self, x: Any, out: Any, alpha: float = 1.0, beta: float = 0.0) -> None:
        step, phi = self._halves(x)
        in_step = self.weights * self._system.hessian(step)
        in_phi = self.phi_weights * self._system.penalty(phi)
        _update(out, alpha, beta, in_step, in_phi)

    def equalities(
        self, vector: Any, out: Any, trans: str = "N", alpha: float = 1.0, beta: float = 0.0
    ) -> None:
        system = self._system
        if trans == "N":
            step, phi = self._halves(vector)
            _update(out, alpha, beta, self.phi_weights * (system.tdot(step) - system.penalty(phi)))
        else:
            y = _view(vector)
            in_step = self.weights * system.dot(y)
            in_phi = -self.phi_weights * system.penalty(y)
            _update(out, alpha, beta, in_step, in_phi)

    def bounds(
        self, vector: Any, out: Any, trans: str = "N", alpha: float = 1.0, beta: float = 0.0
    ) -> None:
        if trans == "N":
            step, _ = self._halves(vector)
            _update(out, alpha, beta, -step, step)
        else:
            at_lower, at_upper = self._halves(vector)
            _update(out, alpha, beta, at_upper - at_lower, self._no_phi)

    def factor(self, scaling: Any) -> Callable[[Any, Any, Any], None]:
        """cvxopt's `kktsolver`. Its "di" is √(multiplier / slack) for each bound."""
        lower_root, upper_root = self._halves(scaling["di"])
        lower_barrier = lower_root * lower_root
        upper_barrier = upper_root * upper_root
        try:
            solve = self._system.factor((lower_barrier + upper_barrier) / self.weights)
        except np.linalg.LinAlgError as error:
            raise ArithmeticError from error  # cvxopt then returns the point that it has.

        def newton_step(x: Any, y: Any, z: Any) -> None:
            """Overwrite the right-hand sides x, y and z with the solution."""
            step, phi = self._halves(x)
            at_lower, at_upper = self._halves(z)
            multipliers = _view(y)
            right = (step + upper_barrier * at_upper - lower_barrier * at_lower) / self.weights
            step[:], multipliers[:] = solve(right, multipliers / self.phi_weights)
            # φ and the equalities' multipliers start equal, and so take equal steps.
            phi[:] = multipliers
            if not np.isfinite(_view(x).sum()):
                raise ArithmeticError
            # cvxopt wants the step of the bounds' multipliers times the scaling: (Gx − z)·di.
            at_lower[:] = (-step - at_lower) * lower_root
            at_upper[:] = (step - at_upper) * upper_root

        return newton_step

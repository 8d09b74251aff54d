"""The steps of the loop, on a stack of dual problems. Arrays have an entry for each problem."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ....core.arrays import Floats, Indices, Mask
from ..backend import Backend, LoopState
from ..certificate import Certificate, Point, certify
from .goal import Goal, qp_limits
from .incumbent import Incumbent
from .monitor import Monitor, is_start_final, is_step_final
from .polish import polish


@dataclass(frozen=True)
class Result:
    """The `best` point and the `last`, and what `Incumbent` and `Monitor` say of each problem."""

    best: Certificate
    last: Certificate
    has_converged: Mask
    status: Indices
    n_iter: Indices
    failures: np.ndarray


def run(backend: Backend, start: Point, goal: Goal, show_gaps: Callable[[Floats], None]) -> Result:
    """Solve the back end's problems from a feasible `start`, showing the gaps after each round."""
    stack = backend.stack
    current = backend.confirm(certify(stack, start), goal.tol)
    best = Incumbent(current, goal.tol)
    is_final = is_start_final(current, goal)

    # A screen tells which variables are undecided. It never ends a fit.
    screened = None if is_final.all() else backend.screen(current, ~is_final)
    if screened is not None:
        current = current.updated(certify(stack, screened), where=~is_final)
        best.offer_screened(current)

    monitor = Monitor(current, is_final, goal.max_iter)
    while monitor.is_running.any():
        # 1. Select the undecided variables.
        state = _state(current, best, monitor)
        sets = backend.select(state)

        # 2. Solve for them, by cvxopt.
        step = sets.solve(qp_limits(stack, sets, state, goal))
        is_answered = sets.is_member & (not step.has_broken_down)

        # 3. Update the scores, and certify.
        found = certify(stack, backend.update(sets, step))
        current = current.updated(found, where=sets.is_member)

        # 4. Polish the answers that are within the tolerance, and make sure of their gaps.
        polished = polish(backend, sets, step, current, is_answered, goal)
        current = backend.confirm(polished.certificate, goal.tol)

        # 5. Keep the best, and test for the end.
        is_final = is_step_final(polished, current)
        best.offer(current, is_answered, is_final)
        monitor.record(sets, step, current, is_final, best.certificate.primal)
        show_gaps(current.gap)

    return Result(
        best=best.certificate,
        last=current,
        has_converged=best.has_converged,
        status=monitor.status,
        n_iter=monitor.n_iter,
        failures=monitor.failures,
    )


def _state(current: Certificate, best: Incumbent, monitor: Monitor) -> LoopState:
    return LoopState(
        current=current,
        best=best.certificate,
        n_iter=monitor.n_iter,
        is_running=monitor.is_running,
        has_converged=best.has_converged,
        patience_used=monitor.patience.used,
    )

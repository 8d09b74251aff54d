"""When each problem of a stack stops, and why. It stops at the first of these:

- `AT_TARGET`: its start, or an answer of cvxopt's that `polish` accepts, is at the target gap.
- `BREAKDOWN`: cvxopt could take no iteration.
- `MAX_ITER`: it has taken the user's `max_iter` steps.
- `STALLED`: it has made no progress for too many steps. The back end says how many, as the
  `patience_cost` of its working sets.

Whether it has converged is another question, which `incumbent` answers: a problem that runs on past
the tolerance may stall there. `final_model` joins the two answers into a `stop_reason`.
"""

from enum import IntEnum, auto

import numpy as np

from ....core.arrays import Floats, Mask
from ..certificate import Certificate
from ..qp.working_sets import Step, WorkingSets
from .goal import Goal
from .polish import Polished

# The gap is noisy, so it has fallen only once it is this share of the gap at the last progress.
_GAP_FALL = 0.7
# The dual objective has risen once it has gained this share of its size, or more.
_LEAST_DUAL_RISE = 0.02


class Status(IntEnum):
    """Whether a problem runs, or why it stopped."""

    RUNNING = auto()
    AT_TARGET = auto()
    STALLED = auto()
    MAX_ITER = auto()
    BREAKDOWN = auto()


class Patience:
    """Tells a stall from slow progress. Each step uses some patience, and progress restores it all.

    Progress is a fall in the gap. Under a large C the gap stays near 1 until the dual objective has
    nearly stopped rising, so a rise counts too, but only when the patience has run out.
    """

    def __init__(self, first_dual: Floats) -> None:
        self.used = np.zeros(len(first_dual))
        # The marks to beat, which are set at each progress.
        self._gap = np.full(len(first_dual), np.inf)
        self._dual = first_dual

    @property
    def has_run_out(self) -> Mask:
        return self.used >= 1

    def record(self, sets: WorkingSets, found: Certificate, best_primal: Floats) -> None:
        self.used[sets.problems] += sets.patience_cost
        has_gap_fallen = found.gap < _GAP_FALL * self._gap

        # A back end that allows only n idle steps solves for all the undecided variables in each.
        # Such steps must raise the dual by the larger share 1/n.
        least_share = max(_LEAST_DUAL_RISE, sets.patience_cost)
        least_rise = least_share * np.abs(found.dual)
        # Only rounding can take a dual objective above a primal one.
        has_dual_risen = (found.dual - self._dual > least_rise) & (found.dual < best_primal)

        has_progressed = has_gap_fallen | (has_dual_risen & self.has_run_out)
        self.used[has_progressed] = 0
        self._gap = np.where(has_progressed, np.minimum(found.gap, self._gap), self._gap)
        self._dual = np.where(has_progressed, found.dual, self._dual)


def is_start_final(start: Certificate, goal: Goal) -> Mask:
    """A start that is at the target, as a neighbour's solution can be, needs no step."""
    return start.gap <= goal.target_gap


def is_step_final(polished: Polished, confirmed: Certificate) -> Mask:
    """Otherwise only an answer of cvxopt's solves a problem: at the target, after any polish."""
    return polished.may_stop & (confirmed.gap <= polished.reachable_gap)


class Monitor:
    """Each problem's `Status`, its count of steps, and the text of cvxopt's last error or ""."""

    def __init__(self, first: Certificate, is_final: Mask, max_iter: int) -> None:
        self.status = np.where(is_final, Status.AT_TARGET, Status.RUNNING)
        self.n_iter = np.zeros(len(is_final), dtype=np.intp)
        self.failures = np.full(len(is_final), "", dtype=object)
        self.patience = Patience(first.dual)
        self._max_iter = max_iter

    @property
    def is_running(self) -> Mask:
        return self.status == Status.RUNNING

    def record(
        self, sets: WorkingSets, step: Step, found: Certificate, is_final: Mask, best_primal: Floats
    ) -> None:
        """Count a step, and stop the problems that it ends. The first reason that holds is kept."""
        self.n_iter[sets.problems] += step.n_iter
        self.patience.record(sets, found, best_primal)
        if step.failure:
            self.failures[sets.problems] = step.failure

        self._stop(is_final, Status.AT_TARGET)
        self._stop(sets.is_member & step.has_broken_down, Status.BREAKDOWN)
        self._stop(self.n_iter >= self._max_iter, Status.MAX_ITER)
        self._stop(self.patience.has_run_out, Status.STALLED)

    def _stop(self, problems: Mask, status: Status) -> None:
        self.status[problems & self.is_running] = status

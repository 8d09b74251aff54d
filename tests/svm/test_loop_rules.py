"""The loop's rules for stopping and for the best model, each alone, on made-up objectives."""

from types import SimpleNamespace

import numpy as np
import pytest

from sklearn_classic.svm.dual.certificate import Certificate, kernel_point, relative_gap
from sklearn_classic.svm.dual.loop.goal import Goal
from sklearn_classic.svm.dual.loop.incumbent import Incumbent
from sklearn_classic.svm.dual.loop.monitor import Monitor, Status, is_start_final, is_step_final
from sklearn_classic.svm.dual.loop.polish import Polished

TOL = 1e-4
YES, NO = np.array([True]), np.array([False])


def at(primal, dual):
    """The certificate of one problem."""
    zeros, primal, dual = np.zeros((1, 1)), np.array([1.0 * primal]), np.array([1.0 * dual])
    point = kernel_point(zeros, zeros)
    return Certificate(point, zeros[0], zeros, primal, dual, relative_gap(primal, dual))


def statuses(points, *, max_iter=100, is_final=NO, has_broken_down=False):
    """The status after each step, where a step uses up a quarter of the patience."""
    sets = SimpleNamespace(problems=np.array([0]), is_member=YES, patience_cost=1 / 4)
    step = SimpleNamespace(n_iter=1, failure="", has_broken_down=has_broken_down)
    monitor, found = Monitor(at(1000, 0), NO, max_iter), []
    for point in points:
        monitor.record(sets, step, point, is_final, point.primal)
        found.append(Status(monitor.status[0]))
    return found


def test_a_falling_gap_runs_until_max_iter():
    points = [at(1, 1 - 0.5**step) for step in range(1, 21)]
    assert statuses(points, max_iter=20) == [Status.RUNNING] * 19 + [Status.MAX_ITER]


def test_a_gap_that_hardly_falls_is_a_stall():
    points = [at(1, 0.5 + 0.001 * step) for step in range(5)]
    assert statuses(points) == [Status.RUNNING] * 4 + [Status.STALLED]


def test_a_rising_dual_is_progress_while_the_gap_stays_near_1():
    assert set(statuses([at(1e9, 2.0**step) for step in range(20)])) == {Status.RUNNING}


def test_the_first_reason_to_stop_is_kept():
    assert statuses([at(1, 1)], max_iter=1, is_final=YES) == [Status.AT_TARGET]
    assert statuses([at(1, 0)] * 9, max_iter=1, has_broken_down=True) == [Status.BREAKDOWN] * 9


@pytest.mark.parametrize(("gap", "is_final"), [(1e-5, False), (1e-13, True)])
def test_only_the_target_ends_a_problem_that_is_within_the_tolerance(gap, is_final):
    point = at(1, 1 - gap)
    assert is_start_final(point, Goal(TOL, target_gap=1e-12, max_iter=9)) == is_final
    assert is_step_final(Polished(point, YES, 1e-12), point) == is_final
    assert not is_step_final(Polished(point, NO, 1e-12), point)


def test_outside_the_tolerance_the_best_model_has_the_least_primal_objective():
    best = Incumbent(at(10, 0), TOL)
    for point in at(5, 0), at(6, 4), at(4.99, 0):  # The last gains too little beside its gap.
        best.offer(point, YES, NO)
    assert (best.certificate.primal, best.has_converged) == (5, False)


def test_within_the_tolerance_it_has_the_least_gap_unless_a_point_is_final():
    best = Incumbent(at(10, 0), TOL)
    for point in at(5, 5 - 5e-5), at(5, 5 - 5e-7), at(5 - 1e-7, 5 - 5e-6), at(1, 0):
        best.offer(point, YES, NO)
    assert best.has_converged
    assert best.certificate.gap == pytest.approx(1e-7)
    best.offer(at(5, 5 - 5e-6), YES, YES)
    assert best.certificate.gap == pytest.approx(1e-6)


def test_only_an_answer_of_cvxopts_converges():
    best = Incumbent(at(10, 0), TOL)
    best.offer_screened(at(5, 5))
    best.offer(at(5, 5), NO, NO)
    assert (best.certificate.primal, best.has_converged) == (5, False)

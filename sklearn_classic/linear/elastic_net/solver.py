"""The minimum of a smooth loss plus the elastic net's penalty, by a proximal Newton method.

Each step takes a working set (the non-zero coefficients, and the zero ones nearest to violating
the optimality conditions), and minimises the loss's quadratic model plus the penalty on it. Zeros
are exact. A duality gap over all the columns certifies the end.

skglm pairs working sets with proximal Newton steps too, but solves each by coordinate descent.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import EPSILON, Floats, Mask
from ..factorization.limits import BACKWARD_ERROR, MAX_TERMS
from ..newton.loop import SLOWEST_GAIN, History, Point, Result, line_search, newton
from ..newton.penalty import Penalty
from .active_set import FORCING, Hessian, minimise_quadratic
from .problems import FactoredSquares, Problem

# A working set adds to the support as many coefficients again, but may always add this many.
_LEAST_ADDED = 128
# Continuation: the floor under the L1 weights falls by this factor at each step.
_CONTINUATION = 0.3
# The relative rounding of a score, and of a sum over the rows' residuals.
_SCORE_ROUNDING = BACKWARD_ERROR / 10


@dataclass(frozen=True)
class _Model:
    """The quadratic model at `point`, on the `working` coefficients.

    One with an old Hessian has a `goal`: the decrement that it must reach, to be kept any longer.
    """

    point: Point
    working: Mask
    hessian: Hessian
    goal: float | None = None


@dataclass
class ProximalNewton:
    """Proximal steps. `forcing` is the share of its violations that a subproblem may leave.

    Least squares gives the `null_loss` of the model with no columns. Its residuals are differences
    of numbers of that size, so their rounding stays as the loss falls. With `has_far_rows`, the
    columns are standardised with those rows weighted by their curvature.
    """

    problem: Problem
    forcing: float = FORCING
    null_loss: float | None = None
    reuses_hessian: bool = False
    has_far_rows: bool = False
    _kept: _Model | None = None

    def minimise(
        self, start: Floats, tol: float, max_iter: int, history: History | None = None
    ) -> Result:
        """Step until Newton's decrement and the relative duality gap are within `tol`."""

        def stop_on_gap(point: Point, step: Floats, is_small: bool) -> Result | None:
            if not is_small:
                return None
            last = self.at(point.theta + step)
            return Result(last.theta, last, "tol") if self._is_optimal(last, tol) else None

        is_resumed = history is not None and len(history.values) > 0
        if self.problem.is_wide and not is_resumed:
            start = self._continuation(start)
        result = newton(self, self.at(start), tol, max_iter, history, stop_on_gap)
        return replace(result, duality_gap=self.duality_gap(result.point))

    def _is_optimal(self, point: Point, tol: float) -> bool:
        # Wild targets add a constant to the squared error, beside which any gap looks small. So
        # least squares goes on until its optimality conditions hold to rounding.
        if self.null_loss is not None and self._misses(point).any():
            return False
        return self.duality_gap(point) <= tol

    def at(self, theta: Floats) -> Point:
        point = self.problem.at(theta)
        if self.null_loss and self.problem.penalty.is_free.all():
            # The objective may reach 0, and the gap and the decrement are relative to it.
            return replace(point, value=point.value + self.null_loss)
        return point

    def step(self, point: Point) -> tuple[Floats, float]:
        # 1. Minimise the quadratic model plus the L1 penalty, on the working set.
        model = self._model(point)
        working = model.working
        hessian = model.hessian
        penalty = self.problem.penalty.on_rows(np.nonzero(working)[0])
        before = point.theta[working]
        gradient = point.gradient[working]
        after = minimise_quadratic(
            hessian, before, gradient, penalty, self.forcing, self._gradient_error(point)
        )
        step = np.zeros_like(point.theta)
        step[working] = after - before
        slope = float(gradient @ (after - before) + penalty.l1 @ (np.abs(after) - np.abs(before)))
        decrement = point.decrement(slope)

        # 2. Keep the Hessian while it serves. BFGS gains unevenly, so it is judged over all the
        # steps since the Hessian was formed.
        goal = decrement if model.goal is None else model.goal
        is_kept = self.reuses_hessian and decrement <= goal
        self._kept = replace(model, goal=SLOWEST_GAIN * goal) if is_kept else None

        # 3. Solve the next subproblem more exactly, as the steps get shorter.
        self.forcing = min(self.forcing, math.sqrt(decrement))
        return step, slope

    def _model(self, point: Point) -> _Model:
        """The kept model with a BFGS update, if it has every violator; or else a new one."""
        working = self._working_set(point)
        kept = self._kept
        violates = self.problem.penalty.excess(-point.gradient) > 0
        if kept and not (violates & working & ~kept.working).any():
            step = point.theta - kept.point.theta
            change = point.gradient - kept.point.gradient
            if hessian := kept.hessian.updated(step[kept.working], change[kept.working]):
                return replace(kept, point=point, hessian=hessian)
        return _Model(point, working, self.problem.working_hessian(point, working))

    def _gradient_error(self, point: Point) -> float:
        """The rounding of a gradient by standardised columns, whose residuals are of size √loss."""
        loss = point.mean_loss if self.null_loss is None else self.null_loss
        return _SCORE_ROUNDING * math.sqrt(loss)

    def _misses(self, point: Point) -> Floats:
        """How far each coefficient is from its optimality condition, beyond rounding."""
        error = self._gradient_error(point)
        if self.has_far_rows:
            # Two classes that tie in a far row do so by a difference of huge scores.
            error += EPSILON * np.abs(point.theta).sum()
        subgradient = self.problem.penalty.nearest_subgradient(point.theta, -point.gradient)
        misses = point.gradient + subgradient
        return misses - np.clip(misses, -error, error)

    def _is_lost_in_rounding(self, point: Point) -> bool:
        """Whether rounding could hide the whole objective."""
        sizes = np.abs(point.theta).sum(axis=1)
        error = self._gradient_error(point)
        return bool(_gap_rounding(self.problem.penalty, sizes, error, point.mean_loss) > point.size)

    def _working_set(self, point: Point) -> Mask:
        penalty = self.problem.penalty
        working = (point.theta != 0) | penalty.is_smooth[:, None]
        excess = np.where(working, -np.inf, penalty.excess(-point.gradient)).ravel()
        # Beside the violators come as many that nearly are, since the step may make them so.
        n_wanted = 2 * (excess > 0).sum() + 1
        n_allowed = max(working.sum(), _LEAST_ADDED)
        # While it can, the set stays small enough for its Hessian to be formed and factored.
        room = MAX_TERMS // working.shape[1] - np.count_nonzero(working.any(axis=1))
        if room >= _LEAST_ADDED:
            n_allowed = min(n_allowed, room)
        n_added = min(n_wanted, n_allowed, excess.size)
        working.flat[np.argpartition(-excess, n_added - 1)[:n_added]] = True
        if working.shape[1] > 1:
            # Adding one number to every class's unpenalised term changes nothing, so one is held.
            working[penalty.is_free & penalty.is_smooth, -1] = False
        return working

    def duality_gap(self, point: Point) -> float:
        """(primal − dual) / primal. The multipliers are the rows' gradients, scaled to be feasible.

        It is summed from Fenchel-Young gaps, each at least 0, so that no large terms cancel.
        """
        if self._is_lost_in_rounding(point):
            # The only sure bound on the dual is 0.
            return 1.0
        theta = point.theta
        penalty = self.problem.penalty
        subgradient = penalty.nearest_subgradient(theta, -point.gradient)
        miss = self._misses(point)
        dual = subgradient + penalty.ridge_gradient(theta) - miss
        scale = penalty.dual_scale(dual)
        is_free = penalty.is_free
        gap = self.problem.fenchel_gap(point, scale) + penalty.conjugate(scale * dual)
        gap += penalty.at(theta) - scale * float(np.vdot(dual[~is_free], theta[~is_free]))
        # The dual must be 0 at an unpenalised term, unless a bound holds it. What is left there
        # counts against the gap.
        gap += np.sum(np.abs(miss[is_free]) * (np.abs(theta[is_free]) + math.sqrt(point.mean_loss)))
        return max(float(gap), 0.0) / point.size

    def _continuation(self, theta: Floats) -> Floats:
        """A start from ever weaker L1 penalties, so that the support does not outgrow the rank."""
        problem = self.problem
        l1 = problem.penalty.l1
        has_l1 = l1 > 0
        first = problem.at(theta)
        floor = _CONTINUATION * problem.penalty.excess(-first.gradient)[has_l1].max(initial=0)
        weakest = l1.min(where=has_l1, initial=np.inf)
        # At half a gradient's digits the rows are interpolated, and the support is settled.
        settled = math.sqrt(BACKWARD_ERROR * first.size)
        while floor > max(weakest, settled):
            penalty = replace(problem.penalty, l1=np.maximum(l1, floor) * has_l1)
            stage = ProximalNewton(replace(problem, penalty=penalty), null_loss=self.null_loss)
            point = stage.at(theta)
            step, slope = stage.step(point)
            theta = line_search(stage, point, step, slope).theta
            floor *= _CONTINUATION
        return theta


def are_optimal(problem: FactoredSquares, thetas: Floats, ks: Floats, null_loss: float) -> Mask:
    """Which columns of `thetas` pass the test that ends `ProximalNewton`, each at its own k > 0.

    The penalty of `problem` is that of k = 1, and has no ridge. Where the optimality conditions
    hold to rounding, each term of the duality gap is 0.
    """
    penalty = problem.penalty
    error = _SCORE_ROUNDING * math.sqrt(null_loss)
    residuals = problem.rows @ thetas - problem.target
    gradients = 2 * (problem.rows.T @ residuals)
    misses = gradients + ks * penalty.nearest_subgradient(thetas, -gradients / ks)
    is_stationary = (np.abs(misses) <= error).all(axis=0)
    is_feasible = (thetas[penalty.positive] >= 0).all(axis=0)

    sizes = np.abs(thetas)
    losses = problem.unexplained + np.square(residuals).sum(axis=0)
    values = losses + ks * (penalty.l1 @ sizes)
    return is_stationary & is_feasible & (_gap_rounding(penalty, sizes, error, losses) <= values)


def _gap_rounding(
    penalty: Penalty, sizes: Floats, gradient_error: float, loss: Floats | float
) -> Floats:
    """How much of the duality gap rounding could hide. `sizes` is |θ|, for one fit or several."""
    is_free = penalty.is_free
    # A penalised term enters the gap times its gradient; an unpenalised one only by the scores.
    by_gradient = gradient_error * sizes[~is_free].sum(axis=0)
    by_scores = _SCORE_ROUNDING * sizes[is_free].sum(axis=0) * np.sqrt(loss)
    return by_gradient + by_scores

"""The linear back end. Each round, cvxopt solves for θ and the β of the rows near the margin."""

from dataclasses import replace

import numpy as np

from ....core.arrays import EPSILON, Floats, Mask, row_slices
from ..backend import LoopState
from ..certificate import Certificate, Point
from ..losses import losses
from ..plan import Method, Plan
from ..qp.program import QP, Iterate, first_iterate
from ..qp.working_sets import CompleteSets, PolishMethod, Step, WorkingSets
from ..stack import Stack, made_feasible
from .features import Features
from .near_rows import NearRows
from .newton import Estimate, newton
from .rare_class import toward_centroids

# If two rounds on the same rows make no progress, rounding is the cause.
_REPEATED_STEP_COST = 1 / 2
# The screen may end with this multiple of the undecided rows that the plan aims at.
_MOST_UNDECIDED = 3


class LinearBackend:
    """A `Backend` for a stack of one problem. `features` has a row for each row of X."""

    def __init__(self, stack: Stack, features: Features, plan: Plan) -> None:
        self.stack = stack
        problem = stack.problem(0)
        self._problem = problem
        self._plan = plan
        self._features = features.take(problem.rows)
        # Under a plan with a screen, no row is near until that has run.
        self._near = NearRows.of(np.full(len(problem.rows), not plan.is_screened))
        self._near_features = self._features
        # The first smoothing of each loss, for `newton`. At just over (range of q) / (width of the
        # box), no row of a constant model has its β at the far end of its box.
        smoothing = 1.01 * np.ptp(problem.linear) / (problem.upper - problem.lower)
        self._smoothing = np.maximum(smoothing, features.curvature)
        # About how far the objective is from its optimum.
        self._suboptimality = np.inf

    def first_point(self, guess: Floats) -> Point:
        """β = 0, whatever the guess: in raw units, the θ = Zᵀβ of any other may be wild."""
        beta = np.zeros_like(guess)
        theta = np.zeros((1, len(self._features.penalty)))
        return Point(beta, np.zeros_like(beta), np.zeros(1), np.zeros(1), theta, sums=theta)

    def _point(self, beta: Floats, theta: Floats) -> Point:
        """`theta` is a vector, of which only the explicit entries need be given."""
        values, theta, sums = self._features.evaluate(beta[0], theta)
        penalty = self._features.penalty
        # In raw units, the rounding of Zᵀβ can be all that there is of it.
        sizes = np.abs(sums[1:]) + EPSILON * np.linalg.norm(beta)
        return Point(
            beta,
            values[None],
            squared_norm=np.array([theta**2 @ penalty]),
            dual_square=np.array([sizes**2 @ (1 / penalty[1:])]),
            theta=theta[None],
            sums=sums[None],
        )

    def screen(self, start: Certificate, is_running: Mask) -> Point | None:
        if not self._plan.is_screened:
            return None
        theta = np.append(start.intercept, start.point.theta[0, 1:])
        first = Estimate(theta, start.point.beta[0], self._suboptimality, self._smoothing)
        residuals = start.residuals[0]
        if self._plan.method is Method.MATRIX_FREE:  # On few columns it saves nothing.
            first, residuals = toward_centroids(self._problem, self._features, first, residuals)
        n_near = self._plan.n_near
        most_undecided = _MOST_UNDECIDED * n_near if n_near > 0 else np.inf
        found = newton(self._problem, self._features, first, residuals, most_undecided)
        self._suboptimality = found.suboptimality
        self._smoothing = found.smoothing
        return self._point(made_feasible(self.stack, found.beta[None]), found.theta)

    def select(self, state: LoopState) -> WorkingSets:
        plan = self._plan
        is_first_round = state.n_iter[0] == 0

        # 1. Step from the best model, since the last may have sent far rows across the margin.
        has_best = not is_first_round and state.best.point.beta.any()
        base = state.best if has_best else state.current
        if not (is_first_round and plan.is_screened):  # A screen gives its own error.
            self._suboptimality = min(self._suboptimality, _complementarity(self.stack, base))

        # 2. Choose the rows.
        n_before = self._near.count
        if plan.is_screened:
            self._near = self._near_rows(state.current, is_first_round)
        chosen = np.flatnonzero(self._near.is_near)
        has_grown = len(chosen) > n_before
        if has_grown:
            self._near_features = self._features.take(chosen)

        # 3. State their QP.
        beta, qp = self._qp(base.point)
        gradient = self._problem.gradient(beta, base.residuals[0])
        needs_digits = plan.is_exact or state.has_converged[0]
        return CompleteSets(
            problems=np.array([0]),
            chosen=chosen,
            base=base.point._replace(beta=beta[None]),
            qp=qp,
            start=self._first_iterate(qp, gradient[chosen]),
            patience_cost=0.0 if has_grown else _REPEATED_STEP_COST,
            polish=PolishMethod.DAMPED_ACTIVE_SET if needs_digits else PolishMethod.ROUNDING,
            counts_iterations=True,
        )

    def _near_rows(self, current: Certificate, is_first_round: bool) -> NearRows:
        residuals = current.residuals[0]
        if not is_first_round:
            return self._near.with_approaching(residuals)
        point = current.point
        screened = Estimate(point.theta[0], point.beta[0], self._suboptimality, self._smoothing)
        return NearRows.after_screen(self._problem, self._plan, screened, residuals)

    def _qp(self, point: Point) -> tuple[Floats, QP]:
        """β with its eliminated variables at their best, and the QP in the near ones."""
        problem = self._problem
        features = self._near_features
        is_near = self._near.is_near
        explicit = slice(features.n_explicit)
        beta = point.beta[0]
        theta = point.theta[0]
        sums = point.sums[0]
        residuals = point.values[0] + problem.linear
        gradient = problem.gradient(beta, residuals)[is_near]
        penalty = np.diag(features.penalty[explicit])

        eliminated_gram: Floats | float = 0.0
        weights = self._near.eliminated_weights(problem)
        if weights.any():
            beta = np.where(weights > 0, -residuals * weights, beta)
            eliminated_gram, sums = self._features.explicit.normal(weights, beta)

        # The QP takes the implicit part of θ to be that of Zᵀβ, which the screen's is not yet.
        lag = sums - theta
        lag[explicit] = 0
        if lag.any():
            gradient += features.dot(lag)

        D = np.zeros(self._near.count) if problem.diagonal is None else problem.diagonal[is_near]
        return beta, QP(
            features.system(D, penalty + eliminated_gram),
            sizes=np.array([len(D)]),
            gradient=gradient,
            lower=(problem.lower - beta)[is_near],
            upper=(problem.upper - beta)[is_near],
            mismatch=(sums[explicit] - penalty @ theta[explicit])[None],
            diagonal=D,
        )

    def _first_iterate(self, qp: QP, gradient: Floats) -> Iterate:
        """A start whose products of a slack and its multiplier sum to a few times the error."""
        compliance = 1 / np.maximum(self._smoothing[self._near.is_near], qp.diagonal)
        residual_error = np.sqrt(2 * abs(self._suboptimality) / compliance.sum(keepdims=True))
        return first_iterate(qp, residual_error * compliance, residual_error, gradient)

    def update(self, sets: WorkingSets, step: Step) -> Point:
        base = sets.base
        weights = self._near.eliminated_weights(self._problem)
        if weights.any():
            followed = base.beta - weights * self._features.dot(step.phi)
            sets = replace(sets, base=base._replace(beta=followed))
        explicit = base.theta[0, : len(step.phi)] + step.phi
        return self._point(sets.moved(self.stack, step.moves), explicit)

    def confirm(self, found: Certificate, tol: float) -> Certificate:
        """All values are exact already."""
        return found

    def errors(self, point: Point) -> Floats:
        """Each score sums terms on X as it is. They can cancel only in the rows near the margin."""
        features = self._near_features
        coef, _ = self.coefficients(point)
        sizes = np.abs(point.values) + np.abs(coef) @ np.abs(features.term_sizes)
        rows = features.explicit.array()
        if rows is not None and self._near.count > 0:
            theta = np.abs(point.theta[0, : features.n_explicit])
            terms = [np.abs(rows[part]) @ theta for part in row_slices(*rows.shape)]
            sizes[0, self._near.is_near] += np.concatenate(terms)
        return EPSILON * sizes

    def coefficients(self, point: Point) -> tuple[Floats, Floats]:
        coef, intercept = self._features.to_caller(point.theta[0])
        return coef[None], intercept


def _complementarity(stack: Stack, found: Certificate) -> float:
    """The duality gap but for its term in w − Xᵀβ, which raw units can inflate."""
    beta = found.point.beta
    terms = losses(stack, found.residuals) + beta * stack.midpoint_gradient(beta, found.residuals)
    return abs(terms.sum()) + EPSILON * found.primal[0]

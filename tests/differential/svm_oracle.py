"""An SVM's duality gap, computed again from `dual_coef_` and from its own predictions.

Each machine is f = Σ βᵢ·K(xᵢ, ·) + b. By weak duality, no model's primal objective is below the
dual objective of any feasible β.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier, is_outlier_detector

from .arithmetic import exp, floats, mean_and_variance
from .verdict import given_rows, is_well_scaled, require

# How far rounding may take a multiplier past its bound, or their sum from its value, relatively.
_FEASIBLE = 1e-9
# How far a score may be from its exact value, as a share of the terms that make it.
_SCORE_ROUNDING = 1e-9
# On a well-scaled table, the reported gap may fall short of the true one by this much, and by
# this share of the terms that cancel in a score.
_GAP_ROUNDING, _TERM_ROUNDING = 1e-6, 1e-14
# The documented distances within which convex hulls count as meeting.
_MEETING_BY_COLUMN, _MEETING_BY_KERNEL = 1e-8, 1e-5
# A squared distance below this share of the kernel's values is lost in their rounding.
_KERNEL_ROUNDING = 1e-15
# A one-class objective below this share of the size that typical rows give it counts as 0.
_NO_OBJECTIVE = 1e-8
# But for the wild ones, targets are of about unit size.
_LARGEST_TAME_ERROR = 100.0


def laplacian(A, B):
    """A kernel to pass as a callable."""
    A, B = (rows.toarray() if sparse.issparse(rows) else rows for rows in (A, B))
    return np.exp(-cdist(A, B, "cityblock") / A.shape[1])


def kernel_values(model, table, rows, columns):
    """K between two lists of the table's rows."""
    precise = table.precise
    if model.kernel == "precomputed":
        return precise(table.gram[np.ix_(rows, columns)])
    if callable(model.kernel):
        return precise(model.kernel(table.X[rows], table.X[columns]))
    A, B = precise(table.X[rows]), precise(table.X[columns])
    if model.kernel == "linear":
        return A @ B.T
    if model.kernel == "poly":
        return (precise(model.gamma_) * (A @ B.T) + precise(model.coef0)) ** model.degree
    gammas = precise(np.broadcast_to(model.gamma_, A.shape[1]))
    squares = (gamma * (a[:, None] - b) ** 2 for gamma, a, b in zip(gammas, A.T, B.T, strict=True))
    return exp(-sum(squares))


@dataclass
class Machine:
    """One dual problem of a model: its `rows` of the table, with a target and a β for each.

    `sign` times the model's `index`-th scores, `coef_` and `intercept_` are this machine's.
    """

    model: object
    table: object
    index: int
    rows: np.ndarray
    targets: np.ndarray
    beta: np.ndarray
    scores: np.ndarray
    sign: int = 1

    def __post_init__(self):
        self.targets, self.beta, self.scores, self.weights = map(
            self.table.precise,
            (self.targets, self.beta, self.scores, self.table.weights[self.rows]),
        )
        self.used = np.flatnonzero(self.beta)
        if self.model.kernel == "linear":
            self.features = self.table.precise(self.table.X[self.rows])
        else:
            self.features = kernel_values(self.model, self.table, self.rows, self.rows[self.used])
        self._check_predictions()

    def _check_predictions(self):
        """Set `regulariser`, ½‖w‖², having seen that this w is the one that predicts."""
        model, precise = self.model, self.table.precise
        if model.kernel == "linear":
            w = precise(self.sign * model.coef_[self.index])
            self.regulariser = w @ w / 2
        else:
            w, self.regulariser = self.beta[self.used], self.squared_norm(self.beta) / 2
        b = precise(self.sign * model.intercept_[self.index])
        errors = floats(self.features @ w + b - self.scores)
        self.terms = abs(floats(self.features)).max(axis=0) @ abs(floats(w)) + abs(float(b))
        assert abs(errors).max() <= _SCORE_ROUNDING * self.terms, "Its attributes score otherwise."

    def squared_norm(self, beta):
        """βᵀKβ, for a β that is 0 wherever the model's is."""
        if self.model.kernel == "linear":
            return ((beta @ self.features) ** 2).sum()
        return beta @ (self.features @ beta[self.used])

    def feasible(self, lower, upper):
        """β, which must be in its box and sum to 0 but for rounding, with that rounding gone."""
        beta = np.minimum(np.maximum(self.beta, lower), upper)
        outside = abs(floats(beta - self.beta)) > _FEASIBLE * abs(floats(beta))
        assert not outside.any(), "A multiplier is outside its box."
        above, below = beta[beta > 0].sum(), -beta[beta < 0].sum()
        excess = float(above - below)
        assert abs(excess) <= _FEASIBLE * float(above), f"The multipliers sum to {excess:.3g}."
        if above == below:
            return beta
        return beta * min(above, below) / np.where(beta > 0, above, below)

    def feasible_signs(self):
        """Likewise, where a multiplier has its label's sign and no other bound."""
        ends = self.targets * abs(self.beta).max()
        return self.feasible(np.minimum(ends, 0), np.maximum(ends, 0))

    def require_gap(self, primal, dual, least_size=0.0):
        size = max(abs(float(primal)), least_size)
        gap = float(primal - dual) / size if size else 0.0
        reported = self.model.duality_gap_[self.index]
        message = f"The duality gap is {gap:.3g}, and {reported:.3g} is reported."
        assert reported >= 0, message
        require(abs(gap) <= self.model.tol, message)
        if is_well_scaled(self.model, self.table):
            assert gap <= reported + _GAP_ROUNDING + _TERM_ROUNDING * self.terms, message


def machines(model, table):
    X, kept = given_rows(model, table), np.flatnonzero(table.weights)
    beta = np.zeros((len(model.dual_coef_), table.rows))
    beta[:, model.support_] = model.dual_coef_
    assert np.isin(model.support_, kept).all(), "A row of no weight is a support vector."
    if not is_classifier(model):
        scores = model.decision_function(X) if is_outlier_detector(model) else model.predict(X)
        yield Machine(model, table, 0, kept, table.y[kept], beta[0, kept], scores[kept])
        return
    if table.classes > 2 and getattr(model, "multi_class", "ovo") == "ovr":
        for index, scores in enumerate(model.decision_function(X)[kept].T):
            signs = np.where(table.labels[kept] == index, 1, -1)
            yield Machine(model, table, index, kept, signs, beta[index, kept], scores)
        return
    if table.classes == 2:
        scores, sign = model.decision_function(X)[:, None], 1
    else:
        scores, sign = model.pair_scores(X), -1
    for index, (first, second) in enumerate(combinations(range(table.classes), 2)):
        rows = kept[np.isin(table.labels[kept], (first, second))]
        is_second = table.labels[rows] == second
        own = sign * beta[np.where(is_second, first, second - 1), rows]
        signs = np.where(is_second, 1, -1)
        yield Machine(model, table, index, rows, signs, own, sign * scores[rows, index], sign)


def soft_margin(model, table):
    for machine in machines(model, table):
        (_require_hinge if model.loss == "hinge" else _require_squared_hinge)(machine, model.C)


def _require_squared_hinge(machine, C):
    y, costs = machine.targets, machine.table.precise(C) * machine.weights
    beta = machine.feasible_signs()
    primal = machine.regulariser + costs @ np.maximum(1 - y * machine.scores, 0) ** 2
    _assert_no_worse(
        machine, primal, constant=4 * costs[y > 0].sum() * costs[y < 0].sum() / costs.sum()
    )
    machine.require_gap(
        primal, y @ beta - (beta**2 / costs).sum() / 4 - machine.squared_norm(beta) / 2
    )


def _require_hinge(machine, C):
    y, costs = machine.targets, machine.table.precise(C) * machine.weights
    beta = machine.feasible(np.minimum(y * costs, 0), np.maximum(y * costs, 0))
    primal = machine.regulariser + costs @ np.maximum(1 - y * machine.scores, 0)
    _assert_no_worse(machine, primal, constant=2 * min(costs[y > 0].sum(), costs[y < 0].sum()))
    machine.require_gap(primal, y @ beta - machine.squared_norm(beta) / 2)


def regressor(model, table):
    (machine,) = machines(model, table)
    y, costs = machine.targets, table.precise(model.C_) * machine.weights
    epsilon = table.precise(model.epsilon_)

    def loss(scores):
        return costs @ np.maximum(abs(y - scores) - epsilon, 0)

    beta = machine.feasible(-costs, costs)
    primal = machine.regulariser + loss(machine.scores)
    _assert_no_worse(machine, primal, constant=loss(table.precise(float(costs @ y / costs.sum()))))
    dual = y @ beta - epsilon * abs(beta).sum() - machine.squared_norm(beta) / 2
    machine.require_gap(primal, dual)
    if "wild targets" in table.traits:
        # Their loss is nearly all of the objective, and must not count in the tolerance.
        errors = floats(abs(y - machine.scores))
        size = float(machine.regulariser) + floats(costs) @ errors.clip(max=_LARGEST_TAME_ERROR)
        gap = float(primal - dual) / size
        require(gap <= model.tol, f"Without the wild targets' loss, the gap is {gap:.3g}.")


def outlier_detector(model, table):
    (machine,) = machines(model, table)
    weights, beta = machine.weights, machine.beta
    total = table.precise(model.nu) * weights.sum()
    assert np.all((beta >= 0) & (floats(beta / weights) <= 1 + _FEASIBLE)), "Outside the box."
    excess = float(beta.sum() / total - 1)
    assert abs(excess) <= _FEASIBLE, f"The multipliers sum to {1 + excess:.12g} times nu·n."
    share = float(weights @ (machine.scores < 0) / weights.sum())
    require(share <= model.nu * (1 + _FEASIBLE), f"The share of outliers is {share:.6g}.")
    loss = weights @ np.maximum(-machine.scores, 0)
    primal = machine.regulariser + total * table.precise(model.intercept_[0]) + loss
    # Where the rows surround the origin the optimum is 0, and no gap is relative to that.
    diagonal = [kernel_values(model, table, [row], [row])[0, 0] for row in machine.rows]
    least = _NO_OBJECTIVE * float(total) ** 2 * _upper_median(floats(diagonal), floats(weights))
    machine.require_gap(primal, -machine.squared_norm(beta * total / beta.sum()) / 2, least)


def _upper_median(values, weights):
    """Of the values above 0, if there are any."""
    order = np.argsort(values)
    below = np.cumsum((weights * (values > 0))[order])
    return values[order][below >= below[-1] * 0.51][0]


def _assert_no_worse(machine, primal, constant):
    """Even a fit that stalls must do as well as a constant."""
    assert float(primal) <= float(constant) * (1 + 2 * machine.model.tol), (
        f"Its objective is {float(primal):.6g}, and a constant's is {float(constant):.6g}."
    )


def hard_margin(model, table):
    for machine in machines(model, table):
        if not model.separable_[machine.index]:
            _require_overlap(machine)
            _require_hinge(machine, model.C_[machine.index])
            continue
        y = machine.targets
        beta = machine.feasible_signs()
        least = (y * machine.scores).min()
        require(float(least) >= 1 - model.tol, f"A row has the margin {float(least):.6g}.")
        primal = machine.regulariser / min(least, 1) ** 2
        machine.require_gap(primal, y @ beta - machine.squared_norm(beta) / 2)


def _require_overlap(machine):
    """`overlap_weights_` must name one point of each class's hull, and the two must meet."""
    model, table, rows, y = machine.model, machine.table, machine.rows, machine.targets
    shares = table.precise(model.overlap_weights_[machine.index, rows])
    sums = shares[y > 0].sum(), shares[y < 0].sum()
    assert shares.min() >= 0
    np.testing.assert_allclose(floats(sums), 1, rtol=_FEASIBLE)
    difference = y * shares / np.where(y > 0, *sums)
    if model.kernel == "linear" and len(rows) > table.columns:
        variance = mean_and_variance(machine.features, y * y)[1]
        squares = floats((difference @ machine.features) ** 2)[variance > 0]
        distance = np.sqrt((squares / floats(variance[variance > 0])).max(initial=0))
        tolerance = _MEETING_BY_COLUMN
    else:
        K = kernel_values(model, table, rows, rows)
        distance = np.sqrt(abs(float(difference @ K @ difference)))
        spread = np.sqrt(abs(float(K.trace() / len(K) - K.sum() / K.size)))
        tolerance = _MEETING_BY_KERNEL * spread + np.sqrt(_KERNEL_ROUNDING * float(K.max()))
    require(distance <= 2 * tolerance, f"The hulls' points are {distance:.3g} apart.")

"""Warm starts: from a subsample of the rows, or from the optima at other values of k."""

import math
from dataclasses import replace

import numpy as np

from ...core.arrays import Floats
from ..factorization.limits import MAX_TERMS
from ..newton.loop import newton
from .curvature import ExactHessian
from .objective import Objective

# With so many rows for each coefficient, a subsample's Hessian is within about 15% of the true one.
_ROWS_PER_TERM = 50
# On fewer rows than this, Python's own calls take most of a step's time.
_LEAST_ROWS = 2000
# A subsample is at least this share of the rows. Past its square root, it saves less than it costs.
_SHARE = 1 / 16
# A path is extrapolated from at most this many optima.
PATH_NODES = 5


def subsample(objective: Objective) -> Objective | None:
    """The objective on a fixed sample, where that pays. Dask's rows stay on the workers."""
    design = objective.design
    n_terms = objective.n_terms
    n_rows = int(np.count_nonzero(design.weights))
    size = max(int(_SHARE * n_rows), _ROWS_PER_TERM * n_terms, _LEAST_ROWS)
    # It may take as much memory as the largest Hessian.
    size = min(size, MAX_TERMS**2 // design.width)
    pays = _ROWS_PER_TERM * n_terms / 2 <= size <= math.sqrt(_SHARE) * n_rows
    if design.is_lazy or n_terms > MAX_TERMS or not pays:
        return None
    # Stratified by position, so that sorted or periodic rows are sampled fairly.
    positions = (np.arange(size) + np.random.default_rng(0).random(size)) * (n_rows / size)
    rows = np.flatnonzero(design.weights)[np.minimum(positions.astype(np.intp), n_rows - 1)]
    return objective.on_rows(rows)


def fit_subsample(sample: Objective, null: Floats, max_iter: int) -> tuple[Floats, Floats]:
    """Coefficients near the optimum of all rows, and the Hessian of the sample's loss there."""
    # A sample may be separated, or lack a class, where the whole is not: hold it by a weak ridge.
    ridge = _SHARE / sample.design.n_rows
    penalty = replace(sample.penalty, l2=sample.penalty.l2 + ridge)
    method = ExactHessian(replace(sample, penalty=penalty))
    # The sampling error is about √(terms / rows), so a much smaller tolerance gains nothing.
    tol = math.sqrt(sample.n_terms / sample.design.n_rows) / 2
    result = newton(method, method.at(null), tol, max_iter)
    information = result.point.information
    assert information is not None
    return result.theta, information + 2 * ridge * np.eye(len(information))


def extrapolated(optima: dict[float, Floats], log_k: float) -> Floats:
    """Lagrange's polynomial in ln k, through the `optima`. A coefficient that is 0 stays so."""
    nodes = list(optima)
    last = optima[nodes[-1]]
    # A line is safer where a lasso's path has kinks, or the nodes span over a unit of ln k each.
    if not last.all() or nodes[0] - log_k > PATH_NODES + 1:
        nodes = nodes[-2:]
    # Go no further beyond the nodes than they span.
    log_k = max(log_k, 2 * nodes[-1] - nodes[0])
    predicted = np.zeros_like(last)
    for node in nodes:
        factors = [(log_k - other) / (node - other) for other in nodes if other != node]
        predicted += math.prod(factors) * optima[node]
    return predicted * (last != 0)

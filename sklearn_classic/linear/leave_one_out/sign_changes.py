"""Newton's step without a row that alone keeps some coefficients of a lasso from 0.

The only row of a one-hot level is such a row. Its leverage is 1, so the plain step is endless, but
the L1 penalty stops that coefficient at 0. So coefficients are fixed at 0 in the order in which
they reach it, until the other rows determine this row's scores.
"""

import numpy as np

from ...core.arrays import Floats, dense
from .optimum import Optimum

# This share of the row's curvature stays in the Hessian, which is singular without it.
_KEPT = 1e-4
# A row that needs more than this many does not keep a few rare columns: the fit interpolates it.
_MOST_FIXED = 10


def move_with_zeros(optimum: Optimum, inverse: Floats, row: int, share: float) -> Floats | None:
    """The change of the row's scores, or None if the other rows still say too little about them.

    `inverse` is that of the Hessian of all rows, and the row loses this `share` of their weight.
    """
    active = optimum.active
    rows = np.array([row])
    is_own = active.outputs == np.arange(optimum.n_outputs)[:, None]
    to_scores = dense(optimum.columns(rows)) * is_own
    curvature = share * optimum.row_hessians(rows)[0]

    # 1. Take the row out of the inverse, by Woodbury's identity: it gains solved·gain·solvedᵀ.
    solved = inverse @ to_scores.T
    removed = (1 - _KEPT) * curvature
    gain = np.linalg.solve(np.eye(len(removed)) - removed @ to_scores @ solved, removed)
    # The response of the coefficients to a gradient by the row's scores.
    response = solved + solved @ (gain @ (to_scores @ solved))
    step = response @ (share * optimum.gradients[row])

    is_open = active.has_kink
    eliminated = np.empty((len(active), 0))
    for _ in range(_MOST_FIXED):
        # 2. Find the coefficient that the step takes to 0 first.
        overshoots = np.where(is_open, -step / np.where(is_open, active.values, 1), 0)
        first = int(overshoots.argmax())
        if overshoots[first] <= 1:
            return None

        # 3. Fix it there, by one step of Cholesky's elimination on the inverse.
        column = inverse[first] + solved @ (gain @ solved[first]) - eliminated @ eliminated[first]
        beyond = step[first] + active.values[first]
        if not abs(beyond) < column[first] * active.kinks[first]:
            # The other rows pull it through 0, harder than the penalty holds it there.
            return None
        step -= column * beyond / column[first]
        response -= np.outer(column, response[first]) / column[first]
        eliminated = np.column_stack([eliminated, column / np.sqrt(column[first])])
        is_open[first] = False

        # 4. Stop once the row's leverage h is under a half. This trace is h / (1 − h).
        if np.trace(to_scores @ response @ curvature) < 1:
            return to_scores @ step
    return None

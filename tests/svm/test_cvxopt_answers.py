"""cvxopt gives the answer: no fit converges without it, and none needs the polish to converge."""

from functools import cache

import cvxopt.solvers
import numpy as np
import pytest
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import minmax_scale, normalize

from sklearn_classic import SoftMarginSVM, SVMOutlierDetector, SVMRegressor
from sklearn_classic.svm.dual import jobs
from sklearn_classic.svm.dual.loop import polish
from sklearn_classic.svm.dual.plan import choose_plan

from .test_matrix_free import documents

MACHINES = {
    "hinge": lambda kernel: SoftMarginSVM(kernel=kernel),
    "squared hinge": lambda kernel: SoftMarginSVM(kernel=kernel, loss="squared_hinge"),
    "regression": lambda kernel: SVMRegressor(kernel=kernel),
    "outliers": lambda kernel: SVMOutlierDetector(kernel=kernel),
}

pytestmark = [
    pytest.mark.parametrize("table", ["iris", "breast_cancer", "digits", "wide_sparse"]),
    pytest.mark.parametrize("kernel", ["rbf", "linear"]),
    pytest.mark.parametrize("machine", MACHINES),
]


@cache
def load(table):
    """No column is centred, since the linear one-class optimum of centred rows is w = 0."""
    if table == "wide_sparse":
        X, scores = documents(600, 5000)
        return normalize(X), (scores > 0) * 1
    X, y = getattr(datasets, f"load_{table}")(return_X_y=True)
    if table == "digits":
        X, y = X[y < 4][:240], y[y < 4][:240]
    return minmax_scale(X), y


def test_no_fit_converges_if_cvxopt_returns_its_start(machine, kernel, table, monkeypatch):
    calls = []

    def idle(*arguments, initvals, **options):
        calls.append(initvals)
        return {**initvals, "status": "optimal", "iterations": 5}

    if (machine, kernel) == ("outliers", "linear") and table in ("iris", "digits"):
        # SMO alone comes within the tolerance of these optima. cvxopt would be right to return
        # such a start, so it gets the one from before SMO.
        monkeypatch.setattr(
            jobs, "choose_plan", lambda *sizes: choose_plan(*sizes)._replace(is_screened=False)
        )
    monkeypatch.setattr(cvxopt.solvers, "coneqp", idle)
    with pytest.warns(ConvergenceWarning):
        model = MACHINES[machine](kernel).fit(*load(table))
    assert calls
    assert not model.converged_
    assert np.max(model.duality_gap_) > model.tol


@pytest.mark.filterwarnings("error")
def test_every_fit_converges_without_the_polish(machine, kernel, table, monkeypatch):
    steps = []

    def unpolished(stack, sets, step, *others):
        steps.append(step)
        return step

    monkeypatch.setattr(polish, "step_to_bounds", unpolished)
    model = MACHINES[machine](kernel).fit(*load(table))
    assert steps
    assert model.converged_
    assert np.max(model.duality_gap_) <= model.tol

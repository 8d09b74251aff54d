"""Problems that are solved together get the answers that they get alone."""

from dataclasses import replace

import cvxopt.solvers
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_classic import SoftMarginSVM
from sklearn_classic.core.threads import block_threads
from sklearn_classic.svm.dual.jobs import Task
from sklearn_classic.svm.dual.kernel.smo import smo
from sklearn_classic.svm.dual.problem import Problems, regression_problem
from sklearn_classic.svm.dual.solve import solve_tasks
from sklearn_classic.svm.dual.stack import stack_of
from sklearn_classic.svm.dual.training_set import TrainingSet
from sklearn_classic.svm.kernels.functions import Kernel
from sklearn_classic.svm.kernels.stack import KernelStack

from . import twin
from .test_low_rank import two_class_problem

pytestmark = pytest.mark.filterwarnings("error")

# Tasks that are solved together have one loss and one kind of kernel.
KERNELS = {
    "rbf": [Kernel("rbf", 0.5), Kernel("rbf", 2.0)],
    "poly": [Kernel("poly", 0.5, 2, 1.0), Kernel("poly", 0.2, 3, 1.0)],
    "linear": [Kernel("linear")],
}
each_form = pytest.mark.parametrize("form", KERNELS)
each_loss = pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "regression"])


def unlike_tasks(seed, n_rows, form, loss):
    """Problems on different rows, at different costs, and under different kernels of one form."""
    rng, (X, y) = np.random.default_rng(seed), twin.blobs(n_rows, seed=seed)
    tasks = []
    for kernel in KERNELS[form]:
        training = TrainingSet(X, np.arange(n_rows), kernel, 1e-10, None, 2**28)
        for costs in 10 ** rng.uniform(-2, 2, (3, 1)) * rng.integers(0, 3, (3, n_rows)):
            if loss == "regression":
                tasks.append(Task(training, regression_problem(X[:, 0] + y, costs, 0.1)))
            else:
                tasks.append(Task(training, two_class_problem(y == 1, costs, loss)))
    return tasks


def scores(task, solution):
    return task.training.gram.times(task.problems.rows, solution.beta)


@each_form
@each_loss
@pytest.mark.parametrize(
    ("seed", "n_rows"), [(0, 20), (1, 60), pytest.param(2, 60, marks=pytest.mark.slow), (3, 300)]
)
def test_a_batch_equals_its_problems_solved_one_by_one(seed, n_rows, form, loss):
    tasks = unlike_tasks(seed, n_rows, form, loss)
    for task, together in zip(tasks, solve_tasks(tasks), strict=True):
        (alone,) = solve_tasks([task])
        assert together.stop_reason[0] == alone.stop_reason[0] == "tol"
        assert_allclose(scores(task, together), scores(task, alone), atol=1e-6)
        if form == "rbf":
            assert together.intercept == pytest.approx(alone.intercept, abs=1e-6)


@each_form
@each_loss
def test_starts_change_no_answer(form, loss):
    cold = unlike_tasks(0, 60, form, loss)
    solutions = solve_tasks(cold)
    starts = [None if i % 3 == 1 else one.beta / (1 + i % 2) for i, one in enumerate(solutions)]
    starts[2] = solutions[2].beta / 2
    warm = [replace(task, start=start) for task, start in zip(cold, starts, strict=True)]
    for task, found, expected in zip(cold, solve_tasks(warm), solutions, strict=True):
        assert_allclose(scores(task, found), scores(task, expected), atol=1e-6)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(200, 3), (900, 3), (900, 40)])
def test_each_pair_of_classes_is_the_fit_on_its_own_rows(n_rows, n_columns):
    X, y = twin.blobs(n_rows, n_columns, n_classes=4)
    model = SoftMarginSVM(kernel="rbf", gamma=1 / n_columns)
    pairs = model.fit(X, y).pair_scores(X)
    for column, pair in zip(pairs.T, np.transpose(np.triu_indices(4, 1)), strict=True):
        rows = np.isin(y, pair)
        assert_allclose(-column, model.fit(X[rows], y[rows]).decision_function(X), atol=1e-8)


def test_many_pairs_share_their_calls_to_cvxopt(monkeypatch):
    equalities, coneqp = [], cvxopt.solvers.coneqp

    def counted(*arguments, **options):
        equalities.append(len(options["b"]))
        return coneqp(*arguments, **options)

    monkeypatch.setattr(cvxopt.solvers, "coneqp", counted)
    SoftMarginSVM(kernel="rbf").fit(*twin.blobs(300, n_classes=10))
    assert equalities[0] == 45
    assert len(equalities) <= 4


@each_form
@each_loss
@given(st.integers(0, 10**6))
def test_smo_stays_feasible_and_raises_the_dual(form, loss, seed):
    tasks = unlike_tasks(seed, 30, form, loss)
    stack, _ = stack_of(Problems.joined([task.problems for task in tasks]), np.arange(len(tasks)))
    grams = [task.training.stored_gram for task in tasks]
    with block_threads() as threads:
        kernels = KernelStack(grams, stack.rows, threads, 2**28)
        beta = smo(stack, kernels, 0 * stack.linear, stack.linear, np.ones(len(tasks), bool))
    assert ((stack.lower <= beta) & (beta <= stack.upper)).all()
    assert (np.abs(beta.sum(axis=1)) <= 1e-12 * np.abs(beta).sum(axis=1)).all()
    values = np.array(
        [g.block(rows) @ b for g, rows, b in zip(grams, stack.rows, beta, strict=True)]
    )
    values += 0 if stack.diagonal is None else stack.diagonal * beta
    assert (np.sum(beta * (values / 2 + stack.linear), axis=1) < 0).all()

"""The low-rank back end, for linear problems on few columns."""

import tracemalloc
from functools import partial
from unittest import mock

import numpy as np
import pytest
from cvxopt import matrix, solvers
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_diabetes, load_digits
from threadpoolctl import threadpool_limits

from sklearn_classic.core.design.storage import MemoryRows
from sklearn_classic.svm.dual import jobs, solve
from sklearn_classic.svm.dual.plan import choose_plan
from sklearn_classic.svm.dual.problem import classification_problems, regression_problem
from sklearn_classic.svm.dual.solutions import Solutions
from sklearn_classic.svm.dual.training_set import TrainingSet
from sklearn_classic.svm.kernels.functions import Kernel

seeds = st.integers(0, 10**6)


def two_class_problem(is_positive, costs, loss="hinge"):
    rows = np.flatnonzero(costs)
    signs = np.where(is_positive[rows], 1.0, -1.0)
    return classification_problems(np.array([len(rows)]), rows, signs, costs[rows], loss)


def solve_under(plan_for, X, problems, tol, max_iter=None, **settings):
    """Solve linear problems with `plan_for(sizes)` as the plan, and give the first solution."""
    rows = np.unique(problems.rows)
    training = TrainingSet(X, rows, Kernel("linear"), tol, max_iter, 2**28, **settings)
    with mock.patch.object(jobs, "choose_plan", lambda sizes, *_: plan_for(sizes)):
        found = solve.solve(training, problems)
    first = {name: values[0] for name, values in vars(found).items()}
    coef = (found.coef if training.columns is None else training.columns.expand(found.coef))[0]
    return Solutions(**first | {"beta": found.beta[: problems.sizes[0]], "coef": coef})


def low_rank(sizes):
    return choose_plan(sizes._replace(needs_low_rank=True, out_of_core=True))


def solved(X, y, C=1.0, weights=None, plan_for=low_rank, **settings):
    """Classify if y is boolean, and regress otherwise."""
    costs = C * (np.ones(len(y)) if weights is None else weights)
    problem = two_class_problem(y, costs) if y.dtype == bool else regression_problem(y, costs, 0.1)
    return problem, solve_under(plan_for, X, problem, 1e-7, **settings)


def residuals(X, problem, solution):
    return (X @ solution.coef + solution.intercept)[problem.rows] + problem.linear


def primal(X, problem, solution):
    errors = residuals(X, problem, solution)
    losses = np.maximum(-problem.lower * errors, -problem.upper * errors)
    return solution.coef @ solution.coef / 2 + losses.sum()


def assert_optimal(X, problem, solution, gap=1e-9):
    X = X.toarray() if sparse.issparse(X) else X.astype(float)
    beta = solution.beta
    assert ((problem.lower <= beta) & (beta <= problem.upper)).all()
    assert abs(beta.sum()) <= 1e-13 * np.abs(beta).sum()
    w = beta @ (X - X.mean(axis=0))[problem.rows]
    dual = -w @ w / 2 - problem.linear @ beta
    assert abs(1 - dual / primal(X, problem, solution)) <= gap
    assert solution.gap <= gap
    assert solution.stop_reason == "tol"
    off_margin = residuals(X, problem, solution) / np.ptp(problem.linear)
    np.testing.assert_array_equal(beta[off_margin > 1e-6], problem.lower[off_margin > 1e-6])
    np.testing.assert_array_equal(beta[off_margin < -1e-6], problem.upper[off_margin < -1e-6])


def noisy(n_rows, n_columns=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X @ rng.normal(size=n_columns) + rng.normal(size=n_rows), rng


@given(seeds, st.booleans(), st.sampled_from([0.1, 1, 10]))
def test_it_agrees_with_a_dense_qp(seed, classify, C):
    X, y, _ = noisy(30, 3, seed)
    problem, solution = solved(X, y > np.median(y) if classify else y, C)
    rows, m = X[problem.rows], len(problem.rows)
    twin = solvers.qp(
        *map(matrix, [rows @ rows.T, problem.linear, np.vstack([-np.eye(m), np.eye(m)])]),
        *map(matrix, [np.r_[-problem.lower, problem.upper], np.ones((1, m)), 0.0]),
        options={"show_progress": False, "abstol": 1e-10, "reltol": 1e-10},
    )
    np.testing.assert_allclose(solution.coef, np.ravel(twin["x"]) @ rows, atol=1e-4)
    assert primal(X, problem, solution) == pytest.approx(-twin["primal objective"], rel=1e-8)


@given(seeds, st.booleans(), st.integers(-3, 4), st.booleans())
def test_any_units_weights_and_ties_give_the_optimum(seed, classify, log_c, tied):
    X, y, rng = noisy(60, 4, seed)
    X = ((X.round() if tied else X) + rng.choice([0, 100], 4)) * 10.0 ** rng.integers(-3, 5, 4)
    y = y > np.median(y) if classify else y
    assert_optimal(X, *solved(X, y, 10.0**log_c, rng.integers(0, 4, 60) * 1.0), gap=1e-7)


@given(seeds)
def test_a_weight_equals_repeating_the_row(seed):
    rng = np.random.default_rng(seed)
    X, y, counts = rng.random((15, 30)), np.arange(15) < 7, rng.integers(0, 4, 15)
    counts[[0, -1]] = 1
    _, weighted = solved(X, y, 1, counts * 1.0)
    _, repeated = solved(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(weighted.coef, repeated.coef, atol=1e-11)
    assert weighted.intercept == pytest.approx(repeated.intercept, abs=1e-11)


@pytest.mark.parametrize("C", [1e-6, 1, 1e6])
def test_real_data_is_solved_at_any_c(C):
    digits, digit = load_digits(return_X_y=True)
    assert_optimal(digits[:600], *solved(digits[:600], digit[:600] == 8, C), gap=1e-6)
    X, y = load_diabetes(return_X_y=True, scaled=False)
    assert_optimal(X, *solved(X, y, C))


def test_far_targets_only_move_the_intercept():
    X, y, _ = noisy(80)
    y = (y * 1024).round() / 1024
    (_, near), (_, far) = solved(X, y), solved(X, y + 2.0**31)
    np.testing.assert_allclose(far.coef, near.coef, atol=1e-6)
    assert far.intercept - 2.0**31 == pytest.approx(near.intercept, abs=1e-5)


def test_targets_inside_the_tube_need_no_support_vector():
    _, solution = solved(noisy(10)[0], np.linspace(4.95, 5.05, 10))
    assert (solution.beta.any(), solution.coef.any(), solution.gap) == (False, False, 0)
    assert solution.intercept == pytest.approx(5)


def test_without_a_tube_each_row_has_one_multiplier():
    X, y, rng = noisy(9, 16)
    weights = 10.0 ** rng.integers(-6, 7, 9)
    beta = solve_under(low_rank, X, regression_problem(y, 1e6 * weights, 0.0), 1e-4).beta
    assert beta.shape == (9,)
    assert beta.any()
    assert abs(beta.sum()) <= 1e-13 * np.abs(beta).sum()


def test_constant_columns_leave_the_majority():
    _, solution = solved(np.full((10, 2), 7.0), np.arange(10) > 6)
    assert (solution.coef.tolist(), solution.gap) == ([0, 0], pytest.approx(0, abs=1e-12))
    assert solution.intercept == pytest.approx(-1)


@pytest.mark.parametrize("n_rows", [100, 6000])
def test_a_run_cut_short_says_so_and_is_feasible(n_rows):
    X, y, _ = noisy(n_rows)
    problem, solution = solved(X, y > 0, max_iter=2)
    assert (solution.stop_reason, solution.n_iter) == ("max_iter", 2)
    assert solution.beta.sum() == pytest.approx(0, abs=1e-9)
    w = solution.beta @ X
    dual = -w @ w / 2 - problem.linear @ solution.beta
    assert solution.gap == pytest.approx(1 - dual / primal(X, problem, solution))


def test_a_run_cut_short_keeps_what_it_has_learned():
    X, y, rng = noisy(6000, 40)
    y = X[:, 0] + rng.normal(size=6000) > 0
    _, solution = solved(X, y, max_iter=2)
    assert solution.stop_reason == "max_iter"
    assert np.mean((X @ solution.coef + solution.intercept > 0) == y) > 0.7


def screened(is_screened, sizes):
    return low_rank(sizes)._replace(is_screened=is_screened)


def tall_problems():
    X, y, rng = noisy(8000)
    levels = np.minimum(rng.zipf(1.5, 8000), 20) - 1
    one_hot = sparse.csr_array(np.column_stack([np.eye(20)[levels], 1e4 * X[:, 0] + 1e6]))
    return {
        "plain": (X, y > 0),
        "separable": (X, X[:, 0] > 0),
        "no signal": (X, rng.random(8000) < 0.3),
        "five positives": (X, y >= np.sort(y)[-5]),
        "weights": (X, y > 0, 1, np.exp(3 * rng.normal(size=8000)) * (rng.random(8000) < 0.8)),
        "outliers": (X + rng.standard_cauchy(X.shape) / 10, y > 0),
        "ties": (X.round(), y > 0),
        "unix times": (X * [1e7, 1, 1e-3, 0] + [1.7e9, 0, 5, 3], y > 0),
        "rare levels": (one_hot, 3 * rng.normal(size=20)[levels] + X[:, 0] + y > 0, 100),
        "float32": (X.astype(np.float32), y > 0),
        "regression": (X, y),
        "regression inside the tube": (X, X[:, 0] + y / 200),
    }


@pytest.mark.parametrize("name", tall_problems())
def test_a_screened_fit_ends_at_the_optimum_of_all_rows(name):
    arguments = tall_problems()[name]
    problem, solution = solved(*arguments, plan_for=partial(screened, True))
    assert_optimal(arguments[0], problem, solution)
    _, unscreened = solved(*arguments, plan_for=partial(screened, False))
    np.testing.assert_allclose(solution.coef, unscreened.coef, rtol=1e-7, atol=1e-9)


def test_a_memory_map_is_read_in_a_few_passes_and_not_copied(tmp_path, monkeypatch):
    X, y, _ = noisy(60_000, 100)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    passes, fold = [], MemoryRows.fold

    def counting(self, *arguments):
        passes.append(self.X.shape == X.shape)
        return fold(self, *arguments)

    monkeypatch.setattr(MemoryRows, "fold", counting)
    tracemalloc.start()
    with threadpool_limits(1):
        problem, solution = solved(X, y > 0, out_of_core=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_optimal(X, problem, solution)
    assert 0 < sum(passes) <= 20
    assert peak < 8 * X.size


def test_a_dask_array_gives_the_answer_in_memory():
    dask_array = pytest.importorskip("dask.array")
    X, y, _ = noisy(6000)
    X = X * [1e7, 1, 1e-3, 1] + [1.7e9, 0, 5, 0]
    _, lazy = solved(dask_array.from_array(X, ((1000, 0, 5000), 4)), y > 0, out_of_core=True)
    np.testing.assert_allclose(lazy.coef, solved(X, y > 0)[1].coef, rtol=1e-9)
    assert lazy.gap < 1e-12


@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
@pytest.mark.parametrize("name", ["magic", "a9a"])
@pytest.mark.slow
def test_public_data_is_solved_at_any_c(dataset, name, C):
    data = dataset(name)
    X = sparse.csr_array(data["X"]) if name == "a9a" else data["X"]
    assert_optimal(X, *solved(X, data["y"] > 0, C))

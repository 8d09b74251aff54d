"""The matrix-free back end, for linear problems on wide rows."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest
from cvxopt import solvers
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from sklearn_classic import HardMarginSVM, SoftMarginSVM
from sklearn_classic.core.conjugate_gradients import conjugate_gradients
from sklearn_classic.svm.dual.linear import backend
from sklearn_classic.svm.dual.plan import Method, Plan
from sklearn_classic.svm.dual.problem import Problems, regression_problem

from .test_low_rank import low_rank, solve_under, two_class_problem

each_loss = pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
# A large problem is screened and ends at its tolerance. A small one is solved whole and exactly.
PLANS = {
    "screened": Plan(Method.MATRIX_FREE, is_screened=True, is_exact=False),
    "exact": Plan(Method.MATRIX_FREE, is_screened=False, is_exact=True),
}
each_plan = pytest.mark.parametrize("plan", PLANS)


def documents(n_rows, n_words, seed=0, length=20):
    """Counts of words whose frequencies follow Zipf's law, and a noisy score for each row."""
    rng = np.random.default_rng(seed)
    words = (n_words ** rng.random(n_rows * length)).astype(np.int32)
    entries = np.arange(n_rows, dtype=np.int32).repeat(length), words
    X = sparse.csr_array((np.ones(len(words)), entries), (n_rows, n_words))
    scores = X @ rng.normal(size=n_words) + rng.normal(size=n_rows)
    return X, scores - np.median(scores)


def solved(plan, X, problems, tol, **settings):
    return solve_under(lambda sizes: PLANS[plan], X, problems, tol, **settings)


def problem_of(scores, loss, costs=1.0):
    costs = costs * np.ones(len(scores))
    if loss == "regression":
        return regression_problem(scores, costs, 0.1)
    return two_class_problem(scores > 0, costs, loss)


def true_gap(X, problem, solution):
    """From the definitions of the two objectives, once the multipliers are seen to be feasible."""
    beta, w = solution.beta, solution.coef
    assert ((problem.lower <= beta) & (beta <= problem.upper)).all()
    assert abs(beta.sum()) <= 1e-12 * np.abs(beta).sum()
    residuals = (X @ w + solution.intercept)[problem.rows] + problem.linear
    slacks = np.maximum(0, np.where(problem.upper > 0, -residuals, residuals))
    dual_w = beta @ X[problem.rows]
    dual = -dual_w @ dual_w / 2 - problem.linear @ beta
    if problem.diagonal is None:
        return 1 - dual / (w @ w / 2 + (problem.upper - problem.lower) @ slacks)
    dual -= problem.diagonal @ beta**2 / 2
    return 1 - dual / (w @ w / 2 + np.sum(slacks**2 / problem.diagonal) / 2)


def assert_within(tol, X, problem, solution):
    assert solution.stop_reason == "tol"
    assert -1e-9 <= true_gap(X, problem, solution) <= tol
    assert solution.gap == pytest.approx(true_gap(X, problem, solution), abs=1e-9)


@each_plan
@given(
    st.integers(0, 10**6),
    st.sampled_from(["hinge", "squared_hinge", "regression"]),
    st.sampled_from([0.01, 1, 100]),
    st.sampled_from([20, 300]),
    st.booleans(),
)
def test_it_agrees_with_the_low_rank_back_end(plan, seed, loss, C, n_words, is_dense):
    X, scores = documents(80, n_words, seed)
    X = normalize(X.toarray() if is_dense else X)
    weights = np.random.default_rng(seed).integers(0, 4, 80) * 1.0
    problem = problem_of(scores, loss, C * weights)
    solution = solved(plan, X, problem, 1e-6)
    assert_within(1e-6, X, problem, solution)
    exact = solve_under(low_rank, X, problem, 1e-9)
    # The primal is strongly convex in w, so the gap bounds the distance.
    objective = -exact.squared_norm / 2 - problem.linear @ exact.beta
    if problem.diagonal is not None:
        objective -= problem.diagonal @ exact.beta**2 / 2
    assert np.sum((solution.coef - exact.coef) ** 2) <= 2.1e-6 * objective


@each_plan
def test_the_squared_hinge_meets_its_optimality_conditions(plan):
    X, scores = documents(400, 2000)
    signs, C = np.sign(scores), 0.5
    solution = solved(plan, X, problem_of(scores, "squared_hinge", C), 1e-11)
    slacks = np.maximum(0, 1 - signs * (X @ solution.coef + solution.intercept))
    assert_allclose(solution.beta, 2 * C * signs * slacks, atol=1e-5)
    assert_allclose(solution.coef, solution.beta @ X, atol=1e-12)
    assert 0 < np.count_nonzero(solution.beta) < 400


@each_plan
def test_it_agrees_with_linear_svc_at_a_large_intercept_scaling(plan):
    X, scores = documents(300, 1000)
    X = normalize(X)
    peer = LinearSVC(intercept_scaling=300, dual=False, tol=1e-12, max_iter=10**4)
    peer.fit(X, scores > 0)
    solution = solved(plan, X, problem_of(scores, "squared_hinge"), 1e-10)
    assert_allclose(solution.coef, peer.coef_[0], atol=1e-4)
    assert solution.intercept == pytest.approx(peer.intercept_[0], abs=1e-4)


def awkward_tables():
    X, scores = documents(200, 400)
    year = 2000 + np.arange(200)[:, None] % 20
    twice = np.arange(200) % 120
    return {
        "raw counts": (X, scores),
        "float32": (X.astype(np.float32), scores),
        "a year beside the words": (sparse.hstack([X, year], format="csr"), scores),
        "repeated columns": (sparse.hstack([X, X[:, :200], 0 * X], format="csr"), scores),
        "repeated rows": (X[twice], scores[twice]),
        "copies in both classes": (X[twice], scores),
        "empty rows": (sparse.csr_array(X.multiply(np.arange(200)[:, None] % 3)), scores),
        "two positives": (X, scores - np.sort(scores)[-3]),
        "small units": (X * 1e-8, scores),
        "dense and far from 0": (X.toarray() + 100, scores),
    }


@each_loss
@pytest.mark.parametrize("name", awkward_tables())
@each_plan
def test_awkward_tables_are_solved(name, loss, plan):
    X, scores = awkward_tables()[name]
    problem = problem_of(scores, loss)
    assert_within(1e-5, X, problem, solved(plan, X, problem, 1e-5))


@each_loss
@pytest.mark.parametrize(
    "name",
    [
        name if name == "repeated columns" else pytest.param(name, marks=pytest.mark.slow)
        for name in awkward_tables()
    ],
)
def test_awkward_tables_are_solved_for_many_problems_at_once(name, loss):
    """For many problems, equal columns are merged."""
    X, scores = awkward_tables()[name]
    problem = problem_of(scores, loss)
    assert_within(1e-5, X, problem, solved("screened", X, Problems.joined([problem] * 10), 1e-5))


@each_loss
@pytest.mark.parametrize("name", awkward_tables())
@pytest.mark.parametrize("sign", [1, -1])
def test_awkward_tables_are_solved_for_a_rare_class(sign, name, loss):
    X, scores = awkward_tables()[name]
    problem = problem_of(sign * (scores - np.quantile(scores, 0.93)), loss)
    assert_within(1e-5, X, problem, solved("screened", X, problem, 1e-5))


@each_loss
def test_a_rare_class_with_the_centroid_of_the_rest_is_solved(loss):
    X, _ = documents(16, 400)
    X = normalize(X)[np.arange(160) % 16]
    problem = problem_of(np.where(np.arange(160) < 16, 1, -1), loss)
    assert_within(1e-5, X, problem, solved("screened", X, problem, 1e-5))


@each_loss
@pytest.mark.parametrize("sign", [1, -1])
def test_a_rare_class_starts_along_its_centroid_with_most_rows_beyond_the_margin(sign, loss):
    X, scores = documents(400, 2000)
    X = normalize(X)
    is_rare = scores > np.quantile(scores, 0.95)
    signs = np.where(is_rare, sign, -sign)
    with mock.patch.object(backend, "newton", wraps=backend.newton) as newton:
        solved("screened", X, problem_of(signs, loss), 1e-5)
    _, features, start, residuals, _ = newton.call_args.args
    w, b = features.to_caller(start.theta)

    used = X[:, X.sum(axis=0) > 0].toarray()
    between = used[signs > 0].mean(axis=0) - used[signs < 0].mean(axis=0)
    assert_allclose(w / np.linalg.norm(w), between / np.linalg.norm(between), atol=1e-12)
    assert_allclose(residuals, used @ w + b - signs, atol=1e-12)
    assert np.mean(signs * residuals > 0) > 0.5


@each_plan
@each_loss
def test_rows_left_on_disk_give_the_same_optimum(loss, plan):
    X, scores = documents(200, 60)
    X, problem = normalize(X).toarray(), problem_of(scores, loss)
    assert_within(1e-6, X, problem, solved(plan, X, problem, 1e-6, out_of_core=True))


@each_loss
@pytest.mark.slow
def test_a_large_memory_map_is_solved_in_blocks(loss, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "X.npy", rng.normal(size=(30_000, 400)).astype(np.float32) / 20)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    problem = problem_of(X @ rng.normal(size=400) + rng.normal(size=len(X)), loss)
    assert_within(1e-6, X, problem, solved("screened", X, problem, 1e-6, out_of_core=True))


@each_loss
@each_plan
def test_the_multipliers_come_through_cvxopt(loss, plan):
    X, scores = documents(200, 400)
    X, problem = normalize(X), problem_of(scores, loss)
    with mock.patch.object(solvers, "coneqp", wraps=solvers.coneqp) as coneqp:
        solution = solved(plan, X, problem, 1e-8)
    n_free = np.sum((problem.lower < solution.beta) & (solution.beta < problem.upper))
    assert len(coneqp.call_args.kwargs["q"]) >= n_free > 0
    with mock.patch.object(solvers, "coneqp", side_effect=ArithmeticError):
        solution = solved(plan, X, problem, 1e-8)
    assert solution.stop_reason == "breakdown"
    assert solution.gap == pytest.approx(true_gap(X, problem, solution), rel=1e-6)


@each_loss
@each_plan
def test_a_run_cut_short_says_so_and_beats_a_constant(loss, plan):
    X, scores = documents(200, 400)
    problem = problem_of(scores, loss)
    solution = solved(plan, X, problem, 1e-12, max_iter=1)
    assert (solution.stop_reason, solution.n_iter) == ("max_iter", 1)
    assert solution.gap == pytest.approx(true_gap(X, problem, solution), rel=1e-4)
    assert np.mean((X @ solution.coef + solution.intercept > 0) == (scores > 0)) > 0.9


@each_loss
def test_sparse_rows_are_never_made_dense(loss):
    X, scores = documents(5000, 50_000)
    classes = np.digitize(scores, [-2, 2])
    tracemalloc.start()
    try:
        svm = SoftMarginSVM(loss=loss, multi_class="ovr").fit(normalize(X), classes)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert svm.converged_
    assert sparse.issparse(svm.support_vectors_)
    # Dense rows would take 2,000 MB, and the kernel matrix 200.
    assert peak < 40e6


def test_conjugate_gradients_solve_in_as_many_steps_as_there_are_unknowns():
    rng = np.random.default_rng(0)
    roots, b, x = rng.normal(size=(20, 5)), rng.normal(size=5), np.zeros(5)
    H = roots.T @ roots
    falls = conjugate_gradients(H.dot, lambda r: r / np.diag(H), x, b.copy())
    total = sum(next(falls) for _ in range(5))
    assert_allclose(H @ x, b)
    assert total == pytest.approx(b @ x / 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(2))
def test_a_hard_margin_on_text_converges(seed):
    X, scores = documents(600, 3000, seed)
    X, signs = normalize(X), np.where(scores > 0, 1, -1)
    model = HardMarginSVM().fit(X, signs)
    assert model.duality_gap_ <= model.tol
    assert (signs * model.decision_function(X)).min() == pytest.approx(1)

"""The plan for a problem, at sizes that are far from every threshold."""

import pytest

from sklearn_classic.svm.dual.plan import Method, Sizes, choose_chunking, choose_plan

DENSE, FACTORED, LOW_RANK, MATRIX_FREE = Method


def kernel(n_rows, **others):
    return Sizes(
        n_variables=n_rows, n_rows=n_rows, n_columns=10, needs_kernel_matrix=True
    )._replace(**others)


def linear(n_rows, n_columns, stiffness=10.0, **others):
    return Sizes(n_rows, n_rows, n_columns, stiffness)._replace(**others)


# The sizes, the back end, whether there is a screen, and whether the fit goes past its tolerance.
PLANS = {
    "kernel, small": (kernel(100), DENSE, True, True),
    "kernel, tiny": (kernel(20), DENSE, True, True),
    "kernel, medium": (kernel(1300), DENSE, True, False),
    "kernel, large": (kernel(100_000), DENSE, False, False),
    "kernel, wide": (kernel(100, n_columns=10**6), DENSE, True, True),
    "kernel, costly rows": (kernel(100, has_quick_rows=False), DENSE, False, True),
    "kernel, max_iter": (kernel(100, has_max_iter=True), DENSE, False, True),
    "linear, small": (linear(100, 4), DENSE, True, True),
    "linear, small and wide": (linear(100, 10**5), DENSE, True, True),
    "linear, small in raw units": (linear(100, 4, 1e14), LOW_RANK, False, True),
    "linear, small with max_iter": (linear(100, 4, has_max_iter=True), LOW_RANK, False, True),
    "linear, small on disk": (linear(100, 4, out_of_core=True), LOW_RANK, False, True),
    "linear, tall": (linear(10**6, 20), LOW_RANK, True, True),
    "linear, tall in raw units": (linear(10**6, 20, 1e14), LOW_RANK, True, True),
    "linear, tall on disk": (linear(10**6, 20, out_of_core=True), LOW_RANK, True, True),
    "linear, wide on Dask": (
        linear(10**6, 1000, out_of_core=True, needs_low_rank=True),
        LOW_RANK,
        True,
        False,
    ),
    "linear, text": (linear(20_000, 10**5), MATRIX_FREE, True, False),
    "linear, text in raw units": (linear(20_000, 10**5, 1e14), MATRIX_FREE, True, False),
    "linear, few texts in raw units": (linear(100, 10**5, 1e14), MATRIX_FREE, False, True),
    "linear, wide on disk": (linear(10**5, 10**4, out_of_core=True), MATRIX_FREE, True, False),
}


@pytest.mark.parametrize("name", PLANS)
def test_the_plan_follows_from_the_sizes(name):
    sizes, *expected = PLANS[name]
    plan = choose_plan(sizes)
    assert [plan.method, plan.is_screened, plan.is_exact] == expected


def test_a_stiff_problem_keeps_the_low_rank_back_end_on_more_columns():
    assert choose_plan(linear(20_000, 500)).method == MATRIX_FREE
    assert choose_plan(linear(20_000, 500, 1e6)).method == LOW_RANK


@pytest.mark.parametrize("n_rows", [10**5, 10**7])
@pytest.mark.parametrize("n_columns", [2, 50])
def test_a_tall_table_leaves_cvxopt_few_rows_but_more_than_its_columns(n_rows, n_columns):
    assert n_columns < choose_plan(linear(n_rows, n_columns)).n_near < n_rows / 10


def test_a_regression_keeps_the_low_rank_back_end_on_more_columns():
    assert choose_plan(linear(20_000, 500, is_regression=True)).method == LOW_RANK


def single(n_rows, n_columns, **others):
    return linear(n_rows, n_columns, has_factor=True, **others)


def pairs(n_rows, n_columns, **others):
    return single(n_rows, n_columns, n_problems=45, is_one_vs_one=True)._replace(**others)


# The sizes, and whether chunking is tried.
CHUNKING = {
    "pairs on many landmarks": (pairs(4000, 1000, needs_low_rank=True), True),
    "pairs on few landmarks": (pairs(1000, 100, needs_low_rank=True), True),
    "tiny pairs on landmarks": (pairs(20, 100, needs_low_rank=True), True),
    "pairs of images": (pairs(1000, 784), True),
    "small narrow pairs": (pairs(300, 16), True),
    "one problem on many landmarks": (single(3000, 1000, needs_low_rank=True), True),
    "one problem on few landmarks": (single(1000, 100, needs_low_rank=True), False),
    "small narrow pairs from a start": (pairs(300, 16, has_start=True), False),
    "tall pairs": (pairs(50_000, 100), False),
    "tiny pairs": (pairs(20, 16), False),
    "pairs of texts": (pairs(1000, 10**5), False),
    "images against the rest": (pairs(3000, 784, is_one_vs_one=False), False),
    "raw units": (pairs(1000, 16, stiffness=1e14), False),
    "no room": (pairs(1000, 16, has_factor=False), False),
    "max_iter": (pairs(1000, 16, has_max_iter=True), False),
    "a regression": (single(3000, 1000, needs_low_rank=True, is_regression=True), False),
}


@pytest.mark.parametrize("name", CHUNKING)
def test_chunking_is_tried_on_few_rows_for_each_column_or_pair(name):
    sizes, is_tried = CHUNKING[name]
    assert (choose_chunking(sizes, choose_plan(sizes)) is not None) == is_tried

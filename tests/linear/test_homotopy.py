"""The lasso's path by homotopy, against Newton's method at each k."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_classic.core.design import Design
from sklearn_classic.linear.elastic_net.homotopy import follow_path
from sklearn_classic.linear.factorization.updating import UpdatedCholesky
from sklearn_classic.linear.least_squares import lasso
from sklearn_classic.linear.least_squares.lasso import Lasso
from sklearn_classic.linear.newton.penalty import UNIFORM, PenaltyOptions

from .problems import in_raw_units, regression, seeds

pytestmark = pytest.mark.filterwarnings("error")

KS = np.geomspace(30, 0.003, 15)


def lasso_of(X, y, weights, intercept=True):
    return Lasso.of(Design(X, weights.astype(float), intercept=intercept), y.reshape(len(y), -1))


def path_and_twin(problem, ks, options=UNIFORM):
    """The path's solutions, and those of one fit for each k."""
    path = list(problem.path(ks, 1.0, options))
    twin = [fit for k in ks for fit in problem.path([k], 1.0, options)]
    return path, twin


def coefs(solutions):
    return np.array([solution.coef for solution in solutions])


def n_newton_fits(problem, ks, options=UNIFORM):
    with mock.patch.object(lasso, "_by_newton", wraps=lasso._by_newton) as by_newton:
        list(problem.path(ks, 1.0, options))
    return by_newton.call_count


def with_levels(X):
    """Beside X, a constant column, a copy, and every level of two categories."""
    rows = np.arange(len(X))
    return np.c_[X, np.ones(len(X)), X[:, 0], np.eye(2)[rows % 2], np.eye(5)[rows % 5]]


@given(seeds, st.integers(1, 30))
def test_an_updated_factor_solves_the_equations_of_its_columns(seed, n_changes):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 30))
    gram = X.T @ X
    factor = UpdatedCholesky(0.5, capacity=30)
    columns = []
    for column in range(n_changes):
        if columns and rng.random() < 0.4:
            position = int(rng.integers(len(columns)))
            del columns[position]
            factor.delete(position)
        else:
            columns.append(column)
            factor.append(gram[column, columns])
        matrix = gram[columns][:, columns] + 0.5 * np.eye(len(columns))
        b = rng.normal(size=(len(columns), 2))
        assert_allclose(matrix @ factor.solve(b), b, atol=1e-10)


@given(seeds, st.sampled_from([(60, 8), (30, 50)]), st.booleans(), st.booleans(), st.booleans())
def test_the_path_is_that_of_separate_fits(seed, shape, intercept, positive, has_factors):
    X, y, weights = regression(seed, *shape)
    # The first column is then unpenalised.
    factors = np.linspace(0, 2, shape[1]) if has_factors else 1.0
    options = PenaltyOptions(factors, factors, positive)
    problem = lasso_of(X, np.c_[y, -y], weights + 1, intercept)
    path, twin = path_and_twin(problem, KS, options)
    assert_allclose(coefs(path), coefs(twin), atol=1e-8)
    assert_array_equal(coefs(path) == 0, coefs(twin) == 0)
    assert all(solution.advice is None for solution in path)


@given(seeds)
def test_dependent_columns_in_raw_units_have_the_values_of_separate_fits(seed):
    X, y, weights = regression(seed, 80, 5)
    X = with_levels(in_raw_units(X, seed))
    path, twin = path_and_twin(lasso_of(X, y, weights + 1), KS)
    centred = X - X.mean(axis=0)
    assert_allclose(centred @ coefs(path), centred @ coefs(twin), atol=1e-7)


@pytest.mark.parametrize("ks", [KS, KS[9:]], ids=["whole", "end"])
def test_more_ties_than_there_is_room_for(ks):
    X, y, weights = regression(0, 80, 3)
    X = np.tile(X, 5)
    path, twin = path_and_twin(lasso_of(X, y, weights), ks)
    assert_allclose(X @ coefs(path), X @ coefs(twin), atol=1e-9)


def test_equal_columns_share_their_coefficient():
    X, y, weights = regression(0, 80, 5)
    found = coefs(lasso_of(np.c_[X, X], y, weights).path(KS, 1.0, UNIFORM))
    assert_allclose(found[:, :5], found[:, 5:], atol=1e-4)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("shape", [(80, 20), (30, 50)])
@pytest.mark.parametrize("ks", [KS, KS[7:], KS.repeat(2)], ids=["whole", "end", "repeated"])
def test_only_the_first_k_needs_newtons_method(positive, shape, ks):
    X, y, weights = regression(0, *shape)
    problem = lasso_of(with_levels(X), y, weights)
    assert n_newton_fits(problem, ks, PenaltyOptions(positive=positive)) == 1


@pytest.mark.parametrize(
    "spoil",
    [lambda thetas: thetas * (1 + 1e-9), lambda thetas: thetas * np.nan, lambda t: t[:, :5]],
    ids=["inexact", "not a number", "cut short"],
)
def test_newtons_method_solves_what_the_homotopy_gets_wrong(spoil):
    problem = lasso_of(*regression(0, 60, 8))
    with mock.patch.object(lasso, "follow_path", lambda *args: spoil(follow_path(*args))):
        path, twin = path_and_twin(problem, KS)
    assert_allclose(coefs(path), coefs(twin), rtol=1e-11)


def test_a_gap_that_rounding_hides_is_not_reported_as_closed_on_a_path():
    X, y, _ = regression(0, 12, 3)
    problem = lasso_of(X + np.array([0, 1e9, 0]), y + 2e9, np.ones(12), intercept=False)
    path, twin = path_and_twin(problem, KS[5:])
    assert [fit.advice is None for fit in path] == [fit.advice is None for fit in twin]
    assert path[-1].convergence.duality_gaps[0] == 1


def test_a_path_goes_on_from_one_batch_of_k_to_the_next():
    problem = lasso_of(*regression(0, 60, 8))
    with mock.patch.object(lasso, "row_slices", return_value=[slice(7), slice(7, None)]):
        path = list(problem.path(KS, 1.0, UNIFORM))
    assert_allclose(coefs(path), coefs(problem.path(KS, 1.0, UNIFORM)), atol=1e-10)

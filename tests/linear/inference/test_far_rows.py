"""A code for "missing", such as 9999999999, must not distort any standard error."""

from contextlib import nullcontext
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier, marginal_effects

from ..problems import classification
from .peers import clusters, each_covariance, summarised

each_distance = pytest.mark.parametrize("far", [1e4, 1e7, 9999999999, 1e15])


def ordinary_rows(seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 2))
    return X, rng.random(200) < expit(1.5 * X[:, 0] + X[:, 1])


def exact_inverse(matrix):
    system = np.column_stack([matrix, np.eye(len(matrix), dtype=int).astype(object)])
    for i in range(len(system)):
        pivot = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot)
        system[i] = pivot
    return system[:, len(matrix) :]


@each_distance
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3", "CR1", "cluster"])
@pytest.mark.parametrize("pattern", [[[1, 0]], [[1, 1]], [[1, 0], [1, 0], [0, 1]]])
def test_rows_far_on_their_correct_side_add_nothing(far, cov_type, pattern):
    X, y = ordinary_rows()
    expected, n = summarised(LogisticClassifier(), cov_type, X, y), 200 + len(pattern)
    X, y = np.r_[X, far * np.array(pattern)], np.r_[y, [True] * len(pattern)]
    options = {"groups": np.resize(clusters(200), n)} if cov_type in ("CR1", "cluster") else {}
    found = summarised(LogisticClassifier(), cov_type, X, y, **options)
    correction = (n - 1) / (n - 3) / (199 / 197) if cov_type == "CR1" else 1
    assert_allclose(found.covariance, expected.covariance * correction, rtol=1e-6)


@each_distance
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_nor_do_they_change_intervals_effects_influence_or_profiles(far, container):
    X, y = ordinary_rows(1)
    rows, labels = container(np.r_[X, [[-far, 0]]]), np.r_[y, False]
    model, alone = LogisticClassifier().fit(rows, labels), LogisticClassifier().fit(X, y)
    assert_allclose(model.predict_interval(X), alone.predict_interval(X), rtol=1e-6)
    assert_allclose(
        marginal_effects(model, rows).statistic, marginal_effects(alone, X).statistic, 1e-6
    )
    for name, values in model.influence(rows, labels).items():
        assert_allclose(values, np.r_[alone.influence(X, y)[name], 0], rtol=1e-5)
    found, expected = (
        model.summary(rows, labels, method="profile"),
        alone.summary(X, y, method="profile"),
    )
    assert_allclose([found.lower, found.upper], [expected.lower, expected.upper], rtol=1e-5)
    # With no slope the far row is an ordinary one.
    smaller = sm.Logit(labels, sm.add_constant(np.r_[X[:, 1], 0])).fit(disp=False)
    ratio = 2 * (expected.fit_statistics["log_likelihood"] - smaller.llf)
    assert found.statistic[1] ** 2 == pytest.approx(ratio)


@pytest.mark.parametrize("far", [1e4, 9999999999])
@pytest.mark.parametrize(("n_classes", "label"), [(2, 0), (2, 1), (3, 0), (3, 1), (3, 2)])
def test_on_any_side_the_covariance_inverts_the_exact_information(far, n_classes, label):
    X, y, _ = classification(2, 100, 2, n_classes)
    X, y = np.r_[X, [[far, 0.5]]], np.r_[y, label]
    summary = LogisticClassifier().fit(X, y).summary()
    exact = np.vectorize(Decimal, otypes=[object])
    with localcontext(prec=60, Emax=10**15, Emin=-(10**15)):
        information = 0
        for row in exact(sm.add_constant(X)):
            odds = np.exp(exact(summary.estimate.reshape(-1, 3)) @ row)
            p = odds / (1 + odds.sum())
            information += np.kron(np.diag(p) - np.outer(p, p), np.outer(row, row))
        expected = np.sqrt(np.diag(exact_inverse(information)).astype(float))
    assert_allclose(summary.std_error, expected, rtol=1e-5)


@pytest.mark.parametrize("options", [{"tol": 0.05}, {"solver": "gd", "tol": 0.01}])
def test_the_information_is_that_at_the_returned_coefficients(options):
    X, y = ordinary_rows()
    summary = LogisticClassifier(**options).fit(X, y).summary()
    peer = sm.Logit(y, sm.add_constant(X))
    assert_allclose(summary.covariance, np.linalg.inv(-peer.hessian(summary.estimate)), rtol=1e-9)
    assert summary.fit_statistics["log_likelihood"] == pytest.approx(peer.loglike(summary.estimate))


@each_covariance
@pytest.mark.parametrize(("far", "rtol"), [(1e5, 1e-8), (9999999999, 1e-5), (1e13, 1e-2)])
@pytest.mark.parametrize("on_the_line", [False, True])
def test_least_squares_equals_rational_arithmetic(cov_type, far, rtol, on_the_line):
    X = np.r_[ordinary_rows()[0][:30], [[far, 0.5]]]
    y = X @ [1.5, 1] + np.cos(np.arange(31) ** 2)
    y[-1] = y[-1] if on_the_line else 2
    exact = np.vectorize(Fraction, otypes=[object])
    A = exact(sm.add_constant(X))
    moves = A @ (bread := exact_inverse(A.T @ A))
    residuals, rest = exact(y) - A @ (moves.T @ exact(y)), 1 - (moves * A).sum(axis=1)
    variances = np.diag(bread).astype(float) * float(residuals @ residuals) / 28
    moves = (moves * residuals[:, None]).astype(float)
    if cov_type == "CR1":
        sums = [moves[clusters(31) == group].sum(axis=0) for group in set(clusters(31))]
        variances = np.square(sums).sum(axis=0) * len(sums) / (len(sums) - 1) * 30 / 28
    elif cov_type != "nonrobust":
        divisors = {"HC0": 1, "HC1": 28 / 31, "HC2": rest, "HC3": rest**2}[cov_type]
        variances = (np.square(moves.T) / np.asarray(divisors, float)).sum(axis=1)
    if cov_type == "CR1":
        # The far row alone decides its column's slope, so no other cluster measures that noise.
        variances[1] = np.nan
    with pytest.warns(UserWarning, match="'x0' show NaN") if cov_type == "CR1" else nullcontext():
        summary = summarised(LeastSquaresRegressor(), cov_type, X, y)
    assert_allclose(summary.std_error, np.sqrt(variances), rtol=rtol)
    studentized = residuals.astype(float) / np.sqrt(
        (residuals @ residuals / 28 * rest).astype(float)
    )
    found = LeastSquaresRegressor().fit(X, y).influence(X, y)["studentized_residual"]
    assert_allclose(found, studentized, atol=rtol)

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats
from scipy.special import expit

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier

from ..problems import classification, in_raw_units
from .peers import fitted

CRITICAL = stats.chi2.ppf(0.95, 1)


def profiled(X, y, weights=None, offset=None, **parameters):
    model = LogisticClassifier(**parameters).fit(X, y, weights, offset=offset)
    return model.summary(X, y, weights, method="profile", offset=offset, weights="frequency")


def assert_is_profile(summary, deviance):
    """`deviance(index, value)` is the least with that coefficient fixed."""
    least = deviance(0, summary.estimate[0])
    for index in range(len(summary.names)):
        values = summary.lower[index], summary.upper[index], 0.0
        rises = [deviance(index, value) - least for value in values]
        assert_allclose(rises, [CRITICAL, CRITICAL, summary.statistic[index] ** 2], atol=1e-5)
    assert (summary.lower < summary.estimate).all()
    assert (summary.estimate < summary.upper).all()
    assert (np.sign(summary.statistic) == np.sign(summary.estimate)).all()
    assert_allclose(summary.p_value, stats.chi2.sf(summary.statistic**2, 1))


@pytest.mark.parametrize("intercept", [True, False])
def test_the_ends_and_tests_agree_with_refits_by_statsmodels(intercept):
    X, y, weights = classification(n_rows=40)
    A, offset = sm.add_constant(X + 2) if intercept else X + 2, np.cos(np.arange(40))

    def deviance(index, value):
        rest, fixed = np.delete(A, index, axis=1), offset + value * A[:, index]
        return fitted(sm.GLM(y, rest, sm.families.Binomial(), fixed, None, weights)).deviance

    assert_is_profile(profiled(X + 2, y, weights, offset, fit_intercept=intercept), deviance)


def partly_separated():
    X, y, weights = classification(n_rows=50, n_columns=1)
    return np.c_[X, (np.arange(50) % 3 == 0) & (y == 1)], y, weights


def with_several_minima():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(15, 2))
    return X, 1 * (X @ rng.normal(size=2) > 0), np.ones(15)


@pytest.mark.parametrize("problem", [partly_separated, with_several_minima])
def test_firths_profile_is_that_of_the_penalised_likelihood(problem):
    X, y, weights = problem()
    A, summary = sm.add_constant(X), profiled(X, y, weights, firth=True)

    def penalised(coef):
        scores = A @ coef
        information = A.T * (weights * expit(scores) * expit(-scores)) @ A
        losses = np.logaddexp(0, (1 - 2 * y) * scores)
        return 2 * weights @ losses - np.linalg.slogdet(information)[1]

    def deviance(index, value):
        def fixed(rest):
            return penalised(np.insert(rest, index, value))

        starts = np.outer([0, 0.5, 1, 2, 4], np.delete(summary.estimate, index))
        return min(optimize.minimize(fixed, start).fun for start in starts)

    assert_is_profile(summary, deviance)


def test_firths_published_profile_of_endometrial(dataset):
    data = dataset("endometrial")
    summary = profiled(np.c_[data["NV"], data["PI"], data["EH"]], data["HG"], firth=True)
    assert [summary.lower[1], summary.upper[1]] == pytest.approx([0.61, 7.85], abs=0.005)
    assert summary.p_value[1] == pytest.approx(0.009, abs=0.0005)


@pytest.mark.parametrize("firth", [False, True])
@pytest.mark.slow
def test_units_containers_and_dependent_columns_change_no_slope(firth):
    X, y, _ = classification(n_rows=60)
    expected = profiled(X, y, firth=firth)
    raw = profiled(in_raw_units(X), y, firth=firth)
    assert_allclose(raw.statistic[1:], expected.statistic[1:], rtol=1e-5)
    assert_allclose((raw.upper / raw.estimate)[1:], (expected.upper / expected.estimate)[1:], 1e-5)
    with pytest.warns(UserWarning, match="'x2', 'x3' cannot be estimated"):
        twice = profiled(sparse.csr_array(np.c_[X, X[:, 2]]), y, firth=firth).to_frame()
    assert_allclose(twice[:3], expected.to_frame()[:3], rtol=1e-5)
    assert twice[3:].isna().all(axis=None)


def test_a_lone_coefficient_has_the_binomial_interval():
    summary = profiled(np.ones((2, 1)), [0, 1], [17, 3], fit_intercept=False)
    ends = expit([summary.lower[0], summary.upper[0]])
    assert_allclose(
        2 * (stats.binom.logpmf(3, 20, 0.15) - stats.binom.logpmf(3, 20, ends)), CRITICAL
    )


def test_requests_that_cannot_be_met_say_why():
    X, y, _ = classification()
    model, three = LogisticClassifier().fit(X, y), np.arange(200) % 3
    for call, words in [
        (lambda: model.summary(method="profile"), "'profile' needs the training data"),
        (lambda: model.summary(X, y[::-1], method="profile"), "'profile' needs the same X"),
        (lambda: model.summary(X, y, method="profile", cov_type="HC0"), "Choose one"),
        (lambda: profiled(X, three), "'profile' is for two classes"),
        (lambda: LeastSquaresRegressor().fit(X, y).summary(method="profile"), "for logistic"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    with pytest.warns(UserWarning, match="Wald's test, while"):
        profiled(X, y).test("x0")

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier, marginal_effects

from ..problems import classification, in_raw_units, regression
from .peers import each_covariance, each_model, fitted, peer_of, summarised


def as_tuple(result):
    return pytest.approx((result.statistic, result.p_value, result.df), rel=1e-6)


@each_model
@each_covariance
def test_walds_test_agrees_with_statsmodels_in_any_units(kind, cov_type):
    X, y, _ = classification()
    peer = fitted(peer_of(kind, X, y), cov_type).wald_test(np.eye(4)[[1, 3]], scalar=True)
    for rows in (X, in_raw_units(X)):
        result = summarised(kind(), cov_type, rows, y).test(["x0", "x2"])
        assert as_tuple(result) == (peer.statistic, peer.pvalue, 2)
        assert result.df_denominator == (peer.df_denom if peer.distribution == "F" else None)


@each_model
def test_the_test_of_one_term_is_that_of_the_table(kind):
    summary = kind().fit(*classification()).summary(weights="frequency")
    assert as_tuple(summary.test("x1")) == (summary.statistic[2] ** 2, summary.p_value[2], 1)


def test_a_test_keeps_its_digits_where_the_covariance_has_none():
    year = np.linspace(1990, 2020, 80)
    y = np.sin(year / 9) + np.cos(40 * year)
    raw, centred = [(x[:, None] ** np.arange(1, 5)) for x in (year, (year - 2005) / 15)]
    summary = LeastSquaresRegressor().fit(raw, y).summary()
    expected = sm.OLS(y, sm.add_constant(centred)).fit().fvalue
    assert summary.test("x*").statistic == pytest.approx(expected, rel=1e-5)


def test_terms_are_names_patterns_or_lists():
    X, y, _ = classification(n_columns=4, n_classes=3)
    frame = pd.DataFrame(X, columns=["cat__rank_2", "cat__rank_3", "age[1]", "age1"])
    summary = LeastSquaresRegressor().fit(frame, y).summary()
    both = summary.test(["cat__rank_2", "cat__rank_3"])
    for terms in ("cat__*", "*rank_?", "rank_*", ("rank_2", "rank_*"), frame.columns[:2]):
        assert summary.test(terms) == both
    assert summary.test("age[1]").p_value == pytest.approx(summary.p_value[3])
    assert repr(both).startswith("F(2, 195) = ")
    for terms, words in [("rnk*", "No term matches 'rnk.*age1"), ([], "must be"), (2, "must be")]:
        with pytest.raises(ValueError, match=words):
            summary.test(terms)
    peer = fitted(sm.MNLogit(y, sm.add_constant(X))).wald_test(np.eye(10)[[4, 9]], scalar=True)
    across_classes = LogisticClassifier().fit(frame, y).summary().test("age1")
    assert as_tuple(across_classes) == (peer.statistic, peer.pvalue, 2)


def test_tests_that_do_not_exist_are_refused():
    X, y, _ = regression(n_rows=200, n_columns=12)
    summary = summarised(LeastSquaresRegressor(), "cluster", X, y, groups=np.arange(200) % 12)
    assert np.isnan(summary.fit_statistics["f_statistic"])
    with pytest.raises(ValueError, match="too few clusters to test 12 terms"):
        summary.test("x*")
    with pytest.warns(UserWarning, match="cannot be estimated"):
        summary = LeastSquaresRegressor().fit(np.c_[X[:, :2], X[:, 0]], y).summary()
    with pytest.raises(ValueError, match="'x0', 'x2' cannot be estimated"):
        summary.test("x*")


@pytest.mark.parametrize("weights", ["frequency", "precision"])
def test_the_f_test_of_nested_fits_agrees_with_statsmodels(weights):
    X, y, w = regression()
    larger, smaller = [
        LeastSquaresRegressor().fit(X[:, :n], y, w).summary(weights=weights) for n in (4, 2)
    ]
    rows = np.arange(60).repeat(w if weights == "frequency" else w > 0)
    w = w[rows] if weights == "precision" else 1.0
    peers = [sm.WLS(y[rows], sm.add_constant(X[rows, :n]), w).fit() for n in (4, 2)]
    assert as_tuple(larger.compare(smaller)) == peers[0].compare_f_test(peers[1])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_likelihood_ratio_test_agrees_with_statsmodels(n_classes):
    X, y, w = classification(n_classes=n_classes)
    larger, smaller = [
        LogisticClassifier().fit(X[:, :n], y, w).summary(weights="frequency") for n in (3, 1)
    ]
    rows, df = np.arange(200).repeat(w), 2 * (n_classes - 1)
    llf = [fitted(sm.MNLogit(y[rows], sm.add_constant(X[rows, :n]))).llf for n in (3, 1)]
    ratio = 2 * (llf[0] - llf[1])
    assert as_tuple(larger.compare(smaller)) == (ratio, stats.chi2.sf(ratio, df), df)


@each_model
def test_comparisons_that_do_not_hold_are_refused(kind):
    X, y, _ = classification()
    larger, smaller = kind().fit(X, y).summary(), kind().fit(X[:, :1], y).summary()
    other = LogisticClassifier if kind is LeastSquaresRegressor else LeastSquaresRegressor
    noise = np.random.default_rng(0).normal(size=(200, 4))
    for first, second, words in [
        (smaller, larger, "needs a smaller fit"),
        (larger, larger, "needs a smaller fit"),
        (larger, kind().fit(X[1:, :1], y[1:]).summary(), "the same rows"),
        (larger, kind().fit(X[:, :1], np.arange(200) % 5 == 0).summary(), "the same rows"),
        (larger, other().fit(X[:, :1], y).summary(), "of one kind"),
        (kind().fit(noise, y).summary(), larger, "not nested"),
        (summarised(kind(), "HC3", X, y), smaller, "cov_type='HC3'. Use test"),
        (larger, LogisticClassifier(firth=True).fit(X, y).summary(), "firth=True"),
        (larger, marginal_effects(LogisticClassifier().fit(X, y), X), "marginal effects"),
    ]:
        with pytest.raises(ValueError, match=words):
            first.compare(second)
    with pytest.raises(TypeError, match="takes a Summary"):
        larger.compare(kind())
    with pytest.warns(UserWarning, match="Only the smaller fit has the terms 'z'"):
        larger.compare(kind().fit(X[:, :1], y).summary(feature_names=["z"]))

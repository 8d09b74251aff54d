import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.exceptions import NotFittedError

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier, marginal_effects

from ..problems import classification, in_raw_units, regression
from .peers import COVARIANCES, clusters, fitted


@pytest.mark.parametrize("kind", ["confidence", "prediction"])
def test_intervals_agree_with_statsmodels(kind):
    X, y, _ = regression()
    peer = sm.OLS(y, sm.add_constant(X)).fit().get_prediction(sm.add_constant(3 * X))
    expected = peer.conf_int(obs=kind == "prediction", alpha=0.2)
    assert_allclose(LeastSquaresRegressor().fit(X, y).predict_interval(3 * X, 0.8, kind), expected)
    both = LeastSquaresRegressor().fit(X, np.c_[y, 2 * y])
    bounds = both.predict_interval(sparse.csr_array(3 * X), 0.8, kind)
    assert_allclose(bounds, np.stack([expected, 2 * expected], axis=1))


@pytest.mark.parametrize("shape", [(60, 4), (12, 30)])
def test_a_ridges_interval_is_that_of_the_posterior(shape):
    X, y, _ = regression(0, *shape)
    X[:, 1] = 100 * X[:, 0]
    rows, queries = sm.add_constant(X), sm.add_constant(X[:5] + np.cos(np.arange(shape[1])))
    inverse = np.linalg.inv(rows.T @ rows + len(y) * np.diag([0] + [1] * shape[1]))
    hat = rows @ inverse @ rows.T
    freedom = np.sum((np.eye(len(y)) - hat) ** 2)
    variances = np.sum((y - hat @ y) ** 2) / freedom * np.diag(queries @ inverse @ queries.T)
    expected = stats.t.interval(0.95, freedom, queries @ inverse @ rows.T @ y, np.sqrt(variances))
    found = LeastSquaresRegressor(1.0).fit(X, y).predict_interval(queries[:, 1:])
    assert_allclose(found, np.transpose(expected), rtol=1e-6)


def test_an_interval_is_infinite_where_the_data_say_nothing():
    X, y, _ = regression(n_columns=1)
    bounds = LeastSquaresRegressor().fit(np.c_[X, X], y).predict_interval([[1, 1], [1, 2]])
    assert_allclose(bounds[:1], LeastSquaresRegressor().fit(X, y).predict_interval([[1]]))
    assert bounds[1].tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize("kind", ["confidence", "prediction"])
@pytest.mark.parametrize("unit", [1e-3, 50])
def test_bands_under_precision_weights_are_those_of_wls(kind, unit):
    X, y, weights = regression()
    weights, new = unit * (weights + 0.5), unit * np.linspace(1, 2, 60)
    peer = sm.WLS(y, sm.add_constant(X), weights).fit()
    expected = peer.get_prediction(sm.add_constant(3 * X), weights=new).conf_int(
        kind != "confidence"
    )
    options = {"sample_weight": new} if kind == "prediction" else {}
    model = LeastSquaresRegressor().fit(X, y, weights)
    assert_allclose(
        model.predict_interval(3 * X, kind=kind, weights="precision", **options), expected
    )
    with pytest.warns(UserWarning, match="sample_weight has no effect"):
        LeastSquaresRegressor().fit(X, y).predict_interval(X, kind=kind, sample_weight=new)


@pytest.mark.parametrize("has_offset", [False, True])
def test_the_interval_of_a_probability_agrees_with_statsmodels(has_offset):
    X, y, weights = classification()
    offset = np.cos(np.arange(200)) if has_offset else None
    peer = fitted(sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), offset, None, weights))
    expected = peer.get_prediction(sm.add_constant(X), offset=offset).conf_int(alpha=0.1)
    for rows in (X, sparse.csr_array(X), in_raw_units(X)):
        model = LogisticClassifier().fit(rows, y, weights, offset=offset)
        found = model.predict_interval(rows, 0.9, offset=offset, weights="frequency")
        assert_allclose(found, expected, rtol=1e-7)


def test_a_probability_is_unbounded_where_the_data_say_nothing():
    X, y, _ = classification(n_columns=1)
    bounds = LogisticClassifier().fit(np.c_[X, X], y).predict_interval([[1, 1], [1, 2]])
    assert_allclose(bounds[:1], LogisticClassifier().fit(X, y).predict_interval([[1]]))
    assert bounds[1].tolist() == [0, 1]


@pytest.mark.parametrize("cov_type", [COVARIANCES[0], COVARIANCES[1], COVARIANCES[-1]])
@pytest.mark.parametrize("intercept", [True, False])
def test_marginal_effects_agree_with_statsmodels(cov_type, intercept):
    X, y, weights = classification()
    groups, rows = clusters(200), np.arange(200).repeat(weights)
    peer = sm.Logit(y[rows], sm.add_constant(X[rows]) if intercept else X[rows])
    expected = fitted(peer, cov_type, groups[rows]).get_margeff()
    options = {"cov_type": cov_type, "groups": groups if cov_type == "CR1" else None}
    model = LogisticClassifier(fit_intercept=intercept).fit(X, y, weights)
    for container in (np.asarray, sparse.csr_array):
        effects = marginal_effects(
            model,
            container(X),
            y,
            sample_weight=weights,
            weights="frequency",
            level=0.9,
            use_t=False,
            **options,
        )
        assert effects.names.tolist() == ["x0", "x1", "x2"]
        assert_allclose(effects.estimate, expected.margeff, rtol=1e-7)
        assert_allclose(effects.covariance, expected.margeff_cov, rtol=1e-6)
        assert_allclose(np.c_[effects.lower, effects.upper], expected.conf_int(0.1), rtol=1e-6)


def test_marginal_effects_are_the_mean_slopes_on_any_rows_in_any_units():
    X, y, _ = classification()
    offset, steps = np.cos(np.arange(200)), 1e-6 * np.eye(3)
    model = LogisticClassifier().fit(X, y, offset=offset)
    rises = [
        model.predict_proba(X[:9] + step, offset=offset[:9])[:, 1] for step in (*steps, *-steps)
    ]
    slopes = (np.mean(rises[:3], axis=1) - np.mean(rises[3:], axis=1)) / 2e-6
    effects = marginal_effects(model, X[:9], offset=offset[:9])
    assert_allclose(effects.estimate, slopes, rtol=1e-6)
    raw = in_raw_units(X)
    other = marginal_effects(
        LogisticClassifier().fit(raw, y, offset=offset), raw[:9], offset=offset[:9]
    )
    assert_allclose(other.statistic, effects.statistic, rtol=1e-7)


@pytest.mark.parametrize("method", ["predict_interval", "marginal_effects", "influence"])
def test_what_does_not_hold_is_refused_by_name(method):
    X, y, _ = classification()
    data = (X, y) if method == "influence" else (X,)
    report = getattr(LogisticClassifier, method, marginal_effects)
    with pytest.raises(NotFittedError):
        report(LogisticClassifier(), *data)
    for model, words in [
        (LogisticClassifier(0.1).fit(X, y), f"penalty.*k=0 for {method}"),
        (LogisticClassifier(C=1.0).fit(X, y), f"penalty.*k=0 for {method}"),
        (LogisticClassifier(class_weight="balanced").fit(X, y), f"class_weight=None for {method}"),
        (LogisticClassifier().fit(X, np.arange(200) % 3), f"{method} is for two classes"),
    ]:
        with pytest.raises(ValueError, match=words):
            report(model, *data)


def test_the_lasso_has_no_bands():
    X, y, _ = regression()
    with pytest.raises(ValueError, match="l1_ratio=0 for predict_interval"):
        LeastSquaresRegressor(0.1, l1_ratio=0.5).fit(X, y).predict_interval(X)


@pytest.mark.parametrize("report", [LogisticClassifier.predict_interval, marginal_effects])
def test_a_fit_with_an_offset_needs_one(report):
    X, y, _ = classification()
    model = LogisticClassifier().fit(X, y, offset=np.cos(np.arange(200)) - 3)
    with pytest.raises(ValueError, match="offset=0"):
        report(model, X)
    assert repr(report(model, X, offset=0)) == repr(report(model, X, offset=np.zeros(200)))

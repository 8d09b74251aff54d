import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier
from sklearn_classic.exceptions import SeparationWarning

from .problems import classification, in_raw_units, regression

each_covariance = pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
each_model = pytest.mark.parametrize("kind", [LeastSquaresRegressor, LogisticClassifier])


def summarised(model, cov_type, *data, **options):
    """The summary of a fit that has been through a pickle."""
    model = pickle.loads(pickle.dumps(model.fit(*data)))
    return model.summary(*(data if cov_type == "HC1" else ()), cov_type=cov_type, **options)


def assert_agrees(summary, peer, level=0.95):
    columns = {"estimate": "params", "std_error": "bse", "statistic": "tvalues"}
    for ours, theirs in (columns | {"p_value": "pvalues"}).items():
        assert_allclose(getattr(summary, ours), getattr(peer, theirs).T.ravel(), rtol=1e-6)
    bounds = peer.conf_int(1 - level).reshape(-1, 2)
    assert_allclose(np.c_[summary.lower, summary.upper], bounds, rtol=1e-6)
    assert_allclose(summary.covariance, peer.cov_params(), rtol=1e-6, atol=1e-10)
    expected = {"n_obs": peer.nobs, "log_likelihood": peer.llf, "aic": peer.aic}
    if hasattr(peer, "rsquared"):
        expected |= {"r_squared": peer.rsquared, "residual_std": np.sqrt(peer.scale)}
    assert summary.fit_statistics == pytest.approx(expected)


@each_covariance
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n_rows", [60, 50_000])
def test_ols(cov_type, intercept, n_rows):
    X, y, _ = regression(0, n_rows)
    summary = summarised(LeastSquaresRegressor(fit_intercept=intercept), cov_type, X, y, level=0.9)
    peer = sm.OLS(y, sm.add_constant(X) if intercept else X).fit(cov_type=cov_type)
    assert_agrees(summary, peer, 0.9)


@each_covariance
def test_wls_reads_weights_as_precisions(cov_type):
    X, y, weights = regression()
    summary = summarised(LeastSquaresRegressor(), cov_type, X, y, weights / 7, weights="precision")
    kept = weights > 0
    peer = sm.WLS(y[kept], sm.add_constant(X[kept]), weights[kept] / 7).fit(cov_type=cov_type)
    assert_agrees(summary, peer)


@each_covariance
@pytest.mark.parametrize(("peer", "n_classes"), [(sm.Logit, 2), (sm.MNLogit, 4)])
@pytest.mark.parametrize("shape", [(200, 3), (12_000, 12)])
def test_logit_and_mnlogit(cov_type, peer, n_classes, shape):
    X, y, _ = classification(0, *shape, n_classes)
    fitted = peer(y, sm.add_constant(X)).fit(disp=False, cov_type=cov_type)
    assert_agrees(summarised(LogisticClassifier(), cov_type, X, y), fitted)


@each_model
@each_covariance
def test_weights_count_rows_and_sparse_rows_equal_dense_ones(kind, cov_type):
    X, y, weights = classification()
    X[X < 0] = 0
    repeated = summarised(kind(), cov_type, X.repeat(weights, axis=0), y.repeat(weights))
    weighted = summarised(kind(), cov_type, sparse.csr_array(X), y, weights)
    assert_allclose(weighted.to_frame(), repeated.to_frame(), rtol=1e-6)
    assert weighted.fit_statistics == pytest.approx(repeated.fit_statistics)


@each_model
@each_covariance
def test_the_tests_of_slopes_are_the_same_in_any_units(kind, cov_type):
    X, y, _ = classification()
    expected = summarised(kind(), cov_type, X, y).statistic[1:]
    assert_allclose(summarised(kind(), cov_type, in_raw_units(X), y).statistic[1:], expected, 1e-7)


@each_model
@each_covariance
def test_a_full_one_hot_encoding_shows_nan_and_spares_the_other_terms(kind, cov_type):
    X, y, _ = classification()
    X = pd.DataFrame(np.c_[X, np.eye(3)[np.arange(200) % 3]], columns=[*"xyz", *"abc"])
    with pytest.warns(UserWarning, match="'intercept', 'a', 'b', 'c' cannot be estimated"):
        full = summarised(kind(), cov_type, X, y)
    dropped = summarised(kind(), cov_type, X.drop(columns="a"), y)
    assert full.to_frame().loc[["intercept", *"abc"]].isna().all(axis=None)
    assert_allclose(full.to_frame().loc[[*"xyz"]], dropped.to_frame().loc[[*"xyz"]], rtol=1e-6)
    assert full.fit_statistics == pytest.approx(dropped.fit_statistics)


def test_names_text_and_odds_ratios():
    X, y, _ = classification(n_columns=2, n_classes=3)
    model = LogisticClassifier().fit(pd.DataFrame(X, columns=["u", "v"]), np.array([*"abc"])[y])
    summary = model.summary()
    assert list(summary.names) == [f"{c}: {t}" for c in "bc" for t in ["intercept", "u", "v"]]
    assert model.summary(feature_names=["p", "q"]).names[1] == "b: p"
    title, _, *rows, footer = str(summary).splitlines()
    assert "against class a" in title
    assert "n_obs = 200" in footer
    assert_allclose([float(row.split()[2]) for row in rows], summary.estimate, rtol=1e-3)
    odds = summary.to_frame(exponentiate=True)
    assert_allclose(np.log(odds[["estimate", "lower"]]), np.c_[summary.estimate, summary.lower])
    assert_allclose(odds["p_value"], summary.p_value)


@each_model
def test_markup_in_names_and_labels_stays_text(kind):
    X, y, _ = classification(n_columns=1)
    labels = np.array(["<i>a", "<i>b"])[y] if kind is LogisticClassifier else y
    html = kind().fit(pd.DataFrame(X, columns=["<b>x</b>"]), labels).summary()._repr_html_()
    assert "<th>&lt;b&gt;x&lt;/b&gt;</th>" in html
    assert "<b>" not in html
    assert "<i>" not in html


@each_model
def test_requests_that_cannot_be_met_say_why(kind):
    X, y, _ = classification()
    with pytest.raises(NotFittedError):
        kind().summary()
    with pytest.raises(ValueError, match="Refit with k=0"):
        kind(k=0.1).fit(X, y).set_params(k=0).summary()
    model = kind().fit(X, y)
    for options, words in [
        ({"cov_type": "HC1"}, "needs the training data"),
        ({"cov_type": "HC1", "X": X[:100], "y": y[:100]}, "the same X, y"),
        ({"cov_type": "HC1", "X": X, "y": np.arange(200) % 5 == 0}, "the same X, y"),
        ({"cov_type": "HC3"}, "cov_type must be"),
        ({"level": 95}, "level must be"),
        ({"feature_names": ["a"]}, "each of the 3 columns"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.summary(**options)
    with pytest.warns(UserWarning, match="no effect"):
        model.summary(X, y)


def test_fits_that_have_no_summary_say_what_to_refit():
    X, y, _ = classification()
    with pytest.raises(ValueError, match="class_weight=None"):
        LogisticClassifier(class_weight="balanced").fit(X, y).summary()
    with pytest.warns(SeparationWarning), pytest.raises(ValueError, match="firth=True"):
        LogisticClassifier().fit(X, X[:, 0] > 0).summary()
    with pytest.raises(ValueError, match="one column of y"):
        LeastSquaresRegressor().fit(X, X).summary()
    with pytest.raises(ValueError, match="no degrees of freedom"):
        LeastSquaresRegressor().fit(X[:4], X[4:8, 0]).summary()
    with pytest.warns(ConvergenceWarning):
        short = LogisticClassifier(max_iter=1).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="summary is of a fit that did not converge"):
        short.summary()


@pytest.mark.parametrize("kind", ["confidence", "prediction"])
def test_intervals_agree_with_statsmodels(kind):
    X, y, _ = regression()
    peer = sm.OLS(y, sm.add_constant(X)).fit().get_prediction(sm.add_constant(3 * X))
    expected = peer.conf_int(obs=kind == "prediction", alpha=0.2)
    assert_allclose(LeastSquaresRegressor().fit(X, y).predict_interval(3 * X, 0.8, kind), expected)
    both = LeastSquaresRegressor().fit(X, np.c_[y, 2 * y])
    bounds = both.predict_interval(sparse.csr_array(3 * X), 0.8, kind)
    assert_allclose(bounds, np.stack([expected, 2 * expected], axis=1))


def test_a_penalised_interval_is_that_of_the_linear_smoother():
    X, y, _ = regression()
    rows = sm.add_constant(X)
    hat = rows @ np.linalg.solve(rows.T @ rows + 60 * np.diag([0, 1, 1, 1, 1]), rows.T)
    freedom = np.sum((np.eye(60) - hat) ** 2)
    error = np.sqrt(np.sum((y - hat @ y) ** 2) / freedom * np.sum(hat**2, axis=1))
    expected = np.transpose(stats.t.interval(0.95, freedom, hat @ y, error))
    assert_allclose(LeastSquaresRegressor(1.0).fit(X, y).predict_interval(X), expected)


def test_an_interval_is_infinite_where_the_data_say_nothing():
    X, y, _ = regression(n_columns=1)
    bounds = LeastSquaresRegressor().fit(np.c_[X, X], y).predict_interval([[1, 1], [1, 2]])
    assert_allclose(bounds[:1], LeastSquaresRegressor().fit(X, y).predict_interval([[1]]))
    assert bounds[1].tolist() == [-np.inf, np.inf]

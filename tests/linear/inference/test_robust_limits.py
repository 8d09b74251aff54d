"""What a robust covariance cannot know, and the options that say how to read it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier, marginal_effects, summarize

from ..problems import classification
from .peers import (
    clusters,
    each_clustered,
    each_covariance,
    each_model,
    every_covariance,
    fitted,
    peer_of,
    summarised,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def panel(kind, n_clusters, size, n_slopes):
    """Slopes, then the clusters' own indicators."""
    rng, groups = np.random.default_rng(0), np.arange(n_clusters).repeat(size)
    x = rng.normal(size=(len(groups), n_slopes))
    y = x.sum(axis=1) / 2 + rng.logistic(size=len(groups))
    if kind is LogisticClassifier:
        y = y > 0
        y[::size], y[1::size] = True, False
    return np.c_[x, np.eye(n_clusters)[groups, 1:]], y, groups


@each_model
@pytest.mark.parametrize("shape", [(30, 10, 0), (30, 10, 1), (10, 20, 2)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_clusters_own_indicators_have_no_errors_and_the_slopes_keep_theirs(kind, shape, container):
    (X, y, groups), slopes = panel(kind, *shape), slice(1, 1 + shape[2])
    with pytest.warns(UserWarning, match="errors of 'intercept', .* mean of a single cluster"):
        summary = summarised(kind(), "CR1", container(X), y, groups=groups)
    peer = fitted(peer_of(kind, X, y), "CR1", groups)
    assert_allclose(summary.estimate, peer.params, atol=1e-7)
    assert_allclose(summary.std_error[slopes], np.sqrt(np.diag(peer.cov_params())[slopes]), 1e-6)
    assert np.isnan(np.delete([summary.std_error, summary.p_value], slopes, axis=1)).all()
    assert np.isnan(summary.fit_statistics.get("f_p_value", np.nan))
    with pytest.raises(ValueError, match="'x5' have no test"):
        summary.test("x5")
    with pytest.warns(UserWarning, match="single cluster"):
        assert np.isnan(summary.contrast({"x5": 1, "x6": -1}).p_value[0])


def test_fixed_effects_of_two_kinds_and_a_treatment_of_one_cluster():
    X, y, groups = panel(LeastSquaresRegressor, 10, 20, 1)
    year = np.arange(200) % 20
    X = np.c_[(groups == 3) & (year > 9), np.eye(20)[year, 1:], X]
    with pytest.warns(UserWarning, match="errors of 'intercept', 'x0', 'x21'"):
        summary = summarised(LeastSquaresRegressor(), "CR1", X, y, groups=groups)
    peer = fitted(peer_of(LeastSquaresRegressor, X, y), "CR1", groups)
    assert_allclose(summary.std_error[2:22], peer.bse[2:22])


@each_clustered
def test_fixed_effects_of_three_classes(cov_type):
    X, _, groups = panel(LogisticClassifier, 12, 30, 1)
    y = np.random.default_rng(1).integers(0, 3, 360)
    with pytest.warns(UserWarning, match="single cluster"):
        summary = summarised(LogisticClassifier(), cov_type, X, y, groups=groups)
    assert summary.names[np.isfinite(summary.std_error)].tolist() == ["1: x0", "2: x0"]


@each_model
@pytest.mark.parametrize("cov_type", ["HC0", "CR1"])
@pytest.mark.parametrize("meaning", ["precision", "sampling"])
def test_weights_that_scale_single_rows(kind, cov_type, meaning):
    X, y, _ = classification()
    weights = np.random.default_rng(0).uniform(500, 3000, 200)
    summary = summarised(kind(), cov_type, X, y, weights, weights=meaning)
    # The sandwich, written out.
    Z, is_logistic = sm.add_constant(X), kind is LogisticClassifier
    mean = expit(Z @ summary.estimate) if is_logistic else Z @ summary.estimate
    bread = np.linalg.inv(Z.T * weights * (mean * (1 - mean) if is_logistic else 1) @ Z)
    moves = pd.DataFrame((weights * (y - mean))[:, None] * Z @ bread)
    if cov_type == "CR1":
        moves = moves.groupby(clusters(200)).sum()
        moves *= np.sqrt(len(moves) / (len(moves) - 1) * 199 / 196)
    assert_allclose(summary.covariance, moves.T @ moves, rtol=1e-6)
    rescaled = summarised(kind(), cov_type, X, y, weights / 1000, weights=meaning)
    assert rescaled.fit_statistics["bic"] == pytest.approx(summary.fit_statistics["bic"])
    assert summary.fit_statistics["n_obs"] == 200


def test_a_logistic_likelihood_takes_no_precision_weights():
    X, y, weights = classification()
    with pytest.raises(ValueError, match="cov_type='HC0'"):
        LogisticClassifier().fit(X, y, weights).summary(weights="precision")


@each_model
@each_covariance
@pytest.mark.parametrize("use_t", [False, True])
def test_use_t_and_contrasts_agree_with_statsmodels(kind, cov_type, use_t):
    X, y, _ = classification()
    summary = summarised(kind(), cov_type, X, y, use_t=use_t, level=0.9)
    options = {"cov_type": cov_type}
    if cov_type == "CR1":
        options = {"cov_type": "cluster", "cov_kwds": {"groups": clusters(200)}}
    options |= {"disp": False, "tol": 1e-12} if kind is LogisticClassifier else {}
    peer = peer_of(kind, X, y).fit(use_t=use_t, **options)
    assert_allclose(summary.p_value, peer.pvalues, rtol=1e-6)
    assert_allclose(np.c_[summary.lower, summary.upper], peer.conf_int(0.1), rtol=1e-6)
    joint = peer.wald_test(np.eye(4)[1:3], use_f=use_t, scalar=True)
    assert summary.test(["x0", "x1"]).p_value == pytest.approx(joint.pvalue)
    found = summary.contrast({"x0": 1, "x2": -2}, value=0.1)
    expected = peer.t_test(([[0, 1, 0, -2]], [0.1]), use_t=use_t)
    assert found.names.tolist() == ["x0 - 2*x2"]
    assert_allclose(found.estimate, expected.effect, rtol=1e-6)
    assert_allclose(found.p_value, expected.pvalue, rtol=1e-6)
    assert_allclose(np.c_[found.lower, found.upper], expected.conf_int(0.1), rtol=1e-6)


@each_model
def test_a_contrast_is_given_where_the_data_determine_it(kind):
    X, y, _ = classification()
    X = pd.DataFrame(np.c_[X, np.eye(3)[np.arange(200) % 3]], columns=[*"xyz", *"abc"])
    with pytest.warns(UserWarning, match="cannot be estimated"):
        full = kind().fit(X, y).summary()
    dropped = kind().fit(X.drop(columns="a"), y).summary().to_frame()
    assert_allclose(full.contrast({"b": 1, "a": -1}).to_frame(), dropped.loc[["b"]], rtol=1e-6)
    with pytest.warns(UserWarning, match="'a \\+ b' cannot be estimated"):
        assert np.isnan(full.contrast({"a": 1, "b": 1}).estimate[0])
    for weights, words in [
        ({}, "not all 0"),
        ([1, -1], "must map terms"),
        ({"w": 1}, "No term matches"),
        ({"?": 1}, "several terms"),
        ({"x": np.nan}, "finite number"),
    ]:
        with pytest.raises(ValueError, match=words):
            full.contrast(weights)


def test_brackets_in_a_pattern_are_text_first():
    X, y, _ = classification()
    summary = LogisticClassifier().fit(X, y).summary(feature_names=["rank[T.2]", "rank[T.3]", "x1"])
    assert summary.test("rank[T.*]") == summary.test(["rank[T.2]", "rank[T.3]"])
    assert summary.test("x[12]") == summary.test("x1")


@each_model
@pytest.mark.parametrize("report", [summarize, marginal_effects])
def test_a_target_encoder_is_named_as_the_reason_that_the_rows_differ(kind, report):
    X, y, _ = classification()
    X[:, 0] = np.arange(200) % 7
    steps = make_column_transformer((TargetEncoder(), [0]), remainder="passthrough")
    with pytest.raises(ValueError, match="TargetEncoder cross-fits"):
        report(make_pipeline(steps, kind()).fit(X, y), X, y, cov_type="HC1")


@every_covariance
@pytest.mark.parametrize("use_t", [None, False])
def test_a_table_and_its_footer_use_one_distribution(cov_type, use_t):
    X, y, _ = classification(n_columns=1)
    summary = summarised(LeastSquaresRegressor(), cov_type, X, y, use_t=use_t)
    assert np.isinf(summary.df).all() == (use_t is False)
    assert summary.fit_statistics["f_statistic"] == pytest.approx(summary.statistic[1] ** 2)
    assert summary.fit_statistics["f_p_value"] == pytest.approx(summary.p_value[1], rel=1e-6, abs=0)


@each_clustered
def test_two_clusters_are_refused_even_with_their_own_indicators(cov_type):
    rng = np.random.default_rng(0)
    region, period = np.arange(120) // 60, np.arange(120) % 6
    X = np.c_[rng.normal(size=120), region, np.eye(6)[period, 1:]]
    with pytest.raises(ValueError, match="too few clusters: 2"):
        summarised(LeastSquaresRegressor(), cov_type, X, rng.normal(size=120), groups=region)


@pytest.mark.parametrize("number", [np.float64, np.float32, np.int64])
def test_a_contrast_takes_numpy_numbers(number):
    summary = LeastSquaresRegressor().fit(*classification()[:2]).summary()
    found = summary.contrast({"x0": number(3), "x1": number(-1)}, number(2))
    assert found.to_frame().equals(summary.contrast({"x0": 3.0, "x1": -1.0}, 2.0).to_frame())

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier
from sklearn_classic.exceptions import SeparationWarning

from ..problems import classification, in_raw_units, regression
from .peers import (
    assert_agrees,
    clusters,
    each_covariance,
    each_model,
    every_covariance,
    fitted,
    summarised,
)


@each_covariance
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n_rows", [60, 50_000])
def test_ols(cov_type, intercept, n_rows):
    X, y, _ = regression(0, n_rows)
    summary = summarised(LeastSquaresRegressor(fit_intercept=intercept), cov_type, X, y, level=0.9)
    peer = fitted(sm.OLS(y, sm.add_constant(X) if intercept else X), cov_type)
    assert_agrees(summary, peer, 0.9)


@each_covariance
def test_wls_reads_weights_as_precisions(cov_type):
    X, y, weights = regression()
    summary = summarised(LeastSquaresRegressor(), cov_type, X, y, weights / 7, weights="precision")
    kept = weights > 0
    peer = sm.WLS(y[kept], sm.add_constant(X[kept]), weights[kept] / 7)
    assert_agrees(summary, fitted(peer, cov_type, clusters(60)[kept]))


@each_covariance
@pytest.mark.parametrize(("peer", "n_classes"), [(sm.Logit, 2), (sm.MNLogit, 4)])
@pytest.mark.parametrize("shape", [(200, 3), pytest.param((12_000, 12), marks=pytest.mark.slow)])
def test_logit_and_mnlogit(cov_type, peer, n_classes, shape):
    X, y, _ = classification(0, *shape, n_classes)
    expected = fitted(peer(y, sm.add_constant(X)), cov_type)
    assert_agrees(summarised(LogisticClassifier(), cov_type, X, y), expected)


@each_model
@every_covariance
def test_weights_count_rows_and_sparse_rows_equal_dense_ones(kind, cov_type):
    X, y, weights = classification()
    X[X < 0] = 0
    options = {"groups": clusters(200).repeat(weights)} if cov_type in ("cluster", "CR1") else {}
    repeated = summarised(kind(), cov_type, X.repeat(weights, 0), y.repeat(weights), **options)
    weighted = summarised(kind(), cov_type, sparse.csr_array(X), y, weights)
    assert_allclose(weighted.to_frame(), repeated.to_frame(), rtol=1e-6)
    assert weighted.fit_statistics == pytest.approx(repeated.fit_statistics)


@each_model
@every_covariance
def test_the_tests_of_slopes_are_the_same_in_any_units(kind, cov_type):
    X, y, _ = classification()
    expected = summarised(kind(), cov_type, X, y).statistic[1:]
    assert_allclose(summarised(kind(), cov_type, in_raw_units(X), y).statistic[1:], expected, 1e-7)


@each_model
@every_covariance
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
        ({"cov_type": "HC1", "X": X, "y": y[::-1]}, "the same X, y"),
        ({"cov_type": "HC4"}, "cov_type must be"),
        ({"method": "score"}, "method must be"),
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


@each_model
def test_clusters_may_have_any_labels_and_are_refused_if_they_cannot_serve(kind):
    X, y, weights = classification()
    model, groups = kind().fit(X, y), clusters(200)
    expected = model.summary(X, y, cov_type="cluster", groups=groups)
    assert f"over {len(set(groups))} groups" in str(expected)
    text = pd.Series(groups).astype(str)
    for labels in (text, text.astype("category"), text.tolist(), pl.Series(text.tolist())):
        found = model.summary(X, y, cov_type="cluster", groups=labels)
        assert_allclose(found.std_error, expected.std_error)
    for labels, words in [
        (None, "needs groups"),
        (groups[1:], "each of the 200 rows"),
        (np.zeros(200), "too few clusters: 1"),
        (np.arange(200) % 4, "too few clusters: 4, for 4 coefficients"),
        (np.where(groups == 0, np.nan, groups), "missing labels"),
        (text.mask(groups == 0), "missing labels"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.summary(X, y, cov_type="cluster", groups=labels)
    with pytest.raises(ValueError, match="groups is for cov_type='cluster'"):
        model.summary(X, y, groups=groups)
    with pytest.raises(ValueError, match="too few clusters: 1"):
        summarised(kind(), "cluster", X, y, weights, groups=weights > 0)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0", "CR1"])
def test_an_offset_agrees_with_statsmodels(cov_type):
    X, y, weights = classification()
    offset, groups = np.sin(np.arange(200)) + X[:, 0] ** 2 / 4, clusters(200)
    model = LogisticClassifier().fit(X, y, weights, offset=offset)
    data = {} if cov_type == "nonrobust" else {"X": X, "y": y, "sample_weight": weights}
    data |= {"offset": offset} if data else {}
    data |= {"groups": groups} if cov_type == "CR1" else {}
    summary, rows = (
        model.summary(cov_type=cov_type, weights="frequency", **data),
        np.arange(200).repeat(weights),
    )
    peer = sm.GLM(y[rows], sm.add_constant(X[rows]), sm.families.Binomial(), offset[rows])
    peer = fitted(peer, cov_type, groups[rows])
    assert_allclose(summary.covariance, peer.cov_params(), rtol=1e-6)
    found = [summary.fit_statistics[name] for name in ("deviance", "null_deviance", "bic")]
    assert_allclose(found, [peer.deviance, peer.null_deviance, peer.bic_llf])
    with pytest.raises(ValueError, match="sample_weight and offset"):
        model.summary(X, y, weights, cov_type="HC0", weights="frequency")


@each_model
def test_a_summary_repeats_the_warning_of_columns_that_differ_by_rounding(kind):
    X, y, _ = classification()
    x = np.random.default_rng(0).random(200).astype(np.float32)
    with pytest.warns(UserWarning, match="rounding"):
        model = kind().fit(np.c_[x, X[:, 0].astype(np.float32), x + np.float32(2)], y)
    with pytest.warns(UserWarning, match="'x0', 'x2' are dependent up to their rounding"):
        summary = model.summary()
    alone = kind().fit(np.c_[x, X[:, 0]], y).summary()
    assert summary.std_error[2] == pytest.approx(alone.std_error[2], rel=0.02)


def test_a_fit_whose_summary_is_refused_keeps_no_square_matrix():
    X, y, _ = classification(0, 1500, 150)
    for options in ({"k": 0.01}, {"C": 1.0}, {"class_weight": "balanced"}):
        assert len(pickle.dumps(LogisticClassifier(**options).fit(X, y))) < 8 * 150**2 / 10


@each_model
@pytest.mark.parametrize("cov_type", ["HC3", "CR1", "cluster"])
def test_dask_chunks_give_the_summary_of_the_rows_in_memory(kind, cov_type):
    X, y, weights = classification()
    lazy = da.from_array(X, chunks=(70, 3))
    found, expected = [summarised(kind(), cov_type, rows, y, weights) for rows in (lazy, X)]
    assert_allclose(found.covariance, expected.covariance, rtol=1e-6)
    assert_allclose(found.df, expected.df, rtol=1e-6)

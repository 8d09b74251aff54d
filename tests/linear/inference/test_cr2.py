"""CR2 and its degrees of freedom, against R and against the definition written out."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from scipy.special import expit, softmax

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier, marginal_effects

from .peers import each_model, summarised

pytestmark = pytest.mark.filterwarnings("ignore:The errors of .* show NaN")

# The data are R's ChickWeight (Crowder and Hand, 1990) and infert (Trichopoulos and others, 1976).
R = json.loads((Path(__file__).parent / "recorded" / "clustered.json").read_text("utf-8"))
CHICKS, WOMEN = pd.DataFrame(R["chicks"]), pd.DataFrame(R["women"])


def assert_is_recorded(summary, recorded, terms=slice(None), rtol=1e-7):
    assert_allclose(summary.std_error[terms], recorded["std_error"], rtol)
    assert_allclose(summary.df[terms], recorded["df"], rtol)
    if "f" in recorded:
        joint = summary.test(summary.names[terms][-2:].tolist())
        assert_allclose(joint.statistic, recorded["f"], rtol)
        assert_allclose(joint.df_denominator, recorded["df_denominator"], rtol)


@pytest.mark.parametrize("package", ["", "estimatr_"], ids=["clubSandwich", "estimatr"])
def test_least_squares_agrees_with_r(package):
    data, groups = (CHICKS[["time", "diet2", "later"]], CHICKS["y"]), CHICKS["chick"]
    summary = summarised(LeastSquaresRegressor(), "cluster", *data, groups=groups)
    assert_is_recorded(summary, R[f"{package}plain"])
    summary = summarised(
        LeastSquaresRegressor(), "cluster", *data, CHICKS["w"], groups=groups, weights="sampling"
    )
    assert_is_recorded(summary, R[f"{package}sampling"])


def test_fixed_effects_agree_with_r():
    X = CHICKS[["time", "later"]].join(pd.get_dummies(CHICKS["chick"].astype(str), drop_first=True))
    summary = summarised(LeastSquaresRegressor(), "cluster", X, CHICKS["y"], groups=CHICKS["chick"])
    assert_is_recorded(summary, R["fixed_effects"], slice(1, 3))
    assert np.isnan(summary.df[3:]).all()


def test_logistic_regression_agrees_with_r():
    data = WOMEN[["spontaneous", "induced"]], WOMEN["y"]
    summary = summarised(LogisticClassifier(), "cluster", *data, groups=WOMEN["group"])
    assert_is_recorded(summary, R["working_least_squares"], rtol=1e-6)
    # For a glm, clubSandwich takes another root of the same matrix.
    assert_is_recorded(summary, R["logistic"], rtol=0.03)


class Twin:
    """CR2 of the least squares of `residuals` on Z under `weights`, for noise of variance 1."""

    def __init__(self, Z, residuals, weights, groups):
        moves = np.linalg.solve(Z.T * weights @ Z, Z.T * weights)
        annihilator = np.eye(len(Z)) - Z @ moves
        self.covariance, self.loadings = 0, []
        for group in np.unique(groups):
            rows = groups == group
            values, vectors = linalg.eigh(annihilator[rows] @ annihilator[rows].T)
            kept = values > 1e-11
            adjusted = (
                moves[:, rows] @ (vectors[:, kept] / values[kept] ** 0.5) @ vectors[:, kept].T
            )
            self.covariance += np.outer(*[adjusted @ residuals[rows]] * 2)
            self.loadings.append(adjusted @ annihilator[rows])

    def df(self, contrasts):
        """From the variances of the entries of a sum of quadratic forms in normal noise."""
        loadings = np.atleast_2d(contrasts) @ np.array(self.loadings)
        expected = np.einsum("gsi,gti->st", loadings, loadings)
        loadings = linalg.inv(linalg.sqrtm(expected)) @ loadings
        forms = np.einsum("gsi,gtj->stij", loadings, loadings)
        forms = (forms + forms.swapaxes(2, 3)) / 2
        return len(expected) * (len(expected) + 1) / (2 * np.square(forms).sum())


def twin_of(model, X, y, weights, meaning, groups):
    Z = sm.add_constant(X)
    if isinstance(model, LogisticClassifier):
        p = expit(model.decision_function(X))
        Z, residuals = np.sqrt(p * (1 - p))[:, None] * Z, (y - p) / np.sqrt(p * (1 - p))
    else:
        residuals = y - model.predict(X)
    if meaning == "frequency":
        rows = np.arange(len(y)).repeat(weights)
        return Twin(Z[rows], residuals[rows], np.ones(len(rows)), groups[rows])
    Z, residuals, groups, weights = (each[weights > 0] for each in (Z, residuals, groups, weights))
    if meaning == "precision":
        return Twin(np.sqrt(weights)[:, None] * Z, np.sqrt(weights) * residuals, 1.0, groups)
    return Twin(Z, residuals, weights, groups)


def table(seed, n_clusters, has_fixed_effects=False, n_rows=160):
    """Uneven clusters, in no order, with both classes in each."""
    rng = np.random.default_rng(seed)
    shares = rng.lognormal(size=n_clusters)
    groups = rng.choice(n_clusters, n_rows, p=shares / shares.sum())
    groups[: 2 * n_clusters] = np.arange(n_clusters).repeat(2)
    X = rng.normal(size=(n_rows, 3)) + rng.normal(size=(n_clusters, 3))[groups]
    y = X[:, 0] / 2 + rng.logistic(size=n_rows) > 0
    weights = rng.integers(0, 4, n_rows)
    y[: 2 * n_clusters], weights[: 2 * n_clusters] = np.arange(2 * n_clusters) % 2, 1
    return np.c_[X, np.eye(n_clusters)[groups, 1:]] if has_fixed_effects else X, y, weights, groups


@each_model
@pytest.mark.parametrize("meaning", ["frequency", "precision", "sampling"])
@given(st.integers(0, 99), st.sampled_from([6, 12, 40]), st.booleans())
def test_it_equals_its_definition(kind, meaning, seed, n_clusters, has_fixed_effects):
    X, y, weights, groups = table(seed, n_clusters, has_fixed_effects and n_clusters < 40, 100)
    model = kind()
    options = {"groups": groups, "weights": meaning}
    summary = summarised(model, "cluster", sparse.csr_array(X), y, weights, **options)
    twin, terms = twin_of(model, X, y, weights, meaning, groups), np.eye(X.shape[1] + 1)
    assert_allclose(summary.covariance[1:4, 1:4], twin.covariance[1:4, 1:4], 1e-5, 1e-9)
    assert_allclose(summary.df[1:4], [twin.df(term) for term in terms[1:4]], 1e-5)
    assert_allclose(
        summary.contrast({"x0": 1, "x2": -3}).df, twin.df(terms[1] - 3 * terms[3]), 1e-5
    )
    if (eta := twin.df(terms[1:3])) > 1:
        assert summary.test(["x0", "x1"]).df_denominator == pytest.approx(eta - 1, 1e-4)


@pytest.mark.parametrize("far", [30, 1e3, 1e5])
def test_a_cluster_that_nearly_decides_a_slope_alone_keeps_the_digits(far):
    X, y, _, groups = table(0, 30)
    X[0, 1], model = far, LeastSquaresRegressor()
    summary = summarised(model, "cluster", X, y, groups=groups)
    twin = twin_of(model, X, y, np.ones(len(y), int), "frequency", groups)
    assert_allclose(summary.df, [twin.df(term) for term in np.eye(4)], 1e-4)


def test_three_classes_equal_the_definition():
    X, _, _, groups = table(0, 12, n_rows=90)
    y, model = np.random.default_rng(0).integers(0, 3, 90), LogisticClassifier()
    summary = summarised(model, "cluster", X, y, groups=groups)
    rows, residuals = [], []
    scores = model.decision_function(X)
    for z, p, label in zip(sm.add_constant(X), softmax(scores, axis=1), y, strict=True):
        root = linalg.cholesky(np.diag(p[1:]) - np.outer(p[1:], p[1:]))
        rows.append(np.kron(root, z))
        residuals.append(linalg.solve(root.T, np.eye(3)[label, 1:] - p[1:]))
    twin = Twin(np.vstack(rows), np.concatenate(residuals), 1.0, groups.repeat(2))
    assert_allclose(summary.covariance, twin.covariance, 1e-5)
    assert_allclose(summary.df, [twin.df(term) for term in np.eye(8)], 1e-5)


def test_clusters_of_one_row_give_hc2():
    X, y, _, _ = table(0, 6)
    found = summarised(LeastSquaresRegressor(), "cluster", X, y, groups=np.arange(len(y)))
    assert_allclose(found.covariance, summarised(LeastSquaresRegressor(), "HC2", X, y).covariance)


def test_the_footer_and_marginal_effects_have_degrees_of_freedom_of_their_own():
    X, y, _, groups = table(0, 12)
    model = LeastSquaresRegressor()
    summary = summarised(model, "cluster", X, y, groups=groups)
    assert summary.fit_statistics["f_p_value"] == pytest.approx(summary.test("x*").p_value)
    effects = marginal_effects(model, X, y, cov_type="cluster", groups=groups)
    assert_allclose(effects.to_frame(), summary.to_frame()[1:], 1e-6)
    assert summary.to_frame().columns[-1] == "df"
    assert "CR2 cluster covariance over 12 groups; t tests" in repr(summary)


@pytest.mark.parametrize("n_clusters", [5, 30_000])
def test_memory_is_linear_in_the_rows_and_in_the_clusters(n_clusters):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200_000, 3)), rng.normal(size=200_000)
    model, groups = LeastSquaresRegressor().fit(X, y), rng.integers(n_clusters, size=len(y))
    tracemalloc.start()
    try:
        summary = model.summary(X, y, cov_type="cluster", groups=groups)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30 * X.nbytes
    assert 0.7 * n_clusters < summary.df[0] < n_clusters

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_classic import LocallyWeightedRegressor

from . import twin


@pytest.mark.usefixtures("solver")
@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("near", [{"tau": 0.7}, {"span": 0.45}], ids=str)
def test_errors_bands_and_diagnostics_equal_those_of_the_smoother_matrix(near, degree):
    X, y = twin.wavy(50, 2)
    counts, queries = 1 + np.arange(50) % 3, twin.wavy(9, 2, seed=1)[0]
    model = LocallyWeightedRegressor(degree=degree, weights="frequency", **near).fit(X, y, counts)

    X, y = X.repeat(counts, axis=0), y.repeat(counts)
    L, at_queries = (twin.smoother_matrix(X, rows, degree, **near) for rows in (X, queries))
    freedom = np.square(np.eye(len(X)) - L).sum()
    sigma = np.sqrt(np.square(y - L @ y).sum() / freedom)
    std = sigma * np.linalg.norm(at_queries, axis=1)

    assert_allclose(model.predict(queries, return_std=True), [at_queries @ y, std], atol=1e-9)
    for kind, spread in [("confidence", std), ("prediction", np.hypot(std, sigma))]:
        expected = stats.t.interval(0.9, freedom, at_queries @ y, spread)
        assert_allclose(model.predict_interval(queries, 0.9, kind).T, expected, atol=1e-9)
    expected = {"effective_df": np.trace(L), "residual_df": freedom, "residual_std": sigma}
    assert {name: model.diagnostics()[name] for name in expected} == pytest.approx(expected)


def coverage(sigma, n_runs=150, outliers=0.0, **params):
    """How often each band covers, in each third of x. Every run is one target of the same fit."""
    rng = np.random.default_rng(0)
    x, at = rng.uniform(0, 3, (500, 1)), np.linspace(0.05, 2.95, 30)[:, None]
    Y = np.sin(x) + sigma(x) * rng.normal(size=(len(x), n_runs))
    Y += 30 * (rng.random(Y.shape) < outliers)
    model = LocallyWeightedRegressor(**params).fit(x, Y)
    new = np.sin(at) + sigma(at) * rng.normal(size=(len(at), n_runs))
    shares = []
    for kind, truth in [("confidence", np.sin(at)), ("prediction", new)]:
        lower, upper = np.moveaxis(model.predict_interval(at, kind=kind), -1, 0)
        shares.append(((lower < truth) & (truth < upper)).reshape(3, -1).mean(axis=1))
    return np.array(shares)


@pytest.mark.parametrize("noise", ["constant", "local"])
@pytest.mark.parametrize("near", [{"tau": 0.08}, {"span": 0.3, "degree": 2}], ids=str)
def test_bands_cover_as_often_as_they_say(near, noise):
    assert_allclose(coverage(lambda x: 0.5, 400, noise=noise, **near), 0.95, atol=0.02)


@pytest.mark.parametrize("near", [{"tau": 0.08}, {"span": 0.2, "degree": 2}], ids=str)
def test_local_noise_covers_where_constant_noise_does_not(near):
    def sigma(x):
        return 0.2 * np.exp(0.7 * x)

    assert_allclose(coverage(sigma, 400, noise="local", **near), 0.95, atol=0.02)
    assert coverage(sigma, **near)[:, -1].max() < 0.9


@pytest.mark.slow
def test_robust_bands_cover_despite_outliers():
    shares = coverage(lambda x: 0.5, 60, outliers=0.05, tau=0.08, robust_iter=3)
    assert_allclose(shares.mean(axis=1), 0.95, atol=0.02)


@pytest.mark.parametrize("noise", ["constant", "local"])
def test_a_fit_through_every_row_says_that_it_cannot_know_the_noise(noise):
    X, y = twin.wavy(10, 1)
    model = LocallyWeightedRegressor(1e-6, noise=noise).fit(X, y)
    with pytest.warns(UserWarning, match="no degrees of freedom"):
        assert_allclose(model.predict_interval(X[:1]), [[-np.inf, np.inf]])


def test_local_noise_at_a_lone_row_is_that_of_all_rows():
    X, y = twin.wavy(50, 1)
    X[0] = 100
    constant, local = (
        LocallyWeightedRegressor(0.3, noise=noise).fit(X, y).predict(X[:1], return_std=True)
        for noise in ("constant", "local")
    )
    assert_allclose(local, constant)


@pytest.mark.parametrize(("name", "value"), [("level", 95), ("level", 0), ("kind", "credible")])
def test_a_bad_band_is_named(name, value):
    X, y = twin.wavy(20, 1)
    with pytest.raises(ValueError, match=f"{name} must be"):
        LocallyWeightedRegressor().fit(X, y).predict_interval(X, **{name: value})


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_units_of_y_do_not_matter(scale):
    X, y = twin.wavy(60, 1)
    model = LocallyWeightedRegressor(robust_iter=1)
    expected = model.fit(X, y).predict_interval(X)
    assert_allclose(model.fit(X, y * scale).predict_interval(X) / scale, expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore:A prediction lies")
def test_the_standard_error_holds_where_one_row_has_nearly_all_the_weight():
    X = np.array([[0.0], [1.0], [9.0], [9.3], [9.7], [10.0], [10.2]])
    model = LocallyWeightedRegressor(1.0).fit(X, np.sin(5 * X[:, 0]))
    queries = -np.arange(50.0, 68.0)[:, None]
    # Only the first two rows are in reach, so the fit is the line through them.
    expected = np.hypot(1 - queries, queries)[:, 0] * model.diagnostics()["residual_std"]
    assert_allclose(model.predict(queries, return_std=True)[1], expected)

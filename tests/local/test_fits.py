from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.preprocessing import PolynomialFeatures

from sklearn_classic import LocallyWeightedRegressor
from sklearn_classic.local.smoother import direct
from sklearn_classic.local.smoother.block import Block
from sklearn_classic.local.smoother.moments import local_moments, weight_tiles
from sklearn_classic.local.smoother.polynomial import full_basis
from sklearn_classic.local.smoother.sample import Sample
from sklearn_classic.local.smoother.weights import LocalModel

from . import twin

seeds, degrees, widths = st.integers(0, 10_000), st.integers(0, 2), st.integers(1, 3)
neighbourhoods = st.sampled_from([{"tau": 0.7}, {"tau": 3.0}, {"span": 0.5}, {"span": 1.0}])


@pytest.mark.usefixtures("solver")
@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("n_columns", [1, 3])
@pytest.mark.parametrize("near", [{"tau": 0.6}, {"span": 0.3}], ids=str)
def test_each_query_gets_its_weighted_least_squares_fit(near, n_columns, degree):
    X, y = twin.wavy(150, n_columns)
    queries = 1.1 * twin.wavy(20, n_columns, seed=1)[0]
    counts = np.random.default_rng(0).uniform(0.2, 3, len(X))
    model = LocallyWeightedRegressor(degree=degree, **near).fit(X, y, counts)
    fits = np.array([twin.operator(X, query, degree, counts, **near) @ y for query in queries])
    assert_allclose(model.predict(queries), fits[:, 0], atol=1e-9)
    assert_allclose(
        model.local_slopes(queries), fits[:, 1 : n_columns + 1] if degree else 0, atol=1e-8
    )


@pytest.mark.parametrize(
    ("n_columns", "near"),
    [(1, {"tau": 0.005}), (1, {"span": 0.004}), (2, {"tau": [0.05, 0.1]}), (2, {"span": 0.01})],
    ids=str,
)
def test_pruning_and_blocks_change_nothing(n_columns, near):
    X, y = twin.wavy(5000, n_columns)
    queries = twin.wavy(1500, n_columns, seed=1)[0]
    fitted = LocallyWeightedRegressor(degree=2, **near).fit(X, y).predict(queries)
    assert_allclose(fitted[:40], twin.predict(X, y, queries[:40], 2, **near), atol=1e-8)


def test_a_local_model_of_many_terms():
    X, y = twin.wavy(300, 10)
    fitted = LocallyWeightedRegressor(3.0, degree=2).fit(X, y).predict(X[:5])
    assert_allclose(fitted, twin.predict(X, y, X[:5], 2, tau=3.0), atol=1e-9)


@given(seeds, widths, degrees, neighbourhoods)
def test_a_polynomial_of_the_degree_is_reproduced(seed, n_columns, degree, near):
    X = twin.wavy(90, n_columns, seed)[0]
    design = PolynomialFeatures(degree).fit_transform(X) if degree else np.ones((90, 1))
    y = design @ np.random.default_rng(seed).normal(size=design.shape[1])
    model = LocallyWeightedRegressor(degree=degree, **near).fit(X[:70], y[:70])
    assert_allclose(model.predict(X[70:]), y[70:], atol=1e-7)


@pytest.mark.parametrize("tau", [1e7, 1e300, [1e7, 1e20, 1e12]])
def test_a_wide_tau_gives_ordinary_least_squares(tau):
    X, y = twin.wavy(80, 3)
    design = np.column_stack([np.ones(80), X])
    model = LocallyWeightedRegressor(tau).fit(X, y)
    assert_allclose(model.predict(X), design @ np.linalg.lstsq(design, y, rcond=None)[0], atol=1e-9)
    assert model.diagnostics()["effective_df"] == pytest.approx(4)


@given(seeds, widths, degrees, st.sampled_from([{}, {"tau": 0.1}, {"tau": 1.0}, {"span": 0.2}]))
def test_row_order_and_the_batch_do_not_matter(seed, n_columns, degree, near):
    X, y = twin.wavy(50, n_columns, seed)
    X, order = X.round(1), np.random.default_rng(seed).permutation(50)
    queries = 1.5 * twin.wavy(8, n_columns, seed + 1)[0] - 1
    model = LocallyWeightedRegressor(degree=degree, **near)
    together = model.fit(X, y).predict(queries)
    assert_array_equal(model.fit(X[order], y[order]).predict(queries), together)
    alone = [model.predict([query])[0] for query in queries]
    assert_allclose(alone, together, rtol=1e-6, atol=1e-7)


@given(seeds, degrees, st.sampled_from([1e-9, 1e-3, 3e7]), st.sampled_from(["tau", "span", "none"]))
def test_the_units_of_a_column_do_not_matter(seed, degree, scale, given_by):
    X, y = twin.wavy(70, 2, seed)

    def fitted(scales, shift):
        near = {"tau": {"tau": 0.8 * scales}, "span": {"span": 0.5}, "none": {}}[given_by]
        rows = (X + shift) * scales
        model = LocallyWeightedRegressor(degree=degree, **near).fit(rows[:60], y[:60])
        return model.predict(rows[60:])

    assert_allclose(fitted(np.array([scale, 1]), [1e5, -7]), fitted(np.ones(2), 0), atol=1e-7)


@given(seeds, degrees, st.sampled_from([{}, {"span": 0.4}, {"span": 0.6, "robust_iter": 2}]))
def test_a_weight_is_a_count_of_rows(seed, degree, params):
    X, y = twin.wavy(60, 2, seed)
    counts = np.random.default_rng(seed).integers(0, 7, 60)
    model = LocallyWeightedRegressor(degree=degree, weights="frequency", **params)
    weighted = model.fit(X, y, counts).predict_interval(X)
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict_interval(X)
    assert_array_equal(weighted, repeated)


@given(
    st.data(),
    degrees,
    st.sampled_from(
        [{}, {"tau": 1e-300}, {"tau": 1.0}, {"tau": 1e300}, {"span": 0.01}, {"span": 1}]
    ),
    st.sampled_from([0, 1e-3]),
    st.integers(0, 1),
)
def test_finite_input_gives_finite_output(data, degree, near, k, robust_iter):
    n_rows, n_columns = data.draw(st.integers(1, 12)), data.draw(widths)
    numbers = st.floats(allow_nan=False, allow_infinity=False, width=32)
    X, y, queries = (
        data.draw(arrays(np.float64, shape, elements=numbers))
        for shape in [(n_rows, n_columns), n_rows, (4, n_columns)]
    )
    model = LocallyWeightedRegressor(degree=degree, robust_iter=robust_iter, k=k, **near)
    if robust_iter and len(np.unique(y)) == 2:
        with pytest.raises(ValueError, match="only two values"):
            model.fit(X, y)
        model.set_params(robust_iter=0)
    model.fit(X, y)
    assert np.isfinite(model.predict(np.vstack([X, queries, 1e260 * queries]))).all()
    assert np.isfinite(model.local_slopes(queries)).all()


def test_weights_that_would_underflow_still_give_the_line():
    x = np.arange(0, 1001, 100.0)
    model = LocallyWeightedRegressor(tau=1).fit(x[:, None], 3 * x + 7)
    assert model.predict([[150]]) == pytest.approx([457], abs=1e-9)
    # With one row in reach, the slope of least norm is zero.
    assert model.predict([[140], [1e9]]) == pytest.approx([307, 3007], abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("degree", [0, 1, 2])
def test_tied_rows_are_treated_alike(seed, degree):
    x = np.repeat([1.0, 2, 3, 4], 12)
    y = 10 * x + np.tile(np.arange(-5.5, 6), 4)
    order = np.random.default_rng(seed).permutation(48)
    model = LocallyWeightedRegressor(span=0.2, degree=degree).fit(x[order, None], y[order])
    assert_allclose(model.predict([[1], [2], [3], [4], [1.4], [1.5]]), [10, 20, 30, 40, 10, 15])


def test_too_few_rows_give_the_slopes_of_least_norm_in_units_of_tau():
    X, y = twin.wavy(4, 9)
    tau, query = np.linspace(5, 50, 9), np.full((1, 9), 2.0)
    slopes = np.linalg.pinv((X[1:] - X[0]) / tau) @ (y[1:] - y[0]) / tau
    model = LocallyWeightedRegressor(tau).fit(X, y)
    assert_allclose(model.local_slopes(query)[0], slopes, atol=1e-10)
    assert_allclose(model.predict(query), y[0] + (query - X[0]) @ slopes)


@pytest.mark.parametrize("near", [{}, {"tau": 0.5}, {"span": 0.3}], ids=str)
def test_a_constant_column_changes_nothing(near):
    X, y = twin.wavy(80, 1)
    expected = LocallyWeightedRegressor(**near).fit(X, y).predict(X)
    model = LocallyWeightedRegressor(**near).fit(np.insert(X, 0, 1.7e9, axis=1), y)
    assert_allclose(model.predict(np.insert(X, 0, 5, axis=1)), expected)
    assert not model.local_slopes(np.insert(X, 0, 5, axis=1))[:, 0].any()


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("tau", [0.8, [0.8, 0.01, 0.01, 0.01]], ids=["mixed", "apart"])
def test_a_full_one_hot_encoding_is_solved_on_the_fast_path(tau, degree, monkeypatch):
    x, y = twin.wavy(120, 1)
    group = np.arange(120) % 3
    X, y = np.hstack([x, np.eye(3)[group]]), y + group
    model = LocallyWeightedRegressor(tau, degree=degree).fit(X, y)
    queries = X[group == 1][:10]
    expected = twin.predict(X, y, queries, degree, tau=tau)
    monkeypatch.delattr(direct, "solve_by_svd")
    assert_allclose(model.predict(queries), expected, atol=1e-8)


def test_copies_of_a_column_share_its_slope():
    x = np.linspace(0, 4, 30)
    model = LocallyWeightedRegressor(1.0).fit(np.column_stack([x, x]), 6 * x)
    assert_allclose(model.local_slopes([[2, 2]]), [[3, 3]])
    assert_allclose(model.predict([[2, 2], [1, 2]]), [12, 9])


@pytest.mark.parametrize(
    "params", [{"tau": 0.5}, {"span": 0.4, "robust_iter": 2, "noise": "local"}]
)
def test_several_targets_are_fitted_as_each_alone(params):
    X, y = twin.wavy(90, 2)
    Y = np.column_stack([y, 1e9 * twin.wavy(90, 2, seed=1)[1]])
    both = LocallyWeightedRegressor(**params).fit(X, Y)
    for target in range(2):
        one = LocallyWeightedRegressor(**params).fit(X, Y[:, target])
        for method in ("predict", "predict_interval", "local_slopes"):
            assert_allclose(getattr(both, method)(X)[:, target], getattr(one, method)(X), rtol=1e-6)
        figures = {name: values[target] for name, values in both.diagnostics().items()}
        assert figures == pytest.approx(one.diagnostics())


@pytest.mark.parametrize("near", [{"tau": 0.5}, {"span": 0.3}], ids=str)
def test_neighbour_weights_are_those_of_the_fit(near):
    X, y = twin.wavy(40, 2)
    counts = 1.0 + np.arange(40) % 3
    rows, weights = LocallyWeightedRegressor(**near).fit(X, y, counts)._neighbour_weights(X[:1])
    order = np.argsort(X[:, 0])
    assert_array_equal(rows, X[order])
    assert_allclose(
        weights, (counts * twin.kernel_weights(X, X[0], counts, **near))[order], atol=1e-12
    )


def test_a_span_of_less_than_one_row_keeps_its_share_of_the_weight():
    X, y = twin.wavy(50, 1)
    model = LocallyWeightedRegressor(span=0.3)
    assert_allclose(model.fit(X, y, np.full(50, 1 / 50)).predict(X), model.fit(X, y).predict(X))
    assert_allclose(model.set_params(span=0.001).fit(X, y).predict(X), y)


@pytest.mark.parametrize("total", [1e-9, 3.9, 9.9, 333.3])
@pytest.mark.parametrize("params", [{"span": 0.5}, {"span": 0.333, "robust_iter": 2}, {}], ids=str)
@pytest.mark.parametrize("n_columns", [1, 2])
def test_equal_fractional_weights_give_the_unweighted_fit(total, params, n_columns):
    X, y = twin.wavy(200, n_columns)
    model = LocallyWeightedRegressor(**params)
    weighted = model.fit(X, y, np.full(200, total / 200)).predict(X)
    assert_allclose(weighted, model.fit(X, y).predict(X), atol=1e-9)


def test_the_scale_of_fractional_weights_does_not_move_a_span():
    X, y = twin.wavy(200, 1)
    weights, model = np.random.default_rng(0).random(200), LocallyWeightedRegressor(span=0.5)
    assert_allclose(model.fit(X, y, weights / 30).predict(X), model.fit(X, y, weights).predict(X))


def test_reweighted_tiles_give_the_hessian_of_a_local_logistic_fit():
    X, y = twin.wavy(900, 2)
    order = np.argsort(X[:, 0])
    X, counts, queries = X[order], 1.0 + np.arange(900) % 3, X[:300] + 0.01
    sample = Sample(X, y[order, None], counts, np.ones(900))
    radii = cdist(queries, X).min(axis=1)
    block = Block(LocalModel(1), sample, np.arange(900), queries, radii, None)
    coefficients = np.random.default_rng(0).normal(size=(300, 3))

    def curvature(terms):
        return expit(coefficients @ terms) * expit(-coefficients @ terms)

    tiles = list(weight_tiles(block, full_basis(2, 1)))
    assert len(tiles) > 1
    gram, _ = local_moments(replace(t, weights=t.weights * curvature(t.terms)) for t in tiles)
    terms = np.insert(X - block.center, 0, 1, axis=1).T
    weights = counts * np.exp((radii[:, None] ** 2 - cdist(queries, X, "sqeuclidean")) / 2)
    expected = np.einsum("qm,im,jm->qij", weights * curvature(terms), terms, terms)
    assert_allclose(gram, expected, atol=1e-9)

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_classic import LocallyWeightedRegressor
from sklearn_classic.local.interpolation.quadrature import compressed
from sklearn_classic.local.smoother.direct import RunOptions, Smoother
from sklearn_classic.local.smoother.fits import empty_fits
from sklearn_classic.local.smoother.sample import Sample
from sklearn_classic.local.smoother.weights import LocalModel

from . import twin

SHAPES = {
    "uniform": lambda rng, n: rng.uniform(0, 10, n),
    "skewed": lambda rng, n: rng.lognormal(size=n),
    "two clumps": lambda rng, n: rng.normal(size=n) + 30 * (rng.random(n) < 0.15),
    "rounded": lambda rng, n: rng.normal(size=n).round(1),
}


def rows(shape, n_rows, seed=0):
    rng = np.random.default_rng(seed)
    x = SHAPES[shape](rng, n_rows)
    return x[:, None], np.sin(x) + rng.normal(scale=0.3, size=n_rows)


def both(X, y, **params):
    return [
        LocallyWeightedRegressor(surface=s, **params).fit(X, y) for s in ("interpolate", "exact")
    ]


@pytest.fixture
def exact_queries(monkeypatch):
    """A list that gets the size of every batch that goes to the exact solver."""
    sizes, solve = [], Smoother.at

    def counting(self, queries, *arguments):
        sizes.append(len(queries))
        return solve(self, queries, *arguments)

    monkeypatch.setattr(Smoother, "at", counting)
    return sizes


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "params", [{"span": 0.1}, {"span": 0.4, "degree": 2}, {"tau": 0.2}], ids=str
)
def test_one_column_is_within_the_stated_error(shape, params, exact_queries):
    X, y = rows(shape, 30_000)
    grid, exact = both(X, y, **params)
    queries = np.vstack([X[:200], np.linspace(X.min() - 1, X.max() + 1, 100)[:, None]])
    assert_allclose(grid.predict(queries), exact.predict(queries), rtol=0, atol=2e-4 * y.std())
    assert from_the_grid(grid, X[:200]).mean() > 0.9
    exact_queries.clear()
    grid.predict(X)
    # Under a span the exact curve is jagged at the edges of clumps, where no cell can follow it.
    assert sum(exact_queries) < (0.04 if "span" in params else 0.01) * len(X)


def from_the_grid(model, X):
    """Which rows the grid answers. At the others, a comparison with the exact fit says nothing."""
    surface = model._surfaces_[0]
    return surface.grid.interpolate(model._queries(X), empty_fits(len(X), surface.sample, ()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("near", "least_share"),
    # On few rows a narrow span's surface is too jagged for most cells.
    [({"span": 0.3}, 0.1), ({"span": 1.0}, 0.95), ({"tau": [0.3, 1.0]}, 1)],
    ids=str,
)
def test_two_columns_are_within_the_stated_error(near, least_share):
    X, y = twin.wavy(3000, 2)
    grid, exact = both(X, y, **near)
    is_covered = from_the_grid(grid, X)
    assert is_covered.mean() >= least_share
    X = X[is_covered]
    assert 0 < np.abs(grid.predict(X) - exact.predict(X)).max() < 2e-3 * y.std()
    assert_allclose(grid.local_slopes(X[:50]), exact.local_slopes(X[:50]), atol=1e-2)


@pytest.mark.parametrize("near", [{"span": 0.2}, {"tau": 0.3}], ids=str)
@pytest.mark.slow
def test_robustness_bands_and_diagnostics_come_from_the_grid_too(near):
    X, y = rows("uniform", 2500)
    y[::40] += 8
    grid, exact = both(X, y, robust_iter=2, noise="local", **near)
    assert from_the_grid(grid, X[:99]).mean() > 0.9
    assert_allclose(grid.predict_interval(X[:99]), exact.predict_interval(X[:99]), atol=5e-4)
    assert_allclose(grid.local_slopes(X[:99]), exact.local_slopes(X[:99]), atol=1e-3)
    assert grid.diagnostics() == pytest.approx(exact.diagnostics(), rel=1e-3)


@pytest.mark.parametrize(
    "X", [[[1.0]] * 4, [[1.0], [2], [2], [5]], [[0, 0], [0, 1], [1, 0], [3, 3]]]
)
@pytest.mark.parametrize("near", [{"span": 0.3}, {"tau": 1e-9}, {"tau": 1e9}], ids=str)
def test_a_handful_of_rows_can_be_interpolated(X, near):
    grid, exact = both(X, [1, 2, 4, 3], **near)
    queries = np.vstack([X, np.add(X, 0.3)])
    assert_allclose(grid.predict(queries), exact.predict(queries), atol=1e-3)


@pytest.mark.parametrize(("n_rows", "surface"), [(50_000, "exact"), (50_001, "interpolate")])
def test_auto_is_exact_up_to_fifty_thousand_rows(n_rows, surface):
    X, y = rows("uniform", n_rows)
    auto, chosen = (
        LocallyWeightedRegressor(span=0.1, surface=s).fit(X, y) for s in ("auto", surface)
    )
    assert_array_equal(auto.predict(X[:20]), chosen.predict(X[:20]))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("span", [None, 0.2])
def test_compressed_rows_give_the_same_fits(shape, span):
    X, y = rows(shape, 40_000)
    order, rng = np.argsort(X[:, 0]), np.random.default_rng(1)
    counts, robustness = rng.uniform(0.5, 2, (2, len(X)))
    full = Smoother(Sample(X[order], y[order, None], counts, robustness / 2), LocalModel(2, span))
    small = compressed(full)
    assert len(small.sample) < len(X) / 5
    expected, fits = (smoother.at(X[:40], RunOptions(), ["variance"]) for smoother in (full, small))
    assert_allclose(fits["value"], expected["value"], atol=5e-6)
    assert_allclose(fits["variance"], expected["variance"], rtol=1e-2)


@pytest.mark.parametrize("wild", [99999, 9999999999])
@pytest.mark.parametrize("near", [{"tau": 0.1}, {"span": 0.05}], ids=str)
def test_a_wild_target_loosens_the_tolerance_only_where_it_reaches(near, wild):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (6000, 1))
    y = np.sin(3 * X[:, 0]) + rng.normal(0, 0.1, 6000)
    y[X.argmin()] = wild
    queries = np.linspace(5, 10, 200)[:, None]
    fits = [
        LocallyWeightedRegressor(surface=surface, **near).fit(X, y).predict(queries)
        for surface in ("interpolate", "exact")
    ]
    assert np.abs(fits[0] - fits[1]).max() < (5e-6 if "tau" in near else 3e-4)

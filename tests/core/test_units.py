"""The rule for units leaves a shared scale alone, and brings other columns to a common spread."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, load_wine
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import minmax_scale, normalize, scale

from sklearn_classic.core.design.ranges import column_ranges
from sklearn_classic.core.design.storage import stored_rows
from sklearn_classic.core.units import column_units

WINE = load_wine().data
DIGITS = load_digits().data
ONE_HOT = np.eye(5)[np.r_[0, np.arange(len(WINE) - 1) % 4 + 1]]
CONTAINERS = {
    "dense": np.asarray,
    "sparse": sparse.csr_array,
    "dask": lambda X: da.from_array(X, chunks=(7, -1)),
}
each_container = pytest.mark.parametrize("contain", CONTAINERS.values(), ids=CONTAINERS)


def units(X, weights=None):
    return column_units(X, np.ones(X.shape[0]) if weights is None else weights)


def tf_idf():
    """Long documents, whose words are as frequent as Zipf's law says."""
    counts = np.random.default_rng(0).poisson(20 / np.arange(1, 3001), size=(100, 3000))
    return sparse.csr_array(TfidfTransformer().fit_transform(counts))


def embeddings():
    """Unit vectors about a common direction, with two dead dimensions."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=384) + rng.normal(size=(100, 384)) * rng.uniform(0.5, 1.5, 384)
    X[:, :2] *= 1e-9
    return normalize(X)


def with_entries(X, rows, column, value):
    X = X.copy()
    X[rows, column] = value
    return X


SHARED = {
    "standardised": scale(WINE),
    "standardised beside one-hot": np.c_[scale(WINE), ONE_HOT],
    "standardised with one-hot": scale(np.c_[WINE, ONE_HOT]),
    "standardised after a wild value": scale(with_entries(WINE, 0, 0, 999999)),
    "standardised beside zeros": np.c_[scale(WINE), np.zeros(len(WINE))],
    "from 0 to 1": np.c_[minmax_scale(np.exp(scale(WINE))), ONE_HOT],
    "one-hot": ONE_HOT,
    "pixels": DIGITS,
    "a few images": DIGITS[:40] * 255 / 16,
    "TF-IDF": tf_idf(),
    "embeddings": embeddings(),
    "constants": np.tile([0, 3, 1e10], (5, 1)),
    "one row": WINE[:1],
}


@pytest.mark.parametrize("X", SHARED.values(), ids=SHARED)
def test_a_shared_scale_is_left_alone(X):
    found = units(X)
    assert found.shared
    assert_array_equal(found.divisors, 1)


@pytest.mark.parametrize("name", ["imdb", "sms_spam", "tate"])
@pytest.mark.parametrize("n_rows", [100, 2000])
def test_real_tf_idf_is_left_alone(dataset, name, n_rows):
    X = TfidfTransformer().fit_transform(dataset(name)["X"][:n_rows])
    assert units(sparse.csr_array(X)).shared


@pytest.mark.parametrize("n_rows", [20, 2000])
def test_mnist_is_left_alone(dataset, n_rows):
    assert units(dataset("mnist")["X"][:n_rows]).shared


@each_container
@pytest.mark.parametrize("unit", [1, 1e-3, 1e-9, 1e-100, 1e9])
def test_raw_columns_are_divided_by_their_standard_deviations(contain, unit):
    found = units(contain(WINE * unit))
    assert not found.shared
    assert_allclose(found.divisors, WINE.std(axis=0) * unit, 1e-12)


@pytest.mark.parametrize(
    "X",
    [
        scale(WINE) * np.r_[1e-2, np.ones(12)],
        scale(WINE) * np.r_[30, np.ones(12)],
        scale(WINE) + np.r_[2000, np.zeros(12)],
        scale(WINE) * 1e-6,
        scale(WINE) * 1e6,
    ],
    ids=["one narrow", "one wide", "one far from 0", "all tiny", "all huge"],
)
def test_standardised_columns_that_were_moved_are_brought_back(X):
    found = units(X)
    assert not found.shared
    assert_allclose(found.divisors, X.std(axis=0), 1e-12)


@each_container
def test_indicators_and_constants_keep_their_units(contain):
    rounded = np.where(ONE_HOT[:, 1], 0.1 * 3, 0.3)
    X = np.c_[WINE, ONE_HOT, np.full(len(WINE), 0.1), rounded, np.zeros(len(WINE))]
    assert_allclose(units(contain(X)).divisors, np.r_[WINE.std(axis=0), np.ones(8)], 1e-12)


def test_a_column_that_is_mostly_0_is_not_blown_up():
    X = np.c_[WINE, 500 * ONE_HOT[:, 0]]
    assert units(X).divisors[-1] == pytest.approx(500, rel=0.01)


@each_container
@pytest.mark.parametrize(
    "codes", [[9999999999], [-9999], [1e300], [9999999999] * 70, [9999999999, -99999, 999]]
)
def test_wild_values_are_set_aside(contain, codes):
    X = with_entries(WINE, slice(len(codes)), 0, codes)
    found = units(contain(X))
    rest = WINE[len(codes) :, 0]
    assert_allclose(found.divisors, np.r_[rest.std(), WINE.std(axis=0)[1:]], 1e-12)
    assert found.columns.mean[0] == pytest.approx(rest.mean())
    assert found.columns.high[0] == rest.max()


@pytest.mark.parametrize("n_columns", [1, 3])
@pytest.mark.parametrize("code", [-999, 9999, 9999999999])
def test_codes_in_every_column_are_not_taken_for_the_scale(n_columns, code):
    X = np.random.default_rng(0).normal(20, 5, size=(1000, n_columns))
    found = units(with_entries(X, slice(3), slice(None), code))
    assert_allclose(found.columns.variance, X[3:].var(axis=0), 1e-12)


def test_pixels_with_a_wild_value_still_share_a_scale():
    found = units(with_entries(DIGITS, 0, 20, 9999999999))
    assert found.shared
    assert found.columns.variance[20] == pytest.approx(DIGITS[1:, 20].var())


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_column_that_cannot_be_squared_is_named(unit):
    with pytest.raises(ValueError, match="Column 2 of X has values too large or too small"):
        units(WINE * np.r_[1, 1, unit, np.ones(10)])


def awkward_table(seed):
    """Columns in any units, with zeros and wild values, and whole weights of which some are 0."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 4)) * 10.0 ** rng.integers(-3, 4, 4) + rng.choice([0, 1e4], 4)
    X[rng.random(X.shape) < rng.choice([0, 0.7], 4)] = 0
    X[rng.random(X.shape) < 0.03] = 9999999999
    return X, np.r_[1, rng.integers(0, 4, 29)]


@each_container
@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_weights_are_repeated_rows_in_any_container(contain, seed):
    X, counts = awkward_table(seed)
    weighted = units(contain(X), counts.astype(float))
    repeated = units(X.repeat(counts, axis=0))
    assert weighted.shared == repeated.shared
    assert_allclose(weighted.divisors, repeated.divisors, 1e-7)


@each_container
@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_ranges_equal_a_literal_loop_over_the_columns(contain, seed):
    X, counts = awkward_table(seed)
    limit = np.abs(X[0])
    found = column_ranges(stored_rows(contain(X)), counts.astype(float), limit)
    for j, column in enumerate(X.repeat(counts, axis=0).T):
        kept = column[np.abs(column) <= limit[j]]
        assert (found.weight[j], found.nonzero[j]) == (len(kept), np.count_nonzero(kept))
        assert (found.low[j], found.high[j]) == (kept.min(), kept.max())
        assert_allclose([found.mean[j], found.variance[j]], [kept.mean(), kept.var()], 1e-7, 1e-18)

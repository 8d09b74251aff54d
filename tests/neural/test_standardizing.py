"""Columns in raw units: the network trains on standardised ones, and its weights take raw ones."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale, normalize, scale

from sklearn_classic import NeuralNetClassifier, NeuralNetRegressor
from sklearn_classic.core.units import column_units
from sklearn_classic.neural.training import input_scaling
from sklearn_classic.neural.training.input_units import measure

from .problems import CORNERS, assert_same_network, parameters, reloaded
from .test_candidates import assert_each_equals_its_own_fit, folds_of
from .test_inputs import peak_bytes

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

MISSING = 9999999999.0
BRIEF = {"hidden_layer_sizes": (8,), "max_iter": 3, "tol": None, "random_state": 0}
QUICK = {"hidden_layer_sizes": (20,), "eta": 0.02, "max_iter": 40, "random_state": 0}


def raw_table(n_rows=300):
    """A Unix time, a price, a tiny dose, a rare amount and a constant. y needs the first three."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(n_rows, 3))
    rare = 500 * rng.exponential(size=n_rows) * (rng.random(n_rows) < 0.2)
    X = np.column_stack([Z * [2e3, 5e4, 1e-6] + [1.7e9, 2e5, 0], rare, np.full(n_rows, 1e6)])
    return X, Z.sum(axis=1)


@pytest.fixture
def raw_problem(problem):
    problem.X = np.maximum(problem.X, [-9, -9, 0.5, -9]) * [1e3, 1e-4, 10, 1] + [2e4, 0, -5, 0]
    problem.X[[3, 20], 3] = MISSING
    return problem


def unit_sized_tables():
    rng = np.random.default_rng(0)
    skewed = rng.lognormal(size=(60, 4))
    one_hot = np.eye(5)[rng.integers(5, size=60)]
    return {
        "standardised": scale(skewed),
        "0 to 1": minmax_scale(skewed),
        "one-hot": one_hot,
        "standardised and one-hot": np.hstack([scale(skewed), one_hot]),
        "words": sparse.csr_array(normalize(1.0 * rng.poisson(0.05, (60, 500)))),
        "embeddings": normalize(rng.normal(size=(60, 400))),
        "corners": CORNERS,
    }


@pytest.mark.parametrize("name", unit_sized_tables())
def test_columns_of_unit_size_are_left_alone(name):
    X = unit_sized_tables()[name]
    y = np.arange(X.shape[0]) % 2
    as_given = NeuralNetClassifier(standardize=False, **BRIEF).fit(X, y)
    assert_same_network(NeuralNetClassifier(**BRIEF).fit(X, y), as_given)


def test_a_stream_of_standardised_rows_is_left_alone():
    X = np.random.default_rng(0).normal(size=(60, 20))
    models = [NeuralNetRegressor(standardize=choice, **BRIEF) for choice in ("auto", False)]
    for model in models:
        for row in X:
            model.partial_fit([row], row[:1])
    assert_same_network(*models)


def test_it_is_the_network_of_the_standardised_table(problem):
    problem.X = scale(problem.X)
    plain = problem.fit(standardize=False)
    raw = problem.X * [1e4, 1e-5, 1, 30] + [1.7e9, 0, -40, 0]
    model = problem.model().fit(raw, problem.y)
    assert_allclose(model.loss_curve_, plain.loss_curve_)
    assert_allclose(model.activations(raw)[-1], plain.activations(problem.X)[-1], rtol=1e-6)
    by_hand = np.maximum(raw @ model.coefs_[0] + model.intercepts_[0], 0)
    assert_allclose(by_hand, plain.activations(problem.X)[0], atol=1e-8)
    assert np.isinf(model.input_bounds_).all()


@settings(max_examples=15)
@given(
    powers=st.lists(st.integers(-12, 12), min_size=3, max_size=3),
    offset=st.sampled_from([0, 7, -1e4]),
    hidden=st.sampled_from([(), (4,)]),
)
def test_with_standardize_true_no_unit_matters(powers, offset, hidden):
    X = np.random.default_rng(0).normal(size=(30, 3))
    y = 50 * X[:, 0] * X[:, 1]
    model = NeuralNetRegressor(hidden, standardize=True, max_iter=3, tol=None, random_state=0)
    raw = (X + offset) * 10.0 ** np.array(powers)
    assert_allclose(model.fit(raw, y).predict(raw), model.fit(X, y).predict(X), atol=1e-7)


def test_pixels_get_one_divisor():
    X, y = load_digits(return_X_y=True)
    unmoved = {**BRIEF, "eta": 1e-300, "max_iter": 1}
    drawn = NeuralNetClassifier(**unmoved).fit(X / 16, y).coefs_[0]
    assert_allclose(drawn / NeuralNetClassifier(**unmoved).fit(X, y).coefs_[0], X.std(axis=0).max())


def test_raw_wine_needs_no_arguments():
    X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True), random_state=0)
    assert NeuralNetClassifier(random_state=0).fit(X, y).score(X_test, y_test) > 0.95


@pytest.mark.parametrize(("size", "offset"), [(1e-9, 0), (5e-3, 0), (1, 2000), (1e12, 0)])
def test_columns_that_are_all_tiny_or_all_large_are_learned(size, offset):
    Z = np.random.default_rng(0).normal(size=(200, 3))
    X, y = size * Z + offset, Z[:, 0] - Z[:, 1]
    assert NeuralNetRegressor(**QUICK).fit(X, y).score(X, y) > 0.98


@pytest.mark.parametrize("wild", [MISSING, -MISSING])
@pytest.mark.parametrize("period", [299, 10])
def test_a_column_with_wild_values_keeps_its_information(wild, period):
    X, y = raw_table(600)
    is_wild = np.arange(600) % period == 5
    X[is_wild, 1] = wild
    model = NeuralNetRegressor(**QUICK).fit(X[:300], y[:300])
    errors = (model.predict(X) - y)[300:]
    # Without that column, the errors would have a standard deviation of 1.
    assert errors[~is_wild[300:]].std() < 0.4
    assert np.abs(errors).max() < 6
    assert np.isfinite(model.input_bounds_).all(axis=0).tolist() == [0, 1, 0, 0, 0]
    by_hand = np.clip(X, *model.input_bounds_) @ model.coefs_[0] + model.intercepts_[0]
    assert_allclose(model.activations(X)[0], np.maximum(by_hand, 0), atol=1e-8)


def test_a_wild_value_can_still_be_told_from_the_others():
    X = np.tile([0, 1, 0, 1, MISSING], 40)[:, None]
    y = X[:, 0] == MISSING
    assert NeuralNetClassifier(**QUICK).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_unix_times_survive_float32(convert):
    X, y = raw_table()
    X = X.astype(np.float32)
    single = NeuralNetClassifier(**BRIEF).fit(convert(X), y > 0).decision_function(convert(X))
    double = NeuralNetClassifier(**BRIEF).fit(X.astype(float), y > 0).decision_function(X)
    assert single.dtype == np.float32
    # A centre that is rounded to float32 moves the times by up to 64 seconds, of their 2,000.
    assert_allclose(single, double, atol=0.05)
    model = NeuralNetClassifier(**BRIEF).fit(convert(X), y > 0)
    exact = NeuralNetClassifier.from_weights(model.coefs_, model.intercepts_)
    assert_allclose(single, exact.decision_function(X), atol=1e-5)


def test_weights_count_rows(raw_problem):
    counts = np.arange(len(raw_problem.X)) % 3
    raw_problem.X[0] = 1e300
    repeated = raw_problem.model(batch_size=None)
    repeated.fit(raw_problem.X.repeat(counts, axis=0), raw_problem.y.repeat(counts, axis=0))
    assert_same_network(raw_problem.fit(counts, batch_size=None), repeated, 1e-9)


def test_sparse_rows_give_the_network_of_dense_ones(raw_problem):
    rows = sparse.csr_array(raw_problem.X)
    dense = raw_problem.fit(early_stopping=True)
    model = raw_problem.model(early_stopping=True).fit(rows, raw_problem.y)
    assert_same_network(model, dense, 1e-9)
    assert_allclose(model.activations(rows)[-1], dense.activations(raw_problem.X)[-1])
    assert_array_equal(rows.toarray(), raw_problem.X)


def test_sparse_rows_in_raw_units_stay_sparse():
    n_rows, n_columns = 1000, 20_000
    words = sparse.csr_array(
        (np.full(n_rows, 300.0), 20 * np.arange(n_rows), np.arange(n_rows + 1))
    )
    words.resize(n_rows, n_columns)
    X = sparse.hstack([words, 1.7e9 + 1e4 * np.arange(n_rows)[:, None]], format="csr")
    model, y = NeuralNetClassifier((2,), max_iter=1, tol=None), np.arange(n_rows) % 2
    assert peak_bytes(lambda: model.fit(X, y).predict(X)) < n_rows * n_columns * 8 / 10


def test_rows_that_are_standardised_as_they_are_read_give_the_same_network(
    raw_problem, monkeypatch
):
    copied = raw_problem.fit(early_stopping=True)
    monkeypatch.setattr(input_scaling, "_LARGEST_COPY_BYTES", 0)
    assert_same_network(raw_problem.fit(early_stopping=True), copied)
    assert len(assert_each_equals_its_own_fit([raw_problem.model()], folds_of(raw_problem))) == 3


def test_a_memory_map_in_raw_units_is_never_copied_whole(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(16_000, 500), dtype=np.uint8)
    np.save(tmp_path / "X.npy", pixels)
    X, y = np.load(tmp_path / "X.npy", mmap_mode="r"), pixels[:, 0] > 127
    model = NeuralNetClassifier((2,), max_iter=1, tol=None)
    assert peak_bytes(lambda: model.fit(X, y).predict(X)) < X.size * 8 / 4


def test_each_fold_of_a_stack_has_its_own_units_and_penalty(raw_problem):
    candidates = [raw_problem.model(k=k) for k in (0.1, None)]
    folds = folds_of(raw_problem, np.linspace(0, 30, 45))
    found = assert_each_equals_its_own_fit(candidates, folds)
    assert len({fitted.model.k_ for fitted in found}) == 1 + len(folds)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_run_in_raw_units_resumes_exactly(raw_problem, dtype):
    raw_problem.X = raw_problem.X.astype(dtype)
    warm = raw_problem.model(max_iter=1, warm_start=True)
    stepwise = raw_problem.model()
    for _ in range(3):
        warm = reloaded(warm.fit(raw_problem.X, raw_problem.y))
        stepwise = reloaded(raw_problem.partial_fit(stepwise))
    assert_same_network(warm, raw_problem.fit())
    assert_same_network(stepwise, raw_problem.fit(k=0))


@pytest.mark.parametrize("wild_row", [0, 1, 200])
def test_a_stream_of_single_rows_finds_its_units(wild_row):
    X, y = raw_table()
    model = NeuralNetRegressor((20,), eta=0.01, random_state=0)
    stream = X.copy()
    stream[wild_row, 1] = MISSING
    for row in range(len(X)):
        model.partial_fit(stream[[row]], y[[row]])
    assert model.score(X, y) > 0.9


def test_a_stream_in_order_of_time_is_learned():
    X, y = raw_table(1500)
    y -= (X[:, 0] - 1.7e9) / 2e3
    X[:, 0] = 1.7e9 + 60 * np.arange(1500)
    model = NeuralNetRegressor(random_state=0)
    for start in range(0, 1500, 3):
        model.partial_fit(X[start : start + 3], y[start : start + 3])
    assert model.score(X[-200:], y[-200:]) > 0.9


@pytest.mark.parametrize("size", [1, 7, 100])
def test_chunks_are_measured_as_the_whole_table_is(size):
    X, _ = raw_table(100)
    X[[0, 50], 1] = MISSING
    X[70, 2] = -MISSING
    weights = np.linspace(1, 2, 100)
    history = []
    for start in range(0, 100, size):
        found = measure(X[start : start + size], weights[start : start + size], history)
        history = found.history
    assert_allclose(found.units.divisors, column_units(X, weights).divisors)
    assert np.flatnonzero(found.has_wild_values).tolist() == [1, 2]


def test_units_that_drift_change_no_prediction():
    X, y = raw_table()
    model = NeuralNetClassifier(**BRIEF).fit(X, y > 0)
    before = model.decision_function(X)
    units = model._input_scaling()
    model.set_params(eta=1e-300).partial_fit(X + 6e3 * np.eye(5)[0], y > 0)
    assert (model._input_scaling().scale > units.scale).tolist() == [1, 0, 0, 0, 0]
    assert_allclose(model.decision_function(X), before, atol=1e-8)


@pytest.mark.parametrize("size", [1, 300])
def test_given_weights_on_raw_columns_go_on_learning(size):
    X, y = raw_table()
    trained = NeuralNetClassifier(**QUICK).fit(X, y > 0)
    model = NeuralNetClassifier.from_weights(trained.coefs_, trained.intercepts_, random_state=0)
    for start in range(0, 40, size):
        model.partial_fit(X[start : start + size], y[start : start + size] > 0)
    assert model.score(X, y > 0) > 0.95


def test_from_given_weights_sgd_is_literal_on_any_columns():
    model = NeuralNetRegressor.from_weights([[0.0]], [0.0], optimizer="sgd", eta=1e-4)
    model.partial_fit([[50.0], [70.0]], [1, 1])
    assert_allclose([model.coefs_[0].item(), model.intercepts_[0].item()], [60e-4, 1e-4])


def test_edited_weights_and_a_change_of_standardize_keep_their_meaning():
    X, y = raw_table()
    model = NeuralNetRegressor(**BRIEF).fit(X, y).set_params(eta=1e-300)
    model.coefs_[0][1] *= 2
    model.intercepts_[0] += 1
    edited = parameters(reloaded(model))
    for choice in ("auto", False, True):
        model.set_params(standardize=choice).partial_fit(X, y)
        for found, expected in zip(parameters(model), edited, strict=True):
            assert_allclose(found, expected, rtol=1e-7)

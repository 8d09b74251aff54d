"""Data as people have it: weights, raw units, sparse rows, memory maps, and mistakes."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_classic import NeuralNetClassifier, NeuralNetRegressor

from .problems import assert_same_network, parameters

BRIEF = {"max_iter": 3, "tol": None, "random_state": 0}


def test_weight_zero_equals_deleting_the_row_even_in_minibatches(problem):
    kept = np.arange(len(problem.X)) % 3 > 0
    deleted = problem.model(early_stopping=True).fit(problem.X[kept], problem.y[kept])
    assert_same_network(problem.fit(1.0 * kept, early_stopping=True), deleted, 1e-10)
    assert_same_network(problem.fit(7.0 * kept, early_stopping=True, k=deleted.k_), deleted, 1e-10)


def test_weight_two_equals_repeating_the_row_in_full_batch(problem):
    counts = 1 + np.arange(len(problem.X)) % 3
    X, y = problem.X.repeat(counts, axis=0), problem.y.repeat(counts, axis=0)
    rule = {"batch_size": None, "k": 0.01, "optimizer": "sgd", "eta": 0.1}
    assert_same_network(problem.fit(counts, **rule), problem.model(**rule).fit(X, y), 1e-10)


@pytest.mark.parametrize("class_weight", [{"a": 1, "b": 3}, "balanced"])
def test_class_weights_are_sample_weights(class_weight):
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.tile(["a", "a", "a", "b"], 10)
    by_class = NeuralNetClassifier(class_weight=class_weight, batch_size=4, **BRIEF).fit(X, y)
    by_row = NeuralNetClassifier(batch_size=4, **BRIEF).fit(X, y, np.where(y == "b", 3, 1))
    assert_same_network(by_class, by_row, 1e-10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("scale", "shift"), [(1e5, 3e5), (1e-9, 0), (60, 1.7e9)])
def test_the_units_of_the_target_do_not_matter(scale, shift, dtype):
    X = np.random.default_rng(0).normal(size=(200, 2)).astype(dtype)
    y = (X[:, 0] * X[:, 1]).astype(float)
    plain, raw = (
        NeuralNetRegressor(eta=0.02, batch_size=20, k=1e-4, **BRIEF).fit(X, target)
        for target in (y, scale * y + shift)
    )
    assert plain.score(X, y) > 0.8
    assert_allclose((raw.predict(X) - shift) / scale, plain.predict(X), atol=1e-4)
    assert_allclose(raw.loss_curve_, plain.loss_curve_, rtol=1e-4)
    by_hand = np.maximum(X @ raw.coefs_[0] + raw.intercepts_[0], 0) @ raw.coefs_[1]
    assert_allclose(raw.predict(X), (by_hand + raw.intercepts_[1]).ravel())


def test_prices_can_be_learned_one_row_at_a_time():
    X = np.random.default_rng(0).uniform(-1, 1, size=(150, 1))
    y, model = 3e5 + 1e5 * X[:, 0], NeuralNetRegressor((10,), eta=0.02, random_state=0)
    for row in range(len(X)):
        model.partial_fit(X[[row]], y[[row]])
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("hidden", [(10**9,), (10**5, 10**5), (10**30,)])
def test_a_network_past_the_limit_is_refused_with_its_size(problem, hidden):
    with pytest.raises(ValueError, match=f"{hidden[0]:,} × .* GiB.*Lower hidden_layer_sizes"):
        problem.fit(hidden_layer_sizes=hidden)


def test_a_pass_too_large_to_show_is_refused():
    wide = np.ones(10**5)
    model = NeuralNetClassifier.from_weights([wide[None], wide], [wide, 0])
    with pytest.raises(ValueError, match=r"100,001 units on 100,000 rows.*fewer rows"):
        model.activations(wide[:, None])
    with pytest.raises(ValueError, match="fewer rows"):
        model.gradients(wide[:, None], wide)


@pytest.mark.parametrize("column", [1.7e9 + 1e5 * np.arange(20), 1e-6 * np.arange(20)])
def test_columns_in_raw_units_are_named_if_they_are_taken_as_given(column):
    X = pd.DataFrame({"empty": np.zeros(20), "time": column})
    with pytest.warns(UserWarning, match=r"column 'time'.*standardize='auto'"):
        NeuralNetClassifier(eta=1e-5, standardize=False, **BRIEF).fit(X, np.arange(20) % 2)


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, np.asfortranarray, pd.DataFrame, pl.DataFrame, sparse.coo_matrix],
)
@pytest.mark.parametrize("batch_size", [1, 8])
def test_any_container_gives_the_same_network(problem, convert, batch_size):
    problem.X = np.rint(problem.X).astype(int)
    rule = {"batch_size": batch_size, "early_stopping": True, "max_iter": 2}
    expected, X = problem.fit(**rule), convert(problem.X)
    model = problem.model(**rule).fit(X, problem.y)
    assert_same_network(model, expected, 1e-9)
    assert_allclose(model.predict(X), expected.predict(problem.X))
    found, plain = model.gradients(X, problem.y), expected.gradients(problem.X, problem.y)
    assert_allclose(found.coefs[0], plain.coefs[0], atol=1e-9)


def test_sparse_and_dense_chunks_can_take_turns(problem):
    dense, mixed = problem.fit(), problem.fit()
    mixed.partial_fit(sparse.csr_array(problem.X), problem.y).partial_fit(problem.X, problem.y)
    assert_same_network(mixed, problem.partial_fit(problem.partial_fit(dense)), 1e-9)


@pytest.mark.parametrize(("given", "used"), [("float32",) * 2, ("int16", "float64")])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_float32_input_gives_a_float32_network(given, used, convert):
    X, y = convert(np.eye(6, dtype=given)), np.arange(6) % 3
    model = NeuralNetClassifier(k=np.float64(0.1), dropout=0.1, **BRIEF).fit(X, y)
    assert model.predict_proba(X).dtype == used
    model.partial_fit(np.eye(6), y)
    assert {array.dtype.name for array in parameters(model)} == {used}


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("kind", "dtype", "order", "batch_size"),
    [
        pytest.param(NeuralNetClassifier, "float32", "C", 128, marks=pytest.mark.slow),
        (NeuralNetClassifier, "uint8", "C", 128),
        (NeuralNetRegressor, "float32", "F", 128),
        (NeuralNetRegressor, "float32", "C", None),
    ],
)
def test_a_read_only_memory_map_is_never_copied_whole(tmp_path, kind, dtype, order, batch_size):
    rows = np.random.default_rng(0).integers(2, size=(32_000, 500), dtype=np.uint8)
    np.save(tmp_path / "X.npy", rows.astype(dtype, order=order))
    X, y = np.load(tmp_path / "X.npy", mmap_mode="r"), rows[:, 0]
    model = kind(
        (4,), batch_size=batch_size, early_stopping=True, max_iter=1, tol=None, random_state=0
    )
    assert peak_bytes(lambda: model.fit(X, y).predict(X)) < X.size / 2
    in_memory = kind(**model.get_params()).fit(np.array(X), y)
    assert_same_network(model, in_memory, 1e-4)


def test_sparse_rows_are_never_made_dense():
    n_rows, n_columns = 2000, 50_000
    X = sparse.csr_array((np.ones(n_rows), 25 * np.arange(n_rows), np.arange(n_rows + 1)))
    X.resize(n_rows, n_columns)
    model, y = NeuralNetClassifier((2,), **BRIEF), np.arange(n_rows) % 2
    assert peak_bytes(lambda: model.fit(X, y).predict(X)) < 128 * n_columns * 8 / 4


def test_prediction_through_a_wide_layer_takes_little_memory():
    model = NeuralNetClassifier.from_weights([np.ones((1, 500)), np.ones(500)], [np.ones(500), 0])
    assert peak_bytes(lambda: model.predict(np.ones((40_000, 1)))) < 2e7


@pytest.mark.parametrize("rule", [{}, {"optimizer": "sgd", "momentum": 0.9}])
def test_what_belongs_to_an_idle_input_never_becomes_denormal(rule):
    X, y = np.eye(64, 3, dtype=np.float32), np.arange(64) % 3
    model = NeuralNetClassifier((4,), batch_size=1, k=0, warm_start=True, **BRIEF, **rule).fit(X, y)
    X[:, 0] = 0
    memory = model.set_params(max_iter=35).fit(X, y)._checkpoint_["optimizer_state"]
    assert not memory[0][0][0].any()
    for array in [*parameters(model), *memory[0]]:
        assert (np.abs(array[array != 0]) >= np.finfo(np.float32).tiny).all()


def spoiled(X, value):
    X = X.astype(object)
    X[3, 1] = value
    return X


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda X, y: (spoiled(X, np.nan), y), "NaN.*column 1"),
        (lambda X, y: (spoiled(X, np.inf), y), "infinity in column 1"),
        (lambda X, y: (spoiled(X, "red"), y), "not a number in column 1"),
        (lambda X, y: (X[:0], y[:0]), "0 sample"),
        (lambda X, y: (X, y[1:]), "inconsistent numbers"),
        (lambda X, y: (X, y * np.nan), "NaN"),
        (lambda X, y: (X, y, -np.ones(len(y))), "sample_weight is negative"),
    ],
)
def test_bad_input_is_named_and_the_old_model_still_predicts(problem, arguments, cause):
    model = problem.fit()
    before = model.predict(problem.X)
    for method in (model.fit, lambda X, y, s=None: model.partial_fit(X, y, sample_weight=s)):
        with pytest.raises(ValueError, match=cause):
            method(*arguments(problem.X, problem.y))
    assert_array_equal(model.predict(problem.X), before)


def test_one_class_is_refused():
    with pytest.raises(ValueError, match="at least two classes"):
        NeuralNetClassifier().fit([[0], [1]], ["a", "a"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_layer_sizes", (10, 0)),
        ("activation", "logistic"),
        ("loss", "hinge"),
        ("optimizer", "lbfgs"),
        ("eta", 0),
        ("momentum", 1),
        ("schedule", "adaptive"),
        ("batch_size", "auto"),
        ("k", -1),
        ("dropout", 1),
        ("standardize", "yes"),
        ("target_loss", -1),
        ("validation_fraction", 1),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        NeuralNetClassifier(**{name: value}).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("method", ["predict", "activations"])
def test_rows_that_overflow_the_network_are_refused(method):
    model = NeuralNetClassifier.from_weights([[10.0, 10.0]], [0.0])
    with pytest.raises(ValueError, match="overflow"):
        getattr(model, method)([[1e308, 1e308]])

"""The same numbers give the same model in any container, which is left as it was."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import sklearn_classic as classic

from ..catalogue import (
    assert_close,
    each_model,
    outputs,
    refitted,
    sample,
    takes_sparse,
    these_models,
)

NAMES = ["age", "visits", "member"]


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def untidy_pandas(X):
    frame = pd.DataFrame(X, columns=NAMES, index=np.random.default_rng(0).permutation(len(X)))
    return frame.astype({"age": "Float64", "visits": "Int64", "member": "boolean"})


CONTAINERS = {
    "list": np.ndarray.tolist,
    "integers": lambda X: X.astype(np.int8),
    "objects": lambda X: X.astype(object),
    "Fortran order": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "read-only": read_only,
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES).astype({"member": bool}),
    "nullable pandas": untidy_pandas,
    "polars": lambda X: pl.DataFrame(X, NAMES).cast({"visits": pl.Int32, "member": pl.Boolean}),
    "pyarrow": lambda X: pa.table([X[:, 0], X[:, 1].astype(int), X[:, 2] > 0], NAMES),
    "pyarrow in pandas": lambda X: pd.DataFrame(X, columns=NAMES).convert_dtypes(
        dtype_backend="pyarrow"
    ),
    "masked, with nothing hidden": lambda X: np.ma.array(X, mask=False),
    "two categories": lambda X: pd.DataFrame(X, columns=NAMES).astype({"member": "category"}),
}


def whole_numbers(model):
    X, y = sample(model)
    return np.column_stack([np.round(2 * X[:, :2]), X[:, 2] > 0]), y


@each_model()
def test_dense_containers_give_one_model(model):
    X, y = whole_numbers(model)
    expected = outputs(refitted(model, X, y), X)
    for contain in CONTAINERS.values():
        assert_close(outputs(refitted(model, contain(X), y), contain(X)), expected)


@each_model()
@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_numbered_categories_are_fitted_as_numbers_with_a_warning(model, library):
    X, y = whole_numbers(model)
    visits = X[:, 1].astype(int)
    frame = {
        "pandas": pd.DataFrame(X, columns=NAMES).assign(visits=pd.Categorical(visits)),
        "polars": pl.DataFrame(X, NAMES).with_columns(
            visits=pl.Series(visits.astype(str), dtype=pl.Categorical)
        ),
        "pyarrow": pa.table([X[:, 0], pa.array(visits).dictionary_encode(), X[:, 2]], NAMES),
    }[library]
    with pytest.warns(UserWarning, match="column 'visits'.*OneHotEncoder"):
        model.fit(frame, y)
    assert_close(outputs(model, frame), outputs(refitted(model, X, y), X))


@these_models("logistic")
def test_the_admissions_rank_as_a_category_is_named(model, dataset):
    frame = pd.DataFrame(dataset("ucla_admissions")).astype({"rank": "category"})
    with pytest.warns(UserWarning, match="column 'rank'.*OneHotEncoder"):
        model.fit(frame.drop(columns="admit"), frame["admit"])


@each_model()
def test_float32_gives_the_same_model_to_its_precision(model):
    X, y = whole_numbers(model)
    single = X.astype(np.float32)
    assert_close(outputs(refitted(model, single, y), single), outputs(model.fit(X, y), X), 1e-3)


@each_model(but=["perceptron", "hard-margin", "hard-margin-rbf"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_booleans_count_as_zero_and_one(model):
    X, y = sample(model)
    flags, numbers = X > 0.2, (X > 0.2).astype(float)
    assert_close(outputs(refitted(model, flags, y), flags), outputs(model.fit(numbers, y), numbers))


@each_model()
@pytest.mark.parametrize("dtype", [np.float64, np.int8])
def test_a_read_only_memory_map_gives_the_same_model(model, dtype, tmp_path):
    X, y = whole_numbers(model)
    np.save(tmp_path / "X.npy", X.astype(dtype))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_close(outputs(refitted(model, mapped, y), mapped), outputs(model.fit(X, y), X))


@each_model(takes_sparse)
@pytest.mark.parametrize("to_sparse", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_rows_give_the_dense_model(model, to_sparse):
    X, y = whole_numbers(model)
    expected = outputs(refitted(model, X, y), X)
    assert_close(outputs(refitted(model, to_sparse(X), y), to_sparse(X)), expected)


# The settings whose fitted state depends on the container, beside those of the catalogue.
KERNEL_MODELS = {
    "given gamma": classic.SoftMarginSVM(kernel="rbf", gamma=0.1),
    "landmarks": classic.SoftMarginSVM(kernel="rbf", gamma=0.1, n_landmarks=48),
    "regressor on landmarks": classic.SVMRegressor(kernel="rbf", n_landmarks=48),
    "detector": classic.SVMOutlierDetector(gamma=0.1),
}


@each_model()
def test_a_fit_in_one_container_predicts_in_every_other(model, tmp_path):
    assert_containers_mix(model, tmp_path)


@pytest.mark.parametrize("kernel_model", KERNEL_MODELS.values(), ids=KERNEL_MODELS)
def test_a_kernel_fitted_in_one_container_predicts_in_every_other(kernel_model, tmp_path):
    assert_containers_mix(kernel_model, tmp_path)


def assert_containers_mix(model, folder):
    """On raw units: a year, a count and a flag. Each is exact in float32."""
    X, y = whole_numbers(model)
    if getattr(model, "solver", None) != "gd":
        X += [2010, 0, 0]
    np.save(folder / "X.npy", X.astype(np.int16))
    containers = [
        X,
        X.astype(np.float32),
        np.load(folder / "X.npy", mmap_mode="r"),
        pl.DataFrame(X, NAMES),
        *[sparse.csr_array(X), sparse.csc_matrix(X.astype(np.float32))] * takes_sparse(model),
    ]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
        # The perceptron needs centred columns to converge.
        warnings.simplefilter("ignore", ConvergenceWarning)
        for training_rows in containers:
            fitted = refitted(model, training_rows, y)
            expected = outputs(fitted, training_rows)
            for rows in containers:
                assert_close(outputs(fitted, rows), expected, 1e-4)


@each_model(takes_sparse, but=["quadratic"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_wide_sparse_rows_are_never_made_dense(model):
    n_rows, n_columns = 600, 100_000
    rng = np.random.default_rng(0)
    X = sparse.random_array((n_rows, n_columns), density=1e-4, format="csr", random_state=rng)
    if "hidden_layer_sizes" in model.get_params() or getattr(model, "solver", "") == "gd":
        model.set_params(max_iter=3)
    tracemalloc.start()
    try:
        model.fit(X, np.arange(n_rows) % 2).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * n_rows * n_columns / 4


@each_model(lambda model: not takes_sparse(model))
def test_local_regression_refuses_sparse_rows_by_name(model):
    X, y = sample(model)
    with pytest.raises(TypeError, match=r"[Ss]parse"):
        model.fit(sparse.csr_array(X), y)


@each_model()
def test_the_callers_arrays_are_neither_changed_nor_kept(model):
    X, y = sample(model)
    given = [X.copy(), y.copy()]
    before = outputs(model.fit(*given), X)
    assert_array_equal(given[0], X)
    assert_array_equal(given[1], y)
    for array in given:
        array[:] = 0
    assert_array_equal(outputs(model, X), before)


@each_model()
def test_a_frame_with_its_columns_in_another_order_is_refused(model):
    X, y = sample(model)
    frame = pd.DataFrame(X, columns=NAMES)
    with pytest.raises(ValueError, match="same order"):
        outputs(model.fit(frame, y), frame[NAMES[::-1]])

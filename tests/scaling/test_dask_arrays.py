"""Fits on Dask arrays equal the fits in memory.

A test that takes `client` runs on two worker processes. The others use Dask's threads, where a
pass over the rows costs far less.
"""

import os
import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier

from sklearn_classic import (
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LogisticClassifier,
    SoftMarginSVM,
)

from ..catalogue import assert_close, each_model, outputs, sample

each_distributed_model = pytest.mark.parametrize(
    ("estimator", "tolerance"),
    [
        (LeastSquaresRegressor(), 1e-10),
        (LeastSquaresClassifier(k=0.01), 1e-10),
        (LogisticClassifier(), 1e-6),
        (SoftMarginSVM(), 1e-5),
        pytest.param(LeastSquaresRegressor(k=0.01, l1_ratio=0.5), 1e-6, marks=pytest.mark.slow),
        pytest.param(LogisticClassifier(k=0.01, l1_ratio=0.5), 1e-5, marks=pytest.mark.slow),
        pytest.param(
            SoftMarginSVM(loss="squared_hinge", multi_class="ovr"), 1e-5, marks=pytest.mark.slow
        ),
    ],
    ids=str,
)

# Uneven, with an empty chunk. The rows are sorted by class, so most chunks lack one.
CHUNKS = ((7, 0, 173, 120), (1, 2))


def raw_rows(estimator, n_classes=2):
    """A Unix time, a year and a small share, with overlapping classes and some zero weights."""
    rng = np.random.default_rng(0)
    codes = np.sort(np.arange(300) % n_classes)
    X = rng.normal(size=(300, 3)) + np.eye(3)[codes]
    y = np.array(list("abc"))[codes] if is_classifier(estimator) else X @ [1, 2, 3] + codes
    return X * [1e4, 5, 1e-2] + [1.7e9, 2010, 0], y, rng.integers(0, 4, 300).astype(float)


def never_computed(shape):
    def refuse(block):
        raise AssertionError("X was computed")

    return da.zeros(shape, chunks=10).map_blocks(refuse, meta=np.empty((0, 0)))


@each_distributed_model
@pytest.mark.parametrize(
    ("n_classes", "on_cluster"), [(3, False), pytest.param(2, True, marks=pytest.mark.slow)]
)
def test_the_fit_equals_the_fit_in_memory(request, estimator, tolerance, n_classes, on_cluster):
    if on_cluster:
        request.getfixturevalue("client")
    X, y, weights = raw_rows(estimator, n_classes)
    expected = clone(estimator).fit(X, y, weights)
    lazy = da.from_array(X, CHUNKS)
    model = clone(estimator).fit(lazy, da.from_array(y, 41), da.from_array(weights, 100))
    assert_close(model.coef_ * X.std(axis=0), expected.coef_ * X.std(axis=0), tolerance)
    for method in ("predict", "decision_function", "predict_proba"):
        if hasattr(model, method):
            result = getattr(model, method)(lazy)
            assert isinstance(result, da.Array)
            if result.dtype.kind == "U":
                assert_array_equal(result.compute(), expected.predict(X))
            else:
                assert_close(result.compute(), getattr(expected, method)(X), 10 * tolerance)
    assert model.score(lazy, y) == pytest.approx(expected.score(X, y))


@each_distributed_model
def test_chunks_of_unknown_size_from_a_frame(estimator, tolerance):
    X, y, weights = raw_rows(estimator)
    table = pd.DataFrame(X, columns=list("uvw")).assign(y=y, kept=weights > 0)
    frame = dd.from_pandas(table, npartitions=3).query("kept")
    lazy = frame[list("uvw")].to_dask_array()
    model = clone(estimator).fit(lazy, frame["y"].to_dask_array())
    expected = clone(estimator).fit(X[weights > 0], y[weights > 0])
    assert_close(outputs(model, lazy), outputs(expected, X[weights > 0]), 10 * tolerance)
    kept = X[weights > 0], y[weights > 0]
    assert model.score(lazy, frame["y"].to_dask_array()) == pytest.approx(expected.score(*kept))
    assert model.score(lazy, kept[1]) == pytest.approx(expected.score(*kept))
    if hasattr(model, "predict_interval") and model.k == 0:
        bands = model.predict_interval(lazy).compute()
        assert_close(bands, expected.predict_interval(kept[0]), 10 * tolerance)


@each_distributed_model
@pytest.mark.parametrize(
    "contain", [sparse.csr_matrix, sparse.csc_matrix, sparse.csc_array, np.ma.array]
)
def test_chunks_in_any_container_give_the_fit_in_memory(estimator, tolerance, contain):
    X, y, _ = raw_rows(estimator)
    lazy = da.from_array(X, (110, 3)).map_blocks(contain, meta=contain(X[:0]))
    model = clone(estimator).fit(lazy, y)
    assert_close(outputs(model, lazy), outputs(clone(estimator).fit(X, y), X), 10 * tolerance)


@each_distributed_model
def test_a_masked_value_in_one_chunk_is_missing(estimator, tolerance):
    X, y, _ = raw_rows(estimator)
    X[200, 2] = -999
    with pytest.raises(ValueError, match=r"NaN \(a missing value\) in column 2"):
        clone(estimator).fit(da.ma.masked_equal(da.from_array(X, (110, 3)), -999), y)


def test_a_large_logistic_fit_reads_its_rows_once_for_each_newton_step():
    # In memory a Hessian of this size costs several gradients, so more and cheaper steps pay.
    rng, reads = np.random.default_rng(0), []
    X = rng.standard_normal((60_000, 300), np.float32)
    y = X[:, 0] + rng.logistic(size=len(X)) > 0

    def read_chunk(block_id):
        reads.append(block_id)
        return np.split(X, 2)[block_id[0]]

    lazy = da.map_blocks(read_chunk, chunks=((30_000, 30_000), (300,)), meta=X[:0])
    model = LogisticClassifier().fit(lazy, y)
    # Two more passes scale the columns and factor them.
    # The look for a column that separates reads the first chunk once more.
    assert (len(reads) - 1) / 2 <= model.n_iter_ + 2 <= 8


def test_the_svms_gap_is_true_and_its_support_vectors_stay_lazy():
    X, y, _ = raw_rows(SoftMarginSVM())
    svm = SoftMarginSVM().fit(da.from_array(X, CHUNKS), y)
    assert not isinstance(svm.support_vectors_, np.ndarray)
    assert_array_equal(svm.support_vectors_.compute(), X[svm.support_])
    beta, w = svm.dual_coef_[0], svm.coef_[0]
    hinge = np.maximum(0, 1 - np.where(y == "b", 1, -1) * svm.decision_function(X))
    primal = w @ w / 2 + svm.C_ * hinge.sum()
    dual = np.abs(beta).sum() - np.sum((beta @ (X - X.mean(axis=0))[svm.support_]) ** 2) / 2
    assert -1e-9 < (primal - dual) / primal < 1e-7


@pytest.mark.slow
def test_a_pickle_of_a_fit_on_a_cluster_needs_no_cluster(client):
    X, y, _ = raw_rows(SoftMarginSVM())
    svm = SoftMarginSVM().fit(da.from_array(X, CHUNKS).persist(), y)
    saved = pickle.dumps(svm)
    assert b"dask" not in saved
    assert b"distributed" not in saved
    assert_array_equal(pickle.loads(saved).decision_function(X), svm.decision_function(X))


@pytest.mark.parametrize("estimator", [LeastSquaresRegressor(), LogisticClassifier()], ids=str)
def test_summaries_equal_those_in_memory(client, estimator):
    X, y, _ = raw_rows(estimator)
    lazy = da.from_array(X, CHUNKS)
    model, expected = clone(estimator).fit(lazy, y), clone(estimator).fit(X, y)
    assert_allclose(model.summary().std_error, expected.summary().std_error, rtol=1e-6)
    assert_allclose(
        model.summary(lazy, y, cov_type="HC1").std_error,
        expected.summary(X, y, cov_type="HC1").std_error,
        rtol=1e-6,
    )


@each_distributed_model
def test_nan_in_one_chunk_gets_the_error_that_it_gets_in_memory(client, estimator, tolerance):
    X, y, _ = raw_rows(estimator)
    X[200, 2] = np.nan
    for rows in (X, da.from_array(X, CHUNKS)):
        with pytest.raises(ValueError, match=r"NaN \(a missing value\) in column 2"):
            clone(estimator).fit(rows, y)


@each_distributed_model
def test_prediction_computes_nothing_until_asked(estimator, tolerance):
    X, y, _ = raw_rows(estimator)
    assert clone(estimator).fit(X, y).predict(never_computed((50, 3))).shape == (50,)


@each_model(
    but=[
        "least-squares",
        "least-squares-classifier",
        "lasso",
        "soft-margin",
        "squared-hinge-ovr",
        "logistic",
        "logistic-gd",
        "logistic-l1",
    ]
)
def test_every_other_model_refuses_a_dask_array_without_computing_it(model):
    X, y = sample(model)
    with pytest.raises(TypeError, match=r"Pass X\.compute\(\)"):
        model.fit(never_computed(X.shape), y)
    with pytest.raises(TypeError, match=r"Pass X\.compute\(\)"):
        outputs(model.fit(X, y), never_computed(X.shape))


@pytest.mark.slow
def test_a_worker_that_dies_in_the_middle_of_a_fit_costs_no_correctness(client, tmp_path):
    def read_chunk(block):
        (tmp_path / f"read-{len(list(tmp_path.glob('read-*')))}").touch()
        if (tmp_path / "read-3").exists() and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    X, y, _ = raw_rows(SoftMarginSVM())
    lazy = da.from_array(X, (150, 3)).map_blocks(read_chunk, meta=X[:0])
    svm = SoftMarginSVM().fit(lazy, y)
    assert (tmp_path / "died").exists()
    assert_close(svm.decision_function(X), SoftMarginSVM().fit(X, y).decision_function(X), 1e-5)

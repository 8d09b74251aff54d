"""A graph agrees with its model, or `to_onnx` raises."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier, SoftMarginSVM, SVMRegressor
from sklearn_classic.export import to_onnx

from ..svm.twin import raw_blobs
from .runtime import assert_same_answers, run

X, NOISE, QUERIES = np.random.default_rng(0).normal(size=(3, 90, 3))
FRAME, TARGET = pd.DataFrame(X, columns=["a", "b", "c"]), X[:, 0] - 2 * X[:, 2]
SVM, LOGISTIC = SoftMarginSVM(), LogisticClassifier(k=0.01)


def classes(n_classes):
    return (X + NOISE)[:, :n_classes].argmax(axis=1)


def test_the_check_finds_a_wrong_graph(monkeypatch):
    times = np.float32(1.7e9 + 128 * np.arange(20))[:, None]
    model = LeastSquaresRegressor().fit(times, np.arange(20) / 7)
    monkeypatch.setattr(model, "predict", lambda rows: np.arange(20) / 7)
    with pytest.raises(ValueError, match=r"LeastSquaresRegressor disagrees.*of 20 rows.*float64"):
        to_onnx(model, times)
    assert to_onnx(model, times, check=False).graph.output[0].name == "variable"
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert to_onnx(model, times).graph.output[0].name == "variable"


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_the_check_reads_labels_and_probabilities_in_every_batch(method, monkeypatch):
    model, rows = clone(LOGISTIC).fit(X, classes(2)), np.tile(X, (8, 1))
    wrong = getattr(model, method)(rows)
    wrong[-1] = 1 - wrong[-1]
    monkeypatch.setattr(model, method, lambda rows: wrong)
    with pytest.raises(ValueError, match="on 1 of 720 rows of X, first at row 719"):
        to_onnx(model, rows)


def test_the_check_finds_a_graph_that_does_not_load():
    model = make_pipeline(CountVectorizer(), clone(LOGISTIC)).fit(["an ant", "a bee"], [0, 1])
    with pytest.raises(ValueError, match=r"CountVectorizer \+ LogisticClassifier fails"):
        to_onnx(model, ["an ant"], options={CountVectorizer: {"locale": "absent"}})
    graph = to_onnx(model, ["an ant", "a bee"], options={CountVectorizer: {"locale": "C"}})
    assert run(graph, np.array(["a bee", "an ant"], dtype=object))["label"].tolist() == [1, 0]


@pytest.mark.parametrize("rows", [X.tolist(), sparse.coo_array(X), X[:0]], ids=type)
def test_the_check_takes_any_rows(rows):
    model = LeastSquaresRegressor().fit(X, TARGET)
    assert_allclose(run(to_onnx(model, rows), X)["variable"].ravel(), TARGET, atol=1e-10)


def test_the_check_follows_the_callers_own_input_types():
    from skl2onnx.common.data_types import FloatTensorType

    model = LeastSquaresRegressor().fit(FRAME, TARGET)
    for rows in (FRAME, None):
        graph = to_onnx(model, rows, initial_types=[("X", FloatTensorType([None, 3]))])
        assert_allclose(run(graph, np.float32(X))["variable"].ravel(), TARGET, atol=1e-5)


def test_columns_in_another_order_give_the_error_of_predict():
    model = LeastSquaresRegressor().fit(FRAME, TARGET)
    with pytest.raises(ValueError, match="same order"):
        to_onnx(model, FRAME[["c", "b", "a"]], check=False)


def test_a_polars_frame_gives_one_input():
    frame = pl.DataFrame(X, ["a", "b", "c"])
    graph = to_onnx(LeastSquaresRegressor().fit(frame, TARGET), frame)
    assert_allclose(run(graph, X)["variable"].ravel(), TARGET, atol=1e-10)


@pytest.mark.parametrize("given", ["cba", "ca"])
def test_a_column_transformer_finds_its_columns_in_any_order(given):
    columns = make_column_transformer((StandardScaler(), [0]), ("passthrough", [2]))
    model = make_pipeline(columns, LeastSquaresRegressor()).fit(FRAME, TARGET)
    frame = FRAME[list(given)]
    assert_same_answers(model, frame, check=False)
    assert [variable.name for variable in to_onnx(model, frame).graph.input] == list(given)


@pytest.mark.parametrize(
    ("start", "dtype", "computed"),
    [(1.7e9, np.int64, np.float64), (1.7e9, np.int32, np.float64), (0, np.int16, np.float32)],
)
def test_a_graph_is_float32_only_if_every_column_fits(start, dtype, computed):
    seconds = 6 * np.arange(90)
    frame = pd.DataFrame({"x": np.float32(X[:, 0]), "t": (start + seconds).astype(dtype)})
    y = frame["x"].to_numpy(float) + seconds / 100
    found = run(to_onnx(LeastSquaresRegressor().fit(frame, y), frame, check=False), frame)
    assert found["variable"].dtype == computed
    assert_allclose(found["variable"].ravel(), y, atol=1e-5)


@pytest.mark.parametrize(
    "step",
    [
        TunedThresholdClassifierCV(LOGISTIC, scoring="recall", cv=2),
        TunedThresholdClassifierCV(LOGISTIC, scoring="recall", cv=2, store_cv_results=True),
        FixedThresholdClassifier(LOGISTIC, threshold=0.1),
        CalibratedClassifierCV(SVM, method="isotonic", cv=2),
        CalibratedClassifierCV(make_pipeline(StandardScaler(), LOGISTIC), cv=2),
        OneVsRestClassifier(SVM),
        BaggingClassifier(SVM, 2, random_state=0),
        StackingClassifier([("svm", SVM)], LOGISTIC, cv=2),
        StackingClassifier([("one", LOGISTIC)], LOGISTIC, cv=2, stack_method="decision_function"),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_step_with_no_faithful_graph_is_refused_by_name(step):
    rows, y = load_breast_cancer(return_X_y=True)
    model = make_pipeline(StandardScaler(), clone(step)).fit(rows[::4], y[::4])
    for fitted in (model, model[-1]):
        with pytest.raises(TypeError, match=f"{type(step).__name__} has no ONNX graph"):
            to_onnx(fitted, rows[:1], check=False)


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(SoftMarginSVM(kernel="rbf"), ensemble=False, cv=2),
        CalibratedClassifierCV(make_pipeline(StandardScaler(), SVM), cv=2),
        CalibratedClassifierCV(LOGISTIC, cv=2),
        OneVsRestClassifier(LOGISTIC),
        StackingClassifier([("one", LOGISTIC)], LOGISTIC, cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize(("n_classes", "label_type"), [(2, int), (3, np.uint64)])
def test_an_ensemble_agrees(model, n_classes, label_type):
    model = clone(model).fit(X, classes(n_classes).astype(label_type))
    for rows in (QUERIES, np.float32(QUERIES)):
        labels, maps = run(to_onnx(model, rows), rows).values()
        assert_array_equal(labels, model.predict(rows))
        assert_allclose([[*row.values()] for row in maps], model.predict_proba(rows), atol=1e-5)
        assert_same_answers(model, rows, 1e-5, options={"zipmap": False})


def test_labels_too_wide_for_an_ensemble_are_refused():
    model = OneVsRestClassifier(LOGISTIC).fit(X, classes(2) * 2**40)
    with pytest.raises(TypeError, match=r"OneVsRestClassifier.*32 bits"):
        to_onnx(model, X, check=False)


@pytest.mark.parametrize("add_indicator", [False, True])
@pytest.mark.parametrize("keep_empty_features", [False, True])
@pytest.mark.parametrize(
    ("dtype", "missing"), [(float, np.nan), (np.float32, np.nan), (np.float32, -9)]
)
@pytest.mark.filterwarnings("ignore:Skipping features")
def test_an_imputer_adds_and_drops_columns(add_indicator, keep_empty_features, dtype, missing):
    rows, queries = (
        np.where([1, -np.inf, np.inf] < NOISE, missing, X),
        np.where(X > 1, missing, QUERIES),
    )
    imputer = SimpleImputer(
        missing_values=missing, add_indicator=add_indicator, keep_empty_features=keep_empty_features
    )
    model = make_pipeline(imputer, LeastSquaresRegressor(k=0.01)).fit(rows.astype(dtype), TARGET)
    assert_same_answers(model, queries.astype(dtype), 1e-5, check=False)
    assert_same_answers(model[0], queries.astype(dtype), 1e-5)


def test_a_graph_past_the_limit_of_protobuf_is_refused_with_its_size():
    rows = sparse.eye_array(30, 10**7, format="csr")
    model = SVMRegressor(kernel="rbf", gamma=1.0).fit(rows, np.arange(30) % 2)
    with pytest.raises(ValueError, match=r"2,400,000,000 bytes.*2 GB"):
        to_onnx(model, rows[:1])


def test_the_limit_counts_every_member_of_an_ensemble(monkeypatch):
    member = SoftMarginSVM(kernel="rbf")
    monkeypatch.setattr("sklearn_classic.export.graph.MAXIMUM_PROTOBUF", 5000)
    assert_same_answers(member.fit(X, classes(2)), QUERIES)
    with pytest.raises(ValueError, match="protobuf's limit"):
        to_onnx(CalibratedClassifierCV(member).fit(X, classes(2)), X)


@pytest.mark.parametrize("wild", [False, True])
@pytest.mark.parametrize("n_landmarks", [None, 30])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
def test_an_svm_of_a_raw_table_keeps_its_digits(wild, n_landmarks, dtype, tolerance):
    rows, y = raw_blobs(60, wild=wild)
    queries = raw_blobs(60, seed=1, wild=True)[0]
    model = SoftMarginSVM(kernel="rbf", n_landmarks=n_landmarks).fit(rows.astype(dtype), y)
    assert model.gamma_.shape == (3,)
    assert_same_answers(model, queries.astype(dtype), tolerance)


@pytest.mark.parametrize(
    "options",
    [{}, {"degree": 0}, {"degree": (2, 3), "include_bias": False}, {"interaction_only": True}],
)
@pytest.mark.parametrize(
    ("rows", "tolerance"),
    [(X, 1e-10), (np.float32(X), 1e-4), (FRAME.astype({"a": int}), 1e-10)],
    ids=["float64", "float32", "frame"],
)
def test_polynomial_features(options, rows, tolerance):
    model = make_pipeline(PolynomialFeatures(**options), LeastSquaresRegressor(k=0.1))
    assert_same_answers(model.fit(rows, TARGET**2), rows, tolerance)


def test_polynomial_features_of_some_columns():
    columns = make_column_transformer((PolynomialFeatures(), ["c", "a"]), remainder="passthrough")
    assert_same_answers(make_pipeline(columns, clone(LOGISTIC)).fit(FRAME, classes(3)), FRAME)


def test_a_subclass_within_an_ensemble():
    class Child(SoftMarginSVM):
        pass

    class Grandchild(Child):
        pass

    model = CalibratedClassifierCV(Grandchild(), cv=2).fit(X, classes(2))
    results = run(to_onnx(model, X, options={"zipmap": False}), X)
    assert_allclose(results["probabilities"], model.predict_proba(X), atol=1e-6)


def test_a_subclass_that_predicts_in_its_own_way_needs_its_own_converter():
    from skl2onnx import update_registered_converter
    from skl2onnx.common.shape_calculator import calculate_linear_regressor_output_shapes

    class FirstColumn(LeastSquaresRegressor):
        def predict(self, X):
            return X[:, 0]

    def convert(scope, operator, container):
        container.add_node("Identity", operator.input_full_names, operator.output_full_names)

    model = FirstColumn().fit(X[:, :1], TARGET)
    with pytest.raises(TypeError, match=r"FirstColumn has no ONNX graph: .* its own predict"):
        to_onnx(model, X[:, :1], check=False)
    update_registered_converter(
        FirstColumn, "FirstColumn", calculate_linear_regressor_output_shapes, convert
    )
    assert_same_answers(model, X[:, :1])

"""onnxruntime gives our answers."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sklearn_classic as classic
from sklearn_classic.export import to_onnx

from ..catalogue import each_model, sample, these_models
from .runtime import assert_same_answers, run

LOCAL = ["local", "loess", "local-cv", "local-classifier"]
REFUSED = [*LOCAL, "conformal"]
QUERIES = np.random.default_rng(1).normal(1, 2, (300, 3))
WORDS = np.array(["<ant>", "bee", "cañon"])


def noisy_classes(n_classes):
    rng = np.random.default_rng(0)
    return rng.normal(size=(12 * n_classes, 3)), np.arange(12 * n_classes) % n_classes


@each_model(but=REFUSED)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-4)])
def test_every_model_gives_its_answers_in_the_type_of_its_input(model, n_classes, dtype, tolerance):
    model.fit(*sample(model, n_classes=n_classes))
    results = assert_same_answers(model, QUERIES.astype(dtype), tolerance)
    assert list(results.values())[-1].dtype == dtype
    assert ("probabilities" in results) == hasattr(model, "predict_proba")


@each_model(but=REFUSED)
def test_a_subclass_gets_the_graph_of_its_base(model):
    subclass = type("Subclass", (type(model),), {})
    assert_same_answers(subclass(**model.get_params(deep=False)).fit(*sample(model)), QUERIES)


@pytest.mark.parametrize(
    "kernel",
    [{}, {"kernel": "rbf"}, {"kernel": "poly"}, {"kernel": "poly", "degree": 2, "coef0": 1.5}],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tied_votes_are_broken_as_predict_breaks_them(kernel):
    model = classic.SoftMarginSVM(**kernel).fit(*noisy_classes(6))
    votes = np.sort(model.decision_function(QUERIES).round(), axis=1)
    assert (votes[:, -1] == votes[:, -2]).sum() >= 5
    assert_same_answers(model, QUERIES)


@these_models("least-squares-classifier", "logistic", "perceptron", "soft-margin")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_of_exactly_zero_go_as_in_predict(model, n_classes):
    model.fit(*sample(model, n_classes=n_classes))
    model.intercept_ = np.zeros_like(model.intercept_)
    assert_same_answers(model, np.zeros((2, 3)))


@these_models("least-squares", "logistic", "soft-margin", "soft-margin-rbf", "svm-regressor-rbf")
def test_raw_columns_keep_their_digits(model):
    X, y = sample(model, n_classes=3)
    shift = [1.7e9, 2010, 0]
    assert_same_answers(model.fit(X + shift, y), QUERIES + shift, 1e-6)


@these_models("logistic")
@pytest.mark.parametrize(
    "labels",
    [
        WORDS,
        WORDS.astype(object),
        [False, True],
        [-1.0, 1.0],
        [3, 2**60],
        np.uint64([3, 7]),
        np.uint64([3, 2**63 + 1]),
    ],
    ids=str,
)
def test_labels_keep_their_values(model, labels):
    X, y = sample(model, n_classes=len(labels))
    assert_same_answers(model.fit(X, np.asarray(labels)[y]), QUERIES)


@these_models("network-classifier")
@pytest.mark.parametrize(
    "settings",
    [
        {"activation": "tanh"},
        {"activation": "sigmoid", "loss": "squared_error"},
        {"hidden_layer_sizes": ()},
        {"hidden_layer_sizes": (4, 5)},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_networks_of_every_shape(model, settings):
    model.set_params(max_iter=30, **settings).fit(*sample(model, n_classes=3))
    assert_same_answers(model, np.vstack([QUERIES, 1e4 * QUERIES]))


@these_models("network-classifier")
@pytest.mark.parametrize("n_labels", [2, 3])
def test_a_multilabel_network(model, n_labels):
    X, _ = sample(model)
    model.fit(X, (X[:, :n_labels] > 1).astype(int))
    assert assert_same_answers(model, QUERIES)["label"].shape == (300, n_labels)
    assert_same_answers(model, QUERIES, options={"raw_scores": True})


@these_models("network-regressor")
@pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
def test_a_regressors_output_activation(model, activation):
    X, y = sample(model)
    assert_same_answers(model.set_params(output_activation=activation).fit(X, y > 0), QUERIES)


def test_threshold_units_compute_xor():
    coefs, intercepts = [[[1, 1], [1, 1]], [[1], [-1]]], [[-0.5, -1], [-0.5]]
    model = classic.NeuralNetClassifier.from_weights(coefs, intercepts, activation="step")
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert assert_same_answers(model, corners)["label"].tolist() == [0, 1, 1, 0]


@these_models("least-squares", "network-regressor")
def test_several_targets(model):
    X, y = sample(model)
    assert_same_answers(model.fit(X, np.column_stack([y, 100 - 3 * y])), QUERIES)


@pytest.mark.parametrize("terms", ["all", "squares", "products", "radial"])
def test_quadratic_features_in_a_pipeline(terms):
    steps = StandardScaler(), classic.QuadraticFeatures(terms), classic.LogisticClassifier(0.01)
    model = make_pipeline(*steps).fit(*noisy_classes(3))
    assert_same_answers(model, QUERIES)
    assert_same_answers(model, QUERIES, options={"zipmap": False})
    assert "scores" in assert_same_answers(
        model, QUERIES, options={id(model[-1]): {"raw_scores": True}}
    )


@pytest.mark.parametrize(
    "search",
    [GridSearchCV, classic.FastGridSearchCV, partial(classic.FastRandomizedSearchCV, n_iter=2)],
)
def test_a_search_stands_for_its_best_model(search):
    X, y = sample(classic.SoftMarginSVM(), n_classes=3)
    svm = classic.SoftMarginSVM(kernel="rbf")
    outer = search(make_pipeline(StandardScaler(), svm), {"softmarginsvm__k": [0.01, 0.1]}, cv=2)
    assert_same_answers(outer.fit(X, y), QUERIES)
    inner = make_pipeline(StandardScaler(), search(svm, {"k": [0.01, 0.1]}, cv=2))
    assert_same_answers(inner.fit(X, y), QUERIES)
    with pytest.raises(ValueError, match="refit=False"):
        to_onnx(outer.set_params(refit=False).__sklearn_clone__().fit(X, y), X)


@these_models("logistic", "svm-regressor-rbf")
def test_a_frame_gives_an_input_for_each_column(model):
    X, y = sample(model)
    frame = pd.DataFrame(X, columns=["age", "income", "visits"])
    frame["visits"] = frame["visits"].round().astype(int)
    assert_same_answers(model.fit(frame, y), frame)
    frame["town"] = WORDS[np.arange(48) % 3]
    columns = make_column_transformer(
        (StandardScaler(), ["age", "income"]), (OneHotEncoder(), ["town"])
    )
    frame = frame.drop(columns="visits")
    assert_same_answers(make_pipeline(columns, model).fit(frame, y), frame)


@these_models("logistic", "soft-margin-rbf", "svm-regressor-rbf")
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-7), (np.float32, 1e-4)])
def test_an_encoder_may_come_before_the_numbers(model, dtype, tolerance):
    X, y = sample(model)
    frame = pd.DataFrame(X.astype(dtype), columns=["a", "b", "c"])
    frame["town"] = WORDS[np.arange(len(X)) % 3]
    columns = make_column_transformer((OneHotEncoder(), ["town"]), remainder=StandardScaler())
    pipeline = make_pipeline(columns, model.set_params(k=0.01)).fit(frame, y)
    assert list(assert_same_answers(pipeline, frame, tolerance).values())[-1].dtype == dtype


@these_models("logistic")
def test_a_dask_frame_is_refused_with_the_cure(model):
    X, y = sample(model)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    lazy = pytest.importorskip("dask.dataframe").from_pandas(frame)
    with pytest.raises(TypeError, match=r"Dask frame. Pass X.head"):
        to_onnx(model.fit(frame, y), lazy)


@these_models("logistic", "soft-margin-rbf")
def test_a_messy_frame_is_fed_in_its_own_types(model):
    X, y = sample(model)
    rows = np.arange(len(X))
    frame = pd.DataFrame(
        {
            "time": (1.7e9 + 100 * X[:, 0]).astype(int),
            "income": np.where(rows % 5, X[:, 1], np.nan),
            "age": pd.Series(X[:, 2].round(), dtype="Int64").mask(rows % 7 == 0),
            "code": np.where(rows % 11, rows % 4, -999),
            "member": rows % 2 == 0,
            "town": pd.Categorical(WORDS[rows % 3]),
            "rank": pd.Categorical(rows // 7 % 3 + 1),
        }
    )
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["time", "income", "age"]),
        (SimpleImputer(missing_values=-999), ["code"]),
        (OneHotEncoder(drop="first"), ["town", "rank"]),
        remainder="passthrough",
    )
    model = make_pipeline(columns, model.set_params(k=0.01)).fit(frame, y)
    assert_same_answers(model, frame, 1e-7)


@these_models("svm-regressor")
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_a_matrix_is_imputed_and_scaled_in_the_graphs_type(model, dtype):
    X, y = sample(model)
    X = (10 * X).astype(dtype)
    model = make_pipeline(SimpleImputer(), StandardScaler(), model).fit(X, y)
    assert_same_answers(model, X, 1e-4 if dtype == np.float32 else 1e-10)


@these_models("soft-margin-rbf")
def test_sparse_support_vectors_and_a_sparse_example(model):
    X, y = sample(model, n_classes=3)
    rows = sparse.csr_array(np.where(X > 0, X, 0))
    results = run(to_onnx(model.fit(rows, y), rows), QUERIES)
    assert_allclose(results["scores"], model.decision_function(QUERIES), atol=1e-10)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_model_with_no_support_vectors_is_its_constant():
    X, y = noisy_classes(2)
    model = classic.SVMRegressor(kernel="rbf", epsilon=5).fit(X, y)
    assert len(model.support_) == 0
    assert_same_answers(model, QUERIES)


@these_models("least-squares", "logistic", "soft-margin", "svm-regressor")
def test_a_linear_models_graph_holds_only_its_coefficients(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 40))
    graph = to_onnx(model.fit(X, (X[:, 0] + rng.normal(size=600) > 0).astype(int)), X).graph
    assert 41 <= sum(int(np.prod(tensor.dims)) for tensor in graph.initializer) <= 41 + 4


@these_models(*REFUSED)
def test_local_and_conformal_models_are_refused_by_name(model):
    X, y = sample(model)
    for fitted in (model.fit(X, y), make_pipeline(StandardScaler(), model).fit(X, y)):
        with pytest.raises(TypeError, match=f"{type(model).__name__} has no ONNX graph"):
            to_onnx(fitted, X)


@these_models("soft-margin")
def test_what_else_cannot_be_converted_is_named(model):
    X, y = sample(model)
    with pytest.raises(NotFittedError):
        to_onnx(model, X)
    with pytest.raises(ValueError, match="target_opset must be 14"):
        to_onnx(model.fit(X, y), X, target_opset=12)
    assert_same_answers(model, X, target_opset=14)
    with pytest.raises(ValueError, match="3 features"):
        to_onnx(model, X[:, :2])
    with pytest.raises(ValueError, match="kernel='precomputed'"):
        to_onnx(model.set_params(kernel="precomputed").fit(X @ X.T, y), X @ X.T)
    with pytest.raises(ValueError, match="kernel=<function"):
        to_onnx(model.set_params(kernel=lambda a, b: a @ b.T).fit(X, y), X)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize(
    "model",
    [classic.SoftMarginSVM(), classic.SoftMarginSVM(multi_class="ovr"), classic.SVMRegressor()],
    ids=str,
)
def test_a_model_on_landmarks_gives_the_same_answers(model, kernel):
    X, y = sample(model, n_classes=3)
    assert_same_answers(model.set_params(kernel=kernel, n_landmarks=8).fit(X, y), QUERIES)


def test_a_fit_with_an_offset_is_exported_only_at_a_given_one():
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(80, 2)), rng.normal(-1, 1, 80)
    y = X[:, 0] + offset + rng.logistic(size=80) > 0
    model = make_pipeline(classic.QuadraticFeatures(), classic.LogisticClassifier())
    model.fit(X, y.astype(int), logisticclassifier__offset=offset)
    for fixed in (0, -1.5):
        probabilities = run(to_onnx(model, X, offset=fixed), X)["probabilities"]
        assert_allclose(probabilities, model.predict_proba(X, offset=fixed))
    with pytest.raises(TypeError, match="LogisticClassifier was fitted with an offset"):
        to_onnx(model, X)
    with pytest.raises(ValueError, match="offset is for a LogisticClassifier"):
        to_onnx(classic.LeastSquaresRegressor().fit(X, offset), X, offset=0)

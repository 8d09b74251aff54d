"""Each column of a frame reaches its own input."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier
from sklearn_classic.export import to_onnx

from .runtime import onnx, onnxruntime

X = np.random.default_rng(0).normal(size=(40, 3))
TARGET = X @ [1, -2, 3]


def run_by_mapping(model, frame, output):
    """The names of the columns' inputs, and one output of the graph."""
    graph = to_onnx(model, frame)
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    input_of = json.loads(session.get_modelmeta().custom_metadata_map["input_of_column"])
    feed = {input_of[str(column)]: frame[[column]].to_numpy() for column in frame}
    return list(input_of.values()), session.run([output], feed)[0]


@pytest.mark.parametrize(
    ("columns", "inputs"),
    [
        (["a b", "a_b", "a_b1"], ["a_b2", "a_b", "a_b1"]),
        (["a b", "a-b", "1 é+"], ["a_b", "a_b1", "_1_é+"]),
        (["label", "label1", "probabilities"], ["label2", "label1", "probabilities1"]),
        (["constant", "cast", "concat"], ["constant", "cast", "concat"]),
        ([0, 1, 2], ["_0", "_1", "_2"]),
    ],
)
def test_no_input_has_the_name_of_another_column_or_of_an_output(columns, inputs):
    frame = pd.DataFrame(10 * X, columns=columns).astype({columns[0]: int})
    model = LogisticClassifier(k=1).fit(frame, TARGET > 0)
    names, probabilities = run_by_mapping(model, frame, "probabilities")
    assert names == inputs
    assert_allclose(probabilities, model.predict_proba(frame), atol=1e-10)


def test_a_column_transformer_finds_its_columns_in_any_order():
    frame = pd.DataFrame(X, columns=["a b", "a_b", "variable"])
    columns = make_column_transformer((StandardScaler(), ["a_b"]), remainder="passthrough")
    model = make_pipeline(columns, LeastSquaresRegressor()).fit(frame, TARGET)
    names, predicted = run_by_mapping(model, frame.iloc[:, ::-1], "variable")
    assert names[1:] == ["a_b", "a_b1"]
    assert_allclose(predicted.ravel(), TARGET, atol=1e-6)

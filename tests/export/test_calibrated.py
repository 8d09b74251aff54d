"""The graph of a calibrated classifier gives its probabilities."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from sklearn_classic import CalibratedClassifierLOO, SoftMarginSVM, SoftMarginSVMCV
from sklearn_classic.export import to_onnx

from ..catalogue import assert_close
from .runtime import assert_same_answers, run

SVM = SoftMarginSVM(kernel="rbf")
SCALED = make_pipeline(StandardScaler(), SVM)


def blobs(n_classes):
    return make_blobs(60, 3, centers=n_classes, cluster_std=4, random_state=0)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "estimator",
    [
        SoftMarginSVM(),
        SoftMarginSVM(kernel="rbf", multi_class="ovr"),
        SoftMarginSVM(kernel="rbf", n_landmarks=10),
        SoftMarginSVMCV([0.01, 0.1], cv="loo"),
        GridSearchCV(SVM, {"C": [1, 2]}, cv=2),
        GridSearchCV(SCALED, {"softmarginsvm__C": [1, 2]}, cv=2),
        make_pipeline(MaxAbsScaler(), "passthrough", SCALED),
    ],
    ids=["linear", "ovr", "landmarks", "cv", "search", "search of a pipeline", "pipelines"],
)
def test_each_kind_of_estimator(estimator, n_classes):
    X, y = blobs(n_classes)
    model = CalibratedClassifierLOO(estimator).fit(X, y)
    assert list(assert_same_answers(model, X + 0.1, 1e-6)) == ["label", "probabilities"]


@pytest.mark.parametrize("target_opset", [14, 18])
def test_both_slopes_are_in_the_raw_scores(target_opset):
    X, y = make_blobs(150, 2, centers=5, cluster_std=3, random_state=0)
    model = CalibratedClassifierLOO(SVM).fit(X, y)
    model.slopes_ = np.array([2.0, 3.0])
    graph = to_onnx(model, X, target_opset=target_opset, options={"raw_scores": True})
    assert_close(run(graph, X)["scores"], model.decision_function(X), 1e-10)


def test_a_pipeline_of_text_columns_inside_and_one_outside():
    X, y = blobs(3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(kind=["p", "q", "r"] * 20)
    columns = make_column_transformer((StandardScaler(), list("abc")), (OneHotEncoder(), ["kind"]))
    inside = CalibratedClassifierLOO(make_pipeline(columns, SVM))
    outside = make_pipeline(columns, CalibratedClassifierLOO(SCALED))
    for model in (inside, outside):
        assert_same_answers(model.fit(frame, y), frame, 1e-6)


def test_what_has_no_graph_is_refused_by_name():
    X, y = blobs(2)
    own_kernel = CalibratedClassifierLOO(SoftMarginSVM(kernel=lambda A, B: A @ B.T))
    with pytest.raises(ValueError, match=r"SoftMarginSVM with kernel=.* has no ONNX graph"):
        to_onnx(own_kernel.fit(X, y), X)
    members = [("svm", CalibratedClassifierLOO(SCALED))]
    ensemble = VotingClassifier(members, voting="soft", flatten_transform=False)
    with pytest.raises(TypeError, match=r"CalibratedClassifierLOO has no ONNX graph.*ensemble"):
        to_onnx(ensemble.fit(X, y), X)

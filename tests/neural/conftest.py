import numpy as np
import pytest

from sklearn_classic import NeuralNetClassifier, NeuralNetRegressor

from .problems import Problem


@pytest.fixture(params=["two classes", "three classes", "two targets"])
def problem(request):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(45, 4))
    scores = X @ rng.normal(size=(4, 3)) + rng.normal(size=(45, 3))
    if request.param == "two targets":
        y = scores[:, :2] * [1e5, 0.1] + [3e5, -7]
        return Problem(NeuralNetRegressor, X, y)
    n_classes = 2 if request.param == "two classes" else 3
    return Problem(NeuralNetClassifier, X, scores[:, :n_classes].argmax(axis=1))

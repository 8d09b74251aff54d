"""A parameter means the same as a NumPy number, such as `np.arange` puts in a grid."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

import sklearn_classic as classic

from ..catalogue import each_model, outputs, sample

# Numbers for the parameters that default to none, or that need another setting to have an effect.
FURTHER_MODELS = [
    classic.LogisticClassifier(C=0.5, class_weight={0: 2, 1: 0.5}, penalty_factor=[1, 0.5, 2]),
    classic.LeastSquaresRegressorCV(4, l1_ratio=0.5, cv=3, n_jobs=1),
    classic.PerceptronClassifier(shuffle=True, random_state=3),
    classic.SoftMarginSVM(C=2.0, kernel="poly", gamma=0.5, degree=2, coef0=1.0, cache_size=3000),
    classic.SoftMarginSVM(k=0.125, kernel="rbf", n_landmarks=20, random_state=1, max_iter=50),
    classic.SVMRegressor(C=2, epsilon=0.25, kernel="rbf", gamma=[0.5, 0.25, 1], cache_size=3000),
    classic.SoftMarginSVMCV(3, gammas=[0.25, 1], kernel="rbf", cv=2, cache_size=3000),
    classic.LocallyWeightedRegressor(tau=2, degree=2, k=0.125, robust_iter=2),
    classic.LocallyWeightedClassifier(span=0.75),
    classic.NeuralNetRegressor((100, 20), k=0.125, dropout=0.25, batch_size=16, max_iter=5),
    classic.NeuralNetClassifier(100, early_stopping=True, max_iter=127, random_state=0),
]


def narrowed(value):
    """Each number as the smallest NumPy type that holds it, or as float32."""
    if isinstance(value, bool):
        return np.bool_(value)
    if isinstance(value, int):
        return np.min_scalar_type(-abs(value) - 1).type(value)
    if isinstance(value, float):
        return np.float32(value)
    if isinstance(value, list | tuple):
        return type(value)(map(narrowed, value))
    if isinstance(value, dict):
        return {key: narrowed(item) for key, item in value.items()}
    return value


def widened(value):
    """The same numbers in Python's types."""
    if isinstance(value, list | tuple):
        return type(value)(map(widened, value))
    if isinstance(value, dict):
        return {key: widened(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def answers_and_warnings(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        answers = outputs(model.fit(X, y), X)
    return answers, [str(warning.message) for warning in caught]


def assert_numpy_numbers_act_as_pythons(model):
    X, y = sample(model, n_classes=3, n_rows=150)
    if getattr(model, "random_state", 0) is None:
        model = clone(model).set_params(random_state=0)
    given = narrowed(model.get_params())
    given.pop("estimator", None)  # The two models must not share it. Its parameters are given.
    model, twin = clone(model).set_params(**given), clone(model).set_params(**widened(given))
    answers, messages = answers_and_warnings(model, X, y)
    expected, expected_messages = answers_and_warnings(twin, X, y)
    assert_array_equal(answers, expected)
    assert messages == expected_messages
    assert all(model.get_params()[name] is value for name, value in given.items())


@each_model()
def test_every_number_may_be_numpys(model):
    assert_numpy_numbers_act_as_pythons(model)


@pytest.mark.parametrize("estimator", FURTHER_MODELS, ids=lambda model: type(model).__name__)
def test_every_number_of_further_settings_may_be_numpys(estimator):
    assert_numpy_numbers_act_as_pythons(estimator)


def test_an_array_of_small_integers_as_the_layers():
    model = classic.NeuralNetRegressor(np.array([100, 20], np.int8), max_iter=3, random_state=0)
    twin = clone(model).set_params(hidden_layer_sizes=(100, 20))
    X, y = sample(model)
    assert_array_equal(answers_and_warnings(model, X, y)[0], answers_and_warnings(twin, X, y)[0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("search", [GridSearchCV, classic.FastGridSearchCV])
def test_a_grid_of_numpy_integers(search):
    X, y = load_breast_cancer(return_X_y=True)
    grid = {"max_iter": np.arange(50, 52), "cache_size": np.array([3000], np.int32), "C": [1, 2]}
    found = search(classic.SoftMarginSVM(kernel="rbf"), grid, cv=2).fit(scale(X), y)
    assert found.cv_results_["mean_test_score"].min() > 0.95

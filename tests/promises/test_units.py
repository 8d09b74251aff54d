"""Years, incomes and Unix times give the optimum that tidy columns give."""

import numpy as np
import pytest
from sklearn.base import is_classifier

from ..catalogue import assert_close, outputs, refitted, sample, these_models

OFFSETS = np.array([1.7e9, 2010, 0])
SCALES = np.array([1e7, 5, 1e-6])

pytestmark = pytest.mark.filterwarnings("error")


def overlapping_sample(model):
    X, y = sample(model, n_classes=3, n_rows=90)
    noise = np.random.default_rng(1).normal(size=X.shape)
    # Eighths survive an offset exactly, so both fits are given the same problem.
    return np.round(8 * (X + 2 * noise * is_classifier(model))) / 8, y


@these_models("least-squares", "least-squares-classifier", "logistic", "local", "loess", "local-cv")
def test_a_model_with_no_penalty_is_the_same_in_any_units(model):
    model.set_params(**{"k": 0} if "k" in model.get_params() else {})
    X, y = overlapping_sample(model)
    raw = X * SCALES + OFFSETS
    assert_close(outputs(refitted(model, raw, y), raw), outputs(model.fit(X, y), X))


@these_models("perceptron")
def test_the_perceptron_separates_in_any_units(model):
    X, y = sample(model, n_classes=3)
    raw = X * SCALES + OFFSETS
    assert model.fit(raw, y).score(raw, y) == 1


@these_models(
    "least-squares",
    "logistic",
    "logistic-gd",
    "soft-margin",
    "soft-margin-rbf",
    "soft-margin-cv",
    "hard-margin",
    "hard-margin-rbf",
    "svm-regressor",
    "svm-regressor-rbf",
)
def test_a_penalised_model_ignores_offsets(model):
    X, y = sample(model, n_classes=3)
    X = np.round(8 * X) / 8
    if "gamma" in model.get_params() and model.kernel == "rbf":
        # "scale" reads the variance of all of X's values together, which offsets change.
        model.set_params(gamma=0.3)
    elif getattr(model, "k", None) == 0:
        model.set_params(k=0.1)
    shifted = X + OFFSETS
    assert_close(outputs(refitted(model, shifted, y), shifted), outputs(model.fit(X, y), X), 1e-5)


@these_models("least-squares", "least-squares-classifier", "logistic", "local", "loess", "local-cv")
@pytest.mark.parametrize("value", [0, 0.1, 1.7e9])
def test_a_constant_column_changes_nothing(model, value):
    X, y = overlapping_sample(model)
    wider = np.column_stack([X, np.full(len(X), value)])
    assert_close(outputs(refitted(model, wider, y), wider), outputs(model.fit(X, y), X))


@these_models("soft-margin", "hard-margin", "svm-regressor", "perceptron", "logistic-gd")
def test_a_constant_column_gets_no_coefficient(model):
    X, y = sample(model)
    model.fit(np.column_stack([X, np.full(len(X), 1.7e9)]), y)
    assert_close(model.coef_[..., :3], refitted(model, X, y).coef_)
    assert not model.coef_[..., 3].any()


@these_models("least-squares", "least-squares-classifier", "logistic")
def test_a_duplicate_column_changes_no_prediction(model):
    model.set_params(k=0)
    X, y = overlapping_sample(model)
    wider = X[:, [0, 1, 2, 0]]
    assert_close(outputs(refitted(model, wider, y), wider), outputs(model.fit(X, y), X))

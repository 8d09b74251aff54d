"""Every estimator, set up to fit small data quickly, for the tests that run over all of them."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier

import sklearn_classic as classic

_NETWORK = {"hidden_layer_sizes": (6,), "eta": 0.03, "batch_size": None, "random_state": 0}

# Each class once, and again for each parameter that takes it down another solver.
MODELS = {
    "least-squares": classic.LeastSquaresRegressor(),
    "least-squares-classifier": classic.LeastSquaresClassifier(),
    "logistic": classic.LogisticClassifier(k=1e-3),
    "logistic-gd": classic.LogisticClassifier(k=0.05, solver="gd", eta=0.5, max_iter=5000),
    "lasso": classic.LeastSquaresRegressor(0.05, l1_ratio=1.0),
    "logistic-l1": classic.LogisticClassifier(k=0.01, l1_ratio=0.5),
    "least-squares-cv": classic.LeastSquaresRegressorCV([1e-3, 10]),
    "logistic-cv": classic.LogisticClassifierCV([1e-3, 10], cv=2),
    "perceptron": classic.PerceptronClassifier(),
    "quadratic": classic.QuadraticFeatures(),
    "soft-margin": classic.SoftMarginSVM(),
    "soft-margin-rbf": classic.SoftMarginSVM(kernel="rbf"),
    "squared-hinge-ovr": classic.SoftMarginSVM(loss="squared_hinge", multi_class="ovr"),
    "ovr-rbf": classic.SoftMarginSVM(kernel="rbf", multi_class="ovr"),
    "outlier-detector": classic.SVMOutlierDetector(nu=0.3),
    "hard-margin": classic.HardMarginSVM(),
    "hard-margin-rbf": classic.HardMarginSVM(kernel="rbf"),
    "svm-regressor": classic.SVMRegressor(),
    "svm-regressor-rbf": classic.SVMRegressor(kernel="rbf"),
    "soft-margin-cv": classic.SoftMarginSVMCV([0.01, 10], cv=2),
    "svm-regressor-cv": classic.SVMRegressorCV([0.01, 10], epsilons=[0.1], cv=2),
    "calibrated": classic.CalibratedClassifierLOO(classic.SoftMarginSVM(kernel="rbf")),
    "conformal": classic.ConformalRegressorLOO(classic.SVMRegressor()),
    "local": classic.LocallyWeightedRegressor(),
    "loess": classic.LocallyWeightedRegressor(span=0.6),
    "local-cv": classic.LocallyWeightedRegressorCV(),
    "local-classifier": classic.LocallyWeightedClassifier(),
    "network-classifier": classic.NeuralNetClassifier(target_loss=0.05, max_iter=900, **_NETWORK),
    "network-regressor": classic.NeuralNetRegressor(tol=1e-2, max_iter=900, **_NETWORK),
}

# These repeat the ways of another entry, or fit it many times, so their tests are marked slow.
_SLOW = {
    "logistic-gd",
    "logistic-l1",
    "logistic-cv",
    "ovr-rbf",
    "soft-margin-cv",
    "svm-regressor-cv",
    "local-cv",
}


def each_model(where=lambda model: True, *, but=()):
    """Run a test on a fresh copy of each model that passes `where`, as its `model` fixture."""
    names = [name for name, model in MODELS.items() if where(model) and name not in but]
    return these_models(
        *(pytest.param(name, marks=[pytest.mark.slow] * (name in _SLOW)) for name in names)
    )


def these_models(*names):
    return pytest.mark.parametrize("model", names, indirect=True)


def predicts(model):
    return hasattr(model, "predict")


def is_wrapper(model):
    return hasattr(model, "estimator")


def is_supervised(model):
    return model.__sklearn_tags__().target_tags.required


def takes_sparse(model):
    return model.__sklearn_tags__().input_tags.sparse


def sample(model, *, n_classes=2, n_rows=48, seed=0):
    """Three columns, with classes that a line separates or with a noisy, slightly bent target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    if not is_classifier(model):
        return X, X @ [1.0, -2.0, 0.5] + 0.3 * X[:, 0] ** 2 + rng.normal(0, 0.2, n_rows)
    y = np.arange(n_rows) % n_classes
    return 0.4 * X + 3 * np.eye(3)[y], y


def outputs(model, X):
    """What a fitted model says of X, as the numbers that lie behind any labels."""
    method = next(m for m in ("decision_function", "predict", "transform") if hasattr(model, m))
    result = getattr(model, method)(X)
    return result.toarray() if hasattr(result, "toarray") else np.asarray(result)


def refitted(model, X, y, **fit_params):
    return clone(model).fit(X, y, **fit_params)


def assert_close(actual, expected, tolerance=1e-6):
    """Equal to within a share of the largest expected value."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())

"""Models that store more than coefficients, each with the calls that use what it stores.

A release records these with the calls, so that each later one can make the same calls again.
"""

import numpy as np
import pandas as pd
from scipy import sparse

import sklearn_classic as classic

COUNTS = {"weights": "frequency"}


def call(method, *args, **kwargs):
    return method, args, kwargs


def answer(model, method, args, kwargs):
    """What a call gives, as named arrays. For a call that goes on fitting, that is nothing."""
    result = getattr(model, method)(*args, **kwargs)
    if result is model:
        return {}
    if isinstance(result, classic.Summary):
        columns = ["estimate", "std_error", "p_value", "lower", "upper", "covariance"]
        return {name: getattr(result, name) for name in columns} | result.fit_statistics
    return result if isinstance(result, dict) else {"value": np.asarray(result)}


def _table(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, n_columns))
    y = np.sin(X.sum(axis=1)) + rng.normal(0, 0.2 + 0.05 * (X[:, 0] + 2))
    return X, y, rng.integers(1, 4, n_rows).astype(float)


def _local():
    settings = {
        "grid": (1, {"tau": 0.4, "surface": "interpolate"}),
        "grid-span": (1, {"span": 0.4, "degree": 2, "surface": "interpolate"}),
        "grid-surface": (2, {"tau": 1.5, "surface": "interpolate"}),
        "robust": (1, {"span": 0.4, "robust_iter": 2}),
        "noise": (2, {"tau": 0.8, "noise": "local"}),
        "grid-robust-noise": (
            1,
            {"tau": 0.4, "robust_iter": 2, "noise": "local", "surface": "interpolate"},
        ),
    }
    for name, (n_columns, parameters) in settings.items():
        X, y, weights = _table(90, n_columns)
        y[::30] += 3
        queries = np.vstack([0.9 * X[:6], X.max(axis=0) + 0.2])
        calls = [
            call("predict", queries),
            call("predict", queries, return_std=True),
            call("predict_interval", queries, kind="prediction"),
            call("local_slopes", queries),
            call("diagnostics"),
        ]
        targets = np.column_stack([y, y[::-1]]) if name == "robust" else y
        model = classic.LocallyWeightedRegressor(**parameters, **COUNTS)
        yield f"local-{name}", model.fit(X, targets, weights), calls
        if "noise" in name:
            # The first call for a band adds the residuals to what 0.1.0 pickles.
            model.predict_interval(queries)
            yield f"local-{name}-after-bands", model, calls


def _linear():
    X, y, weights = _table(80, 3)
    frame = pd.DataFrame(X * [1, 100, 0.01] + [0, 2000, 0], columns=["dose", "year", "share"])
    raw, two, three = frame.to_numpy(), y > 0, np.digitize(y, [-0.4, 0.4])
    for name, parameters, labels in [
        ("two", {}, two),
        ("three", {}, three),
        ("firth", {"firth": True}, two),
    ]:
        calls = [call("summary", **COUNTS), call("predict_proba", raw[:6])]
        if name != "firth":
            calls.append(call("summary", raw, labels, weights, cov_type="HC1", **COUNTS))
        model = classic.LogisticClassifier(**parameters).fit(raw, labels, weights)
        yield f"logistic-summary-{name}", model, calls
    model = classic.LogisticClassifier(k=0.01, warm_start=True).fit(X[:40], two[:40])
    yield "logistic-warm-start", model, [call("fit", X, two), call("decision_function", X[:6])]
    yield "least-squares-frame", classic.LeastSquaresRegressor().fit(frame, y), [call("summary")]
    calls = [
        call("summary", **COUNTS),
        call("summary", weights="precision"),
        call("summary", raw, y, weights, cov_type="HC1", **COUNTS),
        call("predict_interval", raw[:6], kind="prediction", **COUNTS),
    ]
    yield "least-squares-summary", classic.LeastSquaresRegressor().fit(raw, y, weights), calls


def _sparse_support_vectors():
    X, y, _ = _table(60, 8)
    X, three = sparse.csr_array(np.where(X > 0.5, X, 0)), np.digitize(y, [-0.4, 0.4])
    for kernel in ("linear", "rbf", "poly"):
        model = classic.SoftMarginSVM(kernel=kernel).fit(X, three)
        calls = [call("decision_function", rows) for rows in (X[:6], X[:6].toarray())]
        yield f"sparse-vectors-{kernel}", model, calls
    model = classic.SVMRegressor(kernel="rbf").fit(X, y)
    yield "sparse-vectors-regressor", model, [call("predict", X[:6])]


def _streams():
    X, y, _ = _table(90, 3)
    three = np.digitize(y, [-0.4, 0.4])
    network = {"hidden_layer_sizes": (5,), "batch_size": 10, "random_state": 0}
    classifiers = {
        "least-squares-classifier": classic.LeastSquaresClassifier(k=0.01),
        "perceptron": classic.PerceptronClassifier(batch_size=1, random_state=0),
        "network-adam": classic.NeuralNetClassifier(**network),
        "network-momentum": classic.NeuralNetClassifier(optimizer="sgd", momentum=0.9, **network),
    }
    for name, model in classifiers.items():
        model.partial_fit(X[:50], three[:50], classes=[0, 1, 2])
        scores = call("decision_function", X[:6])
        yield f"stream-{name}", model, [scores, call("partial_fit", X[50:], three[50:]), scores]
    calls = [call("predict", X[:6]), call("partial_fit", X[50:], y[50:]), call("predict", X[:6])]
    model = classic.LeastSquaresRegressor().partial_fit(X[:50], y[:50])
    yield "stream-least-squares", model, [*calls, call("summary")]
    model = classic.NeuralNetRegressor(**network).partial_fit(X[:50], y[:50])
    yield "stream-network-regressor", model, calls


def examples():
    """Each as (name, fitted model, calls). Pickle one before asking for the next."""
    for family in (_local, _linear, _sparse_support_vectors, _streams):
        yield from family()


def summary():
    X, y, _ = _table(30, 2)
    return classic.LeastSquaresRegressor().fit(X, y).summary(feature_names=["dose", "age"])

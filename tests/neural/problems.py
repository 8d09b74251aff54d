"""Small problems to train on, and comparisons of the networks that come of them."""

import pickle
from dataclasses import dataclass

import numpy as np
from numpy.testing import assert_allclose
from sklearn.base import is_classifier

CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
XOR = [0, 1, 1, 0]


@dataclass
class Problem:
    kind: type
    X: np.ndarray
    y: np.ndarray

    def model(self, **params):
        """A small seeded network that runs a fixed number of epochs."""
        small = {"hidden_layer_sizes": (6, 5), "batch_size": 8, "max_iter": 3, "tol": None}
        return self.kind(**{**small, "random_state": 0, **params})

    def fit(self, sample_weight=None, **params):
        return self.model(**params).fit(self.X, self.y, sample_weight)

    def partial_fit(self, model, rows=slice(None), sample_weight=None):
        extra = {"classes": np.unique(self.y)} if is_classifier(model) else {}
        return model.partial_fit(self.X[rows], self.y[rows], sample_weight=sample_weight, **extra)


def parameters(model):
    return model.coefs_ + model.intercepts_


def assert_same_network(one, other, rtol=0):
    """By default, to the last bit."""
    for left, right in zip(parameters(one), parameters(other), strict=True):
        assert_allclose(left, right, rtol=rtol, atol=rtol * np.abs(right).max())
    assert_allclose(one.loss_curve_, other.loss_curve_, rtol=rtol)


def reloaded(model):
    return pickle.loads(pickle.dumps(model))

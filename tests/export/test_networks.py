"""A network's graph, on columns in raw units."""

import numpy as np
import pytest

from sklearn_classic import NeuralNetClassifier, NeuralNetRegressor

from ..neural.test_standardizing import BRIEF, MISSING, raw_table
from .runtime import assert_same_answers


@pytest.mark.parametrize("kind", [NeuralNetClassifier, NeuralNetRegressor])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-10)])
@pytest.mark.parametrize("has_wild_values", [False, True])
def test_unix_times_and_wild_values_survive(kind, dtype, tolerance, has_wild_values):
    X, y = raw_table()
    if has_wild_values:
        X[:2, 1] = MISSING, -MISSING
    X = X.astype(dtype)
    assert_same_answers(kind(**BRIEF).fit(X, y > 0), X, tolerance)


def test_a_float64_network_takes_unix_times_in_float32():
    X, y = raw_table()
    assert_same_answers(NeuralNetRegressor(**BRIEF).fit(X, y), X.astype(np.float32), 1e-5)

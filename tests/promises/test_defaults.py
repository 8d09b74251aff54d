"""With no arguments, a model is right on a raw table, however awkward its columns are."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_wine, make_friedman1
from sklearn.model_selection import train_test_split

from sklearn_classic.tour.no_arguments import CLASSIFIERS, REGRESSORS

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::sklearn_classic.exceptions.SeparationWarning"),
]


def with_codes(X):
    """A code for "missing" in one row of thirty, in a column that matters."""
    X = X.copy()
    X[::30, 0] = 9999999999
    return X


TABLES = {
    "raw": lambda X: X,
    "tiny": lambda X: X * 1e-9,
    "huge": lambda X: X * 1e9,
    "constants": lambda X: np.c_[X, np.zeros(len(X)), np.full(len(X), 2026)],
    "Unix times": lambda X: np.c_[1.7e9 + 1e5 * X[:, 0], X[:, 1:]],
    "codes": with_codes,
}


@pytest.mark.parametrize("awkward", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("default", [pair.ours for pair in CLASSIFIERS + REGRESSORS], ids=repr)
def test_a_default_model_scores_well_on_held_out_rows(default, awkward):
    model = clone(default)
    if "random_state" in model.get_params() and "kernel" not in model.get_params():
        model.set_params(random_state=0)
    if is_classifier(model):
        X, y = load_wine(return_X_y=True)
        least = 0.93
    else:
        X, y = make_friedman1(400, n_features=5, noise=0.5, random_state=0)
        X = X * [1, 1000, 0.01, 50, 1e5]
        y = 1e4 * y
        least = 0.8
    X, X_test, y, y_test = train_test_split(awkward(X), y, random_state=0)
    assert model.fit(X, y).score(X_test, y_test) > least

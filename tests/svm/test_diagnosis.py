"""A given gamma or C that learns nothing gives a warning, with a cure that works."""

import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits

from sklearn_classic import HardMarginSVM, SoftMarginSVM, SVMOutlierDetector, SVMRegressor
from sklearn_classic.exceptions import NotSeparableWarning

from . import twin

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "model",
    [
        SoftMarginSVM(kernel="rbf"),
        SoftMarginSVM(kernel="rbf", n_landmarks=30),
        SoftMarginSVM(kernel="rbf", n_landmarks=300),
        HardMarginSVM(kernel="rbf"),
        SVMRegressor(kernel="rbf"),
        SVMOutlierDetector(),
    ],
    ids=str,
)
@pytest.mark.parametrize(("load", "gamma"), [(load_digits, 1), (load_breast_cancer, "auto")])
def test_a_kernel_that_reaches_no_other_row_is_reported(model, load, gamma):
    X, y = load(return_X_y=True)
    X, y = X[y < 2][:300], y[y < 2][:300]
    with pytest.warns(UserWarning, match="learned nothing.*Leave gamma out"):
        clone(model).set_params(gamma=gamma).fit(X, y)
    clone(model).fit(X, y)


def test_a_narrow_kernel_that_still_predicts_well_is_not_reported():
    X, y = load_digits(return_X_y=True)
    model = SoftMarginSVM(kernel="rbf", gamma=0.003).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.9


def test_a_narrow_kernel_on_rows_that_repeat_is_a_sound_table_of_them():
    X, y = twin.blobs(40)
    model = SoftMarginSVM(kernel="rbf", gamma=1e4)
    assert model.fit(X.repeat(2, axis=0), y.repeat(2)).score(X, y) == 1
    assert model.fit(X, y, np.full(40, 2)).score(X, y) == 1


@pytest.mark.parametrize("params", [{}, {"kernel": "rbf"}, {"kernel": "rbf", "n_landmarks": 30}])
def test_a_c_of_1_on_dollars_is_reported(params):
    X, _ = twin.blobs(200)
    dollars = 2e5 + 5e4 * X[:, 0]
    with pytest.warns(UserWarning, match="learned nothing.*Leave C and k out"):
        SVMRegressor(C=1, **params).fit(X, dollars)
    assert SVMRegressor(**params).fit(X, dollars).score(X, dollars) > 0.8


def test_a_small_c_that_wide_columns_make_up_for_is_not_reported():
    X, _ = twin.blobs(200)
    dollars = 2e5 + 5e4 * X[:, 0]
    assert SVMRegressor(C=1).fit(1000 * X, dollars).score(1000 * X, dollars) > 0.9


def test_a_hard_margins_fallback_that_predicts_one_class_is_reported():
    warnings.simplefilter("ignore", NotSeparableWarning)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = X[:, 0] + 1.5 * rng.normal(size=300) > 2.5
    with pytest.warns(UserWarning, match="learned nothing from X about class True.*balanced"):
        HardMarginSVM().fit(X, y)
    assert HardMarginSVM(class_weight="balanced").fit(X, y).predict(X[y]).mean() > 0.6

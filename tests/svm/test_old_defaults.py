"""A pickle of an earlier release keeps the defaults that it was made with."""

import pickle

import pytest
from sklearn.base import clone

from sklearn_classic import SVMRegressor

from ..compatibility.record import RELEASES
from . import twin

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def released(name):
    return pickle.loads((RELEASES / "0.3.0" / f"{name}.pickle").read_bytes())[0]["model"]


@pytest.mark.parametrize(
    "name",
    ["soft-margin-rbf", "hard-margin-rbf", "svm-regressor-rbf", "outlier-detector", "landmarks-cv"],
)
def test_an_old_rbf_model_is_refitted_with_scale(name):
    X, y = twin.blobs(30)
    X = X * [10, 1, 0.1]
    assert clone(released(name)).fit(X, y).gamma_ == pytest.approx(1 / (3 * X.var()))


def test_an_old_regressor_keeps_its_c_and_epsilon():
    old = released("svm-regressor")
    X, y = twin.blobs(30)
    for model in (old, clone(old).fit(X, 1000 * y)):
        assert (model.C_, model.epsilon_) == (1, 0.1)


def test_an_old_regressor_with_a_k_gains_no_c():
    state = {**SVMRegressor(k=0.5, epsilon=0.1).__getstate__(), "_format_version": 2}
    old = SVMRegressor()
    old.__setstate__(state)
    assert (old.k, old.C) == (0.5, None)


def test_an_old_linear_model_is_refitted_with_no_warning_of_its_gamma(recwarn):
    model = released("soft-margin")
    recwarn.clear()
    model.fit(*twin.blobs(30))
    assert not recwarn.list

import copy
import pickle

import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sklearn_classic import LeastSquaresRegressor
from sklearn_classic.core import pickling
from sklearn_classic.core.pickling import FORMAT_VERSION

from ..catalogue import each_model, is_wrapper, outputs, sample
from ..compatibility.subclasses import OWN_STATE_METHODS, as_subclass

# Where a state from before a parameter was added, or set, needs another value than today's default.
OLD_VALUES = {
    "LocallyWeightedRegressor": {"k": 0, "weights": "frequency"},
    "LocallyWeightedRegressorCV": {"k": 0, "weights": "frequency"},
    "NeuralNetClassifier": {"standardize": False},
    "NeuralNetRegressor": {"standardize": False},
    "SVMRegressor": {"C": 1},
}


class Tagged(LeastSquaresRegressor):
    def __init__(self, tag):
        super().__init__()
        self.tag = tag


def loaded(cls, state):
    model = cls.__new__(cls)
    model.__setstate__(state)
    return model


@each_model()
def test_the_state_carries_the_version_and_the_model_does_not(model):
    model.fit(*sample(model))
    assert model.__getstate__()["_format_version"] == FORMAT_VERSION
    assert not hasattr(model, "_format_version")
    assert not hasattr(pickle.loads(pickle.dumps(model)), "_format_version")


@each_model()
def test_a_newer_format_is_refused(model):
    state = model.__getstate__() | {"_format_version": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match=f"{type(model).__name__} .* Upgrade sklearn_classic"):
        loaded(type(model), state)


@each_model(lambda model: not is_wrapper(model))
def test_an_unfitted_state_with_no_version_gains_the_parameters_that_it_lacks(model):
    cls = type(model)
    expected = cls().get_params() | OLD_VALUES.get(cls.__name__, {})
    assert loaded(cls, {}).get_params() == expected


def test_a_subclass_is_migrated_as_its_parent_is():
    model = loaded(Tagged, {"tag": "mine", "k": 2.0})
    assert (model.tag, model.k, model.fit_intercept) == ("mine", 2.0, True)


@each_model()
@pytest.mark.parametrize("mixin", OWN_STATE_METHODS)
@pytest.mark.parametrize("duplicate", [copy.copy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_subclass_with_its_own_getstate_is_not_migrated(model, mixin, duplicate, monkeypatch):
    X, y = sample(model, n_classes=3)
    model = as_subclass(model, mixin).fit(X, y)
    expected = outputs(model, X)
    # Any migration would now fail, as one to a later format might.
    monkeypatch.setattr(pickling, "_MIGRATIONS", None)
    assert_array_equal(outputs(duplicate(model), X), expected)


@each_model(lambda model: not is_wrapper(model))
def test_a_subclass_with_its_own_getstate_pickles_the_state_that_its_parent_does(model):
    X, y = sample(model, n_classes=3)
    saved = as_subclass(model).fit(X, y).__reduce_ex__(4)[2]
    assert set(saved) - {"_fitted_names_"} == set(model.fit(X, y).__getstate__()) - {
        "_sklearn_version"
    }
    assert b"sklearn_classic" not in pickle.dumps(saved)


def test_a_subclass_with_its_own_getstate_pickles_after_a_sparse_fit():
    model = as_subclass(LeastSquaresRegressor(0.1))
    X, y = sample(model)
    model.fit(sparse.csr_array(X), y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))

"""A weight is a count of rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import metadata_routing

from ..catalogue import assert_close, each_model, is_supervised, outputs, predicts, refitted, sample

# Their folds are drawn from the rows, so repeating a row changes them.
DRAWS_ROWS = ["soft-margin-cv", "svm-regressor-cv"]


@each_model(predicts, but=DRAWS_ROWS)
def test_weights_equal_deleted_and_repeated_rows(model):
    X, y = sample(model, n_classes=3)
    counts = np.random.default_rng(1).integers(0, 4, len(y))
    repeated = refitted(model, X.repeat(counts, axis=0), y.repeat(counts))
    assert_close(outputs(model.fit(X, y, sample_weight=counts), X), outputs(repeated, X))


@each_model(predicts, but=DRAWS_ROWS)
def test_a_wild_row_of_weight_zero_plays_no_part(model):
    X, y = sample(model)
    clean = refitted(model, X[1:], y[1:])
    X[0] = 1e9
    y[0] = y[0] if is_classifier(model) else 1e9
    model.fit(X, y, sample_weight=np.arange(len(y)) > 0)
    assert_close(outputs(model, X[1:]), outputs(clean, X[1:]))


# Leave-one-out takes away one observation, and a class weight does not count observations.
@each_model(is_classifier, but=[*DRAWS_ROWS, "calibrated"])
def test_class_weights_multiply_sample_weights(model):
    X, y = sample(model, n_classes=3)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    expected = refitted(model, X, y, sample_weight=weights * np.where(y == 1, 3, 1))
    model.set_params(class_weight={1: 3}).fit(X, y, sample_weight=weights)
    assert_close(outputs(model, X), outputs(expected, X))


@each_model(is_classifier, but=DRAWS_ROWS)
def test_a_class_of_weight_zero_is_as_if_deleted(model):
    X, y = sample(model, n_classes=3)
    expected = refitted(model, X[y > 0], y[y > 0])
    model.fit(X, y, sample_weight=y > 0)
    assert_array_equal(model.classes_, [1, 2])
    assert_close(outputs(model, X), outputs(expected, X))


@each_model(lambda model: "kernel" in model.get_params())
def test_support_indices_point_into_the_callers_rows(model):
    X, y = sample(model, n_classes=3)
    weights = np.arange(len(y)) % 4
    model.fit(X, y, sample_weight=weights)
    assert_array_equal(X[model.support_], model.support_vectors_)
    assert weights[model.support_].all()


@each_model(lambda model: hasattr(model, "partial_fit"))
def test_a_later_chunk_with_no_weight_changes_nothing(model):
    X, y = sample(model)
    first = {"classes": [0, 1]} if is_classifier(model) else {}
    with pytest.raises(ValueError, match="zero in every row"):
        model.partial_fit(X, y, sample_weight=np.zeros(48), **first)
    before = pickle.dumps(model.partial_fit(X, y, **first))
    assert model.partial_fit(X + 1, y, sample_weight=np.zeros(48)) is model
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X, y * np.nan, sample_weight=np.zeros(48))
    if is_classifier(model):
        before = pickle.dumps(model.set_params(class_weight={0: 0, 1: 1}))
        assert pickle.dumps(model.partial_fit(X[y == 0], y[y == 0])) == before


@each_model(is_supervised)
@pytest.mark.skipif(
    not hasattr(metadata_routing, "AutoRequestMixin"), reason="new in scikit-learn 1.10"
)
def test_routing_passes_weights_unasked_as_it_does_to_the_built_ins(model):
    X, y = sample(model)
    weights = 1.0 + np.arange(len(y)) % 3
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(clone(model)).fit(X, y, sample_weight=weights)
        assert_close(outputs(routed[-1], X), outputs(model.fit(X, y, sample_weight=weights), X))

"""Every estimator survives skops, given `trusted_types()`."""

import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.model_selection import KFold

from sklearn_classic import FastGridSearchCV, SoftMarginSVMCV
from sklearn_classic.export import trusted_types

from ..catalogue import each_model, outputs, sample, takes_sparse, these_models
from ..svm.twin import raw_blobs


def reloaded(model):
    return skops.io.loads(skops.io.dumps(model), trusted=trusted_types())


@each_model()
def test_a_model_of_a_frame_with_text_labels_predicts_the_same(model):
    X, y = sample(model, n_classes=3)
    frame = pd.DataFrame(X, columns=["age", "income", "visits"])
    model.fit(frame, pd.Series(y).astype(str) if is_classifier(model) else y)
    twin = reloaded(model)
    assert_array_equal(outputs(twin, frame), outputs(model, frame))
    assert_array_equal(outputs(twin.fit(frame, y), frame), outputs(model.fit(frame, y), frame))


@each_model(takes_sparse)
def test_a_model_of_sparse_rows_predicts_the_same(model):
    X, y = sample(model)
    model.fit(sparse.csr_array(X), y)
    assert_array_equal(outputs(reloaded(model), X), outputs(model, X))


@each_model(lambda model: hasattr(model, "partial_fit"))
def test_a_stream_goes_on(model):
    X, y = sample(model)
    model.partial_fit(X, y, **{"classes": [0, 1]} if is_classifier(model) else {})
    twin = reloaded(model)
    assert_array_equal(outputs(twin.partial_fit(X, y), X), outputs(model.partial_fit(X, y), X))


@each_model(lambda model: type(model).__name__ == "LeastSquaresRegressor")
def test_nothing_of_ours_is_trusted_unasked(model):
    with pytest.raises(TypeError, match="LeastSquaresRegressor"):
        skops.io.loads(skops.io.dumps(model))


@these_models("logistic")
@pytest.mark.parametrize("options", [{}, {"scoring": "neg_log_loss", "cv": KFold(2)}], ids=str)
def test_a_search_predicts_the_same(model, options):
    X, y = sample(model)
    search = FastGridSearchCV(model, {"k": [0.01, 1]}, **options).fit(X, y)
    saved = skops.io.dumps(search)
    # scikit-learn's splitters and scorers are for the caller to trust, as in GridSearchCV.
    theirs = skops.io.get_untrusted_types(data=saved) if options else []
    trusted = trusted_types() + [name for name in theirs if name.startswith("sklearn.")]
    assert skops.io.loads(saved, trusted=trusted).score(X, y) == search.score(X, y)


def test_an_svm_with_a_gamma_for_each_column_predicts_the_same():
    X, y = raw_blobs(40)
    model = SoftMarginSVMCV([0.01], cv=2, kernel="rbf").fit(X, y)
    twin = reloaded(model)
    assert_array_equal(outputs(twin, X), outputs(model, X))
    assert_array_equal(twin.cv_results_["param_gamma"][1], model.cv_results_["param_gamma"][1])

"""A logistic model that was fitted with an offset never goes without one in silence."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.metadata_routing import get_routing_for_object

from sklearn_classic import FastGridSearchCV, LogisticClassifier

rng = np.random.default_rng(0)
X, OFFSET = rng.normal(size=(300, 2)), rng.normal(-1, 2, 300)
y = X[:, 0] + OFFSET + rng.logistic(size=300) > 0
each_search = pytest.mark.parametrize("search", [GridSearchCV, FastGridSearchCV])


@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "predict_log_proba", "decision_function", "score"]
)
def test_the_offset_is_required_and_0_leaves_it_out(method):
    model = pickle.loads(pickle.dumps(LogisticClassifier().fit(X, y, offset=OFFSET)))
    call = getattr(model, method)
    data = (X, y) if method == "score" else (X,)
    with pytest.raises(ValueError, match=rf"so {method} needs one too.*offset=0"):
        call(*data)
    assert_allclose(call(*data, offset=0), call(*data, offset=np.zeros(300)))
    assert_allclose(call(*data, offset=-2), call(*data, offset=np.full(300, -2)))


@pytest.mark.parametrize("offset", [None, 0])
def test_a_new_fit_without_an_offset_needs_none(offset):
    model = LogisticClassifier(warm_start=True).fit(X, y, offset=OFFSET).fit(X, y, offset=offset)
    assert model.score(X, y) == LogisticClassifier().fit(X, y).score(X, y)


def test_score_is_the_weighted_accuracy_with_the_offset():
    model = LogisticClassifier().fit(X, y, offset=OFFSET)
    is_right = (X @ model.coef_[0] + model.intercept_ + OFFSET > 0) == y
    weights = np.arange(300)
    expected = np.average(is_right, weights=weights)
    assert model.score(X, y, weights, offset=OFFSET) == pytest.approx(expected)


def test_one_number_keeps_a_dask_array_lazy():
    da = pytest.importorskip("dask.array")
    model = LogisticClassifier().fit(X, y, offset=OFFSET)
    scores = model.decision_function(da.from_array(X, chunks=(100, 2)), offset=0)
    assert_allclose(scores.compute(), X @ model.coef_[0] + model.intercept_)


@each_search
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_routing_takes_the_offset_to_each_fold(search, in_pipeline):
    expected = [
        LogisticClassifier()
        .fit(X[train], y[train], offset=OFFSET[train])
        .score(X[test], y[test], offset=OFFSET[test])
        for train, test in KFold(3).split(X)
    ]
    with config_context(enable_metadata_routing=True):
        model = LogisticClassifier().set_fit_request(offset=True).set_score_request(offset=True)
        grid = {"k": [1e-9, 1e-10]}
        if in_pipeline:
            model = make_pipeline(StandardScaler(), model)
            grid = {"logisticclassifier__k": grid["k"]}
        scoring = None
        if not get_routing_for_object(check_scoring(model)).consumes("score", ["offset"]):
            # In scikit-learn 1.6, a Pipeline's default scorer lacks the requests of its steps.
            scoring = check_scoring(model).set_score_request(offset=True)
        fitted = search(model, grid, scoring=scoring, cv=KFold(3), error_score="raise")
        fitted.fit(X, y, offset=OFFSET)
        assert_allclose(fitted.cv_results_["mean_test_score"], np.mean(expected))
        scores = cross_val_score(
            model, X, y, scoring=scoring, cv=KFold(3), params={"offset": OFFSET}
        )
        assert_allclose(scores, expected)
        whole = LogisticClassifier().fit(X, y, offset=OFFSET).score(X, y, offset=OFFSET)
        assert fitted.score(X, y, offset=OFFSET) == whole


@each_search
@pytest.mark.parametrize("scoring", [None, "accuracy", "neg_log_loss"])
def test_a_search_without_routing_says_what_to_do(search, scoring):
    model = search(LogisticClassifier(), {"C": [1, 2]}, scoring=scoring, error_score="raise")
    with pytest.raises(ValueError, match=r"enable_metadata_routing=True.*set_score_request"):
        model.fit(X, y, offset=OFFSET)

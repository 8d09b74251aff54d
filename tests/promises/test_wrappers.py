"""The estimators that wrap another one take a Pipeline or a search for it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.utils import get_tags

import sklearn_classic as classic

from ..catalogue import assert_close, each_model, is_wrapper, outputs, refitted, sample

WEIGHTS = 1.0 + np.arange(48) % 3


class Jitter(TransformerMixin, BaseEstimator):
    """It moves the rows in `fit_transform` alone."""

    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def fit_transform(self, X, y=None):
        return self.fit(X).transform(X) + np.random.default_rng(0).normal(0, 0.3, X.shape)

    def transform(self, X):
        return X


def around(model, estimator):
    return type(model)(estimator)


def answers(model, X):
    """All that depends on the leave-one-out scores."""
    return model.predict_log_proba(X) if is_classifier(model) else model.predict_interval(X, 0.8)


def composites(inner):
    """Each way to hold `inner` behind a Jitter. The searches have nothing to choose."""
    pipeline = Pipeline([("jitter", Jitter()), ("svm", inner)])
    if get_config()["enable_metadata_routing"] and hasattr(pipeline, "set_score_request"):
        pipeline.set_score_request(sample_weight=True)  # scikit-learn 1.6 needs this.
    return [
        pipeline,
        make_pipeline("passthrough", make_pipeline(pipeline)),
        make_pipeline(Jitter(), GridSearchCV(inner, {}, cv=2)),
        GridSearchCV(pipeline, {}, cv=2),
        classic.FastGridSearchCV(pipeline, {}, cv=2),
    ]


@each_model(is_wrapper)
@pytest.mark.parametrize(("weights", "routing"), [(None, False), (WEIGHTS, False), (WEIGHTS, True)])
@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_the_last_step_is_scored_on_the_rows_and_weights_that_it_got(model, weights, routing):
    X, y = sample(model, n_classes=3)
    expected = answers(refitted(model, Jitter().fit_transform(X), y, sample_weight=weights), X)
    with config_context(enable_metadata_routing=routing):
        if routing:  # A search needs these, as it does alone.
            model.estimator.set_fit_request(sample_weight=True)
            model.estimator.set_score_request(sample_weight=True)
        for composite in composites(model.estimator):
            assert_close(answers(around(model, composite).fit(X, y, weights), X), expected)


@each_model(is_wrapper)
@pytest.mark.parametrize("request_", [True, False])
def test_under_routing_an_earlier_step_gets_the_weights_by_request(model, request_):
    X, y = sample(model)
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=request_)
        fitted = around(model, make_pipeline(scaler, model.estimator)).fit(X, y, WEIGHTS)
    rows = StandardScaler().fit(X, sample_weight=WEIGHTS if request_ else None).transform(X)
    assert_close(answers(fitted, X), answers(model.fit(rows, y, WEIGHTS), rows))


@each_model(is_wrapper)
def test_a_frame_with_text_and_gaps_goes_to_a_cached_pipeline(model, tmp_path):
    X, y = sample(model)
    frame = pd.DataFrame(X, columns=list("abc")).assign(kind=list("pqr") * 16)
    frame.loc[0, "c"] = np.nan
    columns = make_column_transformer((TargetEncoder(), ["kind"]), remainder=SimpleImputer())
    pipeline = make_pipeline(columns, model.estimator, memory=str(tmp_path))
    fitted = around(model, pipeline).fit(frame, y)
    assert fitted.score(frame, y) > 0.9
    assert_array_equal(fitted.feature_names_in_, frame.columns)
    assert not hasattr(model.estimator, "n_features_in_")


@each_model(is_wrapper)
def test_a_list_of_texts_goes_to_a_pipeline(model):
    texts = [f"{word} number{row}" for row, word in enumerate(["bad", "good"] * 10)]
    fitted = around(model, make_pipeline(TfidfVectorizer(), model.estimator)).fit(
        texts, [0, 1] * 10
    )
    assert_array_equal(fitted.predict(["bad", "good"]).round(), [0, 1])


@each_model(is_wrapper)
def test_a_cv_estimator_stands_for_its_choice(model):
    X, y = sample(model, n_classes=3)
    search = classic.SoftMarginSVMCV if is_classifier(model) else classic.SVMRegressorCV
    fitted = around(model, search([0.01, 0.1], cv="loo")).fit(X, y)
    chosen = type(model.estimator)(**fitted.estimator_.best_params_)
    assert_close(answers(fitted, X), answers(around(model, chosen).fit(X, y), X))


@each_model(is_wrapper)
@pytest.mark.parametrize("search", [GridSearchCV, classic.FastGridSearchCV])
@pytest.mark.filterwarnings("ignore:.*learned nothing from X")
def test_a_search_reaches_the_estimators_parameters(model, search):
    X, y = sample(model)
    found = search(model, {"estimator__k": [0.01, 1e6]}, cv=2).fit(X, y)
    assert found.best_params_ == {"estimator__k": 0.01}
    assert_close(outputs(found, X), outputs(model.set_params(estimator__k=0.01).fit(X, y), X))


@each_model(is_wrapper)
def test_a_precomputed_kernel_is_cut_into_folds_as_one(model):
    X, y = sample(model)
    linear = clone(model).set_params(estimator__kernel="linear")
    model.set_params(estimator__kernel="precomputed")
    assert get_tags(model).input_tags.pairwise
    assert_close(cross_val_score(model, X @ X.T, y, cv=2), cross_val_score(linear, X, y, cv=2))


@each_model(is_wrapper)
def test_a_model_that_cannot_serve_is_refused_by_name_before_any_fit(model):
    def never(X):
        pytest.fail("A step was fitted.")

    other_kind = classic.SVMRegressor() if is_classifier(model) else classic.SoftMarginSVM()
    for last, message in [
        (SVC(), "^SVC has no leave-one-out"),
        (GridSearchCV(classic.HardMarginSVM(), {}), "^HardMarginSVM has no leave-one-out"),
        (GridSearchCV(model.estimator, {}, refit=False), "^GridSearchCV.*refit=True"),
        (other_kind, f"as its estimator; got {type(other_kind).__name__}"),
    ]:
        with pytest.raises(TypeError, match=message):
            around(model, make_pipeline(FunctionTransformer(never), last)).fit(*sample(model))

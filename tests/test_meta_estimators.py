"""Our models inside scikit-learn's own tools."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    StackingClassifier,
    StackingRegressor,
)
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFE
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    KFold,
    RandomizedSearchCV,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_classic import LeastSquaresRegressor, QuadraticFeatures

from .catalogue import (
    assert_close,
    each_model,
    is_supervised,
    outputs,
    predicts,
    refitted,
    sample,
    these_models,
)

GOOD_SCORE = 0.7


def test_quadratic_features_name_their_columns_in_a_column_transformer():
    frame = pd.DataFrame({"u": np.arange(12.0), "kind": ["a", "b", "c"] * 4})
    y = frame.u**2 + 5 * (frame.kind == "b")
    columns = make_column_transformer(
        (QuadraticFeatures(), ["u"]),
        (OneHotEncoder(drop="first", sparse_output=False), ["kind"]),
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    model = make_pipeline(columns, LeastSquaresRegressor()).fit(frame, y)[-1]
    assert model.feature_names_in_.tolist() == ["u", "u^2", "kind_b", "kind_c"]
    assert_allclose(model.coef_, [0, 1, 5, 0], atol=1e-10)


@each_model(predicts)
def test_a_pipeline_equals_its_steps_run_by_hand(model):
    X, y = sample(model)
    frame = pd.DataFrame(X, columns=list("abc")).assign(note="ignored")
    pipeline = make_pipeline(make_column_transformer((StandardScaler(), list("abc"))), model)
    scaled = StandardScaler().fit_transform(X)
    expected = outputs(refitted(model, scaled, y), scaled)
    assert_close(outputs(pipeline.fit(frame, y), frame), expected)


@pytest.mark.parametrize(
    ("model", "knob", "good", "bad"),
    [
        ("least-squares", "k", 1e-3, 1e3),
        ("svm-regressor-rbf", "k", 1e-3, 1e3),
        ("local", "tau", 1.5, 0.01),
        ("network-regressor", "eta", 0.03, 1e-9),
    ],
    indirect=["model"],
)
def test_each_kind_of_search_finds_the_good_value(model, knob, good, bad):
    X, y = sample(model, n_rows=120)
    pipeline = make_pipeline(StandardScaler(), model)
    key = f"{pipeline.steps[-1][0]}__{knob}"
    for search in [
        GridSearchCV(pipeline, {key: [bad, good]}, cv=3),
        HalvingGridSearchCV(pipeline, {key: [bad, good]}, cv=3, factor=2, random_state=0),
        RandomizedSearchCV(pipeline, {key: [bad, good]}, n_iter=2, cv=3, random_state=0),
    ]:
        assert search.fit(X, y).best_params_[key] == good
        assert search.best_score_ > GOOD_SCORE


@each_model(is_supervised)
def test_routed_weights_reach_each_fold(model):
    X, y = sample(model)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    train, test = next(KFold(2).split(X))
    expected = refitted(model, X[train], y[train], sample_weight=weights[train])
    with config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        result = cross_validate(
            model, X, y, cv=KFold(2), params={"sample_weight": weights}, return_estimator=True
        )
    assert_array_equal(outputs(result["estimator"][0], X[test]), outputs(expected, X[test]))


@each_model(is_classifier)
def test_classifiers_work_inside_ensembles_and_calibration(model):
    X, y = sample(model, n_classes=3, n_rows=60)
    for wrapper in [
        CalibratedClassifierCV(model, cv=2, ensemble=False),
        OneVsRestClassifier(model),
        BaggingClassifier(model, n_estimators=2, random_state=0),
        StackingClassifier([("ours", model)], cv=2),
    ]:
        assert wrapper.fit(X, y).score(X, y) > 0.95, wrapper


@each_model(is_regressor)
def test_regressors_work_inside_ensembles_and_target_transforms(model):
    X, y = sample(model, n_rows=90)
    for wrapper in [
        TransformedTargetRegressor(model, transformer=StandardScaler()),
        BaggingRegressor(model, n_estimators=2, random_state=0),
        StackingRegressor([("ours", model)], cv=2),
    ]:
        assert wrapper.fit(X, y).score(X, y) > GOOD_SCORE, wrapper


@these_models(
    "least-squares",
    "least-squares-classifier",
    "logistic",
    "perceptron",
    "soft-margin",
    "soft-margin-cv",
    "hard-margin",
    "svm-regressor",
)
def test_recursive_elimination_drops_the_idle_column(model):
    X, y = sample(model)
    assert RFE(model, n_features_to_select=2).fit(X, y).support_.tolist() == [True, True, False]


@each_model(is_supervised)
def test_inspection_finds_what_matters_and_its_direction(model):
    X, y = sample(model)
    model = clone(model).fit(X, y)
    importance = permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean
    assert importance[:2].max() > importance[2]
    curve = partial_dependence(model, X, [1], grid_resolution=3)["average"][0]
    assert (curve[-1] > curve[0]) == is_classifier(model)

"""`leave_one_out_predict` finds the model in what it is given, or says why it cannot."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC

from sklearn_classic import (
    FastGridSearchCV,
    PerceptronClassifier,
    SoftMarginSVM,
    SVMRegressor,
    leave_one_out_predict,
)

from .refits import by_refits

X, y = make_classification(40, 4, flip_y=0.1, random_state=0)
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(kind=list("pqrs") * 10)


def scores(model, rows=X):
    return leave_one_out_predict(model, rows, y, method="decision_function")


def test_labels_are_those_of_literal_refits():
    words = np.array(["no", "yes"])[y]
    model = SoftMarginSVM(C=1).fit(X, words)
    assert_array_equal(leave_one_out_predict(model, X, words), by_refits(model, X, words))


def test_a_pipelines_earlier_steps_are_held_fixed():
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(columns, make_pipeline(StandardScaler(), SoftMarginSVM())).fit(FRAME, y)
    rows = StandardScaler().fit_transform(columns.transform(FRAME))
    assert_allclose(scores(model, FRAME), scores(SoftMarginSVM().fit(rows, y), rows))


@pytest.mark.parametrize("search", [GridSearchCV, FastGridSearchCV])
def test_a_searchs_choice_is_held_fixed(search):
    model = search(SoftMarginSVM(), {"C": [0.1, 1]}, cv=2).fit(X, y)
    assert_allclose(scores(model), scores(SoftMarginSVM(**model.best_params_).fit(X, y)))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (SVC(), "SVC"),
        (make_pipeline(StandardScaler(), PerceptronClassifier()), "PerceptronClassifier"),
        (GridSearchCV(SoftMarginSVM(), {"C": [1]}, cv=2, refit=False), "GridSearchCV"),
    ],
)
def test_other_models_are_refused_by_name(model, name):
    model.fit(X, X[:, 0] > 0)
    with pytest.raises(TypeError, match=f"^{name} has no leave-one-out.*cross_val_predict"):
        leave_one_out_predict(model, X, X[:, 0] > 0)


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        scores(SoftMarginSVM())


def test_a_method_that_is_unknown_or_that_the_model_lacks_is_refused():
    model = SoftMarginSVM().fit(X, y)
    with pytest.raises(ValueError, match=r"method must be.*'transform'"):
        leave_one_out_predict(model, X, y, method="transform")
    with pytest.raises(AttributeError, match="CalibratedClassifierLOO"):
        leave_one_out_predict(model, X, y, method="predict_proba")
    with pytest.raises(AttributeError, match=r"SVMRegressor.*decision_function"):
        scores(SVMRegressor().fit(X, y))


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
def test_dask_rows_are_refused(steps):
    model = make_pipeline(*steps, SoftMarginSVM()).fit(X, y)
    with pytest.raises(TypeError, match=r"Pass X\.compute\(\)"):
        scores(model, da.from_array(X))


def test_other_rows_are_refused_and_a_target_encoder_is_named():
    with pytest.raises(ValueError, match="same X, y and sample_weight"):
        scores(SoftMarginSVM().fit(X, y), X[::-1])
    columns = make_column_transformer((TargetEncoder(smooth=1), ["kind"]), remainder="passthrough")
    with pytest.raises(ValueError, match="TargetEncoder cross-fits"):
        scores(make_pipeline(columns, SoftMarginSVM()).fit(FRAME, y), FRAME)


def test_a_fit_that_stopped_short_warns_again():
    with pytest.warns(ConvergenceWarning):
        model = SoftMarginSVM(max_iter=3).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="hold only at the optimum"):
        scores(model)

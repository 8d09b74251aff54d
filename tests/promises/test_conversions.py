"""Someone who brings another library's habits is told what to write here."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sklearn_classic as classic
from sklearn_classic.core.estimator import Estimator

PUBLIC = [getattr(classic, name) for name in classic.__all__]
ESTIMATORS = [each for each in PUBLIC if isinstance(each, type) and issubclass(each, Estimator)]
LOCAL = [
    classic.LocallyWeightedRegressor(tau=1),
    classic.LocallyWeightedRegressorCV([1.0]),
    classic.LocallyWeightedClassifier(tau=1),
]
X = np.arange(12.0)[:, None]
Y = np.arange(12) % 3


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_unknown_parameter_names_the_public_class_and_the_conversions(kind):
    expected = rf"^{kind.__name__} has no parameter 'alpha'\. .* is k, .*docs/choosing\.md"
    with pytest.raises(TypeError, match=expected):
        kind(alpha=1)


def test_probability_names_the_calibrator():
    with pytest.raises(TypeError, match="CalibratedClassifierLOO"):
        classic.SoftMarginSVM(kernel="rbf", probability=True)


def test_a_subclass_may_have_such_a_parameter():
    class Ridge(classic.LeastSquaresRegressor):
        def __init__(self, alpha=1.0, **others):
            super().__init__(k=alpha, **others)
            self.alpha = alpha

    assert Ridge(alpha=2, positive=True).k == 2


@pytest.mark.parametrize("model", LOCAL, ids=str)
def test_a_whole_k_on_a_local_model_is_said_not_to_be_a_count(model):
    with pytest.warns(UserWarning, match="not a count of neighbours.*span=5 / n"):
        whole = clone(model).set_params(k=5).fit(X, Y)
    with warnings.catch_warnings(action="error"):
        meant = clone(model).set_params(k=5.0).fit(X, Y)
    assert np.array_equal(whole.predict(X), meant.predict(X))


@pytest.mark.parametrize("column", [["a", "b", "a"], [1, None, 2]])
def test_text_and_missing_values_point_to_the_page_on_frames(column):
    with pytest.raises(ValueError, match=r"column 'x'.*skrub\.tabular_pipeline.*docs/frames\.md"):
        classic.LeastSquaresRegressor().fit(pd.DataFrame({"x": column}), [1, 2, 3])

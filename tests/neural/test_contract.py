"""scikit-learn's own checks, at the defaults."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from sklearn_classic import NeuralNetClassifier, NeuralNetRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@parametrize_with_checks([NeuralNetClassifier(), NeuralNetRegressor()])
def test_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [NeuralNetClassifier, NeuralNetRegressor])
def test_column_names_are_checked(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())

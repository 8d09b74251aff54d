import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from sklearn_classic import SoftMarginSVM, SVMRegressor

ESTIMATORS = [
    kind(kernel=kernel) for kind in (SoftMarginSVM, SVMRegressor) for kernel in ("linear", "rbf")
]


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)

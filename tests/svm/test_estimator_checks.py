"""scikit-learn's checks under the RBF kernel. tests/promises runs them under the linear one."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_classic import HardMarginSVM, SoftMarginSVM, SoftMarginSVMCV, SVMRegressor

# The checks fit random labels, which some kernels cannot separate.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn_classic.exceptions.NotSeparableWarning")


@parametrize_with_checks(
    [
        SoftMarginSVM(kernel="rbf"),
        HardMarginSVM(kernel="rbf"),
        SVMRegressor(kernel="rbf"),
        SoftMarginSVMCV(2, cv=2, kernel="rbf"),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)

"""Every estimator passes scikit-learn's own checks at its defaults."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import sklearn_classic

from ..catalogue import MODELS

# The searches wrap another estimator, and tests/model_selection runs their checks.
SEARCHES = {"FastGridSearchCV", "FastRandomizedSearchCV"}
OTHERS = {*SEARCHES, "Summary", "leave_one_out_predict", "marginal_effects", "summarize"}
REQUIRED_ARGUMENTS = {
    "CalibratedClassifierLOO": [sklearn_classic.SoftMarginSVM()],
    "ConformalRegressorLOO": [sklearn_classic.SVMRegressor()],
}
DEFAULTS = [
    getattr(sklearn_classic, name)(*REQUIRED_ARGUMENTS.get(name, []))
    for name in sorted({*sklearn_classic.__all__} - OTHERS)
]

# The checks fit random labels, which no model can fit well and some cannot fit at all.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_the_catalogue_holds_every_estimator():
    assert {type(model) for model in MODELS.values()} == {type(model) for model in DEFAULTS}
    assert len(DEFAULTS) == 20


def is_search(estimator):
    return type(estimator).__name__.endswith("CV")


@parametrize_with_checks([estimator for estimator in DEFAULTS if not is_search(estimator)])
def test_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks([estimator for estimator in DEFAULTS if is_search(estimator)])
def test_estimator_check_of_a_search(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", DEFAULTS, ids=repr)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

from sklearn_classic import (
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LogisticClassifier,
    PerceptronClassifier,
    QuadraticFeatures,
)

MODELS = [
    LeastSquaresRegressor(),
    LeastSquaresClassifier(),
    LogisticClassifier(),
    PerceptronClassifier(),
    QuadraticFeatures(),
]
VARIANTS = [
    LeastSquaresRegressor(k=0.01),
    LogisticClassifier(k=0.01),
    LogisticClassifier(firth=True),
    QuadraticFeatures("radial"),
]

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn_classic.exceptions.SeparationWarning"),
    pytest.mark.filterwarnings("ignore:PerceptronClassifier did not converge"),
    pytest.mark.filterwarnings("error:LogisticClassifier did not converge"),
]


@estimator_checks.parametrize_with_checks(MODELS + VARIANTS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_column_names_are_checked(model):
    estimator_checks.check_dataframe_column_names_consistency(type(model).__name__, model)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_no_rows_is_a_value_error(model):
    with pytest.raises(ValueError, match="0 sample"):
        clone(model).fit(np.empty((0, 2)), np.empty(0))


def is_plain(value):
    if isinstance(value, dict):
        return all(map(is_plain, value.values()))
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    return value is None or isinstance(value, np.ndarray | np.generic | str | int | float)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_fitted_state_is_plain_and_shares_nothing_with_the_data(model):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 3)), rng.integers(0, 2, 40)
    fitted = clone(model).fit(X, y)
    assert is_plain(vars(fitted))
    arrays = [value for value in vars(fitted).values() if isinstance(value, np.ndarray)]
    assert not any(np.shares_memory(value, given) for value in arrays for given in (X, y))

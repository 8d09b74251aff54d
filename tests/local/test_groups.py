import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from sklearn_classic import LocallyWeightedRegressor, LocallyWeightedRegressorCV

from . import twin


@pytest.mark.usefixtures("solver")
@pytest.mark.parametrize(
    ("n_columns", "name", "value"),
    [(1, "tau", 0.4), (1, "tau", 0.01), (2, "tau", [0.5, 1]), (1, "span", 0.4), (1, "span", 1.5)],
)
@pytest.mark.filterwarnings("ignore:A prediction lies")
def test_the_error_is_that_of_refits_without_each_group(n_columns, name, value):
    X, y = twin.wavy(60, n_columns)
    X[1], y[1] = X[0], y[0]
    groups, counts = np.array(list("abcde"))[(X[:, 0] * 3).astype(int) % 5], np.arange(60) % 4
    groups[:2], counts[:2] = ["a", "b"], 1
    model = LocallyWeightedRegressor(**{name: value})
    fitted = cross_val_predict(
        model, X, y, groups=groups, cv=LeaveOneGroupOut(), params={"sample_weight": counts}
    )
    search = LocallyWeightedRegressorCV(**{f"{name}s": [value]}).fit(X, y, counts, groups=groups)
    assert -search.best_score_ == pytest.approx(np.average((fitted - y) ** 2, weights=counts))
    assert_allclose(search.predict(X), model.fit(X, y, counts).predict(X))


def test_the_standard_error_is_over_what_was_left_out():
    X, y = twin.wavy(40, 1)
    for groups in (None, np.arange(40) % 8):
        labels = np.arange(40) if groups is None else groups
        model = LocallyWeightedRegressor(0.5)
        squares = (cross_val_predict(model, X, y, groups=labels, cv=LeaveOneGroupOut()) - y) ** 2
        means = np.bincount(labels, squares) / np.bincount(labels)
        search = LocallyWeightedRegressorCV([0.5]).fit(X, y, groups=groups)
        assert_allclose(search.cv_results_["sem_test_score"], means.std() / np.sqrt(len(means)))
        assert search.best_params_ == {"tau": 0.5}


def test_groups_keep_repeated_measurements_from_shrinking_tau():
    X, y = twin.wavy(100, 1)
    rng, subjects = np.random.default_rng(0), np.arange(400) // 4
    rows, targets = X[subjects] + rng.normal(0, 1e-3, (400, 1)), y[subjects]
    search = LocallyWeightedRegressorCV()
    tau = twin.best_tau(search.fit(X, y))
    assert twin.best_tau(search.fit(rows, targets)) < tau / 5
    assert_allclose(twin.best_tau(search.fit(rows, targets, groups=subjects)), tau, rtol=0.05)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([0, 1], "one label for each of the 4 rows"),
        ([7, 7, 7, 7], "groups has only one"),
        ([0, 1, np.nan, 1], "groups contains NaN"),
        (["a", None, "b", "b"], "no missing labels"),
    ],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=message):
        LocallyWeightedRegressorCV().fit(*twin.wavy(4, 1), groups=groups)

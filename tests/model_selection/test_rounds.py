"""Where the candidates come from: random draws, or the `_run_search` of a subclass."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.datasets import make_regression
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV, ShuffleSplit

from sklearn_classic import (
    FastGridSearchCV,
    FastRandomizedSearchCV,
    LeastSquaresRegressor,
    summarize,
)

from .twin import assert_same_results, every_fit_shared

X, y = make_regression(40, 5, noise=30, random_state=0)
MODEL, KS = LeastSquaresRegressor(), {"k": [0.001, 0.1, 10]}
SEARCHES = [FastGridSearchCV, FastRandomizedSearchCV]


def with_rounds(base, run_search):
    return type("Subclass", (base,), {"_run_search": run_search})(MODEL, KS, cv=3)


def refine(self, evaluate_candidates):
    first = evaluate_candidates(({"k": k} for k in KS["k"]), more_results={"round": [0, 0, 0]})
    best = first["params"][first["mean_test_score"].argmax()]["k"]
    closer = [{"k": best / 2}, {"k": best * 2, "fit_intercept": False}]
    both = evaluate_candidates(closer, KFold(3, shuffle=True, random_state=0), {"round": [1, 1]})
    assert_array_equal(both["mean_test_score"][:3], first["mean_test_score"])


@pytest.mark.parametrize("base", SEARCHES)
def test_a_subclass_chooses_each_round_from_the_last(base):
    with every_fit_shared():
        ours = with_rounds(base, refine).fit(X, y)
    theirs = with_rounds(GridSearchCV if base is FastGridSearchCV else RandomizedSearchCV, refine)
    assert_same_results(ours, theirs.fit(X, y))
    assert_array_equal(ours.cv_results_["round"], [0, 0, 0, 1, 1])


@pytest.mark.parametrize(
    ("run_search", "message"),
    [
        (lambda self, evaluate: None, "evaluated no candidates"),
        (lambda self, evaluate: evaluate([]), "has no candidates"),
        (lambda self, evaluate: [evaluate([{}], KFold(n)) for n in (2, 3)], "number of splits"),
    ],
)
def test_rounds_that_make_no_table_are_refused(run_search, message):
    with pytest.raises(ValueError, match=message):
        with_rounds(FastGridSearchCV, run_search).fit(X, y)


@pytest.mark.parametrize("base", SEARCHES)
def test_a_subclass_may_read_the_number_of_splits(base):
    def run_search(self, evaluate_candidates):
        evaluate_candidates([{"k": self.n_splits_}])

    search = with_rounds(base, run_search)
    with every_fit_shared():
        assert search.fit(X, y).best_params_ == {"k": 3}
        assert search.set_params(cv=4).fit(X, y).best_params_ == {"k": 4}
    with pytest.raises(ValueError, match="n_splits=41"):
        search.set_params(cv=41).fit(X, y)
    assert search.n_splits_ == 4


def test_one_generator_may_serve_the_candidates_and_the_splits():
    def fitted(kind):
        rng = np.random.RandomState(0)
        cv = ShuffleSplit(2, random_state=rng)
        return kind(MODEL, {"k": loguniform(0.01, 1)}, cv=cv, random_state=rng).fit(X, y)

    assert_same_results(fitted(FastRandomizedSearchCV), fitted(RandomizedSearchCV))


@pytest.mark.parametrize("n_iter", [0, 2.5, None])
def test_a_bad_n_iter_is_refused_by_name(n_iter):
    with pytest.raises((ValueError, TypeError), match="n_iter"):
        FastRandomizedSearchCV(MODEL, KS, n_iter=n_iter).fit(X, y)


def test_a_random_search_is_cloned_pickled_and_summarized():
    search = clone(FastRandomizedSearchCV(MODEL, {"fit_intercept": [True, False]}, n_iter=2))
    search = pickle.loads(pickle.dumps(search.fit(X, y)))
    assert str(summarize(search, X, y)) == str(summarize(search.best_estimator_, X, y))

"""scikit-learn's GridSearchCV is the slow, literal twin of FastGridSearchCV."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from sklearn_classic.model_selection import FastGridSearchCV, evaluation


def assert_same_search(estimator, grid, X, y=None, *, params=None, atol=1e-9, cv=3, **options):
    """Run both searches, compare all that they store, and return ours."""
    ours = FastGridSearchCV(estimator, grid, cv=cv, **options).fit(X, y, **(params or {}))
    options.pop("n_jobs", None)
    theirs = GridSearchCV(estimator, grid, cv=cv, **options).fit(X, y, **(params or {}))
    assert_same_results(ours, theirs, atol)
    return ours


def assert_same_results(ours, theirs, atol=1e-9):
    assert _public(ours) == _public(theirs)
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        actual = ours.cv_results_[key]
        if key == "params":
            assert actual == expected
        elif key.startswith("param_"):
            assert (actual.dtype, actual.tolist()) == (expected.dtype, expected.tolist())
        elif key.endswith("_time"):
            assert actual.shape == expected.shape
            assert (actual >= 0).all()
        elif not key.startswith("rank_"):
            assert_allclose(actual, expected, rtol=0, atol=atol, err_msg=key)
        elif _has_no_near_ties(theirs.cv_results_[key.replace("rank_", "mean_")], atol):
            assert_array_equal(actual, expected)
            assert actual.dtype == expected.dtype
    assert (ours.n_splits_, ours.multimetric_) == (theirs.n_splits_, theirs.multimetric_)
    assert repr(ours.scorer_) == repr(theirs.scorer_)
    if hasattr(theirs, "best_score_"):
        assert_allclose(ours.best_score_, theirs.best_score_, rtol=0, atol=atol)
        assert ours.best_params_ == ours.cv_results_["params"][ours.best_index_]


def _public(search):
    return {name for name in vars(search) if not name.startswith("_")}


def _has_no_near_ties(means, atol):
    return not (np.diff(np.sort(means)) <= 2 * atol).any()


@contextmanager
def every_fit_shared():
    """Fail if a candidate is fitted the usual way, as it is when a family's function raises."""
    alone = mock.Mock(side_effect=AssertionError("A candidate was fitted alone."))
    with mock.patch.object(evaluation, "fit_alone", alone):
        yield

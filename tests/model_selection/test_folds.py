"""The CV estimators on folds that lack a class or a weight, or are very many."""

import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut

import sklearn_classic as classic
from sklearn_classic.linear.least_squares import leave_one_out
from sklearn_classic.model_selection.splits import make_splits

pytestmark = pytest.mark.filterwarnings("ignore:The best k", "ignore:The least populated class")

KS = [1, 0.03, 1e-3]
X = np.random.default_rng(0).normal(size=(60, 3))
Y = X[:, 0] + np.cos(np.arange(60))


def assert_same_choice(one, other):
    assert_allclose(one.cv_results_["mean_test_score"], other.cv_results_["mean_test_score"], 1e-6)
    assert one.best_params_ == other.best_params_


@pytest.mark.parametrize("n_rare", [1, 3])
def test_the_log_loss_by_name_takes_folds_that_lack_a_class(n_rare):
    y = np.repeat([0, 1, 2], [30, 30, n_rare])
    rows = np.random.default_rng(0).normal(size=(len(y), 2)) + y[:, None]
    named = classic.LogisticClassifierCV(KS, scoring="neg_log_loss").fit(rows, y)
    assert_same_choice(named, classic.LogisticClassifierCV(KS).fit(rows, y))
    svm = classic.SoftMarginSVMCV([0.01], scoring="top_k_accuracy").fit(rows, np.r_[3, y[1:]])
    assert 0.9 < svm.best_score_ <= 1


@pytest.mark.parametrize("kind", [classic.LogisticClassifierCV, classic.SoftMarginSVMCV])
@pytest.mark.parametrize(
    "scoring",
    [
        None,
        "neg_log_loss",
        "accuracy",
        "top_k_accuracy",
        make_scorer(log_loss, response_method="predict_proba"),
    ],
)
def test_folds_that_all_hold_out_only_unseen_classes_are_refused(kind, scoring):
    with pytest.raises(ValueError, match="each fold of cv holds out enough rows, and of every"):
        kind(KS, cv=KFold(3), scoring=scoring).fit(*load_iris(return_X_y=True))


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", "top_k_accuracy"])
@pytest.mark.parametrize("n_weightless", [0, 2])
def test_one_such_fold_has_no_score_of_probabilities_but_has_an_accuracy(scoring, n_weightless):
    y, rows = np.r_[np.arange(57) % 3, 3, 3, 3], np.arange(60)
    cv = [(rows[20:], rows[:20]), (rows[:50], rows[57 - n_weightless :])]
    weights = np.where(np.isin(rows, [55, 56]), 0.0, 1.0)
    model = classic.LogisticClassifierCV(KS, cv=cv, scoring=scoring)
    with pytest.raises(ValueError, match="each fold of cv holds out enough rows, and of every"):
        model.fit(X, y, weights)
    model.set_params(scoring="accuracy").fit(X, y, weights)
    assert not model.cv_results_["split1_test_score"].any()


@pytest.mark.parametrize(
    "model",
    [
        classic.LeastSquaresRegressorCV(KS),
        classic.LeastSquaresRegressorCV(KS, cv=GroupKFold(6)),
        classic.LogisticClassifierCV(KS, cv=LeaveOneGroupOut()),
        classic.SoftMarginSVMCV(KS, cv=LeaveOneGroupOut()),
        classic.LocallyWeightedRegressorCV([1, 3]),
    ],
)
def test_a_group_without_weight_is_as_if_deleted(model):
    y, groups = Y > 0 if is_classifier(model) else Y, np.arange(60) // 10
    weighted = clone(model).fit(X, y, 1.0 * (groups > 0), groups=groups)
    if isinstance(getattr(model, "cv", None), GroupKFold):
        model = clone(model).set_params(cv=GroupKFold(5))
    assert_same_choice(weighted, clone(model).fit(X[10:], y[10:], groups=groups[10:]))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [np.ones(20), np.arange(20) % 5 / 2], ids=["plain", "weighted"])
def test_leave_one_out_of_wide_rows_needs_no_refits_at_tiny_k(weights, intercept):
    rng, ks = np.random.default_rng(0), np.logspace(-12, 0, 4)
    rows, y = rng.normal(size=(20, 60)), rng.normal(size=20)
    with mock.patch.object(leave_one_out, "_refitted_residual", side_effect=AssertionError):
        model = classic.LeastSquaresRegressorCV(ks, fit_intercept=intercept).fit(rows, y, weights)
    for k, score in zip(ks, model.cv_results_["mean_test_score"], strict=True):
        plain = classic.LeastSquaresRegressor(k, fit_intercept=intercept)
        rests = weights - np.diag(np.minimum(weights, 1))
        held_out = [plain.fit(rows, y, rest).predict(rows)[i] for i, rest in enumerate(rests)]
        assert -score == pytest.approx(np.average((y - held_out) ** 2, weights=weights), 1e-7)


def test_many_small_groups_take_memory_linear_in_the_rows():
    rows = np.arange(2000)
    tracemalloc.start()
    try:
        splits = make_splits(LeaveOneGroupOut(), rows, None, {"groups": rows // 2})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1000 * len(rows)  # Every split's indices would take 8,000 bytes a row.
    assert splits[1].indices("train").tolist() == [0, 1, *range(4, 2000)]


def test_a_kernel_matrix_may_be_a_frame():
    model = classic.SoftMarginSVMCV(KS, kernel="precomputed")
    assert_same_choice(clone(model).fit(pd.DataFrame(X @ X.T), Y > 0), model.fit(X @ X.T, Y > 0))

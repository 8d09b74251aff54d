"""`cv="loo"` in the linear CV estimators, against `leave_one_out_predict` for each candidate."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer, log_loss, r2_score, roc_auc_score
from sklearn.utils import compute_sample_weight

from sklearn_classic import (
    LeastSquaresRegressor,
    LeastSquaresRegressorCV,
    LogisticClassifier,
    LogisticClassifierCV,
    leave_one_out_predict,
)
from sklearn_classic.core.design import Design
from sklearn_classic.linear.leave_one_out.pair_products import PairProducts
from sklearn_classic.linear.removal import Removal

pytestmark = pytest.mark.filterwarnings("error", "ignore:The best k")

X, Y = make_regression(60, 8, n_informative=3, noise=25, bias=500, random_state=0)
XC, YC = make_classification(60, 6, n_informative=3, random_state=0)
WEIGHTS = np.arange(60) % 5 / 2
KS = [0.1, 0.01, 0.001]


def sparse_rows(X):
    """Rows of every length, beside a column that is far from 0 and one that is constant."""
    return sparse.csr_array(np.c_[X * (X > 0), 2000 + X[:, 0], np.full(len(X), 3.0)])


@pytest.mark.parametrize("container", [np.asarray, sparse_rows])
@pytest.mark.parametrize(
    "params", [{}, {"l1_ratio": 1}, {"l1_ratio": [0, 0.5]}, {"positive": True}], ids=str
)
def test_least_squares_scores_what_leave_one_out_predict_gives(container, params):
    rows = container(X)
    search = LeastSquaresRegressorCV([3, 0.1], cv="loo", **params).fit(rows, Y, WEIGHTS)
    results = search.cv_results_
    for index, candidate in enumerate(results["params"]):
        model = LeastSquaresRegressor(**params | candidate).fit(rows, Y, WEIGHTS)
        predicted = leave_one_out_predict(model, rows, Y, sample_weight=WEIGHTS)
        squares = np.average((Y - predicted) ** 2, weights=WEIGHTS)
        assert results["mean_test_score"][index] == pytest.approx(-squares, 1e-6)
        if index == search.best_index_:
            chosen = leave_one_out_predict(search, rows, Y, sample_weight=WEIGHTS)
            assert_allclose(chosen, predicted)
    assert (results["sem_test_score"] > 0).all()


@pytest.mark.parametrize("l1_ratio", [1, [0.99, 1]], ids=str)
def test_a_wide_lasso_scores_what_separate_refits_give(l1_ratio):
    rows, y = make_regression(12, 30, n_targets=2, noise=25, random_state=0)
    weights = WEIGHTS[:12]
    ks = np.geomspace(0.01, 10, 5)
    search = LeastSquaresRegressorCV(ks, l1_ratio=l1_ratio, cv="loo").fit(rows, y, weights)
    results = search.cv_results_
    for candidate, score in zip(results["params"], results["mean_test_score"], strict=True):
        model = LeastSquaresRegressor(**{"l1_ratio": 1} | candidate).fit(rows, y, weights)
        predicted = leave_one_out_predict(model, rows, y, sample_weight=weights)
        squares = np.average((y - predicted) ** 2, axis=0, weights=weights).mean()
        assert score == pytest.approx(-squares, 1e-6)


def test_a_wide_lasso_refits_each_row_once_for_all_k():
    rows, y = make_regression(12, 30, noise=25, random_state=0)
    with mock.patch.object(Removal, "without", autospec=True, side_effect=Removal.without) as refit:
        LeastSquaresRegressorCV(20, l1_ratio=1, cv="loo").fit(rows, y)
    assert sorted(call.args[1] for call in refit.call_args_list) == list(range(12))


@pytest.mark.parametrize("container", [np.asarray, sparse_rows])
@pytest.mark.parametrize("y", [YC, YC + (XC[:, 0] > 1)], ids=["two classes", "three"])
@pytest.mark.parametrize("params", [{}, {"l1_ratio": 0.5, "class_weight": {0: 2}}], ids=str)
def test_logistic_scores_what_leave_one_out_predict_gives(container, y, params):
    rows = container(XC)
    search = LogisticClassifierCV(KS, cv="loo", **params).fit(rows, y, WEIGHTS)
    weights = WEIGHTS * compute_sample_weight(params.get("class_weight"), y)
    options = {"method": "predict_proba", "sample_weight": WEIGHTS}
    for k, score in zip(KS, search.cv_results_["mean_test_score"], strict=True):
        model = LogisticClassifier(k, **params).fit(rows, y, WEIGHTS)
        predicted = leave_one_out_predict(model, rows, y, **options)
        assert score == pytest.approx(-log_loss(y, predicted, sample_weight=weights), 1e-6)
        if k == search.k_:
            assert_allclose(leave_one_out_predict(search, rows, y, **options), predicted, atol=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
def test_pair_products_give_the_gram_matrix_of_the_design(intercept):
    rows = sparse.vstack([sparse_rows(X[1:]), sparse.csr_array((1, 10))], format="csr")
    design = Design(rows, WEIGHTS, intercept=intercept)
    assert_allclose(PairProducts.of(design).design_gram(WEIGHTS), design.gram(WEIGHTS), atol=1e-9)


def test_a_scorer_of_all_predictions_at_once():
    search = LogisticClassifierCV(KS, cv="loo", scoring="roc_auc").fit(XC, YC)
    scores = leave_one_out_predict(search, XC, YC, method="decision_function")
    assert search.best_score_ == pytest.approx(roc_auc_score(YC, scores))
    assert "sem_test_score" not in search.cv_results_
    search = LeastSquaresRegressorCV(KS, l1_ratio=1, cv="loo", scoring=get_scorer("r2")).fit(X, Y)
    assert search.best_score_ == pytest.approx(r2_score(Y, leave_one_out_predict(search, X, Y)))


def test_the_one_standard_error_rule_under_the_default_scoring():
    search = LogisticClassifierCV(cv="loo").fit(XC, YC)
    losses = -leave_one_out_predict(search, XC, YC, method="predict_log_proba")[np.arange(60), YC]
    error = search.cv_results_["sem_test_score"][search.best_index_]
    assert error == pytest.approx(losses.std() / np.sqrt(60))
    simpler = clone(search).set_params(rule="one_se").fit(XC, YC)
    assert simpler.k_ > search.k_
    assert simpler.best_score_ >= search.best_score_ - error
    assert_allclose(simpler.coef_, LogisticClassifier(simpler.k_).fit(XC, YC).coef_, atol=1e-7)


def test_the_best_logistic_model_is_not_fitted_again():
    frame = pd.DataFrame(XC).add_prefix("x")
    labels = pd.Series(np.array(["no", "yes"])[YC])
    with mock.patch.object(LogisticClassifier, "fit", side_effect=AssertionError):
        search = LogisticClassifierCV(KS, cv="loo").fit(frame, labels)
    model = LogisticClassifier(search.k_).fit(frame, labels)
    assert {name for name in vars(model) if name.endswith("_")} <= vars(search).keys()
    assert_allclose(search.predict_proba(frame), model.predict_proba(frame), atol=1e-7)


def test_the_warnings_of_the_best_model_are_given():
    with pytest.warns(UserWarning, match="Every coefficient is 0"):
        LogisticClassifierCV([100], l1_ratio=1, cv="loo").fit(XC, YC)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not LogisticClassifierCV(KS, cv="loo", max_iter=1).fit(XC, YC).converged_


def test_a_candidate_with_no_penalty():
    search = LogisticClassifierCV([1, 0], cv="loo")
    assert np.isfinite(search.fit(XC[:, :2], YC).cv_results_["mean_test_score"]).all()
    with pytest.raises(ValueError, match="At k=0 the classes are separated"):
        search.fit(XC, XC[:, 0] > 0)


def test_groups_are_refused():
    with pytest.raises(ValueError, match="GroupKFold"):
        LeastSquaresRegressorCV(cv="loo").fit(X, Y, groups=np.arange(60) % 4)

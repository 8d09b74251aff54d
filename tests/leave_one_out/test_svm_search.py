"""`cv="loo"` in the SVMs that choose their own parameters, and the regressor among them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes, load_iris, make_moons
from sklearn.metrics import f1_score, mean_absolute_error, r2_score, roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV

from sklearn_classic import (
    SoftMarginSVM,
    SoftMarginSVMCV,
    SVMRegressor,
    SVMRegressorCV,
    leave_one_out_predict,
)
from sklearn_classic.svm.search import kernel_matrices

X, Y = make_moons(90, noise=0.3, random_state=0)
PATIENTS, PROGRESS = (part[:90] for part in load_diabetes(return_X_y=True, scaled=False))
KS = [0.03, 1e-3, 1e-4]
WEIGHTS = np.random.default_rng(0).choice([0, 0.5, 1, 3], 90)


def each_left_out(search, plain, X, y, method="predict", weights=None):
    """Each candidate's leave-one-out predictions, from a fit of its own."""
    for params in search.cv_results_["params"]:
        model = plain.set_params(**params).fit(X, y, weights)
        yield leave_one_out_predict(model, X, y, method=method, sample_weight=weights)


@pytest.mark.parametrize(
    "params",
    [{}, {"kernel": "rbf"}, {"kernel": "rbf", "n_landmarks": 10}, {"loss": "squared_hinge"}],
    ids=str,
)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
def test_each_candidate_is_scored_on_its_leave_one_out_predictions(params, weights):
    search = SoftMarginSVMCV(KS, cv="loo", **params).fit(X, Y, weights)
    counts = np.ones(90) if weights is None else weights
    predictions = each_left_out(search, SoftMarginSVM(**params), X, Y, weights=weights)
    accuracies = np.array([np.average(each == Y, weights=counts) for each in predictions])
    n_observations = np.maximum(counts, counts > 0).sum()
    results = search.cv_results_
    assert_allclose(results["mean_test_score"], accuracies)
    assert_allclose(results["sem_test_score"] ** 2, accuracies * (1 - accuracies) / n_observations)
    assert search.best_score_ == pytest.approx(accuracies.max())
    assert "split0_test_score" not in results


@pytest.mark.parametrize(
    ("scoring", "method", "metric"),
    [
        ("roc_auc", "decision_function", roc_auc_score),
        ("f1", "predict", f1_score),
        (lambda model, X, y: f1_score(y, model.predict(X)), "predict", f1_score),
        (lambda model, X, y: model.score(X, y), "predict", lambda y, p: np.mean(y == p)),
    ],
)
def test_any_scorer_sees_only_held_out_predictions(scoring, method, metric):
    search = SoftMarginSVMCV(KS, cv="loo", scoring=scoring, kernel="rbf", gamma=5).fit(X, Y)
    predictions = each_left_out(search, SoftMarginSVM(kernel="rbf", gamma=5), X, Y, method)
    expected = [metric(Y, each) for each in predictions]
    assert_allclose(search.cv_results_["mean_test_score"], expected)
    assert "sem_test_score" not in search.cv_results_


def test_a_scorer_cannot_reach_the_scores_of_rows_that_were_seen():
    search = SoftMarginSVMCV(KS, cv="loo", scoring=lambda model, X, y: model.pair_scores(X).mean())
    with pytest.raises(AttributeError, match="only predictions, not pair_scores"):
        search.fit(X, Y)


@pytest.mark.parametrize("cv", [3, "loo"])
def test_a_scorer_of_probabilities_names_the_model_that_lacks_them(cv):
    with pytest.raises(AttributeError, match="SoftMarginSVM has no"):
        SoftMarginSVMCV(KS, cv=cv, scoring="neg_log_loss").fit(X, Y)


def test_groups_are_refused():
    with pytest.raises(ValueError, match="GroupKFold"):
        SoftMarginSVMCV(KS, cv="loo").fit(X, Y, groups=np.arange(90) // 3)


def test_many_classes_in_a_frame_with_workers():
    rows, codes = load_iris(return_X_y=True)
    frame = pd.DataFrame(rows, columns=list("abcd"))
    labels = pd.Series(np.array(["x", "y", "z"])[codes])
    search = SoftMarginSVMCV(KS, gammas=[0.1, 1], cv="loo", kernel="rbf", n_jobs=2)
    search.fit(frame, labels)
    predictions = each_left_out(search, SoftMarginSVM(kernel="rbf"), frame, labels)
    expected = [np.mean(each == labels) for each in predictions]
    assert_allclose(search.cv_results_["mean_test_score"], expected)
    assert np.mean(leave_one_out_predict(search, frame, labels) == labels) == search.best_score_


def test_a_kernel_matrix_and_float32_give_the_same_scores(monkeypatch):
    def scores(rows, **params):
        search = SoftMarginSVMCV(KS, cv="loo", scoring="roc_auc", **params)
        return search.fit(rows, Y).cv_results_["mean_test_score"]

    expected = scores(X, kernel="rbf", gamma=1.0)
    assert_allclose(scores(rbf_kernel(X, gamma=1.0), kernel="precomputed"), expected)
    monkeypatch.setattr(kernel_matrices, "MOST_IN_FLOAT64", 10)
    assert_allclose(scores(X, kernel="rbf", gamma=1.0), expected, atol=2e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_regressor_chooses_as_a_grid_search_does(kernel):
    grid = {"k": [1e-2, 1e-4], "epsilon": [1.0, 30.0]}
    search = SVMRegressorCV(grid["k"], epsilons=grid["epsilon"], cv=3, kernel=kernel)
    if kernel == "rbf":
        grid["gamma"] = search.gammas = [1e-4, 1e-3]
    search.fit(PATIENTS, PROGRESS)
    peer = GridSearchCV(SVMRegressor(kernel=kernel), grid, cv=3, scoring="neg_mean_absolute_error")
    peer.fit(PATIENTS, PROGRESS)
    assert search.cv_results_["params"] == peer.cv_results_["params"]
    assert_allclose(search.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"])
    assert search.best_params_ == peer.best_params_
    assert search.epsilon_ == peer.best_params_["epsilon"]
    assert_allclose(search.predict(PATIENTS), peer.predict(PATIENTS))


@pytest.mark.parametrize(
    ("scoring", "metric"), [(None, lambda y, p: -mean_absolute_error(y, p)), ("r2", r2_score)]
)
def test_the_regressor_under_leave_one_out(scoring, metric):
    search = SVMRegressorCV(KS, cv="loo", scoring=scoring, kernel="rbf").fit(PATIENTS, PROGRESS)
    predictions = each_left_out(search, SVMRegressor(kernel="rbf"), PATIENTS, PROGRESS)
    expected = [metric(PROGRESS, each) for each in predictions]
    assert_allclose(search.cv_results_["mean_test_score"], expected, rtol=1e-6)
    assert search.cv_results_["gamma_multiple"].tolist()[::3] == [1 / 16, 1 / 4, 1, 4]


@pytest.mark.parametrize(
    ("kernel", "x_factor"), [("linear", 1e3), ("rbf", np.geomspace(1, 1e6, 10))]
)
@pytest.mark.parametrize("cv", [3, "loo"])
def test_the_default_grids_follow_the_units(kernel, x_factor, cv):
    search = SVMRegressorCV(4, cv=cv, kernel=kernel)
    expected = search.fit(PATIENTS, PROGRESS).predict(PATIENTS)
    found = search.fit(PATIENTS * x_factor, 1e4 * PROGRESS).predict(PATIENTS * x_factor)
    assert_allclose(found / 1e4, expected, rtol=1e-5)


@pytest.mark.parametrize("cv", [3, "loo"])
def test_a_wild_target_does_not_sway_the_choice(cv):
    rows = np.random.default_rng(0).uniform(0, 6, size=(90, 1))
    truth = np.sin(2 * rows[:, 0])
    y = np.where(np.arange(90) == 5, 9999999999, truth)
    assert SVMRegressorCV(4, cv=cv, kernel="rbf").fit(rows, y).score(rows, truth) > 0.97


def test_an_epsilon_beside_epsilons_is_warned_of():
    with pytest.warns(UserWarning, match="epsilon=3 has no effect"):
        SVMRegressorCV([1e-3], epsilons=[1], epsilon=3, cv=2).fit(PATIENTS, PROGRESS)

"""`CalibratedClassifierLOO` is at Platt's optimum, and its probabilities hold on new rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from sklearn_classic import CalibratedClassifierLOO, SoftMarginSVM, leave_one_out_predict
from sklearn_classic.leave_one_out import platt

from ..catalogue import assert_close
from .refits import by_refits

pytestmark = pytest.mark.filterwarnings("error")


def calibrated(class_weight=None, **svm):
    return CalibratedClassifierLOO(SoftMarginSVM(**svm), class_weight=class_weight)


def logistic_rows(n_rows, intercept=0.0, seed=0):
    """Rows, their labels, and the probabilities that those were drawn from."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    truth = expit(X @ [2.0, -1.0, 0.0] + intercept)
    return X, (rng.random(n_rows) < truth).astype(int), truth


def blobs(sizes, spread=1.0):
    centers = 3 * np.eye(4)[: len(sizes)]
    return make_blobs(sizes, centers=centers, cluster_std=spread, random_state=0)


@pytest.mark.parametrize("class_weight", [None, {0: 1.0, 1: 4.0}])
def test_two_classes_meet_platts_conditions(class_weight):
    X, y, _ = logistic_rows(80)
    counts = np.arange(80) % 3
    model = calibrated(class_weight, kernel="rbf").fit(X, y, counts)
    scores = leave_one_out_predict(
        model.estimator_, X, y, method="decision_function", sample_weight=counts
    )
    negatives, positives = np.bincount(y, counts)
    targets = np.where(y == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    weights = counts * np.where(y == 1, 4 if class_weight else 1, 1)
    errors = weights * (expit(model.slopes_ * scores + model.intercepts_) - targets)
    assert_allclose([errors.sum(), errors @ scores], 0, atol=1e-9)
    logits = model.slopes_ * model.estimator_.decision_function(X) + model.intercepts_
    assert_allclose(model.decision_function(X), logits)


def least_and_mean(pair_scores):
    """Of three classes, from the scores of the pairs (0, 1), (0, 2) and (1, 2)."""
    a, b, c = pair_scores.T
    against_others = np.array([[a, b], [-a, c], [-b, -c]]).transpose(2, 0, 1)
    return np.stack([against_others.min(axis=2), against_others.mean(axis=2)], axis=-1)


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_three_classes_equal_a_literal_twin(multi_class):
    X, y = blobs([10, 14, 18], spread=1.5)
    model = calibrated(C=1, multi_class=multi_class).fit(X, y)
    svm = model.estimator_
    if multi_class == "ovo":
        held_out = least_and_mean(by_refits(svm, X, y, "pair_scores"))
        fitted = least_and_mean(svm.pair_scores(X))
    else:
        held_out = by_refits(svm, X, y, "decision_function")[:, :, None]
        fitted = svm.decision_function(X)[:, :, None]
    sizes = np.bincount(y)[y, None]
    targets = np.where(np.eye(3)[y], (sizes + 1) / (sizes + 2), 0.5 / (sizes + 2))

    def log_probabilities(theta, scores):
        return log_softmax(theta[:3] + scores @ theta[3:], axis=1)

    bounds = [(None, None)] * 3 + [(0, None)] * held_out.shape[2]
    twin = minimize(
        lambda theta: -(targets * log_probabilities(theta, held_out)).sum(),
        np.zeros(len(bounds)),
        bounds=bounds,
        tol=1e-14,
    )
    assert_close(model.predict_log_proba(X), log_probabilities(twin.x, fitted), 1e-4)


@pytest.mark.parametrize("kind", ["wrong way", "repeated", "constant"])
def test_a_kind_of_score_that_adds_nothing_changes_no_logit(kind):
    rng = np.random.default_rng(0)
    codes = np.arange(90) % 3
    good = np.eye(3)[codes] + rng.normal(size=(90, 3))
    other = {"wrong way": -np.eye(3)[codes], "repeated": good, "constant": 0.1 + 0 * good}[kind]
    scores = np.stack([good, other], axis=-1)
    ones = np.ones(90)
    both = platt.calibrate(scores, codes, ones, ones)
    alone = platt.calibrate(scores[:, :, :1], codes, ones, ones)
    assert both.converged
    assert_close(scores @ both.slopes + both.intercepts, good * alone.slopes + alone.intercepts)


def test_scores_that_differ_by_rounding_get_no_slope():
    codes = np.arange(40) % 2
    found = platt.calibrate(1 + 1e-15 * codes.reshape(-1, 1, 1), codes, np.ones(40), np.ones(40))
    assert found.converged
    assert_allclose([*found.slopes, *found.intercepts], 0, atol=1e-12)


@pytest.mark.parametrize("inner_weight", [None, "balanced"])
def test_a_rare_class_gets_its_true_probabilities(inner_weight):
    X, y, _ = logistic_rows(1500, intercept=-2.5)
    model = CalibratedClassifierLOO(SoftMarginSVM(class_weight=inner_weight)).fit(X, y)
    new, _, truth = logistic_rows(2000, intercept=-2.5, seed=1)
    assert np.abs(model.predict_proba(new)[:, 1] - truth).mean() < 0.02


def test_balanced_gives_the_probabilities_of_equal_classes_and_leaves_the_estimator_alone():
    X, y, _ = logistic_rows(1500, intercept=-2.5)
    model = calibrated("balanced").fit(X, y)
    new, _, truth = logistic_rows(2000, intercept=-2.5, seed=1)
    odds = truth / (1 - truth) * (1 - y.mean()) / y.mean()
    assert np.abs(model.predict_proba(new)[:, 1] - odds / (1 + odds)).mean() < 0.03
    assert_array_equal(model.estimator_.coef_, SoftMarginSVM().fit(X, y).coef_)


def test_either_class_weight_of_zero_deletes_the_class():
    X, y = blobs([15, 15, 15])
    expected = calibrated().fit(X[y > 0], y[y > 0]).predict_proba(X)
    inner = CalibratedClassifierLOO(SoftMarginSVM(class_weight={0: 0}))
    for model in (calibrated({0: 0}), inner):
        assert_close(model.fit(X, y).predict_proba(X), expected)
        assert_array_equal(model.classes_, [1, 2])


def test_weights_that_sum_to_one_smooth_the_targets_as_the_rows_do():
    X, y, _ = logistic_rows(60)
    weighted = calibrated(k=0.01).fit(X, y, np.full(60, 1 / 60))
    assert_close(weighted.predict_proba(X), calibrated(k=0.01).fit(X, y).predict_proba(X))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_that_point_the_wrong_way_give_the_frequencies_and_a_warning(n_classes):
    X = np.random.default_rng(0).normal(size=(60, 3))
    y = np.arange(60) % n_classes
    with pytest.warns(UserWarning, match="LOO learned nothing from X"):
        model = calibrated(kernel="rbf", C=0.01).fit(X, y)
    assert (leave_one_out_predict(model.estimator_, X, y) == y).mean() < 0.2
    assert_allclose(model.predict_proba(X), 1 / n_classes)


def test_constant_columns_give_the_frequencies():
    y = np.arange(100) % 5 == 0
    with pytest.warns(UserWarning, match="learned nothing from X"):
        model = calibrated().fit(np.ones((100, 2)), y)
    assert_allclose(model.predict_proba([[1, 1], [5, 0]]), [[0.8, 0.2]] * 2, atol=0.01)


@pytest.mark.parametrize("sizes", [[20, 20], [20, 2], [2, 2], [20, 20, 1], [20, 2, 2]], ids=str)
def test_separated_and_tiny_classes_get_probabilities_short_of_certainty(sizes):
    X, y = blobs(sizes, spread=0.1)
    probabilities = calibrated(kernel="rbf", C=10).fit(X, y).predict_proba(X)
    assert 1e-4 < probabilities.min() < probabilities.max() < 0.999
    has_company = np.bincount(y)[y] > 1
    assert_array_equal(probabilities.argmax(axis=1)[has_company], y[has_company])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_second_class_of_one_row_stays_unlikely_among_the_others(kernel):
    X, y = blobs([40, 1], spread=0.1)
    probabilities = calibrated(kernel=kernel).fit(X, y).predict_proba(X)[:, 1]
    assert probabilities.argmax() == y.argmax()
    assert 0.01 < probabilities[y == 0].mean() < 0.05


def test_one_wild_row_does_not_flatten_the_probabilities():
    X, y, _ = logistic_rows(200)
    clean = calibrated().fit(X, y)
    wild = calibrated().fit(np.vstack([X, [9999999999, 0, 0]]), np.append(y, 1))
    assert_allclose(wild.predict_proba(X), clean.predict_proba(X), atol=0.01)


def test_a_map_that_stops_short_warns(monkeypatch):
    monkeypatch.setattr(platt, "_MAX_ITER", 1)
    with pytest.warns(ConvergenceWarning, match="fit of its probabilities"):
        calibrated().fit(*blobs([10, 10]))


def test_ten_digits_have_a_lower_log_loss_than_by_folds():
    X, y = load_digits(return_X_y=True)
    ours = calibrated(kernel="rbf").fit(X[:300], y[:300])
    theirs = CalibratedClassifierCV(SVC(), ensemble=False).fit(X[:300], y[:300])
    new = X[300:]
    assert log_loss(y[300:], ours.predict_proba(new)) < log_loss(y[300:], theirs.predict_proba(new))

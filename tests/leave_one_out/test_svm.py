"""The SVMs' leave-one-out scores, against literal refits."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.preprocessing import scale

from sklearn_classic import (
    HardMarginSVM,
    SoftMarginSVM,
    SVMOutlierDetector,
    SVMRegressor,
    leave_one_out_predict,
)
from sklearn_classic.core import leave_one_out
from sklearn_classic.svm.leave_one_out import corrections, moves, tableau

from .refits import by_refits, share_of_error


def _some(table, n_rows):
    rows = np.random.default_rng(0).permutation(len(table[1]))[:n_rows]
    return table[0][rows], table[1][rows]


MOONS = make_moons(120, noise=0.3, random_state=0)
CANCER = _some(load_breast_cancer(return_X_y=True), 150)
DIABETES = _some(load_diabetes(return_X_y=True, scaled=False), 100)
WINE = _some(load_wine(return_X_y=True), 90)
WEIGHTS = np.random.default_rng(1).choice([0, 0.4, 1, 2, 3.5], 150)


def method_of(model):
    return "decision_function" if is_classifier(model) else "predict"


def frozen(model):
    """An unfitted copy that chooses nothing from the data."""
    params = {"k": None, "C": model.C_}
    if model.gamma_ is not None:
        params["gamma"] = model.gamma_
    if hasattr(model, "epsilon_"):
        params["epsilon"] = model.epsilon_
    if hasattr(model, "landmarks_"):
        params["n_landmarks"] = model.landmarks_
    return clone(model).set_params(**params)


def compared(model, X, y, weights=None, n_rows=12):
    """For some support vectors: the leave-one-out scores, the ordinary ones, and the refits'."""
    model = clone(model).fit(X, y, weights)
    method = method_of(model)
    rows = np.random.default_rng(0).permutation(model.support_)[:n_rows]
    left_out = leave_one_out_predict(model, X, y, method=method, sample_weight=weights)
    truth = by_refits(frozen(model), X, y, method, weights, rows)
    return left_out[rows], getattr(model, method)(X)[rows], truth


@pytest.fixture
def every_path_followed(monkeypatch):
    monkeypatch.setattr(corrections, "_MOST_DOUBT", -1.0)
    monkeypatch.setattr(moves, "_FEWEST_NEAR", 1000)


MACHINES = {
    "hinge": (SoftMarginSVM(), MOONS),
    "raw units": (SoftMarginSVM(), CANCER),
    "squared hinge": (SoftMarginSVM(loss="squared_hinge"), MOONS),
    "one against the rest": (SoftMarginSVM(multi_class="ovr"), WINE),
    "landmarks": (SoftMarginSVM(n_landmarks=15), (scale(CANCER[0]), CANCER[1])),
    "regression": (SVMRegressor(), DIABETES),
    "no tube": (SVMRegressor(epsilon=0), DIABETES),
}
each_machine = pytest.mark.parametrize(("machine", "table"), MACHINES.values(), ids=MACHINES)
each_kernel = pytest.mark.parametrize("kernel", ["linear", "rbf"])


@each_machine
@each_kernel
@pytest.mark.parametrize("is_weighted", [False, True])
def test_it_is_four_times_as_near_the_refits_as_the_fit_is(machine, table, kernel, is_weighted):
    weights = WEIGHTS[: len(table[1])] if is_weighted else None
    model = clone(machine).set_params(kernel=kernel)
    assert share_of_error(*compared(model, *table, weights)) < 0.25


@each_machine
@each_kernel
@pytest.mark.usefixtures("every_path_followed")
def test_a_followed_path_ends_at_the_refit(machine, table, kernel):
    model = clone(machine).set_params(kernel=kernel)
    assert share_of_error(*compared(model, *table, WEIGHTS[: len(table[1])], n_rows=8)) < 1e-3


@pytest.mark.parametrize(
    "kernel", ["poly", lambda X, Z: laplacian_kernel(X, Z, gamma=1.0)], ids=["poly", "callable"]
)
def test_other_kernels(kernel):
    assert share_of_error(*compared(SoftMarginSVM(kernel=kernel), *MOONS)) < 0.25


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-6), (np.float32, 0.02)])
def test_a_precomputed_kernel_gives_the_scores_of_its_function(dtype, tolerance):
    X, y = MOONS
    K = rbf_kernel(X, gamma=1.0).astype(dtype)
    model = SoftMarginSVM(kernel="rbf", gamma=1.0).fit(X, y)
    expected = leave_one_out_predict(model, X, y, method="decision_function")
    on_matrix = SoftMarginSVM(kernel="precomputed").fit(K, y)
    found = leave_one_out_predict(on_matrix, K, y, method="decision_function")
    assert_allclose(found, expected, atol=tolerance)


def test_the_span_is_exact_where_no_row_changes_role(monkeypatch):
    monkeypatch.setattr(moves, "_FIXED_BUDGET", 0)
    X, y = scale(CANCER[0][:60]), CANCER[1][:60]
    model = SoftMarginSVM(kernel="rbf", gamma=0.1).fit(X, y)
    left_out = leave_one_out_predict(model, X, y, method="decision_function")

    def roles(fit):
        alpha = np.zeros(len(y))
        alpha[fit.support_] = np.abs(fit.dual_coef_[0])
        return np.sign(alpha) + (alpha == 1)

    n_exact = 0
    for row in model.support_:
        others = np.arange(len(y)) != row
        refit = clone(model).fit(X, y, others)
        if np.array_equal(roles(refit)[others], roles(model)[others]):
            assert left_out[row] == pytest.approx(refit.decision_function(X[[row]])[0], abs=1e-8)
            n_exact += 1
    assert n_exact >= 10


@each_kernel
def test_pairs_of_classes_vote_as_the_refits_do(kernel):
    X, y = scale(WINE[0][:45, :4]), np.array(["b", "c", "a"])[WINE[1][:45]]
    model = SoftMarginSVM(kernel=kernel, C=10).fit(X, y)
    truth = by_refits(frozen(model), X, y)
    assert (truth != model.predict(X)).sum() >= 3
    assert (leave_one_out_predict(model, X, y) != truth).sum() <= 1


@each_kernel
@pytest.mark.parametrize("table", [MOONS, CANCER], ids=["moons", "cancer"])
def test_the_scores_do_not_run_wild_at_a_large_c(kernel, table):
    left_out, in_sample, truth = compared(SoftMarginSVM(kernel=kernel, C=1000), *table, n_rows=20)
    assert np.abs(left_out - truth).max() < 0.5 * np.abs(in_sample - truth).max()


@pytest.mark.filterwarnings("ignore:.*learned nothing")
@pytest.mark.usefixtures("every_path_followed")
@each_kernel
@pytest.mark.parametrize("C", [1e-4, 3e-3])
def test_no_free_support_vector(kernel, C):
    model = SoftMarginSVM(kernel=kernel, C=C)
    assert_allclose(np.abs(clone(model).fit(*MOONS).dual_coef_), C)
    assert share_of_error(*compared(model, *MOONS)) < 1e-3


def test_more_free_vectors_than_dimensions():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, size=(150, 8)).astype(float)
    y = X[:, :3].sum(axis=1) + rng.normal(0, 0.6, 150) > 1.5
    model = SoftMarginSVM().fit(X, y)
    on_margin = np.isclose(np.abs(model.decision_function(X)), 1)
    assert len(np.unique(X[on_margin], axis=0)) > 9
    left_out, _, truth = compared(model, X, y, n_rows=30)
    assert_allclose(left_out, truth, atol=1e-4)


@each_kernel
def test_repeated_rows_with_conflicting_labels(kernel):
    X, y = MOONS
    left_out, in_sample, truth = compared(SoftMarginSVM(kernel=kernel), (2 * X).round(), y)
    assert np.abs(left_out - truth).sum() <= 0.25 * np.abs(in_sample - truth).sum() + 1e-6


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_class_of_one_row_leaves_a_finite_score_against_it(loss):
    X, y = MOONS[0], np.arange(120) == 7
    model = SoftMarginSVM(kernel="rbf", gamma=30, C=10, loss=loss).fit(X, y)
    scores = leave_one_out_predict(model, X, y, method="decision_function")
    assert scores[7] == pytest.approx(-1, abs=1e-3)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_many_free_vectors_on_few_columns_need_only_the_hessian(container, monkeypatch):
    monkeypatch.setattr(leave_one_out, "MOST_ACTIVE", 10)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 6)) * (rng.random((600, 6)) < 0.5)
    y = X[:, 0] + rng.normal(size=600) > 0
    assert share_of_error(*compared(SoftMarginSVM(loss="squared_hinge"), container(X), y)) < 0.05


@pytest.mark.parametrize("model", [SoftMarginSVM(kernel="rbf"), SVMRegressor(kernel="rbf")])
def test_many_rows_agree_though_few_paths_are_followed(model, monkeypatch):
    monkeypatch.setattr(moves, "_FIXED_BUDGET", 0)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 6))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.5, len(X))
    y = y > 0 if is_classifier(model) else y
    assert share_of_error(*compared(model, X, y, n_rows=8)) < 0.25


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("model", [SoftMarginSVM(), SVMRegressor()])
def test_a_smoothed_hinge_is_nearly_unbiased(model, container, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 20))
    y = X[:, :5].sum(axis=1) + rng.normal(0, 2, len(X))
    y = y > 0 if is_classifier(model) else y
    model = clone(model).fit(container(X), y)
    method = method_of(model)
    in_sample = getattr(model, method)(X)
    monkeypatch.setattr(moves, "_FIXED_BUDGET", 1e9)
    followed = leave_one_out_predict(model, container(X), y, method=method)
    monkeypatch.setattr(moves, "_FIXED_BUDGET", 0)
    smoothed = leave_one_out_predict(model, container(X), y, method=method)
    assert 0.05 < share_of_error(smoothed, in_sample, followed) < 0.5
    assert np.abs(smoothed - in_sample).sum() == pytest.approx(
        np.abs(followed - in_sample).sum(), rel=0.25
    )


@pytest.mark.usefixtures("every_path_followed")
def test_a_tableau_that_is_not_stored_gives_the_same_paths(monkeypatch):
    model = SoftMarginSVM(kernel="rbf").fit(*MOONS)
    expected = leave_one_out_predict(model, *MOONS, method="decision_function")
    monkeypatch.setattr(tableau, "_LARGEST_STORED", 0)
    found = leave_one_out_predict(model, *MOONS, method="decision_function")
    assert_allclose(found, expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*learned nothing")
def test_a_constant_optimum_with_most_rows_on_the_margin():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 3)), rng.random(600) < 0.1
    model = SoftMarginSVM().fit(X, y)
    assert_allclose(leave_one_out_predict(model, X, y, method="decision_function"), -1, atol=1e-3)


@each_machine
@each_kernel
def test_sparse_rows_give_the_same_scores(machine, table, kernel):
    X, y = table
    model = clone(machine).set_params(kernel=kernel).fit(X, y)
    expected = leave_one_out_predict(model, X, y, method=method_of(model))
    rows = sparse.csr_array(X)
    for fitted in model, clone(model).fit(rows, y):
        found = leave_one_out_predict(fitted, rows, y, method=method_of(model))
        assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from(["linear", "rbf"]), st.booleans())
def test_a_weight_counts_rows(seed, kernel, is_regression):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 3))
    y = X[:, 0] + rng.normal(0, 0.5, 40)
    y = y if is_regression else y > np.median(y)
    counts = rng.integers(0, 4, 40)
    model = (SVMRegressor if is_regression else SoftMarginSVM)(kernel=kernel)
    method = method_of(model)
    model.fit(X, y, counts)
    weighted = leave_one_out_predict(model, X, y, method=method, sample_weight=counts)
    assert_allclose(weighted[counts == 0], getattr(model, method)(X)[counts == 0], atol=1e-12)
    rows = np.arange(40).repeat(counts)
    repeated = leave_one_out_predict(model.fit(X[rows], y[rows]), X[rows], y[rows], method=method)
    assert_allclose(repeated, weighted[rows], atol=1e-6)


def test_a_row_loses_its_class_weight_too():
    model = SoftMarginSVM(class_weight={0: 1, 1: 3})
    assert share_of_error(*compared(model, *MOONS)) < 1e-3


def test_a_wild_target_spoils_no_other_row():
    X, y = DIABETES[0], DIABETES[1].copy()
    y[3] = 9999999999
    assert share_of_error(*compared(SVMRegressor(kernel="rbf"), X, y)) < 0.25


def test_a_tube_that_holds_every_row():
    X, y = DIABETES
    with pytest.warns(UserWarning, match="learned nothing"):
        model = SVMRegressor(epsilon=1000).fit(X, y)
    assert_allclose(leave_one_out_predict(model, X, y), model.predict(X))


@each_machine
@each_kernel
def test_other_data_are_refused(machine, table, kernel):
    X, y = table
    model = clone(machine).set_params(kernel=kernel).fit(X, y)
    noise = np.random.default_rng(0).normal(size=X.shape) * X.std(axis=0)
    others = [
        (X[:-1], y[:-1], None),
        (X[::-1], y[::-1], None),
        (X + 0.3 * noise, y, None),
        (X, np.roll(y, 1), None),
        (X, y, np.full(len(y), 2.0)),
    ]
    for rows, targets, weights in others:
        with pytest.raises(ValueError, match="same X, y and sample_weight"):
            leave_one_out_predict(model, rows, targets, sample_weight=weights)


def test_too_many_free_vectors_are_refused_before_any_prediction(monkeypatch):
    model = SoftMarginSVM(kernel="rbf", gamma=20).fit(*MOONS)
    monkeypatch.setattr(leave_one_out, "MOST_ACTIVE", 10)
    monkeypatch.delattr(model, "_expansion_")
    with pytest.raises(ValueError, match=r"free support vectors.*limit is 10.*cv=5"):
        leave_one_out_predict(model, *MOONS)


def test_a_fit_that_stopped_short_is_warned_of():
    X, y = CANCER
    with pytest.warns(ConvergenceWarning):
        model = SoftMarginSVM(max_iter=3).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="hold only at the optimum"):
        leave_one_out_predict(model, X, y)


def test_a_pickle_gives_the_same_scores():
    model = SVMRegressor(kernel="rbf").fit(*DIABETES)
    loaded = pickle.loads(pickle.dumps(model))
    expected = leave_one_out_predict(model, *DIABETES)
    assert_array_equal(leave_one_out_predict(loaded, *DIABETES), expected)


@pytest.mark.parametrize("model", [HardMarginSVM(kernel="rbf"), SVMOutlierDetector()])
def test_the_other_machines_are_refused_by_name(model):
    X, y = CANCER
    with pytest.raises(TypeError, match=rf"{type(model).__name__} has no.*cross_val_predict"):
        leave_one_out_predict(clone(model).fit(X, y), X, y)


def test_an_svm_has_no_probabilities_to_leave_out():
    model = SoftMarginSVM().fit(*MOONS)
    with pytest.raises(AttributeError, match="CalibratedClassifierLOO"):
        leave_one_out_predict(model, *MOONS, method="predict_proba")

"""A gap belongs to feasible multipliers and to the model that predicts, or the fit says so."""

import warnings

import cvxopt.solvers
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score

from sklearn_classic.svm import HardMarginSVM, SoftMarginSVM, SVMOutlierDetector, SVMRegressor

from . import twin

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("degree", [2, 3])
@pytest.mark.parametrize("n_columns", [1, 2])
def test_a_kernel_of_low_rank_gives_feasible_multipliers(n_columns, degree):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(40, n_columns))
        y = X[:, 0] + rng.normal(size=40) > 0
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*learned nothing")  # An even power may well.
            model = SoftMarginSVM(kernel="poly", degree=degree).fit(X, y)
        assert abs(model.dual_coef_.sum()) < 1e-11
        assert abs(twin.gaps(model, X, y)) < 1e-8


def predicted_gap(model, X, losses, linear_part):
    """The gap with the losses of the model's own predictions."""
    beta, centred = twin.multipliers(model, len(X)), X - X.mean(axis=0)
    rows = centred if model.kernel == "linear" else X
    square = beta @ twin.kernel_matrix(model, rows, rows) @ beta
    primal = np.sum(getattr(model, "coef_", np.sqrt(square)) ** 2) / 2 + model.C_ * losses.sum()
    return 1 - (linear_part(beta) - square / 2) / primal


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("seed", range(5))
def test_rounding_times_a_huge_cost_does_not_spoil_the_model(kernel, seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.normal(size=(8, 60)), np.arange(8) % 2, np.geomspace(1e-6, 1e6, 8)
    model = SoftMarginSVM(C=1e6, kernel=kernel).fit(X, y, rng.permuted(weights, out=weights))
    losses = weights * np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
    gap = predicted_gap(model, X, losses, lambda beta: np.abs(beta).sum())
    assert model.duality_gap_ == pytest.approx([gap], abs=1e-7)
    assert gap <= 1e-4


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("offset", "epsilon", "converges"), [(1e6, 0.1, True), (1e12, 0, False)])
def test_far_targets_are_fitted_to_tol_if_float64_allows_it(kernel, offset, epsilon, converges):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(8, 60)), offset + rng.normal(size=8)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model = SVMRegressor(C=1e6, epsilon=epsilon, kernel=kernel).fit(X, y)
    assert model.converged_ == (not caught) == converges
    losses = np.maximum(0, np.abs(y - model.predict(X)) - epsilon)
    gap = predicted_gap(model, X, losses, lambda b: b @ (y - offset) - epsilon * np.abs(b).sum())
    assert gap <= model.duality_gap_ + 1e-7


@pytest.mark.parametrize("seed", range(10))
def test_wide_rows_converge(seed):
    X, y = np.random.default_rng(seed).normal(size=(90, 1600)), np.arange(90) < 30
    X[y, 0] += 3
    assert twin.gaps(SoftMarginSVM().fit(X, y), X, y) < 1e-10


@pytest.mark.parametrize("degree", [4, 5])
@pytest.mark.parametrize("seed", range(3))
def test_a_fit_that_stalls_is_still_a_good_model(degree, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform([20, 100], [90, 400], (120, 2))
    y = 0.02 * X[:, 0] + np.sin(X[:, 1] / 80) + 0.1 * rng.normal(size=120)
    with pytest.warns(ConvergenceWarning, match="stalled"):
        model = SVMRegressor(kernel="poly", gamma="auto", coef0=0.5, degree=degree).fit(X, y)
    assert model.score(X, y) > 0.5


def test_more_steps_never_give_a_worse_model():
    X, y = twin.blobs(700)
    primals = [2 * 100 * 350]  # The best constant.
    for max_iter in range(1, 5):
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            model = SoftMarginSVM(C=100, kernel="rbf", max_iter=max_iter).fit(X, y)
        primals.append(twin.objectives(model, X, y)[0, 0])
    assert (np.diff(primals) <= 1e-6).all()


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
@pytest.mark.parametrize("cache_size", [1000, 0.01])
def test_a_mapped_kernel_matrix_of_any_type_gives_the_same_model(tmp_path, dtype, cache_size):
    X, y = twin.blobs(700)
    K = (3 * X).round() @ (3 * X).round().T
    np.save(tmp_path / "K.npy", K.astype(dtype))
    mapped = np.load(tmp_path / "K.npy", mmap_mode="r")
    model = SoftMarginSVM(kernel="precomputed", tol=1e-9)
    expected = model.fit(K, y).decision_function(K)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cache_size")
        model.set_params(cache_size=cache_size).fit(mapped, y)
    assert_allclose(model.decision_function(mapped), expected, atol=1e-6)


def test_a_memory_map_does_not_choose_the_solver(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(60, 2500)), np.arange(60) % 2
    np.save(tmp_path / "X.npy", X)
    expected = SoftMarginSVM().fit(X, y)
    model = SoftMarginSVM().fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y)
    assert model.n_iter_ == expected.n_iter_
    assert_allclose(model.coef_, expected.coef_, atol=1e-12)


def test_rare_positives_and_a_weak_signal_are_reported_with_cures_that_work():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5))
    y = X[:, 0] + 1.5 * rng.normal(size=2000) > 3
    with pytest.warns(UserWarning, match="learned nothing.*class_weight.*squared_hinge"):
        SoftMarginSVM().fit(X, y)
    for cure in ({"class_weight": "balanced"}, {"loss": "squared_hinge"}):
        assert roc_auc_score(y, SoftMarginSVM(**cure).fit(X, y).decision_function(X)) > 0.75


@pytest.mark.parametrize(("multi_class", "shift", "name"), [("ovo", 0, 0), ("ovr", 10, 1)])
def test_a_class_that_nothing_was_learned_about_is_named(multi_class, shift, name):
    X, y = np.random.default_rng(0).normal(size=(300, 2)), np.repeat([2, 1, 0], [5, 5, 290])
    # Two rare classes lie apart from each other, and amid the common one unless one is shifted.
    X[:10] = 0.1 * X[:10] + np.repeat([[0.3 + shift, 0], [-0.3, 0]], 5, axis=0)
    with pytest.warns(UserWarning, match=f"learned nothing from X about class {name}:"):
        SoftMarginSVM(multi_class=multi_class).fit(X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_small_targets_are_reported_with_a_cure_that_works(kernel):
    X, _ = twin.blobs(50)
    with pytest.warns(UserWarning, match="learned nothing.*epsilon=0.1"):
        SVMRegressor(kernel=kernel, epsilon=0.1).fit(X, X[:, 0] / 1000)
    model = SVMRegressor(kernel=kernel, epsilon=1e-5).fit(X, X[:, 0] / 1000)
    assert model.score(X, X[:, 0] / 1000) > 0.99


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (SVMRegressor(C=1, epsilon=0.1), [-9, 9]),
        (SVMRegressor(C=1, epsilon=0.1, n_landmarks=150), [-9, 9]),
        (SoftMarginSVM(C=10, loss="squared_hinge"), [0, 1]),
    ],
    ids=str,
)
def test_heavy_copies_with_opposite_labels_do_not_loosen_the_fit(model, labels):
    """They lie apart from the other rows, and add the same loss to every good model."""
    X, y = twin.blobs(1200, 6)
    X, y = np.vstack([X, np.full((2, 6), 50)]), np.append(y, labels)
    model.set_params(kernel="rbf", gamma=0.2).fit(X, y, np.append(np.ones(1200), [1e5, 1e5]))
    # So the gap must be within the tolerance of the other rows' share of the objective.
    assert model.duality_gap_ <= model.tol * 1200 / 2e5


def wide_sparse(n_rows):
    X = sparse.random_array((n_rows, 5000), density=0.004, format="csr", random_state=0)
    return X, np.arange(n_rows) % 2


COLD_FITS = {
    "small": (SoftMarginSVM(kernel="rbf"), twin.blobs(100)),
    "screened": (SoftMarginSVM(kernel="rbf"), twin.blobs(900)),
    "large": (SoftMarginSVM(kernel="rbf"), twin.blobs(3500)),
    "pairs": (SoftMarginSVM(kernel="rbf"), twin.blobs(200, n_classes=4)),
    "one-vs-rest": (SoftMarginSVM(kernel="poly", multi_class="ovr"), twin.blobs(90, n_classes=3)),
    "squared hinge": (SoftMarginSVM(kernel="rbf", loss="squared_hinge"), twin.blobs(100)),
    "linear, small": (SoftMarginSVM(), twin.blobs(100)),
    "linear, tall": (SoftMarginSVM(), twin.blobs(6000)),
    "linear, wide": (SoftMarginSVM(), wide_sparse(3500)),
    "hard margin": (HardMarginSVM(kernel="rbf"), twin.blobs(40, noise=0)),
    "regression": (SVMRegressor(kernel="rbf"), twin.blobs(100, n_classes=100)),
    "one class": (SVMOutlierDetector(0.2), twin.blobs(100)),
    "one class, large": (SVMOutlierDetector(0.5), twin.blobs(3100)),
}


@pytest.mark.parametrize("kind", COLD_FITS)
def test_a_cold_fit_gets_its_multipliers_through_cvxopt_or_says_that_it_broke(kind, monkeypatch):
    model, data = COLD_FITS[kind]
    assert model.fit(*data).converged_

    def broken(*arguments, **options):
        raise ValueError("domain error")

    monkeypatch.setattr(cvxopt.solvers, "coneqp", broken)
    with pytest.warns(
        ConvergenceWarning, match="solver broke down.*ValueError.*domain error"
    ) as caught:
        model.fit(*data)
    assert (model.converged_, model.stop_reason_) == (False, "stalled")
    assert not any("Standardise" in str(warning.message) for warning in caught)
    if np.max(model.duality_gap_) <= model.tol:  # A screen may come that near by itself.
        assert not any("above tol" in str(warning.message) for warning in caught)

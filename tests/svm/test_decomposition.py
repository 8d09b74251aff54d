"""The kernel solver's short cuts never change its answer, or the truth of its gap."""

import tracemalloc
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from sklearn_classic import SoftMarginSVM

from . import twin

pytestmark = pytest.mark.filterwarnings("error")


def assert_certified(model, X, y, weights=1.0):
    gaps = twin.gaps(model, X, y, weights)
    assert_allclose(model.duality_gap_, gaps, rtol=1e-3, atol=1e-9)
    assert (gaps <= model.tol).all()


@pytest.mark.parametrize("C", [1e-3, 1, 1e3, 1e6])
@pytest.mark.parametrize("gamma", [1e-4, 1e-2, 1, 100])
def test_the_gap_is_true_and_within_tol(C, gamma):
    warnings.filterwarnings("ignore", ".*learned nothing.*gamma is so large")  # The largest is.
    X, y = twin.blobs(700)
    model = SoftMarginSVM(C=C, kernel="rbf", gamma=gamma).fit(X, y)
    (gap,) = twin.gaps(model, X, y)
    assert model.duality_gap_ == pytest.approx([gap], rel=1e-2, abs=1e-7)
    assert gap <= 1e-4


@pytest.mark.parametrize("positives", [3, 4500])
def test_a_fit_of_many_working_sets_is_certified_on_all_rows(positives):
    X, _ = twin.blobs(9000)
    score = X[:, 0] + np.sin(2 * X[:, 1]) + np.random.default_rng(1).normal(0, 0.1, 9000)
    y = score >= np.sort(score)[-positives]
    assert_certified(SoftMarginSVM(C=3, kernel="rbf").fit(X, y), X, y)


@pytest.mark.parametrize("cache_size", [0.01, 1.5, 100], ids=["none", "overflowing", "ample"])
def test_any_cache_gives_the_optimum(cache_size):
    X, y = twin.blobs(1200, 160)
    model = SoftMarginSVM(C=10, kernel="rbf", cache_size=cache_size).fit(X, y)
    assert_certified(model, X, y)


def test_no_matrix_of_all_rows_is_held():
    X, y = twin.blobs(8000, noise=0.1)
    SoftMarginSVM(kernel="rbf").fit(X[:20], y[:20])  # Imports cvxopt.
    tracemalloc.start()
    SoftMarginSVM(kernel="rbf").fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2


def test_repeated_rows_equal_their_weights():
    X, y = twin.blobs(150)
    counts = np.random.default_rng(0).integers(1, 60, 150)
    weighted = SoftMarginSVM(kernel="rbf").fit(X, y, counts)
    rows, labels = X.repeat(counts, axis=0), y.repeat(counts)
    repeated = SoftMarginSVM(kernel="rbf").fit(rows, labels)
    assert_certified(repeated, rows, labels)
    assert_allclose(repeated.decision_function(X), weighted.decision_function(X), atol=1e-8)


def test_unix_times_do_not_cost_an_rbf_kernel_its_digits():
    X, y = twin.blobs(900)
    X += [1.7e9, 0, -1e6]
    assert_certified(SoftMarginSVM(kernel="rbf", gamma=0.5).fit(X, y), X, y)


def test_rows_spread_far_beyond_the_kernels_width():
    X, y = twin.blobs(600)
    X[::2, 0] += 1e6
    assert_certified(SoftMarginSVM(kernel="rbf", gamma=0.5).fit(X, y), X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_wide_sparse_rows_are_fitted_as_they_are(kernel):
    rng = np.random.default_rng(0)
    narrow = rng.poisson(0.05, (700, 300)) * 1.0
    y = narrow @ rng.normal(size=300) > 0
    X = sparse.hstack([sparse.csr_array(narrow), sparse.csr_array((700, 200_000))], format="csr")
    gamma = {} if kernel == "linear" else {"gamma": 0.05}
    tracemalloc.start()
    model = SoftMarginSVM(kernel=kernel, **gamma).fit(X, y)
    scores = model.decision_function(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.shape[0] * X.shape[1]
    assert sparse.issparse(model.support_vectors_)
    assert_certified(model, narrow, y)
    expected = twin.kernel_matrix(model, narrow, narrow) @ twin.multipliers(model, 700)
    assert_allclose(scores, expected + model.intercept_, atol=1e-8)


def test_a_fit_cut_short_warns_and_still_has_a_true_gap():
    X, y = twin.blobs(1500)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = SoftMarginSVM(kernel="rbf", max_iter=2).fit(X, y)
    assert (model.stop_reason_, model.n_iter_.tolist()) == ("max_iter", [2])
    assert_allclose(model.duality_gap_, twin.gaps(model, X, y))


@pytest.mark.slow
def test_a_stall_ends_in_a_warning_that_says_what_to_change():
    X, y = twin.blobs(600)
    with pytest.warns(ConvergenceWarning, match="stalled.*Standardise the columns, lower the deg"):
        model = SoftMarginSVM(kernel="poly", gamma=1).fit(X + 2000, y)
    assert model.stop_reason_ == "stalled"
    assert model.score(X + 2000, y) > 0.75


def test_the_progress_bar_shows_the_gap(capsys):
    SoftMarginSVM(kernel="rbf", verbose=True).fit(*twin.blobs(600))
    assert "gap " in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sms_spam", "w8a"])
def test_public_sparse_sets_give_the_scores_of_svc(dataset, name):
    data = dataset(name)
    X, y = data["X"][:6000], data["y"][:6000]
    model = SoftMarginSVM(C=10, kernel="rbf", gamma=0.02).fit(X, y)
    assert model.duality_gap_ <= 1e-4
    peer = SVC(C=10, gamma=0.02).fit(X, y)
    assert model.decision_function(X) == pytest.approx(peer.decision_function(X), abs=0.05)

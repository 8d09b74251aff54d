import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from sklearn_classic import LogisticClassifier
from sklearn_classic.exceptions import SeparationWarning

from ..peers import logistic_regression
from .problems import classification, in_raw_units, logistic_slope, penalties, seeds

class_counts = st.sampled_from([2, 3, 5])


def terms(model):
    return np.c_[model.intercept_, model.coef_]


def test_the_published_fit_of_admissions(dataset):
    data, published = dataset("ucla_admissions"), dataset("logistic_reference")
    X = np.column_stack([data["gre"], data["gpa"], data["rank"][:, None] == [2, 3, 4]])
    summary = LogisticClassifier().fit(X, data["admit"]).summary()
    rows = (published["dataset"] == "ucla_admissions") & (published["method"] == "ml")
    assert_allclose(summary.estimate, published["estimate"][rows], atol=1e-5, rtol=0)
    assert_allclose(
        summary.std_error, published["std_error"][rows].astype(float), atol=1e-5, rtol=0
    )


def test_a_two_by_two_table_gives_its_log_odds_ratio():
    model = LogisticClassifier().fit([[0], [0], [1], [1]], [0, 1, 0, 1], [30, 10, 5, 20])
    assert_allclose(terms(model), [[np.log(1 / 3), np.log(12)]], rtol=1e-13)
    summary = model.summary(weights="frequency")
    assert summary.std_error[1] == pytest.approx(np.sqrt(1 / 30 + 1 / 10 + 1 / 5 + 1 / 20))


def test_a_unix_time_that_is_noise_leaves_the_other_slope_alone():
    rng = np.random.default_rng(0)
    X = np.c_[1.7e9 + 3.15e7 * rng.random(2000), rng.normal(size=2000)]
    y = rng.random(2000) < expit(3 * X[:, 1])
    standardised = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = logistic_regression(0, 2000, solver="newton-cholesky", tol=1e-12).fit(standardised, y)
    model = LogisticClassifier().fit(X, y)
    assert_allclose(model.coef_, peer.coef_ / X.std(axis=0), rtol=1e-8)
    assert model.coef_[0, 1] == pytest.approx(3, abs=0.3)


@given(seeds, penalties, st.booleans(), class_counts)
def test_the_gradient_vanishes(seed, k, intercept, n_classes):
    X, y, weights = classification(seed, n_classes=n_classes)
    X = in_raw_units(X, seed)
    model = LogisticClassifier(k, fit_intercept=intercept).fit(X, y, weights)
    assert logistic_slope(model, X, y, weights) < 1e-9
    assert (model.converged_, model.separated_, model.stop_reason_) == (True, False, "tol")


@pytest.mark.parametrize(
    ("shape", "n_classes", "k"),
    [
        ((20_000, 3), 2, 0),
        ((20_000, 30), 2, 0),
        ((20_000, 10), 4, 0),
        ((3000, 8), 12, 1e-4),
        ((1500, 600), 2, 1e-3),
        ((40, 300), 3, 1e-3),
    ],
    ids=["sampled start", "sampled Hessian", "several classes", "many classes", "cg", "wide"],
)
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_every_route_reaches_the_optimum(shape, n_classes, k, store):
    X, y, weights = classification(0, *shape, n_classes)
    X[X < 0] = 0
    X[:, :3] = in_raw_units(X[:, :3])
    order = np.argsort(y)
    model = LogisticClassifier(k).fit(store(X[order]), y[order], weights[order])
    assert logistic_slope(model, X, y, weights) < 1e-8


@pytest.mark.slow
def test_rare_columns_and_classes_that_a_sample_misses():
    X, y, _ = classification(0, 40_000, 30)
    X[:, 0] = 0
    X[:4, 0], y[:4], y[2:9] = 1, [0, 1, 0, 1], 2
    model = LogisticClassifier().fit(X, y)
    assert logistic_slope(model, X, y) < 1e-10


@given(seeds, class_counts)
def test_units_and_offsets_change_no_probability(seed, n_classes):
    X, y, _ = classification(seed, n_classes=n_classes)
    raw = in_raw_units(X, seed)
    expected = LogisticClassifier().fit(X, y).predict_proba(X)
    assert_allclose(LogisticClassifier().fit(raw, y).predict_proba(raw), expected, atol=1e-9)


@given(seeds, penalties, class_counts)
def test_sparse_equals_dense(seed, k, n_classes):
    X, y, weights = classification(seed, n_classes=n_classes)
    X[X < 0] = 0
    X[:, 0] += 2000
    expected = terms(LogisticClassifier(k).fit(X, y, weights))
    assert_allclose(terms(LogisticClassifier(k).fit(sparse.csr_array(X), y, weights)), expected)


@given(seeds, penalties, st.booleans())
def test_weights_equal_repeated_rows(seed, k, firth):
    X, y, weights = classification(seed, n_classes=2 if firth else 3)
    model = LogisticClassifier(k, firth=firth)
    expected = terms(model.fit(X.repeat(weights, axis=0), y.repeat(weights)))
    assert_allclose(terms(model.fit(X, y, weights)), expected, atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_k_is_scikit_learns_c_and_the_curve_ends_at_the_objective(n_classes):
    X, y, weights = classification(n_classes=n_classes)
    model = LogisticClassifier(0.02).fit(X, y, weights)
    peer = logistic_regression(0.02, weights.sum(), solver="newton-cg", tol=1e-11)
    assert_allclose(terms(model), terms(peer.fit(X, y, weights)), atol=1e-8)
    loss = log_loss(y, model.predict_proba(X), sample_weight=weights)
    assert model.loss_curve_[-1] == pytest.approx(loss + 0.02 * np.sum(model.coef_**2), rel=1e-12)
    assert len(model.loss_curve_) == model.n_iter_
    assert np.diff(model.loss_curve_).max() < 1e-13


@pytest.mark.parametrize("k", [1e-12, 1e-6, 1, 1e12])
def test_raw_separable_data_has_an_optimum_under_any_penalty(k):
    X, y = load_breast_cancer(return_X_y=True)
    assert logistic_slope(LogisticClassifier(k).fit(X, y), X, y) < 1e-10


@pytest.mark.parametrize("n_rows", [200, 20_000])
def test_dependent_columns_get_the_least_norm_in_the_callers_units(n_rows):
    X, y, _ = classification(0, n_rows)
    alone = LogisticClassifier().fit(X, y).coef_[0]
    model = LogisticClassifier().fit(np.c_[X, 2 * X[:, 0], np.full(n_rows, 0.1)], y)
    assert_allclose(model.coef_[0], [alone[0] / 5, *alone[1:], 2 * alone[0] / 5, 0], atol=1e-10)


@pytest.mark.parametrize("seed", range(8))
def test_powers_of_a_year_fit_as_well_as_those_of_a_centred_one(seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(-20, 21, 500).astype(float)[:, None]
    y = rng.random(500) < expit(np.sin(age[:, 0] / 8))
    raw, centred = (age + 2000) ** [1, 2, 3, 4], age ** [1, 2, 3, 4]
    expected = LogisticClassifier().fit(centred, y).predict_proba(centred)
    assert_allclose(LogisticClassifier().fit(raw, y).predict_proba(raw), expected, atol=1e-5)


def test_a_warm_start_reaches_the_same_optimum_sooner():
    X, y, _ = classification(n_classes=3)
    cold = LogisticClassifier(0.011).fit(X, y)
    warm = LogisticClassifier(0.01, warm_start=True).fit(X, y).set_params(k=0.011).fit(X, y)
    assert warm.n_iter_ < cold.n_iter_
    assert_allclose(terms(warm), terms(cold))
    with pytest.raises(ValueError, match="warm_start=False"):
        warm.fit(X[:, :2], y)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("n_steps", [1, 3])
def test_steps_of_gradient_descent_follow_the_formula(n_classes, standardize, n_steps):
    X, y, _ = classification(n_classes=n_classes)
    X = X * [1, 3, 0.2] + [0, 1, 2]
    center, scale = (X.mean(axis=0), X.std(axis=0)) if standardize else (np.zeros(3), np.ones(3))
    Z = (X - center) / scale
    targets = y[:, None] if n_classes == 2 else np.eye(3)[y]
    w, b = np.zeros((3, targets.shape[1])), np.zeros(targets.shape[1])
    for _ in range(n_steps):
        errors = (expit(Z @ w + b) if n_classes == 2 else softmax(Z @ w + b, axis=1)) - targets
        penalty = 2 * 0.01 * w / scale[:, None] ** 2
        w, b = w - 0.1 * (Z.T @ errors / len(y) + penalty), b - 0.1 * errors.mean(axis=0)

    model = LogisticClassifier(0.01, solver="gd", eta=0.1, standardize=standardize)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.set_params(max_iter=n_steps).fit(X, y)
    assert_allclose(model.coef_, w.T / scale)
    assert_allclose(model.intercept_, b - center / scale @ w)


@pytest.mark.parametrize(("n_classes", "firth"), [(2, False), (3, False), (2, True)])
def test_gradient_descent_ends_where_newtons_method_does(n_classes, firth):
    X, y, _ = classification(n_classes=n_classes)
    X = in_raw_units(X)
    model = LogisticClassifier(solver="gd", firth=firth).fit(X, y)
    newton = LogisticClassifier(firth=firth).fit(X, y)
    assert_allclose(model.predict_proba(X), newton.predict_proba(X), atol=1e-6)
    assert_allclose(model.summary().std_error, newton.summary().std_error, rtol=1e-5)


@pytest.mark.parametrize("eta", [100, 1e8, 1e300])
@pytest.mark.parametrize("k", [0, 1])
@pytest.mark.parametrize("standardize", [True, False])
def test_too_large_an_eta_is_named_and_leaves_finite_coefficients(eta, k, standardize):
    X, y, _ = classification()
    model = LogisticClassifier(k, solver="gd", eta=eta, standardize=standardize, max_iter=100)
    with pytest.warns(ConvergenceWarning, match="eta=.* is too large"):
        model.fit(X, y)
    assert not model.converged_
    assert np.isfinite(terms(model)).all()
    assert np.isfinite(model.predict_proba(X)).all()


def test_eta_under_newtons_method_is_reported_as_idle():
    with pytest.warns(UserWarning, match="eta=0.1 has no effect"):
        LogisticClassifier(eta=0.1).fit(*classification()[:2])


def test_c_counts_sample_and_class_weights_and_excludes_k():
    X, y, weights = classification()
    model = LogisticClassifier(C=0.1, class_weight={1: 3}).fit(X, y, weights)
    peer = logistic_regression(5, 1, class_weight={1: 3}, solver="newton-cg", tol=1e-11)
    assert_allclose(terms(model), terms(peer.fit(X, y, weights)), atol=1e-8)
    assert model.k_ == pytest.approx(5 / (weights @ (1 + 2 * y)))
    assert LogisticClassifier(C=np.inf).fit(X, y).k_ == 0
    with pytest.raises(ValueError, match="Give k or C, not both"):
        LogisticClassifier(0.1, C=1).fit(X, y)


@pytest.mark.parametrize(
    "params", [{}, {"k": 0.01}, {"k": 0.01, "l1_ratio": 1}, {"solver": "gd", "eta": 0.5}], ids=str
)
@pytest.mark.parametrize("shape", [(200, 3), pytest.param((12_000, 30), marks=pytest.mark.slow)])
def test_an_offset_enters_the_scores(params, shape):
    X, y, _ = classification(0, *shape)
    offset = 3 + np.sin(5 * X[:, 0])
    model = LogisticClassifier(**params).fit(X, y, offset=offset)
    scores = X @ model.coef_[0] + model.intercept_ + offset
    assert_allclose(model.decision_function(X, offset=offset), scores)
    assert_allclose(model.predict_proba(X, offset=offset)[:, 1], expit(scores))
    assert (model.predict(X, offset=offset) == (scores > 0)).all()
    gradient, w = (expit(scores) - y) @ np.c_[np.ones(len(y)), X] / len(y), model.coef_[0]
    penalty = 2 * model.k_ * (np.sign(w) if model.l1_ratio else w)
    assert_allclose((gradient + np.r_[0, penalty])[np.r_[True, w != 0]], 0, atol=1e-7)


def test_a_linear_offset_shifts_firths_coefficients():
    X, y, _ = classification(0, 30)
    expected = terms(LogisticClassifier(firth=True).fit(X, y)) - [1, 2, 0, 0]
    model = LogisticClassifier(firth=True).fit(X, y, offset=1 + 2 * X[:, 0])
    assert_allclose(terms(model), expected, atol=1e-7)


def test_only_the_columns_can_separate_and_only_two_classes_take_an_offset():
    X, y, _ = classification()
    assert not LogisticClassifier().fit(X, y, offset=6 * y - 3).separated_
    with pytest.warns(SeparationWarning):
        LogisticClassifier().fit(X, X[:, 0] > 0, offset=5 * X[:, 1] ** 2)
    with pytest.raises(ValueError, match="offset is for two classes only"):
        LogisticClassifier().fit(X, np.arange(200) % 3, offset=y)
    with pytest.raises(ValueError, match="offset needs one number for each of the 200 rows"):
        LogisticClassifier().fit(X, y, offset=y[:5])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_log_probabilities_stay_finite(n_classes):
    X, y, _ = classification(n_classes=n_classes)
    model = LogisticClassifier().fit(X, y)
    assert_allclose(model.predict_log_proba(X), np.log(model.predict_proba(X)))
    assert -np.inf < model.predict_log_proba(1e5 * X).min() < -1e3


@pytest.mark.parametrize("name", ["auto", "lbfgs"])
def test_scikit_learns_solvers_point_to_ours(name):
    with pytest.raises(ValueError, match="Our solver='newton' does that job"):
        LogisticClassifier(solver=name).fit([[0], [1]], [0, 1])

"""Text matrices, where neither X nor a square matrix of its columns can be dense."""

import pickle
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_classic import (
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LogisticClassifier,
    PerceptronClassifier,
    QuadraticFeatures,
)
from sklearn_classic.exceptions import SeparationWarning

from .problems import classification, logistic_slope, squares_slope, steepest_slope, word_counts


@pytest.fixture(scope="module", params=["100,000 columns", "sms_spam"])
def text(request, dataset):
    if request.param == "sms_spam":
        data = dataset("sms_spam")
        return sparse.csr_array(data["X"]), data["y"]
    X, scores = word_counts(600, 100_000)
    return X, np.sign(scores)


@contextmanager
def in_little_memory():
    """A dense copy of either matrix would take 390 MB or more."""
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_least_squares(text):
    X, y = text
    with in_little_memory():
        regressor = LeastSquaresRegressor(1e-3).fit(X, y)
        classifier = LeastSquaresClassifier(1e-3).fit(X, y)
    assert squares_slope(regressor, X, y) < 1e-10
    assert_allclose(classifier.decision_function(X), regressor.predict(X))


def test_logistic_regression(text):
    X, y = text
    with in_little_memory():
        model = LogisticClassifier(1e-4).fit(X, y)
    assert logistic_slope(model, X, y) < 1e-8


@pytest.mark.slow
def test_unpenalised_logistic_regression_finds_that_text_is_separated(text):
    X, y = text
    with in_little_memory(), pytest.warns(SeparationWarning):
        model = LogisticClassifier(k=0).fit(X, y)
    assert model.converged_
    assert model.score(X, y) > 0.999


@pytest.mark.parametrize("batch_size", [None, 32])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.slow
def test_the_perceptron(text, batch_size):
    X, y = text
    with in_little_memory():
        model = PerceptronClassifier(batch_size=batch_size, max_iter=15, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.97


def test_quadratic_features():
    X = sparse.csr_array(([2.0, 3.0], [0, 99_999], [0, 2]), shape=(1, 100_000))
    with in_little_memory():
        features = QuadraticFeatures().fit(X)
        Z = features.transform(X)
    assert_array_equal(Z.indices, [0, 99_999, 100_000, 199_999, Z.shape[1] - 1])
    assert_array_equal(Z.data, [2, 3, 4, 6, 9])
    with pytest.raises(ValueError, match="limited to 10,000,000 terms"):
        features.get_feature_names_out()


@pytest.mark.parametrize("store", [sparse.csr_array.toarray, sparse.csr_array])
def test_no_penalty_gives_the_solution_of_least_norm(store):
    X, y = word_counts(80, 3000)
    dense = X.toarray()
    expected = np.linalg.lstsq(dense - dense.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    assert_allclose(LeastSquaresRegressor().fit(store(X), y).coef_, expected, atol=1e-9)


@pytest.mark.parametrize("k", [0, 1e-3])
def test_a_unix_time_beside_the_words(k):
    X, y = word_counts(300, 5000)
    times = 1.7e9 + 3e7 * np.random.default_rng(0).random((300, 1))
    X, y = sparse.hstack([X, times], format="csr"), y + 1e-7 * (times[:, 0] - 1.7e9)
    model = LeastSquaresRegressor(k).fit(X, y)
    assert steepest_slope(model, X.toarray(), 2 * (model.predict(X) - y)) < 1e-9
    model = LogisticClassifier(1e-3).fit(X, y > 1)
    assert logistic_slope(model, X.toarray(), y > 1) < 1e-8


def test_wide_rows_that_overlap_are_not_called_separated():
    X, y, _ = classification(0, 300, 5, 3)
    padded = sparse.hstack([X, sparse.csr_array((300, 3000))], format="csr")
    expected = LogisticClassifier().fit(X, y).coef_
    assert_allclose(LogisticClassifier().fit(padded, y).coef_[:, :5], expected, atol=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn_classic.exceptions.SeparationWarning")
def test_whatever_needs_a_square_matrix_is_refused_by_name():
    X, y = word_counts(50, 100_000)
    regressor, classifier = LeastSquaresRegressor().fit(X, y), LogisticClassifier().fit(X, y > 0)
    assert regressor.rank_ is None
    for name, call in [
        ("summary", regressor.summary),
        ("summary", classifier.summary),
        ("predict_interval", lambda: regressor.predict_interval(X)),
        ("partial_fit", lambda: LeastSquaresRegressor().partial_fit(X, y)),
        ("firth=True", lambda: LogisticClassifier(firth=True).fit(X, y > 0)),
    ]:
        with pytest.raises(ValueError, match=f"{name} needs a square.*2,048.*has 100,001"):
            call()


@pytest.mark.parametrize("store", [sparse.csr_array.toarray, sparse.csr_array])
def test_a_wide_ridge_keeps_its_square_matrix_out_of_a_pickle(store):
    X, y = word_counts(700, 600)
    model, chunked = LeastSquaresRegressor(0.1).fit(store(X), y), LeastSquaresRegressor(0.1)
    assert squares_slope(model, X, y) < 1e-10
    assert len(pickle.dumps(model)) < 10_000
    with pytest.raises(ValueError, match="only if the model was fitted by partial_fit"):
        pickle.loads(pickle.dumps(model)).predict_interval(X[:3])
    chunked = pickle.loads(pickle.dumps(chunked.partial_fit(store(X), y)))
    assert_allclose(model.predict_interval(X[:3]), chunked.predict_interval(X[:3]))
    assert_allclose(
        model.partial_fit(X[:9], y[:9]).coef_, chunked.partial_fit(X[:9], y[:9]).coef_, atol=1e-10
    )


def test_sparse_rows_reach_the_ridge_of_separated_classes_without_a_hessian():
    X, y = word_counts(300, 1500)
    with pytest.warns(SeparationWarning):
        model = LogisticClassifier(k=0).fit(X, y > 0)
    spreads = X.toarray().std(axis=0)
    slopes = (model.predict_proba(X)[:, 1] - (y > 0)) @ X / 300
    assert_allclose(slopes, -2e-8 * spreads**2 * model.coef_[0], atol=1e-13)

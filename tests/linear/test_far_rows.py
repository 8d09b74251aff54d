"""A few rows very far from the rest, as a code for "missing" makes them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from scipy.special import expit, softmax
from sklearn.datasets import load_wine

from sklearn_classic import LogisticClassifier, LogisticClassifierCV
from sklearn_classic.exceptions import SeparationWarning
from sklearn_classic.linear.newton.loop import History

from .problems import classification

CODES = [1e5, 9999999999, 1e15, 1e38]


def ordinary_rows(seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 3))
    return X, rng.random(200) < expit(X @ [1.5, 1, 0])


def terms(model):
    return np.c_[model.intercept_, model.coef_]


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("params", [{}, {"fit_intercept": False}, {"k": 0.01}], ids=str)
@pytest.mark.parametrize("pattern", [[[1, 0, 0]], [[1, 1, 0]], [[1, 0, 0], [0, 1, 0], [1, 0, 0]]])
def test_far_rows_on_their_own_side_change_nothing(code, params, pattern):
    X, y = ordinary_rows()
    expected = terms(LogisticClassifier(**params).fit(X, y))
    X, y = np.vstack([X, code * np.array(pattern)]), np.append(y, [True] * len(pattern))
    if "k" in params:
        params = {"k": params["k"] * 200 / len(y)}
    assert_allclose(terms(LogisticClassifier(**params).fit(X, y)), expected, atol=1e-7)


@pytest.mark.parametrize("firth", [False, True])
def test_sparse_rows_and_firths_fit(firth):
    X, y = ordinary_rows()
    expected = terms(LogisticClassifier(firth=firth).fit(X, y))
    X, y = sparse.csr_array(np.vstack([X, [9999999999, 0, 0]])), np.append(y, True)
    assert_allclose(terms(LogisticClassifier(firth=firth).fit(X, y)), expected, atol=1e-7)


@pytest.mark.parametrize("label", [False, True])
def test_firths_fit_converges_where_a_far_row_outweighs_the_likelihood(label):
    X, y = (part[:12] for part in ordinary_rows())
    X, y = np.vstack([X, [1e9, 0, 0]]), np.append(y, label)
    model = LogisticClassifier(firth=True).fit(X, y)
    rows, chance = np.c_[np.ones(len(X)), X], model.predict_proba(X)[:, 1]
    Q = np.linalg.qr(np.sqrt(chance * (1 - chance))[:, None] * rows)[0]
    residuals = y - chance + np.square(Q).sum(axis=1) * (0.5 - chance)
    assert chance[-1] == pytest.approx(0.75 if label else 0.25)
    assert_allclose(residuals @ rows / np.abs(rows).max(axis=0), 0, atol=1e-7)


@pytest.mark.parametrize("code", CODES)
def test_a_far_row_on_the_wrong_side_takes_its_column_out(code):
    X, y = ordinary_rows()
    without = LogisticClassifier().fit(X[:, 1:], y)
    model = LogisticClassifier().fit(np.vstack([X, [code, 0, 0]]), np.append(y, False))
    # The far row's share of the gradient by its column must cancel that of all the others.
    others = (y - without.predict_proba(X[:, 1:])[:, 1]) @ X[:, 0]
    score = optimize.brentq(lambda s: code * expit(s) - others, -200, 0)
    assert model.decision_function([[code, 0, 0]])[0] == pytest.approx(score, rel=1e-3)
    assert_allclose(model.coef_[0, 1:], without.coef_[0], atol=1e-3)


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize(
    ("seed", "n_rows"), [(0, 300), (2, 300), pytest.param(0, 10_000, marks=pytest.mark.slow)]
)
def test_three_classes(code, seed, n_rows):
    X, y, _ = classification(seed, n_rows, 12, 3)
    without = LogisticClassifier().fit(X, y)
    far = code * np.eye(1, 12)
    model = LogisticClassifier().fit(np.vstack([X, far]), np.append(y, without.predict(far)))
    assert_allclose(terms(model), terms(without), atol=1e-7)


@pytest.mark.parametrize("code", CODES)
def test_wide_rows(code):
    X, y = ordinary_rows()
    expected = LogisticClassifier(C=1).fit(X, y).coef_
    X = sparse.hstack([np.vstack([X, [code, 0, 0]]), sparse.csr_array((201, 3000))], format="csr")
    model = LogisticClassifier(C=1).fit(X, np.append(y, True))
    assert_allclose(model.coef_[:, :3], expected, atol=1e-7)


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("label", [True, False])
def test_a_far_row_does_not_hide_true_separation(code, label):
    X, y = ordinary_rows()
    X[:, 2] = y & (np.arange(200) < 20)
    with pytest.warns(SeparationWarning, match="by column 2"):
        LogisticClassifier().fit(np.vstack([X, [code, 0, 0]]), np.append(y, label))


def wine_with_a_code(row, column):
    X, y = load_wine(return_X_y=True)
    X[row, column] = 9999999999
    return X, y


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{"positive": True}, {"l1_ratio": 0.5}], ids=str)
@pytest.mark.parametrize(("row", "column", "k"), [(0, 0, 1e-3), (5, 3, 1e-7), (100, 12, 1)])
def test_exact_zeros_where_two_classes_tie_in_a_far_row(store, options, row, column, k):
    X, y = wine_with_a_code(row, column)
    model = LogisticClassifier(k, **options).fit(store(X), y)
    assert model.n_iter_ < 80
    # The optimality conditions. The own class's residual is summed, since p − 1 would cancel.
    W, is_own = model.coef_.T, np.eye(3)[y]
    others = softmax(model.decision_function(X), axis=1) * (1 - is_own)
    residuals = others - is_own * others.sum(axis=1, keepdims=True)
    gradient = X.T @ residuals / len(y) + 2 * k * (1 - model.l1_ratio) * W
    l1 = 2 * k * model.l1_ratio
    at_zero = (-gradient if model.positive else abs(gradient)) - l1
    misses = np.where(W == 0, at_zero, abs(gradient + l1 * np.sign(W))).max(axis=1)
    assert np.delete(misses / np.maximum(X.std(axis=0), 1), column).max() < 1e-6 * k
    # The far row's scores are near 1e10, so their differences keep few digits.
    assert misses[column] < 1e-2 * k


def test_a_search_under_a_bound_takes_few_steps_with_a_far_row(monkeypatch):
    steps, add = [], History.add
    monkeypatch.setattr(History, "add", lambda *args: steps.append(add(*args)))
    model = LogisticClassifierCV(8, positive=True, cv=2).fit(*wine_with_a_code(0, 0))
    assert model.converged_
    assert len(steps) < 30 * 8 * 2

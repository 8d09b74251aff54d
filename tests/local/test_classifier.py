import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, ParameterGrid, cross_val_predict

from sklearn_classic import (
    LocallyWeightedClassifier,
    LocallyWeightedRegressor,
    LocallyWeightedRegressorCV,
    LogisticClassifier,
)
from sklearn_classic.core.candidates import Fold
from sklearn_classic.local.bandwidth.criterion import leave_one_out_log_loss
from sklearn_classic.local.candidates import fit_candidates
from sklearn_classic.local.smoother.block import Block
from sklearn_classic.local.smoother.direct import RunOptions

from ..model_selection.twin import assert_same_search, every_fit_shared
from . import twin

NEIGHBOURHOODS = pytest.mark.parametrize("near", [{"tau": 0.4}, {"span": 0.3}], ids=str)
LINE = np.linspace(0, 1, 100)[:, None]


def classes(n_rows=200, n_columns=2, n_classes=2):
    X, y = twin.wavy(n_rows, n_columns, noise=0.5)
    return X, np.argsort(np.argsort(y)) * n_classes // n_rows


@NEIGHBOURHOODS
@pytest.mark.parametrize(("degree", "n_classes"), [(0, 3), (1, 2), (1, 3), (2, 2)])
def test_probabilities_are_the_twins(near, degree, n_classes):
    X, y = classes(n_classes=n_classes)
    counts, queries = 1 + np.arange(200) % 3, np.vstack([X[:3], X[3:8] + 0.1, [[5, 5]]])
    model = LocallyWeightedClassifier(degree=degree, **near).fit(X, y, counts)
    expected = twin.predict_proba(X, y, queries, degree, counts=counts, **near)
    assert_allclose(model.predict_proba(queries), expected, rtol=1e-6)


@pytest.mark.parametrize("k", [0, 0.01])
def test_each_query_is_a_weighted_logistic_regression(k):
    X, y = classes()
    for query in X[:3]:
        offsets = (X - query) / 0.8
        weighted = LogisticClassifier(k=k).fit(offsets, y, np.exp(-(offsets**2).sum(axis=1) / 2))
        local = LocallyWeightedClassifier(0.8, k=k).fit(X, y)
        assert_allclose(local.decision_function([query]), weighted.intercept_, atol=1e-6)


@NEIGHBOURHOODS
def test_degree_0_is_the_weighted_share(near):
    X, y = classes(n_classes=3)
    shares = LocallyWeightedRegressor(degree=0, **near).fit(X, np.eye(3)[y]).predict(X)
    model = LocallyWeightedClassifier(degree=0, **near).fit(X, y)
    assert_allclose(model.predict_proba(X), shares, atol=1e-10)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_default_tau_has_nearly_the_least_log_loss_of_refits(n_classes):
    X, y = classes(70, 1, n_classes)

    def left_out_loss(tau):
        model = LocallyWeightedClassifier(tau)
        return log_loss(y, cross_val_predict(model, X, y, cv=LeaveOneOut(), method="predict_proba"))

    tau = LocallyWeightedClassifier().fit(X, y).tau_
    assert left_out_loss(tau) < min(left_out_loss(tau / 2), left_out_loss(tau * 2))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_criterion_is_the_log_loss_of_refits(n_classes):
    X, y = classes(30, 2, n_classes)
    counts, model = 1 + np.arange(30) % 3, LocallyWeightedClassifier(1.0)
    refits = [
        model.fit(X[rest], y[rest], counts[rest]).predict_proba(X[row])[0]
        for rest, row in LeaveOneOut().split(X)
    ]
    smoother = model.fit(X, y, counts)._smoother_
    found = leave_one_out_log_loss(smoother, np.arange(30), RunOptions())
    assert found == pytest.approx(log_loss(y, refits, sample_weight=counts))


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("near", [{"tau": 0.02}, {"tau": 1e-200}, {"span": 0.1}], ids=str)
def test_separated_classes_pure_windows_and_far_queries(near, degree):
    model = LocallyWeightedClassifier(degree=degree, **near).fit(LINE, LINE[:, 0] > 0.5)
    queries = np.vstack([LINE, [[-3], [40], [-1e6], [9999999999]]])
    probabilities = model.predict_proba(queries)
    assert ((probabilities > 0) & (probabilities < 1)).all()
    assert_array_equal(model.predict(queries), queries[:, 0] > 0.5)


@pytest.mark.parametrize("k", [0, 1e-3])
@pytest.mark.parametrize("near", [{"tau": 0.01}, {"span": 0.1}], ids=str)
def test_a_window_of_tied_rows_gives_their_share(near, k):
    X, y = np.repeat([[0.0], [1], [2]], 4, axis=0), [0, 0, 0, 1, 0, 0, 1, 1, 0, 1, 1, 1]
    model = LocallyWeightedClassifier(k=k, **near).fit(X, y)
    assert_allclose(model.predict_proba([[0], [1], [2], [2.2]])[:, 1], [0.25, 0.5, 0.75, 0.75])


@pytest.mark.parametrize("degree", [1, 2])
def test_a_code_for_missing_values_spoils_no_other_query(degree):
    X, y = classes()
    X[::2, 0] = 9999999999
    model = LocallyWeightedClassifier(0.5, degree=degree).fit(X, y)
    expected = twin.predict_proba(X, y, X[:6], degree, tau=0.5)
    assert_allclose(model.predict_proba(X)[:6], expected, rtol=1e-5)


def test_one_warning_counts_the_queries_that_have_no_optimum():
    model = LocallyWeightedClassifier(span=0.1, k=0).fit(LINE, LINE[:, 0] > 0.5)
    with pytest.warns(ConvergenceWarning, match="at 2 of 4 queries.*Raise k") as caught:
        probabilities = model.predict_proba([[0.1], [0.48], [0.52], [0.9]])
    assert len(caught) == 1
    assert_allclose(probabilities[:, 1], [0, 0, 1, 1], atol=1e-6)
    assert ((probabilities > 0) & (probabilities < 1)).all()


GRID = [{"tau": [0.3, 1.0], "k": [1e-3, 0.1]}, {"span": [0.3, 0.8], "k": [1e-3, 0.1]}]


def test_candidates_fitted_together_share_weights_and_are_those_fitted_alone(monkeypatch):
    X, y = classes(n_classes=3)
    candidates = [LocallyWeightedClassifier(**params) for params in ParameterGrid(GRID)]
    expected = [clone(model).fit(X, y).decision_function(X[:20] + 0.1) for model in candidates]
    calls, weights = [], Block.weights
    monkeypatch.setattr(Block, "weights", lambda block: calls.append(1) or weights(block))
    for fitted in fit_candidates(candidates, [Fold(X, y, None, X[:20] + 0.1)]):
        assert_allclose(fitted.held_out(), expected[fitted.candidate], atol=1e-6)
    assert len(calls) == len(candidates) / 2


def test_a_search_shares_every_fit_and_scores_as_a_grid_search_does():
    with every_fit_shared():
        assert_same_search(LocallyWeightedClassifier(), [*GRID, {"k": [1e-3, 0.1]}], *classes(90))


@pytest.mark.parametrize("coding", [(0, 1), (-1, 1), (1, 2), (0.0, 1e-3)], ids=str)
def test_robust_passes_on_two_values_are_refused_and_name_the_classifier(coding):
    x = np.linspace(0, 1, 500)
    y = np.random.default_rng(0).random(500) < 0.05 + 0.3 * x
    coded = np.where(y, coding[1], coding[0])
    # A third value does not count in a row of weight 0, nor in another target.
    coded[0] = 7
    for regressor, targets in [
        (LocallyWeightedRegressor(span=0.6, robust_iter=3), coded),
        (LocallyWeightedRegressor(robust_iter=1), np.column_stack([x, coded])),
        (LocallyWeightedRegressorCV(robust_iter=3), coded),
    ]:
        with pytest.raises(ValueError, match=r"two values.*LocallyWeightedClassifier"):
            regressor.fit(x[:, None], targets, sample_weight=x > 0)
    model = LocallyWeightedClassifier(span=0.6).fit(x[:, None], y)
    assert_allclose(model.predict_proba([[0.25], [0.75]])[:, 1], [0.125, 0.275], atol=0.07)

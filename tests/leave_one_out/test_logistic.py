"""Leave-one-out for logistic regression, against literal refits."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.preprocessing import scale

from sklearn_classic import LogisticClassifier, leave_one_out_predict
from sklearn_classic.core import leave_one_out as protocol
from sklearn_classic.core.leave_one_out import OtherRowsError
from sklearn_classic.exceptions import SeparationWarning
from sklearn_classic.linear.leave_one_out import dual

from .refits import by_refits, share_of_error

pytestmark = pytest.mark.filterwarnings("error")

ROWS = list(range(10))


def table(n_rows=120, n_columns=6, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    centres = rng.normal(0, 1.5 / np.sqrt(n_columns), (n_classes, n_columns))
    return centres[y] + rng.normal(size=(n_rows, n_columns)), y


def left_out(model, X, y, weights=None):
    return leave_one_out_predict(model, X, y, method="decision_function", sample_weight=weights)


def centred(scores):
    return scores - scores.mean(axis=1, keepdims=True) if scores.ndim == 2 else scores


def error(model, X, y, weights=None, rows=ROWS):
    found = left_out(model.fit(X, y, weights), X, y, weights)
    truth = by_refits(model, X, y, "decision_function", weights, rows)
    in_sample = model.decision_function(X)
    return share_of_error(centred(found[rows]), centred(in_sample[rows]), centred(truth))


X, Y = table()


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"C": 1, "fit_intercept": False},
        {"C": 0.1, "penalty_factor": [0, 1, 5, 0, 1, 5]},
        {"C": 1, "class_weight": {0: 3}},
        {"C": 1, "l1_ratio": 1},
        {"C": 0.5, "l1_ratio": 0.5, "penalty_factor": [0, 1, 2, 0, 1, 2]},
        {"C": 1, "positive": True},
    ],
    ids=str,
)
def test_the_step_is_close(n_classes, params):
    rows, y = table(n_classes=n_classes)
    assert error(LogisticClassifier(**params), rows, y, np.arange(120) % 7 / 3) < 0.25


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "changed",
    [
        lambda X: X * [1e6, 1, 1e-5, 1, 1, 1] + [1.7e9, 2000, 0, 0, 0, 0],
        lambda X: np.c_[X, X[:, 0], np.full(len(X), 7.0), np.eye(3)[np.arange(len(X)) // 40]],
        lambda X: sparse.csr_array(np.c_[X * (X > 0), X[:, 0] + 1e4]),
        lambda X: X[np.arange(len(X)) % 60],
    ],
    ids=["raw units", "dependent", "sparse", "duplicates"],
)
def test_awkward_columns_with_no_penalty(n_classes, changed):
    rows, y = table(n_classes=n_classes)
    assert error(LogisticClassifier(), changed(rows), y, rows=ROWS[:5]) < 0.25


def test_a_far_row_on_its_own_side_changes_no_other():
    model = LogisticClassifier()
    expected = left_out(model.fit(X, Y), X, Y)
    far = np.r_[X, [np.r_[9999999999 * np.sign(model.coef_[0, 0]), X[0, 1:]]]]
    y = np.r_[Y, 1]
    assert_allclose(left_out(model.fit(far, y), far, y)[:-1], expected, atol=1e-6)


@pytest.mark.parametrize("own_class", [0, 1, 2])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_far_row_among_three_classes(own_class, l1_ratio):
    rows, y = table(n_classes=3)
    rows[-1, 0] = 9999999999
    y[-1] = own_class
    assert error(LogisticClassifier(C=10, l1_ratio=l1_ratio), rows, y, rows=ROWS[:5]) < 0.25


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_far_row_on_the_wrong_side_is_scored_by_the_others(l1_ratio):
    rows = X.copy()
    rows[0, 0] = 9999999999
    assert error(LogisticClassifier(C=10, l1_ratio=l1_ratio), rows, Y, rows=[0]) < 0.25


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "params",
    [{"fit_intercept": False}, {"l1_ratio": 0.05}, {"penalty_factor": np.sign(np.arange(90))}],
    ids=["ridge", "elastic net", "factors"],
)
def test_wide_rows_give_the_same_step_from_a_matrix_of_the_rows(
    n_classes, container, params, monkeypatch
):
    rows, y = table(24, 90, n_classes)
    rows[:, 1] *= 1e7
    rows = container(rows)
    weights = np.arange(24) % 5 / 2
    model = LogisticClassifier(C=0.3, **params)
    with monkeypatch.context() as patch:
        patch.setattr(protocol, "MOST_ACTIVE", 24 * (1 if n_classes == 2 else 3))
        assert error(model, rows, y, weights, ROWS[:5]) < 0.25
        by_rows = left_out(model, rows, y, weights)
    monkeypatch.setattr(dual, "size", lambda optimum: np.inf)
    assert_allclose(by_rows, left_out(model, rows, y, weights), atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_scores_do_not_run_wild_at_a_weak_penalty(l1_ratio):
    rows, y = load_breast_cancer(return_X_y=True)
    rows = scale(rows)
    model = LogisticClassifier(C=1000, l1_ratio=l1_ratio).fit(rows, y)
    moves = np.abs(left_out(model, rows, y) - model.decision_function(rows))
    assert error(model, rows, y, rows=np.argsort(-moves)[:6]) < 0.25


@pytest.mark.parametrize("load", [load_breast_cancer, load_iris, load_wine])
def test_the_default_on_separated_classes_steps_from_the_fit_that_it_chose(load):
    rows, y = load(return_X_y=True)
    with pytest.warns(SeparationWarning):
        model = LogisticClassifier().fit(rows, y)
    divided = rows / model.divisors_
    same = LogisticClassifier(C=1)
    assert error(same, divided, y) < 0.25
    assert_allclose(left_out(model, rows, y), left_out(same, divided, y), atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_level_with_one_row_under_an_l1_penalty(n_classes):
    rows, y = table(n_classes=n_classes)
    rows = np.c_[rows, np.arange(120) == 0]
    model = LogisticClassifier(C=30, l1_ratio=1)
    assert error(model, rows, y, rows=[0]) < 0.25
    assert model.coef_[:, -1].any()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_only_row_of_a_class_is_not_predicted(n_classes):
    y = np.r_[7, Y[1:] % (n_classes - 1)]
    model = LogisticClassifier(C=100).fit(X, y)
    assert leave_one_out_predict(model, X, y, method="predict_proba")[0, -1] < 1e-15


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(
    n_columns=st.integers(1, 60),
    n_classes=st.integers(2, 4),
    C=st.sampled_from([0.01, 0.1, 1]),
    seed=st.integers(0, 1000),
)
def test_any_ridge_is_close_and_a_weight_counts_rows(n_columns, n_classes, C, seed):
    rows, y = table(40, n_columns, n_classes, seed)
    counts = np.r_[1, 2, 0, np.random.default_rng(seed).integers(1, 3, 37)]
    model = LogisticClassifier(C=C)
    assert error(model, rows, y, counts, ROWS[:5]) < 0.25
    weighted = left_out(model, rows, y, counts)
    assert_allclose(weighted[2], model.decision_function(rows)[2])
    repeated = rows.repeat(counts, axis=0), y.repeat(counts)
    expected = left_out(model.fit(*repeated), *repeated)
    assert_allclose(weighted.repeat(counts, axis=0), expected, atol=1e-6)


def test_frames_text_labels_and_gradient_descent():
    frame = pd.DataFrame(X).add_prefix("x")
    labels = pd.Series(np.array(["no", "yes"])[Y])
    model = LogisticClassifier(C=1, solver="gd").fit(frame, labels)
    scores = left_out(LogisticClassifier(C=1).fit(X, Y), X, Y)
    assert_allclose(left_out(model, frame, labels), scores, atol=1e-6)
    assert (leave_one_out_predict(model, frame, labels) == np.where(scores > 0, "yes", "no")).all()


@pytest.mark.parametrize(
    "data",
    [
        (X[2:], Y[2:], None),
        (X, np.r_[1, 0, Y[2:]], None),
        (X, Y + 1, None),
        (2 * X, Y, None),
        (X, Y, np.full(120, 2)),
    ],
    ids=["fewer", "two labels swapped", "classes", "units", "weights"],
)
def test_other_data_are_refused(data):
    with pytest.raises(OtherRowsError):
        left_out(LogisticClassifier(C=1).fit(X, Y), *data)


@pytest.mark.parametrize(
    ("params", "y", "offset", "cause"),
    [
        ({}, Y, X[:, 0], "an offset"),
        ({"firth": True}, Y, None, "firth=True"),
        ({"k": 0}, X[:, 0] > 0, None, "separated"),
        ({"penalty_factor": [0, 1, 1, 1, 1, 1]}, X[:, 0] > 0, None, "separated"),
    ],
)
def test_what_cannot_be_served_is_refused_by_its_cause(params, y, offset, cause):
    with warnings.catch_warnings(action="ignore", category=SeparationWarning):
        model = LogisticClassifier(**params).fit(X, y, offset=offset)
    with pytest.raises(ValueError, match=cause):
        left_out(model, X, y)


def test_a_fit_to_a_dask_array_is_refused():
    lazy = pytest.importorskip("dask.array").from_array(X, chunks=(60, -1))
    with pytest.raises(ValueError, match="fitted to a Dask collection"):
        left_out(LogisticClassifier(C=1).fit(lazy, Y), X, Y)


@pytest.mark.parametrize(("shape", "what"), [((30, 9), "coefficients"), ((9, 30), "rows")])
def test_too_large_a_matrix_is_refused(shape, what, monkeypatch):
    monkeypatch.setattr(protocol, "MOST_ACTIVE", 8)
    rows, y = table(*shape)
    with pytest.raises(ValueError, match=f"square matrix of the .*{what}"):
        left_out(LogisticClassifier(C=1).fit(rows, y), rows, y)

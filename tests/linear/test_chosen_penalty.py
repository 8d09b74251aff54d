"""With neither k nor C, separated classes get the optimum at C = 1 on the divided columns."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

from sklearn_classic import FastGridSearchCV, LogisticClassifier
from sklearn_classic.core.pickling import VERSION_KEY
from sklearn_classic.core.units import column_units
from sklearn_classic.exceptions import SeparationWarning
from sklearn_classic.linear.logistic import solver

from .problems import classification, logistic_slope, seeds, word_counts

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore::sklearn_classic.exceptions.SeparationWarning"
)

UNITS = np.array([1e4, 1, 1e-3, 50])


def separated(kind, n_classes=2):
    """Raw columns that separate by one column, by two together, or in every row."""
    X, y, weights = classification(0, 120, 4, n_classes)
    is_marked = (y == 1) & (np.arange(120) < 30)
    if kind == "one column":
        X[:, 3] = is_marked
    elif kind == "two columns":
        X[:, 3] = X[:, 1] + is_marked
    else:
        y = np.digitize(X[:, 0] + X[:, 1], [0, 1.5][: n_classes - 1])
    return X * UNITS, y, weights


def assert_same_model(found, expected, divisors=1.0):
    assert_allclose(found.coef_ * divisors, expected.coef_, rtol=1e-5, atol=1e-7)
    assert_allclose(found.intercept_, expected.intercept_, rtol=1e-5, atol=1e-7)


each_kind = pytest.mark.parametrize("kind", ["one column", "two columns", "every row"])


@each_kind
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"class_weight": "balanced"},
        {"l1_ratio": 0.5},
        {"penalty_factor": [3, 1, 0, 0.5]},
        {"penalty_factor": "std"},
        {"solver": "gd", "max_iter": 20_000, "tol": 1e-10},
    ],
    ids=str,
)
def test_it_is_c_1_on_the_divided_columns(kind, n_classes, params):
    X, y, weights = separated(kind, n_classes)
    with pytest.warns(SeparationWarning, match="is the optimum under C=1 .* common spread"):
        model = LogisticClassifier(**params).fit(X, y, weights)
    expected = LogisticClassifier(C=1, **params).fit(X / model.divisors_, y, weights)
    assert_same_model(model, expected, model.divisors_)
    assert (model.separated_, model.converged_, model.k_) == (True, True, expected.k_)


@pytest.mark.parametrize("kind", ["one column", "every row"])
@pytest.mark.parametrize("params", [{}, {"positive": True}, {"fit_intercept": False}], ids=str)
def test_with_an_offset_a_bound_or_no_intercept(kind, params):
    X, y, _ = separated(kind)
    offset, divisors = np.sin(np.arange(120)), column_units(X, np.ones(120)).divisors
    model = LogisticClassifier(**params).fit(X, y, offset=offset)
    expected = LogisticClassifier(C=1, **params).fit(X / divisors, y, offset=offset)
    assert_same_model(model, expected, divisors)


@each_kind
def test_weights_are_repeats_and_units_do_not_matter(kind):
    X, y, weights = separated(kind)
    model = LogisticClassifier().fit(X, y, weights)
    assert_same_model(model, LogisticClassifier().fit(X.repeat(weights, 0), y.repeat(weights)))
    tiny = LogisticClassifier().fit(X / UNITS * 1e-9, y, weights)
    assert_allclose(tiny.predict_proba(X / UNITS * 1e-9), model.predict_proba(X), atol=1e-8)


@each_kind
@pytest.mark.parametrize("store", ["sparse", "dask"])
def test_the_container_changes_nothing(kind, store):
    X, y, weights = separated(kind, 2 if kind == "one column" else 3)
    if store == "dask":
        stored = pytest.importorskip("dask.array").from_array(X, (70, 4))
    else:
        stored = sparse.csr_array(X)
    expected = LogisticClassifier().fit(X, y, weights)
    assert_same_model(LogisticClassifier().fit(stored, y, weights), expected)


@each_kind
def test_a_code_for_missing_on_its_own_side_changes_nothing(kind):
    X, y, _ = separated(kind)
    expected = LogisticClassifier().fit(X, y)
    far = np.array([[9999999999e4, 0, 0, 0]])
    model = LogisticClassifier().fit(np.r_[X, far], np.append(y, expected.predict(far)))
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=0.01)
    assert model.converged_


def test_a_warm_start_chooses_afresh():
    X, y, _ = classification(0, 120, 4)
    model = LogisticClassifier(warm_start=True)
    for rows, labels in [(X, y), separated("two columns")[:2], separated("every row")[:2], (X, y)]:
        expected = LogisticClassifier().fit(rows, labels)
        assert_same_model(model.fit(rows, labels), expected)
        assert model.k_ == expected.k_
    assert (model.k_, model.divisors_) == (0, None)


def test_a_search_may_leave_k_out():
    X, y, _ = separated("every row")
    searches = [
        kind(LogisticClassifier(), {"k": [None, 0, 1e-3, 1]}, scoring="neg_log_loss", cv=2)
        for kind in (FastGridSearchCV, GridSearchCV)
    ]
    found, expected = (each.fit(X, y).cv_results_["mean_test_score"] for each in searches)
    assert_allclose(found, expected, rtol=1e-6)


def test_classes_that_overlap_get_no_penalty():
    X, y, _ = classification(n_classes=3)
    assert_array_equal(LogisticClassifier().fit(X, y).coef_, LogisticClassifier(0).fit(X, y).coef_)


def test_breast_cancer_has_sound_probabilities():
    X, y = load_breast_cancer(return_X_y=True)
    model = LogisticClassifier().fit(X[::2], y[::2])
    assert log_loss(y[1::2], model.predict_proba(X[1::2])) < 0.14


@pytest.fixture
def strengths(monkeypatch):
    """The k of each minimisation."""
    found, minimise = [], solver.minimise

    def recorded(job):
        found.append(job.settings.k)
        return minimise(job)

    monkeypatch.setattr(solver, "minimise", recorded)
    return found


def test_text_takes_one_fit_which_is_c_1(strengths):
    X, _ = word_counts(200, 800)
    X, y = X.sign(), np.arange(200) % 12
    model = LogisticClassifier().fit(X, y)
    assert strengths == [1 / 400]
    assert logistic_slope(model, X.toarray(), y, k=1 / 400) < 1e-8


def test_the_artists_of_tate_take_one_fit(strengths, dataset):
    X, y = dataset("tate").values()
    in_largest = np.flatnonzero(np.isin(y, np.bincount(y).argsort()[-30:]))
    rows = np.random.default_rng(0).permutation(in_largest)[:770]
    commonest = X[rows].getnnz(axis=0).argsort()[-1500:]
    model = LogisticClassifier().fit(
        TfidfTransformer().fit_transform(X[rows][:, commonest]), y[rows]
    )
    assert model.separated_
    assert model.converged_
    assert strengths == [1 / (2 * 770)]


@pytest.mark.slow
def test_the_neighbourhoods_of_ames_take_one_fit(strengths, dataset):
    table = pd.DataFrame(dataset("ames"))
    y = table.pop("Neighborhood")
    model = LogisticClassifier().fit(pd.get_dummies(table), y)
    assert model.separated_
    assert model.converged_
    assert strengths == [1 / (2 * len(y))]


def test_titles_whose_words_mostly_occur_once_take_one_fit(strengths):
    rng = np.random.default_rng(0)
    titles = [" ".join(f"w{word}" for word in rng.zipf(1.3, 4)) for _ in range(400)]
    model = LogisticClassifier().fit(TfidfVectorizer().fit_transform(titles), np.arange(400) % 34)
    assert model.separated_
    assert model.converged_
    assert strengths == [1 / 800]


def test_separated_classes_under_a_bound_take_one_fit_with_the_weak_ridge(strengths):
    X, _, _ = classification()
    with pytest.warns(SeparationWarning):
        LogisticClassifier(0, positive=True).fit(X, X[:, 0] + X[:, 1] > 0)
    assert strengths.count(solver.SEPARATION_RIDGE) == 1


def test_a_class_that_a_plane_splits_off_is_found_in_a_few_steps(monkeypatch):
    X, y, _ = classification(0, 300, 4, 3)
    X[:, 0] = 10 * X[:, 1] + X[:, 0] / 10 + 3 * (y == 0)
    results, diagnose = [], solver.shown_by_newton
    monkeypatch.setattr(
        solver, "shown_by_newton", lambda *args: results.append(args[1]) or diagnose(*args)
    )
    assert LogisticClassifier().fit(X, y).separated_
    assert len(results[0].loss_curve) <= 7


@pytest.mark.parametrize("n_classes", [2, 34])
@pytest.mark.parametrize("k", [None, pytest.param(0, marks=pytest.mark.slow)])
def test_one_separated_row_is_found_where_no_hessian_can_be_formed(n_classes, k):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 4)), rng.integers(0, n_classes, 2000)
    X[:, 3] = X[:, 0] + (np.arange(2000) == 7)
    padding = sparse.csr_array((2000, 2100 // (n_classes - 1)))
    with pytest.warns(SeparationWarning, match="by column [03], column [03], so"):
        LogisticClassifier(k).fit(sparse.hstack([X, padding], format="csr"), y)


@settings(max_examples=60)
@given(seeds, st.sampled_from([2, 3]), st.booleans(), st.booleans())
def test_the_columns_named_are_those_with_a_threshold(seed, n_classes, intercept, is_sparse):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-1, 3, (9, 5)) * (rng.random((9, 5)) < 0.6), np.arange(9) % n_classes

    def separates(x):
        return any(
            x[y == code].max() <= threshold <= x[y != code].min() and (x != threshold).any()
            for code in range(n_classes)
            for threshold in (x if intercept else [0])
        )

    expected = [separates(x) or separates(-x) for x in X.T]
    with warnings.catch_warnings(record=True, action="always") as caught:
        LogisticClassifier(fit_intercept=intercept).fit(sparse.csr_array(X) if is_sparse else X, y)
    text = " ".join(str(each.message) for each in caught)
    assert [f"column {index} (" in text for index in range(5)] == expected


def levels():
    """Two full one-hot encodings, of 2,400 rows."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice(list("abcd"), 2400) for name in ("job", "home")})
    return table, rng.integers(0, 2, 2400)


@pytest.mark.parametrize("k", [None, 0])
def test_rare_levels_are_named_with_their_rows_and_no_other_level(k):
    table, y = levels()
    table.loc[[5, 2300], "job"], y[[5, 2300]] = "missing", 0
    table.loc[1000, "home"] = "missing"
    named = r"by column 'job_missing' \(2 rows\), column 'home_missing' \(1 row\), so"
    with pytest.warns(SeparationWarning, match=named):
        LogisticClassifier(k).fit(pd.get_dummies(table), y)


def test_two_levels_that_separate_together_are_named_and_no_other_level():
    table, y = levels()
    table.loc[:99, "job"], table.loc[:89, "home"], y[90:100] = "cook", "inn", 1
    with pytest.warns(SeparationWarning, match="by column 'job_cook', column 'home_inn', so"):
        LogisticClassifier().fit(pd.get_dummies(table), y)


def test_credit_is_separated_by_two_levels_for_missing(dataset):
    table = pd.DataFrame(dataset("credit")).replace("", "missing")
    y = table.pop("Status")
    X = pd.get_dummies(table.fillna(table.median(numeric_only=True)))
    named = r"by column 'Job_missing' \(2 rows\), column 'Marital_missing' \(1 row\), so"
    with pytest.warns(SeparationWarning, match=named):
        LogisticClassifier().fit(X, y)


def test_a_separated_model_of_format_2_keeps_its_k_and_its_reports():
    X, y, _ = separated("one column")
    model = LogisticClassifier(0.0).fit(X, y)
    state = pickle.loads(pickle.dumps(model.__getstate__())) | {VERSION_KEY: 2}
    record = state["_inference_"]
    limit = record.pop("limit")
    record.update(limit=(limit["coef"], limit["intercept"]), rank=limit["rank"])
    del state["divisors_"], record["is_weighted"], record["is_loss_final"]
    old = LogisticClassifier()
    old.__setstate__(state)
    assert old.divisors_ is None
    assert_array_equal(clone(old).fit(X, y).coef_, model.coef_)
    assert_allclose(old.predict_interval(X), model.predict_interval(X), atol=1e-4)

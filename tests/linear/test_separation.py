import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning

from sklearn_classic import LogisticClassifier
from sklearn_classic.exceptions import SeparationWarning

from .problems import classification, in_raw_units, logistic_slope, seeds

# Twenty rows at 0, half of them positive, and six at 1, all positive.
FLAG, OUTCOME = np.repeat([0.0, 1.0], [20, 6])[:, None], np.repeat([0, 1], [10, 16])


def is_separated(X, y):
    """Konis's linear programme: can some margins rise while none falls?"""
    codes = np.unique(y, return_inverse=True)[1]
    units, rows = np.eye(codes.max() + 1), np.c_[np.ones(len(X)), X]
    margins = np.vstack(
        [np.kron(units[code] - units, row) for row, code in zip(rows, codes, strict=True)]
    )
    best = optimize.linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1))
    return -best.fun > 1e-7


def endometrial(dataset):
    X = pd.DataFrame(dataset("endometrial"))
    return X, X.pop("HG")


@pytest.mark.parametrize("solver", ["newton", "gd"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_flag_that_only_positives_have_is_named_with_both_cures(solver):
    with pytest.warns(SeparationWarning, match=r"by column 0 \(6 rows\),.*k > 0.*firth=True"):
        assert LogisticClassifier(solver=solver).fit(FLAG, OUTCOME).separated_


def test_both_cures_are_silent_and_firths_slope_is_ln_13():
    assert not LogisticClassifier(k=1e-3).fit(FLAG, OUTCOME).separated_
    model = LogisticClassifier(firth=True).fit(FLAG, OUTCOME)
    assert not model.separated_
    assert_allclose([model.intercept_[0], model.coef_[0, 0]], [0, np.log(13)], atol=1e-9)


def test_endometrial_is_separated_by_nv_alone(dataset):
    with pytest.warns(SeparationWarning, match=r"by column 'NV' \(13 rows\), so"):
        LogisticClassifier().fit(*endometrial(dataset))


def test_firths_published_fit_of_endometrial(dataset):
    published = dataset("logistic_reference")
    rows = (published["dataset"] == "endometrial") & (published["source"] == "R brglm2")
    summary = LogisticClassifier(firth=True).fit(*endometrial(dataset)).summary()
    assert_allclose(summary.estimate, published["estimate"][rows], atol=1e-5, rtol=0)
    assert_allclose(
        summary.std_error, published["std_error"][rows].astype(float), atol=1e-5, rtol=0
    )


@settings(max_examples=150)
@given(seeds, st.integers(6, 30), st.integers(1, 4), st.sampled_from([2, 3]), st.booleans())
@pytest.mark.slow
def test_the_verdict_is_that_of_the_linear_programme(seed, n_rows, n_columns, n_classes, tied):
    X, y, _ = classification(seed, n_rows, n_columns, n_classes)
    X, y[:2] = np.round(X) if tied else X, [0, 1]
    raw = (X + 2000) * 4.0 ** np.arange(n_columns)
    with warnings.catch_warnings(action="ignore", category=SeparationWarning):
        assert LogisticClassifier().fit(raw, y).separated_ == is_separated(X, y)


@pytest.mark.parametrize("load", [load_iris, load_breast_cancer])
def test_a_given_k_of_0_has_the_optimum_under_the_stated_ridge(load):
    X, y = load(return_X_y=True)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    with pytest.warns(SeparationWarning, match="k=1e-08"):
        raw, standardised = LogisticClassifier(0).fit(X, y), LogisticClassifier(0).fit(Z, y)
    assert logistic_slope(standardised, Z, y, k=1e-8) < 1e-13
    assert_allclose(raw.coef_ * X.std(axis=0), standardised.coef_, rtol=1e-6)
    assert raw.converged_


@pytest.mark.parametrize("shape", [(300, 4), (30_000, 30)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.slow
def test_one_row_with_a_column_of_its_own_is_found_among_many(shape, store):
    X, y, _ = classification(0, *shape)
    X = in_raw_units(X)
    X[:, 2] = np.arange(len(X)) == 17
    with pytest.warns(SeparationWarning, match=r"by column 2 \(1 row\), so"):
        LogisticClassifier().fit(store(X), y)


def test_columns_that_separate_only_together_are_both_named():
    X, y, _ = classification(0, 300, 4)
    X[:, 3] = X[:, 1] + y * (np.arange(300) < 40)
    with pytest.warns(SeparationWarning, match="by column [13], column [13], so"):
        LogisticClassifier().fit(X, y)


@pytest.mark.parametrize("overlap", [1e-2, 1e-6])
def test_the_slightest_overlap_is_not_separation(overlap):
    X = np.r_[np.linspace(-5, -1, 20), overlap, -overlap, np.linspace(1, 5, 20)][:, None]
    y = np.repeat([0, 1], 21)
    assert logistic_slope(LogisticClassifier().fit(X, y), X, y) < 1e-12


@pytest.mark.parametrize("far", [1e3, 1e6, 1e9])
def test_an_outlier_on_its_own_side_is_not_separation(far):
    X, y, _ = classification(0, 200, 2)
    without = LogisticClassifier().fit(X, y)
    outlier = [far * np.sign(without.coef_[0, 0]), 0]
    model = LogisticClassifier().fit(np.vstack([X, outlier]), np.append(y, 1))
    assert_allclose(model.coef_, without.coef_, rtol=1e-5)


def test_a_row_of_weight_zero_does_not_undo_separation():
    X, y = np.vstack([FLAG, [1]]), np.append(OUTCOME, 0)
    assert not LogisticClassifier().fit(X, y).separated_
    with pytest.warns(SeparationWarning):
        LogisticClassifier().fit(X, y, np.append(np.ones(26), 0))


@given(seeds, st.sampled_from([6, 15, 100]), st.sampled_from([0, 0.01]))
def test_firths_fit_is_a_stationary_point_of_his_likelihood(seed, n_rows, k):
    X, y, _ = classification(seed, n_rows)
    y[:2] = 0, 1
    rows = np.c_[np.ones(n_rows), X]

    def objective(theta):
        scores = rows @ theta
        information = rows.T / (4 * np.cosh(scores / 2) ** 2) @ rows
        loss = np.sum(np.logaddexp(0, scores) - y * scores) - np.linalg.slogdet(information)[1] / 2
        return loss / n_rows + k * theta[1:] @ theta[1:]

    model = LogisticClassifier(k, firth=True).fit(X, y)
    theta = np.append(model.intercept_, model.coef_)
    slopes = [(objective(theta + h) - objective(theta - h)) / 2e-5 for h in 1e-5 * np.eye(4)]
    assert_allclose(slopes, 0, atol=1e-7)


def test_firth_refuses_three_classes():
    with pytest.raises(ValueError, match="firth=True; y has 3 classes"):
        LogisticClassifier(firth=True).fit(*load_iris(return_X_y=True))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("shape", [(200, 5), (40, 3)])
@pytest.mark.slow
def test_no_restart_finds_a_lower_minimum_of_firths_objective(seed, shape):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape)
    y, rows = X @ rng.normal(size=shape[1]) > 0, np.c_[np.ones(len(X)), X]

    def objective(theta):
        scores = rows @ theta
        variance = expit(scores) * expit(-scores)
        information = rows.T * variance @ rows
        leverage = variance * np.sum(rows @ np.linalg.pinv(information) * rows, axis=1)
        value = np.sum(np.logaddexp(0, scores) - y * scores) - np.linalg.slogdet(information)[1] / 2
        return value, (expit(scores) - y + leverage * (expit(scores) - 0.5)) @ rows

    model = LogisticClassifier(firth=True).fit(X, y)
    theta = np.append(model.intercept_, model.coef_)
    for factor in (2, 4):
        with np.errstate(all="ignore"):
            restart = optimize.minimize(objective, factor * theta, jac=True)
        assert objective(theta)[0] <= restart.fun + 1e-7


def test_a_fit_that_stops_short_does_not_claim_the_optimum():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
    with pytest.warns(ConvergenceWarning), pytest.warns(SeparationWarning, match="not yet reached"):
        LogisticClassifier(solver="gd", max_iter=1).fit(X, y)
    with pytest.warns(SeparationWarning, match="The fit is the optimum.*C=1"):
        LogisticClassifier().fit(X, y)

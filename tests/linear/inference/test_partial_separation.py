"""Where only some rows are separated, the other terms have the fit to the other rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_classic import LogisticClassifier, marginal_effects

from ..problems import classification
from .peers import clusters

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_classic.exceptions.SeparationWarning")


def cells():
    """Two indicators, of rows that are all 1 and of rows that are all 0; and the other rows."""
    X, y, _ = classification()
    y[:12], y[12:20], rows = 1, 0, np.arange(200)
    return np.c_[X, rows < 12, (rows >= 12) & (rows < 20)], y, slice(20, None)


def test_endometrial_loses_only_nv(dataset):
    X = pd.DataFrame(dataset("endometrial"))
    y = X.pop("HG")
    with pytest.warns(UserWarning, match="terms 'NV' cannot be estimated.*firth=True"):
        table = LogisticClassifier().fit(X, y).summary().to_frame()
    assert table.loc["NV"].isna().all()
    expected = [[-0.04218, 0.04433], [-2.9026, 0.8456]]
    assert_allclose(table.loc[["PI", "EH"], ["estimate", "std_error"]], expected, rtol=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"cov_type": "HC0", "use_t": False}, {"method": "profile"}]
)
def test_the_other_terms_are_those_of_the_other_rows(options):
    X, y, rest = cells()
    offset = np.sin(np.arange(200))

    def summary(X, y, offset):
        data = {"X": X, "y": y, "offset": offset} if options else {}
        return LogisticClassifier().fit(X, y, offset=offset).summary(**data, **options)

    with pytest.warns(UserWarning, match="terms 'x3', 'x4' cannot be estimated"):
        found = summary(X, y, offset)
    expected = summary(X[rest, :3], y[rest], offset[rest])
    assert_allclose(found.to_frame()[:4], expected.to_frame(), rtol=1e-5)
    assert found.fit_statistics["aic"] == pytest.approx(expected.fit_statistics["aic"] + 4)


def test_clustered_errors_and_marginal_effects_of_the_other_terms():
    X, y, rest = cells()
    model, alone = LogisticClassifier().fit(X, y), LogisticClassifier().fit(X[rest, :3], y[rest])
    with pytest.warns(UserWarning, match=r"terms 'x3\[1.0\]', 'x4\[1.0\]' cannot be estimated"):
        effects = marginal_effects(model, X)
    expected = marginal_effects(alone, X[rest, :3])
    # The separated tenth of the rows has a slope of 0.
    assert_allclose(effects.estimate[:3], 0.9 * expected.estimate, rtol=1e-6)
    assert_allclose(effects.std_error[:3], 0.9 * expected.std_error, rtol=1e-6)
    with pytest.warns(UserWarning, match="cannot be estimated"):
        found = model.summary(X, y, cov_type="cluster", groups=clusters(200))
    expected = alone.summary(X[rest, :3], y[rest], cov_type="cluster", groups=clusters(200)[rest])
    assert_allclose(found.to_frame()[:4], expected.to_frame(), rtol=1e-5)


def test_a_separated_baseline_takes_the_intercept_along():
    X, y, rest = cells()
    X[:, 3] = 1 - X[:, 3]
    with pytest.warns(UserWarning, match="terms 'intercept', 'x3', 'x4' cannot"):
        found = LogisticClassifier().fit(X, y).summary()
    expected = LogisticClassifier().fit(X[rest, :3], y[rest]).summary()
    assert_allclose(found.std_error[1:4], expected.std_error[1:], rtol=1e-6)


def test_a_quantity_that_separates_wherever_it_is_not_0():
    X, y, rest = cells()
    X = np.c_[X[:, :3], (X[:, 3] - X[:, 4]) * np.geomspace(1e-3, 1e30, 200)]
    with pytest.warns(UserWarning, match="terms 'x3' cannot"):
        found = LogisticClassifier().fit(X, y).summary()
    expected = LogisticClassifier().fit(X[rest, :3], y[rest]).summary()
    assert_allclose(found.to_frame()[:4], expected.to_frame(), rtol=1e-5)


def test_three_classes_are_refused():
    X, y, _ = classification(n_classes=3)
    with pytest.raises(ValueError, match="classes are separated"):
        LogisticClassifier().fit(np.c_[X, (y == 0) & (X[:, 0] > 0)], y).summary()


@pytest.mark.parametrize("k", [None, 0])
def test_intervals_slopes_and_influence_are_those_of_the_other_rows(k):
    X, y, rest = cells()
    model, alone = LogisticClassifier(k).fit(X, y), LogisticClassifier().fit(X[rest, :3], y[rest])
    bounds = model.predict_interval(X)
    assert_allclose(bounds[rest], alone.predict_interval(X[rest, :3]), rtol=1e-6)
    assert_allclose(bounds[:20], [[0, 1]] * 20)
    with pytest.warns(UserWarning, match="cannot be estimated"):
        slopes = marginal_effects(model, X).estimate[:3]
    assert_allclose(slopes, 0.9 * marginal_effects(alone, X[rest, :3]).estimate, rtol=1e-6)
    expected = alone.influence(X[rest, :3], y[rest])["cooks_distance"]
    assert_allclose(model.influence(X, y)["cooks_distance"][rest], expected, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:.*cannot be estimated")
def test_a_separated_row_that_the_penalised_fit_gets_wrong_has_no_effect():
    X, y, _ = classification()
    X[:, 2] = X[:, 2] > 0
    # One row has a level of its own, and the other columns tell against its class.
    X, y = np.c_[X, np.arange(200) == 0], y & (X[:, 0] + X[:, 1] > 0)
    X[0, :2], y[0] = -1, 1
    model, alone = LogisticClassifier().fit(X, y), LogisticClassifier().fit(X[1:, :3], y[1:])
    assert model.predict(X[:1]) != y[0]
    expected = 0.995 * marginal_effects(alone, X[1:, :3]).estimate
    assert_allclose(marginal_effects(model, X).estimate[:3], expected, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:.*cannot be estimated")
def test_a_wide_model_is_summarised_as_a_narrow_one_is():
    X, y, _ = cells()
    padded = np.c_[X, np.zeros((200, 510))]
    expected = LogisticClassifier().fit(X, y).summary().estimate[:4]
    assert_allclose(LogisticClassifier().fit(padded, y).summary().estimate[:4], expected, 1e-6)

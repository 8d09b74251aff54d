"""Bad input gets an error that names its cause, and the model fitted before stays whole."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier

from ..catalogue import each_model, is_supervised, outputs, sample

NAMES = ["age", "income", "score"]


def spoilt(values, value):
    values = values.astype(object if value is None else float)
    values[(5, 1)[: values.ndim]] = value
    return values


def with_income(X, values):
    return pd.DataFrame(X, columns=NAMES).assign(income=values)


def bad_rows(X):
    gappy = [None, *range(len(X) - 1)]
    days = np.datetime64("2020-01-01") + np.arange(len(X))
    return [
        (np.ma.masked_equal(spoilt(X, -999), -999), "NaN.*column 1"),
        (with_income(X, pd.Categorical(days)), "datetime.*'income'"),
        (with_income(X, pd.Categorical(days))[["income"]], "datetime.*'income'"),
        (with_income(X, days - days[0]), "timedelta.*'income'"),
        (with_income(X, pd.to_datetime(days).to_period("D")), "'income'"),
        ([[0.5, day, 1] for day in days], "datetime.*column 1"),
        (days[:, None], "datetime.*column 0"),
        (pl.DataFrame(X, NAMES).with_columns(income=days), "datetime.*'income'"),
        (pl.DataFrame(X, NAMES).lazy(), r"LazyFrame.*collect\(\)"),
        (pa.table([X[:, 0], days, X[:, 2]], NAMES), "datetime.*'income'"),
        (pa.table([X[:, 0], gappy, X[:, 2]], NAMES), "NaN.*'income'"),
        (pa.table([X[:, 0], ["low"] * len(X), X[:, 2]], NAMES), "number in column 'income'"),
        (spoilt(X, np.nan), "NaN.*column 1"),
        (spoilt(X, -np.inf), "infinity.*column 1"),
        (with_income(X, pd.array(gappy, dtype="Int64")), "NaN.*'income'"),
        (with_income(X, "1,200"), "not a number in column 'income'"),
        (with_income(X, pd.Categorical(["low"] * len(X))), "not a number in column 'income'"),
        (with_income(X, pd.Timestamp("2020-01-01")), "datetime.*'income'"),
        (pl.DataFrame(X, NAMES).with_columns(income=pl.Series(gappy)), "NaN.*'income'"),
        (pl.DataFrame(X, NAMES).with_columns(income=pl.lit("low")), "number in column 'income'"),
        (X[:, 0], "2D array"),
        (X[:, :0], "0 feature"),
        (pd.DataFrame(X).iloc[:, :0], "no columns"),
    ]


def assert_refused_and_kept(model, message, *arguments, **fit_params):
    before = pickle.dumps(model)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*arguments, **fit_params)
    assert pickle.dumps(model) == before


@each_model()
def test_bad_rows_are_refused_by_column(model):
    X, y = sample(model)
    before = outputs(model.fit(X, y), X)
    for rows, message in bad_rows(X):
        assert_refused_and_kept(model, message, rows, y)
    assert_refused_and_kept(model, "0 sample", X[:0], y[:0])
    assert_array_equal(outputs(model, X), before)


@each_model()
def test_bad_rows_are_refused_at_prediction(model):
    X, y = sample(model)
    model.fit(X, y)
    for rows, message in [(spoilt(X, np.nan), "NaN.*column 1"), (X[:, :2], "expecting 3 features")]:
        with pytest.raises(ValueError, match=message):
            outputs(model, rows)


@each_model(is_supervised)
def test_bad_targets_and_weights_are_refused(model):
    X, y = sample(model)
    model.fit(X, y)
    ones = np.ones(len(y))
    assert_refused_and_kept(model, "48 and 47", X, y[1:])
    assert_refused_and_kept(model, "NaN", X, spoilt(y, np.nan))
    assert_refused_and_kept(model, "NaN", X, spoilt(y, None))
    assert_refused_and_kept(model, "negative in row 5", X, y, sample_weight=spoilt(ones, -1))
    assert_refused_and_kept(model, "sample_weight", X, y, sample_weight=spoilt(ones, np.inf))
    assert_refused_and_kept(model, "sample_weight", X, y, sample_weight=ones[1:])
    assert_refused_and_kept(model, "zero in every row", X, y, sample_weight=0 * ones)
    hidden = np.ma.masked_equal(spoilt(y, -999), -999)
    assert_refused_and_kept(model, "y is masked in row 5", X, hidden)
    assert_refused_and_kept(model, "sample_weight is masked", X, y, sample_weight=hidden**2)
    days = np.datetime64("2020-01-01") + (y > 0).astype("timedelta64[D]")
    gappy = np.where(np.arange(len(y)) == 5, np.datetime64("NaT", "D"), days)
    for missing in (gappy, gappy - days[0], pd.Series(gappy), pl.Series(gappy), list(gappy)):
        assert_refused_and_kept(model, "NaT", X, missing)
    assert_refused_and_kept(model, "NaN", X, pa.array([None, *y[1:]]))
    if is_classifier(model):
        assert_refused_and_kept(model, "1 class", X, ones)
        assert_refused_and_kept(model, "continuous", X, X[:, 0])
    else:
        assert_refused_and_kept(model, "y must hold finite numbers", X, ["high"] * len(y))
        assert_refused_and_kept(model, "y has datetime", X, days)


@each_model()
@pytest.mark.parametrize("value", [object(), "nonsense", float("nan"), -2.5])
def test_every_parameter_is_checked_and_named(model, value):
    X, y = sample(model)
    model.fit(X, y)
    for name, good in model.get_params().items():
        own_name = name.removeprefix("estimator__")
        if not (own_name == "coef0" and value == -2.5):
            with pytest.raises((ValueError, TypeError), match=rf"\b{own_name}\b"):
                model.set_params(**{name: value}).fit(X, y)
            model.set_params(**{name: good})


@pytest.mark.parametrize(
    ("model", "name", "value", "ours"),
    [
        ("network-classifier", "activation", "logistic", "our 'sigmoid'"),
        ("network-regressor", "activation", "identity", r"hidden_layer_sizes=\(\)"),
        ("network-regressor", "batch_size", "auto", "batch_size=200"),
        ("network-regressor", "optimizer", "lbfgs", "minibatch backpropagation"),
        ("soft-margin", "max_iter", -1, "max_iter=None"),
        ("soft-margin", "C", np.inf, "HardMarginSVM"),
        ("svm-regressor", "kernel", "sigmoid", "not positive semidefinite"),
        ("logistic", "solver", "saga", "solver='newton'"),
    ],
    indirect=["model"],
)
def test_scikit_learns_spelling_gets_ours_or_the_reason(model, name, value, ours):
    with pytest.raises(ValueError, match=f"{name} must be.*{ours}"):
        model.set_params(**{name: value}).fit(*sample(model))

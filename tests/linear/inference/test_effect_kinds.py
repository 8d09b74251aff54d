"""The kind and the levels of each column come from the fit, whatever rows are averaged over."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier, marginal_effects

from .peers import each_model
from .test_effects import NAMES, by_prediction, interacting, patients

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
TAKES_POLARS = not sklearn.__version__.startswith("1.6.")


def mean_response(model, X):
    is_logistic = hasattr(model, "predict_proba")
    return (model.predict_proba(X)[:, 1] if is_logistic else model.predict(X)).mean()


def change(model, X, start, end):
    return mean_response(model, X.assign(**end)) - mean_response(model, X.assign(**start))


def encoding(*columns, **options):
    encoder = OneHotEncoder(drop="first", sparse_output=False, **options)
    return make_column_transformer((encoder, list(columns)), remainder="passthrough")


def with_dummies(drop_first):
    X, y = patients()
    return pd.get_dummies(X, drop_first=drop_first, dtype=int), y


@each_model
@pytest.mark.parametrize("container", ["pandas", "categorical", "array", "polars"])
def test_any_rows_have_every_level(kind, container):
    if container == "polars" and not TAKES_POLARS:
        pytest.skip("This ColumnTransformer does not take polars.")
    convert = {
        "pandas": lambda X: X,
        "categorical": lambda X: X.astype({"town": "category", "smokes": bool}),
        "array": pd.DataFrame.to_numpy,
        "polars": lambda X: pl.DataFrame(
            X.to_dict("list"), schema_overrides={"town": pl.Categorical}
        ),
    }[container]
    X, y = patients()
    model = interacting(kind, town=[2]).fit(convert(X), y)
    twin = interacting(kind).fit(X, y)
    for rows in (X[(X.smokes == 1) & (X.town == "b")], X[:1]):
        effects = marginal_effects(model, convert(rows))
        assert_allclose(effects.estimate, by_prediction(twin, rows), rtol=1e-5)


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [StandardScaler()],
        [RobustScaler(), MinMaxScaler(), VarianceThreshold()],
        [FunctionTransformer(np.log1p), StandardScaler()],
        [StandardScaler(), PCA()],
        [make_union(MaxAbsScaler(), FunctionTransformer(np.sqrt))],
    ],
)
@pytest.mark.parametrize("dtype", [int, bool, "float32"])
def test_an_indicator_among_the_treated(steps, dtype):
    X, y = patients()
    X = X[["age", "smokes"]].astype({"smokes": dtype})
    model = make_pipeline(*steps, LogisticClassifier()).fit(X, y)
    for rows in (X[X.smokes == 1], X[X.smokes == 0][:1]):
        off, on = np.array([0, 1], dtype)
        expected = change(model, rows, {"smokes": off}, {"smokes": on})
        assert marginal_effects(model, rows).estimate[1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("step", ["passthrough", FunctionTransformer(np.log1p)])
def test_a_count_has_a_slope_where_it_happens_to_be_0_or_1(step):
    X, y = patients()
    X = pd.DataFrame({"age": X.age, "visits": X.age % 4})
    model = make_pipeline(step, LogisticClassifier()).fit(X, y)
    assert marginal_effects(model, X[X.visits < 2]).names.tolist() == ["age", "visits"]


@each_model
@pytest.mark.parametrize("code", [9, -9])
@pytest.mark.parametrize("encoded", [["town"], ["town", "smokes"]])
def test_a_code_in_rows_of_weight_0_is_no_level(kind, code, encoded):
    X, y = patients()
    weights = np.arange(400) >= 30
    X.loc[~weights, "smokes"] = code
    model = make_pipeline(encoding(*encoded), kind())
    model.fit(X, y, **{f"{kind.__name__.lower()}__sample_weight": weights})
    effects = marginal_effects(model, X, sample_weight=weights)
    alone = make_pipeline(encoding(*encoded), kind()).fit(X[weights], y[weights])
    assert effects.names.tolist() == NAMES
    assert_allclose(effects.to_frame(), marginal_effects(alone, X[weights]).to_frame(), rtol=1e-5)


@pytest.mark.parametrize("blank", [None, np.nan, ""])
def test_yes_or_blank(blank):
    X, y = patients()
    expected = make_pipeline(encoding("town"), LogisticClassifier()).fit(X, y)
    text = X.assign(smokes=["yes" if smokes else blank for smokes in X.smokes])
    tables = [text, text.astype({"smokes": "category"})]
    if TAKES_POLARS and blank is None:
        tables.append(
            pl.DataFrame(
                {
                    name: text[name].to_numpy(na_value=None).tolist()
                    if name == "smokes"
                    else text[name].tolist()
                    for name in text
                }
            )
        )
    for table in tables:
        model = make_pipeline(encoding("smokes", "town"), LogisticClassifier()).fit(table, y)
        for n_rows in (400, 1):
            effects = marginal_effects(model, table[:n_rows])
            assert effects.names[1] == "smokes[yes]"
            assert_allclose(effects.estimate, by_prediction(expected, X[:n_rows]), rtol=1e-5)


@each_model
@pytest.mark.parametrize("drop_first", [True, False])
@pytest.mark.parametrize("step", ["passthrough", StandardScaler(), PolynomialFeatures(2)])
def test_indicators_that_exclude_each_other_are_one_variable(kind, drop_first, step):
    X, y = with_dummies(drop_first)
    model = make_pipeline(step, kind()).fit(X, y)
    off = {name: 0 for name in X if name.startswith("town")}
    baseline = off if drop_first else off | {"town_a": 1}
    for rows in (X, X[X.town_c == 1][:1]):
        effects = marginal_effects(model, rows)
        assert effects.names.tolist() == ["age", "smokes[1]", "town_b[1]", "town_c[1]"]
        expected = [change(model, rows, baseline, off | {f"town_{town}": 1}) for town in "bc"]
        assert_allclose(effects.estimate[2:], expected, rtol=1e-6)


def test_sparse_indicators_with_no_intercept():
    X, y = with_dummies(drop_first=False)
    rows = sparse.csr_array(X.to_numpy(float))
    model = make_pipeline(MaxAbsScaler(), LogisticClassifier(fit_intercept=False)).fit(rows, y)
    expected = marginal_effects(LogisticClassifier().fit(X, y), X[:5])
    assert_allclose(marginal_effects(model, rows[:5]).to_frame(), expected.to_frame(), rtol=1e-5)


def test_a_separated_level_is_still_switched_off():
    X, y = with_dummies(drop_first=True)
    y = y | (X.town_c == 1).to_numpy()
    rest = X[X.town_c == 0].drop(columns="town_c")
    alone = LogisticClassifier().fit(rest, y[X.town_c == 0])
    with pytest.warns(UserWarning, match="separated"):
        model = LogisticClassifier().fit(X, y)
    with pytest.warns(UserWarning, match=r"terms 'town_c\[1\]' cannot"):
        effects = marginal_effects(model, X)
    expected = change(alone, X[rest.columns], {"town_b": 0}, {"town_b": 1})
    assert effects.estimate[2] == pytest.approx(expected, rel=1e-5)


def test_levels_are_found_through_searches_unions_and_functions():
    X, y = patients()
    add_log = FunctionTransformer(lambda X: X.assign(log_age=np.log(X.age)))
    towns = ColumnTransformer(
        [("town", make_pipeline(OneHotEncoder(drop="first")), slice("town", "town"))]
    )
    numbers = ColumnTransformer([("kept", StandardScaler(), [True, True, False, True])])
    inner = make_pipeline(make_union(towns, numbers), LogisticClassifier())
    model = GridSearchCV(make_pipeline(add_log, inner), {}, cv=2).fit(X, y)
    effects = marginal_effects(model, X[:1])
    assert effects.names.tolist() == NAMES
    assert_allclose(effects.estimate, by_prediction(model, X[:1]), rtol=1e-5)


def test_ordered_codes_and_columns_in_another_order():
    X, y = patients()
    steps = make_column_transformer(
        (OrdinalEncoder(), ["town"]), ("passthrough", ["age", "smokes"])
    )
    model = make_pipeline(steps, LogisticClassifier()).fit(X, y)
    rows = X[:3].assign(note="new")[["note", "town", "age", "smokes"]]
    effects = marginal_effects(model, rows).to_frame().estimate
    assert_allclose(effects[NAMES], by_prediction(model, X[:3]), rtol=1e-6)


def test_levels_that_only_a_function_knows_come_from_the_rows():
    X, y = patients()
    ranks = FunctionTransformer(lambda X: X.assign(town=X.town.map({"a": 0, "b": 3, "c": 4})))
    model = make_pipeline(ranks, LogisticClassifier()).fit(X, y)
    assert_allclose(marginal_effects(model, X).estimate, by_prediction(model, X), rtol=1e-6)
    with pytest.warns(UserWarning, match="'town' is left out.*only one"):
        marginal_effects(model, X[X.town == "b"])


def test_dates_stay_dates():
    X, y = patients()
    X = pd.DataFrame({"day": pd.Timestamp("2020") + pd.to_timedelta(X.age % 3, "D")})
    days = FunctionTransformer(lambda X: X.day.dt.day.to_frame())
    model = make_pipeline(days, LeastSquaresRegressor()).fit(X, y)
    assert_allclose(marginal_effects(model, X).estimate, model[-1].coef_ * [1, 2])


@pytest.mark.parametrize("marker", [-999, np.nan])
@pytest.mark.parametrize("add_indicator", [False, True])
def test_missing_values_have_no_slope(marker, add_indicator):
    X, y = patients()
    X = X[["age", "smokes"]].astype(float)
    X.iloc[:40, 0] = marker
    X.iloc[30:50, 1] = marker
    imputer = SimpleImputer(missing_values=marker, add_indicator=add_indicator)
    model = make_pipeline(imputer, LogisticClassifier()).fit(X, y)
    effects = marginal_effects(model, X)
    assert effects.names.tolist() == ["age", "smokes[1.0]"]
    slope = change(model, X[40:], {"age": X.age - 1e-3}, {"age": X.age + 1e-3}) / 2e-3
    assert_allclose(effects.estimate, [slope, change(model, X, {"smokes": 0}, {"smokes": 1})], 1e-6)
    with pytest.warns(UserWarning, match="'age' has no slope where it is missing"):
        assert marginal_effects(model, X[:5]).names.tolist() == ["smokes[1.0]"]


def test_each_bin_has_one_row():
    X = np.arange(501)[:, None]
    y = np.sqrt(X[:, 0])
    means = [y[:125].mean(), y[125:250].mean(), y[250:375].mean(), y[375:].mean()]
    bins = KBinsDiscretizer(4, strategy="uniform")
    model = make_pipeline(MinMaxScaler(), bins, LeastSquaresRegressor()).fit(X, y)
    effects = marginal_effects(model, X[:1])
    assert effects.names.tolist() == ["x0[125 to 250]", "x0[250 to 375]", "x0[375 to 500]"]
    assert_allclose(effects.estimate, np.subtract(means[1:], means[0]))
    cut = FunctionTransformer(lambda X: np.digitize(X, [125, 250, 375]))
    model = make_pipeline(cut, OneHotEncoder(), LeastSquaresRegressor()).fit(X, y)
    found = marginal_effects(model, X)
    assert found.names.tolist() == ["x0[125]", "x0[250]", "x0[375]"]
    assert_allclose(found.estimate, effects.estimate)


@pytest.mark.parametrize("by_function", [False, True])
def test_unused_columns_may_hold_anything(by_function):
    X, y = patients()
    X = X.assign(note=[1, "two", None, [4.0]] * 100, day=pd.date_range("2020", periods=400))
    steps = make_column_transformer(("passthrough", ["age", "smokes"]))
    if by_function:
        steps = FunctionTransformer(lambda X: X[["age", "smokes"]])
    model = make_pipeline(steps, LeastSquaresRegressor()).fit(X, y)
    assert_allclose(marginal_effects(model, X).estimate, model[-1].coef_)


@pytest.mark.parametrize(
    "function", [lambda d: d - d.mean(), lambda d: d / d.max(), lambda d: d.rank()]
)
@pytest.mark.parametrize("n_rows", [400, 1])
def test_a_step_that_looks_at_other_rows_is_refused(function, n_rows):
    X, y = patients()
    X = X[["age"]]
    model = make_pipeline(FunctionTransformer(function), LeastSquaresRegressor()).fit(X, y)
    with pytest.raises(ValueError, match="looks at other rows"):
        marginal_effects(model, X[:n_rows])


@pytest.mark.parametrize("library", [pd, pl])
def test_a_table_vectorizer(library):
    skrub = pytest.importorskip("skrub")
    X, y = patients()
    twin = make_pipeline(encoding("town"), PolynomialFeatures(2), LogisticClassifier()).fit(X, y)
    columns = X.to_dict("list") | {"smokes": ["yes" if each else None for each in X.smokes]}
    table = library.DataFrame(columns)
    steps = skrub.TableVectorizer(low_cardinality=OneHotEncoder(drop="first", sparse_output=False))
    model = make_pipeline(steps, PolynomialFeatures(2), LogisticClassifier()).fit(table, y)
    for n_rows in (400, 1):
        effects = marginal_effects(model, table[:n_rows])
        assert effects.names.tolist() == ["age", "smokes[yes]", "town[b]", "town[c]"]
        assert_allclose(effects.estimate, by_prediction(twin, X[:n_rows]), rtol=1e-3)

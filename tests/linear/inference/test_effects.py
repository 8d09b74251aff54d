import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier, marginal_effects, summarize

from ..problems import classification, in_raw_units
from .peers import clusters, each_covariance, each_model, every_covariance, fitted, summarised

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
NAMES = ["age", "smokes[1]", "town[b]", "town[c]"]


def patients(n=400):
    rng = np.random.default_rng(0)
    columns = {"age": rng.integers(20, 80, n), "smokes": rng.integers(0, 2, n)}
    X = pd.DataFrame(columns | {"town": rng.choice([*"abc"], n)}, index=rng.permutation(n) + 1000)
    score = (X.age - 50) / 30 * (1 + X.smokes) + X.smokes - (X.town == "b")
    return X, (rng.logistic(size=n) < score).to_numpy()


def interacting(kind, town=("town",), **options):
    """Every product of two columns, among them some that are constant or equal."""
    encoder = OneHotEncoder(sparse_output=False, **options)
    columns = make_column_transformer((encoder, list(town)), remainder="passthrough")
    return make_pipeline(columns, PolynomialFeatures(2), kind())


def by_prediction(model, X):
    """The effects of `patients`, from predictions alone."""

    def mean(**columns):
        rows = X.assign(**columns)
        is_logistic = hasattr(model, "predict_proba")
        return (model.predict_proba(rows)[:, 1] if is_logistic else model.predict(rows)).mean()

    slope = (mean(age=X.age + 1e-3) - mean(age=X.age - 1e-3)) / 2e-3
    towns = [mean(town=town) - mean(town="a") for town in "bc"]
    return [slope, mean(smokes=1) - mean(smokes=0), *towns]


def test_ucla_admissions(dataset):
    X = pd.DataFrame(dataset("ucla_admissions")).astype({"rank": int})
    y = X.pop("admit")
    steps = make_column_transformer(
        (OneHotEncoder(drop="first"), ["rank"]), remainder="passthrough"
    )
    for rows in (X, X.astype({"rank": "category"})):
        model = make_pipeline(steps, LogisticClassifier()).fit(rows, y)
        effects = marginal_effects(model, rows)
        assert effects.names.tolist() == ["gre", "gpa", "rank[2]", "rank[3]", "rank[4]"]
        assert_allclose(effects.estimate[2:], [-0.1566, -0.2872, -0.3212], atol=5e-5)
    difference = summarize(model).contrast({"rank_2": 1, "rank_3": -1})
    assert difference.estimate[0] == pytest.approx(0.6648, abs=5e-5)
    assert difference.std_error[0] == pytest.approx(0.283, abs=5e-4)


@each_model
def test_a_variable_moves_every_term_that_it_enters(kind):
    X, y = patients()
    model = interacting(kind).fit(X, y)
    effects = marginal_effects(model, X)
    assert effects.names.tolist() == NAMES
    assert_allclose(effects.estimate, by_prediction(model, X), rtol=1e-6)


@each_covariance
def test_plain_columns_agree_with_statsmodels(cov_type):
    X, y, _ = classification()
    X[:, 1] = X[:, 1] > 0
    options = {"groups": clusters(200)} if cov_type == "CR1" else {}
    effects = marginal_effects(LogisticClassifier().fit(X, y), X, y, cov_type=cov_type, **options)
    peer = fitted(sm.Logit(y, sm.add_constant(X)), cov_type).get_margeff(dummy=True)
    assert_allclose([effects.estimate, effects.std_error], [peer.margeff, peer.margeff_se], 1e-6)
    raw = in_raw_units(classification()[0])
    model = LeastSquaresRegressor().fit(raw, y)
    effects = marginal_effects(model, raw, y, cov_type=cov_type, **options)
    assert_allclose(effects.to_frame(), summarised(model, cov_type, raw, y).to_frame()[1:], 1e-6)


@pytest.mark.slow
def test_the_errors_agree_with_a_bootstrap():
    X, y = patients(1500)
    model, rng = interacting(LogisticClassifier).fit(X, y), np.random.default_rng(1)
    refit, Z, draws = clone(model).fit(X, y), model[:-1].transform(X), []
    for _ in range(200):
        refit[-1].fit(Z, y, rng.multinomial(1500, np.full(1500, 1 / 1500)))
        draws.append(by_prediction(refit, X))
    # The deviation of 200 draws is itself uncertain by 5%.
    assert_allclose(marginal_effects(model, X).std_error, np.std(draws, axis=0), rtol=0.15)


@pytest.mark.parametrize(
    "step",
    [
        SplineTransformer(extrapolation="error"),
        FunctionTransformer(np.log),
        make_pipeline(StandardScaler(), PolynomialFeatures(3), PCA(3)),
    ],
)
def test_smooth_steps_need_no_special_code(step):
    X, y = patients()
    X = X.assign(age=X.age + np.linspace(0, 1, 400))
    steps = make_column_transformer((step, ["age"]), (OneHotEncoder(), ["town"]))
    model = make_pipeline(steps, LogisticClassifier()).fit(X, y)
    assert marginal_effects(model, X).names.tolist() == ["age", "town[b]", "town[c]"]
    inner = X[X.age.between(21, 79)]
    expected = np.delete(by_prediction(model, inner), 1)
    assert_allclose(marginal_effects(model, inner).estimate, expected, rtol=1e-5)


@pytest.mark.parametrize("options", [{}, {"handle_unknown": "ignore", "drop": "first"}])
def test_numbers_that_are_encoded_as_categories_get_levels(options):
    X, y = patients()
    expected = marginal_effects(interacting(LogisticClassifier).fit(X, y), X).to_frame()
    X = X.assign(town=X.town.map({"a": 1, "b": 2, "c": 3}))
    found = marginal_effects(interacting(LogisticClassifier, **options).fit(X, y), X)
    assert found.names.tolist()[2:] == ["town[2]", "town[3]"]
    assert_allclose(found.to_frame(), expected, rtol=1e-5)


def test_containers_and_types_of_column():
    X, y = patients()
    expected = marginal_effects(interacting(LogisticClassifier).fit(X, y), X)
    tables = [X.to_numpy(), X.to_numpy().tolist(), X.set_axis(range(3), axis=1)]
    tables += [X.astype({"age": "float32", "smokes": bool, "town": "category"}), X.convert_dtypes()]
    if not sklearn.__version__.startswith("1.6."):
        tables.append(pl.DataFrame(X.to_dict("list")))
    for table in tables:
        model = interacting(LogisticClassifier, town=[2]).fit(table, y)
        assert_allclose(marginal_effects(model, table).to_frame(), expected.to_frame(), rtol=1e-4)
    X = X.assign(town=pd.Categorical(X.town, [*"cab"]))
    found = marginal_effects(interacting(LogisticClassifier).fit(X, y), X)
    assert found.names.tolist()[2:] == ["town[a]", "town[b]"]
    assert found.estimate[2] == pytest.approx(-expected.estimate[3])


def test_weights_and_an_offset_count_as_repeated_rows():
    X, y, weights = classification()
    offset, rows = np.sin(np.arange(200)), np.arange(200).repeat(weights)
    model = LogisticClassifier().fit(X, y, weights, offset=offset)
    found = marginal_effects(model, X, sample_weight=weights, offset=offset, weights="frequency")
    expected = marginal_effects(model, X[rows], offset=offset[rows], weights="frequency")
    assert_allclose(found.to_frame(), expected.to_frame(), rtol=1e-6)


@each_model
def test_an_empty_cell_costs_only_its_own_term(kind):
    X, y = patients()
    X.loc[X.town == "c", "smokes"] = 0
    model = make_pipeline(
        interacting(kind, drop="first")[0],
        FunctionTransformer(lambda Z: np.c_[Z, Z[:, :2] * Z[:, 3:]]),
        kind(),
    ).fit(X, y)
    names = ["b", "c", "age", "smokes", "b smokes", "c smokes"]
    with pytest.warns(UserWarning, match="terms 'c smokes' cannot"):
        assert np.isfinite(summarize(model, feature_names=names).std_error[:-1]).all()
    with pytest.warns(UserWarning, match=r"terms 'smokes\[1\]', 'town\[c\]' cannot.*empty cell"):
        assert np.isfinite(marginal_effects(model, X).std_error[[0, 2]]).all()


@each_model
@every_covariance
def test_effects_by_group_share_the_covariance_of_all_rows(kind, cov_type):
    X, y = patients()
    options = {
        "cov_type": cov_type,
        "groups": clusters(400) if cov_type in ("CR1", "cluster") else None,
    }
    model = interacting(kind).fit(X, y)
    effects = marginal_effects(model, X, y, by="town", **options)
    assert effects.names.tolist() == [f"{name} | town={town}" for name in NAMES for town in "abc"]
    expected = [by_prediction(model, X[X.town == town]) for town in "abc"]
    assert_allclose(effects.estimate, np.transpose(expected).ravel(), rtol=1e-6)
    shares = X.town.value_counts(normalize=True)
    pooled = effects.contrast({f"age | town={town}": float(shares[town]) for town in "abc"})
    whole = marginal_effects(model, X, y, **options)
    assert_allclose(pooled.std_error, whole.std_error[0])
    assert effects.test("age | *").df == 3


def test_groups_by_index_with_weights_and_blanks():
    X, y, weights = classification()
    X[:, 2] = np.where(np.arange(200) < 20, np.nan, X[:, 2] > 0)
    model = make_pipeline(SimpleImputer(), LogisticClassifier()).fit(X, y)
    effects = marginal_effects(model, X, by=2, sample_weight=weights)
    assert effects.names[:3].tolist() == ["x0 | x2=0.0", "x0 | x2=1.0", "x0 | x2=missing"]
    alone = marginal_effects(model, X[X[:, 2] == 1], sample_weight=weights[X[:, 2] == 1])
    assert_allclose(effects.to_frame()[1::3], alone.to_frame())


def test_requests_that_cannot_be_met_say_why():
    X, y, _ = classification()
    for model, options, words in [
        (LogisticClassifier(k=0.1), {}, "Refit with k=0"),
        (LogisticClassifier(), {"method": "profile"}, "delta method"),
        (LogisticClassifier(), {"cov_type": "HC0"}, "needs the training data"),
        (LogisticClassifier(), {"feature_names": ["a"]}, "each of the 3 columns"),
        (LogisticClassifier(), {"by": 3}, "by must be the name of one column"),
        (LogisticClassifier(), {"by": ["x0"]}, "by must be the name of one column"),
        (LeastSquaresRegressor(), {"offset": y}, "offset is for logistic"),
    ]:
        with pytest.raises(ValueError, match=words):
            marginal_effects(model.fit(X, y), X, **options)
    with pytest.raises(ValueError, match="for two classes"):
        marginal_effects(LogisticClassifier().fit(X, np.arange(200) % 3), X)

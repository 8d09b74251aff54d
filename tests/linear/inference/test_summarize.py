import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier, summarize

from ..problems import classification
from .peers import assert_agrees, clusters, each_model

NAMES = ["intercept", "onehotencoder__rank_b", "onehotencoder__rank_c", "remainder__score"]


def table():
    X, y, _ = classification()
    return pd.DataFrame({"rank": np.array([*"abc"])[np.arange(200) % 3], "score": X[:, 0]}), y


def encoder(**options):
    steps = OneHotEncoder(drop="first"), ["rank"]
    return make_column_transformer(steps, remainder="passthrough", **options)


@each_model
@pytest.mark.parametrize("shape", ["pipeline", "sparse", "search", "inner search", "nested"])
def test_names_and_rows_pass_through_the_steps(kind, shape):
    X, y = table()
    search = GridSearchCV(kind(), {"fit_intercept": [True]}, cv=2)
    pipeline = make_pipeline(encoder(), kind())
    model = {
        "pipeline": pipeline,
        "sparse": make_pipeline(encoder(sparse_threshold=1), "passthrough", kind()),
        "search": GridSearchCV(pipeline, {f"{kind.__name__.lower()}__k": [0.0]}, cv=2),
        "inner search": make_pipeline(encoder(), search),
        "nested": make_pipeline(
            encoder(), make_pipeline(StandardScaler(with_mean=False, with_std=False), kind())
        ),
    }[shape].fit(X, y)
    formula = smf.ols if kind is LeastSquaresRegressor else smf.logit
    peer, quiet = (
        formula("y ~ rank + score", X.assign(y=y)),
        {"disp": False} if formula is not smf.ols else {},
    )
    for summary in (summarize(model), summarize(model, X, y)):
        assert summary.names.tolist() == NAMES
        assert_agrees(summary, peer.fit(**quiet)._results)
    clustered = summarize(model, X, y, cov_type="CR1", groups=clusters(200), level=0.9)
    expected = peer.fit(cov_type="cluster", cov_kwds={"groups": clusters(200)}, use_t=True, **quiet)
    assert_agrees(clustered, expected._results, 0.9)
    assert clustered.test("rank_*").df == 2


def test_a_bare_model():
    X, y = table()
    model = LogisticClassifier().fit(X[["score"]], y)
    assert_allclose(summarize(model).to_frame(), model.summary().to_frame())
    assert summarize(model, feature_names=["points"]).names[1] == "points"


@pytest.mark.skipif(
    sklearn.__version__.startswith("1.6."), reason="Its ColumnTransformer cannot read polars 2."
)
def test_polars_frames():
    X, y = table()
    frame = pl.DataFrame(X.to_dict("list"))
    pipeline = make_pipeline(encoder(), LogisticClassifier()).fit(frame, y)
    assert summarize(pipeline, frame, y, method="profile").names.tolist() == NAMES


def test_a_step_that_names_no_columns_gives_a_warning():
    X, y, _ = classification()
    model = make_pipeline(FunctionTransformer(np.tanh), LeastSquaresRegressor()).fit(X, y)
    with pytest.warns(UserWarning, match="does not name its columns"):
        assert summarize(model).names[1] == "x0"
    assert summarize(model, feature_names=[*"abc"]).names[1] == "a"


def test_other_models_are_refused():
    X, y, _ = classification()
    with pytest.raises(NotFittedError):
        summarize(make_pipeline(StandardScaler(), LogisticClassifier()))
    with pytest.raises(TypeError, match="got LinearRegression"):
        summarize(make_pipeline(StandardScaler(), LinearRegression()).fit(X, y))
    with pytest.raises(TypeError, match="refit=True"):
        summarize(GridSearchCV(LogisticClassifier(), {"k": [0]}, refit=False).fit(X, y))
    with pytest.raises(ValueError, match=r"penalty, k=0.1"):
        summarize(GridSearchCV(LogisticClassifier(), {"k": [0.1]}).fit(X, y))
    with pytest.raises(ValueError, match="needs the training data"):
        summarize(make_pipeline(StandardScaler(), LogisticClassifier()).fit(X, y), cov_type="HC0")

"""A shuffle orders a Dask frame's rows anew in each computation. Fits must not notice."""

import gc
import tracemalloc

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_classic as classic

from ..catalogue import assert_close, outputs

COLUMNS = ["a", "b"]
LANDMARKS = {"kernel": "rbf", "n_landmarks": 15, "random_state": 0}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 3)), columns=[*COLUMNS, "offset"])
    y = 2 * table["a"] - table["b"]
    return table.assign(
        y=y,
        label=np.where(y + table["offset"] + rng.logistic(size=600) > 0, "yes", "no"),
        weight=rng.integers(0, 4, 600),
        shop=rng.integers(0, 30, 600),
    )


def shops():
    return dd.from_pandas(pd.DataFrame({"shop": range(30), "size": 1.0}), npartitions=4)


SHUFFLES = {
    "sort_values": lambda frame: frame.sort_values("shop"),
    "set_index": lambda frame: frame.set_index("shop", drop=False),
    "merge": lambda frame: frame.merge(shops(), on="shop", broadcast=False),
    "broadcast merge": lambda frame: frame.merge(shops(), on="shop", broadcast=True),
    "merge and filter": lambda frame: frame.merge(shops(), on="shop").query("size > 0"),
    "drop_duplicates": lambda frame: frame.drop_duplicates(),
}


@pytest.fixture
def frame(table):
    return SHUFFLES["sort_values"](dd.from_pandas(table, npartitions=3))


@pytest.fixture(params=["threads", "synchronous", pytest.param("cluster", marks=pytest.mark.slow)])
def scheduler(request):
    if request.param == "cluster":
        yield request.getfixturevalue("client")
    else:
        with dask.config.set(scheduler=request.param):
            yield request.param


@pytest.mark.parametrize("shuffle", SHUFFLES.values(), ids=SHUFFLES)
def test_the_columns_of_a_shuffled_frame_stay_together(scheduler, shuffle, table):
    frame = shuffle(dd.from_pandas(table, npartitions=6))
    model = classic.LeastSquaresRegressor().fit(frame[COLUMNS], frame["y"])
    assert_allclose(model.coef_, [2, -1])
    assert model.feature_names_in_.tolist() == COLUMNS
    assert model.score(frame[COLUMNS], frame["y"]) == pytest.approx(1)


@pytest.mark.parametrize("shuffle", SHUFFLES.values(), ids=SHUFFLES)
def test_a_y_that_was_computed_apart_is_refused(scheduler, shuffle, table):
    frame = shuffle(dd.from_pandas(table, npartitions=6))
    with pytest.raises(ValueError, match=r"frame\.persist\(\)"):
        classic.LeastSquaresRegressor().fit(frame[COLUMNS], table["y"])
    frame = frame.persist()
    model = classic.LeastSquaresRegressor().fit(frame[COLUMNS], frame["y"].compute())
    assert_allclose(model.coef_, [2, -1])


@pytest.mark.parametrize(
    "estimator",
    [
        classic.LeastSquaresRegressor(0.1, l1_ratio=0.5),
        pytest.param(classic.LeastSquaresClassifier(), marks=pytest.mark.slow),
        pytest.param(classic.LogisticClassifier(), marks=pytest.mark.slow),
        classic.SoftMarginSVM(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_weighted_fits_and_scores_equal_those_in_memory(scheduler, estimator, frame, table):
    target = "label" if is_classifier(estimator) else "y"
    rows, lazy = ((each[COLUMNS], each[target], each["weight"]) for each in (table, frame))
    expected, model = clone(estimator).fit(*rows), clone(estimator).fit(*lazy)
    assert_close(outputs(model, rows[0]), outputs(expected, rows[0]), 1e-5)
    assert model.score(*lazy) == pytest.approx(expected.score(*rows))


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        classic.SoftMarginSVM(**LANDMARKS),
        classic.SoftMarginSVMCV([1e-3, 1], gammas=[0.1], cv=2, **LANDMARKS),
        classic.SVMRegressor(**LANDMARKS),
    ],
    ids=["classifier", "search", "regressor"],
)
def test_fits_on_landmarks_learn(estimator, frame, table):
    target = "label" if is_classifier(estimator) else "y"
    model = clone(estimator).fit(frame[COLUMNS], frame[target])
    score = model.score(table[COLUMNS], table[target])
    # The landmarks follow the order of the rows. A y in another order would score 0.5 or 0.
    assert score > 0.65
    assert model.score(frame[COLUMNS], frame[target]) == pytest.approx(score)


def test_offsets_and_clusters_stay_with_their_rows(scheduler, frame, table):
    def report(rows):
        X, y, offset = rows[COLUMNS], rows["label"], rows["offset"]
        model = classic.LogisticClassifier().fit(X, y, offset=offset)
        summary = model.summary(X, y, offset=offset, cov_type="cluster", groups=rows["shop"])
        return model, [model.coef_[0], summary.std_error[1:]]

    model, figures = report(frame)
    assert_allclose(figures, report(table)[1], rtol=1e-6)
    with pytest.warns(UserWarning, match="will not line up"):
        scores = model.decision_function(frame[COLUMNS], offset=frame["offset"])
    expected = model.decision_function(table[COLUMNS], offset=table["offset"])
    assert_allclose(np.sort(scores), np.sort(expected))
    accuracy = np.mean((expected > 0) == (table["label"] == "yes"))
    assert model.score(frame[COLUMNS], frame["label"], offset=frame["offset"]) == accuracy


def test_several_targets_a_number_as_the_weight_and_partial_fit(frame):
    model = classic.LeastSquaresRegressor().partial_fit(frame[COLUMNS], frame[["y", "a"]], 2.0)
    assert_allclose(model.coef_, [[2, -1], [1, 0]], atol=1e-12)


def test_rows_that_are_sampled_after_a_shuffle_stay_the_same_in_each_pass(frame):
    half = frame.sample(frac=0.5, random_state=0)
    model = classic.SoftMarginSVM().fit(half[COLUMNS], half["y"] > 0)
    scores = model.support_vectors_.compute() @ model.coef_[0] + model.intercept_
    assert model.converged_
    assert np.abs(scores).max() < 1 + 1e-6


@pytest.mark.parametrize(
    "split",
    [
        lambda frame: (frame[COLUMNS].values, frame["y"].values),
        lambda frame: (frame[COLUMNS], frame["y"].values),
        lambda frame: (frame[COLUMNS].compute(), frame["y"]),
        lambda frame: (frame[COLUMNS], frame.shuffle("weight")["y"]),
        lambda frame: (frame.shuffle("shop")[COLUMNS], frame.shuffle("weight")["y"]),
    ],
    ids=["arrays", "array y", "X in memory", "one shuffle more", "two shuffles"],
)
def test_columns_that_no_one_computation_gives_are_refused(split, frame, table):
    model = classic.LeastSquaresRegressor().fit(table[COLUMNS].to_numpy(), table["y"])
    X, y = split(frame)
    with pytest.raises(ValueError, match=r"frame\.persist\(\)"):
        clone(model).fit(X, y)
    with pytest.raises(ValueError, match=r"frame\.persist\(\)"):
        model.score(X, y)


def test_a_step_that_computes_x_alone_is_refused(frame):
    model = make_pipeline(StandardScaler(), classic.NeuralNetRegressor())
    with pytest.raises(ValueError, match=r"frame\.persist\(\)"):
        model.fit(frame[COLUMNS], frame["y"])


def test_lazy_predictions_say_that_their_order_is_not_the_frames(frame, table):
    model = classic.LeastSquaresRegressor().fit(table[COLUMNS], table["y"])
    with pytest.warns(UserWarning, match=r"will not line up.*frame\.persist\(\)"):
        predicted = model.predict(frame[COLUMNS])
    assert_allclose(np.sort(predicted.compute()), np.sort(table["y"]), atol=1e-12)


@pytest.mark.slow
def test_with_no_cluster_x_waits_on_disk_and_is_deleted(tmp_path):
    n_partitions, shape = 24, (4000, 100)

    def partition(seed):
        rows = pd.DataFrame(np.random.default_rng(seed).normal(size=shape)).add_prefix("x")
        return rows.assign(y=rows["x0"], key=np.arange(len(rows)))

    # The shuffle is of a small frame, since Dask's own buffer would hide what we hold.
    seeds = dd.from_pandas(pd.DataFrame({"seed": range(1000)}), n_partitions).shuffle("seed")
    frame = seeds.map_partitions(lambda rows: partition(rows["seed"].sum()), meta=partition(0)[:0])
    X = frame.drop(columns=["y", "key"])
    with dask.config.set(scheduler="synchronous", temporary_directory=str(tmp_path)):
        tracemalloc.start()
        try:
            model = classic.LeastSquaresRegressor().fit(X, frame["y"])
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert model.coef_[0] == pytest.approx(1)
    assert peak < 8 * n_partitions * np.prod(shape) / 2
    gc.collect()
    assert not list(tmp_path.glob("sklearn_classic-*"))


@pytest.mark.slow
def test_rows_that_a_lost_worker_shuffles_again_are_not_fitted(client, frame, monkeypatch):
    # Dask computes a lost worker's partitions again. So it does those that were never kept.
    monkeypatch.setattr(dask, "persist", lambda *partitions: partitions)
    with pytest.raises(RuntimeError, match="worker was lost"):
        classic.LogisticClassifier().fit(frame[COLUMNS], frame["label"])

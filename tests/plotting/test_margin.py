import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from matplotlib.dates import date2num
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_classic import (
    HardMarginSVM,
    LeastSquaresRegressor,
    LogisticClassifier,
    QuadraticFeatures,
    SoftMarginSVM,
)
from sklearn_classic.plotting import MarginDisplay

X, y = make_moons(60, noise=0.2, random_state=0)


def test_the_boundary_and_margins_lie_where_the_geometry_puts_them():
    rows = [[0, 0], [0, 1], [-1, 0.5], [2, 0], [2, 1], [3, 0.5]]
    labels = [0, 0, 0, 1, 1, 1]
    display = MarginDisplay.from_estimator(HardMarginSVM().fit(rows, labels), rows, labels)
    paths = [*display.margins_.get_paths(), *display.boundaries_[0].get_paths()]
    for path, x in zip(paths, [0, 2, 1], strict=True):
        assert_allclose(path.vertices[:, 0], x, atol=1e-6)


def test_a_searched_pipeline_has_its_support_vectors_ringed_in_the_callers_units():
    raw = X * [1000, 5] + [0, 2000]
    pipeline = make_pipeline(StandardScaler(), SoftMarginSVM(kernel="rbf"))
    search = GridSearchCV(pipeline, {"softmarginsvm__k": [0.001, 0.1]}, cv=2).fit(raw, y)
    display = MarginDisplay.from_estimator(search, raw, y, grid_resolution=20)
    assert_array_equal(display.rings_.get_offsets(), raw[search.best_estimator_[-1].support_])


def test_other_rows_than_a_pipelines_own_get_no_false_rings():
    pipeline = make_pipeline(StandardScaler(), SoftMarginSVM()).fit(X, y)
    with pytest.warns(UserWarning, match="training rows"):
        display = MarginDisplay.from_estimator(pipeline, X[::-1], grid_resolution=20)
    assert len(display.rings_.get_offsets()) == 0


def test_a_model_with_no_margin_shows_its_boundary_alone_on_the_axes_given():
    pipeline = make_pipeline(QuadraticFeatures(), LogisticClassifier(k=0.01)).fit(X, y)
    ax = pyplot.subplots()[1]
    display = MarginDisplay.from_estimator(pipeline, X, y, ax=ax)
    assert (display.ax_, display.margins_, display.rings_) == (ax, None, None)
    boundary = display.boundaries_[0].get_paths()[0].vertices
    assert_allclose(pipeline.decision_function(boundary), 0, atol=1e-3)


def test_three_classes_are_shaded_as_predicted():
    rows, labels = make_blobs(45, random_state=1)
    svm = SoftMarginSVM().fit(rows, labels)
    display = MarginDisplay.from_estimator(svm, rows, labels, grid_resolution=20)
    grid = np.column_stack([display.xx0.ravel(), display.xx1.ravel()])
    assert_array_equal(display.surface_.get_array().ravel(), svm.predict(grid))


@pytest.mark.parametrize("frame_type", [pd.DataFrame, pl.DataFrame])
def test_column_names_and_labels_stay_plain_text(frame_type, drawn_text):
    names, labels = [r"cost in $\oops$", "$ per $"], np.array(["_low", r"$\high$"])
    frame = frame_type(dict(zip(names, X.T, strict=True)))
    svm = SoftMarginSVM().fit(frame, labels[y])
    display = MarginDisplay.from_estimator(svm, frame, labels[y], grid_resolution=20)
    assert drawn_text(display) >= {*names, *labels}


def test_what_cannot_be_drawn_is_refused():
    wide = np.column_stack([X, y])
    with pytest.raises(ValueError, match=r"room for 2 column.*has 3"):
        MarginDisplay.from_estimator(SoftMarginSVM().fit(wide, y), wide)
    with pytest.raises(TypeError, match="needs a classifier"):
        MarginDisplay.from_estimator(LeastSquaresRegressor().fit(X, y), X)
    with pytest.raises(NotFittedError):
        MarginDisplay.from_estimator(SoftMarginSVM(), X)


def test_the_boundaries_of_votes_are_finer_than_the_grid():
    rows, labels = make_blobs(60, centers=[[0, 0], [4, 1], [1, 4]], random_state=0)
    svm = SoftMarginSVM().fit(rows, labels)
    display = MarginDisplay.from_estimator(svm, rows, labels, grid_resolution=30)
    vertices = np.vstack([lines.get_paths()[0].vertices for lines in display.boundaries_])
    distances = abs(vertices @ svm.coef_.T + svm.intercept_) / np.linalg.norm(svm.coef_, axis=1)
    # All but the few where the three regions meet lie on a pair's own line.
    assert np.quantile(distances.min(axis=1), 0.9) < 0.002 * np.ptp(display.xx0) / 29
    assert display.ax_.get_xlim() == (display.xx0.min(), display.xx0.max())


def test_a_probabilistic_model_gets_contours_of_each_class():
    model = LogisticClassifier().fit(X, y)
    display = MarginDisplay.from_estimator(model, X, y)
    assert len(display.contours_) == 2
    for index, lines in enumerate(display.contours_):
        for level, path in zip([0.75, 0.9], lines.get_paths(), strict=True):
            assert_allclose(model.predict_proba(path.vertices)[:, index], level, atol=1e-3)
    assert MarginDisplay.from_estimator(SoftMarginSVM().fit(X, y), X).contours_ == []


def test_a_model_with_probabilities_alone_is_shaded_as_it_predicts():
    model = KNeighborsClassifier(1).fit(X, y)
    display = MarginDisplay.from_estimator(model, X, y, grid_resolution=20)
    grid = np.column_stack([display.xx0.ravel(), display.xx1.ravel()])
    assert_array_equal(display.surface_.get_array().ravel(), model.predict(grid))


@pytest.mark.parametrize(
    ("kernel", "units", "aspect"), [("linear", 1, 1), ("linear", 1000, "auto"), ("rbf", 1, "auto")]
)
def test_a_linear_margin_gets_equal_axes_where_the_units_allow(kernel, units, aspect):
    rows = X * [1, units]
    svm = SoftMarginSVM(kernel=kernel).fit(rows, y)
    assert MarginDisplay.from_estimator(svm, rows, grid_resolution=20).ax_.get_aspect() == aspect


def test_a_column_of_dates_gets_a_date_axis():
    start = pd.Timestamp("2024-01-01")
    frame = pd.DataFrame({"size": X[:, 0], "day": start + pd.to_timedelta(100 * X[:, 1], "D")})
    to_days = FunctionTransformer(lambda rows: rows.assign(day=date2num(rows["day"])))
    pipeline = make_pipeline(to_days, StandardScaler(), SoftMarginSVM()).fit(frame, y)
    display = MarginDisplay.from_estimator(pipeline, frame, y, grid_resolution=20)
    display.figure_.canvas.draw()
    assert "2024" in [label.get_text() for label in display.ax_.get_yticklabels()]
    rings = display.rings_.get_offsets()[:, 1]
    assert_allclose(rings, date2num(frame["day"])[pipeline[-1].support_])


@pytest.mark.parametrize("kind", [FixedThresholdClassifier, TunedThresholdClassifierCV])
def test_a_threshold_that_the_picture_would_miss_is_refused(kind):
    with pytest.raises(TypeError, match=f"threshold of {kind.__name__}"):
        MarginDisplay.from_estimator(kind(SoftMarginSVM()).fit(X, y == 0), X)


@pytest.mark.parametrize("steps", [[], [StandardScaler()]], ids=["alone", "after a scaler"])
def test_a_model_on_landmarks_is_drawn_with_no_rings(steps):
    X = np.random.default_rng(0).normal(size=(80, 2))
    y = np.hypot(*X.T) > 1
    model = make_pipeline(*steps, SoftMarginSVM(kernel="rbf", n_landmarks=10)).fit(X, y)
    assert MarginDisplay.from_estimator(model, X, y).support_vectors.shape == (0, 2)


def test_an_rbf_model_of_raw_columns_is_drawn_in_their_units():
    units = np.array([1e4, 1e-2])
    raw, other = (
        MarginDisplay.from_estimator(SoftMarginSVM(kernel="rbf").fit(rows, y), rows, y)
        for rows in (X * units, X / units)
    )
    assert_allclose(raw.scores, other.scores, atol=1e-8)
    assert_allclose(raw.support_vectors / units, other.support_vectors * units)

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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

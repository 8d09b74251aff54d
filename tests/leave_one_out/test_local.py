"""The local models' leave-one-out scores, against literal refits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_diabetes, load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils import compute_class_weight

from sklearn_classic import (
    LocallyWeightedClassifier,
    LocallyWeightedRegressor,
    LocallyWeightedRegressorCV,
    leave_one_out_predict,
)
from sklearn_classic.core.leave_one_out import OtherRowsError
from sklearn_classic.local.smoother.direct import Smoother

from ..catalogue import sample
from ..compatibility import stored_state
from ..compatibility.record import RELEASES
from ..compatibility.subclasses import RECORDS
from ..local import twin
from .refits import by_refits

pytestmark = pytest.mark.filterwarnings(
    "ignore:A prediction lies further", "ignore::sklearn.exceptions.InconsistentVersionWarning"
)

N_ROWS = 30
X, Y = twin.wavy(N_ROWS, 2)
LABELS = np.array(["low", "middle", "high"])[np.digitize(Y, [0, 1])]
WEIGHTS = {
    "whole": np.resize([2, 0, 1, 3], N_ROWS),
    "fractions": np.resize([0, 0.4, 1, 2, 3.5], N_ROWS),
    # A span is rounded to whole rows only under whole or equal weights. A refit may differ in that.
    "equal halves": np.full(N_ROWS, 0.5),
    "equal until one is lowered": np.full(N_ROWS, 2.5),
    "whole but for one": np.append(0.5, np.ones(N_ROWS - 1)),
    "equal but for one": np.append(1.3, np.full(N_ROWS - 1, 1.3 - 1)),
}
# With these, a refit chooses nothing from the data.
TAU = {"tau": 0.9}
SPAN = {"span": 0.55, "scaling": None}

each_kernel = pytest.mark.parametrize("near", [TAU, SPAN], ids=["tau", "span"])
each_model = pytest.mark.parametrize(
    ("kind", "y"),
    [(LocallyWeightedRegressor, Y), (LocallyWeightedClassifier, LABELS)],
    ids=["regressor", "classifier"],
)


def method_of(model):
    return "decision_function" if is_classifier(model) else "predict"


def left_out(model, X, y, weights=None):
    return leave_one_out_predict(model, X, y, method=method_of(model), sample_weight=weights)


def assert_equals_refits(model, X, y, weights=None, rows=range(8), atol=1e-7):
    scores = left_out(clone(model).fit(X, y, weights), X, y, weights)
    refits = by_refits(model, X, y, method_of(model), weights, rows)
    assert_allclose(scores[list(rows)], refits, rtol=1e-7, atol=atol)


def refits_with_choices_held(model, X, y, rows):
    """Refits that have the bandwidth, the scaling and the ridge that `model` chose."""
    kind = LocallyWeightedClassifier if is_classifier(model) else LocallyWeightedRegressor
    if model.span_ is None:
        return by_refits(kind(model.tau_, k=model.k_), X, y, method_of(model), rows=rows)
    refit = kind(span=model.span_, k=model.k_, scaling=None)
    return by_refits(refit, X / model.scale_, y, method_of(model), rows=rows)


@each_model
@each_kernel
@pytest.mark.parametrize("degree", [0, 1, 2])
def test_every_degree_and_kernel(kind, y, near, degree):
    assert_equals_refits(kind(degree=degree, **near), X, y)


@each_kernel
@pytest.mark.parametrize("degree", [1, 2])
def test_a_ridge_and_several_targets(near, degree):
    model = LocallyWeightedRegressor(degree=degree, k=0.1, **near)
    assert_equals_refits(model, X, np.column_stack([Y, 1e6 * Y[::-1]]))


@pytest.mark.parametrize("span", [0.01, 0.1, 1, 1.5])
@pytest.mark.parametrize("n_columns", [1, 2])
def test_a_span_of_any_size(span, n_columns):
    assert_equals_refits(LocallyWeightedRegressor(span=span, scaling=None), X[:, :n_columns], Y)


@each_model
@each_kernel
@pytest.mark.parametrize("name", WEIGHTS)
def test_a_row_loses_a_weight_of_one_or_all_that_it_has(kind, y, near, name):
    assert_equals_refits(kind(**near), X, y, WEIGHTS[name], rows=range(5))


@each_model
@each_kernel
def test_a_duplicate_stays_in(kind, y, near):
    rows = np.append([3, 3, 5, 7], np.arange(N_ROWS))
    assert_equals_refits(kind(**near), X[rows], y[rows])
    assert_equals_refits(kind(**near), X[rows], y[rows], np.resize([0.2, 1, 2.5], len(rows)))


@given(
    seed=st.integers(0, 10_000),
    n_columns=st.integers(1, 3),
    degree=st.integers(0, 2),
    near=st.sampled_from([TAU, SPAN, {"span": 0.2, "scaling": None}]),
    k=st.sampled_from([0, 0.01]),
    choices=st.sampled_from([[1], [0, 1, 2], [0.3, 1, 1.7]]),
)
def test_tables_with_ties(seed, n_columns, degree, near, k, choices):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 5, (25, n_columns)).astype(float)
    y = rng.integers(0, 3, 25).astype(float)
    model = LocallyWeightedRegressor(degree=degree, k=k if degree else 0, **near)
    assert_equals_refits(model, X, y, rng.choice(choices, 25), rows=range(6))


@each_kernel
@pytest.mark.parametrize("kind", ["precision", "sampling"])
def test_a_row_is_one_observation_if_its_weight_counts_no_rows(near, kind):
    weights = WEIGHTS["fractions"]
    model = LocallyWeightedRegressor(weights=kind, **near).fit(X, Y, weights)
    refits = cross_val_predict(model, X, Y, cv=LeaveOneOut(), params={"sample_weight": weights})
    assert_allclose(left_out(model, X, Y, weights), refits, atol=1e-9)
    with pytest.raises(OtherRowsError):
        left_out(model, X, Y, 2 * weights)


@each_model
@each_kernel
def test_a_row_with_no_neighbour_in_reach(kind, y, near):
    far = X.copy()
    far[0] = [60, -40]
    assert_equals_refits(kind(**near), far, y, rows=range(3))


@each_model
@each_kernel
@pytest.mark.parametrize("degree", [1, 2])
def test_the_only_row_of_a_level(kind, y, near, degree):
    flagged = np.column_stack([X, np.arange(N_ROWS) == 0])
    assert_equals_refits(kind(degree=degree, k=0.01, **near), flagged, y, rows=range(3))


@pytest.mark.parametrize(
    "model",
    [
        LocallyWeightedRegressor(),
        LocallyWeightedRegressor(span=0.7),
        LocallyWeightedRegressor(span=0.7, scaling="trimmed"),
        LocallyWeightedRegressorCV(),
        LocallyWeightedRegressorCV(spans=[0.5, 0.9]),
        LocallyWeightedClassifier(),
        LocallyWeightedClassifier(span=0.7),
    ],
    ids=repr,
)
def test_what_was_chosen_from_a_raw_table_is_held_fixed(model):
    if is_classifier(model):
        X, y = load_wine(return_X_y=True)
    else:
        X, y = load_diabetes(return_X_y=True, scaled=False)
    X = X[::3, :5]
    y = y[::3]
    model = clone(model).fit(X, y)
    refits = refits_with_choices_held(model, X, y, range(6))
    assert_allclose(left_out(model, X, y)[:6], refits, rtol=1e-7, atol=1e-7)


def test_the_error_is_that_which_chose_the_bandwidth():
    model = LocallyWeightedRegressorCV([0.5, 1, 2]).fit(X, Y)
    error = np.mean((left_out(model, X, Y) - Y) ** 2)
    assert error == pytest.approx(-model.best_score_)
    assert error == pytest.approx(model.diagnostics()["loo_mse"])


@each_kernel
def test_class_weights_are_held_fixed(near):
    weights = WEIGHTS["fractions"]
    model = LocallyWeightedClassifier(class_weight={"low": 1.5, "high": 0}, **near)
    assert_equals_refits(model, X, LABELS, weights)
    model.set_params(class_weight="balanced").fit(X, LABELS)
    factors = compute_class_weight("balanced", classes=model.classes_, y=LABELS)
    refit = clone(model).set_params(class_weight=dict(zip(model.classes_, factors, strict=True)))
    refits = by_refits(refit, X, LABELS, "decision_function", rows=range(8))
    assert_allclose(left_out(model, X, LABELS)[:8], refits, atol=1e-7)


@pytest.mark.parametrize("labels", [LABELS, Y > 0.5], ids=["three", "two"])
@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_log_proba"])
def test_each_method_of_the_classifier_on_a_frame(labels, method):
    frame = pd.DataFrame(X, columns=["dose", "age"])
    model = LocallyWeightedClassifier(**TAU).fit(frame, pd.Series(labels))
    answers = leave_one_out_predict(model, frame, pd.Series(labels), method=method)[:5]
    refits = by_refits(model, X, labels, method, rows=range(5))
    if method == "predict":
        assert_array_equal(answers, refits)
    else:
        assert_allclose(answers, refits, atol=1e-7)


def test_the_only_row_of_a_class_gets_the_least_probability_of_it():
    labels = np.append("rare", LABELS[1:])
    model = LocallyWeightedClassifier(**TAU).fit(X, labels)
    probabilities = leave_one_out_predict(model, X, labels, method="predict_proba")[0]
    refit = by_refits(model, X, labels, "predict_proba", rows=[0])[0]
    assert_allclose(probabilities, [*refit, 0], atol=1e-9)


def test_one_warning_counts_the_fits_that_did_not_converge():
    labels = X[:, 0] > 2
    weights = WEIGHTS["whole"]
    model = LocallyWeightedClassifier(k=0, **TAU).fit(X, labels, weights)
    with pytest.warns(ConvergenceWarning, match=f"of {N_ROWS} queries") as caught:
        left_out(model, X, labels, weights)
    assert len(caught) == 1


@pytest.mark.parametrize("near", [TAU, {"span": 0.6}], ids=["tau", "span"])
def test_robustness_weights_are_held_fixed(near):
    targets = np.column_stack([Y, Y[::-1]])
    targets[[2, 9], [0, 1]] += 8
    model = LocallyWeightedRegressor(robust_iter=2, **near).fit(X, targets)
    values = left_out(model, X, targets)
    held = near if "tau" in near else near | {"spread": model.scale_}
    for target, surface in enumerate(model._surfaces_):
        robustness = np.empty(N_ROWS)
        robustness[np.argsort(X[:, 0])] = surface.sample.robustness
        assert robustness.min() == 0
        for row in range(10):
            others = np.arange(N_ROWS) != row
            y = targets[others, target]
            refit = twin.predict(X[others], y, X[[row]], robustness=robustness[others], **held)
            assert_allclose(values[row, target], refit[0], atol=1e-9)


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "parameters", "accuracy"),
    [
        (60, 1, SPAN, 2e-4),
        (3000, 1, {"tau": 0.2, "k": 0.003}, 2e-4),
        (2000, 1, {"tau": 0.4, "robust_iter": 1}, 2e-4),
        (3000, 1, {"tau": 0.2, "weights": "precision"}, 2e-4),
        (3000, 1, {"span": 0.15}, 2e-4),
        (1500, 1, SPAN, 2e-3),
        (1500, 2, {"tau": 1}, 2e-3),
    ],
    ids=str,
)
def test_a_grid_gives_nearly_the_exact_values(n_rows, n_columns, parameters, accuracy):
    X, y = twin.wavy(n_rows, n_columns, noise=1)
    weights = np.resize([0, 0.4, 1, 2], n_rows)
    exact = LocallyWeightedRegressor(**parameters).fit(X, y, weights)
    model = clone(exact).set_params(surface="interpolate").fit(X, y, weights)
    expected = left_out(exact, X, y, weights)
    errors = left_out(model, X, y, weights) - expected
    assert np.abs(errors).max() < accuracy * y.std()
    assert np.abs(errors).max() < 0.2 * np.abs(exact.predict(X) - expected).max()


@pytest.mark.parametrize("near", [{"tau": 0.1}, SPAN], ids=["tau", "span"])
def test_a_grid_spares_the_direct_fits(near, monkeypatch):
    X, y = twin.wavy(60_000, 1)
    X[0] = 9
    model = LocallyWeightedRegressor(**near).fit(X, y)
    refits = by_refits(clone(model).set_params(surface="exact"), X, y, rows=range(4))
    sizes = []
    fits_of = Smoother.fits_of

    def counted(self, models, queries, options, fields, left_out=None):
        if left_out is not None:
            sizes.append(len(queries))
        return fits_of(self, models, queries, options, fields, left_out)

    monkeypatch.setattr(Smoother, "fits_of", counted)
    assert_allclose(left_out(model, X, y)[:4], refits, rtol=0, atol=2e-4 * y.std())
    assert sum(sizes) < 0.05 * len(y)


def test_on_a_grid_a_span_may_have_to_cross_a_gap():
    X, y = twin.wavy(3001, 1)
    X[1000:] += 5
    # This holds the 1,000 rows of the first cluster. Without one of them it needs one row more.
    model = LocallyWeightedRegressor(span=0.3335, surface="interpolate").fit(X, y)
    refits = by_refits(clone(model).set_params(surface="exact"), X, y, rows=range(4))
    assert_allclose(left_out(model, X, y)[:4], refits, rtol=0, atol=2e-4 * y.std())


@each_model
def test_other_data_are_refused(kind, y):
    weights = WEIGHTS["whole"]
    model = kind(**TAU).fit(X, y, weights)
    moved = X.copy()
    moved[0, 1] += 0.01
    for other in [
        (moved, y, weights),
        (X[1:], y[1:], weights[1:]),
        (X, y[::-1], weights),
        (X, y, None),
        (X, y, 2 * weights),
        (X, y, np.append([1, 0, 2], weights[3:])),
        (X + 1e-12, y, np.append([1, 0, 2], weights[3:])),
    ]:
        with pytest.raises(OtherRowsError, match="same X, y and sample_weight"):
            left_out(model, *other)


def test_other_names_of_the_classes_or_more_targets_are_refused():
    with pytest.raises(OtherRowsError):
        left_out(LocallyWeightedClassifier(**TAU).fit(X, LABELS), X, np.char.upper(LABELS))
    with pytest.raises(OtherRowsError):
        left_out(LocallyWeightedRegressor(**TAU).fit(X, Y), X, np.column_stack([Y, Y]))


def test_a_wild_value_hides_no_other_change():
    wild = X.copy()
    wild[0, 0] = 9999999999
    model = LocallyWeightedRegressor().fit(wild, Y)
    wild[1, 0] += 0.01
    with pytest.raises(OtherRowsError):
        left_out(model, wild, Y)


@each_model
def test_the_rows_may_come_in_any_order(kind, y):
    model = kind(**SPAN).fit(X, y)
    assert_array_equal(left_out(model, X[::-1], y[::-1]), left_out(model, X, y)[::-1])


@each_model
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_pipeline_may_round_its_rows_differently_than_in_the_fit(kind, y, dtype):
    rows = np.append([0, 0, 1, 2], np.arange(N_ROWS))
    raw = X[rows].astype(dtype)
    pipeline = make_pipeline(PCA(svd_solver="full"), kind(**TAU)).fit(raw, y[rows])
    fitted_rows = clone(pipeline[0]).fit_transform(raw)
    assert not np.array_equal(pipeline[0].transform(raw), fitted_rows)
    expected = left_out(pipeline[-1], fitted_rows, y[rows])
    assert_allclose(left_out(pipeline, raw, y[rows]), expected, atol=1e-4)


def test_one_observation_is_refused_and_two_predict_each_other():
    model = LocallyWeightedRegressor(**TAU)
    with pytest.raises(ValueError, match="two observations"):
        left_out(model.fit(X[:1], Y[:1]), X[:1], Y[:1])
    assert_allclose(left_out(model.fit(X[:1], Y[:1], [2]), X[:1], Y[:1], [2]), Y[:1])
    assert_allclose(left_out(model.fit(X[:2], Y[:2]), X[:2], Y[:2]), Y[1::-1])


def released_models():
    """Each with the data that it was fitted to."""
    for path in sorted([*RELEASES.glob("*/local*.pickle"), *RELEASES.glob("*/loess.pickle")]):
        model = pickle.loads(path.read_bytes())[1]["model"]
        yield model, *sample(model, n_classes=3, n_rows=24), None
    for path in sorted(RECORDS.glob("*.pickle")):
        for name, (model, _, _) in pickle.loads(path.read_bytes()).items():
            if name.startswith(("local", "loess")):
                yield model, *sample(model, n_classes=3, n_rows=24), None
    for path in sorted(RELEASES.glob("*/state/local-grid-span.pickle")):
        X, y, weights = stored_state._table(90, 1)
        y[::30] += 3
        yield pickle.loads(path.read_bytes())[0], X, y, weights


def test_released_pickles_have_leave_one_out_scores():
    for model, X, y, weights in released_models():
        scores = left_out(model, X, y, weights)
        assert np.isfinite(scores).all()
        if getattr(model, "tau", None) or getattr(model, "span", None):
            fresh = clone(model).fit(X, y, weights)
            assert_allclose(scores, left_out(fresh, X, y, weights), atol=1e-7)

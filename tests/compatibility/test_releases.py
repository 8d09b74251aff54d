import pickle

import joblib
import pytest
import scipy
from numpy.testing import assert_allclose
from sklearn.base import clone

from sklearn_classic.core import pickling

from ..catalogue import outputs, sample
from . import stored_state
from .record import RELEASES, fitted_attributes
from .subclasses import RECORDS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def each_file(pattern):
    paths = sorted(RELEASES.glob(f"*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}-{p.stem}")


@each_file("*.pickle")
def test_released_pickles_load_and_answer_as_they_did(path):
    with path.open("rb") as file:
        examples = pickle.load(file)
    # SciPy 1.13, which made every record after 0.1.0's, finds Student's quantiles to fewer digits.
    has_old_scipy = scipy.__version__.startswith("1.13") or path.parent.name != "0.1.0"
    for n_classes, example in zip((2, 3), examples, strict=True):
        model = example["model"]
        for method, expected in example["answers"].items():
            rough = method == "predict_interval" and has_old_scipy
            today = getattr(model, method)(example["queries"])
            assert_allclose(today, expected, 1e-9, 1e-10 if rough else 1e-12)
        fresh = clone(model).fit(*sample(model, n_classes=n_classes, n_rows=24))
        assert set(example["attributes"]) <= set(fitted_attributes(model))
        assert set(example["attributes"]) <= set(fitted_attributes(fresh))


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0"])
def test_an_old_local_regressor_still_takes_weights_as_counts(release):
    with (RELEASES / release / "loess.pickle").open("rb") as file:
        assert pickle.load(file)[0]["model"].weights == "frequency"


@each_file("state/*.pickle")
@pytest.mark.parametrize("saved_again", [False, True])
def test_released_state_serves_the_calls_that_use_it(path, saved_again):
    model, calls, answers = pickle.loads(path.read_bytes())
    if saved_again:
        model = pickle.loads(pickle.dumps(model))
    for (method, args, options), released in zip(calls, answers, strict=True):
        if "cov_type" in options and path.parents[1].name in ("0.1.0", "0.2.0", "0.3.0"):
            # The changelog's upgrade step. The footer then has z too, where it had F.
            options = {**options, "use_t": False}
            released.pop("f_p_value", None)
        today = stored_state.answer(model, method, args, options)
        for name, expected in released.items():
            assert_allclose(today[name], expected, 1e-7, 1e-10, err_msg=f"{method}: {name}")


@pytest.mark.parametrize("path", sorted(RELEASES.glob("0.2.0/**/*.pickle")), ids=lambda p: p.stem)
def test_format_1_is_migrated_alike_with_and_without_its_version(path, monkeypatch):
    def loaded():
        first = pickle.loads(path.read_bytes())[0]
        return joblib.hash(first["model"] if isinstance(first, dict) else first)

    expected = loaded()
    migrated = pickling.migrated
    monkeypatch.setattr(
        "sklearn_classic.core.estimator.migrated",
        lambda cls, state: migrated(cls, {**state, "_format_version": 0}),
    )
    assert loaded() == expected


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_released_pickles_of_subclasses_with_their_own_getstate_answer_as_they_did(release):
    examples = pickle.loads((RECORDS / f"{release}.pickle").read_bytes())
    assert examples
    for name, (model, X, expected) in examples.items():
        for twin in (model, pickle.loads(pickle.dumps(model))):
            assert_allclose(outputs(twin, X), expected, 1e-9, 1e-12, err_msg=name)
        # A new fit must forget the old one.
        X, y = sample(model, n_rows=24, seed=1)
        assert_allclose(outputs(model.fit(X, y), X), outputs(clone(model).fit(X, y), X))


def test_released_pickles_of_subclasses_that_skip_the_migrations_answer_as_they_did():
    examples = pickle.loads((RECORDS / "0.3.0.pickle").read_bytes())
    assert examples
    for name, (model, X, expected) in examples.items():
        assert_allclose(outputs(model, X), expected, 1e-9, 1e-12, err_msg=name)


@each_file("state/summary.table")
def test_a_released_summary_keeps_its_figures_and_still_prints(path):
    summary = pickle.loads(path.read_bytes())[0]
    today = stored_state.summary()
    for column in ("estimate", "std_error", "p_value"):
        assert_allclose(getattr(summary, column), getattr(today, column), 1e-7, err_msg=column)
    assert "dose" in repr(summary)
    assert summary.to_frame().index.tolist() == summary.names.tolist()

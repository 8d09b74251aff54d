"""What release 0.1.0 saved gives the new statistics, or says that it needs a refit."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from sklearn_classic import marginal_effects

from ...compatibility import stored_state
from ...compatibility.record import RELEASES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def saved(name, release="0.1.0"):
    return pickle.loads((RELEASES / release / "state" / name).read_bytes())


@pytest.mark.parametrize("name", ["logistic-summary-two", "least-squares-summary"])
def test_an_old_model_has_the_statistics_of_a_new_one(name):
    model, calls, _ = saved(f"{name}.pickle")
    data = next(args for _, args, options in calls if "cov_type" in options)

    def statistics(model, **counts):
        found = [
            model.predict_interval(data[0], **counts),
            *model.influence(*data, **counts).values(),
        ]
        found += [
            model.summary(*data, cov_type="HC3", **counts).std_error,
            model.summary(**counts).test("x*").p_value,
        ]
        if "logistic" in name:
            found += [model.summary(*data, method="profile", **counts).upper]
            found += [marginal_effects(model, data[0], **counts).std_error]
        return np.concatenate(
            [*found, list(model.summary(**counts).fit_statistics.values())], axis=None
        )

    # The old model still takes its weights for counts unasked.
    expected = statistics(clone(model).fit(*data), weights="frequency")
    assert_allclose(statistics(model), expected, rtol=1e-5)


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_an_old_summary_has_the_tests_and_contrasts_of_a_new_one(release):
    def results(summary):
        contrast = summary.contrast({"dose": 1, "age": -2}).to_frame()
        return [*summary.df, summary.test("*").p_value, *contrast.iloc[0]]

    old = saved("summary.table", release)[0]
    for summary in (old, pickle.loads(pickle.dumps(old))):
        assert_allclose(results(summary), results(stored_state.summary()))


def test_an_old_summary_says_how_to_get_its_tests():
    summary = saved("summary.table")[0]
    for call in (lambda: summary.test("dose"), lambda: summary.compare(summary)):
        with pytest.raises(ValueError, match=r"saved without.*summary\(\) again"):
            call()


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0"])
def test_an_old_logistic_model_keeps_its_k_of_0(release):
    path = RELEASES / release / "state" / "logistic-summary-two.pickle"
    model = pickle.loads(path.read_bytes())[0]
    assert (clone(model).k, model.k_, model.divisors_) == (0, 0, None)

"""What release 0.1.0 saved gives the new statistics, or says that it needs a refit."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from ...compatibility.record import RELEASES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def saved(name):
    return pickle.loads((RELEASES / "0.1.0" / "state" / name).read_bytes())


@pytest.mark.parametrize("name", ["logistic-summary-two", "least-squares-summary"])
def test_an_old_model_has_the_statistics_of_a_new_one(name):
    model, calls, _ = saved(f"{name}.pickle")
    data = next(args for _, args, options in calls if "cov_type" in options)

    def statistics(model):
        found = [model.predict_interval(data[0]), *model.influence(*data).values()]
        found += [
            model.summary(*data, cov_type="HC3").std_error,
            model.summary().test("x*").p_value,
        ]
        if "logistic" in name:
            found += [model.summary(*data, method="profile").upper]
            found += [model.marginal_effects(data[0]).std_error]
        return np.concatenate([*found, list(model.summary().fit_statistics.values())], axis=None)

    assert_allclose(statistics(model), statistics(clone(model).fit(*data)), rtol=1e-5)


def test_old_dependent_columns_need_a_refit_for_intervals():
    model = saved("logistic-summary-two.pickle")[0]
    model._inference_["estimable"][1:3] = False
    with pytest.raises(ValueError, match=r"0.1.0.*Refit it for predict_interval"):
        model.predict_interval(np.zeros((1, 3)))


def test_an_old_summary_says_how_to_get_its_tests():
    summary = saved("summary.table")[0]
    for call in (lambda: summary.test("dose"), lambda: summary.compare(summary)):
        with pytest.raises(ValueError, match=r"0.1.0.*summary\(\) again"):
            call()


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0"])
def test_an_old_logistic_model_keeps_its_k_of_0(release):
    path = RELEASES / release / "state" / "logistic-summary-two.pickle"
    model = pickle.loads(path.read_bytes())[0]
    assert (clone(model).k, model.k_, model.divisors_) == (0, 0, None)

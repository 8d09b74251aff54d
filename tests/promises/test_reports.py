"""A fit says when it stops short, and is otherwise silent unless asked."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from ..catalogue import each_model, sample, these_models


def has(name):
    return lambda model: name in model.get_params()


@each_model()
@pytest.mark.filterwarnings("error")
def test_a_good_fit_prints_nothing_and_gives_no_warning(model, capfd):
    model.fit(*sample(model, n_classes=3))
    assert capfd.readouterr() == ("", "")


@each_model(has("verbose"))
def test_verbose_shows_a_progress_bar(model, capfd):
    X, y = sample(model)
    model.set_params(verbose=True).fit(X, y).predict(X)
    assert "\r" in capfd.readouterr().err


@each_model(has("max_iter"))
def test_an_iterative_model_says_how_it_ended(model):
    model.fit(*sample(model))
    assert model.converged_ is True
    assert isinstance(model.stop_reason_, str)
    assert np.all(model.n_iter_ >= 1)


@each_model(has("max_iter"), but=["hard-margin"])
def test_stopping_short_warns_with_what_to_change(model):
    assert_stops_short(model)


@each_model(lambda model: has("max_iter")(model) and has("n_jobs")(model), but=["hard-margin"])
def test_stopping_short_in_a_worker_warns_too(model):
    assert_stops_short(model.set_params(n_jobs=2))


def assert_stops_short(model):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 3)), rng.integers(3, size=1500)
    model.set_params(max_iter=1)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(X, y)
    assert model.converged_ is False
    assert model.stop_reason_ == "max_iter"


@these_models("soft-margin", "hard-margin", "svm-regressor")
def test_gamma_under_the_linear_kernel_is_reported_as_idle(model):
    with pytest.warns(UserWarning, match="gamma=2 has no effect"):
        model.set_params(gamma=2).fit(*sample(model))

"""scikit-learn's callbacks get the same calls from our searches as from its own."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_classic import FastGridSearchCV, FastRandomizedSearchCV, LeastSquaresRegressor

from .twin import assert_same_results, every_fit_shared

callback = pytest.importorskip("sklearn.callback")
pytestmark = pytest.mark.filterwarnings(
    "ignore:The total space of parameters", "ignore:.*not support callbacks"
)

X, y = make_regression(30, 3, noise=30, random_state=0)
MODEL = Pipeline([("scale", StandardScaler()), ("fit", LeastSquaresRegressor())])
KS = {"fit__k": [0.01, 0.1, 1]}
TWINS = [(FastGridSearchCV, GridSearchCV), (FastRandomizedSearchCV, RandomizedSearchCV)]


class Log(callback.FitCallback):
    def __init__(self):
        self.calls = []

    def note(self, hook, estimator, context):
        name = type(estimator).__name__.removeprefix("Fast")
        parent = context.parent and context.parent.task_name
        self.calls.append((hook, name, parent, context.task_name, context.task_id))

    def setup(self, estimator, context):
        self.note("setup", estimator, context)

    def teardown(self, estimator, context):
        self.note("teardown", estimator, context)

    def on_fit_task_begin(self, estimator, context):
        self.note("begin", estimator, context)

    def on_fit_task_end(self, estimator, context):
        self.note("end", estimator, context)


# It is a protocol in scikit-learn 1.9, and a mixin from 1.10 on.
Propagated = getattr(callback, "AutoPropagatedCallbackMixin", None)


class PropagatedLog(Log, Propagated or callback.AutoPropagatedCallback):
    max_propagation_depth = None


def on_the_search(kind, log):
    return clone(kind(MODEL, KS, cv=2).set_callbacks(log))


def on_its_pipeline(kind, log):
    return kind(clone(MODEL).set_callbacks(log), KS, cv=2)


def on_a_step(kind, log):
    return kind(clone(MODEL).set_params(scale=StandardScaler().set_callbacks(log)), KS, cv=2)


def on_a_candidate(kind, log):
    return kind(MODEL, [KS | {"scale": [StandardScaler().set_callbacks(log)]}], cv=2)


def on_an_outer_pipeline(kind, log):
    return Pipeline([("search", kind(MODEL, KS, cv=2))]).set_callbacks(log)


@pytest.mark.parametrize("kinds", TWINS)
@pytest.mark.parametrize(
    ("build", "log_type"),
    [
        (on_the_search, Log),
        (on_the_search, PropagatedLog),
        (on_its_pipeline, Log),
        (on_a_step, Log),
        (on_a_candidate, Log),
        (on_an_outer_pipeline, PropagatedLog),
    ],
)
def test_the_calls_are_the_same(build, log_type, kinds):
    ours, theirs = log_type(), log_type()
    fast, plain = build(kinds[0], ours).fit(X, y), build(kinds[1], theirs).fit(X, y)
    assert len(theirs.calls) > 12
    assert ours.calls == theirs.calls
    np.testing.assert_allclose(fast.predict(X), plain.predict(X))


def test_a_step_that_a_subclass_brings_is_fitted_for_each_candidate():
    def n_calls(base):
        log = Log()
        scale = StandardScaler().set_callbacks(log)

        class Subclass(base):
            def _run_search(self, evaluate_candidates):
                evaluate_candidates([{"scale": scale, "fit__k": k} for k in (0.1, 1)])

        Subclass(MODEL, {}, cv=2).fit(X, y)
        return len(log.calls)

    assert n_calls(FastGridSearchCV) == n_calls(GridSearchCV)


@pytest.mark.parametrize("kinds", TWINS)
def test_a_subclass_may_use_the_callback_context(kinds):
    def fitted(base):
        class Subclass(base):
            def _run_search(self, evaluate_candidates, callback_ctx=None):
                context = callback_ctx.subcontext(
                    task_name="search", max_subtasks=self.n_splits_, sequential_subtasks=False
                )
                evaluate_candidates([{"fit__k": 0.5}], callback_ctx=context)

        return Subclass(MODEL, KS, cv=2).fit(X, y)

    assert_same_results(*map(fitted, kinds))


def test_work_is_shared_again_once_the_callbacks_are_removed():
    search = on_the_search(FastGridSearchCV, Log()).fit(X, y)
    with every_fit_shared():
        search.set_callbacks().fit(X, y)
    assert search.cv_results_["params"] == [{"fit__k": k} for k in KS["fit__k"]]


def test_a_failure_leaves_the_last_search_whole_and_a_success_nothing_of_it():
    search = FastGridSearchCV(Ridge(), {"alpha": [1]}, cv=2).set_callbacks(Log()).fit(X, y)
    best = search.best_estimator_
    with pytest.raises(ValueError, match="fits failed"):
        search.set_params(cv=3).fit(X, y * np.nan)
    assert (search.n_splits_, search.best_estimator_) == (2, best)
    assert not hasattr(search.set_params(refit=False).fit(X, y), "best_estimator_")

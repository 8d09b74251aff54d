"""Fitted state is plain, and a fit leaves the process as it found it, even when interrupted."""

import gc
import pickle
import random
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import cvxopt.solvers
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_info

from sklearn_classic.core.estimator import Estimator

from ..catalogue import MODELS, assert_close, each_model, outputs, predicts, refitted, sample

PLAIN = bool | int | float | str | np.generic | None


def is_plain(value):
    if isinstance(value, Estimator):  # One that a wrapper holds, and that has its own version.
        return is_plain(value.__getstate__())
    if isinstance(value, dict):
        return is_plain(list(value.items()))
    if isinstance(value, np.ndarray):
        return value.dtype != object or is_plain(value.tolist())
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    return isinstance(value, PLAIN) or sparse.issparse(value)


def global_state():
    return {
        "seeds": pickle.dumps((np.random.get_state(), random.getstate())),  # noqa: NPY002
        "NumPy's error handling": np.geterr(),
        "cvxopt's options": dict(cvxopt.solvers.options),
        "warning filters": list(warnings.filters),
        "BLAS threads": {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()},
        "threads": set(threading.enumerate()),
    }


@each_model()
def test_pickled_state_is_arrays_and_built_ins(model):
    state = model.fit(*sample(model, n_classes=3)).__getstate__()
    assert [name for name, value in state.items() if not is_plain(value)] == []


@each_model()
def test_predicting_does_not_change_a_pickle(model):
    X, y = sample(model, n_classes=3)
    saved = pickle.dumps(model.fit(X, y))
    outputs(model, X)
    assert pickle.dumps(model) == saved


@each_model()
def test_a_fit_changes_no_global_state(model):
    X, y = sample(model, n_classes=3)
    refitted(model, X, y)  # Libraries that are imported on first use may add warning filters.
    before = global_state()
    outputs(model.fit(X, y), X)
    assert global_state() == before


@each_model()
def test_fits_in_threads_equal_the_same_fits_in_turn(model):
    def fit(seed):
        X, y = sample(model, n_classes=3, seed=seed)
        return outputs(refitted(model, X, y), X)

    in_turn = [fit(seed) for seed in range(4)]
    before = global_state()
    with ThreadPoolExecutor(4) as pool:
        at_once = list(pool.map(fit, range(4)))
    assert_close(at_once, in_turn, 1e-12)
    assert global_state() == before


@each_model()
def test_a_fit_leaves_no_reference_cycle_to_hold_its_memory(model):
    X, y = sample(model, n_classes=3)
    gc.collect(1)  # The older objects are many, and would take long.
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        outputs(refitted(model, X, y), X)
        gc.collect(1)
        modules = {str(type(item).__module__) for item in gc.garbage}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert not {name for name in modules if name.startswith("sklearn_classic")}


def run_until_call(work, count):
    """Interrupt `work` at that call of one of our functions. Return the calls that it made."""
    calls = 0

    def on_call(frame, event, argument):
        nonlocal calls
        # Ctrl-C in the few lines that clean up after a `with` is beyond any program.
        # Python itself ignores one while it discards a generator expression.
        resumed = frame.f_lasti > 8 or frame.f_code.co_name == "<genexpr>"
        if frame.f_globals.get("__name__", "").startswith("sklearn_classic.") and not resumed:
            calls += 1
            if calls == count:
                raise KeyboardInterrupt

    tracer = sys.gettrace()
    sys.settrace(on_call)
    try:
        work()
    finally:
        sys.settrace(tracer)
    return calls


@each_model()
@pytest.mark.parametrize("resume", [False, True])
def test_an_interrupted_fit_leaves_the_old_model_and_nothing_running(model, resume):
    if "warm_start" in model.get_params():
        model.set_params(warm_start=resume)
    X, y = sample(model, n_classes=3)
    other = sample(model, n_classes=3, seed=1)
    expected = outputs(model.fit(X, y), X)
    saved, before = pickle.dumps(model), global_state()
    twin = pickle.loads(saved)
    n_calls = run_until_call(lambda: twin.fit(*other), None)
    for count in np.linspace(0.3 * n_calls, 0.95 * n_calls, 5, dtype=int):
        with pytest.raises(KeyboardInterrupt):
            run_until_call(lambda: model.fit(*other), count)
        assert pickle.dumps(model) == saved
        assert global_state() == before
    assert_array_equal(outputs(model, X), expected)


def test_importing_the_package_loads_no_optional_library():
    # scikit-learn itself imports pandas where it is installed, so pandas is hidden instead.
    script = (
        "import sys; sys.modules['pandas'] = None; import sklearn_classic as classic;"
        "del sys.modules['pandas']; classic.LogisticClassifier(k=1).fit([[0], [1]], [0, 1]);"
        "print({'cvxopt', 'dask', 'distributed', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.slow
def test_a_service_that_only_predicts_needs_no_cvxopt(tmp_path):
    fitted = [refitted(model, *sample(model, n_classes=3)) for model in MODELS.values()]
    (tmp_path / "models").write_bytes(pickle.dumps([m for m in fitted if predicts(m)]))
    script = (
        "import sys, pickle; sys.modules['cvxopt'] = None;"
        "models = pickle.load(open(sys.argv[1], 'rb'));"
        "print({len(model.predict([[0, 1, 2], [3, 2, 1]])) for model in models})"
    )
    command = [sys.executable, "-c", script, tmp_path / "models"]
    assert subprocess.check_output(command, text=True).strip() == "{2}"

"""The promise under test: a fit is right or it warns, and on a well-scaled table it is right.

An oracle takes a fitted model and its table. It raises `NotOptimalError` for what a warning may
excuse, and asserts what must hold even then.
"""

import functools
import os
import re
import warnings
from decimal import localcontext
from random import Random

import hypothesis
import numpy as np
from hypothesis import Phase
from hypothesis import strategies as st
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from .arithmetic import DIGITS

# Of the other warnings, only this one says that the answer may not be the stated optimum.
_DEPENDENT = re.compile("depend.*rounding|rounding.*depend")
# What `check` has found in the test that is running.
_verdicts = []


class NotOptimalError(AssertionError):
    """The oracle has shown that a model is not the optimum."""


def require(condition, message):
    if not condition:
        raise NotOptimalError(message)


def examples(count, most_warned):
    """Run a property `count` times, each with a `random` from which to draw a model and a table.

    Hypothesis's own choices change with its release, and with every constant in our source. So
    the default run gives it just `count` generators, which it exhausts. In a long run it makes
    each choice itself, and shrinks a failure.

    In the default run at most `most_warned` fits may pass by a warning, so that no change turns
    answers into warnings unseen. It is a number, or a function of the test's other arguments.
    """
    long_run = int(os.environ.get("SKLEARN_CLASSIC_EXAMPLES", 0))
    fixed = st.sampled_from(range(count)).map(_generator)
    phases = [Phase.generate, Phase.shrink] if long_run else [Phase.generate]

    def decorate(test):
        test = hypothesis.given(random=st.randoms() if long_run else fixed)(test)
        test = hypothesis.settings(max_examples=long_run or count, phases=phases)(test)
        test = hypothesis.seed(int(os.environ.get("SKLEARN_CLASSIC_SEED", 0)))(test)

        @functools.wraps(test)
        def counted(**arguments):
            _verdicts.clear()
            test(**arguments)
            most = most_warned(**arguments) if callable(most_warned) else most_warned
            assert long_run or _verdicts.count("warned") <= most

        return counted

    return decorate


def _generator(number):
    """Another for each test and each of its parameters, wherever pytest was started."""
    return Random(f"{os.environ['PYTEST_CURRENT_TEST'].partition('::')[2]} {number}")


def given_rows(model, table):
    """X as the model takes it. The precomputed kernel is the linear one, rounded to float64."""
    if getattr(model, "kernel", None) != "precomputed":
        return table.contained(table.X)
    return table.gram.copy() if table.container == "float32" else table.contained(table.gram)


def fit(model, table, contain=dict, **arguments):
    """Fit the model to the table, and give the warnings. `contain` may repack all the arguments."""
    y = table.labels if is_classifier(model) else table.y
    weights = None if np.all(table.weights == 1) else table.weights.copy()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        X = given_rows(model, table)
        model.fit(**contain(X=X, y=y.copy(), sample_weight=weights, **arguments))
    return caught


def consult(oracle, model, table, **arguments):
    with localcontext(prec=DIGITS):
        oracle(model, table, **arguments)


def verdict(oracle, model, table, contain=dict, **arguments):
    """Fit, and give "right" or "warned". A fit that is silently wrong raises."""
    caught = fit(model, table, contain, **arguments)
    stopped_short = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    assert getattr(model, "converged_", not stopped_short) != stopped_short
    try:
        consult(oracle, model, table, **arguments)
    except NotOptimalError:
        if stopped_short or any(_DEPENDENT.search(str(warning.message)) for warning in caught):
            return "warned"
        raise
    return "warned" if stopped_short else "right"


def is_well_scaled(model, table):
    """A C past 1,000 is bad scaling too: it multiplies rounding."""
    return table.is_well_scaled and (getattr(model, "C", None) or 1) <= 1000


def check(oracle, model, table, **arguments):
    """Hold one fit to the promise."""
    if hypothesis.currently_in_test_context():
        hypothesis.note(f"{model!r} on {table!r}")
    found = verdict(oracle, model, table, **arguments)
    _verdicts.append(found)
    if is_well_scaled(model, table):
        assert found == "right", "It warned on a well-scaled table."

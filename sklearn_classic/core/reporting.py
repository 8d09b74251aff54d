"""Warnings, the record of why a solver stopped, and progress bars."""

import inspect
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from .validation.parameters import our_defaults

Value = TypeVar("Value")

# Our own modules, and the one through which a context manager decorates our methods.
_NOT_CALLERS = ("sklearn_classic.", "contextlib")
# A search sets this while it fits, to suppress our warnings or to return them from a worker.
WARNING_HANDLER: ContextVar[Callable[[str, type[Warning]], None] | None] = ContextVar(
    "warning_handler", default=None
)


class DivergenceError(ValueError):
    """Training left no model to return, because the learning rate was too high."""


@contextmanager
def context_value(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    """Set a context variable, such as `WARNING_HANDLER`, for the length of a block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the caller's line. On a Dask worker the warning goes to the client as well."""
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_NOT_CALLERS):
        frame = frame.f_back
        level += 1
    if handler := WARNING_HANDLER.get():
        handler(message, category)
    elif distributed := sys.modules.get("distributed"):
        distributed.warn(message, category, stacklevel=level)
    else:
        warnings.warn(message, category, stacklevel=level)


@contextmanager
def without_warning(start: str) -> Iterator[None]:
    """Drop our own warnings that `start` so. Unlike a filter, this is safe among threads."""
    outer = WARNING_HANDLER.get()

    def handler(message: str, category: type[Warning]) -> None:
        if not message.startswith(start):
            with context_value(WARNING_HANDLER, outer):
                warn(message, category)

    with context_value(WARNING_HANDLER, handler):
        yield


def warn_unused(estimator: BaseEstimator, names: Iterable[str], reason: str) -> None:
    """Warn of each of `names` that is not at its default, although `reason` leaves it no effect."""
    defaults = our_defaults(type(estimator))
    for name in names:
        value = getattr(estimator, name)
        if hasattr(value, "shape") and value.shape != ():
            value = value.tolist()
        if value != defaults[name]:
            warn(f"{name}={value!r} has no effect {reason}.")


def record_stop(estimator: BaseEstimator, n_iter: Any, reason: str, advice: str | None) -> None:
    """Store how an iteration ended. `advice` says what to change, and is None on convergence."""
    estimator.n_iter_ = n_iter
    estimator.stop_reason_ = reason
    estimator.converged_ = advice is None
    if advice is not None:
        warn(f"{type(estimator).__name__} did not converge: {advice}", ConvergenceWarning)


class ProgressBar(tqdm):
    """A progress bar that is silent unless `verbose`. Use it as a context manager."""

    # tqdm's watchdog is a thread that would outlive the fit.
    monitor_interval = 0

    def __init__(self, verbose: bool | int, desc: str, total: int | None = None, **style: Any):
        super().__init__(disable=not verbose, desc=desc, total=total, **style)


# tqdm's own lock is one between processes, and making it fixes multiprocessing's start method.
ProgressBar.set_lock(threading.RLock())

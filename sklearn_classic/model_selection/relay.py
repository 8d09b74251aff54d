"""Bringing each warning of a search to its caller once, from whichever thread or process gave it.

This works on `warnings.showwarning`, after the filters. `catch_warnings(record=True)` would take
the warnings of every other thread too, and `sklearn.utils.parallel` leaves a worker's warnings in
the worker.
"""

import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sklearn import config_context, get_config

from ..core.reporting import WARNING_HANDLER, context_value

Value = TypeVar("Value")
# The arguments of `warnings.showwarning`.
Shown = tuple[Any, ...]
# Given a warning's text, category, file name and line number, says whether to show it.
Filter = Callable[[str, type[Warning], str, int], bool]

# This thread's filters, the innermost first.
_FILTERS: ContextVar[tuple[Filter, ...]] = ContextVar("filters", default=())
_filters_of_all_threads: list[Filter] = []
_HOOK_LOCK = threading.Lock()


@dataclass(frozen=True)
class _Hook:
    """A `warnings.showwarning` that calls `previous` for what this thread's filters accept."""

    previous: Callable[..., None]

    def __call__(
        self, message: Any, category: Any, filename: str, lineno: int, *rest: Any, **named: Any
    ) -> None:
        if all(accepts(str(message), category, filename, lineno) for accepts in _FILTERS.get()):
            # A user's hook may in turn call an earlier one of ours.
            with context_value(_FILTERS, ()):
                self.previous(message, category, filename, lineno, *rest, **named)


@contextmanager
def _filtering(accepts: Filter) -> Iterator[None]:
    """Add a filter for this thread. A `_Hook` stays installed while any thread has one."""
    with _HOOK_LOCK:
        if not isinstance(warnings.showwarning, _Hook):
            warnings.showwarning = _Hook(warnings.showwarning)
        _filters_of_all_threads.append(accepts)
    try:
        with context_value(_FILTERS, (accepts, *_FILTERS.get())):
            yield
    finally:
        with _HOOK_LOCK:
            _filters_of_all_threads.remove(accepts)
            # A hook that the user has installed in the meantime stays.
            hook = warnings.showwarning
            if not _filters_of_all_threads and isinstance(hook, _Hook):
                warnings.showwarning = hook.previous


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Drop the warnings that repeat an earlier one of this block."""
    seen = set()

    def is_new(message: str, category: type[Warning], *_: Any) -> bool:
        is_repeat = (message, category) in seen
        seen.add((message, category))
        return not is_repeat

    with _filtering(is_new):
        yield


@dataclass(frozen=True)
class Caller:
    """The settings of the thread that began a search, for its workers to take on."""

    config: dict[str, Any] = field(default_factory=get_config)
    filters: list[Any] = field(default_factory=lambda: list(warnings.filters))
    process: int = field(default_factory=os.getpid)

    def run(self, function: Callable[..., Value], *args: Any) -> tuple[Value, list[Shown]]:
        """In a worker: the result of the call, and its warnings for `warnings.showwarning`."""
        log: list[Shown] = []

        def record(*warning: Any) -> bool:
            shown = (*warning, None, None)  # A user's hook may require `file` and `line`.
            if shown not in log:
                log.append(shown)
            return False

        with (
            _filtering(record),
            config_context(**self.config),
            # Left alone, a Dask worker would send our warnings to the client as well.
            context_value(WARNING_HANDLER, warnings.warn),
        ):
            if os.getpid() == self.process:  # Threads share the caller's filters already.
                return function(*args), log
            with warnings.catch_warnings():
                warnings.filters[:] = self.filters  # type: ignore[index]
                return function(*args), log

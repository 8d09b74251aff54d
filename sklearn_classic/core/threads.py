"""Running blocks of work on threads, and leaving the process as it was found."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# scikit-learn's input checks swap the process's warning filters out and back in. Two threads that
# do so at once restore each other's copy, so our calls to those checks take turns.
WARNING_FILTERS_LOCK = threading.RLock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """The BLAS thread count is process-wide: the first fit in lowers it, the last out restores."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._restore = ExitStack()
        self._holders = 0
        self._granted = 1

    @contextmanager
    def __call__(self) -> Iterator[int]:
        with self._lock:
            if self._holders == 0:
                # The most, because the BLAS that cvxopt bundles never has more than one thread.
                self._granted = max((pool["num_threads"] for pool in _blas().info()), default=1)
                self._restore.enter_context(_blas().limit(limits=1))
            self._holders += 1
        try:
            yield self._granted
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._restore.close()


# `with single_threaded_blas() as n_threads` gives the number of threads that BLAS had. Spending
# no more than those respects OMP_NUM_THREADS, and the limits that joblib and Dask set in workers.
single_threaded_blas = _BlasLimit()

ThreadMap = Callable[[Callable[[Item], Result], Sequence[Item]], Iterator[Result]]


@contextmanager
def block_threads() -> Iterator[ThreadMap]:
    """Give an ordered `map` that spends BLAS's threads on whole blocks, one block to a thread.

    The elementwise steps between two matrix products then run in parallel too.
    """
    with single_threaded_blas() as n_threads:
        if n_threads == 1:
            yield map
            return
        pool = ThreadPoolExecutor(n_threads)
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)

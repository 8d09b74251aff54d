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
    """The BLAS thread count is process-wide, so one fit at a time lowers it and then restores it.

    It cannot be left for the last fit to restore: threadpoolctl obeys only the thread that set it.
    """

    def __init__(self) -> None:
        self._in_charge = threading.Lock()
        self._granted = 1

    @contextmanager
    def __call__(self) -> Iterator[int]:
        with ExitStack() as stack:
            if self._in_charge.acquire(blocking=False):
                stack.callback(self._in_charge.release)
                # The most, because the BLAS that cvxopt bundles never has more than one thread.
                self._granted = max((pool["num_threads"] for pool in _blas().info()), default=1)
                stack.enter_context(_blas().limit(limits=1))
            yield self._granted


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

"""A thread pool for blocks of work, and safe changes to settings of the whole process."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# scikit-learn's input checks swap the process's warning filters out and back in. Two threads that
# do so at once restore each other's copy, so our calls to those checks take turns.
WARNING_FILTERS_LOCK = threading.RLock()
# Held by the fit that has limited BLAS, which records here how many threads BLAS had.
_BLAS_LOCK = threading.Lock()
_n_blas_threads = 1


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Limit BLAS to one thread, and give the number of threads that it had.

    Using no more than those respects OMP_NUM_THREADS, and the limits that joblib and Dask set in
    workers. The count is process-wide, so one fit at a time lowers it and then restores it. That
    cannot be left to the last fit: threadpoolctl obeys only the thread that set the limit.
    """
    global _n_blas_threads
    with ExitStack() as stack:
        if _BLAS_LOCK.acquire(blocking=False):
            stack.callback(_BLAS_LOCK.release)
            # The maximum, because the BLAS that cvxopt bundles never has more than one thread.
            _n_blas_threads = max((pool["num_threads"] for pool in _blas().info()), default=1)
            stack.enter_context(_blas().limit(limits=1))
        yield _n_blas_threads


ThreadMap = Callable[[Callable[[Item], Result], Sequence[Item]], Iterator[Result]]


class _Task(NamedTuple):
    future: Future[Any]
    function: Callable[[Any], Any]
    item: Any


# None tells a thread to stop.
_Tasks = SimpleQueue[_Task | None]


@contextmanager
def block_threads() -> Iterator[ThreadMap]:
    """Give an ordered `map` that runs one block on each thread, in place of a threaded BLAS.

    The elementwise steps between two matrix products then run in parallel too. On exit, tasks that
    have not begun are dropped. `ThreadPoolExecutor` would refuse work once the main thread ends.
    """
    threads: list[threading.Thread] = []
    tasks: _Tasks = SimpleQueue()
    closed = threading.Event()

    def map_blocks(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        if n_threads == 1 or len(items) < 2:
            return map(function, items)
        while len(threads) < min(n_threads, len(items)):
            thread = threading.Thread(target=_work, args=(tasks, closed))
            thread.start()
            threads.append(thread)
        futures: deque[Future[Result]] = deque(Future() for _ in items)
        for future, item in zip(futures, items, strict=True):
            tasks.put(_Task(future, function, item))
        # Each future is dropped as it is read, so that the results need not all stay in memory.
        return (futures.popleft().result() for _ in items)

    with single_threaded_blas() as n_threads:
        try:
            yield map_blocks
        finally:
            closed.set()
            for _ in range(n_threads):
                tasks.put(None)
            for thread in threads:
                thread.join()


def _work(tasks: _Tasks, closed: threading.Event) -> None:
    # MKL's limit holds only in the thread that sets it, and ends with that thread.
    _blas().select(internal_api="mkl").limit(limits=1)
    for task in iter(tasks.get, None):
        if closed.is_set():
            return
        try:
            task.future.set_result(task.function(task.item))
        except BaseException as error:
            task.future.set_exception(error)

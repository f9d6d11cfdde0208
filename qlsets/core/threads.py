"""Running jobs that release the GIL on several threads."""

import math
import os
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any

from qlsets.core.cgroups import iter_cpu_quotas

_MAX_THREADS = 1024  # the pool starts a thread only when none is idle
_POLL_INTERVAL = 0.1  # seconds
_EXTRA_BUFFERED_ITEMS = 2  # queued beyond the thread count, so that no thread idles while the caller works


class _WorkerPool(ThreadPoolExecutor):
    """Reports a failure to start a thread, as under an address space limit, as a MemoryError."""

    def submit[R](self, function: Callable[..., R], /, *args: Any, **kwargs: Any) -> Future[R]:
        try:
            return super().submit(function, *args, **kwargs)
        except RuntimeError as error:
            raise MemoryError("cannot start a thread") from error


@cache
def _get_shared_pool(process_id: int) -> _WorkerPool:
    """Threads are reused, since starting one costs as much as a small scan. A forked child needs new ones."""
    return _WorkerPool(_MAX_THREADS, "qlsets-work")


def run_parallel[T](
    jobs: Iterable[T],
    run_job: Callable[[int, T], object],
    thread_count: int,
    on_poll: Callable[[], None] | None = None,
) -> None:
    """Call `run_job(thread_index, job)` for each job. An error or Ctrl-C stops each thread after its job.

    The calling thread calls `on_poll` periodically or, if that is None, runs jobs itself.
    """
    job_iterator, lock, stop_event = iter(jobs), threading.Lock(), threading.Event()

    def run_worker(thread_index: int) -> None:
        try:
            while not stop_event.is_set():
                with lock:
                    job = next(job_iterator, None)
                if job is None:
                    return
                run_job(thread_index, job)
        finally:
            stop_event.set()

    pending_futures: set[Future[None]] = set()
    try:
        for thread_index in range(0 if on_poll else 1, thread_count):
            pending_futures.add(_get_shared_pool(os.getpid()).submit(run_worker, thread_index))
        if not on_poll:
            run_worker(0)
        while pending_futures:
            done_futures, pending_futures = wait(pending_futures, _POLL_INTERVAL, FIRST_EXCEPTION)
            for future in done_futures:
                future.result()
            if on_poll:
                on_poll()
    finally:
        stop_event.set()
        wait(pending_futures)


def map_ahead[T, R](function: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R]:
    """`map` on `threads` worker threads, with results in order and a bounded buffer.

    With `threads=1`, the calls also run in order. Closing the generator waits for the running calls.
    """
    with _WorkerPool(threads, "qlsets-map") as pool:
        yield from pool.map(function, items, buffersize=threads + _EXTRA_BUFFERED_ITEMS)


@cache
def _get_cpu_quota() -> int:
    return math.ceil(min(iter_cpu_quotas(), default=_MAX_THREADS))


def get_core_count() -> int:
    """The number of cores that this process may use, given its CPU affinity and cgroup quota."""
    return min(os.process_cpu_count() or 1, _get_cpu_quota())

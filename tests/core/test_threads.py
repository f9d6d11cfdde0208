import multiprocessing
import threading
import time

import pytest

from qlsets.core.threads import map_ahead, run_parallel


def run_to_barrier(thread_count):
    """Return the worker threads. The barrier times out unless `thread_count` of them run concurrently."""
    barrier, workers = threading.Barrier(thread_count, timeout=10), set()

    def run_job(*_):
        workers.add(threading.current_thread())
        barrier.wait()

    run_parallel(range(thread_count), run_job, thread_count)
    return workers


def test_threads_run_concurrently_and_are_reused():
    run_to_barrier(5)
    initial_thread_count = threading.active_count()
    workers = {worker for _ in range(50) for worker in run_to_barrier(5)}
    assert all(worker.is_alive() for worker in workers)
    assert threading.active_count() < initial_thread_count + 50


@pytest.mark.parametrize("failing_thread", [0, 1])
def test_an_error_stops_new_jobs_and_waits_for_running_jobs(failing_thread):
    started_jobs, finished_jobs = [], []

    def run_job(thread, job):
        if thread == failing_thread and job > 3:
            raise KeyError(job)
        started_jobs.append(job)
        time.sleep(0.02)
        finished_jobs.append(job)

    with pytest.raises(KeyError):
        run_parallel(range(1000), run_job, 2)
    assert sorted(finished_jobs) == sorted(started_jobs)
    assert len(started_jobs) < 500


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_starts_new_threads():
    run_to_barrier(2)
    child = multiprocessing.get_context("fork").Process(target=run_to_barrier, args=[2], daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 0


@pytest.mark.parametrize("thread_count", [1, 3])
def test_map_ahead_keeps_order_and_limits_concurrency(thread_count):
    running_jobs, concurrency_samples, started_jobs = set(), [], []

    def run_job(item):
        started_jobs.append(item)
        running_jobs.add(item)
        concurrency_samples.append(len(running_jobs))
        time.sleep(0.01 * (item % 3))
        running_jobs.remove(item)
        return -item

    assert list(map_ahead(run_job, range(12), thread_count)) == [-item for item in range(12)]
    assert max(concurrency_samples) <= thread_count
    assert thread_count > 1 or started_jobs == list(range(12))


def test_closing_map_ahead_waits_for_running_calls():
    started_jobs, finished_jobs = [], []

    def run_job(item):
        started_jobs.append(item)
        time.sleep(0.02)
        finished_jobs.append(item)

    results = map_ahead(run_job, range(1000), 2)
    next(results)
    results.close()
    assert sorted(started_jobs) == sorted(finished_jobs)
    assert len(started_jobs) < 10

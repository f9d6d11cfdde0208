import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401  (loads a BLAS library)
import pytest
from threadpoolctl import ThreadpoolController

from qlsets.core.blas import limit_blas_threads


def get_thread_counts():
    return {library["num_threads"] for library in ThreadpoolController().select(user_api="blas").info()}


@pytest.fixture(autouse=True)
def three_blas_threads():
    controller = ThreadpoolController()
    # Exiting a limiter lets threads other than this one set the count of OpenBLAS.
    limiter = controller.limit(limits=3, user_api="blas")
    with controller.limit():
        pass
    yield
    with controller.select().limit():
        limiter.restore_original_limits()


@pytest.mark.parametrize("exit_order", [(0, 1), (1, 0)])
def test_the_last_overlapping_call_restores_the_thread_count(exit_order):
    limits = [limit_blas_threads(), limit_blas_threads()]
    with ThreadPoolExecutor(1) as first_thread, ThreadPoolExecutor(1) as second_thread:
        threads = [first_thread, second_thread]
        for thread, limit in zip(threads, limits, strict=True):
            thread.submit(limit.__enter__).result()
        for index in exit_order:
            assert threads[index].submit(get_thread_counts).result() == {1}
            threads[index].submit(limits[index].__exit__, None, None, None).result()
        assert [thread.submit(get_thread_counts).result() for thread in threads] == [{3}, {3}]


def test_nested_calls_restore_the_thread_count_after_an_exception():
    with pytest.raises(KeyboardInterrupt), limit_blas_threads():
        with limit_blas_threads():
            pass
        assert get_thread_counts() == {1}
        raise KeyboardInterrupt
    assert get_thread_counts() == {3}


def test_a_library_loaded_after_the_first_call_is_limited():
    program = """
import numpy, threadpoolctl
from qlsets.core.blas import limit_blas_threads

def print_thread_counts():
    print({library["num_threads"] for library in threadpoolctl.threadpool_info()})

with limit_blas_threads():
    pass
import scipy.linalg
threadpoolctl.threadpool_limits(3)
with limit_blas_threads():
    print_thread_counts()
print_thread_counts()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["{1}", "{3}"]

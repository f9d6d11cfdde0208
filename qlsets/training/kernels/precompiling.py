"""Compiling kernels on a second core. numba uses one, and takes longer than training on a small corpus.

While the kernel cache is cold, a subprocess compiles the kernels that training needs last, as this process
reads the corpus and compiles the first. Nothing waits for it: a cache miss is compiled as usual.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from qlsets.core.jit import is_cache_cold
from qlsets.training.kernels.index import CooccurrenceIndex
from qlsets.training.kernels.rows import Replicas, allocate_rows, fill_replica, merge_row_range
from qlsets.training.kernels.samplers import FilterBuffers, drop_false_negatives
from qlsets.training.kernels.sgd import allocate_scratch, create_step_shape, run_sgd_steps
from qlsets.training.kernels.steps import ContextWindows, SgdSteps, get_positive_count
from qlsets.training.options import TrainOptions


@contextmanager
def precompile_kernels(options: TrainOptions) -> Iterator[None]:
    with ExitStack() as stack:
        has_python = sys.executable and not hasattr(sys, "frozen")
        if options.arch != "svd" and options.thread_count > 1 and has_python and is_cache_cold(run_sgd_steps):
            with suppress(OSError):
                arguments = options.dimensions, options.arch, get_positive_count(options)
                command = [sys.executable, "-P", "-m", __name__, *map(str, arguments)]
                environment = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path), OPENBLAS_NUM_THREADS="1")
                null = subprocess.DEVNULL
                process = subprocess.Popen(command, env=environment, stdin=null, stdout=null, stderr=null)
                stack.enter_context(process)
                stack.callback(process.kill)
        yield


def _compile_kernels(dim: int, arch: str, positive_count: int) -> None:
    """Call each kernel on empty input, starting with the slowest to compile."""
    steps, weights, replicas = SgdSteps.allocate(0, 2), allocate_rows(2, dim), Replicas.allocate(1, 2, dim)
    row_map, words, int64_array = np.zeros((1, 2), np.uint32), np.zeros(0, np.uint32), np.zeros(1, np.int64)
    windows, scratch = ContextWindows.allocate(0, 1), allocate_scratch(dim, 2)
    shape = create_step_shape(weights, arch == "cbow", positive_count)
    run_sgd_steps(steps, 0, windows, shape, weights, row_map, 0.0, scratch)
    fill_replica(weights, words, words, int64_array, row_map, replicas.row_ids[0], replicas.rows[0])
    merge_row_range(weights, replicas, 0, 1, np.zeros((2, 1), np.int64))
    drop_false_negatives(steps, 0, CooccurrenceIndex.create_empty(), False, FilterBuffers.allocate(steps))


if __name__ == "__main__":
    gc.disable()  # this short-lived process allocates millions of objects
    _compile_kernels(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
    os._exit(0)

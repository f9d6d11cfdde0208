"""Scheduling the blocks and merges of several rounds on any number of threads, without the GIL.

A round can take under a millisecond, which is too short for Python's locks. So each thread claims jobs from
shared counters. It prepares a block, which needs no weights; helps to merge until the previous round is
complete; and then trains the block. No job waits for a particular thread, so any one can finish all rounds.
"""

import sys
from typing import Any, NamedTuple

import numpy as np
from numba.core import types

from qlsets.core.arrays import Floats, Ints, allocate_aligned
from qlsets.core.jit import (
    I32,
    I64,
    define_intrinsic,
    disable_loop_unrolling,
    emit_call,
    emit_pointer,
    kernel,
)
from qlsets.training.kernels.index import CooccurrenceIndex
from qlsets.training.kernels.rows import Replicas, fill_replica, merge_row_range
from qlsets.training.kernels.samplers import FilterBuffers, drop_false_negatives, redraw_false_negatives
from qlsets.training.kernels.sgd import StepShape, pop_loss, run_sgd_steps
from qlsets.training.kernels.steps import (
    ContextWindows,
    SgdSteps,
    batch_examples,
    build_windows,
    count_negatives,
    sample_noise_pool,
    subsample_tokens,
)

# Indices of the counters, which are in separate cache lines.
_CLAIMED_BLOCKS, _TRAINED_BLOCKS, _CLAIMED_MERGES, _FINISHED_MERGES, _COUNTERS_SIZE = range(0, 80, 16)
_YIELD_FUNCTION = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


class BlockSettings(NamedTuple):
    """What all blocks share."""

    keep_thresholds: Ints
    noise_cdf: Floats
    pair_index: CooccurrenceIndex
    window: int
    max_window_size: int
    negatives: int
    batch_size: int
    merge_job_count: int


class RoundBatch(NamedTuple):
    """Consecutive rounds. The arrays have a row for each block, in order, except for `counters`.

    `bounds` has a block's start, stop and end in its row of `tokens`, which includes a margin on each side.
    `stats` receives the fields of `TrainingStats`.
    """

    tokens: Ints
    bounds: Ints
    seeds: Ints
    noise_offsets: Floats
    rates: Floats
    stats: Floats
    counters: Ints


class Workspace(NamedTuple):
    """One thread's buffers."""

    windows: ContextWindows
    steps: SgdSteps
    filter_buffers: FilterBuffers
    noise: Ints
    row_bitmap: Ints
    row_map: Ints
    cursors: Ints
    scratch: Floats


def allocate_counters() -> Ints:
    return allocate_aligned((_COUNTERS_SIZE,), np.int64)


@define_intrinsic(types.int64)
def _load_counter(builder: Any, counters: Any, index: Any) -> Any:
    return builder.load_atomic(emit_pointer(builder, I64, counters, index), "acquire", 8)


@define_intrinsic(types.int64)
def _increment_counter(builder: Any, counters: Any, index: Any) -> Any:
    """Add 1 atomically, and return the previous value."""
    return builder.atomic_rmw("add", emit_pointer(builder, I64, counters, index), I64(1), "acq_rel")


@define_intrinsic(types.boolean)
def _try_increment_counter(builder: Any, counters: Any, index: Any, expected: Any) -> Any:
    """Add 1 atomically if the counter equals `expected`, and return whether it did."""
    pointer, incremented = emit_pointer(builder, I64, counters, index), builder.add(expected, I64(1))
    return builder.extract_value(builder.cmpxchg(pointer, expected, incremented, "acq_rel", "acquire"), 1)


@define_intrinsic()
def _yield_thread(builder: Any) -> None:
    emit_call(builder, _YIELD_FUNCTION, I32)


@kernel
def run_rounds(
    batch: RoundBatch,
    settings: BlockSettings,
    weights: Floats,
    replicas: Replicas,
    workspace: Workspace,
    shape: StepShape,
    redraw_queue: Ints | None,
) -> None:
    """Run jobs until `batch` is complete. Only the strict sampler has a `redraw_queue`."""
    disable_loop_unrolling()
    windows, steps, filter_buffers, noise, row_bitmap, row_map, cursors, scratch = workspace
    counters, index, job_count = batch.counters, settings.pair_index, settings.merge_job_count
    block_count, replica_count, is_cbow = len(batch.rates), len(replicas.row_ids), bool(len(shape[0]))
    while True:
        block = _increment_counter(counters, _CLAIMED_BLOCKS)
        step_count = end = 0
        if block < block_count:
            tokens, seeds, stats = batch.tokens[block], batch.seeds[block], batch.stats[block]
            start, stop, end = batch.bounds[block, 0], batch.bounds[block, 1], batch.bounds[block, 2]
            sample_noise_pool(settings.noise_cdf, batch.noise_offsets[block], noise)
            start, stop, end, stats[5] = subsample_tokens(
                tokens[:end], start, stop, settings.keep_thresholds, seeds[0]
            )
            example_count = build_windows(
                windows, tokens[:end], start, stop, settings.window, settings.max_window_size, seeds[1]
            )
            stats[2] = example_count if is_cbow else windows.starts[example_count]
            step_count = batch_examples(
                steps,
                windows,
                example_count,
                settings.batch_size,
                is_cbow,
                settings.negatives,
                noise,
                seeds[2],
            )
            stats[4] = count_negatives(steps, step_count)
            if redraw_queue is not None:
                stats[3] = redraw_false_negatives(
                    steps, step_count, index.bitmap, is_cbow, noise, seeds[3], redraw_queue
                )
            elif len(index.bitmap.bits):
                drop_false_negatives(steps, step_count, index, is_cbow, filter_buffers)
                stats[3] = stats[4] - count_negatives(steps, step_count)

        previous_rounds = (block if block < block_count else block_count) // replica_count
        while _load_counter(counters, _FINISHED_MERGES) < previous_rounds * job_count:
            job = _load_counter(counters, _CLAIMED_MERGES)
            if job >= _load_counter(counters, _TRAINED_BLOCKS) // replica_count * job_count:
                _yield_thread()
            elif _try_increment_counter(counters, _CLAIMED_MERGES, job):
                merge_row_range(weights, replicas, job % job_count, job_count, cursors)
                _increment_counter(counters, _FINISHED_MERGES)
        if block >= block_count:
            return

        row_ids, rows = replicas.row_ids[block % replica_count], replicas.rows[block % replica_count]
        fill_replica(weights, batch.tokens[block][:end], noise, row_bitmap, row_map, row_ids, rows)
        run_sgd_steps(steps, step_count, windows, shape, rows, row_map, batch.rates[block], scratch)
        batch.stats[block, 0], batch.stats[block, 1] = pop_loss(scratch)
        _increment_counter(counters, _TRAINED_BLOCKS)

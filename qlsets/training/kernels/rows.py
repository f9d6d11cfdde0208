"""SIMD operations on rows of weights, and the private replicas that make training deterministic.

Row `2 * word + side` of the weights is a word's input or output vector. Each block of a round is trained on a
replica of the rows that it needs, and the replicas' updates are then merged in a fixed order (local SGD).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from qlsets.core.arrays import Floats, Ints, allocate_aligned
from qlsets.core.jit import (
    F32,
    I32,
    I64,
    define_intrinsic,
    disable_loop_unrolling,
    emit_call,
    emit_pointer,
    emit_prefetch,
    emit_shuffle,
    emit_splat,
    has_feature,
    kernel,
    search_sorted,
    select_min,
)
from qlsets.training.corpus import LINE_END
from qlsets.training.kernels.pairs import allocate_pages

INPUT, OUTPUT = 0, 1
LINE_FLOATS = 16  # floats in a cache line
SIMD_WIDTH = 16 if has_feature("avx512f") else 8  # floats in a vector
_PREFETCH_DISTANCE = 8  # in rows
_MAX_UPDATE_GAIN = 1.5  # identical updates merge into this multiple of one; at 2 a row would oscillate


class Replicas(NamedTuple):
    """`rows[r, i]` is replica r's copy of weight row `row_ids[r, i]`. Ids ascend, and end with `LINE_END`."""

    row_ids: Ints
    rows: Floats

    @staticmethod
    def allocate(count: int, capacity: int, dim: int) -> Replicas:
        # A block uses about a third of its capacity. NumPy's huge pages would make most of it resident.
        size = count * capacity * allocate_rows(1, dim).size
        rows = allocate_pages(size, np.dtype(np.float32)).reshape(count, capacity, -1)
        return Replicas(np.zeros((count, capacity + 1 + _PREFETCH_DISTANCE), np.uint32), rows)


def allocate_rows(count: int, dim: int) -> Floats:
    """`count` rows of zeros, padded to whole SIMD vectors."""
    return allocate_aligned((count, -(-dim // SIMD_WIDTH) * SIMD_WIDTH), np.float32)


@contextmanager
def emit_column_loop(builder: Any, dim: Any, width: int = SIMD_WIDTH) -> Iterator[Any]:
    """Emit a loop over the SIMD vectors of a padded row."""
    with cgutils.for_range(builder, builder.udiv(dim, I64(width))) as loop:
        yield loop.index


def emit_load(builder: Any, address: Any, index: Any, vector_type: Any = None) -> Any:
    pointer = emit_pointer(builder, vector_type or ir.VectorType(F32, SIMD_WIDTH), address, index)
    return builder.load(pointer, align=4)


def emit_store(builder: Any, value: Any, address: Any, index: Any) -> None:
    builder.store(value, emit_pointer(builder, value.type, address, index), align=4)


def emit_fma(builder: Any, x: Any, y: Any, z: Any) -> Any:
    return emit_call(builder, f"llvm.fmuladd.v{x.type.count}f32", x.type, x, y, z)


def emit_lane_sums(builder: Any, vectors: list[Any]) -> Any:
    """A vector of `LINE_FLOATS` floats whose lane i is the sum of all lanes of `vectors[i]`.

    Shuffles are fastest within groups of four lanes, so each group is summed first, and then the groups.
    """
    groups = range(0, SIMD_WIDTH, 4)
    inner_lanes = [group + side + lane for group in groups for side in (0, SIMD_WIDTH) for lane in (0, 2)]
    outer_lanes = [2 * group + lane for group in groups for lane in range(4)]
    for lanes, shift in [(inner_lanes, 1)] * 2 + [(outer_lanes, 4)] * (SIMD_WIDTH // 8):
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        shifted_lanes = [lane + shift for lane in lanes]
        vectors = [
            builder.fadd(emit_shuffle(builder, x, y, lanes), emit_shuffle(builder, x, y, shifted_lanes))
            for x, y in pairs
        ]
    return emit_shuffle(builder, vectors[0], vectors[-1], range(LINE_FLOATS))


@define_intrinsic()
def scale_row(builder: Any, result: Any, row: Any, factor: Any, dim: Any) -> None:
    """result = factor * row, for rows given by their addresses."""
    with emit_column_loop(builder, dim) as column:
        product = builder.fmul(emit_splat(builder, factor, SIMD_WIDTH), emit_load(builder, row, column))
        emit_store(builder, product, result, column)


@define_intrinsic()
def add_row(builder: Any, result: Any, row: Any, factor: Any, dim: Any) -> None:
    """result += factor * row."""
    with emit_column_loop(builder, dim) as column:
        value, addend = emit_load(builder, row, column), emit_load(builder, result, column)
        total = emit_fma(builder, emit_splat(builder, factor, SIMD_WIDTH), value, addend)
        emit_store(builder, total, result, column)


@define_intrinsic()
def prefetch_rows(builder: Any, rows: list[Any], dim: Any) -> None:
    with emit_column_loop(builder, builder.add(dim, I64(LINE_FLOATS - SIMD_WIDTH)), LINE_FLOATS) as line:
        for row in rows:
            emit_prefetch(builder, emit_pointer(builder, ir.VectorType(F32, LINE_FLOATS), row, line))


@define_intrinsic(types.float32)
def _sum_updates(builder: Any, row: Any, copies: Any, count: Any, dim: Any) -> Any:
    """Write the sum of (copy - row), over the first `count` addresses in `copies`, to the first copy.

    Returns the sum of the updates' squared norms, divided by the squared norm of their sum.
    """
    zeros = ir.VectorType(F32, SIMD_WIDTH)(None)
    sum_of_squares, square_of_sum = (cgutils.alloca_once_value(builder, zeros) for _ in range(2))
    with emit_column_loop(builder, dim) as column:
        original, total = emit_load(builder, row, column), cgutils.alloca_once_value(builder, zeros)
        with cgutils.for_range(builder, count) as loop:
            copy = builder.load(emit_pointer(builder, I64, copies, loop.index))
            future_copy = builder.add(copy, builder.mul(dim, I64(2 * _PREFETCH_DISTANCE)))
            emit_prefetch(builder, emit_pointer(builder, zeros.type, future_copy, column))
            update = builder.fsub(emit_load(builder, copy, column), original)
            builder.store(builder.fadd(builder.load(total), update), total)
            builder.store(emit_fma(builder, update, update, builder.load(sum_of_squares)), sum_of_squares)
        update = builder.load(total)
        builder.store(emit_fma(builder, update, update, builder.load(square_of_sum)), square_of_sum)
        emit_store(builder, update, builder.load(emit_pointer(builder, I64, copies)), column)
    sums = (emit_lane_sums(builder, [builder.load(total)]) for total in (sum_of_squares, square_of_sum))
    return builder.fdiv(*(builder.extract_element(vector, I32(0)) for vector in sums))


@define_intrinsic(types.int64)
def _count_trailing_zeros(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, cgutils.true_bit)


@kernel
def fill_replica(
    weights: Floats, tokens: Ints, noise: Ints, row_bitmap: Ints, row_map: Ints, row_ids: Ints, rows: Floats
) -> None:
    """Copy the input and output rows of `tokens`, and the output rows of `noise`, into one replica.

    `row_map[word, side]` receives each row's index in the replica. `row_bitmap` has a bit for each row of
    `weights`, and is all zeros before and after the call.
    """
    disable_loop_unrolling()
    for i in range(len(tokens) + len(noise)):
        word = tokens[i] if i < len(tokens) else noise[np.uint64(i - len(tokens))]
        if word != LINE_END:
            row_bitmap[np.uint64(word >> 5)] |= (3 if i < len(tokens) else 2) << 2 * (word & 31)
    count = 0
    for cell in range(len(row_bitmap)):
        while row_bitmap[cell]:
            row_id = 64 * cell + _count_trailing_zeros(row_bitmap[cell])
            row_ids[np.uint64(count)], row_map[np.uint64(row_id >> 1), np.uint64(row_id & 1)] = row_id, count
            row_bitmap[cell] &= row_bitmap[cell] - 1
            count += 1
    for i in range(count, len(row_ids)):
        row_ids[i] = LINE_END
    source, target, (stride, _) = np.int64(weights.ctypes.data), np.int64(rows.ctypes.data), weights.strides
    for i in range(count):
        prefetch_rows((source + stride * row_ids[i + _PREFETCH_DISTANCE],), rows.shape[1])
        scale_row(target + stride * i, source + stride * row_ids[i], np.float32(1), rows.shape[1])


@kernel
def merge_row_range(weights: Floats, replicas: Replicas, job: int, job_count: int, cursors: Ints) -> None:
    """Add the updates of `replicas` to range `job` of `job_count` ranges of `weights`. `cursors` is scratch.

    Updates in different directions are summed. Updates in the same direction correct the same error, and
    their sum would overshoot, so it is scaled down towards their mean (adaptive summation).
    """
    disable_loop_unrolling()
    # The ranges divide the first replica equally, so they have about the same number of copies.
    row_ids, capacity = replicas.row_ids[0], replicas.rows.shape[1]
    row_count = search_sorted(row_ids, capacity, np.int64(LINE_END))
    start = np.int64(row_ids[row_count * job // job_count]) if job else 0
    stop = np.int64(row_ids[row_count * (job + 1) // job_count])
    for replica in range(cursors.shape[1]):
        cursors[0, replica] = search_sorted(replicas.row_ids[replica], capacity, start)
    (stride, _), dim = weights.strides, weights.shape[1]
    base, copies = np.int64(weights.ctypes.data), np.int64(replicas.rows.ctypes.data)
    row_id = -1
    while row_id < stop:
        count, next_row_id = 0, LINE_END
        for replica in range(cursors.shape[1]):
            cursor = cursors[0, replica]
            cursors[1, np.uint64(count)] = copies + replicas.rows.strides[0] * replica + stride * cursor
            has_row = replicas.row_ids[replica, np.uint64(cursor)] == row_id
            cursors[0, replica] = cursor + has_row
            count += has_row
            next_row_id = select_min(next_row_id, replicas.row_ids[replica, np.uint64(cursor + has_row)])
        row = base + stride * row_id
        prefetch_rows((row + stride * _PREFETCH_DISTANCE,), dim)
        if count == 1:
            prefetch_rows((cursors[1, 0] + stride * _PREFETCH_DISTANCE // 2,), dim)
            scale_row(row, cursors[1, 0], np.float32(1), dim)
        elif count:
            factor = _MAX_UPDATE_GAIN * _sum_updates(row, cursors[1], count, dim)
            add_row(row, cursors[1, 0], np.float32(factor if factor < 1 else 1), dim)
        row_id = next_row_id

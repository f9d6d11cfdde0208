"""The product of a `QuantizedIndex` with many int16 directions, filtered by a threshold for each direction.

The matrix product uses tiles of six rows by two vectors of directions, whose 12 accumulators stay in
registers. In 16 bits a CPU does twice the multiplications that BLAS achieves in float32.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from qlsets.core.arrays import CACHE_CELLS, Floats, Ints, allocate_aligned
from qlsets.core.jit import F32, I16, I32, I64, define_intrinsic, emit_pointer, emit_splat, kernel
from qlsets.embeddings.search.kernels import LANES, emit_accumulate
from qlsets.embeddings.search.quantized_index import QuantizedIndex, quantize_directions

_TILE_ROWS = 6
_SUM_LANES = LANES // 2  # int32 lanes per register
_TILE_WIDTH = 2 * _SUM_LANES
_SUM_VECTOR, _FLOAT_VECTOR = ir.VectorType(I32, _SUM_LANES), ir.VectorType(F32, _SUM_LANES)
_PAIR_VECTOR, _WIDE_PAIR_VECTOR = ir.VectorType(I16, 2 * _SUM_LANES), ir.VectorType(I32, 2 * _SUM_LANES)


@define_intrinsic(types.int64)
def _compute_tile(
    builder: Any, rows: Any, step_count: Any, group: Any, terms: Any, thresholds: Any, out: Any
) -> Any:
    """Write `product * factor + margin` for each row and direction. Return 0 if none reaches its threshold.

    Each step covers two dimensions. `terms` holds each row's factor and margin.
    """
    accumulators = [
        [cgutils.alloca_once_value(builder, _SUM_VECTOR(None)) for _ in range(2)] for _ in range(_TILE_ROWS)
    ]
    with cgutils.for_range(builder, step_count) as step:
        indices = (builder.add(builder.mul(step.index, I64(2)), I64(half)) for half in range(2))
        halves = [
            builder.sext(
                builder.load(emit_pointer(builder, _PAIR_VECTOR, group, index), align=2), _WIDE_PAIR_VECTOR
            )
            for index in indices
        ]
        for row, row_accumulators in enumerate(accumulators):
            offset = builder.add(builder.mul(step_count, I64(row)), step.index)
            pair = builder.load(emit_pointer(builder, I32, rows, offset), align=2)
            values = builder.sext(
                builder.bitcast(emit_splat(builder, pair, _SUM_LANES), _PAIR_VECTOR), _WIDE_PAIR_VECTOR
            )
            for half, accumulator in zip(halves, row_accumulators, strict=True):
                emit_accumulate(builder, builder.mul(values, half), accumulator)
    is_reached = ir.VectorType(ir.IntType(1), _SUM_LANES)(None)
    for row, row_accumulators in enumerate(accumulators):
        factor, margin = (
            emit_splat(builder, builder.load(emit_pointer(builder, F32, terms, 2 * row + index)), _SUM_LANES)
            for index in (0, 1)
        )
        for half, accumulator in enumerate(row_accumulators):
            upper_bound = builder.fadd(
                builder.fmul(builder.sitofp(builder.load(accumulator), _FLOAT_VECTOR), factor), margin
            )
            builder.store(upper_bound, emit_pointer(builder, _FLOAT_VECTOR, out, 2 * row + half), align=4)
            threshold = builder.load(emit_pointer(builder, _FLOAT_VECTOR, thresholds, half), align=4)
            is_reached = builder.or_(is_reached, builder.fcmp_ordered(">=", upper_bound, threshold))
    return builder.zext(builder.bitcast(is_reached, ir.IntType(_SUM_LANES)), I64)


@kernel
def _collect_pairs(
    codes: Any,
    terms: Any,
    groups: Any,
    thresholds: Any,
    buffer: Any,
    tile: Any,
    pairs: Any,
    upper_bounds: Any,
) -> tuple[int, int]:
    """Append matches to `pairs` until it might overflow. Return the counts of rows read and pairs found."""
    row_count = pair_count = 0
    while row_count < len(codes) and pair_count + _TILE_ROWS * len(thresholds) <= len(upper_bounds):
        size = min(_TILE_ROWS, len(codes) - row_count)
        for row in range(size):
            for column in range(codes.shape[1]):
                buffer[row, column] = codes[np.uint64(row_count + row), column]
        for group in range(len(groups)):
            start = group * _TILE_WIDTH
            directions = groups.ctypes.data + group * groups.strides[0]
            tile_terms = terms.ctypes.data + 8 * row_count
            tile_thresholds = thresholds.ctypes.data + 4 * start
            if _compute_tile(buffer, groups.shape[1], directions, tile_terms, tile_thresholds, tile):
                for row in range(size):
                    for lane in range(_TILE_WIDTH):
                        if tile[row, lane] >= thresholds[np.uint64(start + lane)]:
                            pairs[pair_count, 0], pairs[pair_count, 1] = start + lane, row_count + row
                            upper_bounds[pair_count] = tile[row, lane]
                            pair_count += 1
        row_count += size
    return row_count, pair_count


def filter_pairs_int8(
    index: QuantizedIndex, directions: Floats, segment: slice, thresholds: Floats
) -> Iterator[tuple[Ints, Ints, Floats, Floats]]:
    """Yield the queries and rows whose cosines may reach `thresholds`, with lower and upper bounds."""
    count, dim = directions.shape
    direction_codes, errors = quantize_directions(directions)
    padded_codes = np.pad(direction_codes, ((0, -count % _TILE_WIDTH), (0, dim % 2)))
    blocks = padded_codes.reshape(-1, _TILE_WIDTH, padded_codes.shape[1] // 2, 2).swapaxes(1, 2)
    groups = allocate_aligned(blocks.shape, np.int16)
    groups[:] = blocks
    padded_thresholds = np.pad(thresholds, (0, -count % _TILE_WIDTH), constant_values=np.inf)
    buffer = np.zeros((_TILE_ROWS, padded_codes.shape[1]), np.int16)
    tile = np.empty((_TILE_ROWS, _TILE_WIDTH), np.float32)
    pairs, upper_bounds = np.empty((CACHE_CELLS, 2), np.int32), np.empty(CACHE_CELLS, np.float32)
    codes, margins = index.codes[segment], index.compute_margins(segment, float(errors.max()))
    terms = np.pad(np.column_stack([index.factors[segment], margins]), ((0, _TILE_ROWS), (0, 0)))
    start = 0
    while start < len(codes):
        row_count, pair_count = _collect_pairs(
            codes[start:], terms[start:], groups, padded_thresholds, buffer, tile, pairs, upper_bounds
        )
        queries, rows = pairs[:pair_count].T.astype(np.int64)
        bounds = upper_bounds[:pair_count].copy()
        yield queries, rows + start + segment.start, bounds - 2 * margins[rows + start], bounds
        start += row_count

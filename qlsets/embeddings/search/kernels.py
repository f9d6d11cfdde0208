"""The numba kernels that scan int8 rows.

The inner loop uses LLVM's portable vector types, because numba's vectorizer widens to 32 bits before it
multiplies, at a quarter of the speed.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from qlsets.core.jit import (
    F32,
    I8,
    I16,
    I32,
    I64,
    define_intrinsic,
    emit_call,
    emit_pointer,
    emit_prefetch,
    emit_shuffle,
    emit_splat,
    has_feature,
    kernel,
)

LANES = 32 if has_feature("avx512bw") else 16  # int16 lanes per register
_ERROR_STEPS = np.float32(256)  # per int8 unit, to which a rounding error is rounded up
GROUP_SIZE = 8
_PREFETCH_BYTES = 4096
_SUM_VECTOR = ir.VectorType(I32, LANES // 2)
_FLOAT_VECTOR = ir.VectorType(F32, GROUP_SIZE)


def _emit_widening_load(builder: Any, element_type: Any, address: Any, index: int = 0) -> Any:
    values = builder.load(emit_pointer(builder, ir.VectorType(element_type, LANES), address, index), align=1)
    return builder.sext(values, ir.VectorType(I32, LANES))


def emit_accumulate(builder: Any, products: Any, accumulator: Any) -> None:
    """Emit the addition of each adjacent pair of `LANES` `products` to one lane of `accumulator`."""
    halves = (emit_shuffle(builder, products, products, range(parity, LANES, 2)) for parity in (0, 1))
    pair_sums = builder.add(*halves)
    builder.store(builder.add(builder.load(accumulator), pair_sums), accumulator)


def _emit_dot_products(builder: Any, row: Any, dim: Any, directions: Any, count: int) -> Any:
    """Emit the dot products of the int8 row at address `row` with `count` int16 `directions`, as a vector.

    The directions are interleaved in runs of `LANES`. The last step ends at the row's end, so it may overlap
    the previous step.
    """
    accumulators = [cgutils.alloca_once_value(builder, _SUM_VECTOR(None)) for _ in range(count)]
    last_offset = builder.sub(dim, I64(LANES))
    with cgutils.for_range_slice(builder, I64(0), dim, I64(LANES)) as (offset, _):
        emit_prefetch(builder, builder.add(row, builder.add(offset, I64(_PREFETCH_BYTES))))
        start = builder.select(builder.icmp_signed("<", offset, last_offset), offset, last_offset)
        values = _emit_widening_load(builder, I8, builder.add(row, start))
        step_address = builder.add(directions, builder.mul(offset, I64(2 * count)))
        for index, accumulator in enumerate(accumulators):
            products = builder.mul(values, _emit_widening_load(builder, I16, step_address, index))
            emit_accumulate(builder, products, accumulator)
    # Reduce pairwise: each step merges two vectors into one, and halves the lanes per direction.
    sums, lane_count = [builder.load(accumulator) for accumulator in accumulators], LANES // 2
    while lane_count > 1:
        pairs = list(zip(sums[::2], sums[1::2] or sums, strict=True))
        size = min(len(sums), 2) * sums[0].type.count
        low_lanes = [lane for lane in range(size) if lane % lane_count < lane_count // 2]
        lane_count //= 2
        high_lanes = [lane + lane_count for lane in low_lanes]
        sums = [
            builder.add(emit_shuffle(builder, x, y, low_lanes), emit_shuffle(builder, x, y, high_lanes))
            for x, y in pairs
        ]
    return builder.sitofp(sums[0], ir.VectorType(F32, count))


@define_intrinsic(types.float32)
def _compute_dot(builder: Any, row: Any, dim: Any, direction: Any) -> Any:
    return builder.extract_element(_emit_dot_products(builder, row, dim, direction, 1), I32(0))


@define_intrinsic(types.float32)
def _compute_projection(
    builder: Any, row: Any, dim: Any, factor: Any, groups: Any, terms: Any, count: Any, floor: Any
) -> Any:
    """Return `weights @ t + ‖max(t, floor)‖`, where `t = directions @ row * factor - offsets`."""

    def emit_sum(accumulator: Any) -> Any:
        values = builder.load(accumulator)
        for half in (4, 2, 1):
            halves = (
                emit_shuffle(builder, values, values, range(start, start + half)) for start in (0, half)
            )
            values = builder.fadd(*halves)
        return builder.extract_element(values, I32(0))

    weighted_sum, square_sum = (cgutils.alloca_once(builder, _FLOAT_VECTOR) for _ in range(2))
    for accumulator in (weighted_sum, square_sum):
        builder.store(_FLOAT_VECTOR(None), accumulator)
    floors = emit_splat(builder, floor, GROUP_SIZE)
    padded_dim = builder.and_(builder.add(dim, I64(LANES - 1)), I64(-LANES))
    with cgutils.for_range(builder, count) as loop:
        directions = builder.add(
            groups, builder.mul(loop.index, builder.mul(padded_dim, I64(2 * GROUP_SIZE)))
        )
        terms_address = builder.add(terms, builder.mul(loop.index, I64(2 * 4 * GROUP_SIZE)))
        offsets, weights = (
            builder.load(emit_pointer(builder, _FLOAT_VECTOR, terms_address, index), align=4)
            for index in (0, 1)
        )
        products = _emit_dot_products(builder, row, dim, directions, GROUP_SIZE)
        t = builder.fsub(builder.fmul(products, emit_splat(builder, factor, GROUP_SIZE)), offsets)
        clamped_t = builder.select(builder.fcmp_ordered(">", t, floors), t, floors)
        builder.store(builder.fadd(builder.load(weighted_sum), builder.fmul(t, weights)), weighted_sum)
        builder.store(builder.fadd(builder.load(square_sum), builder.fmul(clamped_t, clamped_t)), square_sum)
    return builder.fadd(
        emit_sum(weighted_sum), emit_call(builder, "llvm.sqrt.f32", F32, emit_sum(square_sum))
    )


@kernel
def scan_cosines(codes: Any, factors: Any, direction: Any, out: Any) -> None:
    """Write each row's dot product with `direction` to `out`."""
    dim = codes.shape[1]
    for row in range(len(codes)):
        out[row] = _compute_dot(codes.ctypes.data + row * dim, dim, direction) * factors[row]


@kernel
def scan_projections(codes: Any, factors: Any, groups: Any, terms: Any, floor: Any, out: Any) -> None:
    """Write each row's soft subspace score to `out`. With zero `terms` and no `floor`, that is a norm."""
    dim = codes.shape[1]
    for row in range(len(codes)):
        address = codes.ctypes.data + row * dim
        out[row] = _compute_projection(address, dim, factors[row], groups, terms, len(groups), floor)


@kernel
def quantize_rows(vectors: Any, bits: Any, codes: Any, scales: Any, scale_bits: Any, errors: Any) -> None:
    """Write each row as int8 `codes` and a scale, and in `errors` an upper bound on the norm of its error.

    `bits` and `scale_bits` are int32 views of `vectors` and `scales`. Both reductions are over integers,
    which LLVM may reorder and so can vectorize.
    """
    for row in range(len(vectors)):
        # The magnitudes of floats have the order of their bits.
        max_bits = np.int32(0)
        for column in range(vectors.shape[1]):
            max_bits = max(max_bits, np.int32(bits[row, column] & 0x7FFFFFFF))
        scale_bits[row] = max_bits
        scales[row] /= np.float32(127)
        factor, squared_steps = np.float32(1) / scales[row], np.int32(0)
        for column in range(vectors.shape[1]):
            value = vectors[row, column] * factor
            code = np.rint(value)
            codes[row, column] = np.int32(code)
            steps = np.int32(abs(value - code) * _ERROR_STEPS + np.float32(1))
            squared_steps = np.int32(squared_steps + steps * steps)
        errors[row] = np.sqrt(np.float32(squared_steps)) * scales[row] / _ERROR_STEPS

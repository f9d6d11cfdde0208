"""Stochastic gradient descent on the steps of a block, for skip-gram and CBOW.

A step scores its input rows against up to seven targets, and then updates both. These are small matrix
products, so they take two inputs at a time and keep twelve sums in registers, where a loop would keep one.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, product
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from qlsets.core.arrays import Floats, Ints
from qlsets.core.jit import (
    F32,
    I32,
    I64,
    define_intrinsic,
    disable_loop_unrolling,
    emit_call,
    emit_pointer,
    emit_shuffle,
    emit_splat,
    kernel,
    select_min,
)
from qlsets.training.kernels.rows import (
    INPUT,
    LINE_FLOATS,
    OUTPUT,
    SIMD_WIDTH,
    allocate_rows,
    emit_column_loop,
    emit_fma,
    emit_lane_sums,
    emit_load,
    emit_store,
    prefetch_rows,
)
from qlsets.training.kernels.steps import MAX_POSITIVES, NOISE_COUNT, TARGET_COUNT, ContextWindows, SgdSteps

_SCORE_VECTOR = ir.VectorType(F32, LINE_FLOATS)  # the scores of two inputs, and two unused lanes
_ZEROS = ir.VectorType(F32, SIMD_WIDTH)(None)
_INT_VECTOR = ir.VectorType(I32, LINE_FLOATS)
_PREFETCH_DISTANCE = 2  # in steps
_WORD_PREFETCH_DISTANCE = 7
_REGISTER_COUNT = 8  # SIMD vectors of a CBOW mean that are kept in registers
_TARGETS_PER_PASS = 7  # two inputs' noise and a positive each: twelve sums, of AVX2's sixteen registers
_MIN_GRADIENT = -3.0  # the gradient of a reweighted positive is clipped here
_MAX_EXPONENT = 30  # keeps exp(-x) well above the subnormal numbers, which are slow
_MANTISSA_BITS = 23  # bits of a float32
# Least-squares fits on [0, 1], highest power first: 2 ** -x to 1e-5, and log(1 + x) to 2e-4.
_EXP2_POLYNOMIAL = (0.006838, -0.053187, 0.239386, -0.693030, 0.999996)
_LOG1P_POLYNOMIAL = (-0.054874, 0.216449, -0.464112, 0.995442, 0.000140)

# Two tuples whose lengths are compile-time constants: the SIMD vectors in the last group of a CBOW mean, or 0
# for skip-gram; and the positives of an example.
type StepShape = tuple[tuple[int, ...], tuple[int, ...]]


def allocate_scratch(dim: int, width: int) -> Floats:
    """One thread's scratch space: the sums of loss and weight, the scores, and CBOW's means."""
    return allocate_rows(2 + width, max(dim, width * LINE_FLOATS))


def _make_constant(value: float) -> Any:
    return _SCORE_VECTOR([value] * LINE_FLOATS)


def _emit_max(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _emit_polynomial(builder: Any, coefficients: Sequence[float], x: Any) -> Any:
    value = _make_constant(coefficients[0])
    for coefficient in coefficients[1:]:
        value = emit_fma(builder, value, x, _make_constant(coefficient))
    return value


def _emit_exp_decay(builder: Any, x: Any) -> Any:
    """exp(-|x|), as a power of two whose integer part is subtracted from a float's exponent field."""
    magnitude = emit_call(builder, f"llvm.fabs.v{LINE_FLOATS}f32", _SCORE_VECTOR, x)
    exponent = builder.fmul(magnitude, _make_constant(math.log2(math.e)))
    limit = _make_constant(_MAX_EXPONENT)
    exponent = builder.select(builder.fcmp_ordered("<", exponent, limit), exponent, limit)
    integer_part = builder.fptosi(exponent, _INT_VECTOR)
    fraction = builder.fsub(exponent, builder.sitofp(integer_part, _SCORE_VECTOR))
    bits = builder.bitcast(_emit_polynomial(builder, _EXP2_POLYNOMIAL, fraction), _INT_VECTOR)
    exponent_bits = builder.shl(integer_part, _INT_VECTOR([_MANTISSA_BITS] * LINE_FLOATS))
    return builder.bitcast(builder.sub(bits, exponent_bits), _SCORE_VECTOR)


def _list_targets(builder: Any, positives: list[Any], noise: list[Any]) -> list[tuple[Any, list[int]]]:
    """Each target row of two examples, with its lanes in the score vector.

    `positives` has the replica, the array of words, the first example's index, and a tuple whose length is
    the number of positives in use.
    """
    replica, words, first_example, slots = positives
    targets = [(row, [lane, TARGET_COUNT + lane]) for lane, row in enumerate(noise, MAX_POSITIVES)]
    for lane, example in product(range(len(slots)), range(2)):
        index = builder.add(
            builder.mul(first_example, I64(MAX_POSITIVES)), I64(example * MAX_POSITIVES + lane)
        )
        row = _emit_row_address(builder, replica, words, index, OUTPUT)
        targets.append((row, [example * TARGET_COUNT + lane]))
    return targets


@define_intrinsic()
def _compute_scores(
    builder: Any, inputs: list[Any], positives: list[Any], noise: list[Any], dim: Any, scores: Any, index: Any
) -> None:
    """Write the dot products of two inputs with their targets to vector `index` of `scores`."""
    sums = [cgutils.alloca_once_value(builder, _ZEROS) for _ in range(2 * TARGET_COUNT)]
    for targets in batched(_list_targets(builder, positives, noise), _TARGETS_PER_PASS, strict=False):
        with emit_column_loop(builder, dim) as column:
            values = [emit_load(builder, row, column) for row in inputs]
            for target, lanes in targets:
                target_value = emit_load(builder, target, column)
                for lane in lanes:
                    total = emit_fma(
                        builder, values[lane // TARGET_COUNT], target_value, builder.load(sums[lane])
                    )
                    builder.store(total, sums[lane])
    emit_store(builder, emit_lane_sums(builder, [builder.load(total) for total in sums]), scores, index)


@define_intrinsic()
def _compute_gradients(
    builder: Any, scores: Any, index: Any, mask: Any, weights: Any, rate: Any, sums: Any
) -> None:
    """Replace a vector of scores by `rate * (label - weight * sigmoid(score))`; accumulate loss and weight.

    `weights` is the address of the two examples' weights. A lane that is clear in `mask` gets exactly 0.
    """
    score = emit_load(builder, scores, index, _SCORE_VECTOR)
    zeros, ones = _make_constant(0), _make_constant(1)
    lane_bits = _INT_VECTOR([1 << lane for lane in range(LINE_FLOATS)])
    bits = builder.and_(emit_splat(builder, builder.trunc(mask, I32), LINE_FLOATS), lane_bits)
    is_enabled = builder.icmp_unsigned("!=", bits, _INT_VECTOR(None))
    weight_count = MAX_POSITIVES + 1
    weight = emit_load(builder, weights, 0, ir.VectorType(F32, 2 * weight_count))
    lanes = [start + min(lane, MAX_POSITIVES) for start in (0, weight_count) for lane in range(TARGET_COUNT)]
    weight = emit_shuffle(builder, weight, weight, lanes + [0] * (LINE_FLOATS - len(lanes)))
    weight = builder.select(is_enabled, weight, zeros)
    label = _SCORE_VECTOR([float(lane % TARGET_COUNT < MAX_POSITIVES) for lane in range(LINE_FLOATS)])
    label = builder.select(is_enabled, label, zeros)

    decay = _emit_exp_decay(builder, score)
    numerator = builder.select(builder.fcmp_ordered(">", score, zeros), ones, decay)
    sigmoid = builder.fdiv(numerator, builder.fadd(decay, ones))
    gradient = emit_fma(builder, builder.fneg(weight), sigmoid, label)
    gradient = _emit_max(builder, gradient, _make_constant(_MIN_GRADIENT))
    emit_store(builder, builder.fmul(gradient, emit_splat(builder, rate, LINE_FLOATS)), scores, index)

    log1p = _emit_polynomial(builder, _LOG1P_POLYNOMIAL, decay)
    softplus = builder.fadd(_emit_max(builder, score, zeros), log1p)
    loss = emit_fma(builder, builder.fneg(label), score, emit_load(builder, sums, 0, _SCORE_VECTOR))
    emit_store(builder, emit_fma(builder, weight, softplus, loss), sums, 0)
    emit_store(builder, builder.fadd(weight, emit_load(builder, sums, 1, _SCORE_VECTOR)), sums, 1)


@define_intrinsic()
def _apply_gradients(
    builder: Any,
    inputs: list[Any],
    positives: list[Any],
    noise: list[Any],
    dim: Any,
    gradients: Any,
    index: Any,
    input_scale: Any,
) -> None:
    """Update two inputs and their targets. With `input_scale` 0, each input is replaced by its update."""
    address = builder.ptrtoint(emit_pointer(builder, _SCORE_VECTOR, gradients, index), gradients.type)
    factors = [
        emit_splat(builder, builder.load(emit_pointer(builder, F32, address, lane)), SIMD_WIDTH)
        for lane in range(2 * TARGET_COUNT)
    ]
    targets = _list_targets(builder, positives, noise)
    with emit_column_loop(builder, dim) as column:
        values = [emit_load(builder, row, column) for row in inputs]
        updates = [value.type([-0.0] * SIMD_WIDTH) for value in values]
        for target, lanes in targets:
            old_target = new_target = emit_load(builder, target, column)
            for lane in lanes:
                example = lane // TARGET_COUNT
                updates[example] = emit_fma(builder, factors[lane], old_target, updates[example])
                new_target = emit_fma(builder, factors[lane], values[example], new_target)
            emit_store(builder, new_target, target, column)
        for row, update in zip(inputs, updates, strict=True):  # reload: both may be the same word
            scale = emit_splat(builder, input_scale, SIMD_WIDTH)
            value = emit_fma(builder, scale, emit_load(builder, row, column), update)
            emit_store(builder, value, row, column)


def _emit_row_address(builder: Any, replica: list[Any], words: Any, index: Any, side: int) -> Any:
    """The address of the `side` row of `words[index]`. `replica` is its rows, its row map and its dim."""
    rows, row_map, dim = replica
    word = builder.zext(builder.load(emit_pointer(builder, I32, words, index)), I64)
    row_id = builder.add(builder.add(word, word), I64(side))
    row_index = builder.zext(builder.load(emit_pointer(builder, I32, row_map, row_id)), I64)
    return builder.add(rows, builder.mul(row_index, builder.mul(dim, I64(4))))


def _define_locator(count: int, side: int) -> Callable[..., Any]:
    """Define an intrinsic that returns the row addresses of `count` consecutive words."""

    def emit_addresses(builder: Any, replica: list[Any], words: Any, start: Any) -> Any:
        indices = [builder.add(start, I64(offset)) for offset in range(count)]
        addresses = [_emit_row_address(builder, replica, words, index, side) for index in indices]
        return cgutils.pack_array(builder, addresses)

    return define_intrinsic(types.UniTuple(types.int64, count))(emit_addresses)


_locate_noise = _define_locator(NOISE_COUNT, OUTPUT)
_locate_input, _locate_inputs = _define_locator(1, INPUT), _define_locator(2, INPUT)


@define_intrinsic()
def _pool_window(
    builder: Any, replica: list[Any], window: list[Any], mean: Any, tail: list[Any], is_backward: Any
) -> None:
    """Set `mean` to the mean of a window's inputs or, with `is_backward`, add it to each of them.

    The mean stays in registers: `_REGISTER_COUNT` SIMD vectors at a time, and then `len(tail)` vectors.
    """
    (words, start, stop), dim = window, replica[-1]
    scale = builder.fdiv(F32(1), builder.sitofp(builder.sub(stop, start), F32))

    def emit_group(columns: list[Any]) -> None:
        totals = [cgutils.alloca_once_value(builder, _ZEROS) for _ in columns]
        with builder.if_else(is_backward) as (backward, forward):
            with backward:
                updates = [emit_load(builder, mean, column) for column in columns]
                with emit_row_loop() as row:
                    for column, update in zip(columns, updates, strict=True):
                        value = builder.fadd(emit_load(builder, row, column), update)
                        emit_store(builder, value, row, column)
            with forward:
                with emit_row_loop() as row:
                    for column, total in zip(columns, totals, strict=True):
                        value = builder.fadd(emit_load(builder, row, column), builder.load(total))
                        builder.store(value, total)
                for column, total in zip(columns, totals, strict=True):
                    value = builder.fmul(builder.load(total), emit_splat(builder, scale, SIMD_WIDTH))
                    emit_store(builder, value, mean, column)

    @contextmanager
    def emit_row_loop() -> Iterator[Any]:
        with cgutils.for_range_slice(builder, start, stop, I64(1)) as (index, _):
            yield _emit_row_address(builder, replica, words, index, INPUT)

    if tail:
        with emit_column_loop(builder, builder.sub(dim, I64(1)), _REGISTER_COUNT * SIMD_WIDTH) as group:
            group_start = builder.mul(group, I64(_REGISTER_COUNT))
            emit_group([builder.add(group_start, I64(offset)) for offset in range(_REGISTER_COUNT)])
        column_count = builder.udiv(dim, I64(SIMD_WIDTH))
        emit_group([builder.sub(column_count, I64(len(tail) - offset)) for offset in range(len(tail))])


def create_step_shape(rows: Floats, is_cbow: bool, positive_count: int) -> StepShape:
    tail_length = (rows.shape[1] // SIMD_WIDTH - 1) % _REGISTER_COUNT + 1 if is_cbow else 0
    return (0,) * tail_length, (0,) * positive_count


@kernel
def run_sgd_steps(
    steps: SgdSteps,
    count: int,
    windows: ContextWindows,
    shape: StepShape,
    rows: Floats,
    row_map: Ints,
    rate: float,
    scratch: Floats,
) -> None:
    """Run the first `count` steps. A word's two vectors are `rows[row_map[word]]`.

    For CBOW, a window's inputs are averaged, and each receives that update.
    """
    disable_loop_unrolling()
    sums, stride = np.int64(scratch.ctypes.data), scratch.strides[0]
    dim, width, (tail, slots) = rows.shape[1], steps.masks.shape[1], shape
    scores, means, is_cbow, replica = sums + stride, sums + 2 * stride, len(tail) > 0, (rows, row_map, dim)
    # A lane advances through the text, and needs a word's rows one window before it is the centre.
    words_per_step = width if is_cbow else len(slots)
    centres = np.int64(steps.positives.ctypes.data if is_cbow else steps.inputs.ctypes.data)
    centre_stride = MAX_POSITIVES if is_cbow else 1
    prefetch_lane, lookahead = 0, _WORD_PREFETCH_DISTANCE * width // words_per_step
    for step in range(count):
        future_step = select_min(step + _PREFETCH_DISTANCE, count - 1)
        prefetch_rows(_locate_noise(replica, steps.noise, NOISE_COUNT * future_step), dim)
        for _ in range(words_per_step):
            prefetch_lane = prefetch_lane + 1 if prefetch_lane + 1 < width else 0
            future_example = width * select_min(step + lookahead, count - 1) + prefetch_lane
            (row,) = _locate_input(replica, centres, centre_stride * future_example)
            prefetch_rows((row, row + rows.strides[0]), dim)
        noise = _locate_noise(replica, steps.noise, NOISE_COUNT * step)
        for phase in range(2):
            for pair in range(width >> 1):
                left, right = np.uint64(2 * pair), np.uint64(2 * pair + 1)
                positives = replica, steps.positives, width * step + 2 * pair, slots
                inputs = _locate_inputs(replica, steps.inputs, width * step + 2 * pair)
                if is_cbow:
                    inputs = means + stride * 2 * pair, means + stride * (2 * pair + 1)
                if phase:
                    _apply_gradients(inputs, positives, noise, dim, scores, pair, np.float32(not is_cbow))
                for lane in range(2 * pair, 2 * pair + 2 * is_cbow):
                    window_id = np.int64(steps.window_ids[step, np.uint64(lane)])
                    start = windows.starts[np.uint64(window_id)]
                    window = windows.words, start, windows.starts[np.uint64(window_id + 1)]
                    _pool_window(replica, window, means + stride * lane, tail, phase > 0)
                if not phase:
                    _compute_scores(inputs, positives, noise, dim, scores, pair)
                    mask = (
                        np.int64(steps.masks[step, left]) | np.int64(steps.masks[step, right]) << TARGET_COUNT
                    )
                    weights = np.int64(steps.weights.ctypes.data) + steps.weights.strides[1] * (
                        width * step + 2 * pair
                    )
                    _compute_gradients(scores, pair, mask, weights, np.float32(rate), sums)


@kernel
def pop_loss(scratch: Floats) -> tuple[float, float]:
    """Return the loss and the weight accumulated since the last call, and reset them."""
    loss = weight = 0.0
    for lane in range(LINE_FLOATS):
        loss, weight = loss + scratch[0, lane], weight + scratch[0, LINE_FLOATS + lane]
        scratch[0, lane] = scratch[0, LINE_FLOATS + lane] = 0
    return loss, weight

"""The true-negative samplers, which remove co-occurring noise words from a block's steps."""

from typing import NamedTuple

import numpy as np

from qlsets.core.arrays import Ints, allocate_aligned
from qlsets.core.jit import (
    LANES,
    KernelInt,
    disable_loop_unrolling,
    find_min_xor,
    hash_counter,
    inline_kernel,
    kernel,
    prefetch_byte,
    select_max,
    select_min,
)
from qlsets.training.kernels.index import (
    NO_WEIGHT,
    RECIPROCALS,
    CooccurrenceBitmap,
    CooccurrenceIndex,
    compute_offset,
    compute_pair_offsets,
    get_bit,
)
from qlsets.training.kernels.steps import MAX_POSITIVES, NOISE_COUNT, TARGET_COUNT, SgdSteps

_MAX_REDRAWS = 32
_PREFETCH_DISTANCE = 16  # in steps; a power of two


class FilterBuffers(NamedTuple):
    """One thread's buffers for `drop_false_negatives`: two steps' noise, and a ring of pair offsets."""

    noise: Ints
    offsets: Ints
    cooccur_masks: Ints

    @staticmethod
    def allocate(steps: SgdSteps) -> FilterBuffers:
        offsets = allocate_aligned((_PREFETCH_DISTANCE * steps.masks.shape[1], LANES), np.int64)
        return FilterBuffers(allocate_aligned((2, 2, LANES), np.int64), offsets, np.zeros_like(steps.masks))


@kernel
def drop_false_negatives(
    steps: SgdSteps, count: int, index: CooccurrenceIndex, is_cbow: bool, buffers: FilterBuffers
) -> None:
    """Mask each noise word for the examples that it co-occurs with, and reweight skip-gram's positives."""
    masks, cooccur_masks = steps.masks.flat, buffers.cooccur_masks.flat
    for i in range(count * steps.masks.shape[1]):
        cooccur_masks[np.uint64(i)] = 255
    for is_second in range(1 + is_cbow):
        _test_pairs(steps, steps.second_inputs if is_second else steps.inputs, count, index, buffers)
    for i in range(count * steps.masks.shape[1]):
        masks[np.uint64(i)] &= ~cooccur_masks[np.uint64(i)]


@kernel
def _test_pairs(
    steps: SgdSteps, inputs: Ints, count: int, index: CooccurrenceIndex, buffers: FilterBuffers
) -> None:
    """Clear the bits of `buffers.cooccur_masks` for the noise words that are true negatives for `inputs`.

    Prefetches for step s while it tests step s - `_PREFETCH_DISTANCE`, to hide memory latency.
    """
    bitmap, calibration, (noise_buffer, offsets, cooccur_masks) = index.bitmap, index.calibration, buffers
    width, is_calibrated = steps.masks.shape[1], len(calibration.cells) > 0
    cell_rows = calibration.rows if is_calibrated else bitmap.rows  # unused without cells, but loaded
    for step in range(-1, count + _PREFETCH_DISTANCE if count else -1):
        ring_index, ready_step = step & (_PREFETCH_DISTANCE - 1), np.uint64(step - _PREFETCH_DISTANCE)
        for lane in range(width if step >= _PREFETCH_DISTANCE else 0):
            entry, cooccur_mask = np.uint64(ring_index * width + lane), 0
            for target in range(MAX_POSITIVES, TARGET_COUNT):
                cooccur_mask |= get_bit(bitmap.bits, offsets[entry, target]) << target
            cooccur_masks[ready_step, lane] &= cooccur_mask
            if is_calibrated:
                input_factor = calibration.input_factors[inputs[ready_step, lane]]
                for target in range(MAX_POSITIVES):
                    bucket, tag = offsets[entry, target] >> 8, offsets[entry, target] << 8
                    code = np.uint64(select_min(find_min_xor(calibration.cells, bucket, tag), NO_WEIGHT))
                    factor = calibration.positive_factors[steps.positives[ready_step, lane, target]]
                    lost_weight = input_factor * factor * RECIPROCALS[code]
                    steps.weights[ready_step, lane, target] = np.float32(1) + lost_weight
        if step >= count:
            continue
        # The next step's noise is written early: loading a vector from pending stores stalls.
        next_step = np.uint64(select_min(step + 1, count - 1))
        future_step = np.uint64(select_min(step + _PREFETCH_DISTANCE, count - 1))
        for target in range(NOISE_COUNT):
            word, parity = steps.noise[next_step, target], np.uint64(~step & 1)
            noise_buffer[parity, 0, MAX_POSITIVES + target] = word
            noise_buffer[parity, 1, MAX_POSITIVES + target] = bitmap.rows[word]
        noise = np.int64(noise_buffer.ctypes.data) + noise_buffer.strides[0] * (step & 1)
        for lane in range(width if step >= 0 else 0):
            entry = np.uint64(ring_index * width + lane)
            word, future_word = inputs[step, lane], inputs[future_step, lane]
            prefetch_byte(bitmap.rows, 8 * future_word)
            positives = np.int64(steps.positives.ctypes.data) + 4 * MAX_POSITIVES * (step * width + lane)
            compute_pair_offsets(bitmap.rows, cell_rows, noise, word, positives, offsets, entry)
            if is_calibrated:
                prefetch_byte(cell_rows, 8 * future_word)
                prefetch_byte(calibration.positive_factors, 4 * future_word)
                prefetch_byte(calibration.input_factors, 4 * word)
                for target in range(MAX_POSITIVES):
                    prefetch_byte(calibration.cells, 2 * LANES * (offsets[entry, target] >> 8))
            for target in range(MAX_POSITIVES, TARGET_COUNT):
                prefetch_byte(bitmap.bits, offsets[entry, target] >> 3)


@inline_kernel
def _compute_bit_offset(bitmap: CooccurrenceBitmap, word: int, partner: int) -> KernelInt:
    return compute_offset(select_max(bitmap.rows[word], bitmap.rows[partner]), select_min(word, partner))


@kernel
def redraw_false_negatives(
    steps: SgdSteps,
    count: int,
    bitmap: CooccurrenceBitmap,
    is_cbow: bool,
    noise: Ints,
    seed: int,
    queue: Ints,
) -> int:
    """Redraw each noise word until it is a true negative for its step's example, or mask it after the limit.

    The three rows of `queue` hold the pending draws: the step, the index in its noise, and the word.
    Returns the number of first draws that were not true negatives.
    """
    disable_loop_unrolling()
    step_ids, noise_ids, words = queue[0], queue[1], queue[2]
    queue_size = first_rejected_count = 0
    for step in range(count):
        for noise_index in range(NOISE_COUNT):
            tail = np.uint64(queue_size)
            step_ids[tail], noise_ids[tail], words[tail] = step, noise_index, steps.noise[step, noise_index]
            queue_size += steps.masks[step, 0] >> (MAX_POSITIVES + noise_index) & 1
    for attempt in range(1 + _MAX_REDRAWS):
        rejected_count = 0
        for i in range(queue_size):
            future_index = np.uint64(select_min(i + 2 * _PREFETCH_DISTANCE, queue_size - 1))
            future_input = steps.inputs[step_ids[future_index], 0]
            prefetch_byte(bitmap.bits, _compute_bit_offset(bitmap, words[future_index], future_input) >> 3)
            step_id, noise_id, word = step_ids[i], np.int64(noise_ids[i]), words[i]
            cooccurs = get_bit(bitmap.bits, _compute_bit_offset(bitmap, word, steps.inputs[step_id, 0]))
            second_input = steps.second_inputs[step_id, 0]
            if is_cbow and second_input != steps.inputs[step_id, 0]:
                cooccurs &= get_bit(bitmap.bits, _compute_bit_offset(bitmap, word, second_input))
            steps.noise[step_id, noise_id] = word
            mask = steps.masks[step_id, 0] & ~(1 << MAX_POSITIVES << noise_id)
            steps.masks[step_id, 0] = mask | (1 - cooccurs) << (MAX_POSITIVES + noise_id)
            tail, seed = np.uint64(rejected_count), seed + 1
            step_ids[tail], noise_ids[tail] = step_id, noise_id
            words[tail] = noise[np.uint64(hash_counter(seed) & (len(noise) - 1))]
            rejected_count += cooccurs
        queue_size = rejected_count
        first_rejected_count = first_rejected_count if attempt else rejected_count
    return first_rejected_count

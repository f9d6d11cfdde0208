"""Converting a block of the corpus to SGD steps: subsampling, context windows and noise words."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import types

from qlsets.core.arrays import Floats, Ints
from qlsets.core.jit import (
    I32,
    I64,
    define_intrinsic,
    disable_loop_unrolling,
    emit_pointer,
    emit_splat,
    hash_counter,
    kernel,
    search_sorted,
    select_max,
    select_min,
)
from qlsets.training.corpus import LINE_END
from qlsets.training.options import TrainOptions

MAX_POSITIVES, NOISE_COUNT = 2, 5  # an example's targets, in this order
TARGET_COUNT = MAX_POSITIVES + NOISE_COUNT
_NOISE_POWER = 0.75  # a word's noise probability is proportional to its count to this power
PROBABILITY_SCALE = 1 << 31  # kernels store probabilities in fixed point
_SUBPOOL_SIZE = 256  # noise words in use at a time, so that their rows stay in the CPU cache
_DRAW_BITS = 12  # so one 63-bit hash draws all the noise words of a step


class ContextWindows(NamedTuple):
    """Window w has the centre `centres[w]`, and the context `words[starts[w]:starts[w + 1]]`."""

    starts: Ints
    words: Ints
    centres: Ints

    @staticmethod
    def allocate(count: int, max_size: int) -> ContextWindows:
        sizes = count + 1, count * max_size, count
        return ContextWindows(*(np.zeros(size, np.uint32) for size in sizes))


class SgdSteps(NamedTuple):
    """Step s trains each example `inputs[s, i]` against `positives[s, i]` and against all of `noise[s]`.

    An example is one window. In skip-gram, its centre is the input and its context words are the positives.
    Each of those pairs has the same negatives, so they are computed once, and weighted by the pair count.

    An example's mask has a bit to enable each target. Its `weights` are those of the positives, and then the
    one of its noise. More than five negatives take further steps, with the positives disabled.

    In CBOW, the centre is the only positive, and the input is the mean of window `window_ids[s, i]`. The
    sampler then tests `inputs`, the window's rarest word, and `second_inputs`, its second rarest.
    """

    noise: Ints
    inputs: Ints
    second_inputs: Ints
    positives: Ints
    window_ids: Ints
    masks: Ints
    weights: Floats

    @staticmethod
    def allocate(count: int, width: int) -> SgdSteps:
        inputs, second_inputs, window_ids = np.zeros((3, count, width), np.uint32)
        noise, masks = np.zeros((count, NOISE_COUNT), np.uint32), np.zeros((count, width), np.uint8)
        positives = np.zeros((count, width, MAX_POSITIVES), np.uint32)
        weights = np.zeros((count, width, MAX_POSITIVES + 1), np.float32)
        return SgdSteps(noise, inputs, second_inputs, positives, window_ids, masks, weights)


@kernel
def count_negatives(steps: SgdSteps, count: int) -> int:
    """The number of enabled (example, noise word) pairs in the first `count` steps."""
    total, masks = 0, steps.masks.flat
    for i in range(count * steps.masks.shape[1]):
        total += _count_noise_bits(masks[np.uint64(i)])
    return total


@define_intrinsic(types.int64)
def _count_noise_bits(builder: Any, mask: Any) -> Any:
    return builder.ctpop(builder.lshr(mask, I64(MAX_POSITIVES)))


def get_positive_count(options: TrainOptions) -> int:
    """The number of pairs with one input that share their negatives.

    Sharing adds variance, but little for `calibrated`, whose large gradients are computed from the counts.
    A third pair costs 0.01 on SimLex-999.
    """
    return MAX_POSITIVES if (options.arch, options.sampler) == ("skipgram", "calibrated") else 1


def compute_keep_probabilities(counts: Ints, sample: float) -> Floats:
    """The probability that subsampling keeps each word, by word2vec's formula."""
    if not sample:
        return np.ones(len(counts))
    ratio = sample * counts.sum() / counts
    probabilities: Floats = np.minimum(1, np.sqrt(ratio) + ratio)
    return probabilities


def compute_noise_probabilities(counts: Ints | Floats) -> Floats:
    weights: Floats = counts**_NOISE_POWER
    return weights / float(weights.sum())


@kernel
def sample_noise_pool(noise_cdf: Floats, offset: float, pool: Ints) -> None:
    """Fill `pool` with a systematic sample of the noise distribution. `offset` is in [0, 1)."""
    for i in range(len(pool)):
        pool[i] = search_sorted(noise_cdf, len(noise_cdf) - 1, (i + offset) / len(pool))


@kernel
def subsample_tokens(
    tokens: Ints, start: int, stop: int, keep_thresholds: Ints, seed: int
) -> tuple[int, int, int, int]:
    """Subsample `tokens` in place. `keep_thresholds` has fixed-point probabilities, with `LINE_END`'s last.

    Returns the new indices of `start`, `stop` and the end, and the number of words in [`start`, `stop`).
    """
    kept_count = new_start = new_stop = word_count = 0
    for i in range(len(tokens)):
        token = tokens[i]
        tokens[np.uint64(kept_count)] = token
        threshold = keep_thresholds[np.uint32(select_min(token, len(keep_thresholds) - 1))]
        kept_count += hash_counter(seed + i) >> 32 < threshold
        word_count += (start <= i) & (i < stop) & (token != LINE_END)
        new_start = kept_count if i < start else new_start
        new_stop = kept_count if i < stop else new_stop
    return new_start, new_stop, kept_count, word_count


@kernel
def build_windows(
    windows: ContextWindows, tokens: Ints, start: int, stop: int, window: int, max_size: int, seed: int
) -> int:
    """Fill `windows` for the centres in `tokens[start:stop]`, with random radii. Returns their count.

    A context of more than `max_size` words is split into several windows.
    """
    disable_loop_unrolling()
    count = pair_count = line_start = line_stop = 0
    for centre in range(stop):
        word = tokens[centre]
        if word == LINE_END:
            line_start = centre + 1
            continue
        while line_stop <= centre or (line_stop < len(tokens) and tokens[np.uint64(line_stop)] != LINE_END):
            line_stop += 1
        radius = 1 + ((hash_counter(seed + centre) >> 31) * window >> 32)
        left = select_max(line_start, centre - radius)
        size = select_min(line_stop, centre + radius + 1) - left - 1 if centre >= start else 0
        free_count = 0
        for i in range(size):  # one loop with no branch, since `size` is unpredictable
            count += free_count == 0
            free_count = (free_count if free_count else max_size) - 1
            windows.words[np.uint64(pair_count)] = tokens[np.uint64(left + i + (left + i >= centre))]
            pair_count += 1
            windows.centres[np.uint64(count - 1)], windows.starts[np.uint64(count)] = word, pair_count
    return count


@define_intrinsic(types.int64)
def _match_noise(builder: Any, words: Any, start: Any, word: Any) -> Any:
    """A bit mask of the noise words, from `words[start]` on, that equal `word`."""
    pointer_type = ir.VectorType(I32, NOISE_COUNT).as_pointer()
    noise = builder.load(builder.bitcast(emit_pointer(builder, I32, words, start), pointer_type), align=4)
    is_equal = builder.icmp_unsigned("==", noise, emit_splat(builder, builder.trunc(word, I32), NOISE_COUNT))
    return builder.zext(builder.bitcast(is_equal, ir.IntType(NOISE_COUNT)), I64)


@kernel
def batch_examples(
    steps: SgdSteps,
    windows: ContextWindows,
    example_count: int,
    batch_size: int,
    is_cbow: bool,
    negatives: int,
    noise: Ints,
    seed: int,
) -> int:
    """Group the examples into `steps`, and draw each step's noise. Returns the number of steps.

    The `batch_size` examples of a step are far apart in the text. If they were adjacent, their shared noise
    would update them alike, and words would become similar merely by being adjacent.
    """
    disable_loop_unrolling()
    batch_count, count = (example_count + batch_size - 1) // batch_size, 0
    subpool_size = select_min(_SUBPOOL_SIZE, len(noise))
    subpool_count, subpool = len(noise) // subpool_size, 0
    for batch in range(batch_count):
        drawn_count = 0
        subpool += batch * subpool_count >= (subpool + 1) * batch_count
        while drawn_count < negatives:
            step, bits = np.uint64(count), hash_counter(seed + count)
            for noise_index in range(NOISE_COUNT):
                draw = bits >> noise_index * _DRAW_BITS & (subpool_size - 1)
                steps.noise[step, noise_index] = noise[np.uint64(draw * subpool_count + subpool)]
            noise_mask = (1 << select_min(NOISE_COUNT, negatives - drawn_count)) - 1
            for lane in range(steps.masks.shape[1]):
                example = np.uint64(select_min(lane * batch_count + batch, example_count - 1))
                start, stop = (
                    np.int64(windows.starts[example]),
                    np.int64(windows.starts[example + np.uint64(1)]),
                )
                word, positive_count = np.int64(windows.centres[example]), 1 if is_cbow else stop - start
                for index in range(MAX_POSITIVES):
                    context_word = windows.words[np.uint64(select_min(start + index, stop - 1))]
                    steps.positives[step, lane, index] = word if is_cbow else context_word
                    steps.weights[step, lane, index] = 1
                steps.weights[step, lane, MAX_POSITIVES] = positive_count
                if is_cbow:
                    word, second_word = np.int64(windows.words[np.uint64(start)]), np.int64(0)
                    for index in range(start + 1, stop):
                        context_word = windows.words[np.uint64(index)]
                        second_word = select_max(second_word, select_min(word, context_word))
                        word = select_max(word, context_word)
                    steps.window_ids[step, lane] = example
                    steps.second_inputs[step, lane] = second_word if second_word else word
                steps.inputs[step, lane] = word
                matches = _match_noise(steps.noise, NOISE_COUNT * count, steps.positives[step, lane, 0])
                positive_mask = 0 if drawn_count else (1 << positive_count) - 1
                is_padding = lane * batch_count + batch >= example_count
                mask = (noise_mask & ~matches) << MAX_POSITIVES | positive_mask
                steps.masks[step, lane] = 0 if is_padding else mask
            count += 1
            drawn_count += NOISE_COUNT
    return count

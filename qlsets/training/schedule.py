"""Dividing training into blocks and rounds. The sizes depend on the corpus and options, not on threads."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qlsets.training.checkpoint import TrainingStats
from qlsets.training.corpus import Corpus
from qlsets.training.kernels.rounds import RoundBatch, allocate_counters
from qlsets.training.kernels.steps import NOISE_COUNT
from qlsets.training.options import TrainOptions

_MAX_BLOCK_SIZE = 16_384  # tokens, at the default window and negatives: a few milliseconds of work
_MIN_BLOCK_SIZE = 512  # below this, copying and merging cost more than training
# Blocks do not see the updates of the others in their round, so a run needs many rounds. Blocks shrink until
# _MIN_ROUNDS rounds have _TARGET_REPLICAS each; only a longer run has more. Twice as many lower quality.
_MIN_ROUNDS, _TARGET_REPLICAS, _MAX_REPLICAS = 512, 8, 32
_MAX_NOISE_POOL_SIZE = 2048  # the words in a block's pool of noise; a power of two, up to 4,096
_TOKENS_PER_NOISE_WORD = 2  # a smaller block has a smaller pool, since each word of the pool is copied
_MARGIN_WINDOWS = 8  # windows read beyond a block, so that one remains after subsampling
# A thread's work between progress reports, checkpoints and interrupts, in full blocks at the default `dim`.
_BLOCKS_PER_THREAD = 8
# The learning rate decays as 1 - t ** power, since a few epochs leave words undertrained, especially in CBOW,
# which has one example per window.
_DECAY_POWERS = {"skipgram": 3, "cbow": 6}
_GOLDEN_RATIO_CONJUGATE = (math.sqrt(5) - 1) / 2  # its multiples modulo 1 are a low-discrepancy sequence


class RoundPlan(NamedTuple):
    """An epoch has `round_count` rounds of `replica_count` blocks of `block_size` tokens.

    Only `thread_count` and `rounds_per_batch` depend on the threads, and they do not affect the result.
    """

    round_count: int
    replica_count: int
    block_size: int
    margin: int
    noise_pool_size: int
    thread_count: int
    rounds_per_batch: int


def _round_down_to_power_of_two(number: int) -> int:
    return 1 << (max(1, number).bit_length() - 1)


def plan_rounds(token_count: int, options: TrainOptions) -> RoundPlan:
    defaults, token_cost = TrainOptions(), options.window * math.ceil(options.negatives / NOISE_COUNT)
    max_block_size = min(_MAX_BLOCK_SIZE, defaults.window * _MAX_BLOCK_SIZE // token_cost + 1)
    min_block_size = min(_MIN_BLOCK_SIZE, max_block_size)
    round_size = min(token_count, token_count * options.epochs // _MIN_ROUNDS)
    replica_count = max(round_size // max_block_size, min(round_size // min_block_size, _TARGET_REPLICAS))
    replica_count = _round_down_to_power_of_two(min(replica_count, _MAX_REPLICAS))
    block_size = min(max(round_size // replica_count, min_block_size), max_block_size)
    round_count = math.ceil(token_count / (block_size * replica_count))
    pool_size = _round_down_to_power_of_two(max(block_size, _MIN_BLOCK_SIZE) // _TOKENS_PER_NOISE_WORD)
    block_size = math.ceil(token_count / (round_count * replica_count))
    # While one thread trains each block, as many more prepare the next round's blocks.
    thread_count = min(options.thread_count, replica_count * (2 if replica_count >= _TARGET_REPLICAS else 1))
    tokens_per_thread = _BLOCKS_PER_THREAD * max_block_size * min(1, defaults.dimensions / options.dimensions)
    return RoundPlan(
        round_count,
        replica_count,
        block_size,
        _MARGIN_WINDOWS * options.window,
        min(pool_size, _MAX_NOISE_POOL_SIZE),
        thread_count,
        math.ceil(tokens_per_thread * thread_count / (block_size * replica_count)),
    )


def iter_batches(
    corpus: Corpus, options: TrainOptions, plan: RoundPlan, first_round: int
) -> Iterator[tuple[int, RoundBatch]]:
    """Each batch from `first_round` on, with the number of rounds that are complete after it.

    A batch lies within one epoch, whose blocks depend only on the seed, so resuming is deterministic.
    """
    round_count, replica_count = plan.round_count, plan.replica_count
    block_count = round_count * replica_count
    for epoch in range(first_round // round_count, options.epochs):
        rng = np.random.default_rng([options.seed, epoch + 1])
        starts = np.minimum(rng.permutation(block_count) * plan.block_size, corpus.size)
        noise_offsets = (rng.random() + _GOLDEN_RATIO_CONJUGATE * np.arange(block_count)) % 1
        seeds = rng.integers(1 << 62, size=(block_count, 4))
        progress = (epoch + (np.arange(round_count) + 0.5) / round_count) / options.epochs
        rates = np.repeat(options.lr * (1 - progress ** _DECAY_POWERS[options.arch]), replica_count)
        for start in range(max(0, first_round - epoch * round_count), round_count, plan.rounds_per_batch):
            stop = min(start + plan.rounds_per_batch, round_count)
            blocks = slice(start * replica_count, stop * replica_count)
            tokens, bounds = corpus.read_blocks(starts[blocks], plan.block_size, plan.margin)
            stats = np.zeros((len(tokens), len(TrainingStats._fields)))
            arrays = seeds[blocks], noise_offsets[blocks], rates[blocks], stats, allocate_counters()
            yield epoch * round_count + stop, RoundBatch(tokens, bounds, *arrays)

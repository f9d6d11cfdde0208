"""Counting co-occurring word pairs, in memory proportional to the number of distinct pairs.

The corpus is processed one segment at a time. Its positions are sorted by word, so that one word's neighbours
accumulate in a dense row that stays in the CPU cache. The row is then stored sparsely.
"""

import mmap
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from qlsets.core.arrays import Floats, Ints
from qlsets.core.errors import format_count
from qlsets.core.jit import KernelInt, kernel, prefetch_byte, select_min
from qlsets.core.memory import require_memory
from qlsets.core.progress import Progress, report_progress
from qlsets.core.threads import run_parallel
from qlsets.training.corpus import LINE_END, Corpus
from qlsets.training.options import TrainOptions

_MEMORY_HINT = "raise min_count, lower window or cooccur, or use sampler=standard, which counts no pairs"
_BAND_COUNT = 128  # a band is one job, and the unit of copying
_ENTRY_SIZE = 8  # per pair in a band, and per token and its position in a segment
_SEGMENT_SIZE_RANGE = 20_000_000, 160_000_000  # minimum and maximum co-occurrences per segment
_PREFETCH_DISTANCE, _PREFETCH_RADIUS = 12, 20  # positions ahead, and bytes on each side
_MIN_WEIGHT = 1e-30  # the weight beyond `window`: nonzero so that the pair is stored, but negligible


class PairBand(NamedTuple):
    """The pairs of the words from `first_word` on, each with itself and with more frequent words.

    Word `first_word + i` has the partners `columns[starts[i]:starts[i + 1]]`. A pair's weight is the sum of
    (window + 1 - distance) / window over its co-occurrences.
    """

    first_word: int
    starts: Ints
    columns: Ints
    weights: Floats

    @property
    def words(self) -> Ints:
        return np.arange(self.first_word, self.first_word + len(self.starts) - 1)


def allocate_pages(size: int, dtype: Any) -> Any:
    """An array in an anonymous mapping: only written pages use memory, and freeing returns them to the OS."""
    try:
        return np.frombuffer(mmap.mmap(-1, size * dtype.itemsize, access=mmap.ACCESS_COPY), dtype)
    except OSError as error:
        raise MemoryError from error


def count_pairs(corpus: Corpus, options: TrainOptions) -> list[PairBand]:
    word_count, max_distance = len(corpus.words), options.cooccur_distance
    distance_weights = np.maximum(_MIN_WEIGHT, 1 - np.arange(-1, max_distance) / options.window)
    cumulative_counts = np.cumsum(corpus.counts)
    quantiles = np.searchsorted(cumulative_counts, np.linspace(0, cumulative_counts[-1], _BAND_COUNT))
    ranges = pairwise(np.unique([0, *quantiles, word_count]).tolist())
    empty_arrays = np.zeros(0, np.uint32), np.zeros(0, np.float32)
    bands = [PairBand(start, np.zeros(stop - start + 1, np.int64), *empty_arrays) for start, stop in ranges]
    thread_count = min(options.thread_count, len(bands))
    dense_rows = np.zeros((thread_count, word_count + 1))

    def add_segment(start: int, stop: int) -> None:
        tokens, first, last = corpus.read(start, stop, max_distance)
        positions, bounds = np.empty(last - first, np.uint32), np.zeros(word_count + 3, np.uint32)
        _sort_positions(tokens, first, last, bounds, positions)
        max_new_pairs = 2 * max_distance * np.diff(bounds).astype(np.int64)

        def add_band(thread_index: int, index: int) -> None:
            old_band, row = bands[index], dense_rows[thread_index]
            max_partners = np.diff(old_band.starts) + max_new_pairs[old_band.words] + 1
            capacity = 1 + np.minimum(old_band.words + 1, max_partners).sum()
            columns, weights = (allocate_pages(capacity, array.dtype) for array in empty_arrays)
            new_band = PairBand(old_band.first_word, np.zeros_like(old_band.starts), columns, weights)
            _accumulate_pairs(old_band, new_band, tokens, bounds, positions, distance_weights, row)
            pair_count = new_band.starts[-1]
            bands[index] = new_band._replace(columns=columns[:pair_count], weights=weights[:pair_count])

        run_parallel(range(len(bands)), add_band, thread_count, lambda: report_position(start))

    def report_position(position: int) -> None:
        detail = format_count(get_pair_count(bands), "pair")
        report_progress(Progress("counting pairs", position, corpus.size, detail))

    position = 0
    while position < corpus.size:
        # Each segment copies the pairs so far, so segments grow with them.
        length = int(np.clip(get_pair_count(bands), *_SEGMENT_SIZE_RANGE)) // max_distance
        length = min(length, corpus.size - position)
        new_pair_count = min(length * max_distance, word_count * (word_count + 1) // 2)
        require_memory(_ENTRY_SIZE * (length + new_pair_count), "the pairs of words", _MEMORY_HINT)
        add_segment(position, position + length)
        position += length
    report_position(position)
    return bands


def get_pair_count(bands: list[PairBand]) -> int:
    return sum(len(band.columns) for band in bands)


@kernel
def _sort_positions(tokens: Ints, start: int, stop: int, bounds: Ints, positions: Ints) -> None:
    """Counting sort: word w occurs at `positions[bounds[w]:bounds[w + 1]]`. `LINE_END` sorts last."""
    word_count = len(bounds) - 3
    for i in range(start, stop):
        bounds[select_min(tokens[i], word_count) + 2] += 1
    for word in range(2, len(bounds)):
        bounds[word] += bounds[word - 1]
    for i in range(start, stop):
        word = select_min(tokens[i], word_count) + 1
        positions[bounds[word]] = i
        bounds[word] += 1


@kernel
def _accumulate_pairs(
    old_band: PairBand,
    new_band: PairBand,
    tokens: Ints,
    bounds: Ints,
    positions: Ints,
    distance_weights: Floats,
    row: Floats,
) -> None:
    """Fill `new_band` with the pairs of `old_band` and of one segment. `row` is zero before and after."""
    count = 0
    for index in range(len(old_band.starts) - 1):
        word = old_band.first_word + index
        start = count
        # A word co-occurs with itself. The next cell absorbs all rarer words, which avoids a branch.
        row[word], row[word + 1] = _MIN_WEIGHT, 1
        new_band.columns[count] = word
        count += 1
        for i in range(old_band.starts[index], old_band.starts[index + 1]):
            partner = old_band.columns[np.uint64(i)]
            new_band.columns[np.uint64(count)] = partner
            count += partner != word
            row[partner] = old_band.weights[np.uint64(i)]
        for i in range(np.int64(bounds[word]), np.int64(bounds[word + 1])):
            future_index = np.uint64(select_min(i + _PREFETCH_DISTANCE, len(positions) - 1))
            future_position = np.int64(positions[future_index])
            prefetch_byte(tokens, 4 * future_position - _PREFETCH_RADIUS)
            prefetch_byte(tokens, 4 * future_position + _PREFETCH_RADIUS)
            position = np.int64(positions[np.uint64(i)])
            for side in range(2):
                direction = 2 * side - 1
                distance_limit: KernelInt = len(tokens) - position if side else position + 1
                for distance in range(1, select_min(len(distance_weights), distance_limit)):
                    token = tokens[np.uint64(position + direction * distance)]
                    if token == LINE_END:
                        break
                    cell = np.uint64(select_min(token, word + 1))
                    new_band.columns[np.uint64(count)] = cell
                    count += row[cell] == 0
                    row[cell] += distance_weights[distance]
        for i in range(start, count):
            partner = new_band.columns[np.uint64(i)]
            new_band.weights[np.uint64(i)] = row[partner]
            row[partner] = 0
        row[word + 1] = 0
        new_band.starts[index + 1] = count

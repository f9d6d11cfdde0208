"""An index of co-occurring pairs, for the true-negative samplers.

A pair is stored in the row of its rarer word. Rare words have few partners, and frequent words have few that
are more frequent, so the most queried rows are small enough to stay in the CPU cache.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from qlsets.core.arrays import Floats, Ints
from qlsets.core.jit import (
    I32,
    I64,
    LANES,
    KernelInt,
    define_intrinsic,
    emit_pointer,
    emit_shuffle,
    emit_splat,
    inline_kernel,
    kernel,
)
from qlsets.core.progress import Progress, report_progress
from qlsets.core.threads import run_parallel
from qlsets.training.corpus import Corpus
from qlsets.training.kernels.pairs import PairBand, count_pairs
from qlsets.training.kernels.steps import (
    MAX_POSITIVES,
    compute_keep_probabilities,
    compute_noise_probabilities,
)
from qlsets.training.options import TrainOptions

_BITS_PER_PAIR = 16
_MIN_ROW_BITS = 512  # per row: a cache line, to avoid false sharing
_PAIRS_PER_BUCKET = 5
# A pair's weight is one byte: code c means 2 ** (_MAX_LOG_WEIGHT - c / _CODES_PER_OCTAVE), or `NO_WEIGHT`.
_MAX_LOG_WEIGHT, _CODES_PER_OCTAVE, NO_WEIGHT = 26, 7, 255
RECIPROCALS = np.append(2 ** (np.arange(NO_WEIGHT) / _CODES_PER_OCTAVE - _MAX_LOG_WEIGHT), 0).astype(
    np.float32
)
_EMPTY_CELL = 0xFFFF
_FIXED_POINT_SCALE = 1 << 20  # weights are summed in fixed point, so the order has no effect


class CooccurrenceBitmap(NamedTuple):
    """A bit for each pair. A row shorter than its word's rank wraps around, so partners may share a bit.

    A collision can only make a true negative appear to co-occur, never the reverse. A word's entry in `rows`
    is its row's offset times 256, plus the base-2 logarithm of its length.
    """

    rows: Ints
    bits: Ints


class CalibrationTable(NamedTuple):
    """The negative weight that a pair loses: input_factors[w] * positive_factors[c] / weight(w, c).

    A row consists of buckets of eight cells. A cell is a tag byte, which distinguishes partners, and a weight
    byte. If tags collide or a bucket is full, the pair with the greater weight is kept.
    """

    rows: Ints
    cells: Ints
    input_factors: Floats
    positive_factors: Floats


class CooccurrenceIndex(NamedTuple):
    """`pair_fraction` is the fraction of all pairs of distinct words that co-occur."""

    bitmap: CooccurrenceBitmap
    calibration: CalibrationTable
    pair_fraction: float

    @staticmethod
    def create_empty() -> CooccurrenceIndex:
        """The index for the standard sampler, which tests no pairs."""
        rows, factors = np.zeros(0, np.int64), np.zeros(0, np.float32)
        calibration = CalibrationTable(rows, np.zeros(0, np.uint16), factors, factors)
        return CooccurrenceIndex(CooccurrenceBitmap(rows, np.zeros(0, np.uint8)), calibration, 0.0)


def _lay_out_rows(target_lengths: Floats, max_lengths: Floats, min_length: int) -> tuple[Ints, int]:
    """The packed offset and power-of-two length of each row, and the total length."""
    lengths = np.maximum(min_length, np.minimum(target_lengths, max_lengths))
    powers = np.ceil(np.log2(lengths)).astype(np.int64)
    ends = np.cumsum(1 << powers)
    return (ends - (1 << powers)) << 8 | powers, int(ends[-1])


def index_pairs(corpus: Corpus, options: TrainOptions) -> CooccurrenceIndex:
    """Build the index for `options.sampler`. Only calibrated skip-gram needs the calibration cells."""
    bands, counts = count_pairs(corpus, options), corpus.counts
    is_calibrated = options.sampler == "calibrated" and options.arch == "skipgram"
    partner_counts = np.concatenate([np.diff(band.starts) for band in bands]).astype(float)
    ranks = np.arange(1.0, len(counts) + 1)
    bit_rows, bit_count = _lay_out_rows(_BITS_PER_PAIR * partner_counts, ranks, _MIN_ROW_BITS)
    cell_rows, bucket_count = _lay_out_rows(partner_counts / _PAIRS_PER_BUCKET, ranks / LANES, 1)
    cell_count = bucket_count * LANES * is_calibrated
    bitmap = CooccurrenceBitmap(bit_rows, np.zeros(bit_count // 8, np.uint8))
    factors = np.zeros((2, len(counts)), np.float32)
    calibration = CalibrationTable(cell_rows, np.empty(cell_count, np.uint16), factors[0], factors[1])
    keep_probabilities = compute_keep_probabilities(counts, options.sample)
    thread_count = min(options.thread_count, len(bands))
    totals = np.zeros((thread_count, len(counts)), np.int64)
    indexed_bands: list[int] = []

    pending_bands, band_count = dict(enumerate(bands)), len(bands)
    bands.clear()

    def index_band(thread_index: int, index: int) -> None:
        band = pending_bands.pop(index)  # free each band as it is indexed, to limit peak memory
        codes = np.rint((_MAX_LOG_WEIGHT - np.log2(band.weights)) * _CODES_PER_OCTAVE)
        codes = np.clip(codes, 0, NO_WEIGHT).astype(np.uint8)
        _insert_band(band, codes, bitmap, calibration, keep_probabilities, totals[thread_index])
        indexed_bands.append(band.first_word)

    def report_bands() -> None:
        report_progress(Progress("indexing pairs", len(indexed_bands), band_count))

    run_parallel(range(band_count), index_band, thread_count, report_bands)
    factors[0] = options.negatives * totals.sum(axis=0) / _FIXED_POINT_SCALE
    factors[1] = compute_noise_probabilities(counts) / keep_probabilities
    pair_fraction = float((partner_counts - 1).sum() / max(1, (ranks - 1).sum()))
    return CooccurrenceIndex(bitmap, calibration, pair_fraction)


@inline_kernel
def compute_offset(row: int, partner: KernelInt) -> KernelInt:
    """The offset of `partner` in `row`. Rows are in order, so a pair's row is the greater of its words'."""
    return (row >> 8) + (partner & ((1 << (row & 63)) - 1))


@inline_kernel
def _compute_tag(row: int, partner: KernelInt) -> KernelInt:
    return (partner >> (row & 63) & 255) << 8


@inline_kernel
def get_bit(bits: Ints, offset: KernelInt) -> KernelInt:
    return np.int64(bits[np.uint64(offset >> 3)]) >> (offset & 7) & 1


@kernel
def _insert_band(
    band: PairBand,
    codes: Ints,
    bitmap: CooccurrenceBitmap,
    calibration: CalibrationTable,
    keep_probabilities: Floats,
    totals: Ints,
) -> None:
    for index in range(len(band.starts) - 1):
        word = band.first_word + index
        bit_row, cell_row = bitmap.rows[word], calibration.rows[word]
        total: KernelInt = 0
        for i in range(LANES << (cell_row & 63) if len(calibration.cells) else 0):
            calibration.cells[np.uint64(LANES * (cell_row >> 8) + i)] = _EMPTY_CELL
        for i in range(band.starts[index], band.starts[index + 1]):
            partner, weight = band.columns[np.uint64(i)], band.weights[np.uint64(i)]
            offset = compute_offset(bit_row, partner)
            bitmap.bits[np.uint64(offset >> 3)] |= 1 << (offset & 7)
            if not len(calibration.cells):
                continue
            total += np.int64(_FIXED_POINT_SCALE * keep_probabilities[partner] * weight)
            partner_weight = np.int64(_FIXED_POINT_SCALE * keep_probabilities[word] * weight)
            totals[partner] += partner_weight * (partner != word)
            # A bucket is sorted by weight, so the lowest weight is evicted.
            cell = _compute_tag(cell_row, partner) | codes[np.uint64(i)]
            bucket = LANES * compute_offset(cell_row, partner)
            for lane in range(LANES):
                stored_cell = np.int64(calibration.cells[np.uint64(bucket + lane)])
                is_heavier = cell & 255 < stored_cell & 255
                calibration.cells[np.uint64(bucket + lane)] = cell if is_heavier else stored_cell
                cell = stored_cell if is_heavier else cell
        totals[word] += total


@define_intrinsic()
def compute_pair_offsets(
    builder: Any, rows: Any, cell_rows: Any, noise: Any, word: Any, positives: Any, offsets: Any, index: Any
) -> None:
    """Write vector `index` of `offsets` for one example: `compute_offset` for all its targets at once.

    `noise` has two vectors: the noise words, and their rows. A noise word's lane receives its pair's bit
    offset. A positive's lane receives its pair's bucket times 256, plus its tag.
    """
    vector_type = ir.VectorType(I64, LANES)

    def blend_lanes(positive_values: Any, noise_values: Any) -> Any:
        indices = [lane + LANES * (lane >= MAX_POSITIVES) for lane in range(LANES)]
        return emit_shuffle(builder, positive_values, noise_values, indices)

    def load_row(array: Any, element: Any) -> Any:
        return builder.load(emit_pointer(builder, I64, array, element))

    targets, target_rows = (
        builder.load(emit_pointer(builder, vector_type, noise, element), align=8) for element in (0, 1)
    )
    for lane in range(MAX_POSITIVES):
        positive = builder.zext(builder.load(emit_pointer(builder, I32, positives, lane)), I64)
        targets = builder.insert_element(targets, positive, I32(lane))
        target_rows = builder.insert_element(target_rows, load_row(cell_rows, positive), I32(lane))
    words = emit_splat(builder, word, LANES)
    word_rows = blend_lanes(
        *(emit_splat(builder, load_row(array, word), LANES) for array in (cell_rows, rows))
    )
    is_rarer = builder.icmp_signed(">", words, targets)
    row, partner = builder.select(is_rarer, word_rows, target_rows), builder.select(is_rarer, targets, words)
    power = builder.and_(row, vector_type([63] * LANES))
    tag = builder.lshr(partner, power)
    row_start = builder.lshr(row, vector_type([8] * LANES))
    offset = builder.add(row_start, builder.sub(partner, builder.shl(tag, power)))
    tag_byte = builder.and_(tag, vector_type([255] * LANES))
    result = blend_lanes(builder.or_(builder.shl(offset, vector_type([8] * LANES)), tag_byte), offset)
    builder.store(result, emit_pointer(builder, vector_type, offsets, index), align=8)

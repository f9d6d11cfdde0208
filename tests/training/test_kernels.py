"""Each kernel against a slow reference implementation."""

from collections import Counter

import numpy as np
import pytest

from qlsets.training.corpus import LINE_END, open_corpus
from qlsets.training.kernels import pairs, sgd
from qlsets.training.kernels.index import index_pairs
from qlsets.training.kernels.rows import Replicas, allocate_rows, fill_replica, merge_row_range
from qlsets.training.kernels.samplers import FilterBuffers, drop_false_negatives
from qlsets.training.kernels.steps import (
    ContextWindows,
    SgdSteps,
    batch_examples,
    build_windows,
    compute_keep_probabilities,
    compute_noise_probabilities,
    count_negatives,
    sample_noise_pool,
    subsample_tokens,
)
from qlsets.training.options import TrainOptions


def build_steps(tokens, word_count, window=5, negatives=5, batch_size=6, is_cbow=False, positive_count=2):
    """The SGD steps for `tokens`, their count, and the context windows."""
    max_size = 2 * window if is_cbow else positive_count
    windows = ContextWindows.allocate(2 * window * len(tokens), max_size)
    example_count = build_windows(windows, np.array(tokens, np.uint32), 0, len(tokens), window, max_size, 1)
    steps = SgdSteps.allocate(example_count * -(-negatives // 5), max(2, batch_size))
    noise = np.random.default_rng(0).integers(word_count, size=1024).astype(np.uint32)
    return (
        steps,
        batch_examples(steps, windows, example_count, batch_size, is_cbow, negatives, noise, 2),
        windows,
    )


def run_reference_sgd(steps, count, windows, is_cbow, inputs, outputs, rate):
    loss = 0
    for step in range(count):
        contexts = [
            windows.words[windows.starts[window_id] : windows.starts[window_id + 1]]
            for window_id in steps.window_ids[step]
        ]
        rows = contexts if is_cbow else steps.inputs[step, :, None]
        hidden = np.array([inputs[word_ids].mean(axis=0) for word_ids in rows])
        targets = np.array([[*positives, *steps.noise[step]] for positives in steps.positives[step]])
        weights = (steps.masks[step, :, None] >> np.arange(7) & 1).astype(float)
        labels = weights * (np.arange(7) < 2)
        weights *= steps.weights[step][:, np.arange(7).clip(max=2)]
        scores = np.einsum("id,itd->it", hidden, outputs[targets])
        loss += (weights * np.logaddexp(0, scores) - labels * scores).sum()
        gradients = rate * np.maximum(-3, labels - weights / (1 + np.exp(-scores)))
        for word_ids, update in zip(rows, np.einsum("it,itd->id", gradients, outputs[targets]), strict=True):
            np.add.at(inputs, word_ids, update)
        np.add.at(outputs, targets, gradients[:, :, None] * hidden[:, None])
    return loss


@pytest.mark.parametrize(("is_cbow", "positive_count"), [(False, 1), (False, 2), (True, 1)])
@pytest.mark.parametrize(
    ("dim", "negatives", "batch_size"), [(1, 1, 6), (7, 5, 1), (100, 6, 6), (256, 5, 6), (301, 13, 6)]
)
def test_sgd_matches_the_reference(dim, negatives, batch_size, is_cbow, positive_count):
    """A step's later examples see its earlier updates in the kernel; a small rate makes that negligible."""
    rng = np.random.default_rng(dim)
    steps, count, windows = build_steps(
        rng.permutation(60), 60, 5, negatives, batch_size, is_cbow, positive_count
    )
    steps.weights[..., :2] = rng.choice([1, 2, 30], steps.positives.shape)
    steps.masks[:] &= rng.choice([127, 85, 1], steps.masks.shape).astype(np.uint8)
    rows, scratch = allocate_rows(120, dim), sgd.allocate_scratch(dim, 6)
    rows[:, :dim] = rng.normal(size=(120, dim)) * dim**-0.25
    row_map = rng.permutation(120).astype(np.uint32).reshape(60, 2)
    initial_rows, expected = rows[row_map.T], rows[row_map.T].astype(float)
    expected_loss = run_reference_sgd(steps, count, windows, is_cbow, *expected, 0.001)
    shape = sgd.create_step_shape(rows, is_cbow, positive_count)
    sgd.run_sgd_steps(steps, count, windows, shape, rows, row_map, 0.001, scratch)
    np.testing.assert_allclose(rows[row_map.T], expected, atol=np.abs(expected - initial_rows).max() / 200)
    assert sgd.pop_loss(scratch)[0] == pytest.approx(expected_loss, rel=1e-3)


@pytest.mark.parametrize("job_count", [1, 3])
def test_merge_sums_orthogonal_updates_and_scales_parallel_updates(job_count):
    weights, replicas = allocate_rows(6, 4) + 1, Replicas.allocate(4, 3, 4)
    replicas.row_ids[:] = LINE_END
    replicas.row_ids[:, :2], replicas.row_ids[2, 2] = [1, 3], 5
    replicas.rows[:] = 1
    replicas.rows[:, 0, :4] += np.eye(4)
    replicas.rows[:, 1, 0] += 1
    replicas.rows[2, 2, 3] += 7
    for job in range(job_count):
        merge_row_range(weights, replicas, job, job_count, np.zeros((2, 4), np.int64))
    assert (weights[1::2, :4] - 1).tolist() == [[1, 1, 1, 1], [1.5, 0, 0, 0], [0, 0, 0, 7]]
    assert (weights[::2] == 1).all()


def test_a_replica_holds_both_rows_of_its_words_and_the_outputs_of_its_noise():
    weights, replicas = allocate_rows(200, 3), Replicas.allocate(1, 9, 3)
    weights[:, 0] = np.arange(200)
    row_bitmap, row_map = np.zeros(4, np.int64), np.zeros((100, 2), np.uint32)
    tokens, noise = np.array([31, LINE_END, 99, 31], np.uint32), np.array([0, 31, 32], np.uint32)
    fill_replica(weights, tokens, noise, row_bitmap, row_map, replicas.row_ids[0], replicas.rows[0])
    assert replicas.row_ids[0, :7].tolist() == [1, 62, 63, 65, 198, 199, LINE_END]
    assert replicas.rows[0, row_map[[31, 99]].ravel(), 0].tolist() == [62, 63, 198, 199]
    assert not row_bitmap.any()


@pytest.mark.parametrize("batch_size", [1, 6])
@pytest.mark.parametrize("negatives", [1, 5, 12])
def test_windows_stay_within_a_line_and_decay_with_distance(batch_size, negatives):
    tokens = [LINE_END if position % 100 == 99 else position for position in range(3000)]
    steps, count, _ = build_steps(tokens, 1 << 30, 4, negatives, batch_size)
    step, lane, index = np.nonzero(steps.masks[:, :, None] >> np.arange(2) & 1)
    inputs, positives = steps.inputs[step, lane].astype(int), steps.positives[step, lane, index].astype(int)
    assert (inputs // 100 == positives // 100).all()
    assert (np.diff(steps.inputs[: count - 9, :batch_size]) > 400).all()
    distances = Counter((inputs - positives).tolist())
    assert (np.bitwise_count(steps.masks >> 2) * steps.weights[..., 2]).sum() == negatives * distances.total()
    expected = {side * d: 30 * (99 - d) * (5 - d) / 4 for d in range(1, 5) for side in (-1, 1)}
    assert distances == pytest.approx(expected, rel=0.1)


def test_noise_follows_the_counts_to_the_power_three_quarters():
    counts = np.array([10_000, 625, 81, 16, 16, 1])
    words = np.empty(1169, np.uint32)
    sample_noise_pool(np.cumsum(compute_noise_probabilities(counts)), 0.5, words)
    assert np.bincount(words).tolist() == [1000, 125, 27, 8, 8, 1]


def test_subsampling_keeps_rare_words_and_line_ends():
    probabilities = compute_keep_probabilities(np.array([900, 100]), 0.1)
    assert probabilities == pytest.approx([1 / 3 + 1 / 9, 1])
    tokens = np.tile(np.array([0, 1, LINE_END], np.uint32), 9000)
    keep_thresholds = (np.append(probabilities, 1) * 2**31).astype(np.uint32)
    start, stop, kept_count, word_count = subsample_tokens(tokens, 300, 600, keep_thresholds, 1)
    assert Counter(tokens[:kept_count].tolist()) == {
        0: pytest.approx(4000, rel=0.04),
        1: 9000,
        LINE_END: 9000,
    }
    assert word_count == 200
    assert np.count_nonzero(tokens[:start] == 1) == np.count_nonzero(tokens[start:stop] == 1) == 100


def compute_reference_weights(corpus, lines, window, max_distance):
    rows = {word: row for row, word in enumerate(corpus.words)}
    weights = Counter()
    for line in lines:
        word_ids = [rows[word] for word in line if word in rows]
        for position, word in enumerate(word_ids):
            for distance, partner in enumerate(word_ids[position + 1 : position + 1 + max_distance], 1):
                weights[word, partner] += max(0, window + 1 - distance) / window
                weights[partner, word] += max(0, window + 1 - distance) / window
    return weights


@pytest.mark.parametrize("segment_size", [20_000, 10**8])
def test_pair_counts(zipf_lines, monkeypatch, segment_size):
    monkeypatch.setattr(pairs, "_SEGMENT_SIZE_RANGE", (segment_size, segment_size))
    options = TrainOptions(window=2, cooccur=4, min_count=2)
    with open_corpus(zipf_lines, options) as corpus:
        bands = pairs.count_pairs(corpus, options)
    weights = compute_reference_weights(corpus, zipf_lines, 2, 4)
    expected = {(word, word): 0 for word in range(len(corpus.words))}
    expected |= {pair: weight for pair, weight in weights.items() if pair[0] >= pair[1]}
    actual = {}
    for band in bands:
        words = np.repeat(band.words, np.diff(band.starts)).tolist()
        actual |= zip(zip(words, band.columns.tolist(), strict=True), band.weights.tolist(), strict=True)
    assert pairs.get_pair_count(bands) == len(actual)
    assert actual == pytest.approx(expected)


def test_calibration_adds_the_dropped_negative_weight_to_each_pair(zipf_lines):
    options = TrainOptions(min_count=1)
    with open_corpus(zipf_lines, options) as corpus:
        index = index_pairs(corpus, options)
        steps, count, _ = build_steps(corpus.read(0, 3000)[0], len(corpus.words))
    draw_count, original_masks = count_negatives(steps, count), steps.masks.copy()
    drop_false_negatives(steps, count, index, False, FilterBuffers.allocate(steps))
    dropped_count = draw_count - count_negatives(steps, count)

    weights = compute_reference_weights(corpus, zipf_lines, 5, 5)
    keep_probabilities, noise = (
        compute_keep_probabilities(corpus.counts, 0.001),
        compute_noise_probabilities(corpus.counts),
    )
    totals = Counter()
    for (word, partner), weight in weights.items():
        totals[word] += keep_probabilities[partner] * weight
    errors, cooccurring_count = [], 0
    for example in zip(*np.nonzero(original_masks), strict=True):
        word, positives = int(steps.inputs[example]), steps.positives[example].tolist()
        for positive, weight in zip(positives, steps.weights[example][:2], strict=True):
            pair_weight = keep_probabilities[positive] * weights[word, positive]
            errors.append(abs((weight - 1) * pair_weight / (5 * noise[positive] * totals[word]) - 1))
        noise_words = [partner for partner in steps.noise[example[0]].tolist() if partner != positives[0]]
        cooccurring_count += sum((word, partner) in weights or word == partner for partner in noise_words)
    assert np.quantile(errors, 0.98) < 0.06
    # The index has at least 16 bits for each pair, so at most one true negative in 16 shares a set bit.
    assert cooccurring_count <= dropped_count <= cooccurring_count + (draw_count - cooccurring_count) / 16
    word_count = len(corpus.words)
    assert index.pair_fraction == pytest.approx(
        sum(a != b for a, b in weights) / (word_count * (word_count - 1))
    )

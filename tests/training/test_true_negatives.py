"""The guarantee: no pair that co-occurs is ever trained as a negative."""

import numpy as np
import pytest

import qlsets
from qlsets.training import schedule, word2vec
from qlsets.training.corpus import open_corpus
from qlsets.training.kernels.index import index_pairs
from qlsets.training.options import TrainOptions


def compute_cooccurrence(corpus, lines, max_distance):
    rows = {word: row for row, word in enumerate(corpus.words)}
    cooccurs = np.eye(len(rows), dtype=bool)
    for line in lines:
        word_ids = [rows[word] for word in line if word in rows]
        for distance in range(1, max_distance + 1):
            cooccurs[word_ids[distance:], word_ids[:-distance]] = cooccurs[
                word_ids[:-distance], word_ids[distance:]
            ] = True
    return cooccurs


def create_trainer(corpus, options):
    trainer = word2vec.Word2Vec(corpus, options)
    return trainer, None if options.sampler == "standard" else index_pairs(corpus, options)


@pytest.mark.parametrize("arch", ["skipgram", "cbow"])
@pytest.mark.parametrize("sampler", ["calibrated", "strict", "standard"])
@pytest.mark.parametrize("settings", [{}, {"window": 2, "cooccur": 9, "negatives": 7}, {"window": 9}])
def test_no_step_contains_a_false_negative(zipf_lines, monkeypatch, arch, sampler, settings):
    options = TrainOptions(arch=arch, sampler=sampler, dim=8, epochs=1, min_count=2, **settings)
    false_counts, true_counts = [], []

    def record_negatives(batch, settings, weights, replicas, workspace, *arguments):
        assert len(batch.tokens) == 1  # so the workspace holds all steps afterwards
        steps, windows = workspace.steps, workspace.windows
        steps.masks[:] = 0
        run_rounds(batch, settings, weights, replicas, workspace, *arguments)
        step, lane, noise_index = np.nonzero(steps.masks[:, :, None] >> np.arange(2, 7) & 1)
        is_false = cooccurs[steps.inputs[step, lane], steps.noise[step, noise_index]]
        if arch == "cbow":  # a false negative co-occurs with every word of the context
            start, stop = (windows.starts[steps.window_ids[step, lane] + end] for end in (0, 1))
            context = np.minimum(start[:, None] + np.arange(2 * options.window), stop[:, None] - 1)
            is_false = cooccurs[windows.words[context], steps.noise[step, noise_index, None]].all(axis=1)
        false_counts.append(is_false.sum())
        true_counts.append((~is_false).sum())

    run_rounds = word2vec.run_rounds
    monkeypatch.setattr(word2vec, "run_rounds", record_negatives)
    monkeypatch.setattr(schedule, "_BLOCKS_PER_THREAD", 1e-9)
    with open_corpus(zipf_lines, options) as corpus:
        cooccurs = compute_cooccurrence(corpus, zipf_lines, options.cooccur_distance)
        trainer, index = create_trainer(corpus, options)
        trainer.run(index)
    assert sum(true_counts) > 25_000
    assert (sum(false_counts) > 0) == (sampler == "standard")


@pytest.mark.parametrize("arch", ["skipgram", "cbow"])
@pytest.mark.parametrize("sampler", ["calibrated", "strict", "standard"])
def test_the_vectors_show_no_false_negative(zipf_lines, arch, sampler):
    """With one dimension for each word, cell (c, w) of the outputs records what was done to the pair.

    Outputs start at zero and the rate is tiny, so a cell falls below zero only if the pair was a negative.
    Words at most `cooccur` apart but never within the window get no positive example that could mask that.
    """
    lines = [[word for word in line if int(word[1:]) < 200] for line in zipf_lines[:400]]
    if arch == "cbow":  # contexts of one word, so that the guarantee is for pairs; the rest only co-occur
        lines = [line[start : start + 2] for line in lines for start in range(0, len(line), 2)]
    options = TrainOptions(
        arch=arch, sampler=sampler, dim=200, window=1, cooccur=6, sample=0, min_count=1, lr=1e-9, threads=1
    )
    with open_corpus(lines, options) as corpus:
        cooccurs, neighbours = compute_cooccurrence(corpus, lines, 6), compute_cooccurrence(corpus, lines, 1)
        trainer, index = create_trainer(corpus, options)
        trainer.weights.inputs[:] = np.eye(*trainer.weights.inputs.shape)
        trainer.run(index)
    was_negative = trainer.weights.outputs[:, : len(cooccurs)] < -1e-12
    is_checked = cooccurs if arch == "cbow" else cooccurs & ~neighbours
    assert was_negative[~cooccurs].mean() > 0.2
    assert was_negative[is_checked].any() == (sampler == "standard")


@pytest.mark.parametrize("arch", ["skipgram", "cbow"])
@pytest.mark.parametrize("sampler", ["calibrated", "strict"])
@pytest.mark.parametrize("line", ["a b c", "a a a a a a a a a a a a"])
def test_words_with_no_true_negatives_still_train(arch, sampler, line):
    model = qlsets.train([line] * 300, arch=arch, sampler=sampler, dim=4, sample=0)
    assert np.isfinite(model.matrix).all()
    assert model.origin["cooccurring_draws"] == (len(model) > 1)

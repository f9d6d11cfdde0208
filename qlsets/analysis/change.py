"""Finding the words whose usage differs between two corpora by more than chance.

One model is trained on both corpora, so no alignment is needed and both share its training noise. A word's
vector in a corpus is the mean of its contexts there, mapped into the model's space (the à la carte embedding
of Khodak et al. 2018). The mean does not depend on the word's frequency, and its variance is inversely
proportional to the count, so controls with shuffled passages can be scaled to the real counts.
"""

from typing import Any, NamedTuple

import numpy as np

from qlsets.core.arrays import Bools, Floats, Ints, compute_norms, iter_blocks, normalize_rows, solve_ridge
from qlsets.core.errors import QlsError, format_count
from qlsets.core.jit import kernel
from qlsets.core.memory import require_memory
from qlsets.core.progress import Progress, report_progress
from qlsets.core.threads import run_parallel
from qlsets.embeddings import search
from qlsets.embeddings.embedding import Embedding
from qlsets.tables.table import Table
from qlsets.training.corpus import LINE_END, ConcatenatedSources, Corpus, CorpusSource
from qlsets.training.options import TrainOptions
from qlsets.training.trainer import open_training_corpus, train_on_corpus

MAX_RUNS = 100
_MAX_Q_VALUE = 0.05  # words with a q-value up to this are ranked first
_NOISE_PENALTY = 2  # words are ranked by change minus this multiple of their noise
# Word occurrences are bursty, so the unit of shuffling and counting is a passage. Passages are shortened to
# give a small corpus _TARGET_PASSAGE_COUNT of them.
_MAX_PASSAGE_LENGTH, _MIN_PASSAGE_LENGTH, _TARGET_PASSAGE_COUNT = 500, 10, 200
_MIN_PASSAGES = 3  # that must contain a word, in each corpus
_FULL_WEIGHT_PASSAGES = 50  # a word in this many passages has full weight in the regression
_NEIGHBOUR_COUNT = 5
_RIDGE_PENALTY = 0.01  # as a fraction of the contexts' mean variance
_TAIL_FRACTION = 0.01  # of the control statistics, from which the tail is extrapolated


class _ContextStats(NamedTuple):
    """For each word: the sum of its mean context in each passage, its passage count, and its token count."""

    sums: Floats
    passage_counts: Ints
    counts: Ints

    @property
    def means(self) -> Floats:
        """The mean contexts, centered, because the style of a corpus shifts all of its words equally."""
        means: Floats = self.sums / np.maximum(self.passage_counts, 1)[:, None]
        means -= self.sums.sum(axis=0) / max(1, int(self.passage_counts.sum()))
        return means


@kernel
def _add_passage(
    tokens: Any, start: int, stop: int, window: int, contexts: Any, stats: Any, scratch: Any
) -> None:
    """Add `tokens[start:stop]` to `stats`. `scratch` holds a zero per word and a row for the window sum."""
    occurrences, window_sum = scratch
    for position in range(start, stop):
        if tokens[position] != LINE_END:
            occurrences[tokens[position]] += 1
    left = right = 0
    window_sum[:] = 0
    for position in range(stop):
        word = tokens[position]
        if word == LINE_END:
            left = right = position + 1
            window_sum[:] = 0
            continue
        while right < min(len(tokens), position + window + 1) and tokens[right] != LINE_END:
            added_context = contexts[tokens[right]]
            for i in range(len(window_sum)):
                window_sum[i] += added_context[i]
            right += 1
        if left < position - window:
            removed_context = contexts[tokens[left]]
            for i in range(len(window_sum)):
                window_sum[i] -= removed_context[i]
            left += 1
        if position >= start and right - left > 1:
            word_context, word_sum = contexts[word], stats.sums[word]
            weight = 1 / (occurrences[word] * (right - left - 1))
            for i in range(len(window_sum)):
                word_sum[i] += weight * (window_sum[i] - word_context[i])
    for position in range(start, stop):
        word = tokens[position]
        if word != LINE_END and occurrences[word]:
            stats.passage_counts[word] += 1
            stats.counts[word] += occurrences[word]
            occurrences[word] = 0


def _split_passages(ends: list[int]) -> tuple[list[slice], Bools]:
    """Return the passages of both corpora, and a mask of those in the new corpus."""
    sizes = np.diff([0, *ends])
    length = int(np.clip(sizes.min() // _TARGET_PASSAGE_COUNT, _MIN_PASSAGE_LENGTH, _MAX_PASSAGE_LENGTH))
    old_passages, new_passages = (list(iter_blocks(int(size), 1, length)) for size in sizes)
    offset_passages = [slice(ends[0] + passage.start, ends[0] + passage.stop) for passage in new_passages]
    return old_passages + offset_passages, np.arange(len(old_passages) + len(new_passages)) >= len(
        old_passages
    )


def _sum_contexts(
    corpus: Corpus, contexts: Floats, passages: list[slice], is_new: Bools, options: TrainOptions
) -> list[_ContextStats]:
    """Return the old and the new statistics. One thread sums each, in order, so they are deterministic."""
    word_count, dim = contexts.shape
    stats = [
        _ContextStats(
            np.zeros((word_count, dim)), np.zeros(word_count, np.int64), np.zeros(word_count, np.int64)
        )
        for _ in range(2)
    ]
    scratch = [(np.zeros(word_count, np.int32), np.zeros(dim, np.float32)) for _ in stats]
    queues = [np.flatnonzero(is_new == corpus_index) for corpus_index in (0, 1)]

    def add_passages(_: int, job: tuple[int, slice]) -> None:
        corpus_index, block = job
        for passage in map(passages.__getitem__, queues[corpus_index][block]):
            tokens, start, stop = corpus.read(passage.start, passage.stop, options.window)
            _add_passage(
                tokens, start, stop, options.window, contexts, stats[corpus_index], scratch[corpus_index]
            )

    # Ctrl-C is handled between blocks.
    for block in iter_blocks(max(map(len, queues)), _MAX_PASSAGE_LENGTH):
        run_parallel([(0, block), (1, block)], add_passages, min(2, options.thread_count))
    return stats


def _compute_variance_factor(old: _ContextStats, new: _ContextStats) -> Floats:
    """Return the factor by which the difference of two means scales in variance; NaN for an absent word."""
    old_counts, new_counts = (
        np.where(stats.passage_counts, stats.passage_counts, np.nan) for stats in (old, new)
    )
    factor: Floats = 1 / old_counts + 1 / new_counts
    return factor


def compute_q_values(statistics: Floats, null_sample: Floats) -> Floats:
    """Return the Benjamini-Hochberg q-value of each of `statistics`, from a sample of the null distribution.

    Above the sample's maximum, the p-value follows a power law fitted to its top 1% (Hill's estimator).
    """
    null_sample = np.sort(null_sample)
    p = (len(null_sample) - np.searchsorted(null_sample, statistics) + 1) / (len(null_sample) + 1)
    tail = null_sample[-int(_TAIL_FRACTION * len(null_sample)) - 1 :]
    if tail[-1] > tail[0] > 0:
        is_extreme = statistics > tail[-1]
        p[is_extreme] *= (statistics[is_extreme] / tail[-1]) ** (-1 / np.log(tail[1:] / tail[0]).mean())
    order = np.argsort(-p, kind="stable")
    q = np.empty(len(p))
    q[order] = np.minimum.accumulate(np.minimum(1, p[order] * len(p) / np.arange(len(p), 0, -1)))
    return q


def _list_neighbours(words: list[str], stats: _ContextStats, vectors: Floats, rows: Ints) -> list[str]:
    """List the nearest words to each of `rows`. Rare words seldom appear, because their vectors are noisy."""
    candidate_rows = np.flatnonzero(stats.passage_counts >= _MIN_PASSAGES)
    unit_vectors, neighbours = normalize_rows(vectors[candidate_rows]).astype(np.float32), []
    for block in iter_blocks(len(rows), len(candidate_rows)):
        for row, cosines in zip(
            rows[block], vectors[rows[block]].astype(np.float32) @ unit_vectors.T, strict=True
        ):
            nearest_rows = candidate_rows[search.select_top(cosines, _NEIGHBOUR_COUNT + 1)]
            neighbours.append(
                ", ".join(words[index] for index in nearest_rows[nearest_rows != row][:_NEIGHBOUR_COUNT])
            )
    return neighbours


def _compare_corpora(corpus: Corpus, model: Embedding, n: int, runs: int, options: TrainOptions) -> Table:
    require_memory(80 * len(corpus.words) * model.dim, "the contexts", "raise min_count, or lower dim")
    rows = model.words.find_all(corpus.words)
    unit_vectors = normalize_rows(np.nan_to_num(model.vectors(rows)))
    unit_vectors -= unit_vectors.mean(axis=0)
    contexts = (unit_vectors * model.frequency.weights[rows, None]).astype(np.float32)
    passages, is_new = _split_passages(corpus.ends)
    report_progress(Progress("comparing", 0, runs + 1))
    old, new = _sum_contexts(corpus, contexts, passages, is_new, options)
    tested_rows = np.flatnonzero(
        (np.minimum(old.counts, new.counts) >= options.min_count)
        & (np.minimum(old.passage_counts, new.passage_counts) >= _MIN_PASSAGES)
    )
    if len(tested_rows) < 2:
        word_count = format_count(len(tested_rows), "word")
        message = f"the corpora share {word_count} frequent enough in both to compare"
        raise QlsError(message, "use more text, or lower min_count")

    pooled = _ContextStats(
        old.sums + new.sums, old.passage_counts + new.passage_counts, old.counts + new.counts
    )
    means, weights = pooled.means, np.minimum(pooled.passage_counts / _FULL_WEIGHT_PASSAGES, 1)
    mapping = solve_ridge(
        means, unit_vectors, weights, _RIDGE_PENALTY * float(weights @ compute_norms(means) ** 2) / model.dim
    )
    # Scale so that two unrelated words have a distance of about 1.
    mapping /= np.sqrt(2 * np.average(compute_norms(means @ mapping) ** 2, weights=weights**2))

    def compute_squared_distances(first: _ContextStats, second: _ContextStats) -> Floats:
        return compute_norms((first.means - second.means)[tested_rows] @ mapping) ** 2

    rng, controls = np.random.default_rng(options.seed), np.empty((runs, len(tested_rows)))
    for run in range(runs):
        report_progress(Progress("comparing", run + 1, runs + 1))
        control_stats = _sum_contexts(corpus, contexts, passages, rng.permutation(is_new), options)
        variance_factors = _compute_variance_factor(*control_stats)[tested_rows]
        controls[run] = compute_squared_distances(*control_stats) / variance_factors
    report_progress(Progress("comparing", runs + 1, runs + 1))

    # Each control is compared with the other controls, as the real corpora are with all of them.
    is_valid, controls = ~np.isnan(controls), np.nan_to_num(controls)
    totals, valid_counts = controls.sum(axis=0), is_valid.sum(axis=0)
    with np.errstate(all="ignore"):
        null_sample = (controls / (totals - controls) * (valid_counts - 1))[is_valid]
        noise = np.sqrt(totals / valid_counts * _compute_variance_factor(old, new)[tested_rows])
        change = np.sqrt(compute_squared_distances(old, new))
        q = compute_q_values(np.nan_to_num((change / noise) ** 2), null_sample[np.isfinite(null_sample)])
    ranking = np.lexsort((_NOISE_PENALTY * noise - change, q > _MAX_Q_VALUE))[:n]
    top_rows = tested_rows[ranking]
    return Table.from_columns(
        word=[corpus.words[row] for row in top_rows.tolist()],
        change=change[ranking],
        noise=noise[ranking],
        q=q[ranking],
        old_count=old.counts[top_rows],
        new_count=new.counts[top_rows],
        old_neighbours=_list_neighbours(corpus.words, old, old.means @ mapping, top_rows),
        new_neighbours=_list_neighbours(corpus.words, new, new.means @ mapping, top_rows),
    )


def find_changed_words(
    old: CorpusSource, new: CorpusSource, n: int, runs: int, options: TrainOptions
) -> Table:
    """Return the `n` words whose usage differs most, estimating the noise from `runs` shuffled controls."""
    if not 2 <= runs <= MAX_RUNS:
        raise QlsError(f"changed needs from 2 to {MAX_RUNS} runs, not {runs}")
    with open_training_corpus(ConcatenatedSources([old, new]), options, keep_repeats=False) as (
        corpus,
        options,
    ):
        return _compare_corpora(corpus, train_on_corpus(corpus, options), n, runs, options)

"""How much the cosines of word pairs vary between runs that differ only in their seed."""

import dataclasses
from pathlib import Path

import numpy as np
lazy from scipy.stats import ttest_ind

from qlsets.analysis.evaluation.datasets import ScoredPairs, read_dataset
from qlsets.analysis.statistics import compute_spearman
from qlsets.core.arrays import Floats, Ints, normalize_rows
from qlsets.core.errors import InputFileError, QlsError
from qlsets.core.progress import Progress, report_progress, route_progress
from qlsets.embeddings.vocabulary import Vocabulary
from qlsets.tables.table import Row, Table
from qlsets.training.corpus import Corpus, CorpusSource
from qlsets.training.kernels.index import index_pairs
from qlsets.training.options import Sampler, TrainOptions
from qlsets.training.trainer import open_training_corpus
from qlsets.training.word2vec import Word2Vec

_COLUMNS = ("sampler", "runs", "pairs", "variance", "change", "p", "spearman")


def measure_stability(source: CorpusSource, pairs_path: Path, runs: int, options: TrainOptions) -> Table:
    """Return a row per sampler: the pairs' mean variance, its change from `standard`, and the p-value.

    Worse vectors can have lower variance, so `spearman` is the runs' mean correlation with the pairs' scores.
    """
    if runs < 3:
        raise QlsError(f"stability needs at least 3 runs, not {runs}")
    if options.arch == "svd":
        raise QlsError("stability compares samplers, and arch=svd has none")
    if options.checkpoint:
        raise QlsError("stability does not support checkpoint=", "remove that option")
    if options.init is not None:
        raise QlsError("stability trains from scratch, so it does not support init=", "remove that option")
    dataset = read_dataset(pairs_path, encoding=options.encoding)
    if not isinstance(dataset, ScoredPairs):
        raise InputFileError(f"{pairs_path} holds analogies, and stability needs pairs of words")
    samplers: list[Sampler] = ["standard", "calibrated"]
    if options.arch == "skipgram":
        samplers.append("strict")
    seeds = np.random.default_rng(options.seed).integers(1 << 62, size=(len(samplers), runs)).tolist()
    with open_training_corpus(source, options) as (corpus, options):
        rows, scores = _select_known_pairs(corpus, dataset, pairs_path)
        cosines = [
            _compute_run_cosines(corpus, dataclasses.replace(options, sampler=sampler), run_seeds, rows)
            for sampler, run_seeds in zip(samplers, seeds, strict=True)
        ]
    results = zip(samplers, cosines, strict=True)
    return Table.from_rows(_COLUMNS, [_summarize_runs(*result, cosines[0], scores) for result in results])


def _select_known_pairs(corpus: Corpus, dataset: ScoredPairs, path: Path) -> tuple[Ints, Floats]:
    """Return the rows and scores of the pairs that consist of two different known words."""
    words = [word for pair in dataset.texts for word in pair]
    rows = Vocabulary.from_words(corpus.words).find_all(words).reshape(-1, 2)
    is_usable = (rows >= 0).all(axis=1) & (rows[:, 0] != rows[:, 1])
    if not is_usable.any():
        hint = "lower min_count, or use other pairs"
        raise QlsError(f"no pair in {path} has two distinct words that occur in {corpus.name}", hint)
    return rows[is_usable], np.array(dataset.scores, float)[is_usable]


def _compute_run_cosines(corpus: Corpus, options: TrainOptions, seeds: list[int], rows: Ints) -> Floats:
    """Train once per seed, and return the cosines of the pairs in `rows`, with shape (runs, pairs)."""
    index = None if options.sampler == "standard" else index_pairs(corpus, options)
    cosines = np.empty((len(seeds), len(rows)))
    for run, seed in enumerate(seeds):
        report_progress(Progress(f"runs with {options.sampler}", run, len(seeds)))
        with route_progress(lambda _: None):
            run_options = dataclasses.replace(options, seed=seed)
            vectors = normalize_rows(Word2Vec(corpus, run_options).run(index)[rows])
        cosines[run] = np.vecdot(vectors[:, 0], vectors[:, 1])
    report_progress(Progress(f"runs with {options.sampler}", len(seeds), len(seeds)))
    return cosines


def _summarize_runs(sampler: Sampler, cosines: Floats, standard_cosines: Floats, scores: Floats) -> Row:
    variance, baseline = (float(matrix.var(axis=0, ddof=1).mean()) for matrix in (cosines, standard_cosines))
    is_comparable = cosines is not standard_cosines and baseline > 0
    change = variance / baseline - 1 if is_comparable else None
    p_value = compare_variances(cosines, standard_cosines) if is_comparable else None
    has_score = ~np.isnan(scores)
    correlations = [
        rho for run in cosines if (rho := compute_spearman(run[has_score], scores[has_score])) is not None
    ]
    spearman = float(np.mean(correlations)) if correlations else None
    return sampler, *cosines.shape, variance, change, p_value, spearman


def compare_variances(first: Floats, second: Floats) -> float:
    """Test whether two sets of runs (rows) have equal mean variance over pairs (columns); two-sided p-value.

    The pairs of one run are correlated, so only the runs are independent. Each run is reduced to its
    contribution to the mean variance (O'Brien's transform), and Welch's t-test compares those.
    """

    def apply_obrien_transform(cosines: Floats) -> Floats:
        runs = len(cosines)
        squares = ((cosines - cosines.mean(axis=0)) ** 2).mean(axis=1)
        numerators: Floats = (runs - 1.5) * runs * squares - 0.5 * squares.sum()
        return numerators / ((runs - 1) * (runs - 2))

    return float(
        ttest_ind(apply_obrien_transform(first), apply_obrien_transform(second), equal_var=False).pvalue
    )

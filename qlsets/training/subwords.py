"""Fitting a table of character n-grams to trained vectors, so that unseen words have vectors too."""

import numpy as np
from scipy import sparse

from qlsets.core.arrays import Floats, iter_blocks, normalize_rows
from qlsets.core.memory import require_memory
from qlsets.core.progress import Progress, report_progress
from qlsets.core.threads import run_parallel
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.subwords import MAX_WORD_LENGTH, Subwords, hash_ngrams

_MIN_N, _MAX_N = 3, 6  # as in fastText
_MAX_WORD_COUNT = 200_000  # rarer words are not fitted
_BUCKETS_PER_WORD, _MIN_BUCKET_COUNT = 8, 10_000
_RIDGE_PENALTY = 0.015
_ITERATION_COUNT = 10
_COLUMNS_PER_JOB = 16


def _solve_dual_ridge(features: sparse.csr_array, targets: Floats) -> Floats:
    """The ridge coefficients for each column of `targets`, by conjugate gradients on the dual problem."""
    solution, residual, direction = np.zeros_like(targets), targets.copy(), targets.copy()
    epsilon, squared_norms = np.finfo(targets.dtype).tiny, np.square(residual).sum(axis=0)
    for _ in range(_ITERATION_COUNT):
        product = features @ (features.T @ direction) + _RIDGE_PENALTY * direction
        step = squared_norms / ((direction * product).sum(axis=0) + epsilon)
        solution += step * direction
        residual -= step * product
        previous_norms, squared_norms = squared_norms, np.square(residual).sum(axis=0)
        direction = residual + squared_norms / (previous_norms + epsilon) * direction
    coefficients: Floats = features.T @ solution
    return coefficients


def fit_subwords(model: Embedding, thread_count: int) -> Subwords:
    """A table in which the mean of a word's n-grams predicts the direction of its vector in `model`."""
    rows = model.frequency.order[:_MAX_WORD_COUNT]
    words = [model.words[row][:MAX_WORD_LENGTH].encode() for row in rows.tolist()]
    bucket_count = max(_MIN_BUCKET_COUNT, _BUCKETS_PER_WORD * len(words))
    require_memory(8 * bucket_count * model.dim, "the subwords", "raise min_count, or lower dim")
    word_indices, hashes = hash_ngrams(words, _MIN_N, _MAX_N)
    weights = (1 / np.bincount(word_indices))[word_indices].astype(np.float32)
    shape = len(words), bucket_count
    features = sparse.csr_array((weights, (word_indices, hashes % bucket_count)), shape)
    targets = normalize_rows(model.vectors(rows)) * np.median(model.norms[rows])
    buckets = np.empty((bucket_count, model.dim), np.float32)

    def fit_columns(_: int, columns: slice) -> None:
        buckets[:, columns] = _solve_dual_ridge(features, targets[:, columns].astype(np.float32))

    report_progress(Progress("fitting subwords", 0, 1))
    run_parallel(iter_blocks(model.dim, 1, _COLUMNS_PER_JOB), fit_columns, thread_count)
    report_progress(Progress("fitting subwords", 1, 1))
    return Subwords(buckets, _MIN_N, _MAX_N)

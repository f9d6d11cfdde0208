"""Scoring words against one word list. docs/mathematics.md has the formulas."""

from functools import cached_property

import numpy as np

from qlsets.core.arrays import Floats, Ints, iter_blocks, normalize_rows
from qlsets.embeddings import search
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.sets.bases import TOLERANCE
from qlsets.sets.calibration import ScoreCalibrator
from qlsets.sets.reference_distribution import ReferenceDistribution
from qlsets.sets.soft_subspace import SoftSubspace

# A longer list is reduced to this many k-means centroids, so the cost per word is independent of its length.
_MAX_ANCHORS, _KMEANS_ITERATIONS = 128, 3
_RIDGE_PENALTY = 2.0
# The projection term helps lists of mixed topics. Its weight grows with each word after _SHORT_LIST_LENGTH.
_PROJECTION_WEIGHT_PER_WORD, _SHORT_LIST_LENGTH, _MAX_PROJECTION_WEIGHT = 1 / 24, 4, 4.0


def _compute_anchors(vectors: Floats) -> tuple[Floats, Floats]:
    """Return at most _MAX_ANCHORS unit vectors that represent `vectors`, and the cluster size of each."""
    if len(vectors) <= _MAX_ANCHORS:
        return vectors, np.ones(len(vectors))
    # The initial centroids do not depend on the order of the words.
    quantiles = np.linspace(0, len(vectors) - 1, _MAX_ANCHORS).astype(int)
    initial_indices = np.argsort(vectors.sum(axis=1))[quantiles]
    centroids = vectors[initial_indices]
    for _ in range(_KMEANS_ITERATIONS):
        assignments = np.unique((vectors @ centroids.T).argmax(axis=1), return_inverse=True)[1]
        cluster_sizes = np.bincount(assignments)
        centroids = normalize_rows(
            np.add.reduceat(
                vectors[np.argsort(assignments, kind="stable")], np.cumsum(cluster_sizes) - cluster_sizes
            )
        )
    return centroids, cluster_sizes.astype(float)


def _fit_soft_subspace(reference: ReferenceDistribution, vectors: Floats) -> SoftSubspace:
    anchors, cluster_sizes = _compute_anchors(reference.whiten_vectors(vectors))
    # Kernel ridge regression to a constant 1 gives lower weights to redundant words.
    kernel = np.maximum(anchors @ anchors.T, 0) ** 2 + np.diag(_RIDGE_PENALTY / cluster_sizes)
    weights = np.maximum(np.linalg.solve(kernel, np.ones(len(anchors))), 0)
    sqrt_weights = np.sqrt(weights / weights.sum())
    projection_weight = min(
        _PROJECTION_WEIGHT_PER_WORD * max(len(vectors) - _SHORT_LIST_LENGTH, 1), _MAX_PROJECTION_WEIGHT
    )
    # Mapping the directions back to the raw space avoids a whitened copy of the model.
    directions = (projection_weight * sqrt_weights[:, None] * anchors) @ reference.matrix.T
    return SoftSubspace(directions, directions @ reference.mean, sqrt_weights / projection_weight)


class WordScorer:
    """Scores words with a `soft_subspace` whose scores are log-odds. The `seeds` have log-odds +inf.

    `rows` are the vocabulary rows of the seed words.
    """

    def __init__(self, soft_subspace: SoftSubspace, seeds: TokenVectors) -> None:
        self.soft_subspace, self.seeds, self.rows = soft_subspace, seeds, seeds.rows[seeds.rows >= 0]

    def convert_scores(self, scores: Floats, rows: Ints | None) -> Floats:
        """Convert `scores` to log-odds. The search bounds require that these never fall as a score rises."""
        return scores

    def compute_log_odds(self, scores: Floats, rows: Ints | None = None) -> Floats:
        """Convert the `scores` of `rows` (default: the vocabulary) to log-odds, possibly in place."""
        log_odds = self.convert_scores(scores, rows)
        log_odds[self.rows if rows is None else np.isin(rows, self.rows)] = np.inf
        return log_odds

    def compute_vector_log_odds(self, vectors: Floats, rows: Ints) -> Floats:
        """Return the log-odds of float64 unit `vectors`. With row -1, a seed word is found by cosine."""
        log_odds = self.compute_log_odds(self.soft_subspace.compute_scores(vectors), rows)
        rowless_indices = np.flatnonzero(rows < 0)
        for block in iter_blocks(len(rowless_indices), max(len(self.seeds.rows), 1)):
            max_cosines = (vectors[rowless_indices[block]] @ self._seed_vectors.T).max(axis=1, initial=0)
            log_odds[rowless_indices[block][max_cosines > 1 - TOLERANCE]] = np.inf
        return log_odds

    @cached_property
    def _seed_vectors(self) -> Floats:
        return normalize_rows(self.seeds.vectors.astype(np.float64))


class WordListScorer(WordScorer):
    """Scores words against a nonempty list, as z-scores relative to the reference words.

    `seed_z` is the mean z-score of the seed words.
    """

    def __init__(self, model: Embedding, tokens: TokenVectors) -> None:
        self._reference = reference = model.get_derived(ReferenceDistribution)
        self._seed_vectors = vectors = normalize_rows(tokens.vectors.astype(np.float64))
        with search.limit_blas_between_scans(model):
            subspace = _fit_soft_subspace(reference, vectors)
            self.calibrator = calibrator = ScoreCalibrator(
                subspace.compute_scores(reference.sample),
                subspace.compute_scores(vectors),
                subspace.compute_held_out_scores(vectors),
            )
        super().__init__(subspace.standardize_scores(calibrator.mean, calibrator.deviation), tokens)
        self.seed_z = calibrator.seed_z

    def convert_scores(self, scores: Floats, rows: Ints | None) -> Floats:
        prior = self._reference.get_frequency_prior(slice(-1) if rows is None else rows)
        return self.calibrator.compute_log_odds(scores, prior)

    def compute_median_log_odds(self, vectors: Floats) -> float:
        """Return the median log-odds of raw `vectors`, ignoring their frequencies and the seed words."""
        z = self.soft_subspace.compute_scores(normalize_rows(vectors.astype(np.float64)))
        return float(np.median(self.calibrator.compute_log_odds(z, 0)))

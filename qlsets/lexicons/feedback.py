"""Relevance feedback: scoring words from accepted and rejected examples, by kernel ridge regression."""

import numpy as np

from qlsets.core.arrays import CACHE_CELLS, Floats, Ints, iter_blocks
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.sets.calibration import ScoreCalibrator
from qlsets.sets.reference_distribution import ReferenceDistribution

# The constants were chosen on simulated reviews of the Moral Foundations Dictionary.
_RIDGE_PENALTY = 0.7
# The kernel is the cosine plus this multiple of its squared positive part, which favours close neighbours.
_QUADRATIC_WEIGHT = 2.0
# Related words with the same prefix are mostly inflections of one word, and tend to get the same label.
_PREFIX_LENGTH, _MIN_RELATED_COSINE, _SAME_PREFIX_BONUS = 4, 0.25, 0.7
# The maximum size of the evenly spaced training sample from each of the two lists.
_MAX_EXAMPLES = 400


def _hash_prefixes(words: list[str]) -> Ints:
    """Return a hash of the first _PREFIX_LENGTH characters of each word."""
    code_points = np.array(words, f"U{_PREFIX_LENGTH}").view(np.uint32).reshape(-1, _PREFIX_LENGTH)
    multipliers = np.uint64(65_521) ** np.arange(_PREFIX_LENGTH, dtype=np.uint64)
    hashes: Ints = code_points.astype(np.uint64) @ multipliers
    return hashes


def _compute_kernel(cosines: Floats, same_prefix: Floats | float = 0) -> Floats:
    positive_cosines = np.maximum(cosines, 0)
    prefix_bonus = np.float32(_SAME_PREFIX_BONUS) * (same_prefix * (cosines > _MIN_RELATED_COSINE))
    kernel: Floats = cosines + _QUADRATIC_WEIGHT * positive_cosines * positive_cosines + prefix_bonus
    return kernel


class _CandidateCache:
    """The whitened vectors and prefix hashes of the last `rows`. A review repeats them after each answer."""

    def __init__(self, model: Embedding) -> None:
        self._model = model
        self._entry: tuple[Ints, Floats, Ints] | None = None

    def get_features(self, rows: Ints) -> tuple[Floats, Ints]:
        entry, model = self._entry, self._model
        if entry is None or not np.array_equal(entry[0], rows):
            vectors = np.empty((len(rows), model.dim), np.float32)
            reference = model.get_derived(ReferenceDistribution)
            for block in iter_blocks(len(rows), model.dim):
                vectors[block] = reference.whiten_vectors(model.vectors(rows[block]))
            entry = self._entry = rows, vectors, _hash_prefixes([model.words[row] for row in rows.tolist()])
        return entry[1:]


def compute_feedback_log_odds(
    model: Embedding, accepted: TokenVectors, rejected: TokenVectors, rows: Ints
) -> Floats:
    """Return the log-odds of `rows`, calibrated like those of a list. `accepted` must not be empty."""
    reference = model.get_derived(ReferenceDistribution)
    samples = [
        (tokens, slice(None, None, -(-len(tokens.words) // _MAX_EXAMPLES))) for tokens in (accepted, rejected)
    ]
    examples = reference.whiten_vectors(
        np.concatenate([tokens.vectors[stride] for tokens, stride in samples])
    )
    example_prefixes = _hash_prefixes([word for tokens, stride in samples for word in tokens.words[stride]])
    is_accepted = np.arange(len(examples)) < len(accepted.words[samples[0][1]])
    gram = examples @ examples.T
    penalty = _RIDGE_PENALTY * np.eye(len(examples))
    kernel = _compute_kernel(gram, example_prefixes[:, None] == example_prefixes) + penalty
    weights = np.linalg.solve(kernel, is_accepted.astype(float)).astype(np.float32)

    held_out_scores = is_accepted - weights / np.diag(np.linalg.inv(kernel))
    calibrator = ScoreCalibrator(
        _compute_kernel(reference.whitened_sample @ examples.T) @ weights,
        _compute_kernel(gram[is_accepted]) @ weights,
        held_out_scores[is_accepted],
    )
    vectors, prefixes = model.get_derived(_CandidateCache).get_features(rows)
    scores = np.empty(len(rows), np.float32)
    for block in iter_blocks(len(rows), len(examples), CACHE_CELLS):
        same_prefix = prefixes[block, None] == example_prefixes
        scores[block] = _compute_kernel(vectors[block] @ examples.T, same_prefix) @ weights
    return calibrator.compute_log_odds(
        (scores - calibrator.mean) / calibrator.deviation, reference.get_frequency_prior(rows)
    )

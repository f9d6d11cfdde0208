"""The relevance of a word to a list, and the degree of a document. docs/documents.md has the formulas."""

import numpy as np

from qlsets.core.arrays import Floats, Ints, normalize_rows
from qlsets.core.blas import limit_blas_threads
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.sets.list_scorer import WordListScorer

# docs/documents.md names the collections on which these constants were tuned.
# The exponent of a word's similarity, so that many weakly related words do not outweigh a few relevant ones.
_EXPONENT = 7
# A similar word that differs from a seed word only in its suffix is probably an inflection of it, and gets
# a lower exponent.
_INFLECTION_EXPONENT, _MIN_INFLECTION_SIMILARITY, _MIN_STEM_LENGTH, _MAX_SUFFIX_LENGTH = 2, 0.4, 4, 3
# Weakly related words still indicate the topic, so similarity above the noise floor also has a linear term.
_LINEAR_WEIGHT, _NOISE_FLOOR = 0.1, 0.05
# Added to a document's length. The first keeps very short texts from ranking highest, and the second
# rewards more evidence, up to about a page.
_SHORT_SMOOTHING, _LONG_SMOOTHING = 4, 100
# The degree is 0.5 where the evidence is this many standard deviations of relevance in ordinary text. The
# minimum applies to a list of rare words, whose deviation is near 0.
_MIDPOINT_DEVIATIONS, _MIN_MIDPOINT = 0.75, 0.03
# Rounds the corner of max(x, 0), which keeps the order of documents whose evidence is negative.
_SQUAREPLUS_OFFSET = 0.03
_SAMPLE_SIZE = 2048
# A smaller vocabulary does not represent ordinary text, since one topic may be most of it.
_MIN_VOCABULARY_SIZE = 5000


def compute_word_weights(model: Embedding, rows: Ints) -> Floats:
    """Return SIF weights: near 0 for the most frequent words, and near 1 for rare ones and for row -1."""
    weights = model.frequency.weights
    # Divide by the maximum, because in a tiny vocabulary even the rarest word is frequent.
    scaled_weights: Floats = np.minimum(weights[rows] / weights[: len(model)].max(), 1)
    return scaled_weights.astype(np.float32)


class _OrdinaryText:
    """A systematic sample of a model's words, in proportion to their probability times their weight."""

    def __init__(self, model: Embedding) -> None:
        masses = model.frequency.probabilities * model.frequency.weights[:-1]
        self.word_shares: Floats = masses / masses.sum()
        quantiles = (np.arange(_SAMPLE_SIZE) + 0.5) / _SAMPLE_SIZE
        self.rows, self.counts = np.unique(
            self.word_shares.cumsum().searchsorted(quantiles), return_counts=True
        )
        self.vectors = normalize_rows(model.vectors(self.rows))


class ListRelevance:
    """Scores words against `seeds`, and documents against the scores that ordinary text would have."""

    def __init__(self, model: Embedding, seeds: TokenVectors) -> None:
        self._model, self._seed_rows = model, np.array(sorted(set(seeds.rows.tolist()) - {-1}), np.intp)
        self._stems = {
            word[: max(_MIN_STEM_LENGTH, len(word) - _MAX_SUFFIX_LENGTH)].lower() for word in seeds.words
        }
        # These products are too small to gain from BLAS threads, which on a busy machine cost up to a second.
        with limit_blas_threads():
            self._scorer = WordListScorer(model, seeds) if seeds.words else None
            mean, deviation = self._estimate_moments(model.get_derived(_OrdinaryText))
        shrinkage = min(len(model) / _MIN_VOCABULARY_SIZE, 1)
        self._baseline = shrinkage * mean
        self._midpoint = max(shrinkage * _MIDPOINT_DEVIATIONS * deviation, _MIN_MIDPOINT)

    def _estimate_moments(self, text: _OrdinaryText) -> tuple[float, float]:
        """Return the mean and standard deviation of relevance. Seed words are counted, not sampled."""
        seed_share = text.word_shares[self._seed_rows].sum()
        counts = np.where(np.isin(text.rows, self._seed_rows), 0, text.counts)
        shares = np.append(counts * (1 - seed_share) / max(counts.sum(), 1), seed_share)
        relevances = self.compute_relevances(self.compute_similarities(text.vectors, 1.0), text.rows)
        relevances = np.append(relevances, 1)
        mean = float(shares @ relevances)
        return mean, float(np.sqrt(shares @ (relevances - mean) ** 2))

    def compute_similarities(self, vectors: Floats, inverse_norms: Floats | float) -> Floats:
        """Return the z-scores of `vectors` relative to the seed words' mean, clipped to [0, 1]."""
        if self._scorer is None:
            return np.zeros(len(vectors))
        z = self._scorer.soft_subspace.compute_scores(vectors, inverse_norms)
        similarities: Floats = np.clip(z / max(self._scorer.seed_z, 1e-9), 0, 1)
        return similarities

    def compute_relevances(self, similarities: Floats, rows: Ints) -> Floats:
        """Convert the `similarities` of vocabulary `rows` to relevances, from 0 up to 1 for a seed word."""
        similarities = np.where(np.isin(rows, self._seed_rows), 1, similarities)
        powers = similarities**_EXPONENT
        indices = np.flatnonzero((similarities > _MIN_INFLECTION_SIMILARITY) & (rows >= 0))
        indices = indices[[self._has_seed_stem(self._model.words[row]) for row in rows[indices].tolist()]]
        powers[indices] = similarities[indices] ** _INFLECTION_EXPONENT
        linear_terms = _LINEAR_WEIGHT * np.maximum(similarities - _NOISE_FLOOR, 0)
        relevances: Floats = (powers + linear_terms) / (1 + _LINEAR_WEIGHT * (1 - _NOISE_FLOOR))
        return relevances

    def _has_seed_stem(self, word: str) -> bool:
        return any(word[:end].lower() in self._stems for end in range(_MIN_STEM_LENGTH, len(word) + 1))

    def compute_degrees(self, totals: Floats, lengths: Floats) -> Floats:
        """Return the degrees of documents from their sums of weighted relevances, and of weights."""
        excess = totals.astype(np.float32) - self._baseline * lengths
        evidence = excess / (lengths + _SHORT_SMOOTHING) + 2 * excess / (lengths + _LONG_SMOOTHING)
        evidence /= self._midpoint
        odds = (evidence + np.sqrt(evidence**2 + _SQUAREPLUS_OFFSET)) ** 2 / 4
        degrees: Floats = (odds / (1 + odds)).astype(np.float64)
        return degrees

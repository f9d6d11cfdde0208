"""The default similarity: Subspace F on soft subspaces, averaged with the cosine of the texts' centroids."""

import numpy as np

from qlsets.analysis.similarity.measures import compute_harmonic_mean
from qlsets.analysis.similarity.texts import EncodedPairs, PaddedTexts
from qlsets.core.arrays import Floats, compute_norms, normalize_rows
from qlsets.embeddings import whitening
from qlsets.embeddings.embedding import Embedding

# These constants were tuned on STS12 and STS13 only.
_WHITENING_POWER = 0.4  # 0.5 is full whitening
_SOFTNESS = 0.1  # a direction with this fraction of a text's weight is half inside its subspace
_DEGREE_EXPONENT = 0.5  # the exponent of a word's degree; below 1, it raises the credit for related words

# A smaller vocabulary gives a poor covariance estimate, and whitening would make all its words orthogonal.
_MIN_WORDS = 1000
_MIN_WORDS_PER_DIMENSION = 4


def compute_token_features(model: Embedding, pairs: EncodedPairs) -> tuple[Floats, Floats]:
    """Return each token's unit vector and weight. Both depend only on the model, not on the other texts."""
    vectors = pairs.vectors.astype(np.float64)
    rarity_weights: Floats = np.ones(len(vectors))
    if model.is_contextual:
        rarity_weights = model.get_token_weights(pairs.words, pairs.rows)
    elif len(model) >= max(_MIN_WORDS, _MIN_WORDS_PER_DIMENSION * model.dim):
        components = whitening.get_components(model)
        vectors = (vectors - components.mean) @ components.compute_whitening_matrix(_WHITENING_POWER)
        rarity_weights = model.get_token_weights(pairs.words, pairs.rows)
    return normalize_rows(vectors), compute_norms(vectors) * rarity_weights


def _normalize_weights(weights: Floats, texts: PaddedTexts) -> Floats:
    """Return each word's fraction of its text's weight, which grows with the square root of its count."""
    word_weights = weights[texts.tokens] * np.sqrt(texts.counts)
    totals = word_weights.sum(axis=1, keepdims=True)
    fractions: Floats = word_weights / np.where(totals > 0, totals, 1)
    return fractions


def _compute_degrees(vectors: Floats, weights: Floats, other_vectors: Floats) -> tuple[Floats, Floats]:
    """Return the degrees of `vectors` and of `other_vectors` in the soft subspace of `vectors`.

    With R = Σ weight · u uᵀ over the words, the projection is R / (R + softness), whose eigenvalues are near
    1 for strong directions and near 0 for weak ones. So a long text does not fill the space, as its span
    would.
    """
    scaled_vectors = vectors * np.sqrt(weights)[:, :, None]
    if vectors.shape[1] > vectors.shape[2]:
        scaled_vectors = np.asarray(np.linalg.qr(scaled_vectors, mode="r"))
    gram = scaled_vectors @ scaled_vectors.mT + _SOFTNESS * np.eye(scaled_vectors.shape[1])
    basis = np.linalg.inv(np.linalg.cholesky(gram)) @ scaled_vectors
    return compute_norms(vectors @ basis.mT), compute_norms(other_vectors @ basis.mT)


def _compute_coverage(weights: Floats, self_degrees: Floats, cross_degrees: Floats) -> Floats:
    """Return the weighted mean ratio of the words' degrees in the other text to those in their own."""
    ratios = np.minimum(cross_degrees / np.where(self_degrees > 0, self_degrees, 1), 1)
    coverage: Floats = np.vecdot(weights, ratios**_DEGREE_EXPONENT)
    return coverage


def compute_subspace_f(unit_vectors: Floats, weights: Floats, a: PaddedTexts, b: PaddedTexts) -> Floats:
    a_vectors, b_vectors = unit_vectors[a.tokens], unit_vectors[b.tokens]
    a_weights, b_weights = _normalize_weights(weights, a), _normalize_weights(weights, b)
    a_in_a, b_in_a = _compute_degrees(a_vectors, a_weights, b_vectors)
    b_in_b, a_in_b = _compute_degrees(b_vectors, b_weights, a_vectors)
    recall = _compute_coverage(a_weights, a_in_a, a_in_b)
    precision = _compute_coverage(b_weights, b_in_b, b_in_a)
    cosine = np.vecdot(
        normalize_rows((a_weights[:, None] @ a_vectors)[:, 0]),
        normalize_rows((b_weights[:, None] @ b_vectors)[:, 0]),
    )
    scores: Floats = np.maximum((compute_harmonic_mean(recall, precision) + cosine) / 2, 0)
    return scores

"""Batched similarity measures of the subspace paper: SubspaceJaccard, mean cosine, DynaMax and BERTScore."""

import numpy as np

from qlsets.analysis.similarity.texts import PADDING, PaddedTexts
from qlsets.core.arrays import Floats, iter_blocks, normalize_rows
from qlsets.sets.bases import TOLERANCE
from qlsets.sets.subspace import Subspace

# Gram matrices square the rounding error. A pair falls back to `Subspace.jaccard` if a squared sine is below
# this value and no shared token explains it.
_MIN_SQUARED_SINE = 1e-4


def _compute_max_products(queries: Floats, vectors: Floats, texts: PaddedTexts) -> Floats:
    """Return each query's maximum dot product with its text's `vectors`, in blocks to bound memory."""
    is_token = (texts.tokens != PADDING)[:, :, None]
    products = (vectors @ queries[:, block].mT for block in iter_blocks(queries.shape[1], texts.tokens.size))
    return np.hstack([block.max(axis=1, where=is_token, initial=-np.inf) for block in products])


def compute_harmonic_mean(x: Floats, y: Floats) -> Floats:
    """Return the harmonic mean, or 0 where `x` and `y` differ in sign, since their sum may then be 0."""
    result: Floats = np.divide(2 * x * y, x + y, out=np.zeros_like(x), where=x * y > 0)
    return result


def compute_mean_cosine(vectors: Floats, a: PaddedTexts, b: PaddedTexts) -> Floats:
    """Return the cosine between the mean vectors of the texts."""
    left, right = (normalize_rows((texts.counts[:, None] @ vectors[texts.tokens])[:, 0]) for texts in (a, b))
    result: Floats = np.vecdot(left, right)
    return result


def compute_dynamax(vectors: Floats, a: PaddedTexts, b: PaddedTexts) -> Floats:
    """Return the fuzzy Jaccard index of the texts' max-pooled profiles over the words of both."""
    pair_vectors, counts = vectors[np.hstack([a.tokens, b.tokens])], np.hstack([a.counts, b.counts])
    width = a.tokens.shape[1]
    profiles = np.maximum(
        [
            _compute_max_products(pair_vectors, pair_vectors[:, :width], a),
            _compute_max_products(pair_vectors, pair_vectors[:, width:], b),
        ],
        0,
    )
    result: Floats = np.vecdot(profiles.min(axis=0), counts) / np.vecdot(profiles.max(axis=0), counts)
    return result


def compute_bertscore(unit_vectors: Floats, a: PaddedTexts, b: PaddedTexts) -> Floats:
    """Return the harmonic mean, over both directions, of the words' mean best cosine with the other text."""
    left, right = unit_vectors[a.tokens], unit_vectors[b.tokens]
    return compute_harmonic_mean(
        np.average(_compute_max_products(left, right, b), axis=1, weights=a.counts),
        np.average(_compute_max_products(right, left, a), axis=1, weights=b.counts),
    )


def _compute_orthonormalizer(vectors: Floats) -> tuple[Floats, Floats]:
    """Return the matrix that orthonormalizes each text's `vectors`, and a bound on its error growth."""
    gram = vectors @ vectors.mT
    diagonal = np.arange(gram.shape[1])
    # This makes padding rows orthonormal, and keeps `gram` positive definite for linearly dependent words,
    # which the bound then detects.
    gram[:, diagonal, diagonal] = 1 + 1e-13
    inverse = np.linalg.inv(np.linalg.cholesky(gram))
    return inverse, np.square(inverse).sum(axis=(1, 2))


def compute_jaccard(unit_vectors: Floats, a: PaddedTexts, b: PaddedTexts, angle: float) -> Floats:
    """Return `Subspace.jaccard` for each pair. `unit_vectors` has a float64 row for each token id."""
    scores = np.zeros(len(a.tokens))
    is_accurate = np.zeros(len(scores), bool)
    if b.tokens.shape[1] < unit_vectors.shape[1]:
        left, right = unit_vectors[a.tokens], unit_vectors[b.tokens]
        (left_transform, left_bound), (right_transform, right_bound) = map(
            _compute_orthonormalizer, (left, right)
        )
        overlap = left_transform @ (left @ right.mT) @ right_transform.mT
        squared_cosines = np.linalg.eigvalsh(overlap @ overlap.mT)
        is_token = a.tokens != PADDING
        common_counts = ((a.tokens[:, :, None] == b.tokens[:, None, :]).any(axis=2) & is_token).sum(axis=1)
        is_accurate = (squared_cosines > 1 - _MIN_SQUARED_SINE).sum(axis=1) == common_counts
        is_accurate &= np.maximum(left_bound, right_bound) < 1 / _MIN_SQUARED_SINE
        min_squared_cosine = np.cos(np.radians(angle) + TOLERANCE) ** 2
        intersection_dims = np.maximum((squared_cosines >= min_squared_cosine).sum(axis=1), common_counts)
        union_dims = is_token.sum(axis=1) + (b.tokens != PADDING).sum(axis=1) - common_counts
        scores = intersection_dims / union_dims
    for i in np.flatnonzero(~is_accurate):
        first, second = (Subspace.span(unit_vectors[texts.tokens[i]], angle=angle) for texts in (a, b))
        scores[i] = first.jaccard(second)
    return scores

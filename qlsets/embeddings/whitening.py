"""The principal components used for whitening."""

from dataclasses import dataclass

import numpy as np

from qlsets.core.arrays import Floats
from qlsets.embeddings.embedding import Embedding

# Rarer words carry little probability mass, and would make the cost grow with the vocabulary.
_SAMPLE_SIZE = 30_000


@dataclass(frozen=True, slots=True)
class PrincipalComponents:
    """A mean, and the principal axes as rows, in descending order of variance."""

    mean: Floats
    axes: Floats
    variances: Floats

    @staticmethod
    def from_vectors(vectors: Floats, weights: Floats | None = None) -> PrincipalComponents:
        weights = np.ones(len(vectors)) if weights is None else weights
        probabilities = (weights / weights.sum()).astype(vectors.dtype)
        mean = probabilities @ vectors
        deviations = vectors - mean
        deviations *= np.sqrt(probabilities)[:, None]
        variances, axes = np.linalg.eigh((deviations.T @ deviations).astype(np.float64))
        return PrincipalComponents(mean.astype(np.float64), axes.T[::-1], np.maximum(variances[::-1], 0))

    def compute_whitening_matrix(self, power: float) -> Floats:
        """Return M such that `(vectors - mean) @ M` divides each component by its variance to the `power`.

        A `power` of 0.5 whitens, and 0.25 half-whitens. A minimum variance avoids amplifying the directions
        that a small vocabulary does not span.
        """
        min_variance = 0.01 * self.variances.mean() or 1.0
        matrix: Floats = self.axes.T / np.maximum(self.variances, min_variance) ** power
        return matrix


def _compute_components(model: Embedding) -> PrincipalComponents:
    rows = model.sample_frequent_rows(_SAMPLE_SIZE)
    return PrincipalComponents.from_vectors(model.vectors(rows), model.frequency.probabilities[rows])


def get_components(model: Embedding) -> PrincipalComponents:
    """Return the principal components of the raw vectors, with each word weighted by its probability."""
    return model.get_derived(_compute_components)

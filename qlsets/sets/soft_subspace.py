"""The soft subspace of a word list, as a function of unit vectors."""

from typing import NamedTuple

import numpy as np

from qlsets.core.arrays import Floats


class SoftSubspace(NamedTuple):
    """With `t = directions @ x - offsets`, the score of x is `weights @ t + ‖max(t, 0)‖ + shift`.

    The first term is the component along the weighted mean of the list's words. The second is a one-sided
    projection onto their span, in which each direction is weighted by its norm.
    """

    directions: Floats
    offsets: Floats
    weights: Floats
    shift: float = 0.0

    @staticmethod
    def from_linear(direction: Floats, bias: float) -> SoftSubspace:
        """Return the soft subspace whose score is `direction @ x + bias`."""
        # With this offset, t is never positive for a unit vector.
        norm = float(np.linalg.norm(direction))
        return SoftSubspace(direction[None], np.array([norm]), np.ones(1), bias + norm)

    def compute_scores(self, vectors: Floats, inverse_norms: Floats | float = 1.0) -> Floats:
        """Score the rows of `vectors`, in their dtype. `inverse_norms` scale them to unit length."""
        projections = self.directions.astype(vectors.dtype) @ vectors.T
        projections *= inverse_norms
        projections -= self.offsets.astype(vectors.dtype)[:, None]
        linear_term = self.weights.astype(vectors.dtype) @ projections
        np.maximum(projections, 0, out=projections)
        scores: Floats = linear_term + np.sqrt(np.einsum("ij,ij->j", projections, projections)) + self.shift
        return scores

    def compute_held_out_scores(self, vectors: Floats) -> Floats:
        """Score each of the list's own unit `vectors` without the direction that is nearest to it."""
        projections = vectors @ self.directions.T - self.offsets
        # `weights` are proportional to the square roots of the anchors' weights, and so are the directions.
        nearest_indices = np.argmax(projections / np.maximum(self.weights, 1e-12), axis=1)
        projections[np.arange(len(vectors)), nearest_indices] = 0
        remaining_weights = np.maximum(
            1 - self.weights[nearest_indices] ** 2 / np.sum(self.weights**2), 1e-12
        )
        norms = np.linalg.norm(np.maximum(projections, 0), axis=1) / np.sqrt(remaining_weights)
        scores: Floats = projections @ self.weights / remaining_weights + norms + self.shift
        return scores

    def standardize_scores(self, mean: float, deviation: float) -> SoftSubspace:
        """Return the soft subspace whose scores are `(score - mean) / deviation`."""
        shift = (self.shift - mean) / deviation
        return SoftSubspace(self.directions / deviation, self.offsets / deviation, self.weights, shift)

    @property
    def steepness(self) -> float:
        """A Lipschitz constant of the score as a function of x."""
        max_eigenvalue = np.linalg.eigvalsh(self.directions @ self.directions.T).max(initial=0)
        return float(np.linalg.norm(self.weights @ self.directions) + np.sqrt(max_eigenvalue))

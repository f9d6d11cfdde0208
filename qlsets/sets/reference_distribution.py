"""A model's frequent words, which define the whitened space and the z-score scale for all word lists."""

from functools import cached_property

import numpy as np

from qlsets.core.arrays import Floats, Ints, compute_norms, normalize_rows
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.whitening import PrincipalComponents

# An evenly spaced sample of the most frequent words. A larger one slows start-up and is no more accurate.
_FREQUENT_WORD_COUNT, _SAMPLE_SIZE = 20_000, 5000
# Each principal component is divided by its variance to this power, shrunk to about 0.3 for a full sample.
_WHITENING_POWER = 0.46
# The frequency prior is 0 at this frequency rank, and is clipped to these limits.
_NEUTRAL_RANK, _MIN_PRIOR, _MAX_PRIOR = 13_000, -1.0, 2.5


class ReferenceDistribution:
    """Get one with `model.get_derived(ReferenceDistribution)`. `sample` holds words as unit vectors."""

    def __init__(self, model: Embedding) -> None:
        self._model = model
        rows = model.sample_frequent_rows(_FREQUENT_WORD_COUNT)
        self.sample = model.vectors(rows[:: -(-len(rows) // _SAMPLE_SIZE)])
        # In place, because allocating memory is a large part of the first query's time.
        self.sample /= compute_norms(self.sample)[:, None]
        components = PrincipalComponents.from_vectors(self.sample)
        # In a small vocabulary the top components are the topics themselves, so they are whitened less.
        shrinkage = len(self.sample) / (len(self.sample) + 10 * model.dim)
        self.mean = components.mean
        self.matrix = components.compute_whitening_matrix(_WHITENING_POWER * shrinkage)

    def transform_vectors(self, vectors: Floats) -> Floats:
        """Map raw `vectors` to the whitened space, with the same dtype. This is affine in a unit vector."""
        centered_vectors = normalize_rows(vectors) - self.mean.astype(vectors.dtype)
        return centered_vectors @ self.matrix.astype(vectors.dtype, copy=False)

    def whiten_vectors(self, vectors: Floats) -> Floats:
        """Convert raw `vectors` to unit vectors of the whitened space, with the same dtype."""
        return normalize_rows(self.transform_vectors(vectors))

    @cached_property
    def whitened_sample(self) -> Floats:
        return self.whiten_vectors(self.sample)

    def get_frequency_prior(self, rows: Ints | slice) -> Floats:
        """Return the prior of `rows`: positive for frequent words, negative for rare ones, 0 for row -1."""
        return self._frequency_prior[rows]

    @cached_property
    def _frequency_prior(self) -> Floats:
        ranks = self._model.frequency.ranks.astype(np.float32)
        # A larger vocabulary has more noisy rare words. In a tiny one, the rank is uninformative.
        shrinkage = min(1.0, float(np.log1p(len(ranks) / _SAMPLE_SIZE)) / 4)
        log_ratios = np.clip(np.log(_NEUTRAL_RANK / (ranks + 50)), _MIN_PRIOR, _MAX_PRIOR)
        return np.append(shrinkage * log_ratios, np.float32(0))

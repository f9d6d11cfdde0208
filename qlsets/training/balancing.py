"""Combining skip-gram's input and output matrices into one vector for each word.

Training determines only the product of the two matrices. Any linear map of the inputs, inverted on the
outputs, has the same loss. Which one SGD reaches depends on its noise, and yet it changes the cosines. So the
vectors are taken from the singular value decomposition U S V' of the product, as with `arch=svd`.
"""

import numpy as np

from qlsets.core.arrays import Floats, compute_norms
from qlsets.core.blas import limit_blas_threads

# A word's vector is its row of (U + _CONTEXT_WEIGHT * V) * S ** _POWER. A lower power favours similarity, and
# a higher context weight favours relatedness.
_POWER, _CONTEXT_WEIGHT = 0.4, 0.2
_RANK_TOLERANCE = 1e-6  # relative to the largest singular value


def _compute_gram_root(matrix: Floats) -> Floats:
    """A matrix with the same Gram matrix as `matrix`, and no more rows than columns."""
    if len(matrix) <= matrix.shape[1]:
        return matrix.astype(float)
    eigenvalues, eigenvectors = np.linalg.eigh((matrix.T @ matrix).astype(float))
    root: Floats = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).T
    return root


def balance_vectors(inputs: Floats, outputs: Floats) -> Floats:
    """Vectors that depend only on `inputs @ outputs.T`, scaled to the mean norm of `inputs`."""
    with limit_blas_threads():  # the thread count would change the order of summation
        input_root, output_root = _compute_gram_root(inputs), _compute_gram_root(outputs)
        left, values, right = np.linalg.svd(input_root @ output_root.T)
        rank = np.count_nonzero(values > _RANK_TOLERANCE * values[0])
        if not rank:
            return inputs
        scales, vectors = values[:rank] ** (_POWER - 1), np.zeros(inputs.shape, np.float32)
        vectors[:, :rank] = inputs @ (output_root.T @ right[:rank].T * scales).astype(np.float32)
        output_map = input_root.T @ left[:, :rank] * scales * _CONTEXT_WEIGHT
        vectors[:, :rank] += outputs @ output_map.astype(np.float32)
    vectors *= compute_norms(inputs).mean() / compute_norms(vectors).mean()
    return vectors

"""Vectors without sampling: the positive PMI (PPMI) of the pair counts, reduced by truncated SVD."""

import dataclasses
from itertools import count, pairwise
from typing import Any

import numpy as np
from scipy import sparse

# Not a lazy import: scipy's BLAS must be loaded before `limit_blas_threads` is entered.
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from qlsets.core.arrays import Floats
from qlsets.core.blas import limit_blas_threads
from qlsets.core.errors import QlsError, format_count
from qlsets.core.memory import require_memory
from qlsets.core.progress import Progress, report_progress
from qlsets.core.threads import map_ahead
from qlsets.training.corpus import Corpus
from qlsets.training.kernels.pairs import PairBand, count_pairs, get_pair_count
from qlsets.training.kernels.steps import compute_noise_probabilities
from qlsets.training.options import TrainOptions

_BYTES_PER_PAIR = 56  # at the peak, while the lower triangle is mirrored
_LANCZOS_COPIES = 6  # ARPACK's working memory, in copies of the vectors
_CELLS_PER_BLOCK, _MAX_BLOCKS = 1_000_000, 32
_EPSILON = 1e-9  # a smaller weight counts as zero


def _convert_to_csr(band: PairBand, word_count: int) -> Any:
    return sparse.csr_matrix((band.weights, band.columns, band.starts), (len(band.words), word_count))


def compute_ppmi(corpus: Corpus, options: TrainOptions) -> Any:
    """The sparse PPMI matrix. Context counts are raised to the power 0.75, as word2vec's noise is."""
    bands = count_pairs(corpus, dataclasses.replace(options, cooccur=None))
    word_count = len(corpus.words)
    size = _BYTES_PER_PAIR * get_pair_count(bands) + 4 * _LANCZOS_COPIES * word_count * options.dimensions
    require_memory(size, "the pairs of words", "raise min_count, lower window, or use arch=skipgram")
    triangle = sparse.vstack([_convert_to_csr(band, word_count) for band in bands], "csr")
    del bands
    # Adding the transpose doubles the diagonal, which is near zero for a word that never repeats.
    diagonal = triangle.indptr[:-1]
    triangle.data[diagonal] = np.where(triangle.data[diagonal] < _EPSILON, 0, triangle.data[diagonal] / 2)
    matrix = triangle + triangle.T
    del triangle
    row_sums = np.maximum(matrix @ np.ones(word_count, np.float32), _EPSILON)
    context_probabilities = compute_noise_probabilities(row_sums)
    matrix.data /= np.repeat(row_sums, np.diff(matrix.indptr))
    matrix.data /= context_probabilities[matrix.indices]
    np.log(np.maximum(matrix.data, 1, out=matrix.data), out=matrix.data)
    matrix.eliminate_zeros()
    return matrix


def factorize_ppmi(corpus: Corpus, options: TrainOptions) -> Floats:
    """U * sqrt(S) of the PPMI matrix, which measures similarity better than U * S."""
    word_count = len(corpus.words)
    if options.dimensions >= word_count:
        size_text = format_count(word_count, "word")
        message = f"arch=svd needs more words than dimensions, and {corpus.name} has {size_text}"
        raise QlsError(message, "lower dim or min_count")
    matrix = compute_ppmi(corpus, options)
    # Fixed row blocks and one BLAS thread make the summation order independent of the thread count.
    block_count = min(_MAX_BLOCKS, 1 + matrix.nnz // _CELLS_PER_BLOCK)
    bounds = np.searchsorted(matrix.indptr, np.linspace(0, matrix.nnz, block_count + 1))
    blocks = [matrix[start:stop] for start, stop in pairwise([0, *bounds[1:-1], word_count])]
    del matrix
    product_counter = count(1)
    with limit_blas_threads():

        def multiply_gram(vector: Floats) -> Any:
            """`matrix.T @ matrix @ vector`."""
            report_progress(Progress("reducing", next(product_counter), None))
            return sum(map_ahead(lambda block: block.T @ (block @ vector), blocks, options.thread_count))

        initial_vector = np.random.default_rng(options.seed).standard_normal(word_count, np.float32)
        try:
            operator = LinearOperator((word_count, word_count), multiply_gram, dtype=np.float32)
            eigenvalues, basis = eigsh(operator, options.dimensions, v0=initial_vector, tol=1e-4)
        except ArpackError as error:
            raise QlsError(f"{corpus.name} has too few word pairs for the SVD", "use more text") from error
        # The matrix times its right singular vectors is U times the singular values.
        scales = np.where(eigenvalues > 1e-6 * eigenvalues.max(), np.maximum(eigenvalues, 1e-30) ** -0.25, 0)
        basis = np.ascontiguousarray((basis * scales)[:, np.argsort(-eigenvalues)])
        vectors: Floats = np.vstack(
            list(map_ahead(lambda block: block @ basis, blocks, options.thread_count))
        )
    product_count = next(product_counter)
    report_progress(Progress("reducing", product_count, product_count))
    return vectors

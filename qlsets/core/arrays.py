"""Array types, L2 normalization, and splitting large computations into blocks."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from qlsets.core.errors import QlsError

type Floats = np.ndarray[Any, np.dtype[np.floating[Any]]]
type Ints = np.ndarray[Any, np.dtype[np.integer[Any]]]
type Bools = np.ndarray[Any, np.dtype[np.bool_]]

# Block sizes, in array elements. A block that is read repeatedly should fit in the CPU cache. A block that is
# read once only has to bound memory, and be large enough for BLAS to parallelize.
CACHE_CELLS = 1 << 18
MEMORY_CELLS = 1 << 22
_CACHE_LINE_SIZE = 64  # bytes


def iter_blocks(row_count: int, width: int, block_size: int = MEMORY_CELLS) -> Iterator[slice]:
    """Slices over `row_count` rows of `width` elements: about `block_size` elements each, or one row."""
    step = max(1, block_size // max(1, width))
    return (slice(start, min(start + step, row_count)) for start in range(0, row_count, step))


def allocate_aligned(shape: tuple[int, ...], dtype: type[np.generic]) -> np.ndarray[Any, Any]:
    """Zeros aligned to a cache line. Loads that span two lines slow a kernel by 10%."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + _CACHE_LINE_SIZE, np.uint8)
    return buffer[-buffer.ctypes.data % _CACHE_LINE_SIZE :][:byte_count].view(dtype).reshape(shape)


def compute_norms(vectors: Floats) -> Floats:
    """The L2 norm of each vector along the last axis."""
    result: Floats = np.sqrt(np.vecdot(vectors, vectors))
    return result


def normalize_rows(vectors: Floats) -> Floats:
    """`vectors` scaled to unit norm along the last axis, in the same dtype. Zero vectors are unchanged."""
    norms = compute_norms(vectors)[..., None]
    result: Floats = vectors / np.where(norms > 0, norms, 1)
    return result


def solve_ridge(inputs: Floats, targets: Floats, weights: Floats, penalty: float) -> Floats:
    """The matrix M that minimizes the error of `inputs @ M` on `targets`, by weighted ridge regression."""
    weighted_inputs = inputs.T * weights
    gram = (weighted_inputs @ inputs).astype(np.float64)
    return np.linalg.solve(gram + (penalty or 1) * np.eye(len(gram)), weighted_inputs @ targets)


def check_vectors(vectors: Any, dim: int | None = None) -> Floats:
    """Validate a finite vector or matrix, with `dim` columns if given, and convert it to float64."""
    try:
        array = np.asarray(vectors, np.float64)
    except (TypeError, ValueError) as error:
        raise QlsError(f"expected a vector or a matrix of numbers: {error}") from error
    if array.ndim not in (1, 2) or array.shape[-1] == 0:
        raise QlsError(f"expected a vector or a matrix, not an array of shape {array.shape}")
    if dim is not None and array.shape[-1] != dim:
        raise QlsError(f"the vector has {array.shape[-1]} dimensions, but the space has {dim}")
    if not np.isfinite(array).all():
        raise QlsError("the vector holds a number that is not finite")
    return array

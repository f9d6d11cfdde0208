"""An int8 copy of a vocabulary's unit vectors, which gives scores with a proven error bound.

A scan is limited by memory bandwidth, and the copy is a quarter of the size. With x̂ for a quantized row and
Q̂ for the quantized directions, ‖Q̂x̂ − Qx‖ ≤ ‖x̂ − x‖ + ‖Q̂ − Q‖·‖x̂‖, and both terms are measured.
"""

import tempfile
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from qlsets.core.arrays import MEMORY_CELLS, Floats, Ints, allocate_aligned, compute_norms
from qlsets.core.cache_directory import get_cache_directory
from qlsets.core.threads import get_core_count, run_parallel
from qlsets.embeddings.search import kernels
from qlsets.embeddings.search.kernels import GROUP_SIZE, LANES
from qlsets.embeddings.search.scan import FLOAT32_ERROR
from qlsets.embeddings.storage import VectorArrays

# A larger copy is mapped from an anonymous temporary file, so that the OS can reclaim its pages.
MAX_IN_MEMORY_BYTES = 1 << 28
_INT16_SCALE = 32767
_NO_FLOOR = np.finfo(np.float32).min


class SoftSubspaceLike(Protocol):
    """The score `weights @ t + ‖max(t, 0)‖ + shift`, where `t = directions @ x - offsets`."""

    @property
    def directions(self) -> Floats: ...
    @property
    def offsets(self) -> Floats: ...
    @property
    def weights(self) -> Floats: ...
    @property
    def shift(self) -> float: ...
    @property
    def steepness(self) -> float:
        """A Lipschitz constant of the score."""


def quantize_directions(directions: Floats) -> tuple[Ints, Floats]:
    """Return unit `directions` as int16, and the norm of each one's rounding error."""
    codes = np.rint(directions * _INT16_SCALE)
    return codes.astype(np.int16), compute_norms(codes / _INT16_SCALE - directions)


def _pack_directions(directions: Floats, group_size: int) -> tuple[Any, float]:
    """Return `directions` as int16 in the kernels' layout, and the norm of the rounding error."""
    count, dim = directions.shape
    codes, errors = quantize_directions(directions)
    aligned_dim = dim - dim % LANES
    padded_codes = np.zeros((count + -count % group_size, dim + -dim % LANES), np.int16)
    padded_codes[:count, :aligned_dim] = codes[:, :aligned_dim]
    # The kernel's last step overlaps the previous one, so the overlapping lanes must be zero.
    padded_codes[:count, padded_codes.shape[1] - (dim - aligned_dim) :] = codes[:, aligned_dim:]
    blocks = padded_codes.reshape(-1, group_size, padded_codes.shape[1] // LANES, LANES).swapaxes(1, 2)
    groups = allocate_aligned(blocks.shape, np.int16)
    groups[:] = blocks
    return groups, float(compute_norms(errors))


def _pack_terms(offsets: Floats, weights: Floats) -> Floats:
    """Return, for each group of directions, its `offsets` followed by its `weights`."""
    terms = np.zeros((2, len(offsets) + -len(offsets) % GROUP_SIZE), np.float32)
    terms[:, : len(offsets)] = offsets, weights
    return np.ascontiguousarray(terms.reshape(2, -1, GROUP_SIZE).swapaxes(0, 1))


class QuantizedIndex:
    """`(codes[row] @ direction) * factors[row]`, for an int16 direction, is the cosine within a margin."""

    def __init__(self, arrays: VectorArrays) -> None:
        self._errors = np.zeros(len(arrays.stored), np.float32)
        if arrays.scales is not None:
            self.codes = arrays.stored
            self.factors = arrays.scales / arrays.norms / np.float32(_INT16_SCALE)
            return
        self.factors = np.empty(len(arrays.stored), np.float32)
        if arrays.stored.size <= MAX_IN_MEMORY_BYTES:
            self.codes = np.empty(arrays.stored.shape, np.int8)
            run_parallel(
                arrays.iter_blocks(),
                lambda _, block: np.copyto(self.codes[block], self._quantize_block(arrays, block)),
                get_core_count(),
            )
            self.codes.flags.writeable = False
            return
        get_cache_directory().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=get_cache_directory()) as file:
            # A write through a memory map would crash the process if the disk were full.
            for block in arrays.iter_blocks():
                file.write(self._quantize_block(arrays, block).data)
            file.flush()
            self.codes = np.asarray(np.memmap(file, np.int8, "r", shape=arrays.stored.shape))

    def _quantize_block(self, arrays: VectorArrays, block: slice) -> Ints:
        vectors, norms = arrays.stored[block], arrays.norms[block]
        codes, scales = np.empty(vectors.shape, np.int8), np.empty(len(vectors), np.float32)
        magnitudes = scales.view(np.int32)
        kernels.quantize_rows(vectors, vectors.view(np.int32), codes, scales, magnitudes, self._errors[block])
        self._errors[block] /= norms
        self.factors[block] = scales / norms / _INT16_SCALE
        return codes

    def compute_margins(self, block: slice, direction_error: float) -> Floats:
        """Return the error bound of each row's products, given the directions' rounding error."""
        # ‖x̂‖ ≤ 1 + ‖x̂ − x‖.
        row_errors = self._errors[block] * np.float32(1 + direction_error)
        return row_errors + np.float32(direction_error + FLOAT32_ERROR)

    def _run_scan(self, scan_block: Callable[[slice, Floats], None]) -> Floats:
        """Return one score per row, written by `scan_block(rows, out)`. Threads get equal row counts."""
        scores = np.empty(len(self.codes), np.float32)
        job_count = -(-self.codes.size // (2 * MEMORY_CELLS))
        thread_count = min(get_core_count(), job_count)
        step = -(-len(scores) // (job_count + -job_count % thread_count))
        blocks = [slice(start, start + step) for start in range(0, len(scores), step)]
        run_parallel(blocks, lambda _, block: scan_block(block, scores[block]), thread_count)
        return scores

    def compute_bounds(self, directions: Floats, signed: bool, side: int) -> Floats:
        """Bound each word's projection norm on orthonormal `directions`: above if `side` is 1, below if -1.

        With `signed`, bound the dot product with a single direction instead.
        """
        groups, error = _pack_directions(directions, 1 if signed else GROUP_SIZE)
        terms = _pack_terms(np.zeros(len(directions)), np.zeros(len(directions)))

        def scan_block(rows: slice, out: Floats) -> None:
            if signed:
                kernels.scan_cosines(self.codes[rows], self.factors[rows], groups, out)
            else:
                kernels.scan_projections(self.codes[rows], self.factors[rows], groups, terms, _NO_FLOOR, out)
            out += self.compute_margins(rows, error) * side

        return self._run_scan(scan_block)

    def compute_soft_bounds(self, subspace: SoftSubspaceLike, side: int) -> Floats:
        """Bound each word's score in `subspace`: above if `side` is 1, below if -1."""
        max_norm = float(compute_norms(subspace.directions).max()) or 1.0
        groups, error = _pack_directions(subspace.directions / max_norm, GROUP_SIZE)
        terms = _pack_terms(subspace.offsets / max_norm, subspace.weights)
        steepness = subspace.steepness or 1.0
        # Convert the directions' rounding error to the row displacement that has the same effect.
        error *= max_norm * (1 + float(compute_norms(subspace.weights))) / steepness

        def scan_block(rows: slice, out: Floats) -> None:
            kernels.scan_projections(self.codes[rows], self.factors[rows], groups, terms, np.float32(0), out)
            out *= max_norm
            out += self.compute_margins(rows, error) * (side * steepness) + subspace.shift

        return self._run_scan(scan_block)

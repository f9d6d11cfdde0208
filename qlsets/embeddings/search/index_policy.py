"""When a model's scans switch from numpy to the `QuantizedIndex`."""

from contextlib import AbstractContextManager, nullcontext

from qlsets.core.blas import limit_blas_threads
from qlsets.embeddings.embedding import Embedding
lazy from qlsets.embeddings.search.quantized_index import QuantizedIndex

# Importing numba and building the index takes about a second, so numpy scans this many cells first.
INDEX_THRESHOLD_CELLS = 400_000_000
# The kernels load up to 32 numbers at a time, and accumulate in 32 bits.
_SUPPORTED_DIMS = range(32, 100_000)


class _ScanState:
    def __init__(self, _: Embedding) -> None:
        self.cell_count = 0
        self.index: QuantizedIndex | None = None


def get_quantized_index(model: Embedding, scan_count: int = 1) -> QuantizedIndex | None:
    """Return the index, or None below `INDEX_THRESHOLD_CELLS`. Records `scan_count` upcoming scans.

    All of them but one count already: a large batch builds the index at once, and a single scan never does.
    """
    state = model.get_derived(_ScanState)
    model_cells = len(model) * model.dim
    state.cell_count += scan_count * model_cells
    is_worthwhile = state.cell_count - model_cells >= INDEX_THRESHOLD_CELLS
    if state.index is None and is_worthwhile and model.dim in _SUPPORTED_DIMS:
        try:
            state.index = QuantizedIndex(model.storage.arrays)
        except OSError, MemoryError:
            state.cell_count = -(1 << 62)  # never retry
    return state.index


def limit_blas_between_scans(model: Embedding) -> AbstractContextManager[object]:
    """Limit BLAS threads for small products just before or after an index scan, which may use every core."""
    return limit_blas_threads() if model.get_derived(_ScanState).index else nullcontext()

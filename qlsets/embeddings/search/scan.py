"""Blockwise float32 scans of a vocabulary, with numpy."""

from collections.abc import Iterator

import numpy as np

from qlsets.core.arrays import (
    CACHE_CELLS,
    MEMORY_CELLS,
    Floats,
    Ints,
    check_vectors,
    compute_norms,
    iter_blocks,
)
from qlsets.embeddings.embedding import Embedding

# An upper bound on the rounding error of a float32 cosine.
FLOAT32_ERROR = 1e-4
# Up to this many rows are fetched by index, so that an encoder need not encode its whole vocabulary.
_MAX_DIRECT_ROW_COUNT = 5000


def iter_row_blocks(
    model: Embedding, rows: Ints | None, width: int = 0
) -> Iterator[tuple[slice, Floats, Floats]]:
    """Yield blocks of `rows` (None for all): a slice of `rows`, its vectors, and their normalizing factors.

    `width` is the number of values that the caller computes for each row.
    """
    if rows is not None and len(rows) <= _MAX_DIRECT_ROW_COUNT:
        vectors = model.vectors(rows)
        yield slice(len(rows)), vectors, 1 / compute_norms(vectors)
        return
    # Contiguous float32 rows are a view. Other rows are copied, and the copy should fit the CPU cache.
    is_contiguous = rows is None or bool((np.diff(rows) == 1).all())
    cell_count = MEMORY_CELLS if width > 2 or (is_contiguous and model.scales is None) else CACHE_CELLS
    start = 0 if rows is None else int(rows[0])
    for block in iter_blocks(len(model) if rows is None else len(rows), model.dim + width, cell_count):
        index = (
            slice(start + block.start, start + block.stop) if rows is None or is_contiguous else rows[block]
        )
        scales = 1 if model.scales is None else model.scales[index]
        yield block, model.stored[index].astype(np.float32, copy=False), scales / model.norms[index]


def iter_products(
    model: Embedding, directions: Floats, rows: Ints | None
) -> Iterator[tuple[slice, Floats, Floats]]:
    columns = np.ascontiguousarray(check_vectors(directions, model.dim).T, np.float32)
    return ((block, vectors @ columns, factors) for block, vectors, factors in iter_row_blocks(model, rows))


def compute_products(model: Embedding, directions: Floats, rows: Ints | None = None) -> Floats:
    """Return the float32 dot products of the unit vectors of `rows` with `directions`, one row per word."""
    products = np.empty((len(model) if rows is None else len(rows), len(directions)), np.float32)
    for block, raw_products, factors in iter_products(model, directions, rows):
        np.multiply(raw_products, factors[:, None], out=products[block])
    return products

"""Exact nearest neighbours for many query vectors at once.

The vocabulary is scanned in segments that double in size. Each query has a threshold, a lower bound on its
n-th best cosine. Only the few pairs whose upper bound reaches it are kept, and rescored in float64.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from qlsets.core.arrays import CACHE_CELLS, MEMORY_CELLS, Floats, Ints, iter_blocks, normalize_rows
from qlsets.core.progress import Progress, report_progress
from qlsets.core.threads import get_core_count, map_ahead
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.search.index_policy import get_quantized_index
from qlsets.embeddings.search.ranking import compute_cosines
from qlsets.embeddings.search.scan import FLOAT32_ERROR
lazy from qlsets.embeddings.search.batch_kernel import filter_pairs_int8

_MAX_BLOCK_QUERIES = 512  # per thread, so that they fit the CPU cache
_QUERIES_PER_SCAN = 25  # with numpy, this many queries take as long as one scan of the vocabulary
_FIRST_SEGMENT_SIZE = 256


class CandidatePairs(NamedTuple):
    """Pairs of a query index and a row, with bounds on their cosines."""

    queries: Ints
    rows: Ints
    lower_bounds: Floats
    upper_bounds: Floats

    def take_pairs(self, indices: Ints) -> CandidatePairs:
        return CandidatePairs._make(array[indices] for array in self)


# Maps a segment of the candidates and each query's threshold to the pairs that may reach the threshold.
type PairFilter = Callable[[slice, Floats], Iterator[tuple[Ints, Ints, Floats, Floats]]]


def _filter_pairs_float32(
    model: Embedding, candidate_rows: Ints, directions: Floats, segment: slice, thresholds: Floats
) -> Iterator[tuple[Ints, Ints, Floats, Floats]]:
    segment_rows, columns = candidate_rows[segment], directions.astype(np.float32).T
    for block in iter_blocks(len(segment_rows), len(directions), 4 * CACHE_CELLS):
        rows = segment_rows[block]
        products = (model.vectors(rows) / model.norms[rows, None]) @ columns
        indices = np.flatnonzero(products >= thresholds - np.float32(FLOAT32_ERROR))
        cosines, (offsets, queries) = products.ravel()[indices], np.divmod(indices, len(directions))
        yield queries, rows[offsets], cosines - FLOAT32_ERROR, cosines + FLOAT32_ERROR


def _group_by_query(queries: Ints, order: Ints) -> tuple[Ints, Ints]:
    """Return `order` stably sorted by query, and each element's rank within its query."""
    order = order[np.argsort(queries[order].astype(np.int16), kind="stable")]
    sorted_queries = queries[order]
    sizes = np.bincount(sorted_queries)
    return order, np.arange(len(order)) - (np.cumsum(sizes) - sizes)[sorted_queries]


def _collect_candidates(
    filter_pairs: PairFilter, row_count: int, excluded_rows: Ints, n: int
) -> CandidatePairs:
    thresholds = np.full(len(excluded_rows), -np.inf, np.float32)
    batches: list[CandidatePairs] = []
    start = 0
    while start < row_count:
        stop = min(row_count, max(2 * start, 2 * n + _FIRST_SEGMENT_SIZE))
        batches += map(CandidatePairs._make, filter_pairs(slice(start, stop), thresholds))
        pairs = CandidatePairs(*map(np.concatenate, zip(*batches, strict=True)))
        pairs = pairs.take_pairs(np.flatnonzero(pairs.rows != excluded_rows[pairs.queries]))
        order, ranks = _group_by_query(pairs.queries, np.argsort(-pairs.lower_bounds))
        nth_indices = order[ranks == n - 1]
        thresholds[pairs.queries[nth_indices]] = pairs.lower_bounds[nth_indices]
        batches = [pairs.take_pairs(np.flatnonzero(pairs.upper_bounds >= thresholds[pairs.queries]))]
        start = stop
    return batches[0]


def find_nearest_batch(
    model: Embedding, vectors: Floats, n: int, excluded_rows: Ints, candidate_rows: Ints | None = None
) -> tuple[Ints, Ints, Floats]:
    """Return (query indices, rows, cosines) for the `n` rows nearest to each of `vectors`, in query order.

    `excluded_rows` has one row to skip, or -1, for each vector.
    """
    row_count = len(model) if candidate_rows is None else len(candidate_rows)
    results: list[tuple[Ints, Ints, Floats]] = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    if not (n and row_count and len(vectors)):
        return results[0]
    scan_count = 1 + len(vectors) // _QUERIES_PER_SCAN
    index = get_quantized_index(model, scan_count) if candidate_rows is None else None
    thread_count = get_core_count() if index else 1  # BLAS is already multithreaded
    sorted_rows = np.arange(row_count) if candidate_rows is None else np.sort(candidate_rows)

    def rank_block(block: slice) -> tuple[Ints, Ints, Floats]:
        directions = normalize_rows(vectors[block].astype(np.float64))
        if index:
            filter_pairs: PairFilter = partial(filter_pairs_int8, index, directions)
        else:
            filter_pairs = partial(_filter_pairs_float32, model, sorted_rows, directions)
        queries, rows, _, _ = _collect_candidates(
            filter_pairs, row_count, excluded_rows[block], min(n, row_count)
        )
        cosines = np.empty(len(rows))
        for chunk in iter_blocks(len(rows), model.dim, CACHE_CELLS):
            cosines[chunk] = compute_cosines(model.vectors(rows[chunk]), directions[queries[chunk]])
        order, ranks = _group_by_query(queries, np.lexsort((rows, -cosines)))
        order = order[ranks < n]
        return queries[order] + block.start, rows[order], cosines[order]

    step = min(
        _MAX_BLOCK_QUERIES, -(-len(vectors) // thread_count), max(1, MEMORY_CELLS // min(n, row_count))
    )
    for result in map_ahead(rank_block, iter_blocks(len(vectors), 1, step), thread_count):
        results.append(result)
        report_progress(Progress("nearest", min(len(vectors), step * (len(results) - 1)), len(vectors)))
    queries, rows, cosines = map(np.concatenate, zip(*results, strict=True))
    return queries, rows, cosines

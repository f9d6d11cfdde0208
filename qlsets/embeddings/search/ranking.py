"""Exact top-n rankings.

A fast scan computes an upper bound on each word's score. Every word whose bound reaches the n-th best score
is then rescored in float64.
"""

from collections.abc import Callable, Sequence

import numpy as np

from qlsets.core.arrays import (
    CACHE_CELLS,
    Floats,
    Ints,
    check_vectors,
    compute_norms,
    iter_blocks,
    normalize_rows,
)
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.search.index_policy import get_quantized_index
from qlsets.embeddings.search.scan import FLOAT32_ERROR, compute_products

type Ranking = tuple[Ints, Floats]
type RowIndices = Sequence[int] | Ints
# Maps words' vectors and rows to their float64 scores.
type ScoreFunction = Callable[[Floats, Ints], Floats]

# A long array's threshold is selected from the maxima of groups of this size.
_GROUP_SIZE = 128


def score_exactly(model: Embedding, rows: Ints, score: ScoreFunction) -> Floats:
    scores = np.empty(len(rows))
    for block in iter_blocks(len(rows), model.dim, CACHE_CELLS):
        scores[block] = score(model.vectors(rows[block]).astype(np.float64), rows[block])
    return scores


def select_top(scores: Floats, n: int) -> Ints:
    """Return the indices of the `n` highest `scores`, in descending order. Ties keep their order."""
    indices = (
        np.arange(len(scores)) if n >= len(scores) else np.flatnonzero(scores >= _find_threshold(scores, n))
    )
    return indices[np.argsort(-scores[indices], kind="stable")[:n]]


def _find_threshold(scores: Floats, n: int) -> float:
    """Return a value that at least `n` of `scores` reach, and not many more."""
    if n == 0:
        return np.inf
    if len(scores) > 8 * n * _GROUP_SIZE:
        scores = scores[: len(scores) - len(scores) % _GROUP_SIZE].reshape(_GROUP_SIZE, -1).max(axis=0)
    return float(np.partition(scores, -n)[-n])


def select_candidates(
    model: Embedding, upper_bounds: Floats, score: ScoreFunction, n: int, exclude: RowIndices
) -> Ints:
    """Return a superset of the top `n` rows outside `exclude`."""
    rows = select_top(upper_bounds, n + len(exclude))
    rows = rows[~np.isin(rows, exclude, kind="sort")][:n]
    return np.flatnonzero(upper_bounds >= score_exactly(model, rows, score).min()) if len(rows) else rows


def rank_candidates(
    model: Embedding, rows: Ints, score: ScoreFunction, n: int, exclude: RowIndices
) -> Ranking:
    """Return the top `n` of `rows` outside `exclude`, and their scores."""
    rows = rows[~np.isin(rows, exclude, kind="sort")]
    scores = score_exactly(model, rows, score)
    order = select_top(scores, n)
    return rows[order], scores[order]


def compute_cosine_bounds(model: Embedding, direction: Floats) -> Floats:
    """Return an upper bound on each word's cosine with the unit vector `direction`."""
    directions = check_vectors(direction, model.dim)[None]
    if index := get_quantized_index(model):
        return index.compute_bounds(directions, signed=True, side=1)
    return compute_products(model, directions)[:, 0] + FLOAT32_ERROR


def compute_cosines(vectors: Floats, directions: Floats) -> Floats:
    """Return the float64 cosines of raw `vectors` with `directions`: one unit vector, or one for each."""
    vectors = vectors.astype(np.float64, copy=False)
    cosines: Floats = np.clip(np.vecdot(vectors, directions) / compute_norms(vectors), -1, 1)
    return cosines


def find_nearest(
    model: Embedding, vector: Floats, n: int, exclude: RowIndices = (), candidate_rows: Ints | None = None
) -> Ranking:
    """Return the `n` rows with the highest cosine to `vector`, and those cosines."""
    direction = normalize_rows(check_vectors(vector, model.dim))

    def score_vectors(vectors: Floats, _: Ints) -> Floats:
        return compute_cosines(vectors, direction)

    if candidate_rows is None:
        upper_bounds = compute_cosine_bounds(model, direction)
        candidate_rows = select_candidates(model, upper_bounds, score_vectors, n, exclude)
    return rank_candidates(model, candidate_rows, score_vectors, n, exclude)

"""Searching a vocabulary by membership in a subspace."""

import numpy as np

from qlsets.core.arrays import MEMORY_CELLS, Floats, Ints, check_vectors, iter_blocks
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.search import (
    FLOAT32_ERROR,
    Ranking,
    RowIndices,
    ScoreFunction,
    get_quantized_index,
    iter_products,
    rank_candidates,
    score_exactly,
    select_candidates,
)
from qlsets.sets.subspace import Subspace


def _build_scorer(subspace: Subspace) -> ScoreFunction:
    return lambda vectors, _: subspace.members(vectors)


def compute_memberships(model: Embedding, subspace: Subspace, rows: Ints | None = None) -> Floats:
    """Return the degrees of `rows` (default: the vocabulary) in `subspace`, to about six decimals."""
    cosines = np.zeros(len(model) if rows is None else len(rows))
    if not len(subspace.basis):
        return cosines + subspace.negated
    for block, products, inverse_norms in iter_products(model, subspace.basis, rows):
        cosines[block] = np.sqrt(np.einsum("ij,ij->i", products, products)) * inverse_norms
    # Near 0 and 1, float32 is too imprecise to round a degree or to compute its complement.
    imprecise_indices = np.flatnonzero((cosines > 0.95) | (cosines < 1e-3))
    degrees: Floats = np.sqrt(np.maximum(0, 1 - cosines**2)) if subspace.negated else cosines
    degrees[imprecise_indices] = score_exactly(
        model, imprecise_indices if rows is None else rows[imprecise_indices], _build_scorer(subspace)
    )
    return degrees


def compute_membership_bounds(model: Embedding, subspace: Subspace) -> Floats:
    """Return an upper bound on the degree of each vocabulary word in `subspace`."""
    basis = check_vectors(subspace.basis, model.dim)
    if not (index := get_quantized_index(model)):
        return compute_memberships(model, subspace) + FLOAT32_ERROR
    if not subspace.negated:
        return index.compute_bounds(basis, signed=False, side=1)
    lower_bounds = np.clip(index.compute_bounds(basis, signed=False, side=-1), 0, 1)
    return np.sqrt(1 - lower_bounds**2) + FLOAT32_ERROR


def find_nearest_to_lines(
    model: Embedding, directions: Floats, n: int, exclude: RowIndices = ()
) -> list[Ranking]:
    """For each unit direction, rank the top `n` words by absolute cosine, since a subspace has no sign."""
    rankings = []
    # Each pass reads the entire model, so it takes more directions than a default block holds.
    for group in iter_blocks(len(directions), len(model), 4 * MEMORY_CELLS):
        group_directions = directions[group]
        cosines = np.empty((len(group_directions), len(model)), np.float32)
        for block, products, inverse_norms in iter_products(model, group_directions, None):
            np.multiply(np.abs(products.T), inverse_norms, out=cosines[:, block])
        for direction, estimates in zip(group_directions, cosines, strict=True):
            scorer = _build_scorer(Subspace(direction[None]))
            rows = select_candidates(model, estimates + FLOAT32_ERROR, scorer, n, exclude)
            rankings.append(rank_candidates(model, rows, scorer, n, exclude))
    return rankings

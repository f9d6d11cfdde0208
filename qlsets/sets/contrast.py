"""Measuring the operands of a conjunction against each other. docs/mathematics.md has the formulas."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from qlsets.core.arrays import Floats, normalize_rows
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.sets.bases import TOLERANCE
from qlsets.sets.list_scorer import WordListScorer, WordScorer
from qlsets.sets.reference_distribution import ReferenceDistribution
from qlsets.sets.soft_subspace import SoftSubspace

# These are on a scale where the median margin is 0 for the kept seeds and 1 for the subtracted seeds.
_BOUNDARY, _LOG_ODDS_PER_MARGIN = 0.4, 8.0
# A kept seed is an outlier if its margin is over this fraction of the way from the lower quartile of the kept
# margins to the median subtracted margin. The quartile allows for a majority of outliers.
_OUTLIER_FRACTION = 0.9
# Leave-one-out margins may not separate the lists, so that scale is at least this fraction of the
# difference between their in-sample margins.
_MIN_SCALE_FRACTION = 0.25
# A list's offset is this fraction of the amount by which the other operand's median seed word has log-odds
# below _MAX_BASELINE in it.
_OFFSET_FRACTION, _MAX_BASELINE = 0.7, -1.6


def _compute_margins(own_vectors: Floats, other_vectors: Floats) -> Floats:
    """Return the leave-one-out margin of each of the whitened `own_vectors` towards its own list."""
    means = unit_vectors = normalize_rows(own_vectors)
    if len(unit_vectors) > 1:
        means = (unit_vectors.sum(axis=0) - unit_vectors) / (len(unit_vectors) - 1)
    margins: Floats = np.vecdot(own_vectors, means - normalize_rows(other_vectors).mean(axis=0))
    return margins


def _remove_outliers(kept: Floats, subtracted: Floats) -> Floats:
    """Remove from `kept` the members of the subtracted set, such as eagle in Animal - Bird."""
    margins = -_compute_margins(kept, subtracted)
    low, high = np.quantile(margins, 0.25), np.median(_compute_margins(subtracted, kept))
    return kept[margins <= low + _OUTLIER_FRACTION * (high - low)] if high > low else kept


def _fit_margin_scale(kept: Floats, subtracted: Floats) -> tuple[Floats, float, float]:
    """Return the direction from the `kept` to the `subtracted` vectors, and the scale's origin and unit."""
    direction = normalize_rows(subtracted).mean(axis=0) - normalize_rows(kept).mean(axis=0)
    low = -float(np.median(_compute_margins(kept, subtracted)))
    high = float(np.median(_compute_margins(subtracted, kept)))
    in_sample_gap = float((subtracted.mean(axis=0) - kept.mean(axis=0)) @ direction)
    unit = max(high - low, _MIN_SCALE_FRACTION * in_sample_gap, TOLERANCE)
    return direction, (low + high - unit) / 2, unit


def select_remainder(kept: Sequence[TokenVectors], subtracted: Sequence[TokenVectors]) -> TokenVectors:
    """Return the distinct entries of the `kept` lists that no `subtracted` list has, in a canonical order."""
    tokens = TokenVectors.concatenate(kept).select_distinct()
    subtracted_keys = {key for tokens in subtracted for key in tokens.entry_keys}
    indices = compress(range(len(tokens.words)), (key not in subtracted_keys for key in tokens.entry_keys))
    return tokens.take(sorted(indices, key=tokens.words.__getitem__))


def build_side_scorer(
    model: Embedding, remainder: TokenVectors, subtracted: TokenVectors, offset: float
) -> WordScorer:
    """Return a scorer of the log-odds that a word is on the side of `subtracted`, not of `remainder`.

    `offset` is added to them, since lists that are far apart need less contrast.
    """
    reference = model.get_derived(ReferenceDistribution)
    kept_vectors, subtracted_vectors = (
        reference.transform_vectors(tokens.vectors.astype(np.float64)) for tokens in (remainder, subtracted)
    )
    inliers = _remove_outliers(kept_vectors, subtracted_vectors)
    direction, origin, unit = _fit_margin_scale(inliers, subtracted_vectors)
    raw_direction = reference.matrix @ direction * (_LOG_ODDS_PER_MARGIN / unit)
    bias = -float(raw_direction @ reference.mean) - _LOG_ODDS_PER_MARGIN * (origin / unit + _BOUNDARY)
    return WordScorer(SoftSubspace.from_linear(raw_direction, bias + offset), subtracted)


def compute_offset(scorers: Sequence[WordListScorer], other_lists: Sequence[TokenVectors]) -> float:
    """Return the increase in the log-odds of an operand, whose lists have `scorers`, beside `other_lists`.

    It is 0 if the seed words of any of `other_lists` are near the threshold of any of `scorers`, or above it.
    """
    baseline = max(
        scorer.compute_median_log_odds(tokens.vectors) for scorer in scorers for tokens in other_lists
    )
    return _OFFSET_FRACTION * max(_MAX_BASELINE - baseline, 0)

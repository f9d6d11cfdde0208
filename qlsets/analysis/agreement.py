"""Metrics of the agreement between predictions and labels, with bootstrap intervals.

A metric takes distinct pairs of a prediction `x` and a label `y`, and `weights`: one row of their counts for
each resample. It returns a value for each resample, NaN where it is undefined.
"""

from collections.abc import Callable, Mapping

import numpy as np

from qlsets.analysis import statistics
from qlsets.core.arrays import Floats

type Metric = Callable[[Floats, Floats, Floats], Floats]

_RESAMPLE_COUNT, _BATCH_SIZE = 1000, 100
_MAX_RESAMPLED_PAIRS = 2000


def _compute_auc(x: Floats, y: Floats, weights: Floats) -> Floats:
    smaller, equal = statistics.sum_by_rank(x, weights * (1 - y))
    auc: Floats = np.vecdot(weights * y, smaller + equal / 2) / (weights @ y * (weights @ (1 - y)))
    return auc


def _compute_average_precision(x: Floats, y: Floats, weights: Floats) -> Floats:
    """The mean, over the positives, of the precision with each one's score as the threshold."""
    true_positives, retrieved = (np.add(*statistics.sum_by_rank(-x, w)) for w in (weights * y, weights))
    precision: Floats = np.vecdot(weights * y, np.nan_to_num(true_positives / retrieved)) / (weights @ y)
    return precision


def _compute_kappa(x: Floats, y: Floats, weights: Floats) -> Floats:
    chance_errors = weights @ x * (weights @ (1 - y)) + weights @ (1 - x) * (weights @ y)
    kappa: Floats = 1 - weights @ (x != y) * weights.sum(axis=1) / chance_errors
    return kappa


RANKING_METRICS: dict[str, Metric] = {"auc": _compute_auc, "average_precision": _compute_average_precision}
CLASSIFICATION_METRICS: dict[str, Metric] = {
    "precision": lambda x, y, weights: weights @ (x * y) / (weights @ x),
    "recall": lambda x, y, weights: weights @ (x * y) / (weights @ y),
    "f1": lambda x, y, weights: 2 * (weights @ (x * y)) / (weights @ (x + y)),
    "kappa": _compute_kappa,
}
CORRELATION_METRICS: dict[str, Metric] = {
    "pearson": statistics.compute_weighted_pearson,
    "spearman": statistics.compute_weighted_spearman,
}


def _subsample_pairs(y: Floats, counts: Floats, generator: np.random.Generator) -> Floats:
    """Return `counts` with the same total on a bounded number of pairs, keeping a rare class in full."""
    weights = counts.copy()
    for is_in_stratum in [y == 0, y == 1] if np.isin(y, (0, 1)).all() else [np.ones(len(y), bool)]:
        if is_in_stratum.sum() > _MAX_RESAMPLED_PAIRS:
            stratum_counts = counts[is_in_stratum].astype(np.int64)
            sample = generator.multivariate_hypergeometric(stratum_counts, _MAX_RESAMPLED_PAIRS)
            weights[is_in_stratum] = sample * stratum_counts.sum() / _MAX_RESAMPLED_PAIRS
    return weights


def _resample_pairs(x: Floats, y: Floats, counts: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the pairs that are resampled, their weights in the data, and their weights in each resample."""
    generator = np.random.default_rng(0)
    if np.isin([x, y], (0, 1)).all():
        # The Bayesian bootstrap with Jeffreys' prior. Otherwise, an empty cell of the confusion matrix
        # would give an interval of zero width.
        cell_counts = np.bincount((2 * x + y).astype(int), counts, 4)
        proportions = generator.dirichlet(cell_counts + 0.5, _RESAMPLE_COUNT)
        return np.array([0.0, 0, 1, 1]), np.array([0.0, 1, 0, 1]), cell_counts, proportions
    # The bag of little bootstraps (Kleiner et al. 2014): resamples of the full size, from a subsample.
    weights = _subsample_pairs(y, counts, generator)
    x, y, weights = x[weights > 0], y[weights > 0], weights[weights > 0]
    resamples = generator.multinomial(int(counts.sum()), weights / weights.sum(), _RESAMPLE_COUNT)
    return x, y, weights, resamples.astype(float)


def measure_agreement(x: Floats, y: Floats, metrics: Mapping[str, Metric]) -> dict[str, float]:
    """Return each of `metrics`, and its percentile bootstrap interval as NAME_low and NAME_high."""
    pairs, pair_counts = np.unique(x + 1j * y, return_counts=True)
    x, y, counts = pairs.real, pairs.imag, pair_counts.astype(float)
    sample_x, sample_y, weights, resamples = _resample_pairs(x, y, counts)
    batches = np.split(resamples, _RESAMPLE_COUNT // _BATCH_SIZE)
    tails = (1 + np.array([-1, 1]) * statistics.CONFIDENCE_LEVEL) / 2
    results: dict[str, float] = {}
    with np.errstate(all="ignore"):
        for name, metric in metrics.items():
            value = metric(x, y, counts[None]).item()
            values = np.concatenate([metric(sample_x, sample_y, batch) for batch in batches])
            # A subsample's resamples are shifted to the value of the full data.
            values += value - metric(sample_x, sample_y, weights[None])
            values = values[~np.isnan(values)]
            low, high = np.quantile(values, tails).clip(-1, 1).tolist() if len(values) else (value, value)
            results |= {name: value, f"{name}_low": min(low, value), f"{name}_high": max(high, value)}
    return results

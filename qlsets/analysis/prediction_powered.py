"""Prediction-powered inference: the mean of a label, from predictions for all rows and labels for some.

The estimator is PPI++ (Angelopoulos, Duchi and Zrnic 2023). In `labels`, NaN marks an unlabelled row.
"""

from collections.abc import Sequence

import numpy as np
lazy from scipy.special import chdtrc

from qlsets.analysis.statistics import compute_t_quantile
from qlsets.core.arrays import Floats
from qlsets.core.errors import QlsError

MIN_LABEL_COUNT = 10
# A sample is refused only if it differs from the rows both significantly and by this much in its CDF.
_SIGNIFICANCE_LEVEL, _MIN_CDF_DISTANCE = 1e-6, 0.15
_BLOCK_COUNT = 20


def _impute_missing(predictions: Floats) -> Floats:
    """Replace NaN by the mean. Any prediction is valid, whereas dropping rows would change the estimand."""
    is_missing = np.isnan(predictions)
    return np.where(is_missing, 0 if is_missing.all() else predictions[~is_missing].mean(), predictions)


def _compute_wilson_interval(proportion: float, size: float, quantile: float) -> tuple[float, float]:
    prior_weight = quantile**2 / size
    center = proportion + prior_weight / 2
    margin = np.sqrt(prior_weight * proportion * (1 - proportion) + prior_weight**2 / 4)
    low, high = (np.array([center - margin, center + margin]) / (1 + prior_weight)).clip(0, 1).tolist()
    return low, high


def estimate_label_mean(predictions: Floats, labels: Floats, is_binary: bool) -> tuple[float, float, float]:
    """Return the estimated mean of `labels` over all rows, and the bounds of its 95% interval."""
    is_labelled, predictions = ~np.isnan(labels), _impute_missing(predictions)
    labels, labelled, unlabelled = labels[is_labelled], predictions[is_labelled], predictions[~is_labelled]
    mean, variance = float(labels.mean()), float(labels.var(ddof=1)) / len(labels)
    if len(unlabelled) > 1 and np.ptp(predictions):
        covariance = (labels - mean) @ (labelled - labelled.mean()) / len(labels)
        # Power tuning: the weight of the predictions that minimizes the estimator's variance.
        weight = np.clip(covariance / predictions.var(ddof=1) * len(unlabelled) / len(predictions), 0, 1)
        mean += float(weight * (unlabelled.mean() - labelled.mean()))
        variance = float((labels - weight * labelled).var(ddof=1)) / len(labels)
        variance += float(weight**2 * unlabelled.var(ddof=1)) / len(unlabelled)
    quantile = float(compute_t_quantile(len(labels) - 1))
    if not is_binary:
        margin = quantile * float(np.sqrt(variance))
        return mean, mean - margin, mean + margin
    # The normal interval undercovers for a rare label, and has zero width if no label is true.
    mean = min(max(mean, 0.0), 1.0)
    # A small sample may contain no misclassified row, so assume at least the variance that one would add.
    binomial_variance = mean * (1 - mean) / len(labels)
    variance = max(variance, min(binomial_variance, 1 / len(labels) ** 2))
    effective_size = len(labels) * (binomial_variance / variance if binomial_variance else 1)
    return mean, *_compute_wilson_interval(mean, effective_size, quantile)


def _is_nonuniform(quantiles: Floats) -> bool:
    """The Kolmogorov-Smirnov test. Its p-value is the Dvoretzky-Kiefer-Wolfowitz upper bound."""
    count = len(quantiles)
    distance = np.abs(np.sort(quantiles) - (np.arange(count) + 0.5) / count).max() + 0.5 / count
    return bool(distance > _MIN_CDF_DISTANCE and 2 * np.exp(-2 * count * distance**2) < _SIGNIFICANCE_LEVEL)


def _depends_on_order(quantiles: Floats) -> bool:
    """The Kruskal-Wallis test between blocks of consecutive rows."""
    blocks = np.array_split(quantiles, min(_BLOCK_COUNT, len(quantiles)))
    statistic = 12 * sum(len(block) * (block.mean() - 0.5) ** 2 for block in blocks)
    return bool(chdtrc(len(blocks) - 1, statistic) < _SIGNIFICANCE_LEVEL)


def check_random_sample(groups: Sequence[tuple[Floats, Floats]], measure_name: str) -> None:
    """Raise unless the labelled rows of each group, a pair of predictions and labels, could be random.

    Groups may be sampled at different rates. Consecutive rows pass if the table appears to be shuffled.
    """
    generator, samples, is_clustered = np.random.default_rng(0), [], False
    for predictions, labels in groups:
        row_count, labelled_rows = len(labels), np.flatnonzero(~np.isnan(labels))
        # With ties broken at random, a random sample's quantiles are uniform for any predictions.
        order = np.lexsort((generator.random(row_count), predictions))
        quantiles = np.empty(row_count)
        quantiles[order] = (np.arange(row_count) + generator.random(row_count)) / row_count
        samples.append(quantiles[labelled_rows])
        is_clustered |= _is_nonuniform((labelled_rows + 0.5) / row_count) and _depends_on_order(quantiles)
    if any(map(_is_nonuniform, [np.concatenate(samples), *samples])):
        cause = f"{measure_name} is distributed differently in them than in the other rows"
    elif is_clustered:
        cause = f"they are concentrated in one part of the table, and {measure_name} varies with row order"
    else:
        return
    hint = "label the rows of sample(T, 200), and leave the other labels empty"
    raise QlsError(f"the labelled rows are not a random sample: {cause}", hint)

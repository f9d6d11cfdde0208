"""Correlations, t intervals and Welch's test. Importing scipy.stats takes longer than running these."""

from typing import Any

import numpy as np
lazy from scipy.special import stdtr, stdtrit

from qlsets.core.arrays import Floats

CONFIDENCE_LEVEL = 0.95


def sum_by_rank(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return, for each of `values`, the sum of the `weights` of the smaller values and of the equal ones.

    Here and below, `weights` has a column for each value, and a row for each weighting, such as a resample.
    """
    _, ranks, tie_counts = np.unique(values, return_inverse=True, return_counts=True)
    equal = np.add.reduceat(weights[:, np.argsort(ranks)], tie_counts.cumsum() - tie_counts, axis=1)
    return (equal.cumsum(axis=1) - equal)[:, ranks], equal[:, ranks]


def compute_weighted_pearson(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Return Pearson's r for each row of `weights`; NaN where `x` or `y` is constant."""
    weights = weights / weights.sum(axis=1, keepdims=True)
    deviations, is_present = [], weights > 0
    for values in (x, y):
        # Scaling by a power of two is exact, and keeps the squares from overflowing.
        values = np.broadcast_to(np.ldexp(values, -np.frexp(np.abs(values).max())[1]), weights.shape)
        # Subtracting a value of the sample first makes the deviations of a constant exactly 0.
        values = values - values.max(axis=1, keepdims=True, where=is_present, initial=-1)
        deviations.append((values - np.vecdot(values, weights)[:, None]) * np.sqrt(weights))
    x, y = deviations
    with np.errstate(invalid="ignore"):
        correlations: Floats = np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))
    return correlations.clip(-1, 1)


def compute_weighted_spearman(x: Floats, y: Floats, weights: Floats) -> Floats:
    x, y = (smaller + equal / 2 for smaller, equal in (sum_by_rank(x, weights), sum_by_rank(y, weights)))
    return compute_weighted_pearson(x, y, weights)


def compute_pearson(x: Floats, y: Floats) -> float | None:
    """Return Pearson's r, or None if `x` or `y` is constant."""
    has_variance = len(x) and x.min() < x.max() and y.min() < y.max()
    return compute_weighted_pearson(x, y, np.ones((1, len(x)))).item() if has_variance else None


def compute_spearman(x: Floats, y: Floats) -> float | None:
    """Return Spearman's rho, or None if `x` or `y` is constant."""
    has_variance = len(x) and x.min() < x.max() and y.min() < y.max()
    return compute_weighted_spearman(x, y, np.ones((1, len(x)))).item() if has_variance else None


def compute_t_quantile(degrees_of_freedom: Any) -> Any:
    """Return the multiple of a standard error that is the half-width of a 95% interval."""
    return stdtrit(degrees_of_freedom, (1 + CONFIDENCE_LEVEL) / 2)


def compare_means(n: Floats, mean: Floats, sd: Floats) -> dict[str, float]:
    """Return the first of two means minus the second, with Welch's interval and p, and Cohen's d.

    All but the difference are NaN if both groups are constant.
    """
    difference, variances = mean[0] - mean[1], sd**2 / n
    with np.errstate(all="ignore"):
        degrees_of_freedom = 1 / ((variances / variances.sum()) ** 2 / (n - 1)).sum()
        standard_error = np.sqrt(variances.sum())
        margin = compute_t_quantile(degrees_of_freedom) * standard_error
        pooled_sd = np.sqrt((n - 1) @ sd**2 / (n.sum() - 2))
        return {
            "difference": float(difference),
            "low": float(difference - margin),
            "high": float(difference + margin),
            "cohens_d": float(difference / pooled_sd) if pooled_sd else np.nan,
            "p": float(2 * stdtr(degrees_of_freedom, -abs(difference / standard_error))),
        }

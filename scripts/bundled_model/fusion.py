"""Combines several sets of vectors for the same rows into one. Rows are in descending frequency."""

from typing import NamedTuple

import numpy as np

COMMON_ROWS = slice(100, 20_000)  # the rows from which means and covariances are estimated
RIDGE = 0.1  # relative to the mean variance of the predictors


class View(NamedTuple):
    """Unit vectors from one source. `confidence` is from 0, for a row that the source lacks, to 1."""

    vectors: np.ndarray
    confidence: np.ndarray


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def project_principal(
    vectors: np.ndarray, sample: np.ndarray, dim: int, power: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return unit vectors on `sample`'s first `dim` principal axes, and those axes' variances.

    Each component is divided by its variance to `power`, so 0.5 whitens.
    """
    variances, axes = np.linalg.eigh(np.cov(sample.T, dtype=np.float32))
    variances, axes = variances[::-1][:dim], axes[:, ::-1][:, :dim]
    matrix = axes / variances**power
    return normalize_rows(vectors @ matrix - sample.mean(axis=0) @ matrix), variances


def make_view(vectors: np.ndarray, confidence: np.ndarray, dim: int, power: float) -> View:
    vectors, is_known = normalize_rows(vectors), confidence > 0
    projected, _ = project_principal(vectors, vectors[COMMON_ROWS][is_known[COMMON_ROWS]], dim, power)
    return View(projected * is_known[:, None], confidence.astype(np.float32))


def impute_views(views: dict[str, View]) -> dict[str, np.ndarray]:
    """Move each uncertain vector towards its ridge prediction from the row's other views."""
    joint = np.hstack([view.vectors for view in views.values()])
    view_indices = np.repeat(range(len(views)), [view.vectors.shape[1] for view in views.values()])
    confidences = np.column_stack([view.confidence for view in views.values()])
    sample = joint[COMMON_ROWS][confidences[COMMON_ROWS].min(axis=1) > 0.5]
    covariance = sample.T @ sample / len(sample)
    covariance += RIDGE * covariance.diagonal().mean() * np.eye(len(covariance), dtype=np.float32)
    patterns, pattern_indices = np.unique(confidences > 0, axis=0, return_inverse=True)
    imputed = {}
    for index, (name, (vectors, confidence)) in enumerate(views.items()):
        imputed[name] = result = vectors.copy()
        for pattern_index, pattern in enumerate(patterns):
            rows = np.flatnonzero((pattern_indices == pattern_index) & (confidence < 0.95))
            inputs, outputs = pattern[view_indices] & (view_indices != index), view_indices == index
            if len(rows) and inputs.any():
                weights = np.linalg.solve(covariance[inputs][:, inputs], covariance[inputs][:, outputs])
                predicted = normalize_rows(joint[rows].compress(inputs, axis=1) @ weights)
                view_weight = confidence[rows, None]
                result[rows] = normalize_rows(view_weight * vectors[rows] + (1 - view_weight) * predicted)
    return imputed


def fuse_views(
    views: dict[str, np.ndarray], weights: dict[str, float], dim: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the whitened principal components of the concatenated views, and their variances."""
    joint = np.hstack([weight * views[name] for name, weight in weights.items()])
    return project_principal(joint, joint[COMMON_ROWS], dim, 0.5)

"""Fitting a classifier's weights to a collection and its labels. docs/learning.md has the formulas."""

import numpy as np
lazy from scipy import optimize, special

from qlsets.core.arrays import Bools, Floats, Ints
from qlsets.documents.learning.features import BIAS_COLUMN, SEED_COLUMN, VECTOR_START, Features

# The constants were tuned on AG News, GoEmotions, NBER titles, restaurant reviews and manifesto policy areas.
# The ridge penalty on vectors, per document and dimension, and the penalty on terms.
_VECTOR_PENALTY, _TERM_PENALTY = 5.0, 2.0
# In a smoothed score, the weight of the terms relative to the vectors.
_TERM_WEIGHT = 0.7
# In the prior, the weight of the smoothed seed degree relative to the seed degree.
_SMOOTHED_WEIGHT = 1.8
# Without labels, the log-odds are this linear function of the standardized prior.
_PRIOR_SLOPE, _PRIOR_INTERCEPT = 1.3, -3.0
# The prior variances of the corrections that labels make to the intercept, to the slope, and to the balance
# between the seed degree and its smoothed form.
_INTERCEPT_VARIANCE, _SLOPE_VARIANCE, _BALANCE_VARIANCE = 4.0, 0.2, 0.4
# The prior variances of the weights of the word vector, the text vector and the terms.
_VARIANCES, _VARIANCES_WITH_ENCODER = (8.0, 0.0, 8.0), (3.0, 12.0, 6.0)
# The weight of the smoothed predictions in the result, and the label count at which that weight is halved.
_SELF_TRAINING_WEIGHT, _SELF_TRAINING_LABEL_COUNT = 0.9, 300
# A smaller standard deviation is rounding error.
_MIN_DEVIATION = 1e-6


def _standardize_columns(values: Floats) -> Floats:
    standardized: Floats = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), _MIN_DEVIATION)
    return standardized


class WeightFitter:
    """Fits weights for the centered `features` of a collection. A column of a matrix is one classifier."""

    def __init__(self, features: Features, word_dim: int) -> None:
        self._features = features
        vectors = features.dense[:, VECTOR_START:]
        row_count, dim = vectors.shape
        gram = (vectors.T @ vectors).astype(np.float64)
        self._inverse_gram = np.linalg.inv(gram + _VECTOR_PENALTY * row_count / word_dim * np.eye(dim))
        self._term_norms = features.tf_idf.power(2).sum(axis=0) + _TERM_PENALTY
        variances = _VARIANCES if dim == word_dim else _VARIANCES_WITH_ENCODER
        block_sizes = VECTOR_START, word_dim, dim - word_dim, len(self._term_norms)
        self._deviations = np.repeat(np.sqrt((0, *variances)), block_sizes)

        bias, seed = np.eye(2, len(self._deviations))[[BIAS_COLUMN, SEED_COLUMN], :, None]
        seed = self._standardize_weights(seed)
        # The column holds the square root of the degree, and the target is the degree's square.
        smoothed = self._smooth_targets(features.dense[:, [SEED_COLUMN]] ** 4)
        prior = self._standardize_weights(seed + _SMOOTHED_WEIGHT * smoothed)
        self.prior_weights: Floats = _PRIOR_SLOPE * prior + _PRIOR_INTERCEPT * bias
        self._directions = np.hstack([bias, prior, seed - smoothed]) * np.sqrt(
            [_INTERCEPT_VARIANCE, _SLOPE_VARIANCE, _BALANCE_VARIANCE]
        )

    def _standardize_weights(self, weights: Floats) -> Floats:
        """Rescale `weights` so that their predictions have mean 0 and variance 1, or are constant at 0."""
        predictions = self._features.predict_log_odds(weights).astype(np.float64)
        deviations = predictions.std(axis=0)
        scales = (deviations > _MIN_DEVIATION) / np.maximum(deviations, _MIN_DEVIATION)
        standardized: Floats = weights * scales
        standardized[BIAS_COLUMN] -= predictions.mean(axis=0) * scales
        return standardized

    def _smooth_targets(self, targets: Floats) -> Floats:
        """Return standardized weights that predict `targets`, which spreads them to similar documents.

        They combine a ridge regression on the vectors with a separate ridge regression on each term.
        """
        products = self._features.sum_rows(_standardize_columns(targets.astype(np.float64)))
        term_start = self._features.dense.shape[1]
        by_vector, by_term = np.zeros((2, *products.shape))
        by_vector[VECTOR_START:term_start] = self._inverse_gram @ products[VECTOR_START:term_start]
        by_term[term_start:] = products[term_start:] / self._term_norms[:, None]
        return self._standardize_weights(
            self._standardize_weights(by_vector) + _TERM_WEIGHT * self._standardize_weights(by_term)
        )

    def fit_labels(self, rows: Ints, labels: Bools, is_included: Bools) -> Floats:
        """Return a classifier for each column of `is_included`, which selects among the labelled `rows`."""
        weights = self._fit_logistic(rows, labels, is_included)
        log_odds = self._features.predict_log_odds(weights).astype(np.float64)
        mixture = _SELF_TRAINING_WEIGHT / (1 + is_included.sum(axis=0) / _SELF_TRAINING_LABEL_COUNT)
        smoothed = self._smooth_targets(special.expit(log_odds))
        # The result keeps the mean and the variance of the log-odds, which the labels calibrated.
        weights = self._standardize_weights(self._standardize_weights(weights) + mixture * smoothed)
        weights *= log_odds.std(axis=0)
        weights[BIAS_COLUMN] += log_odds.mean(axis=0)
        return weights

    def _fit_logistic(self, rows: Ints, labels: Bools, is_included: Bools) -> Floats:
        """Logistic regression with a Gaussian prior around `prior_weights`."""
        dense, tf_idf = self._features.dense[rows].astype(np.float64), self._features.tf_idf[rows]
        labelled = Features(dense, tf_idf)
        offsets = labelled.predict_log_odds(self.prior_weights)[:, 0]
        # Only the terms of labelled documents get a correction. Each parameter is scaled to unit variance.
        term_columns = np.unique(tf_idf.indices)
        indices = np.concatenate([np.arange(dense.shape[1]), dense.shape[1] + term_columns])
        scaled = Features(
            np.hstack(
                [labelled.predict_log_odds(self._directions), dense * self._deviations[: dense.shape[1]]]
            ),
            tf_idf[:, term_columns].astype(np.float64) * self._deviations[-1],
        )
        direction_count, signs = self._directions.shape[1], np.where(labels, 1, -1)

        def compute_loss(parameters: Floats, mask: Bools) -> tuple[float, Floats]:
            margins = signs * (offsets + scaled.predict_log_odds(parameters))
            loss = parameters @ parameters / 2 - special.log_expit(margins) @ mask
            return loss, parameters - scaled.sum_rows(mask * signs * special.expit(-margins))

        weights = np.repeat(self.prior_weights, is_included.shape[1], axis=1)
        for column, mask in zip(weights.T, is_included.T, strict=True):
            # A warm start would leak held-out labels into each fold, up to the solver's tolerance.
            start = np.zeros(direction_count + len(indices))
            parameters = optimize.minimize(compute_loss, start, (mask,), "L-BFGS-B", True, tol=1e-7).x
            column += self._directions @ parameters[:direction_count]
            column[indices] += self._deviations[indices] * parameters[direction_count:]
        return weights

"""Converting a list's raw scores to degrees that are comparable across lists and models.

The constants were fitted with the bundled model, on the Rosch, CSLB and animal categories and on the tuning
split of benchmarks/everyday_queries.tsv.
"""

import numpy as np

from qlsets.core.arrays import Floats

# The degree is 0.5 at a weighted sum of two z-scores: the list's cohesion, which is the mean leave-one-out z
# of its seed words, and the mean z of the top _TOP_FRACTION of the reference words.
_COHESION_WEIGHT, _TOP_WEIGHT = 0.46, 0.32
# The minimum keeps a list of unrelated words from accepting much of the vocabulary.
_MIN_COHESION = 4.0
# A single word has no leave-one-out score, so its cohesion is this fraction of its own z.
_SINGLE_WORD_COHESION = 0.6
_TOP_FRACTION = 0.01
# In a low-dimensional model, or if the list covers much of the vocabulary, all z-scores are low. They are
# then scaled up until the seed words' mean reaches this value.
_MIN_SEED_Z = 6.2
_LOG_ODDS_PER_Z = 1.3
# The frequency prior decides among borderline words. Its weight is 0 for unrelated words, or `the` would be
# in every set, and is lower for clear members. It is piecewise linear in z, with these three knots.
_UNRELATED_Z, _BORDERLINE_Z, _CLEAR_Z = 0.5, 2.5, 4.7
_BORDERLINE_WEIGHT, _CLEAR_WEIGHT = 0.85, 0.44
_RISING_SLOPE = _BORDERLINE_WEIGHT / (_BORDERLINE_Z - _UNRELATED_Z)
_FALLING_SLOPE = (_BORDERLINE_WEIGHT - _CLEAR_WEIGHT) / (_CLEAR_Z - _BORDERLINE_Z)


class ScoreCalibrator:
    """Fitted to the scores of reference words and of seed words. z is `(score - mean) / deviation`.

    `held_out_scores` are the leave-one-out scores of the seed words.
    """

    def __init__(self, reference_scores: Floats, seed_scores: Floats, held_out_scores: Floats) -> None:
        reference_scores = np.sort(reference_scores).astype(np.float64)
        self.mean, self.deviation = float(reference_scores.mean()), float(reference_scores.std()) or 1.0
        self.seed_z = (float(seed_scores.mean()) - self.mean) / self.deviation
        top_scores = reference_scores[int(len(reference_scores) * (1 - _TOP_FRACTION)) :]
        top_z = (float(top_scores.mean()) - self.mean) / self.deviation
        self._z_scale = max(1.0, _MIN_SEED_Z / max(self.seed_z, 1.0))
        cohesion = (float(held_out_scores.mean()) - self.mean) / self.deviation
        if len(seed_scores) == 1:
            cohesion = _SINGLE_WORD_COHESION * self.seed_z
        self._threshold = (
            _COHESION_WEIGHT * max(self._z_scale * cohesion, _MIN_COHESION) + _TOP_WEIGHT * top_z
        )

    def compute_log_odds(self, z: Floats, frequency_prior: Floats | float) -> Floats:
        """Return log-odds. They increase with `z` for every word, which the search bounds rely on."""
        # np.interp would be slower than the scan that computed z.
        weight = np.maximum(_CLEAR_WEIGHT + _FALLING_SLOPE * _CLEAR_Z - _FALLING_SLOPE * z, _CLEAR_WEIGHT)
        np.minimum(weight, _RISING_SLOPE * np.maximum(z - _UNRELATED_Z, 0), out=weight)
        weight *= frequency_prior
        log_odds: Floats = _LOG_ODDS_PER_Z * (self._z_scale * z + weight - self._threshold)
        return log_odds

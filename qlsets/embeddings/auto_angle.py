"""A model's `auto` angle: the threshold below which two directions count as shared."""

import numpy as np

from qlsets.core.arrays import Ints, normalize_rows
from qlsets.embeddings.storage import VectorStorage

MAX_ANGLE = 89.0
_QUANTILE = 0.0025
_MAX_RANK = 20_000
_SAMPLE_SIZE = 2500
_MAX_UNSAMPLED_WORD_COUNT = 1000


def calibrate_angle(storage: VectorStorage, frequency_order: Ints) -> float:
    """Return the `_QUANTILE` quantile, in degrees, of the angles between pairs of mid-frequency words.

    The most frequent words are untypical of word lists and the rarest are undertrained, so both cluster to
    a degree that varies between models. The ranks between them are comparable across models.
    """
    rows = frequency_order
    if len(rows) > _MAX_UNSAMPLED_WORD_COUNT:
        stop = min(_MAX_RANK, len(rows) // 2)
        rows = rows[np.linspace(stop // 4, stop - 1, min(_SAMPLE_SIZE, stop - stop // 4)).astype(np.intp)]
    if len(rows) < 2:
        return 0.0
    sample = normalize_rows(storage.get_vectors(rows))
    cosines = (sample @ sample.T)[np.tri(len(rows), k=-1, dtype=bool)]
    rank = int(len(cosines) * _QUANTILE) + 1
    cosine = min(1.0, float(np.partition(cosines, -rank)[-rank]))
    return round(min(MAX_ANGLE, float(np.degrees(np.arccos(cosine)))), 1)

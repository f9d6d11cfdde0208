"""The word-embedding association test of Caliskan, Bryson and Narayanan (2017)."""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from qlsets.core.arrays import Floats, normalize_rows
from qlsets.core.errors import QlsError, format_list
from qlsets.core.progress import Progress, report_progress
from qlsets.embeddings.token_vectors import TokenVectors

# Up to this many partitions, the permutation test is exact. Ten words on each side give 184,756.
_MAX_EXACT_PARTITIONS = 200_000
_SAMPLE_COUNT = 100_000
_BLOCK_CELLS = 1 << 20
_ROUNDING_ERROR = 1e-12


def check_weat_lists(lists: Mapping[str, TokenVectors]) -> None:
    """Raise unless the named `lists` are disjoint, with at least two distinct known words each."""
    entries = {
        name: dict(zip(tokens.entry_keys, tokens.words, strict=True)) for name, tokens in lists.items()
    }
    for name, words in entries.items():
        if len(words) < 2:
            raise QlsError(
                f"weat needs at least two words in each list, and {name} has {len(words)}",
                "for one word, use cos(w, mean(A) - mean(B))",
            )
    for (name, words), (other_name, other_words) in combinations(entries.items(), 2):
        if shared_words := [word for key, word in words.items() if key in other_words]:
            raise QlsError(
                f"weat needs disjoint lists, and {name} and {other_name} share {format_list(shared_words)}",
                "keep each word in one list; drop(list, words) removes it from another",
            )


def compute_weat(x: Floats, y: Floats, a: Floats, b: Floats, seed: int = 1) -> tuple[float, float]:
    """Return the effect size and one-sided p-value for targets `x` and `y` and attributes `a` and `b`.

    A word's association is its mean cosine with `a` minus its mean cosine with `b`. The effect is the mean
    association of `x` minus that of `y`, in sample standard deviations over both. The p-value is the fraction
    of the partitions of those words, into lists of the same sizes, whose difference is at least as large.
    """
    targets, a, b = (normalize_rows(vectors.astype(np.float64)) for vectors in (np.vstack([x, y]), a, b))
    associations = targets @ (a.mean(axis=0) - b.mean(axis=0))
    deviation = associations.std(ddof=1)
    if deviation < _ROUNDING_ERROR:
        hint = "X must differ from Y, and A from B"
        raise QlsError(
            "all words of X and Y have the same association, so there is no effect to measure", hint
        )
    effect = (associations[: len(x)].mean() - associations[len(x) :].mean()) / deviation
    # A partition is determined by its smaller side, which is cheaper to enumerate.
    p_value = _compute_p_value(
        associations if len(x) <= len(y) else -associations[::-1], min(len(x), len(y)), seed
    )
    return float(effect), p_value


def _compute_p_value(associations: Floats, size: int, seed: int) -> float:
    """Return the probability that a random `size` associations sum to at least the first `size`."""
    observed_sum = associations[:size].sum() - _ROUNDING_ERROR
    if math.comb(len(associations), size) <= _MAX_EXACT_PARTITIONS:
        sums = np.fromiter(map(sum, combinations(associations.tolist(), size)), np.float64)
        return float(np.mean(sums >= observed_sum))
    rng, extreme_count = np.random.default_rng(seed), 0
    batch_size = max(1, _BLOCK_CELLS // len(associations))
    for start in range(0, _SAMPLE_COUNT, batch_size):
        permutations = rng.permuted(
            np.tile(associations, (min(batch_size, _SAMPLE_COUNT - start), 1)), axis=1
        )
        extreme_count += int(np.count_nonzero(permutations[:, :size].sum(axis=1) >= observed_sum))
        report_progress(Progress("weat", min(start + batch_size, _SAMPLE_COUNT), _SAMPLE_COUNT))
    # The observed partition counts as a sample, so the p-value is never 0.
    return (extreme_count + 1) / (_SAMPLE_COUNT + 1)

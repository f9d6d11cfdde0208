"""Removing repeated text, such as templates, signatures and duplicate documents, from an encoded corpus."""

from collections.abc import Callable, Iterable

import numpy as np

from qlsets.core.arrays import Ints
from qlsets.text.token_ids import END_ID
from qlsets.training.key_counts import KEY_MULTIPLIER, KeyIndex, count_keys

# A shingle is this many consecutive words of a line, or a whole line that is shorter.
_SHINGLE_LENGTH = 8


def _hash_shingles(tokens: Ints) -> tuple[Ints, Ints, Ints]:
    """The start, length and 64-bit hash of each shingle of `tokens`."""
    padded_tokens = np.append(tokens, np.full(_SHINGLE_LENGTH, END_ID, tokens.dtype))
    keys, lengths = np.zeros(len(tokens), np.uint64), np.zeros(len(tokens), np.uint8)
    is_in_line = np.ones(len(tokens), bool)
    for offset in range(_SHINGLE_LENGTH):
        words = padded_tokens[offset : offset + len(tokens)]
        is_in_line &= words != END_ID
        lengths += is_in_line
        keys ^= keys >> 32
        keys += words * is_in_line
        keys *= KEY_MULTIPLIER
    is_line_start = np.append(True, tokens[:-1] == END_ID)
    starts = np.flatnonzero((lengths == _SHINGLE_LENGTH) | (is_line_start & (lengths > 0)))
    return starts, lengths[starts], keys[starts]


def learn_repeats(blocks: Iterable[Ints], token_count: int) -> Callable[[Ints], Ints]:
    """Return a function for each of `blocks` in turn, which keeps only the first occurrence of each shingle.

    A removed word becomes `END_ID`, so that no context window spans it.
    """
    partitions = count_keys((_hash_shingles(block)[2] for block in blocks), token_count)
    repeated_keys = np.concatenate([keys[counts > 1] for keys, counts in partitions])
    key_index, is_seen = KeyIndex(repeated_keys), np.zeros(len(repeated_keys), bool)

    def remove_repeats(tokens: Ints) -> Ints:
        starts, lengths, keys = _hash_shingles(tokens)
        shingles, indices = key_index.find_keys(keys)
        is_repeat = np.ones(len(shingles), bool)
        distinct_indices, first_occurrences = np.unique(indices, return_index=True)
        is_repeat[first_occurrences] = is_seen[distinct_indices]
        is_seen[distinct_indices] = True
        starts, lengths = starts[shingles[is_repeat]], lengths[shingles[is_repeat]]
        for offset in range(_SHINGLE_LENGTH):
            tokens[starts[lengths > offset] + offset] = END_ID
        return tokens

    return remove_repeats

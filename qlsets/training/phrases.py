"""Learning phrases: word pairs with a high NPMI (normalised pointwise mutual information).

A first pass joins adjacent words. A second pass, on its result, extends those phrases by a word or another
phrase, and joins across a bridge such as "of".
"""

from collections.abc import Callable, Iterable
from itertools import compress

import numpy as np

from qlsets.core.arrays import Bools, Ints
from qlsets.text.normalization import is_letter
from qlsets.text.phrases import join_runs
from qlsets.training.key_counts import KEY_MULTIPLIER, KeyIndex, count_keys

_MIN_PAIR_COUNT = 5  # below this, NPMI is mostly noise
# NPMI is 0 for independent words, and 1 for words that only occur together.
_MIN_NPMI = 0.5
# Frequent words form grammatical pairs, such as "has been", so they need a higher NPMI.
_COMMON_FREQUENCY, _MIN_NPMI_IF_COMMON = 1e-3, 0.7
# In the second pass, a bridge between less frequent words is evidence of a name, as in Bank of England.
_MIN_NPMI_IF_BRIDGED = 0.35
# English connector words, which never begin or end a phrase, as in gensim.
_CONNECTORS = frozenset("a an the for of with without at from to in on by and or".split())  # noqa: SIM905
# The words that may stand inside a name. A key stores a bridge's index in the top bits of its right word id.
_BRIDGES = "", "of", "of the", "de", "de la", "del", "des", "du", "di", "da", "van", "von", "der"
_BRIDGE_SHIFT = 28
_KEY_INVERSE = pow(KEY_MULTIPLIER, -1, 1 << 64)


def _find_pairs(tokens: Ints, is_eligible: Bools, bridges: dict[int, list[int]]) -> tuple[Ints, Ints]:
    """The positions at which two eligible words enclose the word ids of one of `bridges`, and their keys."""
    eligible_mask, all_starts, all_keys = is_eligible.take(tokens), [], []
    for bridge_index, word_ids in bridges.items():
        distance = len(word_ids) + 1
        is_match = eligible_mask[:-distance] & eligible_mask[distance:]
        for offset, word_id in enumerate(word_ids, 1):
            is_match &= tokens[offset : offset + len(is_match)] == word_id
        all_starts.append(starts := np.flatnonzero(is_match))
        right_ids = tokens[starts + distance].astype(np.uint64) | bridge_index << _BRIDGE_SHIFT
        all_keys.append((tokens[starts].astype(np.uint64) << 32 | right_ids) * KEY_MULTIPLIER)
    return np.concatenate(all_starts), np.concatenate(all_keys)


def _unpack_keys(keys: Ints) -> tuple[Ints, Ints, Ints]:
    """The left word id, the bridge index and the right word id of each key."""
    left_ids, right_fields = divmod(keys * _KEY_INVERSE, 1 << 32)
    return left_ids, *divmod(right_fields, 1 << _BRIDGE_SHIFT)


def learn_phrases(
    blocks: Iterable[Ints], word_ids: dict[str, int], counts: Ints, min_count: int, is_second_pass: bool
) -> Callable[[Ints], Ints]:
    """Return a function that joins the phrases in a block of tokens. `word_ids` gives new phrases an id."""
    words, min_pair_count, token_count = list(word_ids), max(min_count, _MIN_PAIR_COUNT), int(counts.sum())
    is_eligible = counts >= min_pair_count
    is_eligible[is_eligible] = list(map(_can_form_phrase, compress(words, is_eligible.tolist())))
    is_phrase = np.array(["_" in word for word in words])
    bridges = {
        index: [word_ids[word] for word in bridge.split()]
        for index, bridge in enumerate(_BRIDGES if is_second_pass else _BRIDGES[:1])
        if all(word in word_ids for word in bridge.split())
    }
    phrase_keys = []
    key_blocks = (_find_pairs(block, is_eligible, bridges)[1] for block in blocks)
    for keys, pair_counts in count_keys(key_blocks, token_count):
        is_frequent = pair_counts >= min_pair_count
        keys, pair_frequency = keys[is_frequent], pair_counts[is_frequent] / token_count
        left_ids, bridge_indices, right_ids = _unpack_keys(keys)
        left_frequency, right_frequency = counts[left_ids] / token_count, counts[right_ids] / token_count
        npmi = np.log(pair_frequency / (left_frequency * right_frequency)) / -np.log(pair_frequency)
        is_common = np.maximum(left_frequency, right_frequency) > _COMMON_FREQUENCY
        if is_second_pass:
            is_bridged = bridge_indices > 0
            min_npmi = np.where(is_bridged & ~is_common, _MIN_NPMI_IF_BRIDGED, _MIN_NPMI)
            min_npmi[~(is_bridged | is_phrase[left_ids] | is_phrase[right_ids])] = np.inf
        else:
            min_npmi = np.where(is_common, _MIN_NPMI_IF_COMMON, _MIN_NPMI)
        phrase_keys.append(keys[npmi >= min_npmi])
    pairs = np.concatenate(phrase_keys)
    left_ids, bridge_indices, right_ids = _unpack_keys(pairs)
    parts = zip(left_ids.tolist(), bridge_indices.tolist(), right_ids.tolist(), strict=True)
    names = [
        "_".join([words[left], *_BRIDGES[bridge].split(), words[right]]) for left, bridge, right in parts
    ]
    phrase_ids, key_index = np.fromiter(map(word_ids.__getitem__, names), np.uint32), KeyIndex(pairs)
    lengths = np.array([2 + len(bridge.split()) for bridge in _BRIDGES])[bridge_indices]
    in_phrase = np.zeros(len(counts), bool)
    in_phrase[left_ids] = in_phrase[right_ids] = True

    def join_phrases(tokens: Ints) -> Ints:
        starts, keys = _find_pairs(tokens, in_phrase, bridges)
        matches, indices = key_index.find_keys(keys)
        return join_runs(tokens, starts[matches], lengths[indices], phrase_ids[indices])[0]

    return join_phrases


def _can_form_phrase(word: str) -> bool:
    return word[:1].isalpha() and is_letter(word[-1]) and word.lower() not in _CONNECTORS

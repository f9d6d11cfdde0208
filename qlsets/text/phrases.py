"""Finding a model's phrases, such as `new_york`, in a stream of token ids."""

from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any, Protocol

import numpy as np

from qlsets.core.arrays import Bools, Ints, iter_blocks
from qlsets.text.normalization import TokenizerName
from qlsets.text.splitters import PackedWords
from qlsets.text.token_ids import END_ID, STOP_ID, ChunkEncoder

# A sequence is hashed as a polynomial in this odd base, modulo 2**64.
_HASH_BASE = np.int64(0x2545F4914F6CDD1D)
_MAX_PHRASE_WORDS = 8
_MIN_WORDS_FOR_PROBABILITIES = 10_000  # a smaller vocabulary gives unreliable word probabilities
_CELLS_PER_WORD = 64  # the memory of a word, as a Python string, while it is hashed


class TokenizerModel(Protocol):
    """The part of a model that tokenization uses."""

    @property
    def words(self) -> PackedWords: ...
    @property
    def tokenizer_name(self) -> TokenizerName: ...
    @property
    def origin(self) -> dict[str, Any]: ...
    @property
    def frequency(self) -> Any: ...
    def get_derived[T](self, compute: Callable[[Any], T]) -> T: ...


def _hash_words(words: list[str]) -> Ints:
    return np.fromiter(map(hash, map(str.lower, words)), np.int64, len(words))


def _extend_hashes(keys: Ints, values: Ints) -> Ints:
    """The hash of each sequence in `keys` after appending the corresponding element of `values`."""
    return keys * _HASH_BASE + values


class BloomFilter:
    """A Bloom filter with one hash function, and a false positive rate of a few percent."""

    def __init__(self, keys: Ints) -> None:
        bits = min(26, (32 * len(keys) + 1).bit_length())
        self._shift, self._table = 64 - bits, np.zeros(1 << bits, bool)
        self._table[(keys * _HASH_BASE) >> self._shift] = True

    def may_contain(self, keys: Ints) -> Bools:
        return self._table.take((keys * _HASH_BASE) >> self._shift)


class _PhraseHashes:
    """The case-insensitive hashes of a vocabulary's phrases and of their prefixes."""

    def __init__(self, model: TokenizerModel) -> None:
        words = model.words
        phrase_keys: list[Ints] = []
        prefix_keys: list[Ints] = []
        for rows in iter_blocks(len(words.starts) - 1, _CELLS_PER_WORD):
            starts = words.starts[rows.start : rows.stop + 1].astype(np.intp)
            text = words.text[starts[0] : starts[-1]]
            separators = np.flatnonzero((text == ord("_")) | (text == ord(" "))) + starts[0]
            separator_rows = np.searchsorted(starts, separators, "right") - 1
            separator_counts = np.bincount(separator_rows, minlength=len(starts) - 1)
            phrases = text[np.repeat(separator_counts > 0, np.diff(starts))].tobytes().decode()
            word_hashes = _hash_words(phrases.replace("_", "\0").replace(" ", "\0").split("\0"))
            remaining = separator_counts[separator_counts > 0]
            offsets = np.cumsum(remaining + 1) - remaining - 1
            keys = word_hashes[offsets]
            for _ in range(1, _MAX_PHRASE_WORDS):
                prefix_keys.append(keys)
                keys = _extend_hashes(keys, word_hashes[offsets + 1])
                phrase_keys.append(keys[remaining == 1])
                is_prefix = remaining > 1
                keys, offsets, remaining = keys[is_prefix], offsets[is_prefix] + 1, remaining[is_prefix] - 1
        self.keys = np.sort(np.concatenate(phrase_keys))
        self._filter, self.prefix_filter = BloomFilter(self.keys), BloomFilter(np.concatenate(prefix_keys))

    def iter_matches(self, stream: Ints, hashes: Ints, starts: Ints) -> Iterator[tuple[int, Ints]]:
        """Each length from 2 up, with those of `starts` at which a phrase of that length begins."""
        keys = hashes[stream[starts]]
        for length in range(2, _MAX_PHRASE_WORDS + 1):
            if not len(starts):
                return
            keys = _extend_hashes(keys, hashes[stream.take(starts + length - 1, mode="clip")])
            candidates = np.flatnonzero(self._filter.may_contain(keys) & (starts + length <= len(stream)))
            nearest_keys = self.keys.take(np.searchsorted(self.keys, keys[candidates]), mode="clip")
            yield length, starts[candidates[nearest_keys == keys[candidates]]]
            is_prefix = self.prefix_filter.may_contain(keys)
            starts, keys = starts[is_prefix], keys[is_prefix]


def join_runs(stream: Ints, starts: Ints, lengths: Ints, ids: Ints) -> tuple[Ints, Bools]:
    """Replace each run of `stream` by its id in `ids`. Returns the result and a mask of the kept positions.

    Among overlapping runs, the leftmost has priority, and then the longest.
    """
    order = np.lexsort((-lengths, starts))
    starts, ends, ids = starts[order], (starts + lengths)[order], ids[order]
    overlaps = np.append(False, starts[1:] < np.maximum.accumulate(ends)[:-1])[: len(starts)]
    conflicts = np.flatnonzero(overlaps | np.roll(overlaps, -1))
    is_selected, last_end = np.ones(len(starts), bool), 0
    for index, start, end in zip(
        conflicts.tolist(), starts[conflicts].tolist(), ends[conflicts].tolist(), strict=True
    ):
        if start < last_end:
            is_selected[index] = False
        else:
            last_end = end
    starts, ends = starts[is_selected], ends[is_selected]
    stream[starts] = ids[is_selected]
    is_kept = np.ones(len(stream), bool)
    for offset in range(1, lengths.max(initial=0)):
        is_kept[starts[starts + offset < ends] + offset] = False
    return stream[is_kept], is_kept


class PhraseJoiner:
    """Replaces runs of tokens by the model's phrases. A vocabulary lookup confirms each hash match."""

    def __init__(self, model: TokenizerModel, encoder: ChunkEncoder) -> None:
        self._model, self._encoder, self._phrases = model, encoder, model.get_derived(_PhraseHashes)
        self._hashes: Ints = np.zeros(0, np.int64)
        self._is_prefix = np.zeros(0, bool)
        self._phrase_ids: dict[int, int] = {}

    def join_phrases(self, stream: Ints) -> tuple[Ints, Bools | None]:
        """The result of `join_runs`. The mask is None if `stream` contains no phrase."""
        phrases = self._phrases
        if not len(phrases.keys):
            return stream, None
        if len(new_hashes := _hash_words(self._encoder.spellings[len(self._hashes) :])):
            self._hashes = np.append(self._hashes, new_hashes)
            self._is_prefix = np.append(self._is_prefix, phrases.prefix_filter.may_contain(new_hashes))
            self._is_prefix[: STOP_ID + 1] = False
        prefix_starts = np.flatnonzero(self._is_prefix.take(stream))
        runs = [
            (starts, np.full(len(starts), length), self._find_phrase_ids(stream, starts, length))
            for length, starts in phrases.iter_matches(stream, self._hashes, prefix_starts)
            if len(starts)
        ]
        if not runs:
            return stream, None
        starts, lengths, ids = map(np.concatenate, zip(*runs, strict=True))
        is_phrase = ids > STOP_ID
        return join_runs(stream, starts[is_phrase], lengths[is_phrase], ids[is_phrase])

    def _find_phrase_ids(self, stream: Ints, starts: Ints, length: int) -> Ints:
        """The id of the phrase of `length` tokens at each of `starts`, or `END_ID` if there is none."""
        keys: Ints = np.zeros(len(starts), np.int64)
        for offset in range(length):
            keys = _extend_hashes(keys, stream[starts + offset])
        keys, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
        ids = np.fromiter(map(self._phrase_ids.get, keys.tolist(), repeat(-1)), np.int32, len(keys))
        if len(uncached := np.flatnonzero(ids < 0)):
            runs = stream[starts[first_indices[uncached], None] + np.arange(length)]
            ids[uncached] = new_ids = self._lookup_phrases(runs)
            self._phrase_ids.update(zip(keys[uncached].tolist(), new_ids, strict=True))
        return ids[inverse]

    def _lookup_phrases(self, runs: Ints) -> list[int]:
        """The id of the phrase that each row of token ids in `runs` spells, or `END_ID`."""
        words, length = self._model.words, runs.shape[1]
        tokens = list(map(self._encoder.spellings.__getitem__, runs.ravel().tolist()))
        spellings = ["_".join(tokens[index : index + length]) for index in range(0, len(tokens), length)]
        rows, token_rows = words.find_all(spellings), words.find_all(tokens).reshape(runs.shape)
        unmatched = np.flatnonzero(rows < 0)
        rows[unmatched] = words.find_all([spellings[index].replace("_", " ") for index in unmatched.tolist()])
        rows[(runs <= STOP_ID).any(axis=1)] = -1
        has_known_tokens = token_rows.min(axis=1) >= 0
        if len(words) > _MIN_WORDS_FOR_PROBABILITIES:
            # An identifier from source code, such as GloVe's link_to, is rarer than its words' chance
            # co-occurrence.
            probabilities = self._model.frequency.probabilities
            rows[has_known_tokens & (probabilities[rows] < probabilities[token_rows].prod(axis=1))] = -1
        phrases = [words[row] if row >= 0 else "" for row in rows.tolist()]
        # Lower-case "white house" does not match White_House.
        return [
            END_ID
            if can_split and text.islower() and not phrase.islower()
            else self._encoder.token_ids[phrase]
            for phrase, text, can_split in zip(phrases, spellings, has_known_tokens.tolist(), strict=True)
        ]

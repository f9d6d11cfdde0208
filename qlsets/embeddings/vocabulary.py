"""A model's words, and lookup among them.

The words are packed in three arrays that can be mapped from a file, so that opening a model of millions of
words creates no Python object per word.
"""

import difflib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import compress, islice
from operator import eq
from typing import Any, overload
from zlib import crc32

import numpy as np

from qlsets.core.arrays import Bools, Ints, iter_blocks
from qlsets.core.errors import QlsError
from qlsets.text.normalization import fold_case, normalize_marks, normalize_nfkc

# A longer word has too many single edits to enumerate.
_MAX_EDIT_WORD_LENGTH = 40
_LOOKUP_CACHE_SIZE, _SUGGESTION_POOL_SIZE, _BLOCK_SIZE = 1 << 18, 50_000, 1 << 16
_MIN_VECTORIZED_COUNT = 200  # fewer words are faster to look up one by one
_UNRESOLVED = -2
_ROW_MASK = (1 << 32) - 1
INVALID_CHARACTER = re.compile("[\0\ud800-\udfff]")
_TAG_PATTERN = rb"(?:[_|/#][A-Z]{1,6}|[-_|/#][nvjar])"
_WORD_JOINER = re.compile(r"[_-](?<=[^\s_-].)(?=[^\s_-])")
_PHRASE_SEPARATOR = re.compile(rf"\s+|{_WORD_JOINER.pattern}")


def split_phrase(phrase: str) -> list[str]:
    """Split at whitespace, and at a single `_` or `-` between two words."""
    return _PHRASE_SEPARATOR.split(phrase.strip())


def _generate_edits(word: str, alphabet: str) -> set[str]:
    """Return all strings one deletion, insertion, substitution or adjacent transposition from `word`."""
    if len(word) > _MAX_EDIT_WORD_LENGTH:
        return set()
    splits = [(word[:index], word[index:]) for index in range(len(word) + 1)]
    edits = {left + right[1:] for left, right in splits}
    edits |= {left + right[1:2] + right[:1] + right[2:] for left, right in splits}
    edits |= {
        left + character + right[skip:] for left, right in splits for character in alphabet for skip in (0, 1)
    }
    return edits - {word}


def _find_similar_words(word: str, choices: Iterable[str], n: int) -> list[str]:
    """Return the `n` most similar `choices` that have `word`'s first letter and about its length."""
    candidates = [
        choice
        for choice in choices
        if choice[:1].casefold() == word[:1] and abs(len(choice) - len(word)) <= 2
    ]
    return difflib.get_close_matches(word, candidates, n=n, cutoff=0.75) if n > 0 else []


def _find_starts(text: Ints) -> Ints:
    return np.concatenate([[0], np.flatnonzero(text == 0) + 1]).astype(np.uint32)


def _compute_keys(text: Ints, starts: Ints) -> Ints:
    """Return the keys of the words that `starts` delimits, with rows counted from the first of them."""
    text, starts = text[starts[0] : starts[-1]], starts[:-1] - starts[0]
    # Words are also keyed verbatim, so that an exact lookup never depends on Python's Unicode version.
    forms = text.tobytes().split(b"\0")[:-1]
    may_change = np.logical_or.reduceat((text > 127) | ((text >= ord("A")) & (text <= ord("Z"))), starts)
    candidates = (
        (row, fold_case(forms[row].decode()).encode()) for row in np.flatnonzero(may_change).tolist()
    )
    folded_forms = {row: form for row, form in candidates if form != forms[row]}
    rows = np.concatenate([np.arange(len(forms), dtype=np.uint64), np.fromiter(folded_forms, np.uint64)])
    keys: Ints = np.fromiter(map(crc32, [*forms, *folded_forms.values()]), np.uint64) << 32 | rows
    return keys


def _is_word(word: object) -> bool:
    return isinstance(word, str) and word != "" and not INVALID_CHARACTER.search(word)


class Vocabulary(Sequence[str]):
    """A read-only sequence of distinct words.

    `text` holds each word in UTF-8 with a NUL terminator, and `starts` holds their offsets. `keys` is sorted,
    and holds `crc32 << 32 | row` for each word and for its case-folded form.
    """

    def __init__(self, text: Ints, starts: Ints, keys: Ints) -> None:
        self.text, self.starts, self.keys = text, starts, keys
        for array in (text, starts, keys):
            array.flags.writeable = False
        # Scalar indexing is several times faster on a memoryview than on an array.
        self._text, self._starts, self._keys = text.data, starts.data, keys.data
        self._lookup_cached = lru_cache(_LOOKUP_CACHE_SIZE)(self._lookup_word)

    @staticmethod
    def from_words(words: Sequence[str]) -> Vocabulary:
        try:
            text = np.frombuffer(("\0".join(words) + "\0").encode(), np.uint8)
        except TypeError, UnicodeError:
            text = np.zeros(0, np.uint8)
        if len(text) > _ROW_MASK:
            raise QlsError("the words take more than 4 GB")
        starts = _find_starts(text)
        if len(starts) != len(words) + 1 or not all(words):
            invalid_word = next(word for word in words if not _is_word(word))
            raise QlsError(
                f"{invalid_word!r} is not a word", "a word is a non-empty string of text, without NUL"
            )
        blocks = [
            _compute_keys(text, starts[start : start + _BLOCK_SIZE + 1]) + start
            for start in range(0, len(words), _BLOCK_SIZE)
        ]
        return Vocabulary(text, starts, np.sort(np.concatenate(blocks)))

    def take_first(self, count: int) -> Vocabulary:
        """Return the first `count` words. `keys` is shared, and lookups skip the other rows."""
        return Vocabulary(self.text[: self._starts[count]], self.starts[: count + 1], self.keys)

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.text, self.starts, self.keys)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,}: {', '.join(self[:5])}{', ...' if len(self) > 5 else ''}>"

    def __len__(self) -> int:
        return len(self._starts) - 1

    @overload
    def __getitem__(self, row: int | np.integer[Any]) -> str: ...
    @overload
    def __getitem__(self, row: slice) -> list[str]: ...
    def __getitem__(self, row: int | np.integer[Any] | slice) -> str | list[str]:
        rows = range(len(self))[row]
        if isinstance(rows, int):
            return self._decode_rows(rows, rows + 1)
        if rows and rows.step == 1:
            return self._decode_rows(rows.start, rows.stop).split("\0")
        return [self[index] for index in rows]

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _BLOCK_SIZE):
            yield from self[start : start + _BLOCK_SIZE]

    def __contains__(self, word: object) -> bool:
        """Whether the vocabulary holds `word` verbatim."""
        return isinstance(word, str) and any(entry == word for _, entry in self._find_hash_matches(word))

    def _decode_rows(self, start: int, stop: int) -> str:
        return str(self._text[self._starts[start] : self._starts[stop] - 1], "utf-8")

    def _find_hash_matches(self, form: str) -> list[tuple[int, str]]:
        """Return the rows and words that have `form`'s hash, in row order."""
        form_hash, keys, matches = crc32(form.encode(errors="surrogatepass")), self._keys, []
        index = bisect_left(keys, form_hash << 32)
        while index < len(keys) and keys[index] >> 32 == form_hash:
            if (row := keys[index] & _ROW_MASK) < len(self._starts) - 1:
                matches.append((row, self._decode_rows(row, row + 1)))
            index += 1
        return matches

    def _lookup_word(self, word: str) -> int:
        tokens = split_phrase(word)
        forms = [word]
        if len(tokens) > 1:
            # The first keeps the hyphens of a phrase such as `Jean-Paul Sartre`.
            joined_forms = ("_".join(word.split()), *(separator.join(tokens) for separator in "_- "))
            forms = list(dict.fromkeys([word, *joined_forms]))
        for form in forms:
            for row, entry in self._find_hash_matches(form):
                if entry == form:
                    return row
        candidates = [
            (form, row, entry) for form in forms for row, entry in self._find_hash_matches(fold_case(form))
        ]
        # Case folding also maps ß to ss, so words that differ only in case take precedence.
        for normalize in (normalize_nfkc, lambda word: normalize_nfkc(word).lower(), fold_case):
            for form, row, entry in candidates:
                if normalize(entry) == normalize(form):
                    return row
        if word.isascii() or normalize_marks(word) == word:
            return -1
        return self._lookup_word(normalize_marks(word))

    def find_row(self, word: str) -> int | None:
        """Return the first row that matches `word` exactly, else normalized, else ignoring case; or None.

        The words of a phrase are also tried joined by `_`, by `-` and by a space.
        """
        row = self._lookup_cached(word)
        return None if row < 0 else row

    def find_case_variants(self, word: str) -> list[int]:
        """Return the rows of the words that equal `word` ignoring case."""
        return [
            row for row, entry in self._find_hash_matches(fold_case(word)) if entry.lower() == word.lower()
        ]

    def find_all(self, words: Iterable[str]) -> Ints:
        """Look up many words, as `find_row` does.

        Args:
            words: The strings to look up.

        Returns:
            An int64 array of each word's row, or -1 for an unknown word.
        """
        words = words if isinstance(words, list) else list(words)
        if len(words) < _MIN_VECTORIZED_COUNT:
            return np.fromiter(map(self._lookup_cached, words), np.int64, len(words))
        blocks = iter_blocks(len(words), 1, _BLOCK_SIZE)
        rows = np.concatenate([self._find_ascii_rows(words[block]) for block in blocks])
        missing_indices = np.flatnonzero(rows == -1).tolist()
        if phrase_indices := [
            index for index in missing_indices if "-" in words[index] or "_" in words[index]
        ]:
            has_variant = self._has_joined_variants([words[index] for index in phrase_indices])
            rows[np.compress(has_variant, phrase_indices)] = _UNRESOLVED
        indices = np.flatnonzero(rows == _UNRESOLVED)
        rows[indices] = [self._lookup_cached(words[index]) for index in indices.tolist()]
        return rows

    def _has_joined_variants(self, phrases: list[str]) -> Bools:
        """Whether each of the printable ASCII `phrases` has a hash match if joined by `_`, `-` or a space."""
        text = _WORD_JOINER.sub(" ", "\n".join(phrases).lower())
        forms = "\n".join(text.replace(" ", separator) for separator in "_- ").encode().split(b"\n")
        hashes = np.fromiter(map(crc32, forms), np.uint64, len(forms))
        is_match = self.keys.take(np.searchsorted(self.keys, hashes << 32), mode="wrap") >> 32 == hashes
        return np.asarray(is_match.reshape(3, -1).any(axis=0))

    def _find_ascii_rows(self, words: list[str]) -> Ints:
        """Vectorized lookup of the ASCII `words` with at most one hash match. Others get `_UNRESOLVED`."""
        is_ascii = [word.isascii() and word.isprintable() and " " not in word for word in words]
        forms = "\0".join(compress(words, is_ascii)).lower().encode().split(b"\0")[: sum(is_ascii)]
        hashes = np.fromiter(map(crc32, forms), np.uint64, len(forms))
        # Searching in sorted order has better CPU cache locality.
        order, key_indices = np.argsort(hashes), np.empty(len(hashes), np.intp)
        key_indices[order] = np.searchsorted(self.keys, hashes[order] << 32)
        keys, next_keys = (self.keys.take(key_indices + step, mode="wrap") for step in (0, 1))
        ascii_rows = np.where(keys >> 32 == hashes, _UNRESOLVED, -1)
        rows = (keys & _ROW_MASK).astype(np.int64)
        unique_indices = np.flatnonzero(
            (ascii_rows == _UNRESOLVED) & (next_keys >> 32 != hashes) & (rows < len(self))
        )
        starts, ends = (self.starts[rows[unique_indices] + step].astype(np.intp) for step in (0, 1))
        offsets = np.repeat(ends - np.cumsum(ends - starts), ends - starts) + np.arange((ends - starts).sum())
        entries = self.text[offsets].tobytes().lower().split(b"\0")
        queries = map(forms.__getitem__, unique_indices.tolist())
        match_indices = unique_indices[
            np.fromiter(map(eq, entries, queries, strict=False), bool, len(starts))
        ]
        ascii_rows[match_indices] = rows[match_indices]
        result = np.full(len(words), _UNRESOLVED, np.int64)
        result[np.array(is_ascii)] = ascii_rows
        return result

    @cached_property
    def _folded_text(self) -> tuple[Ints, Ints]:
        """The case-folded words and their offsets. Non-ASCII words, whose size may change, are appended."""
        non_ascii_offsets = np.flatnonzero(self.text > 127).astype(np.uint32)
        rows = np.flatnonzero(np.bincount(np.searchsorted(self.starts, non_ascii_offsets, side="right") - 1))
        suffix = "".join(
            [fold_case(self._decode_rows(row, row + 1)) + "\0" for row in rows.tolist()]
        ).encode()
        starts = self.starts.astype(np.intp)
        starts[rows] = len(self.text) + _find_starts(np.frombuffer(suffix, np.uint8))[:-1].astype(np.intp)
        return np.frombuffer(self.text.tobytes().lower() + suffix, np.uint8), starts

    def find_by_prefix(self, prefix: str, n: int = 10, order: Ints | None = None) -> list[str]:
        """Return the first `n` words that start with `prefix`, ignoring case, in the row order `order`."""
        text, starts = self._folded_text
        prefix_bytes = fold_case(prefix).encode(errors="surrogatepass")

        def iter_matches() -> Iterator[int]:
            for start in range(0, len(self), _BLOCK_SIZE):
                stop = min(start + _BLOCK_SIZE, len(self))
                rows = np.arange(start, stop) if order is None else order[start:stop]
                for offset, byte in enumerate(prefix_bytes):
                    rows = rows[text.take(starts[rows] + offset, mode="clip") == byte]
                yield from rows[:n].tolist()

        return [self[row] for row in islice(iter_matches(), n)]

    @cached_property
    def _suggestion_pool(self) -> tuple[list[str], str]:
        """The first words of the vocabulary, and their most frequent characters."""
        words = self[:_SUGGESTION_POOL_SIZE]
        codes = np.frombuffer("".join(words).casefold().encode("utf-32-le"), np.uint32)
        characters, counts = np.unique(codes, return_counts=True)
        return words, "".join(map(chr, characters[np.argsort(-counts)[:60]]))

    def _find_tagged_forms(self, word: str) -> list[str]:
        """Return entries such as `house_NOUN`, `house|NOUN`, `house-n` and `/c/en/house`, English first."""
        entries = {}
        for form in dict.fromkeys((word, word.lower())):
            stem = re.escape(form.encode(errors="surrogatepass"))
            entry_pattern = re.compile(rb"(?:/?(?:\w+/)+)?%s%s?\0" % (stem, _TAG_PATTERN))
            # Searching for the literal word is many times faster than matching its optional prefix.
            for match in re.finditer(rb"%s%s?\0" % (stem, _TAG_PATTERN), self._text) if form else ():
                row = bisect_right(self._starts, match.start()) - 1
                if entry_pattern.fullmatch(self._text, self._starts[row], self._starts[row + 1]):
                    entries[row] = self[row]
        return sorted(entries.values(), key=lambda entry: "/en/" not in entry)

    def suggest_spellings(self, word: str, n: int = 3) -> list[str]:
        """Return `word`'s tagged forms; else words at edit distance 1, in row order; else similar words."""
        folded_word = fold_case(word)
        if tagged_forms := self._find_tagged_forms("_".join(word.split())):
            return tagged_forms[:n]
        pool, alphabet = self._suggestion_pool
        rows = {self._lookup_word(edit) for edit in _generate_edits(folded_word, alphabet)} - {-1}
        return [self[row] for row in sorted(rows)[:n]] or _find_similar_words(folded_word, pool, n)

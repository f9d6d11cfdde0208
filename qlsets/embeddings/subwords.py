"""fastText's character n-grams: their hashes, and the vectors that they give to unseen words."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qlsets.core.arrays import CACHE_CELLS, Floats, Ints, iter_blocks

_FNV_OFFSET, _FNV_PRIME = 2166136261, 16777619
# A longer unseen string is treated as unknown, to bound the hashing time.
MAX_WORD_LENGTH = 1000


def hash_ngrams(words: Sequence[bytes], min_n: int, max_n: int) -> tuple[Ints, Ints]:
    """The word index and the hash of every n-gram of `words`.

    The hash is 32-bit FNV-1a over sign-extended bytes. All n-grams advance together, one byte per step.
    """
    text = np.frombuffer(b"<" + b"><".join(words) + b"><", np.int8)
    sizes = np.array([len(word) + 2 for word in words])
    word_ends = np.cumsum(sizes)
    # In any encoding, fastText splits characters as in UTF-8: 0x80 to 0xBF are continuation bytes.
    is_boundary = text >= -0x40
    offsets = np.flatnonzero(is_boundary[:-1])
    word_indices = np.searchsorted(word_ends, offsets, "right")
    is_prefix = offsets == (word_ends - sizes)[word_indices]
    hashes = np.full(len(offsets), _FNV_OFFSET, np.uint32)
    lengths = np.zeros(len(offsets), np.int64)
    ngram_words, ngram_hashes = [], []
    while len(offsets):
        hashes = (hashes ^ text[offsets].astype(np.uint32)) * np.uint32(_FNV_PRIME)
        offsets += 1
        lengths += is_boundary[offsets]
        is_suffix = offsets == word_ends[word_indices]
        is_bare_marker = (lengths == 1) & (is_prefix | is_suffix)
        is_ngram = is_boundary[offsets] & (lengths >= min_n) & ~is_bare_marker
        ngram_words.append(word_indices[is_ngram])
        ngram_hashes.append(hashes[is_ngram])
        active = np.flatnonzero(~is_suffix & (lengths < max_n))
        offsets, word_indices, is_prefix = offsets[active], word_indices[active], is_prefix[active]
        hashes, lengths = hashes[active], lengths[active]
    return np.concatenate(ngram_words), np.concatenate(ngram_hashes)


@dataclass(frozen=True, slots=True, eq=False)
class Subwords:
    """A row of `buckets` for each hash of an n-gram of `min_n` to `max_n` characters.

    fastText hashes bytes, so `encoding` must be that of the training corpus.
    """

    buckets: Floats
    min_n: int
    max_n: int
    encoding: str = "utf-8"

    def sum_ngrams(self, words: Sequence[bytes]) -> tuple[Floats, Ints]:
        """The sum of each word's n-gram vectors, and its n-gram count."""
        dim = self.buckets.shape[1]
        sums, counts = np.zeros((len(words), dim), np.float32), np.zeros(len(words), np.int64)
        max_ngram_count = (max(map(len, words), default=0) + 2) * self.max_n
        for batch in iter_blocks(len(words), max_ngram_count):
            word_indices, hashes = hash_ngrams(words[batch], self.min_n, self.max_n)
            bucket_indices = hashes[np.argsort(word_indices, kind="stable")] % len(self.buckets)
            counts[batch] = batch_counts = np.bincount(word_indices, minlength=batch.stop - batch.start)
            starts = np.cumsum(batch_counts) - batch_counts
            # Words with equal n-gram counts form a rectangular gather, which is faster than `add.reduceat`.
            for count in set(batch_counts.tolist()):
                group = np.flatnonzero(batch_counts == count)
                for rows in iter_blocks(len(group), count * dim, CACHE_CELLS):
                    indices = bucket_indices[starts[group[rows], None] + np.arange(count)]
                    for columns in iter_blocks(count, dim, CACHE_CELLS):
                        sums[batch.start + group[rows]] += self.buckets[indices[:, columns]].sum(axis=1)
        return sums, counts

    def compose_vectors(self, words: Sequence[str]) -> Floats:
        """The mean of each word's n-gram vectors, or zero for a word that has no n-gram."""
        rows = [row for row, word in enumerate(words) if word.strip() and len(word) <= MAX_WORD_LENGTH]
        sums, counts = self.sum_ngrams(
            [words[row].encode(self.encoding, "backslashreplace").removeprefix(BOM_UTF8) for row in rows]
        )
        vectors = np.zeros((len(words), self.buckets.shape[1]), np.float32)
        vectors[rows] = sums / np.maximum(counts, 1)[:, None]
        return vectors

"""A document as a classifier's input: its features, and the fingerprint that identifies a labelled text."""

import zlib
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
lazy from scipy.sparse import csr_array

from qlsets.core.arrays import CACHE_CELLS, Floats, Ints, compute_norms, iter_blocks, normalize_rows
from qlsets.documents.tokens import TokenBatch, TokenTypes
from qlsets.sets.reference_distribution import ReferenceDistribution
from qlsets.text.normalization import fold_case

# Columns of `Features.dense`.
BIAS_COLUMN, SEED_COLUMN, VECTOR_START = range(3)


class Terms:
    """The distinct terms of `types`, sorted by key. `columns` maps each token id to its term.

    A term's key is its vocabulary row or, outside the vocabulary, the complement of its spelling's CRC-32.
    `vector_rows` maps each term to its whitened vector in `vectors`, whose row 0 is zero, for unknown terms.
    """

    def __init__(self, types: TokenTypes) -> None:
        keys, spellings = types.rows.astype(np.int64), types.load_spellings()
        oov_ids = np.flatnonzero(keys < 0)
        keys[oov_ids] = [
            ~zlib.crc32(fold_case(spellings[token_id]).encode(errors="surrogatepass"))
            for token_id in oov_ids.tolist()
        ]
        self.keys, first_ids, columns = np.unique(keys, return_index=True, return_inverse=True)
        self.columns = columns.astype(np.int32)
        is_known = types.is_known[first_ids]
        self.vector_rows = (np.cumsum(is_known) * is_known).astype(np.int32)
        known_ids, reference = first_ids[is_known], types.model.get_derived(ReferenceDistribution)
        self.vectors = np.zeros((1 + len(known_ids), types.model.dim), np.float32)
        for block in iter_blocks(len(known_ids), types.model.dim, CACHE_CELLS):
            # In float32, rounding would depend on the other terms in the block.
            raw_vectors = types.get_vectors(known_ids[block]).astype(np.float64)
            self.vectors[1:][block] = reference.whiten_vectors(raw_vectors)
        # In a small or uniform collection, IDF alone does not discount function words.
        self.weights = np.sqrt(types.weights[first_ids])
        self.hashes = _hash_integers(self.keys)


_last_terms: WeakKeyDictionary[TokenTypes, Terms] = WeakKeyDictionary()


def get_terms(types: TokenTypes) -> Terms:
    """Return `Terms(types)`. Its vectors are large, so only the last result for each model is cached."""
    if (terms := _last_terms.get(types)) is None:
        for other_types in list(_last_terms):
            if other_types.model is types.model:
                _last_terms.pop(other_types, None)
        terms = _last_terms[types] = Terms(types)
    return terms


def _hash_integers(values: Ints) -> Ints:
    """SplitMix64's output function. Saved sets contain sums of its results, so it must not change."""
    hashes = (values.astype(np.uint64) + np.uint64(1 << 33)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(multiplier)
    hashes ^= hashes >> np.uint64(31)
    return hashes.astype(np.int64)


def compute_fingerprints(tokens: TokenBatch) -> Ints:
    """Hash each document's multiset of terms, so that case, spacing and punctuation make no difference."""
    terms, has_tokens = get_terms(tokens.types), tokens.sizes > 0
    fingerprints = np.zeros(len(tokens), np.int64)
    hashes = terms.hashes.take(terms.columns.take(tokens.ids))
    fingerprints[has_tokens] = np.add.reduceat(hashes, tokens.starts[:-1][has_tokens])
    return fingerprints


def count_terms(tokens: TokenBatch, negation: bool) -> csr_array:
    """Return the matrix of documents by `get_terms(tokens.types)`. `negation` omits negated tokens."""
    terms = get_terms(tokens.types)
    ones = np.ones(len(tokens.ids), np.float32)
    if negation:
        ones[tokens.is_negated[: len(ones)]] = 0
    shape = len(tokens), len(terms.keys)
    # Converting to CSC is a counting sort, which is faster than sorting each row.
    counts = csr_array((ones, terms.columns.take(tokens.ids), tokens.starts), shape).tocsc()
    counts.sum_duplicates()
    counts.eliminate_zeros()
    return counts.tocsr()


def find_keys(sorted_keys: Ints, queries: Ints) -> Ints:
    """Return the index of each of `queries` in `sorted_keys`, or -1."""
    indices = np.searchsorted(sorted_keys, queries)
    is_found = indices < len(sorted_keys)
    is_found[is_found] = sorted_keys[indices[is_found]] == queries[is_found]
    return np.where(is_found, indices, -1)


class TermFrequencies(NamedTuple):
    """Of `document_count` documents, `counts` contain the terms with the sorted `keys`. Others occur once."""

    document_count: int
    keys: Ints
    counts: Ints

    def lookup_terms(self, terms: Terms) -> tuple[Ints, Floats]:
        """Return the index of each of `terms`, or -1, and its weight times its inverse document frequency."""
        indices = find_keys(self.keys, terms.keys)
        idf = 1 + np.log((1 + self.document_count) / (1 + np.append(self.counts, 1)[indices]))
        return indices.astype(np.int32), (terms.weights * idf).astype(np.float32)


class Features(NamedTuple):
    """A row for each document. A weight vector applies to the columns of `dense`, then those of `tf_idf`.

    `dense` has a constant 1, the square root of the seed degree, the mean word vector and, with an encoder,
    the text's vector. `tf_idf` has a column for each term of a `TermFrequencies`.
    """

    dense: Floats
    tf_idf: csr_array

    def predict_log_odds(self, weights: Floats) -> Floats:
        """`weights` is a vector, or a matrix with a column for each classifier."""
        dense_weights, term_weights = np.split(weights.astype(self.dense.dtype), [self.dense.shape[1]])
        log_odds: Floats = self.dense @ dense_weights + self.tf_idf @ term_weights
        return log_odds

    def sum_rows(self, coefficients: Floats) -> Floats:
        """The transpose of `predict_log_odds`."""
        coefficients = coefficients.astype(self.dense.dtype)
        return np.concatenate([self.dense.T @ coefficients, self.tf_idf.T @ coefficients])

    def center_vectors(self, means: Floats, word_dim: int) -> None:
        """Subtract `means` from both kinds of vector in place, and restore their unit length."""
        self.dense[:, VECTOR_START:] -= means.astype(self.dense.dtype)
        for vectors in np.split(self.dense[:, VECTOR_START:], [word_dim], axis=1):
            vectors /= np.maximum(compute_norms(vectors), 1e-6)[:, None]


def extract_features(
    counts: csr_array,
    terms: Terms,
    frequencies: TermFrequencies,
    seed_degrees: Floats,
    text_vectors: Floats | None,
) -> Features:
    """Return the uncentered features of documents with the term `counts`. A seed degree of NaN becomes 0."""
    indices, idf = frequencies.lookup_terms(terms)
    values = (1 + np.log(counts.data)) * idf.take(counts.indices)
    sizes = np.diff(counts.indptr)
    norms = np.sqrt(np.add.reduceat(values**2, counts.indptr[:-1][sizes > 0]))
    values /= np.repeat(norms, sizes[sizes > 0])
    row_count, columns = counts.shape[0], indices.take(counts.indices)
    by_vector = values, terms.vector_rows.take(counts.indices), counts.indptr
    word_vectors = normalize_rows(csr_array(by_vector, (row_count, len(terms.vectors))) @ terms.vectors)
    blocks = [np.ones(row_count), np.sqrt(np.fmax(seed_degrees, 0)), word_vectors, text_vectors]
    dense = np.hstack(
        [block[:, None] if block.ndim == 1 else block for block in blocks if block is not None],
        dtype=np.float32,
    )
    by_term = values * (columns >= 0), np.maximum(columns, 0), counts.indptr
    return Features(dense, csr_array(by_term, (row_count, len(frequencies.keys))))

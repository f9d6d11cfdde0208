"""Scoring documents by their word vectors: their degree in a word list, or their cosine with a vector."""

import re
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
lazy from scipy.sparse import csr_array

from qlsets.core.arrays import Floats, compute_norms, normalize_rows
from qlsets.documents.collection import DocumentBatch
from qlsets.documents.counting import PhraseMatcher, TokenMatches
from qlsets.documents.protocols import SCORE_DECIMALS
from qlsets.documents.relevance import ListRelevance
from qlsets.documents.tokens import TokenBatch, TokenizerConfig, TokenTypes
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.sets.expressions import WordSequence
from qlsets.text.normalization import fold_case

# `why` lists a word above this contribution to a list.
_MIN_CONTRIBUTION = 0.03
# For a vector, it lists a word whose weighted cosine to this power is above this fraction of the largest.
_COSINE_EXPONENT, _MIN_RELATIVE_CONTRIBUTION = 7, 0.05


def _select_matches(contributions: Floats, threshold: Floats | float) -> TokenMatches:
    offsets = np.flatnonzero(contributions > threshold)
    return TokenMatches(offsets, np.ones_like(offsets), contributions[offsets])


def _take_token_values(tokens: TokenBatch, values: Floats, negation: bool) -> Floats:
    """Return each token's element of `values`, or 0 for a negated token if `negation` is set."""
    token_values = values.take(tokens.ids)
    if negation:
        token_values[tokens.is_negated] = 0
    return token_values


def _sum_token_values(tokens: TokenBatch, values: Floats, negation: bool) -> Floats:
    """Return the sum of `_take_token_values` for each document."""
    sums = tokens.sum_by_document(values)
    if negation:
        offsets = np.flatnonzero(tokens.is_negated)
        sums -= np.bincount(tokens.find_documents(offsets), values[tokens.ids[offsets]], len(tokens))
    return sums


def _list_composed_entries(seeds: TokenVectors, are_phrases: bool) -> list[str]:
    """Return the phrases, or else the single words, that have a vector but no vocabulary row."""
    entries = (entry for entry, row in zip(seeds.words, seeds.rows, strict=True) if row < 0)
    return [entry for entry in entries if bool(re.search("[ _-]", entry)) == are_phrases]


def _list_spelled_entries(seeds: TokenVectors) -> list[str]:
    """Omit an entry such as `a+`: tokenized without its symbol, it would match every *a*."""
    entries = [*seeds.unknown_words, *_list_composed_entries(seeds, are_phrases=True)]
    return [entry for entry in entries if not entry.endswith(("+", "#"))]


class SoftLists:
    """The degrees of documents in each of `lists`. Entries that the model lacks are matched by spelling."""

    def __init__(
        self, config: TokenizerConfig, lists: Mapping[WordSequence, TokenVectors], negation: bool
    ) -> None:
        self.tokenizer_config, self._lists, self._negation = config, lists, negation
        self._relevances = {words: ListRelevance(config.model, seeds) for words, seeds in lists.items()}
        entries = {
            words: dict.fromkeys(list_entries)
            for words, seeds in lists.items()
            if (list_entries := _list_spelled_entries(seeds))
        }
        self._matcher_indices = {words: index for index, words in enumerate(entries)}
        self._matcher = PhraseMatcher(config, list(entries.values()), negation=negation) if entries else None
        self._get_contributions = lru_cache(1)(self._compute_contributions)

    def _compute_contributions(self, types: TokenTypes) -> dict[WordSequence, Floats]:
        """Return, for each list, the contribution of each token type."""
        rows = types.map_vectors([relevance.compute_similarities for relevance in self._relevances.values()])
        phrase_ids, word_ids = types.phrase_words
        for (words, relevance), values in zip(self._relevances.items(), rows, strict=True):
            if composed_words := _list_composed_entries(self._lists[words], are_phrases=False):
                terms = ((fold_case(word), False) for word in composed_words)
                values[np.concatenate(types.find_spellings(terms))] = 1
            values[:] = types.weights * relevance.compute_relevances(values, types.rows)
            # A phrase earns at least what its words do, or crude_oil would hide the seed word oil.
            np.maximum(values, np.bincount(phrase_ids, values[word_ids], len(types)), out=values)
        return dict(zip(self._lists, rows, strict=True))

    def compute_degrees(self, tokens: TokenBatch, words: WordSequence) -> Floats:
        match_counts: Floats | int = 0
        if self._matcher and words in self._matcher_indices:
            match_counts = self._matcher.get_list_sums(tokens, self._matcher_indices[words])
        totals = _sum_token_values(tokens, self._get_contributions(tokens.types)[words], self._negation)
        lengths = tokens.get_totals("weight", lambda: tokens.sum_by_document(tokens.types.weights))
        degrees = self._relevances[words].compute_degrees(totals + match_counts, lengths)
        return np.where(tokens.known_counts + match_counts > 0, degrees, np.nan)

    def find_evidence(self, tokens: TokenBatch, words: WordSequence) -> list[TokenMatches]:
        contributions = _take_token_values(
            tokens, self._get_contributions(tokens.types)[words], self._negation
        )
        evidence = [_select_matches(contributions, _MIN_CONTRIBUTION)]
        if self._matcher and words in self._matcher_indices:
            evidence.insert(0, self._matcher.find_matches(tokens, self._matcher_indices[words]))
        return evidence


class ListScorer:
    """Scores a document by its degree in `words`, which is one of `lists`."""

    def __init__(self, words: WordSequence, lists: SoftLists) -> None:
        self.tokenizer_config, self._words, self._lists = lists.tokenizer_config, words, lists

    def score_batch(self, batch: DocumentBatch) -> Floats:
        return self._lists.compute_degrees(batch.tokens[self.tokenizer_config], self._words)

    def find_evidence(self, batch: DocumentBatch) -> list[TokenMatches]:
        return self._lists.find_evidence(batch.tokens[self.tokenizer_config], self._words)


def _compute_sum_norms(tokens: TokenBatch) -> Floats:
    """Return the norm of the sum of each document's raw vectors."""
    is_present = np.zeros(len(tokens.types), bool)
    is_present[tokens.ids] = True
    ids = np.flatnonzero(is_present & tokens.types.is_known)
    if not len(ids):
        return np.zeros(len(tokens))
    columns = np.zeros(len(is_present), np.int32)
    columns[ids] = np.arange(len(ids))
    weights = tokens.types.is_known.take(tokens.ids).astype(np.float32)
    counts = weights, columns.take(tokens.ids), tokens.starts
    return compute_norms(csr_array(counts, (len(tokens), len(ids))) @ tokens.types.get_vectors(ids))


class CosineScorer:
    """The cosine of `vector` with a document's mean raw vector (distributed dictionary representation)."""

    def __init__(self, config: TokenizerConfig, vector: Floats, negation: bool = False) -> None:
        self.tokenizer_config, self._negation = config, negation
        direction = normalize_rows(vector)
        self._get_products = lru_cache(1)(
            lambda types: types.map_vectors([lambda vectors, _: vectors @ direction])[0]
        )
        self._get_cosines = lru_cache(1)(
            lambda types: types.map_vectors([lambda vectors, scales: vectors @ direction * scales])[0]
        )

    def score_batch(self, batch: DocumentBatch) -> Floats:
        tokens = batch.tokens[self.tokenizer_config]
        norms = tokens.get_totals("norm", lambda: _compute_sum_norms(tokens))
        products = _sum_token_values(tokens, self._get_products(tokens.types), self._negation)
        cosines = products / np.where(norms > 0, norms, np.nan)
        return np.clip(cosines, -1, 1).round(SCORE_DECIMALS)

    def find_evidence(self, batch: DocumentBatch) -> list[TokenMatches]:
        """Return the strongest words whose cosine has the same sign as their document's score."""
        tokens = batch.tokens[self.tokenizer_config]
        signs = np.repeat(np.where(self.score_batch(batch) < 0, -1, 1), tokens.sizes)
        similarities = np.maximum(self._get_cosines(tokens.types).take(tokens.ids) * signs, 0)
        contributions = (
            _take_token_values(tokens, tokens.types.weights, self._negation) * similarities**_COSINE_EXPONENT
        )
        sizes = tokens.sizes[tokens.sizes > 0]
        maxima = np.maximum.reduceat(contributions, np.cumsum(sizes) - sizes)
        return [_select_matches(contributions, np.repeat(_MIN_RELATIVE_CONTRIBUTION * maxima, sizes))]

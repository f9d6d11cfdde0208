"""Counting words, globs and phrases by spelling, so the model need not know them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from qlsets.core.arrays import Floats, Ints
from qlsets.documents.collection import DocumentBatch
from qlsets.documents.count_terms import (
    Phrase,
    TermIndex,
    can_share_tokens,
    find_extra_symbols,
    report_unmatchable_entries,
    tokenize_entries,
)
from qlsets.documents.tokens import TokenBatch, TokenizerConfig, TokenTypes
from qlsets.embeddings.embedding import Embedding
from qlsets.sets import expressions, fuzzy_logic
from qlsets.sets.expressions import SetTree
from qlsets.text.normalization import TokenizerName
from qlsets.text.token_ids import END_ID

# The entries of a list with their weights, which are None in an unweighted list.
type Entries = Mapping[str, float | None]


class TokenMatches(NamedTuple):
    """Words or phrases in a batch: each one's first token offset, token count and score contribution."""

    offsets: Ints
    lengths: Ints
    values: Floats


class _MultiMap:
    """A multimap from integer keys below `key_count` to integer values."""

    def __init__(self, keys: Ints, values: Ints, key_count: int) -> None:
        self._sizes = np.bincount(keys, minlength=key_count).astype(np.int32)
        self._ends = np.cumsum(self._sizes)
        self._values = values[np.argsort(keys, kind="stable")]
        self._has_values = self._sizes > 0

    def find_pairs(self, keys: Ints) -> tuple[Ints, Ints]:
        """Return all (index into `keys`, value) pairs, as two arrays."""
        key_indices = np.flatnonzero(self._has_values.take(keys))
        sizes = self._sizes.take(keys := keys.take(key_indices))
        pair_keys = np.repeat(np.arange(len(key_indices)), sizes)
        offsets = (self._ends.take(keys) - np.cumsum(sizes)).take(pair_keys)
        offsets += np.arange(len(offsets))
        return key_indices.take(pair_keys), self._values.take(offsets)


class _TokenIndexes(NamedTuple):
    """By token id: the best one-word entry of each list, the phrase-initial terms, and all matching terms."""

    words: _MultiMap
    first_terms: _MultiMap
    terms: _MultiMap


def _compute_specificity(phrase: Phrase) -> int:
    """A term with more literal text is more specific. At equal length, an exact term is more specific."""
    return sum(2 * len(term.word) - term.is_glob * (1 + 2 * term.word.count("*")) for term in phrase)


class PhraseMatcher:
    """The entries of many lists in one trie, which is traversed from all tokens of a batch at once.

    Within a list, a token counts once, for the longest entry that covers it. Lists are independent.
    Pattern i has the entry index 2i, and 2i + 1 where its first token is negated.
    """

    def __init__(
        self, config: TokenizerConfig, lists: Sequence[Entries], *, case: bool = False, negation: bool = False
    ) -> None:
        self.tokenizer_config, self._list_count = config, len(lists)
        self._case, self._negation = case, negation
        self.phrases = tokenize_entries(config, list(dict.fromkeys(chain.from_iterable(lists))), case)
        # The longest phrase has priority, then the most specific, then an entry as written over a variant.
        ranked_phrases = {
            entry: [
                (-len(phrase), -_compute_specificity(phrase), variant_index, phrase)
                for variant_index, phrase in enumerate(variants)
            ]
            for entry, variants in self.phrases.items()
        }
        patterns = [
            (list_index, *ranked_phrase, weight)
            for list_index, entries in enumerate(lists)
            for entry, weight in entries.items()
            for ranked_phrase in ranked_phrases[entry]
        ]
        patterns.sort(key=itemgetter(0, 1, 2, 3))
        list_indices, phrases, entry_weights = (list(map(itemgetter(index), patterns)) for index in (0, 4, 5))
        self._entry_lists = np.array(list_indices, np.intp).repeat(2)
        self._entry_lengths = np.array(list(map(len, phrases)), np.intp).repeat(2)
        weights = np.array(entry_weights, float).repeat(2)
        is_negated = np.arange(len(weights)) % 2 == 1
        self._is_evidence = ~(is_negated & np.isnan(weights))
        signed_weights = np.where(is_negated, -weights, weights) / self._entry_lengths
        self._values = np.where(np.isnan(weights), ~is_negated, signed_weights)

        # Node i is the one-term prefix with term id i. The nodes of longer prefixes are numbered after those.
        self._terms = list({term: None for phrase in phrases for term in phrase})
        term_ids, term_count = {term: index for index, term in enumerate(self._terms)}, len(self._terms)
        edges: dict[int, int] = {}
        end_nodes = []
        for phrase in phrases:
            node = term_ids[phrase[0]]
            for term in phrase[1:]:
                node = edges.setdefault(node * term_count + term_ids[term], term_count + len(edges))
            end_nodes.append(node)
        self._edge_keys, self._edge_targets = np.array(sorted(edges.items()), np.intp).reshape(-1, 2).T.copy()
        node_count = term_count + len(edges)
        self._has_children = np.bincount(self._edge_keys // max(term_count, 1), minlength=node_count) > 0
        self._allows_boundary = np.array([term.allows_boundary for term in self._terms], bool)
        self._node_entries = _MultiMap(
            np.array(end_nodes, np.intp), 2 * np.arange(len(end_nodes)), node_count
        )
        self._get_indexes = lru_cache(1)(self._build_indexes)

    def _keep_best_entries(self, offsets: Ints, entries: Ints) -> tuple[Ints, Ints]:
        """Sort the pairs by offset, and keep only the best entry of each list at each offset."""
        shift = len(self._entry_lists).bit_length()
        packed_pairs = np.sort(offsets << shift | entries)
        offsets, entries = packed_pairs >> shift, packed_pairs & ((1 << shift) - 1)
        is_best = np.diff(offsets * self._list_count + self._entry_lists.take(entries), prepend=-1) != 0
        return offsets[is_best], entries[is_best]

    def _build_indexes(self, token_types: TokenTypes) -> _TokenIndexes:
        term_tokens = TermIndex(token_types, self._case).find_tokens(self._terms)
        terms = np.repeat(np.arange(len(term_tokens)), [len(token_ids) for token_ids in term_tokens])
        ids, begins_phrase = np.concatenate([terms[:0], *term_tokens]), self._has_children[terms]
        indices, entries = self._node_entries.find_pairs(terms)
        word_pairs = self._keep_best_entries(ids[indices], entries)
        pairs = word_pairs, (ids[begins_phrase], terms[begins_phrase]), (ids, terms)
        return _TokenIndexes(*(_MultiMap(keys, values, len(token_types)) for keys, values in pairs))

    def _mark_negated(self, tokens: TokenBatch, first_offsets: Ints, entries: Ints) -> Ints:
        return entries + tokens.is_negated.take(first_offsets) if self._negation else entries

    def _match_phrases(self, tokens: TokenBatch) -> tuple[Ints, Ints]:
        """Return the offset of each token that a phrase covers, and the phrase's entry."""
        indexes = self._get_indexes(tokens.types)
        offsets, nodes = indexes.first_terms.find_pairs(tokens.ids)
        covered_offsets, entries, length = [offsets[:0]], [offsets[:0]], 1
        while len(offsets):
            has_next = offsets + 1 < tokens.starts[tokens.find_documents(offsets) + 1]
            indices, terms = indexes.terms.find_pairs(tokens.ids[offsets[has_next] + 1])
            offsets = offsets[has_next][indices] + 1
            keys = nodes[has_next][indices] * len(self._terms) + terms
            edges = np.searchsorted(self._edge_keys, keys).clip(max=len(self._edge_keys) - 1)
            is_match = self._edge_keys[edges] == keys
            is_match &= self._allows_boundary[terms] | ~tokens.boundaries[offsets]
            offsets, nodes, length = offsets[is_match], self._edge_targets[edges[is_match]], length + 1
            indices, completed_entries = self._node_entries.find_pairs(nodes)
            covered_offsets += [offsets[indices] - distance for distance in range(length)]
            entries += [self._mark_negated(tokens, covered_offsets[-1], completed_entries)] * length
            offsets, nodes = offsets[self._has_children[nodes]], nodes[self._has_children[nodes]]
        return np.concatenate(covered_offsets), np.concatenate(entries)

    def _match_tokens(self, tokens: TokenBatch) -> tuple[Ints, Ints]:
        """Return token offsets, each with the entry that covers it, for every list that has such an entry."""
        word_index = self._get_indexes(tokens.types).words
        offsets, entries = self._match_phrases(tokens)
        if not len(offsets):
            offsets, entries = word_index.find_pairs(tokens.ids)
            return offsets, self._mark_negated(tokens, offsets, entries)
        # Entries compete only for tokens inside phrases. Those tokens are masked in the lookup of the rest.
        (indices, word_entries), ids = word_index.find_pairs(tokens.ids[offsets]), tokens.ids.copy()
        ids[offsets] = END_ID
        word_entries = self._mark_negated(tokens, offsets[indices], word_entries)
        offsets, entries = self._keep_best_entries(
            np.append(offsets, offsets[indices]), np.append(entries, word_entries)
        )
        word_offsets, word_entries = word_index.find_pairs(ids)
        word_entries = self._mark_negated(tokens, word_offsets, word_entries)
        return np.append(offsets, word_offsets), np.append(entries, word_entries)

    def _sum_matches(self, tokens: TokenBatch) -> Floats:
        """Return the number of covered tokens, or the sum of their weights, with shape (lists, documents)."""
        offsets, entries = tokens.get_derived(self._match_tokens)
        cells = (self._entry_lists * len(tokens)).take(entries)
        cells += tokens.find_documents(offsets)
        sums = np.bincount(cells, self._values.take(entries), self._list_count * len(tokens))
        return sums.astype(float, copy=False).reshape(self._list_count, len(tokens))

    def get_list_sums(self, tokens: TokenBatch, list_index: int) -> Floats:
        sums: Floats = tokens.get_derived(self._sum_matches)[list_index]
        return sums

    def find_matches(self, tokens: TokenBatch, list_index: int) -> TokenMatches:
        """Return the matches of the list at `list_index`."""
        offsets, entries = tokens.get_derived(self._match_tokens)
        indices = np.flatnonzero((self._entry_lists[entries] == list_index) & self._is_evidence[entries])
        indices = indices[np.argsort(offsets[indices], kind="stable")]
        offsets, entries = offsets[indices], entries[indices]
        # The tokens of a phrase form a run of equal entries, which includes any immediate repeats of it.
        run_starts = np.flatnonzero((np.diff(entries, prepend=-1) != 0) | (np.diff(offsets, prepend=-2) != 1))
        run_lengths = np.diff(run_starts, append=len(offsets))
        remaining = np.repeat(run_starts + run_lengths, run_lengths) - np.arange(len(offsets))
        is_start = (np.repeat(run_lengths, run_lengths) - remaining) % self._entry_lengths[entries] == 0
        lengths = np.minimum(self._entry_lengths[entries], remaining)[is_start]
        return TokenMatches(offsets[is_start], lengths, np.abs(self._values[entries[is_start]]) * lengths)


def collect_counted_lists(tree: SetTree) -> list[expressions.WordList]:
    """Return the lists for `CountScorer` to match. A union of lists is one list, so no word counts twice."""
    leaves = expressions.iter_leaves(tree, stop_types=expressions.ListUnion)
    return [leaf for leaf in leaves if isinstance(leaf, expressions.WordList)]


def _get_operands(node: SetTree) -> list[SetTree]:
    return [] if isinstance(node, expressions.WordList) else expressions.get_children(node)


class CountScorer:
    """Scores a document by the fraction of its tokens that a list covers.

    Fractions are small, so 1 - x would exclude nothing: a complement is 1 where nothing matches, else 0.
    """

    def __init__(
        self, tree: SetTree, matcher: PhraseMatcher, list_indices: Mapping[expressions.WordList, int]
    ) -> None:
        self.tokenizer_config = matcher.tokenizer_config
        self._tree, self._matcher, self._list_indices = tree, matcher, list_indices

    def score_batch(self, batch: DocumentBatch) -> Floats:
        tokens = batch.tokens[self.tokenizer_config]

        def combine_operands(node: SetTree, operands: list[Floats]) -> Floats:
            match node:
                case expressions.WordSequence() | expressions.ListUnion():
                    sums = self._matcher.get_list_sums(tokens, self._list_indices[node])
                    return sums / np.maximum(tokens.sizes, 1)
                case expressions.Union():
                    return reduce(np.maximum, operands)
                case expressions.Difference():
                    return np.where(operands[1] == 0, operands[0], 0)
                case expressions.Complement():
                    return np.where(operands[0] == 0, 1.0, 0)
            return reduce(np.minimum, operands)

        scores = expressions.fold_tree(self._tree, combine_operands, _get_operands)
        return np.where(tokens.sizes > 0, scores, np.nan)

    def find_evidence(self, batch: DocumentBatch) -> list[TokenMatches]:
        positive_lists = set(fuzzy_logic.collect_positive_lists(self._tree))
        return [
            self._matcher.find_matches(batch.tokens[self.tokenizer_config], self._list_indices[words])
            for words in collect_counted_lists(self._tree)
            if positive_lists.intersection(fuzzy_logic.collect_word_lists(words))
        ]


def _collect_entries(word_list: expressions.WordList) -> Entries:
    """Return the weight of each word. In a union, the leftmost list that has the word decides."""
    return {
        word: None if words.weights is None else words.weights[word]
        for words in reversed(fuzzy_logic.collect_word_lists(word_list))
        for word in words.words
    }


def build_count_scorers(
    model: Embedding, trees: Sequence[SetTree], tokenize: TokenizerName | None, *, case: bool, negation: bool
) -> Mapping[SetTree, CountScorer]:
    """Return a scorer for each tree. Trees share a tokenization only if that changes none of their scores."""
    tree_lists = {
        tree: {words: _collect_entries(words) for words in collect_counted_lists(tree)} for tree in trees
    }
    # By their symbols, or under None for the trees whose symbols can be merged.
    groups: dict[frozenset[str] | None, dict[SetTree, frozenset[str]]] = defaultdict(dict)
    for tree, lists in tree_lists.items():
        symbols = find_extra_symbols(entries := list(chain.from_iterable(lists.values())))
        groups[None if not negation and can_share_tokens(entries, symbols) else symbols][tree] = symbols
    scorers: dict[SetTree, CountScorer] = {}
    phrases: dict[str, list[Phrase]] = {}
    for group in groups.values():
        lists = {words: entries for tree in group for words, entries in tree_lists[tree].items()}
        config = TokenizerConfig(model, tokenize, frozenset(chain.from_iterable(group.values())))
        matcher = PhraseMatcher(config, list(lists.values()), case=case, negation=negation)
        list_indices = {words: index for index, words in enumerate(lists)}
        scorers |= {tree: CountScorer(tree, matcher, list_indices) for tree in group}
        phrases |= matcher.phrases
    report_unmatchable_entries(phrases)
    return scorers

"""`LearnedSet`, a leaf of a set expression, and its degrees for documents and words."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qlsets.core.arrays import Floats, Ints, compute_norms
from qlsets.core.errors import emit_warning
from qlsets.documents.collection import DocumentBatch, DocumentCollection
from qlsets.documents.counting import TokenMatches
from qlsets.documents.learning.features import (
    BIAS_COLUMN,
    SEED_COLUMN,
    VECTOR_START,
    Features,
    TermFrequencies,
    compute_fingerprints,
    count_terms,
    extract_features,
    find_keys,
    get_terms,
)
from qlsets.documents.protocols import DocumentScorer, ScoredLeaf, ScoringOptions, prepare_scorers
from qlsets.documents.relevance import compute_word_weights
from qlsets.documents.scorers import ListLookup, build_scorers
from qlsets.documents.sentence_scorer import encode_collection
from qlsets.documents.tokens import TokenizerConfig
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.encoders.text_vectors import encode_texts
from qlsets.sets.expressions import FittedLeaf, SetContext, SetTree, WordList
from qlsets.sets.fuzzy_logic import from_log_odds
from qlsets.sets.list_scorer import WordScorer
from qlsets.sets.reference_distribution import ReferenceDistribution
from qlsets.sets.soft_subspace import SoftSubspace
from qlsets.text.normalization import TokenizerName

# `why` lists a word that adds more than this to a document's log-odds.
_MIN_CONTRIBUTION = 0.3


class FeatureSettings(NamedTuple):
    """The arguments of `learn` that define a document's features. `lookup_list` resolves `seed`'s lists."""

    seed: SetTree
    lookup_list: ListLookup
    encoder: Embedding | None = None
    tokenize: TokenizerName | None = None
    negation: bool = False


class FeatureExtractor:
    def __init__(self, context: SetContext, settings: FeatureSettings) -> None:
        self.settings, self.tokenizer_config = settings, TokenizerConfig(context.model, settings.tokenize)
        options = ScoringOptions("soft", settings.tokenize, settings.negation)
        [self.seed_scorer] = build_scorers(context, [settings.seed], options, settings.lookup_list)

    def prepare_collection(self, docs: DocumentCollection) -> None:
        prepare_scorers([self.seed_scorer], docs)
        if self.settings.encoder is not None:
            encode_collection(docs, self.settings.encoder)

    def extract_batch(self, batch: DocumentBatch, frequencies: TermFrequencies) -> tuple[Features, Floats]:
        """Return the uncentered features of `batch`, and its seed degrees."""
        tokens, encoder = batch.tokens[self.tokenizer_config], self.settings.encoder
        counts = tokens.get_derived(count_terms, self.settings.negation)
        degrees = self.seed_scorer.score_batch(batch)
        text_vectors = None if encoder is None else encode_texts(encoder, batch.load_texts())
        return extract_features(counts, get_terms(tokens.types), frequencies, degrees, text_vectors), degrees


class Classifier(NamedTuple):
    """`weights` apply to `Features` that are centered by `vector_means`.

    A document with one of the sorted `fingerprints` was labelled, and has `held_out_log_odds` instead.
    """

    frequencies: TermFrequencies
    vector_means: Floats
    weights: Floats
    fingerprints: Ints
    held_out_log_odds: Floats

    @property
    def term_weights(self) -> Floats:
        return self.weights[VECTOR_START + len(self.vector_means) :]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LearnedSet(ScoredLeaf, FittedLeaf):
    """`words` are the seed words. Its weights suit one model, so it is always the operand of a `Pinned`."""

    settings: FeatureSettings
    classifier: Classifier

    def build_scorer(self, context: SetContext, options: ScoringOptions) -> DocumentScorer:
        if options.negation and not self.settings.negation:
            emit_warning("negation=true does not change a learned set; pass it to learn")
        return _LearnedScorer(context, self.settings, self.classifier)

    def build_word_scorer(self, model: Embedding, tokens: TokenVectors) -> WordScorer:
        # The words of a seed set with operators need not belong to it.
        seeds = tokens if isinstance(self.settings.seed, WordList) else model.lookup_words([])
        return _LearnedWordScorer(model, self.classifier, seeds)


class _LearnedWordScorer(WordScorer):
    """Scores a word as a document with no seed degree or text vector, and discounts frequent terms."""

    def __init__(self, model: Embedding, classifier: Classifier, seeds: TokenVectors) -> None:
        reference = model.get_derived(ReferenceDistribution)
        weights, mean = classifier.weights[VECTOR_START:][: model.dim], classifier.vector_means[: model.dim]
        # A scan needs a linear score, so both normalizations use a typical norm instead of the word's.
        weights = weights / np.sqrt(1 + mean @ mean)
        typical_norm = np.median(compute_norms((reference.sample - reference.mean) @ reference.matrix))
        direction = reference.matrix @ weights / typical_norm
        bias = classifier.weights[BIAS_COLUMN] - weights @ mean - direction @ reference.mean
        super().__init__(SoftSubspace.from_linear(direction, float(bias)), seeds)
        # The last element is for row -1.
        self._term_weights, keys = np.zeros(len(model) + 1, np.float32), classifier.frequencies.keys
        rows = keys[keys >= 0]
        self._term_weights[rows] = classifier.term_weights[keys >= 0] * compute_word_weights(model, rows)

    def convert_scores(self, scores: Floats, rows: Ints | None) -> Floats:
        return scores + self._term_weights[slice(-1) if rows is None else rows]


class _LearnedScorer(FeatureExtractor):
    def __init__(self, context: SetContext, settings: FeatureSettings, classifier: Classifier) -> None:
        super().__init__(context, settings)
        self._classifier, self._word_dim = classifier, context.model.dim

    def score_batch(self, batch: DocumentBatch) -> Floats:
        classifier = self._classifier
        features, seed_degrees = self.extract_batch(batch, classifier.frequencies)
        features.center_vectors(classifier.vector_means, self._word_dim)
        # A matrix product's rounding would depend on a document's position in the batch.
        dense_weights = classifier.weights[: features.dense.shape[1]].astype(np.float32)
        log_odds = np.vecdot(features.dense, dense_weights) + features.tf_idf @ classifier.term_weights
        if len(classifier.fingerprints):
            fingerprints = batch.tokens[self.tokenizer_config].get_derived(compute_fingerprints)
            indices = find_keys(classifier.fingerprints, fingerprints)
            log_odds[indices >= 0] = classifier.held_out_log_odds[indices[indices >= 0]]
        return np.where(np.isnan(seed_degrees), np.nan, from_log_odds(log_odds))

    def find_evidence(self, batch: DocumentBatch) -> list[TokenMatches]:
        """Return the words with large learned weights and, if its weight is positive, the seed's."""
        tokens, classifier = batch.tokens[self.tokenizer_config], self._classifier
        terms = get_terms(tokens.types)
        indices, idf = classifier.frequencies.lookup_terms(terms)
        vector_weights = classifier.weights[VECTOR_START : VECTOR_START + self._word_dim].astype(np.float32)
        weights = np.append(classifier.term_weights, 0)[indices]
        weights += np.vecdot(terms.vectors, vector_weights)[terms.vector_rows]
        norms = np.sqrt(tokens.sum_by_document(idf[terms.columns] ** 2))
        contributions = (idf * weights)[terms.columns].take(tokens.ids) / np.repeat(norms, tokens.sizes)
        if self.settings.negation:
            contributions[tokens.is_negated] = 0
        offsets = np.flatnonzero(contributions > _MIN_CONTRIBUTION)
        seed_evidence = self.seed_scorer.find_evidence(batch) if classifier.weights[SEED_COLUMN] > 0 else []
        return [TokenMatches(offsets, np.ones_like(offsets), contributions[offsets]), *seed_evidence]

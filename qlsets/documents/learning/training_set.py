"""The documents that a set learns from, and cross-validation on their labels."""

import numpy as np
lazy from scipy import sparse

from qlsets.core.arrays import Bools, Floats, Ints
from qlsets.core.blas import limit_blas_threads
from qlsets.core.errors import QlsError, emit_warning, format_count
from qlsets.documents.collection import DocumentBatch, DocumentCollection
from qlsets.documents.learning.features import (
    VECTOR_START,
    Features,
    TermFrequencies,
    compute_fingerprints,
    count_terms,
    get_terms,
)
from qlsets.documents.learning.fitting import WeightFitter
from qlsets.documents.learning.learned_set import Classifier, FeatureExtractor, FeatureSettings, LearnedSet
from qlsets.documents.sources import DocumentSource
from qlsets.sets.evaluation import resolve_context
from qlsets.sets.expressions import Pinned, SetContext, collect_seed_words

# Of a larger collection, only a random sample of about this size and the labelled documents are used.
_MAX_DOCUMENTS, _MAX_CHARACTERS = 50_000, 50_000_000
_FOLD_COUNT = 10
_MIN_DOCUMENTS = 10
# With one example of a class, its fold would be fitted without any.
_MIN_CLASS_SIZE = 2


def shuffle_rows(row_count: int) -> Ints:
    """Return a fixed random permutation. The legacy generator's stream is the same in every numpy version."""
    return np.random.RandomState(0).permutation(row_count)


def _count_frequencies(batches: list[DocumentBatch], extractor: FeatureExtractor) -> TermFrequencies:
    """Terms that occur in only one document are omitted: they do not generalize, and may identify it."""
    keys, counts = [], []
    for batch in batches:
        tokens = batch.tokens[extractor.tokenizer_config]
        matrix = tokens.get_derived(count_terms, extractor.settings.negation)
        columns, column_counts = np.unique_counts(matrix.indices)
        keys.append(get_terms(tokens.types).keys[columns])
        counts.append(column_counts)
    unique_keys, indices = np.unique_inverse(np.concatenate(keys))
    totals = np.bincount(indices, np.concatenate(counts)).astype(np.int64)
    return TermFrequencies(sum(map(len, batches)), unique_keys[totals > 1], totals[totals > 1])


def _assign_folds(fingerprints: Ints, labels: Bools) -> tuple[Ints, Ints]:
    """Return each row's stratified fold, and the first row of each text. Duplicates share a fold."""
    _, first_rows, groups = np.unique(fingerprints, return_index=True, return_inverse=True)
    is_positive = np.bincount(groups, labels, len(first_rows)) > 0
    positive_count, negative_count = int(is_positive.sum()), len(np.unique(groups[~labels]))
    if min(positive_count, negative_count) < _MIN_CLASS_SIZE or len(first_rows) < _FOLD_COUNT:
        message = (
            f"too few labels to cross-validate: {positive_count:,} true and {negative_count:,} false"
            if positive_count and negative_count
            else f"labels has no {'false' if positive_count else 'true'} value"
        )
        minimum = f"{_FOLD_COUNT} distinct texts, with {_MIN_CLASS_SIZE} true and {_MIN_CLASS_SIZE} false"
        raise QlsError(message, f"label at least {minimum}; :review finds likely ones")
    ranks = np.argsort(np.argsort(is_positive, kind="stable"))
    return ranks[groups] % _FOLD_COUNT, first_rows


class TrainingSet:
    """The features of the documents `rows` of `docs`: a sample and `labelled_rows`, if they have a degree."""

    def __init__(
        self, context: SetContext, settings: FeatureSettings, docs: DocumentCollection, labelled_rows: Ints
    ) -> None:
        self._context, self._settings = resolve_context(context, settings.seed), settings
        if self._context.model.is_contextual:
            hint = "use a static model, and name the contextual one in encoder="
            raise QlsError("learn needs one vector per word, and this model is contextual", hint)
        extractor = FeatureExtractor(self._context, settings)
        rows = np.arange(len(docs))
        sample_size = min(_MAX_DOCUMENTS, len(docs) * _MAX_CHARACTERS // max(docs.character_count, 1))
        if (sample_size := max(sample_size, _MIN_DOCUMENTS)) < len(docs):
            rows = np.union1d(shuffle_rows(len(docs))[:sample_size], labelled_rows)
            docs = DocumentCollection(DocumentSource(docs.texts.take_rows(rows)))
        extractor.prepare_collection(docs)
        config = extractor.tokenizer_config
        batches = list(docs.iter_batches({config: docs.get_tokenization(config)}))
        self._frequencies = _count_frequencies(batches, extractor)
        if not len(self._frequencies.keys):
            raise QlsError("no word occurs in two of the documents, so there is nothing to learn")
        parts, degrees = zip(
            *(extractor.extract_batch(batch, self._frequencies) for batch in batches), strict=True
        )
        indices = np.flatnonzero(~np.isnan(np.concatenate(degrees)))
        if len(indices) < _MIN_DOCUMENTS:
            raise QlsError(f"learn needs {_MIN_DOCUMENTS} documents with a known word, not {len(indices)}")
        self.rows = rows[indices]
        self.fingerprints = np.concatenate([compute_fingerprints(batch.tokens[config]) for batch in batches])[
            indices
        ]
        self._features = Features(
            np.concatenate([part.dense for part in parts])[indices],
            sparse.vstack([part.tf_idf for part in parts], "csr")[indices],
        )
        self._vector_means = self._features.dense[:, VECTOR_START:].mean(axis=0, dtype=np.float64)
        self._features.center_vectors(self._vector_means, config.model.dim)
        self._fitter = WeightFitter(self._features, config.model.dim)

    def predict_log_odds(self, labels: Floats) -> Floats:
        """Return the log-odds of `rows` after a fit to all of `labels`, which may be few or of one class."""
        indices = np.flatnonzero(~np.isnan(labels[self.rows]))
        with limit_blas_threads():
            weights = self._fitter.fit_labels(
                indices, labels[self.rows[indices]] > 0, np.ones((len(indices), 1), bool)
            )
        return self._features.predict_log_odds(weights[:, 0])

    def fit_set(self, labels: Floats | None) -> Pinned:
        """`labels` has 1, 0 or NaN for each document of the collection."""
        weights, fingerprints = self._fitter.prior_weights, self.fingerprints[:0].copy()
        held_out_log_odds: Floats = np.zeros(0)
        if labels is not None:
            indices = np.flatnonzero(~np.isnan(labels[self.rows]))
            if skipped_count := int(np.count_nonzero(~np.isnan(labels))) - len(indices):
                emit_warning(f"skipped {format_count(skipped_count, 'labelled document')} with no known word")
            truths = labels[self.rows[indices]] > 0
            folds, first_indices = _assign_folds(self.fingerprints[indices], truths)
            # The last classifier omits no fold.
            with limit_blas_threads():
                weights = self._fitter.fit_labels(
                    indices, truths, folds[:, None] != np.arange(_FOLD_COUNT + 1)
                )
            fingerprints = self.fingerprints[indices[first_indices]]
            held_out_log_odds = self._features.predict_log_odds(weights)[indices, folds][first_indices]
        classifier = Classifier(
            self._frequencies, self._vector_means, weights[:, -1].copy(), fingerprints, held_out_log_odds
        )
        words = tuple(collect_seed_words(self._settings.seed))
        leaf = LearnedSet(words, settings=self._settings, classifier=classifier)
        return Pinned(leaf, self._context, by_name=False)

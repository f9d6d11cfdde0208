"""Warm start: training from a parent model, which has no context vectors and may have no counts.

The parent's directions initialize both the input and the output vectors. SGD then shifts the entire space, so
a regression on the shared words maps the result back. A shared word moves in proportion to its count in the
corpus, and a word that is not in the corpus keeps its vector.
"""

from typing import Any

import numpy as np

from qlsets.core.arrays import Floats, Ints, compute_norms, normalize_rows, solve_ridge
from qlsets.core.errors import QlsError
from qlsets.core.memory import require_memory
from qlsets.embeddings.embedding import Embedding
from qlsets.training.corpus import Corpus
from qlsets.training.word2vec import InitialVectors

# The typical norms of input and output vectors after training.
_INPUT_NORM, _OUTPUT_NORM = 3.0, 1.8
# A parent's vector is weighted by the word's count in the parent, capped at this value.
_MAX_PARENT_COUNT = 150
_RIDGE_PENALTY = 1.0  # shrinks the regression to the identity, with the weight of this many words per axis
_MEAN_SAMPLE_SIZE = 20_000
_MIN_PARENT_COUNT = 5  # assumed for the last word of a parent with no counts


class WarmStart:
    """A parent model, and the words that a corpus shares with it."""

    def __init__(self, parent: Embedding, corpus: Corpus) -> None:
        self._parent, self._corpus = parent, corpus
        rows = parent.words.find_all(corpus.words)
        # If several spellings map to one row, the most frequent takes it and the others are new words.
        rows[np.setdiff1d(np.arange(len(rows)), np.unique(rows, return_index=True)[1])] = -1
        self._is_known, self._rows = rows >= 0, rows[rows >= 0]
        if not len(self._rows):
            raise QlsError(f"the init model has no word of {corpus.name}", "omit init")
        require_memory(12 * (len(parent) + len(rows)) * parent.dim, "the vectors", "load init with limit=")
        sample = normalize_rows(parent.vectors(parent.sample_frequent_rows(_MEAN_SAMPLE_SIZE)))
        # Pretrained vectors share a mean direction, which would give every pair a high score.
        self._mean = sample.mean(axis=0) * len(sample) / (len(sample) + parent.dim)
        centred_vectors = normalize_rows(parent.vectors(self._rows)) - self._mean
        self._directions = normalize_rows(centred_vectors)
        self._centred_norms = compute_norms(centred_vectors)

    def create_initial_vectors(self) -> InitialVectors:
        inputs = np.full((len(self._is_known), self._parent.dim), np.nan, np.float32)
        outputs = np.zeros_like(inputs)
        inputs[self._is_known] = _INPUT_NORM * self._directions
        outputs[self._is_known] = _OUTPUT_NORM * self._directions
        return InitialVectors(inputs, outputs)

    def _align_to_parent(self, vectors: Floats) -> Floats:
        """Map `vectors` to the parent's space. Fitting residuals changes little if few words are shared."""
        unit_vectors = normalize_rows(vectors)
        features = np.column_stack([unit_vectors, np.ones(len(unit_vectors), unit_vectors.dtype)])
        weights = np.minimum(self._corpus.counts[self._is_known] / _MAX_PARENT_COUNT, 1)
        residuals = self._directions - unit_vectors[self._is_known]
        coefficients = solve_ridge(features[self._is_known], residuals, weights, _RIDGE_PENALTY)
        return normalize_rows(unit_vectors + features @ coefficients.astype(unit_vectors.dtype))

    def _estimate_parent_counts(self) -> Ints:
        if self._parent.counts is not None:
            return self._parent.counts
        probabilities = self._parent.frequency.probabilities
        counts: Ints = np.rint(probabilities * (_MIN_PARENT_COUNT / probabilities.min())).astype(np.int64)
        return counts

    def build_model(self, inputs: Floats, outputs: Floats, origin: dict[str, Any]) -> Embedding:
        """A model of the parent's words and the new words, most frequent first."""
        parent, is_known, rows = self._parent, self._is_known, self._rows
        trained_vectors = normalize_rows(self._align_to_parent(inputs) + self._align_to_parent(outputs))
        corpus_counts = self._corpus.counts[is_known]
        counts = np.append(self._estimate_parent_counts(), self._corpus.counts[~is_known])
        update_weights = corpus_counts / (corpus_counts + np.minimum(counts[rows], _MAX_PARENT_COUNT))
        counts[rows] += corpus_counts
        updates = update_weights[:, None] * (trained_vectors[is_known] - self._directions)
        directions, norms = normalize_rows(self._directions + updates), parent.norms[rows]
        new_vectors = trained_vectors[~is_known] * np.median(self._centred_norms) + self._mean
        new_vectors = normalize_rows(new_vectors) * np.median(norms)
        matrix = np.concatenate([parent.vectors(slice(None)), new_vectors], dtype=np.float32)
        matrix[rows] = normalize_rows(directions * self._centred_norms[:, None] + self._mean) * norms[:, None]
        words = np.array([*parent.words, *np.array(self._corpus.words, object)[~is_known]], object)
        order = np.argsort(-counts, kind="stable")
        parent_metadata = {"source": parent.origin["source"], "hash": parent.digest}
        return Embedding(
            words[order].tolist(),
            matrix[order],
            None if parent.counts is None else counts[order],
            origin | {"parent": parent_metadata, "new_words": int(np.count_nonzero(~is_known))},
        )

"""Scoring whole documents with a sentence encoder."""

import numpy as np

from qlsets.core.arrays import Floats, normalize_rows
from qlsets.documents.collection import DocumentBatch, DocumentCollection
from qlsets.documents.counting import TokenMatches
from qlsets.embeddings.embedding import Embedding
from qlsets.encoders.text_vectors import encode_texts
from qlsets.sets.expressions import WordSequence


def encode_collection(docs: DocumentCollection, encoder: Embedding) -> None:
    """Fill the cache of `encoder` in the calling thread, which has the progress callback and gets Ctrl-C."""
    start = 0
    for batch in docs.iter_batches({}) if encoder.is_contextual else ():
        encode_texts(encoder, batch.load_texts(), start, len(docs))
        start += len(batch)


class SentenceScorer:
    """The cosine of `vector` with each document's vector under `encoder`."""

    tokenizer_config = None

    def __init__(self, encoder: Embedding, vector: Floats) -> None:
        self._encoder, self._direction = encoder, normalize_rows(vector.astype(np.float64))

    @staticmethod
    def from_list(encoder: Embedding, words: WordSequence) -> SentenceScorer:
        """Encode each item of `words` as a text, and use the mean of their unit vectors."""
        items = words.words if words.text is None else [words.text]
        return SentenceScorer(encoder, encode_texts(encoder, items).sum(axis=0))

    def prepare_collection(self, docs: DocumentCollection) -> None:
        encode_collection(docs, self._encoder)

    def score_batch(self, batch: DocumentBatch) -> Floats:
        vectors = encode_texts(self._encoder, batch.load_texts())
        cosines = np.clip(np.vecdot(vectors, self._direction), -1, 1).round(6)
        return np.where(vectors.any(axis=1), cosines, np.nan)

    def find_evidence(self, batch: DocumentBatch) -> list[TokenMatches]:
        return []

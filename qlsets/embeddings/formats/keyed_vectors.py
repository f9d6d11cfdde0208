"""Conversion from and to gensim's `KeyedVectors`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
lazy import gensim

from qlsets.core.arrays import Ints, iter_blocks
from qlsets.core.errors import QlsError, emit_warning
from qlsets.embeddings.data import EmbeddingData
from qlsets.embeddings.formats.row_filter import RowFilter, VectorBlock
from qlsets.embeddings.storage import copy_matrix
from qlsets.embeddings.subwords import Subwords

_GENSIM_HINT = (
    "gensim 4.4 supports only Python 3.13 and earlier; exchange vectors with it through a word2vec file: "
    'model.save("model.bin") here, KeyedVectors.load_word2vec_format("model.bin", binary=True) there'
)


def _read_counts(keyed_vectors: Any) -> Ints | None:
    size = len(keyed_vectors.index_to_key)
    counts = np.asarray(getattr(keyed_vectors, "expandos", {}).get("count", []))[:size]
    if counts.dtype.kind not in "iu" or len(counts) != size or not np.all(counts > 0):
        return None
    # Without real counts gensim counts down to 1, or to a higher value if it dropped duplicates.
    is_placeholder = size > 1 and counts[-1] <= size and bool(np.all(np.diff(counts) == -1))
    return None if is_placeholder else counts.astype(np.int64)


def _read_subwords(keyed_vectors: Any) -> Subwords | None:
    ngrams = getattr(keyed_vectors, "vectors_ngrams", None)
    if ngrams is None or not len(ngrams) or keyed_vectors.max_n < keyed_vectors.min_n:
        return None
    return Subwords(np.asarray(ngrams, np.float32), int(keyed_vectors.min_n), int(keyed_vectors.max_n))


def _iter_rows(keyed_vectors: Any) -> Iterator[VectorBlock]:
    counts, subwords = _read_counts(keyed_vectors), _read_subwords(keyed_vectors)
    for block in iter_blocks(len(keyed_vectors.index_to_key), np.shape(keyed_vectors.vectors)[-1]):
        # Rows that gensim has preallocated but not filled have the key None.
        words = ["" if key is None else str(key) for key in keyed_vectors.index_to_key[block]]
        matrix = copy_matrix(keyed_vectors.vectors[block], len(words))
        yield VectorBlock(words, matrix, None if counts is None else counts[block], subwords)


def read_keyed_vectors(vectors: Any) -> EmbeddingData:
    keyed_vectors = getattr(vectors, "wv", vectors)
    if not (hasattr(keyed_vectors, "index_to_key") and hasattr(keyed_vectors, "vectors")):
        raise QlsError(f"expected gensim's KeyedVectors or a gensim model, not {type(vectors).__name__}")
    name = f"gensim {type(vectors).__name__}"
    data = RowFilter({"source": name}).collect_data(_iter_rows(keyed_vectors), f"the {name}")
    for warning in data.origin.get("warnings", []):
        emit_warning(f"{name}: {warning}")
    return data


def build_keyed_vectors(data: EmbeddingData) -> Any:
    try:
        keyed_vectors = gensim.models.KeyedVectors(data.storage.dim)
    except ImportError as error:
        raise QlsError(
            f"to_gensim needs gensim, which could not be imported ({error})", _GENSIM_HINT
        ) from error
    keyed_vectors.index_to_key = list(data.words)
    keyed_vectors.key_to_index = {word: row for row, word in enumerate(keyed_vectors.index_to_key)}
    keyed_vectors.next_index = len(data.words)
    keyed_vectors.vectors = np.require(data.storage.get_vectors(slice(None)), requirements=["O", "W"])
    counts = np.arange(len(data.words), 0, -1) if data.counts is None else data.counts.copy()
    keyed_vectors.expandos["count"] = counts
    return keyed_vectors

"""The vectors of a transformer's words without context, computed when a query first needs them."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from qlsets.core.arrays import Floats, Ints
from qlsets.core.cache_directory import get_cache_directory
from qlsets.core.errors import QlsError, emit_warning
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.formats.qlm import map_qlm
from qlsets.embeddings.storage import VectorArrays, VectorStorage
from qlsets.embeddings.vocabulary import Vocabulary
from qlsets.encoders.hub import TokenIds
from qlsets.encoders.transformer.network import TokenSequence, TransformerNetwork

# Increment this when the computation of a word's vector changes, to invalidate the cached files.
_CACHE_VERSION = 2
# A request for this many rows is cached as a sample. A larger request encodes the whole vocabulary.
_SAMPLE_SIZES = range(1000, 5001)


class OnDemandStorage(VectorStorage):
    """Encodes a few words on demand. A sample or the whole vocabulary is encoded once, and cached on disk."""

    def __init__(self, network: TransformerNetwork) -> None:
        self._network = network
        self._token_ids: list[TokenIds] = [(token,) for token in network.words]
        self._rows = {ids: row for row, ids in enumerate(self._token_ids)}
        self.words = Vocabulary.from_words(list(network.words.values()))
        # A vector's rounding depends on its batch. Without this cache, <cat> could differ from <cat>.
        self._vectors_by_ids: dict[TokenIds, Floats] = {}

    @property
    def dim(self) -> int:
        return self._network.dim

    def find_rows(self, encodings: Sequence[TokenIds]) -> Ints:
        """Return the row of each of `encodings`, or -1 unless it is a single-token word."""
        return np.array([self._rows.get(ids, -1) for ids in encodings], np.int64)

    def encode_words(self, words: Sequence[TokenSequence]) -> Floats:
        """Return the vector of each word or phrase, whether or not it is in the vocabulary."""
        new_words = {word.content_ids: word for word in words if word.content_ids not in self._vectors_by_ids}
        if "arrays" in vars(self):
            for ids in new_words.keys() & self._rows.keys():
                self._vectors_by_ids[ids] = self.arrays.get_vectors(self._rows[ids])
                del new_words[ids]
        self._vectors_by_ids.update(
            zip(
                new_words, self._network.encode_words(list(new_words.values()), "encoding words"), strict=True
            )
        )
        return np.array([self._vectors_by_ids[word.content_ids] for word in words], np.float32).reshape(
            -1, self.dim
        )

    def get_vectors(self, rows: int | slice | Ints) -> Floats:
        if isinstance(rows, slice) or "arrays" in vars(self) or np.size(rows) >= _SAMPLE_SIZES.stop:
            return self.arrays.get_vectors(rows)
        unique_rows = np.unique(rows).tolist()
        if len(unique_rows) in _SAMPLE_SIZES and not all(
            self._token_ids[row] in self._vectors_by_ids for row in unique_rows
        ):
            if self._get_cache_path(list(self.words)).exists():
                return self.arrays.get_vectors(rows)
            sample = self._load_or_encode(
                [self.words[row] for row in unique_rows], "encoding a sample of the vocabulary"
            )
            for row, vector in zip(unique_rows, sample.stored, strict=True):
                self._vectors_by_ids.setdefault(self._token_ids[row], vector)
        words = [self.words[row] for row in np.ravel(rows).tolist()]
        return self.encode_words(self._network.split_words(words)).reshape(*np.shape(rows), self.dim)

    @cached_property
    def arrays(self) -> VectorArrays:
        return self._load_or_encode(list(self.words), "encoding the vocabulary")

    def _get_cache_path(self, words: list[str]) -> Path:
        name = f"{self._network.digest[:32]}-{zlib.crc32(' '.join(words).encode()):08x}-{_CACHE_VERSION}.qlm"
        return get_cache_directory() / "encoders" / name

    def _load_or_encode(self, words: list[str], task: str) -> VectorArrays:
        path = self._get_cache_path(words)
        with suppress(QlsError):
            if list((data := map_qlm(path, verify=True)).words) == words:
                return data.storage.arrays
        model = Embedding(words, self._network.encode_words(self._network.split_words(words), task))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            model.save(path, existing="replace")
        except (OSError, QlsError) as error:
            emit_warning(
                f"the vocabulary could not be cached, so it will be encoded again next time: {error}"
            )
        return model.storage.arrays

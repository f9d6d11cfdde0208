"""The base class of the encoders."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, override

from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.frequency import WordFrequencies
from qlsets.embeddings.storage import VectorStorage
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.embeddings.vocabulary import Vocabulary
from qlsets.text.normalization import TokenizerName


class EncoderEmbedding(Embedding):
    """A `TextEncoder` whose vocabulary is its single-token words, assumed to be in frequency order."""

    def __init__(self, words: Vocabulary, storage: VectorStorage, origin: dict[str, Any]) -> None:
        super().__init__(words, storage, None, origin)
        self.frequency = WordFrequencies(words, None, is_sorted=True)

    @property
    @override
    def composes_vectors(self) -> bool:
        return True

    @override
    def find_stored_row(self, word: str) -> None:
        """Return None: only the encoder's tokenizer can resolve `word`."""

    @override
    def encode(self, texts: Sequence[str], tokenize: TokenizerName | None = None) -> list[TokenVectors]:
        return self.encode_texts(texts)

    @abstractmethod
    def encode_texts(self, texts: Sequence[str]) -> list[TokenVectors]: ...

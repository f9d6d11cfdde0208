"""The record that format readers return and format writers take."""

from typing import Any, NamedTuple

from qlsets.core.arrays import Ints
from qlsets.embeddings.storage import VectorStorage
from qlsets.embeddings.subwords import Subwords
from qlsets.embeddings.vocabulary import Vocabulary


class EmbeddingData(NamedTuple):
    """The validated fields of an `Embedding`. `angle` and `digest` are None unless a `.qlm` stores them."""

    words: Vocabulary
    storage: VectorStorage
    origin: dict[str, Any]
    counts: Ints | None = None
    subwords: Subwords | None = None
    angle: float | None = None
    digest: str | None = None

"""The interface of models that tokenize and encode whole texts themselves."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from qlsets.embeddings.token_vectors import TokenVectors


@runtime_checkable
class TextEncoder(Protocol):
    """A model that includes a tokenizer. For other models, `qlsets.text` splits the texts."""

    def encode_texts(self, texts: Sequence[str]) -> list[TokenVectors]:
        """Return the token vectors of each of `texts`. Their mean has the direction of the text's vector."""

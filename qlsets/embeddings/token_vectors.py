"""The result of looking up words or encoding a text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qlsets.core.arrays import Floats, Ints


@dataclass(frozen=True, slots=True)
class TokenVectors:
    """The known `words` of a text or list, in order and with duplicates, and its `unknown` words.

    `vectors` are not normalized. `rows` index the model's vocabulary, with -1 for a composed vector.
    """

    words: Sequence[str]
    vectors: Floats
    rows: Ints
    unknown_words: Sequence[str]

    @staticmethod
    def concatenate(parts: Sequence[TokenVectors]) -> TokenVectors:
        """Join one or more lookups. Each unknown word is listed once."""
        return TokenVectors(
            [word for part in parts for word in part.words],
            np.concatenate([part.vectors for part in parts]),
            np.concatenate([part.rows for part in parts]),
            list(dict.fromkeys(word for part in parts for word in part.unknown_words)),
        )

    @property
    def entry_keys(self) -> list[int | str]:
        """A key for each word, which is equal for all spellings of one vocabulary entry."""
        return [word if row < 0 else row for word, row in zip(self.words, self.rows.tolist(), strict=True)]

    def take(self, indices: Sequence[int]) -> TokenVectors:
        """Return the known words at `indices`, and no unknown word."""
        index_array = np.array(indices, np.intp)
        words = [self.words[index] for index in indices]
        return TokenVectors(words, self.vectors[index_array], self.rows[index_array], ())

    def select_distinct(self) -> TokenVectors:
        """Return the first spelling of each entry."""
        first_indices: dict[int | str, int] = {}
        for index, key in enumerate(self.entry_keys):
            first_indices.setdefault(key, index)
        return self.take(list(first_indices.values()))

"""The evaluation context: a model, the options, and the values cached for them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from qlsets.core.arrays import Floats, Ints
from qlsets.core.errors import QlsError, format_list
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.language.runtime import word_lookup
from qlsets.language.runtime.caches import SessionCaches
from qlsets.language.runtime.values import CellList
from qlsets.sets.expressions import SetTree, WordList
from qlsets.sets.membership import Membership

_MAX_MEMBERSHIPS = 8


class SessionOptions(NamedTuple):
    """The values that `option` sets. None is `auto`."""

    angle: float | None = None


@dataclass(eq=False, repr=False)
class ModelHandle:
    """A reference to a model, which the checker can use before the model is loaded or trained."""

    label: str
    loader: Callable[[], Embedding] | None = None
    loaded_model: Embedding | None = None
    # The file that `loader` will read, or the corpus that the model is trained on.
    file: Path | None = None
    corpus: Path | None = None

    @staticmethod
    def from_model(model: Embedding) -> ModelHandle:
        return ModelHandle(str(model.origin["source"]), loaded_model=model)

    @property
    def model(self) -> Embedding:
        if self.loaded_model is None:
            assert self.loader is not None
            self.loaded_model = self.loader()
        return self.loaded_model


class Context:
    """The first argument of every built-in function."""

    def __init__(self, handle: ModelHandle, options: SessionOptions, caches: SessionCaches) -> None:
        self.handle, self.options, self.caches = handle, options, caches
        # The values of nodes. They are dropped when an input file changes.
        self.values: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        # Named caches of data derived from immutable values, such as a list's vectors.
        self.derived: dict[str, WeakKeyDictionary[Any, Any]] = defaultdict(WeakKeyDictionary)
        # A membership references its tree, so a weak key would never expire.
        self.memberships: LRUCache[SetTree, Membership] = LRUCache(_MAX_MEMBERSHIPS)

    def __reduce__(self) -> tuple[Any, ...]:
        return Context, (self.handle, self.options, self.caches)

    @property
    def model(self) -> Embedding:
        return self.handle.model

    @property
    def angle(self) -> float:
        return self.model.angle if self.options.angle is None else self.options.angle

    @property
    def fixed_angle(self) -> float | None:
        return self.options.angle

    def with_handle(self, handle: ModelHandle, options: SessionOptions | None = None) -> Context:
        """Return the session's shared context for `handle` and `options`, which default to this one's."""
        key = (handle, options or self.options)
        context: Context | None = self.caches.contexts.get(key)
        return context or self.caches.contexts.setdefault(key, Context(*key, self.caches))

    def with_angle(self, angle: float | None) -> Context:
        return self.with_handle(self.handle, self.options._replace(angle=angle))

    def for_model(self, model: Embedding | None) -> Context:
        """Return the context for a value that belongs to `model`."""
        if model is None or model is self.handle.loaded_model:
            return self
        for context in self.caches.contexts.values():
            if context.handle.loaded_model is model:
                return self.with_handle(context.handle)
        return Context(ModelHandle.from_model(model), self.options, self.caches)

    def lookup_list(self, words: WordList) -> TokenVectors:
        """Return a list's known words and their raw vectors. Unknown words give an error or one warning."""
        cache: WeakKeyDictionary[WordList, TokenVectors] = self.derived["tokens"]
        if words not in cache:
            cache[words] = word_lookup.lookup_list(self.model, words)
        return cache[words]

    def lookup_cells(self, words: WordList) -> tuple[Sequence[str | None], Floats]:
        """Return the cells that `words` contributes to a result table, and their raw vectors.

        A `CellList` keeps every cell, with NaN for a missing or unknown word. Any other list gives each of
        its known words once.
        """
        tokens = self.lookup_list(words)
        first_indices: dict[str | None, int] = {}
        for index, word in enumerate(tokens.words):
            first_indices.setdefault(word, index)
        cells = words.cells if isinstance(words, CellList) else list(first_indices)
        indices = np.array([first_indices.get(cell, -1) for cell in cells], np.int64)
        vectors = np.full((len(indices), self.model.dim), np.nan, tokens.vectors.dtype)
        vectors[indices >= 0] = tokens.vectors[indices[indices >= 0]]
        return cells, vectors

    def find_rows(self, words: Iterable[str]) -> Ints:
        """Return the distinct vocabulary rows of `words`, in order. Unknown words are ignored."""
        rows = self.model.words.find_all(words)
        return np.array(list(dict.fromkeys(rows[rows >= 0].tolist())), np.int64)

    def lookup_candidates(self, among: WordList) -> TokenVectors:
        """Return the distinct entries of an `among` argument, spelled as in the vocabulary."""
        tokens = self.lookup_list(among).select_distinct()
        words = [key if isinstance(key, str) else self.model.words[key] for key in tokens.entry_keys]
        return replace(tokens, words=words)

    def find_candidate_rows(self, among: WordList | None) -> Ints | None:
        """Return the rows of `among`, for a search that needs vocabulary rows; None for all rows."""
        if among is None:
            return None
        tokens = self.lookup_candidates(among)
        if composed_words := [key for key in tokens.entry_keys if isinstance(key, str)]:
            raise QlsError(
                f"here among takes only entries of the vocabulary, which lacks {format_list(composed_words)}",
                "words, nearest, member and cos also rank phrases and sentences",
            )
        return tokens.rows

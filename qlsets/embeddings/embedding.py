"""`Embedding`: a vocabulary with one read-only vector for each word."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Self, cast, get_args

import numpy as np

from qlsets.core.arrays import Floats, Ints
from qlsets.core.errors import QlsError, UnknownWordError, format_count, format_list
from qlsets.core.spans import SourceSpan
from qlsets.embeddings.auto_angle import calibrate_angle
from qlsets.embeddings.data import EmbeddingData
from qlsets.embeddings.frequency import WordFrequencies
from qlsets.embeddings.pickling import Factory, reduce_model
from qlsets.embeddings.storage import (
    Matrix,
    NumberType,
    VectorArrays,
    VectorStorage,
    compute_checked_norms,
    copy_matrix,
)
from qlsets.embeddings.subwords import Subwords
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.embeddings.vocabulary import Vocabulary, split_phrase
from qlsets.io.writing import ExistingPolicy
from qlsets.text.normalization import TokenizerName
from qlsets.text.tokenizer import Tokenizer
lazy from qlsets.embeddings.formats.keyed_vectors import build_keyed_vectors, read_keyed_vectors
lazy from qlsets.embeddings.formats.output import save_model

# Percentiles are computed over this many of the most frequent words.
_FREQUENT_WORD_COUNT = 10_000
_MAX_ON_DEMAND_SAMPLE_SIZE = 3000
_SENTENCE_PUNCTUATION = '.,;:!?()"“”'


def _validate_counts(counts: Any, row_count: int) -> Ints:
    try:
        values = np.asarray(counts, np.float64)
    except TypeError, ValueError, OverflowError:
        values = np.zeros(0)
    is_valid = (values >= 0) & (values < 2.0**63) & (values == values.round())
    if values.shape != (row_count,) or not is_valid.all():
        raise QlsError(f"counts must be {format_count(row_count, 'non-negative integer')}, one for each word")
    return values.astype(np.int64)


def _validate_rows(words: Iterable[str], matrix: Any) -> tuple[Vocabulary, VectorArrays]:
    if isinstance(words, str | set | frozenset) or not isinstance(words, Iterable):
        raise QlsError(f"words must be a list in the order of the matrix's rows, not {type(words).__name__}")
    words = list(words)
    matrix = copy_matrix(matrix, len(words))
    vocabulary = Vocabulary.from_words(words)
    if len(set(words)) < len(words):
        duplicates = [word for word, count in Counter(words).items() if count > 1]
        raise QlsError(f"these words occur more than once: {format_list(duplicates)}")
    norms, is_valid = compute_checked_norms(matrix)
    if not is_valid.all():
        invalid_words = format_list([words[row] for row in np.flatnonzero(~is_valid)])
        raise QlsError(f"these words have a zero or non-finite vector: {invalid_words}", "leave them out")
    return vocabulary, VectorArrays(matrix, norms)


class Embedding:
    """Words and their raw vectors. `model["cat"]` is a numpy vector, and `model[["cat", "dog"]]` a matrix.

    The arguments are validated and copied, except for the `Vocabulary` and `VectorStorage` of another model.

    Args:
        words: Distinct non-empty strings, in row order.
        matrix: One finite, nonzero row of numbers for each word.
        counts: Each word's corpus count, if known.
        origin: JSON data that describes how the model was made.

    Raises:
        QlsError: An argument does not meet these conditions.
    """

    is_contextual = False
    subwords: Subwords | None = None

    def __init__(
        self, words: Iterable[str], matrix: Any, counts: Any = None, origin: dict[str, Any] | None = None
    ) -> None:
        if not (isinstance(words, Vocabulary) and isinstance(matrix, VectorStorage)):
            words, matrix = _validate_rows(words, matrix)
            counts = None if counts is None else _validate_counts(counts, len(words))
        self.words: Vocabulary = words
        self.storage: VectorStorage = matrix
        self.dim = self.storage.dim
        self.counts: Ints | None = counts
        if counts is not None:
            counts.flags.writeable = False
        try:
            self.origin = {"source": "a matrix", **json.loads(json.dumps(origin or {}, default=str))}
        except (TypeError, ValueError) as error:
            raise QlsError(f"origin must be a dict of JSON data ({error})") from error
        self.frequency = WordFrequencies(words, counts)
        self._derived_values: dict[Callable[..., Any], Any] = {}

    @staticmethod
    def from_data(data: EmbeddingData) -> Embedding:
        """Wrap a reader's result, which is neither validated nor copied."""
        model = Embedding(data.words, data.storage, data.counts)
        model.origin, model.subwords = data.origin, data.subwords
        if data.angle is not None:
            model.angle = data.angle
        if data.digest is not None:
            model.digest = data.digest
        return model

    def _to_data(self) -> EmbeddingData:
        return EmbeddingData(self.words, self.storage, self.origin, self.counts, self.subwords)

    @staticmethod
    def from_gensim(vectors: Any) -> Embedding:
        """Copy a gensim model. Duplicate words and zero or non-finite rows are dropped with a warning.

        Args:
            vectors: A `KeyedVectors`, or a model that has one as `wv`.

        Raises:
            QlsError: `vectors` has another type, or no valid row.
        """
        return Embedding.from_data(read_keyed_vectors(vectors))

    def to_gensim(self) -> Any:
        """Return a copy as a gensim `KeyedVectors`. Raises `QlsError` if gensim cannot be imported."""
        return build_keyed_vectors(self._to_data())

    def save(
        self,
        path: str | os.PathLike[str],
        existing: ExistingPolicy = "error",
        dtype: NumberType | None = None,
    ) -> None:
        """Write the model atomically.

        Args:
            path: The output file. Its extension selects the format: .qlm, .bin, .txt, .vec or .tsv.
            existing: "error", "keep" or "replace", for a `path` that exists.
            dtype: "float32" or, for .qlm only, "int8". None keeps the model's type.

        Raises:
            QlsError: An argument is invalid, the format cannot hold a word, or the write fails.
        """
        save_model(self._to_data(), lambda: self.angle, Path(os.path.expanduser(path)), existing, dtype)  # noqa: PTH111

    def take_first(self, count: int) -> Embedding:
        """Return a model of the first `count` words, which shares this model's arrays."""
        if count >= len(self):
            return self
        words, arrays = self.words.take_first(count), self.storage.arrays.take_first(count)
        counts = None if self.counts is None else self.counts[:count]
        origin = {**self.origin, "limit": count}
        return Embedding.from_data(EmbeddingData(words, arrays, origin, counts, self.subwords))

    def __reduce__(self) -> Factory:
        return reduce_model(
            self, lambda: (Embedding.from_data, (self._to_data()._replace(storage=self.storage.arrays),))
        )

    def __repr__(self) -> str:
        size = f"{format_count(len(self), 'word')}, {format_count(self.dim, 'dimension')}"
        return f"<{type(self).__name__}: {size}>"

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and not self.lookup_entries([word]).unknown_words

    def __getitem__(self, words: str | Iterable[str]) -> Floats:
        """Return one word's raw vector, or a matrix for several. Raises `UnknownWordError`."""
        if isinstance(words, str):
            row = self.find_stored_row(words)
            return self[[words]].ravel() if row is None else self.storage.get_vectors(row)
        keys = list(words) if isinstance(words, Iterable) else [words]
        for key in keys:
            if not isinstance(key, str):
                hint = "model.vectors(rows) takes row indices"
                raise QlsError(f"a model is indexed by a word or a list of words, not by {key!r:.60}", hint)
        tokens = self.lookup_entries(keys)
        if tokens.unknown_words:
            raise build_unknown_word_error(self, list(dict.fromkeys(tokens.unknown_words)), None, None)
        return tokens.vectors

    @cached_property
    def stored(self) -> Matrix:
        """The matrix in its storage type: float32, or int8 with a factor for each row in `scales`."""
        return self.storage.arrays.stored

    @cached_property
    def scales(self) -> Floats | None:
        return self.storage.arrays.scales

    @cached_property
    def norms(self) -> Floats:
        """The Euclidean norm of each vector."""
        return self.storage.arrays.norms

    @cached_property
    def matrix(self) -> Floats:
        """All vectors, as read-only float32. For a model stored as int8, this is a copy."""
        matrix = self.storage.get_vectors(slice(None))
        matrix.flags.writeable = False
        return matrix

    @cached_property
    def angle(self) -> float:
        """The model's `auto` angle, in degrees."""
        return calibrate_angle(self.storage, self.frequency.order)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 hash of the vectors and words."""
        digest = hashlib.sha256()
        for array in (self.stored, self.scales, self.words.text):
            if array is not None:
                digest.update(array.data)
        return digest.hexdigest()

    @cached_property
    def tokenizer_name(self) -> TokenizerName:
        """The name of the tokenizer that qlsets trained the model with, or "words"."""
        options = self.origin.get("options")
        name = self.origin.get("tokenizer", options.get("tokenize") if isinstance(options, dict) else None)
        return cast(TokenizerName, name if name in get_args(TokenizerName) else "words")

    @property
    def composes_vectors(self) -> bool:
        """Whether `lookup_words` composes vectors for words outside the vocabulary."""
        return self.subwords is not None

    @property
    def frequent_rows(self) -> Ints:
        """The rows over which percentiles are computed."""
        return self.sample_frequent_rows(_FREQUENT_WORD_COUNT)

    def sample_frequent_rows(self, count: int) -> Ints:
        """Return the `count` most frequent rows, subsampled evenly if vectors are computed on demand."""
        rows = self.frequency.order[:count]
        is_stored = isinstance(self.storage, VectorArrays)
        return rows if is_stored else rows[:: -(-len(rows) // _MAX_ON_DEMAND_SAMPLE_SIZE)]

    def get_derived[T](self, compute: Callable[[Self], T]) -> T:
        """Return `compute(self)`, cached for the lifetime of the model."""
        if compute not in self._derived_values:
            self._derived_values[compute] = compute(self)
        return cast(T, self._derived_values[compute])

    def complete(self, prefix: str, n: int = 10) -> list[str]:
        """Return the most frequent words that start with `prefix`.

        Args:
            prefix: Matched without regard to case.
            n: The maximum number of words.
        """
        return self.words.find_by_prefix(prefix, n, self.frequency.order)

    def vectors(self, rows: int | slice | Ints | Iterable[int] | Iterable[str]) -> Floats:
        """Return raw float32 vectors, with NaNs for row -1 and for an unknown or missing word.

        Args:
            rows: A row index, a slice, a word, or an iterable of either row indices or words.

        Raises:
            QlsError: An index is out of range, or `rows` holds other types.
        """
        if isinstance(rows, slice):
            return self.storage.get_vectors(rows)
        if not (isinstance(rows, np.ndarray) and rows.dtype.kind in "iu"):
            if isinstance(rows, str) or not isinstance(rows, Iterable):
                return self._get_item_vectors([rows]).ravel()
            return self._get_item_vectors(list(rows))
        min_row, max_row = rows.min(initial=0), rows.max(initial=0)
        if min_row < -1 or max_row >= len(self):
            invalid_row = min_row if min_row < -1 else max_row
            raise QlsError(f"a model of {format_count(len(self), 'word')} has no row {invalid_row}")
        if min_row >= 0:
            return self.storage.get_vectors(rows)
        return np.where(rows[..., None] < 0, np.nan, self.storage.get_vectors(np.maximum(rows, 0)))

    def _get_item_vectors(self, items: list[Any]) -> Floats:
        if all(
            (type(item) is int or isinstance(item, np.integer)) and abs(int(item)) < 1 << 62 for item in items
        ):
            return self.vectors(np.array(items, np.int64))
        for item in items:
            # A column of words may have missing values, which are None or NaN.
            if not (isinstance(item, str) or item is None or (isinstance(item, float) and item != item)):
                raise QlsError(f"expected either words or row indices, and found {item!r:.60}")
        tokens = self.lookup_entries([item for item in items if isinstance(item, str)])
        known_words = set(tokens.words)
        vectors = np.full((len(items), self.dim), np.nan, np.float32)
        vectors[[item in known_words for item in items]] = tokens.vectors
        return vectors

    def find_stored_row(self, word: str) -> int | None:
        """Return the row whose stored vector is `word`'s, or None if `lookup_words` must compute it."""
        return self.words.find_row(word)

    def lookup_words(self, words: Sequence[str]) -> TokenVectors:
        rows = self.words.find_all(words)
        if (is_known := rows >= 0).all():
            return TokenVectors(list(words), self.storage.get_vectors(rows), rows, [])
        vectors = self.storage.get_vectors(np.maximum(rows, 0) if self.subwords else rows[is_known])
        if self.subwords:
            vectors[~is_known] = self.subwords.compose_vectors(list(compress(words, ~is_known)))
            is_known = compute_checked_norms(vectors)[1]
            vectors = vectors[is_known]
        unknown_words = list(compress(words, ~is_known))
        return TokenVectors(list(compress(words, is_known)), vectors, rows[is_known], unknown_words)

    def lookup_entries(self, entries: Sequence[str]) -> TokenVectors:
        """Like `lookup_words`, but a phrase of known words gets the SIF-weighted mean of their vectors."""
        tokens = self.lookup_words(entries)
        phrase_vectors = {
            entry: vector
            for entry in tokens.unknown_words
            if (vector := self._compose_phrase(entry)) is not None
        }
        if not phrase_vectors:
            return tokens
        phrases = TokenVectors(
            list(phrase_vectors), np.array([*phrase_vectors.values()]), np.full(len(phrase_vectors), -1), ()
        )
        tokens = TokenVectors.concatenate([tokens, phrases])
        indices = {word: index for index, word in enumerate(tokens.words)}
        known_tokens = tokens.take([indices[entry] for entry in entries if entry in indices])
        return replace(known_tokens, unknown_words=[entry for entry in entries if entry not in indices])

    def _compose_phrase(self, phrase: str) -> Floats | None:
        if len(parts := split_phrase(phrase)) < 2:
            return None
        words = [part if part in self.words else part.strip(_SENTENCE_PUNCTUATION) for part in parts]
        if (rows := self.words.find_all(words)).min() < 0:
            return None
        weights = self.frequency.weights[rows]
        vector: Floats = (weights @ self.storage.get_vectors(rows) / weights.sum()).astype(np.float32)
        return vector if vector.any() else None

    def encode(self, texts: Sequence[str], tokenize: TokenizerName | None = None) -> list[TokenVectors]:
        """Return the token vectors of each of `texts`. `tokenize` overrides the model's tokenizer."""
        return [self.lookup_words(words) for words in Tokenizer(self, tokenize).split_texts(texts)]

    def get_token_weights(self, words: Sequence[str], rows: Ints) -> Floats:
        return self.frequency.weights[rows]


def build_unknown_word_error(
    model: Embedding, words: Sequence[str], span: SourceSpan | None, hint: str | None
) -> QlsError:
    """List all of `words`. A spelling suggestion scans the vocabulary, so only the first 20 words get one."""
    descriptions = []
    for index, word in enumerate(words):
        suggestions = model.words.suggest_spellings(word) if index < 20 else []
        descriptions.append(f"{word} (near: {', '.join(suggestions)})" if suggestions else word)
    if hint is None and any(len(word.split()) > 1 for word in words):
        hint = "an item with spaces is one phrase; separate words with commas"
    message = f"unknown word{'s' * (len(words) > 1)}: {', '.join(descriptions)}"
    return UnknownWordError(message, hint, span, words)

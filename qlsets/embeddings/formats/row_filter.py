"""Filtering the rows of an imported model, with a warning for each category of dropped or escaped row."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from qlsets.core.arrays import Floats, Ints
from qlsets.core.errors import InputFileError, QlsError, format_count, format_list
from qlsets.embeddings.data import EmbeddingData
from qlsets.embeddings.storage import VectorArrays, compute_checked_norms
from qlsets.embeddings.subwords import Subwords
from qlsets.embeddings.vocabulary import INVALID_CHARACTER, Vocabulary


class VectorBlock(NamedTuple):
    """Consecutive rows of a model. Undecodable bytes appear in `words` as lone surrogates."""

    words: list[str]
    matrix: Floats
    counts: Ints | None = None
    subwords: Subwords | None = None


def _escape_character(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code & 0xFF:02x}" if code == 0 or 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"


class RowFilter:
    """Yields up to `limit` valid, distinct rows, and accumulates their words, norms and counts."""

    def __init__(self, origin: dict[str, Any], limit: int | None = None) -> None:
        self.origin, self._limit = origin, limit
        self.dim = 0
        self.subwords: Subwords | None = None
        self._words: list[str] = []
        self._seen_words: set[str] = {""}
        self._norms: list[Floats] = []
        self._counts: list[Ints] = []
        self._duplicate_words: list[str] = []
        self._invalid_words: list[str] = []

    def filter_blocks(self, blocks: Iterable[VectorBlock]) -> Iterator[Floats]:
        for block in blocks:
            norms, is_valid = compute_checked_norms(block.matrix)
            capacity = len(norms) if self._limit is None else self._limit - len(self._words)
            selection: slice | list[int]
            if is_valid.all() and len(norms) <= capacity and self._add_if_distinct(block.words):
                self._words += block.words
                selection = slice(None)
            else:
                selection = self._select_rows(block.words, is_valid.tolist())
            self.dim, self.subwords = block.matrix.shape[1], block.subwords
            self._norms.append(norms[selection])
            if block.counts is not None:
                self._counts.append(block.counts[selection])
            yield block.matrix[selection]
            if len(self._words) == self._limit:
                return

    def _add_if_distinct(self, words: list[str]) -> bool:
        """Add `words` to `_seen_words` and return True, unless any of them is a duplicate."""
        new_words = set(words)
        if len(new_words) < len(words) or not self._seen_words.isdisjoint(new_words):
            return False
        self._seen_words |= new_words
        return True

    def _select_rows(self, words: list[str], is_valid: list[bool]) -> list[int]:
        rows = []
        for row, word in enumerate(words):
            if len(self._words) == self._limit:
                break
            if word in self._seen_words:
                self._duplicate_words.append(word)
            elif not is_valid[row]:
                self._invalid_words.append(word)
            else:
                self._seen_words.add(word)
                self._words.append(word)
                rows.append(row)
        return rows

    def _escape_words(self) -> list[str]:
        rows = list(compress(range(len(self._words)), map(INVALID_CHARACTER.search, self._words)))
        for row in rows:
            word = INVALID_CHARACTER.sub(_escape_character, self._words[row])
            while word in self._seen_words:  # the model may also contain the escape sequence literally
                word += "\\"
            self._seen_words.add(word)
            self._words[row] = word
        return [self._words[row] for row in rows]

    def finish_vocabulary(self, name: str) -> tuple[Vocabulary, Floats, Ints | None]:
        """Return the words, norms and counts, and store any warnings in `origin["warnings"]`."""
        if not self._words:
            cause = ": every vector is zero or not finite" if self._invalid_words else ""
            raise InputFileError(f"{name} holds no words{cause}")
        escaped_words = []
        try:
            words = Vocabulary.from_words(self._words)
        except QlsError:
            escaped_words = self._escape_words()
            words = Vocabulary.from_words(self._words)
        duplicates = [word for word in self._duplicate_words if word]
        reports = [
            (duplicates, "dropped {} and kept the first of each", "duplicate word"),
            (self._invalid_words, "dropped {} with a zero or non-finite vector", "word"),
            (
                escaped_words,
                "escaped {} with bytes that are not valid text; encoding= names an encoding",
                "word",
            ),
        ]
        warnings = []
        for examples, template, noun in reports:
            if examples:
                excerpt = INVALID_CHARACTER.sub(_escape_character, format_list(examples, 5))
                warnings.append(f"{template.format(format_count(len(examples), noun))} ({excerpt})")
        if empty_count := len(self._duplicate_words) - len(duplicates):
            warnings.append(f"dropped {format_count(empty_count, 'row')} with no word")
        if warnings:
            self.origin["warnings"] = warnings
        return words, np.concatenate(self._norms), np.concatenate(self._counts) if self._counts else None

    def collect_data(self, blocks: Iterable[VectorBlock], name: str) -> EmbeddingData:
        """Return the model in memory. It shares no array with `blocks`."""
        # A bytearray grows in place, whereas concatenating the blocks would double the peak memory.
        buffer = bytearray()
        for matrix in self.filter_blocks(blocks):
            buffer.extend(matrix.reshape(-1).data)
        words, norms, counts = self.finish_vocabulary(name)
        matrix = np.frombuffer(buffer, np.float32).reshape(len(words), self.dim)
        subwords = replace(self.subwords, buckets=self.subwords.buckets.copy()) if self.subwords else None
        return EmbeddingData(words, VectorArrays(matrix, norms), self.origin, counts, subwords)

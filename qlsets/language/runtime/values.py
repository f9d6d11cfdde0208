"""The language's types, and the value classes that no lower layer defines."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, NewType

import numpy as np

from qlsets.core.arrays import Floats, Ints, normalize_rows
from qlsets.embeddings.embedding import Embedding
from qlsets.sets.expressions import WordSequence
from qlsets.tables.table import Table


class ValueType(StrEnum):
    """Each value is the type's noun. The order breaks ties between overloads with equal conversion counts."""

    NUMBER = "a number"
    TRUTH = "a truth value"
    WORD = "a word"
    STRING = "a string"
    VECTOR = "a vector"
    LIST = "a word list"
    SET = "a set"
    TABLE = "a table"
    COLUMN = "a column"
    DICTIONARY = "a dictionary"
    PLOT = "a plot"
    # A parameter of a `def`, until a call supplies its type.
    ANY = "anything"


@dataclass(eq=False, repr=False)
class Vector:
    """A vector, its model and its source words. Inside `find`, `array` has one row per word."""

    array: Floats
    model: Embedding | None
    words: frozenset[str] = frozenset()
    # The vocabulary row, if this is a word's unmodified vector; otherwise -1.
    row: int | Ints = -1


class WordBatch(NamedTuple):
    """The value of a `find` variable: many words of one vocabulary."""

    embedding: Embedding
    rows: Ints


class WordVectors(Vector):
    """The vectors of a `WordBatch`. A scan can use `batch` without materializing `array`."""

    def __init__(self, batch: WordBatch) -> None:
        self.batch, self.model, self.row = batch, batch.embedding, batch.rows

    @cached_property
    def array(self) -> Floats:  # type: ignore[override]
        return normalize_rows(self.batch.embedding.vectors(self.batch.rows).astype(np.float64))


@dataclass(frozen=True, eq=False, kw_only=True)
class CellList(WordSequence):
    """A word list from Python or from a column. `cells` keeps duplicates, and None for a missing value."""

    cells: tuple[str | None, ...]
    # The one-column table that holds `cells`, if it has more information, such as a pandas index.
    source: Table | None = None

    @staticmethod
    def from_cells(cells: Iterable[str | None], source: Table | None = None) -> CellList:
        cells = tuple(cells)
        return CellList(tuple(dict.fromkeys(filter(None, cells))), cells=cells, source=source)


# A table of documents. A list or a column of texts converts to one with the column `text`.
Texts = NewType("Texts", Table)
Docs = Path | Texts


class Labelled[T](NamedTuple):
    """An argument and its source text, for a function that names its output after its arguments."""

    label: str
    value: T

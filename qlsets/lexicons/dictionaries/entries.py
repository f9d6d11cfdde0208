"""What every dictionary parser shares: its options, its result, and the error for an unknown layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from qlsets.core.errors import InputFileError
from qlsets.tables.cell_values import parse_numbers
from qlsets.tables.sheet import ColumnRef

PREVIEW_ROW_COUNT, _PREVIEW_CELL_COUNT = 4, 8


@dataclass(frozen=True)
class DictionaryLayout:
    """The options of `dictionary()` that select a file's columns. None selects a column by its name."""

    word: ColumnRef | None = None
    category: ColumnRef | None = None
    weight: ColumnRef | None = None
    header: bool | None = None

    @property
    def columns(self) -> list[ColumnRef]:
        return [column for column in (self.word, self.category, self.weight) if column is not None]


class DictionaryEntry(NamedTuple):
    """An entry with an empty `word` only declares its `category`."""

    category: str
    word: str
    weight: float = 1.0


def build_layout_error(path: Path, rows: Sequence[Sequence[str]], hint: str) -> InputFileError:
    previews = []
    for row in rows[:PREVIEW_ROW_COUNT]:
        cells = [" ".join(cell.split())[:20] for cell in row[:_PREVIEW_CELL_COUNT]]
        previews.append(f"[{' | '.join(cells + ['…'] * (len(row) > _PREVIEW_CELL_COUNT))}]")
    return InputFileError(f"{path} has no known layout: its first rows are {', '.join(previews)}", hint)


def parse_weight(path: Path, text: str) -> float:
    if not (numbers := parse_numbers([text])) or not abs(numbers[0]) < float("inf"):
        raise InputFileError(f"{path}: the weight {text[:40]} is not a number")
    return numbers[0]


def lowercase_capitals(entries: list[DictionaryEntry]) -> list[DictionaryEntry]:
    """Lowercase a file that is written in upper case. Short entries, such as US and EU, are not evidence."""
    words = [entry.word for entry in entries if entry.word]
    if sum(map(str.isupper, words)) <= 0.9 * len(words) or max(map(len, words)) <= 3:
        return entries
    return [DictionaryEntry(category, word.lower(), weight) for category, word, weight in entries]

"""A small table held in memory as text, for the readers that infer the role of each column."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from qlsets.core.errors import InputFileError
from qlsets.io.delimited import SAMPLE_ROW_COUNT
from qlsets.tables.cell_values import MISSING_MARKERS, format_cell_text, is_number, parse_numbers
from qlsets.tables.sheet import ColumnRef, Sheet, TableChunk, build_missing_column_error, find_column
from qlsets.tables.table import Table

# Squares of larger numbers would overflow.
_MAX_MAGNITUDE = 1e100


def check_single_line(path: Path, line_number: int, word: str) -> str:
    """Return `word`, unless it has a line break, which means that a stray quote merged several rows."""
    if "\n" in word or "\r" in word:
        message = f"{path}, line {line_number}: a cell spans several lines"
        raise InputFileError(message, "remove any stray quotation mark")
    return word


def _is_mostly_numeric(cells: Sequence[str]) -> bool:
    """Whether most of a column's first values are numbers. The others are then errors, not words."""
    values = [cell for cell in cells[:SAMPLE_ROW_COUNT] if cell.strip().lower() not in MISSING_MARKERS]
    return 2 * sum(map(is_number, values)) > len(values)


def has_name_above_numbers(sheet: Sheet) -> bool:
    """Whether the first row of full width has a name above a numeric column, which makes it a header."""
    data_rows = sheet.sample_rows[sheet.header_index + 1 :]
    return any(
        name.lower() not in MISSING_MARKERS
        and not is_number(name)
        and _is_mostly_numeric([row[index] for row in data_rows if index < len(row)])
        for index, name in enumerate(sheet.names)
    )


class Grid:
    """`columns` hold the stripped cells, and `nonempty_indices` are those of the columns with any text."""

    def __init__(
        self, path: Path, chunks: Iterable[TableChunk], header: bool = True, separator: str | None = None
    ) -> None:
        chunks = list(chunks)
        table = Table.concat(chunk.table for chunk in chunks)
        self.path, self.header, self._separator = path, header, separator
        self.names = table.columns
        self.line_numbers = [line_number for chunk in chunks for line_number in chunk.line_numbers]
        self.columns = [
            [cell.strip() if type(cell) is str else format_cell_text(cell) for cell in cells]
            for cells in table.cells
        ]
        self.nonempty_indices = [index for index, cells in enumerate(self.columns) if any(cells)]

    @staticmethod
    def from_sheet(sheet: Sheet, header: bool, used_columns: Sequence[ColumnRef] = ()) -> Grid:
        return Grid(sheet.path, sheet.iter_chunks(header, True, used_columns), header, sheet.separator)

    def get_index(self, column: ColumnRef, option: str = "column") -> int:
        if (index := find_column(self.names, column)) is None:
            raise build_missing_column_error(self.path, column, self.names, option)
        return index

    def is_numeric(self, index: int) -> bool:
        return _is_mostly_numeric(self.columns[index])

    def get_words(self, index: int) -> list[str]:
        return list(
            map(partial(check_single_line, self.path), self.line_numbers, self.columns[index], strict=True)
        )

    def parse_numbers(self, index: int, noun: str) -> list[float | None]:
        """Return the numbers of column `index`, with None for a missing value. Errors call one a `noun`."""
        cells = self.columns[index]
        texts = [cell for cell in dict.fromkeys(cells) if cell.lower() not in MISSING_MARKERS]
        numbers = parse_numbers(texts, decimal_comma=self._separator == ";")
        number_by_text = dict(zip(texts, numbers or [], strict=False))
        for text in texts:
            if not is_number(text) or abs(number_by_text.get(text, 0)) > _MAX_MAGNITUDE:
                raise InputFileError(
                    f"{self._locate_cell(index, text)}: the {noun} {text[:40]} is not a number"
                )
        if numbers is None:
            text = next(text for text in texts if "," in text)
            message = f"the comma in the {noun} {text} may mark decimals or thousands"
            hint = "write numbers with a decimal point, and with no mark between thousands"
            raise InputFileError(f"{self._locate_cell(index, text)}: {message}", hint)
        return list(map(number_by_text.get, cells))

    def _locate_cell(self, index: int, cell: str) -> str:
        return f"{self.path}, line {self.line_numbers[self.columns[index].index(cell)]}"

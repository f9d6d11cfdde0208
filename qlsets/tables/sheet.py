"""Rows of text cells from delimited text or a workbook: finding the header, and looking up columns.

The header is the first row of full width. Only narrower rows above it are titles.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from qlsets.core.errors import (
    InputFileError,
    QlsError,
    emit_warning,
    format_count,
    format_list,
    suggest_choice,
)
from qlsets.io.delimited import (
    NO_SEPARATOR,
    SAMPLE_ROW_COUNT,
    RowBlock,
    TextDialect,
    TextRows,
    parse_delimited,
)
from qlsets.io.escaping import unescape_cell
from qlsets.io.paths import get_file_version
from qlsets.io.reading import LineBlock, SourceFile
from qlsets.io.regular_rows import FrameBlock
from qlsets.tables.cell_values import is_number
from qlsets.tables.columns import Cells
from qlsets.tables.from_python import MAX_COLUMNS
from qlsets.tables.origins import RowOrigin
from qlsets.tables.table import Table, deduplicate_names, normalize_column_name
from qlsets.tables.workbooks import read_workbook

# A column's name, or its 1-based index.
type ColumnRef = str | int


class TableChunk(NamedTuple):
    """Consecutive rows of a file, the line on which each starts, and the fraction of the file read so far."""

    table: Table
    line_numbers: Sequence[int]
    progress: float


def assign_origin(path: Path, chunks: Iterable[TableChunk], part: str = "") -> Iterator[TableChunk]:
    """Identify the rows of `chunks` by their file's version, so that two reads of it align by row."""
    # `part` distinguishes the tables of one file.
    source, row_count = (get_file_version(path) or object(), part), 0
    for chunk in chunks:
        origin = RowOrigin(source, range(row_count, row_count := row_count + len(chunk.table)))
        yield chunk._replace(table=Table(chunk.table.columns, chunk.table.cells, origin=origin))


def find_column(names: Sequence[str], *columns: ColumnRef) -> int | None:
    """Return the 0-based index in `names` of the first of `columns` that exists, preferring an exact name."""
    keys = [normalize_column_name(unescape_cell(name)) for name in names]
    for column in columns:
        if isinstance(column, int):
            if 1 <= column <= len(names):
                return column - 1
        elif column in names:
            return names.index(column)
        elif (key := normalize_column_name(column)) in keys:
            return keys.index(key)
    return None


def build_missing_column_error(
    source: Path | str, column: ColumnRef, names: Sequence[str], option: str = "column"
) -> QlsError:
    """`source` is a file's path, or a description of an in-memory table."""
    error_type = InputFileError if isinstance(source, Path) else QlsError
    if not names:
        return error_type(f"{source} is empty")
    if isinstance(column, int):
        return error_type(
            f"{source} has no column {column}", f"columns count from 1, and it has {len(names)}"
        )
    display_names = [name.strip()[:40] for name in names if name.strip()]
    hint = f"name one with {option}=; it has {format_list(display_names, 20)}"
    # `word` and `text` are defaults, so they cannot be the user's typos.
    if column not in ("word", "text") and (suggestion := suggest_choice(column, display_names)):
        hint = suggestion
    elif isinstance(source, Path) and names[0] != "1":
        hint += f". If its first row is data and not a header, add header=false and give {option}= a number"
    return error_type(f"{source} has no column {column}", hint)


def _measure_width(cells: Sequence[str]) -> int:
    """Return a row's width without the trailing empty cells, with which spreadsheets pad rows."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _select_names(columns: Sequence[ColumnRef]) -> list[str]:
    return [column for column in columns if isinstance(column, str)]


def _find_header_index(rows: TextRows, names: Sequence[str]) -> int:
    """Return the index of the first row of full width, which is the most common width above 1."""
    widths = list(map(_measure_width, rows))
    modes = Counter(width for width in widths if width > 1).most_common(1)
    start = next((index for index, width in enumerate(widths) if modes and width >= modes[0][0]), 0)
    # If only the first row has one of `names`, it is the header, and the wider rows below it are errors.
    if start and find_column(rows[start], *names) is None and find_column(rows[0], *names) is not None:
        return 0
    return start - 1 if start and _is_header_with_empty_names(rows[start - 1 : start + 2]) else start


def _is_header_with_empty_names(rows: TextRows) -> bool:
    """Whether the first of three `rows` is a header such as `id,text,,`, because the second is data."""
    if len(rows) < 3 or len(rows[0]) != len(rows[1]) or _measure_width(rows[0]) < 2:
        return False
    names, cells, next_cells = ([is_number(cell) for cell in row] for row in rows)
    # Years name the columns of a wide table.
    has_values = any(is_number(cell) and not re.fullmatch(r"(1[5-9]|20)\d\d", cell) for cell in rows[1])
    return has_values and cells == next_cells and not any(names)


def _header_has_any(names: Sequence[str], rows: TextRows) -> bool:
    return bool(rows) and find_column(rows[_find_header_index(rows, names)], *names) is not None


def open_delimited_sheet(
    source: SourceFile, expected_columns: Sequence[ColumnRef], blocks: Iterator[LineBlock] | None = None
) -> Sheet:
    """`blocks`, if given, replace the lines of `source`."""
    names = _select_names(expected_columns)
    dialect, rows = parse_delimited(source, blocks, partial(_header_has_any, names) if names else None)
    return Sheet(source.path, rows, dialect, expected_columns)


def open_workbook_sheet(source: SourceFile, expected_columns: Sequence[ColumnRef]) -> Sheet:
    matches_header = partial(_header_has_any, _select_names(expected_columns))
    sheet_name, rows = read_workbook(source.path, matches_header, source.sheet)
    return Sheet(source.path, rows, None, expected_columns, sheet_name)


class Sheet:
    """Rows of text cells, which can be iterated once. `dialect` is None for a workbook.

    `sample_rows` are the first rows, on `sample_line_numbers`. `start` is the index among them of the first
    row of full width, and `names` are its cells.
    """

    def __init__(
        self,
        path: Path,
        blocks: Iterator[RowBlock | FrameBlock],
        dialect: TextDialect | None,
        expected_columns: Sequence[ColumnRef],
        sheet_name: str = "",
    ) -> None:
        self.path, self.dialect, self._sheet_name = path, dialect, sheet_name
        rows: TextRows = []
        line_numbers: list[int] = []
        progress = 1.0
        while len(rows) < SAMPLE_ROW_COUNT and (block := next(blocks, None)):
            if isinstance(block, FrameBlock):
                blocks = chain([block.slice_rows(slice(SAMPLE_ROW_COUNT, None))], blocks)
                block = block.slice_rows(slice(SAMPLE_ROW_COUNT))
            rows += block.rows
            line_numbers += block.line_numbers
            progress = block.progress
        start = next((index for index, row in enumerate(rows) if row != [""]), len(rows))
        rows, line_numbers = rows[start:], line_numbers[start:]
        if len(rows) > 1 and dialect and _has_row_names(rows[:SAMPLE_ROW_COUNT], dialect):
            rows[0] = ["row", *rows[0]]
        self._first_block, self._remaining_blocks = RowBlock(rows, line_numbers, progress), blocks
        self.sample_rows, self.sample_line_numbers = rows[:SAMPLE_ROW_COUNT], line_numbers[:SAMPLE_ROW_COUNT]
        expected_names = _select_names(expected_columns)
        self.header_index = _find_header_index(self.sample_rows, expected_names)
        self.names = [unescape_cell(name).strip() for name in rows[self.header_index]] if rows else []
        self._has_expected_name = find_column(self.names, *expected_names) is not None

    @property
    def separator(self) -> str | None:
        return self.dialect.separator if self.dialect and self.dialect.separator != NO_SEPARATOR else None

    def decode_word(self, cell: str) -> str:
        """Decode a cell of `rows` as a word."""
        return unescape_cell(cell.strip(), is_word=True) if self.dialect else cell.strip()

    def iter_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the raw cells of every row, including titles and the header."""
        blocks: Iterable[RowBlock | FrameBlock] = chain([self._first_block], self._remaining_blocks)
        for block in blocks:
            yield from (item for item in zip(block.line_numbers, block.rows, strict=True) if item[1] != [""])

    def iter_chunks(
        self, header: bool, are_words: bool = False, used_columns: Sequence[ColumnRef] = ()
    ) -> Iterator[TableChunk]:
        """Yield the table. Without `header` no row is a title, and the columns are named 1, 2 and so on.

        If the caller needs only `used_columns`, a row may be uneven after them: see `_repair_widths`.
        """
        return assign_origin(
            self.path, self._iter_tables(header, are_words, used_columns), f"{self._sheet_name}:{header}"
        )

    def _iter_tables(
        self, header: bool, are_words: bool, used_columns: Sequence[ColumnRef]
    ) -> Iterator[TableChunk]:
        data_start = self.header_index + 1 if header else 0
        if header and self.header_index and not self._has_expected_name:
            self._check_title(self.header_index - 1)
        for offset, row in enumerate(self.sample_rows[data_start : data_start + 2] if header else [], 1):
            # Qualtrics writes a row of questions and a row of ids between the header and the answers.
            if row[0].startswith('{"ImportId"'):
                data_start = self.header_index + 1 + offset
        rows, line_numbers, progress = self._first_block
        width = min(len(self.names), max(map(_measure_width, rows[self.header_index :]), default=0))
        if width > MAX_COLUMNS:
            raise InputFileError(f"{self.path} has more than {MAX_COLUMNS:,} columns")
        names = deduplicate_names(self.names[:width] if header else map(str, range(1, width + 1)))
        first_block = RowBlock(rows[data_start:], line_numbers[data_start:], progress)
        used_indices = [find_column(names, column) for column in used_columns]
        used_width = max((width if index is None else index + 1 for index in used_indices), default=None)
        word_flags = [are_words or name == "word" for name in names]
        blocks: Iterable[RowBlock | FrameBlock] = chain([first_block], self._remaining_blocks)
        uneven_lines: list[int] = []
        for block in blocks:
            if isinstance(block, FrameBlock) and block.frame.width == width:
                columns = [
                    self._build_column(series.to_list(), is_word)
                    if block.has_apostrophes and series.str.starts_with("'").any()
                    else Cells([series], [str], None if is_word else self.separator)
                    for series, is_word in zip(block.frame.get_columns(), word_flags, strict=True)
                ]
            else:
                rows = block.rows
                if set(map(len, rows)) - {width}:
                    block = RowBlock(rows, block.line_numbers, block.progress)
                    uneven_lines += self._repair_widths(block, width, used_width, are_words)
                    self._check_widths(block, width, header)
                columns = [
                    self._build_column(list(map(itemgetter(index), rows)), is_word)
                    for index, is_word in enumerate(word_flags)
                ]
            yield TableChunk(Table(names, columns), block.line_numbers, block.progress)
        if uneven_lines and used_width:
            rows_text = f"{format_count(len(uneven_lines), 'uneven row')}, first on line {uneven_lines[0]}"
            emit_warning(
                f"{self.path} has {rows_text}; their cells after column {names[used_width - 1]} were ignored"
            )

    def _repair_widths(
        self, block: RowBlock, width: int, used_width: int | None, are_words: bool
    ) -> list[int]:
        """Resize the rows whose first `used_width` cells are certain, and return their line numbers.

        They are certain if no cell can hold an unquoted separator or line break: in a file that quotes its
        texts, or in a tab-delimited list of words, whose rows may also omit their trailing empty cells.
        """
        has_tabbed_words = are_words and self.separator == "\t"
        is_quoted = self.dialect and self.dialect.is_always_quoted and used_width and used_width < width
        line_numbers = []
        for line_number, row in zip(block.line_numbers, block.rows, strict=True):
            if len(row) < width and has_tabbed_words:
                row += [""] * (width - len(row))
            elif (
                used_width
                and (is_quoted or has_tabbed_words)
                and used_width <= len(row)
                and (len(row) < width or "".join(row[width:]).strip())
            ):
                row[used_width:] = [""] * (width - used_width)
                line_numbers.append(line_number)
        return line_numbers

    def _check_title(self, row_index: int) -> None:
        """Reject a row that lacks only its last cell, because it could be a header or a title."""
        row, line_number = self.sample_rows[row_index], self.sample_line_numbers[row_index]
        if 1 < _measure_width(row) == len(row) - 1 == len(self.names) - 1:
            message = f"{self.path}, line {line_number}: this may be a title, or a header with an empty name"
            raise InputFileError(message, "delete it if it is a title, or else name the last column")

    def _build_column(self, cells: list[str], are_words: bool) -> Cells:
        if self.dialect is None:
            return Cells.from_values(cells, None if are_words else "")
        if "'" in "".join(cells):
            cells = [unescape_cell(cell, are_words) if cell and cell[0] == "'" else cell for cell in cells]
        return Cells([[*cells]], [str], None if are_words else self.dialect.separator)

    def _check_widths(self, block: RowBlock, width: int, header: bool) -> None:
        for line_number, cells in zip(block.line_numbers, block.rows, strict=True):
            if len(cells) < width or "".join(cells[width:]).strip():
                actual = format_count(max(_measure_width(cells), min(len(cells), width)), "cell")
                expected = (
                    f"the {'header names' if header else 'others have'} {format_count(width, 'column')}"
                )
                hint = "quote a text that holds the separator, and name each column"
                if len(cells) < width:
                    hint = "keep the separator of an empty cell, and quote a text that holds a line break"
                message = f"{self.path}, line {line_number}: the row has {actual}, but {expected}"
                raise InputFileError(message, hint)


def _has_row_names(rows: TextRows, dialect: TextDialect) -> bool:
    """R's `write.table` starts each row with its name, and omits that column from the header."""
    if any(len(row) != len(rows[0]) + 1 for row in rows[1:]):
        return False
    return dialect.has_r_quoting or (dialect.separator == "\t" and all(row[0].isdigit() for row in rows[1:]))

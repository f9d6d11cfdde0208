"""Parsing common to word lists and dictionaries: comments, flat lists, and conventional column names."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice

from qlsets.core.errors import InputFileError
from qlsets.io.delimited import TextRows
from qlsets.io.escaping import is_comment
from qlsets.io.json_records import read_json_values
from qlsets.io.paths import get_extension, is_stdin
from qlsets.io.reading import LineBlock, SourceFile
from qlsets.tables.cell_values import MISSING_MARKERS, format_cell_text, is_number
from qlsets.tables.grid import Grid, check_single_line
from qlsets.tables.reader import TABLE_SUFFIXES, open_table
from qlsets.tables.sheet import ColumnRef, Sheet, find_column, open_delimited_sheet
from qlsets.tables.table import normalize_column_name

WORD_NAMES = ("word", "words", "term", "terms")
# Conventional names of a dictionary's columns. Query results also use those in `SCORE_NAMES`.
CATEGORY_NAMES = (
    "category",
    "categories",
    "emotion",
    "affect",
    "affectdimension",
    "sentiment",
    "polarity",
    "foundation",
    "class",
    "topic",
    "theme",
    "label",
)
WEIGHT_NAMES = ("weight", "association")
SCORE_NAMES = ("score", "value", "rating", "mean")

_LINE_COMMENT = re.compile(r"\s*(#+|;+)( |\s*$)")
_TRAILING_COMMENT = re.compile(r'^(?>([^"\t]*?\S)\s+# )[^\t]*$')
# In Snowball's stop lists, a comment starts with `|`.
_SNOWBALL_COMMENT = re.compile(r"\s*\| [^|]*")


def normalize_entry(text: str) -> str:
    """Return a word or a phrase in NFC, with single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def split_entries(text: str) -> list[str]:
    """Split a cell or a string that lists several entries, such as `loan, cash, bank`."""
    return re.split(r"(?<=[\w*?])\s*+[,;、，]\s*(?=[^\W\d]|[*#@])|(?<=\w), ", text)


def open_lexicon(source: SourceFile, expected_columns: Sequence[ColumnRef]) -> Sheet | Grid | list[str]:
    """Return a sheet (of plain text, without comments), a grid of records, or the items of a JSON list."""
    if source.format == "text" and source.extension not in TABLE_SUFFIXES:
        return open_delimited_sheet(source, expected_columns, _strip_comments(source.read_lines()))
    if source.format == "json" and (words := _read_json_words(source)) is not None:
        return words
    content = open_table(source, expected_columns)
    return content if isinstance(content, Sheet) else Grid(source.path, content)


def _read_json_words(source: SourceFile) -> list[str] | None:
    """Return the items of a JSON list, or None if they are objects."""
    words: list[str] = []
    for values, line_numbers, _ in read_json_values(source):
        for line_number, value in zip(line_numbers, values, strict=True):
            if isinstance(value, dict) and not words:
                return None
            if isinstance(value, dict | list):
                message = "expected a word, not a list or an object"
                raise InputFileError(f"{source.path}, line {line_number}: {message}")
            words.append(format_cell_text(value))
    return words


def _strip_comments(blocks: Iterator[LineBlock]) -> Iterator[LineBlock]:
    is_snowball, has_comments = None, False
    for block in blocks:
        # A saved list may contain the phrase `c # major`, but never a comment line or two adjacent spaces.
        has_comments = has_comments or any(
            _LINE_COMMENT.match(line) or "  # " in line for line in block.lines
        )
        lines = ["\n" if _LINE_COMMENT.match(line) else line for line in block.lines]
        if has_comments:
            lines = [_TRAILING_COMMENT.sub(r"\1\n", line) if "# " in line else line for line in lines]
        if is_snowball is None:
            is_snowball = _SNOWBALL_COMMENT.fullmatch(next(filter(str.strip, lines), "")) is not None
        yield block._replace(lines=[line.partition("|")[0] for line in lines] if is_snowball else lines)


def read_flat_list(sheet: Sheet, header: bool | None) -> list[str] | None:
    """Return the words of a sheet of one column, one row or ragged lines. Return None for a table."""
    rows = [row for row in sheet.sample_rows if not is_comment(row[0])]
    is_plain_text = get_extension(sheet.path) not in TABLE_SUFFIXES and sheet.dialect is not None
    if len({index for row in rows for index, cell in enumerate(row) if cell.strip()}) <= 1:
        if header is None and is_plain_text:
            # A pipe has no extension, and may contain the output of `-f csv`.
            header = sheet.sample_rows[:1] == [["word"]] and is_stdin(sheet.path)
        elif header is None:
            header = _has_word_header(sheet)
    elif header or not _is_inline_list(rows, is_plain_text, sheet.separator):
        return None
    words = []
    for line_number, row in islice(sheet.iter_rows(), int(bool(header)), None):
        for cell in row if header or not is_comment(row[0]) else []:
            words.append(check_single_line(sheet.path, line_number, sheet.decode_word(cell)))
    return words


def _has_word_header(sheet: Sheet) -> bool:
    """Whether a table of one column has a header. All its rows have full width, so none is a title."""
    header_matches = [find_column(row, *WORD_NAMES) is not None for row in sheet.sample_rows[:2]]
    if header_matches == [False, True] and sheet.sample_line_numbers[1] > sheet.sample_line_numbers[0] + 1:
        title, name = ("".join(row) for row in sheet.sample_rows[:2])
        hint = "if they are a title and a header, delete the title; if they are words, add header=false"
        raise InputFileError(f"{sheet.path} starts with {title[:40]}, an empty row and {name}", hint)
    return any(header_matches[:1])


def _is_inline_list(rows: TextRows, is_plain_text: bool, separator: str | None) -> bool:
    """Whether `rows` are one list with several words on a line."""
    has_numbers = any(is_number(cell) for row in rows for cell in row[1:])
    has_header = find_column(rows[0][:1], *WORD_NAMES) is not None
    if len(rows) == 1:
        return not (has_numbers and len(rows[0]) == 2) and (is_plain_text or not has_header)
    # A first row of one cell may be a title. Tabs separate a category from its words.
    is_ragged = len(set(map(len, rows[len(rows[0]) == 1 :]))) > 1
    return is_plain_text and is_ragged and separator != "\t" and not has_numbers and not has_header


def has_categories(grid: Grid, index: int) -> bool:
    """Whether column `index` labels every row, with at least two rows per label on average."""
    cells = grid.columns[index]
    return all(cells) and 2 * len(set(cells)) <= len(cells) and not grid.is_numeric(index)


def parse_flags(grid: Grid, index: int) -> list[bool] | None:
    """Return which rows column `index` of a wide dictionary flags, or None if it is not a flag column.

    A flag is the column's name, X, 1, or the year of inclusion. A negative year marks a removed word.
    """
    key, cells = normalize_column_name(grid.names[index]), grid.columns[index]
    flag_by_cell = {}
    for cell in set(cells):
        if cell.lower() in ("x", "y", "yes", "true") or (cell and normalize_column_name(cell) == key):
            flag_by_cell[cell] = True
        elif cell.lower() in (*MISSING_MARKERS, "n", "no", "false") or re.fullmatch(
            r"(0|1|-?(19|20)\d\d)([.,]0+)?", cell
        ):
            flag_by_cell[cell] = cell[:1] in ("1", "2")
        else:
            return None
    return [flag_by_cell[cell] for cell in cells] if any(flag_by_cell.values()) else None

"""Reading evaluation datasets: pairs of words or sentences with a score, and analogy questions."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from qlsets.core.errors import InputFileError, format_count, format_list
from qlsets.io.delimited import RowBlock
from qlsets.io.escaping import is_comment
from qlsets.tables.cell_values import MISSING_MARKERS, is_number
from qlsets.tables.grid import Grid, has_name_above_numbers
from qlsets.tables.reader import detect_source, open_table
from qlsets.tables.sheet import ColumnRef, Sheet
from qlsets.tables.table import normalize_column_name

# Column names in the well-known datasets, after `normalize_column_name`.
_TEXT_NAME = re.compile(r"(w|s|word|term|sentence|sent|text|phrase)[1-4a-d]|[a-d]")
_ANSWER_NAME = re.compile(r"target|answer|expected")
_SCORE_NAME = re.compile(
    r"(similarity|relatedness|gold|human)?(score|\(mean\))|similarity|relatedness|gold|human"
    r"|sim|simlex999|rating|mean|label"
)
_ID_NAME = re.compile(r"(pair|item)?(id|idx|index|row|no)?")
_ROW_FORMAT_HINT = "a row holds two words or sentences and a score, or the four words of an analogy"


class ScoredPairs(NamedTuple):
    """A score is None where the file gives none."""

    texts: list[tuple[str, str]]
    scores: list[float | None]


class Analogies(NamedTuple):
    """Questions (a, b, c, d): a is to b as c is to d."""

    questions: list[list[str]]


def read_dataset(
    path: Path, column: ColumnRef | None = None, encoding: str | None = None, header: bool | None = None
) -> ScoredPairs | Analogies:
    """Infer the dataset's type from its content. `column` selects the scores among numeric columns."""
    grid = _read_grid(path, column, encoding, header)
    keys = list(map(normalize_column_name, grid.names))
    numeric_indices = [index for index in grid.nonempty_indices if grid.is_numeric(index)]
    text_indices = [index for index, key in enumerate(keys) if _TEXT_NAME.fullmatch(key)]
    if len(text_indices) == 3:
        text_indices += [index for index, key in enumerate(keys) if _ANSWER_NAME.fullmatch(key)]
    if len(text_indices) != 2 and (len(text_indices) != 4 or set(text_indices) & set(numeric_indices)):
        text_indices = [index for index in grid.nonempty_indices if index not in numeric_indices]
    has_pairs = len(text_indices) == 2
    has_analogies = len(text_indices) == 4 and (grid.header or not numeric_indices)
    if not (has_pairs or has_analogies) or not grid.line_numbers:
        hint = f"{_ROW_FORMAT_HINT}; among more columns, name the two word1 and word2, or text1 and text2"
        raise InputFileError(f"{path} holds neither pairs nor analogies", hint)
    numeric_indices = [
        index
        for index in numeric_indices
        if index not in text_indices and not _is_id_column(grid, index, text_indices)
    ]
    scores: Sequence[float | None] = [None] * len(grid.line_numbers)
    if has_pairs and (numeric_indices or column is not None):
        score_index = _infer_score_column(grid, numeric_indices) if column is None else grid.get_index(column)
        scores = grid.parse_numbers(score_index, "score")
    items = []
    text_columns = [grid.columns[index] for index in text_indices]
    for line_number, score, *cells in zip(grid.line_numbers, scores, *text_columns, strict=True):
        if all(cells):
            items.append((cells, score))
        elif any(cells) or score is not None:
            expected = "two texts" if has_pairs else "four words"
            raise InputFileError(f"{path}, line {line_number}: expected {expected}", _ROW_FORMAT_HINT)
    if has_analogies:
        return Analogies([cells for cells, _ in items])
    return ScoredPairs([(left, right) for (left, right), _ in items], [score for _, score in items])


def _read_grid(path: Path, column: ColumnRef | None, encoding: str | None, header: bool | None) -> Grid:
    expected_columns = [] if column is None else [column]
    sheet = open_table(detect_source(path, encoding), expected_columns)
    if not isinstance(sheet, Sheet):
        return Grid(path, sheet)
    rows = sheet.iter_rows()
    if len(sheet.names) == 1:
        rows = ((line_number, cells[0].split()) for line_number, cells in rows)
    # Skip comments, and the section headings of analogies, such as `: capitals`.
    rows_by_line = {
        line_number: row
        for line_number, row in rows
        if not is_comment(row[0]) and row[0].partition(" ")[0] != ":"
    }
    if not rows_by_line:
        raise InputFileError(f"{path} is empty", _ROW_FORMAT_HINT)
    # A pair or a question has at least two cells, so leading rows of one cell are titles.
    start = next((index for index, row in enumerate(rows_by_line.values()) if sum(map(bool, row)) > 1), 0)
    block = RowBlock(list(rows_by_line.values())[start:], list(rows_by_line)[start:])
    sheet = Sheet(path, iter([block]), sheet.dialect, expected_columns)
    if header is None:
        header = isinstance(column, str) or _has_header(sheet)
    return Grid.from_sheet(sheet, header)


def _has_header(sheet: Sheet) -> bool:
    text_names = [name for name in sheet.names if _TEXT_NAME.fullmatch(normalize_column_name(name))]
    has_numbers = any(is_number(name) or name.lower() in MISSING_MARKERS - {""} for name in sheet.names)
    # `a` and `b` are words too.
    has_text_names = sum(len(name) > 1 for name in text_names) > 1 or len(text_names) == len(sheet.names)
    return has_name_above_numbers(sheet) or (has_text_names and not has_numbers)


def _is_id_column(grid: Grid, index: int, text_indices: Sequence[int]) -> bool:
    key, cells = normalize_column_name(grid.names[index]), grid.columns[index]
    if grid.header and (_ID_NAME.fullmatch(key) or _SCORE_NAME.fullmatch(key)):
        return _SCORE_NAME.fullmatch(key) is None
    is_row_counter = any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))
    return is_row_counter and index < min(text_indices)


def _infer_score_column(grid: Grid, numeric_indices: list[int]) -> int:
    candidates = [
        index for index in numeric_indices if _SCORE_NAME.fullmatch(normalize_column_name(grid.names[index]))
    ] or numeric_indices
    if len(candidates) > 1:
        names = format_list([grid.names[index] for index in candidates])
        hint = f"name the scores with column=, one of {names}"
        raise InputFileError(f"{grid.path} has {format_count(len(candidates), 'column')} of numbers", hint)
    return candidates[0]

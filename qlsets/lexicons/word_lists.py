"""Reading a word list: one word per line, comma-separated words, or a column of a table."""

from pathlib import Path

from qlsets.core.errors import InputFileError, emit_warning
from qlsets.lexicons.dictionaries.formats import detect_dictionary_format
from qlsets.lexicons.list_layouts import (
    CATEGORY_NAMES,
    SCORE_NAMES,
    WEIGHT_NAMES,
    WORD_NAMES,
    has_categories,
    normalize_entry,
    open_lexicon,
    parse_flags,
    read_flat_list,
)
from qlsets.tables.cell_values import is_number
from qlsets.tables.grid import Grid
from qlsets.tables.reader import detect_source
from qlsets.tables.sheet import ColumnRef, Sheet, build_missing_column_error, find_column
from qlsets.tables.table import normalize_column_name


def _suggest_dictionary(path: Path) -> str:
    return f'dictionary("{path}") reads it whole'


def read_words(
    path: Path,
    column: ColumnRef | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
) -> list[str]:
    """Return the distinct words in file order. Those of a table are in `column`, by default `word`."""
    source = detect_source(path, encoding, sheet)
    if dictionary_format := detect_dictionary_format(source):
        message = f"{path} is a dictionary in {dictionary_format.name} form, not a word list"
        raise InputFileError(message, _suggest_dictionary(path))
    content = open_lexicon(source, [] if header is False else WORD_NAMES if column is None else [column])
    if isinstance(content, Sheet):
        content = _read_sheet_words(content, column, header)
    elif isinstance(content, Grid):
        content = _read_grid_words(content, column)
    return list(dict.fromkeys(filter(None, map(normalize_entry, content))))


def _read_sheet_words(sheet: Sheet, column: ColumnRef | None, header: bool | None) -> list[str]:
    path, names = sheet.path, sheet.names
    is_only_column = len(names) == 1 and column == 1
    if (column is None or is_only_column) and (words := read_flat_list(sheet, header)) is not None:
        return words
    rows = sheet.sample_rows[sheet.header_index :]
    has_weights = len(names) > 1 and all(len(row) > 1 and is_number(row[1]) for row in rows)
    if column is None and has_weights and not header:
        emit_warning(f"read takes the words of {path} without their weights; {_suggest_dictionary(path)}")
        return Grid.from_sheet(sheet, header=False).get_words(0)
    if column is None and (header is False or find_column(names, *WORD_NAMES) is None):
        error = build_missing_column_error(path, "word", names)
        raise InputFileError(
            error.message, f"{error.hint}. If it has categories, {_suggest_dictionary(path)}"
        )
    if isinstance(column, str) and header is not False and find_column(names, column) is None:
        raise build_missing_column_error(path, column, names)
    grid = Grid.from_sheet(sheet, header is not False)
    if header is None and column is not None and _header_looks_like_data(grid):
        hint = (
            f"add header=false and give column= a number. If it has categories, {_suggest_dictionary(path)}"
        )
        raise InputFileError(f"the first row of {path} looks like the others, and not like a header", hint)
    return _read_grid_words(grid, column)


def _header_looks_like_data(grid: Grid) -> bool:
    """Whether the name of every numeric column is a number, and no column has one of `WORD_NAMES`."""
    names = [grid.names[index] for index in grid.nonempty_indices if grid.is_numeric(index)]
    return bool(names) and all(map(is_number, names)) and find_column(grid.names, *WORD_NAMES) is None


def _read_grid_words(grid: Grid, column: ColumnRef | None) -> list[str]:
    path, names = grid.path, grid.names
    selected_index = word_index = find_column(names, *WORD_NAMES)
    if column is not None or selected_index is None:
        selected_index = grid.get_index("word" if column is None else column)
    other_indices = [index for index in grid.nonempty_indices if index != word_index]
    flag_indices = {index for index in other_indices if not all(parse_flags(grid, index) or [True])}
    if word_index is not None and selected_index in flag_indices:
        message = f"{names[selected_index]} in {path} marks a category, and holds no words"
        raise InputFileError(message, f'write dictionary("{path}")."{names[selected_index]}"')
    if column is None and (
        ignored_names := [
            names[index]
            for index in other_indices
            if _is_dictionary_column(grid, index, index in flag_indices)
        ]
    ):
        message = f"read takes all the words of {path} and ignores their {', '.join(ignored_names[:3])}"
        emit_warning(f"{message}; {_suggest_dictionary(path)}")
    # The objects of a JSON file may spell one key in several ways.
    key = normalize_column_name(names[selected_index])
    columns = [
        grid.get_words(index) for index, name in enumerate(names) if normalize_column_name(name) == key
    ]
    rows = [list(filter(None, row)) for row in zip(*columns, strict=True)]
    return grid.get_words(selected_index) if any(row[1:] for row in rows) else [row[0] for row in rows if row]


def _is_dictionary_column(grid: Grid, index: int, has_flags: bool) -> bool:
    """Whether column `index` contains categories or weights, as opposed to the output of a saved query."""
    key, cells = normalize_column_name(grid.names[index]), grid.columns[index]
    if has_flags:
        return not set(cells) <= {"true", "false"}
    has_negative_scores = key in SCORE_NAMES and any(cell.startswith("-") for cell in cells)
    has_known_name = key in (*CATEGORY_NAMES, *WEIGHT_NAMES, "valence")
    return len(set(cells)) > 1 and (has_known_name or has_negative_scores or has_categories(grid, index))

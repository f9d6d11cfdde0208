"""Tabular dictionaries, read by a published layout, by listed column names or by options."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from operator import not_

from qlsets.core.errors import InputFileError, emit_warning, format_list
from qlsets.lexicons.dictionaries.entries import (
    PREVIEW_ROW_COUNT,
    DictionaryEntry,
    DictionaryLayout,
    build_layout_error,
    lowercase_capitals,
)
from qlsets.lexicons.list_layouts import CATEGORY_NAMES, WEIGHT_NAMES, parse_flags, split_entries
from qlsets.tables.cell_values import is_number
from qlsets.tables.grid import Grid, has_name_above_numbers
from qlsets.tables.sheet import Sheet, find_column
from qlsets.tables.table import normalize_column_name
from qlsets.text.normalization import fold_case

_LIST_NAMES = ("words", "terms", "keywords")
ENTRY_NAMES = (
    "word", "term", *_LIST_NAMES, "entry", "token", "dicterm", "lemma", "pattern", "keyword", "concepts",
    "english word",
)  # fmt: skip
_WEIGHT_NAMES = (*WEIGHT_NAMES, "score", "value", "rating", "mean", "degree", "emotionintensityscore")
# These columns are skipped without a warning. The last two are the General Inquirer's.
_NOTE_NAMES = ("", "id", "row", "index", "no", "note", "notes", "comment", "source", "othtags", "defined")
# The value of `category=` for a table whose header names the categories.
_HEADER_CATEGORY = "header"
# The General Inquirer numbers a word's senses: ABOUT#1, ALL#_10.
_SENSE_SUFFIX = re.compile(r"(?<=[A-Z])>?#_?\d+$")
_TOTAL_NAME = re.compile(r"((grand )?total[es]?|sum(me)?|gesamt(ergebnis)?|totaal):?", re.IGNORECASE)
_OPTIONS_HINT = (
    "set word=, category= and weight= to column names or numbers, as in word=1, category=2, header=false. "
    'If each row is a category, add category=1. If each column is one, add category="header", with word= if '
    "its cells are marks or weights. For the words alone, use read"
)


def read_sheet_entries(sheet: Sheet, layout: DictionaryLayout) -> list[DictionaryEntry]:
    names, rows, header = sheet.names, sheet.sample_rows, layout.header
    if layout.category == _HEADER_CATEGORY and layout.word is None:
        return _read_column_lists(sheet)
    if header is None:
        # `term` is a column name in the first cell or above rows of equal width. Elsewhere it is a word.
        headings = names if all(len(row) == len(names) for row in rows[sheet.header_index :]) else names[:1]
        has_word_heading = find_column(headings, *ENTRY_NAMES) is not None and not any(map(is_number, names))
        if has_word_heading or any(isinstance(column, str) for column in layout.columns):
            header = True
    if not header and not layout.columns:
        layout, header = _match_published_layout(sheet), False
    if not header and layout.columns == [1] and layout.weight is None and max(map(len, rows)) > 1:
        return _read_row_lists(sheet, are_keys_words=layout.word == 1)
    if header is None:
        # The first row is a header above numbers, and data if it has a number or if its category recurs.
        header = has_name_above_numbers(sheet)
        if not header and not any(is_number(name) or name in row for name in names for row in rows[1:]):
            raise build_layout_error(sheet.path, rows, "add header=true or header=false")
    # Without a header, only the options select columns, so rows may be uneven after those.
    used_columns = layout.columns if layout.word and not header else []
    return read_grid_entries(Grid.from_sheet(sheet, header, used_columns), layout)


def _match_published_layout(sheet: Sheet) -> DictionaryLayout:
    """Return the columns of a file without a header, if its rows are like those of a published dictionary."""
    rows = [[cell.strip() for cell in row if cell.strip()] for row in sheet.sample_rows]
    if 2 * sum(len(row) > 2 and row[0] in row[1:] for row in rows) > len(rows):
        return DictionaryLayout(category=1)  # Empath
    match rows[0]:
        case [_, weight] if is_number(weight):  # AFINN
            return DictionaryLayout(word=1, weight=2)
        case [_, weight, _, ratings] if is_number(weight) and ratings.startswith("["):  # VADER
            return DictionaryLayout(word=1, weight=2)
        case [word, category, weight] if is_number(weight) and not (is_number(word) or is_number(category)):
            return DictionaryLayout(word=1, category=2, weight=3)  # NRC
    raise build_layout_error(sheet.path, sheet.sample_rows, _OPTIONS_HINT)


def _read_row_lists(sheet: Sheet, are_keys_words: bool) -> list[DictionaryEntry]:
    rows = [list(map(sheet.decode_word, row)) for _, row in sheet.iter_rows()]
    pairs = [(key, value) for key, *values in rows for value in [*filter(None, values)] or [""]]
    return [
        DictionaryEntry(value, key) if are_keys_words else DictionaryEntry(key, value) for key, value in pairs
    ]


def _read_column_lists(sheet: Sheet) -> list[DictionaryEntry]:
    entries = [DictionaryEntry(name, "") for name in sheet.names if name]
    for line_number, row in list(sheet.iter_rows())[sheet.header_index + 1 :]:
        for index, word in enumerate(map(sheet.decode_word, row)):
            if word and not any(sheet.names[index : index + 1]):
                raise InputFileError(
                    f"{sheet.path}, line {line_number}: {word[:40]} is not under any category"
                )
            if word:
                entries.append(DictionaryEntry(sheet.names[index], word))
    return entries


def read_grid_entries(grid: Grid, layout: DictionaryLayout) -> list[DictionaryEntry]:
    """Read a wide table, which has a row per word, or a long one, which has a row per word and category."""
    is_wide = layout.category == _HEADER_CATEGORY
    options = {"word": layout.word, "category": None if is_wide else layout.category, "weight": layout.weight}
    selected = {name: grid.get_index(column, name) for name, column in options.items() if column is not None}
    if not grid.line_numbers:
        return []
    unused = {index: name for index, name in enumerate(grid.names) if index not in selected.values()}

    def select_column(role: str, names: Sequence[str]) -> None:
        if role not in selected and (position := find_column([*unused.values()], *names)) is not None:
            selected[role] = [*unused][position]
            del unused[selected[role]]

    select_column("word", [*unused.values()] if len(unused) == 1 else ENTRY_NAMES)
    if "word" not in selected:
        raise _build_grid_error(grid)
    if line_numbers := [*compress(grid.line_numbers, map(not_, grid.columns[selected["word"]]))]:
        emit_warning(f"skipped the rows of {grid.path} that have no word, first on line {line_numbers[0]}")
    if grid.header and len(selected) == 1 and (columns := _parse_wide_columns(grid, unused, is_wide)):
        _report_ignored_columns(grid, unused.keys() - columns)
        words = [_SENSE_SUFFIX.sub("", word) for word in grid.get_words(selected["word"])]
        return lowercase_capitals([
            DictionaryEntry(grid.names[index], word, weight)
            for index, weights in columns.items()
            for word, weight in [("", 1.0), *compress(zip(words, weights, strict=True), weights)]
        ])  # fmt: skip
    polarity_names = [name for index, name in unused.items() if grid.is_numeric(index) and _is_polarity(name)]
    select_column("weight", [*_WEIGHT_NAMES, *polarity_names])
    select_column("category", CATEGORY_NAMES)
    if len(selected) == 1 and (is_wide or layout.word is None) and _list_data_names(grid, unused):
        raise _build_grid_error(grid)
    # VADER's other columns are the statistics of its ratings.
    if grid.header or not (len(grid.columns) == 4 and grid.columns[3][0].startswith("[")):
        _report_ignored_columns(grid, unused)
    return _read_long_entries(grid, selected["word"], selected.get("category"), selected.get("weight"))


def _is_polarity(name: str) -> bool:
    """A numeric column with one of these names holds weights, and any other holds categories."""
    return normalize_column_name(name) in ("sentiment", "polarity")


def _build_grid_error(grid: Grid, hint: str = _OPTIONS_HINT) -> InputFileError:
    rows = list(zip(*(cells[:PREVIEW_ROW_COUNT] for cells in grid.columns), strict=True))
    return build_layout_error(grid.path, [grid.names, *rows] if grid.header else rows, hint)


def _list_data_names(grid: Grid, indices: Iterable[int]) -> list[str]:
    names = [grid.names[index] for index in sorted(indices) if index in grid.nonempty_indices]
    return [name for name in names if normalize_column_name(name) not in _NOTE_NAMES]


def _report_ignored_columns(grid: Grid, indices: Iterable[int]) -> None:
    if names := _list_data_names(grid, indices):
        emit_warning(f"ignored these columns of {grid.path}: {format_list(names, 20)}")


def _parse_wide_columns(grid: Grid, indices: Collection[int], is_wide: bool) -> dict[int, Sequence[float]]:
    """Return each category column's weights, which are 0 for a non-member, or {} if the table is not wide."""
    is_wide = is_wide or find_column(grid.names, "dicterm") is not None
    names = set(map(normalize_column_name, _list_data_names(grid, indices)))
    if not is_wide and ("category" in names or names <= {*CATEGORY_NAMES, *_WEIGHT_NAMES}):
        return {}
    columns: dict[int, Sequence[float]] = {}
    for index in indices:
        cells, name = grid.columns[index], grid.names[index]
        if name and (flags := parse_flags(grid, index)):
            columns[index] = list(map(float, flags))
        elif normalize_column_name(name) not in _NOTE_NAMES and (
            is_wide or 2 * sum(not cell.strip("0.,") for cell in cells) > len(cells)
        ):
            grid.columns[index] = ["1" if cell.lower() == "x" else cell for cell in cells]
            if grid.is_numeric(index) or not any(cells):
                columns[index] = [weight or 0.0 for weight in grid.parse_numbers(index, "weight")]
    other_names = _list_data_names(grid, set(indices) - columns.keys())
    # The Loughran-McDonald master dictionary also has corpus statistics, such as Doc Count.
    if is_wide or "doccount" in names or not other_names:
        return columns
    if columns and names.isdisjoint([*CATEGORY_NAMES, *_WEIGHT_NAMES]):
        rarest_cell = Counter(filter(None, grid.columns[grid.get_index(other_names[0])])).most_common()[-1][0]
        cause = f"Unlike {grid.names[min(columns)]}, {other_names[0]} has cells such as {rarest_cell[:40]}"
        raise _build_grid_error(grid, f"{cause}, which mark no category: correct them, or {_OPTIONS_HINT}")
    return {}


def _ends_with_total(words: list[str], weights: list[float | None]) -> bool:
    """Whether the last row is a spreadsheet's total. The name alone could be an entry."""
    return (
        len(words) > 2
        and _TOTAL_NAME.fullmatch(words[-1]) is not None
        and weights[-1] is not None
        and math.isclose(math.fsum(filter(None, weights[:-1])), weights[-1], rel_tol=0.01, abs_tol=0.01)
    )


def _read_long_entries(
    grid: Grid, word_index: int, category_index: int | None, weight_index: int | None
) -> list[DictionaryEntry]:
    words = grid.get_words(word_index)
    categories = [""] * len(words) if category_index is None else grid.columns[category_index]
    weights: list[float | None] = (
        [1.0] * len(words) if weight_index is None else grid.parse_numbers(weight_index, "weight")
    )
    # `save` writes these names, and its files are read back unchanged.
    is_saved = list(grid.names) in (["word", "category"], ["word", "category", "weight"])
    if weight_index is not None and not is_saved and _ends_with_total(words, weights):
        emit_warning(
            f"skipped line {grid.line_numbers[-1]} of {grid.path}: {words[-1]} sums the other weights"
        )
        words[-1], weights[-1] = "", None
    # The NRC lexicon lists every word under every category, with 1 where it is a member.
    are_flags = category_index is not None and set(weights) <= {0, 1, None} and not is_saved
    keys = {name: fold_case(name).rstrip(".") for name in dict.fromkeys(categories)}
    key_counts = Counter(keys.values())
    if similar_names := [name for name, key in keys.items() if key_counts[key] > 1]:
        emit_warning(
            f"{grid.path} has categories that differ only in case or a dot: {format_list(similar_names)}"
        )
    are_lists = normalize_column_name(grid.names[word_index]) in _LIST_NAMES
    entries = []
    for line_number, cell, category, weight in zip(
        grid.line_numbers, words, categories, weights, strict=True
    ):
        if cell and (weight is None or (category_index is not None and not category)):
            missing_field = "weight" if weight is None else "category"
            raise InputFileError(f"{grid.path}, line {line_number}: {cell[:40]} has no {missing_field}")
        for word in [] if not cell else split_entries(cell) if are_lists else [cell]:
            entries.append(DictionaryEntry(category, word if weight or not are_flags else "", weight or 0.0))
    return entries if is_saved else lowercase_capitals(entries)

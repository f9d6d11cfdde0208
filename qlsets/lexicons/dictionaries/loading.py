"""Loading a dictionary from a file of any format and layout."""

from itertools import chain, takewhile
from pathlib import Path

from qlsets.core.errors import InputFileError, emit_warning, format_list
from qlsets.io.delimited import RowBlock, TextDialect
from qlsets.io.json_records import join_blocks
from qlsets.io.paths import is_stdin
from qlsets.io.reading import SourceFile
from qlsets.lexicons.dictionaries.entries import (
    DictionaryEntry,
    DictionaryLayout,
    build_layout_error,
    lowercase_capitals,
)
from qlsets.lexicons.dictionaries.formats import detect_dictionary_format
from qlsets.lexicons.dictionaries.layouts import ENTRY_NAMES, read_grid_entries, read_sheet_entries
from qlsets.lexicons.dictionaries.mappings import orient_pairs
from qlsets.lexicons.dictionary import Dictionary
from qlsets.lexicons.list_layouts import normalize_entry, open_lexicon, read_flat_list
from qlsets.tables.cell_values import is_number
from qlsets.tables.grid import Grid
from qlsets.tables.reader import TABLE_SUFFIXES, detect_source
from qlsets.tables.sheet import Sheet, find_column


def read_dictionary(
    path: Path, layout: DictionaryLayout, encoding: str | None = None, sheet: str | int | None = None
) -> Dictionary:
    """Entries without a category get the file's stem as theirs."""
    source = detect_source(path, encoding, sheet)
    entries = _read_entries(source, layout)
    if not any(entry.word.strip() for entry in entries):
        raise InputFileError(f"{path} holds no words")
    default_category = "words" if is_stdin(path) else path.name[: path.name.lower().rfind(source.extension)]
    categories: dict[str, dict[str, float]] = {}
    conflicting_words: dict[str, None] = {}
    for category, text, weight in entries:
        weights = categories.setdefault(normalize_entry(category) or default_category, {})
        if word := normalize_entry(text):
            if weights.get(word, weight) != weight:
                conflicting_words[word] = None
            weights[word] = weight
    if conflicting_words:
        word_list = format_list(list(conflicting_words), 5)
        emit_warning(f"{path} gives several weights to {word_list}; the last one is used")
    is_weighted = any(weight != 1 for weights in categories.values() for weight in weights.values())
    return Dictionary(categories, is_weighted)


def _read_entries(source: SourceFile, layout: DictionaryLayout) -> list[DictionaryEntry]:
    path = source.path
    if dictionary_format := detect_dictionary_format(source):
        entries = dictionary_format.parse_text(path, join_blocks(path, source.read_lines()))
        return orient_pairs(path, entries, layout) if dictionary_format.is_mapping else entries
    names = [column for column in layout.columns if isinstance(column, str) and column != "header"]
    content = open_lexicon(source, [] if layout.header is False else names or ENTRY_NAMES)
    if isinstance(content, Grid):
        return read_grid_entries(content, layout)
    if isinstance(content, Sheet):
        content = _split_trailing_numbers(content, layout)
        rows = content.sample_rows
        has_header = source.extension in TABLE_SUFFIXES and layout.header is None
        has_header = has_header and len(content.names) == 1 and find_column(content.names, *ENTRY_NAMES) == 0
        is_table = rows and (layout.columns or (len(rows) == 1 and content.separator == "\t"))
        if is_table or (words := read_flat_list(content, has_header or layout.header)) is None:
            return read_sheet_entries(content, layout)
        if len(rows) > 1 and sum(map(bool, rows[0])) > 1:
            raise build_layout_error(
                path, rows, "add category=1 if each row is a category; for one list, use read"
            )
        content = words
    return lowercase_capitals([DictionaryEntry("", word) for word in content])


def _split_trailing_numbers(sheet: Sheet, layout: DictionaryLayout) -> Sheet:
    """If most lines of a one-column `sheet` end in space-separated numbers, make those into columns."""
    if any(len(row) > 1 for row in sheet.sample_rows):
        return sheet
    numbers = [list(takewhile(is_number, row[0].split()[:0:-1])) for row in sheet.sample_rows]
    if 2 * sum(map(bool, numbers)) <= len(numbers):
        return sheet
    number_count = sorted(map(len, numbers))[len(numbers) // 2]
    if layout.weight is None and number_count == 1 and all(map(str.isdigit, chain.from_iterable(numbers))):
        emit_warning(f"the lines of {sheet.path} are read as phrases; if they end in weights, add weight=2")
        return sheet
    line_numbers, rows = zip(*sheet.iter_rows(), strict=True)
    block = RowBlock([" ".join(row).rsplit(None, number_count) for row in rows], line_numbers)
    return Sheet(sheet.path, iter([block]), TextDialect(" ", number_count + 1), layout.columns)

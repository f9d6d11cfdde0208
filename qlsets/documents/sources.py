"""Documents in batches: the lines of a text file, the files of a directory, or a column of a table."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qlsets.core.errors import InputFileError, QlsError, emit_warning
from qlsets.documents.nested_fields import flatten_path, list_text_paths, restore_full_tweets
from qlsets.io.paths import get_extension
from qlsets.io.reading import TEXT_BLOCK_SIZE, SourceFile
from qlsets.tables.cell_values import format_cell_text
from qlsets.tables.formats import FILE_FORMATS
from qlsets.tables.reader import TABLE_SUFFIXES, FileEntry, FileSet, open_table, read_document
from qlsets.tables.record_readers import number_rows
from qlsets.tables.sheet import (
    ColumnRef,
    Sheet,
    TableChunk,
    build_missing_column_error,
    find_column,
    open_delimited_sheet,
)
from qlsets.tables.table import Table

_DEFAULT_COLUMN = "text"
# These find the few text files that are worth parsing as tables. A header has `text` as a cell, or else
# consists of short names, with no space after a separator.
_FIRST_LINES = re.compile(r"(?:\s*+.*+){5}")
_TEXT_CELL = re.compile(r'text(?<![^\s,;|"]text)(?= *+(?:[\t,;|"]|$))', re.MULTILINE)
_NAME = r'"?[^\W\d][\w.]*+(?: [\w.]++){0,2}"?'
_NAME_ROW = re.compile(rf'\s*+(?:{_NAME}|"")?(?:[\t,;|]{_NAME})++[\r\n]')
_SINGLE_COLUMN_HEADER = re.compile(r'\s*+"?text"?[\r\n]', re.IGNORECASE)


class TextBatch(NamedTuple):
    """Documents' other columns, their texts, and the fraction of the source read so far."""

    metadata: Table
    texts: list[str]
    progress: float = 1.0


@dataclass(frozen=True)
class DocumentSource:
    """A file, directory, glob pattern, archive or table. A table's texts are in `column`, by default `text`.

    With `is_one_document`, a text file is one document, and otherwise each of its lines is.
    """

    source: Path | Table
    column: ColumnRef | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    is_one_document: bool = False

    def iter_batches(self) -> Iterator[TextBatch]:
        """Yield one or more batches. Later ones may have more columns. A missing text is the empty string."""
        source = self.source
        if isinstance(source, Table):
            return self._extract_texts(None, number_rows(source.iter_chunks(), len(source)), "row")
        files = FileSet(source, self.encoding, self.sheet)
        if file := files.single_file:
            if self.is_table(file):
                return self.read_table(file)
            if file.format == "text" and not self.is_one_document:
                return _read_line_documents(file)
            return iter([TextBatch(Table.from_columns(file=[source.name]), [read_document(file)])])
        if self.column is not None or all(get_extension(path) == ".parquet" for path in files.paths):
            return files.read_each(self._read_table_entry)
        return _batch_documents(files.read_each(self._read_document_entry))

    def is_table(self, file: SourceFile, is_only_file: bool = True) -> bool:
        """Whether `file` is read as rows, not as prose. A format that is refused counts as prose."""
        format = FILE_FORMATS[file.format]
        if self.column is not None or self.header or not format.extract_text:
            return not format.conversion and not format.iter_members
        if file.format != "text":
            return False
        if file.extension in TABLE_SUFFIXES:
            return True
        if self.header is False:
            return False
        if _has_header(file) or (is_only_file and _SINGLE_COLUMN_HEADER.match(file.preview)):
            return True
        if is_only_file:
            lines = file.preview.split("\n")[:-1]
            tab_counts = [line.strip().count("\t") for line in lines if line.strip()]
            if len(tab_counts) > 1 and min(tab_counts) == max(tab_counts) > 0:
                advice = "if it is a table, name its text with column="
                emit_warning(
                    f"each line of {file.path} is read as one document, including its tabs; {advice}"
                )
        return False

    @property
    def _text_column(self) -> ColumnRef:
        return _DEFAULT_COLUMN if self.column is None else self.column

    def read_table(self, file: SourceFile) -> Iterator[TextBatch]:
        has_header = self.header is not False
        content = open_table(file, [self._text_column] if has_header else [])
        if isinstance(content, Sheet):
            chunks = content.iter_chunks(
                has_header, used_columns=[] if self.column is None else [self.column]
            )
            return self._extract_texts(file, chunks, "line")
        is_json_lines = file.format == "json" and file.extension not in TABLE_SUFFIXES
        return self._extract_texts(file, content, "line" if is_json_lines else "row")

    def _read_table_entry(self, entry: FileEntry) -> Iterator[TextBatch]:
        for metadata, texts, progress in self.read_table(entry.file):
            yield TextBatch(entry.add_path_columns(metadata), texts, entry.start + entry.fraction * progress)

    def _read_document_entry(self, entry: FileEntry) -> list[tuple[str, str, float]]:
        if self.is_table(entry.file, is_only_file=False):
            hint = 'name its text with column=, or select the other files with a pattern such as "dir/*.txt"'
            raise InputFileError(f"{entry.file.path} is a table, not a document", hint)
        return [(entry.name, read_document(entry.file), entry.start + entry.fraction)]

    def _extract_texts(
        self, file: SourceFile | None, chunks: Iterable[TableChunk], counter_name: str
    ) -> Iterator[TextBatch]:
        """Separate the text column from the others. If there are none, `counter_name` numbers the rows."""
        column, row_count = self._text_column, 0
        text_name: str | None = None
        seen_names: dict[str, None] = {}
        # The columns and nested paths that an error suggests.
        choices: dict[str, None] = {}
        is_delimited = file is not None and FILE_FORMATS[file.format].open_sheet is not None
        for chunk in chunks:
            table, line_numbers, progress = flatten_path(chunk, column) if isinstance(column, str) else chunk
            seen_names.update(dict.fromkeys(table.columns))
            if text_name is None and (index := find_column(table.columns, column)) is not None:
                text_name = table.columns[index]
            if text_name is None:
                choices.update(
                    dict.fromkeys(list_text_paths(chunk.table) if len(chunk.table) or is_delimited else ())
                )
                # Only a key of JSON, or a nested one, can first appear in a later chunk.
                if len(table) and not (file and file.format == "json") and "." not in str(column):
                    break
            texts = [""] * len(line_numbers)
            if text_name is not None and text_name in table.columns:
                texts = _get_texts(file, table, text_name)
            metadata = table.select_columns([name for name in table.columns if name != text_name])
            if seen_names.keys() <= {text_name} and (seen_names or texts):
                row_numbers = range(row_count + 1, row_count + len(texts) + 1)
                counter = np.fromiter(line_numbers if counter_name == "line" else row_numbers, np.int64)
                metadata = metadata.concat_columns(Table([counter_name], [counter]))
            row_count += len(texts)
            if metadata.columns:
                yield TextBatch(metadata, texts, progress)
        if text_name is None:
            # Only a `Path` gets the hint about `header=`.
            name = "the table" if file is None else file.path if is_delimited else str(file.path)
            error = build_missing_column_error(name, column, list(choices or seen_names))
            raise InputFileError(error.message, error.hint) if file else error


def _get_texts(file: SourceFile | None, table: Table, name: str) -> list[str]:
    cells = table.get_column(name)
    if cells.has_nested_values:
        message = f"{file.path if file else 'the table'}: {name} holds a list or an object, not text"
        hint = 'give each document a row of its own; in pandas, to_json(orient="records")'
        if (paths := list_text_paths(table.select_columns([name]))) != [name]:
            hint = f"give column= the path to a text: {', '.join(paths[:10])}"
        raise (InputFileError if file else QlsError)(message, hint)
    texts = list(cells)
    if set(map(type, texts)) != {str}:
        texts = list(map(format_cell_text, texts))
    return restore_full_tweets(table, texts) if name == _DEFAULT_COLUMN else texts


def _has_header(file: SourceFile) -> bool:
    """Whether a text file without a table's extension has a header, and rows of that width."""
    has_name_row = _NAME_ROW.match(file.preview) is not None
    preview = file.preview.lower()
    first_lines = _DEFAULT_COLUMN in preview and _FIRST_LINES.match(preview)
    if not has_name_row and not (first_lines and _TEXT_CELL.search(first_lines[0].replace("\r", ""))):
        return False
    try:
        sheet = open_delimited_sheet(file, [_DEFAULT_COLUMN])
    except QlsError:
        return False
    rows = sheet.sample_rows[sheet.header_index :]
    if sheet.separator is None or (len(rows) < 2 and not has_name_row):
        return False
    # Prose also contains commas, but not the same number on each line.
    is_even = len(set(map(len, rows))) == 1
    if find_column(sheet.names, _DEFAULT_COLUMN) is not None:
        return is_even or sheet.separator == "\t"
    return is_even and has_name_row and len(rows) > 1


def _read_line_documents(file: SourceFile) -> Iterator[TextBatch]:
    yield TextBatch(Table.from_columns(line=np.arange(0)), [], 0.0)
    for lines, first_line_number, progress in file.read_lines():
        nonblank_mask = ~np.fromiter(map(str.isspace, lines), bool, len(lines))
        texts = [line.rstrip("\r\n") for line in compress(lines, nonblank_mask.tolist())]
        metadata = Table.from_columns(line=first_line_number + np.flatnonzero(nonblank_mask))
        yield TextBatch(metadata, texts, progress)


def _batch_documents(documents: Iterable[tuple[str, str, float]]) -> Iterator[TextBatch]:
    """`documents` are each file's name, text and progress."""
    names: list[str] = []
    texts: list[str] = []
    batch_length = 0
    for name, text, progress in documents:
        names.append(name)
        texts.append(text)
        if (batch_length := batch_length + len(text)) >= TEXT_BLOCK_SIZE:
            yield TextBatch(Table.from_columns(file=names), texts, progress)
            names, texts, batch_length = [], [], 0
    if names:
        yield TextBatch(Table.from_columns(file=names), texts)

"""Writing a table as CSV, TSV, JSON, text, Parquet or a workbook, one chunk at a time."""

import io
import json
import math
import re
from collections.abc import Iterable
from typing import Any, BinaryIO, Literal, TextIO, cast

lazy import polars as pl
lazy from polars.io.plugins import register_io_source

from qlsets.core.errors import QlsError, emit_warning
from qlsets.io.escaping import escape_cell
from qlsets.tables.cell_values import MISSING_MARKERS, Cell, format_cell_text
from qlsets.tables.chunks import read_cells
from qlsets.tables.columns import Cells
from qlsets.tables.frames import iter_typed_cells
from qlsets.tables.table import Table
from qlsets.tables.workbooks import write_workbook

type TableFormat = Literal["csv", "tsv", "json", "txt"]
TABLE_EXTENSIONS = (".csv", ".tsv", ".txt", ".json", ".xlsx", ".parquet")
_PARQUET_ROW_GROUP_SIZE = 1 << 15

# A spreadsheet's separator depends on its locale, so a cell that contains any of them is quoted.
_QUOTED_CHARACTERS = '\t;,|、，"\r\n\x1f'
_NEEDS_QUOTES = re.compile(f"[{_QUOTED_CHARACTERS}]| #")
# A cell that does not match needs no escaping, unless it is a word.
_ESCAPE_CANDIDATE = re.compile(r"[\W_]|sep=")
_QUOTED_START = re.compile(r"[\s\ufeff]|#+( |$)|sep=|```")
_GROUPED_INTEGER = re.compile(r"[-+−]?(\d+|[1-9]\d{0,2}\.\d{3})")


def save_table(table: Table, file: BinaryIO, extension: str) -> None:
    """Write `table` in the format of `extension`, which is one of `TABLE_EXTENSIONS`."""
    _warn_of_ambiguous_points(table)
    if extension == ".xlsx":
        write_workbook(table, file)
    elif extension == ".parquet":
        _write_parquet(table, file)
    else:
        # Without the byte-order mark, Excel reads UTF-8 in the system's code page.
        encoding = "utf-8-sig" if extension in (".csv", ".tsv") else "utf-8"
        # JSON input may contain an unpaired surrogate, which no encoding can write.
        stream = io.TextIOWrapper(file, encoding, "backslashreplace", newline="", write_through=True)
        try:
            write_table(table, stream, cast(TableFormat, extension[1:]), escape_words=True)
        finally:
            stream.detach()


def _has_only_grouping_points(cells: Cells) -> bool:
    """Whether cells such as `1.200` and `950` have points, and each of them could group thousands."""
    has_point = False
    for chunk in cells.chunks if str in cells.types else ():
        texts = [cell for cell in read_cells(chunk) if type(cell) is str]
        if (joined := "".join(texts)).isdigit():
            continue
        if not all(
            _GROUPED_INTEGER.fullmatch(text) or text.lower() in MISSING_MARKERS
            for text in map(str.strip, texts)
        ):
            return False
        has_point = has_point or "." in joined
    return has_point


def _warn_of_ambiguous_points(table: Table) -> None:
    for name, cells in zip(table.columns, table.cells, strict=True):
        if cells.delimiter and _has_only_grouping_points(cells) and cells.content_type == "text":
            advice = 'if they group thousands, save number(x, decimal=",")'
            emit_warning(f"the saved column {name} may be read back with decimal points; {advice}")


def _remove_grouping_points(cells: Cells) -> Cells:
    """Without the rows that showed the decimal comma, a selection's `1.200` would be read back as 1.2."""
    if _has_only_grouping_points(cells) and cells.text_type and cells.text_type.format == ",":
        return Cells.from_values(cell.replace(".", "") if isinstance(cell, str) else cell for cell in cells)
    return cells


def write_table(table: Table, stream: TextIO, format: TableFormat, escape_words: bool = False) -> None:
    """`json` is a one-line list of objects. `txt` is one word per line, or TSV if there is no `word` column.

    A cell that a spreadsheet would evaluate as a formula is escaped with an apostrophe. With `escape_words`,
    so is a word that it would convert to a number or a date.
    """
    if format == "json":
        _write_json(table, stream)
        return
    table = table.replace_columns(table.columns, map(_remove_grouping_points, table.cells))
    separator = "," if format == "csv" else "\t"
    if format == "txt" and "word" in table.columns:
        table = table.select_columns(["word"])
    else:
        stream.write(separator.join(map(_format_field, table.columns)) + "\n")
    word_flags = [escape_words and name == "word" for name in table.columns]
    for chunk in table.iter_chunks():
        rows = zip(*map(_format_fields, chunk.cells, word_flags, strict=True), strict=True)
        stream.write("".join([(line or '""') + "\n" for line in map(separator.join, rows)]))


def format_word_row(words: Iterable[str], separator: str) -> str:
    """Return a row of delimited text without a line ending. `words` are escaped as in a `word` column."""
    return separator.join(_format_field(word, is_word=True) for word in words)


def _drop_nonfinite(cell: Cell) -> Cell:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _format_field(cell: Cell, is_word: bool = False) -> str:
    if not isinstance(cell, str):
        return format_cell_text(_drop_nonfinite(cell))
    is_quoted = False
    if is_word or _ESCAPE_CANDIDATE.match(cell):
        cell = escape_cell(cell, is_word)
        is_quoted = _QUOTED_START.match(cell) is not None
    return '"' + cell.replace('"', '""') + '"' if is_quoted or _NEEDS_QUOTES.search(cell) else cell


def _format_fields(column: Cells, is_word: bool) -> Iterable[str]:
    """Format one column of a chunk. Most contain only numbers or plain text, which is checked in bulk."""
    cells = list(column)
    if None not in cells:
        if column.types == {int} or (column.types == {float} and math.isfinite(sum(cells))):
            return map(str, cells)
        is_text = column.types == {str} and not is_word
        if (
            is_text
            and not any(map(_ESCAPE_CANDIDATE.match, cells))
            and not _NEEDS_QUOTES.search("".join(cells))
        ):
            return cells
    return [_format_field(cell, is_word) for cell in cells]


def _write_json(table: Table, stream: TextIO) -> None:
    prefix = "["
    for chunk in filter(len, table.iter_chunks()):
        rows = zip(*map(iter_typed_cells, chunk.cells), strict=True)
        records = [dict(zip(table.columns, map(_drop_nonfinite, row), strict=True)) for row in rows]
        stream.write(prefix + json.dumps(records, ensure_ascii=False)[1:-1])
        prefix = ", "
    stream.write("[]\n" if prefix == "[" else "]\n")


def _write_parquet(table: Table, file: BinaryIO) -> None:
    """polars writes from its own threads, and wraps the errors of `file` in its own types."""
    writer = _RecordingWriter(file)
    frames = register_io_source(
        lambda *_: (chunk.to_polars() for chunk in table.iter_chunks()), schema=table[:0].to_polars().schema
    )
    try:
        frames.sink_parquet(cast(BinaryIO, writer), row_group_size=_PARQUET_ROW_GROUP_SIZE)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise writer.error or QlsError(f"cannot write the table as Parquet: {error}") from error


class _RecordingWriter(io.RawIOBase):
    """Writes to `file`, and keeps the last error."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return self._file.write(data)
        except OSError as error:
            self.error = error
            raise

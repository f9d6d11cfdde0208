"""The file in which `:review` records its answers."""

import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

from qlsets.core.errors import InputFileError, QlsError
from qlsets.io.reading import decompress_stream, open_raw
from qlsets.io.writing import check_writable, write_atomically
from qlsets.tables.export import format_word_row
from qlsets.tables.reader import detect_source
from qlsets.tables.sheet import Sheet, open_delimited_sheet

_LINE_BREAK = re.compile(r"\r\n?|\n")


class ReviewFile:
    """The only record of a review: delimited text with exactly `columns`. `hint` is for any other file.

    An update holds `lock_for_update(path)`, reads the file again, and changes only its own rows. Every other
    byte is preserved, including edits and other reviews' answers since the last update.
    """

    def __init__(self, path: Path, columns: tuple[str, ...], hint: str) -> None:
        if path.suffix.lower() not in (".csv", ".tsv"):
            raise QlsError(f"a review must be a .csv or .tsv file, not {path}")
        check_writable(path, "replace")
        self.path, self._columns, self._hint = path, columns, hint

    def read_rows(self) -> dict[int, list[str]]:
        """Return each row's cells by its line number. A file that does not exist has none."""
        if not self.path.exists():
            return {}
        sheet = self._open_sheet()
        padding = [""] * len(self._columns)
        return {
            line_number: [*map(sheet.decode_word, row), *padding[len(row) :]]
            for line_number, row in islice(sheet.iter_rows(), sheet.header_index + 1, None)
        }

    def append_rows(self, rows: Sequence[list[str]]) -> None:
        if self.path.exists():
            sheet, lines = self._open_sheet(), self._read_lines()
            separator, padding = _get_separator(sheet), [""] * (len(sheet.names) - len(self._columns))
        else:
            separator, padding = "," if self.path.suffix.lower() == ".csv" else "\t", []
            # Without the byte-order mark, Excel decodes UTF-8 with the system's code page.
            lines = [f"{separator.join(self._columns)}\n".encode("utf-8-sig")]
        line_ending = _get_line_ending(lines[0]) or b"\n"
        if not _get_line_ending(lines[-1]):
            lines[-1] += line_ending
        self._write_lines(lines + [_encode_row(cells + padding, separator) + line_ending for cells in rows])

    def edit_rows(self, edit_row: Callable[[list[str]], list[str]]) -> None:
        """Replace each row's cells with `edit_row(cells)`. A row that becomes empty is deleted."""
        rows = self.read_rows()
        edits = {number: edited for number, cells in rows.items() if (edited := edit_row(cells)) != cells}
        if not edits:
            return
        lines, separator = self._read_lines(), _get_separator(self._open_sheet())
        for number, cells in reversed(edits.items()):
            end = number + sum(len(_LINE_BREAK.findall(cell)) for cell in rows[number])
            line = _encode_row(cells, separator) + _get_line_ending(lines[end - 1])
            lines[number - 1 : end] = [line] if any(cells) else []
        self._write_lines(lines)

    def _open_sheet(self) -> Sheet:
        """Raises `InputFileError` unless the file is uncompressed delimited text with a review's columns."""
        with open_raw(self.path) as file:
            is_compressed = decompress_stream(file) is not file
        if not is_compressed and (source := detect_source(self.path, None)).format == "text":
            sheet, width = open_delimited_sheet(source, self._columns), len(self._columns)
            if tuple(sheet.names[:width]) == self._columns and not any(sheet.names[width:]):
                return sheet
        names = f"{', '.join(self._columns[:-1])} and {self._columns[-1]}"
        message = f"{self.path} is not a review: expected uncompressed text with the columns {names}"
        raise InputFileError(message, self._hint)

    def _read_lines(self) -> list[bytes]:
        with open_raw(self.path) as file:
            return file.read().splitlines(keepends=True)

    def _write_lines(self, lines: list[bytes]) -> None:
        with write_atomically(self.path, "replace") as file:
            file.writelines(lines)


def _get_separator(sheet: Sheet) -> str:
    assert sheet.dialect is not None
    return sheet.dialect.separator + (" " if sheet.dialect.is_padded else "")


def _get_line_ending(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]


def _encode_row(cells: list[str], separator: str) -> bytes:
    return format_word_row(cells, separator).encode(errors="backslashreplace")

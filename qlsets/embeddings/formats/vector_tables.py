"""Reading tables of vectors, as pandas, R and the TensorBoard projector write them.

Each line is rewritten as a word2vec row, so that one fast parser reads the numbers of every text format.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote_to_bytes

from qlsets.core.arrays import Floats
from qlsets.core.errors import InputFileError, format_count
from qlsets.embeddings.formats.source import find_metadata_file, list_metadata_paths
from qlsets.embeddings.formats.text_rows import INTEGER_PATTERN, is_number, iter_line_blocks, read_text_rows
from qlsets.io.reading import open_bytes

_WORD_COLUMN = re.compile(rb"(?i)|words?|tokens?|terms?|labels?|index|name|key|vocab\w*")
_UNSAFE_BYTE = re.compile(rb"[\0- %]")
# With fewer dimensions, `cat 0 1 2` could be a word and its vector instead of a header.
_MIN_INDEX_HEADER_DIM = 8


def _unquote_cell(cell: bytes) -> bytes:
    """Remove `cell`'s quotes. CSV doubles an inner quote, and R's write.table escapes it with a backslash."""
    if not (len(cell) > 1 and cell[0] == cell[-1] == ord('"')):
        return cell
    text = cell[1:-1]
    return text.replace(b'\\"' if b'"' in text.replace(b'""', b"") else b'""', b'"')


@dataclass(frozen=True, slots=True)
class VectorTableLayout:
    """A row ends in `dim` numbers, optionally preceded by a row number and a word."""

    delimiter: bytes
    dim: int = 0
    has_header: bool = False
    has_row_numbers: bool = False
    is_numbers_only: bool = False

    def split_cells(self, line: bytes) -> list[bytes]:
        return line.rstrip(b" \t\r\n" + self.delimiter).split(self.delimiter)

    def normalize_numbers(self, text: bytes) -> bytes:
        """Remove quotes from `text`. Its commas are decimal separators unless they are the delimiter."""
        return text.replace(b",", b"." if self.delimiter != b"," else b" ").replace(b'"', b"")

    def count_numbers(self, line: bytes) -> int:
        """Count the numeric cells at the end of `line`."""
        return len(list(takewhile(is_number, map(self.normalize_numbers, self.split_cells(line)[::-1]))))

    def to_word2vec_row(self, line: bytes) -> bytes:
        """Convert `line` to a word2vec row, with the whitespace in its word percent-encoded."""
        if not (line := line.rstrip(b" \t\r" + self.delimiter)):
            return b""
        if self.is_numbers_only:
            word, numbers = b"row", line
        else:
            fields = line.partition(self.delimiter)[2] if self.has_row_numbers else line
            cell = re.match(rb'"(?:[^"]|["\\]")*"(?=%s)|[^%s]*' % ((re.escape(self.delimiter),) * 2), fields)
            assert cell is not None
            word, numbers = _unquote_cell(cell[0].strip(b" ")), fields[cell.end() :]
        return b"%s %s" % (
            _UNSAFE_BYTE.sub(lambda match: b"%%%02X" % ord(match[0]), word),
            self.normalize_numbers(numbers).replace(b";", b" ").strip(),
        )


def _is_header(layout: VectorTableLayout, line: bytes, rows: list[bytes]) -> bool:
    """Whether `line` ends in column names, or in column indices while `rows` hold non-integers."""
    cells = [_unquote_cell(cell.strip()) for cell in layout.split_cells(line)]
    labels, names = cells[: -layout.dim] or [b""], cells[-layout.dim :]
    if len(names) < layout.dim or len(labels) > 2:
        return False
    if not any(is_number(layout.normalize_numbers(name)) for name in names):
        return True
    indices = [b"%d" % index for index in range(layout.dim + 1)]
    if names not in (indices[:-1], indices[1:]):
        return False
    numbers = (cell for row in rows for cell in layout.split_cells(row)[-layout.dim :])
    has_fractions = not all(map(INTEGER_PATTERN.fullmatch, numbers))
    return has_fractions and bool(layout.dim >= _MIN_INDEX_HEADER_DIM or _WORD_COLUMN.fullmatch(labels[-1]))


def _check_columns(layout: VectorTableLayout, lines: list[bytes], name: str) -> None:
    """Reject a table that would load with incorrect vectors or words."""
    rows = [layout.split_cells(line) for line in lines[layout.has_header :]]
    if layout.delimiter == b"," and all(re.search(rb"\s-?\d*\.\d+\Z", row[0]) for row in rows):
        raise InputFileError(
            f"{name} has commas between its numbers, but none after its words", "use one separator"
        )
    if layout.has_header and len(rows) > 1:
        # The parser reports short rows.
        columns = zip(*(row[-layout.dim :] for row in rows if len(row) > layout.dim), strict=True)
        are_counts = [all(map(bytes.isdigit, cells)) and max(map(len, cells)) > 1 for cells in columns]
        if sum(are_counts) == 1:
            column = _unquote_cell(layout.split_cells(lines[0])[are_counts.index(True) - layout.dim])
            message = f"the column {column[:40].decode(errors='replace')} of {name} holds counts or ids"
            raise InputFileError(message, "delete it, so that only a word and its vector are left")


def detect_layout(lines: list[bytes], name: str) -> VectorTableLayout | None:
    """Return the layout of a table that starts with `lines`, or None for word2vec rows or other text.

    The delimiter is the first candidate that yields numeric columns. `csv.Sniffer` fails on decimal commas
    and unquoted `"`, and `io.delimited` does not detect a space delimiter.
    """
    rows = lines[1:] or lines
    for delimiter in (b"\t", b";", b" ", b","):
        layout = VectorTableLayout(delimiter)
        widths = sorted(map(layout.count_numbers, rows))
        if (number_count := widths[len(widths) // 2]) > 1:
            break
    else:
        return None
    cells = [layout.split_cells(row) for row in rows]
    if all(len(row_cells) == layout.count_numbers(row) for row_cells, row in zip(cells, rows, strict=True)):
        # Integers can be words, such as the node ids of a graph.
        first_cells = [_unquote_cell(row_cells[0].strip()) for row_cells in cells]
        is_numbers_only = 2 * sum(not INTEGER_PATTERN.fullmatch(cell) for cell in first_cells) > len(cells)
        layout = replace(layout, dim=number_count - (not is_numbers_only), is_numbers_only=is_numbers_only)
    else:
        layout = replace(layout, dim=number_count)
    has_header = len(lines) > 1 and _is_header(layout, lines[0], rows)
    has_row_numbers = all(
        len(row_cells) > layout.dim + 1 and INTEGER_PATTERN.fullmatch(_unquote_cell(row_cells[0]))
        for row_cells in cells
    )
    is_quoted = all(re.match(rb'(?s)".*"%s' % delimiter, line) for line in lines)
    if has_header or is_quoted or layout.is_numbers_only or delimiter in b",;":
        layout = replace(layout, has_header=has_header, has_row_numbers=has_row_numbers)
        _check_columns(layout, lines, name)
        return layout
    return None


def _read_projector_words(path: Path, name: str) -> tuple[Path, list[bytes]]:
    """Return the projector's word file and its words. It has a header only if it has several columns."""
    if (metadata_path := find_metadata_file(path)) is None:
        hint = (
            "put each word before its numbers; or, for the TensorBoard projector's files, name this one "
            f".tsv and put its words beside it, one a line, in {list_metadata_paths(path)[0].name}"
        )
        raise InputFileError(f"the rows of {name} have no words, only numbers", hint)
    with open_bytes(metadata_path) as file:
        lines = file.read().removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n").splitlines()
    if not lines or b"\t" not in lines[0]:
        return metadata_path, lines
    names = enumerate(lines[0].split(b"\t"))
    column = next((index for index, title in names if title and _WORD_COLUMN.fullmatch(title)), 0)
    return metadata_path, [b"".join(line.split(b"\t")[column : column + 1]) for line in lines[1:]]


def read_table_rows(
    chunks: Iterable[bytes], layout: VectorTableLayout, name: str, path: Path
) -> Iterator[tuple[list[bytes], Floats]]:
    """Yield blocks of words and vectors."""

    def iter_converted_chunks() -> Iterator[bytes]:
        skip_header = layout.has_header
        for text in iter_line_blocks(chunks):
            rows = list(map(layout.to_word2vec_row, text.split(b"\n")[1:-1]))
            if skip_header and any(rows):
                rows[rows.index(next(filter(None, rows)))], skip_header = b"", False
            yield b"\n".join([*rows, b""])

    blocks = read_text_rows(iter_converted_chunks(), layout.dim, name, 1)
    if not layout.is_numbers_only:
        for words, matrix in blocks:
            # The parser treats an extra cell as part of the word.
            if invalid_word := next((word for word in words if len(word.split()) > 1), None):
                excerpt = unquote_to_bytes(invalid_word).decode(errors="replace")
                cause = f"the row that begins {excerpt!r:.60} has more than a word and {layout.dim} numbers"
                raise InputFileError(f"{name}: {cause}")
            yield list(map(unquote_to_bytes, words)), matrix
        return
    (metadata_path, words), row_count = _read_projector_words(path, name), 0
    for _, matrix in blocks:
        row_count += len(matrix)
        if row_count <= len(words):
            yield words[row_count - len(matrix) : row_count], matrix
    if row_count != len(words):
        vector_total, word_total = format_count(row_count, "vector"), format_count(len(words), "word")
        hint = "a metadata file has a header only if it has several columns"
        raise InputFileError(f"{name} has {vector_total}, but {metadata_path} has {word_total}", hint)

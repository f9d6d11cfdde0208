"""Parsing text rows of a word and its numbers, as word2vec, GloVe and fastText write them."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from qlsets.core.arrays import Floats
from qlsets.core.errors import InputFileError, format_count
from qlsets.core.threads import get_core_count, map_ahead
from qlsets.embeddings.formats.decimals import FIELD_WIDTH, parse_decimals

MAX_LINE_BYTES = 1 << 22
INTEGER_PATTERN = re.compile(rb"[-+]?\d+")
_PADDING = b"x" * (FIELD_WIDTH + 1)


class _ParsedLines(NamedTuple):
    """The rows in a block's first `line_count` lines. `error` describes the next line, if it is invalid."""

    words: list[bytes]
    matrix: Floats
    line_count: int
    error: str | None = None


def is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def count_numbers(line: bytes) -> int:
    """Count the numeric fields at the end of `line`, excluding its first field."""
    fields = line.split()[:0:-1]
    return next((index for index, field in enumerate(fields) if not is_number(field)), len(fields))


def _format_field(field: bytes) -> str:
    return repr(field[:40].decode(errors="replace") + ("..." if len(field) > 40 else ""))


def _parse_line(line: bytes, dim: int) -> tuple[bytes, list[float]]:
    fields = line.rsplit(None, dim)
    if len(fields) == dim and (indent := re.match(rb"(\s*)[ \t]", line)):
        fields.insert(0, indent[1])  # the word is whitespace or empty
    word, numbers = fields[0].strip() or fields[0], fields[1:]
    tokens = word.split()
    # "route 66" is a word, but "cat 0.1" means that the row has an extra number.
    has_extra_number = (
        len(tokens) > 1
        and is_number(tokens[-1])
        and (not INTEGER_PATTERN.fullmatch(tokens[-1]) or all(map(INTEGER_PATTERN.fullmatch, numbers)))
    )
    if len(numbers) < dim or has_extra_number:
        actual = format_count(count_numbers(line), "number")
        raise ValueError(f"the row of {_format_field(line.split()[0])} has {actual}, not {dim:,}")
    try:
        return word, list(map(float, numbers))
    except ValueError:
        invalid_field = next(field for field in numbers if not is_number(field))
        hint = "; write decimals with a point" if is_number(invalid_field.replace(b",", b".")) else ""
        expected = f"the row of {_format_field(word)} should end in {format_count(dim, 'number')}"
        raise ValueError(f"{expected}, but {_format_field(invalid_field)} is not a number{hint}") from None


def _parse_line_by_line(text: bytes, dim: int) -> _ParsedLines:
    words, vectors, message, line_count = [], [], None, 0
    for line in text.split(b"\n")[1:-1]:
        try:
            if len(line) > MAX_LINE_BYTES:
                raise ValueError(f"the line is longer than {MAX_LINE_BYTES >> 20} MB")
            if line.strip():
                word, vector = _parse_line(line, dim)
                words.append(word)
                vectors.append(np.array(vector, np.float32))
        except ValueError as error:
            message = str(error)
            break
        line_count += 1
    return _ParsedLines(words, np.array(vectors, np.float32).reshape(len(words), dim), line_count, message)


def _parse_vectorized(text: bytes, dim: int) -> _ParsedLines | None:
    """Parse all lines at once. Return None unless each is blank, or one field followed by `dim` numbers."""
    array = np.frombuffer(text, np.uint8)
    offsets = np.flatnonzero(array <= ord(" "))
    delimiters = array.take(offsets)
    control_indices = np.flatnonzero(delimiters != ord(" "))
    if delimiters[control_indices].tobytes().translate(None, b"\t\r\n"):
        return None
    newlines = offsets[control_indices[delimiters[control_indices] == ord("\n")]]
    starts, ends = offsets[:-1] + 1, offsets[1:]
    if not (is_nonempty := starts != ends).all():
        starts, ends = starts[is_nonempty], ends[is_nonempty]
    widths = np.diff(np.searchsorted(starts, newlines, side="right"))
    if np.any((widths != dim + 1) & (widths != 0)) or np.diff(newlines).max() > MAX_LINE_BYTES:
        return None

    values, is_unparsed = parse_decimals(array, starts, ends)
    is_unparsed[:: dim + 1] = False
    unparsed_indices = np.flatnonzero(is_unparsed)
    if len(unparsed_indices) > len(values) // 3:
        return None

    def get_fields(indices: slice | np.ndarray) -> list[bytes]:
        spans = zip(starts[indices].tolist(), ends[indices].tolist(), strict=True)
        return [text[start:end] for start, end in spans]

    try:
        values[unparsed_indices] = list(map(float, get_fields(unparsed_indices)))
    except ValueError:
        return None
    matrix = np.ascontiguousarray(values.reshape(-1, dim + 1)[:, 1:])
    return _ParsedLines(get_fields(slice(None, None, dim + 1)), matrix, len(newlines) - 1)


def _parse_block(text: bytes, dim: int) -> _ParsedLines:
    with np.errstate(over="ignore"):
        return _parse_vectorized(text, dim) or _parse_line_by_line(text, dim)


def iter_line_blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup `chunks` into complete lines, with a newline before each block and `_PADDING` after it."""
    remainder = b""
    for chunk in chunks:
        if end := chunk.rfind(b"\n") + 1:
            yield b"".join([b"\n", remainder, memoryview(chunk)[:end], _PADDING])
            remainder = b""
        remainder += chunk[end:]
        if len(remainder) > MAX_LINE_BYTES:
            break
    if remainder:
        yield b"\n" + remainder + b"\n" + _PADDING


def read_text_rows(
    chunks: Iterable[bytes], dim: int, name: str, line_number: int
) -> Iterator[tuple[list[bytes], Floats]]:
    """Yield blocks of words and vectors. `line_number` is that of the first line in `chunks`."""
    for block in map_ahead(
        partial(_parse_block, dim=dim), iter_line_blocks(chunks), min(4, get_core_count())
    ):
        yield block.words, block.matrix
        line_number += block.line_count
        if block.error:
            hint = "correct that line, or copy or download the file again if it is truncated"
            raise InputFileError(f"{name}, line {line_number:,}: {block.error}", hint)

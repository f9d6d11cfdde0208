"""Parsing regular delimited text with polars: each row is blank or of full width, and strictly quoted.

The result equals the csv module's. polars accepts short rows and stray quotes, so both are ruled out here.
"""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from qlsets.core.arrays import Ints
from qlsets.core.threads import get_core_count, map_ahead
from qlsets.io.reading import LineBlock, SourceFile, decompress_stream, open_raw, split_lines

# A polars call costs about a millisecond, so blocks are large. A longer line is left to the csv module.
_BLOCK_SIZE = 4 << 20
_QUOTE, _LINE_FEED, _CARRIAGE_RETURN = b'"\n\r'

# NamedTuple evaluates its annotations, which would import polars. An alias is evaluated lazily.
type _Frame = pl.DataFrame


class FrameBlock(NamedTuple):
    """A `RowBlock` whose cells are the text columns of `frame`."""

    frame: _Frame
    line_numbers: Sequence[int]
    progress: float
    has_apostrophes: bool

    @property
    def rows(self) -> list[list[str]]:
        return list(map(list, self.frame.iter_rows()))

    def slice_rows(self, rows: slice) -> FrameBlock:
        return self._replace(frame=self.frame[rows], line_numbers=self.line_numbers[rows])


def _has_bare_carriage_return(data: bytes) -> bool:
    if b"\r" not in data:
        return False
    codes = np.frombuffer(data, np.uint8)
    return bool(((codes[:-1] == _CARRIAGE_RETURN) & (codes[1:] != _LINE_FEED)).any())


def _is_strictly_quoted(codes: NDArray[np.uint8], quotes: Ints, separator: str) -> bool:
    """Whether each pair of `quotes` is bounded by separators, line endings, or the other half of a `""`."""
    boundary_mask = np.zeros(256, bool)
    boundary_mask[[ord(separator), _QUOTE, _LINE_FEED, _CARRIAGE_RETURN]] = True
    neighbors = codes.take(quotes[::2] - 1), codes.take(quotes[1::2] + 1)
    return len(quotes) % 2 == 0 and all(boundary_mask.take(side).all() for side in neighbors)


def _find_blank_rows(frame: pl.DataFrame, is_ascii: bool) -> NDArray[np.bool_]:
    blank_mask = np.ones(len(frame), bool)
    for column in frame.iter_columns():
        if str(column.min()) >= "!" and (is_ascii or str(column.max()) < "\x7f"):
            return np.zeros(len(frame), bool)
        # Python's `strip` also removes the four ASCII separators.
        cells = column.filter(blank_mask)
        blank_mask[blank_mask] = ~cells.str.contains(r"[^\s\x1c-\x1f]").to_numpy()
        if not blank_mask.any():
            break
    return blank_mask


def _parse_block(
    separator: str, width: int, allow_quotes: bool, block: tuple[bytes, float]
) -> tuple[FrameBlock | LineBlock, int] | None:
    """`block` has a header and whole lines, and the progress. Return None if it is irregular.

    Otherwise return its rows, with line numbers from 0, and its line count. If a pair of stray quotes may
    have merged rows, return the lines instead, for the caller to check.
    """
    data, progress = block
    codes, has_quotes = np.frombuffer(data, np.uint8), b'"' in data
    if not data.endswith(b"\n") or _has_bare_carriage_return(data):
        return None
    quotes = np.flatnonzero(codes == _QUOTE) if has_quotes else np.arange(0)
    if has_quotes and not (allow_quotes and _is_strictly_quoted(codes, quotes, separator)):
        return None
    try:
        frame = pl.read_csv(
            data,
            separator=separator,
            quote_char='"' if has_quotes else None,
            infer_schema=False,
            empty_string_is_null=False,
            extra_columns="raise",
        )
    except pl.exceptions.PolarsError:
        return None
    line_count, has_apostrophes = int(np.count_nonzero(codes == _LINE_FEED)) - 1, b"'" in data
    blank_mask = _find_blank_rows(frame, data.isascii())
    # polars rejects a long row, and gives a short one an empty last cell.
    if len(frame) == line_count and not blank_mask.any() and frame[:, -1].str.len_bytes().min():
        return FrameBlock(frame, range(line_count), progress, has_apostrophes), line_count
    line_ends = np.flatnonzero(codes == _LINE_FEED)
    # The line at which each row starts, and then `line_count`.
    starts = np.flatnonzero(quotes.searchsorted(line_ends) % 2 == 0)
    if len(starts) != len(frame) + 1:
        return None
    counts_by_line = np.diff(np.flatnonzero(codes == ord(separator)).searchsorted(line_ends))
    counts_by_row = np.add.reduceat(counts_by_line, starts[:-1])
    if has_quotes:
        quoted_counts = pl.sum_horizontal(pl.all().str.count_matches(separator, literal=True))
        counts_by_row -= frame.select(quoted_counts).to_series().to_numpy()
    if (counts_by_row != width - 1)[~blank_mask].any():
        return None
    if (np.minimum.reduceat(counts_by_line, starts[:-1]) >= width - 1)[np.diff(starts) > 1].any():
        # In a tab-delimited file, the check may turn off quoting for all later rows.
        lines = split_lines(data.decode())[1:]
        return None if separator == "\t" else (LineBlock(lines, 0, progress), line_count)
    offsets: Sequence[int] = range(line_count)
    if len(frame) < line_count or blank_mask.any():
        frame, offsets = frame.filter(~blank_mask), starts[:-1][~blank_mask].tolist()
    return FrameBlock(frame, offsets, progress, has_apostrophes), line_count


def _read_complete_rows(stream: BinaryIO) -> list[bytes]:
    """Read a block up to a line ending outside quotes, or up to twice `_BLOCK_SIZE`, in parts."""
    parts = [stream.read(_BLOCK_SIZE)]
    quote_count = np.count_nonzero(np.frombuffer(parts[0], np.uint8) == _QUOTE) if b'"' in parts[0] else 0
    remaining_size = _BLOCK_SIZE
    while line := stream.readline(remaining_size):
        parts.append(line)
        quote_count += line.count(b'"')
        remaining_size -= len(line)
        if quote_count % 2 == 0 or not remaining_size:
            return parts
    # The last line of a file may lack its line ending.
    return parts if parts[-1].endswith(b"\n") or not parts[0] else [*parts, b"\n"]


def read_regular_blocks(
    source: SourceFile, skipped_line_count: int, separator: str, width: int, allow_quotes: bool
) -> Generator[tuple[FrameBlock | LineBlock, int] | None]:
    """Yield the blocks of a UTF-8 file after its first lines, each with the number of its next line.

    The caller must stop at None, which is an irregular block.
    """
    # The header keeps polars from taking the first cell for a byte-order mark or for compressed data.
    header = (separator.join(map(str, range(width))) + "\n").encode()
    with open_raw(source.path, buffer_pipe=True) as file:
        stream, file_size = decompress_stream(file), os.fstat(file.fileno()).st_size

        def read_blocks() -> Iterator[tuple[bytes, float]]:
            while any(parts := _read_complete_rows(stream)):
                yield b"".join([header, *parts]), file.tell() / file_size if file_size else 0.0

        if _has_bare_carriage_return(
            b"".join(stream.readline(_BLOCK_SIZE) for _ in range(skipped_line_count))
        ):
            yield None
        start, parse_block = skipped_line_count + 1, partial(_parse_block, separator, width, allow_quotes)
        with closing(map_ahead(parse_block, read_blocks(), get_core_count())) as results:
            for result in results:
                yield result and (_shift_lines(result[0], start), start := start + result[1])


def _shift_lines(block: FrameBlock | LineBlock, first_line_number: int) -> FrameBlock | LineBlock:
    if isinstance(block, LineBlock):
        return block._replace(first_line_number=first_line_number)
    if isinstance(offsets := block.line_numbers, range):
        return block._replace(line_numbers=range(first_line_number, first_line_number + len(offsets)))
    return block._replace(line_numbers=[first_line_number + offset for offset in offsets])

"""The chunks that hold a column's cells, and their storage in memory or in a temporary file.

A chunk is a polars Series, or else a list or an array, which a word query can use without importing polars.
"""

import marshal
import mmap
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from qlsets.core.errors import QlsError
from qlsets.tables.cell_values import Cell, convert_to_cell, format_cell_text

# A table keeps this many bytes of packed cells in memory, and the rest in a file.
_MAX_IN_MEMORY_BYTES = 32 << 20
# A Series is costly to serialize, so a table keeps this many times as many bytes of those.
_SERIES_MEMORY_FACTOR = 8
_STRING_VIEW_BYTES = 16


class SpillStore:
    """Storage for a table's packed cells. It spills to an anonymous file, which is deleted with the table."""

    def __init__(self) -> None:
        self._total_bytes = self._series_bytes = 0
        self._file: IO[bytes] | None = None

    def store_bytes(self, data: bytes) -> Callable[[], bytes]:
        """Store `data`, and return a function that reads it."""
        self._total_bytes += len(data)
        if self._total_bytes <= _MAX_IN_MEMORY_BYTES:
            return lambda: data
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start = self._file.tell()
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            message = f"cannot store a large table in {tempfile.gettempdir()}: {error.strerror}"
            raise QlsError(message, "set TMPDIR to a directory with free space") from error
        return partial(self._read_range, start, start + len(data))

    def _read_range(self, start: int, stop: int) -> bytes:
        assert self._file
        # An mmap has no file position for threads or forks to race on, and closing it frees its pages.
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as view:
            return view[start:stop]

    def pack_chunk(self, chunk: Chunk) -> Chunk:
        if isinstance(chunk, _PackedChunk):
            return chunk
        if isinstance(chunk, np.ndarray):
            decode = partial(np.frombuffer, dtype=chunk.dtype)
            return _PackedChunk(len(chunk), self.store_bytes(chunk.tobytes()), decode)
        if isinstance(chunk, list):
            return _PackedChunk(len(chunk), self.store_bytes(marshal.dumps(chunk)), marshal.loads)
        if isinstance(chunk, SparseChunk):
            length, read_bytes = len(chunk), self.store_bytes(marshal.dumps(chunk.cells_by_row))
            return _PackedChunk(length, read_bytes, lambda data: SparseChunk(length, marshal.loads(data)))
        self._series_bytes += int(chunk.estimated_size()) + _STRING_VIEW_BYTES * len(chunk)
        if self._series_bytes <= _SERIES_MEMORY_FACTOR * _MAX_IN_MEMORY_BYTES:
            return chunk
        read_bytes = self.store_bytes(chunk.to_frame().write_ipc_stream(None).getvalue())
        return _PackedChunk(len(chunk), read_bytes, lambda data: pl.read_ipc_stream(data).to_series())


@dataclass(frozen=True)
class _PackedChunk:
    length: int
    read_bytes: Callable[[], bytes]
    decode: Callable[[bytes], Any]

    def __len__(self) -> int:
        return self.length


@dataclass(frozen=True)
class SparseChunk:
    """`length` cells, of which all but those in `cells_by_row` are None."""

    length: int
    cells_by_row: dict[int, Cell]

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Cell]:
        return map(self.cells_by_row.get, range(self.length))

    def __getitem__(self, sorted_rows: NDArray[np.intp]) -> SparseChunk:
        """Return the cells at `sorted_rows`, which may repeat, in time proportional to the stored cells."""
        stored_rows = list(self.cells_by_row)
        starts, stops = (sorted_rows.searchsorted(stored_rows, side).tolist() for side in ("left", "right"))
        row_ranges = zip(self.cells_by_row.values(), starts, stops, strict=True)
        cells_by_row = {row: cell for cell, start, stop in row_ranges for row in range(start, stop)}
        return SparseChunk(len(sorted_rows), cells_by_row)


type Chunk = list[Cell] | NDArray[Any] | SparseChunk | pl.Series | _PackedChunk


def is_series(value: object) -> bool:
    """Whether `value` is a polars Series. This does not import polars."""
    return type(value).__module__ == "polars.series.series"


def unpack_chunk(chunk: Chunk) -> Any:
    return chunk.decode(chunk.read_bytes()) if isinstance(chunk, _PackedChunk) else chunk


def widen_floats(series: pl.Series) -> pl.Series:
    """Convert to Float64 through the shortest decimal, so that a float32 0.7 equals the literal 0.7."""
    return (series if series.dtype == pl.Float64 else series.cast(pl.String)).cast(pl.Float64).fill_nan(None)


def read_cells(chunk: Chunk) -> Iterable[Cell]:
    """Return the cells of `chunk` as Python values. NaN is None."""
    values = unpack_chunk(chunk)
    if isinstance(values, np.ndarray):
        nan_mask = values != values
        values = (np.where(nan_mask, np.array(None), values) if nan_mask.any() else values).tolist()
    if isinstance(values, list | SparseChunk):
        return cast(Iterable[Cell], values)
    cells: list[Any] = (widen_floats(values) if values.dtype.is_float() else values).to_list()
    is_plain = values.dtype in (pl.String, pl.Boolean) or values.dtype.is_integer() or values.dtype.is_float()
    return cells if is_plain else map(convert_to_cell, cells)


def convert_to_series(chunk: Chunk, dtype: Any) -> pl.Series:
    """Return `chunk` as a nameless Series of `dtype`, which must be String or hold all its cells."""
    values = unpack_chunk(chunk)
    if isinstance(values, pl.Series) and values.dtype == dtype:
        return values.alias("")
    if isinstance(values, np.ndarray) and dtype != pl.String:
        return pl.Series(values, nan_to_null=True).cast(dtype)
    cells = list(read_cells(values))
    try:
        return pl.Series(cells, dtype=dtype, strict=dtype != pl.Float64)
    except TypeError, UnicodeError:
        # The cells have mixed types, or came from JSON with an unpaired surrogate, which UTF-8 cannot encode.
        texts = (format_cell_text(cell).encode(errors="backslashreplace").decode() for cell in cells)
        return pl.Series([text or None for text in texts], dtype=pl.String)

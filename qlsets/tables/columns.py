"""A table's column: its original cells, and the typed values that they represent."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy import pandas
lazy import polars as pl

from qlsets.core.arrays import Floats
from qlsets.tables.cell_values import (
    CELL_TYPES,
    MISSING_MARKERS,
    Cell,
    TypedText,
    convert_to_cell,
    format_cell_text,
    format_without_mark,
)
from qlsets.tables.chunks import (
    Chunk,
    SparseChunk,
    SpillStore,
    convert_to_series,
    is_series,
    read_cells,
    unpack_chunk,
    widen_floats,
)
from qlsets.tables.inference import ContentType, TextType, clean_texts, infer_text_type, normalize_labels

_TYPES_BY_DTYPE_KIND: dict[str, type] = {"f": float, "i": int, "u": int, "b": bool}
_TYPE_SAMPLE_SIZE = 100
# Adjacent integers of this magnitude or more round to the same float.
MAX_EXACT_INTEGER = 2**53


def _get_series_types(dtype: Any) -> list[type]:
    if dtype.is_integer() or dtype.is_float():
        return [int if dtype.is_integer() else float]
    if dtype.is_nested():
        return [str, list]
    return [bool] if dtype == pl.Boolean else [] if dtype == pl.Null else [str]


class Cells:
    """An immutable column, in chunks. Iterating gives the original cells, and `series` has their values.

    Args:
        chunks: In an array, NaN is an empty cell.
        types: The types of the cells. It includes `list` if some texts were converted from lists or mappings,
            and `datetime.date` if some were converted from dates.
        delimiter: That of the delimited file that held the cells; "" for a workbook; None for a source with
            its own missing values. Only a delimited file's texts are exported as numbers or dates.
        dtype: The polars type of the chunks, if they are Series.
    """

    def __init__(
        self, chunks: Iterable[Chunk], types: Iterable[type], delimiter: str | None = None, dtype: Any = None
    ) -> None:
        self.chunks = tuple(filter(len, chunks))
        self.types = frozenset(types) - {type(None)}
        self.delimiter, self.dtype = delimiter, dtype
        self._length = sum(map(len, self.chunks))
        # The column that these cells were selected from. It determines their type.
        self._source: Cells | None = None
        # The same cells as a pandas Series, if they came from one whose dtype `to_pandas` must restore.
        self.pandas_series: Any = None

    @staticmethod
    def from_values(values: Iterable[Any], delimiter: str | None = None) -> Cells:
        """Copy a list, an array or a polars Series."""
        if isinstance(values, Cells):
            return values
        if is_series(values):
            series: Any = values
            return Cells([series.clone()], _get_series_types(series.dtype), delimiter, series.dtype)
        is_array = isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype != np.uint64
        if isinstance(values, np.ndarray) and is_array and values.dtype.kind in _TYPES_BY_DTYPE_KIND:
            return Cells([values.copy()], [_TYPES_BY_DTYPE_KIND[values.dtype.kind]])
        cells = values.tolist() if hasattr(values, "tolist") else list(values)
        if not (types := set(map(type, cells))) <= CELL_TYPES:
            if TypedText in types:
                types = {type(getattr(cell, "value", cell)) for cell in cells}
            markers: set[type] = {list} if types & {list, dict, tuple, np.ndarray} else set()
            markers |= {datetime.date for cls in types if issubclass(cls, datetime.date)}
            cells = list(map(convert_to_cell, cells))
            types = set(map(type, cells)) | markers
        if int in types and str not in types:
            # Integers that fit no numeric type are read from their text, as codes.
            limit = MAX_EXACT_INTEGER if float in types else 2**63
            if any(abs(cell) >= limit for cell in cells if type(cell) is int):
                types.add(str)
        return Cells([cells], types, delimiter)

    @staticmethod
    def concat(columns: Sequence[Cells]) -> Cells:
        filled = [column for column in columns if column.types] or columns
        dtypes = {column.dtype for column in filled}
        delimiters = [column.delimiter for column in filled if column.delimiter is not None]
        result = Cells(
            chain.from_iterable(column.chunks for column in columns),
            chain.from_iterable(column.types for column in columns),
            # One file that may have decimal commas makes `1.200` ambiguous in the whole column.
            ";" if ";" in delimiters else next(iter(delimiters), None),
            dtypes.pop() if len(dtypes) == 1 else None,
        )
        if len(sources := {column._source for column in filled}) == 1:
            result._source = sources.pop()
        parts = [column.pandas_series for column in columns if len(column)]
        if parts and all(part is not None for part in parts):
            result.pandas_series = pandas.concat(parts, ignore_index=True)
        return result

    def _replace_chunks(self, chunks: Iterable[Chunk]) -> Cells:
        cells = Cells(chunks, self.types, self.delimiter, self.dtype)
        cells._source = self._source
        return cells

    def scatter_rows(self, row_indices: Iterable[int], row_count: int) -> Cells:
        """Return a sparse column of `row_count` cells: these at `row_indices`, and None elsewhere."""
        return Cells([SparseChunk(row_count, dict(zip(row_indices, self, strict=True)))], self.types)

    @property
    def has_nested_values(self) -> bool:
        """Whether some cells are the JSON of lists or mappings."""
        return list in self.types

    def pack_chunks(self, store: SpillStore) -> Cells:
        cells = self._replace_chunks(map(store.pack_chunk, self.chunks))
        cells.pandas_series = self.pandas_series
        return cells

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(read_cells, self.chunks))

    def __reduce__(self) -> tuple[Any, ...]:
        # A selection is pickled with its type, and without the other rows of its source.
        state = {"text_type": self.text_type} if self._source is not None else None
        return Cells, (list(map(unpack_chunk, self.chunks)), self.types, self.delimiter, self.dtype), state

    @cached_property
    def chunk_offsets(self) -> NDArray[np.intp]:
        """The row at which each chunk starts, and then the length."""
        return np.cumsum([0, *map(len, self.chunks)])

    def take_rows(self, rows: ArrayLike) -> Cells:
        """Return the cells at the indices `rows`, in that order. The index -1 gives an empty cell."""
        row_indices = np.asarray(rows, np.intp)
        if (row_indices[1:] < row_indices[:-1]).any() or row_indices.min(initial=0) < 0:
            cells = self._replace_chunks([self._gather_unsorted(row_indices)])
        else:
            cells = self._replace_chunks(self._iter_selections(row_indices))
        if self._is_textual:
            cells._source = self if self._source is None else self._source
        if self.pandas_series is not None and row_indices.min(initial=0) >= 0:
            cells.pandas_series = self.pandas_series.iloc[row_indices]
        return cells

    def _iter_selections(self, sorted_rows: NDArray[np.intp]) -> Iterator[Chunk]:
        """Yield the cells at `sorted_rows`, reading only the chunks that have them."""
        boundaries, store = np.searchsorted(sorted_rows, self.chunk_offsets), SpillStore()
        for selection_index, chunk_index in enumerate(np.flatnonzero(np.diff(boundaries)).tolist()):
            chunk = unpack_chunk(self.chunks[chunk_index])
            start, stop = boundaries[chunk_index : chunk_index + 2]
            offsets = sorted_rows[start:stop] - self.chunk_offsets[chunk_index]
            selection = (
                list(map(chunk.__getitem__, offsets.tolist())) if isinstance(chunk, list) else chunk[offsets]
            )
            yield store.pack_chunk(selection) if selection_index else selection

    def _gather_unsorted(self, rows: NDArray[np.intp]) -> Chunk:
        row_mask, is_empty = np.zeros(len(self), bool), rows < 0
        row_mask[rows[~is_empty]] = True
        selection = self._replace_chunks(self._iter_selections(np.flatnonzero(row_mask)))
        # The index -1 selects an empty cell that is appended to the selection.
        indices = np.append(row_mask.cumsum() - 1, -1)[rows]
        if self.dtype is not None or (self.types == {str} and any(map(is_series, self.chunks))):
            return selection._load_series().extend_constant(None, 1).gather(indices)
        if self.types == {float}:
            return np.append(selection._load_floats(), np.nan).take(indices)
        cells: list[Cell] = np.fromiter(chain(selection, [None]), object)[indices].tolist()
        return cells

    @property
    def _is_textual(self) -> bool:
        """Whether the values must be parsed from the cells' text."""
        if self.dtype is not None and self.dtype in (pl.Date, pl.Datetime):
            return False
        return not (self.types <= {int, float} or self.types == {bool})

    def _load_series(self) -> pl.Series:
        """Return the cells unparsed."""
        if (dtype := self.dtype) is None:
            dtypes = {frozenset({bool}): pl.Boolean, frozenset({int}): pl.Int64}
            dtype = pl.String if self._is_textual else dtypes.get(self.types, pl.Float64)
        parts = [convert_to_series(chunk, dtype) for chunk in self.chunks]
        return pl.concat(parts, rechunk=False) if parts else pl.Series(dtype=dtype)

    def _load_floats(self) -> Floats:
        chunks = map(unpack_chunk, self.chunks)
        arrays = [chunk if isinstance(chunk, np.ndarray) else list(read_cells(chunk)) for chunk in chunks]
        return np.concatenate([np.zeros(0), *(np.asarray(array, float) for array in arrays)])

    def to_texts(self) -> pl.Series:
        """Return each cell as written."""
        parts = [convert_to_series(chunk, pl.String) for chunk in self.chunks]
        return pl.concat(parts, rechunk=False) if parts else pl.Series(dtype=pl.String)

    def to_numerals(self) -> pl.Series:
        """As `to_texts`, but a float among texts is written so that either decimal mark reads it alike."""
        if not {float, str} <= self.types:
            return self.to_texts()
        return convert_to_series(
            [format_without_mark(cell) if type(cell) is float else cell for cell in self], pl.String
        )

    def _load_inference_texts(self) -> pl.Series:
        # Without commas the mark is a point, and 1.1 must stay as written to reveal the code "1.10".
        texts = self.to_texts()
        return self.to_numerals() if float in self.types and texts.str.contains(",").any() else texts

    @cached_property
    def text_type(self) -> TextType | None:
        """How the cells' text is parsed. None if the cells are numbers, truth values or dates already."""
        if not self._is_textual:
            return None
        if self._source is not None:
            return self._source.text_type
        texts = (format_cell_text(cell).strip() for cell in self)
        sample = islice((text for text in texts if text.lower() not in MISSING_MARKERS), _TYPE_SAMPLE_SIZE)
        text_type, values = infer_text_type(list(sample), self._load_inference_texts, self.delimiter)
        if values is not None:
            self._values = values
        return text_type

    @property
    def content_type(self) -> ContentType:
        if self.text_type:
            return self.text_type.content_type
        if self.types <= {int, float}:
            return "numbers" if self.types else "nothing"
        return "truth values" if self.types == {bool} else "dates"

    @property
    def is_integer(self) -> bool:
        return self.text_type.is_integer if self.text_type else self.types == {int}

    @property
    def is_code(self) -> bool:
        return self.text_type is not None and self.text_type.is_code

    @property
    def has_zones(self) -> bool:
        return bool(self.text_type.zone if self.text_type else getattr(self.dtype, "time_zone", None))

    @cached_property
    def _values(self) -> pl.Series:
        if self.text_type and self.text_type.content_type == "numbers":
            return self.text_type.parse_texts(self.to_numerals())
        if self.text_type:
            is_label = self.text_type.content_type == "text" and self.delimiter is not None
            return self.text_type.parse_texts(
                normalize_labels(self.to_texts()) if is_label else self.to_texts()
            )
        series = self._load_series()
        if series.dtype == pl.Datetime:
            return series.dt.replace_time_zone(None).dt.cast_time_unit("us")
        if series.dtype.is_integer() and series.dtype not in (pl.UInt64, pl.Int128):
            return series.cast(pl.Int64)
        return widen_floats(series) if series.dtype.is_float() or series.dtype == pl.Null else series

    @property
    def series(self) -> pl.Series:
        """The typed values, with null for an empty cell. Codes are text, and times are local."""
        return (clean_texts(self.to_texts()) if self.is_code else self._values).clone()

    def to_instants(self) -> pl.Series:
        """Return dates as datetimes, in UTC if they have zones."""
        if self.has_zones and self.text_type:
            return self.text_type.parse_texts(self.to_texts(), in_utc=True)
        series = self._load_series() if self.has_zones else self._values
        return series.dt.epoch("us").cast(pl.Datetime("us"))

    def to_numbers(self) -> Floats:
        """Return NaN for an empty or infinite cell, 1 for true, and days since 1970 for a date."""
        if self.content_type == "dates":
            numbers: Floats = self.to_instants().dt.epoch("us").to_numpy() / 86_400e6
        elif self.dtype is None and not self._is_textual:
            numbers = self._load_floats()
        else:
            numbers = self._values.cast(pl.Float64).to_numpy(writable=True)
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    @property
    def is_exported_as_written(self) -> bool:
        """Whether a format with types receives the cells, and not the values that were parsed from them."""
        if not self.delimiter and self.types <= {str, list}:
            # A workbook's empty cell is read as "", and must be exported as null.
            return self.delimiter is None or self.content_type not in ("text", "nothing")
        return self.text_type is None or not self.text_type.is_lossless

    def to_export_series(self) -> pl.Series:
        """Return the column for a format with types. A source that had types keeps them."""
        if self.is_exported_as_written:
            return self.series if self.delimiter and self.is_code else self._load_series()
        if self.text_type and self.text_type.content_type == "text":
            return self.text_type.parse_texts(self.to_texts())
        is_utc = self.text_type is not None and self.text_type.zone == "utc"
        return self._values.dt.replace_time_zone("UTC") if is_utc else self.series

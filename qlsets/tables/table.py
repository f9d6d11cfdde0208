"""Immutable tables of named columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas
lazy import polars as pl

from qlsets.core.errors import QlsError, format_list, require_extra, suggest_choice
from qlsets.tables.cell_values import Cell
from qlsets.tables.chunks import SpillStore
from qlsets.tables.columns import Cells
from qlsets.tables.frames import convert_polars_series, convert_to_pandas_series
from qlsets.tables.origins import RowOrigin
from qlsets.text.normalization import fold_case

type Row = tuple[Cell, ...]

# The start and end of a word in a row's text, and its contribution to the score.
type Highlight = tuple[int, int, float]
_CHUNK_ROW_COUNT = 16_384


def normalize_column_name(name: str) -> str:
    """Return the key under which `Review Text` and `review_text` are the same column."""
    return re.sub(r"[\s_-]+", "", fold_case(name))


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Return `names` with the suffix `_2`, `_3` and so on added to duplicates."""
    last_suffixes: dict[str, int] = {}
    for name in names:
        unique_name = name
        while unique_name in last_suffixes:
            last_suffixes[name] += 1
            unique_name = f"{name}_{last_suffixes[name]}"
        last_suffixes[unique_name] = 1
    return list(last_suffixes)


class Table:
    """Columns of plain Python values. Iterating gives a dict for each row; None is an empty cell.

    Args:
        columns: The column names.
        cells: The values of each column.
        origin: Where the rows came from. By default, they are related to no other table.
        highlights: Each row's `Highlight`s as JSON. They are not saved.
        measure_name: The quantity that a summary measured. It is not saved.

    Raises:
        QlsError: `columns` and `cells` differ in length, or the columns differ in row count.
    """

    def __init__(
        self,
        columns: Iterable[str],
        cells: Iterable[Iterable[Any]],
        *,
        origin: RowOrigin | None = None,
        highlights: Cells | None = None,
        measure_name: str = "",
    ) -> None:
        self.columns = tuple(columns)
        self.cells = tuple(map(Cells.from_values, cells))
        self.highlights, self.measure_name = highlights, measure_name
        row_counts = {len(cells) for cells in (*self.cells, highlights) if cells is not None}
        row_counts |= set() if origin is None else {len(origin.rows)}
        if len(self.columns) != len(self.cells) or len(row_counts) > 1:
            raise QlsError("a table needs a name for each column, and columns of one length")
        self._row_count = max(row_counts, default=0)
        self.origin = origin or RowOrigin(object(), range(self._row_count))

    @staticmethod
    def from_columns(**columns: Iterable[Any]) -> Table:
        """Build a table from `columns`: lists or arrays of equal length, by name."""
        return Table(columns, columns.values())

    @staticmethod
    def from_rows(columns: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Table:
        return Table(columns, zip(*rows, strict=True) if rows else [[] for _ in columns])

    @staticmethod
    def from_polars(frame: pl.DataFrame) -> Table:
        """Build a table from a polars DataFrame, whose column types it keeps.

        Raises:
            QlsError: A column has a date outside the years 1 to 9999.
        """
        return Table(frame.columns, map(convert_polars_series, frame.get_columns()))

    @staticmethod
    def concat(parts: Iterable[Table]) -> Table:
        """Concatenate the rows of the tables `parts` in bounded memory. Missing cells are None."""
        store, row_count = SpillStore(), 0
        columns: dict[str, list[Cells]] = {}
        origins: list[RowOrigin] = []
        for table in parts:
            table_columns = dict(zip(table.columns, table.cells, strict=True))
            for name in table_columns:
                if name not in columns:
                    columns[name] = [_make_empty_column(row_count)]
            for name, chunks in columns.items():
                chunks.append(
                    table_columns[name].pack_chunks(store)
                    if name in table_columns
                    else _make_empty_column(len(table))
                )
            origins.append(table.origin)
            row_count += len(table)
        origin = RowOrigin.concat(origins) if columns or row_count else None
        return Table(columns, map(Cells.concat, columns.values()), origin=origin)

    def replace_columns(self, columns: Iterable[str], cells: Iterable[Iterable[Any]]) -> Table:
        """Return a table of the same rows, with their origin and highlights, and these columns."""
        return Table(
            columns, cells, origin=self.origin, highlights=self.highlights, measure_name=self.measure_name
        )

    def extract_column(self, name: str, new_name: str) -> Table:
        """Return the column `name` alone, as `new_name`. The other columns still serve to check alignment."""
        table = self.replace_columns([new_name], [self.get_column(name)])
        table.origin = replace(self.origin, parent=self)
        return table

    def concat_columns(self, other: Table) -> Table:
        """Return this table's columns and then those of `other`. A duplicate name gets a numeric suffix."""
        return Table(
            deduplicate_names(self.columns + other.columns),
            self.cells + other.cells,
            origin=other.origin
            if self.origin.index is None and other.origin.index is not None
            else self.origin,
            highlights=self.highlights if other.highlights is None else other.highlights,
            measure_name=other.measure_name or self.measure_name,
        )

    def select_columns(self, columns: Sequence[str]) -> Table:
        return self.replace_columns(columns, map(self.get_column, columns))

    def take_rows(self, rows: ArrayLike) -> Table:
        """Return the rows at the 0-based indices `rows`, in that order. The index -1 gives an empty row."""
        rows = np.asarray(rows, np.intp)
        return Table(
            self.columns,
            [cells.take_rows(rows) for cells in self.cells],
            origin=self.origin.take_rows(rows),
            highlights=None if self.highlights is None else self.highlights.take_rows(rows),
            measure_name=self.measure_name,
        )

    def iter_chunks(self) -> Iterator[Table]:
        """Yield consecutive chunks of rows that are small enough to unpack. An empty table yields itself."""
        chunk_offsets = {*range(0, len(self), _CHUNK_ROW_COUNT), len(self)}
        chunk_offsets.update(*(cells.chunk_offsets.tolist() for cells in self.cells))
        if len(chunk_offsets) <= 2:
            return iter([self])
        return (self.take_rows(np.arange(start, stop)) for start, stop in pairwise(sorted(chunk_offsets)))

    def rows(self) -> Iterator[Row]:
        """Iterate over the rows as tuples."""
        return zip(*self.cells, strict=True)

    def find_column_index(self, column: str) -> int | None:
        """Prefer the exact name. Otherwise ignore letter case, spaces, `_` and `-`, if one column matches."""
        if column in self.columns:
            return self.columns.index(column)
        key = normalize_column_name(column)
        indices = [index for index, name in enumerate(self.columns) if normalize_column_name(name) == key]
        return indices[0] if len(indices) == 1 else None

    def get_column_index(self, column: str) -> int:
        if (index := self.find_column_index(column)) is None:
            hint = suggest_choice(column, self.columns) or f"its columns are {format_list(self.columns, 30)}"
            raise QlsError(f"the table has no column {column}", hint)
        return index

    def get_column(self, name: str) -> Cells:
        return self.cells[self.get_column_index(name)]

    def __getitem__(self, key: str | int | slice) -> Any:
        """Return a column as a list, a row as a dict, or a slice of the rows as a table.

        Raises:
            QlsError: `key` is not a column name, a row index in range or a slice.
        """
        if isinstance(key, str):
            return list(self.get_column(key))
        if isinstance(key, slice):
            return self.take_rows(np.arange(*key.indices(len(self))))
        if not isinstance(key, int | np.integer):
            raise QlsError("a table takes a column's name, a row's number or a slice in brackets")
        if not -len(self) <= key < len(self):
            raise QlsError(f"the table has no row {key}", f"rows count from 0, and it has {len(self):,}")
        return next(iter(self.take_rows([key % len(self)])))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows())

    def __len__(self) -> int:
        return self._row_count

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The Arrow PyCapsule interface, through which pandas, polars and DuckDB read a table."""
        return self.to_polars().__arrow_c_stream__(requested_schema)

    def to_polars(self) -> pl.DataFrame:
        """Return a polars DataFrame with typed columns."""
        names = deduplicate_names(self.columns)
        return pl.DataFrame(dict(zip(names, map(Cells.to_export_series, self.cells), strict=True)))

    def to_pandas(self) -> Any:
        """Return a DataFrame with typed columns. Rows that came from pandas keep their index.

        Raises:
            QlsError: pandas is not installed.
        """
        require_extra("pandas", "pandas")
        frame = pandas.DataFrame(dict(enumerate(map(convert_to_pandas_series, self.cells))))
        if self.origin.index is not None and self.cells:
            frame.index = self.origin.index.copy()
        return frame.set_axis(list(self.columns), axis=1)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<Table: {', '.join(self.columns)}>"


def _make_empty_column(length: int) -> Cells:
    return Cells([np.broadcast_to(np.nan, length)], [])

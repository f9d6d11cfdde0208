"""A table's column as a value, its conversions, and the alignment of columns from two tables."""

from typing import Any, NamedTuple, NewType

import numpy as np
lazy import polars as pl

from qlsets.core.arrays import Floats
from qlsets.core.errors import QlsError, format_count
from qlsets.language.runtime.arithmetic import UNKNOWN
from qlsets.tables.columns import Cells
from qlsets.tables.dates import find_date_formats, find_invalid_date
from qlsets.tables.inference import ContentType as ContentType
from qlsets.tables.inference import clean_texts, normalize_numerals
from qlsets.tables.table import Table
lazy from qlsets.tables.matching import match_rows

_MAX_NAME_LENGTH = 80


def _truncate_name(name: str) -> str:
    return name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - 1] + "…"


class Column(NamedTuple):
    """One column of `table`. Python and the display receive a computed one-row column as a scalar."""

    table: Table
    name: str
    is_computed: bool = False

    @staticmethod
    def from_cells(name: str, cells: Any, is_computed: bool = False) -> Column:
        name = _truncate_name(name)
        return Column(Table([name], [cells]), name, is_computed)

    def derive(self, name: str, cells: Any) -> Column:
        """Return a computed column of the same rows. Its table keeps the stored columns of this one's."""
        name = _truncate_name(name)
        columns = dict(zip(self.table.columns, self.table.cells, strict=True))
        if self.is_computed:
            del columns[self.name]
        columns[name] = cells
        return Column(self.table.replace_columns(columns, columns.values()), name, is_computed=True)

    def __reduce__(self) -> tuple[Any, ...]:
        # The pickle must not include the table's other columns.
        return Column, (self.table.select_columns([self.name]), self.name, self.is_computed)

    @property
    def cells(self) -> Cells:
        return self.table.get_column(self.name)

    @property
    def content_type(self) -> ContentType:
        return self.cells.content_type

    def to_series(self) -> pl.Series:
        """Return the typed values, with null for an empty cell. Codes are text, and times are local."""
        return self.cells.series.alias(self.name)

    def to_numbers(self, allow_dates: bool = False) -> Floats:
        """Return NaN for an empty cell, 1 for true, and days since 1970 for a date."""
        if self.content_type == "text" or (self.content_type == "dates" and not allow_dates):
            raise self.build_type_error("numbers")
        return self.cells.to_numbers()

    def to_truths(self) -> Floats:
        """Return 1 for true, 0 for false and `UNKNOWN` for an empty cell."""
        if self.content_type != "truth values" and (
            self.content_type == "text" or not np.isnan(self.cells.to_numbers()).all()
        ):
            raise self.build_type_error("truth values")
        return np.nan_to_num(self.cells.to_numbers(), nan=UNKNOWN)

    def to_scalar(self, expected: ContentType) -> Any:
        """Return the number or truth value of a one-row column."""
        if len(self.cells) != 1:
            actual = f"the column {self.name} has {format_count(len(self.cells), 'row')}"
            hint = "mean(), min(), max() and count() turn a column into a number"
            raise QlsError(f"{actual}, not one {expected.removesuffix('s')}", hint)
        is_numeric = expected == "numbers"
        value = (self.to_numbers() if is_numeric else self.to_truths()).item()
        if np.isnan(value) or (value == UNKNOWN and not is_numeric):
            raise QlsError(f"the column {self.name} is empty")
        return bool(value) if not is_numeric else int(value) if self.cells.is_integer else value

    def build_type_error(self, expected: ContentType) -> QlsError:
        """Name the actual content type and, for text, the first cell that is not of the `expected` type."""
        actual, hint = self.content_type, None
        if expected == "truth values":
            hint = f"compare it with {'a number' if actual == 'numbers' else 'a text in quotes'}"
        elif actual == "text" and len(self.cells):
            hint = self._explain_text(expected)
        elif actual == "numbers":
            hint = f'for seconds since 1970, write date({self.name}, format="unix"); for 20240131, "%Y%m%d"'
        elif "dates" in (actual, expected):
            hint = 'an ISO date is written "2024-01-31"'
        return QlsError(f"the column {self.name} holds {actual}, not {expected}", hint)

    def describe_cell(self, row_index: int) -> str:
        text = str(next(iter(self.cells.take_rows([row_index]))))
        return f'row {row_index + 1:,} holds "{text[:_MAX_NAME_LENGTH]}"'

    def _explain_text(self, expected: ContentType) -> str:
        texts = clean_texts(self.cells.to_texts())
        first_index = texts.is_not_null().index_of(True) or 0
        if texts.null_count() < len(texts) and len(find_date_formats(texts)) > 1:
            separator = next((char for char in texts[first_index] if char in "/.-"), "/")
            conversion = 'date(x, format="%d/%m/%Y") or "%m/%d/%Y"'.replace("/", separator)
            return f"{self.describe_cell(first_index)}, whose day may be first or second: use {conversion}"
        if expected == "dates" or find_invalid_date(texts.slice(first_index, 1)) is None:
            index = find_invalid_date(texts) or first_index
            return f'{self.describe_cell(index)}; convert another spelling as in date(x, format="%d.%m.%y")'
        is_invalid = normalize_numerals(texts, ".").is_null() & normalize_numerals(texts, ",").is_null()
        if (invalid_index := (is_invalid & texts.is_not_null()).index_of(True)) is not None:
            return self.describe_cell(invalid_index)
        cell = self.describe_cell(texts.str.contains("[.,]").index_of(True) or first_index)
        return f'{cell}, whose decimal mark is ambiguous: use number(x, decimal=".") or decimal=","'


# A column parameter that also accepts a list, an array or a Series from Python.
Series = NewType("Series", Column)


def convert_to_column(value: Column | float | str) -> Column:
    """Convert a scalar to a one-row column that is named after it."""
    if isinstance(value, Column):
        return value
    return Column.from_cells(f'"{value}"' if isinstance(value, str) else str(value).lower(), [value])


def align_to_table(table: Table, column: Column, label: str = "the table") -> Column:
    """Return `column` for the rows of `table`, which errors call `label`. One row is broadcast.

    Two selections from one source match by row, and a row that `column` lacks is empty. Other tables match by
    position, unless they share a unique column in different orders, which is an error.
    """
    rows: Any = np.zeros(len(table), np.intp)
    if len(column.table) != 1:
        rows = match_rows(table, column.table, (label, column.name), {label} & {column.name})
    if rows is None:
        return column
    source = column.table.select_columns([column.name]) if len(column.table) == 1 else column.table
    aligned = source.take_rows(rows)
    return column._replace(table=Table(aligned.columns, aligned.cells, origin=table.origin))


def align_columns(*columns: Column, broadcast: bool = True) -> list[Column]:
    """Return `columns` for the rows of the first that has not exactly one row: see `align_to_table`.

    Without `broadcast`, a one-row column is returned unchanged.
    """
    first = next((column for column in columns if len(column.table) != 1), None)
    return [
        column
        if first is None or (len(column.table) == 1 and not broadcast)
        else align_to_table(first.table, column, first.name)
        for column in columns
    ]

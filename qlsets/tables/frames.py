"""Converting a column from polars, and to pandas or to typed Python values."""

import json
from collections.abc import Iterable
from typing import Any

lazy import pandas
lazy import polars as pl

from qlsets.core.errors import QlsError, require_extra
from qlsets.tables.cell_values import Cell
from qlsets.tables.chunks import read_cells
from qlsets.tables.columns import MAX_EXACT_INTEGER, Cells

# The days since 1970 of 0001-01-01 and 9999-12-31, which bound Python's dates.
_MIN_DAY, _MAX_DAY = -719_162, 2_932_896
_UNITS_PER_DAY = {None: 1, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def convert_polars_series(series: pl.Series) -> Cells:
    dtype: Any = series.dtype
    if dtype.is_extension():
        series = series.ext.storage()
        if dtype.ext_name() == "pandas.period":
            require_extra("pandas", "pandas")
            frequency = json.loads(dtype.ext_metadata())["freq"]
            periods = [None if n is None else str(pandas.Period(ordinal=n, freq=frequency)) for n in series]
            return Cells.from_values(periods)
    elif dtype in (pl.Date, pl.Datetime):
        ticks, scale = (
            series.to_physical().drop_nulls().to_numpy(),
            _UNITS_PER_DAY[getattr(dtype, "time_unit", None)],
        )
        if len(ticks) and not _MIN_DAY <= int(ticks.min()) // scale <= int(ticks.max()) // scale <= _MAX_DAY:
            message = f"the column {series.name} has a date outside the years 1 to 9999"
            raise QlsError(message, "replace such dates, which include infinity, with null")
    return Cells.from_values(series.to_list() if dtype == pl.Object else series)


def convert_to_pandas_series(cells: Cells) -> Any:
    """Return a Series with a default index. polars' own conversion would require pyarrow."""
    if cells.pandas_series is not None:
        return cells.pandas_series.reset_index(drop=True).copy()
    if cells.dtype is None and cells.types <= {int, float} and cells.types != {int}:
        return pandas.Series(list(cells), dtype=float)
    if cells.dtype is None and cells.is_exported_as_written and not cells.delimiter and cells.types != {int}:
        return pandas.Series(
            list(cells), dtype="boolean" if cells.types == {bool} and None in cells else None
        )
    series = cells.to_export_series()
    dtype: Any = series.dtype
    if dtype in (pl.Date, pl.Datetime):
        times = pandas.Series(series.dt.epoch("us").cast(pl.Datetime("us")).to_numpy())
        zone = getattr(dtype, "time_zone", None)
        return times.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else times
    if series.null_count() and dtype == pl.Boolean:
        return pandas.Series(series.to_list(), dtype="boolean")
    if (
        series.null_count()
        and dtype.is_integer()
        and (series.cast(pl.Float64).abs() >= MAX_EXACT_INTEGER).any()
    ):
        return pandas.Series(series.to_list(), dtype="UInt64" if dtype.is_unsigned_integer() else "Int64")
    if dtype.is_integer() or dtype.is_float() or dtype == pl.Boolean:
        return pandas.Series(series.to_numpy(writable=True))
    return pandas.Series(series.to_list(), dtype="category" if dtype in (pl.Categorical, pl.Enum) else None)


def iter_typed_cells(cells: Cells) -> Iterable[Cell]:
    """Return the cells for JSON or a workbook. A delimited file's are parsed, with dates as ISO 8601."""
    return read_cells(cells.to_export_series()) if cells.delimiter else cells

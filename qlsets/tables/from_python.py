"""Tables from the values of Python programs: DataFrames, Series, Arrow data and lists."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np
lazy import polars as pl

from qlsets.core.errors import QlsError
from qlsets.tables.columns import Cells
from qlsets.tables.frames import convert_polars_series
from qlsets.tables.origins import RowOrigin
from qlsets.tables.table import Table, deduplicate_names

MAX_COLUMNS = 16_384
_CHUNK_ROW_COUNT = 4096
# Records that fill less than this fraction of their table's cells are stored in sparse columns.
_MIN_DENSITY = 0.125


def convert_python_table(value: Any) -> Table:
    """Copy every row of `value`. A Series or a list of texts is the column `text`. NaN becomes None."""
    if isinstance(value, Table):
        return value
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.DataFrame | pandas.Series):
        frame = value.to_frame("text") if value.ndim == 1 else value
        columns = [_convert_series(column) for _, column in frame.items()]
        origin = RowOrigin(object(), range(len(frame)), frame.index.copy())
        return Table(deduplicate_names(map(str, frame.columns)), columns, origin=origin)
    return Table.concat(_convert_to_chunks(value))


def is_arrow_table(value: object) -> bool:
    """Whether `value` exports an Arrow stream of rows. A Series or a chunked array exports one column."""
    cls = type(value)
    return hasattr(cls, "__arrow_c_stream__") and not (hasattr(cls, "dtype") or hasattr(cls, "num_chunks"))


def convert_records(records: list[Mapping[Any, Any]]) -> Table:
    keys = dict.fromkeys(chain.from_iterable(records))
    if len(keys) > MAX_COLUMNS:
        raise QlsError(f"the rows have more than {MAX_COLUMNS:,} different keys")
    names = deduplicate_names(map(str, keys))
    if sum(map(len, records)) >= _MIN_DENSITY * len(keys) * len(records):
        return Table(names, [_convert_values([row.get(key) for row in records]) for key in keys])
    columns: dict[Any, dict[int, Any]] = {key: {} for key in keys}
    for row_index, record in enumerate(records):
        for key, value in record.items():
            columns[key][row_index] = value
    return Table(
        names,
        [_convert_values(cells.values()).scatter_rows(cells, len(records)) for cells in columns.values()],
    )


def _convert_to_chunks(value: Any) -> Iterator[Table]:
    if is_arrow_table(value):
        yield Table.from_polars(_read_arrow_stream(value))
    elif isinstance(value, Mapping):
        yield Table(
            deduplicate_names(map(str, value)),
            [_convert_values(_get_items(column)) for column in value.values()],
        )
    else:
        yield from _convert_items(iter(_get_items(value)))


def _read_arrow_stream(value: Any) -> pl.DataFrame:
    try:
        return value if isinstance(value, pl.DataFrame) else pl.Series(_ArrowStream(value)).struct.unnest()
    except pl.exceptions.PolarsError as error:
        raise QlsError(f"cannot read the Arrow stream of a {type(value).__name__}: {error}") from error


class _ArrowStream:
    """Hides the type of `value`, for which polars would otherwise import pyarrow or pandas."""

    def __init__(self, value: Any) -> None:
        self.__arrow_c_stream__ = value.__arrow_c_stream__


def _get_items(value: Any) -> Iterable[Any]:
    if isinstance(value, str | bytes | set | frozenset) or not isinstance(value, Iterable):
        hint = "pass a DataFrame, a Series, a list of texts or a list of dicts"
        raise QlsError(f"a value of type {type(value).__name__} is not an ordered collection of rows", hint)
    return value.to_pylist() if hasattr(value, "to_pylist") else value


def _convert_items(items: Iterator[Any]) -> Iterator[Table]:
    chunk = list(islice(items, _CHUNK_ROW_COUNT))
    are_records = any(isinstance(item, Mapping) for item in chunk)
    while True:
        expected_type = Mapping if are_records else str
        for item in chunk:
            if not isinstance(item, expected_type) and not is_missing(item):
                hint = "pass a list of texts, each a string, or a list of dicts"
                raise QlsError(f"the list holds a value of type {type(item).__name__}", hint)
        if are_records:
            records = [item if isinstance(item, Mapping) else {} for item in chunk]
            yield convert_records(records if any(records) else [{"text": None}] * len(chunk))
        else:
            yield Table.from_columns(text=_convert_values(chunk))
        if not (chunk := list(islice(items, _CHUNK_ROW_COUNT))):
            return


def is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _convert_values(values: Iterable[Any]) -> Cells:
    cells = list(values)
    if set(map(type, cells)) <= {str, int}:
        return Cells.from_values(cells)
    return Cells.from_values([None if type(cell) is not str and is_missing(cell) else cell for cell in cells])


def _convert_series(series: Any) -> Cells:
    """Convert a pandas Series. Unless its cells determine its dtype, keep it for `to_pandas`."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiubM":
        array = series.to_numpy(copy=True)
        if dtype.kind == "M":
            cells = convert_polars_series(pl.Series(str(series.name), array.astype("datetime64[us]")))
        else:
            cells = Cells.from_values(pl.Series(array) if dtype.kind == "f" and dtype.itemsize < 8 else array)
    elif str(dtype) == "Float32":
        cells = Cells.from_values(pl.Series(series.to_numpy(np.float32, na_value=np.nan)))
    else:
        cells = _convert_values(series.tolist())
    if str(dtype) not in ("float64", "int64", "bool", "str"):
        cells.pandas_series = series.reset_index(drop=True).copy()
    return cells

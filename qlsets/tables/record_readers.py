"""Reading the formats that name their own columns: JSON, Parquet, Arrow, SPSS and Stata."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO

lazy import polars as pl
lazy import pyreadstat

from qlsets.core.errors import InputFileError, QlsError, require_extra
from qlsets.io.json_records import read_json_values
from qlsets.io.reading import SourceFile, open_raw
from qlsets.tables.from_python import MAX_COLUMNS, convert_records
from qlsets.tables.sheet import TableChunk
from qlsets.tables.table import Table

_BATCH_ROW_COUNT = 16_384
_ARROW_FILE_MAGIC = b"ARROW1"


def number_rows(tables: Iterable[Table], total_row_count: int) -> Iterator[TableChunk]:
    """Yield `tables` as chunks whose line numbers are their 1-based row numbers."""
    row_count = 0
    for table in tables:
        row_numbers = range(row_count + 1, row_count + len(table) + 1)
        row_count += len(table)
        yield TableChunk(table, row_numbers, row_count / (total_row_count or 1))


def read_json(source: SourceFile) -> Iterator[TableChunk]:
    yield TableChunk(Table.from_columns(), [], 0.0)
    keys: set[str] = set()
    for values, line_numbers, progress in read_json_values(source):
        if set(map(type, values)) - {dict}:
            line_number = line_numbers[[type(value) is dict for value in values].index(False)]
            message = 'expected an object, such as {"text": "..."}'
            raise InputFileError(f"{source.path}, line {line_number}: {message}")
        table = convert_records(values)
        keys.update(table.columns)
        if len(keys) > MAX_COLUMNS:
            raise InputFileError(f"{source.path} has more than {MAX_COLUMNS:,} different keys")
        yield TableChunk(table, line_numbers, progress)


def read_parquet(source: SourceFile) -> Iterator[TableChunk]:
    return _read_frame(source, "Parquet", pl.scan_parquet)


def read_arrow(source: SourceFile) -> Iterator[TableChunk]:
    def scan_arrow(file: BinaryIO) -> pl.LazyFrame:
        is_stream = file.read(len(_ARROW_FILE_MAGIC)) != _ARROW_FILE_MAGIC
        file.seek(0)
        return pl.read_ipc_stream(file.read()).lazy() if is_stream else pl.scan_ipc(file)

    return _read_frame(source, "Arrow", scan_arrow)


def read_spss(source: SourceFile) -> Iterator[TableChunk]:
    return _read_frame(source, "SPSS data", lambda file: _read_statistics_file(file, source, "read_sav"))


def read_stata(source: SourceFile) -> Iterator[TableChunk]:
    return _read_frame(source, "Stata data", lambda file: _read_statistics_file(file, source, "read_dta"))


def _read_statistics_file(file: BinaryIO, source: SourceFile, function_name: str) -> pl.LazyFrame:
    """These formats store ids and codes as floats, so a column of whole numbers becomes integers."""
    require_extra("pyreadstat", "documents")
    try:
        frame: Any = getattr(pyreadstat, function_name)(
            file, encoding=source.encoding, output_format="polars"
        )[0]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise QlsError(str(error)) from error
    integer_columns = (
        column.cast(pl.Int64)
        for column in frame
        if column.dtype.is_float() and ((column == column.floor()) & (column.abs() < 2**53)).all()
    )
    return pl.LazyFrame(frame.with_columns(integer_columns))


def _read_frame(
    source: SourceFile, format_name: str, scan_file: Callable[[BinaryIO], pl.LazyFrame]
) -> Iterator[TableChunk]:
    with open_raw(source.path, buffer_pipe=True) as file:
        try:
            frame = scan_file(file)
            row_count = frame.select(pl.len()).collect().item()
            yield TableChunk(Table.from_polars(pl.DataFrame(schema=frame.collect_schema())), [], 0.0)
            batches = frame.collect_batches(chunk_size=_BATCH_ROW_COUNT)
            yield from number_rows(map(Table.from_polars, batches), row_count)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, QlsError) as error:
            reason, hint = (error.message, error.hint) if isinstance(error, QlsError) else (str(error), None)
            reason = reason.partition("\n")[0]
            raise InputFileError(f"cannot read {source.path} as {format_name}: {reason}", hint) from error

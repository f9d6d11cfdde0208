"""Tables: reading and joining them, adding columns, and converting columns of text."""

import datetime
import re
from functools import reduce
from pathlib import Path
from typing import Literal

lazy import polars as pl

from qlsets.core.errors import QlsError
from qlsets.language.builtins.registry import builtin
from qlsets.language.runtime.columns import Column, Series
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.values import Labelled
from qlsets.tables.cell_values import convert_to_cell
from qlsets.tables.columns import Cells
from qlsets.tables.frames import convert_polars_series
from qlsets.tables.inference import clean_texts, normalize_numerals
from qlsets.tables.matching import join_tables, match_rows
from qlsets.tables.reader import read_chunks
from qlsets.tables.table import Table

# The year 5138. Larger timestamps are in milliseconds or finer units.
_MAX_UNIX_SECONDS = 1e11


@builtin('table("data/news.csv")')
def table(
    _: Context,
    path: Path,
    *,
    header: bool = True,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> Table:
    """The table in a CSV, TSV, JSON, Parquet or workbook file."""
    return Table.concat(chunk.table for chunk in read_chunks(path, None, header, encoding, sheet))


@builtin("table(nearest(cat).word, 1 - nearest(cat).cos)", name="table")
def concat_columns(_: Context, *parts: Labelled[Table | Column]) -> Table:
    """Tables and columns side by side. A column that was bound to a name takes that name."""
    sources = [value.table if isinstance(value, Column) else value for _, value in parts]
    tables: list[Table] = []
    for (label, value), source in zip(parts, sources, strict=True):
        selection, first = source, parts[0].value
        compared_names = (
            {value.name} & {first.name} if isinstance(value, Column) and isinstance(first, Column) else set()
        )
        if isinstance(value, Column):
            name = label if label.isidentifier() and label != "_" else value.name
            selection = source.extract_column(value.name, name)
        rows = match_rows(sources[0], source, (parts[0].label, label), compared_names)
        tables.append(selection if rows is None else selection.take_rows(rows))
    return reduce(Table.concat_columns, tables)


@builtin("join(nearest(cat), nearest(dog), on=word)")
def join(_: Context, A: Table, B: Table, *, on: str) -> Table:
    """The rows of A, each with the columns of the row of B that has the same key."""
    key_names = [on] if B.find_column_index(on) is not None else [name.strip() for name in on.split(",")]
    return join_tables(A, B, key_names)


@builtin('count(has(table("data/news.csv").text, "bank"))')
def has(_: Context, x: Series, label: str) -> Column:
    """For each cell, whether a label is among its words, as in a cell that lists several topics."""
    if not label.strip():
        raise QlsError("the label is empty", f'the empty cells are those where {x.name} == ""')
    matches = x.cells.to_texts().str.contains(rf"(?:^|[^\w-]){pl.escape_regex(label)}(?:$|[^\w-])")
    return x.derive(f'{x.name} has "{label}"', matches.fill_null(False))


@builtin('extract(table("data/news.csv").date, "-([0-9]+)-")')
def extract(_: Context, x: Series, pattern: str) -> Column:
    """For each cell, the first group of a regular expression, or the whole match if it has no group."""
    try:
        regex = re.compile(pattern)
    except (re.PatternError, OverflowError, RecursionError) as error:
        raise QlsError(f"the pattern is not a valid regular expression: {error}") from error
    try:
        matches = x.cells.to_texts().str.extract(pattern, min(1, regex.groups))
    except pl.exceptions.ComputeError as error:
        reason = next((line for line in str(error).splitlines() if line.startswith("error: ")), str(error))
        raise QlsError(f"the pattern is not supported: {reason.removeprefix('error: ')}") from error
    # The matches have no type of their own, like the cells of a CSV file.
    return x.derive(f"extract({x.name})", Cells.from_values(matches, x.cells.delimiter or ","))


def _check_parsed(column: Column, texts: pl.Series, values: pl.Series, expected: str) -> None:
    if (row_index := (values.is_null() & texts.is_not_null()).index_of(True)) is not None:
        raise QlsError(f"in the column {column.name}, {column.describe_cell(row_index)}, not {expected}")


@builtin('number(table("data/news.csv").id)')
def number(_: Context, x: Series, *, decimal: Literal[".", ","] = ".") -> Column:
    """A column of text as numbers. The mark that is not `decimal` may group thousands."""
    if x.cells.text_type is None and x.content_type == "numbers":
        return x
    texts = clean_texts(x.cells.to_numerals())
    numerals = normalize_numerals(texts, decimal)
    _check_parsed(x, texts, numerals, f'a number with the decimal mark "{decimal}"')
    integers = numerals.cast(pl.Int64, strict=False)
    return x.derive(x.name, integers if integers.count() == numerals.count() else numerals.cast(pl.Float64))


def _parse_date(text: str, date_format: str) -> str | None:
    try:
        return str(convert_to_cell(datetime.datetime.strptime(text, date_format)))
    except ValueError, re.PatternError:
        return None


@builtin('date(table("data/news.csv").date, format="%Y-%m-%d")')
def date(_: Context, x: Series, *, format: str | None = None) -> Column:
    """A column as dates. `format` has the codes of strptime, or is "unix" for seconds since 1970."""
    is_typed = x.cells.text_type is None or datetime.date in x.cells.types
    if x.content_type in ("dates", "nothing") and (format is None or is_typed):
        return x
    if format is None:
        raise x.build_type_error("dates")
    texts = clean_texts(x.cells.to_texts())
    if format == "unix":
        seconds = pl.Series(x.to_numbers(), nan_to_null=True)
        seconds = seconds.set(seconds.abs() >= _MAX_UNIX_SECONDS, None)
        _check_parsed(x, texts, seconds, "seconds since 1970; divide milliseconds by 1000")
        times = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return x.derive(x.name, convert_polars_series(times.alias(x.name)))
    dates_by_text = {text: _parse_date(text, format) for text in texts.drop_nulls().unique()}
    dates = texts.replace_strict(dates_by_text, default=None, return_dtype=pl.String)
    _check_parsed(x, texts, dates, f'a date in the format "{format}"')
    return x.derive(x.name, Cells([dates], [str, datetime.date]))

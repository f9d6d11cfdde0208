"""Comparing aligned columns row by row. The results are truth values as in `arithmetic.py`."""

import unicodedata

import numpy as np
lazy import polars as pl

from qlsets.core.arrays import Floats
from qlsets.core.errors import QlsError, emit_warning
from qlsets.language.runtime.arithmetic import COMPARISONS, UNKNOWN, compare_elementwise
from qlsets.language.runtime.columns import Column, convert_to_column
from qlsets.tables.columns import MAX_EXACT_INTEGER
from qlsets.tables.dates import MONTH_FORMAT
from qlsets.tables.matching import convert_to_common_type

_EQUALITIES = ("==", "!=")


def _compare_series(symbol: str, left: pl.Series, right: pl.Series) -> Floats:
    if not len(left) or not len(right):
        return np.zeros(0)
    truths: Floats = COMPARISONS[symbol](left, right).cast(pl.Float64).fill_null(UNKNOWN).to_numpy()
    return truths


def _compare_with_date(symbol: str, column: Column, text: str) -> Floats:
    literal = convert_to_column(text).cells
    if literal.content_type != "dates" or literal.text_type is None:
        raise QlsError(f'"{text}" is not a date', 'write it as "2024-01-31" or "2024-01-31 09:30"')
    dates, date = convert_to_common_type(column.cells, literal)
    # A date without a time matches its entire day, and a month all its days.
    if not literal.text_type.has_times:
        dates = dates.dt.truncate("1mo" if literal.text_type.format == MONTH_FORMAT else "1d")
    return _compare_series(symbol, dates, date)


def compare_with_text(symbol: str, column: Column, text: str) -> Floats:
    if text and column.content_type == "dates":
        return _compare_with_date(symbol, column, text)
    if symbol not in _EQUALITIES:
        return compare_columns(symbol, column, convert_to_column(text))
    # An identifier such as "007" is matched as written, and "" matches the empty cells.
    values = column.to_series()
    is_missing = values.is_null().to_numpy()
    matches = is_missing
    if text:
        texts = column.cells.to_texts()
        text = text.encode(errors="backslashreplace").decode()
        matches = texts.eq_missing(text).to_numpy()
        if values.dtype == pl.String:
            matches = matches | values.eq_missing(unicodedata.normalize("NFC", text)).to_numpy()
        if not matches.any():
            key = text.strip().casefold()
            cells = texts.drop_nulls().unique(maintain_order=True)
            if near_match := next((cell for cell in cells if cell.strip().casefold() == key), None):
                emit_warning(f'no cell of {column.name} is "{text}", but there is "{near_match}"')
    return np.where(is_missing & ~matches, UNKNOWN, matches if symbol == "==" else ~matches)


def compare_columns(symbol: str, x: Column, y: Column) -> Floats:
    """A column of one row is broadcast. Text has no order."""
    content_types = {x.content_type, y.content_type} - {"nothing"}
    are_texts = all(column.content_type in ("text", "nothing") or column.cells.is_code for column in (x, y))
    if (symbol in _EQUALITIES and are_texts) or x.content_type == y.content_type == "dates":
        return _compare_series(symbol, *convert_to_common_type(x.cells, y.cells))
    if content_types == {"dates", "text"}:
        raise (x if x.content_type == "text" else y).build_type_error("dates")
    left, right = (column.to_numbers(content_types == {"dates"}) for column in (x, y))
    if ((abs(left) >= MAX_EXACT_INTEGER) & (left == right)).any():
        if x.cells.is_integer and y.cells.is_integer:
            return _compare_series(symbol, x.to_series().cast(pl.Int128), y.to_series().cast(pl.Int128))
        if any(column.cells.is_integer or column.cells.is_code for column in (x, y)):
            message = f"{x.name} and {y.name} hold numbers that are too long to compare exactly"
            raise QlsError(message, "write a long id in quotes")
    return compare_elementwise(symbol, left, right)

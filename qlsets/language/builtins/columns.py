"""Columns: row-wise arithmetic, comparison and logic, and aggregates. An undefined result is empty."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
lazy import polars as pl

from qlsets.core.arrays import Floats
from qlsets.core.errors import QlsError
from qlsets.language.builtins.registry import builtin, operator
from qlsets.language.runtime import arithmetic
from qlsets.language.runtime.arithmetic import ARITHMETIC, COMPARISONS, CONNECTIVES, UNKNOWN
from qlsets.language.runtime.columns import Column, align_columns, convert_to_column
from qlsets.language.runtime.context import Context
from qlsets.tables.columns import MAX_EXACT_INTEGER, Cells
from qlsets.tables.table import Table
lazy from qlsets.language.runtime.comparisons import compare_columns, compare_with_text
lazy from qlsets.tables.matching import sample_rows

NumericOperand = Column | float
ComparisonOperand = Column | float | str | bool


def _align_operands(*operands: ComparisonOperand) -> list[Column]:
    return align_columns(*map(convert_to_column, operands), broadcast=False)


def _format_name(template: str, *operands: Column) -> str:
    return template.format(
        *(f"({column.name})" if column.is_computed else column.name for column in operands)
    )


def _build_column(template: str, values: Floats, value_type: type, *operands: Column) -> Column:
    """Convert `values` to `value_type`, with an empty cell for NaN, as a column of the operands' rows."""
    cells: Any = values
    if value_type is not float:
        is_missing = np.isnan(values)
        cells = np.nan_to_num(values).astype(value_type)
        if is_missing.any():
            cells = Cells([np.where(is_missing, np.array(None), cells).tolist()], [value_type])
    source = next((column for column in operands if len(column.table) != 1), operands[0])
    return source.derive(_format_name(template, *operands), cells)


def _convert_exactly(column: Column, allow_dates: bool = False) -> Floats:
    numbers = column.to_numbers(allow_dates)
    if column.cells.is_integer and (is_long := abs(numbers) >= MAX_EXACT_INTEGER).any():
        message = f"the column {column.name} holds integers that are too long for exact arithmetic"
        raise QlsError(message, column.describe_cell(int(is_long.argmax())))
    return numbers


def _holds_integers(column: Column) -> bool:
    return column.cells.is_integer or column.content_type == "truth values"


def _compute_column(
    template: str, function: Callable[..., Floats], *operands: NumericOperand, allow_dates: bool = False
) -> Column:
    """With `allow_dates`, dates count as days if all the operands are dates."""
    columns = _align_operands(*operands)
    allow_dates = allow_dates and all(column.content_type in ("dates", "nothing") for column in columns)
    arrays = (_convert_exactly(column, allow_dates) for column in columns)
    result = arithmetic.compute_elementwise(function, *arrays)
    is_integer = function is np.floor or (
        function not in (ARITHMETIC["/"], np.log) and all(map(_holds_integers, columns))
    )
    is_exact = not (abs(result) >= MAX_EXACT_INTEGER).any()
    return _build_column(template, result, int if is_integer and is_exact else float, *columns)


def _build_truth_column(truths: Floats, template: str, *operands: Column) -> Column:
    return _build_column(template, np.where(truths == UNKNOWN, np.nan, truths), bool, *operands)


def _register_arithmetic(symbol: str) -> None:
    @operator(symbol)
    def compute_rows(_: Context, x: NumericOperand, y: NumericOperand) -> Column:
        return _compute_column(f"{{}} {symbol} {{}}", ARITHMETIC[symbol], x, y, allow_dates=symbol == "-")


def _register_comparison(symbol: str) -> None:
    @operator(symbol)
    def compare_rows(_: Context, x: ComparisonOperand, y: ComparisonOperand) -> Column:
        left, right = _align_operands(x, y)
        if isinstance(y, str):
            truths = compare_with_text(symbol, left, y)
        elif isinstance(x, str):
            truths = compare_with_text(symbol.translate(str.maketrans("<>", "><")), right, x)
        else:
            truths = compare_columns(symbol, left, right)
        return _build_truth_column(truths, f"{{}} {symbol} {{}}", left, right)


def _register_connective(symbol: str) -> None:
    @operator(symbol)
    def combine_rows(_: Context, x: Column | bool, y: Column | bool) -> Column:
        left, right = _align_operands(x, y)
        truths = CONNECTIVES[symbol](left.to_truths(), right.to_truths())
        return _build_truth_column(truths, f"{{}} {symbol} {{}}", left, right)


for _symbol in ARITHMETIC:
    _register_arithmetic(_symbol)
for _symbol in COMPARISONS:
    _register_comparison(_symbol)
for _symbol in CONNECTIVES:
    _register_connective(_symbol)


@operator("not")
def negate_truths(_: Context, x: Column) -> Column:
    return _build_truth_column(1 - x.to_truths(), "not {}", x)


@operator("-")
def negate_numbers(_: Context, x: Column) -> Column:
    return _compute_column("-{}", lambda numbers: 0 - numbers, x, allow_dates=True)


@builtin("abs(nearest(cat).cos - 0.5)")
def abs_(_: Context, x: Column) -> Column:
    """The absolute values of a column."""
    return _compute_column("abs({})", np.abs, x)


@builtin("log(nearest(cat).cos)")
def log(_: Context, x: Column) -> Column:
    """The natural logarithms of a column; empty where a cell is not positive."""
    return _compute_column("log({})", np.log, x)


@builtin("floor(10 * nearest(cat).cos)")
def floor(_: Context, x: Column) -> Column:
    """A column rounded down to whole numbers."""
    return _compute_column("floor({})", np.floor, x)


def _reduce_columns(name: str, function: Any, operands: tuple[NumericOperand, ...]) -> Column:
    template = f"{name}({', '.join(['{}'] * len(operands))})"
    columns = _align_operands(*operands)
    if {column.content_type for column in columns} - {"nothing"} == {"dates"}:
        days = np.stack(np.broadcast_arrays(*(column.to_numbers(allow_dates=True) for column in columns)))
        extremes, row_count = function.reduce(days), days.shape[1]
        rows = np.where(
            np.isnan(extremes), -1, (days == extremes).argmax(axis=0) * row_count + range(row_count)
        )
        cells = Cells.concat([Cells.from_values(column.to_series()) for column in align_columns(*columns)])
        source = max(columns, key=lambda column: len(column.table) != 1)
        return source.derive(_format_name(template, *columns), cells.take_rows(rows))
    return _compute_column(template, lambda *arrays: reduce(function, arrays), *operands)


@builtin("min(nearest(cat).cos, 0.6)", name="min")
def compute_row_minimums(_: Context, *x: NumericOperand) -> Column:
    """The minimum of some columns and numbers, row by row."""
    return _reduce_columns("min", np.minimum, x)


@builtin("max(nearest(cat).cos, 0.6)", name="max")
def compute_row_maximums(_: Context, *x: NumericOperand) -> Column:
    """The maximum of some columns and numbers, row by row."""
    return _reduce_columns("max", np.maximum, x)


def _drop_missing(column: Column) -> Floats:
    numbers = column.to_numbers()
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers):
        raise QlsError(f"the column {column.name} is empty")
    return numbers


def _find_extreme(name: str, column: Column, find_index: Callable[[Floats], Any]) -> Column:
    """Return a one-row column, which acts as a scalar, because the language has no type for one date."""
    numbers = column.to_numbers(allow_dates=True)
    if np.isnan(numbers).all():
        raise QlsError(f"the column {column.name} is empty")
    index = find_index(numbers)
    cells: Any = [int(numbers[index]) if _holds_integers(column) else float(numbers[index])]
    if column.content_type == "dates":
        cells = column.cells.take_rows([index])
    elif column.cells.is_integer and abs(numbers[index]) >= MAX_EXACT_INTEGER:
        cells = [getattr(column.to_series().cast(pl.Int128), name)()]
    return Column.from_cells(_format_name(f"{name}({{}})", column), cells, is_computed=True)


@builtin("min(words(Color).member)")
def min_(_: Context, x: Column) -> Column:
    """The smallest number or earliest date of a column."""
    return _find_extreme("min", x, np.nanargmin)


@builtin("max(words(Color).member)")
def max_(_: Context, x: Column) -> Column:
    """The largest number or latest date of a column."""
    return _find_extreme("max", x, np.nanargmax)


def _require_finite(name: str, column: Column, aggregate: Callable[[Floats], Any]) -> float:
    with np.errstate(all="ignore"):
        result = float(aggregate(_drop_missing(column)))
    if not np.isfinite(result):
        raise QlsError(f"the {name} of {column.name} is too large")
    return result


@builtin("sum(words(Color).member)")
def sum_(_: Context, x: Column) -> float:
    """The sum of a column, ignoring empty cells."""
    total = _require_finite("sum", x, np.sum)
    return int(total) if _holds_integers(x) and abs(total) < MAX_EXACT_INTEGER else total


@builtin("median(words(Color).member)")
def median(_: Context, x: Column) -> float:
    """The median of a column, ignoring empty cells."""
    return _require_finite("median", x, np.median)


@builtin("sd(words(Color).member)")
def sd(_: Context, x: Column) -> float:
    """The sample standard deviation of a column, ignoring empty cells."""
    if len(_drop_missing(x)) < 2:
        raise QlsError(f"sd needs at least 2 numbers, and the column {x.name} has 1")
    return _require_finite("sd", x, lambda numbers: numbers.std(ddof=1))


@builtin("mean(words(Color).member)")
def mean(_: Context, x: Column) -> float:
    """The mean of a column, ignoring empty cells. For a condition, the fraction of rows that meet it."""
    # Scaling by a power of two is exact, and keeps the sum from overflowing.
    return float((_drop_missing(x) / 2.0**64).mean()) * 2**64


@builtin("count(words(Color).member > 0.9)")
def count(_: Context, x: Column | Table) -> int:
    """The number of a table's rows, of a column's true cells, or else of its filled cells."""
    if isinstance(x, Table):
        return len(x)
    if x.content_type == "truth values":
        return int(np.count_nonzero(x.to_truths() == 1))
    if x.content_type == "text" and x.cells.delimiter is None:
        return sum(cell not in (None, "") for cell in x.cells)
    if x.content_type == "text":
        return x.to_series().count()
    return int(np.count_nonzero(~np.isnan(x.to_numbers(allow_dates=True))))


@builtin('sample(table("data/news.csv"), 3)')
def sample(_: Context, T: Table, n: int = 10, seed: int = 1) -> Table:
    """n random rows of a table, with their numbers in the column row."""
    return sample_rows(T, n, seed)

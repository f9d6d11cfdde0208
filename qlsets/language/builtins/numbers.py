"""Numbers and truth values. Inside `find` they are arrays: see `runtime/arithmetic.py`."""

# The annotations declare the language's types, so a batch does not match them.
# mypy: disable-error-code="no-any-return, return-value"

import math
from functools import reduce
from typing import Any

import numpy as np

from qlsets.core.errors import QlsError
from qlsets.language.builtins.registry import builtin, operator
from qlsets.language.runtime import arithmetic
from qlsets.language.runtime.arithmetic import ARITHMETIC, COMPARISONS, CONNECTIVES
from qlsets.language.runtime.context import Context


def _is_batch(*values: Any) -> bool:
    return any(isinstance(value, np.ndarray) for value in values)


def _register_arithmetic(symbol: str) -> None:
    @operator(symbol, batched=True)
    def compute_numbers(_: Context, x: float, y: float) -> float:
        if _is_batch(x, y):
            return arithmetic.compute_elementwise(ARITHMETIC[symbol], x, y)
        if symbol == "/" and y == 0:
            raise QlsError("division by zero")
        result = ARITHMETIC[symbol](x, y)
        if abs(result) >= 2**53 and not math.isfinite(result := float(result)):
            raise QlsError("the result is too large")
        return result


def _register_comparison(symbol: str) -> None:
    @operator(symbol, batched=True)
    def compare_numbers(_: Context, x: float, y: float) -> bool:
        return arithmetic.compare_elementwise(symbol, x, y) if _is_batch(x, y) else COMPARISONS[symbol](x, y)


def _register_connective(symbol: str) -> None:
    @operator(symbol, batched=True)
    def combine_truths(_: Context, x: bool, y: bool) -> bool:
        result = CONNECTIVES[symbol](x, y)
        return result if _is_batch(result) else bool(result)


for _symbol in ARITHMETIC:
    _register_arithmetic(_symbol)
for _symbol in COMPARISONS:
    _register_comparison(_symbol)
for _symbol in CONNECTIVES:
    _register_connective(_symbol)


@operator("-", batched=True)
def negate_number(_: Context, x: float) -> float:
    return 0 - x


@operator("not", batched=True)
def negate_truth(_: Context, x: bool) -> bool:
    return 1 - x if _is_batch(x) else not x


@builtin("min(orange in Color, orange in Fruit)", batched=True)
def min_(_: Context, *x: float) -> float:
    """The minimum of some numbers."""
    return reduce(np.minimum, x) if _is_batch(*x) else min(x)


@builtin("max(orange in Color, orange in Fruit)", batched=True)
def max_(_: Context, *x: float) -> float:
    """The maximum of some numbers."""
    return reduce(np.maximum, x) if _is_batch(*x) else max(x)


@builtin("abs(cos(hot, cold))", batched=True)
def abs_(_: Context, x: float) -> float:
    """The absolute value of a number."""
    return abs(x)


@builtin("log(count(Color))", batched=True)
def log(_: Context, x: float) -> float:
    """The natural logarithm of a number."""
    if _is_batch(x):
        return arithmetic.compute_elementwise(np.log, x)
    if x <= 0:
        raise QlsError(f"log needs a positive number, not {x:g}")
    return math.log(x)


@builtin("floor(10 * cos(hot, cold))", batched=True)
def floor(_: Context, x: float) -> float:
    """The largest whole number that does not exceed a number."""
    return np.floor(x) if _is_batch(x) else math.floor(x)

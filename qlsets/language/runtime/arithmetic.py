"""Elementwise arithmetic and three-valued logic, shared by table columns and the batches of `find`.

A missing number is NaN. A truth value is 0, 1 or `UNKNOWN`, so `and`, `or` and `not` are the minimum, the
maximum and 1 - x (Kleene logic).
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from qlsets.core.arrays import Floats

UNKNOWN = 0.5
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
CONNECTIVES = {"and": np.minimum, "or": np.maximum}


def compute_elementwise(function: Callable[..., Floats], *operands: Any) -> Floats:
    """Apply `function` in float64. An overflow or a division by zero gives NaN."""
    with np.errstate(all="ignore"):
        result = function(*(np.asarray(operand, float) for operand in operands))
    result[np.isinf(result)] = np.nan
    return result


def compare_elementwise(symbol: str, left: Any, right: Any) -> Floats:
    """Compare numbers. The result is `UNKNOWN` where an operand is NaN."""
    return np.where(np.isnan(left) | np.isnan(right), UNKNOWN, COMPARISONS[symbol](left, right))

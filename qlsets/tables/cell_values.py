"""Single cells: their Python types, and their text."""

import datetime
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

type Cell = str | int | float | bool | None

CELL_TYPES = frozenset({str, int, float, bool, type(None)})
# How R, pandas, Excel, SQL and Stata write a missing value, in lower case.
MISSING_MARKERS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."})
# The quantifiers are possessive: backtracking between two digit runs takes quadratic time.
_DECIMAL_POINT_NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_DECIMAL_COMMA_NUMBER = re.compile(r"[-+]?(\d++,?\d*+|,\d+)([eE][-+]?\d+)?", re.ASCII)
_THOUSANDS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}", re.ASCII)


class TypedText(str):
    """A workbook's number, boolean or date as text, for header detection. A column stores its `value`."""

    value: Any


def convert_to_cell(value: Any) -> Cell:
    """Convert any `value` to a cell: a date to ISO 8601, and a list or a mapping to JSON."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if type(value) in CELL_TYPES:
        return value  # type: ignore[no-any-return]
    if isinstance(value, TypedText):
        return convert_to_cell(value.value)
    if isinstance(value, dict | list | tuple):
        return json.dumps(value, ensure_ascii=False, default=convert_to_cell)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def format_cell_text(cell: Cell) -> str:
    return "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)


def format_without_mark(number: float) -> str:
    """Return a numeral with no decimal mark, such as `1234e-3`."""
    mantissa, _, exponent = repr(number).partition("e")
    integer_part, _, fraction = mantissa.partition(".")
    return (
        f"{int(integer_part + fraction)}e{int(exponent or 0) - len(fraction)}" if fraction else repr(number)
    )


def is_number(text: str) -> bool:
    """Whether `text` is a number, with a decimal point or a decimal comma."""
    text = text.strip().replace("−", "-")
    return bool(_DECIMAL_POINT_NUMBER.fullmatch(text) or _DECIMAL_COMMA_NUMBER.fullmatch(text))


def parse_numbers(texts: Sequence[str], decimal_comma: bool = False) -> list[float] | None:
    """Return None unless all `texts` use one decimal mark, or if every comma could separate thousands."""
    texts = [text.strip().replace("−", "-") for text in texts]
    if all(map(_DECIMAL_POINT_NUMBER.fullmatch, texts)):
        return list(map(float, texts))
    is_unambiguous = decimal_comma or not all(
        _THOUSANDS_NUMBER.fullmatch(text) for text in texts if "," in text
    )
    if is_unambiguous and all(map(_DECIMAL_COMMA_NUMBER.fullmatch, texts)):
        return [float(text.replace(",", ".")) for text in texts]
    return None

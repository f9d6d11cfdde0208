"""Values as JSON and CSV, for other programs."""

import json
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np

from qlsets.language.runtime.python_sets import SessionSet, WordSet
from qlsets.language.runtime.value_tables import convert_to_table
from qlsets.language.statements.explain import Explanation
from qlsets.language.statements.steps import Result
from qlsets.sets import fuzzy_logic
from qlsets.sets.subspace import Subspace
from qlsets.tables.export import write_table
from qlsets.tables.table import Row, Table


def _convert_explanation(node: Explanation) -> dict[str, Any]:
    return {**node._asdict(), "parts": [_convert_explanation(child) for child in node.parts]}


def write_json(result: Result, stream: TextIO) -> None:
    match value := result.value:
        case Explanation():
            value = _convert_explanation(value)
        case Subspace():
            is_learned = isinstance(value, SessionSet) and fuzzy_logic.is_learned(value.tree)
            value = {
                "dim": None if is_learned else value.dim,
                "words": value.words if isinstance(value, WordSet) else result.find_top_words(),
            }
        case list():
            value = [None if isinstance(cell, float) and not np.isfinite(cell) else cell for cell in value]
        case np.ndarray():
            value = value.tolist()
        case _ if not isinstance(value, str | int | float | None):
            write_table(convert_to_table(value), stream, "json")
            return
    stream.write(json.dumps(value, ensure_ascii=False) + "\n")


def _iter_explanation_rows(node: Explanation, depth: int = 0) -> Iterator[Row]:
    yield depth, node.text, node.dim, node.summary
    for child in node.parts:
        yield from _iter_explanation_rows(child, depth + 1)


def write_csv(result: Result, stream: TextIO) -> None:
    """Write any value as a table with a header, so that a program can parse all values the same way."""
    if isinstance(value := result.value, Explanation):
        table = Table.from_rows(("depth", "text", "dim", "summary"), list(_iter_explanation_rows(value)))
    else:
        table = convert_to_table(result.raw if isinstance(value, list) else value)
    write_table(table, stream, "csv")

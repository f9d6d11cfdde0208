"""Arranges a table of estimates for plotting: groups along one axis, and a series for each further key."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qlsets.analysis.plots.axis import MAX_MAGNITUDE, Axis
from qlsets.core.arrays import Ints
from qlsets.core.errors import QlsError
from qlsets.tables.cell_values import format_cell_text
from qlsets.tables.columns import Cells
from qlsets.tables.table import Table

MAX_GROUPS, MAX_SERIES = 200, 24
_STATISTIC_COLUMNS = ("n", "labelled", "mean", "sd", "low", "high", "n_1", "n_2", "difference")


class Legend(NamedTuple):
    """The distinct `names` of a key in order of appearance, and each row's index among them."""

    title: str
    names: list[str]
    indices: Ints

    @staticmethod
    def from_labels(title: str, labels: Sequence[str]) -> Legend:
        indices = {name: index for index, name in enumerate(dict.fromkeys(labels))}
        return Legend(title, list(indices), np.array([indices[label] for label in labels], np.int64))


def _build_legend(table: Table, keys: Sequence[str], default_name: str) -> Legend:
    columns = [[format_cell_text(cell) or "(empty)" for cell in table[key]] for key in keys]
    labels = [", ".join(cells) for cells in zip(*columns, strict=True)] or [default_name] * len(table)
    return Legend.from_labels(", ".join(keys), labels)


def _parse_positions(cells: Cells) -> NDArray[Any] | None:
    """Return `cells` as numbers or dates, with NaN for a missing one, if three or more are ascending."""
    if all(cell is None or re.fullmatch(r"\d{4}-\d\d", str(cell)) for cell in cells):
        cells = Cells.from_values([cell and f"{cell}-01" for cell in cells])
    if not (cells.series.dtype.is_numeric() or cells.series.dtype.is_temporal()):
        return None
    values = cells.series.to_numpy()
    if values.dtype.kind == "f" and (abs(values) > MAX_MAGNITUDE).any():
        return None
    finite_values = values[np.isfinite(values)]
    return values if len(finite_values) > 2 and (finite_values[1:] > finite_values[:-1]).all() else None


class Estimates:
    """A value with its interval in each row. If the groups are ascending, `positions` has one for each."""

    def __init__(self, table: Table) -> None:
        statistic = "mean" if "mean" in table.columns else "difference"
        if not {statistic, "low", "high"} <= set(table.columns):
            hint = "write plot(summary(T.x, by=T.group)), or plot(A, B) for words"
            raise QlsError("a table to plot needs the columns mean, low and high", hint)
        columns = [table.get_column(name) for name in (statistic, "low", "high")]
        if not all(cells.series.dtype.is_numeric() or cells.series.is_null().all() for cells in columns):
            raise QlsError(f"the columns {statistic}, low and high must hold numbers")
        arrays = (cells.to_numbers() for cells in columns)
        values, self.low, self.high = (np.where(np.isfinite(array), array, np.nan) for array in arrays)
        if np.isnan(values).all():
            raise QlsError(f"there are no {statistic}s to plot")
        self.is_difference, label = statistic == "difference", table.measure_name
        measure = statistic + (" in" if self.is_difference else " of") * bool(label)
        zero = [np.zeros(len(values))] * self.is_difference
        self.axis = Axis.from_values(label, measure, values, self.low, self.high, *zero)
        keys = list(takewhile(lambda name: name not in _STATISTIC_COLUMNS, table.columns))
        keys = keys or [name for name in table.columns if name not in _STATISTIC_COLUMNS][:1]
        self.groups, self.series = _build_legend(table, keys[:1], "all"), _build_legend(table, keys[1:], "")
        first_rows = np.unique(self.groups.indices, return_index=True)[1]
        self.positions = _parse_positions(table.get_column(keys[0]).take_rows(first_rows)) if keys else None
        if len(self.series.names) > MAX_SERIES:
            message = f"a plot shows at most {MAX_SERIES} series, and {self.series.title} has"
            hint = "in by=table(a, b), a is the axis and b gives the series"
            raise QlsError(f"{message} {len(self.series.names):,} values", hint)
        if self.positions is None and len(table) > MAX_GROUPS:
            hint = "select fewer rows, as in: find 20 g among summary(...) by g.n"
            raise QlsError(f"a plot shows at most {MAX_GROUPS} groups, not {len(table):,}", hint)

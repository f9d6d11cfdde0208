"""Tables as aligned text, one block of rows at a time.

rich's tables hold every row in memory and take a millisecond per row, which is too slow for `score`.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

from qlsets.tables.cell_values import Cell
from qlsets.tables.table import Row, Table

from .passages import iter_highlighted_texts, render_passage, wrap_passage
from .text import Line, Page, escape_controls, measure_width, truncate_text, wrap_text

_BLOCK_ROWS, _PREVIEW_ROWS = 1000, 40
_BAR_COLUMNS = ("member", "degree", "cos", "score", "fit", "spearman", "accuracy")
_GAP, _PASSAGE_INDENT = "  ", "    "
MAX_BAR_WIDTH, _MIN_BAR_WIDTH, _MIN_TEXT_WIDTH = 20, 6, 10
# Wider cells do not affect the column's width, so that one outlier does not pad every other row.
_MAX_PADDED_WIDTH = 200


def format_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return escape_controls(cell)
    if isinstance(cell, float):
        if not math.isfinite(cell):
            return ""
        return f"{cell + 0.0:.4f}" if cell == 0 or 1e-3 <= abs(cell) < 1e12 else f"{cell:.2e}"
    return "" if cell is None else str(cell).lower()


def is_numeric_column(rows: Sequence[Row], column_index: int) -> bool:
    return not any(isinstance(row[column_index], str | bool) for row in rows)


class BarScale(NamedTuple):
    """The column that is drawn as bars, and the value of a full bar."""

    column_index: int
    max_value: float

    @staticmethod
    def from_rows(columns: Sequence[str], rows: Sequence[Row]) -> BarScale | None:
        for index, name in enumerate(columns):
            numbers = [cell for row in rows if isinstance(cell := row[index], float) and cell < math.inf]
            if name in _BAR_COLUMNS and numbers:
                return BarScale(index, max(1.0, *numbers))
        return None

    def compute_fraction(self, row: Row) -> float:
        cell = row[self.column_index]
        return min(1.0, cell / self.max_value) if isinstance(cell, float) and cell > 0 else 0.0


def draw_bar(fraction: float, bar_width: int) -> str:
    full_count, half_count = divmod(round(2 * fraction * bar_width), 2)
    return "━" * full_count + "╸" * half_count


def preview_table(table: Table) -> tuple[Table, str]:
    """The rows to show to an interactive user, and a note if others are omitted."""
    if len(table) <= _BLOCK_ROWS:
        return table, ""
    return table[:_PREVIEW_ROWS], f"the first {_PREVIEW_ROWS} of {len(table):,} rows"


class _ColumnLayout:
    """Column widths, computed from the first `rows`. A wider cell in a later row shifts those after it."""

    def __init__(self, columns: Sequence[str], rows: Sequence[Row], page: Page) -> None:
        self._is_numeric = [bool(rows) and is_numeric_column(rows, index) for index in range(len(columns))]
        sizes = [
            [measure_width(format_cell(cell)) for cell in column]
            for column in zip(columns, *rows, strict=True)
        ]
        self._widths = [
            max((size for size in column if size <= _MAX_PADDED_WIDTH), default=1) for column in sizes
        ]
        # Text in the last column is never truncated, since the terminal wraps it.
        text_indices = [index for index, is_numeric in enumerate(self._is_numeric[:-1]) if not is_numeric]
        self._truncatable_indices = indices = text_indices if page.is_brief else []
        for index in indices:
            self._widths[index] = min(max(sizes[index]), page.width)
        while indices and self._compute_free_width(page) < 0:
            widest_index = max(indices, key=self._widths.__getitem__)
            if self._widths[widest_index] <= _MIN_TEXT_WIDTH:
                break
            self._widths[widest_index] -= 1
        self.is_truncated = any(max(sizes[index]) > self._widths[index] for index in indices)
        self._bar_width = min(MAX_BAR_WIDTH, self._compute_free_width(page) - len(_GAP))
        has_bars = page.is_styled and self._bar_width >= _MIN_BAR_WIDTH
        self._scale = BarScale.from_rows(columns, rows) if has_bars else None

    def _compute_free_width(self, page: Page) -> int:
        return page.width - sum(self._widths) - len(_GAP) * (len(self._widths) - 1)

    def render_row(self, row: Row, style: str = "") -> Line:
        texts = list(map(format_cell, row))
        for index in self._truncatable_indices:
            texts[index] = truncate_text(texts[index], self._widths[index])
        cells = [
            " " * (size - measure_width(text)) + text
            if is_numeric
            else text + " " * (size - measure_width(text))
            for text, size, is_numeric in zip(texts, self._widths, self._is_numeric, strict=True)
        ]
        if not (self._is_numeric[-1] and texts[-1]):
            cells[-1] = texts[-1]
        if self._scale is None:
            return [(style, _GAP.join(cells))]
        bar_index, bar = (
            self._scale.column_index + 1,
            draw_bar(self._scale.compute_fraction(row), self._bar_width),
        )
        if bar_index == len(cells):
            return [(style, _GAP.join(cells)), ("bar", bar and _GAP + bar)]
        bar = _GAP + bar.ljust(self._bar_width) + _GAP
        return [(style, _GAP.join(cells[:bar_index])), ("bar", bar), (style, _GAP.join(cells[bar_index:]))]


def render_table(table: Table, page: Page) -> Iterator[list[Line]]:
    """Rows are omitted, with a note, only if `page.is_brief`. A pipe gets full texts instead of passages."""
    table, note = preview_table(table) if page.is_brief else (table, "")
    highlighted_texts = iter_highlighted_texts(table) if page.is_styled else None
    if highlighted_texts:
        table = table.select_columns([name for name in table.columns if name != "text"])
    blocks = batched(table.rows(), _BLOCK_ROWS, strict=False)
    block = next(blocks, ())
    layout = _ColumnLayout(table.columns, block, page)
    lines = [layout.render_row(table.columns, "strong")]
    while lines or block:
        for row in block:
            lines.append(layout.render_row(row))
            if highlighted_texts:
                # This length fills most of two lines.
                passage = render_passage(*next(highlighted_texts), 2 * page.width - 30)
                lines += wrap_passage(passage, page.width, _PASSAGE_INDENT)
        yield lines
        lines, block = [], next(blocks, ())
    if page.is_brief and not len(table):
        yield [[("faint", "no rows")]]
    elif note or layout.is_truncated:
        yield wrap_text(
            f'{note or "truncated"}; to save the table: save _ to "table.csv"', page.width, "faint"
        )

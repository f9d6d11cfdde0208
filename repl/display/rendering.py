"""Values as human-readable lines of text."""

from collections.abc import Iterator, Sequence
from typing import Any

from qlsets.analysis.plots.plot import Plot
from qlsets.language.runtime.value_tables import convert_to_table
from qlsets.language.statements.explain import Explanation
from qlsets.language.syntax.set_literal import format_set_item
from qlsets.lexicons.dictionary import Dictionary
from qlsets.tables.cell_values import Cell
from qlsets.tables.table import Table

from .descriptions import ValueDescription
from .tables import MAX_BAR_WIDTH, draw_bar, format_cell, render_table
from .text import Line, Page, escape_controls, wrap_items, wrap_text
lazy from .terminal_plot import render_plot

_MIN_TREE_WIDTH = 20


def _render_set_literal(words: Sequence[str], page: Page) -> list[Line]:
    items = [escape_controls(format_set_item(word)) + "," for word in words]
    items[-1] = items[-1][:-1] + ">"
    rows = wrap_items(items, page.width - 1)
    return [[("word", (" " if index else "<") + row)] for index, row in enumerate(rows)]


def _render_tree(node: Explanation, page: Page, first_indent: str = "", indent: str = "") -> Iterator[Line]:
    def wrap_indented(text: str, indent: str) -> list[str]:
        return wrap_items(escape_controls(text).split(" "), max(_MIN_TREE_WIDTH, page.width - len(indent)))

    for index, row in enumerate(wrap_indented(node.text, indent)):
        yield [("faint", indent if index else first_indent), ("strong", row)]
    summary_indent = indent + ("│ " if node.parts else "  ")
    for row in wrap_indented(node.summary, summary_indent):
        yield [("faint", summary_indent), ("", row)]
    for number, child in enumerate(node.parts, 1):
        branch, continuation = ("└── ", "    ") if number == len(node.parts) else ("├── ", "│   ")
        yield from _render_tree(child, page, indent + branch, indent + continuation)


def _render_scalar(value: Cell, page: Page) -> Line:
    if not isinstance(value, float):
        return [("strong", format_cell(value))]
    line = [("strong", format_cell(value) if 0 < abs(value) < 1 else f"{value + 0.0:.10g}")]
    bar_width = min(MAX_BAR_WIDTH, page.width - 12)
    if page.is_styled and 0 <= value <= 1 and bar_width > 0:
        bar = draw_bar(value, bar_width)
        line += [("bar", f"  {bar}"), ("faint", "─" * (bar_width - len(bar)))]
    return line


def _has_metric_intervals(table: Table) -> bool:
    """Whether `table` is one row in the layout of `agreement`, which is too wide for most terminals."""
    expected = [name + suffix for name in table.columns[2::3] for suffix in ("", "_low", "_high")]
    return len(table) == 1 and bool(expected) and table.columns == ("n", "skipped", *expected)


def _render_metrics(table: Table, page: Page) -> Iterator[list[Line]]:
    ((row_count, skipped_count, *cells),) = table.rows()
    columns = table.columns[2::3], cells[0::3], cells[1::3], cells[2::3]
    yield from render_table(Table(("metric", "value", "low", "high"), columns), page)
    yield wrap_text(f"n {format_cell(row_count)}, skipped {format_cell(skipped_count)}", page.width, "faint")


def render_value(value: Any, page: Page) -> Iterator[list[Line]]:
    """Blocks of lines for a result of `convert_for_display`. Each block can be written as it arrives."""
    match value:
        case ValueDescription(caption, top_words, words):
            yield (_render_set_literal(words, page) if words else []) + wrap_text(
                caption, page.width, "faint"
            )
            if top_words is not None:
                yield from render_table(top_words, page)
        case Dictionary():
            yield from render_table(value.build_overview(), page)
        case Explanation():
            yield list(_render_tree(value, page))
        case Plot():
            yield render_plot(value, page)
        case Table() if page.is_styled and _has_metric_intervals(value):
            yield from _render_metrics(value, page)
        case str() | int() | float() | None:
            yield [_render_scalar(value, page)]
        case _:
            yield from render_table(convert_to_table(value), page)

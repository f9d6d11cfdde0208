"""Plots as text. This module positions the labels, and plotille draws the leader lines to them."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
lazy from plotille import Canvas

from qlsets.analysis.plots.axis import Axis
from qlsets.analysis.plots.estimates import MAX_GROUPS, Estimates, Legend
from qlsets.analysis.plots.images import MAX_LABELS
from qlsets.analysis.plots.plot import EstimatesPlot, Plot, WordPlot
from qlsets.core.errors import format_count, format_list

from .text import Line, Page, escape_controls, measure_width, pack_rows, truncate_text, wrap_text

_HEIGHT, _MAX_WIDTH, _MIN_WIDTH = 19, 94, 12
_MAX_LABEL_WIDTH = 24
_BLANK_BRAILLE = "\u2800"
# A series is identified by its symbol, since output to a pipe has no colours.
_SYMBOLS = "●■▲◆▼○□△◇▽ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_SERIES_STYLES = ("bar", "operator", "string", "word", "function")

type Position = tuple[int, int]  # column and row


def _scale_to_cell(axis: Axis, value: float, cell_count: int) -> int:
    return round((value - axis.low) / (axis.high - axis.low) * (cell_count - 1))


def _locate_ticks(axis: Axis, cell_count: int, min_spacing: int) -> dict[int, str]:
    """The tick labels by cell index, at least `min_spacing` cells apart."""
    ticks = axis.compute_ticks((cell_count - 1) // min_spacing)
    return {_scale_to_cell(axis, value, cell_count): text for value, text in ticks.items()}


def _format_label(text: str, max_width: int) -> str:
    return truncate_text(escape_controls(text), max_width)


def _get_marker(series_index: int) -> tuple[str, str]:
    return _SERIES_STYLES[series_index % len(_SERIES_STYLES)], _SYMBOLS[series_index % len(_SYMBOLS)]


def _render_legend(legend: Legend, page: Page) -> list[Line]:
    if legend.names == [""]:
        return []
    entries: list[Line] = [[("strong", _format_label(legend.title, page.width - 2) + ": ")]] * bool(
        legend.title
    )
    for index, name in enumerate(legend.names):
        entries.append([_get_marker(index), ("", f" {_format_label(name, page.width - 5)}   ")])
    rows = pack_rows(entries, page.width, lambda entry: sum(measure_width(text) for _, text in entry))
    lines = [[segment for entry in row for segment in entry] for row in rows]
    return [[*segments, (style, text.rstrip())] for *segments, (style, text) in lines]


def _iter_label_offsets(label_width: int) -> Iterator[Position]:
    """The candidate offsets of a label's first cell from its point, the nearest first."""
    yield from ((2, 0), (-label_width - 1, 0))
    for row_offset in (1, -1, 2, -2, 3, -3, 4, -4):
        for gap in (2, 4, 7):
            yield from ((gap, row_offset), (1 - gap - label_width, row_offset))
        yield -(label_width // 2), row_offset


class _PlotArea:
    """The region inside the axes. Row 0 is at the bottom."""

    def __init__(self, area_width: int, points: list[Position], series_indices: list[int]) -> None:
        self._width = area_width
        self._canvas = Canvas(area_width, _HEIGHT, 0, 0, area_width, _HEIGHT)
        self._cells = dict(zip(points, map(_get_marker, series_indices), strict=True))

    def add_label(self, point: Position, text: str) -> bool:
        """Return False if there is no free position near `point`."""
        label_width = measure_width(text)
        for column_offset, row_offset in _iter_label_offsets(label_width):
            column, row = point[0] + column_offset, point[1] + row_offset
            is_inside = 0 <= column <= self._width - label_width and 0 <= row < _HEIGHT
            # Two free cells on each side keep a label from appearing to belong to another point.
            padded_cells = ((x, row) for x in range(column - 2, column + label_width + 2))
            if is_inside and all(cell == point or cell not in self._cells for cell in padded_cells):
                self._cells |= {(column + x, row): ("", "" if x else text) for x in range(label_width)}
                if row_offset:
                    end_column = min(max(point[0], column - 1), column + label_width)
                    self._canvas.line(point[0] + 0.25, point[1] + 0.4, end_column + 0.25, row + 0.4)
                return True
        return False

    def render_rows(self) -> Iterator[tuple[int, Line]]:
        canvas_rows = self._canvas.plot("\n").replace(_BLANK_BRAILLE, " ").split("\n")
        for row, dots in zip(reversed(range(_HEIGHT)), canvas_rows, strict=True):
            cells = [self._cells.get((column, row), ("faint", dot)) for column, dot in enumerate(dots)]
            while cells and cells[-1][1] == " ":
                cells.pop()
            runs = groupby(cells, lambda cell: cell[0])
            yield row, [(style, "".join(text for _, text in run)) for style, run in runs]


def _render_x_axis(axis: Axis, title: str, margin: int, area_width: int) -> list[Line]:
    ticks = _locate_ticks(axis, area_width, 3 + max(map(len, axis.compute_ticks(10).values())))
    tick_labels = ""
    for column, text in ticks.items():
        start = min(margin + column - len(text) // 2, margin + area_width + 1 - len(text))
        tick_labels = tick_labels.ljust(max(start, len(tick_labels) + 1)) + text
    axis_line = "".join("┬" if column in ticks else "─" for column in range(area_width))
    title = _format_label(title, area_width + margin)
    return [
        [("faint", "└".rjust(margin) + axis_line)],
        [("faint", tick_labels)],
        [("strong", " " * (area_width + margin - measure_width(title)) + title)],
    ]


def _render_word_plot(plot: WordPlot, page: Page) -> list[Line]:
    ticks = _locate_ticks(plot.y, _HEIGHT, 2)
    margin = 2 + max(map(len, ticks.values()))
    area_width = max(_MIN_WIDTH, min(_MAX_WIDTH, page.width - margin - 1))
    points = [
        (_scale_to_cell(plot.x, x, area_width), _scale_to_cell(plot.y, y, _HEIGHT))
        for x, y in zip(plot.x.values.tolist(), plot.y.values.tolist(), strict=True)
    ]
    area = _PlotArea(area_width, points, plot.legend.indices.tolist())
    unlabeled_words = [
        escape_controls(word)
        for index, (word, point) in enumerate(zip(plot.words, points, strict=True))
        if index >= MAX_LABELS or not area.add_label(point, _format_label(word, _MAX_LABEL_WIDTH))
    ]
    lines = [[("strong", _format_label(plot.y.title, page.width))]]
    for row, line in area.render_rows():
        lines.append([("faint", (f"{ticks[row]} ┤" if row in ticks else "│").rjust(margin)), *line])
    lines += _render_x_axis(plot.x, plot.x.title, margin, area_width) + _render_legend(plot.legend, page)
    if unlabeled_words:
        note = (
            f"no room to label {format_count(len(unlabeled_words), 'word')}: {format_list(unlabeled_words)}"
        )
        lines += wrap_text(note, page.width, "faint")
    return lines


def _render_interval(
    axis: Axis, area_width: int, series_index: int, mean: float, low: float, high: float
) -> Line:
    if np.isnan(mean):
        return []
    left, center, right = sorted(
        _scale_to_cell(axis, mean if np.isnan(value) else value, area_width) for value in (low, mean, high)
    )
    left_whisker = "├".ljust(center - left, "─") * (left < center)
    right_whisker = "┤".rjust(right - center, "─") * (center < right)
    return [("", " " * left + left_whisker), _get_marker(series_index), ("", right_whisker)]


def _render_estimates(estimates: Estimates, page: Page) -> list[Line]:
    """One line for each group and series."""
    groups, series, axis = estimates.groups, estimates.series, estimates.axis
    rows = np.lexsort((series.indices, groups.indices))[:MAX_GROUPS]
    intervals = np.stack([axis.values, estimates.low, estimates.high])[:, rows]
    omitted_count = len(axis.values) - len(rows)
    if omitted_count and not np.isnan(intervals).all():
        axis = Axis.from_values(axis.label, axis.measure, *intervals)
    label_width = min(_MAX_LABEL_WIDTH, page.width // 3)
    names = [_format_label(groups.names[index], label_width) for index in groups.indices[rows]]
    margin = 2 + max(map(measure_width, names))
    area_width = max(_MIN_WIDTH, min(_MAX_WIDTH, page.width - margin - 1))
    lines: list[Line] = [[("strong", _format_label(groups.title, page.width))]] if groups.title else []
    starts_group = np.diff(groups.indices[rows], prepend=-1) > 0
    for row, name, is_first, interval in zip(rows, names, starts_group, intervals.T, strict=True):
        label = " " * (margin - 2 - measure_width(name)) + name if is_first else " " * (margin - 2)
        segments = _render_interval(axis, area_width, series.indices[row], *interval)
        lines.append([("word", label), ("faint", " │"), *segments])
    lines += _render_x_axis(axis, f"{axis.title}, with 95% intervals", margin, area_width)
    lines += _render_legend(series, page)
    if omitted_count:
        note = f"no room for {format_count(omitted_count, 'later group')}; an image shows all"
        lines += wrap_text(note, page.width, "faint")
    return lines


def render_plot(plot: Plot, page: Page) -> list[Line]:
    title = wrap_text(escape_controls(" ".join((plot.title or "").split())), page.width, "strong")
    if isinstance(plot, WordPlot):
        return title + _render_word_plot(plot, page)
    assert isinstance(plot, EstimatesPlot)
    return title + _render_estimates(plot.estimates, page)

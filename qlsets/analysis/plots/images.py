"""Rendering plots as images: words with non-overlapping labels, and estimates with their intervals."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
lazy import matplotlib
lazy import textalloc
lazy from matplotlib.axes import Axes
lazy from matplotlib.backends.backend_agg import FigureCanvasAgg
lazy from matplotlib.dates import date2num
lazy from matplotlib.figure import Figure
lazy from matplotlib.font_manager import fontManager, get_font

from qlsets.analysis.plots.axis import Axis
from qlsets.analysis.plots.estimates import Estimates, Legend
from qlsets.core.arrays import Floats
from qlsets.core.errors import QlsError, emit_warning, format_count, format_list, require_extra

MAX_LABELS = 200
# Above this many items, labels may be crossed by leader lines, and markers are small.
_MAX_DETAILED_ITEMS = 50
_MAX_LABEL_LENGTH, _MAX_TITLE_LENGTH = 30, 70
# Omit the timestamp, so that the output is reproducible.
_METADATA: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_DEFAULT_FONT = "DejaVu Sans"
# Okabe and Ito's colour-blind-safe palette. The lengths are coprime, so 56 series have distinct styles.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^DvPX*"
_TITLE_CHARS_PER_INCH = 9
# Each group gets its own tick if that many equally spaced ticks would be no closer.
_MAX_GROUP_TICKS = 10


def _format_label(text: str, max_length: int) -> str:
    # XML cannot represent control characters.
    chars = (c if c.isprintable() or c in "\u200c\u200d\u3000" else "\ufffd" for c in text[:max_length])
    return "".join(chars) + "…" * (len(text) > max_length)


def _select_fonts(text: str) -> tuple[list[str], list[str]]:
    """Return installed font families that together cover `text`, and the characters that none has."""
    families, missing_chars = [], set(text)
    for entry in sorted(fontManager.ttflist, key=lambda entry: (entry.name != _DEFAULT_FONT, entry.name)):
        if missing_chars and entry.style == "normal" and not entry.name.startswith("Last Resort"):
            font = get_font(entry.fname)
            if covered_chars := {char for char in missing_chars if font.get_char_index(ord(char))}:
                families.append(entry.name)
                missing_chars -= covered_chars
    return families, sorted(missing_chars)


def _draw_labels(axes: Axes, labels: Sequence[str], x: Floats, y: Floats, inches: float) -> int:
    """Draw `labels` and return how many fit. Leader lines cross labels only if that makes more fit."""
    artists: list[Any] = []
    for avoid_lines in (True, False)[len(labels) > _MAX_DETAILED_ITEMS :]:
        for artist in filter(None, artists):
            artist.remove()
        # textalloc prints to stdout when no label fits.
        with redirect_stdout(io.StringIO()):
            _, _, texts, lines = textalloc.allocate(
                axes,
                x,
                y,
                list(labels),
                x_scatter=x,
                y_scatter=y,
                textsize=9,
                va="bottom",
                margin=0.04 / inches,
                min_distance=0.06 / inches,
                max_distance=0.25,
                nbr_candidates=600,
                linecolor="0.6",
                linewidth=0.6,
                draw_all=False,
                avoid_label_lines_overlap=avoid_lines,
            )
        artists = [*texts, *lines]
        if all(texts):
            break
    return len(axes.texts)


def _get_style(series_index: int) -> dict[str, Any]:
    return {"color": _COLORS[series_index % len(_COLORS)], "marker": _MARKERS[series_index % len(_MARKERS)]}


def _create_axes(width: float, height: float, title: str) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.93")
    axes.set_axisbelow(True)
    if title_lines := textwrap.wrap(title, int(width * _TITLE_CHARS_PER_INCH)):
        figure.suptitle("\n".join(_format_label(line, len(line)) for line in title_lines))
    return figure, axes


def _draw_legend(axes: Axes, legend: Legend, handles: list[Any]) -> None:
    """Draw `legend` to the right of `axes`, and widen the figure by its width."""
    if legend.names == [""]:
        return
    names = [_format_label(name, _MAX_LABEL_LENGTH) for name in legend.names]
    title = _format_label(legend.title, _MAX_LABEL_LENGTH)
    figure: Any = axes.figure
    column_count = -(-len(names) // max(1, int(3.5 * (figure.get_figheight() - 1))))
    artist = axes.legend(
        handles,
        names,
        title=title,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        ncols=column_count,
    )
    figure.set_figwidth(figure.get_figwidth() + artist.get_window_extent().width / figure.dpi)


def _draw_note(axes: Axes, text: str) -> None:
    axes.set_title(text, loc="right", size=8, color="0.4")


def draw_words_figure(labels: Sequence[str], x: Axis, y: Axis, legend: Legend, title: str) -> Figure:
    """Draw a scatter plot with `labels` on its first points. A note counts the unlabelled points."""
    inches = float(np.clip(1.1 * len(labels) ** 0.5, 6.5, 13))
    figure, axes = _create_axes(inches, 0.8 * inches, title)
    margin_x, margin_y = 0.04 * (x.high - x.low), 0.04 * (y.high - y.low)
    axes.set(xlim=(x.low - margin_x, x.high + margin_x), ylim=(y.low - margin_y, y.high + margin_y))
    axes.set(
        xlabel=_format_label(x.title, _MAX_TITLE_LENGTH), ylabel=_format_label(y.title, _MAX_TITLE_LENGTH)
    )
    for axis, draw_line in ((x, axes.axvline), (y, axes.axhline)):
        if axis.low < 0 < axis.high:
            draw_line(0, color="0.7", linewidth=0.8, zorder=0.9)
    size, alpha = (6, 0.4) if len(x.values) > MAX_LABELS else (26, 1)
    handles = []
    for index in range(len(legend.names)):
        points = x.values[legend.indices == index], y.values[legend.indices == index]
        handles.append(axes.scatter(*points, size, alpha=alpha, linewidths=0, **_get_style(index)))
    _draw_legend(axes, legend, handles)
    # Labels are placed in display coordinates, so the layout must be final, with space for the note.
    _draw_note(axes, " ")
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    label_count = _draw_labels(axes, labels, x.values[: len(labels)], y.values[: len(labels)], inches)
    if unlabelled_count := len(x.values) - label_count:
        _draw_note(axes, f"no room to label {format_count(unlabelled_count, 'word')}")
    return figure


def render_words_image(
    words: Sequence[str], x: Axis, y: Axis, legend: Legend, title: str | None, format: str
) -> bytes:
    require_extra("matplotlib", "plot")
    require_extra("textalloc", "plot")
    labels = [_format_label(word, _MAX_LABEL_LENGTH) for word in words[:MAX_LABELS]]
    if title is None:
        title = f"Words by {_format_label(x.label, 40)} and {_format_label(y.label, 40)}"
    texts = [*labels, *legend.names, x.title, y.title, *title.split(), "…"]
    return _render_image(lambda: draw_words_figure(labels, x, y, legend, title), texts, format)


def _draw_series(axes: Axes, estimates: Estimates, positions: Floats, dodge_step: float) -> None:
    """Draw each row at its group's position, with successive series offset by `dodge_step`."""
    is_line_chart, series, handles = estimates.positions is not None, estimates.series, []
    is_dense = is_line_chart and len(positions) > _MAX_DETAILED_ITEMS
    offsets = dodge_step * (series.indices - (len(series.names) - 1) / 2)
    row_positions = positions[estimates.groups.indices] + offsets
    for index in range(len(series.names)):
        rows = np.flatnonzero((series.indices == index) & ~np.isnan(row_positions))
        rows = rows[np.argsort(row_positions[rows], kind="stable")]
        style, points = _get_style(index), (row_positions[rows], estimates.axis.values[rows])
        # One line for each interval: a band would omit one whose neighbours have none.
        (axes.vlines if is_line_chart else axes.hlines)(
            row_positions[rows],
            estimates.low[rows],
            estimates.high[rows],
            style["color"],
            linewidth=0.7 if is_dense else 1.4,
            alpha=0.6 if is_dense else 1,
        )
        handles += axes.plot(
            *(points if is_line_chart else points[::-1]),
            linewidth=0.8 * is_line_chart,
            markersize=2 if is_dense else 5,
            **style,
        )
    if estimates.is_difference:
        (axes.axhline if is_line_chart else axes.axvline)(0, color="0.5", linewidth=0.8, zorder=0.9)
    _draw_legend(axes, series, handles)


def draw_estimates_figure(estimates: Estimates, title: str) -> Figure:
    """Draw a line chart if the groups have positions, else one row per group."""
    groups, series_count = estimates.groups, len(estimates.series.names)
    group_title = _format_label(groups.title, _MAX_TITLE_LENGTH)
    value_title = _format_label(estimates.axis.title, _MAX_TITLE_LENGTH) + ", with 95% intervals"
    if estimates.positions is None:
        height = min(1.5 + len(groups.names) * (0.17 + 0.13 * series_count), 70)
        figure, axes = _create_axes(6.5, height, title)
        positions = np.arange(len(groups.names), dtype=float)
        axes.set_yticks(positions, [_format_label(name, _MAX_LABEL_LENGTH) for name in groups.names])
        axes.set(ylim=(len(positions) - 0.5, -0.5), xlabel=value_title, ylabel=group_title)
        _draw_series(axes, estimates, positions, 1 / (series_count + 2))
        return figure
    figure, axes = _create_axes(7, 4.4, title)
    axes.set(xlabel=group_title, ylabel=textwrap.fill(value_title, 45))
    is_date = estimates.positions.dtype.kind == "M"
    positions = date2num(estimates.positions) if is_date else estimates.positions.astype(float)  # type: ignore[no-untyped-call]
    finite_positions = positions[~np.isnan(positions)]
    if is_date:
        axes.xaxis_date()
    elif np.diff(finite_positions).min() * _MAX_GROUP_TICKS >= np.ptp(finite_positions):
        axes.set_xticks(finite_positions, [f"{position:.10g}" for position in finite_positions])
    else:
        axes.ticklabel_format(axis="x", useOffset=False)
        axes.locator_params("x", integer=bool((finite_positions % 1 == 0).all()))
    if len(finite_positions) < len(positions):
        _draw_note(axes, f"rows with no {group_title} are not shown")
    dodge_step = min(np.diff(finite_positions).min() / (series_count + 2), np.ptp(finite_positions) / 70)
    _draw_series(axes, estimates, positions, dodge_step)
    return figure


def render_estimates_image(estimates: Estimates, title: str | None, format: str) -> bytes:
    groups, series = estimates.groups, estimates.series
    if title is None:
        keys = " and ".join(filter(None, (groups.title, series.title)))
        title = estimates.axis.title[0].upper() + estimates.axis.title[1:] + f" by {keys}" * bool(keys)
    texts = [*groups.names, *series.names, groups.title, series.title, estimates.axis.title, *title.split()]
    return _render_image(lambda: draw_estimates_figure(estimates, title), texts, format)


def _render_image(draw_figure: Callable[[], Figure], texts: Sequence[str], format: str) -> bytes:
    if format not in _METADATA:
        raise QlsError(f"cannot draw a plot as .{format}", f"the formats are {', '.join(_METADATA)}")
    require_extra("matplotlib", "plot")
    families, missing_chars = _select_fonts("".join(_format_label(text, len(text)) for text in texts))
    # SVG stores text as text, which the viewer renders with its own fonts.
    if missing_chars and format != "svg":
        chars = format_list(missing_chars)
        emit_warning(f"no installed font has {chars}, so they are drawn as boxes; an .svg keeps them")
    settings: dict[Any, Any] = {
        "font.family": [*families, "sans-serif"],
        "pdf.fonttype": 42,  # TrueType: publishers reject the default, Type 3
        "svg.fonttype": "none",
        "svg.hashsalt": "qlsets",
        "text.parse_math": False,
        "text.usetex": False,
        "date.converter": "concise",
        "figure.autolayout": False,
        "figure.constrained_layout.use": False,
    }
    image = io.BytesIO()
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw_figure().savefig(image, format=format, dpi=200, metadata=_METADATA[format])
    return image.getvalue()

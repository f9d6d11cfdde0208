"""Errors, warnings and progress as text."""

import os
import traceback

from qlsets.core.errors import QlsError
from qlsets.core.progress import Progress
from qlsets.core.spans import SourceSpan

from .text import Line, escape_controls, join_plain_text, measure_width, truncate_text, wrap_items

_DEFAULT_WIDTH, _MIN_EXCERPT_WIDTH = 120, 12
_MARGIN = "   | "


def format_progress(progress: Progress) -> str:
    amount = f"{progress.done / progress.total:.0%}" if progress.total else f"{progress.done:,.0f}"
    return escape_controls(f"{amount if progress.done or progress.total else ''} {progress.detail}".strip())


def _escape_source(source: str) -> str:
    return escape_controls(source.replace("\t", "    "))


def _render_excerpt(span: SourceSpan, max_width: int) -> list[Line]:
    """The source line, truncated to `max_width` around `span`, and a line that underlines `span`."""
    line, start = span.source_line.removesuffix("\r"), span.column - 1
    end, max_length = start + span.end - span.start, 4 * max_width
    prefix = _escape_source(line[max(0, start - max_length) : start])
    span_text = _escape_source(line[start:end][:max_length])
    suffix = _escape_source(line[end : end + max_length])
    prefix = truncate_text(prefix[::-1], max(max_width // 3, max_width - measure_width(span_text + suffix)))[
        ::-1
    ]
    remainder = truncate_text(span_text + suffix, max_width - measure_width(prefix))
    carets = "^" * max(1, min(measure_width(span_text), measure_width(remainder)))
    return [
        [("faint", _MARGIN), ("", (prefix + remainder).rstrip())],
        [("faint", _MARGIN), ("", " " * measure_width(prefix)), ("error", carets)],
    ]


def render_message(label: str, message: str, max_width: int | None, style: str = "") -> list[Line]:
    """`label` is also the name of its style. `message` is wrapped unless `max_width` is None."""
    prefix = label and f"{label}: "
    text = prefix + escape_controls(message)
    first_row, *other_rows = wrap_items(text.split(" "), max_width) if max_width else [text]
    return [[(label, prefix), (style, first_row[len(prefix) :])], *([(style, row)] for row in other_rows)]


def render_error(error: QlsError, max_width: int | None = None, *, show_location: bool = True) -> list[Line]:
    """`show_location=False` omits the file, line and column, for an error in the current input."""
    lines = render_message("error", error.message, max_width, "strong")
    if span := error.place:
        if show_location:
            lines.append([("faint", f"  --> {escape_controls(str(span))}")])
        lines += _render_excerpt(span, max(_MIN_EXCERPT_WIDTH, (max_width or _DEFAULT_WIDTH) - len(_MARGIN)))
    if error.hint:
        lines += render_message("hint", error.hint, max_width)
    return lines


def format_error(error: QlsError) -> str:
    return join_plain_text(render_error(error))


def convert_to_error(exception: Exception) -> QlsError:
    """A `QlsError` to display. If QLSETS_DEBUG is set, an unexpected exception's traceback is printed."""
    if isinstance(exception, QlsError):
        return exception
    if isinstance(exception, MemoryError):
        return QlsError("there is not enough memory for this")
    if os.environ.get("QLSETS_DEBUG"):
        traceback.print_exception(exception)
    if isinstance(exception, OSError):
        prefix = f"{exception.filename}: " if exception.filename else ""
        return QlsError(f"{prefix}{exception.strerror or exception}")
    hint = "this is a bug in qlsets; to report it, run again with QLSETS_DEBUG=1"
    return QlsError(f"internal error: {type(exception).__name__}: {exception}", hint)

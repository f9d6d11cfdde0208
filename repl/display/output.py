"""Writing values to standard output, and warnings, progress and errors to standard error."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from time import monotonic
from typing import Literal, TextIO, cast

lazy from rich import progress as rich_progress
lazy from rich.console import Console
lazy from rich.segment import Segment, Segments
lazy from rich.style import Style

from qlsets.core.errors import QlsError, QlsWarning
from qlsets.core.progress import Progress, route_progress
from qlsets.language.statements.steps import Result

from .descriptions import convert_for_display
from .messages import format_progress, render_error, render_message
from .rendering import render_value
from .text import STYLES, Line, Page, escape_controls, join_plain_text, measure_width, truncate_text
lazy from .machine_output import write_csv, write_json

OutputFormat = Literal["table", "json", "csv"]

_MAX_BAR_WIDTH = 24
# Seconds before the first progress line in a log, and between later lines.
_LOG_DELAY, _LOG_INTERVAL = 2.0, 10.0
# Replacements of equal width for the drawing characters, on a terminal without Unicode.
_ASCII_FALLBACKS = str.maketrans("━╸─│├└┤┬…●", "=--||`++~o") | dict.fromkeys(range(0x2800, 0x2900), ".")


class StyledStream:
    """A pipe or file gets UTF-8 without styles. A terminal keeps its encoding, with backslash escapes."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.is_terminal = stream.isatty()
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if self.is_terminal else "utf-8", errors="backslashreplace")

    @cached_property
    def console(self) -> Console:
        return Console(file=self._stream, markup=False, emoji=False, highlight=False)

    def get_page(self, *, is_brief: bool = False) -> Page:
        return Page(self.console.width, True, is_brief) if self.is_terminal else Page()

    def write(self, text: str) -> None:
        """Write unstyled `text`. Control characters are escaped only on a terminal."""
        self._stream.write("\n".join(map(escape_controls, text.split("\n"))) if self.is_terminal else text)
        self._stream.flush()

    def print_lines(self, lines: list[Line]) -> None:
        if not self.is_terminal:
            self.write(join_plain_text(lines) + "\n" * bool(lines))
            return
        segments, supports_unicode = [], self._stream.encoding.lower().startswith("utf")
        for line in lines:
            for style, text in line:
                encodable_text = text if supports_unicode else text.translate(_ASCII_FALLBACKS)
                segments.append(Segment(encodable_text, Style.parse(STYLES[style]) if style else None))
            segments.append(Segment.line())
        self.console.print(Segments(segments), crop=False)


class _StreamProgress:
    """A progress callback that shows the latest task: as a bar on a terminal, otherwise as log lines."""

    def __init__(self, stream: StyledStream) -> None:
        self._stream = stream
        self._bar: rich_progress.Progress | None = None
        self._task: str | None = None
        self._next_log_time: float | None = None

    def __call__(self, progress: Progress) -> None:
        if progress.done == progress.total:
            self.clear_bar()
        elif self._stream.is_terminal:
            self._draw_bar(progress)
        else:
            self._log_progress(progress)

    def clear_bar(self) -> None:
        if self._bar is not None:
            bar, self._bar = self._bar, None
            bar.stop()

    def _log_progress(self, progress: Progress) -> None:
        now = monotonic()
        if self._next_log_time is None:
            self._next_log_time = now + _LOG_DELAY
        elif now >= self._next_log_time:
            self._next_log_time = now + _LOG_INTERVAL
            self._stream.write(f"{escape_controls(progress.task)}: {format_progress(progress)}\n")

    def _draw_bar(self, progress: Progress) -> None:
        # The terminal echoes ^C after the line. If that wrapped, the bar could not be erased.
        line_width = self._stream.get_page().width - 4
        bar_width = min(_MAX_BAR_WIDTH, line_width // 5)
        task = truncate_text(escape_controls(progress.task), line_width // 2)
        status = truncate_text(
            format_progress(progress), max(1, line_width - measure_width(task) - bar_width - 2)
        )
        if task != self._task:
            self.clear_bar()
        if self._bar is None:
            self._task = task
            self._bar = rich_progress.Progress(
                rich_progress.TextColumn("{task.description}", markup=False),
                rich_progress.BarColumn(bar_width),
                rich_progress.TextColumn("{task.fields[status]}", markup=False),
                console=self._stream.console,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._bar.add_task(task, total=progress.total, completed=int(progress.done), status=status)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], total=progress.total, completed=progress.done, status=status)


class Output:
    def __init__(self, output_format: OutputFormat = "table") -> None:
        self._format = output_format
        self.stdout, self.stderr = StyledStream(sys.stdout), StyledStream(sys.stderr)
        self._progress = _StreamProgress(self.stderr)

    @contextmanager
    def capture_diagnostics(self) -> Iterator[None]:
        """Print the warnings and progress reports that occur inside the `with` block."""
        with warnings.catch_warnings(), route_progress(self._progress):
            warnings.simplefilter("always", QlsWarning)
            warnings.showwarning = lambda message, *_, **__: self._print_warning(str(message))
            try:
                yield
            finally:
                self._progress.clear_bar()

    def show_result(self, result: Result, *, is_brief: bool = False) -> None:
        if self._format == "table":
            page = self.stdout.get_page(is_brief=is_brief)
            for lines in render_value(convert_for_display(result, is_brief=page.is_brief), page):
                self.print_lines(lines)
        else:
            (write_json if self._format == "json" else write_csv)(result, cast(TextIO, self))

    def write(self, text: str) -> None:
        self._prepare_stdout().write(text)

    def print_lines(self, lines: list[Line]) -> None:
        self._prepare_stdout().print_lines(lines)

    def _prepare_stdout(self) -> StyledStream:
        if self.stdout.is_terminal:
            self._progress.clear_bar()
        return self.stdout

    def print_message(self, lines: list[Line]) -> None:
        self._progress.clear_bar()
        self.stderr.print_lines(lines)

    @property
    def _message_width(self) -> int | None:
        """Messages are wrapped only on a terminal. In a log, each is one line."""
        return self.stderr.get_page().width if self.stderr.is_terminal else None

    def print_notes(self, *notes: str) -> None:
        for note in notes:
            self.print_message(render_message("", note, self._message_width, "faint"))

    def _print_warning(self, message: str) -> None:
        self.print_message(render_message("warning", message, self._message_width))

    def print_error(self, error: QlsError, *, show_location: bool = True) -> None:
        self.print_message(render_error(error, self._message_width, show_location=show_location))

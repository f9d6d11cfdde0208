"""Jupyter and IPython: the magics `%qls` and `%%qls`, and the display of values."""

import importlib.util
import time
from typing import Any

lazy from IPython.core.magic import no_var_expand
lazy from IPython.display import display

from qlsets.analysis.plots.plot import Plot
from qlsets.core.errors import QlsError
from qlsets.core.progress import Progress
from qlsets.core.spans import SourceText
from qlsets.language.runtime.value_types import TYPE_TRAITS
from qlsets.language.statements.steps import Result
from qlsets.lexicons.dictionary import Dictionary
from qlsets.session.session import Session
from qlsets.sets.subspace import Subspace
from qlsets.tables.table import Table

from .display.descriptions import convert_for_display, describe_set
from .display.html import render_html, render_progress_html
from .display.messages import format_error
from .display.output import Output
from .display.rendering import render_value
from .display.tables import preview_table
from .display.text import Page, join_plain_text
from .editor.tokens import is_last_statement
from .shell.scripts import check_sources

_MIN_REDRAW_SECONDS = 0.25


def build_mime_bundle(value: Any) -> dict[str, Any]:
    """The representations of `value` by MIME type."""
    note, value = "", value.build_overview() if isinstance(value, Dictionary) else value
    if isinstance(value, Subspace):
        value = describe_set(value, is_brief=True)
    elif isinstance(value, Table):
        value, note = preview_table(value)
    lines = [line for block in render_value(value, Page(is_styled=True)) for line in block]
    bundle = {
        "text/plain": f"{join_plain_text(lines)}\n{note}".rstrip(),
        "text/html": render_html(value, note),
    }
    if isinstance(value, Plot) and all(map(importlib.util.find_spec, ("matplotlib", "textalloc"))):
        bundle["image/svg+xml"] = value.image("svg").decode()
    return {mime_type: content for mime_type, content in bundle.items() if content}


class _CellProgress:
    """A progress callback that draws a bar in the running cell."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._cell_number, self._draw_time = None, 0.0
        self._display: Any = None

    def __call__(self, progress: Progress) -> None:
        bundle, now = {"text/html": render_progress_html(progress)}, time.monotonic()
        if self._cell_number != self._shell.execution_count:
            self._cell_number, self._draw_time, self._display = self._shell.execution_count, now, None
        # Each update is a message to the browser, so updates are throttled and a short task sends none.
        if now - self._draw_time < _MIN_REDRAW_SECONDS and (bundle["text/html"] or self._display is None):
            return
        self._draw_time = now
        if self._display is None:
            self._display = display(bundle, raw=True, display_id=True)  # type: ignore[no-untyped-call]
        else:
            self._display.update(bundle, raw=True)


def _get_session(shell: Any) -> Session:
    if "qls" not in shell.user_ns:
        shell.user_ns["qls"] = Session(progress=_CellProgress(shell) if hasattr(shell, "kernel") else None)
    if not isinstance(session := shell.user_ns["qls"], Session):
        raise QlsError("the variable qls must be a qlsets.Session, since %qls and %%qls use it")
    return session


def _run_code(shell: Any, code: str, *, return_last: bool) -> Any:
    source, last_values = SourceText(code, "<cell>"), []

    def show_result(result: Result) -> None:
        if return_last and result.span.source is source and is_last_statement(result.span):
            last_values.append(result.value)
        else:
            bundle = build_mime_bundle(convert_for_display(result, is_brief=True))
            display(bundle, raw=True)  # type: ignore[no-untyped-call]

    with Output().capture_diagnostics():
        check_sources(_get_session(shell).state, [source]).run(show_result)
    return last_values.pop() if last_values else None


def register_extension(shell: Any) -> None:
    # IPython would otherwise interpolate Python variables into `{a, b}` and `$x`.
    @no_var_expand
    def run_magic(line: str, cell: str | None = None) -> Any:
        """Run qlsets code in the session `qls`. `%qls` returns its value, and `%%qls` shows every value."""
        code = line if cell is None else f"{line}\n{cell}" if line.strip() else cell
        try:
            return _run_code(shell, code, return_last=cell is None)
        except QlsError as error:
            # IPython shows this instead of a traceback, and the cell still fails.
            vars(error)["_render_traceback_"] = format_error(error).splitlines
            raise

    _get_session(shell)
    shell.register_magic_function(run_magic, "line_cell", "qls")
    for traits in TYPE_TRAITS.values():
        for value_class in traits.bindable_classes:
            shell.display_formatter.mimebundle_formatter.for_type(value_class, build_mime_bundle)

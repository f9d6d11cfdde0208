"""The line editor: the only module that imports prompt_toolkit."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import platformdirs
from prompt_toolkit import Application, PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import has_focus
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.input import create_input
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import FormattedTextControl, Layout, Window
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style

from qlsets.session.session import Session

from ..display.text import STYLES, Line, escape_controls
from .completion import Candidate, complete_code, get_available_model
from .highlighting import highlight_input
from .inputs import MAX_ANALYZED_LENGTH, find_incomplete_error
from .tokens import analyze_cursor, find_enclosing_argument

PROMPT, _CONTINUATION_PROMPT = "qls> ", "...> "
# With an empty prefix, the menu opens automatically only after these, which have few candidates.
_MENU_TRIGGERS = ("@", "@ ", ".", ":", '"', "/", "=", "use ", "with ", "option ", ":help ")
_MENU_STYLES = {
    "completion-menu": "bg:ansibrightblack ansiwhite",
    "completion-menu.meta.completion": "bg:ansibrightblack ansigray",
    "completion-menu.completion.current": "noreverse bg:ansicyan ansiblack",
    "completion-menu.meta.completion.current": "bg:ansicyan ansiblack",
    "bottom-toolbar": "noreverse",
}


def _build_style() -> Style:
    attributes = {"bold": "bold", "dim": "ansibrightblack"}
    text_styles = {
        name: " ".join(attributes.get(word, f"ansi{word}") for word in style.split())
        for name, style in STYLES.items()
    }
    return Style.from_dict(text_styles | _MENU_STYLES)


def _convert_to_fragments(line: Line) -> StyleAndTextTuples:
    return [(style and f"class:{style}", text) for style, text in line]


class _PromptHistory(FileHistory):
    def store_string(self, string: str) -> None:
        # A write error, such as a full disk, must not prevent the query from running.
        with suppress(OSError, UnicodeError):
            super().store_string(string)


def _open_history() -> History:
    path = Path(os.environ.get("QLSETS_HISTORY") or platformdirs.user_state_path("qlsets", False) / "history")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Mode 0o600, since queries may quote private texts.
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    except OSError:
        return InMemoryHistory()
    return _PromptHistory(path)


class _Highlighter(Lexer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        lines = list(split_lines(_convert_to_fragments(highlight_input(document.text, self._session))))
        return lambda line_index: lines[line_index] if line_index < len(lines) else []


class _Completer(Completer):
    def __init__(self, complete_input: Callable[[str], list[Candidate]]) -> None:
        self._complete_input = complete_input

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor
        if len(text) > MAX_ANALYZED_LENGTH:
            return
        for candidate in self._complete_input(text):
            if event.completion_requested or candidate.prefix_length or text.endswith(_MENU_TRIGGERS):
                yield Completion(candidate.text, -candidate.prefix_length, display_meta=candidate.description)


def _build_key_bindings() -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("enter", filter=has_focus(DEFAULT_BUFFER))
    def handle_enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        # Two empty lines submit an incomplete input, which shows its syntax error.
        elif find_incomplete_error(buffer.text) and not buffer.text.endswith("\n\n"):
            buffer.insert_text("\n")
        else:
            buffer.validate_and_handle()

    @bindings.add("escape", "enter", filter=has_focus(DEFAULT_BUFFER))
    def insert_newline(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return bindings


@lru_cache(maxsize=1)
def render_toolbar_hint(text: str) -> Line:
    """The signature of the call in which `text` ends, or the reason that `text` is incomplete."""
    if len(text) > MAX_ANALYZED_LENGTH:
        return []
    if text.endswith("\n") and (error := find_incomplete_error(text)):
        return [("faint", f"{error.message}: {error.hint or 'continue'}, or discard it with Ctrl-C")]
    argument = find_enclosing_argument(analyze_cursor(text).tokens)
    if argument is None:
        return []
    function = argument.overloads[0]
    current_parameter = argument.find_parameter(function)
    if current_parameter and current_parameter.doc:
        return [("strong", str(current_parameter)), ("faint", f"  {current_parameter.doc}")]
    line = [("faint", f"{function.name}(")]
    for parameter in function.declared_parameters:
        line += [("strong" if parameter is current_parameter else "faint", str(parameter)), ("faint", ", ")]
    line[-1] = (
        "faint",
        ", ...)" if function.options else ")" if function.declared_parameters else f"{function.name}()",
    )
    return [*line, ("faint", f"  {function.doc.replace('`', '')}")]


class Prompt:
    def __init__(self, session: Session, complete_input: Callable[[str], list[Candidate]]) -> None:
        self._state = session.state
        self._editor: PromptSession[str] = PromptSession(
            [("class:hint", PROMPT)],
            multiline=True,
            prompt_continuation=[("class:faint", _CONTINUATION_PROMPT)],
            lexer=_Highlighter(session),
            completer=_Completer(complete_input),
            complete_in_thread=True,
            reserve_space_for_menu=6,
            history=_open_history(),
            auto_suggest=AutoSuggestFromHistory(),
            key_bindings=_build_key_bindings(),
            bottom_toolbar=self._render_toolbar,
            style=_build_style(),
            include_default_pygments_style=False,
            enable_suspend=True,
            input=create_input(always_prefer_tty=True),
            output=create_output(always_prefer_tty=True),
        )

    def _render_toolbar(self) -> StyleAndTextTuples:
        label, angle = escape_controls(self._state.context.handle.label), self._state.context.options.angle
        angle_text = "auto" if angle is None else f"{angle:g}"
        status = f"model: {label}   angle: {angle_text}   Tab completes, Ctrl-R searches"
        hint = render_toolbar_hint(self._editor.default_buffer.document.text_before_cursor)
        return _convert_to_fragments(hint or [("faint", status)])

    def read_input(self) -> str:
        # The first completion imports every built-in and builds an index, so it runs in the background now.
        # The model itself is loaded on this thread; otherwise a concurrent query could load a second copy.
        if get_available_model(self._state) is not None:
            threading.Thread(target=complete_code, args=[self._state, "a"], daemon=True).start()
        return self._editor.prompt()

    def run_key_loop(self, render_lines: Callable[[], list[Line]], handle_key: Callable[[str], bool]) -> None:
        """Show `render_lines()` until `handle_key` returns False. Ctrl-C is queued after earlier keys."""
        bindings = KeyBindings()

        @bindings.add("<any>")
        @bindings.add("<sigint>")
        def dispatch_key(event: KeyPressEvent) -> None:
            try:
                if event.key_sequence[0].key in ("c-c", "c-d", "<sigint>") or not handle_key(event.data):
                    event.app.exit()
            except Exception as error:
                event.app.exit(exception=error)

        def render_fragments() -> StyleAndTextTuples:
            segments = [segment for line in render_lines() for segment in (*line, ("", "\n"))]
            return _convert_to_fragments(segments)

        layout = Layout(
            Window(FormattedTextControl(render_fragments), wrap_lines=True, always_hide_cursor=True)
        )
        editor, style = self._editor, _build_style()
        Application(layout, style, key_bindings=bindings, input=editor.input, output=editor.output).run()

    def ask_confirmation(self, question: str) -> bool:
        editor: PromptSession[str] = PromptSession(input=self._editor.input, output=self._editor.output)
        return editor.prompt(f"{question} [y/N] ").strip().lower() in ("y", "yes")

"""The REPL's loop: read an input, run it, and report any error without exiting."""

import io
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from qlsets.core.errors import QlsError, format_count, format_list
from qlsets.core.spans import SourceText
from qlsets.language.checking.checker import UnknownFunctionError
from qlsets.language.checking.conversions import resolve_script_path
from qlsets.language.runtime.context import ModelHandle
from qlsets.language.statements.steps import Step
from qlsets.language.syntax.parser import get_keywords
from qlsets.session.running import save_recovery_models
from qlsets.session.session import Session
from qlsets.version import VERSION

from ..display.messages import convert_to_error
from ..display.output import Output
from ..display.rendering import render_value
from ..display.text import Line, escape_controls, truncate_text
from ..editor.highlighting import highlight_input
from ..editor.inputs import find_incomplete_error, find_syntax_error, split_command, split_input
from .commands import COMMANDS, complete_input, resolve_command, suggest_command
from .help import render_help
from .help_topics import FIRST_QUERY
from .inspection import build_model_table, describe_step, list_definitions
from .review import KeyLoop, run_review, run_stdin_key_loop
from .scripts import build_argument_node, check_sources
from .transcript import Transcript
lazy from ..editor.prompt import Prompt

_BARE_COMMAND = re.compile(r"(exit|quit|ls)(?:\(\))?")
_BARE_HELP = re.compile(r"(help|\?)(?:\s*\(\s*(\w*)\s*\)|(?:(?<=\?)|\s)\s*(\w+))?|(\w+)\?")
_SENTENCE = re.compile(r"(\w+)(?: [\w']+){2,}[?.!]?")


def _select_hint(error: QlsError) -> str | None:
    """`error.hint`, or a reference to `:help` for a natural-language sentence or an unknown function."""
    sentence = error.place and _SENTENCE.fullmatch(error.place.source.text.strip())
    if sentence and find_syntax_error(sentence[0]) and sentence[1] not in get_keywords().values():
        return f"a query is an expression, such as nearest(cat) or {FIRST_QUERY}; see :help"
    if error.hint is None and isinstance(error, UnknownFunctionError):
        return ":help lists the functions"
    return error.hint


def _raise_eof(question: str) -> bool:
    raise EOFError


class Shell:
    def __init__(self, session: Session, output: Output) -> None:
        self.session, self.output, self._state = session, output, session.state
        self.is_timing = self.is_finished = False
        # Asks a yes-or-no question. Raises EOFError if there is no interactive input.
        self.ask_confirmation: Callable[[str], bool] = _raise_eof
        self.run_key_loop: KeyLoop = lambda *callbacks: run_stdin_key_loop(self.output, *callbacks)
        self._transcript = Transcript()
        self._input_count = 0
        self._last_source: SourceText | None = None

    def render_banner(self) -> list[Line]:
        model_name, query = "the bundled English model", FIRST_QUERY
        if (handle := self._state.context.handle) is not self._state.initial_models["default"]:
            # Another model may lack the words of FIRST_QUERY, or be in another language.
            model_name, query = escape_controls(handle.label), "info()"
        segments = highlight_input(query, self.session)
        return [
            [("strong", f"qlsets {VERSION}"), ("", f" with {model_name}")],
            [("", "Try "), *segments, ("", " or "), ("keyword", ":help"), ("faint", "   Ctrl-D exits")],
        ]

    @contextmanager
    def report_errors(self) -> Iterator[None]:
        try:
            with self.output.capture_diagnostics():
                yield
        except KeyboardInterrupt as interrupt:
            self.output.print_notes(" interrupted", *getattr(interrupt, "__notes__", ()))
        except BrokenPipeError:
            raise
        except Exception as exception:
            error = convert_to_error(exception)
            error.hint = _select_hint(error)
            source = error.place and error.place.source
            show_location = not source or source is not self._last_source or "\n" in source.text
            self.output.print_error(error, show_location=show_location)
            self.output.print_notes(*getattr(exception, "__notes__", ()))

    def run_input(self, text: str) -> None:
        """Run the commands and code in `text`, up to the first error."""
        with self.report_errors():
            for chunk in split_input(text):
                if self.is_finished:
                    break
                if command := split_command(chunk) or self._parse_bare_command(chunk.strip()):
                    argument = (command[1] or "").strip()
                    getattr(self, f"do_{resolve_command(command[0], argument)}")(argument)
                elif chunk.strip():
                    self._run_code(chunk, is_timed=self.is_timing)

    def _parse_bare_command(self, text: str) -> tuple[str, str | None] | None:
        """Recognize `help`, `exit` and the like without a colon, unless the user has defined that name."""
        match = _BARE_COMMAND.fullmatch(text) or _BARE_HELP.fullmatch(text)
        if not match or {match[1], f"{match[1]}()"} & list_definitions(self._state, is_builtin=False).keys():
            return None
        return (match[1], None) if match.re is _BARE_COMMAND else ("help", match[2] or match[3] or match[4])

    def _run_code(self, code: str, *, is_timed: bool) -> None:
        self._input_count += 1
        self._last_source = SourceText(code, f"<input {self._input_count}>")
        start_time = time.perf_counter()
        self.run_sources([self._last_source], {}, is_brief=True)
        if code.strip() not in self.session and (note := suggest_command(code.strip())):
            self.output.print_notes(note)
        if is_timed:
            seconds = time.perf_counter() - start_time
            self.output.print_notes(
                f"took {seconds:.2f} s" if seconds >= 1 else f"took {seconds * 1000:.1f} ms"
            )

    def run_sources(
        self, sources: Sequence[SourceText], arguments: Mapping[str, str], is_brief: bool
    ) -> None:
        """Check all `sources`, then run them. The command line's `arguments` stay bound afterwards."""
        script = check_sources(self._state, sources, arguments, is_stdin_used=True)
        if self._confirm_drop(script.dropped_handles):
            for name, text in arguments.items():
                self._state.scope.define_name("value", name, build_argument_node(text))
            self._transcript.arguments |= arguments
            script.run(partial(self.output.show_result, is_brief=is_brief), self._record_step)

    def _record_step(self, step: Step) -> None:
        self._transcript.statements.append(step.statement)
        if note := describe_step(self._state, step):
            self.output.print_notes(note)

    def _confirm_drop(self, handles: Sequence[ModelHandle]) -> bool:
        """Whether to proceed with an action that would discard the unsaved models in `handles`."""
        if not handles:
            return True
        corpora = format_list([handle.label for handle in handles])
        subject = f"the {'model' if len(handles) == 1 else 'models'} trained on {corpora}"
        try:
            if self.ask_confirmation(escape_controls(f"Discard {subject} without saving?")):
                return True
        except EOFError:
            self.output.print_notes(*save_recovery_models(self._state))
            return True
        self.output.print_notes('canceled; to save a model: save model [NAME] to "model.qlm"')
        return False

    def do_help(self, subject: str) -> None:
        commands = {f":{name} {command.argument}".strip(): command.doc for name, command in COMMANDS.items()}
        self.output.print_lines(render_help(subject, commands, self.output.stdout.get_page()))

    def do_vars(self, _: str) -> None:
        page_width = self.output.stdout.get_page().width
        for title, is_builtin in (("# built in", True), ("# yours", False)):
            if statements := list_definitions(self._state, is_builtin=is_builtin).values():
                texts = (escape_controls(" ".join(text.split())) for text in (title, *statements))
                lines = [highlight_input(truncate_text(text, page_width), self.session) for text in texts]
                self.output.print_lines(lines)

    def do_models(self, _: str) -> None:
        for lines in render_value(build_model_table(self._state), self.output.stdout.get_page()):
            self.output.print_lines(lines)

    def do_time(self, code: str) -> None:
        if code in ("", "on", "off"):
            self.is_timing = code == "on" if code else not self.is_timing
            self.output.print_notes(f"timing is {'on' if self.is_timing else 'off'}")
        else:
            self._run_code(code, is_timed=True)

    def do_save(self, name: str) -> None:
        if not name:
            raise QlsError(":save needs a file name", "for example: :save session.qls")
        if re.search(r"""\sto\s*["']""", name):
            hint = f"to save a value, omit the colon: save {name}"
            raise QlsError(":save writes this session as a script", hint)
        path = resolve_script_path(Path(), name[1:-1] if re.fullmatch("\".*\"|'.*'", name) else name)
        handle = self._state.initial_models.get("start")
        self._transcript.save(path, handle.label if handle else None)
        self.output.print_notes(
            f"wrote {format_count(len(self._transcript.statements), 'statement')} to {path}"
        )

    def do_review(self, argument: str) -> None:
        run_review(self.session, argument, self.output, self.run_key_loop)

    def do_reset(self, _: str) -> None:
        if self._confirm_drop(self._state.unsaved_handles):
            self.session.reset()
            self._transcript = Transcript()
            self.output.print_notes("the session was reset")

    def do_quit(self, _: str) -> None:
        self.is_finished = self._confirm_drop(self._state.unsaved_handles)


def _read_piped_input() -> str:
    """Read lines from a standard input that is not a terminal, until they form a complete input."""
    text = ""
    while line := sys.stdin.readline():
        text += line
        if not find_incomplete_error(text):
            break
    if not text:
        raise EOFError
    return text


def run_repl(
    session: Session,
    output: Output,
    sources: Sequence[SourceText],
    arguments: Mapping[str, str],
    is_stdin_used: bool,
) -> None:
    """Run `sources`, then the REPL. If `sources` consumed standard input, keys are read from the terminal."""
    shell = Shell(session, output)
    with shell.report_errors():
        shell.run_sources(sources, arguments, is_brief=False)
    read_input: Callable[[], str] = _read_piped_input
    has_terminal = output.stdout.is_terminal or output.stderr.is_terminal
    if has_terminal and (sys.stdin.isatty() or is_stdin_used):
        output.print_message(shell.render_banner())
        prompt = Prompt(session, partial(complete_input, session.state))
        read_input = prompt.read_input
        shell.ask_confirmation, shell.run_key_loop = prompt.ask_confirmation, prompt.run_key_loop
    elif isinstance(sys.stdin, io.TextIOWrapper) and not is_stdin_used:
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape", newline=None)
    while not shell.is_finished:
        try:
            shell.run_input(read_input())
        except KeyboardInterrupt:
            if read_input is _read_piped_input:
                raise
        except EOFError:
            shell.run_input(":quit")

"""The command line."""

import argparse
import gc
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import get_args

from qlsets.core.errors import InputFileError, QlsError
from qlsets.core.spans import SourceText
from qlsets.io.writing import handle_termination_signals
from qlsets.language.syntax.parser import MAX_CHARACTERS, read_script
from qlsets.session.running import save_recovery_models
from qlsets.session.session import Session
from qlsets.version import VERSION

from .display.messages import convert_to_error
from .display.output import Output, OutputFormat
from .shell.scripts import check_sources
lazy from .shell.loop import run_repl

_EXAMPLES = """examples:
  qlsets                                      start the REPL
  qlsets -e 'words(Color & Fruit, 5)'         evaluate one query
  qlsets -m glove.txt -f csv lexicon.qls      run a script on your own vectors
  qlsets similar.qls word=cat n=5             pass arguments to a script"""
_BINDING = re.compile(r"[^\W\d]\w*=.*", re.DOTALL)


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="qlsets",
        description="Query sets of words, as subspaces of word embeddings.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("file", nargs="?", metavar="FILE.qls", help='run a script; "-" reads standard input')
    parser.add_argument(
        "names", nargs="*", metavar="NAME=VALUE", help="bind a name to a word, path or number"
    )
    parser.add_argument("-e", dest="code", action="append", metavar="CODE", help="run code; may be repeated")
    parser.add_argument("-m", "--model", metavar="PATH", help="start with this model")
    parser.add_argument(
        "-f", "--format", choices=get_args(OutputFormat), default="table", help="the output format"
    )
    mode_group = parser.add_mutually_exclusive_group()
    mode_group.add_argument("-i", dest="interactive", action="store_true", help="stay in the REPL afterwards")
    mode_group.add_argument("--check", action="store_true", help="check the script and its files only")
    parser.add_argument("--version", action="version", version=f"qlsets {VERSION}")
    arguments = parser.parse_intermixed_args(argv)
    if _BINDING.fullmatch(arguments.file or "") and not os.path.lexists(arguments.file):
        arguments.file, arguments.names = None, [arguments.file, *arguments.names]
    if arguments.file is not None and arguments.code:
        parser.error("give a script or -e CODE, not both")
    if invalid_texts := [text for text in arguments.names if not _BINDING.fullmatch(text)]:
        parser.error(f"expected NAME=VALUE, not {invalid_texts[0]!r}")
    arguments.names = dict(text.split("=", 1) for text in arguments.names)
    if arguments.file is None and not arguments.code:
        if not (sys.stdin.isatty() or arguments.interactive):
            arguments.file = "-"
        elif arguments.check:
            parser.error("--check needs a script: a file, -e CODE or a pipe")
        else:
            arguments.interactive = True
    return arguments


def _read_stdin_script() -> SourceText:
    if isinstance(sys.stdin, io.TextIOWrapper) and not sys.stdin.isatty():
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict", newline=None)
    try:
        return SourceText(sys.stdin.read(MAX_CHARACTERS + 1), "<stdin>")
    except UnicodeError as error:
        raise InputFileError("standard input is not UTF-8 text", "save the script as UTF-8") from error


def _read_script_file(path: Path) -> SourceText:
    try:
        return read_script(path)
    except QlsError as error:
        if path.suffix in (".qlm", ".bin", ".vec", ".kv"):
            error.hint = f"to start with a model: qlsets -m {path}"
        elif not path.suffix and not os.path.lexists(path):
            error.hint = "to run code: qlsets -e CODE; for the options: qlsets --help"
        elif isinstance(error.__cause__, UnicodeError):
            error.hint = "save the script as UTF-8"
        raise


def _run_command(session: Session, arguments: argparse.Namespace, output: Output) -> None:
    sources, is_piped = [SourceText(code, "<-e>") for code in arguments.code or ()], arguments.file == "-"
    if arguments.file is not None:
        sources = [_read_stdin_script() if is_piped else _read_script_file(Path(arguments.file))]
    if arguments.interactive:
        check_sources(session.state, [])  # a missing model file is fatal, unlike an error in `sources`
        run_repl(session, output, sources, arguments.names, is_piped)
    else:
        script = check_sources(session.state, sources, arguments.names, is_piped)
        if not arguments.check:
            script.run(output.show_result)


def _exit_on_signal(signal_number: int) -> None:
    raise SystemExit(128 + signal_number)


def _discard_unwritable_streams() -> None:
    """Redirect unwritable streams to the null device, since Python reports a failed flush at exit."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    # A stream that was closed before startup, as by `<&-`, is None.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    gc.freeze()  # traversing the imported modules' objects would take a tenth of a short query's time
    arguments = _parse_arguments(argv)
    output = Output(arguments.format)
    session = None
    try:
        with output.capture_diagnostics(), handle_termination_signals(_exit_on_signal):
            session = Session(arguments.model)
            _run_command(session, arguments, output)
    except BaseException as error:
        # The terminal may be closed, so unsaved models are written before any message.
        notes = [*getattr(error, "__notes__", ()), *(save_recovery_models(session.state) if session else ())]
        with suppress(OSError):
            if isinstance(error, Exception) and not isinstance(error, BrokenPipeError):
                output.print_error(convert_to_error(error))
            output.print_notes(*notes)
        if isinstance(error, SystemExit):
            raise
        if isinstance(error, KeyboardInterrupt):
            return 128 + signal.SIGINT
        return 0 if isinstance(error, BrokenPipeError) else 1
    finally:
        _discard_unwritable_streams()
    return 0

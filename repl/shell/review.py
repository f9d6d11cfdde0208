"""`:review`: its argument, which selects a review of words or of documents."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qlsets.core.errors import QlsError, suggest_choice
from qlsets.core.progress import route_progress
from qlsets.core.spans import SourceText
from qlsets.language.checking.conversions import resolve_input_path
from qlsets.language.runtime.python_sets import SessionSet
from qlsets.language.runtime.values import Docs, Texts
from qlsets.language.syntax import ast
from qlsets.language.syntax.parser import parse
from qlsets.session.session import Session
from qlsets.tables.table import Table
lazy from qlsets.language.builtins.documents import load_documents

from ..display.output import Output
from ..display.text import Line, escape_controls
from .review_keys import Review
from .word_review import USAGE, WordReview
lazy from .document_review import DocumentReview

# Shows the lines that the first callback returns, and passes each key to the second until it returns False.
type KeyLoop = Callable[[Callable[[], list[Line]], Callable[[str], bool]], None]

_ARGUMENT = re.compile(
    r"""(?P<set>.*?)(?:(?:^|(?<!\s)\s++(?:to\s*)?)(?P<quote>["'])(?P<path>[^"']+)(?P=quote))?""", re.DOTALL
)
_DOCUMENT_USAGE = 'for example: :review Money in "posts.csv" to "labels.csv"'


def run_stdin_key_loop(
    output: Output, render_lines: Callable[[], list[Line]], handle_key: Callable[[str], bool]
) -> None:
    """A `KeyLoop` for a standard input that is not a terminal: each character of a line is a key."""
    output.print_message(render_lines()[-2:])
    while (line := sys.stdin.readline()) and all(map(handle_key, line.strip())):
        output.print_message(render_lines()[-3:])


def _evaluate_code(session: Session, code: str) -> Any:
    if code.isidentifier() and code not in session:
        hint = suggest_choice(code, session.state.scope.list_names("value"))
        raise QlsError(f"{code} is not defined", hint or USAGE)
    return session.compile(code)()


def _evaluate_set(session: Session, code: str) -> Any:
    if not isinstance(value := _evaluate_code(session, code), SessionSet | Table | list):
        raise QlsError(f":review needs a set, which {code} is not", USAGE)
    # The union with an empty list converts a table or a column to its words.
    return value if isinstance(value, SessionSet) else session.compile("S | <>")(S=value)


def _evaluate_documents(session: Session, expression: ast.Expression) -> tuple[Docs, str | None]:
    """Return a path or a table, and the column that `T.column` names."""
    column = None
    if isinstance(expression, ast.FieldAccess):
        column, expression = expression.name, expression.container
    value = _evaluate_code(session, expression.span.text)
    if not isinstance(value, str | Table):
        raise QlsError(f"{expression.span.text} is neither a path nor a table of documents", _DOCUMENT_USAGE)
    return resolve_input_path(Path(), value) if isinstance(value, str) else Texts(value), column


def _create_review(session: Session, code: str, path: Path) -> Review[Any]:
    match parse(SourceText(code)):
        case [ast.Show(expression=ast.Operation(operator=ast.Name(text="in"), operands=(seed, source)))]:
            seed_set = _evaluate_set(session, seed.span.text)
            docs, column = _evaluate_documents(session, source)
            session.state.caches.invalidate_changed([docs] if isinstance(docs, Path) else [])
            return DocumentReview(seed_set, load_documents(seed_set.context, docs, column, None, None), path)
    return WordReview(session, _evaluate_set(session, code) if code else None, path)


def run_review(session: Session, argument: str, output: Output, run_key_loop: KeyLoop) -> None:
    """`argument` is a set, a file in quotes, `SET to "FILE"` or `SET in DOCUMENTS to "FILE"`."""
    match = _ARGUMENT.fullmatch(argument)
    assert match is not None
    code = match["set"]
    if re.search(r"\sin$", code):
        raise QlsError(":review needs a file for the labels", _DOCUMENT_USAGE)
    if not (match["path"] or code.isidentifier()):
        raise QlsError(":review needs a set, and a file for the answers", USAGE)
    try:
        with route_progress(session.progress):
            review = _create_review(session, code, Path(match["path"] or f"{code}-review.csv").expanduser())
    except QlsError as error:
        if error.place and error.place.source.text not in code:
            error.place = None  # the span refers to generated code
        raise
    try:
        run_key_loop(review.render_lines, review.handle_key)
    finally:
        output.print_notes(f"{review.summary}; {escape_controls(review.format_usage())}")

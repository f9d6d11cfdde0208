"""Parses scripts into ASTs, and tokenizes incomplete input for highlighting and completion."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

lazy from lark import UnexpectedToken

from qlsets.core.errors import QlsError, QlsSyntaxError
from qlsets.core.spans import SourceSpan, SourceText
from qlsets.io.reading import open_text
from qlsets.language.syntax import ast
from qlsets.language.syntax.hints import build_syntax_error
from qlsets.language.syntax.lexer import (
    NESTING_DELTAS,
    Lexeme,
    create_lexeme,
    get_expected_terminals,
    iterate_tokens,
    load_parser,
    try_feed_token,
)
from qlsets.language.syntax.set_literal import parse_set
lazy from qlsets.language.syntax.ast_builder import AstBuilder

MAX_NESTING = 200
MAX_CHARACTERS = 10_000_000
# The grammar gives keyword terminals, and no others, at least this priority.
_MIN_KEYWORD_PRIORITY = 2


def _build_leaf(terminal: str, span: SourceSpan) -> ast.Name | ast.String | ast.SetLiteral:
    """Return the node for one token. Keywords, numbers and punctuation become `ast.Name`."""
    if terminal == "SET":
        return parse_set(span)
    text = span.text
    if terminal == "STRING":
        return ast.String(span, text[1:-1])
    if terminal == "NAME" and not text.isascii():
        for offset, character in enumerate(text):
            is_mark = character in "_\u200c\u200d" or unicodedata.category(character)[0] == "M"
            if not (character.isalnum() or is_mark):
                raise build_syntax_error(span.source, [], span.start + offset, ())
    return ast.Name(span, text)


def parse(source: SourceText) -> tuple[ast.Statement, ...]:
    """Return the statements of `source`.

    Raises `QlsSyntaxError` at the first error; `IncompleteInputError` if more lines could fix it.
    """
    if len(source.text) > MAX_CHARACTERS:
        hint = "keep long word lists in files of their own, and use read()"
        raise QlsError(f"{source.name} is longer than {MAX_CHARACTERS:,} characters", hint)
    parser = load_parser(AstBuilder).parse_interactive(source.text)
    statement_lexemes: list[Lexeme] = []
    depth = 0
    for token in iterate_tokens(parser):
        lexeme = create_lexeme(token)
        if not try_feed_token(parser, token):
            raise build_syntax_error(source, statement_lexemes, lexeme.start, get_expected_terminals(parser))
        span = SourceSpan(source, lexeme.start, lexeme.end)
        depth += NESTING_DELTAS.get(token.type, 0)
        if depth > MAX_NESTING:
            raise QlsSyntaxError(
                f"parentheses nest more than {MAX_NESTING} deep", "name the inner parts", span
            )
        # Built before the next token is read, so that a malformed set is reported before a later error.
        token.value = _build_leaf(token.type, span)
        statement_lexemes.append(lexeme)
        if token.type in ("NEWLINE", "SEMICOLON"):
            statement_lexemes.clear()
    with suppress(UnexpectedToken):
        statements: tuple[ast.Statement, ...] = parser.feed_eof()  # type: ignore[no-untyped-call]
        return statements
    # Raised outside the handler: Dask pickles an error's context, and Lark's errors cannot be pickled.
    raise build_syntax_error(source, statement_lexemes, len(source.text), ())


def iter_tokens(text: str) -> Iterator[Lexeme]:
    """Yield the tokens of `text`, which may be invalid. The parser restarts after each syntax error.

    An unclosed quote yields a STRING to the end of its line, and any other unmatched character an ERROR.
    """
    offset = 0
    while True:
        parser = load_parser().parse_interactive(text)
        for token in iterate_tokens(parser, offset):
            lexeme = create_lexeme(token)
            if lexeme.terminal == "ERROR" and token in "\"'":
                line_end = text.find("\n", lexeme.start)
                lexeme = Lexeme("STRING", lexeme.start, line_end if line_end >= 0 else len(text))
            yield lexeme
            if not try_feed_token(parser, token):
                offset = lexeme.end
                break
        else:
            return


def find_next_terminals(text: str) -> set[str]:
    """Return the terminals that can follow the statement prefix `text`; none if it has a syntax error."""
    # The lookahead of some keyword terminals requires a following name.
    parser = load_parser().parse_interactive(text + " x")
    for token in iterate_tokens(parser):
        terminal, start, end = create_lexeme(token)
        if end > len(text) and (start >= len(text) or terminal in get_expected_terminals(parser)):
            break
        if not try_feed_token(parser, token):
            return set()
    return get_expected_terminals(parser)


@cache
def get_keywords() -> dict[str, str]:
    """Map each keyword's terminal name to its spelling, in the grammar's order."""
    return {
        terminal.name: terminal.name.lower().replace("_", " ")
        for terminal in load_parser().terminals
        if terminal.priority >= _MIN_KEYWORD_PRIORITY
    }


def read_script(path: Path) -> SourceText:
    with open_text(path) as file:
        return SourceText(file.read(MAX_CHARACTERS + 1), str(path), path.parent)

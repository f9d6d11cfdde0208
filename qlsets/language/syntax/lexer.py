"""Loads the serialized Lark parser, and reads tokens from its contextual lexer."""

import json
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

lazy from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken
lazy from lark.parsers.lalr_interactive_parser import InteractiveParser

# A newline after one of these terminals does not end the statement.
CONTINUATION_TERMINALS = frozenset(
    {"AND", "AT", "COMMA", "COMPARE", "COMPLEMENT", "EQUALS", "IN", "INTERSECT", "MINUS", "OR", "PLUS"}
    | {"NOT_IN", "TIMES", "UNION", "WITH", "AMONG", "WHERE", "BY"}
)
NESTING_DELTAS = {"OPEN": 1, "CLOSE": -1}


class Lexeme(NamedTuple):
    """A token's terminal name and character offsets. `kind` is ERROR where no terminal matches."""

    terminal: str
    start: int
    end: int


class _LineJoiner:
    """A Lark post-lexer that drops a NEWLINE inside parentheses or after a continuation terminal."""

    always_accept = ("NEWLINE",)

    def process(self, tokens: Iterator[Token]) -> Iterator[Token]:
        depth, previous_terminal = 0, ""
        for token in tokens:
            depth += NESTING_DELTAS.get(token.type, 0)
            if token.type != "NEWLINE" or not (depth or previous_terminal in CONTINUATION_TERMINALS):
                previous_terminal = token.type
                yield token


def _restore_integer_keys(mapping: dict[str, Any]) -> dict[str | int, Any]:
    """JSON stores the integer keys of Lark's tables as strings."""
    return {int(key) if key.isdigit() else key: value for key, value in mapping.items()}


@cache
def load_parser(transformer_class: type[Transformer[Token, Any]] | None = None) -> Lark:
    """Return the parser in `grammar/parser.json`, which applies `transformer_class` at each reduction."""
    path = Path(import_module("qlsets.grammar").__path__[0], "parser.json")
    serialized = json.loads(path.read_bytes(), object_hook=_restore_integer_keys)
    transformer = transformer_class() if transformer_class else None
    serialized["data"]["options"] |= {"postlex": _LineJoiner(), "transformer": transformer}
    # Lark.load unpickles a file object, but uses a dict as it is.
    return Lark.load(serialized)


def iterate_tokens(parser: InteractiveParser, offset: int = 0) -> Iterator[Token]:
    """Yield the tokens of `parser`'s text from `offset`, ending with the first that the lexer rejects.

    The lexer is contextual, so the caller must feed each token to `parser` before it requests the next.
    """
    lexer_state = parser.lexer_thread.state
    assert lexer_state is not None
    # A lark.TextSlice would count the lines before `offset`, which makes error recovery quadratic.
    lexer_state.line_ctr.char_pos = offset
    try:
        yield from parser.lexer_thread.lex(parser.parser_state)  # type: ignore[no-untyped-call]
    except UnexpectedToken as error:
        yield error.token
    except UnexpectedCharacters as error:
        yield Token("ERROR", error.char, error.pos_in_stream)


def create_lexeme(token: Token) -> Lexeme:
    assert token.start_pos is not None
    return Lexeme(token.type, token.start_pos, token.start_pos + len(token))


def try_feed_token(parser: InteractiveParser, token: Token) -> bool:
    """Feed `token` to `parser`, and return whether it was accepted."""
    try:
        parser.feed_token(token)
    except UnexpectedToken:
        return False
    return True


def get_expected_terminals(parser: InteractiveParser) -> set[str]:
    terminals: set[str] = parser.accepts()  # type: ignore[no-untyped-call]
    return terminals

"""Syntax highlighting of an input, which may be incomplete or invalid."""

import re
from collections.abc import Container

from qlsets.language.syntax.parser import get_keywords
from qlsets.language.syntax.set_literal import iter_literal_tokens

from ..display.text import Line
from .inputs import MAX_ANALYZED_LENGTH, extract_code
from .tokens import tokenize_code

_COMMENT = re.compile(r"(#[^\n]*)")
_SET_ITEM_STYLES = {"separator": "", "comment": "comment", "quoted": "word", "bare": "word"}
_TERMINAL_STYLES = {"STRING": "string", "NUMBER": "number", "ERROR": "error"} | dict.fromkeys(
    ["OPEN", "CLOSE", "COMMA", "DOT", "SEMICOLON", "NEWLINE"], ""
)
_TERMINALS_BEFORE_VARIABLE = ("AT", "AS", "USE", "SAVE_MODEL", "DOT")


def _highlight_gap(gap: str) -> Line:
    return [("comment" if text.startswith("#") else "", text) for text in _COMMENT.split(gap)]


def _highlight_set(literal: str) -> Line:
    segments = [(_SET_ITEM_STYLES[item.kind], item.text) for item in iter_literal_tokens(literal)]
    closing_offset = 1 + sum(len(text) for _, text in segments)
    return [("operator", literal[0]), *segments, ("operator", literal[closing_offset:])]


def highlight_input(text: str, variables: Container[str] = ()) -> Line:
    """Styled segments that concatenate to `text`. A name that is not in `variables` is styled as a word."""
    if len(text) > MAX_ANALYZED_LENGTH:
        return [("", text)]
    code = extract_code(text)
    tokens = tokenize_code(code)
    terminals = ["", *(token.terminal for token in tokens), ""]
    line, offset = [("keyword", text[: len(text) - len(code)])], 0
    for previous_terminal, token, next_terminal in zip(terminals, tokens, terminals[2:], strict=False):
        line += _highlight_gap(code[offset : token.start])
        if token.terminal == "SET":
            line += _highlight_set(token.text)
        elif token.terminal in get_keywords():
            line.append(("keyword", token.text))
        elif token.terminal != "NAME":
            line.append((_TERMINAL_STYLES.get(token.terminal, "operator"), token.text))
        elif next_terminal == "OPEN":
            line.append(("function", token.text))
        elif next_terminal == "EQUALS" or previous_terminal in _TERMINALS_BEFORE_VARIABLE:
            line.append(("variable", token.text))
        else:
            line.append(("variable" if token.text in variables else "word", token.text))
        offset = token.end
    return [segment for segment in line + _highlight_gap(code[offset:]) if segment[1]]

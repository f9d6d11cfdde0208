"""The tokens of incomplete code, and the syntactic context of the cursor at its end."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from qlsets.core.spans import SourceSpan
from qlsets.language.builtins import catalog
from qlsets.language.builtins.registry import BuiltinFunction, Parameter
from qlsets.language.statements.actions import ACTIONS
from qlsets.language.syntax.parser import get_keywords, iter_tokens
from qlsets.language.syntax.set_literal import LiteralToken, iter_literal_tokens

_STATEMENT_SEPARATORS = ("NEWLINE", "SEMICOLON")
_TERMINALS_BEFORE_PATH = ("LOAD", "TRAIN", "IMPORT", "TO")


class EditorToken(NamedTuple):
    terminal: str = ""
    text: str = ""
    start: int = 0
    end: int = 0


def tokenize_code(code: str) -> list[EditorToken]:
    return [EditorToken(terminal, code[start:end], start, end) for terminal, start, end in iter_tokens(code)]


def is_last_statement(span: SourceSpan) -> bool:
    """Whether no statement follows the one at `span` in its source."""
    return all(token.terminal in _STATEMENT_SEPARATORS for token in iter_tokens(span.source.text[span.end :]))


def select_last_statement(tokens: Sequence[EditorToken]) -> Sequence[EditorToken]:
    starts = (end for end in range(len(tokens), 0, -1) if tokens[end - 1].terminal in _STATEMENT_SEPARATORS)
    return tokens[next(starts, 0) :]


class CallArgument(NamedTuple):
    """An argument's position or name in a call. `used_names` are the call's keyword arguments so far."""

    overloads: Sequence[BuiltinFunction]
    position: int = 0
    name: str | None = None
    used_names: Sequence[str] = ()

    def find_parameter(self, function: BuiltinFunction) -> Parameter | None:
        if self.name is not None:
            return next((parameter for parameter in function.parameters if parameter.name == self.name), None)
        if self.used_names:
            return None
        parameters = [parameter for parameter in function.parameters if not parameter.is_keyword_only]
        variadic_parameter = next((parameter for parameter in parameters if parameter.is_variadic), None)
        return parameters[self.position] if self.position < len(parameters) else variadic_parameter

    @property
    def accepted_types(self) -> list[object]:
        parameters = filter(None, map(self.find_parameter, self.overloads))
        return [accepted_type for parameter in parameters for accepted_type in parameter.accepts]


def find_enclosing_argument(tokens: Sequence[EditorToken]) -> CallArgument | None:
    """The argument, of the innermost call or of `with`, in which the `tokens` of one statement end."""
    stack: list[CallArgument | None] = [None]
    for previous_token, token in zip([EditorToken(), *tokens], tokens, strict=False):
        argument, name = stack[-1], previous_token.text
        if token.terminal == "OPEN":
            overloads = catalog.get_overloads(name) if previous_token.terminal == "NAME" else None
            stack.append(CallArgument(overloads) if overloads else None)
        elif token.terminal == "CLOSE" and len(stack) > 1:
            stack.pop()
        elif token.terminal == "WITH" and (action := ACTIONS.get(get_keywords().get(tokens[0].terminal, ""))):
            # Position 0 is the path, which precedes `with`.
            stack[-1] = CallArgument([action], 1)
        elif argument and token.terminal == "COMMA":
            stack[-1] = argument._replace(position=argument.position + 1, name=None)
        elif argument and token.terminal == "EQUALS":
            stack[-1] = argument._replace(name=name, used_names=(*argument.used_names, name))
    return stack[-1]


def expects_path(tokens: Sequence[EditorToken]) -> bool | None:
    """Whether a string that follows `tokens` is a path. None if that depends on its later use."""
    if tokens and tokens[-1].terminal in _TERMINALS_BEFORE_PATH:
        return True
    argument = find_enclosing_argument(tokens)
    return Path in argument.accepted_types if argument else None


class CursorContext(NamedTuple):
    """`prefix` is the partial word or string at the cursor, and `tokens` precede it in its statement."""

    region: Literal["code", "set", "string", "comment"]
    prefix: str
    tokens: Sequence[EditorToken]


def analyze_cursor(code: str) -> CursorContext:
    """The context of a cursor at the end of `code`."""
    all_tokens = tokenize_code(code)
    tokens = select_last_statement(all_tokens)
    terminal, text, _, end = all_tokens[-1] if all_tokens else EditorToken()
    if "#" in code[end:].rpartition("\n")[2]:
        return CursorContext("comment", "", tokens)
    if end == len(code):
        if terminal == "SET" and not text.endswith((">", "}")):
            item = [LiteralToken("separator", "", 0), *iter_literal_tokens(text)][-1]
            prefix = "" if item.kind in ("separator", "comment") else item.text
            return CursorContext("comment" if item.kind == "comment" else "set", prefix, tokens[:-1])
        if terminal == "STRING" and not text[1:].endswith(text[0]):
            return CursorContext("string", text[1:], tokens[:-1])
        if terminal in ("NAME", "NUMBER") or text.isalpha():
            return CursorContext("code", text, tokens[:-1])
    return CursorContext("code", "", tokens)

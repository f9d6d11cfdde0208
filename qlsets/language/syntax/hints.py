"""Messages and hints for syntax errors."""

import re
from collections.abc import Collection, Sequence

from qlsets.core.errors import IncompleteInputError, QlsSyntaxError
from qlsets.core.spans import SourceSpan, SourceText
from qlsets.language.syntax.lexer import CONTINUATION_TERMINALS, Lexeme

_USAGE = {
    "load": 'load "path" [as name] [with limit=N]',
    "train": 'train "corpus" [as name] [with dim=100, epochs=5]',
    "import": 'import "file.qls"',
    "save": 'save expression to "path" [with existing=replace]',
    "def": "def f(x, y) = expression",
    "use": "use name",
    "option": "option angle = 60",
    "find": "find [n] w [among list] [where condition] [by expression]",
}
_CHARACTER_HINTS = {
    "[]": "a set is written <a, b, c> or {a, b, c}",
    "“”‘’「」": "use straight quotes, \" or '",
    "!": "the complement of a set is ~A, and the opposite of a truth value is not x",
    "−–—": "use the hyphen, -, to subtract",
    "^": "there is no ^; the set operators are &, |, - and ~",
    "\\": "the difference of two sets is A - B; a path goes in quotes",
}
_OPERANDS = {"NAME", "NUMBER", "STRING", "SET", "CLOSE"}


def _select_hint(
    text: str, preceding: Sequence[Lexeme], unexpected: str, start: int, expected: Collection[str]
) -> str | None:
    terminals = [lexeme.terminal for lexeme in preceding]
    token_texts = [text[lexeme.start : lexeme.end] for lexeme in preceding]
    after_operand = bool(terminals) and terminals[-1] in _OPERANDS
    is_adjacent = bool(preceding) and preceding[-1].end == start
    if unexpected == "'" and is_adjacent and terminals[-1] == "NAME":
        return 'outside a set, a word with an apostrophe needs double quotes: "don\'t"'
    if unexpected in "\"'":
        return "this quote is not closed on its line"
    if hint := next(
        (hint for characters, hint in _CHARACTER_HINTS.items() if unexpected in characters), None
    ):
        return hint
    if terminals[-2:] == ["AT", "NAME"]:
        return "@ binds loosest, so use parentheses: (a @ m1) - (b @ m2)"
    if unexpected in ("<", ">", "<=", ">=", "==", "!=", "⊆") and "COMPARE" in terminals and after_operand:
        if token_texts[-2:-1] == ["<"] and preceding[-2].end == preceding[-1].start and unexpected == ">":
            return "an operator or comma is missing before the set"
        return "comparisons do not chain; write a < b and b < c"
    if token_texts and token_texts[0] in _USAGE and (terminals[0] != "NAME" or len(token_texts) <= 2):
        return f"the form is: {_USAGE[token_texts[0]]}"
    if "FIND" in terminals:
        return f"the form is: {_USAGE['find']}"
    if terminals == ["NAME", "OPEN", *terminals[2:-1], "CLOSE"] and unexpected == "=":
        return f"to define a function: {_USAGE['def']}"
    if unexpected == "=" and terminals == ["NAME", "DOT", "NAME"]:
        table, column = token_texts[0], token_texts[2]
        return f"to compare, write ==; to add a column: {column} = ...; {table} = table({table}, {column})"
    if unexpected == "=" and after_operand:
        return "to compare, write ==; only a name can be bound with ="
    if unexpected in "&|" and token_texts[-1:] == [unexpected]:
        return f"write {unexpected} for sets, or {'and' if unexpected == '&' else 'or'} for truth values"
    if unexpected == "," and terminals.count("OPEN") == terminals.count("CLOSE"):
        return "a set is written <a, b, c>"
    if (unexpected in ("assert", "explain", "not") and not after_operand) or terminals[-1:] == ["NOT"]:
        return 'assert, explain and not are reserved; in quotes they are words: "not"'
    if after_operand and "AND" in expected and re.match(r"[\w\"']", unexpected):
        return "an operator or comma is missing before it; a phrase goes in quotes"
    return "a value is missing before it" if "SET" in expected else None


def build_syntax_error(
    source: SourceText, preceding: Sequence[Lexeme], start: int, expected: Collection[str]
) -> QlsSyntaxError:
    """Return the error at offset `start`, given the `preceding` tokens and `expected` terminals."""
    text = source.text
    if start < len(text) and text[start] != "\n":
        match = re.match(r"""\w+|[<>=!]=|"[^"\n]*"|.""", text[start : start + 80])
        unexpected = match[0] if match else text[start]
        display_text = unexpected if unexpected.isprintable() else f"character U+{ord(unexpected[0]):04X}"
        span = SourceSpan(source, start, start + len(unexpected))
        return QlsSyntaxError(
            f"unexpected {display_text}", _select_hint(text, preceding, unexpected, start, expected), span
        )
    unclosed_parentheses = []
    for lexeme in preceding:
        if lexeme.terminal == "OPEN":
            unclosed_parentheses.append(lexeme)
        elif lexeme.terminal == "CLOSE":
            unclosed_parentheses.pop()
    last = unclosed_parentheses[-1] if unclosed_parentheses else preceding[-1]
    span = SourceSpan(source, last.start, last.end)
    if unclosed_parentheses:
        return IncompleteInputError("this parenthesis is never closed", "end it with )", span)
    usage = _USAGE.get(text[preceding[0].start : preceding[0].end].split()[0])
    error_class = IncompleteInputError if last.terminal in CONTINUATION_TERMINALS else QlsSyntaxError
    return error_class("the statement ends too soon", usage and f"the form is: {usage}", span)

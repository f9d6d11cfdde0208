"""Parses and formats set literals, each of which the lexer matches as a single SET token."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qlsets.core.errors import IncompleteInputError, QlsError, QlsSyntaxError
from qlsets.core.spans import SourceSpan
from qlsets.language.syntax.ast import SetLiteral, String

_CLOSING_BRACKETS = {"<": ">", "{": "}"}
# The grammar's terminal SET is a sequence of these patterns between brackets.
_SET_TOKEN_PATTERN = re.compile(
    r"""(?P<separator> [\s,、，]+ ) | (?P<comment> \#[^\n]* )
    | (?P<quoted> "[^"\n]*" | '[^'\n]*' ) (?= [^\S\n]* (?: [\n,、，>}\#] | \Z ) )
    | (?P<bare> [^\n,、，<>{}()\[\]\#]+ )""",
    re.VERBOSE,
)
_MAX_LINE_WIDTH = 100


class LiteralToken(NamedTuple):
    """`kind` is `separator`, `comment`, `quoted` or `bare`. A bare word's `text` includes trailing spaces."""

    kind: str
    text: str
    start: int


def iter_literal_tokens(literal: str) -> Iterator[LiteralToken]:
    """Yield the tokens after `literal`'s opening bracket, up to its closing bracket or its end."""
    offset = 1
    while match := _SET_TOKEN_PATTERN.match(literal, offset):
        yield LiteralToken(match.lastgroup or "", match[0], offset)
        offset = match.end()


def parse_set(span: SourceSpan) -> SetLiteral:
    source, text = span.source, span.source.text
    items, offset = [], span.start + 1
    for kind, token_text, start in iter_literal_tokens(span.text):
        offset += len(token_text)
        if kind in ("quoted", "bare"):
            token_text = token_text.rstrip()
            item = SourceSpan(source, span.start + start, span.start + start + len(token_text))
            if token_text in ('""', "''"):
                raise QlsSyntaxError("a word cannot be empty", place=item)
            if kind == "bare" and token_text.startswith('"'):
                raise QlsSyntaxError("this quote is not closed, or a comma is missing after it", place=item)
            items.append(String(item, token_text[1:-1] if kind == "quoted" else token_text))
    closing_bracket = _CLOSING_BRACKETS[text[span.start]]
    if text[offset : span.end] == closing_bracket:
        return SetLiteral(span, tuple(items))
    opening_span = SourceSpan(source, span.start, span.start + 1)
    if offset == len(text):
        raise IncompleteInputError("this set is never closed", f"end it with {closing_bracket}", opening_span)
    hint = f"end it with {closing_bracket}; a word that holds a bracket needs quotes"
    raise QlsSyntaxError(f"this set is not closed before {text[offset]}", hint, opening_span)


def quote_string(text: str) -> str:
    return f"'{text}'" if '"' in text else f'"{text}"'


def format_set_item(word: str) -> str:
    """Format `word` as a set item, quoted unless the bare form parses back to `word`."""
    match = _SET_TOKEN_PATTERN.fullmatch(word.strip())
    return word if match and match["bare"] == word and word[0] not in "\"'" else quote_string(word)


def format_set_literal(words: Sequence[str]) -> str:
    """Format a literal that parses to exactly `words`, one per line if it exceeds `_MAX_LINE_WIDTH`."""
    items = [format_set_item(word) for word in words]
    for word, item in zip(words, items, strict=True):
        if "\n" in word or "\r" in word or (item != word and item[0] in word):
            raise QlsError(
                f"the word {word!r} cannot be written in a script", "save the list as .csv or .json"
            )
    literal = f"<{', '.join(items)}>"
    if len(literal) <= _MAX_LINE_WIDTH:
        return literal
    return "<\n" + "".join(f"    {item},\n" for item in items) + ">"

"""An input at the prompt: code, or a command that starts with a colon."""

import re
from collections.abc import Iterator

from qlsets.core.errors import IncompleteInputError, QlsError
from qlsets.core.spans import SourceText
from qlsets.language.syntax.parser import parse

# Highlighting and completion run at every key press, so they are disabled for longer inputs.
MAX_ANALYZED_LENGTH = 20_000
_COMMAND = re.compile(r"\s*:(\S*)(?:\s+(.*))?", re.DOTALL)


def split_command(text: str) -> tuple[str, str | None] | None:
    """A command's name and argument; the argument is None until a space follows the name."""
    match = _COMMAND.fullmatch(text)
    return (match[1], match[2]) if match else None


def extract_code(text: str) -> str:
    """The suffix of an input that is code: all of it, or the argument of `:time`."""
    command = split_command(text)
    return text if command is None else (command[0] == "time" and command[1]) or ""


def find_syntax_error(code: str) -> QlsError | None:
    try:
        parse(SourceText(code))
    except QlsError as error:
        return error
    return None


def find_incomplete_error(text: str) -> IncompleteInputError | None:
    """The input's syntax error, if a continuation line could fix it."""
    error = find_syntax_error(extract_code(text))
    return error if isinstance(error, IncompleteInputError) else None


def split_input(text: str) -> Iterator[str]:
    """Split pasted `text` into its commands and the code between them."""
    chunk = ""
    for line in text.split("\n"):
        if (split_command(line) or split_command(chunk)) and not find_incomplete_error(chunk):
            yield chunk.strip("\n")
            chunk = ""
        chunk += line + "\n"
    yield chunk.strip("\n")

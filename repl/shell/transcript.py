"""`:save`: the statements that succeeded, as a script that replays the session from any directory."""

import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from qlsets import loading
from qlsets.core.errors import QlsError
from qlsets.io.writing import write_atomically
from qlsets.language.syntax import ast
from qlsets.language.syntax.set_literal import quote_string

from ..editor.tokens import expects_path, is_last_statement, select_last_statement, tokenize_code
from .scripts import NON_STRING_ARGUMENT

type TextEdit = tuple[int, int, str]  # start offset, end offset and replacement


def _rebase_path(text: str, old_base: Path, new_base: Path) -> str:
    """Rewrite a path that is relative to the directory `old_base` as relative to `new_base`."""
    hub_name = text.removeprefix(loading.HUB_PREFIX)
    if hub_name != text and (old_base / hub_name).is_dir():
        return loading.HUB_PREFIX + _rebase_path(hub_name, old_base, new_base)
    if (
        loading.is_remote_source(text)
        or text.startswith("~")
        or Path(text).is_absolute()
        or old_base == new_base
    ):
        return text
    target = old_base / text
    return Path(os.path.relpath(target, new_base) if target.drive == new_base.drive else target).as_posix()


def _is_likely_path(text: str, directory: Path) -> bool:
    return any(character in text for character in "./\\") and (
        os.path.lexists(directory / text) or ("*" in text and os.path.lexists((directory / text).parent))
    )


def _iter_edits(statement: ast.Statement, new_base: Path) -> Iterator[TextEdit]:
    span = statement.span
    if not any(quote in span.text for quote in "\"'"):
        return
    old_base, tokens = span.source.directory.resolve(), tokenize_code(span.text)
    for index, token in enumerate(tokens):
        if token.terminal == "STRING":
            text, is_path = token.text[1:-1], expects_path(select_last_statement(tokens[:index]))
            if is_path or (is_path is None and _is_likely_path(text, old_base)):
                replacement = quote_string(_rebase_path(text, old_base, new_base))
                yield span.start + token.start, span.start + token.end, replacement
    # The session has written this file, so without `existing=keep` a replay would fail its preflight check.
    if isinstance(statement, ast.Save):
        policy = {setting.name.text: setting.value.span for setting in statement.settings}.get("existing")
        if policy is None:
            yield span.end, span.end, ", existing=keep" if statement.settings else " with existing=keep"
        elif policy.text.strip("\"'") == "error":
            yield policy.start, policy.end, "keep"


class Transcript:
    """The command-line arguments of a REPL session, and the statements that succeeded in it."""

    def __init__(self) -> None:
        self.arguments: dict[str, str] = {}
        self.statements: list[ast.Statement] = []

    def save(self, path: Path, model_path: str | None) -> None:
        """Write a script that first loads `model_path`, the session's initial model.

        Inputs keep their comments. An input that failed is truncated after its last successful statement.
        """
        if os.path.lexists(path):
            raise QlsError(f"{path} exists already", "choose another name")
        if not self.statements:
            raise QlsError("there is nothing to save yet")
        old_base, new_base, lines = Path.cwd(), path.parent.resolve(), []
        if model_path is not None:
            lines.append(f"load {quote_string(_rebase_path(model_path, old_base, new_base))} as start")
        for name, text in self.arguments.items():
            value = _rebase_path(text, old_base, new_base) if _is_likely_path(text, old_base) else text
            lines.append(f"{name} = {text if NON_STRING_ARGUMENT.fullmatch(text) else quote_string(value)}")
        for source, group in groupby(self.statements, lambda statement: statement.span.source):
            statements = list(group)
            edits = [edit for statement in statements for edit in _iter_edits(statement, new_base)]
            last_span = statements[-1].span
            text = source.text if is_last_statement(last_span) else source.text[: last_span.end]
            for start, end, replacement in sorted(edits, reverse=True):
                text = text[:start] + replacement + text[end:]
            lines.append(text.strip())
        with write_atomically(path, "error") as file:
            file.write("".join(f"{line}\n" for line in lines).encode(errors="backslashreplace"))

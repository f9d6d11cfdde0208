"""Checking source texts together with the `NAME=VALUE` arguments of a command line."""

import re
from collections.abc import Mapping, Sequence

from qlsets.core.errors import emit_warning
from qlsets.core.spans import SourceSpan, SourceText
from qlsets.io.paths import find_files
from qlsets.language.checking.checker import check_expression
from qlsets.language.checking.scope import Scope
from qlsets.language.runtime.nodes import Node, make_constant
from qlsets.language.runtime.values import ValueType
from qlsets.language.statements.steps import State
from qlsets.language.syntax import ast
from qlsets.language.syntax.parser import parse
from qlsets.session.running import CheckedScript

# The argument values that are booleans or numbers. `007` and `1e5` are more likely an id or a word.
NON_STRING_ARGUMENT = re.compile(r"true|false|-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?")


def build_argument_node(text: str) -> Node:
    span = SourceSpan(SourceText(text, "<argument>"), 0, len(text))
    if NON_STRING_ARGUMENT.fullmatch(text):
        return check_expression(ast.Name(span, text) if text.isalpha() else ast.Number(span, text), Scope())
    return make_constant(ValueType.STRING, span, text)


def check_sources(
    state: State,
    sources: Sequence[SourceText],
    arguments: Mapping[str, str] = {},
    is_stdin_used: bool = False,
) -> CheckedScript:
    """Raise every error that can be detected without running `sources` or changing `state`."""
    handle = state.context.handle
    if handle.loaded_model is None and handle.file:
        # The model is loaded on first use, which may be an hour into a script.
        find_files(handle.file)
    statements = [statement for source in sources for statement in parse(source)]
    bindings = {name: build_argument_node(text) for name, text in arguments.items()}
    script = CheckedScript(state, statements, bindings, is_stdin_used)
    for name in script.unused_names if sources else ():
        emit_warning(f"the script does not use {name}, which was given as an argument")
    return script

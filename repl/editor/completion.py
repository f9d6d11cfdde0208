"""Completion of code: the candidates that are valid in the cursor's syntactic context."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from qlsets.core.errors import QlsError, format_count
from qlsets.embeddings.embedding import Embedding
from qlsets.language.builtins import catalog
from qlsets.language.builtins.registry import get_choices
from qlsets.language.runtime.values import ValueType, Vector
from qlsets.language.statements.compiler import OPTIONS
from qlsets.language.statements.steps import State
from qlsets.language.syntax.parser import find_next_terminals, get_keywords
from qlsets.language.syntax.set_literal import format_set_item, quote_string
from qlsets.lexicons.dictionary import Dictionary
from qlsets.tables.table import Table

from .tokens import CallArgument, EditorToken, analyze_cursor, expects_path, find_enclosing_argument

_MAX_WORDS, _MAX_PATHS = 12, 200
_RESERVED_WORDS = ("assert", "explain", "not")

type Choice = tuple[str, str]  # text and description


class Candidate(NamedTuple):
    """`text` replaces the last `prefix_length` characters before the cursor."""

    text: str
    prefix_length: int
    description: str = ""


def match_prefix(prefix: str, choices: Iterable[Choice]) -> list[Candidate]:
    """The `choices` that start with `prefix`, ignoring case. Case-sensitive matches come first."""
    candidates = [
        Candidate(text, len(prefix), description)
        for text, description in choices
        if text.casefold().startswith(prefix.casefold())
    ]
    return sorted(candidates, key=lambda candidate: not candidate.text.startswith(prefix))


def complete_path(prefix: str) -> list[Candidate]:
    directory, name_prefix = os.path.split(prefix)
    candidates = []
    with suppress(OSError, ValueError, RuntimeError), os.scandir(Path(directory).expanduser()) as entries:
        for entry in entries:
            if entry.name.startswith(name_prefix) and (name_prefix or not entry.name.startswith(".")):
                candidates.append(Candidate(entry.name + "/" * entry.is_dir(), len(name_prefix)))
    return sorted(candidates)[:_MAX_PATHS]


def get_available_model(state: State) -> Embedding | None:
    """The current model if it is loaded or bundled. A key press must never start a slow load."""
    handle = state.context.handle
    with suppress(QlsError):
        if handle is state.initial_models["default"] or handle.loaded_model is not None:
            return state.context.model
    return None


def _find_words(state: State, prefix: str) -> list[str]:
    model = get_available_model(state)
    return model.complete(prefix, _MAX_WORDS) if model is not None and prefix else []


def _complete_bare_word(state: State, prefix: str) -> Iterator[Candidate]:
    for word in _find_words(state, prefix):
        is_shadowed = word in _RESERVED_WORDS or state.scope.get("value", word) is not None
        needs_quotes = is_shadowed or not re.fullmatch(r"\w+", word)
        yield Candidate(quote_string(word) if needs_quotes else word, len(prefix), "word")


def _list_names(state: State) -> list[Choice]:
    """The variables, newest first, and then the functions."""
    variables = reversed(state.scope.list_names("value").items())
    signatures = {
        f"{name}(": overloads[0].signature for name, overloads in sorted(catalog.load_functions().items())
    }
    for name, definition in state.scope.list_names("function").items():
        parameter_names = ", ".join(parameter.text for parameter in definition.syntax.parameters)
        signatures[f"{name}("] = f"{name}({parameter_names})"
    return [*((name, node.value_type.value) for name, node in variables), *signatures.items()]


def _list_parameter_names(argument: CallArgument) -> Iterator[Choice]:
    for function in argument.overloads:
        for position, parameter in enumerate(function.parameters):
            is_available = parameter.is_keyword_only or (
                position >= argument.position and "=" in str(parameter)
            )
            if is_available and parameter.name not in argument.used_names:
                yield f"{parameter.name}=", parameter.doc or str(parameter)


def _list_literal_values(accepted_types: Iterable[object]) -> list[Choice]:
    return [(value, "") for accepted_type in accepted_types for value in get_choices(accepted_type)]


def _list_fields(state: State, tokens: Sequence[EditorToken]) -> list[Choice]:
    """The columns or categories that may follow `tokens`, which end in a dot.

    Only cached values are inspected. Without one, `word` is offered, since most tables have that column.
    """
    texts = ["", *(token.text for token in tokens)]
    # The row variable of `find ROW among TABLE` has the columns of the table.
    table_names = (
        table_name
        for row_name, token, table_name in zip(texts, tokens, texts[2:], strict=False)
        if token.terminal == "AMONG" and row_name == texts[-2]
    )
    variable = state.scope.get("value", next(table_names, texts[-2]))
    if variable is None:
        return [("word", "column")]
    node, contexts = variable.origin, [state.context, *state.caches.contexts.values()]
    values = [context.values.get(node) for context in contexts]
    for value in values if node.inputs else [node.apply(state.context)]:
        if isinstance(value, Dictionary):
            return [(name, format_count(len(words), "word")) for name, words in value.categories.items()]
        if isinstance(value, Table):
            return [(column, "column") for column in value.columns]
    return [("word", "column")] if node.value_type is ValueType.TABLE else []


def _complete_operand(
    state: State, prefix: str, tokens: Sequence[EditorToken], keywords: list[Choice]
) -> list[Candidate]:
    starts_argument = tokens and tokens[-1].terminal in ("OPEN", "COMMA", "EQUALS")
    argument = find_enclosing_argument(tokens) if starts_argument else None
    accepted_types = argument.accepted_types if argument else []
    if literal_values := _list_literal_values(accepted_types):
        return match_prefix(prefix, literal_values)
    parameter_names = list(_list_parameter_names(argument)) if argument and argument.name is None else []
    if argument and not accepted_types:
        return match_prefix(prefix, parameter_names)
    find_variables = [
        (token.text, "")
        for previous_token, token in pairwise(tokens)
        if token.terminal == "NAME" and previous_token.terminal in ("FIND", "NUMBER")
    ]
    names = match_prefix(prefix, [*find_variables, *parameter_names, *_list_names(state), *keywords])
    if not accepted_types:
        return [*names, *_complete_bare_word(state, prefix)]
    if Vector not in accepted_types:
        return names
    variables = [name for name in names if name.text.startswith(prefix) and "(" not in name.text]
    return [*variables, *_complete_bare_word(state, prefix), *names]


def _complete_token(state: State, code: str, prefix: str, tokens: Sequence[EditorToken]) -> list[Candidate]:
    texts, last_terminal = [token.text for token in tokens], tokens[-1].terminal if tokens else ""
    models = [(name, handle.label) for name, handle in state.scope.list_names("model").items()]
    if last_terminal == "AT" or texts == ["use"] or texts[-2:] == ["init", "="]:
        return match_prefix(prefix, models)
    if texts[:2] == ["save", "model"] and len(texts) <= 3:
        return match_prefix(prefix, [("to ", ""), *(models if len(texts) == 2 else ())])
    if texts == ["option"]:
        return match_prefix(prefix, [(f"{name} = ", doc) for name, doc in OPTIONS.items()])
    if texts == ["option", "angle", "="]:
        return match_prefix(prefix, [("auto", "the model's own angle")])
    if not prefix and texts in (["load"], ["train"], ["import"]):
        return [Candidate('"' + path.text, 0) for path in complete_path("")]
    if last_terminal == "DOT":
        return [
            field if field.text.isidentifier() else field._replace(text=quote_string(field.text))
            for field in match_prefix(prefix, _list_fields(state, tokens))
        ]
    if prefix[:1].isdigit() or prefix[:1] == ".":
        return []
    terminals = find_next_terminals(code[tokens[0].start : len(code) - len(prefix)] if tokens else "")
    keywords = [(f"{word} ", "keyword") for terminal, word in get_keywords().items() if terminal in terminals]
    if "SET" in terminals:
        return _complete_operand(state, prefix, tokens, keywords)
    if "NAME" in terminals and (argument := find_enclosing_argument(tokens)):
        return match_prefix(prefix, _list_parameter_names(argument))
    return match_prefix(prefix, keywords)


def _complete_string(state: State, prefix: str, tokens: Sequence[EditorToken]) -> list[Candidate]:
    if tokens and tokens[-1].terminal == "DOT":
        return match_prefix(prefix, _list_fields(state, tokens))
    if expects_path(tokens):
        return complete_path(prefix)
    argument = find_enclosing_argument(tokens)
    if argument and Vector not in argument.accepted_types:
        return match_prefix(prefix, _list_literal_values(argument.accepted_types))
    return [Candidate(word, len(prefix)) for word in _find_words(state, prefix)]


def complete_code(state: State, code: str) -> list[Candidate]:
    """The candidates for a cursor at the end of `code`, the most likely first."""
    region, prefix, tokens = analyze_cursor(code)
    if region == "comment":
        return []
    if region == "string":
        return _complete_string(state, prefix, tokens)
    if region == "set":
        words = _find_words(state, prefix.lstrip('"'))
        return [Candidate(format_set_item(word), len(prefix)) for word in words]
    return _complete_token(state, code, prefix, tokens)

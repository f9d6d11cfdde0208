"""Implicit conversions from an argument's type to its parameter's annotation."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from qlsets import loading
from qlsets.core.errors import QlsError, attach_span, emit_warning, suggest_choice
from qlsets.language.builtins.registry import get_annotation_type, get_choices
from qlsets.language.checking.scope import Scope
from qlsets.language.runtime import nodes
from qlsets.language.runtime.columns import Column, Series
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.nodes import ImplicitNode, Node, make_constant
from qlsets.language.runtime.values import CellList, Texts, ValueType, Vector
from qlsets.language.runtime.word_lookup import lookup_unit_vector
from qlsets.sets import expressions
from qlsets.sets.evaluation import evaluate_subspace, get_membership
from qlsets.sets.membership import Membership
from qlsets.sets.subspace import Subspace
from qlsets.tables.table import Table

# No `Literal` choice is this long, so the source text of a longer argument need not be copied.
_MAX_CHOICE_LENGTH = 40


def _map_node(node: Node, value_type: ValueType, function: Callable[[Any], Any]) -> Node:
    """Apply a model-independent `function` to `node`, at check time if its value is a constant."""
    if node.constant is None:
        return ImplicitNode(value_type, node.span, lambda _, value: function(value), (node,))
    with attach_span(node.span):
        return make_constant(value_type, node.span, function(node.constant))


def _convert_to_integer(number: float) -> int:
    if number < 0 or number != int(number):
        raise QlsError(f"expected a whole number, 0 or more, not {number:g}")
    return int(number)


def _convert_to_series(name: str, value: expressions.WordList | Vector) -> Column:
    if not isinstance(value, Vector):
        return Column.from_cells(name, _convert_to_texts(value).cells[0])
    if value.model is not None:
        raise QlsError(f"{name} is a vector of words, not a column")
    # Python integers, such as years, were converted to floats in the vector.
    cells = value.array if (value.array % 1).any() else list(map(int, value.array.tolist()))
    return Column.from_cells(name, cells)


def _convert_to_words(column: Column) -> CellList:
    cells = column.table[column.name]
    if not all(cell is None or isinstance(cell, str) for cell in cells):
        hint = "conditions are joined with and, or and not" if column.content_type == "truth values" else None
        raise QlsError(f"the column {column.name} does not hold words", hint)
    return CellList.from_cells(cells)


def _convert_to_texts(value: Column | expressions.WordList) -> Table:
    if isinstance(value, Column):
        return value.table.extract_column(value.name, "text")
    if isinstance(value, CellList):
        return Table.from_columns(text=value.cells) if value.source is None else value.source
    return Table.from_columns(text=expressions.collect_seed_words(value))


def _check_literal(text: str, choices: Sequence[str]) -> str:
    if text not in choices:
        raise QlsError(f"expected one of {', '.join(choices)}, not {text}", suggest_choice(text, choices))
    return text


def _make_lookup(node: Node) -> Node:
    hint = node.origin.hint if isinstance(node.origin, nodes.Constant) else None
    # A capitalized bare word is often a mistyped name.
    is_capitalized = node.value_type is ValueType.WORD and node.constant and node.constant[0].isupper()

    def lookup_word(context: Context, word: Any) -> Vector:
        vector = lookup_unit_vector(context.model, word)
        if is_capitalized:
            row = int(context.model.lookup_words([word]).rows[0])
            if row >= 0 and not (entry := context.model.words[row])[:1].isupper():
                suffix = f"; {hint}" if hint else ""
                emit_warning(f"{word} is not defined, so it was taken as the word {entry}{suffix}")
        return vector

    return nodes.Lookup(ValueType.VECTOR, node.span, lookup_word, (node,))


def convert_to_type(node: Node, value_type: ValueType) -> Node | None:
    """Convert `node` to `value_type`, or return None if there is no conversion."""
    match node.value_type, value_type:
        case (ValueType.ANY, _) | (ValueType.LIST, ValueType.SET):
            return node
        case ValueType.WORD | ValueType.STRING, ValueType.VECTOR:
            return _make_lookup(node)
        case ValueType.NUMBER, ValueType.VECTOR:
            return node.origin.as_vector if isinstance(node.origin, nodes.Numeral) else None
        case ValueType.COLUMN, ValueType.NUMBER:
            return _map_node(node, value_type, lambda column: column.to_scalar("numbers"))
        case ValueType.COLUMN, ValueType.TRUTH:
            return _map_node(node, value_type, lambda column: column.to_scalar("truth values"))
        case ValueType.COLUMN, ValueType.LIST | ValueType.SET:
            return _map_node(node, ValueType.LIST, _convert_to_words)
        case ValueType.TABLE, ValueType.LIST | ValueType.SET:
            return _map_node(node, ValueType.LIST, lambda table: _convert_to_words(Column(table, "word")))
    return node if node.value_type is value_type else None


def resolve_script_path(directory: Path, text: str) -> Path:
    """Resolve `text` against a script's `directory`, and expand `~`."""
    if not text or "\0" in text:
        raise QlsError("this is not a path: it is empty or contains a NUL character")
    try:
        return directory / Path(text).expanduser()
    except RuntimeError:
        return directory / text


def resolve_input_path(directory: Path, text: str) -> Path:
    """`Path("-")` is standard input, so a file of that name, written `./-`, is made absolute."""
    if text == "-":
        return Path(text)
    path = resolve_script_path(directory, text)
    return path.absolute() if path == Path("-") else path


def resolve_model_source(directory: Path, text: str) -> Path | str:
    """Return a model's path or, as a string, its name in a catalog."""
    if not loading.is_remote_source(text):
        return resolve_script_path(directory, text)
    local_path = directory / text.removeprefix(loading.HUB_PREFIX)
    return f"{loading.HUB_PREFIX}{local_path}" if local_path.is_dir() else text


def convert_to_path(node: Node, resolve_path: Callable[[Path, str], Any]) -> Node:
    """Convert a string to a path, relative to the directory of the script that contains the string."""
    return _map_node(node, ValueType.STRING, partial(resolve_path, node.origin.span.source.directory))


def _make_input_path(node: Node, resolve_path: Callable[[Path, str], Any]) -> Node:
    path = convert_to_path(node, resolve_path)
    if isinstance(path.constant, str):
        return path
    return nodes.InputPath(
        ValueType.STRING, node.span, nodes.return_input, (path,), reads_files=True, path=path.constant
    )


def convert_to_model(node: Node, scope: Scope) -> Node | None:
    """Convert a model's name to that model, even if it also names a value; or a string to its source."""
    name = node.span.text if scope.get("model", node.span.format_excerpt()) else None
    if name := name or (node.constant if node.value_type is ValueType.WORD else None):
        handle = scope.get_model_handle(name, node.span)
        return Node(ValueType.STRING, node.span, lambda _: handle.model)
    if node.value_type is ValueType.STRING:
        return _make_input_path(node, resolve_model_source)
    return node if node.value_type is ValueType.ANY else None


def _convert_to_annotation(node: Node, annotation: Any, accepts: Sequence[Any]) -> Node | None:
    """Convert `node` to `annotation`, which is one of its parameter's `accepts`; or return None."""
    if node.value_type is ValueType.ANY:
        return node
    choices = get_choices(annotation)
    # A choice is matched by its source text, so a variable called `mean` does not shadow `method=mean`.
    text = node.span.text if node.span.end - node.span.start < _MAX_CHOICE_LENGTH else None
    bare_name = text if text in choices else node.constant if node.value_type is ValueType.WORD else None
    if annotation is bool and bare_name in choices and node.value_type is not ValueType.TRUTH:
        return make_constant(ValueType.TRUTH, node.span, bare_name == "true")
    # A bare name is a string only if the parameter accepts no word, vector or set.
    if bare_name and annotation is not bool and all(cls in (str, int) or get_choices(cls) for cls in accepts):
        node = make_constant(ValueType.STRING, node.span, bare_name)
    if annotation is Texts and node.value_type in (ValueType.LIST, ValueType.COLUMN):
        return _map_node(node, ValueType.TABLE, _convert_to_texts)
    if annotation is Series and node.value_type in (ValueType.LIST, ValueType.VECTOR):
        return _map_node(
            node, ValueType.COLUMN, lambda value: _convert_to_series(node.span.format_excerpt(), value)
        )
    converted = convert_to_type(node, get_annotation_type(annotation))
    if converted is None:
        return None
    if annotation is int:
        return _map_node(converted, ValueType.NUMBER, _convert_to_integer)
    if annotation is Path:
        return _make_input_path(converted, resolve_input_path)
    if annotation is Subspace:
        return ImplicitNode(ValueType.SET, node.span, evaluate_subspace, (converted,))
    if annotation is Membership:
        return ImplicitNode(ValueType.SET, node.span, get_membership, (converted,))
    if choices and annotation is not bool:
        return _map_node(converted, ValueType.STRING, lambda value: _check_literal(value, choices))
    return converted


def convert_to_any(node: Node, accepts: Sequence[Any]) -> Node | None:
    """Convert `node` to an annotation of its own type, or else to the first that has a conversion."""
    exact_matches = [
        annotation for annotation in accepts if get_annotation_type(annotation) is node.value_type
    ]
    for annotation in exact_matches or accepts:
        if converted := _convert_to_annotation(node, annotation, accepts):
            return converted
    return None

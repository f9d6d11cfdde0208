"""Descriptions of a session's state: its names, its models, and the effect of a statement."""

from qlsets.core.errors import QlsError, format_count, format_list
from qlsets.io.paths import is_stdin
from qlsets.language.runtime.context import ModelHandle
from qlsets.language.runtime.evaluation import evaluate_node
from qlsets.language.runtime.nodes import Alias, ModelSwitch, Node, SetLiteralNode, walk_nodes
from qlsets.language.runtime.values import ValueType
from qlsets.language.runtime.word_lookup import lookup_list_quietly
from qlsets.language.statements.preflight import collect_input_paths
from qlsets.language.statements.steps import State, Step
from qlsets.language.syntax import ast
from qlsets.sets.expressions import WordSequence
from qlsets.tables.table import Table

from ..editor.completion import get_available_model


def list_definitions(state: State, *, is_builtin: bool) -> dict[str, str]:
    """The defining statement of each of the prelude's names, or of each of the user's."""
    prelude_nodes = set(state.prelude.local_names.values())
    statements = {
        name: f"{name} = {node.span.text}"
        for name, node in state.scope.list_names("value").items()
        if name != "_" and (node in prelude_nodes) is is_builtin
    }
    functions = {} if is_builtin else state.scope.list_names("function")
    return statements | {f"{name}()": definition.syntax.span.text for name, definition in functions.items()}


def _describe_size(handle: ModelHandle) -> str:
    if (model := handle.loaded_model) is None:
        return "not loaded yet"
    return f"{format_count(len(model), 'word')}, {format_count(model.dim, 'dimension')}"


def build_model_table(state: State) -> Table:
    current_handle, handles = state.context.handle, state.scope.list_names("model")
    if current_handle not in handles.values():
        handles = {**handles, "(no name)": current_handle}
    rows = []
    for name, handle in handles.items():
        label = handle.label + " (not saved)" * (handle in state.unsaved_handles)
        rows.append(("*" * (handle is current_handle), name, _describe_size(handle), label))
    return Table.from_rows(("", "name", "size", "source"), rows)


def _describe_categories(state: State, node: Node) -> str | None:
    """Read a dictionary when it is bound, so that completion can offer its categories."""
    try:
        paths = collect_input_paths(node, state.context)
        if any(map(is_stdin, paths)):
            return None
        state.caches.invalidate_changed(paths)
        return f"its categories are {format_list(list(evaluate_node(node, state.context).categories))}"
    except QlsError as error:
        return f"it cannot be read: {error.message}"


def _describe_unknown_words(state: State, root: Node) -> str | None:
    """Bindings are lazy, so a typo in a set literal would otherwise be reported only at a later input."""
    nodes = walk_nodes(root, lambda node: not isinstance(node, Alias | ModelSwitch))
    words = [word for node in nodes if isinstance(node, SetLiteralNode) for word, _ in node.words]
    if not words or (model := get_available_model(state)) is None or model.is_contextual:
        return None
    unknown_words = lookup_list_quietly(model, WordSequence(tuple(words))).unknown_words
    hint = "; separate words with commas" if any(" " in word for word in unknown_words) else ""
    return f"the current model lacks {format_list(unknown_words)}{hint}" if unknown_words else None


def describe_step(state: State, step: Step) -> str | None:
    """A note for the interactive user on a completed statement that prints no value."""
    match step.statement:
        case ast.MakeModel() | ast.Use():
            return f"now using {state.context.handle.label}: {_describe_size(state.context.handle)}"
        case ast.Save(path=path, settings=settings):
            may_skip = any(setting.value.span.text.strip("\"'") == "keep" for setting in settings)
            return None if may_skip else f"wrote {path.text}"
        case ast.Bind():
            (node,) = step.scope.local_names.values()
            is_dictionary = node.value_type is ValueType.DICTIONARY
            return (_describe_categories if is_dictionary else _describe_unknown_words)(state, node)
    return None

"""`load`, `train` and `save`. Their `with` options are checked like a function's arguments."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from qlsets import loading
from qlsets.core.errors import QlsError, attach_span, suggest_choice
from qlsets.core.spans import SourceSpan
from qlsets.embeddings.formats.output import check_model_path, list_model_files
from qlsets.embeddings.storage import NumberType
from qlsets.io.paths import is_stdin
from qlsets.io.writing import ExistingPolicy, may_write
from qlsets.language.builtins.registry import BuiltinFunction
from qlsets.language.checking.calls import CheckedArgument, resolve_call
from qlsets.language.checking.checker import check_expression
from qlsets.language.checking.conversions import resolve_input_path, resolve_model_source
from qlsets.language.checking.scope import Scope
from qlsets.language.runtime.context import Context, ModelHandle
from qlsets.language.runtime.evaluation import evaluate_node
from qlsets.language.runtime.nodes import Node, make_constant
from qlsets.language.runtime.snapshots import snapshot_file
from qlsets.language.runtime.values import ValueType
from qlsets.language.statements.preflight import PreflightCheck, find_bound_inputs, iter_source_paths
from qlsets.language.statements.saving import check_value_path, save_value
from qlsets.language.statements.steps import State, Step, check_printable, resolve_path_literal
from qlsets.language.syntax import ast
from qlsets.training.options import TrainOptions
lazy from qlsets.training.trainer import train


def _load_model(
    _: Context, path: str, *, limit: int | None = None, member: str | None = None, encoding: str | None = None
) -> Any:
    """Load a model and make it current."""
    return loading.load(path, limit=limit, member=member, encoding=encoding)


def _get_train_options(_: Context, corpus: str, options: TrainOptions) -> Any:
    """Train a model and make it current."""
    return options


def _get_save_options(_: Context, *, existing: ExistingPolicy = "error") -> Any:
    """Write a value; the extension picks the format."""
    return existing, None


def _get_model_save_options(
    _: Context, *, existing: ExistingPolicy = "error", dtype: NumberType | None = None
) -> Any:
    """Write a model; the extension picks the format."""
    return existing, dtype


ACTIONS = {
    "load": BuiltinFunction("load", _load_model),
    "train": BuiltinFunction("train", _get_train_options),
    "save": BuiltinFunction("save", _get_save_options),
    "save model": BuiltinFunction("save model", _get_model_save_options),
}


def _check_action(
    name: str, settings: Iterable[ast.KeywordArgument], span: SourceSpan, scope: Scope, *positional: Node
) -> Node:
    arguments = [CheckedArgument(None, node) for node in positional]
    arguments += [
        CheckedArgument(setting.name, check_expression(setting.value, scope)) for setting in settings
    ]
    return resolve_call([ACTIONS[name]], arguments, span, scope)


def check_make_model(statement: ast.MakeModel, scope: Scope) -> Step:
    keyword, string = statement.keyword.text, statement.path
    resolve_source = resolve_model_source if keyword == "load" else resolve_input_path
    with attach_span(string.span):
        source = resolve_source(string.span.source.directory, string.text)
    source_node = make_constant(ValueType.STRING, string.span, str(source))
    node = _check_action(keyword, statement.settings, statement.span, scope, source_node)
    handle = ModelHandle(string.text)
    if keyword == "train":
        handle.corpus = Path(source) if is_stdin(Path(source)) else Path(source).absolute()
    if statement.name:
        if statement.name.text == "default":
            raise QlsError("default is the name of the bundled model", place=statement.name.span)
        scope.define_name("model", statement.name.text, handle)

    def check_files(preflight: PreflightCheck) -> None:
        preflight.current = handle
        if isinstance(source, Path):
            with attach_span(string.span):
                preflight.check_input(source)

    def run_step(state: State) -> None:
        result = evaluate_node(node, state.context)
        if keyword == "train":
            result = train(Path(source), result)
            state.unsaved_handles.append(handle)
        handle.loaded_model = result
        state.context = state.context.with_handle(handle)

    return Step(statement, scope, run_step, node, check_files)


def check_save(statement: ast.Save, scope: Scope) -> Step:
    path = resolve_path_literal(statement.path)
    if isinstance(name := statement.expression, ast.Name) and not scope.get("value", name.text):
        suggestion = suggest_choice(name.text, scope.list_names("value"))
        hint = suggestion or 'a model is saved with: save model [name] to "path"'
        raise QlsError(f"{name.text} is not defined", hint, name.span)
    node = check_printable(statement.expression, scope) if statement.expression else None
    named_handle = statement.model and scope.get_model_handle(statement.model.text, statement.model.span)
    settings = _check_action("save" if node else "save model", statement.settings, statement.span, scope)
    if any(setting.constant is None for setting in settings.inputs):
        raise QlsError("the options of save must be constants", place=statement.span)
    existing, dtype = settings.apply(None, *(setting.constant for setting in settings.inputs))
    with attach_span(statement.path.span):
        check_value_path(node.value_type, path) if node else check_model_path(path, dtype)
    paths = [path] if node else list_model_files(path)

    def check_files(preflight: PreflightCheck) -> bool:
        handle = named_handle or preflight.current
        source_paths = [*(iter_source_paths(node) if node else ()), *filter(None, [handle.corpus])]
        with attach_span(statement.path.span):
            will_write = all(
                preflight.check_output(output_path, existing, source_paths) for output_path in paths
            )
        if will_write and not node:
            preflight.saved.add(handle)
        return will_write

    def write_output(state: State) -> None:
        if node and statement.expression:
            value = evaluate_node(node, state.context)
            save_value(state, node.value_type, value, path, existing, statement.expression.span.text)
        else:
            handle = named_handle or state.context.handle
            handle.model.save(path, existing, dtype)
            state.unsaved_handles = [
                other_handle for other_handle in state.unsaved_handles if other_handle is not handle
            ]

    def run_step(state: State) -> None:
        if may_write(path, existing):
            with ExitStack() as stack:
                for replaced_path in paths if existing == "replace" else ():
                    stack.enter_context(snapshot_file(replaced_path, find_bound_inputs(state.scope)))
                write_output(state)

    return Step(statement, scope, run_step, node, check_files)

"""Pickling a session's state: the statements that define its names, without recomputable values.

Nodes hold closures, and a chain of nodes may exceed the recursion limit of `pickle`. So the symbol behind
each name (a node, a function or a model) is one entry of a flat list, and refers to other entries by index.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from qlsets.core.errors import QlsError
from qlsets.core.spans import SourceSpan, SourceText
from qlsets.io.file_copies import FileCopy, Snapshot, find_pipe_copy, get_copy_key
from qlsets.io.paths import is_stdin
from qlsets.language.checking.conversions import resolve_input_path
from qlsets.language.checking.scope import Definition, Namespace, Scope
from qlsets.language.runtime.context import ModelHandle, SessionOptions
from qlsets.language.runtime.evaluation import evaluate_node
from qlsets.language.runtime.nodes import Node, select_valid_snapshots
from qlsets.language.runtime.values import ValueType
from qlsets.language.statements.compiler import check_script
from qlsets.language.statements.preflight import LastValue, find_bound_inputs
from qlsets.language.statements.steps import State
from qlsets.language.syntax import ast
from qlsets.language.syntax.parser import iter_tokens, parse
from qlsets.session.redaction import redact_source
from qlsets.session.running import build_value_node, load_prelude

type NameKey = tuple[Namespace, str]


class _StatementEntry(NamedTuple):
    """A binding or a `def`: its index in its redacted source, and the entries of the names that it uses."""

    source: SourceText
    statement_index: int
    dependencies: dict[NameKey, int]


class _ValueEntry(NamedTuple):
    """A binding from Python, or `_` with the paths that it was computed from."""

    value_type: ValueType
    span: SourceSpan
    value: Any
    source_paths: frozenset[Path]


class _PreludeEntry(NamedTuple):
    key: NameKey


def _find_referenced_names(text: str) -> set[NameKey] | None:
    """The names that the code may look up; None if it imports a script, which may use any."""
    tokens = [(token.terminal, text[token.start : token.end]) for token in iter_tokens(text)]
    texts = ["", *(token_text for _, token_text in tokens), ""]
    keys: set[NameKey] = set()
    for (terminal, name), previous_text, next_text in zip(tokens, texts, texts[2:], strict=False):
        if terminal == "IMPORT":
            return None
        if terminal == "NAME" and previous_text != "." and next_text != "=":
            namespaces: list[Namespace] = ["model"] if previous_text == "@" else ["value", "model"]
            namespaces = ["function"] if next_text == "(" else namespaces
            keys.update((namespace, unicodedata.normalize("NFC", name)) for namespace in namespaces)
    return keys


def _redact_statements(spans: Iterable[SourceSpan]) -> dict[SourceSpan, tuple[SourceText, int]]:
    """For each statement's span, a source that has only these statements, and its index there."""
    spans_by_source: defaultdict[SourceText, list[SourceSpan]] = defaultdict(list)
    for span in sorted(set(spans), key=lambda span: span.start):
        spans_by_source[span.source].append(span)
    locations: dict[SourceSpan, tuple[SourceText, int]] = {}
    for source, source_spans in spans_by_source.items():
        redacted_source = redact_source(source, source_spans)
        locations |= {span: (redacted_source, index) for index, span in enumerate(source_spans)}
    return locations


def _find_string_paths(entries: Sequence[Any], query: SourceText) -> set[str]:
    """The `get_copy_key` of each string in `query` and `entries`, since any of them may be used as a path."""
    strings = [
        (source.directory, source.text[token.start + 1 : token.end - 1])
        for source in {query, *(entry.source for entry in entries if isinstance(entry, _StatementEntry))}
        for token in iter_tokens(source.text)
        if token.terminal == "STRING"
    ]
    strings += [
        (entry.span.source.directory, entry.value)
        for entry in entries
        if isinstance(entry, _ValueEntry) and entry.value_type is ValueType.STRING
    ]
    keys = set()
    for directory, text in strings:
        with suppress(QlsError, OSError, ValueError):
            keys.add(get_copy_key(resolve_input_path(directory, text)))
    return keys


def _build_value_entry(node: Node, state: State) -> _ValueEntry:
    # The span of `_` refers to an entire input, of which only the directory is needed.
    text, paths = ("_", node.sources) if isinstance(node, LastValue) else (node.span.text, ())
    span = SourceSpan(SourceText(text, node.span.file, node.span.source.directory.absolute()), 0, len(text))
    source_paths = frozenset(path if is_stdin(path) else path.absolute() for path in paths)
    return _ValueEntry(node.value_type, span, evaluate_node(node, state.context), source_paths)


class PicklableState(NamedTuple):
    """Unpickles as a copy of `state`. With a `query`, the copy has only the names that the query may use."""

    state: State
    query: SourceText | None = None

    def _collect_pipe_copies(self, entries: Sequence[Any]) -> dict[str, FileCopy]:
        """The content of the pipes that the session has read, which another process cannot read again."""
        caches = self.state.caches
        copies = {get_copy_key(path): copy for path in caches.pipe_paths if (copy := find_pipe_copy(path))}
        copies |= caches.pipe_copies
        if copies and self.query:
            return {key: copies[key] for key in _find_string_paths(entries, self.query) & copies.keys()}
        return copies

    def __reduce__(self) -> tuple[Any, ...]:
        state, scope = self.state, Scope()
        keys = _find_referenced_names(self.query.text) if self.query else None
        scope.local_names = {
            key: symbol for key, symbol in state.scope.local_names.items() if keys is None or key in keys
        }
        prelude_keys = {node: key for key, node in state.prelude.local_names.items()}
        symbols: list[Any] = []
        indices_by_id: dict[int, int] = {}
        statements: dict[int, tuple[SourceSpan, dict[NameKey, int]]] = {}

        def assign_indices(names: dict[NameKey, Any]) -> dict[NameKey, int]:
            for symbol in names.values():
                if indices_by_id.setdefault(id(symbol), len(symbols)) == len(symbols):
                    symbols.append(symbol)
            return {key: indices_by_id[id(symbol)] for key, symbol in names.items()}

        def build_entry(index: int, symbol: Any) -> Any:
            if isinstance(symbol, Definition) or (isinstance(symbol, Node) and symbol in state.bindings):
                statement, dependencies = symbol if isinstance(symbol, Definition) else state.bindings[symbol]
                statements[index] = statement.span, assign_indices(dependencies.local_names)
                return None
            if not isinstance(symbol, Node):
                return symbol
            if symbol in prelude_keys:
                return _PreludeEntry(prelude_keys[symbol])
            return _build_value_entry(symbol, state)

        name_indices = assign_indices(scope.local_names)
        # `build_entry` appends dependencies to `symbols` during this iteration.
        entries = [build_entry(index, symbol) for index, symbol in enumerate(symbols)]
        locations = _redact_statements(span for span, _ in statements.values())
        for index, (span, dependencies) in statements.items():
            entries[index] = _StatementEntry(*locations[span], dependencies)
        return _restore_state, (
            entries,
            name_indices,
            {"default": state.initial_models["default"]} if self.query else state.initial_models,
            state.context.handle,
            state.context.options,
            [select_valid_snapshots(node.snapshots) for node in find_bound_inputs(scope)],
            self._collect_pipe_copies(entries),
        )


def _restore_state(
    entries: Sequence[Any],
    name_indices: dict[NameKey, int],
    initial_handles: dict[str, ModelHandle],
    handle: ModelHandle,
    options: SessionOptions,
    snapshots: Sequence[dict[str, Snapshot]],
    pipe_copies: dict[str, FileCopy],
) -> State:
    state, parse_cached, symbols = State(load_prelude(), initial_handles), cache(parse), list(entries)
    dependency_graph = {
        index: entry.dependencies.values() if isinstance(entry, _StatementEntry) else ()
        for index, entry in enumerate(entries)
    }
    for index in TopologicalSorter(dependency_graph).static_order():
        match entries[index]:
            case _PreludeEntry(key):
                symbols[index] = state.prelude.local_names[key]
            case _ValueEntry(value_type, span, value, source_paths):
                node = build_value_node(value_type, span, value)
                if source_paths:
                    node = LastValue(value_type, span, node.apply, reads_files=True, sources=source_paths)
                symbols[index] = node
            case _StatementEntry(source, statement_index, dependencies):
                scope, statement = Scope(), parse_cached(source)[statement_index]
                scope.local_names = {key: symbols[dependency] for key, dependency in dependencies.items()}
                defined_scope = check_script([statement], scope)[0].scope
                (symbols[index],) = defined_scope.local_names.values()
                if isinstance(statement, ast.Bind):
                    state.bindings[symbols[index]] = statement, defined_scope.take_snapshot()
    scope = Scope()
    scope.local_names = {key: symbols[index] for key, index in name_indices.items()}
    for input_node, node_snapshots in zip(find_bound_inputs(scope), snapshots, strict=True):
        input_node.snapshots.update(node_snapshots)
    state.scope.local_names.update(scope.local_names)
    state.caches.pipe_copies = pipe_copies
    state.set_context(state.context.with_handle(handle, options))
    return state

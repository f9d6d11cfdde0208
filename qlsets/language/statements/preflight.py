"""Static checks of the files that a script will read and write, before any statement runs."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from qlsets.core.errors import QlsError, attach_span
from qlsets.io.file_copies import is_stdin_file
from qlsets.io.paths import check_path, is_stdin, list_file_names
from qlsets.io.writing import ExistingPolicy, check_writable
from qlsets.language.checking.scope import Definition, Scope
from qlsets.language.runtime.context import Context, ModelHandle
from qlsets.language.runtime.evaluation import evaluate_node
from qlsets.language.runtime.nodes import InputPath, Node, find_input_nodes, walk_nodes


@dataclass(eq=False, repr=False, kw_only=True)
class LastValue(Node):
    """`_`. It reads no file again, but records the paths that its value was computed from."""

    sources: frozenset[Path]


def collect_input_paths(node: Node, context: Context) -> list[Path]:
    """Return the paths to watch for `node`. One that depends on a variable is omitted: it is never cached."""
    invariants = (input_node for input_node in find_input_nodes(node) if not input_node.variable_mask)
    return [Path(input_node.path or evaluate_node(input_node, context)) for input_node in invariants]


def iter_source_paths(root: Node) -> Iterator[Path]:
    """Yield the input paths that saving `root` must not overwrite. A word list may replace its file."""
    for node in walk_nodes(root, lambda node: node.reads_files):
        if isinstance(node, LastValue):
            yield from node.sources
        elif isinstance(node, InputPath) and node.path and node.function_name != "read":
            yield node.path


def find_bound_inputs(scope: Scope) -> list[InputPath]:
    """Return the paths read by the bindings in `scope` or captured by its functions, in a fixed order."""
    pending, nodes = list(scope.local_names.values()), []
    visited_nodes: set[Node] = set()
    visited_scopes: set[Scope] = set()
    while pending:
        value = pending.pop()
        if isinstance(value, Node):
            nodes += find_input_nodes(value, visited_nodes)
        elif isinstance(value, Definition) and value.captured_scope not in visited_scopes:
            visited_scopes.add(value.captured_scope)
            pending += value.captured_scope.local_names.values()
    return nodes


def _includes_file(source: Path, file: Path) -> bool:
    if is_stdin(source):
        return is_stdin_file(file)
    with suppress(QlsError, OSError):
        if not file.exists():
            return os.path.realpath(file) == os.path.realpath(source)
        return any(map(file.samefile, list_file_names(source)))
    return False


class PreflightCheck:
    """Checks a script's files before it runs, so that a missing file does not fail after a long training.

    `input_taken` is true if standard input supplies the script or the prompt's input.
    """

    def __init__(self, current: ModelHandle, input_taken: bool) -> None:
        self.current = current
        self.saved: set[ModelHandle] = set()
        self._input_taken = input_taken
        self._output_paths: set[Path] = set()
        self._visited_nodes: set[Node] = set()

    def check_inputs(self, node: Node) -> None:
        for input_node in find_input_nodes(node, self._visited_nodes):
            if input_node.path:
                with attach_span(input_node.span):
                    self.check_input(input_node.path)

    def check_input(self, path: Path) -> None:
        if not is_stdin(path):
            # An earlier `save` may write the file, or a file in the directory or glob pattern.
            check_path(path)
            real_path = os.path.realpath(path)
            if not any(
                file.is_relative_to(real_path) or fnmatch(str(file), real_path) for file in self._output_paths
            ):
                list_file_names(path)
        elif self._input_taken:
            hint = "to pipe data in, give the script as a file or with -e, and leave out -i"
            raise QlsError("standard input is already in use for the statements", hint)

    def check_output(self, path: Path, existing: ExistingPolicy, source_paths: Iterable[Path]) -> bool:
        """Return whether `path` will be written."""
        real_path = Path(os.path.realpath(path))
        if real_path in self._output_paths and existing == "error":
            raise QlsError(f"{path} is saved twice", "choose another name, or add: with existing=replace")
        if existing != "keep" and any(_includes_file(source, path) for source in set(source_paths)):
            message = f"{path} is an input of this statement, and saving would destroy it"
            raise QlsError(message, "choose another name")
        if (real_path in self._output_paths and existing == "keep") or not check_writable(path, existing):
            return False
        self._output_paths.add(real_path)
        return True

"""Checked expressions.

The checker turns syntax into a graph of nodes in which every name is resolved: a binding is a node that
later nodes reference. A plain `Node` applies a function to its inputs; each subclass serves one feature.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from qlsets.core.arrays import Floats
from qlsets.core.spans import SourceSpan
from qlsets.io.file_copies import OverlayPath, Snapshot, is_pipe
from qlsets.io.paths import get_file_version
from qlsets.language.runtime.context import Context, ModelHandle
from qlsets.language.runtime.values import ValueType

# Bits of `Node.variable_mask`: one for a compiled query's bindings, and one for each nested `find`.
BINDING_VARIABLE_BIT = 1
FIND_VARIABLE_BITS = ~BINDING_VARIABLE_BIT

# Maps a call's other argument to an upper bound on its result for every vocabulary word, or to None.
type BoundsFunction = Callable[[Context, Any], Floats | None]


@dataclass(eq=False, repr=False)
class Node:
    """A value of `value_type`, computed as `apply(context, *input_values)`."""

    value_type: ValueType
    span: SourceSpan
    apply: Callable[..., Any]
    inputs: tuple[Node, ...] = ()
    # The variables that the value depends on. With none, it is computed once per context.
    variable_mask: int = 0
    # Whether this node or a descendant is an `InputPath`.
    reads_files: bool = False

    def __post_init__(self) -> None:
        for node in self.inputs:
            self.variable_mask |= node.variable_mask
            self.reads_files |= node.reads_files

    @property
    def origin(self) -> Node:
        """The node itself or, for an `Alias`, its target."""
        return self

    @property
    def constant(self) -> Any:
        """The value, if it is known at check time."""
        return None


@dataclass(eq=False, repr=False, kw_only=True)
class Constant(Node):
    """For a bare word, `hint` is shown if the model lacks it."""

    value: Any
    hint: str | None = None

    @property
    def constant(self) -> Any:
        return self.value


@dataclass(eq=False, repr=False, kw_only=True)
class Alias(Node):
    """A use of a name, or a call of a `def`. `target` is the first node in the chain that is not an alias."""

    target: Node

    @property
    def origin(self) -> Node:
        return self.target

    @property
    def constant(self) -> Any:
        return self.target.constant


@dataclass(eq=False, repr=False, kw_only=True)
class Variable(Node):
    """A value that the caller stores in the memo under `key`. Each use is a copy with its own span."""

    key: object = field(default_factory=object)


@dataclass(eq=False, repr=False, kw_only=True)
class RowVariable(Variable):
    """The variable of a `find` among a table. `d.name` is that table's column, and `d` alone is a word."""

    table: Node
    column_spans: list[SourceSpan] = field(default_factory=list)


@dataclass(eq=False, repr=False, kw_only=True)
class SetLiteralNode(Node):
    """A set literal. `words` are those that the model must know, with their spans."""

    words: tuple[tuple[str, SourceSpan], ...]


@dataclass(eq=False, repr=False, kw_only=True)
class BoundedCall(Node):
    """A call whose result `find` can bound with a scan."""

    compute_bounds: BoundsFunction


@dataclass(eq=False, repr=False, kw_only=True)
class ModelSwitch(Node):
    """`@`: its input is evaluated under the model of `handle`."""

    handle: ModelHandle


@dataclass(eq=False, repr=False, kw_only=True)
class ShortCircuit(Node):
    """`and` or `or`. If the first input is `deciding_value`, the second is not evaluated."""

    deciding_value: bool


@dataclass(eq=False, repr=False, kw_only=True)
class WordFind(Node):
    """A `find` over words. `apply` takes the memo after the context, and evaluates `clauses` itself."""

    clauses: tuple[Node, ...]


class WordColumn(Node):
    """`table.word`. An operator between two of these treats them as word lists."""


@dataclass(eq=False, repr=False, kw_only=True)
class CategoryAccess(Node):
    """`dictionary.name`. As a `Labelled` argument, its label is `name`."""

    name: str


class ImplicitNode(Node):
    """A node that the checker inserts, such as a conversion. Its last input is the explicit expression."""


class Lookup(ImplicitNode):
    """A word's vector."""


@dataclass(eq=False, repr=False, kw_only=True)
class Numeral(ImplicitNode):
    """A number such as `1990` or `1990 - 1980`. `as_vector` reads its numerals as words."""

    as_vector: Node

    @property
    def constant(self) -> Any:
        return self.inputs[0].constant


@dataclass(eq=False, repr=False, kw_only=True)
class InputPath(ImplicitNode):
    """A path that the built-in `function_name` reads. `path` is None unless it is known at check time."""

    path: Path | None
    function_name: str = ""
    # By real path, the files that `save` has replaced since a name was bound to this node.
    snapshots: dict[str, Snapshot] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        # A bound method would make a reference cycle, which would delay deleting the snapshots.
        self.apply = partial(_overlay_copies, self.snapshots)


def select_valid_snapshots(snapshots: dict[str, Snapshot]) -> dict[str, Snapshot]:
    """Return the snapshots whose files have not been edited since `save` replaced them."""
    return {
        name: snapshot
        for name, snapshot in snapshots.items()
        if snapshot.file_version == get_file_version(name, with_ctime=False)
    }


def _overlay_copies(snapshots: dict[str, Snapshot], context: Context, path: Path | str) -> Path | str:
    if not isinstance(path, Path):
        return path
    copies = {name: snapshot.copy for name, snapshot in select_valid_snapshots(snapshots).items()}
    if is_pipe(path):
        context.caches.pipe_paths.add(path)
        copies |= context.caches.pipe_copies
    return OverlayPath(path, copies=copies) if copies else path


def return_input(_: Context, value: Any) -> Any:
    return value


def make_constant(value_type: ValueType, span: SourceSpan, value: Any, hint: str | None = None) -> Node:
    return Constant(value_type, span, lambda _: value, value=value, hint=hint)


def make_variable(value_type: ValueType, span: SourceSpan, variable_mask: int) -> Variable:
    return Variable(value_type, span, return_input, variable_mask=variable_mask)


def make_alias(node: Node, span: SourceSpan) -> Node:
    return Alias(node.value_type, span, return_input, (node,), target=node.origin)


def skip_implicit(node: Node) -> Node:
    """Return the explicit expression under any `ImplicitNode` wrappers."""
    while isinstance(node, ImplicitNode):
        node = node.inputs[-1]
    return node


def walk_nodes(
    root: Node, descend: Callable[[Node], bool], visited: set[Node] | None = None
) -> Iterator[Node]:
    """Yield unvisited nodes in pre-order. A node's children are skipped unless `descend(node)` is true."""
    stack, visited = [root], set() if visited is None else visited
    while stack:
        node = stack.pop()
        if node not in visited:
            visited.add(node)
            yield node
            if descend(node):
                stack += reversed(node.inputs + (node.clauses if isinstance(node, WordFind) else ()))


def find_input_nodes(root: Node, visited: set[Node] | None = None) -> list[InputPath]:
    """Return the paths that `root` may read. Calls that share `visited` return each node only once."""
    return [
        node
        for node in walk_nodes(root, lambda node: node.reads_files, visited)
        if isinstance(node, InputPath)
    ]

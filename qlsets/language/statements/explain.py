"""`explain`: an expression as a tree, with a summary of each subexpression's value."""

from pathlib import Path
from typing import Any, NamedTuple

from qlsets.core.arrays import compute_norms
from qlsets.core.errors import format_count
from qlsets.language.runtime.columns import Column
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.evaluation import evaluate_node, list_evaluated_operands
from qlsets.language.runtime.nodes import Constant, Lookup, Node, skip_implicit
from qlsets.language.runtime.value_types import get_class_type
from qlsets.language.runtime.values import Labelled, Vector
from qlsets.sets import expressions, fuzzy_logic
from qlsets.sets.evaluation import evaluate_subspace, get_membership, resolve_context
from qlsets.sets.expressions import SetTree
from qlsets.sets.membership import FuzzyMembership, Membership, SubspaceMembership
from qlsets.sets.subspace import Subspace
from qlsets.tables.table import Table

_MAX_NODES = 200
_MAX_DEPTH = 20
_MAX_ANGLES = 8


class Explanation(NamedTuple):
    """A subexpression's `text`, value `summary` and operands (`parts`). A set has `dim`; `&` has `angles`."""

    text: str
    summary: str
    dim: int | None = None
    angles: tuple[float, ...] = ()
    parts: tuple[Explanation, ...] = ()


def summarize_value(value: Any, context: Context) -> str:
    """Describe `value` in a few words. The default is its type's noun."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return f"{value:.10g}"
    if isinstance(value, str | Path):
        return f'"{value}"'
    if isinstance(value, Vector):
        return f"a vector of length {float(compute_norms(value.array)):.3g}"
    if isinstance(value, Table):
        return f"a table of {', '.join(value.columns)}"
    if isinstance(value, Column) and len(value.cells) == 1:
        return summarize_value(next(iter(value.cells)), context)
    if isinstance(value, FuzzyMembership):
        return _describe_lists(value.tree)
    if isinstance(value, SetTree):
        if fuzzy_logic.is_learned(value):
            return _describe_lists(value)
        value = evaluate_subspace(context, value, quiet=True)
    elif isinstance(value, SubspaceMembership):
        value = value.subspace
    if isinstance(value, Subspace):
        return f"a set of {format_count(value.dim, 'dimension')}"
    return "empty" if value is None else get_class_type(type(value)).value


def _describe_lists(tree: SetTree) -> str:
    if isinstance(tree, expressions.WordSequence) and not fuzzy_logic.is_learned(tree):
        return f"a list of {format_count(len(tree.words), 'word')}"
    return fuzzy_logic.describe_lists(tree)


def _describe_angles(tree: SetTree, context: Context) -> tuple[tuple[float, ...], str]:
    """Return the principal angles between the operands of `&` or `-`, and a description of them."""
    if not isinstance(tree, expressions.Intersection | expressions.Difference) or fuzzy_logic.is_learned(
        tree
    ):
        return (), ""
    left, right = (evaluate_subspace(context, side, quiet=True) for side in (tree.left, tree.right))
    pairs = left.compute_principal_angles(~right if isinstance(tree, expressions.Difference) else right)
    angles, limit = tuple(pairs.degrees.tolist()), context.for_model(left.model).angle
    listing = " ".join(f"{angle:.1f}°" for angle in angles[:_MAX_ANGLES]) + " …" * (len(angles) > _MAX_ANGLES)
    return angles, f"; angles {listing}; kept up to {limit:g}°" if angles else ""


class _SetUsage(NamedTuple):
    """How a subexpression's sets are used: as subspaces, or for degrees, optionally those of one `word`."""

    as_subspace: bool
    word: tuple[str, Vector] | None = None


def _evaluate_unlabelled(node: Node, context: Context) -> Any:
    value = evaluate_node(node, context)
    return value.value if isinstance(value, Labelled) else value


def _find_member_word(operands: list[tuple[Node, Context]]) -> tuple[str, Vector] | None:
    """Return the source text and value of the vector, if `operands` are those of a `member`."""
    values = [_evaluate_unlabelled(*operand) for operand in operands]
    if len(values) == 2 and isinstance(values[0], Vector) and isinstance(values[1], FuzzyMembership):
        return operands[0][0].span.format_excerpt(20), values[0]
    return None


def _describe_set(
    tree: SetTree, context: Context, usage: _SetUsage, is_operation: bool
) -> tuple[str, tuple[float, ...]]:
    angles, angle_text = _describe_angles(tree, context) if is_operation else ((), "")
    if usage.as_subspace:
        return summarize_value(tree, context) + angle_text, angles
    if usage.word is None or resolve_context(context, tree).model is not (
        usage.word[1].model or context.model
    ):
        return _describe_lists(tree), angles
    text, vector = usage.word
    degree = get_membership(context, tree).compute_word_degree(vector.array, int(vector.row))
    return f"{_describe_lists(tree)}; {text} has {degree:.3f}", angles


def explain_node(root: Node, context: Context) -> Explanation:
    remaining_nodes = _MAX_NODES

    def visit_node(node: Node, context: Context, depth: int, usage: _SetUsage) -> Explanation:
        nonlocal remaining_nodes
        remaining_nodes -= 1
        value = _evaluate_unlabelled(node, context)
        operands = [
            (operand, operand_context)
            for operand, operand_context in list_evaluated_operands(node, context)
            if isinstance(operand, Lookup) or not isinstance(skip_implicit(operand), Constant)
        ]
        angles: tuple[float, ...] = ()
        dim = None
        tree = (
            _evaluate_unlabelled(skip_implicit(node), context)
            if isinstance(value, Subspace | Membership)
            else value
        )
        if isinstance(tree, SetTree):
            if isinstance(value, Subspace) or fuzzy_logic.is_exact(tree):
                usage = _SetUsage(as_subspace=True)
            summary, angles = _describe_set(tree, context, usage, len(operands) == 2)
            dim = None if fuzzy_logic.is_learned(tree) else evaluate_subspace(context, tree, quiet=True).dim
        else:
            # A comparison and a projection convert their operands to subspaces themselves.
            as_subspace = isinstance(tree, bool | Vector)
            summary = summarize_value(tree, context)
            usage = _SetUsage(as_subspace, _find_member_word(operands))
        text = node.span.format_excerpt(60)
        if operands and (depth == _MAX_DEPTH or remaining_nodes <= 0):
            return Explanation(text, f"{summary}; its parts are not shown", dim, angles)
        children = tuple(visit_node(*operand, depth + 1, usage) for operand in operands)
        return Explanation(text, summary, dim, angles, children)

    return visit_node(root, context, 0, _SetUsage(as_subspace=True))

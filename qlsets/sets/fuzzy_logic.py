"""Set logic on degrees of membership: `&` is the minimum, `|` the maximum and `~` is 1 - x (Zadeh 1965)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qlsets.core.arrays import Floats
from qlsets.core.errors import format_count
from qlsets.sets import expressions
from qlsets.sets.expressions import SetTree, WordSequence


def is_exact(tree: SetTree) -> bool:
    """Return whether `tree` has an exact operand, which makes it a subspace instead of a fuzzy set."""
    return any(isinstance(leaf, expressions.ExactSet) for leaf in expressions.iter_leaves(tree))


def is_learned(tree: SetTree) -> bool:
    """Return whether `tree` has a leaf that supplies its own degrees, so that it has no subspace."""
    return any(isinstance(leaf, expressions.FittedLeaf) for leaf in expressions.iter_leaves(tree))


def collect_word_lists(tree: SetTree) -> list[WordSequence]:
    """Return the distinct word lists of `tree`, left to right. `A | B` has two."""
    return [leaf for leaf in expressions.iter_leaves(tree) if isinstance(leaf, WordSequence)]


def collect_positive_lists(tree: SetTree) -> list[WordSequence]:
    """Return the lists that occur under an even number of negations: in `A - (B - C)`, A and C."""
    stack = [(tree, True)]
    visited: dict[tuple[SetTree, bool], None] = {}
    while stack:
        node, is_positive = entry = stack.pop()
        if entry not in visited:
            visited[entry] = None
            negates = isinstance(node, expressions.Complement | expressions.Difference)
            *other_children, last_child = expressions.get_children(node) or [node]
            stack += [
                (last_child, is_positive != negates),
                *((child, is_positive) for child in other_children),
            ]
    return [node for node, is_positive in visited if is_positive and isinstance(node, WordSequence)]


def is_unbounded(tree: SetTree) -> bool:
    """Return whether `tree` contains the words that are in none of its lists, as a complement does."""
    return bool(combine_degrees(tree, lambda _: np.zeros(())))


def split_conjunction(tree: SetTree) -> list[tuple[SetTree, bool]]:
    """Return the distinct operands whose conjunction is `tree`, or is its complement if `tree` is a union.

    Each comes with False if it is negated: `A - (B | C)` gives (A, True), (B, False) and (C, False).
    """
    stack, visited, operands = [(tree, not isinstance(tree, expressions.Union))], set(), []
    while stack:
        node, is_positive = entry = stack.pop()
        if entry in visited:
            continue
        visited.add(entry)
        if isinstance(node, expressions.Complement | expressions.Pinned):
            stack.append((node.operand, is_positive == isinstance(node, expressions.Pinned)))
        elif isinstance(node, expressions.BinaryOperation) and is_positive != isinstance(
            node, expressions.Union
        ):
            negates_right = isinstance(node, expressions.Difference)
            stack += [(node.right, is_positive != negates_right), (node.left, is_positive)]
        else:
            operands.append(entry)
    return operands


def describe_lists(tree: SetTree) -> str:
    """Return a phrase such as "a set of 2 lists", for a set that is not exact."""
    return (
        "a learned set"
        if is_learned(tree)
        else f"a set of {format_count(len(collect_word_lists(tree)), 'list')}"
    )


def combine_degrees(tree: SetTree, get_list_degrees: Callable[[WordSequence], Floats]) -> Floats:
    """Compute degrees in a fuzzy set from the degrees in its lists, without contrast."""

    def combine_operands(node: SetTree, operands: list[Floats]) -> Any:
        match node:
            case WordSequence():
                return get_list_degrees(node)
            case expressions.Union():
                return np.maximum(*operands)
            case expressions.Intersection():
                return np.minimum(*operands)
            case expressions.Difference():
                return np.minimum(operands[0], 1 - operands[1])
            case expressions.Complement():
                return 1 - operands[0]
        return operands[0]

    degrees: Floats = expressions.fold_tree(tree, combine_operands)
    return degrees


def from_log_odds(log_odds: Floats) -> Floats:
    """Apply the logistic function, in a form that cannot overflow."""
    degrees: Floats = 0.5 + 0.5 * np.tanh(0.5 * log_odds)
    return degrees

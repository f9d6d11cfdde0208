"""Set values: immutable expression trees.

A tree may be very deep and may share subtrees, so traverse it with `fold_tree`, never by recursion.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self
from weakref import WeakKeyDictionary

from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.sets.list_scorer import WordScorer
from qlsets.sets.subspace import Subspace
from qlsets.text.normalization import TokenizerName


@dataclass(frozen=True, eq=False)
class WordSequence:
    """A list of distinct words. An unknown word is an error if the list was `typed`, else it is skipped.

    A list made from running text keeps that `text`, because a contextual model encodes words in context.
    """

    words: tuple[str, ...]
    typed: bool = False
    text: str | None = None
    tokenize: TokenizerName | None = None
    # Each word's weight, if the list is a category of a weighted dictionary.
    weights: Mapping[str, float] | None = field(default=None, kw_only=True)


class FittedLeaf(WordSequence, ABC):
    """A leaf that supplies its own word degrees, such as a learned set. `words` are only its seed words."""

    @abstractmethod
    def build_word_scorer(self, model: Embedding, tokens: TokenVectors) -> WordScorer:
        """`tokens` are the seed words that `model` knows, and may be empty."""


@dataclass(frozen=True, eq=False)
class ExactSet:
    """The result of `span(source, rank)`, or a `Subspace` passed from Python, which has no `source`."""

    subspace: Subspace
    words: tuple[str, ...] = ()
    source: SetTree | None = None
    rank: int | None = None
    # The value of `option angle` when `span` was evaluated.
    angle: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Pinned:
    """The result of `@`: a set that is always evaluated under the model and options of `context`."""

    operand: SetTree
    context: SetContext
    # False for `at_angle`, which pins only the angle.
    by_name: bool = True


@dataclass(frozen=True, eq=False, repr=False)
class Complement:
    operand: SetTree


@dataclass(frozen=True, eq=False, repr=False)
class BinaryOperation:
    left: SetTree
    right: SetTree


class Union(BinaryOperation):
    pass


class ListUnion(Union):
    """A union of word lists, which is itself a word list."""


class Intersection(BinaryOperation):
    pass


class Difference(BinaryOperation):
    pass


WordList = WordSequence | ListUnion
SetTree = WordSequence | ExactSet | Pinned | Complement | BinaryOperation


def get_children(tree: SetTree) -> list[SetTree]:
    if isinstance(tree, BinaryOperation):
        return [tree.left, tree.right]
    return [tree.operand] if isinstance(tree, Complement | Pinned) else []


def iter_leaves(
    tree: SetTree,
    branch_types: type | tuple[type, ...] = (BinaryOperation, Complement, Pinned),
    stop_types: type | tuple[()] = (),
) -> Iterator[SetTree]:
    """Yield distinct leaves, left to right, descending only into `branch_types` other than `stop_types`."""
    stack, visited = [tree], set()
    while stack:
        node = stack.pop()
        if node in visited:
            continue
        visited.add(node)
        if isinstance(node, branch_types) and not isinstance(node, stop_types):
            stack += reversed(get_children(node))
        else:
            yield node


def get_union_operands(tree: SetTree) -> list[SetTree]:
    """Return the distinct operands of nested unions, left to right; `[tree]` if it is not a union."""
    return list(iter_leaves(tree, Union))


def collect_seed_words(tree: SetTree) -> list[str]:
    """Return the distinct words of all lists in `tree`, in order."""
    leaves = (leaf for leaf in iter_leaves(tree) if isinstance(leaf, WordSequence | ExactSet))
    return list(dict.fromkeys(word for leaf in leaves for word in leaf.words))


def fold_tree[T](
    tree: SetTree,
    combine: Callable[[SetTree, list[T]], T],
    get_operands: Callable[[SetTree], Sequence[SetTree]] = get_children,
    cache: MutableMapping[SetTree, T] | None = None,
) -> T:
    """Call `combine(node, operand results)` bottom-up, once for each node that is not in `cache`."""
    cache = {} if cache is None else cache
    stack: list[tuple[SetTree, Sequence[SetTree] | None]] = [(tree, None)]
    while stack:
        node, operands = stack.pop()
        if node in cache:
            continue
        if operands is None:
            operands = get_operands(node)
            stack.append((node, operands))
            stack += [(operand, None) for operand in reversed(operands)]
        else:
            cache[node] = combine(node, [cache[operand] for operand in operands])
    return cache[tree]


class SetContext(Protocol):
    """The model and the angle under which a set is evaluated, and the caches of that evaluation."""

    # Named caches of derived values. An entry lives as long as its immutable key.
    derived: dict[str, WeakKeyDictionary[Any, Any]]

    @property
    def memberships(self) -> MutableMapping[SetTree, Any]:
        """A bounded cache. A membership references its tree, so weak keys would never release it."""

    @property
    def model(self) -> Embedding: ...

    @property
    def angle(self) -> float:
        """The tolerance of intersections, in degrees."""

    @property
    def fixed_angle(self) -> float | None:
        """The angle if an option sets it; None if it is the model's default."""

    def for_model(self, model: Embedding | None) -> Self:
        """Return the context with the same options for `model`, or this one for None."""

    def lookup_list(self, words: WordList) -> TokenVectors:
        """Return the known words of a list with their vectors, and report the unknown ones."""

"""The classes in which Python receives a session's sets."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from qlsets.core.arrays import Floats, check_vectors
from qlsets.core.errors import format_count
from qlsets.embeddings.embedding import build_unknown_word_error
from qlsets.language.runtime.context import Context
from qlsets.sets import evaluation, expressions, fuzzy_logic
from qlsets.sets.evaluation import evaluate_subspace
from qlsets.sets.expressions import SetTree
from qlsets.sets.membership import Membership
from qlsets.sets.subspace import Subspace, check_angle, get_common_model
from qlsets.tables.from_python import is_missing


class SessionSet(Subspace):
    """A `Subspace` that keeps its expression tree, so that its degrees and operators are the language's.

    Its basis is computed on first use, so a list of any length can be scored against and passed as a binding.
    """

    def __init__(self, tree: SetTree, context: Context) -> None:
        self.tree, self.context = tree, context
        self._model_context = evaluation.resolve_context(context, tree)
        super().__init__(lambda: evaluate_subspace(context, tree), model=self._model_context.model)
        # Both branches report an unknown word now, not on first use.
        if fuzzy_logic.is_exact(tree):
            self.model = evaluate_subspace(context, tree).model
        else:
            evaluation.lookup_known_words(self._model_context, tree)

    @property
    def angle(self) -> float:
        return self._model_context.angle

    @property
    def ambient_dim(self) -> int:
        return super().ambient_dim if self.model is None else self._model_context.model.dim

    @property
    def dim(self) -> int:
        return evaluate_subspace(self.context, self.tree, quiet=True).dim

    @cached_property
    def membership(self) -> Membership:
        return evaluation.get_membership(self.context, self.tree)

    def member(self, vector: Any) -> float:
        """Return a degree of membership, from 0 to 1.

        Args:
            vector: A word, or a vector of length `ambient_dim`.

        Raises:
            UnknownWordError: If the model has no vector for the word.
            QlsError: If the vector has the wrong shape or is not finite.
        """
        if isinstance(vector, str):
            if (tokens := self._model_context.model.lookup_entries([vector])).unknown_words:
                raise build_unknown_word_error(self._model_context.model, [vector], None, None)
            array, row = tokens.vectors[0].astype(np.float64), int(tokens.rows[0])
            return self.membership.compute_word_degree(array, row)
        array = self._check_single_vector(vector)
        return self.membership.compute_word_degree(array, -1) if array.any() else 0.0

    def members(self, matrix: Any) -> Floats:
        """Return the degree of each word or vector, in order. An unknown or missing word gives NaN.

        Args:
            matrix: Words, or a matrix with one vector of length `ambient_dim` per row.

        Raises:
            QlsError: If the matrix has the wrong shape or is not finite.
        """
        items = [matrix] if isinstance(matrix, str) else matrix
        if getattr(items, "ndim", 1) == 1:
            items = list(items)
            if all(isinstance(item, str) or is_missing(item) for item in items):
                words = [item if isinstance(item, str) else None for item in items]
                distinct_words = [word for word in dict.fromkeys(words) if word is not None]
                tokens = self._model_context.model.lookup_entries(distinct_words)
                degrees = self.membership.compute_vector_degrees(tokens.vectors, tokens.rows)
                degrees_by_word: dict[str | None, float] = dict(zip(tokens.words, degrees, strict=True))
                return np.array([degrees_by_word.get(word, np.nan) for word in words])
        array = check_vectors(items, self.ambient_dim)
        vectors = np.atleast_2d(array)
        degrees = self.membership.compute_vector_degrees(vectors, np.full(len(vectors), -1))
        return (degrees * vectors.any(axis=1)).reshape(array.shape[:-1])

    def at(self, angle: float) -> Subspace:
        return build_session_set(self._model_context.with_angle(check_angle(angle)), self._pin_tree(None))

    def _pin_tree(self, context: Context | None) -> SetTree:
        """Return a tree that evaluates under `context` to the same subspace as this set."""
        if context is self.context or isinstance(self, WordSet):
            return self.tree
        return expressions.Pinned(self.tree, self.context, by_name=False)

    def _apply_operator(self, other: object, operator: type[expressions.BinaryOperation]) -> Any:
        if not isinstance(other, Subspace):
            return NotImplemented
        get_common_model(self, other)
        context = self.context
        if not (isinstance(other, SessionSet) and other.context is context):
            # The operation uses the larger of the two angles.
            context = self._model_context
            context = context.with_angle(other.angle) if other.angle > self.angle else context
        right = other._pin_tree(context) if isinstance(other, SessionSet) else expressions.ExactSet(other)
        if operator is expressions.Union and isinstance(self, WordSet) and isinstance(other, WordSet):
            operator = expressions.ListUnion
        return build_session_set(context, operator(self._pin_tree(context), right))

    def __and__(self, other: Subspace) -> Subspace:
        return self._apply_operator(other, expressions.Intersection)  # type: ignore[no-any-return]

    def __or__(self, other: Subspace) -> Subspace:
        return self._apply_operator(other, expressions.Union)  # type: ignore[no-any-return]

    def __sub__(self, other: Subspace) -> Subspace:
        return self._apply_operator(other, expressions.Difference)  # type: ignore[no-any-return]

    def __invert__(self) -> SessionSet:
        return SessionSet(expressions.Complement(self.tree), self.context)

    def __reduce__(self) -> tuple[Any, ...]:
        # In post-order, pickle never has to recurse down a long chain.
        nodes: list[SetTree] = []
        expressions.fold_tree(self.tree, lambda node, _: nodes.append(node))
        return _restore_set, (nodes, self.context)

    def __repr__(self) -> str:
        if fuzzy_logic.is_exact(self.tree):
            return super().__repr__()
        if fuzzy_logic.is_learned(self.tree):
            return "<Set: a learned set>"
        lists, words = fuzzy_logic.collect_word_lists(self.tree), expressions.collect_seed_words(self.tree)
        return f"<Set: {format_count(len(words), 'word')} in {format_count(len(lists), 'list')}>"


class WordSet(SessionSet):
    """A word list: a set that also has `words`, and iterates over them."""

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(expressions.collect_seed_words(self.tree))

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)


def build_session_set(context: Context, tree: SetTree) -> SessionSet:
    return (WordSet if isinstance(tree, expressions.WordList) else SessionSet)(tree, context)


def _restore_set(nodes: list[SetTree], context: Context) -> SessionSet:
    return build_session_set(context, nodes[-1])

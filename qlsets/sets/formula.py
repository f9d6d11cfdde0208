"""A set's log-odds as a function of the log-odds of its lists.

Each operator is evaluated as a conjunction or as the negation of one, and nested conjunctions are merged.
So expressions that differ by De Morgan's laws, double negation, order or grouping have the same degrees.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from qlsets.core.arrays import Floats
from qlsets.embeddings.embedding import Embedding
from qlsets.sets import contrast, expressions, fuzzy_logic
from qlsets.sets.expressions import SetTree, WordSequence
from qlsets.sets.list_scorer import WordListScorer, WordScorer

# The cost of offsets is quadratic in the number of lists, so a larger intersection is the plain minimum.
_MAX_OFFSET_LISTS = 32
# A member of an intersection must belong to at least one operand with only this fraction of its offset.
_ANCHOR_OFFSET_FRACTION = 0.3


class _Summary(NamedTuple):
    """The lists that occur in a subtree without and with negation, and whether it is like a complement."""

    positive_lists: frozenset[WordSequence]
    negative_lists: frozenset[WordSequence]
    is_unbounded: bool

    def apply_sign(self, is_positive: bool) -> _Summary:
        return (
            self if is_positive else _Summary(self.negative_lists, self.positive_lists, not self.is_unbounded)
        )


class _Term(NamedTuple):
    """An operand of a conjunction. One that is unbounded in the conjunction `is_subtracted`."""

    operand: SetTree
    is_positive: bool
    is_subtracted: bool
    offset: float = 0.0
    side_scorer: WordScorer | None = None


class SetFormula:
    """Combines the log-odds of `scorers`, which has the nonempty lists of `tree`.

    The result is monotonic in each scorer's log-odds, so bounds on those give a bound on it.
    """

    def __init__(self, model: Embedding, tree: SetTree, scorers: Mapping[WordSequence, WordScorer]) -> None:
        self._model, self._tree, self._scorers = model, tree, scorers
        self._operands: dict[SetTree, list[tuple[SetTree, bool]]] = {}
        self._terms: dict[SetTree, list[_Term]] = {}
        # For each side scorer, the scorer of one of its subtracted lists.
        self._side_sources: dict[WordScorer, WordScorer] = {}
        summary = expressions.fold_tree(tree, self._compile_node, self._get_operands)
        self.positive_lists, self.negative_lists, self.is_unbounded = summary

    def _get_operands(self, node: SetTree) -> list[SetTree]:
        if node not in self._operands:
            is_leaf = isinstance(node, WordSequence)
            self._operands[node] = [] if is_leaf else fuzzy_logic.split_conjunction(node)
        return [operand for operand, _ in self._operands[node]]

    def _compile_node(self, node: SetTree, operand_summaries: list[_Summary]) -> _Summary:
        if isinstance(node, WordSequence):
            return _Summary(frozenset([node] if node in self._scorers else []), frozenset(), False)
        summaries = [
            summary.apply_sign(is_positive)
            for summary, (_, is_positive) in zip(operand_summaries, self._operands[node], strict=True)
        ]
        self._terms[node] = self._build_terms(self._operands[node], summaries)
        return _Summary(
            frozenset().union(*(summary.positive_lists for summary in summaries)),
            frozenset().union(*(summary.negative_lists for summary in summaries)),
            all(summary.is_unbounded for summary in summaries),
        ).apply_sign(not isinstance(node, expressions.Union))

    def _build_terms(self, operands: list[tuple[SetTree, bool]], summaries: list[_Summary]) -> list[_Term]:
        terms = [
            _Term(*operand, summary.is_unbounded)
            for operand, summary in zip(operands, summaries, strict=True)
        ]
        kept: dict[int, list[WordListScorer]] = {}
        subtracted: dict[int, list[WordListScorer]] = {}
        for index, summary in enumerate(summaries):
            word_lists = summary.negative_lists if summary.is_unbounded else summary.positive_lists
            scorers = [self._scorers[words] for words in word_lists]
            list_scorers = [scorer for scorer in scorers if isinstance(scorer, WordListScorer)]
            # The seed words of a learned set do not represent it, so it takes no part in a contrast.
            if scorers and len(list_scorers) == len(scorers):
                (subtracted if summary.is_unbounded else kept)[index] = list_scorers
        if len(kept) > 1 and sum(map(len, kept.values())) <= _MAX_OFFSET_LISTS:
            for index, list_scorers in kept.items():
                other_lists = [scorer.seeds for other in kept if other != index for scorer in kept[other]]
                offset = contrast.compute_offset(list_scorers, other_lists)
                terms[index] = terms[index]._replace(offset=offset)
        if kept and subtracted:
            remainder = contrast.select_remainder(
                *(
                    [scorer.seeds for group in groups.values() for scorer in group]
                    for groups in (kept, subtracted)
                )
            )
            for index, list_scorers in subtracted.items() if remainder.words else ():
                seeds = contrast.select_remainder([scorer.seeds for scorer in list_scorers], [])
                offset = contrast.compute_offset(list_scorers, [remainder])
                side_scorer = contrast.build_side_scorer(self._model, remainder, seeds, offset)
                terms[index] = terms[index]._replace(offset=offset, side_scorer=side_scorer)
                self._side_sources[side_scorer] = list_scorers[0]
        return terms

    def get_scorer_signs(self) -> dict[WordScorer, int]:
        """Return 1 for each scorer that the set's log-odds rise with, and -1 for the others.

        No list may be both positive and negative.
        """
        signs = {scorer: 1 if words in self.positive_lists else -1 for words, scorer in self._scorers.items()}
        return signs | {scorer: signs[list_scorer] for scorer, list_scorer in self._side_sources.items()}

    def compute_log_odds(self, row_count: int, run_scorer: Callable[[WordScorer], Floats]) -> Floats:
        """Return the set's log-odds for `row_count` words, given a function that returns a scorer's."""

        def evaluate_node(node: SetTree, operands: list[Floats]) -> Floats:
            if isinstance(node, WordSequence):
                scorer = self._scorers.get(node)
                return run_scorer(scorer) if scorer else np.full(row_count, -np.inf, np.float32)
            terms, limits = self._terms[node], []
            has_kept_offset = any(term.offset and not term.is_subtracted for term in terms)
            anchor_values = []
            for term, operand in zip(terms, operands, strict=True):
                values = operand if term.is_positive else -operand
                if term.side_scorer:
                    values = np.maximum(values - term.offset, -run_scorer(term.side_scorer))
                elif has_kept_offset and not term.is_subtracted:
                    anchor_values.append(values + _ANCHOR_OFFSET_FRACTION * term.offset)
                    values = values + term.offset
                limits.append(values)
            if anchor_values:
                limits.append(reduce(np.maximum, anchor_values))
            log_odds: Floats = reduce(np.minimum, limits)
            return -log_odds if isinstance(node, expressions.Union) else log_odds

        return expressions.fold_tree(self._tree, evaluate_node, self._get_operands)

"""Combining a document's degrees in the leaves of a set."""

from collections.abc import Mapping
from functools import cache, reduce

import numpy as np

from qlsets.core.arrays import Floats
from qlsets.core.errors import QlsError
from qlsets.documents.collection import DocumentBatch, DocumentCollection
from qlsets.documents.counting import TokenMatches
from qlsets.documents.protocols import SCORE_DECIMALS, DocumentScorer, prepare_scorers
from qlsets.sets import fuzzy_logic
from qlsets.sets.expressions import SetTree, Union, WordSequence, fold_tree


def _combine_conjunction(kept: list[Floats], removed: list[Floats]) -> Floats:
    """Return the degrees of documents in all of `kept` and in none of `removed`."""
    if len(kept) == 1 and not removed:
        return kept[0]
    # A sentence encoder's scores are cosines, which may be negative.
    a = np.maximum(reduce(np.minimum, kept), 0) if kept else None
    if a is not None and not removed:
        return a
    b = np.maximum(reduce(np.maximum, removed), 0)
    # With 1 - b alone, the degree would be a wherever both are below 0.5, however much larger b is.
    return 1 - b if a is None else np.minimum(a * a / np.maximum(a + b, 1e-30), 1 - b)


class SetScorer:
    """Scores a document by its degree in each leaf of `tree`, combined by fuzzy logic with contrast."""

    def __init__(self, tree: SetTree, leaf_scorers: Mapping[WordSequence, DocumentScorer]) -> None:
        self._tree, self._leaf_scorers = tree, leaf_scorers
        self._split_node = cache(fuzzy_logic.split_conjunction)
        configs = {scorer.tokenizer_config for scorer in leaf_scorers.values()} - {None}
        if len(configs) > 1:
            raise QlsError(
                "the operands of this set use different models or tokenizers", "score them separately"
            )
        self.tokenizer_config = next(iter(configs), None)

    def prepare_collection(self, docs: DocumentCollection) -> None:
        prepare_scorers(self._leaf_scorers.values(), docs)

    def score_batch(self, batch: DocumentBatch) -> Floats:
        def combine_operands(node: SetTree, operands: list[Floats]) -> Floats:
            if isinstance(node, WordSequence):
                return batch.get_derived(self._leaf_scorers[node].score_batch)
            kept: list[Floats] = []
            removed: list[Floats] = []
            for degrees, (_, is_positive) in zip(operands, self._split_node(node), strict=True):
                (kept if is_positive else removed).append(degrees)
            degrees = _combine_conjunction(kept, removed)
            return 1 - degrees if isinstance(node, Union) else degrees

        def get_operands(node: SetTree) -> list[SetTree]:
            return (
                [] if isinstance(node, WordSequence) else [operand for operand, _ in self._split_node(node)]
            )

        return fold_tree(self._tree, combine_operands, get_operands).round(SCORE_DECIMALS)

    def find_evidence(self, batch: DocumentBatch) -> list[TokenMatches]:
        scorers = map(self._leaf_scorers.__getitem__, fuzzy_logic.collect_positive_lists(self._tree))
        return [
            matches
            for scorer in scorers
            if scorer.tokenizer_config
            for matches in scorer.find_evidence(batch)
        ]

"""`find`, whose clauses are evaluated for entire columns or batches of words: see `arithmetic.py`."""

from typing import NamedTuple

import numpy as np

from qlsets.core.arrays import MEMORY_CELLS, Floats, Ints, iter_blocks
from qlsets.embeddings import search
from qlsets.language.runtime.columns import Column, align_to_table, convert_to_column
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.evaluation import Memo, evaluate_node
from qlsets.language.runtime.nodes import BoundedCall, Lookup, Node, Variable
from qlsets.language.runtime.values import WordBatch
from qlsets.sets.expressions import WordList
from qlsets.tables.columns import MAX_EXACT_INTEGER
from qlsets.tables.table import Table

# The first pass tests 2 * n candidates plus this many.
_EXTRA_CANDIDATES = 256


def find_rows(_: Context, table: Table, n: int | None, where: Column | bool, by: Column | float) -> Table:
    """Return the rows that satisfy `where` and have a `by` value, in stable descending order of `by`."""
    where, by = (
        column if len(column.table) == 1 else align_to_table(table, column, "the table in among")
        for column in map(convert_to_column, (where, by))
    )
    truths = np.broadcast_to(where.to_truths(), len(table))
    scores = by.to_numbers(allow_dates=True)
    if by.cells.is_integer and (abs(scores) >= MAX_EXACT_INTEGER).any():
        scores = by.to_series().rank("dense").cast(float).to_numpy()
    scores = np.broadcast_to(scores, len(table))
    rows = np.flatnonzero((truths == 1) & ~np.isnan(scores))
    return table.take_rows(rows[search.select_top(scores[rows], len(rows) if n is None else n)])


class WordSearch(NamedTuple):
    """The variable and clauses of a `find` over words."""

    variable: Variable
    where: Node | None
    by: Node | None

    def run(self, context: Context, memo: Memo, n: int, among: WordList | None = None) -> Table:
        model = context.model
        rows = context.find_candidate_rows(among)
        if rows is None:
            rows = np.arange(len(model)) if self.by else model.frequency.order
        bounds = None if among else self._compute_bounds(context, memo)
        if bounds is None:
            # The margin covers float32 error in a large batch.
            bounds = self._evaluate_clause(self.by, context, memo, rows) + (1e-5 if self.by else 0)
            bounds[np.isnan(bounds)] = -np.inf
        # Test the words with the highest bounds first, and more only while an untested one could win.
        count = 2 * n + _EXTRA_CANDIDATES
        while True:
            is_exhaustive = 16 * count >= len(rows)
            indices = np.arange(len(rows)) if is_exhaustive else np.sort(search.select_top(bounds, count))
            top_rows, scores = self._rank_rows(context, memo, rows[indices], n)
            if is_exhaustive or (len(top_rows) == n and scores.min(initial=np.inf) >= bounds[indices].min()):
                break
            count *= 8
        # Score the result again: a small batch is computed in float64.
        top_rows, scores = self._replace(where=None)._rank_rows(context, memo, top_rows, n)
        words = [model.words[row] for row in top_rows.tolist()]
        return Table.from_columns(word=words, score=scores if self.by else [None] * len(words))

    def _rank_rows(self, context: Context, memo: Memo, rows: Ints, n: int) -> search.Ranking:
        if self.where:
            rows = rows[self._evaluate_clause(self.where, context, memo, rows) == 1]
        scores = self._evaluate_clause(self.by, context, memo, rows)
        valid_indices = np.flatnonzero(~np.isnan(scores))
        top_indices = valid_indices[search.select_top(scores[valid_indices], n)]
        return rows[top_indices], scores[top_indices]

    def _evaluate_clause(self, clause: Node | None, context: Context, memo: Memo, rows: Ints) -> Floats:
        result = np.zeros(len(rows))
        if clause is not None:
            for block in iter_blocks(len(rows), context.model.dim, MEMORY_CELLS):
                batch_memo: Memo = {self.variable.key: WordBatch(context.model, rows[block])}
                result[block] = evaluate_node(clause, context, memo, batch_memo)
        return result

    def _compute_bounds(self, context: Context, memo: Memo) -> Floats | None:
        """Return upper bounds on the scores from a fast scan, if `by` is one call such as `member(w, A)`."""
        by, mask = self.by and self.by.origin, self.variable.variable_mask
        if not isinstance(by, BoundedCall):
            return None
        vector, invariant = sorted(by.inputs, key=lambda node: not node.variable_mask & mask)
        if invariant.variable_mask & mask or not isinstance(vector, Lookup):
            return None
        return by.compute_bounds(context, evaluate_node(invariant, context, memo))

"""Descriptions of sets and vectors, for rendering in a terminal or a notebook."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qlsets.core.errors import format_count
from qlsets.embeddings import search
from qlsets.language.runtime.python_sets import SessionSet, WordSet
from qlsets.language.runtime.value_tables import convert_to_table
from qlsets.language.runtime.values import Vector
from qlsets.language.statements.steps import Result
from qlsets.sets import expressions, fuzzy_logic
from qlsets.sets.subspace import Subspace
from qlsets.tables.table import Table

_TOP_WORD_COUNT = 8
_MAX_BRIEF_WORDS = 200


class ValueDescription(NamedTuple):
    """`top_words` are the vocabulary words nearest to the value, and `words` the items of a word list."""

    caption: str
    top_words: Table | None = None
    words: Sequence[str] = ()


def _describe_list(value: WordSet, is_brief: bool) -> ValueDescription:
    word_count = len(value.words)
    caption = f"a list of {format_count(word_count, 'word')}, spanning {format_count(value.dim, 'dimension')}"
    if is_brief and word_count > _MAX_BRIEF_WORDS:
        caption += f'; the first {_MAX_BRIEF_WORDS} are shown; to save them all: save _ to "words.txt"'
    return ValueDescription(caption, words=value.words[: _MAX_BRIEF_WORDS if is_brief else None])


def describe_set(value: Subspace, *, is_brief: bool = False) -> ValueDescription:
    if isinstance(value, WordSet) and value.words:
        return _describe_list(value, is_brief)
    if isinstance(value, SessionSet) and not fuzzy_logic.is_exact(value.tree):
        size = fuzzy_logic.describe_lists(value.tree)
        is_complement = fuzzy_logic.is_unbounded(value.tree)
    else:
        size, is_complement = f"a set of {format_count(value.dim, 'dimension')}", value.negated
        if value.dim in (0, value.ambient_dim):
            return ValueDescription(f"{'everything' if value.dim else 'nothing'}: {size}")
        if not isinstance(value, SessionSet) or value.model is None:
            return ValueDescription(f"{size}, in a space of {value.ambient_dim}")
    # Nearly every word belongs to a complement, so its top words would be rare and uninformative.
    positive_set = ~value if is_complement else value
    # As in `words`, the seed words are excluded, unless no other word belongs.
    for excluded_words in (expressions.collect_seed_words(positive_set.tree), []):
        top_words = positive_set.membership.find_top_words(_TOP_WORD_COUNT, excluded_words)
        if words := top_words.words:
            degrees = value.members(words) if is_complement else top_words.degrees
            suffix = ": everything but words such as" if is_complement else ", whose best words are"
            return ValueDescription(size + suffix, Table.from_columns(word=words, member=degrees))
    caption = f"everything: {size}" if is_complement else f"nothing: {size}, to which no word belongs"
    return ValueDescription(caption)


def _describe_vector(vector: Vector) -> ValueDescription:
    norm = float(np.linalg.norm(vector.array))
    size = f"a vector of {format_count(len(vector.array), 'dimension')} and length {norm:.4g}"
    if (model := vector.model) is None or norm == 0:
        return ValueDescription(size)
    input_rows = model.words.find_all(list(vector.words))
    rows, cosines = search.find_nearest(model, vector.array, _TOP_WORD_COUNT, input_rows[input_rows >= 0])
    words = [model.words[row] for row in rows.tolist()]
    return ValueDescription(f"{size}, nearest to", Table.from_columns(word=words, cos=cosines))


def convert_for_display(result: Result, *, is_brief: bool) -> Any:
    """The value to render: a `ValueDescription` for a set or a vector, and a table for a column."""
    if isinstance(result.raw, Vector):
        return _describe_vector(result.raw)
    if isinstance(result.value, Subspace):
        return describe_set(result.value, is_brief=is_brief)
    return convert_to_table(result.raw) if isinstance(result.value, list) else result.value

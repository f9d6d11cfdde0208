"""Growing a lexicon: the new words with the highest degrees in a set."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from qlsets.core.arrays import Floats, Ints
from qlsets.embeddings import search
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.lexicons.feedback import compute_feedback_log_odds
from qlsets.sets import expressions
from qlsets.sets.membership import FuzzyMembership
from qlsets.tables.table import Table
from qlsets.text.normalization import fold_case

# The candidates are this many of the most frequent words, or more if the seed words are rare.
_POOL_SIZE = 50_000
_POOL_PER_SEED_RANK = 4


def expand_set(
    membership: FuzzyMembership,
    n: int,
    candidate_rows: Ints | None = None,
    feedback: tuple[TokenVectors, TokenVectors] | None = None,
) -> Table:
    """Return the top `n` words other than the seed words, from `candidate_rows` or the vocabulary.

    `feedback` holds the accepted words and the rejected words, both nonempty.
    """
    model = membership.model
    seed_rows = np.concatenate([scorer.rows for scorer in membership.list_scorers.values()])
    seed_words = _collect_seed_spellings(membership)
    rejected_words = [model.words[row] for row in feedback[1].rows.tolist() if row >= 0] if feedback else []
    expected_count = 2 * (n + len(seed_words) + len(rejected_words))
    rows = (
        _select_candidate_pool(model, seed_rows, expected_count) if candidate_rows is None else candidate_rows
    )
    if feedback is None:
        scores = membership.score_rows(rows)
    else:
        scores = compute_feedback_log_odds(model, *feedback, rows)
        if not isinstance(membership.tree, expressions.WordList):
            scores = np.minimum(scores, membership.score_rows(rows))

    is_new_word = _build_word_filter(seed_words, rejected_words, skip_noise=candidate_rows is None)
    ranked_indices = _iter_ranked_indices(scores, expected_count)
    new_indices = (index for index in ranked_indices if is_new_word(model.words[rows[index]]))
    top_indices = np.fromiter(islice(new_indices, min(n, len(rows))), np.intp)
    if feedback is None:
        rows, degrees = membership.find_top_rows(n, among=rows[top_indices])
    else:
        rows = rows[top_indices]
        degrees = membership.convert_to_degrees(scores[top_indices].astype(np.float64))
    return Table.from_columns(word=[model.words[row] for row in rows.tolist()], score=degrees)


def rank_candidates(membership: FuzzyMembership, n: int, candidates: TokenVectors) -> Table:
    """Return the top `n` of `candidates` other than the seed words. They may be phrases or sentences."""
    is_new_word = _build_word_filter(_collect_seed_spellings(membership), [], skip_noise=False)
    new_indices = [index for index, word in enumerate(candidates.words) if is_new_word(word)]
    words, degrees = membership.rank_words(n, (), candidates.take(new_indices))
    return Table.from_columns(word=words, score=degrees)


def _collect_seed_spellings(membership: FuzzyMembership) -> list[str]:
    """Return the seed words as they were written, and as the vocabulary spells them."""
    rows = (row for scorer in membership.list_scorers.values() for row in scorer.rows.tolist())
    return [*expressions.collect_seed_words(membership.tree), *(membership.model.words[row] for row in rows)]


def _iter_ranked_indices(scores: Floats, expected_count: int) -> Iterator[int]:
    """Yield indices by descending score. Only the first `expected_count` are sorted up front."""
    yield from search.select_top(scores, expected_count).tolist()
    yield from search.select_top(scores, len(scores))[expected_count:].tolist()


def _select_candidate_pool(model: Embedding, seed_rows: Ints, min_size: int) -> Ints:
    median_rank = int(np.median(model.frequency.ranks[seed_rows])) if len(seed_rows) else 0
    # A multiple of _POOL_SIZE, so that the pool stays the same while a list grows.
    multiple = max(1, -(-max(_POOL_PER_SEED_RANK * median_rank, min_size) // _POOL_SIZE))
    return np.sort(model.frequency.order[: multiple * _POOL_SIZE])


def _build_word_filter(
    seed_words: list[str], rejected_words: list[str], skip_noise: bool
) -> Callable[[str], bool]:
    """Reject the given words in any letter case; with `skip_noise`, also duplicates and punctuation."""

    def is_punctuation(word: str) -> bool:
        return not any(map(str.isalnum, word))

    excluded_forms = {fold_case(word) for word in seed_words + rejected_words}
    allow_punctuation = any(map(is_punctuation, seed_words))

    def is_new_word(word: str) -> bool:
        form = fold_case(word)
        if form in excluded_forms:
            return False
        if skip_noise:
            excluded_forms.add(form)
        return not skip_noise or allow_punctuation or not is_punctuation(word)

    return is_new_word

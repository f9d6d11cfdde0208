"""Auditing a lexicon: the degree of each word in the rest of its list."""

import numpy as np

from qlsets.core.arrays import normalize_rows
from qlsets.core.errors import QlsError
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.sets.fuzzy_logic import from_log_odds
from qlsets.sets.list_scorer import WordListScorer
from qlsets.tables.table import Table

# The number of cross-validation folds. Up to this many words, the audit is leave-one-out.
_FOLD_COUNT = 40


def audit_list(model: Embedding, tokens: TokenVectors) -> Table:
    """Return each word's degree in the list without it, in ascending order."""
    # Spellings that share a vocabulary row go in one fold, or each would make the other a seed word.
    keys = tokens.entry_keys
    key_indices = {key: index for index, key in enumerate(dict.fromkeys(keys))}
    if len(key_indices) < 2:
        raise QlsError("audit needs at least two known words, since it compares each with the rest")
    folds = np.array([key_indices[key] % _FOLD_COUNT for key in keys])
    unit_vectors, log_odds = normalize_rows(tokens.vectors.astype(np.float64)), np.empty(len(keys))
    for fold in np.unique(folds):
        is_held_out = folds == fold
        training_tokens = TokenVectors((), tokens.vectors[~is_held_out], tokens.rows[~is_held_out], ())
        log_odds[is_held_out] = WordListScorer(model, training_tokens).compute_vector_log_odds(
            unit_vectors[is_held_out], tokens.rows[is_held_out]
        )
    ranking = sorted(
        dict(zip(tokens.words, log_odds.tolist(), strict=True)).items(), key=lambda item: item[1]
    )
    words, sorted_log_odds = zip(*ranking, strict=True)
    return Table.from_columns(word=words, fit=from_log_odds(np.array(sorted_log_odds)))

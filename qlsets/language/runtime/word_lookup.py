"""Looks up the vectors of words and word lists, and reports unknown words."""

import math
from dataclasses import replace
from itertools import groupby, islice
from operator import itemgetter

import numpy as np

from qlsets.core.arrays import normalize_rows
from qlsets.core.errors import UnknownWordError, emit_warning, format_count, format_list
from qlsets.embeddings.embedding import Embedding, build_unknown_word_error
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.language.runtime.values import Vector, WordBatch, WordVectors
from qlsets.sets.expressions import WordList, WordSequence, get_union_operands
from qlsets.text.globs import compile_glob, is_glob, split_literals

# `find` computes a batch of up to this many words in float64.
_MAX_FLOAT64_BATCH = 2048
# In a set, a wildcard expands to at most this many words.
_MAX_WILDCARD_MATCHES = 10
_FUNCTION_WORD_COUNT = 100


def _is_wildcard(model: Embedding, entry: str) -> bool:
    return is_glob("_".join(entry.split())) and entry not in model.words


def _expand_wildcard(model: Embedding, entry: str) -> list[str]:
    """Return the most frequent matches of a wildcard, or `entry` itself if there are none."""
    if not _is_wildcard(model, entry):
        return [entry]
    pattern = "_".join(entry.lower().split())
    prefix, is_match = split_literals(pattern)[0], compile_glob(pattern)
    candidates = model.complete(prefix, _MAX_WILDCARD_MATCHES if pattern == f"{prefix}*" else len(model))
    matches = (word for word in candidates if is_match(word.lower()))
    return list(islice(matches, _MAX_WILDCARD_MATCHES)) or [entry]


def _list_sequences(tree: WordList) -> list[WordSequence]:
    return [operand for operand in get_union_operands(tree) if isinstance(operand, WordSequence)]


def lookup_list_quietly(model: Embedding, tree: WordList) -> TokenVectors:
    """Return a list's vectors. Unknown words and unmatched wildcards are only listed in `unknown`."""
    sequences = _list_sequences(tree)
    texts = [(sequence.tokenize, sequence.text) for sequence in sequences if sequence.text is not None]
    lookups: list[TokenVectors] = []
    for tokenize, batch in groupby(texts, itemgetter(0)):
        lookups += model.encode([text for _, text in batch], tokenize)
    entries = dict.fromkeys(
        word for sequence in sequences if sequence.text is None for word in sequence.words
    )
    words = dict.fromkeys(word for entry in entries for word in _expand_wildcard(model, entry))
    unmatched_wildcards = {word: None for word in words if _is_wildcard(model, word)}
    tokens = model.lookup_entries([word for word in words if word not in unmatched_wildcards])
    lookups.insert(0, replace(tokens, unknown_words=[*tokens.unknown_words, *unmatched_wildcards]))
    return TokenVectors.concatenate(lookups)


def _may_lack_commas(model: Embedding, tokens: TokenVectors) -> bool:
    """Return whether `tokens` is one composed phrase of over two words, none of them a function word."""
    if tokens.rows.tolist() != [-1] or len(words := tokens.words[0].split()) <= 2:
        return False
    rows = model.words.find_all(words)
    return bool(rows.min() >= 0 and model.frequency.ranks[rows].min() >= _FUNCTION_WORD_COUNT)


def lookup_list(model: Embedding, tree: WordList) -> TokenVectors:
    """An unknown word in a literal is an error. Others are skipped with a warning, if any word is known."""
    tokens = lookup_list_quietly(model, tree)
    if unknown_words := tokens.unknown_words:
        literal_words = {
            word for sequence in _list_sequences(tree) if sequence.typed for word in sequence.words
        }
        if unknown_literals := [word for word in unknown_words if word in literal_words]:
            raise build_unknown_word_error(model, unknown_literals, None, None)
        listing = format_list(unknown_words)
        if not tokens.words:
            raise UnknownWordError(f"the model knows none of these words: {listing}", words=unknown_words)
        emit_warning(f"skipped {format_count(len(unknown_words), 'unknown word')}: {listing}")
    elif isinstance(tree, WordSequence) and tree.typed and _may_lack_commas(model, tokens):
        emit_warning(f"{tokens.words[0]} was taken as one phrase; separate words with commas")
    return tokens


def lookup_unit_vector(model: Embedding, word: str | WordBatch) -> Vector:
    if not isinstance(word, str):
        return _lookup_batch(model, word)
    if (row := model.find_stored_row(word)) is not None:
        # A stored row's scale does not change its direction.
        vector = model.stored[row].astype(np.float64)
    elif (tokens := model.lookup_entries([word])).unknown_words:
        raise build_unknown_word_error(model, [word], None, None)
    else:
        vector, row = tokens.vectors[0].astype(np.float64), int(tokens.rows[0])
    vector /= math.sqrt(vector.dot(vector))
    return Vector(vector, model, frozenset((word,)), row)


def _lookup_batch(model: Embedding, batch: WordBatch) -> Vector:
    if model is batch.embedding:
        vectors = WordVectors(batch)
        return (
            vectors if len(batch.rows) > _MAX_FLOAT64_BATCH else Vector(vectors.array, model, row=batch.rows)
        )
    # A word that this other model lacks is NaN, so `find` omits it.
    rows = model.words.find_all([batch.embedding.words[row] for row in batch.rows.tolist()])
    array = normalize_rows(model.vectors(np.maximum(rows, 0)).astype(np.float64))
    array[rows < 0] = np.nan
    return Vector(array, model, row=rows)
